//! A fleet of projects, while the operators that share it go from one to two and back.

use std::collections::BTreeMap;

use crate::support::*;

const PROJECTS: usize = 4;
const SERVICES: usize = 10;
const ROUNDS: usize = 3;

/// When the operator has said something of each run, by its project and name.
fn activity(operator: &Operator) -> Vec<(String, String)> {
    let lines = Vec::from_iter(operator.log().lines().filter_map(|line| line.parse::<Value>().ok()));
    let of_runs = lines.iter().filter(|line| line["span"]["name"] == "run" && line["level"] == "INFO");
    let name = |line: &Value| format!("{}/{}", line.text("/span/namespace"), line.text("/span/run"));
    of_runs.map(|line| (name(line), line.text("/timestamp").to_owned())).collect()
}

/// A project that deploys into its own namespace.
fn project(s: &Scenario, number: usize) -> Namespace {
    let project = s.namespace(&format!("p{number}"));
    let subject = json!({"kind": "ServiceAccount", "name": "deployer", "namespace": project.name});
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "edit"});
    let site = json!({"name": "main", "namespace": project.name, "serviceAccountName": "deployer"});
    project.apply(&object("ServiceAccount", "deployer", json!({})));
    project.apply(&object("RoleBinding", "deployer", json!({"roleRef": role, "subjects": [subject]})));
    project.apply(&object("Environment", "dev", json!({"spec": {"infrastructures": [site]}})));
    let right = json!({"namespace": project.name, "resource": "secrets", "verb": "create"});
    let user = format!("system:serviceaccount:{}:deployer", project.name);
    s.wait_for_review(json!({"user": user, "resourceAttributes": right}), true);
    for name in (0..SERVICES).map(|number| format!("app-{number}")) {
        let workload = as_app(idle("<+serviceVariables.version>"), &name);
        project.apply(&object(
            "rsvc",
            &name,
            json!({"spec": manifests(&[workload]).with("/variables/version", "<+input>")}),
        ));
        let steps = json!([rolling(), {"wait": {"duration": "4s"}}]);
        let stage = stage("dev").with("/services/0/name", name.as_str()).with("/steps", steps);
        project.apply(&object("Pipeline", &name, json!({"spec": {"stages": [stage]}})));
    }
    project
}

#[test]
#[ignore = "make soak"]
fn two_shards_carry_a_fleet_and_no_run_is_with_both_while_their_number_changes() {
    let s = Scenario::alone();
    let (first, second) = (&s.operator, s.other_operator("second", None, &["--shard=b"]));
    let projects = Vec::from_iter((0..PROJECTS).map(|number| project(&s, number)));
    first.start();
    for (project, round) in projects.iter().flat_map(|project| (1..=ROUNDS).map(move |round| (project, round))) {
        project.create_all(SERVICES, |number| {
            run_of(&format!("app-{number}"), &format!("app-{number}-{round}"))
                .with("/spec/inputs/version", round.to_string())
        });
    }
    let finished =
        |project: &Namespace| project.list("PipelineRun", "").iter().filter(|run| run.is("Finished")).count();
    let give = |project: &Namespace, shard: Value| {
        cluster().objects().patch(
            "Namespace",
            &project.name,
            json!({"metadata": {"labels": {"reins.dev/shard": shard}}}),
        );
    };
    let (moved, stays) = projects.split_at(PROJECTS / 2);
    second.start();
    moved.iter().for_each(|project| give(project, "b".into()));
    eventually("the second shard to work", || {
        moved
            .iter()
            .all(|project| activity(&second).iter().any(|(run, _)| run.starts_with(&project.name)))
            .then_some(())
    });
    give(&moved[0], Value::Null);
    eventually("the other project's runs", || (finished(&moved[1]) == SERVICES * ROUNDS).then_some(()));
    give(&moved[1], Value::Null);
    second.terminate();
    eventually("all runs", || projects.iter().all(|project| finished(project) == SERVICES * ROUNDS).then_some(()));

    for project in &projects {
        assert!(project.list("PipelineRun", "").iter().all(|run| run["status"]["phase"] == "Succeeded"));
        for record in project.list("DeploymentRecord", "") {
            let entries = record.items("/status/history").iter();
            let entries = Vec::from_iter(entries.map(|entry| json!([entry["revision"], entry["outcome"]])));
            assert_eq!(entries, Vec::from_iter((1..=ROUNDS).map(|revision| json!([revision, "Succeeded"]))));
        }
        let versions = project.list("Deployment", "").into_iter();
        let versions =
            Vec::from_iter(versions.map(|own| own.text("/spec/template/metadata/labels/version").to_owned()));
        assert_eq!(versions, vec![ROUNDS.to_string(); SERVICES]);
    }
    // A project's lines, in the order of their times, change hands only as often as the project has.
    let mut lines = BTreeMap::<String, Vec<(String, usize)>>::new();
    for (shard, operator) in [first, &second].into_iter().enumerate() {
        for (run, time) in activity(operator) {
            lines.entry(run.split('/').next().unwrap().to_owned()).or_default().push((time, shard));
        }
    }
    let mut hands = |project: &Namespace| {
        let own = lines.get_mut(&project.name).unwrap();
        own.sort();
        let mut shards = Vec::from_iter(own.iter().map(|(_, shard)| *shard));
        shards.dedup();
        // The first may not have come to it before it moved.
        shards.split_off(usize::from(shards.len() > 1 && shards[0] == 0))
    };
    assert_eq!([hands(&moved[0]), hands(&moved[1])], [vec![1, 0], vec![1]]);
    assert!(stays.iter().all(|project| hands(project) == [0]));
}
