//! The policy `Correct`.

use super::*;

const PAGE: &str = "Deployment/web spec.template.spec.containers[name=web].env[name=PAGE].value";

fn correcting(objects: &[Value]) -> Scenario {
    let s = Scenario::new();
    s.amend("Environment", "dev", json!({"drift": "Correct"}));
    s.deploy(objects).succeeds();
    reaches(&s, "Drifted", "InSync");
    s
}

fn page_of(s: &Scenario) -> String {
    container(&s.target.get("Deployment", "web")).text("/env/0/value").to_owned()
}

#[track_caller]
fn is_put_back(s: &Scenario) {
    eventually("the correction", || (page_of(s) == "1").then_some(()));
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn only_what_reins_owns_is_put_back_with_evidence_and_no_deployment() {
    let s = correcting(&[mounting(idle("1"), "page"), page("page", "1"), web_service(), claim(), job("once", "true")]);
    let (server, before) = (listen(&s), record(&s));
    kubectl(&s, "set env deployment/web PAGE-");
    is_put_back(&s);
    assert_mentions(was_told(&server, &["Drifted", "Corrected"])[1].text("/message"), &["put back Deployment/web"]);
    has_event(&s, "Corrected");

    s.operator.kill();
    let copy = s.target.copies("ConfigMap", "page").remove(0);
    kubectl(&s, &format!("delete job/once pvc/data service/web configmap/{copy}"));
    s.target.apply(&page(&copy, "replaced").with("/immutable", true));
    kubectl(&s, "set env deployment/web PAGE=2 EXTRA=1");
    kubectl(&s, "set image deployment/web web=busybox:1.37 --field-manager=image-controller");
    s.operator.start();
    let left = [
        "PersistentVolumeClaim/data HoldsData",
        "Deployment/web spec.template.spec.containers[name=web].env[name=EXTRA] Added",
        "Deployment/web spec.template.spec.containers[name=web].image Controller",
    ];
    let record = differs_in(&s, &left);
    assert_eq!((page_of(&s), s.target.get("ConfigMap", &copy).text("/data/index.html")), ("1".into(), "1"));
    assert!(
        s.target.has("Service", "web")
            && !s.target.has("Job", "once")
            && !s.target.has("PersistentVolumeClaim", "data")
    );
    assert_eq!(record.items("/status/history").len(), before.items("/status/history").len());
    assert_eq!(record["status"]["revision"], 1);
    assert_eq!(record.items("/status/drift/corrections").len(), 2);
    s.reins("diff web -e dev").ends(1, &["Not corrected: a controller has written it"]);
}

#[test]
fn an_edit_that_keeps_coming_back_is_left() {
    let s = correcting(&[idle("1")]);
    for _ in 0..3 {
        kubectl(&s, "set env deployment/web PAGE=2");
        is_put_back(&s);
    }
    kubectl(&s, "set env deployment/web PAGE=2");
    differs_in(&s, &[&format!("{PAGE} KeepsComingBack")]);
    s.operator.restart();
    kubectl(&s, "set image deployment/web web=busybox:1.37");
    s.target.wait("Deployment", "web", "its image", |own| container(own)["image"] == IMAGE);
    assert_eq!(page_of(&s), "2");

    s.start().succeeds();
    kubectl(&s, "set env deployment/web PAGE=2");
    is_put_back(&s);
}

#[test]
fn a_correction_that_is_refused_says_why() {
    let s = correcting(&[marker()]);
    s.operator.kill();
    s.target.delete("ConfigMap", "marker");
    s.deny("", "configmaps", "closed by the test", &["create", "configmap", "probe"]);
    s.operator.start();
    has_event(&s, "CorrectionFailed");
    assert_mentions(record(&s).text("/status/drift/corrections/0/error"), &["closed by the test"]);
    assert!(record(&s).is("Drifted"));
}

#[test]
fn a_correction_waits_for_a_freeze_and_for_a_run() {
    let s = correcting(&[idle("1")]);
    s.amend("Environment", "dev", frozen());
    kubectl(&s, "set env deployment/web PAGE=2");
    differs_in(&s, &[&format!("{PAGE} Frozen")]);
    assert_eq!(page_of(&s), "2");
    let end = in_seconds(3).strftime("%Y-%m-%d %H:%M:%S").to_string();
    s.amend("Environment", "dev", frozen().with("/freeze/0/end", end));
    is_put_back(&s);

    s.steps(json!([rolling(), pause("go")]));
    let run = s.start();
    s.during(&run, "dev/go", || {
        kubectl(&s, "set env deployment/web PAGE=2");
        s.operator.restart();
        assert_mentions(&reaches(&s, "Drifted", "RunUnderWay"), &[&run.name]);
        assert_eq!(page_of(&s), "2");
    });
    run.succeeds();
    is_put_back(&s);
}

#[test]
fn a_correction_leaves_an_autoscalers_count_and_mends_a_replaced_port() {
    let service = web_service().with("/spec/ports/0/name", "http");
    let s = correcting(&[web("1"), autoscaler(), service]);
    kubectl(&s, "scale deployment/web --replicas=2");
    kubectl(&s, "set env deployment/web PAGE=2");
    kubectl(&s, r#"patch service/web --type=json -p [{"op":"replace","path":"/spec/ports/0/port","value":81}]"#);
    is_put_back(&s);
    s.target.wait("Service", "web", "its port", |own| own.items("/spec/ports").iter().all(|port| port["port"] == 80));
    reaches(&s, "Drifted", "InSync");
    assert_eq!(s.target.get("Deployment", "web")["spec"]["replicas"], 2);
}

#[test]
fn of_what_people_have_added_only_that_goes_which_has_taken_a_fields_place() {
    let s = correcting(&[web_service().with("/spec/ports/0/name", "http")]);
    kubectl(&s, "annotate service/web internal=true");
    let ports = json!([{"name": "http", "port": 81}, {"name": "metrics", "port": 9090}]);
    s.target.kubectl(&["patch", "service/web", "--type=merge", "-p", &json!({"spec": {"ports": ports}}).to_string()]);
    let left =
        ["Service/web spec.ports[port=9090,protocol=TCP] Added", "Service/web metadata.annotations.internal Added"];
    let subjects = differs_in(&s, &left).at("/status/drift/corrections/0/subjects").to_string();
    assert_mentions(&subjects, &["port=80,", "port=81,"]);
}
