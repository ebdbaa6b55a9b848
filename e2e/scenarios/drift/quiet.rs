//! What is no drift.

use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

/// A mutating webhook that changes the image, as one for a registry's mirror does, and adds an annotation.
fn mutate(call: &Call, _: &[Call]) -> Response {
    let review: Value = call.body.parse().unwrap();
    let patch = json!([
        {"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "busybox:1.37"},
        {"op": "add", "path": "/spec/template/metadata/labels/injected", "value": "true"},
    ]);
    let patch = BASE64_STANDARD.encode(patch.to_string());
    let response = json!({"uid": review["request"]["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch});
    ([("content-type", "application/json")], review.without("/request").with("/response", response).to_string())
        .into_response()
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn defaults_admission_controllers_and_autoscalers_are_no_drift() {
    let (s, server) = (Scenario::in_sandbox(), Server::answering(mutate));
    let site = Site::start(&s, &format!("location / {{ proxy_pass {}; }}", server.url("")));
    let webhook = json!({
        "name": "mirror.e2e.reins.dev", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"url": site.url("/"), "caBundle": BASE64_STANDARD.encode(authority())},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": s.target.name}},
        "rules": [{"apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["deployments"]}],
    });
    s.apply_global(&object("MutatingWebhookConfiguration", &s.project.name, json!({"webhooks": [webhook]})));
    let probe = ["create", "deployment", "probe", "--image=a", "--dry-run=server", "--output=json"];
    eventually("the webhook", || s.target.try_kubectl(&probe, "").ok().filter(|made| made.contains("injected")));

    let workload =
        in_container(mounting(web("1"), "page"), "/resources", json!({"requests": {"memory": "0.015625Gi"}}));
    let workload = in_container(workload, "/volumeMounts/0/readOnly", false).with("/spec/paused", false);
    let rest = [
        marker(),
        page("page", "1"),
        web_service(),
        autoscaler(),
        job("once", "true"),
        secret("db", json!({"a": "b"})),
    ];
    s.deploy(&[&[workload][..], &rest].concat()).succeeds();
    assert_eq!(container(&s.target.get("Deployment", "web"))["image"], "busybox:1.37");

    s.target.delete("Job", "once");
    kubectl(&s, "rollout restart deployment/web");
    kubectl(&s, "scale deployment/web --replicas=2");
    kubectl(&s, "set env deployment/web MESH=on --field-manager=mesh-controller");
    kubectl(&s, "annotate service/web cloud=ready --field-manager=cloud");
    // An edit that is taken back by hand leaves kubectl with the field, in the server's spelling.
    kubectl(&s, "set resources deployment/web --requests=memory=32Mi");
    differs_in(&s, &["Deployment/web spec.template.spec.containers[name=web].resources.requests.memory"]);
    kubectl(&s, "set resources deployment/web --requests=memory=16Mi");
    assert_only(&s, &[]);
    // No autoscaler lifts a workload from zero.
    kubectl(&s, "scale deployment/web --replicas=0");
    differs_in(&s, &["Deployment/web spec.replicas"]);
}

#[test]
fn what_steps_have_done_is_no_drift_and_an_edit_by_hand_still_is_after_an_undo() {
    let s = Scenario::new();
    let objects = [marker(), idle("1"), page("doomed", "1"), config_map("again", json!({"a": "1", "b": "1"}))];
    let again = held_back(&[config_map("again", json!({"a": "2"}))]);
    s.service(manifests(&objects).with("/manifests/inline/again.yaml", again));
    let removal = json!({"spec": {"template": {"spec": {"automountServiceAccountToken": null}}}});
    s.steps(json!([
        rolling(),
        {"patch": {"workload": "Deployment/web", "patch": removal}},
        {"scale": {"workload": "Deployment/web", "count": 1}},
        {"restart": {"workload": "Deployment/web"}},
        {"delete": {"resources": ["ConfigMap/doomed"]}},
        {"apply": {"paths": ["again.yaml"]}},
    ]));
    s.start().succeeds();
    assert_only(&s, &[]);

    kubectl(&s, "set env deployment/web PAGE=by-hand");
    s.steps(json!([rolling(), hold()]));
    let run = s.deploy(&[marker(), idle("2"), page("doomed", "2")]);
    run.at_step("hold");
    s.runner().fails(&run, "dev/hold");
    run.reaches("RolledBack");
    assert_only(&s, &["Deployment/web spec.template.spec.containers[name=web].env[name=PAGE].value"]);

    // The manifest's own count is drift now.
    s.amend("Environment", "dev", json!({"drift": "Correct"}));
    kubectl(&s, "scale deployment/web --replicas=0");
    s.target.wait("Deployment", "web", "corrected", |own| {
        own["spec"]["replicas"] == 1 && container(own)["env"][0]["value"] == "1"
    });
    assert!(!s.target.has("ConfigMap", "doomed"));
}

#[test]
fn what_kubectl_apply_has_added_is_still_drift_after_an_undo_and_a_default_is_not() {
    let s = Scenario::new();
    s.steps(json!([rolling()]));
    s.deploy(&[marker(), idle("1")]).succeeds();
    let by_hand =
        in_container(idle("1"), "/env", json!([{"name": "PAGE", "value": "1"}, {"name": "DEBUG", "value": "1"}]));
    s.target.try_kubectl(&["apply", "--filename=-"], &by_hand.to_string()).unwrap();
    let added = ["Deployment/web spec.template.spec.containers[name=web].env[name=DEBUG]"];
    differs_in(&s, &added);
    s.steps(json!([rolling(), hold()]));
    let run = s.deploy(&[marker(), idle("2").with("/spec/revisionHistoryLimit", 3)]);
    run.at_step("hold");
    s.runner().fails(&run, "dev/hold");
    run.reaches("RolledBack");
    assert_only(&s, &added);
}

#[test]
fn colors_are_no_drift() {
    let s = Scenario::new();
    let release = |version: &str| [marker(), idle(version), web_service(), config_map("both", json!({version: "a"}))];
    s.steps(json!([new_color(), swap()]));
    s.deploy(&release("1")).succeeds();
    s.steps(json!([new_color()]));
    s.deploy(&release("2")).succeeds();
    // The marker stays edited, since a correction could undo a part of the staged color.
    s.amend("Environment", "dev", json!({"drift": "Correct"}));
    s.target.patch("ConfigMap", "marker", json!({"data": {"text": "edited"}}));
    differs_in(&s, &["ConfigMap/marker data.text RolloutStanding"]);
    s.amend("Environment", "dev", json!({"drift": "Report"}));
    s.steps(json!([swap(), scale_down()]));
    s.start().succeeds();
    differs_in(&s, &[]);
    assert_only(&s, &[]);
    kubectl(&s, r#"patch service/web -p {"spec":{"selector":{"harness.io/color":"blue"}}}"#);
    differs_in(&s, &["Service/web spec.selector"]);
}

#[test]
fn an_object_that_another_service_has_taken_over_is_that_ones() {
    let s = Scenario::new();
    s.deploy(&[marker(), config_map("shared", json!({"a": "1"}))]).succeeds();
    s.define("rsvc", "other", manifests(&[config_map("shared", json!({"b": "2"}))]));
    s.stages(json!([stage("dev").with("/services/0/name", "other")]));
    s.start().succeeds();
    assert_only(&s, &[]);

    // A copy from elsewhere has another owner's label too.
    let copy = s.target.get("ConfigMap", "shared").with("/metadata/name", "marker").without("/metadata/uid");
    let copy = copy.without("/metadata/resourceVersion").without("/metadata/managedFields");
    s.target.try_kubectl(&["replace", "--filename=-"], &copy.to_string()).unwrap();
    wait(&s, "the copy", |record| differences(record).contains(&"ConfigMap/marker data.text".to_owned()));
}

#[test]
fn a_helm_release_is_in_sync_after_an_undo_and_not_after_an_upgrade_by_hand() {
    let s = Scenario::new();
    let hook = page("hook", "1")
        .annotated("helm.sh/hook", "pre-install")
        .annotated("helm.sh/hook-delete-policy", "hook-succeeded");
    let deploy = |workload: Value| {
        let workload = in_container(workload, "/resources", json!({"requests": {"cpu": 0.01}}));
        let workload = in_pod(workload, "/hostNetwork", false);
        s.service(chart("HelmRelease", &[marker(), workload, web_service(), hook.clone()]));
        s.start()
    };
    deploy(idle("1")).succeeds();
    assert_only(&s, &[]);
    deploy(broken("2")).reaches("RolledBack");
    assert_only(&s, &[]);

    s.amend("Environment", "dev", json!({"drift": "Correct"}));
    kubectl(&s, "set env deployment/web PAGE=by-hand");
    s.target.delete("Service", "web");
    s.target.wait("Service", "web", "made again", |own| {
        own["metadata"]["annotations"]["meta.helm.sh/release-name"] == "web-dev"
    });
    s.target.wait("Deployment", "web", "corrected", |own| container(own)["env"][0]["value"] == "1");
    deploy(idle("3")).succeeds();
    reaches(&s, "Drifted", "InSync");

    let all = text_of(&[marker(), idle("4"), web_service()]);
    write_files(&s.directory, &[("chart/Chart.yaml", CHART_FILE), ("chart/templates/all.yaml", &all)]);
    s.launch(&format!("helm upgrade web-dev chart --namespace {}", s.target.name)).ends(0, &[]);
    assert_mentions(&reaches(&s, "Drifted", "Overwritten"), &["of the Helm release web-dev"]);
    s.let_operator_catch_up();
    assert_eq!(s.target.version(), "4");
}

#[test]
fn a_restart_leaves_the_environments_conditions_alone_though_the_records_are_slow_to_list() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    let before = s.project.wait("Environment", "dev", "healthy", |own| own.is("Healthy"));
    s.operator.kill();
    // The next operator gets the project only after its first lists, and so lists again.
    s.project.patch("Lease", "reins-operator", json!({"spec": {"holderIdentity": "another"}}));
    s.project.create_all(500, |number| {
        let spec =
            json!({"service": "web", "environment": format!("gone-{number}"), "infrastructure": "a", "namespace": "a"});
        object("DeploymentRecord", &format!("gone-{number}"), json!({"spec": spec}))
    });
    let meter = s.operator.metered();
    eventually("the first check", || (meter.sum(r#"reins_drift_targets{state="watched"}"#) == 1).then_some(()));
    meter.await_rest();
    assert_eq!(s.project.get("Environment", "dev")["metadata"], before["metadata"]);
}
