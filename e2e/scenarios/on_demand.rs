//! Environments that runs make from a pattern, and that go again.

use crate::standard_pipeline::idle_plugin;
use crate::support::*;

/// Defines the pattern `preview`, and has the Pipeline `web` deploy the input `version` to its instance `key`.
pub fn pattern(s: &Scenario, on_demand: Value) {
    for account in ["provisioner", "preview-deployer"] {
        s.project.apply(&object("ServiceAccount", account, json!({})));
    }
    s.bind_everywhere("provisioner", "reins-provisioner");
    s.wait_for_right("provisioner", json!({"resource": "namespaces", "verb": "create"}), true);
    let site = json!({"name": "main", "namespace": format!("{}-pr", s.project.name), "serviceAccountName": "preview-deployer"});
    let on_demand = on_demand.with("/serviceAccountName", "provisioner");
    s.define("Environment", "preview", json!({"onDemand": on_demand, "infrastructures": [site]}));
    s.service(versioned());
    s.stages(json!([to_preview()]));
}

pub fn to_preview() -> Value {
    stage("preview").with("/environments/0/key", "<+input>")
}

pub fn namespace_of(s: &Scenario, key: &str) -> Namespace {
    Namespace::named(&format!("{}-pr-{key}", s.project.name))
}

pub fn deploy<'a>(s: &'a Scenario, key: &str, version: &str) -> Run<'a> {
    s.start_with(json!({"inputs": {"key": key, "version": version}}))
}

/// Waits until the instance is gone, with all that it had.
#[track_caller]
pub fn assert_removed(s: &Scenario, key: &str) {
    s.project.wait_gone("Environment", &format!("preview-{key}"));
    assert!(!cluster().objects().has("Namespace", &namespace_of(s, key).name));
    for kind in ["DeploymentRecord", "ChangeRecord"] {
        assert_eq!(s.project.list(kind, &format!("reins.dev/environment=preview-{key}")), [] as [Value; 0]);
    }
}

fn idle_instance(s: &Scenario, name: &str) -> Value {
    s.project.wait("Environment", name, "idle", |own| own["metadata"]["annotations"]["reins.dev/held-by"].is_null())
}

#[test]
fn a_run_makes_an_instance_under_its_patterns_rules_and_it_goes_when_its_time_is_up() {
    let s = Scenario::new();
    pattern(&s, json!({"limit": 1, "namespaceLabels": {"team": "shop"}}));
    s.project.apply(
        &secret("db", json!({"password": "heron-quartz-81"}))
            .labeled("reins.dev/readable", "true")
            .annotated("reins.dev/environments", "preview"),
    );
    let data =
        json!({"host": "<+env.key>.<+serviceVariables.domain>", "size": "<+secrets.getValue('db/password').length()>"});
    let objects =
        [idle("<+serviceVariables.version>"), config_map("site", data).annotated("harness.io/skip-versioning", "true")];
    s.service(manifests(&objects).with("/variables", json!({"version": "<+input>", "domain": "prod.example"})));
    s.amend(
        "Environment",
        "preview",
        needs_approval().with("/overrides", json!([{"variables": {"domain": "test.example"}}])),
    );
    s.judges("Pipeline", "web", "Valid", "");
    write_files(&s.directory, &[("all.yaml", &s.project.kubectl(&["get", "rpl,rsvc,renv", "--output=yaml"]))]);
    s.reins("plan -f all.yaml -p web -i key=7 -i version=1")
        .ends(0, &["preview-7", &namespace_of(&s, "7").name, "sre"]);

    // The pattern's gate comes before the namespace, and an instance that was never used does not stay.
    let (alice, rejected) = (s.approver("alice"), deploy(&s, "6", "1"));
    rejected.waits_at("preview", "WaitingForApproval");
    assert!(
        s.project.has("Environment", "preview-6") && !cluster().objects().has("Namespace", &namespace_of(&s, "6").name)
    );
    alice.does(&rejected, "Reject", "preview");
    assert_removed(&s, "6");

    let (first, namespace) = (deploy(&s, "7", "1"), namespace_of(&s, "7"));
    first.waits_at("preview", "WaitingForApproval");
    s.amend("Environment", "preview", json!({"approval": null}));
    assert_eq!(first.succeeds().part("preview")["environment"], "preview-7");
    assert_eq!(namespace.get("ConfigMap", "site").text("/data/host"), "7.test.example");
    let (made, before) = (cluster().objects().get("Namespace", &namespace.name), idle_instance(&s, "preview-7"));
    assert_eq!(made["metadata"]["labels"]["team"], "shop");
    assert_mentions(&s.project.kubectl(&["get", "renv"]), &["EXPIRES", before.text("/status/instance/expiryTime")]);
    Dashboard::start(&s, "").shows("/environments", &["on demand", "preview-7", "expires"]);
    deploy(&s, "8", "1").reports("Failed", "LimitExceeded", &["limit of 1", "preview-7"]);

    // A second run reuses it, extends its time, and keeps it past that.
    s.stages(json!([to_preview().with("/steps", json!([rolling(), pause("check")]))]));
    let second = deploy(&s, "7", "2");
    s.during(&second, "preview/check", || {
        let expiry = |own: &Value| own.time("/status/instance/expiryTime");
        s.project.wait("Environment", "preview-7", "extended", |own| expiry(own) > expiry(&before));
        s.amend("Environment", "preview", json!({"onDemand": {"ttl": "1ms"}}));
        s.operator.restart();
        s.project.wait("Environment", "preview-7", "past its time", |own| expiry(own) < jiff::Timestamp::now());
        s.let_operator_catch_up();
        assert!(s.project.get("Environment", "preview-7")["metadata"]["deletionTimestamp"].is_null());
        assert_eq!(namespace.version(), "2");
        assert_eq!(cluster().objects().get("Namespace", &namespace.name)["metadata"]["uid"], made["metadata"]["uid"]);
    });
    second.succeeds();
    assert_removed(&s, "7");
    let rita = s.runner();
    let undo = second.sequel(&rita.orders(&second, order("Rollback", "").with("/confirm", true)));
    undo.reports("Failed", "NotFound", &["preview-7 is gone"]);
}

#[test]
fn an_instance_takes_nothing_that_it_has_not_made_and_a_removal_by_hand_waits_for_its_run() {
    let s = Scenario::new();
    pattern(&s, json!({}));
    let (foreign, namespaces) = (s.namespace("pr-1"), cluster().objects());
    deploy(&s, "1", "1").reports("Failed", "PolicyEvaluationFailure", &["Reins has not made it"]);
    let site = json!({"name": "main", "namespace": s.target.name, "serviceAccountName": "dev-deployer"});
    s.define("Environment", "preview-2", json!({"infrastructures": [site]}));
    deploy(&s, "2", "1").reports("Failed", "PolicyEvaluationFailure", &["preview-2 exists"]);
    deploy(&s, "../x", "1").reports("Failed", "InvalidDefinition", &["cannot be the key"]);

    // Admission holds the account to its project's namespaces, whoever uses it.
    let user = format!("--as={}", s.user("provisioner"));
    let delete = ["delete", "namespace", &foreign.name, "--dry-run=server", &user];
    let bind = ["create", "rolebinding", "x", "--clusterrole=reins-deployer", "--user=x", "--dry-run=server", &user];
    assert_mentions(&cluster().try_kubectl(&delete, "").unwrap_err(), &["reins-provisioners"]);
    assert_mentions(&foreign.try_kubectl(&bind, "").unwrap_err(), &["reins-provisioners"]);

    // A copy of its namespace has all the marks, but another UID.
    deploy(&s, "3", "1").succeeds();
    let copied = namespace_of(&s, "3").name;
    let original = namespaces.get("Namespace", &copied);
    namespaces.delete("Namespace", &copied);

    s.stages(json!([to_preview().with("/steps", json!([rolling(), pause("check")]))]));
    let first = deploy(&s, "4", "1");
    first.waits_at("preview/check", "WaitingForStart");
    s.project.kubectl(&["create", "rolebinding", "remo", "--clusterrole=reins-instance-remover", "--user=remo"]);
    let remo = s.person("remo", "viewer", &[]);
    let remove = |name: &str| remo.request("DELETE", "Environment", &format!("/{name}"), &Value::Null);
    assert_mentions(&remove("preview").unwrap_err(), &["deletes only Environments that a run has made"]);
    remove("preview-4").unwrap();
    s.project
        .wait("Environment", "preview-4", "held", |own| own.text("/status/instance/message").contains("goes when run"));
    s.stages(json!([to_preview().with("/steps", json!([rolling(), idle_plugin(&s)]))]));
    let second = deploy(&s, "4", "2");
    second.says_while_running("until Environment preview-4 has been removed");
    s.during(&first, "preview/check", || assert_eq!(namespace_of(&s, "4").version(), "1"));
    first.succeeds();
    second.succeeds();
    assert_eq!(s.project.list("ChangeRecord", "reins.dev/environment=preview-4").len(), 1);
    let records = s.project.list("DeploymentRecord", "reins.dev/environment=preview-4");
    assert_eq!((records[0].items("/status/history").len(), namespace_of(&s, "4").version()), (1, "2".into()));

    namespaces.wait_gone("Namespace", &copied);
    let marks = json!({"name": copied, "labels": original["metadata"]["labels"], "annotations": original["metadata"]["annotations"]});
    s.apply_global(&object("Namespace", &copied, json!({})).with("/metadata", marks));
    deploy(&s, "3", "2").reports("Failed", "PolicyEvaluationFailure", &["Reins has not made it"]);

    s.project.delete("Environment", "preview");
    assert_removed(&s, "4");
    ["preview-1", "preview-3"].iter().for_each(|name| s.project.wait_gone("Environment", name));
    for name in [&foreign.name, &copied] {
        assert!(namespaces.get("Namespace", name)["metadata"]["deletionTimestamp"].is_null());
        Namespace::named(name).assert_empty();
    }
    assert!(s.project.has("Environment", "preview-2"));
}
