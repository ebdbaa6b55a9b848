//! `reins render` and `reins diff`

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use kube::Config;
use serde_json::json;

use super::project::{self, Choice, Missing};
use super::session::Globals;
use super::{Outcome, Stop, output};
use crate::api;
use crate::deploy::{self, RunContext};
use crate::plan::StagePlan;
use crate::workload::Object;

/// As with `diff` and `kubectl diff`, 1 says that there are differences.
const DIFF_FAILED: u8 = 2;

#[derive(Args)]
struct Stages {
    #[command(flatten)]
    choice: Choice,
    /// A stage, or one instance of it
    #[arg(short, long, value_name = "NAME")]
    stage: Option<String>,
    /// Read each Git source from this folder
    #[arg(long, value_name = "DIR")]
    checkout: Option<PathBuf>,
}

/// Print the objects that a stage would deploy. Needs no cluster
#[derive(Args)]
#[command(after_help = "Examples:
  reins render -f delivery/ --stage prod -i tag=2
  reins render -f delivery/ --stage prod --checkout .

An input that is not given stays open: the manifests keep their own value, or else show <+input>.")]
pub struct Render {
    #[command(flatten)]
    stages: Stages,
}

/// Show how a Service has drifted, or compare what stages would deploy with what is live
#[derive(Args)]
#[command(after_help = "Examples:
  reins diff web -e prod    What has changed there since it was deployed
  reins diff -f delivery/ --stage prod -i tag=2
  reins diff --pipeline web -i tag=2    With the cluster's definitions

The exit status is 0 for no difference, 1 for some, and 2 for an error or if the drift is not known.")]
pub struct Diff {
    /// The Service whose drift to show. Without it, the command compares stages
    #[arg(conflicts_with_all = ["paths", "pipeline", "run", "inputs", "inputs_from", "stage", "checkout"])]
    service: Option<String>,
    /// Show the drift in this Environment only
    #[arg(short, long, value_name = "NAME", requires = "service")]
    environment: Option<String>,
    #[command(flatten)]
    stages: Stages,
}

impl Stages {
    /// The positions of the deploy stages that are meant.
    async fn find(self, globals: &Globals, cluster: Option<Config>) -> Outcome<(RunContext, Vec<usize>)> {
        let takes_all = cluster.is_some();
        // A diff with an open input would show a change that no run makes.
        let missing = if cluster.is_some() { Missing::Refused } else { Missing::Open };
        let planned = self.choice.plan(globals, cluster, missing).await?;
        let all = Vec::from_iter(planned.plan.stages.iter().enumerate().filter(|(_, stage)| stage.renders()));
        let is_meant =
            |stage: &StagePlan| self.stage.as_ref().is_none_or(|name| [&stage.name, &stage.stage].contains(&name));
        let meant = Vec::from_iter(all.iter().filter(|(_, stage)| is_meant(stage)).map(|(index, _)| *index));
        if let Some(stage) = planned.plan.stages.iter().find(|stage| stage.open && is_meant(stage)) {
            let open = project::open_inputs(&planned.plan, &Vec::from_iter(0..planned.plan.stages.len()));
            let name = &stage.name;
            return Err(Stop(format!(
                "what stage {name} deploys depends on an input; give it with -i: {}",
                open.unwrap_or_default()
            )));
        }
        let names = std::collections::BTreeSet::from_iter(all.iter().map(|(_, stage)| &stage.stage));
        match &self.stage {
            Some(name) if meant.is_empty() => {
                Err(Stop(format!("no stage {name} deploys manifests; {}", api::suggest(name, names))))
            }
            None if meant.is_empty() => Err(Stop("no stage of this Pipeline deploys manifests".to_owned())),
            None if names.len() > 1 && !takes_all => {
                Err(Stop(format!("choose one with --stage: {}", api::list(names))))
            }
            _ => Ok((planned.fetch(&meant, project::checkout(self.checkout.as_deref())?).await?, meant)),
        }
    }
}

/// A Secret's values may be written in the manifests, or be made by a chart.
fn masked(mut object: Object) -> serde_json::Value {
    if object.id().is("", "Secret") {
        object.remove_annotation("kubectl.kubernetes.io/last-applied-configuration");
    }
    for key in ["data", "stringData"].iter().filter(|_| object.0["kind"] == "Secret").collect::<Vec<_>>() {
        let entries = object.0.get_mut(key).and_then(serde_json::Value::as_object_mut);
        entries.into_iter().flatten().for_each(|(_, value)| *value = "***".into());
    }
    object.0
}

impl Render {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let ((run, stages), mut objects) = (self.stages.find(globals, None).await?, Vec::new());
        for stage in &stages {
            let rendered = deploy::render_offline(run.clone(), *stage).await;
            let explain = |failure| project::explain_open(&run.plan, &[*stage], run.connectors().masked(failure));
            objects.extend(rendered.map_err(explain)?.into_iter().map(masked));
        }
        if let Some(open) = project::open_inputs(&run.plan, &stages) {
            output::note(&format!(
                "Left open: {open}. The manifests keep their own value, or else show <+input>. Give an input with -i KEY=VALUE."
            ));
        }
        output::objects(globals.output, &objects);
        Ok(ExitCode::SUCCESS)
    }
}

impl Diff {
    pub async fn run(self, globals: &Globals) -> Outcome {
        self.compare(globals).await.or_else(|Stop(message)| {
            output::note(&format!("reins: {message}"));
            Ok(ExitCode::from(DIFF_FAILED))
        })
    }

    async fn compare(self, globals: &Globals) -> Outcome {
        if let Some(service) = &self.service {
            return super::drift::show(globals, service, self.environment.as_deref()).await;
        }
        let ((run, stages), mut all) = (self.stages.find(globals, Some(globals.config().await?)).await?, Vec::new());
        for stage in stages {
            let name = &run.plan.stages[stage].name;
            let diff = deploy::diff_offline(run.clone(), stage).await;
            let diff = diff.map_err(|failure| run.connectors().masked(failure.about(format!("stage {name}"))))?;
            if globals.output.is_none() {
                let note = if diff.is_empty() { ": nothing would change" } else { "" };
                output::say(&format!("# stage {name}{note}\n{diff}"));
            }
            all.push(json!({"stage": name, "changed": !diff.is_empty(), "diff": diff}));
        }
        globals.output.iter().for_each(|format| output::data(*format, &all));
        Ok(ExitCode::from(u8::from(all.iter().any(|stage| stage["changed"] == true))))
    }
}
