//! `reins init`

mod application;
mod running;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{ArgGroup, Args};
use serde_json::{Value, json};

use super::session::{Globals, namespace_name};
use super::{Outcome, Stop, files, output, project};
use crate::api::{self, API_VERSION, names};
use crate::client::ProjectClient;
use crate::plan::{Request, RunInfo};
use crate::workload::Object;
use application::{Application, Files};

/// `kubectl apply` keeps a copy of the resource in an annotation, which holds 256 KiB.
const MAX_INLINE: usize = 240 << 10;

/// Write a Service, Environments, a Pipeline and RBAC around what you have
#[derive(Args)]
#[command(group = ArgGroup::new("source").required(true).args(["path", "deployment"]), after_help = "Examples:
  reins init k8s/ --name web > reins.yaml
  reins init charts/web --git https://git.example/shop.git > reins.yaml
  reins init --deployment web -n shop-prod > reins.yaml")]
pub struct Options {
    /// A file or folder of manifests, a chart, or a kustomization
    path: Option<PathBuf>,
    /// Take over this Deployment where it runs
    #[arg(long, value_name = "NAME", conflicts_with = "git")]
    deployment: Option<String>,
    /// The name of the Service and the Pipeline. The default is the folder's or the Deployment's
    #[arg(long, value_parser = namespace_name)]
    name: Option<String>,
    /// The namespace of Reins's resources. The default is -n or the name; for a Deployment, NAME-delivery
    #[arg(long, value_name = "NAME", value_parser = namespace_name)]
    project: Option<String>,
    /// In order. The default is dev,prod; for a Deployment, prod. The last is where that runs
    #[arg(short, long, value_name = "NAMES", value_delimiter = ',', value_parser = namespace_name)]
    environments: Vec<String>,
    /// Read the manifests from this repository, in which they are at PATH, and do not copy them
    #[arg(long, value_name = "URL")]
    git: Option<String>,
}

/// With `is_copied`, a file that a chart needs must be text.
fn read_folder(path: &Path, is_copied: bool) -> Outcome<Files> {
    let (found, root) = if path.is_dir() {
        (files::below(path)?, path)
    } else {
        (vec![path.to_owned()], path.parent().unwrap_or(path))
    };
    let mut texts = Files::new();
    for file in found {
        let name = file.strip_prefix(root).unwrap_or(&file).display().to_string();
        match files::text(&file) {
            // A shell has made the file that this command's output goes to.
            Ok(text) if text.is_empty() => {}
            Ok(text) => drop(texts.insert(name, text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))),
            Err(why) if !path.is_dir() || crate::render::may_be_read(&name) => {
                return Err(Stop(format!("{}: {why}", file.display())));
            }
            Err(_) if !is_copied => {}
            Err(_) if name.ends_with(".tgz") => {
                return Err(Stop(format!("{name} is not text, so it cannot be copied; use --git, or remove it")));
            }
            Err(_) => output::note(&format!("{name} is not text, and is left out")),
        }
    }
    Ok(texts)
}

fn name_of(path: &Path) -> String {
    let path = path.canonicalize().unwrap_or_default();
    let is_general =
        |name: &String| ["k8s", "kubernetes", "manifests", "deploy", "chart", "helm", "base"].contains(&name.as_str());
    let mut names = path.ancestors().filter_map(Path::file_stem).map(|name| name.to_string_lossy().to_lowercase());
    let name =
        names.find(|name| !is_general(name)).unwrap_or_default().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    namespace_name(&names::fit(name.trim_matches('-'), 40)).unwrap_or("app".to_owned())
}

/// `targets` are the Environments' names, each with its namespace and whether that is to be made.
fn resources(project: &str, name: &str, service: Value, targets: &[(String, String, bool)]) -> Vec<Value> {
    let own = |version: &str, kind: &str, name: &str| json!({"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": project}});
    let with_spec = |kind: &str, name: &str, spec: Value| {
        let mut resource = own(API_VERSION, kind, name);
        resource["spec"] = spec;
        resource
    };
    let namespace = |name: &str| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    let (mut all, mut stages) = (vec![namespace(project)], Vec::new());
    for (environment, target, is_new) in targets {
        let account = format!("{environment}-deployer");
        all.extend(is_new.then(|| namespace(target)));
        all.push(own("v1", "ServiceAccount", &account));
        all.push(json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "RoleBinding",
            "metadata": {"name": format!("{project}-{account}"), "namespace": target},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "edit"},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": project}],
        }));
        let kind = if environment.starts_with("prod") { "Production" } else { "PreProduction" };
        let infrastructure = json!({"name": "main", "namespace": target, "serviceAccountName": account});
        all.push(with_spec("Environment", environment, json!({"type": kind, "infrastructures": [infrastructure]})));
        let mut stage = json!({"name": environment, "environments": [{"name": environment}]});
        match stages.first() {
            None => stage["services"] = json!([{"name": name}]),
            Some(_) => stage["useFromStage"] = targets[0].0.as_str().into(),
        }
        stages.push(stage);
    }
    all.extend([with_spec("Service", name, service), with_spec("Pipeline", name, json!({"stages": stages}))]);
    all
}

impl Options {
    fn of_path(&self, path: &Path) -> Outcome<Application> {
        let mut application = application::of_files(read_folder(path, self.git.is_none())?)
            .map_err(|why| format!("{}: {why}", path.display()))?;
        let Some(url) = &self.git else { return Ok(application) };
        if application.has_namespace {
            let why = "the manifests name a namespace, and each Environment has its own; remove it, or leave out --git";
            return Err(Stop(why.to_owned()));
        }
        application.left_out.clear();
        let folder =
            path.to_str().and_then(|path| crate::plan::contents::join("", path)).filter(|_| path.is_relative());
        let folder = folder.ok_or("with --git, give the path from the repository's root, and run there".to_owned())?;
        let mut spec = Object(application.spec);
        spec.remove("/manifests", "inline");
        spec.set("/manifests", "git", json!({"url": url, "paths": [if folder.is_empty() { "." } else { &folder }]}));
        // Plain manifests in Git keep their own image.
        if spec.at("/values").is_null() {
            spec.remove("", "artifacts");
        }
        application.spec = spec.0;
        Ok(application)
    }

    pub async fn run(mut self, globals: &Globals) -> Outcome {
        let (application, name, runs_in) = match (&self.path, &self.deployment) {
            (Some(path), _) => (self.of_path(path)?, name_of(path), None),
            (None, name) => {
                let (session, name) = (globals.connect().await?, name.clone().unwrap_or_default());
                let objects = running::read(&session, &name).await?;
                let application = application::of_objects([(format!("{name}.yaml"), objects)].into());
                (application, name.replace('.', "-"), Some(session.namespace))
            }
        };
        let name = self.name.unwrap_or(name);
        if application.spec.to_string().len() > MAX_INLINE {
            return Err(Stop(
                "the files are too large to copy into a Service; keep them in Git, and use --git".to_owned(),
            ));
        }
        let by_default = if runs_in.is_some() {
            names::with_suffix(&name, "delivery", names::LABEL)
        } else {
            globals.namespace().unwrap_or(&name).to_owned()
        };
        let project = self.project.unwrap_or(by_default);
        if self.environments.is_empty() {
            self.environments =
                ["dev", "prod"][usize::from(runs_in.is_some())..].iter().map(|name| (*name).to_owned()).collect();
        }
        let target =
            |environment: &String| match runs_in.clone().filter(|_| self.environments.last() == Some(environment)) {
                Some(namespace) => (environment.clone(), namespace, false),
                None => (environment.clone(), names::with_suffix(&project, environment, names::LABEL), true),
            };
        let has_input = application.spec.get("artifacts").is_some();
        let all = resources(&project, &name, application.spec, &Vec::from_iter(self.environments.iter().map(target)));
        let run = RunInfo { project: project.clone(), pipeline: name.clone(), ..RunInfo::default() };
        let client = ProjectClient::personal(None, all.iter().cloned().map(Object).collect())?;
        let tried = project::build(&client, Request::of(run, api::PipelineRunSpec::default())).await?;
        tried.map_err(|problem| format!("a run would fail: {problem}"))?;
        output::objects(globals.output, &all);
        application.left_out.iter().for_each(|what| output::note(&format!("Left out: {what}.")));
        if !application.beyond_edit.is_empty() {
            let objects = api::list(application.beyond_edit.iter());
            output::note(&format!("The role edit does not cover {objects}. The first run will say how to grant that."));
        }
        let input = if has_input { " -i tag=TAG" } else { "" };
        let program = super::own_name();
        output::note(&format!("Apply this with kubectl, and then: {program} -n {project} run {name}{input}"));
        Ok(ExitCode::SUCCESS)
    }
}
