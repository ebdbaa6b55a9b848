//! A target that cannot be seen is never called in sync.

use super::*;

#[test]
fn a_missing_right_or_history_is_unknown_with_its_remedy() {
    let s = Scenario::new();
    s.deploy(&[marker()]).succeeds();
    reaches(&s, "Drifted", "InSync");
    s.operator.kill();
    s.target.delete("RoleBinding", "dev-deployer");
    kubectl(&s, "create role unwatching --verb=get,list,patch --resource=configmaps,secrets");
    kubectl(&s, &format!("create rolebinding unwatching --role=unwatching --user={}", s.user("dev-deployer")));
    let right = |verb| json!({"namespace": s.target.name, "resource": "configmaps", "verb": verb});
    s.wait_for_right("dev-deployer", right("watch"), false);
    s.wait_for_right("dev-deployer", right("get"), true);
    s.operator.start();

    let message = reaches(&s, "Drifted", "Authorization");
    s.reins("status").ends(0, &["Unknown"]);
    s.reins("diff web").ends(2, &["may not list/watch configmaps"]);
    s.project.wait("Environment", "dev", "unknown", |own| condition(own, "Drifted")["status"] == "Unknown");
    cluster().shell(message.split_once("Grant it with: ").expect("a remedy").1);
    reaches(&s, "Drifted", "InSync");

    kubectl(&s, "delete secret --selector=reins.dev/stores=history");
    s.target.delete("ConfigMap", "marker");
    assert_mentions(&reaches(&s, "Drifted", "HistoryLost"), &["deploy again"]);
    cluster().objects().delete("Namespace", &s.target.name);
    assert_mentions(&reaches(&s, "Drifted", "Deleted"), &["Namespace/"]);
}

#[test]
fn an_object_in_no_namespace_is_watched_with_a_right_to_its_name_alone() {
    let (s, rbac) = (Scenario::new(), "rbac.authorization.k8s.io");
    let (name, rights) = (s.project.name.as_str(), format!("{}-rights", s.project.name));
    let rule = json!({"apiGroups": [rbac], "resources": ["clusterroles"], "verbs": ["create"]});
    let named = rule
        .clone()
        .with("/verbs", json!(["get", "list", "watch", "patch", "delete"]))
        .with("/resourceNames", json!([name]));
    s.apply_global(&object("ClusterRole", &rights, json!({"rules": [rule, named]})));
    s.bind_everywhere("dev-deployer", &rights);
    s.wait_for_right("dev-deployer", json!({"group": rbac, "resource": "clusterroles", "verb": "create"}), true);
    s.delete_at_end("ClusterRole", name);
    s.deploy(&[object("ClusterRole", name, json!({}))]).succeeds();
    reaches(&s, "Drifted", "InSync");
    cluster().objects().delete("ClusterRole", name);
    reaches(&s, "Drifted", "Deleted");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn another_cluster_is_watched_through_its_connector_until_it_cannot_be_reached() {
    let s = Scenario::in_sandbox();
    let remote = Remote::start(&s);
    s.connector("cluster", "Kubernetes", "", json!({"value": remote.rancher_kubeconfig()}));
    let site = json!({"name": "main", "namespace": "shop", "connectorRef": {"name": "cluster"}});
    s.define("Environment", "dev", json!({"infrastructures": [site], "drift": "Correct"}));
    s.deploy(&[marker()]).succeeds();
    reaches(&s, "Drifted", "InSync");
    remote.kubectl(&["delete", "configmap/marker"]);
    eventually("the correction", || remote.try_kubectl(&["get", "configmap/marker"], "").ok());
    reaches(&s, "Drifted", "InSync");

    drop(remote);
    assert_mentions(&reaches(&s, "Drifted", "Connectivity"), &["Connector cluster"]);
}
