//! What clusters and people do to a run. The ignored scenarios are slow, and run under `make soak`.

mod churn;
mod course;
mod crashes;
mod delegates;
mod drift;
mod fleet;
mod generated;
mod growth;
mod imported;
mod managers;
mod merges;
mod neighbors;
mod network;
mod old_routers;
mod on_demand;
mod plugins;
mod shards;
mod upgrade;
mod workloads;

/// 1, unless `make soak SEED=N` gives another.
fn seed() -> u64 {
    std::env::var("REINS_E2E_SEED").ok().filter(|text| !text.is_empty()).map_or(1, |text| text.parse().unwrap())
}
