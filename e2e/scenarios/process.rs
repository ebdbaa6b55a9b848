//! The operator as a process: where it runs, what it logs, and how it stops.

use crate::support::*;

#[test]
fn it_logs_json_lines_and_exits_cleanly_on_sigterm() {
    let s = Scenario::new();
    let run = s.deploy(&[idle("1")]);
    run.succeeds();

    assert_eq!(s.operator.terminate().code(), Some(0));
    let log = s.operator.log();
    for line in log.lines() {
        assert!(serde_json::from_str::<Value>(line).is_ok_and(|line| line.is_object()), "not JSON: {line}");
    }
    assert_mentions(&log, &[&run.name]);
}

#[test]
fn it_leaves_other_namespaces_alone() {
    let s = Scenario::new();
    let other = s.namespace("other");
    let created = other.apply(&object("PipelineRun", "theirs", json!({"spec": {"pipelineRef": {"name": "web"}}})));

    s.let_operator_catch_up();
    assert_eq!(other.get("PipelineRun", "theirs"), created);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn it_runs_in_a_pod_on_its_service_account() {
    require_sandbox();
    let s = Scenario::without_operator();
    s.project.apply(&object("ServiceAccount", "operator", json!({})));
    s.bind_everywhere("operator", "reins-operator");
    let mut files = vec![(Operator::binary(), "/reins")];
    let libraries = ["/lib", "/lib64", "/usr/lib"].into_iter().filter(|path| std::fs::exists(path).unwrap());
    files.extend(libraries.map(|path| (path.into(), path)));
    let (volumes, mounts): (Vec<_>, Vec<_>) = (0..)
        .zip(files)
        .map(|(n, (from, to))| {
            let name = format!("host-{n}");
            (
                json!({"name": name, "hostPath": {"path": from}}),
                json!({"name": name, "mountPath": to, "readOnly": true}),
            )
        })
        .unzip();
    let container = json!({
        "name": "operator",
        "image": IMAGE,
        "command": ["/reins", "operator", "--namespace", s.project.name],
        "volumeMounts": mounts,
        "securityContext": {"readOnlyRootFilesystem": true},
    });
    let spec = json!({"serviceAccountName": "operator", "containers": [container], "volumes": volumes});
    s.project.apply(&object("Pod", "operator", json!({"spec": spec})));
    s.project.wait("Pod", "operator", "ready", |pod| pod.is("Ready"));

    s.deploy(&[idle("1")]).succeeds();
    assert_eq!(s.target.version(), "1");
    assert_mentions(&s.project.kubectl(&["logs", "operator"]), &["watching"]);
}

#[test]
fn it_does_not_start_without_the_leases_that_keep_a_second_operator_out() {
    let s = Scenario::without_operator();
    let mut rules = cluster().objects().get("ClusterRole", "reins-operator").items("/rules").to_vec();
    rules.retain(|rule| rule["resources"] != json!(["leases"]));
    s.apply_global(&object("ClusterRole", &s.project.name, json!({"rules": rules})));
    s.project.apply(&object("ServiceAccount", "operator", json!({})));
    s.bind_everywhere("operator", &s.project.name);
    s.wait_for_right("operator", json!({"resource": "configmaps", "verb": "list"}), true);

    s.operator.sign_in_with(s.project.kubectl(&["create", "token", "operator"]).trim());
    s.operator.spawn();
    assert_eq!(eventually("the operator to exit", || s.operator.exit_status()).code(), Some(1));
    assert_mentions(&s.operator.log(), &["leases", "grant the operator the ClusterRole"]);
}
