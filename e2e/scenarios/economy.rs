//! What runs spare the API server, and that they are as right without it. The figures are in `bench`.

use crate::support::*;

#[test]
fn rollouts_share_their_deployers_watches_and_each_ends_by_its_own_pods() {
    let s = Scenario::without_operator();
    let proxy = s.operator.behind_proxy();
    s.project.apply(&object("ServiceAccount", "other-deployer", json!({})));
    s.let_edit("other-deployer", &s.target);
    let site = json!({"name": "main", "namespace": s.target.name, "serviceAccountName": "other-deployer"});
    s.define("Environment", "other", json!({"infrastructures": [site]}));
    let start = |number: usize| {
        let (name, environment) = (format!("app-{number}"), if number < 5 { "dev" } else { "other" });
        s.define("rsvc", &name, manifests(&[as_app(unscheduled(web("1")), &name)]));
        s.define("Pipeline", &name, json!({"stages": [stage(environment).with("/services/0/name", name.as_str())]}));
        s.start_with(json!({"pipelineRef": {"name": name}}))
    };
    let runs = Vec::from_iter((0..6).map(start));
    eventually("the pods", || (s.target.list("Pod", "").len() == runs.len()).then_some(()));
    runs.iter().for_each(|run| run.says_while_running("Deployment/app-"));
    for account in ["dev-deployer", "other-deployer"] {
        eventually(&format!("one watch of each kind as {account}"), || {
            let all = proxy.watches_of(&s.user(account));
            let mut kinds = Vec::from_iter(all.iter().filter_map(|path| path.rsplit('/').next()));
            kinds.sort_unstable();
            (kinds == ["deployments", "pods", "replicasets"]).then_some(())
        });
    }

    let make_ready = |number: usize| s.target.call_ready(&s.target.pods(&format!("app=app-{number}"))[0]);
    make_ready(1);
    runs[1].succeeds();
    s.target.delete("Deployment", "app-2");
    runs[2].says("RolledBack", &["Deployment/app-2", "someone deleted it"]);
    for number in [0, 3, 4, 5] {
        assert_eq!(runs[number].phase(), "Running");
        make_ready(number);
        runs[number].succeeds();
    }
}

#[test]
fn only_what_has_changed_in_the_manifests_or_in_the_cluster_is_written() {
    let s = Scenario::without_operator();
    let proxy = s.operator.behind_proxy();
    let mut objects =
        Vec::from_iter((0..25).map(|number| config_map(&format!("c{number}"), json!({"a": "1", "b": "1"}))));
    objects.extend([secret("keys", json!({"a": "one key"})), idle("1"), web_service()]);
    s.deploy(&objects).succeeds();
    let written = |objects: &[Value]| {
        let before = proxy.calls().len();
        s.deploy(objects).succeeds();
        let calls = proxy.calls().split_off(before);
        assert!(calls.iter().all(|call| !call.ends_with("/configmaps/c24")), "many are not listed: {calls:#?}");
        let applies = calls.iter().filter(|call| call.starts_with("PATCH") && call.contains("force=true"));
        let mut names =
            Vec::from_iter(applies.filter_map(|call| Some(call.split('?').next()?.rsplit('/').next()?.to_owned())));
        names.sort();
        names.dedup();
        names
    };
    assert_eq!(written(&objects), [""; 0]);

    s.target.patch("ConfigMap", "c0", json!({"data": {"a": "edited"}}));
    s.target.patch("ConfigMap", "c1", json!({"data": {"a": null}}));
    s.target.delete("ConfigMap", "c2");
    s.target.patch("ConfigMap", "c3", json!({"data": {"added": "1"}}));
    objects[4]["data"] = json!({"a": "1"});
    objects[5]["data"]["a"] = "2".into();
    objects[25]["stringData"]["a"] = "another key".into();
    assert_eq!(written(&objects), ["c0", "c1", "c2", "c4", "c5", "keys"]);
    objects[3]["data"]["added"] = "1".into();
    for object in &objects[..6] {
        assert_eq!(s.target.get("ConfigMap", object.name())["data"], object["data"]);
    }
}

#[test]
fn more_watches_than_one_connection_carries_share_a_few() {
    const SITES: usize = 27;
    let s = Scenario::new();
    let targets = Vec::from_iter((0..SITES).map(|number| s.infrastructure("dev", &format!("site{number}"))));
    s.stages(json!([stage("dev").with("/environments/0/infrastructures", json!(["*"]))]));
    // Each of the four kinds is then watched for drift in each namespace.
    let account = object("ServiceAccount", "web", json!({}));
    s.deploy(&[page("page", "1"), secret("keys", json!({"a": "one key"})), account, idle("1")]).succeeds();
    let all_are = |reason: &str, count: usize| {
        eventually(&format!("{count} targets to be {reason}"), || {
            let records = s.project.list("DeploymentRecord", "");
            let conditions = records.iter().flat_map(|record| record.items("/status/conditions"));
            (conditions.filter(|own| own["type"] == "Drifted" && own["reason"] == reason).count() == count)
                .then_some(())
        })
    };
    all_are("InSync", SITES + 1);
    assert!(s.operator.open_files() < 4 * SITES, "{} open files", s.operator.open_files());
    targets.iter().for_each(|target| target.delete("Deployment", "web"));
    all_are("Deleted", SITES);
}

#[test]
fn a_write_of_a_runs_status_does_not_ask_for_the_run_back() {
    let s = Scenario::without_operator();
    let proxy = s.operator.behind_proxy();
    let run = s.deploy(&[idle("1")]).succeeds();
    let accepted = proxy.accepted_by_puts(&format!("/pipelineruns/{}/status", run.name()));
    assert!(
        !accepted.is_empty() && accepted.iter().all(|own| own.contains("as=PartialObjectMetadata")),
        "{accepted:?}"
    );
}
