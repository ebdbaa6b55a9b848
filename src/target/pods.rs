//! Looks at the pods of a workload for what its own status does not say.

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::core::v1::Pod;

use super::{Target, TargetReader};
use crate::api::Metadata;
use crate::client::{Collection, Selection, views};
use crate::error::{Result, optional};
use crate::workload::borrowed::Phase;
use crate::workload::faults::{self, Fault, Grace};
use crate::workload::{Object, config, in_place, pods, selectors};

/// An object that is not steady yet.
pub(super) struct Pending {
    pub message: String,
    pub faults: Vec<PodFault>,
    pub check_at: Option<Timestamp>,
}

impl Pending {
    pub fn new(message: String, check_at: Option<Timestamp>) -> Self {
        Self { message, faults: Vec::new(), check_at }
    }

    pub fn fatal(&self, now: Timestamp) -> impl Iterator<Item = &PodFault> {
        self.faults.iter().filter(move |own| own.fault.is_fatal(now))
    }
}

pub(super) struct PodFault {
    pub fault: Fault,
    /// `None` for a fault that keeps pods from being made.
    pub pod: Option<Box<Pod>>,
}

impl TargetReader {
    /// The pods in a namespace that have these labels, as of the latest event.
    pub async fn pods(&mut self, namespace: &str, selector: String) -> Result<Vec<Pod>> {
        Ok(views(self.look(&Collection::of::<Pod>(namespace), Selection::Labels(selector)).await?))
    }

    /// Those of a live workload, or those of its canary in place. A bare pod is its own.
    pub(super) async fn pods_of(&mut self, workload: &Object) -> Result<Vec<Pod>> {
        let id = workload.id();
        let mut own = if id.is("", "Pod") {
            vec![workload.view()]
        } else {
            let all = self.pods(&id.namespace, selectors::selector(workload)).await?;
            in_place::canary_pods(workload, all.into_iter().filter(|pod| pods::belongs_to(pod, workload)).collect())
        };
        for pod in &mut own {
            self.logs.mask(&self.client.0, pod).await;
        }
        Ok(own)
    }

    /// Keeps the logs of a live Job's pods from now on.
    pub(super) async fn keep_job_logs(&mut self, live: &Object) -> Result<()> {
        Ok(self.watches.job_pods(&self.client, live, &self.logs).await.map(drop)?)
    }

    /// The owner of a workload's newest pods. `None` for a Deployment that has no ReplicaSet for them yet.
    pub(super) async fn newest_owner(&mut self, workload: &Object) -> Result<Option<Object>> {
        let id = workload.id();
        if id.kind != "Deployment" {
            return Ok(Some(workload.clone()));
        }
        let collection = Collection::of::<ReplicaSet>(&id.namespace);
        let replica_sets = self.look(&collection, Selection::Labels(selectors::selector(workload))).await?;
        Ok(pods::new_replica_set(workload, replica_sets.values()).cloned())
    }

    /// `None` if all pods of this steady workload are ready, and have stayed up long enough for that to mean something.
    pub(super) async fn probation(&mut self, workload: &Object, undo: bool, now: Timestamp) -> Result<Option<Pending>> {
        if workload.given_replicas() == Some(0) {
            return Ok(None);
        }
        let mut pods = self.pods_of(workload).await?;
        self.logs.keep_crashes(&self.client.0, &pods);
        // An undo must end even if the old version had its crashes.
        pods.retain(|pod| !undo || pods::is_ready(pod) && faults::last_crash(pod).is_none());
        // The workload's status follows its pods' a moment later. A DaemonSet also has pods that it does not count.
        let counts = |pod: &Pod| !workload.id().is("apps", "DaemonSet") || faults::last_crash(pod).is_some();
        if let Some(pod) = pods.iter().find(|pod| !pods::is_ready(pod) && !pods::is_leaving(pod) && counts(pod)) {
            return Ok(Some(Pending::new(format!("pod {} is not ready", pod.name()), None)));
        }
        let ends = pods.iter().flat_map(|pod| {
            [(faults::probation_end(pod), "has crashed"), (faults::unprobed_start_end(pod), "has no readiness probe")]
                .map(|(end, why)| Some((end?, pod.name(), why)))
        });
        let pending = |(end, pod, why)| Pending::new(format!("pod {pod} {why}; waiting to see it stay up"), Some(end));
        Ok(ends.flatten().max().filter(|(end, ..)| *end > now).map(pending))
    }

    /// A pod whose volume lacks its ConfigMap or Secret only says that it is being created.
    async fn missing_config(&self, pod: &Pod, grace_end: Timestamp, now: Timestamp) -> Result<Option<Fault>> {
        let fault = |message| Ok(Some(Fault::blocked(message, Some(grace_end))));
        if now < grace_end {
            return fault(String::new());
        }
        for id in config::needed_by(&Object::of(pod)) {
            if optional(self.get(&id).await)?.is_some_and(|found| found.is_none()) {
                let remedy = "create it, or add it to the manifests";
                return fault(format!("pod {}: FailedMount: {id} not found; {remedy}", pod.name()));
            }
        }
        Ok(None)
    }

    /// The last lines of the container's log, after a crash.
    pub(super) async fn log_of(&self, fault: &Fault, pod: Option<&Pod>) -> Vec<String> {
        let Some((pod, container)) = pod.zip(fault.log.as_ref()) else { return Vec::new() };
        self.logs.last_lines(&self.client.0, pod, container).await
    }
}

impl Target {
    /// Notes what is wrong with the new version's pods, and deletes an old one that blocks a StatefulSet.
    pub(super) async fn find_faults(
        &mut self,
        workload: &Object,
        restores: bool,
        now: Timestamp,
        pending: &mut Pending,
    ) -> Result<()> {
        let grace = Grace::of(workload).unwrap_or_default();
        let Some(owner) = self.newest_owner(workload).await? else { return Ok(()) };
        let unmade = faults::of_replica_set(workload, &owner, grace);
        pending.faults.extend(unmade.map(|fault| PodFault { fault, pod: None }));
        // A DaemonSet's canary pods are of a template that it no longer has.
        let is_held = in_place::of(workload).is_some_and(|(_, own)| own.phase == Phase::Held);
        let is_new = |pod: &Pod| is_held || pods::is_new(pod, &owner) || pod.uid() == owner.uid();
        let (new, old): (Vec<Pod>, Vec<Pod>) = self.pods_of(workload).await?.into_iter().partition(is_new);
        for pod in old.iter().filter(|pod| !pods::is_ready(pod) && !pod.is_deleted()) {
            match faults::stuck_from(pod, workload) {
                Some(time) if restores || time <= now => self.delete(&Object::of(pod), false).await?,
                time => pending.check_at = pending.check_at.into_iter().chain(time).min(),
            }
        }
        self.logs.keep_crashes(&self.client.0, &new);
        for pod in &new {
            pending.faults.extend(
                faults::of_pod(pod, &new, grace).map(|fault| PodFault { fault, pod: Some(Box::new(pod.clone())) }),
            );
        }
        if let Some(pod) = new.into_iter().find(|pod| pods::is_being_set_up(pod) && !pod.is_deleted()) {
            let fault = self.missing_config(&pod, grace.short_end(&pod), now).await?;
            pending.faults.extend(fault.map(|fault| PodFault { fault, pod: Some(Box::new(pod)) }));
        }
        Ok(())
    }
}
