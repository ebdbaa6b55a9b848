//! Verdicts on what was once ready, while its stage goes on.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Pod;

use super::faults::{self, Fault, Grace};
use super::{Object, ObjectId, pods};
use crate::api::{Metadata, Time};

/// How long a version may have no ready pod. Its requests must have left within 20 seconds.
pub const OUTAGE: SignedDuration = SignedDuration::from_secs(10);
/// How long anything else may take to be ready again, such as the pod that replaces an evicted one.
pub const RECOVERY: SignedDuration = SignedDuration::from_mins(5);
/// A pod's times are whole seconds, by its node's clock. No step ends this soon after a crash.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A canary or a color, which has an older version to fall back on.
    Candidate {
        has_requests: bool,
    },
    Stable,
}

/// When the stage began, and when each of its changes ended. One that has not is at the end of time.
#[derive(Debug, Default)]
pub struct Timeline {
    pub start: Timestamp,
    pub ends: Vec<Timestamp>,
}

impl Timeline {
    fn is_changing(&self) -> bool {
        self.ends.contains(&Timestamp::MAX)
    }

    /// Crashes until then were for the step that made the pod to judge.
    fn watched_from(&self, pod: &Pod, role: Role) -> Timestamp {
        let created = pod.created();
        // The stage has not changed it, so its crashes say nothing of the new version.
        if role == Role::Stable && created.as_second() < self.start.as_second() {
            return Timestamp::MAX;
        }
        let end = self.ends.iter().copied().filter(|end| *end >= created).min();
        Time::after(end.unwrap_or(created), -CLOCK_SLACK)
    }
}

#[derive(Debug, PartialEq)]
pub enum Finding<'a> {
    Crash(Fault, &'a Pod),
    /// It is broken if this lasts so long.
    Unready(String, SignedDuration),
}

/// For a workload that is to have pods.
pub fn judge<'a>(
    workload: &Object,
    pods: &'a [Pod],
    role: Role,
    timeline: &Timeline,
    now: Timestamp,
) -> Option<Finding<'a>> {
    let crash = |pod: &'a Pod| {
        let (_, fault) = faults::last_crash(pod).filter(|(time, _)| *time >= timeline.watched_from(pod, role))?;
        Some(Finding::Crash(fault, pod))
    };
    if let Some(crash) = pods.iter().find_map(crash) {
        return Some(crash);
    }
    let unready = || pods.iter().filter(|pod| !pods::is_leaving(pod) && !pods::is_ready(pod));
    let lapsed = unready().find(|pod| was_ready(pod));
    let is_down = !pods.iter().any(pods::is_serving);
    if timeline.is_changing() {
        let is_lost = is_down && role != Role::Stable && lapsed.is_some() && unready().all(was_ready);
        return is_lost.then(|| Finding::Unready("it has no ready pod".to_owned(), OUTAGE));
    }
    let grace = Grace::of(workload).unwrap_or_default();
    if let Some(fault) = unready().filter_map(|pod| faults::of_pod(pod, pods, grace)).find(|own| own.is_fatal(now)) {
        return Some(Finding::Unready(fault.message, if is_down { OUTAGE } else { RECOVERY }));
    }
    if is_down {
        let is_starting = lapsed.is_none() || !unready().all(was_ready);
        let may_wait = is_starting && role != Role::Candidate { has_requests: true };
        return Some(Finding::Unready("it has no ready pod".to_owned(), if may_wait { RECOVERY } else { OUTAGE }));
    }
    lapsed.map(|pod| Finding::Unready(format!("pod {} is no longer ready", pod.name()), RECOVERY))
}

/// The Jobs that a CronJob has started since the stage's last change, and that have not completed. If its last Job
/// before the stage has not completed, they say nothing of the new version.
pub fn new_runs<'a>(cron_job: &ObjectId, jobs: impl Iterator<Item = &'a Object>, timeline: &Timeline) -> Vec<Object> {
    let is_own =
        |job: &&Object| job.owners().iter().any(|owner| owner.kind == "CronJob" && owner.name == cron_job.name);
    let created = |job: &Object| job.created().as_second();
    let changed = timeline.ends.iter().max().unwrap_or(&Timestamp::MAX).as_second();
    let (new, old): (Vec<&Object>, Vec<&Object>) = jobs.filter(is_own).partition(|job| created(job) >= changed);
    let earlier = old.into_iter().filter(|job| created(job) < timeline.start.as_second());
    let was_failing = earlier.max_by_key(|job| created(job)).is_some_and(|job| !job.holds("Complete"));
    new.into_iter().filter(|job| !was_failing && !job.holds("Complete")).cloned().collect()
}

/// An unready pod that has never been ready has been so since before its containers started.
pub(super) fn was_ready(pod: &Pod) -> bool {
    let start = pods::main_containers(pod).filter_map(pods::running_since).max();
    start.is_some() && pods::since(pod, "Ready") > start || faults::last_crash(pod).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    const IDLE: Role = Role::Candidate { has_requests: false };
    const SERVING: Role = Role::Candidate { has_requests: true };

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// It was made and started at `made`, and its readiness last changed at `changed`.
    fn pod(made: i64, ready: bool, changed: i64, crashed: Option<i64>) -> Pod {
        let last = crashed.map(|time| format!("terminated: {{exitCode: 1, finishedAt: '{}'}}", at(time)));
        crate::plan::testing::typed(&format!(
            "{{metadata: {{name: p, creationTimestamp: '{made}'}}, status: {{
               conditions: [{{type: Ready, status: '{}', lastTransitionTime: '{}'}}],
               containerStatuses: [{{name: c, state: {{running: {{startedAt: '{made}'}}}}, lastState: {{{}}}}}]}}}}",
            if ready { "True" } else { "False" },
            at(changed),
            last.unwrap_or_default(),
            made = at(made),
        ))
    }

    /// The stage began at 100, and its first change ended at 200.
    fn verdict(pods: &[Pod], role: Role, is_changing: bool) -> Option<SignedDuration> {
        let ends = [at(200)].into_iter().chain(is_changing.then_some(Timestamp::MAX)).collect();
        judge(&Object::default(), pods, role, &Timeline { start: at(100), ends }, at(400)).map(
            |finding| match finding {
                Finding::Crash(..) => SignedDuration::ZERO,
                Finding::Unready(_, limit) => limit,
            },
        )
    }

    #[test]
    fn a_crash_counts_once_the_step_that_made_the_pod_has_ended() {
        let counts = |made, crashed, role, is_changing| {
            verdict(&[pod(made, true, 390, Some(crashed))], role, is_changing) == Some(SignedDuration::ZERO)
        };
        assert!(counts(110, 200, IDLE, false) && counts(110, 300, IDLE, true) && counts(250, 251, Role::Stable, false));
        assert!(!counts(110, 150, IDLE, false), "its step has judged that");
        assert!(!counts(250, 300, IDLE, true), "the step at work judges that");
        assert!(!counts(50, 300, Role::Stable, false), "the stage has not changed it");
    }

    #[test]
    fn a_replacement_may_take_its_time_unless_requests_wait_for_it() {
        let mut evicted = pod(110, false, 300, Some(300));
        evicted.status.get_or_insert_default().phase = Some("Failed".into());
        let pods = [evicted, pod(301, false, 301, None)];
        assert_eq!([IDLE, SERVING].map(|role| verdict(&pods, role, false)), [Some(RECOVERY), Some(OUTAGE)]);
        assert_eq!(verdict(&[pods[1].clone(), pod(110, true, 111, None)], SERVING, false), None);
    }

    #[test]
    fn a_pod_that_is_no_longer_ready_holds_the_stage_and_the_last_one_soon_fails_it() {
        let pods = [pod(110, false, 300, None), pod(110, true, 111, None)];
        assert_eq!(verdict(&pods, IDLE, false), Some(RECOVERY));
        assert_eq!([false, true].map(|is_changing| verdict(&pods[..1], IDLE, is_changing)), [Some(OUTAGE); 2]);
        assert_eq!(verdict(&pods[..1], Role::Stable, true), None);
    }

    #[test]
    fn a_cron_jobs_new_runs_count_unless_it_was_failing_before() {
        let job = |owner: &str, made: i64, end: &str| {
            Object::from_yaml(&format!(
                "{{metadata: {{creationTimestamp: '{}', ownerReferences: [{{kind: CronJob, name: {owner}}}]}},
                  status: {{conditions: [{{type: {end}, status: 'True'}}]}}}}",
                at(made)
            ))
        };
        let (id, timeline) =
            (ObjectId::new("batch/v1", "CronJob", "", "own"), Timeline { start: at(100), ends: vec![at(200)] });
        let later = [
            job("own", 150, "Failed"),
            job("own", 250, "Failed"),
            job("own", 260, "Complete"),
            job("other", 250, "Failed"),
        ];
        for (before, expected) in [("Complete", &later[1..2]), ("Failed", &[])] {
            let earlier = [job("own", 10, "Failed"), job("own", 50, before)];
            assert_eq!(new_runs(&id, earlier.iter().chain(&later), &timeline), expected);
        }
    }
}
