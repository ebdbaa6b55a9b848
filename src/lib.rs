//! Continuous delivery as Kubernetes resources.
#![allow(dead_code, unused_imports)]
mod api;
mod engine;
mod expr;
mod plan;
mod render;
mod workload;

/// Property tests use a fixed seed, so that a failure repeats. `PROPTEST_RNG_SEED` tries another.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    let seed = std::env::var("PROPTEST_RNG_SEED").ok().and_then(|seed| seed.parse().ok()).unwrap_or(1);
    Config { cases, rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() }
}
