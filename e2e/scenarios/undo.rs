//! An undo restores what was live just before the run, takes nothing that others need, and is not left half done.

use crate::support::*;

#[test]
fn an_adopted_deployment_that_lists_a_variable_twice_is_restored_and_then_deployed() {
    let s = Scenario::new();
    let modes = |modes: &[&str]| Value::from_iter(modes.iter().map(|mode| json!({"name": "MODE", "value": mode})));
    s.target.kubectl_apply(&in_container(idle("1"), "/env", modes(&["default", "mine"]))).unwrap();
    let live = || container(&s.target.get("Deployment", "web")).clone();

    s.deploy(&[in_container(broken("2"), "/env", modes(&["mine"]))]).reaches("RolledBack");
    assert_eq!((live().text("/image"), live().items("/env").last().unwrap().text("/value")), (IMAGE, "mine"));
    s.deploy(&[in_container(idle("3"), "/env", modes(&["mine"]))]).succeeds();
    assert_eq!(live()["env"], modes(&["mine"]));
}

#[test]
fn a_port_that_was_edited_by_hand_is_put_back_by_a_deployment_and_kept_by_an_undo() {
    let s = Scenario::new();
    let service = web_service().with("/spec/ports/0/name", "http");
    s.deploy(&[idle("1"), service.clone()]).succeeds();
    let edit = r#"[{"op": "replace", "path": "/spec/ports/0/port", "value": 81}]"#;
    s.target.kubectl(&["patch", "service/web", "--field-manager=kubectl-edit", "--type=json", "--patch", edit]);
    let ports =
        || Value::from_iter(s.target.get("Service", "web").items("/spec/ports").iter().map(|p| p["port"].clone()));

    s.deploy(&[broken("2"), service.clone()]).reaches("RolledBack");
    assert_eq!(ports(), json!([81]));
    s.deploy(&[idle("3"), service]).succeeds();
    assert_eq!(ports(), json!([80]));
}

#[test]
fn a_failed_change_of_renderer_goes_straight_back_to_the_live_version() {
    let s = Scenario::new();
    s.steps(json!([{"rollingDeploy": {"prune": true}}]));
    let deploy = |renderer, name: &str, workload| {
        let chart_file = format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}");
        s.service(
            chart(renderer, &[draining(workload), web_service()]).with("/manifests/inline/Chart.yaml", chart_file),
        );
        s.start()
    };
    deploy("HelmRelease", "web", web("1")).succeeds();
    let uid = s.target.get("Deployment", "web")["metadata"]["uid"].clone();
    deploy("Helm", "renamed", web("2")).succeeds();
    eventually("the old pod to go", || s.target.list("Pod", "version=1").is_empty().then_some(()));

    let (load, changes) = (s.load("2"), s.target.follow("Deployment"));
    deploy("HelmRelease", "renamed", broken("3")).reaches("RolledBack");
    assert_eq!(s.target.version(), "2");
    assert!(changes.try_iter().all(|(_, web)| web.at("/spec/template/metadata/labels/version") != "1"));
    deploy("HelmRelease", "renamed", web("4")).succeeds();
    load.assert_only_saw(&["2", "4"]);
    assert_eq!(s.target.get("Deployment", "web")["metadata"]["uid"], uid);
}

#[test]
fn an_object_that_another_service_ships_is_neither_undone_nor_pruned() {
    let s = Scenario::new();
    let account = object("ServiceAccount", "shared", json!({}));
    s.deploy(&[account.clone(), in_pod(idle("1"), "/serviceAccountName", "shared")]).succeeds();
    let uid = || s.target.get("ServiceAccount", "shared")["metadata"]["uid"].clone();
    let first = uid();
    let pruning = stage("dev").with("/steps", json!([{"rollingDeploy": {"prune": true}}]));
    s.stages(json!([pruning.with("/services/0/name", "tool")]));
    let deploy_tool = |objects: &[Value]| {
        s.define("rsvc", "tool", manifests(objects));
        s.start()
    };

    deploy_tool(&[account.clone(), broken("1").with("/metadata/name", "tool")]).reaches("RolledBack");
    assert_eq!(uid(), first);
    deploy_tool(&[account, page("tool", "1")]).succeeds();
    deploy_tool(&[page("tool", "1")]).succeeds();
    assert_eq!(uid(), first);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn an_object_that_a_helm_release_ships_too_is_put_back_by_its_undo_and_not_pruned_by_the_other() {
    let s = Scenario::in_sandbox();
    let deploy = |service: &str, spec: Value| {
        s.define("rsvc", service, spec);
        let pruning = stage("dev").with("/steps", json!([{"rollingDeploy": {"prune": true}}]));
        s.stages(json!([pruning.with("/services/0/name", service)]));
        s.start()
    };
    let shared = || {
        let live = s.target.get("ConfigMap", "shared");
        json!([live["metadata"]["uid"], live["metadata"]["labels"], live["data"]])
    };
    deploy("tool", manifests(&[page("shared", "1")])).succeeds();
    deploy("web", chart("HelmRelease", &[idle("1")])).succeeds();
    let before = shared();
    deploy("web", chart("HelmRelease", &[broken("2"), page("shared", "2")])).reaches("RolledBack");
    assert_eq!(shared(), before);

    deploy("web", chart("HelmRelease", &[idle("1"), page("shared", "1")])).succeeds();
    deploy("tool", manifests(&[page("shared", "1")])).succeeds();
    deploy("tool", manifests(&[page("other", "1")])).succeeds();
    assert_eq!(shared()[0], before[0]);
}

#[test]
fn an_undo_without_rights_goes_on_once_they_are_back() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    s.steps(json!([canary(), pause("go"), rolling()]));
    let run = s.deploy(&[web("2")]);
    run.waits_at("dev/go", "WaitingForStart");
    s.target.delete("RoleBinding", "dev-deployer");
    s.wait_for_right("dev-deployer", json!({"namespace": s.target.name, "resource": "secrets", "verb": "get"}), false);
    s.runner().does(&run, "Cancel", "");
    s.let_operator_catch_up();
    assert!(s.target.has("Deployment", "web-canary"));

    s.let_edit("dev-deployer", &s.target);
    run.ends();
    assert_eq!((s.target.inventory(), s.target.version()), (vec!["Deployment/web".into()], "1".into()));
}

#[test]
fn a_rollback_action_finishes_an_undo_that_ran_out_of_time() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    let dev = stage("dev").with("/steps", json!([rolling(), hold()]));
    s.stages(json!([dev.with("/rollbackSteps", json!([{"rollingRollback": {}, "timeout": "10s"}]))]));
    let run = s.deploy(&[idle("2"), page("added", "2")]);
    run.at_step("hold");
    let probe = ["annotate", "deployment/web", "probe=1"];
    s.deny("apps", "deployments", "held by the test", &probe);
    s.runner().fails(&run, "dev/hold");
    run.reaches("Failed");

    s.stop_denying(&probe);
    run.sequel(&s.runner().does(&run, "Rollback", "")).succeeds();
    assert_eq!((s.target.inventory(), s.target.version()), (vec!["Deployment/web".into()], "1".into()));
}

#[test]
fn an_undo_passes_over_a_kind_that_has_gone_and_the_next_one_does_not_bring_the_rejected_version_back() {
    let s = Scenario::new();
    let widgets = s.widgets();
    let release = |version| [idle(version), widgets.object("gadget", json!({"version": version}))];
    s.deploy(&release("1")).succeeds();
    s.steps(json!([rolling(), approval()]));
    let reject = |run: Run| {
        run.sees("dev/gate", "Waiting");
        cluster().kubectl(&["delete", "crd", &widgets.name, "--ignore-not-found"]);
        // Refused if the stage has failed for its lost object by now.
        s.approver("ann").submit(&run, order("Reject", "dev/gate")).unwrap();
        run.reaches("RolledBack");
        assert_eq!(s.target.version(), "1");
    };
    reject(s.deploy(&release("2")));
    reject(s.deploy(&[idle("3")]));
}

#[test]
fn a_helm_release_with_no_deployed_revision_is_not_uninstalled() {
    let s = Scenario::new();
    let farewell = page("farewell", "").annotated("helm.sh/hook", "pre-delete");
    let chart_directory = s.directory.join("chart").display().to_string();
    let upgrade = |objects: &[Value]| {
        write_files(&s.directory, &[("chart/Chart.yaml", CHART_FILE), ("chart/templates/all.yaml", &text_of(objects))]);
        format!("helm --namespace {} upgrade --install web-dev {chart_directory}", s.target.name)
    };
    let good = upgrade(&[idle("1"), farewell.clone()]);
    cluster().shell(&format!("{good} && {good}"));
    s.target.delete("Secret", "sh.helm.release.v1.web-dev.v2");
    let invalid = page("Not_A_Name", "").annotated("helm.sh/hook", "pre-upgrade");
    cluster().shell(&format!("! {}", upgrade(&[idle("1"), farewell.clone(), invalid])));
    let states = || {
        let history: Value = s.target.helm(&["history", "web-dev", "--output=json"]).parse().unwrap();
        Vec::from_iter(history.items("").iter().map(|revision| revision.text("/status").to_owned()))
    };
    assert_eq!(states(), ["superseded", "failed"]);
    let uid = s.target.get("Deployment", "web")["metadata"]["uid"].clone();

    s.service(chart("HelmRelease", &[broken("2"), farewell]));
    s.start().reaches("RolledBack");
    assert!(!s.target.has("ConfigMap", "farewell"), "a delete hook ran");
    assert_eq!((s.target.version(), &s.target.get("Deployment", "web")["metadata"]["uid"]), ("1".into(), &uid));
    assert_eq!(states().last().unwrap(), "deployed");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_rollback_action_to_an_image_that_is_gone_leaves_the_working_version() {
    let s = Scenario::in_sandbox();
    let (images, image) = ("ctr --namespace k8s.io images", format!("docker.io/library/{}:1", s.project.name));
    cluster().shell(&format!("{images} tag docker.io/library/{IMAGE} {image}"));
    let old = in_container(in_container(web("1"), "/image", image.as_str()), "/imagePullPolicy", "Never");
    s.deploy(&[old, web_service()]).succeeds();
    let run = s.deploy(&[web("2"), web_service()]);
    run.succeeds();
    cluster().shell(&format!("{images} remove {image}"));

    let load = s.load("2");
    let rollback = run.sequel(&s.runner().does(&run, "Rollback", "")).ends();
    assert_ne!(rollback.text("/status/phase"), "Succeeded");
    assert_eq!(s.target.version(), "2");
    s.target.wait_rolled_out("web");
    load.assert_only_saw(&["2"]);
}

#[test]
fn rolled_back_names_what_stays() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    let hook = job("migrate", "true").annotated("helm.sh/hook", "pre-upgrade");
    let kept = page("kept", "2").annotated("helm.sh/resource-policy", "keep");
    s.service(chart("Helm", &[hook, kept, claim(), page("added", "2"), broken("2")]));
    let words = ["not undone", "Job/migrate has run", "ConfigMap/kept stays", "PersistentVolumeClaim/data stays"];
    s.start().says("RolledBack", &words);
    assert!(s.target.has("ConfigMap", "kept") && !s.target.has("ConfigMap", "added"));
}

#[test]
fn no_undo_and_no_hook_deletes_what_a_pod_uses() {
    let s = Scenario::new();
    let (account, hook) =
        (object("ServiceAccount", "tool", json!({})), page("page", "1").annotated("helm.sh/hook", "pre-install"));
    s.steps(json!([rolling(), hold()]));
    s.service(chart("Helm", &[account, hook]));
    let first = s.start();
    first.at_step("hold");
    s.target.apply(&in_pod(mounting(web("1"), "page"), "/serviceAccountName", "tool"));
    s.target.wait_rolled_out("web");
    let uids = || {
        [("ServiceAccount", "tool"), ("ConfigMap", "page")]
            .map(|(kind, name)| s.target.get(kind, name)["metadata"]["uid"].clone())
    };
    let before = uids();
    s.runner().fails(&first, "dev/hold");
    first.says("RolledBack", &["ServiceAccount/tool stays"]);
    s.start().at_step("hold");
    assert_eq!(uids(), before);
}

#[test]
fn a_workload_that_was_down_before_the_run_is_put_back_as_it_was() {
    let s = Scenario::new();
    s.target.apply(&gated(web("1")));
    s.target.running_pod("version=1");
    s.deploy(&[broken("2")]).reaches("RolledBack");
    assert_eq!(s.target.version(), "1");
}

#[test]
fn an_undo_brings_back_what_was_pruned_or_collected_as_the_releases_own() {
    let s = Scenario::new();
    let release = |name: &str, page: &str| {
        let workload = in_container(web("1"), "/envFrom", json!([{"configMapRef": {"name": "settings"}}]));
        [workload.with("/metadata/name", name), config_map("settings", json!({"SETTING": page}))]
    };
    for page in ["1", "2"] {
        s.deploy(&release("web", page)).succeeds();
    }
    let (before, pruning) = (s.target.inventory(), json!({"rollingDeploy": {"prune": true}}));
    s.steps(json!([pruning, hold()]));
    let run = s.deploy(&release("renamed", "3"));
    s.runner().fails(&run, "dev/hold");
    run.reaches("RolledBack");
    assert_eq!(s.target.inventory(), before);

    s.steps(json!([pruning]));
    s.deploy(&release("renamed", "3")).succeeds();
    assert!(!s.target.has("Deployment", "web"));
    assert_eq!(s.target.list("ConfigMap", "reins.dev/release").len(), 3);
}

#[test]
fn a_webhook_that_the_failed_version_has_brought_does_not_block_its_undo() {
    let (s, kind) = (Scenario::new(), "ValidatingWebhookConfiguration");
    s.let_manage("admissionregistration.k8s.io", "validatingwebhookconfigurations");
    s.delete_at_end(kind, &s.project.name);
    s.deploy(&[idle("1"), web_service()]).succeeds();
    let webhook = json!({
        "name": "check.e2e.reins.dev",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 1,
        "rules": [{"apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["deployments"]}],
        "clientConfig": {"service": {"namespace": s.target.name, "name": "web"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": s.target.name}},
    });
    s.steps(json!([rolling(), hold()]));
    let run = s.deploy(&[idle("2"), web_service(), object(kind, &s.project.name, json!({"webhooks": [webhook]}))]);
    run.at_step("hold");
    let edit = ["annotate", "deployment/web", "edited=yes", "--dry-run=server"];
    eventually("the webhook to refuse edits", || s.target.try_kubectl(&edit, "").err());
    s.runner().fails(&run, "dev/hold");
    run.reaches("RolledBack");
    assert_eq!((s.target.version(), cluster().objects().has(kind, &s.project.name)), ("1".into(), false));
}

#[test]
fn an_undo_waits_to_see_a_pod_without_a_probe_stay_up() {
    let s = Scenario::new();
    s.deploy(&[web("1").without("/spec/template/spec/containers/0/readinessProbe")]).succeeds();
    s.steps(json!([rolling(), hold()]));
    let run = s.deploy(&[web("2")]);
    s.runner().fails(&run, "dev/hold");
    let message = "/status/stages/0/rollbackSteps/0/message";
    run.wait("the wait for the old pod", |run| run.text(message).contains("has no readiness probe"));
    run.reaches("RolledBack");
    assert_eq!(s.target.version(), "1");
}
