//! The figures that `make bench` prints and holds to their targets. Only these assert durations.

mod alone;
mod clusters;
mod dashboard;
mod delegate;
mod drift;
mod fleet;
mod helm;
mod largest;
mod objects;
mod promotion;
mod rollouts;
mod waiting;

use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use crate::support::*;

/// Prints a benchmark's figures, and fails it at its end if one has missed its target.
struct Figures(Vec<String>);

impl Figures {
    fn new() -> Self {
        println!();
        Self(Vec::new())
    }

    fn show(&self, what: &str, value: f64) {
        println!("{what}: {value:.2}");
    }

    fn at_most(&mut self, what: &str, value: f64, target: f64) {
        println!("{what}: {value:.2} (target {target})");
        self.0.extend((value > target).then(|| what.to_owned()));
    }
}

impl Drop for Figures {
    fn drop(&mut self) {
        assert!(self.0.is_empty() || std::thread::panicking(), "missed: {}", self.0.join("; "));
    }
}

fn mib(bytes: usize) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// The seconds that `work` takes, once what came before has stopped using the processors.
fn timed(work: impl FnOnce()) -> f64 {
    let ticks = || {
        let stat = std::fs::read_to_string("/proc/stat").unwrap();
        let all = Vec::from_iter(stat.split_whitespace().skip(1).take(7).map(|word| word.parse::<f64>().unwrap()));
        (all[3] + all[4], all.iter().sum::<f64>())
    };
    eventually("a quiet machine", || {
        let (idle, all) = ticks();
        std::thread::sleep(Duration::from_millis(500));
        let now = ticks();
        ((now.0 - idle) / (now.1 - all) > 0.8).then_some(())
    });
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

/// The seconds of processor time that a process has had.
fn processor_seconds(pid: u32) -> f64 {
    seconds_in_stat(pid, 13)
}

/// The same of the children that it has waited for.
fn childrens_seconds(pid: u32) -> f64 {
    seconds_in_stat(pid, 15)
}

fn seconds_in_stat(pid: u32, field: usize) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.split_whitespace().skip(field).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.0
}

/// The processor seconds of the sandbox's parts.
fn cluster_seconds() -> Vec<(&'static str, f64)> {
    let seconds = |name| {
        Some((name, processor_seconds(cluster().shell(&format!("pgrep -o {name} || true")).trim().parse().ok()?)))
    };
    ["kube-apiserver", "etcd", "kube-controller"].into_iter().filter_map(seconds).collect()
}

fn show_cluster_seconds_since(before: Vec<(&str, f64)>) {
    let spent =
        cluster_seconds().into_iter().zip(before).map(|((name, now), (_, then))| format!("{name} {:.1}", now - then));
    println!("the cluster's processor seconds: {}", Vec::from_iter(spent).join(", "));
}

/// The most that `sample` gives while `work` lasts.
fn most_during(sample: impl Fn() -> usize + Sync, work: impl FnOnce()) -> usize {
    let (goes_on, has_ended) = std::sync::mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let (goes_on, sample) = (goes_on, &sample);
        let sampler = scope.spawn(move || {
            let mut most = sample();
            while has_ended.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                most = most.max(sample());
            }
            most
        });
        work();
        drop(goes_on);
        sampler.join().unwrap()
    })
}

/// Gives each of these Services a Pipeline `ENVIRONMENT-NUMBER`, which deploys it there.
fn define_pipelines(s: &Scenario, environment: &str, numbers: std::ops::Range<usize>) {
    s.project.create_all(numbers.len(), |offset| {
        let number = numbers.start + offset;
        let stage = stage(environment).with("/services/0/name", format!("app-{number}"));
        object("Pipeline", &format!("{environment}-{number}"), json!({"spec": {"stages": [stage]}}))
    });
}

/// A new run of each of those, as text for `kubectl create`.
fn runs_of(environment: &str, numbers: std::ops::Range<usize>) -> String {
    let run = |number| run_of(&format!("{environment}-{number}"), "").with("/metadata/generateName", "run-");
    text_of(&Vec::from_iter(numbers.map(run)))
}

/// Hands objects to one kubectl command.
fn kubectl_with(namespace: &Namespace, command: &[&str], text: &str) {
    namespace.try_kubectl(&[command, &["-f", "-"]].concat(), text).unwrap();
}
