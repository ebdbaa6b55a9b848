//! A cookie on an HTTPRoute behind a real gateway, and what that gateway cannot do.

use crate::support::*;

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_cookie_keeps_users_on_their_version_until_all_must_move_and_does_not_outlast_its_run() {
    let s = Scenario::in_sandbox();
    let gateway = Gateway::start(&s);
    s.let_read_classes();
    let release = |version| [draining(web(version)), web_service(), http_route()];
    s.deploy_routed(&release("1")).succeeds();
    let route = || s.target.get("HTTPRoute", "web")["spec"].clone();
    let (written, load) = (route(), gateway.load("1"));

    let more = sticky(50).with("/trafficShift/headers/x-try", "yes");
    s.steps(json!([canary(), sticky(20), pause("some"), more, pause("more"), {"canaryDelete": {}}]));
    let run = s.deploy_routed(&release("2"));
    run.waits_at("dev/some", "WaitingForStart");
    let [old, new] = ["1", "2"].map(|page| gateway.user_of(page));
    let assert_kept = |percentage| {
        gateway.assert_keeps(&old, "1");
        gateway.assert_keeps(&new, "2");
        gateway.assert_splits("", percentage);
    };
    s.operator.restart();
    s.during(&run, "dev/some", || assert_kept(20));
    s.during(&run, "dev/more", || {
        assert_kept(50);
        gateway.assert_keeps(&format!("{old}\r\nx-try: yes"), "2");
    });
    assert_mentions(run.succeeds().part("dev/trafficShift").text("/message"), &["20% of new users; a cookie keeps"]);
    assert_eq!(route(), written);
    gateway.assert_keeps(&new, "1");

    s.steps(json!([new_color(), sticky(20), pause("some"), sticky(100), pause("all"), swap()]));
    let run = s.deploy_routed(&release("2"));
    run.waits_at("dev/some", "WaitingForStart");
    gateway.assert_splits(&new, 20);
    let old = gateway.user_of("1");
    s.during(&run, "dev/some", || gateway.assert_keeps(&old, "1"));
    s.during(&run, "dev/all", || gateway.assert_keeps(&old, "2"));
    run.succeeds();
    assert_eq!(route(), written);
    load.assert_saw(&["1", "2"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn what_traefik_would_accept_and_not_do_is_refused_before_any_write() {
    let s = Scenario::in_sandbox();
    let _gateway = Gateway::start(&s);
    s.target.apply(&http_route());
    s.target.wait("HTTPRoute", "web", "seen", |route| !route.items("/status/parents").is_empty());
    let refuses = |step: &Value, traffic: Value, reason: &str, words: &[&str]| {
        for steps in [json!([canary(), step, rolling()]), json!([new_color(), step, swap()])] {
            s.steps(steps);
            s.service(manifests(&[idle("1"), web_service()]).with("/traffic", traffic.clone()));
            s.start().reports("Failed", reason, words);
        }
        s.target.assert_empty();
        assert_eq!(s.target.get("HTTPRoute", "web")["metadata"]["generation"], 1);
    };
    let (mirror, trusting) = (json!({"trafficShift": {"mirror": {}}}), routed().with("/trustController", true));
    refuses(&mirror, routed(), "Authorization", &["reins-class-reader", "gateways.gateway.networking.k8s.io"]);
    refuses(&mirror, trusting.clone(), "InvalidDefinition", &["trafficShift.mirror", "Traefik fails every request"]);
    s.let_read_classes();
    refuses(
        &mirror,
        trusting,
        "InvalidDefinition",
        &["trafficShift.mirror", "does not support HTTPRouteRequestMirror"],
    );
    s.target.apply(&http_route().with("/metadata/name", "admin"));
    refuses(&sticky(10), routed(), "InvalidDefinition", &["trafficShift.cookie", "HTTPRoute/admin that is not split"]);
}
