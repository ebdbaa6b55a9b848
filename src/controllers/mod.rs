//! One controller for each kind, each a module with `reconcile`, `error_policy` and `run`. `manager` starts them.

mod admission;
mod cluster_template;
mod connector;
mod context;
mod definition;
mod delegate;
mod drift;
mod inbox;
mod instance;
mod linked_runs;
mod liveness;
mod locks;
mod manager;
mod notify;
mod operator;
mod pipeline_run;
mod project_leases;
mod promotion;
mod promotion_source;
mod pruner;
mod record_migration;
mod release;
mod run_action;
mod shard;
mod trigger;

pub use liveness::unserved_projects;
pub use manager::{Settings, serve};
