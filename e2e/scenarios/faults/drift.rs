//! Someone deletes or edits what a run works with. It recovers, or ends and says why.

use crate::support::*;

const HISTORY: &str = "reins.dev/stores=history";

type Meddle = fn(&Namespace);

fn edit_image(target: &Namespace, name: &str) {
    target.kubectl(&["set", "image", &format!("deployment/{name}"), "web=busybox:1.37"]);
}

fn empty(target: &Namespace, name: &str) {
    target.patch("Deployment", name, json!({"spec": {"replicas": 0}}));
}

#[test]
fn a_canary_that_was_deleted_or_edited_does_not_count_as_passed() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    let dropped = json!({"canaryDelete": {}});
    let cases: [(Meddle, &Value, &str); 4] = [
        (|target| target.delete("Deployment", "web-canary"), &rolling(), "someone deleted it"),
        (|target| target.delete("Deployment", "web-canary"), &dropped, "someone deleted it"),
        (|target| edit_image(target, "web-canary"), &rolling(), "someone changed its image"),
        (|target| empty(target, "web-canary"), &rolling(), "someone scaled it to zero"),
    ];
    for (meddle, next, words) in cases {
        s.steps(json!([{"scale": {"workload": "Deployment/web", "count": 0}}, canary(), pause("baked"), next]));
        let run = s.deploy(&[idle("2")]);
        run.waits_at("dev/baked", "WaitingForStart");
        meddle(&s.target);
        // Refused if the health watch has ended the stage by now.
        s.runner().submit(&run, order("Start", "dev/baked")).unwrap();
        run.reports("RolledBack", "RolloutFailed", &["Deployment/web-canary", words]);
        assert_eq!((s.target.version(), s.target.inventory()), ("1".into(), vec!["Deployment/web".to_owned()]));
    }
}

#[test]
fn a_deployment_that_is_deleted_or_edited_during_its_rollout_is_no_success() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    s.target.apply(&autoscaler());
    let without_gate: Meddle = |target| {
        let pod = web("1")["spec"]["template"]["spec"].take().with("/readinessGates", Value::Null);
        target.patch("Deployment", "web", json!({"spec": {"template": {"spec": pod}}}));
    };
    let cases: [(Meddle, &str); 4] = [
        (|target| target.delete("Deployment", "web"), "someone deleted it"),
        (|target| edit_image(target, "web"), "someone changed its image"),
        (|target| empty(target, "web"), "someone scaled it to zero"),
        (without_gate, "someone changed its pod template"),
    ];
    for (meddle, words) in cases {
        let run = s.deploy(&[gated(web("2"))]);
        run.says_while_running("pods updated");
        meddle(&s.target);
        run.reports("RolledBack", "RolloutFailed", &["Deployment/web", words]);
        assert_eq!(s.target.version(), "1");
        empty(&s.target, "web");
    }
}

#[test]
fn a_restart_during_a_rollout_does_not_fail_it() {
    let s = Scenario::new();
    let run = s.deploy(&[gated(web("1"))]);
    run.says_while_running("pods updated");
    let labels = json!({"labels": {"restarted": "yes"}});
    s.target.patch("Deployment", "web", json!({"spec": {"template": {"metadata": labels}}}));
    s.target.open_gate("restarted=yes");
    run.succeeds();
}

#[test]
fn a_stable_deployment_that_is_deleted_beside_its_canary_is_made_again() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    s.steps(json!([canary(), pause("baked"), rolling()]));
    let run = s.deploy(&[idle("2")]);
    s.during(&run, "dev/baked", || s.target.delete("Deployment", "web"));
    run.succeeds();
    assert_eq!((s.target.version(), s.target.inventory()), ("2".into(), vec!["Deployment/web".to_owned()]));
}

/// Version 1 behind a route that is not among the manifests, so that no apply puts it right by chance.
fn behind_a_route() -> Scenario {
    let s = Scenario::new();
    install_routers();
    s.let_manage("networking.istio.io", "virtualservices");
    for object in [web_service(), virtual_service()] {
        s.target.apply(&object);
    }
    s.deploy(&[web("1")]).succeeds();
    s
}

/// A run of `version` that waits with half of the requests shifted.
fn shifted<'a>(s: &'a Scenario, version: &str) -> Run<'a> {
    s.steps(json!([canary(), shift(50), pause("baked"), rolling()]));
    s.service(manifests(&[web(version)]).with("/traffic", meshed()));
    let run = s.start();
    run.waits_at("dev/baked", "WaitingForStart");
    run
}

#[track_caller]
fn assert_only_runs(s: &Scenario, version: &str) {
    assert_eq!(s.target.version(), version);
    assert_eq!(s.target.inventory(), ["Deployment/web", "Service/web"]);
    assert_eq!(s.target.get("VirtualService", "web")["spec"], virtual_service()["spec"]);
    assert_eq!(s.target.get("Service", "web")["spec"]["selector"], json!({"app": "web"}));
}

fn delete_secrets(namespace: &Namespace, selector: &str) {
    namespace.kubectl(&["delete", "secret", "--selector", selector]);
}

#[test]
fn a_canary_whose_history_is_deleted_is_still_promoted_or_undone_whole() {
    let s = behind_a_route();
    let run = shifted(&s, "2");
    s.during(&run, "dev/baked", || delete_secrets(&s.target, HISTORY));
    run.succeeds();
    assert_only_runs(&s, "2");

    let run = shifted(&s, "3");
    delete_secrets(&s.target, HISTORY);
    s.runner().does(&run, "Cancel", "");
    run.reaches("Cancelled");
    assert_only_runs(&s, "2");
}

#[test]
fn a_damaged_history_ends_the_run_and_its_remedy_lets_the_next_one_clean_up() {
    let s = behind_a_route();
    let run = shifted(&s, "2");
    let history = s.target.list("Secret", HISTORY).remove(0);
    s.during(&run, "dev/baked", || {
        _ = s.target.patch("Secret", history.name(), json!({"data": {"content": "b29wcw=="}}))
    });
    run.reports("Failed", "HistoryLost", &["is damaged", "delete secret"]);

    delete_secrets(&s.target, HISTORY);
    s.steps(json!([canary(), pause("baked"), rolling()]));
    let run = s.start();
    s.during(&run, "dev/baked", || {
        assert_eq!(s.target.get("VirtualService", "web")["spec"], virtual_service()["spec"])
    });
    run.succeeds();
    assert_only_runs(&s, "2");
}

#[test]
fn a_rollback_does_not_claim_what_a_deleted_history_cannot_tell() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    let scale = json!({"scale": {"workload": "Deployment/web", "count": 0}});
    let (delete, fails) =
        (json!({"delete": {"resources": ["ConfigMap/old"]}}), json!({"restart": {"workload": "Deployment/absent"}}));
    s.target.apply(&page("old", "1"));
    s.steps(json!([delete, rolling(), pause("live"), scale, fails]));
    let run = s.deploy(&[idle("2")]);
    s.during(&run, "dev/live", || delete_secrets(&s.target, HISTORY));
    run.says("Failed", &["the rollback failed", "history"]);
}

#[test]
fn a_stage_does_not_succeed_once_a_deleted_history_hides_what_to_watch() {
    let s = Scenario::new();
    let patch = json!({"patch": {"workload": "Deployment/web", "patch": {"spec": {"minReadySeconds": 1}}}});
    let cases = [
        vec![rolling()],
        vec![patch],
        vec![json!({"apply": {"paths": ["web.yaml"]}})],
        vec![rolling(), json!({"delete": {"resources": ["ConfigMap/spare"]}})],
        vec![rolling(), json!({"delete": {"resources": ["ConfigMap/spare"], "deleteNamespace": true}})],
        vec![json!({"rollingRollback": {"toRevision": 1}})],
    ];
    s.service(json!({"manifests": {"inline": {"web.yaml": text_of(&[idle("1"), config_map("spare", json!({}))])}}}));
    for steps in cases {
        s.steps(json!([rolling()]));
        s.start().succeeds();
        s.steps(json!([steps, vec![pause("live")]].concat()));
        let run = s.start();
        s.during(&run, "dev/live", || {
            s.operator.kill();
            delete_secrets(&s.target, HISTORY);
            s.target.delete("Deployment", "web");
            s.operator.restart();
        });
        run.reports("Failed", "HistoryLost", &["health is unknown", "run again"]);
    }
}

#[test]
fn a_history_that_is_deleted_between_a_read_and_a_write_is_begun_anew() {
    let s = Scenario::new();
    let proxy = s.operator.behind_proxy();
    s.deploy(&[idle("1")]).succeeds();
    s.deploy(&[idle("2")]).succeeds();
    proxy.delete_before_write("/secrets/reins-history-");
    let ended = s.deploy(&[idle("3")]).succeeds();
    assert_eq!(ended.part("dev/rollingDeploy")["outputs"]["revision"], "1");
    assert_eq!(s.target.version(), "3");
}

#[test]
fn a_deployment_with_a_track_of_its_own_is_not_taken_for_a_stray_canary() {
    let s = Scenario::new();
    let track = |at| format!("/spec/{at}/harness.io~1track");
    let own = idle("1").with("/metadata/name", "web-canary").with(&track("selector/matchLabels"), "canary");
    let release = [idle("1"), own.with(&track("template/metadata/labels"), "canary")];
    s.deploy(&release).succeeds();
    delete_secrets(&s.target, HISTORY);
    s.deploy(&release).succeeds();
    assert_eq!(s.target.inventory(), ["Deployment/web", "Deployment/web-canary"]);
}

#[test]
fn a_run_whose_plan_is_deleted_or_replaced_goes_on_or_is_undone_whole() {
    let s = behind_a_route();
    let run = shifted(&s, "2");
    s.during(&run, "dev/baked", || delete_secrets(&s.project, "reins.dev/stores=plan"));
    run.succeeds();
    assert_only_runs(&s, "2");

    let run = shifted(&s, "3");
    s.operator.kill();
    let plan = s.project.list("Secret", "reins.dev/stores=plan").remove(0);
    s.project.delete("Secret", plan.name());
    s.project.apply(&secret(plan.name(), json!({"content": "another plan"})));
    s.operator.start();
    run.reports("RolledBack", "PlanLost", &["was changed"]);
    assert_only_runs(&s, "2");
}
