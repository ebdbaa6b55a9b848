//! What a run's own spec decides: which stages, and when. Input sets are in `inputs.rs`.

use crate::support::*;

#[test]
fn a_run_picks_stages_only_where_the_pipeline_allows_it() {
    let s = Scenario::new();
    let prod = s.environment("prod");
    s.service(manifests(&[idle("1")]));
    s.stages(json!([stage("dev"), stage("prod")]));
    let only = |stage| s.start_with(json!({"stages": [stage]}));
    only("prod").reports("Failed", "InvalidDefinition", &["allowStageExecutions"]);

    s.amend("Pipeline", "web", json!({"allowStageExecutions": true}));
    only("staging").reports("Failed", "InvalidDefinition", &["staging"]);
    prod.assert_empty();

    let done = only("prod").succeeds();
    assert_eq!(done.stage_phases(), ["dev Skipped", "prod Succeeded"]);
    assert_eq!(done["status"]["type"], "Deployment");
    assert_eq!(prod.version(), "1");
    s.target.assert_empty();
}

#[test]
fn a_scheduled_run_waits_for_its_time_and_holds_up_no_other() {
    let s = Scenario::new();
    s.service(manifests(&[idle("1")]));
    let distant = s.start_with(json!({"startAt": "2999-01-01T00:00:00Z"}));
    distant.reports("Waiting", "Scheduled", &["2999"]);
    s.target.assert_empty();

    let at = in_seconds(3);
    let done = s.start_with(json!({"startAt": at.to_string()})).succeeds();
    assert!(done.part("dev").time("/startTime") >= at);

    s.runner().does(&distant, "Cancel", "");
    distant.reports("Cancelled", "Cancelled", &[]);
    assert_eq!(s.target.version(), "1");
}

#[test]
fn a_scheduled_run_takes_the_definitions_of_its_start() {
    let s = Scenario::new();
    s.service(manifests(&[idle("1")]));
    // On a slow machine the time may come before the edit is in. Then the next try leaves more room.
    for seconds in [3, 15, 60] {
        let at = in_seconds(seconds);
        let run = s.start_with(json!({"startAt": at.to_string()}));
        run.wait("the operator to see it", |run| matches!(run.text("/status/phase"), "Waiting" | "Succeeded"));
        s.service(manifests(&[idle(&format!("edit-{seconds}"))]));
        let in_time = in_seconds(1) < at;
        run.succeeds();
        if in_time {
            return assert_eq!(s.target.version(), format!("edit-{seconds}"));
        }
    }
    panic!("no edit came before its run started");
}
