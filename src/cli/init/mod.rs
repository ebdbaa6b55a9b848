//! `reins init`

mod application;
mod chart;
mod environments;
mod existing;
mod folder;
mod helm_release;
mod images;
mod namespaces;
mod notes;
mod plain;
mod print;
mod resources;
mod rights;
mod running;
mod target;
mod trial;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{ArgGroup, Args};
use serde_json::{Value, json};

use super::session::{Globals, namespace_name};
use super::{Outcome, Stop};
use crate::api::{self, Renderer, names};
use crate::workload::{Object, canary};
use application::{Application, Location};
use environments::{Layout, Wish};
use helm_release::Release;
use images::Pick;
use notes::Notes;
use resources::Resources;
use target::Target;

/// Write a Service, Environments, a Pipeline and RBAC for an application that you have
#[derive(Args)]
#[command(group = ArgGroup::new("source").required(true).multiple(true).args(["paths", "deployment", "helm_release"]))]
#[command(after_help = "Examples:
  reins init k8s/ --name web > reins.yaml
  reins init overlays/prod --image shop/web --canary > reins.yaml
  reins init charts/web --git https://git.example/shop.git > reins.yaml
  reins init --helm-release web -n shop-prod > reins.yaml
  reins init --deployment web -n shop-prod > reins.yaml")]
pub struct Options {
    /// A chart, a kustomization, or files and folders of manifests
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Take over this Deployment where it runs
    #[arg(long, value_name = "NAME", conflicts_with_all = ["paths", "git", "helm_release"])]
    deployment: Option<String>,
    /// Take over this Helm release where it runs, with its values. Without a PATH, its own chart is copied
    #[arg(long, value_name = "NAME", value_parser = release_name)]
    helm_release: Option<String>,
    /// The name of the Service and the Pipeline. The default is the folder's, the Deployment's or the release's
    #[arg(long, value_parser = namespace_name)]
    name: Option<String>,
    /// The namespace of Reins's resources. The default is -n or the name, or NAME-delivery if the application runs there
    #[arg(long, value_name = "NAME", value_parser = namespace_name)]
    project: Option<String>,
    /// The Environments in order, each as NAME or NAME=NAMESPACE. The default is dev,prod, or only dev if two do not fit in one cluster. What runs already is in the last, by default prod
    #[arg(short, long, value_name = "NAMES", value_delimiter = ',', value_parser = environments::wish)]
    environments: Vec<Wish>,
    /// Read the manifests from this repository, in which they are at PATH, and do not copy them
    #[arg(long, value_name = "URL", requires = "paths")]
    git: Option<String>,
    /// An image whose tag each run gives, as NAME or NAME=NEW_NAME. The default is the only image, if there is just one
    #[arg(long = "image", value_name = "NAME", value_parser = images::pick)]
    images: Vec<Pick>,
    /// A file of values for a chart. A later one wins
    #[arg(short = 'f', long, value_name = "FILE")]
    values: Vec<PathBuf>,
    /// In the last Environment, start with one canary pod and wait for an approval
    #[arg(long)]
    canary: bool,
}

fn release_name(name: &str) -> Result<String, &'static str> {
    let is_valid = names::is_object_name(name) && names::is_label_value(name);
    is_valid.then(|| name.to_owned()).ok_or("use the name that helm list shows")
}

fn name_of(path: &Path) -> String {
    const GENERAL: [&str; 10] =
        ["k8s", "kubernetes", "manifests", "deploy", "chart", "helm", "base", "overlays", "kustomization", "kustomize"];
    let path = path.canonicalize().unwrap_or_default();
    let is_overlay = |path: &&Path| path.parent().is_some_and(|parent| parent.ends_with("overlays"));
    let mut names = path
        .ancestors()
        .filter(|path| !is_overlay(path))
        .filter_map(Path::file_stem)
        .map(|name| name.to_string_lossy().to_lowercase());
    let name = names.find(|name| !GENERAL.contains(&name.as_str())).unwrap_or_default();
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    namespace_name(&names::fit(name.trim_matches('-'), 40)).unwrap_or("app".to_owned())
}

/// The steps of a canary of the Deployment that has the first of the `picks`, or of the only one.
fn canary_steps(objects: &[Object], picks: &[Pick]) -> Outcome<Vec<Value>> {
    let has_image = |object: &&Object| {
        picks.first().is_none_or(|pick| {
            images::of(object).iter().any(|image| crate::workload::images::is_named(image, &pick.name))
        })
    };
    let is_deployment = |object: &&Object| object.id().is("apps", "Deployment");
    let workload = match Vec::from_iter(objects.iter().filter(is_deployment).filter(has_image))[..] {
        [only] => only,
        [] => {
            return Err(Stop(
                "--canary: it needs a Deployment, and none fits; change --image, or add canaryDeploy by hand"
                    .to_owned(),
            ));
        }
        ref several => {
            let names = api::list(several.iter().map(|object| object.id()));
            return Err(Stop(format!("--canary: it could be one of {names}; pick one by its image, with --image")));
        }
    };
    let mut step = json!({"count": 1});
    if canary::choose(objects, &[]).is_err() {
        step["workload"] = workload.id().to_string().into();
    }
    Ok(vec![json!({"canaryDeploy": step}), json!({"approval": {"message": "The canary is healthy. Roll it out?"}})])
}

/// An application, as it is found.
struct Found {
    application: Application,
    name: String,
    runs_in: Option<String>,
    release: Option<Release>,
}

impl Options {
    async fn find(&self, globals: &Globals, notes: &mut Notes) -> Outcome<Found> {
        let on_disk = if self.paths.is_empty() {
            None
        } else {
            Some(folder::read(&self.paths, self.git.as_deref(), !self.values.is_empty(), notes)?)
        };
        let mut found = match (self.helm_release.as_ref().or(self.deployment.as_ref()), on_disk) {
            (None, Some(application)) => {
                Found { application, name: name_of(&self.paths[0]), runs_in: None, release: None }
            }
            (name, on_disk) => {
                let (session, name) = (globals.connect().await?, name.cloned().unwrap_or_default());
                if session.namespace.is_empty() {
                    return Err(Stop("name the application's namespace with -n, in place of -A".to_owned()));
                }
                let release =
                    if self.deployment.is_none() { Some(Release::read(&session, &name).await?) } else { None };
                let application = match &release {
                    Some(release) => release.application(on_disk)?,
                    None => running::read(&session, &name, notes).await?,
                };
                let name = names::fit(&name.replace('.', "-"), names::LABEL);
                Found { application, name, runs_in: Some(session.namespace), release }
            }
        };
        for path in &self.values {
            if !matches!(found.application.renderer, Renderer::Helm | Renderer::GoTemplate) {
                return Err(Stop("--values: only a chart or Go templates read values; leave it out".to_owned()));
            }
            folder::add_values(path, &mut found.application)?;
        }
        Ok(found)
    }

    /// Says what to do about a chart that does not render.
    fn advise(&self, Stop(why): Stop, application: &Application) -> Stop {
        let advice = match (&self.helm_release, application.renderer) {
            (Some(_), _) if self.paths.is_empty() && application.has_dependencies() => helm_release::NAME_THE_CHART,
            (None, Renderer::Helm) if application.has_dependencies() => {
                "if a dependency is out of reach, run helm dependency build; if the chart needs values, add --values"
            }
            (None, Renderer::Helm) => "if the chart needs values, add --values",
            _ => return Stop(why),
        };
        Stop(format!("{why}\nThe chart must render here; {advice}"))
    }

    /// A deployer can read the Secrets of its namespaces, so by default the project is none of them.
    fn project(preferred: &str, name: &str, is_chosen: bool, targets: &[Target]) -> String {
        let is_used =
            |target: &Target| target.namespace == preferred || target.additional_namespaces().contains(preferred);
        if !is_chosen && (targets.iter().any(is_used) || target::is_built_in(preferred)) {
            return names::with_suffix(name, "delivery", names::LABEL);
        }
        preferred.to_owned()
    }

    pub async fn run(self, globals: &Globals) -> Outcome {
        let mut notes = Notes::default();
        let Found { mut application, name, runs_in, release } = self.find(globals, &mut notes).await?;
        let name = self.name.clone().unwrap_or(name);
        let chosen = self.project.as_deref().or(globals.namespace().filter(|_| runs_in.is_none()));
        let beside_live = runs_in.as_ref().map(|_| names::with_suffix(&name, "delivery", names::LABEL));
        let prefix = chosen.or(beside_live.as_deref()).unwrap_or(&name);
        let layout = Layout { name: &name, prefix, wishes: self.environments.clone(), runs_in: runs_in.as_deref() };
        let targets = layout.targets(&mut application, &mut notes).await;
        // A note may be about the cause.
        let mut targets = targets.inspect_err(|_| notes.print()).map_err(|stop| self.advise(stop, &application))?;
        if let (Some(release), Some(live)) = (&release, targets.last_mut()) {
            release.compare(live, !self.paths.is_empty(), &mut notes)?;
        }
        let objects = targets.last().map_or(&[][..], |target| &target.objects);
        application.find_secrets(objects);
        if application.renderer.is_helm() {
            chart::note_release(&application, &name, objects, &mut notes);
        }
        let is_special =
            |target: &&Target| !target.namespace.starts_with(prefix) || !target.additional_namespaces().is_empty();
        notes.add_about(targets.iter().filter(is_special).filter(|_| chosen.is_some()).map(|target| &target.environment), |names| {
            format!("If the project has an Environment {names} already, this would replace it. Choose another name with -e.")
        });
        let (mut service, picks) =
            (application.service(&name), images::choose(self.images.clone(), objects, &mut notes)?);
        let flags = images::add(&mut service.spec, &picks, objects, &mut notes);
        let canary = if self.canary { Some(canary_steps(objects, &picks)?) } else { None };
        let project = Self::project(prefix, &name, chosen.is_some(), &targets);
        let untouched = existing::namespaces(globals, &project, prefix, &targets, &mut notes).await;
        let resources =
            Resources { project: &project, name: &name, service: &service, targets: &targets, canary, untouched };
        application.check(&resources).await?;
        let is_read_as_manifests = matches!(application.renderer, Renderer::Plain | Renderer::GoTemplate);
        let needs_skip_mark = is_read_as_manifests && matches!(application.location, Location::Git { .. });
        print::all(&resources, globals.output, needs_skip_mark, notes, &flags)?;
        Ok(ExitCode::SUCCESS)
    }
}
