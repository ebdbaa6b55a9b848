//! Who a request is from: the one person of `reins ui`, or someone who has signed in.

mod claims;
mod oidc;
mod seal;
mod sessions;
mod sign_in;
pub mod token;

pub use claims::{ClaimRules, is_reserved};
pub use oidc::OidcSettings;
pub use sessions::Denial;
pub use sign_in::{CALLBACK, Redirection, Setback, SignIn, SignInSettings};
pub use token::Token;
