//! Failure strategies.

use serde_json::{Value, json};

use super::document::Field;
use super::scope::Scope;
use super::values::{self, merged, tidy};
use crate::api::{self, ErrorClass, FailureAction, items};

const DEFAULT: &str = "StageRollback";
/// No step runs on a delegate, so these cannot happen.
const OF_DELEGATES: [&str; 2] = ["DelegateProvisioning", "DelegateRestart"];

pub fn strategies(scope: &mut Scope, list: &Field) -> Vec<Value> {
    let mut all = Vec::new();
    for item in list.items().iter().map(|item| item.get("onFailure")).filter(|item| !item.is_empty()) {
        let named = item.first(&["errors", "error"]).items();
        let (gone, left): (Vec<_>, Vec<_>) = named.iter().partition(|error| OF_DELEGATES.contains(&error.peek()));
        gone.iter().for_each(|error| error.skip());
        if left.is_empty() && !gone.is_empty() {
            item.skip();
            continue;
        }
        let errors = Vec::from_iter(left.into_iter().filter_map(class));
        let strategy = merged(json!({"errors": errors}), action(scope, &item.get("action")));
        if !push(&mut all, strategy) {
            item.note("it names no error that is left to it, and is left out; name one");
        }
    }
    all
}

/// One list that does what a step's and its group's did.
pub fn nearest_first(own: &Value, outer: &Value) -> Vec<Value> {
    let mut all = own.as_array().cloned().unwrap_or_default();
    if !names(&all, &json!("AllErrors")) {
        for strategy in outer.as_array().into_iter().flatten() {
            push(&mut all, strategy.clone());
        }
    }
    all
}

fn names(all: &[Value], class: &Value) -> bool {
    all.iter().filter_map(|strategy| strategy["errors"].as_array()).any(|errors| errors.contains(class))
}

/// Adds it for the errors that no earlier one names, if there are any.
fn push(all: &mut Vec<Value>, mut strategy: Value) -> bool {
    let mut errors = Vec::new();
    for class in items(&strategy["errors"]).iter() {
        errors.extend((!names(all, class) && !errors.contains(class)).then(|| class.clone()));
    }
    let is_needed = !errors.is_empty();
    strategy["errors"] = errors.into();
    all.extend(is_needed.then_some(strategy));
    is_needed
}

fn class(field: &Field) -> Option<Value> {
    match field.text()?.as_str() {
        "AnyOther" => Some("AllErrors".into()),
        name if api::decode::<ErrorClass>("", &name.into()).is_ok() => Some(name.into()),
        name => field.refuse(format!("Reins has no error {name}; check that the other strategies will do")),
    }
}

fn action_name(field: &Field) -> String {
    let name = field.get("type").word();
    if api::decode::<FailureAction>("", &name.as_str().into()).is_ok() {
        return name;
    }
    // Leaving it out would let a laxer strategy further out apply.
    field.give_up(format!("Reins has no action \"{name}\", so it is {DEFAULT}; choose another if that will not do"));
    DEFAULT.to_owned()
}

fn action(scope: &mut Scope, field: &Field) -> Value {
    let (name, spec) = (action_name(field), field.get("spec"));
    let next = spec.get(if name == "Retry" { "onRetryFailure.action" } else { "onTimeout.action" });
    let goes_on = ["Retry", "ManualIntervention"].contains(&name.as_str()) && !next.is_empty();
    let then = goes_on.then(|| action_name(&next)).and_then(|then| match then == "Retry" || then == name {
        true => {
            next.refuse(format!("{then} cannot follow here, so {DEFAULT} does; choose another if that will not do"))
        }
        false => Some(then),
    });
    let details = match name.as_str() {
        "Retry" => {
            let intervals = spec.get("retryIntervals");
            let pauses =
                intervals.at_most(100, intervals.items().iter().filter_map(|item| values::duration(scope, item)));
            let asks = then.as_deref() == Some("ManualIntervention");
            if asks && next.get("spec.onTimeout.action.type").peek() == DEFAULT {
                next.get("spec.onTimeout").skip();
            }
            json!({
                "retryCount": values::count(scope, &spec.get("retryCount"), 1..=100),
                "retryIntervals": pauses,
                "timeout": asks.then(|| values::duration(scope, &next.get("spec.timeout"))),
            })
        }
        "ManualIntervention" => json!({"timeout": values::duration(scope, &spec.get("timeout"))}),
        _ => Value::Null,
    };
    tidy(merged(details, json!({"action": name, "then": then})))
}
