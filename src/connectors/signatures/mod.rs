//! Finds the cosign signatures of an image in its registry.

mod formats;

use std::collections::BTreeSet;

use serde_json::Value;
use url::Url;

use super::connector::credential_advice;
use super::registry::{AT_ONCE, Registry, is_digest};
use super::{FETCH_TIME, ProjectConnectors, with_retries, within};
use crate::api::{ConnectorType, Reason, items};
use crate::error::{Failure, Result, bail};
use crate::plan::signing::{Keys, UNVERIFIED};
use crate::plan::{Image, address, image_names};
use formats::Finding;

/// How many signatures and attestations of one image are read.
const MAX_READ: usize = 100;
/// A signature takes a few KiB. What is larger is an attestation.
const MAX_BYTES: usize = 256 << 10;

impl ProjectConnectors {
    async fn registry_of(&self, repository: &Url, connector: Option<&String>) -> Result<Registry> {
        let connector = match connector {
            Some(name) => Some(self.connector(name, &[ConnectorType::Registry]).await?),
            None => self.covering(repository, false, &[ConnectorType::Registry]).await?,
        };
        Registry::new(connector, repository.clone())
    }

    /// Whether the image's tag names its digest now.
    pub async fn is_at_its_tag(&self, image: &str, connector: Option<&String>) -> Result<bool> {
        let Image { path, tag: Some(tag), digest: Some(digest) } = Image::parse(image) else { return Ok(false) };
        let repository = address::image(path).map_err(Failure::invalid)?;
        let ask = || async { self.registry_of(&repository, connector).await?.digest(tag).await };
        let _turn = self.turn(path, AT_ONCE).await;
        Ok(within(FETCH_TIME, with_retries(ask)).await.map_err(unverified)? == digest)
    }

    /// The digest that `image` names now, if one of `keys` has signed that.
    pub async fn signed_digest(&self, image: &str, connector: Option<&String>, keys: &Keys) -> Result<String> {
        let Image { path, tag, digest } = Image::parse(image);
        let refuse = |why: String| Failure::new(Reason::PolicyEvaluationFailure, why);
        let repository = image_names::check_path(path).and_then(|()| address::image(path)).map_err(refuse)?;
        if digest.is_some_and(|digest| !is_digest(digest)) {
            return Err(refuse("its digest is no SHA-256; give sha256: and 64 hexadecimal digits".to_owned()));
        }
        let check = || async {
            let mut registry = self.registry_of(&repository, connector).await?;
            let digest = match digest {
                Some(digest) => digest.to_owned(),
                None => registry.digest(tag.unwrap_or("latest")).await?,
            };
            let (read, payload, judged) = Default::default();
            let mut search =
                Search { connectors: self, registry, digest, keys, best: Finding::Nothing, read, payload, judged };
            search.run().await.map(|()| (search.best, search.digest))
        };
        let _turn = self.turn(path, AT_ONCE).await;
        let (finding, digest) = within(FETCH_TIME, with_retries(check)).await.map_err(unverified)?;
        let found = match finding {
            Finding::Signed => return Ok(digest),
            Finding::Nothing => "has no signature",
            Finding::OtherKey => "is signed with none of the keys",
            Finding::OtherDigest => "has only a signature that was made for another image",
            Finding::Attestation => "has an attestation, which is no signature",
        };
        Err(refuse(format!("{digest} {found}; sign it with cosign sign --key")))
    }
}

fn unverified(mut failure: Failure) -> Failure {
    let advice = "if it is private, create a Connector of type Registry whose url covers it";
    failure.cause.message = failure.cause.message.replace(&credential_advice(None), advice);
    failure.about(UNVERIFIED)
}

struct Search<'a> {
    connectors: &'a ProjectConnectors,
    registry: Registry,
    digest: String,
    keys: &'a Keys,
    best: Finding,
    /// The manifests that have been read.
    read: BTreeSet<String>,
    /// The last that was read, with its digest. All signatures under a tag are usually of one payload.
    payload: (String, Vec<u8>),
    judged: usize,
}

impl Search<'_> {
    /// One good signature is enough, whatever has gone wrong with the others.
    async fn run(&mut self) -> Result<()> {
        let (tag, mut failed) = (self.digest.replace(':', "-"), None);
        let places = [Place::Manifest(format!("{tag}.sig")), Place::Referrers, Place::Index(tag)];
        for place in places {
            let manifests = self.list(place).await.unwrap_or_else(|failure| {
                failed.get_or_insert(failure);
                Vec::new()
            });
            for reference in manifests {
                failed = failed.or(self.open(reference).await.err());
                if self.best == Finding::Signed {
                    return Ok(());
                }
                // Each of the others would take as long.
                if failed.as_ref().is_some_and(|failure| failure.cause.reason == Reason::Connectivity) {
                    break;
                }
            }
        }
        failed.map_or(Ok(()), Err)
    }

    /// The manifests that may hold signatures.
    async fn list(&mut self, place: Place) -> Result<Vec<String>> {
        let descriptors = match place {
            Place::Manifest(tag) => return Ok(vec![tag]),
            Place::Referrers => self.registry.referrers(&self.digest).await?,
            Place::Index(tag) => {
                let index = self.registry.manifest_if_any(&tag).await?.unwrap_or_default().1;
                items(&index["manifests"]).to_vec()
            }
        };
        let mut descriptors = Vec::from_iter(descriptors.iter().filter(|own| formats::may_hold_signature(own)));
        descriptors.sort_by_key(|own| formats::says_attestation(own));
        let digests = descriptors.into_iter().filter_map(|own| own["digest"].as_str().filter(|own| is_digest(own)));
        Ok(digests.take(MAX_READ + 1).map(str::to_owned).collect())
    }

    async fn open(&mut self, reference: String) -> Result<()> {
        if self.read.len() > MAX_READ {
            return too_many();
        } else if !self.read.insert(reference.clone()) {
            return Ok(());
        }
        let Some((_, manifest)) = self.registry.manifest_if_any(&reference).await? else { return Ok(()) };
        let is_small = |layer: &&Value| layer["size"].as_u64().is_some_and(|size| size <= MAX_BYTES as u64);
        let layers = items(&manifest["layers"]).iter().filter(|layer| formats::is_signature(layer)).filter(is_small);
        // The latest is the likeliest to be by a key of today.
        for layer in layers.rev() {
            let digest = layer["digest"].as_str().unwrap_or_default();
            self.judged += 1;
            if self.judged > MAX_READ {
                return too_many();
            } else if self.payload.0 != digest {
                self.payload = (digest.to_owned(), self.registry.blob(digest, MAX_BYTES, "a signature").await?);
            }
            let (layer, content) = (layer.clone(), self.payload.1.clone());
            let (digest, keys) = (self.digest.clone(), self.keys.clone());
            let finding = self.connectors.compute(move || formats::judge(&layer, &content, &digest, &keys)).await;
            self.best = self.best.max(finding);
            if self.best == Finding::Signed {
                break;
            }
        }
        Ok(())
    }
}

enum Place {
    Referrers,
    /// The tag that stands in for that API in a registry without it.
    Index(String),
    Manifest(String),
}

fn too_many() -> Result<()> {
    bail!(Reason::LimitExceeded, "it is past the limit of {MAX_READ} signatures and attestations; delete old ones");
}
