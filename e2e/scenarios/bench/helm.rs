//! Fifty releases of the chart that `helm create` writes, beside `helm upgrade --install` of each.

use std::fs;

use super::*;

const COUNT: usize = 50;

/// The memory of a process and all below it. A page that they share counts once, as in a container.
fn bytes_with_children(pid: u32) -> usize {
    let read = |file: String| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let rollup = read("smaps_rollup".into());
    let own = rollup.split_once("Pss:").and_then(|(_, rest)| rest.split_whitespace().next()?.parse::<usize>().ok());
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children = String::from_iter(threads.map(|own| read(format!("task/{}/children", own.file_name().display()))));
    let below: usize = children.split_whitespace().map(|child| bytes_with_children(child.parse().unwrap())).sum();
    (own.unwrap_or_default() << 10) + below
}

/// The processor seconds of the operator and its processes, and their peak memory.
fn by_reins(s: &Scenario, renderer: &str, files: &Value) -> (f64, f64) {
    let environment = renderer.to_lowercase();
    s.environment(&environment);
    for number in 0..COUNT {
        let spec = json!({"manifests": {"renderer": renderer, "inline": files}, "values": {"replicaCount": 0}});
        s.define("rsvc", &format!("app-{number}"), spec);
    }
    define_pipelines(s, &environment, 0..COUNT);
    let (meter, pid) = (s.operator.metered(), s.operator.pid());
    meter.await_rest();
    let before = [processor_seconds(pid), childrens_seconds(pid)];
    let peak = most_during(
        || bytes_with_children(pid),
        || {
            kubectl_with(&s.project, &["create"], &runs_of(&environment, 0..COUNT));
            meter.await_successes(COUNT);
            meter.await_rest();
        },
    );
    let (own, helms) = (processor_seconds(pid) - before[0], childrens_seconds(pid) - before[1]);
    println!("{renderer}: {own:.2} s of the operator, {helms:.2} s of its processes");
    (own + helms, mib(peak))
}

#[test]
#[ignore = "make bench"]
fn fifty_releases_cost_about_what_helm_alone_does() {
    let (s, mut figures) = (Scenario::without_operator(), Figures::new());
    let (chart, target) = (s.directory.join("web"), s.namespace("bare"));
    let path = chart.to_str().unwrap();
    cluster().helm(&["create", path]);
    let names = cluster().shell(&format!("cd {path} && find * -type f"));
    let files = Value::from_iter(names.lines().map(|name| (name, fs::read_to_string(chart.join(name)).unwrap())));

    let before = childrens_seconds(std::process::id());
    for number in 0..COUNT {
        target.helm(&["upgrade", "--install", &format!("app-{number}"), path, "--set=replicaCount=0"]);
    }
    let bare = childrens_seconds(std::process::id()) - before;
    figures.show("helm alone, s", bare);
    figures.at_most("Helm to that", by_reins(&s, "Helm", &files).0 / bare, 0.6);
    let (seconds, peak) = by_reins(&s, "HelmRelease", &files);
    figures.at_most("HelmRelease to that", seconds / bare, 1.3);
    figures.at_most("its peak memory, MiB", peak, 512.0);
}
