//! Actions on a finished run. It never reopens, so Retry and Rollback make a new run that is linked to it.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::actions::{check_reason, seen};
use super::graph::groups;
use super::turn::{make_pending, pending_stage, reset};
use super::undo::{can_unwind, is_restored, mark_for_unwinding, settle_changes};
use crate::api::{
    self, Action, Origin, Phase, Reason, RecordedRevision, RunActionSpec, RunStatus, StageStatus, StepKind,
};
use crate::plan::{Plan, StagePlan};

fn is_named(stage: &StageStatus, target: &str) -> bool {
    let (name, step) = target.split_once('/').map_or((target, None), |(stage, step)| (stage, Some(step)));
    (stage.name == name || stage.stage == name)
        && step.is_none_or(|name| stage.steps.iter().any(|step| step.name == name))
}

/// For each instance, whether `is_wanted` holds for it or for one in lockstep with it.
fn with_peers(status: &RunStatus, is_wanted: impl Fn(&StageStatus) -> bool) -> Vec<bool> {
    let all = status.stages.chunk_by(StageStatus::is_in_lockstep_with);
    all.flat_map(|peers| std::iter::repeat_n(peers.iter().any(&is_wanted), peers.len())).collect()
}

fn to_undo(plan: &Plan, status: &RunStatus, target: Option<&str>) -> Vec<usize> {
    let named = with_peers(status, |stage| target.is_none_or(|target| is_named(stage, target)));
    let stages = plan.stages.iter().zip(&status.stages).enumerate();
    let chosen = stages.filter(|(index, (plan, stage))| named[*index] && can_unwind(plan, stage));
    chosen.map(|(index, _)| index).collect()
}

/// Whether the action makes a new run. `plan` is the finished run's, or what can be recovered of it.
pub fn judge_finished(
    plan: &Plan,
    status: &RunStatus,
    spec: &RunActionSpec,
    created: Timestamp,
) -> Result<bool, String> {
    let target = spec.target.as_deref();
    let named = || status.stages.iter().filter(|stage| target.is_some_and(|target| is_named(stage, target)));
    let step = target.and_then(|target| target.split_once('/')).map(|(_, step)| step);
    let of = |stage: &StageStatus| {
        stage.steps.iter().find(|own| Some(own.name.as_str()) == step).map_or(stage.attempts, |step| step.attempts)
    };
    let attempts = || named().map(of).chain(target.is_none().then_some(1));
    let can_retry = plan.run.undoes.is_none();
    let verdict = check_reason(spec).and_then(|()| seen::check(status, spec, created)).and_then(|()| {
        match (spec.action, target) {
            (_, Some(target)) if named().next().is_none() => Err(format!(
                "the run has no {target}; {}",
                api::suggest(target, status.stages.iter().map(|stage| &stage.name))
            )),
            _ if spec.attempt.is_some_and(|wanted| !attempts().any(|made| made == wanted)) => {
                Err("the target is at another attempt than the action is for".to_owned())
            }
            (Action::Comment, _) => Ok(false),
            (Action::Retry, _) if !can_retry => Err("the run is a rollback; use Rollback again".to_owned()),
            (Action::Retry, Some(target))
                if named().all(|stage| matches!(stage.phase, Phase::Skipped | Phase::Deferred)) =>
            {
                Err(format!("{target} never ran; retry the stage that failed, or the whole run"))
            }
            (Action::Rollback, Some(target)) if target.contains('/') => {
                Err("a step cannot be rolled back alone; name its stage".to_owned())
            }
            (Action::Rollback, _) if to_undo(plan, status, target).is_empty() => {
                Err("there is nothing to undo".to_owned())
            }
            (Action::Retry | Action::Rollback, _) => Ok(true),
            (action, _) => Err(format!("{action:?} does not fit a run that has ended {:?}", status.phase)),
        }
    });
    verdict.map_err(|why| {
        let fitting = [
            can_retry.then_some("Retry"),
            (!to_undo(plan, status, None).is_empty()).then_some("Rollback"),
            Some("Comment"),
        ];
        format!("{why}; what would fit now: {}", api::list(fitting.into_iter().flatten()))
    })
}

/// Whether a stage has failed, or was cut short between two waves.
fn has_stopped(instances: &[StageStatus]) -> bool {
    let was_cut_short = instances.iter().any(|own| own.reason == Some(Reason::EarlierFailure));
    instances.iter().any(|own| own.phase.is_failure() || was_cut_short && own.phase == Phase::Succeeded)
}

/// The instance at `index` before its start, with the images that it had `before`.
pub fn anew(plan: &Plan, index: usize, before: &StageStatus) -> StageStatus {
    StageStatus { artifacts: before.artifacts.clone(), ..pending_stage(plan, &plan.stages[index]) }
}

/// The stages with which a linked run starts. `status` is that of the finished run, whose plan it shares.
pub fn seed(plan: &Plan, status: &RunStatus, origin: &Origin) -> Vec<StageStatus> {
    let (target, run) = (origin.target.as_deref(), &origin.run_ref.name);
    let undone = to_undo(plan, status, target);
    let stages = || plan.stages.iter().zip(&status.stages);
    // A stage with waves that has stopped is resumed, even by a retry of the whole run.
    let fleets = groups(&plan.stages, |stage| &stage.order)
        .into_iter()
        .filter(|group| plan.stages[group.start].max_failures.is_some());
    let stopped = fleets.filter(|group| has_stopped(&status.stages[group.clone()]));
    let stopped = BTreeSet::from_iter(stopped.map(|group| plan.stages[group.start].order.group));
    let failed = stages().filter(|(_, stage)| stage.phase.is_failure()).map(|(plan, _)| plan.order.group);
    let first_failed = failed.chain(stopped.iter().copied()).min();
    let retried_from = match target {
        Some(target) => stages().find(|(_, stage)| is_named(stage, target)).map(|(plan, _)| plan.order.group),
        None => first_failed.filter(|_| !stopped.is_empty()),
    };
    let resumes = |stage: &str| stages().any(|(plan, _)| plan.stage == stage && stopped.contains(&plan.order.group));
    let target_of_retry = target.filter(|target| !resumes(target.split('/').next().unwrap_or_default()));
    let is_redone = with_peers(status, |stage| {
        stage.phase.is_failure() || target_of_retry.is_some_and(|target| is_named(stage, target))
    });
    let seed = |(index, (own, before)): (usize, (&StagePlan, &StageStatus))| {
        let mut stage = before.clone();
        let is_resumed = stopped.contains(&own.order.group);
        if origin.action == Action::Rollback && undone.contains(&index) {
            mark_for_unwinding(&mut stage, &format!("undoing run {run}"));
        } else if origin.action == Action::Rollback {
            // Rollback steps may read its outputs, so its steps stay.
            stage.phase = Phase::Skipped;
            stage.reason = Some(Reason::NotSelected);
            stage.message = String::new();
            stage.start_time = None;
        } else if before.phase == Phase::Succeeded
            && !is_redone[index]
            && retried_from.is_some_and(|group| own.order.group <= group || is_resumed && target.is_none())
        {
            stage.message = format!("as in run {run}");
            stage.start_time = None;
            if !is_resumed {
                // Its change belongs to the finished run, so this one has nothing to undo there.
                stage.attempts = 0;
                stage.steps.iter_mut().for_each(|step| (step.wrote, step.needs_undo) = (false, false));
            } else {
                // A rollback of this run must take the whole fleet back.
                stage.deployed_by = before.deployer_or(&plan.run.uid).to_owned();
            }
        } else if is_resumed && !is_restored(own, before) {
            // It goes on with the change that it has left, so that a rollback still finds the version before that.
            stage.deployed_by = before.deployer_or(&plan.run.uid).to_owned();
            settle_changes(own, &mut stage);
            stage.steps.iter_mut().for_each(reset);
            make_pending(&mut stage);
        } else {
            stage = anew(plan, index, before);
        }
        stage
    };
    stages().enumerate().map(seed).collect()
}

/// The positions of the stage instances that a retry would deploy again. `stages` are the retry's [`seed`].
pub fn deployed_by_retry(plan: &Plan, stages: &[StageStatus]) -> Vec<usize> {
    let deploys = |index: &usize| {
        let stage = &plan.stages[*index];
        stage.has_step(StepKind::deploys_manifests)
            || plan.deploys_through_git(stage)
            || stage.is_on_host() && stage.has_step(|kind| kind.deployed_version().is_some())
    };
    (0..plan.stages.len().min(stages.len()))
        .filter(|index| stages[*index].phase == Phase::Pending)
        .filter(deploys)
        .collect()
}

/// What the retry of the stage instance at `index` would do to `live`, if another run has deployed that since.
pub fn replaced_by_retry(plan: &Plan, status: &RunStatus, index: usize, live: &RecordedRevision) -> Option<String> {
    let (before, RecordedRevision { revision, run, time, .. }) = (&status.stages[index], live);
    let since = before.start_time.or(status.start_time).unwrap_or_default();
    let replaced = format!("revision {revision} of {} in {}", before.service, before.environment);
    (*run != plan.run.name && *time > since)
        .then(|| format!("the retry would replace {replaced}, which the later run {run} has deployed"))
}
