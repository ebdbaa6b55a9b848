//! Reads from a run's status what a stage instance means for its target's record.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::api::{
    self, Action, DeploymentAction, DeploymentOutcome, Metadata, Phase, PipelineRun, Provenance, Reason, RecordEntry,
    RunStatus, StageStatus, StepKind, StepStatus, Vote, labels, names,
};
use crate::engine::status::{did_its_work, has_begun};
use crate::expr::Redactor;
use crate::plan::{Plan, RunInfo};

const MAX_MESSAGE: usize = 500;
const MAX_ANNOTATION_BYTES: usize = 4096;
/// Masking a shorter input would garble ordinary words and numbers.
const MIN_SECRET: usize = 6;
const MAX_APPROVERS: usize = 20;

#[derive(Debug, Clone, PartialEq)]
pub struct Update {
    pub entry: RecordEntry,
    /// Whether the entry had ended, and this only says what has come of it since.
    pub is_sequel: bool,
    /// The id of the entry that this one undoes.
    pub undoes: Option<String>,
}

/// What a step does to its target, if that is a deployment. A restart, a scale and a patch are none.
fn action_of(stage: &StageStatus, through_git: bool, kind: &StepKind) -> Option<DeploymentAction> {
    match kind {
        _ if through_git => matches!(kind, StepKind::GitUpdate(_)).then_some(DeploymentAction::Deploy),
        _ if !stage.host.is_empty() => kind.deployed_version().map(|_| DeploymentAction::Deploy),
        StepKind::RollingRollback(_) => Some(DeploymentAction::Rollback),
        StepKind::Delete(delete) if delete.release => Some(DeploymentAction::Delete),
        StepKind::BlueGreenSwap(_) | StepKind::Apply(_) => Some(DeploymentAction::Deploy),
        _ => kind.deploys_manifests().then_some(DeploymentAction::Deploy),
    }
}

/// Whether the step deploys what the stage itself renders, and not a version that is stored at the target.
fn renders(kind: &StepKind) -> bool {
    kind.deploys_manifests() || matches!(kind, StepKind::Apply(_))
}

/// The stored version that a step is deploying, as its saved state has it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    artifacts: BTreeMap<String, String>,
    commit: String,
    chart: String,
    restores: u64,
}

/// The commit with which a `gitUpdate` has last changed its branch, as its saved state has it.
fn landed_commit(step: &StepStatus) -> Option<String> {
    let undo = api::encode(step.undo.as_ref().filter(|_| step.needs_undo)?);
    let changes = undo["changes"].as_array()?;
    changes.iter().rev().find_map(|change| change["landing"]["commit"].as_str()).map(str::to_owned)
}

/// The id of a stage instance's entries.
pub fn id_of(run_uid: &str, stage: &StageStatus) -> String {
    names::short_digest(format!("{run_uid}/{}", stage.name))
}

/// Whether what an earlier run had deployed for this instance has been rolled back since.
pub fn is_taken_back(stage: &StageStatus, history: &[RecordEntry]) -> bool {
    let id = id_of(&stage.deployed_by, stage);
    let latest = history.iter().filter(|entry| entry.id == id).max_by_key(|entry| entry.attempt);
    latest.is_some_and(|entry| entry.rollback_time.is_some())
}

/// `None` while the stage instance at `index` has nothing for the record. The entry lacks its provenance and credits.
pub fn observe(plan: &Plan, status: &RunStatus, index: usize) -> Option<Update> {
    let (planned, stage) = (plan.stages.get(index)?, status.stages.get(index)?);
    let steps = planned.steps.iter().map(|step| &step.kind).zip(&stage.steps);
    let through_git = plan.deploys_through_git(planned);
    let deploying = Vec::from_iter(steps.filter(|(kind, _)| action_of(stage, through_git, kind).is_some()));
    // A step that has found its values there has still shown what is live.
    let wrote = |step: &StepStatus| step.wrote || landed_commit(step).is_some() || through_git && did_its_work(step);
    let (first, _) = deploying.iter().find(|(_, step)| step.wrote).or(deploying.first())?;
    let has_written = deploying.iter().any(|(_, step)| wrote(step));
    if stage.attempts == 0 || stage.before_gates || stage.phase == Phase::Skipped {
        return None;
    }
    let rank = if through_git || !stage.host.is_empty() { status.rank.clone() } else { String::new() };
    let base = RecordEntry { rank, through_git, ..base_entry(&plan.run, status, stage) };
    if let Some(undone) = &plan.run.undoes {
        return undoing(base, stage, id_of(stage.deployer_or(undone), stage)).filter(|_| has_written);
    }
    let is_unwound = stage.unwinding || stage.reason == Some(Reason::RollbackRequested);
    let is_known = if stage.start_time.is_some() { has_written || stage.phase.is_failure() } else { is_unwound };
    if !is_known || stage.unwinding {
        return None;
    }
    let had_succeeded = stage.phase == Phase::Succeeded
        || is_unwound && !stage.steps.iter().any(|step| step.phase.is_failure() && !step.ignored);
    // A failure strategy or a person has let the stage go on, but the version has never come up.
    let last = deploying.iter().rfind(|(kind, step)| wrote(step) && !matches!(kind, StepKind::Apply(_)));
    let passed =
        last.map(|(_, step)| *step).filter(|step| had_succeeded && step.phase.is_finished() && !did_its_work(step));
    let base = match passed {
        Some(step) => RecordEntry { reason: step.reason, message: described(step), ..base },
        None => base,
    };
    let outcome = match (stage.phase, had_succeeded && passed.is_none()) {
        (Phase::RolledBack, true) => DeploymentOutcome::Undone,
        (_, true) => DeploymentOutcome::Succeeded,
        (Phase::RolledBack, false) => DeploymentOutcome::RolledBack,
        (Phase::Failed | Phase::Succeeded, false) => DeploymentOutcome::Failed,
        (Phase::Cancelled, false) => DeploymentOutcome::Cancelled,
        _ => DeploymentOutcome::InProgress,
    };
    // The stage itself may have begun with a diff, long before its approval.
    let starts = || stage.steps.iter().filter(|step| wrote(step)).filter_map(|step| step.start_time);
    let own_start = starts().filter(|start| Some(*start) >= stage.start_time).min();
    let revisions =
        deploying.iter().filter(|(_, step)| step.wrote).filter_map(|(_, step)| step.outputs.get("revision"));
    let Stored { artifacts, commit, chart, restores } = version_of(stage, &deploying);
    let steps_end = stage.steps.iter().filter_map(|step| step.completion_time).max().or(stage.completion_time);
    let entry = RecordEntry {
        action: if plan.promoted.is_some() { DeploymentAction::Promote } else { action_of(stage, through_git, first)? },
        promoted_from: plan.promoted.as_ref().map(|promoted| promoted.from.clone()).unwrap_or_default(),
        outcome,
        failed_steps: failed_steps(stage),
        unchanged: !has_written,
        revision: revisions.filter_map(|text| text.parse().ok()).max().unwrap_or_default(),
        restores,
        artifacts,
        commit,
        chart,
        start_time: own_start.or(stage.start_time).unwrap_or_default(),
        completion_time: steps_end.filter(|_| stage.phase.is_finished()),
        rollback_time: stage.completion_time.filter(|_| stage.phase == Phase::RolledBack),
        ..base
    };
    // The retry of a later step, such as a test, deploys nothing anew.
    let is_redone = deploying.iter().any(|(_, step)| step.start_time.is_none() || step.start_time >= stage.start_time);
    Some(Update { entry, is_sequel: is_unwound || !is_redone, undoes: None })
}

fn base_entry(run: &RunInfo, status: &RunStatus, stage: &StageStatus) -> RecordEntry {
    // A nested run has the rank of the outermost.
    let ranked = status.rank.split('/').next().and_then(|time| time.parse().ok());
    let has_failed = stage.phase.is_failure();
    RecordEntry {
        id: if run.undoes.is_some() { id_of(&run.uid, stage) } else { id_of(stage.deployer_or(&run.uid), stage) },
        attempt: stage.attempts,
        reason: stage.reason.filter(|_| has_failed),
        message: if has_failed { api::shorten(&stage.message, MAX_MESSAGE) } else { String::new() },
        run: run.name.clone(),
        release_name: run.release.as_ref().map(|release| release.name.clone()).unwrap_or_default(),
        started_by: run.triggered_by.clone().unwrap_or_default(),
        // An undo begins with a copy of the steps that it takes back, and of their votes.
        approved_by: approvers(status, Some(stage), run.undoes.as_ref().and(status.start_time)),
        request_time: run.release.as_ref().map(|release| release.created).or(ranked).unwrap_or(run.created),
        ..RecordEntry::default()
    }
}

/// A stage of a run that rolls back a finished one.
fn undoing(base: RecordEntry, stage: &StageStatus, undone: String) -> Option<Update> {
    let start_time = stage.rollback_steps.iter().filter_map(|step| step.start_time).min()?;
    let (outcome, base) = match stage.phase {
        Phase::RolledBack => {
            (DeploymentOutcome::Succeeded, RecordEntry { reason: None, message: String::new(), ..base })
        }
        Phase::Cancelled => (DeploymentOutcome::Cancelled, base),
        phase if phase.is_finished() => (DeploymentOutcome::Failed, base),
        _ => (DeploymentOutcome::InProgress, base),
    };
    let entry = RecordEntry {
        action: DeploymentAction::Rollback,
        outcome,
        unchanged: stage.rollback_steps.iter().any(|step| step.details.already_undone),
        start_time,
        completion_time: stage.completion_time.filter(|_| stage.phase.is_finished()),
        ..base
    };
    has_begun(&stage.rollback_steps).then_some(Update { entry, is_sequel: false, undoes: Some(undone) })
}

fn version_of(stage: &StageStatus, deploying: &[(&StepKind, &StepStatus)]) -> Stored {
    if deploying.iter().any(|(kind, _)| renders(kind)) {
        let (artifacts, commit, chart) = (stage.artifacts.clone(), stage.commit.clone(), stage.chart.clone());
        return Stored { artifacts, commit, chart, restores: 0 };
    }
    if deploying.iter().any(|(kind, _)| matches!(kind, StepKind::GitUpdate(_))) {
        let commit = deploying.iter().rev().find_map(|(_, step)| landed_commit(step));
        return Stored { commit: commit.unwrap_or_default(), ..Stored::default() };
    }
    let state = deploying.iter().find_map(|(_, step)| step.state.as_ref());
    state.and_then(|state| api::decode("", &api::encode(state)).ok()).unwrap_or_default()
}

/// The failures that the stage has outlived, or may yet.
fn failed_steps(stage: &StageStatus) -> Vec<String> {
    let is_passed = |step: &StepStatus| step.ignored || step.phase == Phase::Succeeded && step.reason.is_some();
    let failed =
        stage.steps.iter().filter(|step| step.retry_at.is_some() || step.on_timeout.is_some() || is_passed(step));
    failed.map(described).collect()
}

fn described(step: &StepStatus) -> String {
    api::shorten(&format!("{}: {}", step.name, step.message), MAX_MESSAGE)
}

/// Those at the stage's gate, in its steps, and in the earlier stages that deploy nothing. Without a stage, those in
/// all stages that deploy nothing.
fn approvers(status: &RunStatus, stage: Option<&StageStatus>, since: Option<jiff::Timestamp>) -> Vec<String> {
    let is_earlier = |other: &&StageStatus| {
        let came_first = |own: &StageStatus| other.phase == Phase::Succeeded && other.completion_time <= own.start_time;
        other.service.is_empty() && stage.is_none_or(came_first)
    };
    let is_own = |gate: &&api::GateStatus| {
        stage.is_some_and(|own| gate.stage == own.stage && gate.environment == own.environment)
    };
    let in_steps = |stage: &'_ StageStatus| Vec::from_iter(stage.steps.iter().flat_map(|step| step.votes.clone()));
    let earlier = status.stages.iter().filter(is_earlier).flat_map(in_steps);
    let at_gate = status.approvals.iter().filter(is_own).flat_map(|gate| gate.votes.clone());
    let votes = earlier.chain(at_gate).chain(stage.into_iter().flat_map(in_steps));
    distinct(
        votes.filter(|vote| vote.action == Action::Approve && Some(vote.time) >= since).map(|Vote { user, .. }| user),
    )
}

fn distinct(users: impl Iterator<Item = String>) -> Vec<String> {
    let mut all = Vec::new();
    for user in users {
        if !all.contains(&user) && all.len() < MAX_APPROVERS {
            all.push(user);
        }
    }
    all
}

/// What a run, and the runs that it is nested in, add to each of its entries.
#[derive(Default)]
pub struct Credits {
    annotations: BTreeMap<String, String>,
    outer_approvers: Vec<String>,
}

impl Credits {
    pub fn of(run: &PipelineRun, parents: &[PipelineRun]) -> Self {
        let (mut credits, mut room) = (Self::default(), MAX_ANNOTATION_BYTES);
        let annotations = [run].into_iter().chain(parents).flat_map(|run| run.metadata().annotations.iter().flatten());
        for (key, value) in annotations.filter(|(key, _)| !labels::is_of_a_tool(key)) {
            if let Some(left) = room.checked_sub(key.len() + value.len()) {
                room = left;
                credits.annotations.entry(key.clone()).or_insert_with(|| value.clone());
            }
        }
        credits.outer_approvers =
            parents.iter().rev().flat_map(|run| approvers(run.status_or_default(), None, None)).collect();
        credits
    }
}

impl Update {
    /// Adds what takes more work to find, and so is not compared at each change of status.
    pub fn complete(&mut self, plan: &Plan, status: &RunStatus, index: usize, credits: &Credits, redactor: &Redactor) {
        let (entry, stage) = (&mut self.entry, &plan.stages[index]);
        entry.annotations =
            credits.annotations.iter().map(|(key, text)| (key.clone(), redactor.redact(text))).collect();
        entry.approved_by = distinct(credits.outer_approvers.iter().chain(&entry.approved_by).cloned());
        if entry.is_unstored() && self.undoes.is_none() {
            let version = plan.deployed_version(status, index).map(|version| ("version".to_owned(), version));
            let named = if entry.through_git { plan.committed_values(status, index) } else { Vec::from_iter(version) };
            entry.artifacts = named.into_iter().map(|(name, value)| (name, redactor.redact(&value))).collect();
        }
        entry.provenance = match stage.has_step(renders) && self.undoes.is_none() {
            true => Provenance { definition: String::new(), ..plan.provenance(status, index, redactor) },
            false => {
                Provenance { pipeline: plan.run.pipeline.clone(), stage: stage.stage.clone(), ..Default::default() }
            }
        };
        // Only manifests that were rendered show which inputs end up in a Secret.
        entry.provenance.withhold_inputs(|_| entry.unchanged);
        let withheld = Redactor::default();
        for (name, _, value) in plan.input_values(status, index) {
            let is_shown = entry.artifacts.values().any(|image| image.contains(&value));
            if entry.provenance.withheld_inputs.contains(name) && value.len() >= MIN_SECRET && !is_shown {
                withheld.add(&value);
            }
        }
        // The run may know more secrets now than when a step said this.
        for text in entry.failed_steps.iter_mut().chain([&mut entry.message]) {
            *text = withheld.redact(&redactor.redact(text));
        }
    }
}
