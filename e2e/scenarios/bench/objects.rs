//! One Service with as many objects as there may be, beside one with a tenth of them.

use super::*;

/// Four objects for each of `count` applications.
fn release(count: usize, version: usize) -> Value {
    let mut objects = fleet::objects(9999);
    objects[1]["data"]["index.html"] = version.to_string().into();
    objects[3]["spec"]["template"]["metadata"]["labels"]["version"] = version.to_string().into();
    let one = text_of(&objects).replace("9999", "{{ . }}");
    json!({"manifests": {"inline": {"all.yaml": format!("{{{{ range until {count} }}}}\n---\n{one}{{{{ end }}}}")}}})
}

/// The operator's processor seconds for a first deployment and an upgrade, with their drift checks.
fn cost(s: &Scenario, environment: &str, count: usize) -> f64 {
    s.environment(environment);
    s.stages(json!([stage(environment)]));
    let meter = s.operator.metered();
    meter.await_rest();
    let before = processor_seconds(s.operator.pid());
    for version in 1..=2 {
        s.service(release(count, version));
        s.start();
        meter.await_successes(version);
        meter.await_rest();
    }
    let (used, peak) = (processor_seconds(s.operator.pid()) - before, mib(s.operator.peak_bytes()));
    println!("{} objects: {used:.2} s, {} calls, {peak:.0} MiB", 4 * count, meter.calls());
    used
}

#[test]
#[ignore = "make bench"]
fn ten_times_the_objects_take_ten_times_the_processor() {
    let (s, mut figures) = (Scenario::without_operator(), Figures::new());
    let small = median(Vec::from_iter((0..3).map(|round| cost(&s, &format!("small{round}"), 50))));
    figures.at_most("2,000 objects to 200", cost(&s, "large", 500) / small, 11.0);
}

#[test]
#[ignore = "make bench"]
fn unchanged_objects_are_not_written() {
    let (s, mut figures) = (Scenario::without_operator(), Figures::new());
    let (proxy, meter) = (s.operator.proxy(), s.operator.metered());
    s.service(release(500, 1));
    s.start();
    meter.await_successes(1);
    meter.await_rest();
    let before = proxy.calls().len();
    let seconds = timed(|| {
        s.start();
        meter.await_successes(2);
    });
    meter.await_rest();
    let calls = proxy.calls().split_off(before);
    let writes = calls.iter().filter(|call| !call.starts_with("GET") && call.contains("/app-"));
    figures.show("the second run, s", seconds);
    figures.at_most("writes and dry runs of its objects", writes.count() as f64, 0.0);
    figures.at_most("calls", calls.len() as f64, 2100.0);
}
