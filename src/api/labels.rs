//! The labels and annotations that Reins reads or writes.

/// On a Secret: expressions may read it.
pub const READABLE: &str = "reins.dev/readable";
/// On a readable Secret: the only Environments that may, between commas.
pub const ENVIRONMENTS: &str = "reins.dev/environments";
/// On a deployed object: the release that owns it.
pub const RELEASE: &str = "reins.dev/release";
/// On a copy of a ConfigMap or Secret: the name of its original.
pub const COPY_OF: &str = "reins.dev/copy-of";
/// On a Secret of Reins's own: `plan`, `history` or `revision`.
pub const STORES: &str = "reins.dev/stores";
/// On a Secret that stores history or a revision: its release.
pub const STORED_FOR: &str = "reins.dev/stored-for";
/// On a workload: how long a pod may show a fault that can pass.
pub const FAILURE_GRACE: &str = "reins.dev/failure-grace";
/// On a nested run: the run whose step made it.
pub const PARENT: &str = "reins.dev/parent";
/// On a run that retries or rolls back another: that run.
pub const ORIGIN: &str = "reins.dev/origin";
/// On a Job or hook: the attempt of a step that made it.
pub const ATTEMPT: &str = "reins.dev/attempt";
/// On a script's Job and pod: its run.
pub const RUN: &str = "reins.dev/run";
/// The finalizer of an active run.
pub const FINALIZER: &str = "reins.dev/cancel";

pub const RELEASE_NAME: &str = "harness.io/release-name";
pub const TRACK: &str = "harness.io/track";
pub const DIRECT_APPLY: &str = "harness.io/direct-apply";
pub const SKIP_VERSIONING: &str = "harness.io/skip-versioning";
pub const SKIP_PRUNING: &str = "harness.io/skipPruning";
