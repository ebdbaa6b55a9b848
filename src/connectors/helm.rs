//! Runs Helm on a chart that is on disk, with all its dependencies.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::identity::with_token_file;
use super::post_renderer::{self, Edit, ImageEdits};
use super::program::{Ending, Program, write_private, write_tree};
use super::{FETCH_TIME, ProjectConnectors, RENDERINGS, within};
use crate::api::Reason;
use crate::client::Access;
use crate::error::{ApiError, Failure, Result, Source};
use crate::render::chart::{self, Chart};
use crate::render::{self, Document, MAX_BYTES};
use crate::target::Capabilities;

/// A release's name and namespace, and how to reach its cluster.
pub struct Release<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    /// `None` keeps Helm, and so the chart's `lookup`, away from the cluster.
    pub access: Option<&'a Access>,
}

/// What a chart is told of the revision that it is rendered for.
pub struct Revision {
    pub number: u64,
    pub is_upgrade: bool,
}

/// What Helm is to do to a release.
pub enum Order<'a> {
    /// If the server `has_validated` the objects in a dry run, Helm need not load its schemas, which is most of its work.
    Upgrade {
        chart: Chart,
        description: &'a str,
        images: ImageEdits,
        runs_hooks: bool,
        has_validated: bool,
    },
    Uninstall,
}

/// A Helm that waits for a hook holds about 20 MiB. One project leaves some turns to the others.
const ORDERS: usize = 12;
const PROJECT_ORDERS: usize = 8;
/// No project's key, since those have a space.
const ALL_PROJECTS: &str = "helm";

/// Beside the kubeconfig, for a token that is renewed while Helm runs.
const TOKEN_FILE: &str = "token";
const UNAUTHENTICATED: [&str; 2] = ["provide credentials", "Unauthorized"];

/// What ends a rendering with the cluster, and need not end one without it.
const NEEDS_NO_CLUSTER: [&str; 2] =
    ["unable to build kubernetes objects", "could not get information about the resource"];

/// Go quotes the URL before an `EOF`, which tells a closed connection from a template that ends too early.
const UNREACHABLE: [&str; 9] = [
    "cluster unreachable",
    "connection refused",
    "i/o timeout",
    "connection reset",
    "\": EOF",
    "\": unexpected EOF",
    "broken pipe",
    "server closed idle connection",
    "error when reading response body",
];

struct Helm<'a> {
    release: &'a Release<'a>,
    scratch: TempDir,
    values: Vec<u8>,
    skips_schemas: bool,
}

impl ProjectConnectors {
    async fn helm<'a>(&self, release: &'a Release<'a>, chart: Option<Chart>) -> Result<Helm<'a>> {
        let (scratch, mut values) = (self.connectors.cache.scratch()?, Vec::new());
        let kubeconfig = release.access.cloned().map(|mut access| {
            if access.tokens.is_some() {
                access.user = json!({"tokenFile": scratch.path().join(TOKEN_FILE).to_string_lossy()});
            }
            access.kubeconfig(release.namespace).to_string()
        });
        write_private(&scratch.path().join("kubeconfig"), &kubeconfig.unwrap_or_default())?;
        let skips_schemas = chart.as_ref().is_some_and(|chart| !chart.has_safe_schemas);
        if let Some(chart) = chart {
            values = render::to_yaml(&Value::from(chart.values)).into_bytes();
            write_tree(scratch.path().join("chart"), chart.files).await?;
        }
        Ok(Helm { release, scratch, values, skips_schemas })
    }

    /// The chart's objects, hooks included. `capabilities` is awaited only if Helm cannot ask the cluster itself.
    pub async fn helm_template(
        &self,
        release: &Release<'_>,
        mut chart: Chart,
        Revision { number, is_upgrade }: Revision,
        capabilities: impl Future<Output = Result<Capabilities>>,
    ) -> Result<Vec<Document>> {
        let only = chart.only.clone();
        chart.set_revision(number);
        let helm = self.helm(release, Some(chart)).await?;
        let upgrade = format!("--is-upgrade={is_upgrade}");
        let common = ["template", release.name, "./chart", "--values=-", "--include-crds", "--skip-tests", &upgrade];
        let is_final = |ending: &Ending| {
            !ending.as_ref().is_err_and(|complaint| NEEDS_NO_CLUSTER.iter().any(|words| complaint.contains(words)))
        };
        let mut with_cluster = None;
        if let Some(access) = release.access {
            // Only with the cluster does Helm leave out the API versions that it has built in and the cluster lacks.
            let options = ["--dry-run=server", "--take-ownership", "--disable-openapi-validation"];
            let arguments = [&common[..], &options].concat();
            // It waits for the cluster, so it shares its turns only with others that do.
            let _turn = self.turn(&access.cluster["server"].to_string(), RENDERINGS).await;
            // A chart that brings a new kind still needs its `lookup`, which may be what keeps a password.
            for edit in [None, Some(Edit::MarkAsHooks)] {
                let ending = within(FETCH_TIME, helm.run(&arguments, edit)).await;
                with_cluster = Some(ending.map_err(|failure| failure.about("helm"))?).filter(is_final);
                if with_cluster.is_some() {
                    break;
                }
            }
        }
        let ending = match with_cluster {
            Some(ending) => ending,
            None => {
                let Capabilities { version, api_versions } = capabilities.await?;
                let mut options = vec![format!("--kube-version={version}")];
                options.extend(api_versions.iter().map(|name| format!("--api-versions={name}")));
                let arguments = Vec::from_iter(common.into_iter().chain(options.iter().map(String::as_str)));
                self.render_with("helm", helm.run(&arguments, None)).await?
            }
        };
        let (output, redactor) =
            (ending.map_err(|complaint| explain(&complaint, Reason::InvalidManifest))?, self.redactor.clone());
        let read = move || chart::objects(&String::from_utf8_lossy(&output), &only, &redactor);
        let documents = self.compute(read).await;
        let documents = documents.map_err(|error| error.into_problem("the chart"))?.into_iter();
        Ok(documents.map(|own| Document { object: post_renderer::unmark(own.object), ..own }).collect())
    }

    /// Helm keeps `history` revisions, and waits only for hooks, for at most `seconds`.
    pub async fn helm_order(&self, release: &Release<'_>, order: Order<'_>, history: u64, seconds: i64) -> Result<()> {
        // Client-side, so that a field that kubectl or a step has changed makes no conflict.
        let common = vec!["--server-side=false".to_owned(), format!("--history-max={history}")];
        let (verb, chart, edit, mut options) = match order {
            Order::Upgrade { chart, description, images, runs_hooks, has_validated } => {
                let own = [
                    "./chart",
                    "--install",
                    "--values=-",
                    "--reset-values",
                    "--take-ownership",
                    "--hide-notes",
                    &format!("--no-hooks={}", !runs_hooks),
                    &format!("--disable-openapi-validation={has_validated}"),
                    &format!("--description={description}"),
                ];
                let edit = images.are_needed().then_some(Edit::Images(images));
                ("upgrade", Some(chart), edit, [own.map(str::to_owned).to_vec(), common].concat())
            }
            Order::Uninstall => ("uninstall", None, None, vec!["--ignore-not-found".to_owned()]),
        };
        let _turns = (self.turn("helm", PROJECT_ORDERS).await, self.connectors.slots.take(ALL_PROJECTS, ORDERS).await);
        options.push(format!("--timeout={seconds}s"));
        let arguments = Vec::from_iter([verb, release.name].into_iter().chain(options.iter().map(String::as_str)));
        let ending = self.helm(release, chart).await?.run(&arguments, edit).await?;
        ending.map(drop).map_err(|complaint| explain(&complaint, Reason::HelmFailed))
    }
}

impl Helm<'_> {
    async fn run(&self, arguments: &[&str], edit: Option<Edit>) -> Result<Ending> {
        let folder = self.scratch.path();
        let mut program = Program::new("helm", folder)?
            .envs([("KUBECONFIG", folder.join("kubeconfig"))])
            .args(arguments)
            .args(self.skips_schemas.then_some("--skip-schema-validation"))
            .args([format!("--namespace={}", self.release.namespace)]);
        if let Some(edit) = edit {
            program = edit.install(program, folder).await?;
        }
        let run = async {
            let ending = program.run(&self.values, MAX_BYTES).await?;
            Ok(ending.map_err(|complaint| post_renderer::complaint(folder).unwrap_or(complaint)))
        };
        let Some(tokens) = self.release.access.and_then(|access| access.tokens.as_deref()) else { return run.await };
        match with_token_file(tokens, &folder.join(TOKEN_FILE), run).await? {
            (Err(complaint), Some(failure)) if UNAUTHENTICATED.iter().any(|words| complaint.contains(words)) => {
                Err(failure.about("Helm's token has expired"))
            }
            (ending, _) => Ok(ending),
        }
    }
}

fn explain(complaint: &str, otherwise: Reason) -> Failure {
    let error = complaint.split_once("Error: ").map_or(complaint, |(_, error)| error);
    let error = error.trim_end_matches("Use --debug flag to render out invalid YAML").trim();
    let says = |texts: &[&str]| texts.iter().any(|text| error.contains(text));
    let reason = if says(&["unknown flag"]) {
        return Failure::new(Reason::Unknown, format!("helm: {error}; give the operator Helm 4"));
    } else if says(&["admission webhook", "ValidatingAdmissionPolicy"]) {
        Reason::PolicyEvaluationFailure
    } else if says(&["is forbidden: User"]) {
        Reason::Authorization
    } else if says(&UNAUTHENTICATED) {
        Reason::Authentication
    } else if says(&UNREACHABLE) {
        return Failure::new(Reason::Connectivity, format!("helm: {error}")).transient();
    } else {
        otherwise
    };
    // Helm quotes the API server.
    Failure::new(reason, format!("helm: {error}")).caused_by(Source::Api(ApiError::new(400, error)))
}
