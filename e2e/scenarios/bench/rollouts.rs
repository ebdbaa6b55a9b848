//! A thousand rollouts that wait for their pods. No node could run those, so in the end the test calls them ready.

use super::*;

const COUNT: usize = 1000;
const NAMESPACES: usize = 5;
const WATCHED: Duration = Duration::from_secs(20);

#[test]
#[ignore = "make bench"]
fn a_thousand_rollouts_wait_in_little_memory_and_on_few_connections() {
    let (s, mut figures) = (Scenario::without_operator(), Figures::new());
    s.project.create_all(COUNT, |number| {
        let mut objects = fleet::objects(number);
        objects[3] = unscheduled(objects[3].take()).with("/spec/replicas", 1);
        object("rsvc", &format!("app-{number}"), json!({"spec": manifests(&objects)}))
    });
    let (mut targets, mut runs) = (Vec::new(), Vec::new());
    for part in 0..NAMESPACES {
        let (name, numbers) = (format!("site{part}"), part * COUNT / NAMESPACES..(part + 1) * COUNT / NAMESPACES);
        targets.push(s.environment(&name));
        define_pipelines(&s, &name, numbers.clone());
        runs.push(runs_of(&name, numbers));
    }
    let (meter, operator) = (s.operator.metered(), &s.operator);
    meter.await_rest();
    let files = most_during(
        || operator.open_files(),
        || {
            kubectl_with(&s.project, &["create"], &runs.join("---\n"));
            for target in &targets {
                eventually("all pods", || {
                    std::thread::sleep(Duration::from_secs(2));
                    (target.list("Pod", "").len() == COUNT / NAMESPACES).then_some(())
                });
            }
            meter.await_rest();
        },
    );
    assert_eq!(meter.sum("reins_runs_active"), COUNT);
    let (calls, used) = (meter.calls(), processor_seconds(operator.pid()));
    std::thread::sleep(WATCHED);
    figures.at_most("calls while they wait", (meter.calls() - calls) as f64, 0.0);
    figures.show("% of a core", (processor_seconds(operator.pid()) - used) / WATCHED.as_secs_f64() * 100.0);
    figures.at_most("the most open files", files as f64, 99.0);
    figures.at_most("peak memory, MiB", mib(operator.peak_bytes()), 96.0);

    let seconds = timed(|| {
        targets.iter().for_each(|target| target.list("Pod", "").iter().for_each(|pod| target.call_ready(pod)));
        meter.await_successes(COUNT);
    });
    figures.show("until all have succeeded, s", seconds);
    figures.at_most("peak memory by then, MiB", mib(operator.peak_bytes()), 96.0);
}
