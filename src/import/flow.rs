//! The fields that stages, groups and steps share: conditions, loops and failure strategies.

use serde_json::{Map, Value, json};

use super::document::Field;
use super::scope::Scope;
use super::values::{self, is_input, tidy};
use super::{failure, hosts};
use crate::expr::input::DECLARATION;

const MAX_REPEATS: i64 = 200;

pub fn convert(scope: &mut Scope, node: &Field) -> Value {
    let strategy = node.get("strategy");
    let is_over_hosts = hosts::kind::around(node).is_some() && hosts::loops::is_loop(&strategy);
    let (matrix, limit) = if is_over_hosts { (None, None) } else { looping(scope, &strategy) };
    tidy(json!({
        "when": when(scope, node),
        "matrix": matrix,
        "maxConcurrency": limit,
        "failureStrategies": failure::strategies(scope, &node.get("failureStrategies")),
    }))
}

fn when(scope: &mut Scope, node: &Field) -> Value {
    let field = node.get("when");
    if is_input(field.peek()) {
        hosts::kind::around(node).inspect(|_| node.note("it now runs for every host; check that"));
        field.give_up("only its condition is an input now, of true or false; set when.status if it needs one");
        return json!({"condition": "<+input>.default(true)"});
    }
    let status = field.first(&["stageStatus", "pipelineStatus"]);
    let status = match status.word().as_str() {
        "" => None,
        "Success" => Some("Success"),
        "Failure" => Some("Failure"),
        "All" => Some("Always"),
        _ => status.refuse("it now runs only after success; set when.status to Failure or Always if it should not"),
    };
    let condition = if field.value.is_object() { field.get("condition") } else { field };
    let condition = values::condition(scope, &condition);
    let unless = values::condition(scope, &node.get("skipCondition")).map(|skip| format!("!({skip})"));
    let condition = both(node, condition.as_deref(), unless.as_deref());
    let on_hosts = hosts::kind::around(node).and_then(|_| hosts::loops::condition(node));
    tidy(json!({"status": status, "condition": both(node, on_hosts.as_deref(), condition.as_deref())}))
}

fn both(node: &Field, one: Option<&str>, other: Option<&str>) -> Option<String> {
    let joined = match (one, other) {
        (Some(one), Some(other)) => format!("({one}) && ({other})"),
        _ => one.or(other)?.to_owned(),
    };
    if joined.contains(DECLARATION) && !is_input(&joined) {
        node.note("an input must be a whole condition; declare a variable with it, and read that");
    }
    Some(joined)
}

/// Gives a step the settings of the group around it.
pub fn inherit(step: &mut Value, group: &Value, node: &Field) {
    let (own, outer) = (&step["when"], &group["when"]);
    let status = match (own["status"].as_str(), outer["status"].as_str()) {
        (Some(own), Some("Failure")) if own != "Failure" => {
            node.note("its steps now all run only after a failure, whatever their own status said; check that");
            Some("Failure")
        }
        (Some(own @ ("Failure" | "Always")), None | Some("Success")) => {
            node.note("a step in it that runs after a failure now does so after one before the group too; check that");
            Some(own)
        }
        (own, outer) => own.or(outer),
    };
    let condition = both(node, outer["condition"].as_str(), own["condition"].as_str());
    let when = tidy(json!({"status": status, "condition": condition}));
    let strategies = failure::nearest_first(&step["failureStrategies"], &group["failureStrategies"]);
    let mut inherited = tidy(json!({"when": when, "failureStrategies": strategies}));
    match (step.get("matrix"), group.get("matrix")) {
        (None, Some(matrix)) => {
            let looping = json!({"matrix": matrix, "maxConcurrency": group["maxConcurrency"]});
            inherited = values::merged(inherited, tidy(looping));
        }
        (Some(_), Some(_)) => node.note("a step in it has a loop too, and keeps only its own; join their axes"),
        _ => {}
    }
    *step = values::merged(step.take(), inherited);
}

fn looping(scope: &mut Scope, strategy: &Field) -> (Option<Value>, Option<Value>) {
    let (matrix, repeat) = (strategy.get("matrix"), strategy.get("repeat"));
    let mut axes = Vec::new();
    let is_axis = |entry: &Field| !["exclude", "maxConcurrency", "nodeName"].contains(&entry.key());
    let named = matrix.entries().into_iter().filter(is_axis).map(|axis| (axis.key().to_owned(), axis));
    for (name, axis) in named.chain([("item".to_owned(), repeat.get("items"))]) {
        let cells = values::texts(scope, &axis, 1000, str::to_owned);
        axes.extend((!cells.is_empty()).then(|| (name, json!(cells))));
    }
    let times = strategy.first(&["repeat.times", "parallelism"]);
    match values::count(scope, &times, 1..=MAX_REPEATS).map(|times| times.as_i64()) {
        Some(Some(times)) => axes.push(("iteration".to_owned(), (0..times).collect())),
        Some(None) => times.note("a run cannot set the number of rounds, so there is one; write a matrix over a list"),
        None => {}
    }
    if axes.is_empty() {
        return (None, None);
    }
    // Reins never starts another round after a failure.
    if strategy.get("onFailure").peek() == "SkipQueued" {
        strategy.get("onFailure").skip();
    }
    let axes = Map::from_iter(strategy.at_most(10, axes));
    let exclude = matrix.get("exclude").items().into_iter().filter_map(|entry| {
        let cell = |field: &Field| Some((field.key().to_owned(), values::text(scope, field)?.into()));
        entry.entries().iter().map(cell).collect::<Option<Map<_, _>>>().filter(|cell| !cell.is_empty())
    });
    let matrix = tidy(json!({"axes": axes, "exclude": Vec::from_iter(exclude)}));
    let limit = strategy.first(&["matrix.maxConcurrency", "repeat.maxConcurrency", "maxConcurrency"]);
    (Some(matrix), values::count(scope, &limit, 1..=1000))
}
