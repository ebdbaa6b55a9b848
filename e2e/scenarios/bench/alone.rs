//! Figures that have a limit and no baseline.

use std::time::Instant;

use super::*;

const MOST_MIB: f64 = 32.0;
const MOST_SECONDS: f64 = 20.0;

#[test]
#[ignore = "make bench"]
fn the_operator_idles_in_little_memory() {
    let s = Scenario::alone();
    s.service(manifests(&[web("1"), web_service()]));
    s.operator.start();
    s.project.wait("Pipeline", "web", "ready", |pipeline| pipeline.is("Ready"));
    let fresh = mib(s.operator.resident_bytes());
    s.start().succeeds();
    let used = mib(s.operator.resident_bytes());

    println!(
        "\nidle resident memory: {fresh:.1} MiB after the start, {used:.1} MiB after a deployment (limit {MOST_MIB})"
    );
    assert!(fresh.max(used) < MOST_MIB);
}

#[test]
#[ignore = "make bench"]
fn a_release_that_cannot_start_is_rolled_back_soon() {
    let s = Scenario::new();
    s.deploy(&[web("1")]).succeeds();
    let mut slowest = 0.0_f64;
    println!();
    for (fault, doomed) in [
        ("missing image", missing_image("2")),
        ("crash loop", crashing("3")),
        ("missing ConfigMap", missing_config("4")),
    ] {
        s.service(manifests(&[doomed]));
        let created = Instant::now();
        s.start().reaches("RolledBack");
        let seconds = created.elapsed().as_secs_f64();
        println!("{fault}: RolledBack after {seconds:.1} s (limit {MOST_SECONDS})");
        slowest = slowest.max(seconds);
    }
    assert!(slowest < MOST_SECONDS);
}

#[test]
#[ignore = "make bench"]
fn a_standby_takes_over_within_2_seconds_of_a_clean_stop_and_20_of_a_kill() {
    for (how, limit) in [("a clean stop", 2.0), ("a kill", 20.0)] {
        let s = Scenario::without_operator();
        let [leader, standby] = ["leader", "standby"].map(|name| s.candidate(name));
        leader.start();
        standby.stand_by();
        s.stages(json!([plain("a", &[pause("held")])]));
        let (run, runner) = (s.start(), s.runner());
        run.waits_at("a/held", "WaitingForStart");
        let began = Instant::now();
        if how == "a kill" {
            leader.kill()
        } else {
            assert!(leader.terminate().success())
        }
        runner.does(&run, "Start", "a/held");
        let seconds = began.elapsed().as_secs_f64();
        println!("from {how} to the standby's first action on a run: {seconds:.1} s");
        assert!(seconds < limit);
    }
}

#[test]
#[ignore = "make bench"]
fn the_quickstart_is_planned_in_under_50_ms() {
    let plan = |_| {
        let (began, mut command) = (Instant::now(), std::process::Command::new(Operator::binary()));
        assert!(command.args(["plan", "-f", "config/samples/quickstart.yaml"]).output().unwrap().status.success());
        began.elapsed()
    };
    let mut times = Vec::from_iter((0..21).map(plan));
    times.sort();
    println!("reins plan, as the median of 21: {:.1?}", times[10]);
    assert!(times[10].as_millis() < 50);
}

#[test]
#[ignore = "make bench"]
fn what_is_far_past_a_limit_is_refused_soon() {
    let (s, mut figures) = (Scenario::new(), Figures::new());
    let times = crate::limits::go_far_past_each_limit(&s);
    let (limit, slowest) = times.into_iter().max_by_key(|(_, time)| *time).unwrap();
    figures.at_most(&format!("the slowest refusal ({limit}), s"), slowest.as_secs_f64(), 5.0);
    figures.show("peak memory, MiB", mib(s.operator.peak_bytes()));
}
