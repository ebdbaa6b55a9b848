//! Continuous delivery as Kubernetes resources. The product is the `reins` program; this crate offers only its entry.

// A module imports only from those above it in docs/contributing/architecture.md.
mod api;
mod cli;
mod client;
mod connectors;
mod controllers;
mod delegate;
mod deploy;
mod engine;
mod error;
mod expr;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod import;
mod metrics;
mod plan;
mod render;
mod server;
mod steps;
mod target;
mod triggers;
mod tunnel;
mod ui;
mod verify;
mod workload;

/// Runs the `reins` command with the process's arguments.
pub fn main() -> std::process::ExitCode {
    cli::main()
}

/// Property tests use a fixed seed, so that a failure repeats. `PROPTEST_RNG_SEED` tries another.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    let seed = std::env::var("PROPTEST_RNG_SEED").ok().and_then(|seed| seed.parse().ok()).unwrap_or(1);
    Config { cases, rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() }
}
