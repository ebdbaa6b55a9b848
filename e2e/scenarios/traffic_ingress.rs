//! An Ingress with NGINX's canary annotations. Traefik's provider for them serves the requests.

use crate::support::*;

/// The name, annotations and spec of each Ingress.
fn ingresses(s: &Scenario) -> Vec<Value> {
    let parts = |own: &Value| {
        json!([own.name(), own["metadata"]["annotations"].as_object().cloned().unwrap_or_default(), own["spec"]])
    };
    s.target.list("Ingress", "").iter().map(parts).collect()
}

fn canary_ingress(s: &Scenario) -> Value {
    s.target.list("Ingress", "").into_iter().find(|own| own.name().starts_with("web-canary-")).unwrap()
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn an_ingress_is_split_by_header_weight_and_cookie_and_promoted_with_no_failed_request() {
    let s = Scenario::in_sandbox();
    let gateway = Gateway::for_ingresses(&s);
    let deploy = |workload| {
        s.service(manifests(&[workload, web_service(), ingress(&s)]).with("/traffic", through("ingressRef")));
        s.start()
    };
    deploy(draining(web("1"))).succeeds();
    let (written, load) = (ingresses(&s), gateway.load("1"));

    let by_header = json!({"trafficShift": {"headers": {"X-Try": "yes"}}});
    s.steps(json!([
        canary(),
        by_header,
        pause("header"),
        sticky(20),
        pause("cookie"),
        sticky(100),
        pause("all"),
        rolling()
    ]));
    let run = deploy(draining(web("2")));
    s.during(&run, "dev/header", || {
        for (header, page) in [("x-try: yes", "2"), ("x-try: no", "1"), ("", "1")] {
            gateway.assert_keeps(header, page);
        }
        s.operator.restart();
    });
    run.waits_at("dev/cookie", "WaitingForStart");
    let [old, new] = ["1", "2"].map(|page| gateway.user_of(page));
    s.during(&run, "dev/cookie", || {
        gateway.assert_splits("x-try: yes", 20);
        gateway.assert_keeps(&old, "1");
        gateway.assert_keeps(&new, "2");
    });
    s.during(&run, "dev/all", || gateway.assert_keeps(&old, "2"));
    run.succeeds();
    assert_eq!((ingresses(&s), s.target.inventory().len()), (written.clone(), 2));
    load.assert_saw(&["1", "2"]);

    // The run waits for a person, so only the health watch can take the requests away.
    let waits = json!({"action": "ManualIntervention", "timeout": "1h"});
    s.stages(json!([on_failure(stage("dev").with("/steps", json!([canary(), sticky(50), hold(), rolling()])), waits)]));
    let run = deploy(breakable(web("3"), "exit 1"));
    run.at_step("hold");
    let new = gateway.user_of("3");
    s.target.crash(CANARY);
    eventually("the shift to be withdrawn", || (ingresses(&s) == written).then_some(()));
    eventually("its users to move back", || gateway.tally(10, &new).keys().eq(["2"]).then_some(()));
    assert!(s.target.has("Deployment", "web-canary"), "{}", run.phase());
    s.runner().does(&run, "Cancel", "");
    run.reaches("Cancelled");

    let load = gateway.load("2");
    s.steps(json!([new_color(), shift(100), pause("all"), swap()]));
    let run = deploy(draining(web("4")));
    s.during(&run, "dev/all", || gateway.assert_keeps("", "4"));
    run.succeeds();
    assert_eq!(ingresses(&s), written);
    load.assert_saw(&["2", "4"]);
}

#[test]
fn the_canary_ingress_and_the_cookie_go_however_the_stage_ends() {
    let s = Scenario::new();
    s.ingress_class("example.com/nginx");
    let traffic = through("ingressRef").with("/settle", "100ms").with("/trustController", true);
    let define = |version| {
        s.service(manifests(&[idle(version), web_service(), ingress(&s)]).with("/traffic", traffic.clone()));
    };
    define("1");
    s.start().succeeds();
    let written = ingresses(&s);
    let shifted = |deploy: Value, rest: &[Value]| {
        s.steps([&[deploy, sticky(10), pause("shifted")], rest].concat().into());
        let run = s.start();
        run.waits_at("dev/shifted", "WaitingForStart");
        assert_eq!(canary_ingress(&s).text("/metadata/annotations/nginx.ingress.kubernetes.io~1canary-weight"), "10");
        run
    };
    let ends = |run: Run, action: &str, phase: &str| {
        s.runner().does(&run, action, if action == "Start" { "dev/shifted" } else { "" });
        run.reaches(phase);
        assert_eq!(ingresses(&s), written, "{phase}");
    };
    define("2");
    ends(shifted(canary(), &[json!({"canaryDelete": {}})]), "Start", "Succeeded");

    // Without the history and the annotation, only the canary Ingress shows the shift.
    let run = shifted(canary(), &[rolling()]);
    s.target.kubectl(&["delete", "secret", "--selector=reins.dev/stores=history"]);
    let main = s.target.get("Ingress", "web").without("/metadata/managedFields");
    let main = main.with("/metadata/annotations", ingress(&s)["metadata"]["annotations"].clone());
    s.target.try_kubectl(&["replace", "--filename=-"], &main.to_string()).unwrap();
    ends(run, "Cancel", "Cancelled");

    // The next run finds what a run has left that was removed with no cleanup.
    let run = shifted(canary(), &[rolling()]);
    s.operator.kill();
    let name = run.get().name().to_owned();
    s.project.patch("PipelineRun", &name, json!({"metadata": {"finalizers": null}}));
    s.project.delete("PipelineRun", &name);
    s.operator.start();
    s.steps(json!([rolling()]));
    s.start().succeeds();
    assert_eq!(ingresses(&s), written);

    define("3");
    let fail = json!({"name": "fail", "restart": {"workload": "Deployment/absent"}});
    ends(shifted(new_color(), &[fail, swap()]), "Start", "RolledBack");
    ends(shifted(new_color(), &[swap()]), "Start", "Succeeded");
    let record = s.project.list("DeploymentRecord", "").remove(0);
    s.project.wait("DeploymentRecord", record.name(), "no drift", |record| {
        record.at("/status/drift/revision") == record.at("/status/revision")
            && record.condition("Drifted")["status"] == "False"
    });
}

#[test]
fn a_shift_whose_canary_ingress_someone_deletes_fails() {
    let s = Scenario::new();
    s.ingress_class("k8s.io/ingress-nginx");
    s.let_read_classes();
    // A first shift also waits before it writes, but only for half of its time.
    s.steps(json!([new_color(), shift(5).with("/timeout", "1m"), swap()]));
    let traffic = through("ingressRef").with("/settle", "1h");
    s.service(manifests(&[idle("1"), web_service(), ingress(&s)]).with("/traffic", traffic));
    let run = s.start();
    run.says_while_running("accepted; letting proxies follow");
    s.target.delete("Ingress", canary_ingress(&s).name());
    run.reports("RollingBack", "RolloutFailed", &["Ingress/web: someone has undone the shift"]);
}

#[test]
fn an_ingress_whose_controller_would_ignore_the_canary_is_refused_before_any_write() {
    let s = Scenario::new();
    let refuses = |main: Value, reason: &str, words: &[&str]| {
        let before = ingresses(&s);
        s.steps(json!([canary(), sticky(10), rolling()]));
        s.service(manifests(&[idle("1"), web_service(), main]).with("/traffic", through("ingressRef")));
        s.start().reports("Failed", reason, words);
        s.target.assert_empty();
        assert_eq!(ingresses(&s), before);
    };
    refuses(ingress(&s), "Authorization", &["reins-class-reader", "ingressclasses.networking.k8s.io"]);
    s.let_read_classes();
    refuses(ingress(&s), "InvalidDefinition", &["traffic.ingressRef", "does not exist; correct its ingressClassName"]);
    refuses(ingress(&s).without("/spec/ingressClassName"), "InvalidDefinition", &["set its ingressClassName"]);
    s.ingress_class("nginx.org/ingress-controller");
    refuses(ingress(&s), "InvalidDefinition", &["is nginx.org/ingress-controller", "traffic.trustController"]);
    s.target.apply(&ingress(&s));
    s.steps(json!([{"apply": {"paths": ["web.yaml"]}}, canary(), shift(10), rolling()]));
    s.start().reports("Failed", "InvalidDefinition", &["dev/apply", "is nginx.org/ingress-controller"]);
    s.target.assert_empty();
    cluster().objects().delete("IngressClass", &s.target.name);
    s.ingress_class("k8s.io/ingress-nginx");
    s.target.apply(
        &ingress(&s)
            .with("/metadata/name", "beta")
            .with("/metadata/annotations/nginx.ingress.kubernetes.io~1canary", "true"),
    );
    refuses(ingress(&s), "InvalidDefinition", &["Ingress/beta is its canary already"]);

    // Enough for a route of another kind that is not in the manifests.
    s.target.delete("RoleBinding", "dev-deployer");
    let all = json!({"apiGroups": ["", "apps", "autoscaling"], "resources": ["*"], "verbs": ["*"]});
    let few = json!({"apiGroups": ["networking.k8s.io"], "resources": ["ingresses"], "verbs": ["get", "list", "watch", "patch"]});
    s.apply_global(&object("ClusterRole", &s.target.name, json!({"rules": [all, few]})));
    s.bind_role(&s.target.name, "networking.k8s.io", "ingresses");
    let create =
        json!({"namespace": s.target.name, "group": "networking.k8s.io", "resource": "ingresses", "verb": "create"});
    s.wait_for_right("dev-deployer", create, false);
    refuses(page("other", "1"), "Authorization", &["may not create/delete ingresses.networking.k8s.io"]);
}

#[test]
fn replace_is_refused_behind_an_ingress_with_affinity() {
    let s = Scenario::new();
    let sticky = ingress(&s).annotated("nginx.ingress.kubernetes.io/affinity", "cookie");
    s.service(manifests(&[web("1"), web_service(), sticky]).with("/traffic", through("ingressRef")));
    s.steps(json!([canary().with("/canaryDeploy/replace", true), shift(50), rolling()]));
    s.start().says("Failed", &["traffic.ingressRef", "its affinity keeps users with the stable pods"]);
    s.target.assert_empty();
}
