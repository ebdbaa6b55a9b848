//! `blueGreenScaleDown`: takes the pods of what the primary Service does not select.

use serde::{Deserialize, Serialize};

use crate::api::{self, BlueGreenScaleDown, Problem, Reason};
use crate::deploy::edit::{self, Edit};
use crate::deploy::{DeployContext, Poll, Progress, Step, change, colors, ready, traffic};
use crate::error::{Failure, Result};
use crate::plan;
use crate::target::Item;
use crate::workload::color::Color;
use crate::workload::history::History;
use crate::workload::track::POD_LABELS;
use crate::workload::{Object, services};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    recorded: bool,
}

#[derive(Default)]
struct Survey {
    serving: Vec<Object>,
    /// What has served before.
    old: Vec<Item>,
    /// A color that was never swapped in.
    staged: Vec<Item>,
}

async fn survey(cx: &mut DeployContext, history: &History) -> Result<Survey> {
    let none = || Problem::new(cx.field_path(), "the Service has no colors here; run blueGreenDeploy first");
    let sides = history.sides().ok_or_else(none)?;
    let refuse = |why: String| Failure::new(Reason::RolloutFailed, format!("nothing is scaled down: {why}"));
    if let Some(id) = history.traffic.shifted.first() {
        return Err(refuse(format!("{id} is shifted to the new color; swap first")));
    }
    let primary = cx.target().await?.get(&sides.primary).await?;
    let primary = primary.ok_or_else(|| refuse(format!("{} is gone; deploy again", sides.primary)))?;
    let mut survey = Survey::default();
    for color in [None, Some(Color::Blue), Some(Color::Green)] {
        let items = colors::side(cx, history, sides, color).await?;
        let is_selected = |item: &Item| services::selects(&primary, item.object.at(POD_LABELS));
        if color == Color::selected_by(&primary) || items.iter().any(is_selected) {
            survey.serving.extend(items.into_iter().map(|item| item.object));
        } else if history.staged.is_some() && color == Some(sides.color) {
            survey.staged = items;
        } else {
            survey.old.extend(items);
        }
    }
    Ok(survey)
}

fn has_pods(item: &&Item) -> bool {
    item.id().is_workload() && item.object.replicas() > 0
}

impl BlueGreenScaleDown {
    async fn check(&self, cx: &mut DeployContext, history: &History, survey: &Survey) -> Poll<State> {
        let companions = Vec::from_iter(survey.old.iter().filter(|item| !item.id().is_workload()).cloned());
        if survey.old.iter().any(|item| has_pods(&item)) {
            let drain = cx.evaluate(|_, evaluator| plan::drain(evaluator, &cx.field_path(), self))?;
            // The old pods are the way back, so they stay while the new ones fail.
            let unsteady = edit::wait_for(cx, &survey.serving, false).await?;
            ready!(Progress::sooner(unsteady, traffic::until_drained(history, drain)));
        } else if companions.is_empty() && survey.staged.is_empty() {
            return Ok(Progress::done("nothing to scale down"));
        }
        cx.target().await?.check_deletion_rights(&companions).await?;
        edit::record(cx, &companions, Edit::Delete).await?;
        for item in survey.old.iter().filter(has_pods) {
            edit::record(cx, std::slice::from_ref(item), Edit::Scale(item.object.replicas())).await?;
        }
        Ok(Progress::Save(State { recorded: true }))
    }
}

impl Step for BlueGreenScaleDown {
    type Context = DeployContext;
    type State = State;
    type Memory = ();

    async fn poll(&self, cx: &mut DeployContext, state: &State, _: &mut ()) -> Poll<State> {
        let mut history = change::load_history(cx).await?;
        let survey = survey(cx, &history).await?;
        if !state.recorded {
            return self.check(cx, &history, &survey).await;
        }
        let idle = [&survey.old[..], &survey.staged].concat();
        ready!(colors::retire(cx, &idle).await?);
        if !survey.staged.is_empty() {
            history.unstage();
            traffic::widen(cx, &mut history).await?;
            cx.save(&mut history).await?;
        }
        let names = idle.iter().map(|item| item.id()).filter(|id| id.is_workload()).map(|id| id.to_string());
        Ok(Progress::done(format!("scaled to 0: {}", api::list(names))))
    }
}
