//! Fetches what a plan needs of each remote source, and freezes it there.

use std::collections::BTreeSet;
use std::io::Read;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};

use super::{FETCH_TIME, ProjectConnectors, too_large, with_retries, within};
use crate::api::{self, Reason, SecretFiles, labels, names};
use crate::error::{Failure, Result, bail};
use crate::expr::StoredSecret;
use crate::plan::contents::find_root;
use crate::plan::{CHART_CONNECTORS, FetchRequest, Fetched, Origin, Part, Plan, Promoted, Want, address};
use crate::render::{self, MAX_BYTES};

const AT_ONCE: usize = 4;
/// All sources of one run together.
const MAX_RUN_BYTES: usize = 64 << 20;

/// What a file costs besides its contents, so that a flood of empty files meets the limit too.
const FILE_BYTES: usize = 512;

fn size(fetched: &Fetched) -> usize {
    let contents = fetched.text.values().map(String::len).chain(fetched.binary.values().map(|text| text.len() / 4 * 3));
    contents.map(|bytes| bytes + FILE_BYTES).sum()
}

/// Checks that more `files`, of `bytes` together, still fit.
pub(super) fn check_size(fetched: &Fetched, files: usize, bytes: usize) -> Result<()> {
    match (size(fetched) + files * FILE_BYTES).saturating_add(bytes) > MAX_BYTES {
        true => {
            Err(too_large("what the run needs of this source", MAX_BYTES, "name narrower paths, or split the Service"))
        }
        false => Ok(()),
    }
}

impl ProjectConnectors {
    pub async fn fetch_sources(&self, plan: &mut Plan) -> Result<()> {
        self.fetch_sources_of(plan, &Vec::from_iter(0..plan.stages.len())).await
    }

    /// Only those of the `stages` at these positions.
    pub async fn fetch_sources_of(&self, plan: &mut Plan, stages: &[usize]) -> Result<()> {
        let requests = plan.requests(stages, self.connectors.checkout.is_some())?;
        let (release, promoted) = (plan.run.release.clone(), plan.promoted.clone().map(Arc::new));
        let connectors = Self { release, promoted, ..self.clone() };
        let fetch = async |(origin, request): (Origin, FetchRequest)| {
            let fetched = within(FETCH_TIME, with_retries(|| connectors.fetch(&origin, &request))).await;
            fetched.map_err(|failure| placed(failure, &origin, &request)).map(|fetched| (request, fetched))
        };
        let mut results = futures::stream::iter(Vec::from_iter(requests.into_iter().map(fetch))).buffered(AT_ONCE);
        let (mut all, mut bytes) = (Vec::new(), 0);
        while let Some((request, fetched)) = results.try_next().await? {
            bytes += size(&fetched);
            if bytes > MAX_RUN_BYTES {
                let remedy = "deploy fewer services in one run";
                return Err(too_large("what the run needs of its sources", MAX_RUN_BYTES, remedy));
            }
            all.push((request, fetched));
        }
        drop(results);
        all.into_iter().for_each(|(request, fetched)| plan.deliver(request, fetched));
        plan.reads_digests = !plan.registries.is_empty() && plan.reads_digest();
        Ok(())
    }

    async fn fetch(&self, origin: &Origin, request: &FetchRequest) -> Result<Fetched> {
        let mut fetched = match origin {
            Origin::Git { url, reference, connector } => {
                self.fetch_git(url, reference, connector.as_ref(), request).await?
            }
            Origin::Chart { url, chart, version, connector } => {
                self.check_network("--fetch")?;
                let connector = self.optional_connector(connector.as_ref(), CHART_CONNECTORS).await?;
                self.fetch_chart(url, chart, version, connector).await?
            }
            Origin::Oci { url, version, connector } => {
                self.fetch_oci(url, version, connector.as_ref(), &request.wants).await?
            }
            Origin::Inline { files, secret_files } => {
                let mut fetched = Fetched { text: files.clone(), ..Fetched::default() };
                if let Some(secret_files) = secret_files {
                    self.add_secret_files(secret_files, &mut fetched).await?;
                }
                fetched
            }
        };
        for want in &request.wants {
            if let Part::Manifests(renderer, path) = &want.part
                && renderer.is_helm()
            {
                let root = find_root(&want.field_path, path, &want.roots, fetched.contents(Vec::new()).paths())?;
                self.add_dependencies(&want.field_path, &root, &mut fetched, 0).await?;
            }
        }
        Ok(fetched)
    }

    async fn add_secret_files(&self, SecretFiles { name, keys }: &SecretFiles, fetched: &mut Fetched) -> Result<()> {
        let secret = self.connectors.client.stored_secret(&self.project, name).await?;
        let secret = StoredSecret::offered(secret.as_ref(), &self.project, name)
            .map_err(|message| Failure::new(Reason::MissingReference, message))?;
        if secret.environments.is_some() {
            let remedy = format!("remove its annotation {}, or read it with secrets.getValue", labels::ENVIRONMENTS);
            bail!(
                Reason::InvalidDefinition,
                "Secret {name} is only for some Environments, and a run fetches its files before any gate; {remedy}"
            );
        }
        // Viewers get the hash. Without the Secret's UID, they cannot test a guess against it.
        let mut hash = secret.uid.clone();
        for (path, key) in keys {
            let bytes = secret.data.bytes(name, key).map_err(Failure::invalid)?;
            hash = names::digest([hash.as_bytes(), bytes].concat());
            let is_packed = key.ends_with(".gz") && !path.ends_with(".gz");
            let bytes = if is_packed { gunzip(bytes, name, key)? } else { bytes.to_vec() };
            check_size(fetched, 1, bytes.len())?;
            fetched.insert(path.clone(), bytes);
        }
        let (set, hash) =
            (format!("{name}/{}", names::short_digest(api::encode(keys).to_string())), names::short_digest(hash));
        if let Some(Promoted { from, secret_files, .. }) = self.promoted.as_deref()
            && secret_files.get(&set).is_some_and(|deployed| *deployed != hash)
        {
            bail!(
                Reason::NotPromotable,
                "Secret {name} has changed since its files were deployed to {from}; deploy there again"
            );
        }
        fetched.secret_files.insert(set, hash);
        Ok(())
    }

    async fn fetch_git(
        &self,
        url: &str,
        reference: &str,
        connector: Option<&String>,
        request: &FetchRequest,
    ) -> Result<Fetched> {
        if let Some(checkout) = &self.connectors.checkout {
            return checkout.fetch(&request.wants);
        }
        self.check_network("--checkout DIR or --fetch")?;
        let fetch = |reference: String| async move {
            self.commit(url, &reference, connector).await.map(|commit| (commit.hash.clone(), commit))
        };
        let mut commit = self.pinned(url, reference, fetch).await?;
        let mut fetched = Fetched { commit: commit.hash.clone(), ..Fetched::default() };
        let wants = Arc::new(request.wants.clone());
        // A kustomization or a chart names further files only once it is read, and a submodule once it is fetched.
        loop {
            let (wants, tree) = (wants.clone(), commit.tree.clone());
            let missing;
            (missing, fetched) = self.compute(move || (still_needed(&wants, &tree.listing, &fetched), fetched)).await;
            match missing? {
                missing if missing.is_empty() => return Ok(fetched),
                missing => {
                    commit.read(&missing, &mut fetched).await?;
                    commit.add_submodules(&missing).await?;
                }
            }
        }
    }
}

/// It stops just past the limit of a source, so that the caller refuses it.
fn gunzip(packed: &[u8], name: &str, key: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = flate2::read::MultiGzDecoder::new(packed).take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
    let damaged =
        |error| format!("the key {key} of Secret {name} cannot be unpacked: {error}; store it with gzip, or rename it");
    read.map(|_| bytes).map_err(|error| Failure::invalid(damaged(error)))
}

pub(super) fn still_needed(
    wants: &BTreeSet<Want>,
    listing: &render::Listing,
    fetched: &Fetched,
) -> Result<BTreeSet<String>> {
    let (read, mut missing) = (fetched.contents(Vec::new()), BTreeSet::new());
    for want in wants {
        missing.extend(render::needed(want, listing, &read)?);
    }
    missing.retain(|path| !fetched.text.contains_key(path) && !fetched.binary.contains_key(path));
    Ok(missing)
}

/// Says which source a failure is about, unless it names its field already.
fn placed(failure: Failure, origin: &Origin, request: &FetchRequest) -> Failure {
    let is_placed = failure
        .problem()
        .is_some_and(|problem| request.wants.iter().any(|want| problem.field.starts_with(&want.field_path)));
    match origin {
        _ if is_placed => failure,
        Origin::Git { url, .. } => {
            // A user name in the URL may be a token.
            let web = address::web(url).ok();
            failure.about(web.as_ref().map_or(url.clone(), address::shown)).at(&request.field_path)
        }
        Origin::Chart { chart, .. } => failure.about(format!("chart {chart}")).at(&request.field_path),
        Origin::Oci { url, .. } => failure.about(url).at(&request.field_path),
        Origin::Inline { .. } => failure.at(&request.field_path),
    }
}
