//! Secret managers for scenarios: the real Vault, and a stand-in for Azure Key Vault. AWS is moto, in `clouds`.

pub mod key_vault;
mod vault;

pub use vault::Vault;
