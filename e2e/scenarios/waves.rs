//! A stage that reaches a fleet in waves.

use crate::support::*;

const EDGE: &str = "edge";

fn in_waves(waves: Value, steps: Value) -> Value {
    let chosen = json!([{"name": "dev", "selector": {"matchLabels": {"ring": EDGE}}}]);
    json!([stage("dev").with("/environments", chosen).with("/waves", waves).with("/steps", steps)])
}

fn labeled(infrastructure: Value, ring: &str) -> Value {
    infrastructure.with("/labels/ring", ring)
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn three_clusters_are_reached_in_waves_and_a_stopped_fleet_is_resumed_or_rolled_back() {
    let s = Scenario::in_sandbox();
    let remotes = [Remote::start(&s), Remote::start(&s)];
    let core = s.infrastructure("dev", "core");
    let mut all = s.project.get("Environment", "dev").items("/spec/infrastructures").to_vec();
    all = vec![labeled(all.remove(0), EDGE), labeled(all.remove(0), "core")];
    for (name, remote) in ["eu", "us"].into_iter().zip(&remotes) {
        s.connector(name, "Kubernetes", "", json!({"value": remote.rancher_kubeconfig()}));
        all.push(labeled(json!({"name": name, "namespace": "shop", "connectorRef": {"name": name}}), EDGE));
    }
    s.amend("Environment", "dev", json!({"infrastructures": all}));
    let versions = || {
        let remote = remotes
            .iter()
            .map(|remote| remote.get("deployment/web").text("/spec/template/metadata/labels/version").to_owned());
        Vec::from_iter([s.target.version()].into_iter().chain(remote)).join(" ")
    };
    s.stages(in_waves(json!([{"count": 1, "bake": "1s"}, {"percentage": 50}]), json!([rolling()])));
    let done = s.deploy(&[idle("1")]).succeeds();
    done.assert_order("dev-main/bake", "dev-eu");
    done.assert_order("dev-eu", "dev-us");
    assert_eq!(versions(), "1 1 1");
    core.assert_empty();

    let check = pause("check").with("/when/condition", r#"<+infra.name> == "eu""#);
    s.stages(in_waves(json!([{"count": 1}, {"percentage": 50}]), json!([rolling(), check])));
    let (stopped, runner) = (s.deploy(&[idle("2")]), s.runner());
    stopped.waits_at("dev-eu/check", "WaitingForStart");
    s.operator.restart();
    assert_eq!(versions(), "2 2 1");
    runner.does(&stopped, "Cancel", "dev-eu/check");
    let ended = stopped.says("Failed", &["1 Succeeded, 1 RolledBack, 1 Skipped", "dev-eu/check"]);
    assert_eq!(ended.stage_phases(), ["dev-main Succeeded", "dev-eu RolledBack", "dev-us Skipped"]);
    assert_eq!(versions(), "2 1 1");
    s.reins(&format!("get {}", stopped.name)).ends(1, &["dev, wave 2 of 3", &format!("retry {}", stopped.name)]);

    let untouched = s.target.fingerprint();
    let resumed = stopped.sequel(&runner.does(&stopped, "Retry", ""));
    s.during(&resumed, "dev-eu/check", || assert_eq!(versions(), "2 2 1"));
    resumed.succeeds();
    assert_eq!((versions(), s.target.fingerprint()), ("2 2 2".into(), untouched));

    resumed.sequel(&runner.does(&resumed, "Rollback", "")).succeeds();
    assert_eq!(versions(), "1 1 1");
    for record in s.project.list("DeploymentRecord", "") {
        let undone = record.items("/status/history").iter().filter(|entry| entry["outcome"] == "Undone");
        assert_eq!(undone.count(), 1, "{record:#}");
    }

    // The stopped run's status still says that the first wave has the new version.
    let again = stopped.sequel(&runner.orders(&stopped, order("Retry", "").with("/confirm", true)));
    s.during(&again, "dev-eu/check", || ());
    again.succeeds();
    assert_eq!(versions(), "2 2 2");
}

#[test]
fn a_target_that_breaks_while_it_bakes_is_rolled_back_and_the_next_wave_never_starts() {
    let s = Scenario::new();
    let next = s.infrastructure("dev", "next");
    let stage = stage("dev").with("/environments/0/infrastructures", json!(["*"]));
    s.stages(json!([stage.with("/waves", json!([{"count": 1, "bake": "1h"}]))]));
    let run = s.deploy(&[breakable(web("1"), "exit 3")]);
    run.says_while_running("dev, wave 1 of 2 (1 target: 1 Running); dev-main/bake: baking 1h");
    s.operator.restart();
    s.target.crash("app=web");
    assert_eq!(
        run.reports("RolledBack", "RolloutFailed", &[]).stage_phases(),
        ["dev-main RolledBack", "dev-next Skipped"]
    );
    assert!(!s.target.has("Deployment", "web"));
    next.assert_empty();
    assert!(run.events().iter().any(|event| event.starts_with("WaveStarted: stage dev, wave 1 of 2")));
}

#[test]
fn a_thousand_instances_fit_in_the_status_and_are_shown_as_waves() {
    let s = Scenario::new();
    let steps = [quick("a"), approval().with("/when/condition", "<+matrix.n> >= 250")];
    let stage = plain("wide", &steps).with("/matrix/axes/n", Vec::from_iter(0..1000));
    s.stages(json!([stage.with("/waves", json!([{"count": 1}, {"percentage": 25}]))]));
    let run = s.start();
    let waiting = run.says("Waiting", &["wide, wave 3 of 3 (750 instances: 750 Waiting)"]);
    assert!(waiting["status"].to_string().len() < 256 << 10);
    assert_eq!(*waiting.part("wide-1"), json!({"name": "wide-1", "stage": "wide", "wave": 2, "phase": "Succeeded"}));

    let shown = s
        .reins(&format!("get {}", run.name))
        .ends(0, &["wide, wave 2 of 3", "249 instances: 249 Succeeded", "wide/gate"]);
    assert!(shown.lines().count() < 50, "{shown}");
    s.reins(&format!("get {} --all-targets", run.name)).ends(0, &["wide-100 ", "wide-999 "]);
    let (dashboard, path) = (Dashboard::start(&s, ""), format!("/runs/{}/{}", s.project.name, run.name));
    let page =
        dashboard.shows(&path, &["wide, wave 2 of 3", "249 instances: 249 Succeeded", "wide/gate waits for you"]);
    assert!(!page.contains("wide-100") && page.len() < 100_000, "{} bytes", page.len());
    dashboard.shows(&format!("{path}?wave=wave-2-wide"), &["wide-100"]);
    assert!(dashboard.page(&format!("{path}?instance=wide-100")).contains("id=\"stage-wide-100\""));

    s.operator.restart();
    s.approver("ann").does(&run, "Approve", "wide/gate");
    assert_eq!(run.succeeds().text("/status/progress"), "2000/2000");
    assert!(run.events().len() < 50);
}

#[test]
fn a_target_that_a_stopped_run_left_changed_goes_back_with_the_rollback_of_its_retry() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    let stage = stage("dev").with("/waves", json!([{"count": 1}])).with("/steps", json!([rolling(), pause("check")]));
    s.stages(json!([on_failure(stage, json!({"action": "MarkAsFailure"}))]));
    let (stopped, runner) = (s.deploy(&[idle("2")]), s.runner());
    stopped.waits_at("dev/check", "WaitingForStart");
    runner.does(&stopped, "Cancel", "dev/check");
    stopped.reaches("Failed");
    let resumed = stopped.sequel(&runner.does(&stopped, "Retry", ""));
    s.during(&resumed, "dev/check", || ());
    resumed.succeeds();
    resumed.sequel(&runner.does(&resumed, "Rollback", "")).succeeds();
    assert_eq!(s.target.version(), "1");
}
