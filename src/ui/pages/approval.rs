//! What a run waits for the viewer to decide, with all that it takes to decide it on a small screen.

use std::sync::Arc;

use maud::{Markup, html};

use super::actions;
use super::stage::diff_of;
use crate::api::{DeploymentRecord, StageStatus};
use crate::engine::{self, Offer};
use crate::plan::TargetKey;
use crate::ui::cache::{Run, RunRow};
use crate::ui::view::View;
use crate::ui::widgets::{diff, message, moment};

/// One approval may cover hundreds of instances.
const SHOWN_CHANGES: usize = 8;
/// Further ones show as these are answered.
const SHOWN_WAITS: usize = 50;

impl View {
    pub fn awaited(&self, run: &Run, row: &RunRow, offers: &[Offer]) -> Markup {
        let all = Vec::from_iter(offers.iter().filter(|offer| offer.is_awaited));
        html! {
            @for group in all.chunk_by(|one, next| one.target == next.target).take(SHOWN_WAITS) {
                @let target = &group[0].target;
                @let found = engine::find_target(&run.status, target);
                section.card.awaited id={ "awaited-" (target) } {
                    div {
                        h2 { (if target.is_empty() { "The run" } else { target }) " waits for you" }
                        p.message { (message(found.map_or(&run.status.message, |(stage, step)| step.map_or(&stage.message, |step| &step.message)))) }
                        @if let Some((stage, step)) = found {
                            @let gate = run.status.approvals.iter().find(|gate| gate.stage == stage.stage && gate.environment == stage.environment);
                            @let covered = covered_by(run, stage, step.is_none());
                            dl {
                                @for own in covered.iter().take(SHOWN_CHANGES) { (self.change(run, own)) }
                                @if covered.len() > SHOWN_CHANGES { dt {} dd { "and " (covered.len() - SHOWN_CHANGES) " more, listed below" } }
                                dt { "Started by" } dd { (self.starter(row)) }
                                @if let Some(time) = step.map_or(gate.and_then(|gate| gate.deadline), |step| step.deadline) { dt { "Times out" } dd { (moment(time)) } }
                            }
                            // An undo still has the steps of what it takes back.
                            @for own in covered.iter().take(SHOWN_CHANGES).filter(|own| !own.unwinding) {
                                @if let Some(text) = own.steps.iter().rev().find_map(diff_of) {
                                    details { summary { "What changes in " @if covered.len() > 1 { (own.name) } @else { "the cluster" } } (diff(text)) }
                                }
                            }
                        }
                    }
                    (actions::answer(run, target, &self.form, group))
                }
            }
        }
    }

    /// What the stage does to its target, beside what was deployed there last.
    fn change(&self, run: &Run, stage: &StageStatus) -> Markup {
        let (project, version) = (&run.info.project, stage.version());
        let record =
            self.cache().records.get(&self.scope, project, &TargetKey::of_status(project, stage).record_name());
        let live = record.as_ref().and_then(|record| record.status_or_default().current()).map(|live| live.version());
        html! {
            dt { @if stage.unwinding { "Takes back" } @else { "Changes" } }
            dd {
                b { (stage.service) } " in " b { (stage.environment) } span.dim { "/" (stage.infrastructure) }
                @if !version.is_empty() { div { code.version { (version) } } }
                @if stage.artifacts.is_empty() && !stage.unwinding { (self.expected_version(run, stage)) }
                @if let Some(images) = record.as_ref().and_then(|record| record.status_or_default().other_images()) {
                    small { "Found there before this run: " (images) }
                } @else if let Some(live) = live.filter(|live| !live.is_empty() && !stage.unwinding) { small { "Deployed there last: " (live) } }
            }
        }
    }

    /// A stage's images are fixed only at its own start or gate.
    fn expected_version(&self, run: &Run, stage: &StageStatus) -> Markup {
        let promoted = run.spec.promote.as_ref().and_then(|order| {
            let is_source = |record: &Arc<DeploymentRecord>| {
                let spec = &record.spec;
                (&spec.service, &spec.environment) == (&order.service, &order.from)
                    && order.from_infrastructure.iter().all(|name| *name == spec.infrastructure)
            };
            let source = self.records_in(&run.info.project).into_iter().find(is_source)?;
            let mut revisions = source.status_or_default().revisions.iter();
            Some((revisions.find(|own| Some(own.revision) == order.revision)?.version(), &order.from))
        });
        let earlier = run.status.stages.iter().rfind(|own| own.service == stage.service && !own.artifacts.is_empty());
        html! {
            @if let Some((version, from)) = promoted { div { code.version { (version) } span.dim { " from " (from) } } }
            @else if let Some(release) = &run.spec.release { div { "Release " code.version { (release.version) } } }
            @else if let Some(own) = earlier { div { span.dim { (own.environment) " has got " } code.version { (own.version()) } } }
        }
    }
}

/// The deploy stages that the answer is for. A stage that deploys nothing stands for those still to come.
fn covered_by<'a>(run: &'a Run, stage: &StageStatus, is_gate: bool) -> Vec<&'a StageStatus> {
    let is_covered = |other: &&StageStatus| match (stage.service.is_empty(), is_gate) {
        (true, _) => !other.service.is_empty() && !other.phase.is_finished(),
        (false, true) => other.stage == stage.stage && other.environment == stage.environment,
        (false, false) => {
            other.answered_as() == stage.answered_as() && other.wave == stage.wave && other.phase.is_active()
        }
    };
    run.status.stages.iter().filter(is_covered).collect()
}
