//! Downloads charts, and the charts that they depend on. Helm itself is never given a credential or a URL.

use std::io::Read;

use reqwest::Method;
use url::Url;

use super::cache::disk_failure;
use super::http::{Http, read_body};
use super::registry::Registry;
use super::sources::check_size;
use super::{Connector, Reach, too_large};
use crate::api::{self, ConnectorSpec, Problem, Reason, names};
use crate::plan::contents::join;
use crate::plan::{self, CHART_CONNECTORS, Fetched, address};
use crate::render::chart::{self, Dependency};
use crate::render::{self, MAX_BYTES, versions};
use crate::target::Failure;

const MAX_INDEX: usize = 50 << 20;
/// How deep `file://` dependencies may nest.
const MAX_DEPTH: usize = 5;
const MAX_DEPENDENCIES: usize = 100;
const CHART_LAYERS: [&str; 2] = ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];

struct Archive {
    version: String,
    bytes: Vec<u8>,
}

fn no_version(wanted: &str, all: &[&str]) -> Failure {
    let mut all = all.to_vec();
    all.sort_by_cached_key(|version| std::cmp::Reverse(versions::tag_rank(version)));
    let message = match (wanted, all.is_empty()) {
        (_, true) => "the repository has no such chart; correct its name".to_owned(),
        ("", false) => format!("the repository has no release of it; set version to one of: {}", api::list(&all)),
        (_, false) => format!("no version fits {wanted}; use one of: {}", api::list(&all)),
    };
    Failure::new(Reason::NotFound, message)
}

impl Reach {
    pub(super) async fn fetch_chart(
        &self,
        url: &str,
        name: &str,
        version: &str,
        connector: Option<Connector>,
    ) -> Result<Fetched, Failure> {
        let Archive { version, bytes } = self.archive(url, name, version, connector).await?;
        let fetched = self.outside.store.compute(move || unpack(&bytes)).await?;
        Ok(Fetched { chart: api::shorten(&format!("{name}@{version}"), 110), ..fetched })
    }

    async fn archive(
        &self,
        url: &str,
        name: &str,
        version: &str,
        connector: Option<Connector>,
    ) -> Result<Archive, Failure> {
        let invalid = |why: String| Failure::new(Reason::InvalidDefinition, why);
        if !names::is_label_value(name) {
            return Err(invalid(format!(
                "\"{name}\" cannot name a chart; use letters, digits and -, and put its folder in url"
            )));
        }
        // An index takes much memory, so the project reads one of them at a time.
        let _turn = self.turn(url, 1).await;
        let key = format!("chart {} {:?} {url}", self.project, connector.as_ref().map(|connector| &connector.name));
        if url.starts_with("oci://") {
            let repository = plan::chart_address(&format!("{}/{name}", url.trim_end_matches('/'))).map_err(invalid)?;
            self.pull_from_registry(Registry::new(connector, repository)?, version, &key).await
        } else {
            self.pull_from_index(Http::new(connector), &index_url(url)?, (name, version), &key).await
        }
    }

    async fn pull_from_index(
        &self,
        http: Http,
        index: &Url,
        (name, wanted): (&str, &str),
        key: &str,
    ) -> Result<Archive, Failure> {
        http.connector.iter().try_for_each(|connector| connector.check_covers(index))?;
        let text = read_body(http.get(index).await?, MAX_INDEX, "the repository's index").await?;
        let name = name.to_owned();
        let all =
            self.outside.store.compute(move || render::versions_in_index(&String::from_utf8_lossy(&text), &name)).await;
        let all = all.map_err(|why| {
            Failure::new(Reason::NotFound, format!("{} {why}; correct the URL", address::shown(index)))
        })?;
        let listed = Vec::from_iter(all.iter().map(|entry| entry.version.as_str()));
        let chosen = versions::choose(listed.iter().copied(), wanted);
        let entry = all
            .iter()
            .find(|entry| Some(entry.version.as_str()) == chosen)
            .ok_or_else(|| no_version(wanted, &listed))?;
        if entry.url.starts_with("oci://") {
            // Some indexes only point into a registry, where this Connector's credential may not go.
            let path = entry.url.strip_suffix(&format!(":{}", entry.version.replace('+', "_"))).unwrap_or(&entry.url);
            let repository = address::registry(path).map_err(|why| Failure::new(Reason::NotFound, why))?;
            let connector = self.connector_for(path).await?;
            return self.pull_from_registry(Registry::new(connector, repository)?, &entry.version, key).await;
        }
        let url = index.join(&entry.url).map_err(|error| {
            Failure::new(Reason::NotFound, format!("the index gives a malformed URL for it: {error}"))
        })?;
        let download = async { read_body(http.get(&url).await?, MAX_BYTES, "the chart").await };
        Ok(Archive { version: entry.version.clone(), bytes: self.checked(key, &entry.digest, download).await? })
    }

    async fn pull_from_registry(&self, mut registry: Registry, wanted: &str, key: &str) -> Result<Archive, Failure> {
        let mut version = wanted.to_owned();
        if semver::Version::parse(wanted).is_err() {
            // A tag cannot hold a +, so Helm writes _.
            let tags = Vec::from_iter(registry.tags().await?.iter().map(|tag| tag.replace('_', "+")));
            let listed = Vec::from_iter(tags.iter().map(String::as_str));
            version =
                versions::choose(listed.iter().copied(), wanted).ok_or_else(|| no_version(wanted, &listed))?.to_owned();
        }
        let manifest = registry.manifest(&version.replace('+', "_")).await?;
        let layer = manifest["layers"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|layer| CHART_LAYERS.iter().any(|kind| layer["mediaType"] == *kind));
        let digest = layer
            .and_then(|layer| layer["digest"].as_str()?.strip_prefix("sha256:"))
            .filter(|digest| !digest.is_empty());
        let digest = digest.ok_or_else(|| {
            Failure::new(Reason::NotFound, format!("version {version} is not a Helm chart; correct the URL"))
        })?;
        let download = async {
            let path = format!("blobs/sha256:{}", names::percent_encode(digest));
            read_body(registry.call(Method::GET, &path).await?, MAX_BYTES, "the chart").await
        };
        Ok(Archive { bytes: self.checked(key, digest, download).await?, version })
    }

    /// The archive with this SHA-256, from the cache or else by `download`. Without a digest it is not kept.
    async fn checked(
        &self,
        key: &str,
        digest: &str,
        download: impl Future<Output = Result<Vec<u8>, Failure>>,
    ) -> Result<Vec<u8>, Failure> {
        let (cache, digest) = (&self.outside.cache, digest.trim_start_matches("sha256:").to_lowercase());
        let (key, file) = (format!("{key} {digest}"), "chart.tgz");
        if let Some(held) = cache.get(&key)? {
            match std::fs::read(held.join(file)).ok().filter(|bytes| names::digest(bytes) == digest) {
                Some(bytes) => return Ok(bytes),
                None => cache.discard(&held),
            }
        }
        let bytes = download.await?;
        if digest.is_empty() {
            return Ok(bytes);
        } else if names::digest(&bytes) != digest {
            return Err(Failure::new(
                Reason::InvalidManifest,
                "the chart does not have the digest that its repository gives; publish it again",
            ));
        }
        let folder = cache.scratch()?;
        std::fs::write(folder.path().join(file), &bytes).map_err(disk_failure)?;
        cache.put(&key, folder.path()).map(|_| bytes)
    }

    /// Puts into the `charts/` of the chart in `folder` each dependency that it lacks.
    pub(super) async fn add_dependencies(
        &self,
        place: &str,
        folder: &str,
        fetched: &mut Fetched,
        depth: usize,
    ) -> Result<(), Failure> {
        let missing = chart::missing_dependencies(&fetched.contents(Vec::new()), folder)?;
        if missing.len() > MAX_DEPENDENCIES || depth > MAX_DEPTH {
            let message = format!(
                "the chart is past the limit of {MAX_DEPENDENCIES} dependencies, {MAX_DEPTH} deep; let none depend on itself"
            );
            return Err(Problem::new(place, message).into());
        }
        for dependency in missing {
            let within_charts = |path: String| join(folder, &format!("charts/{path}")).unwrap_or_default();
            let name = names::fit(&dependency.name.replace(['/', '.'], "-"), names::LABEL);
            let files = match dependency.local(place, folder)? {
                Some(source) => {
                    Box::pin(self.add_dependencies(place, &source, fetched, depth + 1)).await?;
                    let tree = fetched.contents(Vec::new()).tree(&source);
                    Vec::from_iter(
                        tree.into_iter().map(|(path, bytes)| (within_charts(format!("{name}/{path}")), bytes)),
                    )
                }
                None => {
                    let Archive { version, bytes } = self
                        .dependency(&dependency)
                        .await
                        .map_err(|failure| failure.about(format!("dependency {}", dependency.name)))?;
                    vec![(within_charts(format!("{}-{}.tgz", dependency.name, version.replace('/', "-"))), bytes)]
                }
            };
            check_size(fetched, files.iter().map(|(_, bytes)| bytes.len()).sum())?;
            files.into_iter().for_each(|(path, bytes)| fetched.insert(path, bytes));
        }
        Ok(())
    }

    /// A repository's alias is the name of a Connector.
    async fn dependency(&self, Dependency { name, version, repository }: &Dependency) -> Result<Archive, Failure> {
        let (url, connector) = match repository.strip_prefix('@').or(repository.strip_prefix("alias:")) {
            Some(alias) => self
                .connector(alias, CHART_CONNECTORS)
                .await
                .map(|connector| (repository_of(&connector.spec), Some(connector)))?,
            None => {
                (repository.clone(), self.connector_for(&format!("{}/{name}", repository.trim_end_matches('/'))).await?)
            }
        };
        self.archive(&url, name, version, connector).await
    }

    /// The project's Connector that covers a chart's address most closely.
    async fn connector_for(&self, text: &str) -> Result<Option<Connector>, Failure> {
        let Ok(url) = plan::chart_address(text) else { return Ok(None) };
        let covering = self.outside.store.connectors(&self.project).await?.into_iter().filter_map(|(name, spec)| {
            let base = address::of(&spec).ok().filter(|_| CHART_CONNECTORS.contains(&spec.r#type))?;
            let url =
                if text.starts_with("oci://") { address::with_scheme_of(&base, url.clone()) } else { url.clone() };
            address::covers(&base, &url).then(|| (base.path().len(), name, spec))
        });
        let Some((_, name, spec)) = covering.max_by_key(|(length, ..)| *length) else { return Ok(None) };
        self.with_credential(&name, spec).await.map(Some)
    }
}

fn repository_of(connector: &ConnectorSpec) -> String {
    match address::of(connector) {
        Ok(url) if address::is_registry(connector) => format!("oci://{}{}", url.authority(), url.path()),
        _ => connector.url.clone(),
    }
}

pub(super) fn index_url(repository: &str) -> Result<Url, Failure> {
    let mut url = plan::chart_address(repository).map_err(|why| Failure::new(Reason::InvalidDefinition, why))?;
    url.set_path(&format!("{}/index.yaml", url.path().trim_end_matches('/').trim_end_matches("/index.yaml")));
    Ok(url)
}

/// The files of a chart's archive, by their paths in the chart.
fn unpack(archive: &[u8]) -> Result<Fetched, Failure> {
    let damaged = |why: String| {
        Failure::new(
            Reason::InvalidManifest,
            format!("its archive cannot be used: {why}; publish it again with helm package"),
        )
    };
    let mut unpacked = Vec::new();
    let read = flate2::read::MultiGzDecoder::new(archive).take(MAX_BYTES as u64 + 1).read_to_end(&mut unpacked);
    if read.map_err(|error| damaged(error.to_string()))? > MAX_BYTES {
        return Err(too_large("the chart, unpacked,", MAX_BYTES, "leave large files out of it with .helmignore"));
    }
    let (mut fetched, mut entries) = (Fetched::default(), tar::Archive::new(unpacked.as_slice()));
    for entry in entries.entries().map_err(|error| damaged(error.to_string()))? {
        let mut entry = entry.map_err(|error| damaged(error.to_string()))?;
        let (kind, path) = (entry.header().entry_type(), String::from_utf8_lossy(&entry.path_bytes()).into_owned());
        if kind.is_dir() || kind.is_pax_global_extensions() {
            continue;
        }
        let inner = path
            .trim_start_matches("./")
            .split_once('/')
            .and_then(|(_, inner)| join("", inner))
            .filter(|_| kind.is_file());
        let (inner, mut bytes) =
            (inner.ok_or_else(|| damaged(format!("{path} is a link, or is outside the chart")))?, Vec::new());
        entry.read_to_end(&mut bytes).map_err(|error| damaged(error.to_string()))?;
        fetched.insert(inner, bytes);
    }
    Ok(fetched)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn archive(path: &str, kind: tar::EntryType, bytes: usize) -> Vec<u8> {
        let mut header = tar::Header::new_old();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_entry_type(kind);
        header.set_size(bytes as u64);
        header.set_cksum();
        let mut builder = tar::Builder::new(Vec::new());
        builder.append(&header, vec![b'a'; bytes].as_slice()).unwrap();
        crate::store::blob::pack(&builder.into_inner().unwrap())
    }

    #[test]
    fn an_archive_gives_only_plain_files_inside_the_chart_within_the_limit() {
        use tar::EntryType::{Regular, Symlink};
        assert_eq!(
            unpack(&archive("web/templates/a.yaml", Regular, 2)).unwrap().text,
            [("templates/a.yaml".into(), "aa".into())].into()
        );
        for (path, kind, bytes, words) in [
            ("web/../../a", Regular, 1, "outside the chart"),
            ("web/a", Symlink, 0, "is a link"),
            ("web/a", Regular, MAX_BYTES, "limit of 20 MiB"),
        ] {
            assert!(unpack(&archive(path, kind, bytes)).unwrap_err().cause.message.contains(words), "{words}");
        }
    }
}
