//! What each shipped role allows, and all else that it does not.

use crate::support::*;

const STEERING: [&str; 13] = [
    "Start",
    "Schedule",
    "Unschedule",
    "Defer",
    "Restore",
    "Retry",
    "Rollback",
    "Pause",
    "Resume",
    "Cancel",
    "MarkAsSuccess",
    "Ignore",
    "Comment",
];
const GATES: [&str; 3] = ["Approve", "Reject", "BypassFreeze"];
const KINDS: [&str; 7] = ["rsvc", "Environment", "Pipeline", "Template", "PipelineRun", "RunAction", "RunLog"];
const OTHER_KINDS: [&str; 5] = ["Secret", "ConfigMap", "Pod", "ServiceAccount", "RoleBinding"];

/// RBAC answers before the object is looked up or read, so any other error means that it let the request through.
fn allows(person: &Person, method: &str, kind: &str, rest: &str) -> bool {
    let body = if matches!(method, "GET" | "DELETE") { Value::Null } else { json!({}) };
    !person.request(method, kind, rest, &body).is_err_and(|error| error.contains("is forbidden: User"))
}

#[track_caller]
fn assert_role(role: &str, actions: &[&str], creates: &[&str], edits: &[&str]) {
    let s = Scenario::without_operator();
    let (person, run) = (s.person("pat", role, &[]), s.start());
    for action in STEERING.into_iter().chain(GATES) {
        let spec = order(action, "dev").with("/reason", "why not");
        let spec = if action == "Schedule" { spec.with("/at", "2999-01-01T00:00:00Z") } else { spec };
        let verdict = person.submit(&run, spec);
        assert_eq!(verdict.is_ok(), actions.contains(&action), "{action}: {verdict:?}");
    }
    for kind in KINDS.into_iter().chain(OTHER_KINDS) {
        let cases = [
            ("GET", "", KINDS.contains(&kind)),
            ("GET", "/absent", KINDS.contains(&kind)),
            ("POST", "", creates.contains(&kind) || edits.contains(&kind)),
            ("PUT", "/absent", edits.contains(&kind)),
            ("PATCH", "/absent", edits.contains(&kind)),
            ("DELETE", "/absent", edits.contains(&kind)),
            ("PUT", "/absent/status", false),
            ("PATCH", "/absent/status", false),
        ];
        for (method, rest, allowed) in cases {
            assert_eq!(allows(&person, method, kind, rest), allowed, "{method} {kind}{rest}");
        }
    }
}

#[test]
fn a_viewer_only_looks() {
    assert_role("viewer", &[], &[], &[]);
}

#[test]
fn an_approver_decides_and_changes_nothing_else() {
    assert_role("approver", &["Approve", "Reject", "Comment"], &["RunAction"], &[]);
}

#[test]
fn a_runner_starts_and_steers_but_opens_no_gate() {
    assert_role("runner", &STEERING, &["PipelineRun", "RunAction"], &[]);
}

#[test]
fn an_editor_also_edits_all_but_environments() {
    assert_role("editor", &STEERING, &["PipelineRun", "RunAction"], &["rsvc", "Pipeline", "Template"]);
}
