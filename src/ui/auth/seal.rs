//! Encrypts and signs what the dashboard hands to browsers and to the cluster. Every replica has the same keys.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hkdf::{HKDF_SHA256, Prk, Salt};
use ring::rand::{SystemRandom, generate};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[derive(Clone)]
pub struct Sealer(Prk);

impl Sealer {
    /// Another dashboard with the same client secret has another `origin`, and so other keys.
    pub fn new(client_secret: &str, origin: &str) -> Self {
        Self(Salt::new(HKDF_SHA256, origin.as_bytes()).extract(client_secret.as_bytes()))
    }

    fn key(&self, purpose: &str) -> Option<LessSafeKey> {
        Some(LessSafeKey::new(UnboundKey::from(self.0.expand(&[purpose.as_bytes()], &AES_256_GCM).ok()?)))
    }

    /// Only the same `purpose` opens it. `None` if the system gives no random numbers.
    pub fn seal(&self, purpose: &str, value: &impl Serialize) -> Option<String> {
        let nonce = generate::<[u8; NONCE_LEN]>(&SystemRandom::new()).ok()?.expose();
        let mut bytes = serde_json::to_vec(value).ok()?;
        self.key(purpose)?
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut bytes)
            .ok()?;
        Some(BASE64_URL_SAFE_NO_PAD.encode([&nonce[..], &bytes].concat()))
    }

    pub fn open<T: DeserializeOwned>(&self, purpose: &str, sealed: &str) -> Option<T> {
        let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(sealed).ok()?;
        let (nonce, rest) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let json = self.key(purpose)?.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), rest).ok()?;
        serde_json::from_slice(json).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_secret_origin_and_purpose_open_it_and_only_unchanged() {
        let sealer = Sealer::new("secret", "https://a");
        let sealed = sealer.seal("login", &7).unwrap();
        assert_eq!(Sealer::new("secret", "https://a").open("login", &sealed), Some(7));
        assert_eq!(Sealer::new("other", "https://a").open::<u8>("login", &sealed), None);
        assert_eq!(Sealer::new("secret", "https://b").open::<u8>("login", &sealed), None);
        assert_eq!(sealer.open::<u8>("session", &sealed), None);
        for length in 0..sealed.len() {
            assert_eq!(sealer.open::<u8>("login", &sealed[..length]), None);
        }
    }
}
