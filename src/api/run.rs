//! The PipelineRun kind.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fields::{InputSet, LiteralRef, ObjectName};
use super::notification::Notice;
use super::{Action, RunRef, RunStatus, is_default, labels, names, started};

/// The spec says which Pipeline to run and with which inputs, or what to promote or roll back. It cannot be changed.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "reins.dev", version = "v1beta1", kind = "PipelineRun", namespaced, status = "RunStatus")]
#[kube(shortname = "rrun", category = "reins", doc = "A PipelineRun is one execution of a Pipeline, or one rollback.")]
#[kube(printcolumn(name = "Pipeline", type_ = "string", json_path = ".spec.pipelineRef.name"))]
#[kube(printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"))]
#[kube(printcolumn(name = "Stage", type_ = "string", json_path = ".status.currentStage"))]
#[kube(printcolumn(name = "Progress", type_ = "string", json_path = ".status.progress"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[kube(printcolumn(name = "Message", type_ = "string", json_path = ".status.message"))]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "self == oldSelf", "message": "a run's spec is immutable; create a run with another name"},
    {
        "rule": "(has(self.pipelineRef) || has(self.promote)) != has(self.rollback)",
        "message": "set exactly one of pipelineRef and rollback; promote goes with pipelineRef, or in its place",
    },
    {
        "rule": "!has(self.pipelineSpec) || has(self.pipelineRef) && !has(self.promote)",
        "message": "pipelineSpec needs pipelineRef for its name, and cannot go with promote",
    },
    {"rule": "!(has(self.promote) && has(self.stages))", "message": "a promotion picks its own stages; remove stages"},
    {
        "rule": "!has(self.rollback) || !(has(self.inputs) || has(self.inputsFrom) || has(self.stages))",
        "message": "a rollback deploys what is stored; remove inputs, inputsFrom and stages",
    },
]))]
pub struct PipelineRunSpec {
    /// What the run is for, in plain text. Reins only shows it.
    #[schemars(length(max = 2000))]
    pub description: String,
    /// The Pipeline to run, or a Service that names its Pipeline.
    pub pipeline_ref: Option<LiteralRef>,
    /// A Pipeline's spec, to try in place of the stored one. The caller needs the RBAC verb update on that Pipeline.
    pub pipeline_spec: Option<super::FreeForm>,
    /// Deploy a stored revision again, with no Pipeline. The caller needs the RBAC verb rollback on PipelineRuns.
    pub rollback: Option<Rollback>,
    /// Deploy to one Environment what is live in another. You can leave out pipelineRef if only one Pipeline deploys the
    /// Service there.
    pub promote: Option<super::Promote>,
    /// Values for the <+input> fields, as strings. A key is an input's full name, or any dotted suffix that fits only
    /// one input. A Service's name before the suffix, as in web.tag, picks that Service's input.
    #[schemars(extend("maxProperties" = 1000))]
    pub inputs: BTreeMap<String, String>,
    /// ConfigMaps that hold inputs. A later one wins over an earlier one, and the field inputs wins over all. Keys that
    /// name no input are ignored.
    #[schemars(length(max = 20))]
    pub inputs_from: Vec<InputSet>,
    /// Run only these stages. The Pipeline must set allowStageExecutions.
    #[schemars(with = "Vec<super::Name>", length(min = 1, max = 100))]
    pub stages: Vec<String>,
    /// Do not start before this time. Reins reads the definitions only then.
    pub start_at: Option<Timestamp>,
    /// The commit that has started the run, which gets its status. A Connector's commitStatus must allow that.
    pub commit: Option<super::RunCommit>,
    /// The person who started the run. An admission policy checks that this is the caller.
    #[schemars(length(min = 1, max = 320))]
    pub triggered_by: Option<String>,
    /// Delete the run this long after it ends, unless Flux, Argo CD or Helm would create it again. By default, the run
    /// is kept.
    #[schemars(length(max = 40), pattern(r"^([0-9]{1,9}(ms|[smhdw]) *)+$"))]
    pub ttl_after_finished: Option<String>,
    /// Reins sets this on a nested run.
    pub parent: Option<Parent>,
    /// Reins sets this on a run that retries or rolls back a finished one.
    pub origin: Option<Origin>,
    /// Reins sets this on each run of a Release.
    pub release: Option<super::ReleaseRef>,
}

/// This says which deployment target goes back, and how far.
#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rollback {
    /// The Service's name.
    #[schemars(with = "ObjectName")]
    pub service: String,
    /// The Environment's name.
    #[schemars(with = "ObjectName")]
    pub environment: String,
    /// The infrastructure's name. You can leave it out if the Environment has only one.
    #[schemars(with = "Option<super::Name>")]
    pub infrastructure: Option<String>,
    /// The revision to deploy. The default is the version before the live one, and never one that was rolled back from.
    #[schemars(range(min = 1))]
    pub to_revision: Option<u32>,
    /// Cancel the run unless this revision is live. 0 stands for none. The default is the one that is live when the run
    /// starts.
    pub from_revision: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Parent {
    /// The name of the run whose step made this one.
    pub name: String,
    /// The parent run's UID.
    pub uid: String,
    /// The parent run's rank, which this run shares.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rank: String,
    /// The number of runs that this one is nested in.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(max = 100))]
    pub depth: u32,
    /// Whether the parent's step is in a deploy stage. If so, the nested run may not deploy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_deploy_stage: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    /// The finished run.
    pub run_ref: RunRef,
    /// The action, which is Retry or Rollback.
    pub action: Action,
    /// The RunAction that asked for the new run.
    pub action_ref: LiteralRef,
    /// The action's target.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target: Option<String>,
}

impl PipelineRunSpec {
    pub fn of(pipeline: &str) -> Self {
        Self { pipeline_ref: Some(LiteralRef { name: pipeline.to_owned() }), ..Self::default() }
    }

    /// The Pipeline's name, which is empty if the run names none.
    pub fn pipeline(&self) -> &str {
        self.pipeline_ref.as_ref().map_or("", |pipeline| &pipeline.name)
    }

    /// What it runs, such as `Pipeline web`.
    pub fn subject(&self) -> String {
        match (&self.rollback, &self.promote) {
            (Some(Rollback { service, environment, .. }), _) => format!("rollback of {service} in {environment}"),
            (_, Some(order)) => format!("promotion of {} from {} to {}", order.service, order.from, order.to),
            (None, None) if self.pipeline_spec.is_some() => format!("draft of Pipeline {}", self.pipeline()),
            (None, None) => format!("Pipeline {}", self.pipeline()),
        }
    }

    /// The start of a name that the API server completes.
    pub fn name_prefix(&self) -> String {
        match (&self.rollback, &self.promote) {
            (Some(Rollback { service, .. }), _) => format!("{}-", names::with_suffix(service, "rollback", 50)),
            (_, Some(order)) => format!("{}-", names::with_suffix(&order.service, "promote", 50)),
            (None, None) => format!("{}-", names::fit(self.pipeline(), 50)),
        }
    }
}

impl PipelineRun {
    pub fn status_or_default(&self) -> &RunStatus {
        static UNSEEN: LazyLock<RunStatus> = LazyLock::new(RunStatus::default);
        self.status.as_ref().unwrap_or(&UNSEEN)
    }

    pub fn is_finished(&self) -> bool {
        self.status_or_default().phase.is_finished()
    }

    pub fn has_finalizer(&self) -> bool {
        self.metadata.finalizers.iter().flatten().any(|name| name == labels::FINALIZER)
    }

    pub fn unsent_notifications(&self) -> impl Iterator<Item = &Notice> {
        self.status_or_default().notifications.iter().filter(|notice| notice.result.is_empty())
    }

    /// Whether its commit has yet to get a status that it is to get.
    pub fn owes_commit_status(&self) -> bool {
        self.spec.commit.is_some() && self.status_or_default().commit_status.as_ref().is_none_or(|report| !report.done)
    }

    /// Whether deleting it would cut no delivery short.
    pub fn has_told_all(&self) -> bool {
        self.unsent_notifications().next().is_none() && !self.owes_commit_status()
    }

    /// Its place among runs: its creation, or its `startAt`. A nested run has its parent's, which is never later.
    pub fn rank(&self) -> String {
        let created = started::creation_order(self);
        let version = created.rsplit('/').next().unwrap_or_default();
        let scheduled = self.spec.start_at.map(|time| format!("{time:.0}/{version}"));
        match (&*self.status_or_default().rank, self.spec.parent.as_ref().map_or("", |parent| &parent.rank)) {
            ("", "") => created.max(scheduled.unwrap_or_default()),
            ("", parent) => created.min(parent.to_owned()),
            (stored, _) => stored.to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(text: &str) -> PipelineRun {
        crate::plan::testing::typed(text)
    }

    fn rank_of(second: u8, version: u32, spec: &str) -> String {
        let metadata = format!("creationTimestamp: '2030-01-01T00:00:0{second}Z', resourceVersion: '{version}'");
        run(&format!("{{metadata: {{{metadata}}}, spec: {{pipelineRef: {{name: a}}, {spec}}}}}")).rank()
    }

    #[test]
    fn runs_rank_by_when_they_start_and_no_spec_can_put_one_in_the_future() {
        assert!(rank_of(1, 99, "") < rank_of(1, 100, ""));
        assert!(rank_of(1, 5, "startAt: '2030-01-01T02:00:03+02:00'") > rank_of(2, 6, ""));
        assert_eq!(rank_of(2, 5, "startAt: '2001-01-01T00:00:00Z'"), rank_of(2, 5, ""));
        assert_eq!(rank_of(2, 5, "parent: {name: a, uid: a, rank: '2029'}"), "2029");
        assert_eq!(rank_of(2, 5, "parent: {name: a, uid: a, rank: '9999'}"), rank_of(2, 5, ""));
    }

    #[test]
    fn a_run_keeps_its_rank_when_it_gets_its_finalizer_and_a_copy_has_its_own() {
        let held = |uid: &str| {
            run(&format!(
                "{{metadata: {{name: a, uid: {uid}, creationTimestamp: '2030-01-01T00:00:01Z', resourceVersion: '9',
                  annotations: {{reins.dev/started-as: a/own, reins.dev/first-version: '5'}}}}, spec: {{pipelineRef: {{name: a}}}}}}"
            )).rank()
        };
        assert_eq!([held("own"), held("copy")], [rank_of(1, 5, ""), rank_of(1, 9, "")]);
    }
}
