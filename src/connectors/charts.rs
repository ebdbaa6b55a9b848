//! Downloads charts, and the charts that they depend on. Helm itself is never given a credential or a URL.

use reqwest::Method;
use url::Url;

use super::cache::disk_failure;
use super::http::{Http, read_body, read_large_body};
use super::registry::Registry;
use super::sources::check_size;
use super::{Connector, ProjectConnectors, too_large};
use crate::api::{self, ConnectorSpec, ConnectorType, Problem, Reason, items, names};
use crate::error::{Failure, Result, bail};
use crate::plan::contents::join;
use crate::plan::{self, CHART_CONNECTORS, Fetched, address};
use crate::render::chart::{self, Dependency};
use crate::render::{self, MAX_BYTES, archive, versions};

const MAX_INDEX: usize = 50 << 20;
/// How many of a project's runs may work with one repository at once.
const AT_ONCE: usize = 4;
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

impl ProjectConnectors {
    pub(super) async fn fetch_chart(
        &self,
        url: &str,
        name: &str,
        version: &str,
        connector: Option<Connector>,
    ) -> Result<Fetched> {
        let Archive { version, bytes } = self.archive(url, name, version, connector).await?;
        let fetched = self.compute(move || unpack(&bytes)).await?;
        Ok(Fetched { chart: api::shorten(&format!("{name}@{version}"), 110), ..fetched })
    }

    async fn archive(&self, url: &str, name: &str, version: &str, connector: Option<Connector>) -> Result<Archive> {
        let pull = |version: String| {
            let connector = connector.clone();
            async move { self.pull(url, name, &version, connector).await.map(|archive| (archive.version.clone(), archive)) }
        };
        self.pinned(&format!("{}/{name}", url.trim_end_matches('/')), version, pull).await
    }

    async fn pull(&self, url: &str, name: &str, version: &str, connector: Option<Connector>) -> Result<Archive> {
        if !names::is_label_value(name) {
            let remedy = "use letters, digits and -, and put its folder in url";
            bail!(Reason::InvalidDefinition, "\"{name}\" cannot name a chart; {remedy}");
        }
        let _turn = self.turn(url, AT_ONCE).await;
        let key = format!("chart {} {:?} {url}", self.project, connector.as_ref().map(|connector| &connector.name));
        if url.starts_with("oci://") {
            let repository =
                plan::chart_address(&format!("{}/{name}", url.trim_end_matches('/'))).map_err(Failure::invalid)?;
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
    ) -> Result<Archive> {
        http.connector.iter().try_for_each(|connector| connector.check_covers(index))?;
        // A large index takes much memory, so the project holds only two of them at a time.
        let (text, turn) =
            read_large_body(http.get(index).await?, MAX_INDEX, "the repository's index", self.turn("large index", 2))
                .await?;
        let name = name.to_owned();
        let all = self.compute(move || render::versions_in_index(&String::from_utf8_lossy(&text), &name)).await;
        drop(turn);
        let all = all.map_err(|why| {
            Failure::new(Reason::NotFound, format!("{} {why}; correct the URL", address::shown(index)))
        })?;
        let listed = Vec::from_iter(all.iter().map(|entry| entry.version.as_str()));
        let chosen = versions::choose(listed.iter().copied(), wanted);
        let entry = all.iter().find(|entry| Some(entry.version.as_str()) == chosen);
        let entry = entry.ok_or_else(|| no_version(wanted, &listed))?;
        if entry.url.starts_with("oci://") {
            // Some indexes only point into a registry, where this Connector's credential may not go.
            let path = entry.url.strip_suffix(&format!(":{}", entry.version.replace('+', "_"))).unwrap_or(&entry.url);
            let repository = address::registry(path).map_err(|why| Failure::new(Reason::NotFound, why))?;
            let connector = self.connector_for(path).await?;
            return self.pull_from_registry(Registry::new(connector, repository)?, &entry.version, key).await;
        }
        let mut url = index.join(&entry.url).map_err(|error| {
            Failure::new(Reason::NotFound, format!("the index gives a malformed URL for it: {error}"))
        })?;
        // As Helm does, for a repository whose URL holds a signature.
        if Url::parse(&entry.url).is_err() && url.query().is_none() && address::same_server(index, &url) {
            url.set_query(index.query());
        }
        let download = async { read_body(http.get(&url).await?, MAX_BYTES, "the chart").await };
        Ok(Archive { version: entry.version.clone(), bytes: self.cached(key, &entry.digest, download).await? })
    }

    async fn pull_from_registry(&self, mut registry: Registry, wanted: &str, key: &str) -> Result<Archive> {
        let mut version = wanted.to_owned();
        if semver::Version::parse(wanted).is_err() {
            // A tag cannot hold a +, so Helm writes _.
            let tags = Vec::from_iter(registry.tags().await?.iter().map(|tag| tag.replace('_', "+")));
            let listed = Vec::from_iter(tags.iter().map(String::as_str));
            version =
                versions::choose(listed.iter().copied(), wanted).ok_or_else(|| no_version(wanted, &listed))?.to_owned();
        }
        let manifest = registry.manifest(&version.replace('+', "_")).await?;
        let is_chart = |layer: &&serde_json::Value| CHART_LAYERS.iter().any(|kind| layer["mediaType"] == *kind);
        let layer = items(&manifest["layers"]).iter().find(is_chart);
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
        let bytes = self.cached(key, digest, download).await?;
        let wrong = || {
            let message = "the chart does not have the digest that its manifest gives; push it again";
            Failure::new(Reason::InvalidManifest, message)
        };
        (names::digest(&bytes) == digest).then_some(Archive { bytes, version }).ok_or_else(wrong)
    }

    /// The archive with this SHA-256, from the cache or else by `download`. One with another digest is not kept.
    /// Public indexes often have stale digests, and Helm takes those charts too.
    pub(super) async fn cached(
        &self,
        key: &str,
        digest: &str,
        download: impl Future<Output = Result<Vec<u8>>>,
    ) -> Result<Vec<u8>> {
        let (cache, digest) = (&self.connectors.cache, digest.trim_start_matches("sha256:").to_lowercase());
        let (key, file) = (format!("{key} {digest}"), "chart.tgz");
        if let Some(held) = cache.get(&key)? {
            match std::fs::read(held.join(file)).ok().filter(|bytes| names::digest(bytes) == digest) {
                Some(bytes) => return Ok(bytes),
                None => cache.discard(&held),
            }
        }
        let bytes = download.await?;
        if names::digest(&bytes) != digest {
            return Ok(bytes);
        }
        let folder = cache.scratch()?;
        std::fs::write(folder.path().join(file), &bytes).map_err(disk_failure)?;
        cache.put(&key, folder.path()).map(|_| bytes)
    }

    /// Puts into the `charts/` of the chart in `folder` each dependency that it lacks.
    pub(super) async fn add_dependencies(
        &self,
        field_path: &str,
        folder: &str,
        fetched: &mut Fetched,
        depth: usize,
    ) -> Result<()> {
        let missing = chart::missing_dependencies(&fetched.contents(Vec::new()), folder)?;
        if missing.len() > MAX_DEPENDENCIES || depth > MAX_DEPTH {
            let limit = format!("{MAX_DEPENDENCIES} dependencies, {MAX_DEPTH} deep");
            bail!(field_path, "the chart is past the limit of {limit}; let none depend on itself");
        }
        for path in chart::outdated_dependencies(&fetched.contents(Vec::new()), folder)? {
            fetched.binary.remove(&path);
        }
        for dependency in missing {
            let archive = match dependency.local(field_path, folder)? {
                Some(source) => {
                    Box::pin(self.add_dependencies(field_path, &source, fetched, depth + 1)).await?;
                    let contents = fetched.contents(Vec::new());
                    let (tree, version) =
                        (contents.tree(&source), chart::version(&contents, &source).unwrap_or_default());
                    // As an archive, it is out of reach of this chart's .helmignore.
                    let packed = self.compute(move || archive::pack(&tree)).await;
                    packed
                        .map(|bytes| Archive { version, bytes })
                        .map_err(|error| Problem::new(field_path, error.to_string()).into())
                }
                None => self.dependency(&dependency, fetched).await,
            };
            let Archive { version, bytes } =
                archive.map_err(|failure| failure.about(format!("dependency {}", dependency.name)))?;
            check_size(fetched, 1, bytes.len())?;
            let file = format!("{}-{version}.tgz", dependency.name).replace('/', "-");
            fetched.insert(join(folder, &format!("charts/{file}")).unwrap_or_default(), bytes);
        }
        Ok(())
    }

    /// A repository's alias is the name of a Connector.
    async fn dependency(&self, dependency: &Dependency, fetched: &mut Fetched) -> Result<Archive> {
        let Dependency { name, version, repository } = dependency;
        self.check_network("--fetch")?;
        let (url, connector) = match repository.strip_prefix('@').or(repository.strip_prefix("alias:")) {
            Some(alias) => self
                .connector(alias, CHART_CONNECTORS)
                .await
                .map(|connector| (repository_of(&connector.spec), Some(connector)))?,
            None => {
                (repository.clone(), self.connector_for(&format!("{}/{name}", repository.trim_end_matches('/'))).await?)
            }
        };
        let key = api::shorten(format!("{name} {version}").trim_end(), 200);
        let promoted = self.promoted.as_ref().and_then(|promoted| promoted.dependencies.get(&key));
        let archive = self.archive(&url, name, promoted.unwrap_or(version), connector).await?;
        if archive.version != *version {
            fetched.dependencies.insert(key, api::shorten(&archive.version, 100));
        }
        Ok(archive)
    }

    /// The project's Connector that covers a chart's address most closely.
    async fn connector_for(&self, text: &str) -> Result<Option<Connector>> {
        let Ok(url) = plan::chart_address(text) else { return Ok(None) };
        self.covering(&url, !text.starts_with("oci://"), CHART_CONNECTORS).await
    }

    /// The project's Connector of one of these types that covers `url` most closely.
    pub(super) async fn covering(
        &self,
        url: &Url,
        has_scheme: bool,
        types: &[ConnectorType],
    ) -> Result<Option<Connector>> {
        let covering = self.connectors.client.connectors(&self.project).await?.into_iter().filter_map(
            |crate::api::Connector { metadata, spec, .. }| {
                let base = address::of(&spec).ok().filter(|_| types.contains(&spec.r#type))?;
                let url = if has_scheme { url.clone() } else { address::with_scheme_of(&base, url.clone()) };
                address::covers(&base, &url).then(|| (base.path().len(), metadata.name.unwrap_or_default(), spec))
            },
        );
        let Some((_, name, spec)) = covering.max_by_key(|(length, ..)| *length) else { return Ok(None) };
        self.with_credential(&name, spec, format!("Connector {name}: ")).await.map(Some)
    }
}

fn repository_of(connector: &ConnectorSpec) -> String {
    match address::of(connector) {
        Ok(url) if address::is_registry(connector) => format!("oci://{}{}", url.authority(), url.path()),
        _ => connector.url.clone(),
    }
}

pub(super) fn index_url(repository: &str) -> Result<Url> {
    let mut url = plan::chart_address(repository).map_err(Failure::invalid)?;
    url.set_path(&format!("{}/index.yaml", url.path().trim_end_matches('/').trim_end_matches("/index.yaml")));
    Ok(url)
}

fn unpack(archive: &[u8]) -> Result<Fetched> {
    let files = archive::unpack(archive, &mut { MAX_BYTES }).map_err(|fault| match fault {
        archive::Fault::TooLarge => {
            too_large("the chart, unpacked,", MAX_BYTES, "leave large files out of it with .helmignore")
        }
        archive::Fault::Damaged(why) => Failure::new(
            Reason::InvalidManifest,
            format!("its archive cannot be used: {why}; publish it again with helm package"),
        ),
    })?;
    let mut fetched = Fetched::default();
    // Packing has applied it already. Applied again to a folder, it would reach into the subcharts.
    files.into_iter().filter(|(path, _)| path != ".helmignore").for_each(|(path, bytes)| fetched.insert(path, bytes));
    Ok(fetched)
}
