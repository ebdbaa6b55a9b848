//! Real servers in a network namespace that the operator cannot reach.

use crate::support::walled::*;
use crate::support::*;

fn delegate(s: &Scenario, connector: &str) {
    s.amend("Connector", connector, json!({"delegateSelector": ["private"]}));
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_cluster_that_takes_no_connection_is_deployed_to_and_rolled_back() {
    let s = Scenario::in_sandbox();
    let walled = Walled::start(&s);
    let _etcd = walled.etcd(&s);
    let remote = walled.inside(|| Remote::start(&s));
    let kubectl = |line: &str| walled.inside(|| remote.kubectl(&Vec::from_iter(line.split(' '))));
    let version = || kubectl("get deployment/web --output=jsonpath={.spec.template.metadata.labels.version}");
    kubectl("create clusterrole identify --verb=get --resource=namespaces --resource-name=kube-system");
    kubectl("create clusterrolebinding identify --clusterrole=identify --user=u-e2e");
    let can = ["auth", "can-i", "get", "namespaces/kube-system", "--as=u-e2e", "--all-namespaces"];
    eventually("the right", || walled.inside(|| remote.try_kubectl(&can, "").ok()));
    let (url, server) = (s.take_delegates(&walled.outside), remote.scope()[1]);
    let account = s.delegate_kubeconfig("own", &cluster().address.clone().with("/server", server), REMOTE_TOKEN);
    let allow = server.replace("https://", "--allow=");
    let _pod = walled.inside(|| Delegate::spawn(&s, "a", &url, &["--own-cluster", &account, &allow]));
    s.has_connected(&["a"]);
    let row = s.project.kubectl(&["get", "delegates"]);
    assert_mentions(
        &row,
        &["TAGS", "VERSION", "CONNECTED", r#"["prod","private"]"#, env!("CARGO_PKG_VERSION"), "true"],
    );

    // With the Delegate's own account. The operator's cluster holds no credential for this one.
    s.deploy_through_delegate("shop");
    s.judges("Connector", "cluster", "Valid", "connected as u-e2e");
    s.deploy(&[idle("1")]).succeeds();
    s.steps(json!([rolling(), hold()]));
    let run = s.deploy(&[idle("2"), page("added", "2")]);
    run.at_step("hold");
    assert_eq!(version(), "2");
    s.runner().fails(&run, "dev/hold");
    run.reaches("RolledBack");
    assert_eq!((version(), kubectl("get configmaps --output=name")), ("1".into(), String::new()));

    s.steps(json!([rolling()]));
    s.deploy(&[idle("1"), object("Role", "reader", json!({}))]).reports("Failed", "Authorization", &["u-e2e", "roles"]);
    s.service(chart("HelmRelease", &[idle("3")]));
    s.start().succeeds();
    assert_eq!((version(), kubectl("get secrets -l owner=helm --output=name").lines().count()), ("3".into(), 1));
    s.project
        .wait("Environment", "dev", "in sync", |environment| environment.condition("Drifted")["status"] == "False");
    kubectl("set image deployment/web *=busybox:1.36");
    s.project.wait("Environment", "dev", "drifted", |environment| environment.is("Drifted"));

    s.runner();
    s.reins("rollback web -e dev --as rita --yes").ends(0, &[]);
    assert_eq!(version(), "1");
    s.reins("diff --pipeline web").ends(2, &["only the operator can call through a Delegate"]);

    s.steps(json!([rolling(), {"script": {"image": "busybox:1", "run": "true", "clusterAccess": true}}]));
    s.start().reports("Failed", "InvalidDefinition", &["Connector cluster has a delegateSelector", "clusterAccess"]);
    s.steps(json!([rolling()]));

    // With a credential of the project's, over TLS from end to end.
    s.connector("cluster", "Kubernetes", server, json!({"token": REMOTE_TOKEN, "ca.crt": authority()}));
    s.service(chart("HelmRelease", &[idle("4")]));
    s.start().reports("Failed", "Connectivity", &["Connector cluster", server]);
    delegate(&s, "cluster");
    s.start().succeeds();
    assert_eq!(version(), "4");
    s.assert_hidden(REMOTE_TOKEN);
    s.assert_hidden(DELEGATE_TOKEN);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn each_type_of_server_is_reached_through_a_delegate_but_only_if_it_is_on_its_list() {
    let s = Scenario::in_sandbox();
    let walled = Walled::start(&s);
    let (git, registry, site, other) =
        walled.inside(|| (GitServer::start(&s), Registry::basic(&s), Site::start(&s, ""), Site::start(&s, "")));
    let prometheus = walled.inside(|| Prometheus::start(&s));
    let (repository, digest) = (git.repository("web"), registry.publish("1.2.0", "one"));
    let images = config_map("images", json!({"digest": "<+artifact.digest>"}));
    let commit = repository.commit(&[("k8s/web.yaml", &text_of(&[idle("1")]))]);
    let (_sshd, ssh_url, key) = walled.inside(|| repository.over_ssh(&s, "otter-flint-1234"));
    write_files(&site.root, &[("private/ready", "")]);
    s.connector("site", "Http", &site.url("/private/"), login());
    s.connector("other", "Http", &other.url("/private/"), login());
    s.define("Connector", "metrics", json!({"type": "Prometheus", "url": prometheus.url}));
    let all = ["git", "registry", "site", "metrics"];
    all.iter().for_each(|name| s.judges("Connector", name, "Connectivity", ""));

    delegate(&s, "site");
    s.judges("Connector", "site", "Connectivity", "start it with --delegate-address");
    let url = s.take_delegates(&walled.outside);
    let of = |url: &str| url.split(['/', '@']).find(|part| part.starts_with(NODE)).unwrap().to_owned();
    let nothing = format!("{NODE}:{}", free_port());
    let listed = [&git.site.address, &registry.address, &site.address, &prometheus.url, &ssh_url, &nothing];
    let allow = format!("--allow={}", listed.map(|url| of(url)).join(","));
    let pod = walled.inside(|| Delegate::spawn(&s, "a", &url, &[&allow]));
    s.has_connected(&["a"]);
    all.iter().for_each(|name| delegate(&s, name));
    all.iter().for_each(|name| s.judges("Connector", name, "Valid", ""));

    let call = |connector: &str| json!({"http": {"connectorRef": {"name": connector}, "url": "ready"}});
    let metrics = json!([{"name": "one", "query": "vector(1)", "failBelow": 1}]);
    let verify = json!({"verify": {"connectorRef": {"name": "metrics"}, "duration": "1s", "interval": "1s", "metrics": metrics}});
    s.steps(json!([rolling(), call("site"), verify]));
    s.service(repository.service("GoTemplate", &["k8s"]));
    assert_eq!(s.start().succeeds().part("dev").text("/commit"), commit);
    assert_eq!(site.calls("/ready"), [true]);

    s.steps(json!([rolling()]));
    s.service(manifests(&[images]).with("/artifacts/primary", registry.artifact("<+lastPublished.tag>")));
    drop(pod);
    s.has_connected(&[]);
    let run = s.start();
    s.project.kubectl(&["annotate", "connector", "registry", "test=again"]);
    s.judges("Connector", "registry", "Connectivity", "is connected");
    let _pod = walled.inside(|| Delegate::spawn(&s, "b", &url, &[&allow]));
    run.succeeds();
    assert_eq!(s.target.get("ConfigMap", "images").text("/data/digest"), digest);

    let commit = repository.commit(&[("k8s/web.yaml", &text_of(&[idle("2")]))]);
    s.connector("git", "Git", &ssh_url, key);
    delegate(&s, "git");
    s.service(repository.service("GoTemplate", &["k8s"]).with("/manifests/git/url", ssh_url.as_str()));
    assert_eq!(s.start().succeeds().part("dev").text("/commit"), commit);

    delegate(&s, "other");
    let refusal = format!("Delegate eu refuses {}, which is not on its own list", other.address);
    s.stages(json!([plain("a", &[call("other")])]));
    s.start().reports("Failed", "Authorization", &[&refusal]);
    for (kind, url, reason, words) in [
        ("Git", other.url("/web.git"), "Authorization", refusal.clone()),
        ("Kubernetes", other.url(""), "Authorization", refusal.clone()),
        ("Http", format!("http://{}", other.address), "Authorization", refusal),
        (
            "Http",
            format!("http://{nothing}"),
            "Connectivity",
            format!("Delegate eu cannot reach {nothing}: Connection refused"),
        ),
        ("Http", "http://cluster.delegate.invalid".into(), "InvalidDefinition", "cannot reach".into()),
    ] {
        s.project.delete("Connector", "other");
        s.connector("other", kind, &url, json!({"token": "any-token", "ca.crt": authority()}));
        delegate(&s, "other");
        s.judges("Connector", "other", reason, &words);
    }
    assert_eq!(other.calls(""), [true; 0]);
    s.deploy_through_delegate("shop");
    s.judges("Connector", "cluster", "Connectivity", "start eu with --own-cluster");
}
