//! The RunLogs of one run, which the operator writes and never watches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kube::api::{ObjectMeta, Patch};
use kube::core::{DeserializeGuard, PartialObjectMeta};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, OwnedMutexGuard};

use super::secrets::PodSecrets;
use super::tree::logs_selector;
use crate::api::{self, Metadata, PipelineRun, RunLog, RunLogSpec, labels, names};
use crate::client::project::ProjectClient;
use crate::client::{blob, typed};
use crate::error::ApiResult;
use crate::expr::Redactor;
use crate::plan::RunInfo;
use crate::workload::log::{Allowance, Excerpt, last_lines};

pub struct LogStore {
    client: Arc<ProjectClient>,
    run: RunInfo,
    pub(super) redactor: Redactor,
    pub(super) pod_secrets: PodSecrets,
    pub(super) allowance: Allowance,
    /// By the log's name. Whoever reads a container holds its slot, so that a step and the health watch keep it once.
    slots: Mutex<BTreeMap<String, Arc<tokio::sync::Mutex<Slot>>>>,
    /// The digests of the logs of containers that restart.
    crashes: Mutex<BTreeSet<String>>,
    is_resumed: AtomicBool,
    /// The names of the logs from before a restart.
    earlier: OnceCell<BTreeSet<String>>,
}

#[derive(Default)]
pub(super) struct Slot {
    pub is_written: bool,
    /// Once all of the log is kept.
    pub last_lines: Option<Vec<String>>,
}

fn digest(spec: &RunLogSpec) -> String {
    names::digest(format!("{} {} {} {} {}", spec.part(), spec.attempt, spec.pod, spec.container, spec.text))
}

impl LogStore {
    pub fn new(client: Arc<ProjectClient>, run: RunInfo, redactor: Redactor) -> Self {
        Self {
            client,
            run,
            redactor,
            pod_secrets: PodSecrets::default(),
            allowance: Allowance::default(),
            slots: Mutex::default(),
            crashes: Mutex::default(),
            is_resumed: AtomicBool::new(false),
            earlier: OnceCell::new(),
        }
    }

    /// Says that the run may have logs already. Only then are they listed, when the first is needed.
    pub fn resume(&self) {
        self.is_resumed.store(true, Ordering::Relaxed);
    }

    pub(super) fn name_of(&self, container_id: &str) -> String {
        let suffix = names::short_digest(format!("{}/{container_id}", self.run.uid));
        names::with_suffix(&self.run.name, &suffix, names::OBJECT)
    }

    pub(super) async fn slot(&self, name: &str) -> OwnedMutexGuard<Slot> {
        let slot = self.slots.lock().entry(name.to_owned()).or_default().clone();
        slot.lock_owned().await
    }

    async fn list_earlier(&self) -> ApiResult<BTreeSet<String>> {
        let count = |log: DeserializeGuard<RunLog>| {
            let log = log.0.ok().filter(|log| log.is_owned_by(&self.run.uid))?;
            self.allowance.count(&log.spec.unpack().unwrap_or_default());
            self.crashes.lock().insert(digest(&log.spec));
            log.metadata.name
        };
        let logs = self.client.api(&self.run.project);
        Ok(typed::list(&logs, &logs_selector(&self.run.name), count).await?.into_iter().collect())
    }

    pub(super) async fn load(&self, name: &str, slot: &Slot) -> ApiResult<Option<RunLogSpec>> {
        let is_earlier = self.is_resumed.load(Ordering::Relaxed)
            && self.earlier.get_or_try_init(|| self.list_earlier()).await?.contains(name);
        if !is_earlier && !slot.is_written {
            return Ok(None);
        }
        Ok(typed::found(self.client.api::<RunLog>(&self.run.project).get(name).await)?.map(|log| log.spec))
    }

    /// Gives `spec` its text, masked with the run's secrets and with `more`. It also gives the last lines.
    pub(super) async fn fill(&self, spec: RunLogSpec, excerpt: Excerpt, more: &Redactor) -> (RunLogSpec, Vec<String>) {
        let (redactor, run) = (self.redactor.joined(more), self.run.name.clone());
        let work = move || {
            let (text, cut) = excerpt.masked(&redactor);
            let spec = RunLogSpec { format: RunLogSpec::FORMAT, run, text: RunLogSpec::pack(&text), cut, ..spec };
            (spec, last_lines(&text))
        };
        // Logs have a share of the threads of their own, so that a project's plans do not wait behind them.
        self.client.compute("logs of all projects", work).await
    }

    /// Whether an earlier run of the container has printed just the same. A crash loop is then kept once.
    pub(super) fn repeats(&self, spec: &RunLogSpec) -> bool {
        !self.crashes.lock().insert(digest(spec))
    }

    pub(super) async fn write(&self, name: &str, spec: &RunLogSpec) -> ApiResult<()> {
        let owner_references = Some(vec![api::owner_reference::<PipelineRun>(&self.run.name, &self.run.uid, false)]);
        let metadata = ObjectMeta { owner_references, ..api::labeled(name, labels::RUN, &self.run.name) };
        let log = RunLog { metadata: blob::with_labels(metadata, &self.client.labels), spec: spec.clone() };
        let logs = self.client.api::<PartialObjectMeta<RunLog>>(&self.run.project);
        logs.patch(name, &typed::patch_params().force(), &Patch::Apply(&log)).await?;
        Ok(())
    }
}
