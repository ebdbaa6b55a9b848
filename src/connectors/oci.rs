//! Reads files from an OCI artifact, as `flux push artifact` and `oras push` make it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::git::tree::{self, Blob, Entry};
use super::registry::{AT_ONCE, Registry};
use super::sources::{check_size, still_needed};
use super::{ProjectConnectors, too_large};
use crate::api::{self, ConnectorType, Reason, items};
use crate::error::{Failure, Result, bail};
use crate::plan::contents::join;
use crate::plan::{self, Fetched, OciVersion, Want};
use crate::render::archive::{self, Fault, Member};
use crate::render::{MAX_BYTES, versions};

/// `oras push` makes one for each file that it is given.
const MAX_LAYERS: usize = 200;
const TITLE: &str = "org.opencontainers.image.title";
const GZIP: [u8; 2] = [0x1f, 0x8b];

struct Layer {
    descriptor: Value,
    bytes: Vec<u8>,
}

fn oversized() -> Failure {
    too_large("the artifact", MAX_BYTES, "push only the manifests, and check that url names no image")
}

impl ProjectConnectors {
    pub(super) async fn fetch_oci(
        &self,
        url: &str,
        version: &OciVersion,
        connector: Option<&String>,
        wants: &BTreeSet<Want>,
    ) -> Result<Fetched> {
        self.check_network("--fetch")?;
        let wanted = version.to_string();
        let pull = |asked: String| {
            let version = if asked == wanted { version.clone() } else { OciVersion::Reference(asked) };
            async move { self.pull_layers(url, version, connector).await.map(|pulled| (pulled.0.clone(), pulled)) }
        };
        let ((digest, layers), wants) = (self.pinned(url, &wanted, pull).await?, wants.clone());
        Ok(Fetched { commit: digest, ..self.compute(move || read(layers, &wants)).await? })
    }

    /// Also gives the artifact's digest.
    async fn pull_layers(
        &self,
        url: &str,
        version: OciVersion,
        connector: Option<&String>,
    ) -> Result<(String, Vec<Layer>)> {
        let _turn = self.turn(url, AT_ONCE).await;
        let key = format!("oci {} {connector:?} {url}", self.project);
        let connector = self.optional_connector(connector, &[ConnectorType::Registry]).await?;
        let mut registry = Registry::new(connector, plan::oci_address(url).map_err(Failure::invalid)?)?;
        let reference = match version {
            OciVersion::Reference(reference) => reference,
            OciVersion::Range(range) => highest(registry.tags().await?, &range)?,
        };
        let Some((digest, manifest)) = registry.manifest_if_any(&reference).await? else {
            bail!(Reason::NotFound, "the registry has no {reference} of it; push it, or correct url, tag or digest");
        };
        let descriptors = items(&manifest["layers"]);
        if descriptors.is_empty() {
            let remedy = "name what flux push artifact or oras push has made, and no index";
            bail!(Reason::InvalidManifest, "{reference} has no layers; {remedy}");
        } else if descriptors.len() > MAX_LAYERS {
            bail!(
                Reason::LimitExceeded,
                "it is past the limit of {MAX_LAYERS} layers; push the folder, and not each file"
            );
        }
        let sizes = descriptors.iter().map(|own| own["size"].as_u64().unwrap_or_default());
        if sizes.fold(0, u64::saturating_add) > MAX_BYTES as u64 {
            return Err(oversized());
        }
        let (mut layers, mut left) = (Vec::new(), MAX_BYTES);
        for descriptor in descriptors {
            let digest = descriptor["digest"].as_str().unwrap_or_default();
            let bytes = self.cached(&key, digest, registry.blob(digest, MAX_BYTES, "a layer")).await?;
            left = left.checked_sub(bytes.len()).ok_or_else(oversized)?;
            layers.push(Layer { descriptor: descriptor.clone(), bytes });
        }
        Ok((digest, layers))
    }
}

fn highest(mut tags: Vec<String>, range: &str) -> Result<String> {
    tags.retain(|tag| !tag.starts_with("sha256-"));
    tags.sort_by_cached_key(|tag| std::cmp::Reverse(versions::tag_rank(tag)));
    // A tag cannot hold a +, so it is written as _.
    let spelled = Vec::from_iter(tags.iter().map(|tag| tag.replace('_', "+")));
    let whole = spelled.iter().map(String::as_str).filter(|tag| versions::tag_fits(tag, range));
    let none = || {
        Failure::new(Reason::NotFound, format!("no tag fits the semver {range}; the tags are: {}", api::list(&tags)))
    };
    versions::choose(whole, range).map(|tag| tag.replace('+', "_")).ok_or_else(none)
}

fn damaged(why: impl std::fmt::Display) -> Failure {
    Failure::new(Reason::InvalidManifest, format!("{why}; push it again with flux push artifact or oras push"))
}

/// A later layer's file takes the place of an earlier one's.
fn unpack(layers: Vec<Layer>) -> Result<BTreeMap<String, Member>> {
    let (is_alone, mut budget, mut all) = (layers.len() == 1, MAX_BYTES, BTreeMap::new());
    for Layer { descriptor, bytes } in layers {
        let kind = descriptor["mediaType"].as_str().unwrap_or_default();
        // Flux takes the one layer for an archive whatever its type. `oras push a.tgz` calls it a plain tar.
        let is_archive =
            kind.ends_with("tar+gzip") || kind.ends_with("tar.gzip") || is_alone && bytes.starts_with(&GZIP);
        let members = match descriptor["annotations"][TITLE].as_str() {
            _ if is_archive => archive::members(&bytes, &mut budget).map_err(|fault| match fault {
                Fault::TooLarge => oversized(),
                Fault::Damaged(why) => damaged(format!("a layer cannot be unpacked: {why}")),
            })?,
            Some(title) => {
                budget = budget.checked_sub(bytes.len()).ok_or_else(oversized)?;
                vec![(title.to_owned(), Member::File(bytes))]
            }
            None => return Err(damaged("a layer is neither a gzipped tar nor a file with a name")),
        };
        for (path, member) in members {
            let inside = join("", &path).filter(|inside| !inside.is_empty() && !path.starts_with('/'));
            all.insert(inside.ok_or_else(|| damaged(format!("{path} is outside the artifact")))?, member);
        }
    }
    Ok(all)
}

fn read(layers: Vec<Layer>, wants: &BTreeSet<Want>) -> Result<Fetched> {
    let (mut entries, mut contents) = (BTreeMap::new(), BTreeMap::new());
    for (path, member) in unpack(layers)? {
        let entry = match member {
            Member::File(bytes) => {
                let blob = Blob { id: path.as_str().into(), bytes: bytes.len(), repository: 0 };
                contents.insert(blob.id.clone(), bytes);
                Entry::File(blob)
            }
            Member::Link(target) => Entry::link(&target),
            Member::Other => Entry::Unreadable("is neither a file nor a symbolic link; replace it by the file"),
        };
        entries.insert(path, entry);
    }
    let (tree, mut fetched) = (tree::resolve(&entries)?, Fetched::default());
    loop {
        let missing = still_needed(wants, &tree.listing, &fetched)?;
        if missing.is_empty() {
            return Ok(fetched);
        }
        for path in missing {
            let bytes = tree.blobs.get(&path).and_then(|blob| contents.get(&blob.id)).cloned().unwrap_or_default();
            check_size(&fetched, 1, bytes.len())?;
            fetched.insert(path, bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::Renderer;
    use crate::plan::{Part, Tree};

    fn layer(kind: &str, title: Option<&str>, bytes: &[u8]) -> Layer {
        Layer { descriptor: json!({"mediaType": kind, "annotations": {TITLE: title}}), bytes: bytes.to_vec() }
    }

    fn paths(layers: Vec<Layer>) -> Result<String, String> {
        let want =
            Want { part: Part::Manifests(Renderer::Plain, String::new()), roots: vec![], field_path: "a".into() };
        let fetched = read(layers, &[want].into()).map_err(|failure| failure.cause.message)?;
        Ok(Vec::from_iter(fetched.text.into_keys()).join(" "))
    }

    #[test]
    fn layers_are_archives_or_named_files_and_stay_inside_and_within_the_limit() {
        let pack = |bytes: usize| archive::pack(&Tree::from([("a.yaml".into(), vec![b'a'; bytes])])).unwrap();
        let (small, half) = (pack(1), pack(MAX_BYTES / 2));
        let packed = |bytes: &[u8]| layer("application/vnd.cncf.flux.content.v1.tar+gzip", None, bytes);
        let file = |title, bytes: &[u8]| layer("application/vnd.oci.image.layer.v1.tar", title, bytes);
        assert_eq!(paths(vec![packed(&small), file(Some("./b.yaml"), b"b")]).unwrap(), "b.yaml chart/a.yaml");
        assert_eq!(paths(vec![file(Some("all.tgz"), &small)]).unwrap(), "chart/a.yaml");
        for (layers, words) in [
            (vec![file(Some("../b.yaml"), b"b")], "outside the artifact"),
            (vec![file(Some("/b.yaml"), b"b")], "outside the artifact"),
            (vec![file(None, b"b")], "neither a gzipped tar nor a file"),
            (vec![packed(&small[..30])], "cannot be unpacked"),
            (vec![packed(&half), packed(&half)], "past the limit of 20 MiB"),
        ] {
            assert!(paths(layers).unwrap_err().contains(words), "{words}");
        }
    }

    #[test]
    fn a_range_takes_the_highest_whole_version() {
        let tags = || ["1.9.0", "v1.10.0_b7", "1.11.0-rc.1", "2.0.0", "1234567", "latest"].map(String::from).to_vec();
        assert_eq!(highest(tags(), "1.x").unwrap(), "v1.10.0_b7");
        assert_eq!(highest(tags(), ">=1").unwrap(), "2.0.0");
        assert!(highest(tags(), "3.x").unwrap_err().cause.message.contains("the tags are: 2.0.0"));
    }
}
