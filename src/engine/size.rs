//! Keeps a status within its limit, whatever happens in the run.

use super::status::all_steps_mut;
use crate::api::{self, GateStatus, RunStatus, StageStatus};

pub const MAX_MESSAGE: usize = 4096;
/// The limit is 512 KiB. The rest is for what the operator adds.
const MAX_STATUS: usize = 508 * 1024;
/// That of a large run is 768 KiB, half of what etcd takes by default.
const MAX_PACKED_STATUS: usize = 764 * 1024;

/// Gives up detail, the least useful first, until the status fits. Planning has bounded what remains.
pub fn fit(status: &mut RunStatus) {
    let cuts: [&dyn Fn(&mut StageStatus); 8] = [
        &|stage| cut_messages(stage, MAX_MESSAGE),
        &|stage| cut_messages(stage, 512),
        &forget_pictures,
        &|stage| cut_messages(stage, 128),
        &|stage| cut_messages(stage, 32),
        &|stage| cut_messages(stage, 0),
        &forget_steps,
        &|stage| stage.artifacts.retain(|_, _| !stage.phase.is_finished()),
    ];
    status.halt.iter_mut().for_each(|halt| cut(&mut halt.message, MAX_MESSAGE));
    for (level, cut) in cuts.iter().enumerate() {
        // The run's own message comes from its first failure, so that keeps its words.
        let first_failed = status.stages.iter().position(|stage| stage.halt.is_some() || stage.phase.is_failure());
        let spared = first_failed.filter(|_| level > 0);
        let words = |stage: &StageStatus| (stage.message.clone(), stage.step.clone(), stage.halt.clone());
        let kept = spared.map(|index| (index, words(&status.stages[index])));
        status.stages.iter_mut().for_each(cut);
        if let Some((index, kept)) = kept {
            let stage = &mut status.stages[index];
            (stage.message, stage.step, stage.halt) = kept;
        }
        if level > 0 {
            status.approvals.iter_mut().flat_map(|gate| &mut gate.votes).for_each(|vote| vote.reason.clear());
        }
        if level + 1 == cuts.len() {
            let is_open = |gate: &GateStatus| {
                status.stages.iter().any(|stage| stage.stage == gate.stage && !stage.phase.is_finished())
            };
            status.approvals.retain(is_open);
            status.actions.drain(..status.actions.len().saturating_sub(1));
        }
        let most = if api::are_packed(&status.stages) { MAX_PACKED_STATUS } else { MAX_STATUS };
        if serde_json::to_vec(status).is_ok_and(|bytes| bytes.len() <= most) {
            return;
        }
    }
}

fn cut(message: &mut String, limit: usize) {
    if message.len() > limit {
        *message = if limit == 0 { String::new() } else { api::shorten(message, limit) };
    }
}

fn cut_messages(stage: &mut StageStatus, limit: usize) {
    all_steps_mut(stage).for_each(|step| cut(&mut step.message, limit));
    if limit < MAX_MESSAGE {
        all_steps_mut(stage).for_each(|step| step.details.last_log_lines.clear());
        stage.last_log_lines.clear();
    }
    // These say nothing that the messages did not.
    if limit == 0 {
        for step in all_steps_mut(stage) {
            step.details.run.clear();
            step.details.job.clear();
        }
        stage.halt.iter_mut().for_each(|halt| halt.step.clear());
        stage.step.clear();
    }
    stage.halt.iter_mut().for_each(|halt| cut(&mut halt.message, limit));
    cut(&mut stage.message, limit);
    // That it is set must not be lost.
    cut(&mut stage.unhealthy, limit.max(8));
}

/// What only the dashboard shows. The order of the stages stays, since without it the graph would be wrong.
fn forget_pictures(stage: &mut StageStatus) {
    all_steps_mut(stage).for_each(|step| step.earlier_attempts = Vec::new());
    all_steps_mut(stage).flat_map(|step| &mut step.metrics).for_each(|metric| metric.plot = None);
}

/// The RunActions still say who voted.
fn forget_steps(stage: &mut StageStatus) {
    let has_ended = stage.phase.is_finished();
    for step in all_steps_mut(stage).filter(|step| step.phase.is_finished()) {
        step.completion_time = None;
        step.votes = Vec::new();
        step.metrics = Vec::new();
        step.start_time.take_if(|_| has_ended);
    }
}
