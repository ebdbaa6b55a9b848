//! The two forms of a cosign signature: a simple signing payload, as of cosign 2, and a Sigstore bundle, as of cosign 3.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::api::items;
use crate::plan::signing::Keys;

const SIMPLE: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const SIMPLE_TYPE: &str = "cosign container image signature";
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
const STATEMENT: &str = "application/vnd.in-toto+json";
/// The one predicate that makes a statement a signature.
const SIGN: &str = "https://sigstore.dev/cosign/sign/v1";

/// The later, the closer to a good signature.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finding {
    Nothing,
    OtherKey,
    OtherDigest,
    Attestation,
    Signed,
}

/// Cosign and some registries give a referrer the type of its empty configuration, so only known others are left out.
pub fn may_hold_signature(descriptor: &Value) -> bool {
    let kind = descriptor["artifactType"].as_str().unwrap_or_default();
    kind.is_empty() || ["sigstore", "cosign", "vnd.oci."].iter().any(|word| kind.contains(word))
}

/// Nobody has signed what a descriptor says, so this is good only for the order of reading.
pub fn says_attestation(descriptor: &Value) -> bool {
    descriptor["annotations"]["dev.sigstore.bundle.predicateType"].as_str().is_some_and(|kind| kind != SIGN)
}

pub fn is_signature(layer: &Value) -> bool {
    layer["mediaType"].as_str().is_some_and(|kind| kind == SIMPLE || kind.starts_with(BUNDLE))
}

/// What the `content` of a `layer` proves of the image with this `digest`.
pub fn judge(layer: &Value, content: &[u8], digest: &str, keys: &Keys) -> Finding {
    if layer["mediaType"] == SIMPLE {
        let signature = decoded(&layer["annotations"]["dev.cosignproject.cosign/signature"]);
        let claim = &parsed(content)["critical"];
        let is_for_it = claim["image"]["docker-manifest-digest"] == digest;
        return finding(keys.have_signed(content, &signature), is_for_it, claim["type"] == SIMPLE_TYPE);
    }
    let envelope = &parsed(content)["dsseEnvelope"];
    let (kind, payload) = (envelope["payloadType"].as_str().unwrap_or_default(), decoded(&envelope["payload"]));
    // DSSE signs the payload together with its type.
    let message = [format!("DSSEv1 {} {kind} {} ", kind.len(), payload.len()).as_bytes(), &payload].concat();
    // A bundle has one signature.
    let is_by_key = keys.have_signed(&message, &decoded(&envelope["signatures"][0]["sig"]));
    let statement = parsed(&payload);
    let names_it =
        |subject: &Value| subject["digest"]["sha256"].as_str().is_some_and(|hex| digest == format!("sha256:{hex}"));
    let is_signature = kind == STATEMENT && statement["predicateType"] == SIGN;
    finding(is_by_key, items(&statement["subject"]).iter().any(names_it), is_signature)
}

fn finding(is_by_key: bool, is_for_it: bool, is_signature: bool) -> Finding {
    match (is_by_key, is_for_it, is_signature) {
        (false, ..) => Finding::OtherKey,
        (true, false, _) => Finding::OtherDigest,
        (true, true, false) => Finding::Attestation,
        (true, true, true) => Finding::Signed,
    }
}

fn decoded(text: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(text.as_str().unwrap_or_default()).unwrap_or_default()
}

fn parsed(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What cosign 3.0 wrote in both forms, with a key of each type.
    fn samples() -> Vec<(Value, String, String, Keys)> {
        let sample = |own: &Value| {
            let (text, mut keys) = (|key: &str| own[key].as_str().unwrap().to_owned(), Keys::default());
            keys.add(&text("key")).unwrap();
            (own["layer"].clone(), text("content"), text("digest"), keys)
        };
        items(&include_str!("samples.json").parse().unwrap()).iter().map(sample).collect()
    }

    #[test]
    fn a_signature_holds_only_for_its_key_and_its_digest() {
        let all = samples();
        assert_eq!(all.len(), 6);
        for (number, (layer, content, digest, keys)) in all.iter().enumerate() {
            let (_, _, other_digest, other_keys) = &all[(number + 2) % all.len()];
            assert_eq!(judge(layer, content.as_bytes(), digest, keys), Finding::Signed, "{number}");
            assert_eq!(judge(layer, content.as_bytes(), other_digest, keys), Finding::OtherDigest);
            assert_eq!(judge(layer, content.as_bytes(), digest, other_keys), Finding::OtherKey);
        }
    }

    #[test]
    fn a_payload_that_was_edited_or_cut_proves_nothing() {
        for (layer, content, digest, keys) in samples() {
            let other = format!("sha256:{}", "0".repeat(64));
            let edit = |text: &str| text.replace(&digest[7..], &other[7..]);
            let mut bundle = parsed(content.as_bytes());
            let edited = match bundle.pointer_mut("/dsseEnvelope/payload") {
                Some(payload) => {
                    *payload = BASE64_STANDARD.encode(edit(&String::from_utf8(decoded(payload)).unwrap())).into();
                    bundle.to_string()
                }
                None => edit(&content),
            };
            assert_eq!(judge(&layer, edited.as_bytes(), &other, &keys), Finding::OtherKey);
            for cut in [0, 1, content.len() / 2, content.len() - 1] {
                assert_eq!(judge(&layer, &content.as_bytes()[..cut], &digest, &keys), Finding::OtherKey);
            }
        }
    }
}
