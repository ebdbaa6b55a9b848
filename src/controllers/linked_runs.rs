//! Runs that retry or roll back a finished one: how an action makes them, and how they get their plan.

use crate::api::{
    self, Action, InputSetRevision, LiteralRef, Metadata, Origin, PipelineRun, PipelineRunSpec, Reason, RunAction,
    RunRef, RunStatus, StageStatus, labels, names,
};
use crate::client::blob::LoadError;
use crate::client::input_sets::InputSets;
use crate::client::{ProjectClient, typed};
use crate::engine::{self, Command, Refusal, Verdict};
use crate::error::{ApiError, ApiResult, Cause};
use crate::plan::{Plan, RunInfo, TargetKey};

/// What has come of an action.
#[derive(Clone)]
pub struct Outcome {
    pub verdict: Verdict,
    /// The name and the UID of the run that it has made.
    pub new_run: Option<(String, String)>,
}

impl Outcome {
    pub fn refused(why: impl Into<Refusal>) -> Self {
        Err(why.into()).into()
    }
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, new_run: None }
    }
}

/// A finished run, with its plan or what can be recovered of it.
struct Finished {
    status: RunStatus,
    plan: Plan,
    /// Why it cannot be retried as it was.
    lost: Option<String>,
    /// Those that it had read, if it never had a plan.
    input_sets: InputSets,
}

/// What a linked run takes from the finished one.
pub(super) enum Inheritance {
    /// With the first stages, and the input sets that it was made of.
    Plan(Box<Plan>, Vec<StageStatus>, Vec<InputSetRevision>),
    /// That run never had a plan, so its retry plans anew.
    InputSets(InputSets),
}

/// The inner error says why a retry could not use the same.
async fn kept_input_sets(client: &ProjectClient, run: &PipelineRun) -> ApiResult<Result<InputSets, String>> {
    let (status, name) = (run.status_or_default(), run.name());
    let lost = |why: &str| Err(format!("the input sets that run {name} used are lost: {why}; create a new run"));
    Ok(match (&status.input_sets_copy, &run.spec.origin) {
        (Some(blob), _) => match client.load_input_sets(run, blob).await {
            Ok(sets) => Ok(sets),
            Err(LoadError::Lost(why)) => lost(&why),
            Err(LoadError::Call(error)) => return Err(error),
        },
        (None, Some(origin)) if !run.spec.inputs_from.is_empty() => {
            Err(format!("run {name} never got its input sets; retry run {} again", origin.run_ref.name))
        }
        (None, _) if !status.input_sets.is_empty() => lost("they could not be stored"),
        (None, _) => Ok(InputSets::default()),
    })
}

async fn open(client: &ProjectClient, run: &PipelineRun) -> ApiResult<Finished> {
    let status = run.status_or_default().clone();
    let recovered = Plan::recover(RunInfo::of(run), &status);
    let Some(blob) = &status.plan else {
        let (input_sets, lost) = match kept_input_sets(client, run).await? {
            Ok(sets) => (sets, None),
            Err(why) => (InputSets::default(), Some(why)),
        };
        return Ok(Finished { status, plan: recovered, lost, input_sets });
    };
    let input_sets = InputSets::default();
    match client.load_plan(run, blob).await {
        Ok(plan) => Ok(Finished { status, plan, lost: None, input_sets }),
        Err(LoadError::Lost(why)) => Ok(Finished {
            status,
            plan: recovered,
            input_sets,
            lost: Some(format!("the frozen plan of run {} is lost: {why}; create a new run", run.name())),
        }),
        Err(LoadError::Call(error)) => Err(error),
    }
}

const PARTIAL_ROLLBACK: &str = "the run's plan is gone, so a rollback would restore only Kubernetes objects, \
    and run no rollbackSteps, plugin or Git revert";

pub(super) async fn act(client: &ProjectClient, run: &PipelineRun, command: &Command) -> ApiResult<Outcome> {
    let (Finished { status, plan, lost, .. }, action) = (open(client, run).await?, command.spec.action);
    let is_partial = action == Action::Rollback && lost.is_some() && status.plan.is_some();
    match (engine::judge_finished(&plan, &status, &command.spec, command.created), lost) {
        (Err(why), _) if is_partial => return Ok(Outcome::refused(format!("{why}; {PARTIAL_ROLLBACK}"))),
        (Err(why), _) => return Ok(Outcome::refused(why)),
        (Ok(false), _) => return Ok(Ok("commented on the run".to_owned()).into()),
        (_, Some(why)) if action == Action::Retry => return Ok(Outcome::refused(why)),
        _ if is_partial && !command.spec.confirm => return Ok(Outcome::refused(Refusal::question(PARTIAL_ROLLBACK))),
        _ => {}
    }
    let origin = Origin {
        run_ref: RunRef { name: run.name().to_owned(), uid: Some(run.uid().to_owned()) },
        action,
        action_ref: LiteralRef { name: command.name.clone() },
        target: command.spec.target.clone(),
    };
    let suffix = format!("{action:?}-{}", &names::short_digest(&command.uid)[..6]).to_lowercase();
    let name = names::with_suffix(run.name(), &suffix, names::LABEL);
    let follow_ups = follow_ups(client, run).await?;
    // Otherwise the operator stopped between making the run and saying so.
    if follow_ups.iter().all(|follow_up| follow_up.name() != name) {
        if let Some(first) = follow_ups.iter().find(|follow_up| is_same_order(follow_up, command)) {
            return Ok(Outcome::refused(format!("run {} was made for this already; follow that one", first.name())));
        }
        if let Some(effect) =
            unexpected_effect(client, &plan, &status, &origin).await?.filter(|_| !command.spec.confirm)
        {
            return Ok(Outcome::refused(Refusal::question(&effect)));
        }
    }
    let (triggered_by, origin) = (Some(command.spec.by.user.clone()), Some(origin));
    let spec = PipelineRunSpec { start_at: None, parent: None, triggered_by, origin, ..run.spec.clone() };
    let mut metadata = api::labeled(&name, labels::ORIGIN, run.name());
    // A retry deploys the same build.
    let notes = run.notes().into_iter().map(|(key, value)| (key.to_owned(), value.to_owned()));
    metadata.annotations = (action == Action::Retry).then(|| notes.collect());
    match client.create_run(run.namespace(), metadata, spec).await {
        Ok(made) => {
            Ok(Outcome { verdict: Ok(format!("made run {name}")), new_run: Some((name, made.uid().to_owned())) })
        }
        Err(error) if error.is_transient() => Err(error),
        Err(error) => Ok(Outcome::refused(format!("run {name} cannot be made: {error}"))),
    }
}

/// The runs that actions have made of `run`.
async fn follow_ups(client: &ProjectClient, run: &PipelineRun) -> ApiResult<Vec<PipelineRun>> {
    let selector = format!("{}={}", labels::ORIGIN, names::fit(run.name(), names::LABEL));
    let is_own =
        |other: &PipelineRun| other.spec.origin.as_ref().is_some_and(|origin| origin.run_ref.uid == run.metadata.uid);
    client.list_runs(run.namespace(), &selector, is_own).await
}

/// Whether `follow_up` does what `command` asks for, and had not ended when that was made.
fn is_same_order(follow_up: &PipelineRun, command: &Command) -> bool {
    let Some(origin) = &follow_up.spec.origin else { return false };
    let stage =
        |target: &'_ Option<String>| target.as_ref().and_then(|target| target.split('/').next().map(str::to_owned));
    let overlaps = stage(&origin.target).zip(stage(&command.spec.target)).is_none_or(|(first, second)| first == second);
    let had_ended =
        follow_up.status_or_default().completion_time.is_some_and(|end| end.as_second() <= command.created.as_second());
    origin.action == command.spec.action && overlaps && !had_ended
}

/// What a retry would do that its sender may not expect.
async fn unexpected_effect(
    client: &ProjectClient,
    plan: &Plan,
    status: &RunStatus,
    origin: &Origin,
) -> ApiResult<Option<String>> {
    if origin.action != Action::Retry {
        return Ok(None);
    } else if status.reason == Some(Reason::Restored) {
        return Ok(Some("the run was restored from a backup, and a retry would deploy its old version".to_owned()));
    }
    for index in engine::deployed_by_retry(plan, &engine::seed(plan, status, origin)) {
        let record = client.record(&TargetKey::of_status(&plan.run.project, &status.stages[index])).await?;
        if let Some(effect) = record.current().and_then(|live| engine::replaced_by_retry(plan, status, index, live)) {
            return Ok(Some(effect));
        }
    }
    Ok(None)
}

pub(super) async fn inherit(
    client: &ProjectClient,
    run: &PipelineRun,
    origin: &Origin,
) -> ApiResult<Result<Inheritance, Cause>> {
    let (own, action_name) = (RunInfo::of(run), &origin.action_ref.name);
    let refuse = |message: String| Ok(Err(Cause::new(Reason::InvalidDefinition, format!("spec.origin: {message}"))));
    // Only the action's status, which users cannot write, shows that someone with the right has asked for this run.
    match typed::get::<RunAction>(&client.kube, &own.project, action_name).await? {
        Some(action) if action.status.run_uid == own.uid => {}
        Some(action) if action.status.phase.is_none() => {
            return Err(ApiError::new(409, "its action is being judged"));
        }
        _ => {
            return refuse(format!(
                "RunAction {action_name} did not make this run; leave origin out, and use a Retry or Rollback action"
            ));
        }
    }
    let earlier = client.get_run(&own.project, &origin.run_ref.name).await?;
    let Some(earlier) = earlier.filter(|earlier| origin.run_ref.uid.as_deref() == Some(earlier.uid())) else {
        return refuse(format!("run {} is gone; create a new run", origin.run_ref.name));
    };
    let Finished { status, mut plan, lost, input_sets } = open(client, &earlier).await?;
    match lost {
        Some(why) if origin.action == Action::Retry => return refuse(why),
        _ if status.plan.is_none() => return Ok(Ok(Inheritance::InputSets(input_sets))),
        _ => {}
    }
    let mut stages = engine::seed(&plan, &status, origin);
    // The finished run's status does not show that someone has rolled back a target which it had reached.
    let resumed =
        stages.iter_mut().enumerate().filter(|(_, own)| origin.action == Action::Retry && !own.deployed_by.is_empty());
    for (index, stage) in Vec::from_iter(resumed) {
        let record = client.record(&TargetKey::of_status(&plan.run.project, stage)).await?;
        if engine::record::is_taken_back(stage, &record.history) {
            *stage = engine::anew(&plan, index, stage);
        }
    }
    plan.keep_aim(&status);
    let undoes = own.undoes.clone().map(|uid| plan.run.undoes.clone().unwrap_or(uid));
    plan.run = RunInfo { pipeline: plan.run.pipeline, sequence_id: plan.run.sequence_id, undoes, ..own };
    Ok(Ok(Inheritance::Plan(Box::new(plan), stages, status.input_sets)))
}
