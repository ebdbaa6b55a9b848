//! One look at all that a stage has deployed.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::batch::v1::Job;

use super::TargetReader;
use crate::api::Reason;
use crate::client::{Collection, JobState, Selection};
use crate::error::Result;
use crate::workload::conditions::Health;
use crate::workload::views::PodCounts;
use crate::workload::watched::{self, Finding, OUTAGE, RECOVERY, Role, Timeline};
use crate::workload::{Object, ObjectId, in_place, job, pods, services};

/// How long an object without pods may be gone. Its controller or a GitOps tool may be making it again.
const ABSENCE: SignedDuration = SignedDuration::from_secs(30);

pub struct Subject {
    /// As it was applied.
    pub object: Object,
    pub role: Role,
    /// Whether the stage's own steps or an autoscaler may have deleted it, or taken all its pods.
    pub may_go: bool,
}

pub struct Trouble {
    pub id: ObjectId,
    pub message: String,
    /// The last lines of a container that has crashed.
    pub log: Vec<String>,
    /// How long it may last.
    pub limit: SignedDuration,
}

impl TargetReader {
    /// With `pods_only`, nothing is said of objects that have no pods, or are missing.
    pub async fn troubles(
        &mut self,
        subjects: &[Subject],
        timeline: &Timeline,
        pods_only: bool,
    ) -> Result<Vec<Trouble>> {
        let (mut troubles, mut serving, mut unready) = (Vec::new(), Vec::new(), Vec::new());
        // Services come last, when it is known which pods serve.
        let (fronts, others): (Vec<_>, Vec<_>) = subjects.iter().partition(|own| services::is_service(&own.object));
        for subject in others.into_iter().chain(fronts) {
            let (object, id) = (&subject.object, subject.object.id());
            if id.is("batch", "CronJob") {
                let failure = self.failed_run(&id, timeline).await?;
                let limit = SignedDuration::ZERO;
                troubles.extend(failure.map(|(message, log)| Trouble { id, message, log, limit }));
                continue;
            }
            let has_endpoints = |service: &Object| serving.iter().any(|pod| services::reaches_pod(service, pod));
            let is_front = services::is_service(object) && has_endpoints(object);
            if !(is_front || self.awaits(object)) || id.is_job() || pods_only && !id.has_pods() {
                continue;
            }
            let live = match self.follow(object, subjects.len()).await {
                Err(_) if !self.still_serves(&id).await? => None,
                live => live?.filter(|live| !live.is_deleted()),
            };
            let mut log = Vec::new();
            if let Some(live) = live.as_ref().filter(|_| !pods_only)
                && let Some(Health::Failed(message)) = self.canary_health(live).await?
            {
                troubles.push(Trouble { id, message, log, limit: SignedDuration::ZERO });
                continue;
            }
            let trouble = match live {
                None if pods_only || subject.may_go || job::runs_once(&id) => None,
                None => {
                    let limit = if id.has_pods() {
                        SignedDuration::ZERO
                    } else if is_front {
                        OUTAGE
                    } else {
                        ABSENCE
                    };
                    Some(("someone deleted it, so it proves nothing; run again".to_owned(), limit))
                }
                Some(live) if is_front => (!has_endpoints(&live) && !subject.may_go)
                    .then(|| ("it no longer selects a ready pod of the deployment target".to_owned(), OUTAGE)),
                Some(live) if id.has_pods() && wants_no_pods(&live) => {
                    let had_pods =
                        object.replicas() > 0 && !pods_only && !subject.may_go && in_place::of(&live).is_none();
                    had_pods.then(|| {
                        ("someone scaled it to zero, so it proves nothing; run again".to_owned(), SignedDuration::ZERO)
                    })
                }
                Some(live) if id.has_pods() || id.is("", "Pod") && !pods::has_ended(&live.view()) => {
                    let pods = self.pods_of(&live).await?;
                    serving.extend(pods.iter().filter(|pod| pods::is_serving(pod)).cloned());
                    match watched::judge(&live, &pods, subject.role, timeline, Timestamp::now()) {
                        Some(Finding::Crash(fault, pod)) => {
                            self.logs.keep_crashes(&self.client.0, &pods);
                            log = self.log_of(&fault, Some(pod)).await;
                            Some((fault.message, SignedDuration::ZERO))
                        }
                        Some(Finding::Unready(message, limit)) => {
                            unready.extend(
                                pods.iter().filter(|pod| !pods::is_ready(pod) && !pods::is_leaving(pod)).cloned(),
                            );
                            Some((message, limit))
                        }
                        None => None,
                    }
                }
                Some(live) => match self.health(&live) {
                    Health::Steady => None,
                    Health::Progressing(message) => Some((message, RECOVERY)),
                    Health::Failed(message) => Some((message, SignedDuration::ZERO)),
                },
            };
            troubles.extend(trouble.map(|(message, limit)| Trouble { id, message, log, limit }));
        }
        self.logs.suspect(&self.client.0, &unready);
        Ok(troubles)
    }

    /// Why a Job that the CronJob has started from the new version has failed, if one has.
    async fn failed_run(&mut self, cron_job: &ObjectId, timeline: &Timeline) -> Result<Option<(String, Vec<String>)>> {
        let jobs = match self.look(&Collection::of::<Job>(&cron_job.namespace), Selection::All).await {
            Ok(jobs) => watched::new_runs(cron_job, jobs.values(), timeline),
            // A role that was made for CronJobs alone.
            Err(failure) if failure.cause.reason == Reason::Authorization => Vec::new(),
            Err(failure) => return Err(failure),
        };
        for job in jobs {
            if let JobState::Failed { message, log } = self.follow_job(&job).await?
                && self.get(&job.id()).await?.is_some_and(|live| !live.is_deleted())
            {
                return Ok(Some((format!("{}: {message}", job.id()), log)));
            }
        }
        Ok(None)
    }
}

fn wants_no_pods(workload: &Object) -> bool {
    if let Some((record, _)) = in_place::of(workload) {
        return record.pods == 0;
    }
    if workload.kind() == "DaemonSet" { workload.status::<PodCounts>().replicas == 0 } else { workload.replicas() == 0 }
}
