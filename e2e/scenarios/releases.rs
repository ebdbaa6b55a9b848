//! One version through the environments, by a lifecycle run and the runs nested in it.

use crate::support::*;

/// The Pipeline `lifecycle` runs `deploy` for dev, and once someone starts that stage, for prod.
pub fn lifecycle(s: &Scenario) -> Namespace {
    let prod = s.environment("prod");
    let deploy = stage("deploy").with("/environments/0/name", "<+pipeline.variables.where>");
    s.define("Pipeline", "deploy", json!({"variables": {"where": "<+input>"}, "stages": [deploy]}));
    let nested = |name| plain(name, &[json!({"pipeline": {"name": "deploy", "inputs": {"where": name}}})]);
    s.define("Pipeline", "lifecycle", json!({"stages": [nested("dev"), nested("prod").with("/manual", true)]}));
    prod
}

fn release(version: &str) -> Value {
    object("Release", "web", json!({"spec": {"version": version, "pipelineRef": {"name": "lifecycle"}}}))
}

#[track_caller]
fn sees(s: &Scenario, phase: &str, reached: &str) -> Value {
    s.project.wait("Release", "web", &format!("{phase} in {reached}"), |release| {
        release.text("/status/phase") == phase && release.text("/status/reached") == reached
    })
}

fn run_of_release<'a>(s: &'a Scenario, release: &Value) -> Run<'a> {
    s.run_in(&s.project, release.text("/status/run"))
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn every_environment_gets_the_same_digest_and_deleting_the_release_deletes_its_runs() {
    let s = Scenario::in_sandbox();
    let (prod, registry) = (lifecycle(&s), Registry::basic(&s));
    let first = format!("{}:1.2@{}", registry.path(), registry.publish("1.2", "first"));
    let artifacts = json!({"primary": registry.artifact("<+release.version>")});
    s.service(manifests(&[in_container(idle("1"), "/image", "<+artifact.image>")]).with("/artifacts", artifacts));
    s.judges("Pipeline", "lifecycle", "Valid", "");
    let runner = s.runner();
    runner.create(&release("1.2").with("/spec/triggeredBy", "rita")).unwrap();

    let run = run_of_release(&s, &sees(&s, "Waiting", "dev"));
    assert_mentions(
        &s.project.kubectl(&["get", "rrel"]),
        &["VERSION", "REACHED", "1.2", "Waiting", "dev", "1/2", "Start"],
    );
    registry.publish("1.2", "moved");
    s.operator.restart();
    runner.does(&run, "Start", "prod");
    assert!(sees(&s, "Succeeded", "dev,prod").is("Ready"));
    for target in [&s.target, &prod] {
        assert_eq!(container(&target.get("Deployment", "web"))["image"], first);
    }
    let runs = s.project.list("PipelineRun", "reins.dev/of-release=web");
    assert!(runs.iter().all(|run| run["spec"]["triggeredBy"] == "rita"));
    assert_eq!(
        Vec::from_iter(runs.iter().map(|run| run.text("/status/type"))),
        ["ReleaseLifecycle", "Nested", "Nested"]
    );
    let dashboard = Dashboard::start(&s, "");
    dashboard.shows("/releases", &["1.2", "prod: Succeeded"]);
    dashboard.shows(&format!("/runs/{}/{}", s.project.name, run.name), &[runs[1].name(), runs[2].name()]);

    let in_prod = s.run_in(&s.project, run.get().part("prod/pipeline").text("/outputs/run"));
    in_prod.sequel(&runner.does(&in_prod, "Rollback", "")).succeeds();
    s.project
        .wait("Release", "web", "undone in prod", |release| release.at("/status/environments/1/phase") == "RolledBack");
    sees(&s, "Succeeded", "dev");
    let again = runner.does(&run, "Retry", "prod");
    runner.does(&run_of_release(&s, &sees(&s, "Waiting", "dev")), "Start", "prod");
    assert_eq!(sees(&s, "Succeeded", "dev,prod")["status"]["run"], again["status"]["run"]);
    assert_eq!(container(&prod.get("Deployment", "web"))["image"], first);

    s.project.delete("Release", "web");
    eventually("its runs to go", || s.project.list("PipelineRun", "").is_empty().then_some(()));
    assert!(prod.has("Deployment", "web"));
}

#[test]
fn a_release_has_one_run_even_if_that_is_deleted_and_cannot_be_changed_or_forged() {
    let s = Scenario::new();
    lifecycle(&s);
    s.service(manifests(&[idle("<+release.version>")]));
    let (runner, forged) =
        (s.runner(), json!({"name": "web", "uid": "a", "version": "9", "created": "2030-01-01T00:00:00Z"}));
    assert_mentions(
        &runner.create(&release("1").with("/spec/triggeredBy", "alice")).unwrap_err(),
        &["your own user name"],
    );
    assert_mentions(
        &runner.start("own", json!({"pipelineRef": {"name": "web"}, "release": forged})).unwrap_err(),
        &["create a Release"],
    );
    assert_mentions(&runner.create(&release("1: {a}")).unwrap_err(), &["spec.version"]);
    s.start().reports("Failed", "InvalidDefinition", &["release.version", "create a Release"]);

    s.project.kubectl_apply(&release("7")).unwrap();
    let waiting = sees(&s, "Waiting", "dev");
    assert_eq!(s.target.version(), "7");
    assert_mentions(&s.project.kubectl_apply(&release("8")).unwrap_err(), &["immutable"]);
    run_of_release(&s, &waiting).delete();
    assert!(sees(&s, "Cancelled", "dev").is("Stalled"));
    s.operator.restart();
    s.let_operator_catch_up();
    assert!(!s.project.has("PipelineRun", waiting.text("/status/run")));
    sees(&s, "Cancelled", "dev");
}

#[test]
fn a_release_ends_with_one_run_though_the_operator_is_killed_after_each_write() {
    let s = Scenario::without_operator();
    let proxy = s.operator.proxy();
    s.define("Pipeline", "lifecycle", json!({"stages": [plain("a", &[quick("a")])]}));
    s.project.apply(&release("1"));
    let is_done = || s.project.get("Release", "web").is("Ready");
    let restarts = (0..40).take_while(|_| {
        s.operator.kill();
        proxy.trap_next_write();
        s.operator.spawn();
        eventually("a write", || proxy.trapped_write());
        !is_done()
    });
    assert!((3..40).contains(&restarts.count()));
    assert_eq!(s.project.list("PipelineRun", "").len(), 1);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn every_environment_gets_the_commit_that_the_first_got() {
    let s = Scenario::in_sandbox();
    let (prod, server) = (lifecycle(&s), GitServer::start(&s));
    let repository = server.repository("web");
    let publish = |version| repository.commit(&[("web.yaml", &text_of(&[idle(version)]))]);
    publish("tested");
    s.service(repository.service("GoTemplate", &["web.yaml"]));
    s.project.apply(&release("1"));
    let run = run_of_release(&s, &sees(&s, "Waiting", "dev"));
    publish("untested");
    s.during(&run, "prod", || ());
    run.succeeds();
    assert_eq!([s.target.version(), prod.version()], ["tested"; 2]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_helm_release_that_names_only_the_tag_gets_the_digest_that_was_tested() {
    let s = Scenario::in_sandbox();
    let (prod, registry) = (lifecycle(&s), Registry::basic(&s));
    let tagged = format!("{}:1.2", registry.path());
    let first = format!("{tagged}@{}", registry.publish("1.2", "first"));
    let hook = in_container(job("migrate", "true"), "/image", tagged.as_str()).annotated("helm.sh/hook", "post-delete");
    let untidy = "{apiVersion: v1, kind: ConfigMap, metadata: {name: untidy, annotations: null}, data: {a: first, a: 'on', b: '010'}}";
    let service = chart("HelmRelease", &[in_container(idle("1"), "/image", tagged.as_str()), hook]);
    let service = service.with("/manifests/inline/templates~1untidy.yaml", untidy);
    s.service(service.with("/artifacts/primary", registry.artifact("<+release.version>")));
    s.judges("Pipeline", "lifecycle", "Valid", "");
    let runner = s.runner();
    runner.create(&release("1.2").with("/spec/triggeredBy", "rita")).unwrap();

    let run = run_of_release(&s, &sees(&s, "Waiting", "dev"));
    registry.publish("1.2", "moved");
    runner.does(&run, "Start", "prod");
    sees(&s, "Succeeded", "dev,prod");
    for (target, name) in [(&s.target, "web-dev"), (&prod, "web-prod")] {
        assert_eq!(container(&target.get("Deployment", "web"))["image"], first);
        assert_eq!(target.get("ConfigMap", "untidy")["data"], json!({"a": "on", "b": "010"}));
        ["manifest", "hooks"].iter().for_each(|part| assert_mentions(&target.helm(&["get", part, name]), &[&first]));
    }
}
