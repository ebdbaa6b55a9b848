//! What the chart and the Kustomize folders say. `install.rs` runs them.

use std::collections::BTreeMap;
use std::fs;

use crate::support::*;

const TEMPLATE: &str = "helm template reins charts/reins --namespace reins-system";

const DASHBOARD: &str = "dashboard.enabled=true,dashboard.url=https://reins.example,dashboard.oidc.issuer=https://id.example/a,\
                         dashboard.oidc.clientId=reins,dashboard.oidc.secretName=oidc";

fn rendered(options: &str) -> Vec<Value> {
    printed_by(&format!("{TEMPLATE} {options}"))
}

#[track_caller]
fn assert_agree(options: &str, folders: &[&str]) {
    let by_name = |objects: Vec<Value>| {
        let name =
            |object: &Value| ["/kind", "/metadata/namespace", "/metadata/name"].map(|at| object.text(at)).join("/");
        BTreeMap::from_iter(objects.into_iter().map(|object| (name(&object), object)))
    };
    let built = folders.iter().flat_map(|folder| printed_by(&format!("kubectl kustomize {folder}")));
    // Helm is given its namespace, and has to be told to leave the CRDs.
    let built = built.filter(|object| object["kind"] != "Namespace").map(|object| match object.text("/kind") {
        "CustomResourceDefinition" => object.annotated("helm.sh/resource-policy", "keep"),
        _ => object,
    });
    let (chart, built) = (by_name(rendered(options)), by_name(built.collect()));
    assert_eq!(Vec::from_iter(chart.keys()), Vec::from_iter(built.keys()));
    for (name, object) in &chart {
        assert_eq!(object, &built[name], "{name}");
    }
}

#[test]
fn the_chart_and_kustomize_install_the_same() {
    assert_agree("", &["config"]);
    assert_agree(
        "--set 'namespaces={shop}',serviceMonitor.enabled=true,alerts.enabled=true",
        &["config/namespaced", "config/monitoring"],
    );
}

#[test]
fn the_packaged_chart_stands_alone_and_has_the_programs_version() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, version) = (folder.path().display(), env!("CARGO_PKG_VERSION"));
    cluster().shell(&format!("helm lint --strict charts/reins && helm package charts/reins --destination {folder}"));
    let packaged = printed_by(&format!("helm template reins {folder}/reins-{version}.tgz --namespace reins-system"));
    assert!(packaged == rendered(""));
    assert_eq!(container(the(&packaged, "Deployment"))["image"], OPERATOR_IMAGE);
}

#[test]
fn values_reach_the_objects() {
    let digest = format!("sha256:{}", "a".repeat(64));
    let pod = json!({
        "imagePullSecrets": [{"name": "pull"}],
        "priorityClassName": "high",
        "nodeSelector": {"pool": "system"},
        "tolerations": [{"operator": "Exists"}],
        "affinity": {"nodeAffinity": {}},
    });
    let mut values = json!({
        "clusterResources": false,
        "shard": "eu",
        "replicas": 3,
        "cacheSize": 2000000,
        "stateLabels": {"team": "shop"},
        "logLevel": "debug",
        "image": {"repository": "registry.example/reins", "tag": "unused", "digest": digest},
        "podLabels": {"team": "a", "app.kubernetes.io/name": "unused"},
        "podAnnotations": {"note": "b"},
        "env": [{"name": "SSL_CERT_DIR", "value": "/ca"}],
        "volumes": [{"name": "ca", "configMap": {"name": "ca"}}],
        "volumeMounts": [{"name": "ca", "mountPath": "/ca"}],
        "webhooks": {"service": {"type": "LoadBalancer", "port": 8000, "annotations": {"note": "c"}}},
        "alerts": {"enabled": true, "labels": {"release": "prometheus"}},
    });
    values.as_object_mut().unwrap().extend(pod.as_object().unwrap().clone());
    let all = printed_by(&format!("echo '{values}' | helm template eu charts/reins --values -"));

    let deployment = the(&all, "Deployment");
    let (template, operator) = (deployment.at("/spec/template"), container(deployment));
    assert_eq!((deployment.name(), deployment.at("/spec/replicas")), ("reins-eu", &json!(3)));
    for (field, value) in pod.as_object().unwrap() {
        assert_eq!(&template["spec"][field], value);
    }
    let labels = deployment.at("/spec/selector/matchLabels").clone().with("/team", "a");
    assert_eq!(template["metadata"], json!({"labels": labels, "annotations": {"note": "b"}}));
    assert_eq!(operator["image"], format!("registry.example/reins@{digest}"));
    let arguments =
        ["--shard=eu", "--lease=reins-eu", "--cache-size=2000000", "--log-level=debug", "--state-label=team=shop"];
    assert_mentions(&operator["args"].to_string(), &arguments);
    assert_eq!(
        [&operator["env"][0], &operator["volumeMounts"][1], template.at("/spec/volumes/1")],
        ["env", "volumeMounts", "volumes"].map(|list| &values[list][0])
    );
    let webhooks = all.iter().find(|object| object.name() == "reins-eu-webhooks").unwrap();
    assert_eq!(
        ["/spec/type", "/spec/ports/0/port", "/metadata/annotations/note"].map(|at| webhooks.at(at).clone()),
        [json!("LoadBalancer"), json!(8000), json!("c")]
    );
    let alerts = the(&all, "PrometheusRule");
    assert_eq!(alerts.at("/metadata/labels/release"), "prometheus");
    for rule in alerts.items("/spec/groups/0/rules") {
        assert_mentions(rule.text("/expr"), &[r#"job="reins-eu-metrics""#]);
    }
    assert!(all.iter().all(|object| object.name().starts_with("reins-eu")), "a second release would clash");
}

#[test]
fn the_dashboard_has_pods_and_an_account_of_its_own_and_the_operator_links_to_it() {
    let more = "dashboard.oidc.groupsClaim=teams,dashboard.oidc.scopes={email},dashboard.ingress.enabled=true,namespaces={shop}";
    let all = rendered(&format!("--set '{DASHBOARD},{more}'"));
    let find = |kind: &str, name: &str| all.iter().find(|own| own["kind"] == kind && own.name() == name).unwrap();
    let [operator, dashboard] = ["reins", "reins-dashboard"].map(|name| find("Deployment", name));
    assert_mentions(&container(operator)["args"].to_string(), &["--dashboard-url=https://reins.example"]);
    let arguments =
        ["--oidc-issuer=https://id.example/a", "--oidc-groups-claim=teams", "--oidc-scope=email", "--namespace=shop"];
    assert_mentions(&container(dashboard)["args"].to_string(), &arguments);
    assert_eq!(dashboard.at("/spec/template/spec/serviceAccountName"), "reins-dashboard");
    let name_label = "/spec/template/metadata/labels/app.kubernetes.io~1name";
    assert_ne!(dashboard.at(name_label), operator.at(name_label));
    assert_eq!(find("RoleBinding", "reins-dashboard-viewer").at("/metadata/namespace"), "shop");
    assert_eq!(the(&all, "Ingress").at("/spec/rules/0/host"), "reins.example");
}

#[test]
fn wrong_values_are_refused() {
    for (values, words) in [
        ("replica=3", "replica"),
        ("replicas=two", "replicas"),
        ("logLevel=trace", "logLevel"),
        ("image.digest=latest", "digest"),
        ("namespaces=shop", "namespaces"),
        ("namespaces={Shop}", "namespaces"),
        ("namespaces={shop},shard=eu", "not both"),
        ("dashboard.enabled=true", "does not run without sign-in"),
        (&DASHBOARD.replace("secretName=oidc", "secretName="), "dashboard.oidc.secretName is not set"),
        (&DASHBOARD.replace("issuer=https", "issuer=http"), "dashboard.oidc.issuer must start with https"),
        (&DASHBOARD.replace("url=https", "url=http"), "dashboard.url must be https"),
        ("dashboard.url=https://example.com/reins", "no path"),
    ] {
        let complaint = cluster().shell(&format!("! {TEMPLATE} --set '{values}' 2>&1"));
        assert_mentions(&complaint, &[words]);
    }
}

#[test]
fn the_alerts_fire_when_they_should() {
    let (folder, all) = (tempfile::tempdir().unwrap(), rendered("--set alerts.enabled=true"));
    let rules = &the(&all, "PrometheusRule")["spec"];
    let tests = fs::read_to_string(repository().join("config/monitoring/alerts.test.yaml")).unwrap();
    assert_mentions(&tests, &Vec::from_iter(rules.items("/groups/0/rules").iter().map(|rule| rule.text("/alert"))));
    write_files(folder.path(), &[("rules.json", &rules.to_string()), ("tests.yaml", &tests)]);
    let folder = folder.path().display();
    cluster()
        .shell(&format!("cd {folder} && promtool check rules rules.json >&2 && promtool test rules tests.yaml >&2"));
}
