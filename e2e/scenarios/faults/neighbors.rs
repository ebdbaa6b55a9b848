//! One project cannot keep the operator from another.

use crate::support::*;

/// A second project of the same operator.
fn neighbor(s: &Scenario) -> Namespace {
    let other = s.namespace("neighbor");
    other.apply(&object("ServiceAccount", "dev-deployer", json!({})));
    let environment = json!({"spec": s.project.get("Environment", "dev")["spec"]});
    other.apply(&object("Environment", "dev", environment));
    other.apply(&object("Pipeline", "web", json!({"spec": {"stages": [stage("dev")]}})));
    other
}

fn flood(other: &Namespace, count: usize) {
    other.create_all(count, |number| run_of("web", &format!("flood-{number}")));
}

#[test]
fn a_run_goes_through_while_a_flood_of_anothers_calls_gets_no_answer() {
    let s = Scenario::without_operator();
    let (other, proxy) = (neighbor(&s), s.operator.proxy());
    other.create_all(40, |number| object("rsvc", &format!("app-{number}"), json!({"spec": manifests(&[idle("1")])})));
    flood(&other, 200);
    for kind in ["pipelineruns", "services"] {
        proxy.hold(&format!("{}/{kind}/", other.name));
    }
    s.operator.serve_too(&other.name);

    s.deploy(&[idle("1")]).succeeds();
    s.project.wait("rsvc", "web", "ready", |service| service.is("Ready"));
}

#[test]
fn a_run_goes_through_while_another_project_renders_the_largest_release() {
    let s = Scenario::without_operator();
    let other = neighbor(&s);
    other.apply(&object("rsvc", "web", json!({"spec": largest_release()})));
    flood(&other, 30);
    s.operator.serve_too(&other.name);

    s.deploy(&[idle("1")]).succeeds();
    let planned = other.list("PipelineRun", "").iter().filter(|run| !run.at("/status/plan").is_null()).count();
    assert!(planned < 30, "it had to wait for all the others");
}

#[test]
#[ignore = "make soak"]
fn the_largest_release_is_deployed_twice_within_the_charts_memory_limit() {
    let s = Scenario::new();
    s.operator.cap_memory(1024);
    s.service(largest_release());
    s.start().succeeds();
    s.start().succeeds();
    assert_eq!(s.target.kubectl(&["get", "configmaps", "--no-headers"]).matches("part-").count(), 2000);
    println!("peak memory: {} MiB", s.operator.peak_bytes() >> 20);
}
