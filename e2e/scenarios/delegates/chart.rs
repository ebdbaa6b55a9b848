//! The Delegate's chart, and what the operator's chart has for Delegates.

use crate::support::walled::*;
use crate::support::*;

const REQUIRED: &str = "--set=url=https://reins.example,project=shop,name=eu,secretName=eu";

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn the_chart_connects_two_pods_that_may_deploy_only_to_its_namespaces() {
    let s = Scenario::in_sandbox();
    load_operator_image();
    let (url, home) = (s.take_delegates(NODE), s.namespace("delegate"));
    cluster().kubectl(&["label", "namespace", &home.name, "pod-security.kubernetes.io/enforce=restricted"]);
    home.apply(&secret("eu", json!({"token": DELEGATE_TOKEN, "ca.crt": authority()})));
    let values = format!("--set=url={url},project={},name=eu,secretName=eu,caKey=ca.crt", s.project.name);
    let namespaces = format!("--set=cluster.namespaces={{{}}}", s.target.name);
    for (kind, role) in [("ClusterRole", "reader"), ("ClusterRole", "deployer"), ("ClusterRoleBinding", "reader")] {
        s.delete_at_end(kind, &format!("{}:reins-delegate-eu:{role}", home.name));
    }
    home.helm(&["install", "eu", "charts/reins-delegate", &values, &namespaces, "--wait"]);
    let pods = home.pods("");
    let mut names = Vec::from_iter(pods.iter().map(Json::name));
    names.sort();
    assert_eq!(s.has_connected(&names).items("/status/instances").len(), 2);

    s.deploy_through_delegate(&s.target.name);
    s.judges("Connector", "cluster", "Valid", &format!("system:serviceaccount:{}:reins-delegate-eu", home.name));
    s.deploy(&[idle("1")]).succeeds();
    assert_eq!(s.target.version(), "1");
    s.deploy_through_delegate(&home.name);
    s.start().reports("Failed", "Authorization", &[&home.name]);
}

#[test]
fn the_packaged_chart_stands_alone_and_refuses_what_cannot_work() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, version) = (folder.path().display(), env!("CARGO_PKG_VERSION"));
    let full = format!("{REQUIRED} --set='allow={{*.corp.example:443}},cluster.namespaces={{shop}}'");
    cluster().shell(&format!(
        "helm lint --strict charts/reins-delegate {full} && helm package charts/reins-delegate -d {folder}"
    ));
    let template = format!("helm template eu {folder}/reins-delegate-{version}.tgz --namespace home");
    let all = printed_by(&format!("{template} {full}"));
    assert_eq!(container(the(&all, "Deployment"))["image"], OPERATOR_IMAGE);
    assert_mentions(
        &container(the(&all, "Deployment"))["args"].to_string(),
        &["--allow=*.corp.example:443", "--own-cluster"],
    );
    let rules = |all: &[Value], name: &str| all.iter().find(|role| role.name() == name).unwrap()["rules"].clone();
    assert_eq!(
        rules(&all, "home:reins-delegate-eu:deployer"),
        rules(&printed_by("cat config/rbac/deployer.yaml"), "reins-deployer")
    );

    let all = printed_by(&format!("{template} {REQUIRED} --set='allow={{git.example}}'"));
    assert_eq!(the(&all, "ServiceAccount")["automountServiceAccountToken"], false);
    assert!(all.iter().all(|object| !object.text("/kind").contains("Role")));
    for (values, words) in [
        ("replicas=2", "could reach nothing"),
        ("cluster.namespaces={home}", "own namespace"),
        ("allow={a.example},url=http://reins.example", "https://"),
        ("allow={a.example},project=", "set project"),
    ] {
        assert_mentions(&cluster().shell(&format!("! {template} {REQUIRED} --set='{values}' 2>&1")), &[words]);
    }
}

#[test]
fn the_operators_chart_takes_delegates_only_when_asked() {
    let rendered =
        |values: &str| printed_by(&format!("helm template reins charts/reins --set=clusterResources=false{values}"));
    assert!(!Value::from(rendered("")).to_string().contains("delegate-"));
    let all = rendered(",delegates.enabled=true,delegates.tlsSecretName=tls,delegates.service.type=LoadBalancer");
    let deployment = the(&all, "Deployment");
    let operator = container(deployment);
    assert_mentions(&operator["args"].to_string(), &["--delegate-address=[::]:9443", "--delegate-tls=/delegate-tls"]);
    assert_eq!(operator.at("/ports/2"), &json!({"name": "delegates", "containerPort": 9443}));
    assert_eq!(
        [
            operator.text("/volumeMounts/1/mountPath"),
            deployment.text("/spec/template/spec/volumes/1/secret/secretName")
        ],
        ["/delegate-tls", "tls"]
    );
    let service = all.iter().find(|object| object.name() == "reins-delegate").unwrap();
    assert_eq!([service.text("/spec/type"), service.text("/spec/ports/0/targetPort")], ["LoadBalancer", "delegates"]);
}
