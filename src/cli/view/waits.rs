//! What a run waits for that a person can give, and the command for each.

use crate::api::{Action, Phase, Reason, RunStatus, wave};
use crate::cli::session::quote;
use heck::ToKebabCase;

const SHOWN_WAITS: usize = 20;

#[derive(Debug, PartialEq)]
pub struct Wait {
    /// Any of them ends it. None at all leaves it to `child`.
    pub actions: &'static [Action],
    /// Empty for the whole run.
    pub target: String,
    child: Option<String>,
}

fn actions(reason: Option<Reason>) -> &'static [Action] {
    match reason {
        Some(Reason::WaitingForApproval) => &[Action::Approve, Action::Reject],
        Some(Reason::WaitingForStart) => &[Action::Start],
        Some(Reason::Scheduled) => &[Action::Start, Action::Unschedule],
        Some(Reason::Frozen) => &[Action::BypassFreeze],
        _ => &[],
    }
}

pub fn waits(status: &RunStatus) -> Vec<Wait> {
    let mut all = Vec::new();
    let mut add = |actions: &'static [Action], target: String, child: Option<&str>| {
        let target = if actions == [Action::BypassFreeze] { String::new() } else { target };
        let wait = Wait { actions, target, child: child.map(str::to_owned) };
        if (!actions.is_empty() || child.is_some()) && !all.contains(&wait) {
            all.push(wait);
        }
    };
    if !status.paused_by.is_empty() && !status.phase.is_finished() {
        add(&[Action::Resume], String::new(), None);
    }
    let mut gates = std::collections::BTreeSet::new();
    for stage in status.stages.iter().filter(|stage| stage.phase.is_active()) {
        let steps =
            Vec::from_iter(stage.steps.iter().chain(&stage.rollback_steps).filter(|step| step.phase == Phase::Waiting));
        // One approval covers all of a stage's instances in an Environment.
        let is_gate = stage.reason == Some(Reason::WaitingForApproval);
        if stage.phase == Phase::Waiting
            && steps.is_empty()
            && (!is_gate || gates.insert((&stage.stage, &stage.environment)))
        {
            add(actions(stage.reason), if is_gate { &stage.name } else { stage.answered_as() }.to_owned(), None);
        }
        for step in steps {
            let after_failure = &[Action::Retry, Action::MarkAsSuccess, Action::Ignore, Action::Rollback];
            let child =
                Some(&*step.details.run).filter(|run| !run.is_empty() && step.reason == Some(Reason::WaitingForChild));
            let actions = if step.on_timeout.is_some() { after_failure } else { actions(step.reason) };
            let name = if step.on_timeout.is_some() { &stage.name } else { stage.answered_as() };
            add(actions, format!("{name}/{}", step.name), child);
        }
    }
    all
}

/// `program` is the start of each, with its flags.
pub fn commands(program: &str, run: &str, status: &RunStatus) -> Vec<String> {
    let of_wait = |Wait { actions, target, child }: Wait| {
        let each = actions.iter().map(|action| {
            let reason = if *action == Action::BypassFreeze { "--reason WHY" } else { "" };
            let (subcommand, target) = (format!("{action:?}").to_kebab_case(), quote(&target));
            format!("{program} {subcommand} {run} {target}{reason}").trim_end().to_owned()
        });
        Vec::from_iter(each.chain(child.map(|child| format!("{program} get {}", crate::cli::session::quote(&child)))))
    };
    let mut all = Vec::from_iter(waits(status).into_iter().take(SHOWN_WAITS).flat_map(of_wait));
    let stages = status.stages.chunk_by(|one, next| one.stage == next.stage).filter(|_| status.phase == Phase::Failed);
    if let Some(fleet) = stages.filter(|own| own[0].wave > 0).find(|own| wave::is_split(own)) {
        all.extend([format!("{program} retry {run}"), format!("{program} rollback {run} {}", fleet[0].stage)]);
    }
    all
}
