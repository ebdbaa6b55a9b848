//! `HTTPS_PROXY` and `NO_PROXY`, with a real proxy that alone leads to the servers.

use crate::support::walled::*;
use crate::support::*;

const PROXY_PASSWORD: &str = "avocet-schist-2718";

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn calls_go_through_the_proxy_unless_no_proxy_lists_them_and_the_guard_holds() {
    let s = Scenario::in_sandbox();
    let walled = Walled::start(&s);
    let (_proxy, proxy_url) = walled.proxy(&s, PROXY_PASSWORD);
    let (git, registry, far) = walled.inside(|| (GitServer::start(&s), Registry::basic(&s), Site::start(&s, "")));
    let near = Site::start(&s, "");
    // The sandbox's own API server, at a port that only the proxy reaches.
    let (port, hop) = (free_port(), free_port());
    let _hop = s.relay(hop);
    let (_relay, cluster_url) = (walled.forward(&s, port, hop), format!("https://{NODE}:{port}"));
    s.operator.set_variable("HTTPS_PROXY", &proxy_url);
    s.operator.set_variable("no_proxy", &format!("{},127.0.0.1", near.address));
    s.operator.set_variable("SSL_CERT_FILE", &pki("ca.crt"));
    // Its own API server is then at 127.0.0.1.
    let _own = s.operator.behind_proxy();
    let token = s.project.kubectl(&["create", "token", "dev-deployer"]);
    s.connector("cluster", "Kubernetes", &cluster_url, json!({"token": token, "ca.crt": authority()}));
    let place = json!({"name": "main", "namespace": s.target.name, "connectorRef": {"name": "cluster"}});
    s.define("Environment", "dev", json!({"infrastructures": [place]}));

    let repository = git.repository("web");
    registry.publish("1.2.0", "one");
    let chart = "{apiVersion: v2, name: web, version: 1.0.0}";
    repository.commit(&[("k8s/Chart.yaml", chart), ("k8s/templates/web.yaml", &text_of(&[idle("1")]))]);
    let service = repository.service("HelmRelease", &["k8s"]);
    let call = |url: String| json!({"http": {"url": url}});
    write_files(&far.root, &[("page", "far")]);
    write_files(&near.root, &[("page", "near")]);
    s.steps(json!([rolling(), call(far.url("/page")), call(near.url("/page"))]));
    s.service(service.clone().with("/artifacts/primary", registry.artifact("<+lastPublished.tag>")));
    assert_mentions(s.start().succeeds().part("dev").text("/artifacts/primary"), &[":1.2.0"]);
    assert_eq!((s.target.version(), far.calls("/page").len(), near.calls("/page").len()), ("1".into(), 1, 1));

    // A script's pod gets neither the proxy nor its password.
    let script =
        json!({"image": "busybox:1", "run": "test $(grep -c proxy-url $KUBECONFIG) = 0", "clusterAccess": true});
    s.steps(json!([rolling(), {"script": script}]));
    let public = service.without("/manifests/git/connectorRef");
    s.service(public.clone().with("/manifests/git/url", git.site.url("/public/web.git")));
    s.start().succeeds();

    // Only the proxy could resolve this name, and to itself.
    let local = far.url("/page").replace(NODE, "app.localhost");
    s.service(public.with("/manifests/git/url", local.as_str()));
    s.start().reports("Failed", "InvalidDefinition", &["loopback"]);
    s.stages(json!([plain("a", &[call(local)])]));
    s.start().reports("Failed", "InvalidDefinition", &["loopback"]);
    let log = std::fs::read_to_string(s.directory.join("proxy.log")).unwrap();
    assert!(log.contains(&far.address) && !log.contains(&near.address) && !log.contains("localhost"), "{log}");

    s.operator.set_variable("HTTPS_PROXY", &proxy_url.replace("reins:", "stranger:"));
    s.operator.restart();
    s.stages(json!([plain("a", &[call(far.url("/page"))])]));
    s.start().reports("Failed", "Connectivity", &["through HTTPS_PROXY"]);
    s.judges("Connector", "cluster", "Connectivity", "through HTTPS_PROXY");
    s.assert_hidden(PROXY_PASSWORD);
}
