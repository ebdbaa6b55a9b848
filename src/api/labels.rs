//! The labels and annotations that Reins reads or writes.

/// On a Secret: expressions may read it.
pub const READABLE: &str = "reins.dev/readable";
/// On a readable Secret: the only Environments that may, between commas.
pub const ENVIRONMENTS: &str = "reins.dev/environments";
/// On a deployed object: the deployment target that owns it.
pub const RELEASE: &str = "reins.dev/release";
/// On a copy of a ConfigMap or Secret: the name of its original.
pub const COPY_OF: &str = "reins.dev/copy-of";
/// On a Secret of Reins's own: `plan`, `history` or `revision`.
pub const STORES: &str = "reins.dev/stores";
/// On a Secret that stores history or a revision: its deployment target.
pub const STORED_FOR: &str = "reins.dev/stored-for";
/// On a workload: how long a pod may show a fault that can pass.
pub const FAILURE_GRACE: &str = "reins.dev/failure-grace";
/// On an object that several releases ship: those apart from its owner.
pub const ALSO_SHIPPED_BY: &str = "reins.dev/also-shipped-by";
/// On a pod template: a digest of the configuration that it uses without a copy.
pub const CONFIG_DIGEST: &str = "reins.dev/config-digest";
/// On a run or a Release that has started: its name and UID, which a copy from a backup no longer matches.
pub const STARTED_AS: &str = "reins.dev/started-as";
/// On an active run: its `resourceVersion` before its finalizer, which orders the runs of one second.
pub const FIRST_VERSION: &str = "reins.dev/first-version";
/// On an old run that stays, once its plan and its logs have been deleted.
pub const PRUNED: &str = "reins.dev/pruned";
/// On an autoscaler whose pods are about to get requests: the deployment target, and its minimum as written and as raised.
pub const RAISED_MIN_REPLICAS: &str = "reins.dev/raised-min-replicas";
/// On a stable workload or an autoscaler that a canary has changed: how it was.
pub const BEFORE_CANARY: &str = "reins.dev/before-canary";
/// On a project's Lease: the operator that would take the project over.
pub const CHALLENGER: &str = "reins.dev/challenger";
/// On a nested run: the run whose step made it.
pub const PARENT: &str = "reins.dev/parent";
/// On a run that retries or rolls back another: that run.
pub const ORIGIN: &str = "reins.dev/origin";
/// On a run: the Release that it belongs to.
pub const OF_RELEASE: &str = "reins.dev/of-release";
/// On a Job or hook: the attempt of a step that made it.
pub const ATTEMPT: &str = "reins.dev/attempt";
/// On a script's Job and pod, and on a RunLog: its run.
pub const RUN: &str = "reins.dev/run";
/// On a Service or a disruption budget that keeps a new version's pods out: the label that Reins has added to its selector.
pub const NARROWED: &str = "reins.dev/narrowed-by";
/// Before a deployment target's id, on a route or Service whose requests are shifted: what was written there.
pub const SHIFTED: &str = "shifted.reins.dev";
/// On a color's autoscaler that is not from the manifests: the name of the one that it copies.
pub const CARRIED_OVER: &str = "reins.dev/carried-over";
/// On a run: the Trigger that has made it.
pub const TRIGGER: &str = "reins.dev/trigger";
/// On such a run: its event.
pub const EVENT: &str = "reins.dev/event";
/// On such a run, and on an Environment that it has made: the number of its pull request.
pub const PULL_REQUEST: &str = "reins.dev/pull-request";
/// On a run that reports a commit status: that commit.
pub const COMMIT: &str = "reins.dev/commit";
/// On an Environment that a run has made: the Environment with `onDemand`.
pub const PATTERN: &str = "reins.dev/pattern";
/// On such an Environment: the UID of that run.
pub const MADE_BY: &str = "reins.dev/made-by";
/// On such an Environment: the runs that it stays for, as JSON of their UIDs by their names.
pub const HELD_BY: &str = "reins.dev/held-by";
/// On such an Environment's Namespace: the Environment's UID.
pub const MADE_FOR: &str = "reins.dev/made-for";
/// On such an Environment's Namespace: its project.
pub const PROJECT: &str = "reins.dev/project";
/// On a Namespace: the `--shard` of the operator that serves it.
pub const SHARD: &str = "reins.dev/shard";
/// On a Namespace: `reins init` has written it, and so writes it again.
pub const FROM_INIT: &str = "reins.dev/from-init";
/// On a DeploymentRecord: its Service.
pub const SERVICE: &str = "reins.dev/service";
/// On a DeploymentRecord, and on a Namespace that Reins has made: its Environment.
pub const ENVIRONMENT: &str = "reins.dev/environment";
/// On a DeploymentRecord: its Service is deleted, so the operator keeps nothing of it in memory.
pub const RETIRED: &str = "reins.dev/retired";
/// On the Lease of a dashboard's session: a digest of the user's name.
pub const SESSION_OF: &str = "reins.dev/session-of";
/// On that Lease: the session, encrypted.
pub const SESSION: &str = "reins.dev/session";
/// The finalizer of an active run.
pub const FINALIZER: &str = "reins.dev/cancel";
/// The finalizer of a run whose commit has yet to get its result.
pub const COMMIT_FINALIZER: &str = "reins.dev/commit-status";
/// The finalizer of an Environment that a run has made.
pub const INSTANCE_FINALIZER: &str = "reins.dev/namespaces";

pub const RELEASE_NAME: &str = "harness.io/release-name";
pub const TRACK: &str = "harness.io/track";
pub const COLOR: &str = "harness.io/color";
pub const PRIMARY_SERVICE: &str = "harness.io/primary-service";
pub const STAGE_SERVICE: &str = "harness.io/stage-service";
pub const DIRECT_APPLY: &str = "harness.io/direct-apply";
pub const SKIP_VERSIONING: &str = "harness.io/skip-versioning";
pub const SKIP_PRUNING: &str = "harness.io/skipPruning";

/// Whether a key belongs to Reins, or to a tool that applies runs.
pub fn is_of_a_tool(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    let is_within = |own: &&str| domain.strip_suffix(own).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    ["kubectl.kubernetes.io", "reins.dev", "meta.helm.sh", "fluxcd.io", "argoproj.io"].iter().any(is_within)
}
