//! Many runs at once, beside one `kubectl apply` of the same objects.

use super::*;

const ROUNDS: usize = 3;

pub(super) fn objects(number: usize) -> [Value; 4] {
    let name = format!("app-{number}");
    let labels = json!({"app": name});
    let deployment = idle("1").with("/spec/selector/matchLabels", labels.clone());
    [
        object("ServiceAccount", &name, json!({})),
        page(&name, "1"),
        web_service().with("/spec/clusterIP", "None").with("/spec/selector", labels.clone()),
        deployment.with("/spec/template/metadata/labels", labels),
    ]
    .map(|object| object.with("/metadata/name", name.as_str()))
}

pub(super) fn define_services(s: &Scenario, numbers: std::ops::Range<usize>) {
    s.project.create_all(numbers.len(), |offset| {
        let number = numbers.start + offset;
        object("rsvc", &format!("app-{number}"), json!({"spec": manifests(&objects(number))}))
    });
}

struct Outcome {
    seconds: f64,
    peak: f64,
}

/// Deploys the first `count` Services to a new Environment, each by a Pipeline of its own, with a new operator.
fn deploy(s: &Scenario, environment: &str, count: usize) -> Outcome {
    s.environment(environment);
    define_pipelines(s, environment, 0..count);
    run_all(s, environment, count)
}

fn run_all(s: &Scenario, environment: &str, count: usize) -> Outcome {
    let meter = s.operator.metered();
    meter.await_rest();
    let runs = runs_of(environment, 0..count);
    let (calls, writes, used) = (meter.calls(), meter.writes(), processor_seconds(s.operator.pid()));
    let before = cluster_seconds();
    let seconds = timed(|| {
        kubectl_with(&s.project, &["create"], &runs);
        meter.await_successes(count);
    });
    meter.await_rest();
    let [calls, writes] = [meter.calls() - calls, meter.writes() - writes].map(|all| all as f64 / count as f64);
    let used = processor_seconds(s.operator.pid()) - used;
    println!(
        "{count} runs: {seconds:.2} s, {used:.2} s of them the operator's; each {calls:.1} calls, {writes:.1} not GET"
    );
    show_cluster_seconds_since(before);
    Outcome { seconds, peak: mib(s.operator.peak_bytes()) }
}

/// The medians of kubectl's seconds and of Reins's, and Reins's peak.
fn a_hundred(s: &Scenario) -> [f64; 3] {
    define_services(s, 0..100);
    let all = text_of(&Vec::from_iter((0..100).flat_map(objects)));
    let (mut bare, mut reins, mut peak) = (Vec::new(), Vec::new(), 0.0_f64);
    for round in 0..ROUNDS {
        let target = s.namespace(&format!("bare-{round}"));
        bare.push(timed(|| kubectl_with(&target, &["apply", "--server-side"], &all)));
        let outcome = deploy(s, &format!("round{round}"), 100);
        reins.push(outcome.seconds);
        peak = peak.max(outcome.peak);
    }
    [median(bare), median(reins), peak]
}

/// The median milliseconds from the creation of a run, which changes the Service `web` in `environment`, to its end.
fn one_run(s: &Scenario, environment: &str) -> f64 {
    s.stages(json!([stage(environment)]));
    let meter = s.operator.metered();
    let time = |round: usize| {
        let mut all = objects(9999);
        all[1]["data"]["index.html"] = round.to_string().into();
        all[3]["spec"]["template"]["metadata"]["labels"]["version"] = round.to_string().into();
        s.service(manifests(&all));
        meter.await_rest();
        let changes = s.project.follow("PipelineRun");
        let seconds = timed(|| {
            s.start();
            let (_, run) = changes.iter().find(|(_, run)| run.is("Finished")).unwrap();
            assert_eq!(run["status"]["phase"], "Succeeded");
        });
        seconds * 1000.0
    };
    median((0..16).map(time).skip(1).collect())
}

#[test]
#[ignore = "make bench"]
fn a_hundred_runs_take_little_more_than_one_apply() {
    let (s, mut figures) = (Scenario::without_operator(), Figures::new());
    let [bare, reins, peak] = a_hundred(&s);
    figures.show("kubectl apply of 400 objects, s", bare);
    figures.show("100 runs, s", reins);
    figures.at_most("100 runs to kubectl", reins / bare, 1.8);
    figures.at_most("100 runs' peak, MiB", peak, 48.0);
}

#[test]
#[ignore = "make bench"]
fn a_thousand_runs_grow_in_step_and_slow_no_later_one() {
    let (s, mut figures) = (Scenario::without_operator(), Figures::new());
    let (alone, [_, hundred, _]) = (one_run(&s, "dev"), a_hundred(&s));
    define_services(&s, 100..1000);
    let large = deploy(&s, "large", 1000);
    figures.at_most("1,000 runs to 100", large.seconds / hundred, 10.5);
    figures.at_most("1,000 runs' peak, MiB", large.peak, 96.0);
    let again = run_all(&s, "large", 1000);
    figures.at_most("the same again, to 100", again.seconds / hundred, 10.5);
    figures.at_most("its peak, MiB", again.peak, 96.0);
    figures.show("one run alone, ms", alone);
    figures.at_most("one run among 1,000 Services, to that", one_run(&s, "large") / alone, 1.2);
}

#[test]
#[ignore = "make bench"]
fn one_runs_calls_are_few() {
    let (s, mut figures) = (Scenario::without_operator(), Figures::new());
    let (proxy, meter) = (s.operator.proxy(), s.operator.metered());
    s.deploy(&objects(0)).succeeds();
    s.service(manifests(&objects(1)));
    meter.await_rest();
    let (before, bytes) = (proxy.calls().len(), proxy.bytes());
    s.start().succeeds();
    meter.await_rest();
    let calls = proxy.calls().split_off(before);
    calls.iter().for_each(|call| println!("{}", call.replace(&s.project.name, "NS")));
    figures.at_most("calls of a release's second run", calls.len() as f64, 28.0);
    figures.show("their bodies and its watch events, KiB", (proxy.bytes() - bytes) as f64 / 1024.0);
}
