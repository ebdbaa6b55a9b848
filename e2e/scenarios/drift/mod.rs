//! What happens to a deployment target between runs.

mod blind;
mod correct;
mod quiet;
mod report;

use crate::support::*;

fn record(s: &Scenario) -> Value {
    s.project.list("DeploymentRecord", "reins.dev/service=web").remove(0)
}

fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    object.items("/status/conditions").iter().find(|own| own["type"] == kind).unwrap_or(&Value::Null)
}

/// Waits until a condition of the current revision has this reason, and gives its message.
#[track_caller]
fn reaches(s: &Scenario, kind: &str, reason: &str) -> String {
    let reached =
        wait(s, &format!("{kind} for the reason {reason}"), |record| condition(record, kind)["reason"] == reason);
    condition(&reached, kind).text("/message").to_owned()
}

#[track_caller]
fn wait(s: &Scenario, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
    let is_current = |record: &Value| record.at("/status/drift/revision") == record.at("/status/revision");
    s.project.wait("DeploymentRecord", record(s).name(), what, |record| is_current(record) && holds(record))
}

/// Each as its object, its field and why it is not corrected.
fn differences(record: &Value) -> Vec<String> {
    let words =
        |own: &Value| Vec::from_iter(["/object", "/field", "/notCorrected"].map(|key| own.text(key).to_owned()));
    let line = |own| words(own).into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    record.items("/status/drift/differences").iter().map(line).collect()
}

#[track_caller]
fn differs_in(s: &Scenario, expected: &[&str]) -> Value {
    let mut last = Vec::new();
    eventually(&format!("the differences {expected:?}"), || {
        let record = record(s);
        if differences(&record) != std::mem::replace(&mut last, differences(&record)) {
            eprintln!("differences: {last:?}");
        }
        (last == expected).then_some(record)
    })
}

/// A ConfigMap for [`assert_only`].
fn marker() -> Value {
    config_map("marker", json!({"text": "deployed"}))
}

/// Edits the marker, so that a check which is newer than all before shows, and asserts that it finds only these too.
#[track_caller]
fn assert_only(s: &Scenario, expected: &[&str]) {
    let is_marker = |line: &String| line.starts_with("ConfigMap/marker");
    s.target.patch("ConfigMap", "marker", json!({"data": {"text": "edited"}}));
    let mut found = differences(&wait(s, "the marker's edit", |record| differences(record).iter().any(is_marker)));
    found.retain(|line| !is_marker(line));
    assert_eq!(found, expected);
    s.target.patch("ConfigMap", "marker", json!({"data": {"text": "deployed"}}));
    differs_in(s, expected);
}

fn kubectl(s: &Scenario, line: &str) {
    s.target.kubectl(&Vec::from_iter(line.split(' ')));
}

/// The reasons and notes of the record's Events.
fn events(s: &Scenario) -> Vec<String> {
    let all = s.project.list("Event", "").into_iter().filter(|own| own["involvedObject"]["kind"] == "DeploymentRecord");
    all.map(|own| format!("{}: {}", own.text("/reason"), own.text("/message"))).collect()
}

#[track_caller]
fn has_event(s: &Scenario, start: &str) {
    eventually(&format!("the Event {start}"), || events(s).iter().any(|line| line.starts_with(start)).then_some(()));
}

/// Has the Environment notify a new server.
fn listen(s: &Scenario) -> Server {
    let server = Server::start();
    s.connector("hook", "Http", &server.url("/events"), json!({"token": "dunlin-marble-7730"}));
    s.amend("Environment", "dev", json!({"notifications": [{"connectorRef": {"name": "hook"}}]}));
    server
}

/// Waits until the server has had as many messages, and asserts their events.
#[track_caller]
fn was_told(server: &Server, expected: &[&str]) -> Vec<Value> {
    let bodies = eventually(&format!("the messages {expected:?}"), || {
        let posts = server.calls().into_iter().filter(|call| call.method == "POST");
        Some(Vec::from_iter(posts.map(|call| call.body.parse::<Value>().unwrap())))
            .filter(|all| all.len() >= expected.len())
    });
    assert_eq!(Vec::from_iter(bodies.iter().map(|body| body.text("/event"))), expected, "{bodies:#?}");
    bodies
}
