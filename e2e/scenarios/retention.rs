//! `ttlAfterFinished` and `--keep-finished`. A Trigger's `historyLimit` is with the Triggers.

use crate::support::*;

fn run(name: &str, life: &str) -> Value {
    object("PipelineRun", name, json!({"spec": {"pipelineRef": {"name": "web"}, "ttlAfterFinished": life}}))
}

#[test]
fn a_finished_run_expires_but_not_its_workload_nor_one_that_a_gitops_tool_would_restore() {
    let s = Scenario::new();
    s.service(manifests(&[idle("1")]));
    let kept = [
        run("flux", "0s").labeled("kustomize.toolkit.fluxcd.io/name", "apps"),
        run("argo", "0s").annotated("argocd.argoproj.io/tracking-id", "apps:reins.dev/PipelineRun:a/argo"),
        run("helm", "0s").labeled("app.kubernetes.io/managed-by", "Helm"),
        run("young", "1h"),
    ];
    for resource in &kept {
        s.project.apply(resource);
        s.run_in(&s.project, resource.name()).succeeds();
    }
    s.project.apply(&run("old", "1s"));
    s.project.wait_gone("PipelineRun", "old");
    assert_eq!((s.project.list("PipelineRun", "").len(), s.target.version()), (kept.len(), "1".into()));
    assert_eq!(s.project.get("Environment", "dev").text("/status/deployments/0/service"), "web");
}

#[test]
fn the_time_of_a_deleted_run_does_not_delete_another_of_its_name() {
    let s = Scenario::without_operator();
    let proxy = s.operator.behind_proxy();
    s.stages(json!([plain("a", &[quick("a")])]));
    s.project.apply(&run("same", "1h"));
    let first = s.run_in(&s.project, "same").succeeds();
    s.project.delete("PipelineRun", "same");
    s.project.wait_gone("PipelineRun", "same");
    s.project.apply(&run("same", "1h"));
    let second = s.run_in(&s.project, "same").succeeds();

    // To the operator, the first one's time is now up.
    proxy.replay(&first.with("/status/completionTime", "2001-01-01T00:00:00Z"));
    s.project.apply(&run("marker", "1s"));
    s.project.wait_gone("PipelineRun", "marker");
    assert_eq!(s.project.get("PipelineRun", "same")["metadata"]["uid"], second["metadata"]["uid"]);
}

#[test]
fn past_the_limit_the_oldest_go_but_nothing_that_is_in_use_or_would_be_made_again() {
    let s = Scenario::without_operator();
    s.operator.restart_with(&["--keep-finished=1"]);
    let (runner, names) =
        (s.runner(), |kind| Vec::from_iter(s.project.list(kind, "").iter().map(|own| own.name().to_owned())));
    // Objects that are made within one second have no order.
    s.define("Pipeline", "call", json!({"stages": [plain("a", &[json!({"wait": {"duration": "1100ms"}})])]}));
    s.define("Pipeline", "held", json!({"stages": [plain("a", &[hold()])]}));
    let start = |name: &str, pipeline: &str| {
        runner.create(&run_of(pipeline, name)).unwrap();
        s.run_in(&s.project, name)
    };
    let comment = |run: &Run| runner.orders(run, order("Comment", "").with("/reason", "seen")).name().to_owned();
    s.project.apply(&run_of("call", "applied"));
    let of_active = comment(&start("active", "held"));
    let mut comments = Vec::new();
    for name in ["first", "second", "third"] {
        let run = start(name, "call");
        run.succeeds();
        comments.push(comment(&run));
    }
    eventually("the older runs to go", || (names("PipelineRun") == ["active", "applied", "third"]).then_some(()));
    let mut kept = vec![of_active, comments.remove(1), comments.remove(1), comment(&s.run_in(&s.project, "third"))];
    kept.sort();
    eventually("the oldest action without a run to go", || (names("RunAction") == kept).then_some(()));
    eventually("their plans to go", || (s.project.list("Secret", "reins.dev/stores=plan").len() == 3).then_some(()));

    for name in ["one", "two"] {
        let spec = json!({"version": name, "pipelineRef": {"name": "call"}, "triggeredBy": "rita"});
        runner.create(&object("Release", name, json!({"spec": spec}))).unwrap();
        s.project.wait("Release", name, "finished", |release| release.is("Ready"));
    }
    eventually("the older Release to go", || (names("Release") == ["two"]).then_some(()));

    for name in ["old", "new", "live"] {
        s.define("rsvc", name, manifests(&[as_app(idle("1"), name)]));
        s.stages(json!([stage("dev").with("/services/0/name", name)]));
        s.start().succeeds();
    }
    ["old", "new"].iter().for_each(|name| s.project.delete("rsvc", name));
    eventually("the older retired record to go", || {
        let all = s.project.list("DeploymentRecord", "");
        (Vec::from_iter(all.iter().map(|record| record.text("/spec/service"))) == ["live", "new"]).then_some(())
    });
    assert!(s.target.has("Deployment", "old"));
}

#[test]
fn an_old_applied_run_loses_its_plan_and_logs_and_the_run_of_a_live_revision_is_kept() {
    let s = Scenario::without_operator();
    s.operator.restart_with(&["--keep-finished=1"]);
    s.service(manifests(&[idle("1")]));
    let steps = [json!({"script": {"run": "echo a line"}}), json!({"wait": {"duration": "1100ms"}})];
    s.define("Pipeline", "call", json!({"stages": [plain("a", &steps)]}));
    s.define("Pipeline", "outer", json!({"stages": [plain("a", &[json!({"pipeline": {"name": "call"}})])]}));
    let create = |name: &str, pipeline: &str| {
        s.runner().create(&run_of(pipeline, name)).unwrap();
        s.run_in(&s.project, name).succeeds();
    };
    let owners = |kind: &str, selector: &str| {
        let all = s.project.list(kind, selector);
        let mut names = Vec::from_iter(all.iter().map(|own| own.text("/metadata/ownerReferences/0/name").to_owned()));
        names.sort();
        names
    };
    create("live", "web");
    create("later", "call");
    let [first, _] = [("first", "outer"), ("second", "call")].map(|(name, pipeline)| {
        s.project.apply(&run_of(pipeline, name));
        s.run_in(&s.project, name).succeeds()
    });
    eventually("the plans of the older applied run and of its nested run to go", || {
        (owners("Secret", "reins.dev/stores=plan") == ["later", "live", "second"]).then_some(())
    });
    assert_eq!(owners("RunLog", ""), ["later", "second"]);
    let marked = |run: &Value| run["metadata"]["annotations"]["reins.dev/pruned"] == "true";
    assert_eq!(s.project.wait("PipelineRun", "first", "marked", marked)["status"], first["status"]);

    s.service(manifests(&[idle("2")]));
    create("newer", "web");
    ["live", "later"].iter().for_each(|name| s.project.wait_gone("PipelineRun", name));
}

#[test]
fn a_rollback_without_the_plan_is_made_only_once_its_limits_are_confirmed() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    let (run, rita) = (s.deploy(&[idle("2")]), s.runner());
    run.succeeds();
    s.project.kubectl(&["delete", "secrets", "--selector=reins.dev/stores=plan"]);
    rita.is_refused(&run, order("Rollback", ""), &["only Kubernetes objects", "confirm: true"]);
    run.sequel(&rita.orders(&run, order("Rollback", "").with("/confirm", true))).succeeds();
    assert_eq!(s.target.version(), "1");
}
