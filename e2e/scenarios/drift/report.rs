//! Edits, deletions and unhealthy workloads are reported.

use super::*;

const CONTAINER: &str = "Deployment/web spec.template.spec.containers[name=web]";

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn an_edit_shows_everywhere_and_is_told_once_even_if_no_operator_saw_it_happen() {
    let s = Scenario::without_operator();
    let (meter, server) = (s.operator.metered(), listen(&s));
    s.person("vera", "viewer", &[]);
    s.deploy(&[idle("1")]).succeeds();
    reaches(&s, "Drifted", "InSync");
    s.reins("diff web -e dev --as vera").ends(0, &["# web in dev/main, revision 1: InSync"]);
    s.reins("diff wbe -e dev --as vera").ends(2, &["there is no Service wbe", "web"]);
    s.reins("diff web -e prod --as vera").ends(2, &["there is no Environment prod", "dev"]);

    kubectl(&s, "set image deployment/web web=busybox:1.37");
    assert_mentions(&reaches(&s, "Drifted", "Edited"), &["image was changed by kubectl-set"]);
    s.reins("status --as vera").ends(0, &["Drifted"]);
    assert_eq!(s.reins("status web -o json --as vera").json()[0]["state"], "Drifted");
    s.reins("diff web -e dev --as vera").ends(1, &[&format!("{CONTAINER}.image"), "\n- busybox:1\n+ busybox:1.37\n"]);
    let environment = s.project.wait("Environment", "dev", "drifted", |own| own.is("Drifted"));
    assert!(environment.is("Ready") && condition(&environment, "Drifted").text("/message").ends_with(": web"));
    Dashboard::start(&s, "--as vera").shows("/environments", &[">Drifted<", "changed by kubectl-set"]);
    has_event(&s, "Drifted: web in dev");
    assert_eq!(meter.sum(r#"reins_drift_targets{state="drifted"}"#), 1);
    assert_mentions(was_told(&server, &["Drifted"])[0].text("/text"), &["has drifted", "diff web -e dev"]);
    assert_eq!(container(&s.target.get("Deployment", "web"))["image"], "busybox:1.37");

    // An edit of the Environment must not cost it the condition, and a restart repeats no message.
    wait(&s, "the message's result", |record| record.at("/status/drift/notifications/0/result") == "Sent");
    s.amend("Environment", "dev", json!({"historyLimit": 5}));
    let checked = |own: &Value| own["status"]["observedGeneration"] == own["metadata"]["generation"];
    assert!(s.project.wait("Environment", "dev", "checked", checked).is("Drifted"));
    let meter = s.operator.metered();
    eventually("the first check", || (meter.sum(r#"reins_drift_targets{state="drifted"}"#) == 1).then_some(()));
    s.operator.kill();
    kubectl(&s, "delete deployment/web");
    s.reins("status --as vera").ends(0, &["Unknown", "No operator serves"]);
    s.reins("diff web --as vera").ends(2, &["no operator serves the project"]);
    s.operator.start();
    assert_eq!(reaches(&s, "Drifted", "Deleted"), "Deployment/web was deleted");
    s.start().succeeds();
    was_told(&server, &["Drifted", "Drifted", "InSync"]);
    s.project.wait("Environment", "dev", "in sync", |own| condition(own, "Drifted")["status"] == "False");
}

#[test]
fn every_kind_of_edit_is_found_and_no_secret_is_shown() {
    let s = Scenario::new();
    let password = secret("db", json!({"url": "heron-basalt-4471"}));
    let workload = in_container(mounting(idle("1"), "page"), "/envFrom", json!([{"secretRef": {"name": "db"}}]));
    s.deploy(&[page("page", "one\ntwo\n"), password, workload, web_service()]).succeeds();
    let copy = s.target.copies("ConfigMap", "page").remove(0);
    s.target.delete("ConfigMap", &copy);
    s.target.apply(&page(&copy, "replaced"));
    s.target.patch("ConfigMap", "page", json!({"data": {"index.html": "one\nwigeon-slate\n"}}));
    s.target.patch("Secret", "db", json!({"stringData": {"url": "plover-quartz-9035"}}));
    kubectl(&s, "set env deployment/web EXTRA=plover-quartz-9035 API_TOKEN=stint-gneiss-1207");
    kubectl(
        &s,
        r#"patch deployment/web --type=json -p [{"op":"remove","path":"/spec/template/spec/containers/0/readinessProbe"}]"#,
    );
    kubectl(&s, r#"patch service/web -p {"spec":{"selector":{"tier":"none"},"sessionAffinity":"ClientIP"}}"#);
    kubectl(&s, "scale deployment/web --replicas=1");

    let found = differences(&wait(&s, "the last edit", |own| differences(own).join("\n").contains("spec.replicas")));
    for expected in [
        "ConfigMap/page data[index.html]",
        &format!("ConfigMap/{copy} data[index.html]"),
        "Secret/db data.url",
        "Service/web spec.selector",
        "Service/web spec.sessionAffinity",
        &format!("{CONTAINER}.env[name=EXTRA]"),
        &format!("{CONTAINER}.env[name=API_TOKEN]"),
        &format!("{CONTAINER}.readinessProbe"),
    ] {
        assert!(found.iter().any(|line| line == expected), "no {expected} in {found:#?}");
    }
    let shown = s
        .reins("diff web")
        .ends(1, &["\n- two\n+ wigeon-slate\n", "data.url was changed by e2e-patch\n- ***\n+ ***\n"]);
    // Reins cannot know that this text is a secret, so only those who may read the target see it.
    s.person("vera", "viewer", &[]);
    let for_viewers = s.reins("diff web --as vera").ends(1, &["only to those who may deploy", "tier: none"]);
    let for_viewers = format!("{for_viewers} {} {:?} {}", record(&s), events(&s), s.operator.log());
    assert!(!for_viewers.contains("wigeon-slate"), "{for_viewers}");
    let all = format!("{shown} {for_viewers}");
    for secret in ["heron-basalt", "plover-quartz", "stint-gneiss", "aGVyb24tYmFzYWx0", "cGxvdmVyLXF1YXJ0"] {
        assert!(!all.contains(secret), "{secret} in {all}");
    }
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_crash_loop_is_unhealthy_and_a_restart_is_not() {
    let s = Scenario::new();
    let server = listen(&s);
    s.deploy(&[breakable(web("1"), "echo godwit-shale >/dev/termination-log; exit 3")]).succeeds();
    reaches(&s, "Healthy", "Healthy");
    let old = s.target.running_pod("app=web");
    kubectl(&s, "rollout restart deployment/web");
    s.target.wait_gone("Pod", old.name());

    let pod = s.target.crash("app=web");
    assert_mentions(&reaches(&s, "Healthy", "Unhealthy"), &["Deployment/web", &pod]);
    s.reins("status").ends(0, &[" Unhealthy"]);
    s.project.wait("Environment", "dev", "unhealthy", |own| condition(own, "Healthy")["status"] == "False");
    has_event(&s, "Unhealthy");
    let has_printed = |own: &Value| own.at("/status/containerStatuses/0/restartCount").as_u64() >= Some(2);
    s.target.wait("Pod", &pod, "in a loop", has_printed);
    // It has the next check made now.
    kubectl(&s, "annotate deployment/web look=again --field-manager=reloader");
    let record = wait(&s, "the crash", |record| condition(record, "Healthy").text("/message").contains("exit code 3"));
    assert!(!record.to_string().contains("godwit-shale"), "{record}");
    s.target.delete("Pod", &pod);
    was_told(&server, &["Unhealthy", "Healthy"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_workload_with_a_pod_that_finds_no_node_is_not_called_healthy() {
    let s = Scenario::in_sandbox();
    let apart = json!([{"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "kubernetes.io/hostname"}]);
    let affinity = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}});
    s.deploy(&[in_pod(web("1"), "/affinity", affinity).without("/spec/replicas")]).succeeds();
    reaches(&s, "Healthy", "Healthy");
    kubectl(&s, "scale deployment/web --replicas=2");
    wait(&s, "the cause", |record| condition(record, "Healthy").text("/message").contains("Unschedulable"));
    s.reins("status").ends(0, &[" Progressing"]);
    kubectl(&s, "scale deployment/web --replicas=1");
    reaches(&s, "Healthy", "Healthy");
}

#[test]
fn a_failed_deployment_that_is_not_undone_is_not_in_sync() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    s.stages(json!([on_failure(stage("dev"), json!({"action": "Abort"}))]));
    s.deploy(&[broken("2")]).ends();
    assert_mentions(&reaches(&s, "Drifted", "Overwritten"), &["run run-02 has applied other manifests"]);

    // A later edit makes the history forget that run's changes.
    s.steps(json!([{"scale": {"workload": "Deployment/web", "count": 0}}]));
    s.start().succeeds();
    wait(&s, "no pod", |record| record.is("Healthy"));
    s.reins("diff web").ends(1, &["run-02", "+ Not::An::Image"]);
}

#[test]
fn watching_stops_under_ignore_and_with_the_service() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    kubectl(&s, "delete deployment/web");
    let is_cleared = |own: &Value| condition(own, "Drifted").is_null() && own.at("/status/drift/differences").is_null();
    let stops = |stop: &dyn Fn()| {
        s.project.wait("Environment", "dev", "drifted", |own| own.is("Drifted"));
        stop();
        s.project.wait("DeploymentRecord", record(&s).name(), "cleared", is_cleared);
        assert!(s.project.wait("Environment", "dev", "cleared", is_cleared).is("Ready"));
    };
    stops(&|| s.amend("Environment", "dev", json!({"drift": "Ignore"})));
    s.reins("diff web").ends(2, &["not watched"]);
    s.amend("Environment", "dev", json!({"drift": "Report"}));
    stops(&|| s.project.delete("rsvc", "web"));
    s.amend("Environment", "dev", json!({"drift": "Correct"}));
    s.let_operator_catch_up();
    assert!(!s.target.has("Deployment", "web"));
}
