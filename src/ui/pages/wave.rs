//! A run's stage instances, with those of a wave taken together.

use maud::{Markup, html};

use crate::api::StageStatus;
use crate::api::dashboard::run_path;
use crate::api::wave::{self, WaveStatus};
use crate::engine::Offer;
use crate::ui::cache::Run;
use crate::ui::paths;
use crate::ui::view::View;
use crate::ui::widgets::{badge, icon, message, took};

impl View {
    pub fn stage_cards(&self, run: &Run, offers: &[Offer]) -> Markup {
        html! {
            @for wave in wave::waves(&run.status.stages) {
                @if wave.is_summarized() { (self.wave_card(run, wave)) }
                @for own in self.opened(wave) { (self.stage_card(run, own, offers)) }
            }
        }
    }

    /// The instances that get a card. One can be asked for by name.
    fn opened<'a>(&self, wave: WaveStatus<'a>) -> Vec<&'a StageStatus> {
        let mut all = wave.shown();
        all.retain(|own| !wave.is_summarized() || own.phase.is_active() || own.phase.is_failure());
        let asked = wave.instances.iter().find(|own| own.name == self.form.text(paths::INSTANCE));
        all.splice(..0, asked.filter(|asked| all.iter().all(|own| own.name != asked.name)));
        all
    }

    fn wave_card(&self, run: &Run, wave: WaveStatus) -> Markup {
        let (first, (start, end)) = (&wave.instances[0], wave.times());
        let (project, name, anchor) = (&run.info.project, &run.info.name, paths::wave_anchor(first));
        let is_listed = self.form.text("wave") == anchor || wave.shown().len() == wave.instances.len();
        html! {
            section.card.wave id=(anchor) {
                div.title { h2 { (wave.title()) } (badge(wave.phase())) span.dim { (took(start, end)) } }
                p.message {
                    (wave.tally())
                    @if !is_listed { " · " a href={ (paths::with_query(&run_path(project, name), &[("wave", &anchor)])) "#" (anchor) } { "List all" } }
                }
                @if is_listed {
                    ol.steps { @for own in wave.instances { li { div.step {
                        span { (icon(&own.name, own.phase)) a.name href=(paths::instance(project, name, &own.name)) { (own.name) } }
                        span.message { (message(&own.message)) }
                        span.dim { (took(own.start_time, own.completion_time)) }
                    } } } }
                }
            }
        }
    }
}
