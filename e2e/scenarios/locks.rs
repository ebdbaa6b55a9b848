//! One run at a time on a release.

use crate::support::*;

#[test]
fn runs_take_turns_oldest_first_across_a_restart() {
    let s = Scenario::new();
    s.service(manifests(&[gated(web("<+serviceVariables.version>"))]).with("/variables/version", "<+input>"));
    let versions = ["1", "2", "3", "4"];
    let runs = versions.map(|version| s.start_with(json!({"inputs": {"version": version}})));

    for (turn, version) in versions.into_iter().enumerate() {
        let selector = format!("version={version}");
        s.target.running_pod(&selector);
        if turn == 1 {
            s.operator.restart();
            s.let_operator_catch_up();
        }
        for later in &runs[turn + 1..] {
            later.reports("Waiting", "WaitingForLock", &[]);
        }
        assert_eq!(s.target.version(), version);
        s.target.open_gate(&selector);
        runs[turn].succeeds();
    }
}

#[test]
fn another_release_is_not_held_up() {
    let s = Scenario::new();
    let prod = s.environment("prod");
    s.steps(json!([{"rollingDeploy": {}}, hold()]));
    let holder = s.deploy(&[idle("1")]);
    holder.at_step("hold");

    s.define("Pipeline", "prod", json!({"stages": [stage("prod")]}));
    s.start_with(json!({"pipelineRef": {"name": "prod"}})).succeeds();
    assert_eq!(prod.version(), "1");
    holder.at_step("hold");
}

#[test]
fn an_older_run_does_not_overwrite_what_a_later_one_deployed() {
    let s = Scenario::new();
    let qa = s.environment("qa");
    s.stages(json!([stage("qa"), stage("dev")]));
    let slow = s.deploy(&[gated(web("1"))]);
    slow.at_step("rollingDeploy");

    s.stages(json!([stage("dev")]));
    s.deploy(&[idle("2")]).succeeds();
    qa.open_gate("app=web");

    slow.reports("Cancelled", "Superseded", &[]);
    assert_eq!(s.target.version(), "2");
}

#[test]
fn ten_runs_of_two_pipelines_go_one_at_a_time_and_the_newest_stays() {
    let s = Scenario::without_operator();
    s.service(versioned());
    let stages = json!([stage("dev").with("/steps", json!([rolling(), {"wait": {"duration": "500ms"}}]))]);
    let pipelines = ["web", "hotfix"];
    for name in pipelines {
        s.define("Pipeline", name, json!({"stages": stages}));
    }
    let start = |n: usize| {
        s.start_with(json!({"pipelineRef": {"name": pipelines[n % 2]}, "inputs": {"version": n.to_string()}}))
    };
    let runs: Vec<_> = (1..=10).map(start).collect();
    s.operator.start();
    runs[2].ends();
    s.operator.restart();

    let mut ended: Vec<_> = runs.iter().map(Run::ends).collect();
    assert_eq!(ended[9]["status"]["phase"], "Succeeded");
    assert_eq!(s.target.version(), "10");
    ended.retain(|run| run["status"]["reason"] != "Superseded");
    assert!(ended.iter().all(|run| run["status"]["phase"] == "Succeeded"));
    for pair in ended.windows(2) {
        let (freed, taken) =
            (pair[0].part("dev/wait").time("/completionTime"), pair[1].part("dev/rollingDeploy").time("/startTime"));
        assert!(freed <= taken, "{} began before {} had ended", pair[1].name(), pair[0].name());
    }
}

#[test]
fn a_run_of_another_pipeline_supersedes_too() {
    let s = Scenario::new();
    s.stages(json!([stage("dev").with("/manual", true)]));
    let slow = s.deploy(&[idle("1")]);
    slow.waits_at("dev", "WaitingForStart");

    s.service(manifests(&[idle("2")]));
    s.define("Pipeline", "hotfix", json!({"stages": [stage("dev")]}));
    s.start_with(json!({"pipelineRef": {"name": "hotfix"}})).succeeds();
    s.runner().does(&slow, "Start", "dev");
    slow.reports("Cancelled", "Superseded", &[]);
    assert_eq!(s.target.version(), "2");
}
