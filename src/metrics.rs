//! The operator's metrics. No label holds a name that users choose, so the number of series is bounded.

use std::sync::LazyLock;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

type Labels<const N: usize> = [(&'static str, String); N];

/// A metric with these labels.
pub struct Labeled<const N: usize, M> {
    names: [&'static str; N],
    family: Family<Labels<N>, M, fn() -> M>,
}

impl<const N: usize, M: Clone> Labeled<N, M> {
    fn new(names: [&'static str; N], make: fn() -> M) -> Self {
        Self { names, family: Family::new_with_constructor(make) }
    }

    pub fn of(&self, values: [&str; N]) -> M {
        self.family.get_or_create(&std::array::from_fn(|at| (self.names[at], values[at].to_owned()))).clone()
    }
}

pub struct Metrics {
    pub leader: Gauge,
    pub runs_active: Gauge,
    pub runs: Labeled<1, Counter>,
    pub run_seconds: Labeled<1, Histogram>,
    pub steps: Labeled<2, Counter>,
    pub step_seconds: Labeled<1, Histogram>,
    pub deployments: Labeled<2, Counter>,
    pub lead_seconds: Labeled<1, Histogram>,
    pub restore_seconds: Labeled<1, Histogram>,
    pub reconciles: Labeled<2, Counter>,
    pub queue_depth: Labeled<1, Gauge>,
    pub api_calls: Labeled<2, Counter>,
    pub api_seconds: Histogram,
    pub lock_waiters: Gauge,
    pub lock_seconds: Histogram,
    pub trigger_events: Labeled<2, Counter>,
    pub notifications: Labeled<1, Counter>,
}

/// From a second to four and a half hours.
fn long() -> Histogram {
    Histogram::new(exponential_buckets(1.0, 4.0, 8))
}

/// From ten seconds to three weeks.
fn very_long() -> Histogram {
    Histogram::new(exponential_buckets(10.0, 3.0, 12))
}

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let metrics = Metrics {
        leader: Gauge::default(),
        runs_active: Gauge::default(),
        runs: Labeled::new(["phase"], Counter::default),
        run_seconds: Labeled::new(["phase"], long),
        steps: Labeled::new(["kind", "phase"], Counter::default),
        step_seconds: Labeled::new(["kind"], long),
        deployments: Labeled::new(["environment_type", "result"], Counter::default),
        lead_seconds: Labeled::new(["environment_type"], very_long),
        restore_seconds: Labeled::new(["environment_type"], very_long),
        reconciles: Labeled::new(["controller", "result"], Counter::default),
        queue_depth: Labeled::new(["controller"], Gauge::default),
        api_calls: Labeled::new(["method", "code"], Counter::default),
        api_seconds: Histogram::new(exponential_buckets(0.005, 4.0, 7)),
        lock_waiters: Gauge::default(),
        lock_seconds: long(),
        trigger_events: Labeled::new(["source", "result"], Counter::default),
        notifications: Labeled::new(["result"], Counter::default),
    };
    // An alert on an increase would miss the first event of a series that starts with it.
    ["Succeeded", "Failed", "RolledBack", "Cancelled"].iter().for_each(|phase| drop(metrics.runs.of([phase])));
    ["sent", "failed"].iter().for_each(|result| drop(metrics.notifications.of([result])));
    for kind in ["Production", "PreProduction"] {
        ["succeeded", "failed", "undone"].iter().for_each(|result| drop(metrics.deployments.of([kind, result])));
    }
    metrics
});

impl Metrics {
    pub fn reconciled(&self, controller: &str, is_ok: bool) {
        self.reconciles.of([controller, if is_ok { "ok" } else { "error" }]).inc();
    }

    /// In the OpenMetrics text format.
    pub fn text(&self) -> String {
        fn add(registry: &mut Registry, name: &str, help: &str, metric: &(impl Metric + Clone)) {
            registry.register(name, help, metric.clone());
        }
        let (all, build) = (&mut Registry::with_prefix("reins"), Labeled::<1, Gauge>::new(["version"], Gauge::default));
        build.of([env!("CARGO_PKG_VERSION")]).set(1);
        add(all, "build_info", "The operator's version", &build.family);
        add(all, "leader", "Whether this process runs the controllers", &self.leader);
        add(all, "runs_active", "Runs that have not ended", &self.runs_active);
        add(all, "runs", "Runs that have ended", &self.runs.family);
        add(all, "run_duration_seconds", "From a run's start to its end", &self.run_seconds.family);
        add(all, "steps", "Steps that have ended", &self.steps.family);
        add(all, "step_duration_seconds", "How long a step's last attempt took", &self.step_seconds.family);
        add(all, "deployments", "Stage instances that have changed their target", &self.deployments.family);
        add(all, "lead_time_seconds", "From a Release or run to its deployment", &self.lead_seconds.family);
        let restore_time = &self.restore_seconds.family;
        add(all, "restore_time_seconds", "From a deployment's start to its rollback's end", restore_time);
        add(all, "reconciles", "Passes over one resource", &self.reconciles.family);
        add(all, "queue_depth", "Resources that wait for a pass", &self.queue_depth.family);
        add(all, "api_calls", "Calls to API servers, but for watches", &self.api_calls.family);
        add(all, "api_call_duration_seconds", "How long those calls took", &self.api_seconds);
        add(all, "lock_waiters", "Stages that wait for a lock", &self.lock_waiters);
        add(all, "lock_wait_seconds", "How long a stage waited for its lock", &self.lock_seconds);
        add(all, "trigger_events", "What has come of Triggers' events", &self.trigger_events.family);
        add(all, "notifications", "Notifications that were sent or given up", &self.notifications.family);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, all).ok();
        text
    }
}

/// One holder's part of a gauge. Dropping it takes that part back.
pub struct Share {
    gauge: Gauge,
    amount: i64,
}

impl Share {
    pub fn of(gauge: &Gauge, amount: usize) -> Self {
        let mut share = Self { gauge: gauge.clone(), amount: 0 };
        share.set(amount);
        share
    }

    pub fn set(&mut self, amount: usize) {
        let amount = i64::try_from(amount).unwrap_or(i64::MAX);
        self.gauge.inc_by(amount - std::mem::replace(&mut self.amount, amount));
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set(0);
    }
}
