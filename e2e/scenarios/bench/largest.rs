//! The largest pipeline, 200 stage instances and 1,000 steps, beside one a tenth of its size.

use super::*;

/// A stage of two instances with five steps each, which deploys or only waits.
fn stage_of(number: usize, environment: Option<&str>) -> Value {
    let mut steps = Vec::from_iter((0..5).map(|step| quick(&format!("step{step}"))));
    let name = format!("stage{number}");
    let Some(environment) = environment else {
        return plain(&name, &steps).with("/matrix/axes/side", json!(["a", "b"]));
    };
    steps[0] = rolling();
    let services = [0, 1].map(|side| json!({"name": format!("app-{}", 2 * number + side)}));
    stage(environment).with("/name", name).with("/services", json!(services)).with("/steps", steps)
}

/// The time of 100 stages to that of 10.
fn growth(s: &Scenario, shape: &str, deploys: bool, is_parallel: bool) -> f64 {
    let time = |(round, count): (usize, usize)| {
        let name = format!("{shape}{round}");
        deploys.then(|| s.environment(&name));
        let stage = |number| stage_of(number, deploys.then_some(&name)).with("/parallel", is_parallel && number > 0);
        s.define("Pipeline", &name, json!({"stages": Vec::from_iter((0..count).map(stage))}));
        let meter = s.operator.metered();
        meter.await_rest();
        let (at_start, before) = (processor_seconds(s.operator.pid()), cluster_seconds());
        let seconds = timed(|| {
            kubectl_with(&s.project, &["create"], &run_of(&name, &name).to_string());
            meter.await_successes(1);
        });
        let (used, peak) = (processor_seconds(s.operator.pid()) - at_start, mib(s.operator.peak_bytes()));
        let updates = meter.sum(r#"reins_api_calls_total{method="PUT""#);
        println!(
            "{shape}, {count} stages: {seconds:.2} s, {used:.2} s of them the operator's; {updates} PUTs; {peak:.0} MiB"
        );
        show_cluster_seconds_since(before);
        seconds
    };
    let mut times = Vec::from_iter([10, 10, 10, 100].into_iter().enumerate().map(time));
    times.pop().unwrap() / median(times)
}

#[test]
#[ignore = "make bench"]
fn the_largest_pipeline_takes_about_ten_times_its_tenth() {
    let (s, mut figures) = (Scenario::without_operator(), Figures::new());
    fleet::define_services(&s, 0..200);
    figures.at_most("waits, stage after stage", growth(&s, "waits", false, false), 12.0);
    figures.at_most("deployments, all at once", growth(&s, "together", true, true), 12.0);
}

#[test]
#[ignore = "make bench"]
fn deployments_stage_after_stage_grow_with_their_number() {
    let (s, mut figures) = (Scenario::without_operator(), Figures::new());
    fleet::define_services(&s, 0..200);
    figures.at_most("deployments, stage after stage", growth(&s, "serial", true, false), 12.0);
}
