//! `ttlAfterFinished`. A Trigger's `historyLimit` is with the Triggers.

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
