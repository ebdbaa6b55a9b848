//! One Service that reaches 500 clusters in waves, beside 50. Each has a Connector of its own, but all those lead to the
//! sandbox's API server, each to another namespace.

use super::*;

/// The seconds that the run takes, and the operator's peak memory by the end of the drift checks after it.
fn reach(s: &Scenario, name: &str, count: usize, kubeconfig: &Value) -> (f64, f64) {
    let project = &s.project.name;
    let namespace = |number| format!("{project}-{name}-{number}");
    let connector = |number| format!("{name}-{number}");
    cluster().objects().create_all(count, |number| object("Namespace", &namespace(number), json!({})));
    s.project.create_all(count, |number| secret(&connector(number), json!({"value": kubeconfig.to_string()})));
    s.project.create_all(count, |number| {
        let spec = json!({"type": "Kubernetes", "secretRef": {"name": connector(number)}});
        object("Connector", &connector(number), json!({"spec": spec}))
    });
    let site = |number| {
        let own = json!({"name": format!("c{number}"), "namespace": namespace(number), "labels": {"ring": "edge"}});
        own.with("/connectorRef/name", connector(number))
    };
    s.define("Environment", name, json!({"infrastructures": Vec::from_iter((0..count).map(site))}));
    let all = stage(name).with("/environments/0/selector/matchLabels/ring", "edge");
    s.stages(json!([all.with("/waves", json!([{"count": 1}, {"percentage": 10}, {"percentage": 50}]))]));
    let meter = s.operator.metered();
    meter.await_rest();
    let used = processor_seconds(s.operator.pid());
    let seconds = timed(|| {
        s.start();
        meter.await_successes(1);
    });
    let used = processor_seconds(s.operator.pid()) - used;
    meter.await_rest();
    let (peak, files) = (mib(s.operator.peak_bytes()), s.operator.open_files());
    println!("{count} clusters: {seconds:.2} s, {used:.2} s of them the operator's; {peak:.0} MiB, {files} files");
    // The next operator is not to watch these too.
    s.project.delete("Environment", name);
    (seconds, peak)
}

#[test]
#[ignore = "make bench"]
fn five_hundred_clusters_take_ten_times_fifty() {
    let (s, mut figures) = (Scenario::without_operator(), Figures::new());
    let subject = json!({"kind": "ServiceAccount", "name": "dev-deployer", "namespace": s.project.name});
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "edit"});
    s.apply_global(&object("ClusterRoleBinding", &s.project.name, json!({"roleRef": role, "subjects": [subject]})));
    let token = s.project.kubectl(&["create", "token", "dev-deployer"]);
    let kubeconfig = json!({
        "current-context": "edge",
        "contexts": [{"name": "edge", "context": {"cluster": "edge", "user": "edge"}}],
        "clusters": [{"name": "edge", "cluster": cluster().address}],
        "users": [{"name": "edge", "user": {"token": token.trim()}}],
    });
    s.service(manifests(&fleet::objects(0)));
    let few = median(Vec::from_iter((0..3).map(|round| reach(&s, &format!("few{round}"), 50, &kubeconfig).0)));
    let (many, peak) = reach(&s, "many", 500, &kubeconfig);
    figures.at_most("500 clusters to 50", many / few, 11.0);
    figures.at_most("peak memory, MiB", peak, 128.0);
}
