//! A GRPCRoute behind a real gateway.

use crate::support::*;

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn grpc_calls_are_split_by_metadata_and_weight_and_the_route_is_as_written_after_a_cancel_and_a_promotion() {
    let s = Scenario::in_sandbox();
    install_routers();
    let gateway = Gateway::without_rights(&s);
    let deploy = |version, route| {
        s.service(manifests(&[grpc_server(version), web_service(), route]).with("/traffic", through("grpcRouteRef")));
        s.start()
    };
    let only = |version: &str| [(version.to_owned(), 10)].into();
    s.steps(json!([canary(), shift(10), rolling()]));
    deploy("1", grpc_route()).reports("Failed", "Authorization", &["grpcroutes.gateway.networking.k8s.io"]);
    s.target.assert_empty();
    s.bind_role("reins-deployer", "gateway.networking.k8s.io", "grpcroutes");
    s.steps(json!([rolling()]));
    deploy("1", grpc_route()).succeeds();
    eventually("the gateway to take calls", || (gateway.call("") == "1").then_some(()));
    let route = || s.target.get("GRPCRoute", "web")["spec"].clone();
    let written = route();

    let both = shift(20).with("/trafficShift/headers/x-try", "yes");
    s.steps(json!([canary(), both, pause("split"), rolling()]));
    let run = deploy("2", grpc_route());
    run.waits_at("dev/split", "WaitingForStart");
    assert_eq!(gateway.tally_calls(10, "x-try: yes"), only("2"));
    assert_eq!(gateway.tally_calls(50, ""), [("1".to_owned(), 40), ("2".to_owned(), 10)].into());
    s.runner().does(&run, "Cancel", "");
    run.reaches("Cancelled");
    assert_eq!((route(), gateway.tally_calls(10, "x-try: yes")), (written.clone(), only("1")));

    s.steps(json!([canary(), shift(50), rolling()]));
    let done = deploy("2", grpc_route()).succeeds();
    assert_eq!(done.part("dev/trafficShift")["message"], "GRPCRoute/web sends Deployment/web-canary 50% of requests");
    assert_eq!((route(), gateway.tally_calls(10, "")), (written.clone(), only("2")));

    s.steps(json!([rolling()]));
    let detached = grpc_route().with("/spec/parentRefs/0/sectionName", "absent");
    deploy("2", detached).reports("RolledBack", "RolloutFailed", &["GRPCRoute/web: Gateway/edge refuses it"]);
    assert_eq!(route(), written);
}
