//! Keeps a disruption budget from counting pods that take no requests, which would let those that do be evicted.

use serde_json::{Value, json};

use super::canary::{BASELINE, CANARY};
use super::track::SELECTS;
use super::{Object, selectors};
use crate::api::labels::{COLOR, NARROWED, TRACK};

pub const BUDGETS: (&str, &str) = ("policy/v1", "PodDisruptionBudget");
const EXPRESSIONS: &str = "/spec/selector/matchExpressions";

pub fn is_budget(object: &Object) -> bool {
    object.id().is("policy", BUDGETS.1)
}

/// Whether it counts pods with these labels, which are a canary's or a color's, together with others.
pub fn mixes(budget: &Object, newcomers: &Value) -> bool {
    let mut others = Object(newcomers.clone());
    others.remove("", COLOR);
    others.set("", TRACK, "stable");
    is_budget(budget) && selectors::is_selected_by(budget, newcomers) && selectors::is_selected_by(budget, &others.0)
}

/// Without the color of `newcomers`, or else without canaries.
pub fn narrowed(budget: &Object, newcomers: Option<&Value>) -> Object {
    let (key, values) = match newcomers.and_then(|labels| labels.get(COLOR)) {
        Some(color) => (COLOR, json!([color])),
        None => (TRACK, json!([CANARY, BASELINE])),
    };
    with_exclusion(budget, json!({"key": key, "operator": "NotIn", "values": values}))
}

fn with_exclusion(budget: &Object, exclusion: Value) -> Object {
    let mut budget = widened(budget);
    budget.set_annotation(NARROWED, exclusion["key"].clone());
    budget.set(SELECTS, "matchExpressions", [budget.items(EXPRESSIONS), &[exclusion]].concat());
    budget
}

/// The expression that [`narrowed`] has added.
fn exclusion(budget: &Object) -> Option<&Value> {
    let key = budget.annotation(NARROWED)?;
    budget.items(EXPRESSIONS).last().filter(|last| last["key"] == key && last["operator"] == "NotIn")
}

pub fn widened(narrowed: &Object) -> Object {
    let mut budget = narrowed.clone();
    budget.remove_annotation(NARROWED);
    match narrowed.items(EXPRESSIONS).split_last().filter(|_| exclusion(narrowed).is_some()) {
        Some((_, [])) => drop(budget.remove(SELECTS, "matchExpressions")),
        Some((_, own)) => budget.set(SELECTS, "matchExpressions", own),
        None => {}
    }
    budget
}

/// Applying a narrowed budget must not let the new version in.
pub fn keep_narrowed(budget: &mut Object, live: &Object) {
    if let Some(exclusion) = exclusion(live) {
        *budget = with_exclusion(budget, exclusion.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrowed_budget_counts_only_the_old_pods_and_is_put_back_as_written() {
        for selector in ["matchLabels: {app: a}", "matchExpressions: [{key: app, operator: Exists}]"] {
            let written = Object::from_yaml(&format!(
                "{{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {{annotations: {{}}}}, spec: {{selector: {{{selector}}}}}}}"
            ));
            for newcomers in [json!({"app": "a", TRACK: CANARY}), json!({"app": "a", COLOR: "blue"})] {
                let live = narrowed(&written, Some(&newcomers));
                assert!(mixes(&written, &newcomers) && !mixes(&live, &newcomers));
                assert!(selectors::is_selected_by(&live, &json!({"app": "a"})));
                let mut applied = written.clone();
                keep_narrowed(&mut applied, &live);
                assert_eq!((&applied, &widened(&live)), (&live, &written));
            }
        }
    }
}
