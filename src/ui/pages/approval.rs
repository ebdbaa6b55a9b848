//! What a run waits for the viewer to decide, with all that it takes to decide it on a small screen.

use maud::{Markup, html};

use super::actions;
use super::stage::diff_of;
use crate::api::{StageStatus, format};
use crate::engine::{self, Offer};
use crate::plan::TargetKey;
use crate::ui::cache::{Run, RunRow};
use crate::ui::view::View;
use crate::ui::widgets::{diff, message, moment};

/// One approval may cover hundreds of instances.
const SHOWN_CHANGES: usize = 8;

impl View {
    pub fn awaited(&self, run: &Run, row: &RunRow, offers: &[Offer]) -> Markup {
        let all = Vec::from_iter(offers.iter().filter(|offer| offer.is_awaited));
        html! {
            @for group in all.chunk_by(|one, next| one.target == next.target) {
                @let target = &group[0].target;
                @let found = engine::find_target(&run.status, target);
                section.card.awaited id={ "awaited-" (target) } {
                    div {
                        h2 { (if target.is_empty() { "The run" } else { target }) " waits for you" }
                        p.message { (message(found.map_or(&run.status.message, |(stage, step)| step.map_or(&stage.message, |step| &step.message)))) }
                        @if let Some((stage, step)) = found {
                            @let gate = run.status.approvals.iter().find(|gate| gate.stage == stage.stage && gate.environment == stage.environment);
                            dl {
                                (self.changes(run, stage, step.is_none()))
                                dt { "Started by" } dd { (self.starter(row)) }
                                @if let Some(time) = step.map_or(gate.and_then(|gate| gate.deadline), |step| step.deadline) { dt { "Times out" } dd { (moment(time)) } }
                            }
                            @if let Some(text) = stage.steps.iter().rev().find_map(diff_of) {
                                details { summary { "What changes in the cluster" } (diff(text)) }
                            }
                        }
                    }
                    (actions::answer(run, target, &self.form, group))
                }
            }
        }
    }

    /// What the stage deploys, beside what is live there. A stage that deploys nothing stands for those still to come.
    fn changes(&self, run: &Run, stage: &StageStatus, is_gate: bool) -> Markup {
        let is_covered = |other: &&StageStatus| match (stage.service.is_empty(), is_gate) {
            (true, _) => !other.service.is_empty() && !other.phase.is_finished(),
            (false, true) => other.stage == stage.stage && other.environment == stage.environment,
            (false, false) => other.name == stage.name,
        };
        let covered = Vec::from_iter(run.status.stages.iter().filter(is_covered));
        html! {
            @for own in covered.iter().take(SHOWN_CHANGES) {
                @let name = TargetKey::of_status(&run.info.project, own).record_name();
                @let record = self.cache().records.get(&self.scope, &run.info.project, &name);
                @let live = record.as_ref().and_then(|record| record.status_or_default().current()).map(|live| live.version());
                @let version = format::version(&own.artifacts, &own.chart, &own.commit);
                dt { "Deploys" }
                dd {
                    b { (own.service) } " to " b { (own.environment) } span.dim { "/" (own.infrastructure) }
                    @if !version.is_empty() { div { code.version { (version) } } }
                    @if let Some(live) = live.filter(|live| !live.is_empty()) { small { "Deployed there last: " (live) } }
                }
            }
            @if covered.len() > SHOWN_CHANGES { dt {} dd { "and " (covered.len() - SHOWN_CHANGES) " more, listed below" } }
        }
    }
}
