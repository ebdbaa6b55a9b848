//! Scenarios against a real cluster, one file a behaviour. `docs/testing.md` says how to run and write them.

mod support;

mod adoption;
mod autoscaling;
mod bench;
mod canary;
mod configuration;
mod crashes;
mod deletion;
mod early_failure;
mod frozen_plan;
mod harness_templates;
mod history;
mod inputs;
mod locks;
mod mistakes;
mod overrides;
mod process;
mod propagation;
mod pruning;
mod quickstart;
mod references;
mod rights;
mod rollback;
mod saved_files;
mod schema;
mod secrets;
mod stale_cache;
mod steady_state;
mod timeouts;
mod track_labels;
mod undecodable;
