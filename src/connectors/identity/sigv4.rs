//! AWS Signature Version 4, by reqsign.

use std::time::Duration;

use reqsign_aws_v4::{Credential, PayloadHash, PercentEncodingMode, RequestSigner};
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{Context, SignRequest};
use ring::hmac;
use sha2::{Digest, Sha256};

use super::exchange::Call;
use crate::api::{Reason, names};
use crate::error::{Failure, Result};

/// The algorithms of the crates that the operator has anyway.
#[derive(Debug)]
struct Crypto;

fn unsupported<T>() -> reqsign_core::Result<T> {
    Err(reqsign_core::Error::config_invalid("Signature Version 4 needs no SHA-1"))
}

impl CryptoProvider for Crypto {
    fn sha1(&self, _: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        unsupported()
    }

    fn hmac_sha1(&self, _: &[u8], _: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        unsupported()
    }

    fn sha256(&self, input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        Ok(Sha256::digest(input).into())
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input);
        Ok(std::array::from_fn(|index| tag.as_ref()[index]))
    }
}

/// It has no environment, no files and no network, so reqsign can find no credential of the operator's.
pub fn context() -> Context {
    Context::new().with_crypto(Crypto)
}

pub fn signer(service: &str, region: &str) -> RequestSigner {
    // As every service but S3 wants it.
    RequestSigner::new(service, region).with_percent_encoding_mode(PercentEncodingMode::Double)
}

/// With `lifetime`, the signature goes in the query.
pub async fn sign(signer: RequestSigner, keys: &Credential, call: Call, lifetime: Option<Duration>) -> Result<Call> {
    let (mut head, body) = call.into_parts();
    let signed = async {
        head.extensions.insert(PayloadHash::new(names::digest(&body))?);
        signer.sign_request(&context(), &mut head, Some(keys), lifetime).await
    };
    let unfit =
        |error| Failure::new(Reason::Authentication, format!("the call cannot be signed: {error}; check the keys"));
    signed.await.map_err(unfit)?;
    Ok(Call::from_parts(head, body))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected signatures are botocore's, for the same calls.
    #[tokio::test]
    async fn a_call_is_signed_as_amazons_own_library_signs_it() {
        let keys = Credential {
            access_key_id: "ASIAEXAMPLE".into(),
            secret_access_key: "secret/key".into(),
            session_token: Some("session+token/==".into()),
            expires_in: None,
        };
        let at_noon = |service| signer(service, "eu-west-1").with_time("2026-01-02T12:00:00Z".parse().unwrap());
        let call = http::Request::post("https://a.example:8443/").header("x-amz-target", "A.B").body(b"{}".to_vec());
        let signed = sign(at_noon("ecr"), &keys, call.unwrap(), None).await.unwrap();
        let header = signed.headers()["authorization"].to_str().unwrap();
        assert!(header.ends_with("=6e9c5d4e26ffc3ad71001762069a13e2d3b6f616f39ed02d9f395a5cc7b0596a"), "{header}");

        let call =
            http::Request::get("https://sts.eu-west-1.amazonaws.com/?Action=GetCallerIdentity&Version=2011-06-15");
        let call = call.header("x-k8s-aws-id", "prod").body(Vec::new()).unwrap();
        let url = sign(at_noon("sts"), &keys, call, Some(Duration::from_secs(60))).await.unwrap().uri().to_string();
        assert!(
            url.contains("X-Amz-Signature=872dece2e0a5177098538645b8e7fc2262d28daa5d9fd5089b66b1426e5d0b99"),
            "{url}"
        );
    }
}
