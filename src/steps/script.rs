//! `script`: runs a Job in the run's namespace, keeps its outputs, and deletes it.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::batch::v1::Job;
use serde::{Deserialize, Serialize};
use tokio::sync::OwnedSemaphorePermit;

use crate::api::{self, Reason, Script};
use crate::client::{JobState, ScriptJob};
use crate::deploy::scripts::{self, Task, explain};
use crate::deploy::{DeployContext, Poll, Progress, Step, StepContext};
use crate::error::{Failure, Result, quote_log};
use crate::plan;
use crate::workload::script;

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

fn script_job(cx: &StepContext) -> ScriptJob {
    scripts::job(cx, &cx.attempt_id())
}

impl Script {
    async fn start(&self, cx: &mut DeployContext) -> Result<()> {
        let script = cx.evaluate(|_, evaluator| plan::script_plan(evaluator, &cx.field_path(), self))?;
        let variables = cx.evaluate_with_secrets(self, plan::script_env).await?;
        let task = Task { script, variables, cluster_access: self.cluster_access, seconds: cx.seconds_left() };
        scripts::start(cx, &script_job(cx), task).await
    }

    /// The Job, with its secrets masked from now on, also after a restart.
    async fn find(&self, cx: &mut DeployContext, is_masked: bool) -> Result<Job> {
        let own = script_job(cx);
        if !is_masked {
            scripts::mask_variables(cx, &own).await?;
        }
        if self.cluster_access {
            scripts::mask_access(cx, &own).await?;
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
