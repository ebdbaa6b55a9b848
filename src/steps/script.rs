//! `script`: runs a Job in the run's namespace, keeps its outputs, and deletes it.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::batch::v1::Job;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::OwnedSemaphorePermit;

use crate::api::{self, Reason, Script, names};
use crate::client::{JobState, ScriptJob};
use crate::deploy::{DeployContext, Poll, Progress, Step, StepContext};
use crate::error::{ApiError, Failure, Result, optional, quote_log};
use crate::plan;
use crate::workload::script::{self, Launch};

const MAX_MESSAGE: usize = 2000;
/// How long a stop may look for a log that is not being read yet.
const LOOKING_TIME: Duration = Duration::from_secs(5);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// Without it, a restart could not tell a deleted Job from one to make.
    started: bool,
    /// It is saved before the Job goes.
    ending: Option<Ending>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Ending {
    failed: bool,
    message: String,
    outputs: BTreeMap<String, String>,
    log: Vec<String>,
}

#[derive(Default)]
pub struct Memory {
    job: Option<Job>,
    /// Whether this process has started it, and so masks all that it was given.
    is_masked: bool,
    ending_turn: Option<OwnedSemaphorePermit>,
}

/// Its name leaves room for the ends of its pod's and its Secrets' names.
fn script_job(cx: &StepContext) -> ScriptJob {
    cx.script_job(names::with_suffix(&cx.run.plan.run.name.replace('.', "-"), &cx.attempt_id()[..10], names::LABEL - 7))
}

fn explain(error: ApiError) -> Failure {
    let failure = Failure::from(error);
    match failure.cause.reason {
        Reason::Authorization => failure.about("the operator may not run scripts; apply config/rbac again"),
        _ => failure.about("the script's Job"),
    }
}

impl Script {
    async fn start(&self, cx: &mut DeployContext) -> Result<()> {
        let (own, plan) = (script_job(cx), cx.run.plan.clone());
        let script = cx.evaluate(|_, evaluator| plan::script_plan(evaluator, &cx.field_path(), self))?;
        let variables = cx.evaluate_with_secrets(self, plan::script_env).await?;
        let job = match own.get().await.map_err(explain)? {
            Some(job) => job,
            None => {
                let (cluster_access, seconds) = (self.cluster_access, cx.seconds_left());
                let (name, variables) = (&own.name, variables.keys().collect());
                let launch = Launch { name, run: &plan.run, script: &script, variables, cluster_access, seconds };
                own.create(&script::job(launch)).await.map_err(explain)?
            }
        };
        let entries = script::entries(&script, variables, &cx.run.redactor);
        let secret = own.add_secret(&job, &own.name, entries).await.map_err(explain)?;
        if self.cluster_access {
            crate::deploy::change::load_history(cx).await?;
            let kubeconfig = cx.access(Some(&secret)).await?.kubeconfig(&cx.stage_status().namespace);
            let entries = [(script::KUBECONFIG.to_owned(), kubeconfig.to_string())].into();
            own.add_secret(&job, &script::access_name(&own.name), entries).await.map_err(explain)?;
        }
        own.start().await.map_err(explain)
    }

    /// The Job, with its secrets masked from now on, also after a restart.
    async fn find(&self, cx: &mut DeployContext, is_masked: bool) -> Result<Job> {
        let own = script_job(cx);
        if !is_masked {
            let entries = own.entries().await?;
            let values =
                entries.text(&[script::MASKED]).and_then(|text| serde_json::from_str::<Vec<String>>(text).ok());
            values.iter().flatten().for_each(|value| cx.run.redactor.add(value));
        }
        if self.cluster_access {
            // It may read the Secrets that earlier runs have deployed.
            let history = optional(cx.history().await)?;
            history.iter().flat_map(|history| &history.masked).for_each(|value| cx.run.redactor.add(value));
            let entries = own.access().await?;
            let kubeconfig: Value =
                entries.text(&[script::KUBECONFIG]).and_then(|text| text.parse().ok()).unwrap_or_default();
            crate::client::mask_user(&kubeconfig["users"][0]["user"], &cx.run.redactor);
        }
        let job = own.get().await.map_err(explain)?;
        job.ok_or_else(|| {
            Failure::new(Reason::ScriptFailed, "someone deleted the script's Job before it ended; run again")
        })
    }

    async fn follow(&self, cx: &mut DeployContext, memory: &mut Memory) -> Poll<State> {
        let job = match memory.job.take() {
            Some(job) => job,
            None => self.find(cx, memory.is_masked).await?,
        };
        let (own, redactor, logs) = (script_job(cx), cx.run.redactor.clone(), cx.logs.clone());
        cx.details.job.clone_from(&own.name);
        let (outcome, log) = match own.follow(&mut cx.watches, memory.job.insert(job), &logs).await.map_err(explain)? {
            JobState::Running { message, check_at } => {
                return Ok(Progress::wait(format!("Job/{}: {message}", own.name), check_at));
            }
            JobState::Failed { message, log } => (Err(message), log),
            JobState::Complete(pod) => {
                let pod = pod.unwrap_or_default();
                (script::outputs(&self.outputs, &pod), own.last_log_lines(&pod, &logs).await)
            }
        };
        let message = outcome.as_ref().map_or_else(String::clone, |_| "the script succeeded".to_owned());
        let ending = Ending {
            failed: outcome.is_err(),
            message: api::shorten(&redactor.redact(&(message + &quote_log(&log))), MAX_MESSAGE),
            outputs: outcome.into_iter().flatten().map(|(name, value)| (name, redactor.redact(&value))).collect(),
            log,
        };
        memory.ending_turn = cx.run.endings.clone().acquire_owned().await.ok();
        Ok(Progress::Save(State { started: true, ending: Some(ending) }))
    }
}

impl Step for Script {
    type Context = DeployContext;
    type State = State;
    type Memory = Memory;

    async fn poll(&self, cx: &mut DeployContext, state: &State, memory: &mut Memory) -> Poll<State> {
        cx.details.last_log_lines = state.ending.iter().flat_map(|ending| ending.log.clone()).collect();
        let outcome = match state.ending.clone() {
            None if state.started => return self.follow(cx, memory).await,
            None => match self.start(cx).await {
                Ok(()) => {
                    memory.is_masked = true;
                    return Ok(Progress::Save(State { started: true, ending: None }));
                }
                Err(failure) if failure.transient => return Err(failure),
                Err(failure) => Err(failure),
            },
            Some(Ending { failed: true, message, .. }) => Err(Failure::new(Reason::ScriptFailed, message)),
            Some(Ending { message, outputs, .. }) => Ok(Progress::Done { message, outputs }),
        };
        script_job(cx).delete(false).await.map_err(explain)?;
        outcome
    }

    async fn stop(&self, cx: &mut DeployContext, state: &State) -> Result<()> {
        if state.started && state.ending.is_none() && cx.logs.is_idle() {
            tokio::time::timeout(LOOKING_TIME, self.follow(cx, &mut Memory::default())).await.ok();
        }
        cx.logs.opened().await;
        script_job(cx).delete(true).await.map_err(explain)
    }
}
