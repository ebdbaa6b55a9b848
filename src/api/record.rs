//! The DeploymentRecord kind.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::drift::{DRIFTED, DriftStatus, HEALTHY, PROGRESSING, RUN_UNDER_WAY};
use super::{Conditions, Deployed, Reason, is_default};

/// The version of the stored form of [`RecordStatus`].
pub const RECORD_FORMAT: u32 = 1;

/// The spec says which Service and which deployment target the record is of. Only the operator writes it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "reins.dev", version = "v1beta1", kind = "DeploymentRecord", namespaced, status = "RecordStatus")]
#[kube(shortname = "rrec", category = "reins")]
#[kube(doc = "A DeploymentRecord says what runs at one deployment target, and what was deployed there before.")]
#[kube(printcolumn(name = "Service", type_ = "string", json_path = ".spec.service"))]
#[kube(printcolumn(name = "Environment", type_ = "string", json_path = ".spec.environment"))]
#[kube(printcolumn(name = "Infrastructure", type_ = "string", json_path = ".spec.infrastructure"))]
#[kube(printcolumn(name = "Host", type_ = "string", json_path = ".spec.host", priority = 1))]
#[kube(printcolumn(name = "Revision", type_ = "integer", json_path = ".status.revision"))]
#[kube(printcolumn(name = "Version", type_ = "string", json_path = ".status.version"))]
#[kube(printcolumn(
    name = "Drifted",
    type_ = "string",
    json_path = ".status.conditions[?(@.type==\"Drifted\")].status"
))]
#[kube(printcolumn(
    name = "Healthy",
    type_ = "string",
    json_path = ".status.conditions[?(@.type==\"Healthy\")].status"
))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
pub struct RecordSpec {
    /// The Service's name.
    pub service: String,
    /// The Environment's name.
    pub environment: String,
    /// The infrastructure's name.
    pub infrastructure: String,
    /// The infrastructure's namespace. It is empty for a host.
    pub namespace: String,
    /// The host, if the infrastructure is a list of hosts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub host: String,
    /// The infrastructure's Connector, if the namespace is in another cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub connector: String,
}

/// The status holds the record. It has no secret values.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecordStatus {
    /// The version of the record's format.
    pub format: u32,
    /// The number of the revision that is live. It is absent if nothing is deployed.
    pub revision: u64,
    /// That revision's images, chart and commit, in short.
    pub version: String,
    /// The revisions that are stored at the target, oldest first. A rollback can go to any of them.
    pub revisions: Vec<RecordedRevision>,
    /// The latest deployments, oldest first, whatever their outcome.
    pub history: Vec<RecordEntry>,
    /// The deployments of the last 90 days that no longer fit in the history, counted by day.
    pub earlier: Vec<DayCount>,
    /// The conditions say whether the target is as it was deployed.
    pub conditions: Conditions,
    /// What has drifted.
    pub drift: DriftStatus,
}

/// This says how a version came about, in enough detail to deploy it elsewhere.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Provenance {
    /// The digest that the pods ran, by the image's name in the manifests. An image that no pod has pulled from a
    /// registry has one only if it was pinned, or is an artifact with a Connector.
    pub digests: BTreeMap<String, String>,
    /// The Pipeline that deployed the version.
    pub pipeline: String,
    /// The stage's name in that Pipeline.
    pub stage: String,
    /// The version of the Release that it belongs to.
    pub release: String,
    /// The name of the Service's artifact source that was picked.
    pub artifact_source: String,
    /// The inputs that the run gave or left at a literal default, by their full names.
    pub inputs: BTreeMap<String, String>,
    /// The inputs that the stage itself filled, by their full names.
    pub stage_inputs: BTreeMap<String, String>,
    /// The inputs whose values are left out, because they are secret or too long.
    pub withheld_inputs: Vec<String>,
    /// The commit or chart of each of the Service's files that has a source of its own, by the file's field path.
    pub sources: BTreeMap<String, String>,
    /// The version that each of the chart's dependencies got for its range, by its name and that range.
    pub dependencies: BTreeMap<String, String>,
    /// A salted hash of each set of the Service's secretFiles, by the Secret's name and a hash of the keys.
    pub secret_files: BTreeMap<String, String>,
    /// A hash of each of the Service's ConfigMaps that an expression or an input names, by the name that it gave.
    pub config_maps: BTreeMap<String, String>,
    /// A hash of the Service's definition and of its ConfigMaps, without tags, refs and chart versions.
    pub definition: String,
}

/// This is a revision that is stored at the target.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecordedRevision {
    /// The revision's number.
    pub revision: u64,
    /// The number of the revision that this one deploys again, if a rollback made it.
    pub restores: u64,
    /// The number of an earlier revision with the same manifests. A rollback counts the two as one version.
    pub same_as: u64,
    /// Whether the revision is the deletion of all that was deployed.
    pub deleted: bool,
    /// The revision's images, by the name of the artifact.
    pub artifacts: BTreeMap<String, String>,
    /// The Git commit of the revision's manifests, or the digest of their OCI artifact.
    pub commit: String,
    /// The revision's chart as NAME@VERSION, if it came from a Helm repository.
    pub chart: String,
    #[serde(flatten)]
    #[serde_with(skip_apply)]
    pub provenance: Provenance,
    /// The run that made the revision.
    pub run: String,
    /// The time at which the revision was made.
    pub time: Timestamp,
}

/// This is one attempt of a stage instance to deploy.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecordEntry {
    /// A hash of the run's UID and the stage instance's name.
    pub id: String,
    /// The number of the stage instance's attempt.
    pub attempt: u32,
    /// What the stage set out to do.
    #[serde(default)]
    #[serde_with(skip_apply)]
    pub action: DeploymentAction,
    /// How it ended. RolledBack means that it failed and was undone at once. Undone means that it succeeded, and that
    /// it was rolled back later. Abandoned means that its run vanished before it ended.
    #[serde(default)]
    #[serde_with(skip_apply)]
    pub outcome: DeploymentOutcome,
    /// Why it did not succeed, in one word.
    pub reason: Option<Reason>,
    /// Why it did not succeed.
    pub message: String,
    /// The first failures of steps that were then retried or ignored.
    pub failed_steps: Vec<String>,
    /// Whether it ended before it had changed anything. The figures of delivery do not count it then.
    pub unchanged: bool,
    /// The number of the revision that it made.
    pub revision: u64,
    /// The number of the revision that it deployed again, if it is a rollback.
    pub restores: u64,
    /// The Environment that its version came from, if it is a promotion.
    pub promoted_from: String,
    /// Its images, by the name of the artifact.
    pub artifacts: BTreeMap<String, String>,
    /// The Git commit of its manifests, or the digest of their OCI artifact.
    pub commit: String,
    /// Its chart as NAME@VERSION, if that came from a Helm repository.
    pub chart: String,
    #[serde(flatten)]
    #[serde_with(skip_apply)]
    pub provenance: Provenance,
    /// The name of its run, which may have been deleted since.
    pub run: String,
    /// Its run's place in the order of runs. Only a deployment to a host or through Git has it.
    pub rank: String,
    /// Whether it has committed values for another tool to apply. Its artifacts are then those values.
    pub through_git: bool,
    /// The name of its Release.
    pub release_name: String,
    /// The run's own annotations, such as the address of a build.
    pub annotations: BTreeMap<String, String>,
    /// The user or the Trigger that started the run.
    pub started_by: String,
    /// The users who approved it, at the Environment's gate or in an approval step.
    pub approved_by: Vec<String>,
    /// The time at which its Release, or else its outermost run, was created.
    pub request_time: Timestamp,
    /// The time at which it began to deploy.
    pub start_time: Timestamp,
    /// The time at which its steps ended.
    pub completion_time: Option<Timestamp>,
    /// The time at which its rollback ended.
    pub rollback_time: Option<Timestamp>,
    /// The later run that rolled it back.
    pub rolled_back_by: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeploymentAction {
    #[default]
    Deploy,
    Promote,
    Rollback,
    Delete,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeploymentOutcome {
    #[default]
    InProgress,
    Succeeded,
    Failed,
    RolledBack,
    Undone,
    Cancelled,
    Abandoned,
}

/// This counts the deployments of one day.
#[serde_with::apply(u32 => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DayCount {
    /// The day, in UTC.
    pub day: Date,
    /// The number of deployments that succeeded.
    pub succeeded: u32,
    /// The number of deployments that failed.
    pub failed: u32,
    /// The number of deployments that were rolled back after they had succeeded.
    pub undone: u32,
}

impl RecordedRevision {
    /// Of a target's revisions, oldest first.
    pub fn live_among(all: &[Self]) -> Option<&Self> {
        all.last().filter(|revision| !revision.deleted)
    }
}

impl RecordStatus {
    /// The revision that is live, if any is.
    pub fn current(&self) -> Option<&RecordedRevision> {
        RecordedRevision::live_among(&self.revisions)
    }

    /// The images that the drift check has last found in place of the live revision's, if it has.
    pub fn other_images(&self) -> Option<String> {
        (self.drift.revision == self.revision && !self.drift.images.is_empty()).then(|| self.drift.images.join(", "))
    }

    /// The deployment that has changed the target and has not ended.
    pub fn in_progress(&self) -> Option<&RecordEntry> {
        self.history.last().filter(|entry| entry.outcome == DeploymentOutcome::InProgress)
    }

    /// A deployment that has changed the target since the last revision, and has neither succeeded nor been undone.
    pub fn half_deployed(&self) -> Option<&RecordEntry> {
        let since = self.revisions.last()?.time;
        self.history.iter().rev().filter(|entry| entry.start_time > since && !entry.unchanged).find(|entry| match entry
            .outcome
        {
            DeploymentOutcome::InProgress => entry.action != DeploymentAction::Rollback,
            outcome => matches!(outcome, DeploymentOutcome::Failed | DeploymentOutcome::Abandoned),
        })
    }

    /// Whether the latest deployment has left the target to a tool that applies a Git repository.
    pub fn is_through_git(&self) -> bool {
        self.last_change().is_some_and(|entry| entry.through_git)
    }

    /// The latest deployment that has changed the target.
    pub fn last_change(&self) -> Option<&RecordEntry> {
        self.history.iter().rfind(|entry| !entry.unchanged)
    }

    /// In a word or two. `None` if the target is not watched.
    pub fn state(&self) -> Option<&'static str> {
        let reason = self.conditions.get(DRIFTED).map(|condition| &*condition.reason);
        if self.in_progress().is_some() || reason == Some(RUN_UNDER_WAY) {
            return Some("Deploying");
        } else if let Some(last) = self.last_change().filter(|entry| entry.is_unstored()) {
            // Nothing watches it, so only its deployments can tell.
            let has_failed = matches!(last.outcome, DeploymentOutcome::Failed | DeploymentOutcome::Abandoned);
            return (has_failed || self.half_deployed().is_some()).then_some("Failed");
        } else if self.current().is_none() && self.last_change().is_some() {
            return Some("Failed");
        }
        reason.map(|_| match (self.conditions.holds(DRIFTED), self.conditions.holds(HEALTHY)) {
            _ if self.drift.revision != self.revision => "Unknown",
            (Some(true), Some(false)) => "Drifted,Unhealthy",
            (Some(true), _) => "Drifted",
            (_, Some(false)) => "Unhealthy",
            (Some(false), Some(true)) if !self.drift.modified.is_empty() => "Modified",
            (Some(false), Some(true)) => "InSync",
            (Some(false), _) if self.conditions.get(HEALTHY).is_some_and(|own| own.reason == PROGRESSING) => {
                PROGRESSING
            }
            _ => "Unknown",
        })
    }

    /// Says why it is not known whether the target is in sync and healthy.
    pub fn set_unknown(&mut self, reason: &str, message: &str, now: Timestamp) {
        [DRIFTED, HEALTHY].into_iter().for_each(|kind| self.conditions.set(kind, None, reason, message, now));
        // They run until the run has replaced them, which may wait for a person.
        if reason != RUN_UNDER_WAY || self.drift.revision != self.revision {
            self.drift.images.clear();
        }
        self.drift.revision = self.revision;
        self.drift.differences.clear();
        self.drift.omitted = 0;
    }

    /// Of a revision that an earlier release has made, only the record knows the provenance.
    pub fn set_revisions(&mut self, mut revisions: Vec<RecordedRevision>) {
        for new in revisions.iter_mut().filter(|new| new.provenance.definition.is_empty()) {
            let is_same = |old: &&RecordedRevision| old.revision == new.revision && old.run == new.run;
            if let Some(old) = self.revisions.iter().rfind(|old| is_same(old) || old.revision == new.restores) {
                let digests = std::mem::take(&mut new.provenance.digests);
                new.provenance = Provenance { digests, ..old.provenance.clone() };
            }
        }
        self.revisions = revisions;
        (self.revision, self.version) = self.current().map(|live| (live.revision, live.version())).unwrap_or_default();
    }
}

impl Provenance {
    pub fn withhold_inputs(&mut self, is_withheld: impl Fn(&str) -> bool) {
        for inputs in [&mut self.inputs, &mut self.stage_inputs] {
            self.withheld_inputs.extend(inputs.extract_if(.., |name, _| is_withheld(name)).map(|(name, _)| name));
        }
    }
}

/// With no image, chart or commit, a Release's version is all there is to show.
fn version(artifacts: &BTreeMap<String, String>, chart: &str, commit: &str, provenance: &Provenance) -> String {
    let version = super::format::version(artifacts, chart, commit);
    if version.is_empty() { provenance.release.clone() } else { version }
}

impl RecordEntry {
    /// Whether Reins stores no revision of it at the target, as on a host or through Git.
    pub fn is_unstored(&self) -> bool {
        !self.rank.is_empty()
    }

    pub fn version(&self) -> String {
        version(&self.artifacts, &self.chart, &self.commit, &self.provenance)
    }
}

impl RecordedRevision {
    pub fn version(&self) -> String {
        version(&self.artifacts, &self.chart, &self.commit, &self.provenance)
    }

    pub fn deployed(&self, spec: &RecordSpec) -> Deployed {
        let Self { revision, artifacts, commit, chart, run, time, .. } = self.clone();
        let (service, infrastructure) = (spec.service.clone(), spec.infrastructure.clone());
        Deployed { service, infrastructure, revision, artifacts, commit, chart, run, time }
    }
}

impl RecordSpec {
    pub fn of_stage(stage: &super::StageStatus) -> Self {
        let super::StageStatus { service, environment, infrastructure, namespace, host, connector, .. } = stage;
        let [service, environment, infrastructure, namespace, host, connector] =
            [service, environment, infrastructure, namespace, host, connector].map(String::clone);
        Self { service, environment, infrastructure, namespace, host, connector }
    }

    pub fn of(service: &str, environment: &str, site: &super::Infrastructure) -> Self {
        let [service, environment, infrastructure, namespace, host, connector] =
            [service, environment, &site.name, &site.namespace, site.host(), site.cluster()].map(str::to_owned);
        Self { service, environment, infrastructure, namespace, host, connector }
    }

    /// Whether its target is in `site`, which may have been renamed.
    pub fn is_in(&self, site: &super::Infrastructure) -> bool {
        let has_host = self.host.is_empty() || site.hosts.contains(&self.host);
        has_host && site.namespace == self.namespace && site.cluster() == self.connector
    }

    /// Its infrastructure, with its host if it has one.
    pub fn place(&self) -> String {
        super::format::place(&self.infrastructure, &self.host)
    }
}

impl DeploymentRecord {
    pub fn status_or_default(&self) -> &RecordStatus {
        static EMPTY: std::sync::LazyLock<RecordStatus> = std::sync::LazyLock::new(RecordStatus::default);
        self.status.as_ref().unwrap_or(&EMPTY)
    }
}
