//! A thousand Services that are watched for drift, beside the same ones without their records.

use super::*;

const COUNT: usize = 1000;
const WATCHED: Duration = Duration::from_secs(60);
const NAMESPACES: usize = 10;

#[test]
#[ignore = "make bench"]
fn a_thousand_services_at_rest_cost_no_write_and_little_else() {
    let (s, mut figures) = (Scenario::without_operator(), Figures::new());
    let environments = Vec::from_iter((0..NAMESPACES).map(|number| format!("site{number}")));
    let targets = Vec::from_iter(environments.iter().map(|name| s.environment(name)));
    fleet::define_services(&s, 0..COUNT);
    let name = |number| format!("app-{number}");
    s.project.create_all(COUNT, |number| {
        let stage = stage(&environments[number % NAMESPACES]).with("/services/0/name", name(number));
        object("Pipeline", &name(number), json!({"spec": {"stages": [stage]}}))
    });
    let meter = s.operator.metered();
    s.project.create_all(COUNT, |number| run_of(&name(number), &name(number)));
    meter.await_successes(COUNT);

    let await_all = |meter: &Meter| {
        eventually("all checks", || (meter.sum(r#"reins_drift_targets{state="watched"}"#) == COUNT).then_some(()));
        meter.await_rest();
    };
    await_all(&meter);
    let (began, meter) = (Instant::now(), s.operator.metered());
    await_all(&meter);
    figures.show("checking all after a restart, s", began.elapsed().as_secs_f64());
    figures.show("writes in that time", meter.writes() as f64);

    let (calls, used) = (meter.calls(), processor_seconds(s.operator.pid()));
    std::thread::sleep(WATCHED);
    let share = (processor_seconds(s.operator.pid()) - used) / WATCHED.as_secs_f64() * 100.0;
    figures.at_most("calls in 60 s, writes among them", (meter.calls() - calls) as f64, 0.0);
    figures.at_most("% of a core", share, 1.0);
    let watching = mib(s.operator.peak_bytes());

    let began = Instant::now();
    targets[0].patch("ConfigMap", "app-0", json!({"data": {"index.html": "2"}}));
    eventually("the drift", || (meter.sum(r#"reins_drift_targets{state="drifted"}"#) == 1).then_some(()));
    figures.at_most("from an edit to its report, s", began.elapsed().as_secs_f64(), 30.0);

    // Under `drift: Ignore` the operator would still cache the records, which is part of the cost.
    s.operator.kill();
    for name in &environments {
        let unlist = r#"--patch={"status": {"deployments": null}}"#;
        s.project.kubectl(&["patch", &format!("renv/{name}"), "--subresource=status", "--type=merge", unlist]);
    }
    cluster().kubectl(&[
        "delete",
        "--raw",
        &format!("/apis/reins.dev/v1beta1/namespaces/{}/deploymentrecords", s.project.name),
    ]);
    s.operator.metered().await_rest();
    let unwatched = mib(s.operator.resident_bytes());
    figures.show("memory without records, MiB", unwatched);
    figures.at_most("added by watching, MiB", watching - unwatched, 32.0);
}
