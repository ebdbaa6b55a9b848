//! Whose identity a Connector may have, and where its token may go.

use super::retest;
use crate::support::clouds::Cloud;
use crate::support::*;

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn no_token_for_our_own_cluster_leaves_and_no_credential_passes_to_another_account() {
    let s = Scenario::in_sandbox();
    let (cloud, other) = (Cloud::start(&s), s.namespace("other"));
    // The operator runs as an account of the project, which the cloud trusts.
    let as_operator = cloud.identity(&s, "Azure", "operator");
    s.bind_everywhere("operator", "reins-operator");
    s.wait_for_right("operator", json!({"resource": "secrets", "verb": "get"}), true);
    s.operator.sign_in_with(s.project.kubectl(&["create", "token", "operator"]).trim());
    s.operator.kill();
    s.operator.serve_too(&other.name);

    let (identity, site) = (cloud.identity(&s, "Azure", "reader"), Site::start(&s, ""));
    s.project.apply(&secret("ca", json!({"ca.crt": authority()})));
    let own = "https://kubernetes.default.svc";
    let plain = json!({"provider": "Kubernetes", "serviceAccountName": "dev-deployer", "audience": own});
    let registry = |identity: &Value| json!({"type": "Registry", "url": cloud.url, "identity": identity});
    let named = |name: &str| registry(&identity.clone().with("/serviceAccountName", name));
    let refused = [
        (
            json!({"type": "Kubernetes", "url": site.url(""), "secretRef": {"name": "ca"}, "identity": plain}),
            "InvalidDefinition",
            "would be valid at the operator's own API server",
        ),
        (registry(&identity.clone().with("/audience", own)), "InvalidDefinition", "operator's own API server"),
        (registry(&as_operator), "Authorization", "ServiceAccount operator is the operator's own"),
        (named("absent"), "Authentication", "ServiceAccount absent does not exist"),
        (named("dev-deployer"), "Authentication", "has no annotation azure.workload.identity/client-id; run: kubectl"),
    ];
    for (number, (spec, reason, words)) in refused.into_iter().enumerate() {
        s.define("Connector", &format!("refused-{number}"), spec);
        s.judges("Connector", &format!("refused-{number}"), reason, words);
    }
    assert_eq!((cloud.count(""), site.calls("")), (0, vec![]));

    // One project's login is cached. Another with the same names must prove itself, and so must a new account.
    let front = cloud.front(&s, &site.url(""));
    write_files(&site.root, &[("v2/index.html", "{}")]);
    let spec = registry(&identity).with("/url", front.url("")).with("/secretRef/name", "ca");
    s.define("Connector", "acr", spec.clone());
    s.judges("Connector", "acr", "Valid", "connected");
    let annotations = s.project.get("ServiceAccount", "reader").at("/metadata/annotations").clone();
    let account = object("ServiceAccount", "reader", json!({"metadata": {"annotations": annotations}}));
    other.apply(&account);
    other.apply(&secret("ca", json!({"ca.crt": authority()})));
    other.apply(&object("Connector", "acr", json!({"spec": spec})));
    other.wait("Connector", "acr", "refused", |own| own.condition("Ready").text("/message").contains("AADSTS700213"));
    cloud.distrust("reader");
    s.project.delete("ServiceAccount", "reader");
    s.project.apply(&account);
    retest(&s, "acr");
    s.judges("Connector", "acr", "Authentication", "AADSTS700213");
}

#[test]
fn a_connector_whose_fields_do_not_fit_its_type_is_refused_when_it_is_applied() {
    let s = Scenario::without_operator();
    let with = |provider: &str| json!({"provider": provider, "serviceAccountName": "a"});
    let (url, offer, key) = ("https://a.invalid", json!([{"path": "secret/a"}]), json!({"name": "a"}));
    for (spec, words) in [
        (json!({"type": "Vault", "url": url, "secretRef": key}), "set offer"),
        (json!({"type": "Vault", "url": url, "offer": offer}), "or set identity"),
        (json!({"type": "Vault", "url": url, "offer": offer, "identity": with("Aws")}), "provider to Kubernetes"),
        (json!({"type": "AwsSecretsManager", "url": url, "offer": offer, "identity": with("Gcp")}), "provider to Aws"),
        (json!({"type": "AzureKeyVault", "url": url, "offer": offer, "identity": with("Aws")}), "provider to Azure"),
        (json!({"type": "Git", "url": url, "offer": offer}), "offer is only for"),
        (json!({"type": "Http", "url": url, "vault": {"role": "a"}}), "vault is only for"),
        (json!({"type": "Http", "url": url, "identity": with("Kubernetes")}), "identity is only for"),
        (json!({"type": "HelmRepository", "url": url, "identity": with("Aws")}), "identity is only for"),
        (json!({"type": "Registry", "url": url, "identity": with("Kubernetes")}), "to Aws, Azure or Gcp"),
        (json!({"type": "Registry", "url": url, "region": "eu-west-1"}), "region is only for"),
        (json!({"type": "Kubernetes", "url": url, "identity": with("Aws")}), "set cluster for EKS"),
        (json!({"type": "Kubernetes", "identity": with("Kubernetes")}), "url for any other cluster"),
        (json!({"type": "Kubernetes", "cluster": "a", "secretRef": key}), "cluster is only for"),
        (
            json!({"type": "Kubernetes", "url": url, "identity": with("Kubernetes").with("/endpoints/token", url)}),
            "remove endpoints",
        ),
        (
            json!({"type": "Kubernetes", "url": url, "identity": with("Gcp").with("/serviceAccountName", "b/a")}),
            "serviceAccountName",
        ),
        (json!({"type": "Rancher", "url": url, "secretRef": key}), "set cluster to the cluster's name"),
    ] {
        let connector = object("Connector", "a", json!({"spec": spec}));
        let reply = s.project.try_kubectl(&["create", "-f", "-"], &connector.to_string());
        assert_mentions(&reply.unwrap_err(), &[words]);
    }
}
