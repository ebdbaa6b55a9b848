//! A real API server that checks each token, as EKS, AKS, GKE, a cluster that trusts ours, and one behind Rancher.

use super::{AUDIENCE, assert_all_hidden, cloud_cluster, complete, deploy_through};
use crate::support::clouds::{AKS_CLUSTER, AKS_SCOPE, Cloud, GKE_CLUSTER, Moto, is_valid};
use crate::support::*;

fn version(remote: &Remote) -> String {
    remote.get("deployment/web").text("/spec/template/metadata/labels/version").to_owned()
}

/// An API server remembers for ten seconds that a token was good.
fn wait_until_refused(remote: &Remote, tokens: &[String]) {
    let (server, authority) = (remote.scope()[1], pki("ca.crt"));
    for token in tokens {
        let ask = format!("curl -s --noproxy '*' --cacert {authority} -H 'Authorization: Bearer {token}' {server}/api");
        eventually("the cluster to refuse a token", || cluster().shell(&ask).contains("Unauthorized").then_some(()));
    }
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_cluster_is_reached_with_each_identity_and_by_its_name_in_rancher() {
    let s = Scenario::in_sandbox();
    let moto = Moto::start(&s);
    let cloud = Cloud::with_aws(&s, &moto);
    let (remote, _discovery) = cloud_cluster(&s, &cloud);
    let role = "arn:aws:iam::123456789012:role/eks";
    moto.post("eks", "/clusters", json!({"name": "prod", "roleArn": role, "resourcesVpcConfig": {}}));
    for (name, provider, cluster) in [
        ("eks", "Aws", "arn:aws:eks:eu-west-1:123456789012:cluster/prod"),
        ("aks", "Azure", AKS_CLUSTER),
        ("gke", "Gcp", GKE_CLUSTER),
    ] {
        let spec = json!({"type": "Kubernetes", "cluster": cluster, "identity": cloud.identity(&s, provider, name)});
        s.define("Connector", name, spec.clone());
        s.define("Connector", &format!("{name}-typo"), spec.with("/cluster", cluster.replace("prod", "pord")));
    }
    s.project.apply(&secret("ca", json!({"ca.crt": authority()})));
    let identity = json!({"provider": "Kubernetes", "serviceAccountName": "dev-deployer"});
    let plain =
        json!({"type": "Kubernetes", "url": remote.scope()[1], "secretRef": {"name": "ca"}, "identity": identity});
    s.define("Connector", "plain", plain.clone().with("/identity/audience", AUDIENCE));
    s.define("Connector", "other-audience", plain);
    let clusters = [("dev", "c-1"), ("twin", "c-2"), ("twin", "c-3"), ("prod", "c-m-e2e")];
    let rancher = cloud.rancher(&s, &remote, &clusters);
    s.project.apply(&secret("rancher", json!({"token": REMOTE_TOKEN, "ca.crt": authority()})));
    let url = rancher.url("/v3");
    s.define(
        "Connector",
        "rancher",
        json!({"type": "Rancher", "url": url, "cluster": "prod", "secretRef": {"name": "rancher"}}),
    );

    let subject = format!("hub:{}", s.user("dev-deployer"));
    for (connector, user) in [
        ("eks", role),
        ("aks", "aks"),
        ("gke", "gke@acme.iam.gserviceaccount.com"),
        ("plain", &subject),
        ("rancher", "u-e2e"),
    ] {
        s.judges("Connector", connector, "Valid", &format!("connected as {user}"));
        deploy_through(&s, connector);
        s.deploy(&[idle(connector)]).succeeds();
        assert_eq!(version(&remote), connector);
    }
    for name in ["eks", "aks", "gke"] {
        s.judges("Connector", &format!("{name}-typo"), "NotFound", "does not have the cluster");
        s.project.delete("Connector", &format!("{name}-typo"));
    }
    s.judges("Connector", "other-audience", "Authentication", "have its API server trust this cluster's issuer");
    s.project.delete("Connector", "other-audience");

    // The last cluster is on the fourth page, and the twins are on two.
    for (cluster, reason, words) in [
        ("prd", "NotFound", "no cluster prd; did you mean prod"),
        ("twin", "InvalidDefinition", "several clusters twin; write one's ID: c-2, c-3"),
        ("c-m-e2e", "Valid", "connected as u-e2e"),
    ] {
        s.amend("Connector", "rancher", json!({"cluster": cluster}));
        s.judges("Connector", "rancher", reason, words);
    }
    s.project.apply(&secret("rancher", json!({"token": "token-old:expired", "ca.crt": authority()})));
    s.start().reports("Failed", "Authentication", &["Connector rancher: Rancher refused", "has not expired"]);

    // Helm reads the token from a file. A script gets a new one, which no log shows.
    deploy_through(&s, "eks");
    s.service(chart("HelmRelease", &[idle("helm")]));
    s.start().succeeds();
    assert_eq!(version(&remote), "helm");
    deploy_through(&s, "aks");
    let before = cloud.count("client_id=aks&scope=6dae");
    let script = json!({"image": IMAGE, "run": "cat $KUBECONFIG; exit 1", "clusterAccess": true});
    s.steps(json!([{"script": script}]));
    s.start().reports("Failed", "ScriptFailed", &[r#""user":{"token":"***"}"#]);
    assert_eq!(cloud.count("client_id=aks&scope=6dae"), before + 1);
    assert_all_hidden(&s, &cloud);
    s.assert_hidden(REMOTE_TOKEN);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_step_outlasts_its_token_and_says_why_if_it_gets_no_other() {
    let s = Scenario::in_sandbox();
    let cloud = Cloud::start(&s);
    let (remote, _discovery) = cloud_cluster(&s, &cloud);
    cloud.set_lifetime(10);
    let identity = cloud.identity(&s, "Azure", "aks");
    s.define("Connector", "aks", json!({"type": "Kubernetes", "cluster": AKS_CLUSTER, "identity": identity}));
    deploy_through(&s, "aks");
    let held_by = |name: &str| {
        let run = s.deploy(&[idle(name), job(name, "true")]);
        run.says_while_running(name);
        eventually("the Job", || remote.try_kubectl(&["get", "job", name], "").ok());
        run
    };
    let revoke_all = || {
        let tokens = cloud.issued();
        cloud.revoke_all();
        wait_until_refused(&remote, &tokens);
    };

    let run = held_by("first");
    let tokens = cloud.set_lifetime(3600);
    eventually("the step's token to expire", || tokens.iter().all(|token| !is_valid(token, AKS_SCOPE)).then_some(()));
    wait_until_refused(&remote, &tokens);
    let late_uses = cloud.late_uses();
    complete(&remote, "first");
    run.succeeds();
    assert_eq!(cloud.late_uses(), late_uses);

    // The cluster refuses a token before its time, in mid-step.
    let run = held_by("second");
    revoke_all();
    complete(&remote, "second");
    run.succeeds();

    // Drift's watches and checks go on with new tokens too.
    remote.kubectl(&["set", "image", "deployment/web", "*=busybox:edited"]);
    let record = s.project.list("DeploymentRecord", "").remove(0);
    s.project
        .wait("DeploymentRecord", record.name(), "drift", |own| own.at("/status/drift").to_string().contains("edited"));

    // The command line makes the exchange itself, and so does an operator that starts in mid-step.
    s.reins("diff --pipeline web").ends(1, &["busybox:edited"]);
    let run = held_by("restart");
    s.operator.restart();
    complete(&remote, "restart");
    run.succeeds();

    let run = held_by("third");
    cloud.distrust("aks");
    revoke_all();
    complete(&remote, "third");
    run.says_while_running("Connector aks: Microsoft Entra ID refused the client aks (401 invalid_client AADSTS700213");
    cloud.trust("aks");
    run.reaches("RolledBack");
    assert_eq!(version(&remote), "restart");
    assert_all_hidden(&s, &cloud);
}
