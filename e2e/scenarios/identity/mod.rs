//! Short-lived credentials in place of keys: a ServiceAccount's identity, a GitHub App, and Rancher's clusters.

mod clusters;
mod faults;
mod github;
mod limits;
mod registries;

use crate::support::clouds::Cloud;
use crate::support::*;

/// Has the Environment `dev` deploy to the namespace `shop` through the Connector.
fn deploy_through(s: &Scenario, connector: &str) {
    let place = json!({"name": "main", "namespace": "shop", "connectorRef": {"name": connector}});
    s.define("Environment", "dev", json!({"infrastructures": [place]}));
}

/// A real API server that asks `cloud` who a token belongs to, as EKS, AKS and GKE ask theirs. It also trusts the
/// sandbox's issuer for its own address, with its own JWT authenticator. Both kinds of user may edit `shop`.
fn cloud_cluster(s: &Scenario, cloud: &Cloud) -> (Remote, Site) {
    let (discovery, issuer) = (Site::start(s, ""), "https://kubernetes.default.svc");
    let document = json!({"issuer": issuer, "jwks_uri": discovery.url("/keys")}).to_string();
    let keys = cluster().kubectl(&["get", "--raw", "/openid/v1/jwks"]);
    write_files(&discovery.root, &[("discovery", &document), ("keys", &keys)]);
    let jwt = json!({
        "issuer": {
            "url": issuer,
            "discoveryURL": discovery.url("/discovery"),
            "certificateAuthority": authority(),
            "audiences": [AUDIENCE],
        },
        "claimMappings": {"username": {"claim": "sub", "prefix": "hub:"}, "groups": {"expression": "['cloud']"}},
    });
    let config =
        json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AuthenticationConfiguration", "jwt": [jwt]});
    let webhook = json!({
        "current-context": "cloud",
        "contexts": [{"name": "cloud", "context": {"cluster": "cloud"}}],
        "clusters": [{"name": "cloud", "cluster": {"server": format!("{}/review", cloud.url)}}],
    });
    write_files(&s.directory, &[("jwt.json", &config.to_string()), ("webhook.json", &webhook.to_string())]);
    let remote = Remote::start_with(
        s,
        "--authentication-config=jwt.json --authentication-token-webhook-config-file=webhook.json
         --authentication-token-webhook-version=v1 --authentication-token-webhook-cache-ttl=0s",
    );
    cloud.describe(remote.scope()[1]);
    remote.kubectl(&["create", "rolebinding", "cloud", "--clusterrole=edit", "--group=cloud"]);
    eventually("the role", || {
        remote.try_kubectl(&["auth", "can-i", "create", "jobs", "--as=a", "--as-group=cloud"], "").ok()
    });
    (remote, discovery)
}

const AUDIENCE: &str = "prod-cluster";

/// That cluster runs no Jobs, so one lasts until this ends it.
fn complete(remote: &Remote, job: &str) {
    let now = in_seconds(0);
    let conditions = ["SuccessCriteriaMet", "Complete"].map(|kind| json!({"type": kind, "status": "True"}));
    let status = json!({"status": {"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}});
    remote.kubectl(&["patch", "job", job, "--subresource=status", "--type=merge", "--patch", &status.to_string()]);
}

/// Has the Connector tested again.
fn retest(s: &Scenario, connector: &str) {
    let annotations = json!({"test": jiff::Timestamp::now().to_string()});
    s.project.patch("Connector", connector, json!({"metadata": {"annotations": annotations}}));
}

#[track_caller]
fn assert_all_hidden(s: &Scenario, cloud: &Cloud) {
    let kinds = ["PipelineRun", "Connector", "Event", "DeploymentRecord"];
    let shown =
        Value::from_iter(kinds.iter().flat_map(|kind| s.project.list(kind, ""))).to_string() + &s.operator.log();
    for credential in cloud.issued().iter().map(String::as_str).chain(["eyJhbGciOi", "k8s-aws-v1"]) {
        assert!(!shown.contains(credential), "{credential} is shown: {shown}");
    }
}
