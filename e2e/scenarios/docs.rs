//! The tutorial and the guides that build on it, with the commands and the output that their pages show.

use crate::support::*;

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn the_tutorial_goes_from_the_chart_through_a_canary_to_a_rollback() {
    require_sandbox();
    load_operator_image();
    let s = Scenario::alone();
    ["reins-system", "shop", "shop-dev", "shop-prod"].into_iter().for_each(|name| s.reserve(name));
    let _restore = Restore;
    // Deleting the CRDs would wait for other scenarios' namespaces, so Helm is told that they are its own.
    cluster().shell(
        "kubectl delete -k config/rbac && kubectl delete -k config/admission &&
         kubectl label --overwrite -f crds/ app.kubernetes.io/managed-by=Helm &&
         kubectl annotate --overwrite -f crds/ meta.helm.sh/release-name=reins meta.helm.sh/release-namespace=reins-system",
    );
    std::os::unix::fs::symlink(repository().join("charts"), s.directory.join("charts")).unwrap();

    Page::read("tutorial.md").from("Install Reins").run(&s);
    assert!(!cluster().objects().has("Namespace", "shop-prod"));
    eventually("the operators to go", || Namespace::named("reins-system").list("Pod", "").is_empty().then_some(()));
}

/// A page whose project `shop` has the scenario's name.
fn renamed(s: &Scenario, path: &str) -> Page {
    Page::read(path).replacing("shop", &s.project.name)
}

/// Has the tutorial's Environments and Service, and has deployed nothing.
fn shop() -> Scenario {
    require_sandbox();
    let s = Scenario::without_project();
    for suffix in ["", "-dev", "-prod"] {
        s.delete_at_end("Namespace", &format!("{}{suffix}", s.project.name));
    }
    renamed(&s, "tutorial.md").from("Say where to deploy").before("Say how to deploy").run(&s);
    s.wait_for_admission(true);
    s.operator.start();
    s
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn the_guide_to_ci_deploys_with_the_runner_role_alone() {
    let s = shop();
    let page = renamed(&s, "guides/deploy-from-ci.md");
    page.run(&s);

    let runs = s.project.list("PipelineRun", "");
    let authors = Vec::from_iter(runs.iter().map(|run| run.text("/spec/triggeredBy")));
    assert_eq!(authors, [&format!("system:serviceaccount:{}:ci", s.project.name); 4]);
    write_files(&s.directory, &[("workflow.yaml", page.block("yaml"))]);
    s.launch("actionlint workflow.yaml").ends(0, &[]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn the_guide_to_rolling_back_goes_back_with_the_runner_role_alone() {
    let s = shop();
    renamed(&s, "tutorial.md").from("Say how to deploy").before("Deploy the first version").run(&s);
    renamed(&s, "guides/roll-back.md").run(&s);

    s.serves(&s.target, "web 1.36 in prod\n");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn the_guide_to_approvals_passes_a_gate_and_rejects_a_canary() {
    let s = shop();
    renamed(&s, "tutorial.md").from("Say how to deploy").before("Release behind a canary").run(&s);
    renamed(&s, "guides/add-an-approval.md").run(&s);

    assert!(!s.target.has("Deployment", "web-canary"));
    s.serves(&s.target, "web 1.37 in prod\n");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn the_guide_to_prometheus_promotes_a_good_canary_and_removes_a_bad_one() {
    let s = shop();
    let prometheus = Prometheus::start(&s);
    // The reader's own application, whose version 1.37 answers some requests with errors.
    let tag = "<+artifacts.primary.tag>";
    let application = measured(tag, &format!("$([ {tag} = 1.37 ] && echo errors || echo none)"));
    let files = manifests(&[application])["manifests"].clone();
    s.amend("rsvc", "web", json!({"manifests": files}));
    s.stages(json!([stage("prod")]));
    s.start_with(json!({"inputs": {"tag": "1"}})).succeeds();

    renamed(&s, "guides/verify-with-prometheus.md")
        .replacing("http://prometheus.monitoring:9090", &prometheus.url)
        .replacing("duration: 5m", "duration: 10s")
        .replacing("interval: 30s", "interval: 1s")
        .run(&s);
    assert!(!s.target.has("Deployment", "web-canary"));
    assert_eq!(s.target.version(), "1.36");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn the_guide_to_logs_finds_the_cause_as_a_runner_and_as_a_viewer() {
    let s = shop();
    s.runner();
    s.person("vera", "viewer", &[]);
    let page = renamed(&s, "guides/logs.md").replacing("--logs\n", "--logs --as rita\n");
    page.replacing("migrate-1 db/schema", "migrate-1 db/schema --as vera").run(&s);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn the_guide_to_failed_runs_finds_a_crash() {
    let s = shop();
    renamed(&s, "guides/troubleshoot.md").run(&s);

    assert!(!Namespace::named(&format!("{}-dev", s.project.name)).has("Deployment", "worker"));
}
