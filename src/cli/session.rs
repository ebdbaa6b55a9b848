//! kubectl's flags, and the connection that they make.

use std::path::PathBuf;

use clap::Args;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::{DeserializeGuard, PartialObjectMeta};
use kube::{Client, Config};
use serde_json::Value;

use super::outcome::own_name;
use super::output::{self, Format};
use super::{Outcome, Stop};
pub use crate::api::format::shell_word as quote;
use crate::api::{self, Metadata, PipelineRun};
use crate::client;
use crate::client::typed::{self, Typed};

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// The project's namespace. The default is that of the context
    #[arg(short, long = "namespace", global = true, value_name = "NAME", value_parser = namespace_name)]
    pub namespaces: Vec<String>,
    /// List the resources of all projects
    #[arg(short = 'A', long, global = true)]
    pub all_namespaces: bool,
    /// Print JSON or YAML instead of text
    #[arg(short, long, global = true, value_name = "FORMAT")]
    pub output: Option<Format>,
    /// The kubeconfig file. The default is $KUBECONFIG, then ~/.kube/config, and then the pod's ServiceAccount
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context. The default is its current one
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    user: Option<String>,
    /// A group to impersonate
    #[arg(long = "as-group", global = true, value_name = "GROUP", requires = "user")]
    groups: Vec<String>,
}

pub fn namespace_name(name: &str) -> Result<String, &'static str> {
    let valid = api::names::is_object_name(name) && !name.contains('.') && name.len() <= api::names::LABEL;
    valid.then(|| name.to_owned()).ok_or("use up to 63 lower-case letters, digits and -")
}

/// A person's connection to one project, or to all.
pub struct Session {
    pub config: Config,
    pub client: Client,
    /// Empty for all.
    pub namespace: String,
    /// The start of a command that reaches the same project.
    pub command: String,
    output: Option<Format>,
}

impl Globals {
    /// As with kubectl, the last one counts.
    pub fn namespace(&self) -> Option<&str> {
        self.namespaces.last().map(String::as_str).filter(|_| !self.all_namespaces)
    }

    pub async fn config(&self) -> Outcome<Config> {
        let chosen = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let read = async {
            Ok::<_, Box<dyn std::error::Error>>(match (&self.kubeconfig, &self.context) {
                (Some(path), _) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &chosen).await?,
                (None, Some(_)) => Config::from_kubeconfig(&chosen).await?,
                (None, None) => Config::infer().await?,
            })
        };
        let mut config =
            read.await.map_err(|error| format!("{error}; name a cluster with --kubeconfig and --context"))?;
        if self.user.is_some() {
            config.auth_info.impersonate.clone_from(&self.user);
            config.auth_info.impersonate_groups = Some(self.groups.clone());
        }
        Ok(config)
    }

    pub async fn connect(&self) -> Outcome<Session> {
        let config = self.config().await?;
        let namespace = if self.all_namespaces { "" } else { self.namespace().unwrap_or(&config.default_namespace) };
        let context = self.context.as_ref().map(|name| format!(" --context {}", quote(name))).unwrap_or_default();
        let command = format!("{}{context} -n {}", own_name(), quote(namespace));
        let client = client::connect(config.clone())?;
        Ok(Session { client, namespace: namespace.to_owned(), command, config, output: self.output })
    }
}

pub fn time(text: &str) -> Result<jiff::Timestamp, String> {
    api::format::time(text, jiff::Timestamp::now())
}

/// `KEY=VALUE`
pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("write KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

impl Session {
    pub fn wants_data(&self) -> bool {
        self.output.is_some()
    }

    /// Prints `data` if a format is asked for, or else a table. `what` the rows are, for when there are none.
    pub fn show(&self, what: &str, data: impl Fn() -> Value, headings: &[&str], rows: Vec<Vec<String>>) -> Outcome {
        match (self.output, &*self.namespace) {
            (Some(format), _) => output::data(format, &data()),
            _ if !rows.is_empty() => output::say(&output::table(self.namespace.is_empty(), headings, rows)),
            (_, "") => output::note(&format!("No {what} found.")),
            (_, namespace) => output::note(&format!("No {what} found in namespace {namespace}.")),
        }
        Ok(std::process::ExitCode::SUCCESS)
    }

    pub async fn list<K: Typed>(&self, namespace: &str, labels: &str) -> Outcome<Vec<K>> {
        Ok(typed::list(&typed::api(&self.client, namespace), labels, Some).await?)
    }

    /// Those of one of Reins's kinds. A newer operator's may hold what this program cannot read.
    pub async fn resources<K: Typed>(&self, namespace: &str) -> Outcome<Vec<K>> {
        let all = self.list(namespace, "").await?.into_iter().map(readable);
        Ok(all.filter_map(|object| object.inspect_err(|Stop(why)| output::note(why)).ok()).collect())
    }

    /// The object, or an error that offers a name that exists.
    pub async fn find<K: Typed>(&self, name: &str) -> Outcome<K> {
        let namespace = &self.namespace;
        if let Some(object) = typed::found(typed::api(&self.client, namespace).get(name).await)? {
            return Ok(object);
        }
        let all = self.list::<PartialObjectMeta<K>>(namespace, "").await?;
        let advice = if all.is_empty() {
            "there are none, so check -n".to_owned()
        } else {
            api::choices(name, all.iter().map(Metadata::name))
        };
        Err(Stop(format!("there is no {} {name} in namespace {namespace}; {advice}", K::kind(&()))))
    }

    /// `name` may be as kubectl prints it, after its kind and a slash.
    pub async fn run(&self, name: &str) -> Outcome<PipelineRun> {
        readable(self.find(name.rsplit('/').next().unwrap_or(name)).await?)
    }
}

pub fn readable<K: Typed>(guard: DeserializeGuard<K>) -> Outcome<K> {
    let name = guard.name().to_owned();
    guard.0.map_err(|invalid| Stop(format!("{} {name} cannot be read ({invalid}); upgrade reins", K::kind(&()))))
}
