//! `script`: runs a Job in the run's namespace, keeps its outputs, and deletes it.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use serde::{Deserialize, Serialize};
use tokio::sync::OwnedSemaphorePermit;

use crate::api::{self, Reason, Script};
use crate::client::{JobState, ScriptJob};
use crate::deploy::scripts::{self, Task, explain};
use crate::deploy::{DeployContext, Poll, Progress, Step, StepContext, hosts, script_files};
use crate::error::{Failure, Result, quote_log};
use crate::plan::{self, List};
use crate::workload::script::{self, Ended};

const DEPLOYMENT_ID: &str = "REINS_DEPLOYMENT_ID";
const MAX_MESSAGE: usize = 2000;
/// How long a stop may look for a log that is not being read yet.
const LOOKING_TIME: Duration = Duration::from_secs(5);

const FILES_GONE: &str = "the script's pod was stopped before its files were read";

type Outcome = std::result::Result<BTreeMap<String, String>, String>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// For a script that deploys. It is saved first, so that the run knows of the change before it can begin.
    #[serde(skip_serializing_if = "api::is_default")]
    announced: bool,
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
        let mut variables = cx.evaluate_with_secrets(self, plan::script_env).await?;
        if cx.stage().is_on_host() {
            variables.insert(DEPLOYMENT_ID.to_owned(), cx.deployment_id());
        }
        let files = script_files::gather(cx, self).await?;
        let task = Task { script, variables, files, cluster_access: self.cluster_access, seconds: cx.seconds_left() };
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

    /// The outputs of a script that saves files, or why it has failed.
    async fn collect(&self, cx: &StepContext, pod: &Pod, ended: Ended) -> Result<Outcome> {
        let outcome = ended.failure.map_or_else(|| script::outputs(&self.outputs, pod), Err);
        Ok(match outcome {
            Ok(_) if !ended.has_files => Err(FILES_GONE.to_owned()),
            Err(message) if !ended.has_files => Err(format!("{message}; {FILES_GONE}")),
            Err(message) => Err(message + &script_files::rescue(cx, self, pod).await?),
            Ok(outputs) => match script_files::save_all(cx, self, pod).await {
                Ok(saved) => Ok(outputs.into_iter().chain(saved).collect()),
                Err(failure) if failure.transient => return Err(failure),
                Err(failure) => Err(failure.cause.message),
            },
        })
    }

    async fn follow(&self, cx: &mut DeployContext, memory: &mut Memory) -> Poll<State> {
        let job = match memory.job.take() {
            Some(job) => job,
            None => self.find(cx, memory.is_masked).await?,
        };
        let (own, redactor, logs) = (script_job(cx), cx.run.redactor.clone(), cx.logs.clone());
        cx.details.job.clone_from(&own.name);
        let job = &*memory.job.insert(job);
        let state = own.follow(&mut cx.watches, job, &logs).await.map_err(explain)?;
        let pods = if self.saves.is_empty() {
            Vec::new()
        } else {
            own.pods(&mut cx.watches, job, &logs).await.map_err(explain)?
        };
        let (outcome, log) = match (state, pods.iter().find_map(|pod| Some((pod, script::ending(pod)?)))) {
            (JobState::Running { .. }, Some((pod, ended))) => {
                (self.collect(cx, pod, ended).await?, own.last_log_lines(pod, &logs).await)
            }
            (JobState::Running { message, check_at }, None) => {
                return Ok(Progress::wait(format!("Job/{}: {message}", own.name), check_at));
            }
            (JobState::Failed { message, log }, _) => (Err(message), log),
            (JobState::Complete(_), _) if !self.saves.is_empty() => (Err(FILES_GONE.to_owned()), Vec::new()),
            (JobState::Complete(pod), _) => {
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
        Ok(Progress::Save(State { started: true, ending: Some(ending), ..State::default() }))
    }
}

impl Step for Script {
    type Context = DeployContext;
    type State = State;
    type Memory = Memory;

    async fn poll(&self, cx: &mut DeployContext, state: &State, memory: &mut Memory) -> Poll<State> {
        cx.details.last_log_lines = state.ending.iter().flat_map(|ending| ending.log.clone()).collect();
        if !state.started && !state.announced {
            if self.deploys.is_some() || cx.attempt.list == List::Rollback {
                hosts::check_writer(cx).await?;
            }
            if self.deploys.is_some() {
                return Ok(Progress::Save(State { announced: true, ..State::default() }));
            }
        }
        let outcome = match state.ending.clone() {
            None if state.started => return self.follow(cx, memory).await,
            None => match self.start(cx).await {
                Ok(()) => {
                    memory.is_masked = true;
                    return Ok(Progress::Save(State { started: true, ..State::default() }));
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
