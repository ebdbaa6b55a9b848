//! The four figures of delivery, from the runs that the cluster still has.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};

use super::Dashboard;
use super::form::Form;
use super::page::{Page, headings};
use crate::api::{Time, format};
use crate::engine::delivery::{Outcome, outcomes};

const DAYS: [usize; 3] = [7, 30, 90];
const NONE: &str = "–";
const FIGURES: [(&str, &str); 4] = [
    (
        "Deployment frequency",
        "Deployments that succeeded, a day. A deployment is a stage instance that has changed its target.",
    ),
    (
        "Lead time",
        "The median time from creating the Release, or else the outermost run, until a deployment succeeded. Time before that, as in a build, is not known.",
    ),
    (
        "Change failure rate",
        "Deployments that failed, or were rolled back later, of all that succeeded or failed. Cancelled ones do not count.",
    ),
    (
        "Time to restore",
        "The median time from the start of a deployment until its rollback ended. A failure that was not rolled back has none.",
    ),
];

#[derive(Default)]
struct Tally {
    lead_times: Vec<SignedDuration>,
    failed: usize,
    undone: usize,
    restore_times: Vec<SignedDuration>,
}

fn median(times: &[SignedDuration]) -> String {
    let mut sorted = times.to_vec();
    sorted.sort();
    let middle = sorted.get(times.len() / 2).map(|upper| (*upper + sorted[(times.len() - 1) / 2]) / 2);
    middle.map_or(NONE.to_owned(), format::span)
}

impl Tally {
    fn add(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Succeeded { lead_time } => self.lead_times.push(lead_time),
            Outcome::Failed => self.failed += 1,
            Outcome::Undone => self.undone += 1,
            Outcome::Restored { after } => self.restore_times.push(after),
        }
    }

    /// In the order of [`FIGURES`].
    fn figures(&self, days: usize) -> [String; 4] {
        let (succeeded, all) = (self.lead_times.len(), self.lead_times.len() + self.failed);
        // What was undone may have been deployed before the period.
        let share = (self.failed + self.undone).min(all) as f64 / all as f64;
        let rate = if all == 0 { NONE.to_owned() } else { format!("{:.1}%", 100.0 * share) };
        [
            format!("{:.2} a day", succeeded as f64 / days as f64),
            median(&self.lead_times),
            rate,
            median(&self.restore_times),
        ]
    }
}

impl Dashboard {
    pub(super) fn delivery_page(&self, filter: &Form) -> Page {
        let days = DAYS.into_iter().find(|days| *days == filter.number("days")).unwrap_or(DAYS[1]);
        let (now, runs) = (Timestamp::now(), self.live.runs.all());
        let since = Time::after(now, -SignedDuration::from_hours(24 * days as i64));
        let (mut whole, mut each, mut by_day) =
            (Tally::default(), BTreeMap::<String, Tally>::new(), vec![[0; 2]; days]);
        let stages = || runs.iter().flat_map(|run| run.status.stages.iter().map(move |stage| (run, stage)));
        for (run, stage) in stages().filter(|(_, stage)| {
            filter.admits("environment", &stage.environment) && filter.admits("service", &stage.service)
        }) {
            for (outcome, time) in outcomes(&run.info, &run.status, stage).into_iter().filter(|(_, time)| *time > since)
            {
                whole.add(outcome);
                each.entry(self.qualified(&run.info.project, &stage.environment)).or_default().add(outcome);
                let day = &mut by_day[((time.duration_since(since).as_hours() / 24) as usize).min(days - 1)];
                match outcome {
                    Outcome::Succeeded { .. } => day[0] += 1,
                    Outcome::Failed => day[1] += 1,
                    _ => {}
                }
            }
        }
        let body = html! {
            h1 { "Delivery" }
            form.filters {
                label { "Period" select name="days" { @for own in DAYS { option value=(own) selected[own == days] { "The last " (own) " days" } } } }
                (filter.select("Environment", "environment", BTreeSet::from_iter(stages().map(|(_, stage)| stage.environment.as_str()))))
                (filter.select("Service", "service", BTreeSet::from_iter(stages().map(|(_, stage)| stage.service.as_str()))))
                button { "Show" }
            }
            div.figures { @for ((name, definition), value) in FIGURES.into_iter().zip(whole.figures(days)) {
                section.card { h2 { (name) } p.figure { (value) } p.dim { (definition) } }
            } }
            @if each.is_empty() {
                p.empty { "No deployment in this period." }
            } @else {
                (bars(&by_day))
                div.scroll { table {
                    (headings(&[&["Environment", "Succeeded", "Failed", "Rolled back later"][..], &FIGURES.map(|(name, _)| name)].concat()))
                    tbody { @for (name, tally) in &each { tr {
                        th scope="row" { (name) } td { (tally.lead_times.len()) } td { (tally.failed) } td { (tally.undone) }
                        @for value in tally.figures(days) { td { (value) } }
                    } } }
                } }
            }
            p.dim { "Deleted runs are not counted, and of a stage that was retried in its run only the last attempt is. The operator's metrics count both." }
        };
        Page::new("Delivery", "Delivery", body)
    }
}

/// Of each day, oldest first: how many succeeded, and how many failed.
fn bars(days: &[[usize; 2]]) -> Markup {
    let most = days.iter().map(|[good, bad]| good + bad).max().unwrap_or_default().max(1);
    let height = |count: usize| 100.0 * count as f64 / most as f64;
    html! {
        section.card {
            div.title { h2 { "Deployments by day" } span.badge.good { "succeeded" } span.badge.bad { "failed" } span.dim { "at most " (most) } }
            svg.bars viewBox=(format!("0 0 {} 100", days.len() * 10)) preserveAspectRatio="none" role="img" aria-label="Deployments by day" {
                @for (day, [good, bad]) in days.iter().enumerate().filter(|(_, counts)| **counts != [0, 0]) { g {
                    title { (days.len() - 1 - day) " days ago: " (good) " succeeded, " (bad) " failed" }
                    rect.good x=(day * 10 + 1) width="8" y=(100.0 - height(*good)) height=(height(*good)) {}
                    rect.bad x=(day * 10 + 1) width="8" y=(100.0 - height(good + bad)) height=(height(*bad)) {}
                } }
            }
            div.ends.dim { span { (days.len()) " days ago" } span { "now" } }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_figures_follow_their_definitions() {
        let (mut tally, minutes) = (Tally::default(), SignedDuration::from_mins);
        assert_eq!(tally.figures(7), ["0.00 a day", NONE, NONE, NONE]);
        [1, 50, 3, 5].into_iter().for_each(|lead| tally.add(Outcome::Succeeded { lead_time: minutes(lead) }));
        [Outcome::Failed, Outcome::Undone, Outcome::Restored { after: minutes(2) }]
            .into_iter()
            .for_each(|one| tally.add(one));
        assert_eq!(tally.figures(8), ["0.50 a day", "4m", "40.0%", "2m"]);
    }
}
