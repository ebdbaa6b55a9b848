//! A strategy that would run two copies of what must run alone is refused before the first write.

use crate::support::*;

#[test]
fn a_workload_that_must_run_alone_gets_no_canary_and_no_second_color() {
    let recreated = |version| idle(version).with("/spec/strategy/type", "Recreate");
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    let single_writer = |version| in_pod(idle(version), "/volumes", volumes.clone());
    let claim = claim().with("/spec/accessModes/0", "ReadWriteOncePod");
    for (workloads, cause) in [(["1", "2"].map(recreated), "Recreate"), (["1", "2"].map(single_writer), "data")] {
        let s = Scenario::new();
        let [old, new] = workloads.map(|workload| [workload, web_service(), claim.clone()]);
        s.deploy(&old).succeeds();
        let before = s.target.fingerprint();
        for steps in [json!([canary(), rolling()]), json!([new_color(), swap()])] {
            s.steps(steps.clone());
            let run = s.deploy(&new);
            run.wait("a refusal", |run| run.is("Finished") || s.target.list("Deployment", "").len() > 1);
            assert_eq!(s.target.fingerprint(), before, "{steps}");
            run.says("Failed", &[cause]);
        }
    }
}

#[test]
fn a_deployment_that_would_leave_two_copies_of_the_application_is_refused() {
    let s = Scenario::new();
    let instance = |name: &str| {
        let labels = json!({"app.kubernetes.io/name": "shop", "app.kubernetes.io/instance": name});
        let workload = web("1").with("/metadata/name", name).with("/spec/selector/matchLabels", labels.clone());
        workload.with("/spec/template/metadata/labels", labels)
    };
    for (running, name) in [(web("1").with("/metadata/name", "legacy"), "legacy"), (instance("shop"), "shop")] {
        s.target.kubectl_apply(&running).unwrap();
        s.target.wait_rolled_out(name);
    }
    let before = s.target.fingerprint();
    s.deploy(&[web("2"), web_service()]).says("Failed", &["Deployment/legacy runs the same application"]);
    let named_by_release = chart("Helm", &[instance("{{ .Release.Name }}")]);
    s.service(named_by_release.clone());
    s.start().says("Failed", &["Deployment/shop", "releaseName to shop"]);
    assert_eq!(s.target.fingerprint(), before);

    s.service(named_by_release.clone().with("/releaseName", "shop"));
    s.start().succeeds();
    s.service(named_by_release.with("/releaseName", "other"));
    s.start().says("Failed", &["Deployment/shop", "prune: true"]);
}

#[test]
fn pods_that_would_leave_a_service_without_endpoints_are_refused() {
    let s = Scenario::new();
    s.deploy(&[web("1")]).succeeds();
    s.target.apply(&web_service().with("/spec/selector/version", "1"));
    let before = s.target.fingerprint();
    s.deploy(&[web("2")]).says("Failed", &["Service/web without endpoints"]);
    assert_eq!(s.target.fingerprint(), before);
}

#[test]
fn an_object_that_is_being_deleted_is_waited_for_before_the_first_write() {
    let s = Scenario::new();
    s.target.apply(&web_service().with("/metadata/finalizers", json!(["e2e.reins.dev/held"])));
    s.target.delete("Service", "web");
    let run = s.deploy(&[page("first", "1"), web_service()]);
    run.says_while_running("being deleted");
    assert!(!s.target.has("ConfigMap", "first"));
    s.target.patch("Service", "web", json!({"metadata": {"finalizers": null}}));
    run.succeeds();
}

#[test]
fn an_object_whose_webhook_the_release_brings_does_not_keep_the_rest_from_being_applied() {
    let s = Scenario::new();
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]});
    let webhook = json!({
        "name": "checked.e2e.reins.dev", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 1, "rules": [rule],
        "clientConfig": {"service": {"namespace": s.target.name, "name": "web"}},
        "objectSelector": {"matchLabels": {"checked": s.project.name}},
    });
    let (kind, checked) = ("ValidatingWebhookConfiguration", page("checked", "1").labeled("checked", &s.project.name));
    s.apply_global(&object(kind, &s.project.name, json!({"webhooks": [webhook]})));
    let probe = || s.target.try_kubectl(&["create", "--dry-run=server", "--filename=-"], &checked.to_string());
    eventually("the webhook to be called", || probe().err());

    let run = s.deploy(&[checked.clone(), idle("1"), web_service()]);
    run.says_while_running("failed calling webhook");
    assert_eq!(s.target.version(), "1");
    // As if its pods had started.
    cluster().objects().patch(kind, &s.project.name, json!({"webhooks": [webhook.with("/failurePolicy", "Ignore")]}));
    run.succeeds();
    assert!(s.target.has("ConfigMap", "checked"));
}
