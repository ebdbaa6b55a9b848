//! The parts of one sample: each metric for the new pods, and with `compare` also for the old ones.

use k8s_openapi::api::core::v1::Pod;
use serde::{Deserialize, Serialize};

use crate::api::{self, Metric, Verify, names};
use crate::deploy::StepContext;
use crate::plan::Subject;
use crate::target::Versions;
use crate::workload::pods;

const SHOWN_BYTES: usize = 300;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    /// Its place in the step's list.
    pub metric: usize,
    pub is_old: bool,
}

impl Part {
    pub fn all(step: &Verify) -> impl Iterator<Item = (Self, &Metric)> {
        step.metrics.iter().enumerate().flat_map(|(number, metric)| {
            let sides = [false].into_iter().chain(metric.compare.map(|_| true));
            sides.map(move |is_old| (Self { metric: number, is_old }, metric))
        })
    }

    pub fn pods(self, versions: &Versions) -> &[Pod] {
        if self.is_old { &versions.old } else { &versions.new }
    }

    /// An empty list of pods would ask about all of them, or about those series that have no pod.
    pub fn can_ask(self, metric: &Metric, versions: &Versions) -> bool {
        !metric.reads_pods() || !versions.new.is_empty() && !self.pods(versions).is_empty()
    }

    pub fn subject(self, cx: &StepContext, metric: &Metric, versions: &Versions) -> Subject {
        Subject::new(&cx.field_path(), (self.metric, metric), pods::names_since(self.pods(versions), None))
    }

    /// The same after a restart, and different for every other part, sample and attempt.
    pub fn id(self, cx: &StepContext, sample: u32) -> String {
        names::digest(format!("{}/{sample}/{}/{}", cx.attempt_id(), self.metric, self.is_old))[..32].to_owned()
    }
}

/// Masking comes before cutting, which could leave half a secret.
pub fn shown(cx: &StepContext, text: &str) -> String {
    let text = api::shorten(&cx.run.redactor.redact(text), SHOWN_BYTES);
    Vec::from_iter(text.split_whitespace()).join(" ").replace(char::is_control, "")
}
