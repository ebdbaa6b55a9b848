//! What an Environment demands of images: whose keys must have signed them, and which need no signature.

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer};
use serde::{Deserialize, Serialize};
use webpki::RawPublicKeyEntity;

use super::address;
use super::image_names::{self, Image};
use crate::api::{EnvironmentSpec, Problem, names};

/// A signature does not say which hash it is of. That depends on the key, on its KMS and on cosign's version.
static ALGORITHMS: [&dyn SignatureVerificationAlgorithm; 6] = [
    webpki::ring::ECDSA_P256_SHA256,
    webpki::ring::ECDSA_P384_SHA256,
    webpki::ring::ECDSA_P384_SHA384,
    webpki::ring::RSA_PKCS1_2048_8192_SHA256,
    webpki::ring::RSA_PKCS1_2048_8192_SHA384,
    webpki::ring::RSA_PKCS1_2048_8192_SHA512,
];

/// Starts the failure of a check that got no answer from the registry.
pub const UNVERIFIED: &str = "its signature cannot be checked";

#[derive(Debug)]
pub struct Policy {
    pub environment: String,
    pub keys: Keys,
    pub exempt: Exemptions,
    pub allows_cluster_access: bool,
}

impl Policy {
    pub fn read(name: &str, environment: &EnvironmentSpec) -> Result<Option<Self>, Problem> {
        let Some(written) = &environment.signed_images else { return Ok(None) };
        let refuse = |field: &str, number: usize, why: String| {
            Problem::new(format!("environments.{name}.signedImages.{field}.{number}"), why)
        };
        let mut keys = Keys::default();
        for (number, text) in written.keys.iter().enumerate() {
            keys.add(text).map_err(|why| refuse("keys", number, why))?;
        }
        for (number, entry) in written.exempt.iter().enumerate() {
            check_exemption(entry).map_err(|why| refuse("exempt", number, why))?;
        }
        let (environment, exempt) = (name.to_owned(), Exemptions(written.exempt.clone()));
        Ok(Some(Self { environment, keys, exempt, allows_cluster_access: written.allow_cluster_access }))
    }
}

#[derive(Debug, Clone, Default)]
pub struct Keys(Vec<SubjectPublicKeyInfoDer<'static>>);

impl Keys {
    pub fn add(&mut self, pem: &str) -> Result<(), String> {
        let pem = pem.trim_start_matches('\u{feff}');
        if pem.contains("PRIVATE KEY") {
            return Err(
                "this is a private key; give the text of cosign.pub, and sign with a new key from now on".into()
            );
        }
        let found: Vec<_> = SubjectPublicKeyInfoDer::pem_slice_iter(pem.as_bytes()).map_while(Result::ok).collect();
        if found.is_empty() || found.len() != pem.matches("-----BEGIN").count() {
            return Err("this is no public key in PEM; give the text of cosign.pub, with its line breaks".into());
        }
        for key in found {
            // Only a key of a known type gets as far as the signature.
            if !verdicts(&key, b"", b"").any(|verdict| verdict == Err(webpki::Error::InvalidSignatureForPublicKey)) {
                return Err("Reins cannot use this key; use one of ECDSA P-256, ECDSA P-384 or RSA".into());
            }
            self.0.push(key);
        }
        Ok(())
    }

    /// Whether one of them has made `signature` of `message`.
    pub fn have_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        self.0.iter().any(|key| verdicts(key, message, signature).any(|verdict| verdict.is_ok()))
    }

    pub fn fingerprint(&self) -> String {
        String::from_iter(self.0.iter().map(names::digest))
    }
}

fn verdicts<'a>(
    key: &'a SubjectPublicKeyInfoDer<'a>,
    message: &'a [u8],
    signature: &'a [u8],
) -> impl Iterator<Item = Result<(), webpki::Error>> + 'a {
    ALGORITHMS
        .iter()
        .map(move |algorithm| RawPublicKeyEntity::try_from(key)?.verify_signature(*algorithm, message, signature))
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Exemptions(Vec<String>);

impl Exemptions {
    pub fn cover(&self, image: &str) -> bool {
        let own = Image::parse(image);
        let name = full_name(own.path);
        self.0.iter().any(|entry| match (entry.strip_suffix("/*"), &name) {
            _ if entry == image => true,
            (_, None) => false,
            (Some(folder), Some(name)) => full_prefix(folder).is_some_and(|prefix| name.starts_with(&prefix)),
            (None, Some(name)) => {
                let wanted = Image::parse(entry);
                // The runtime goes by a digest alone, so a tag beside one says nothing.
                let is_version = match (wanted.digest, wanted.tag) {
                    (Some(_), _) => own.digest == wanted.digest,
                    (None, Some(_)) => own.tag == wanted.tag && own.digest.is_none(),
                    (None, None) => true,
                };
                is_version && full_name(wanted.path).as_ref() == Some(name)
            }
        })
    }
}

/// With its host, in one spelling.
fn full_name(path: &str) -> Option<String> {
    image_names::check_path(path).ok()?;
    address::image(path).ok().map(String::from)
}

fn full_prefix(folder: &str) -> Option<String> {
    // With two more parts, Docker Hub's `library/` is not put in.
    full_name(&format!("{folder}/a/a"))?.strip_suffix("a/a").map(str::to_owned)
}

/// Anything else may be what a custom resource calls an image, and then matches only itself.
fn check_exemption(entry: &str) -> Result<(), String> {
    let is_pattern = entry.strip_suffix("/*").and_then(full_prefix).is_some();
    if crate::expr::has_expression(entry) {
        Err("it may hold no expression; write the image out".to_owned())
    } else if entry.contains('*') && !is_pattern {
        Err(format!("\"{entry}\" cannot match an image; put * only after a registry or a path, as in ghcr.io/acme/*"))
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_exemption_covers_what_it_names_under_any_spelling_and_nothing_beside_it() {
        for (entry, covered, others) in [
            ("nginx", "nginx nginx:1 docker.io/library/nginx@sha256:a", "nginx-x acme/nginx a.example/nginx nginx/x"),
            ("nginx:1", "index.docker.io/library/nginx:1", "nginx nginx:10 nginx:1@sha256:a"),
            ("nginx:1@sha256:a", "nginx@sha256:a nginx:2@sha256:a", "nginx:1 nginx:1@sha256:b redis@sha256:a"),
            ("ghcr.io/acme/*", "ghcr.io/acme/a ghcr.io/acme/a/b:1", "ghcr.io/acme ghcr.io/acme-x/a ghcr.io/acme/../b"),
            ("ghcr.io/*", "ghcr.io/a", "ghcr.io.example/a ghcr.io:5000/a a.example/ghcr.io/a"),
            ("envoyproxy/*", "docker.io/envoyproxy/envoy:1", "envoyproxy a.example/envoyproxy/envoy"),
            ("docker.io/library/*", "redis:7", "acme/redis"),
            ("Ubuntu_24", "Ubuntu_24", "Ubuntu_22"),
        ] {
            assert_eq!(check_exemption(entry), Ok(()));
            let exempt = Exemptions(vec![entry.to_owned()]);
            covered.split(' ').for_each(|image| assert!(exempt.cover(image), "{entry} {image}"));
            others.split(' ').for_each(|image| assert!(!exempt.cover(image), "{entry} {image}"));
        }
    }

    #[test]
    fn a_bad_key_or_exemption_is_refused_with_its_field_and_the_remedy() {
        let pem = |label: &str, body: &str| format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n");
        let good = pem(
            "PUBLIC KEY",
            "MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEw9REsLI6eNLnZoKqo3BrjYHsXJgc/r3xHUg/CpcIVCxHtui/vLCVUowSBeZ8tS1XPZH5x/4Awa5HO70i8ebDbw==",
        );
        let ed25519 = pem("PUBLIC KEY", &format!("MCowBQYDK2VwAyEA{}=", "A".repeat(43)));
        let read = |key: &str, exempt: &str| {
            let spec = json!({"infrastructures": [], "signedImages": {"keys": [good, key], "exempt": [exempt]}});
            Policy::read("prod", &crate::api::decode("", &spec).unwrap()).map(drop).map_err(|own| own.to_string())
        };
        assert_eq!(read(&good.repeat(2), "a/*"), Ok(()));
        assert_eq!(read(&format!("\u{feff}{}", good.replace('\n', "\r\n")), "a/*"), Ok(()));
        for (key, exempt, words) in [
            ("cosign.pub", "a", "keys.1: this is no public key"),
            (&good.replace('\n', " "), "a", "keys.1: this is no public key"),
            (&format!("{good}{}", pem("CERTIFICATE", "AAAA")), "a", "keys.1: this is no public key"),
            (&pem("ENCRYPTED SIGSTORE PRIVATE KEY", "AAAA"), "a", "keys.1: this is a private key"),
            (&pem("PUBLIC KEY", "AAAA"), "a", "keys.1: Reins cannot use this key"),
            (&ed25519, "a", "keys.1: Reins cannot use this key"),
            (&good, "*", "exempt.0: \"*\" cannot match"),
            (&good, "ghcr.io/acme-*", "exempt.0: \"ghcr.io/acme-*\" cannot match"),
            (&good, "<+input>", "exempt.0: it may hold no expression"),
        ] {
            let refusal = read(key, exempt).unwrap_err();
            assert!(refusal.starts_with(&format!("environments.prod.signedImages.{words}")), "{refusal}");
        }
    }
}
