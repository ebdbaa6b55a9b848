//! Waits for steady state, and fails early where it cannot come.

use jiff::{SignedDuration, Timestamp};

use super::pods::{Pending, PodFault};
use super::{Seen, Target, TargetReader};
use crate::api::{Reason, Time, labels};
use crate::client::{JobState, Selection};
use crate::error::{Failure, Result, optional};
use crate::workload::conditions::{self, Health};
use crate::workload::faults::{FaultKind, Siblings};
use crate::workload::views::JobSpec;
use crate::workload::{Object, ObjectId, health, in_place, job};

/// Up to so many objects get a watch each. To find one by its name, the server need not read the whole namespace.
const MOST_BY_NAME: usize = 3;
/// How long a controller gets to replace a failure that may be of the spec before.
const REACTION_TIME: SignedDuration = SignedDuration::from_secs(10);
/// How long a rollback waits for a workload that had no ready pod before the run either.
const REVIVAL_TIME: SignedDuration = SignedDuration::from_secs(30);

/// What was applied, and how to judge it.
pub struct Rollout<'a> {
    pub objects: &'a [Object],
    /// The [`mark`](super::mark) of each awaited workload.
    pub marks: &'a [String],
    /// Whether this is a rollback.
    pub restores: bool,
}

pub struct Unsteady {
    pub message: String,
    /// When to look again, though nothing has changed.
    pub check_at: Option<Timestamp>,
}

fn failure(id: &ObjectId, message: &str) -> Failure {
    Failure::new(if id.is_job() { Reason::JobFailed } else { Reason::RolloutFailed }, format!("{id}: {message}"))
}

impl TargetReader {
    /// Whether a deployment waits for the object to become steady.
    pub fn awaits(&self, object: &Object) -> bool {
        object.is_awaited() || self.health_checks.covers(&object.id()) && !object.has_flag(labels::DIRECT_APPLY)
    }

    pub fn health(&self, live: &Object) -> Health {
        self.health_checks.judge(live)
    }

    /// That of a canary in place, where the workload's status does not tell it.
    pub(super) async fn canary_health(&mut self, live: &Object) -> Result<Option<Health>> {
        if in_place::of(live).is_none() {
            return Ok(None);
        }
        Ok(in_place::health(live, &self.pods_of(live).await?))
    }

    pub(super) fn own_objects(&self) -> Selection {
        Selection::Labels(format!("{}={}", labels::RELEASE, self.owner))
    }

    /// The live state of one of `count` objects, as of the latest event. `None` if it is gone or taken over.
    pub(super) async fn follow(&mut self, object: &Object, count: usize) -> Result<Option<Object>> {
        let id = object.id();
        let is_among_many = self.owns(object) && count > MOST_BY_NAME;
        let selection = if is_among_many { self.own_objects() } else { Selection::Name(id.name.clone()) };
        let collection = self.collection(&id).await?;
        let live = self.look(&collection, selection).await?.get(&id.name).cloned();
        Ok(live.filter(|live| self.owns(live) || !self.owns(object)))
    }

    async fn job_progress(&mut self, live: &Object, rollout: &Rollout<'_>) -> Result<Option<Pending>> {
        if live.holds("Complete") && self.logs.is_recent(live.created()) {
            // It may have ended between two looks.
            optional(self.keep_job_logs(live).await)?;
        }
        if rollout.restores || live.holds("Complete") || live.spec::<JobSpec>().suspend == Some(true) {
            return Ok(None);
        }
        match self.follow_job(live).await? {
            JobState::Running { message, check_at } => Ok(Some(Pending::new(message, check_at))),
            JobState::Complete(_) => Ok(None),
            JobState::Failed { message, log } => Err(failure(&live.id(), &message).with_log(log)),
        }
    }

    fn was_unsteady(&self, object: &Object) -> bool {
        object.is_snapshot() && self.health(object) != Health::Steady
    }
}

impl Target {
    /// `None` once all is steady. The watches open after the apply, so they never show an earlier generation.
    pub async fn unsteady(&mut self, rollout: &Rollout<'_>, now: Timestamp) -> Result<Option<Unsteady>> {
        let mut pending = self.survey(rollout, now).await?;
        let faults = pending.iter().flat_map(|(_, own)| &own.faults);
        self.logs.suspect(&self.client.0, faults.filter_map(|own| own.pod.as_deref()));
        // What a rollback finds failing as it was before the run is not the rollback's failure.
        let was_failing = |object: &Object| rollout.restores && self.was_unsteady(object);
        pending.retain(|(object, own)| !was_failing(object) || own.fatal(now).next().is_none());
        // Pods may crash for the lack of a sibling that is still starting.
        let is_any_starting = pending.iter().any(|(_, own)| own.fatal(now).next().is_none());
        for (object, own) in &pending {
            let is_excused = |own: &&PodFault| is_any_starting && matches!(own.fault.kind, FaultKind::Crash(_));
            if let Some(fatal) = own.fatal(now).find(|own| !is_excused(own)) {
                let log = self.log_of(&fatal.fault, fatal.pod.as_deref()).await;
                return Err(failure(&object.id(), &fatal.fault.message).with_log(log));
            }
        }
        let Some((object, first)) = pending.first() else { return Ok(None) };
        let mut message = format!("{}: {}", object.id(), first.message);
        if let Some(own) = first.faults.iter().find(|own| !own.fault.message.is_empty()) {
            message = format!("{message}; {}", own.fault.message);
        }
        if pending.len() > 1 {
            message = format!("{message} (and {} more)", pending.len() - 1);
        }
        let times =
            pending.iter().flat_map(|(_, own)| own.faults.iter().map(|own| own.fault.fatal_at).chain([own.check_at]));
        Ok(Some(Unsteady { message, check_at: times.flatten().filter(|time| *time > now).min() }))
    }

    /// The objects that are not steady, with their faults in the order in which they become fatal.
    async fn survey<'a>(&mut self, rollout: &Rollout<'a>, now: Timestamp) -> Result<Vec<(&'a Object, Pending)>> {
        self.learn_kinds(rollout.objects);
        let (mut marks, mut pending) = (rollout.marks.iter(), Vec::new());
        let mut siblings =
            Siblings { steady_since: Timestamp::UNIX_EPOCH, providers_done: Some(Timestamp::UNIX_EPOCH) };
        for object in Vec::from_iter(rollout.objects.iter().filter(|object| self.awaits(object))) {
            let id = object.id();
            let mark = id.is_workload().then(|| marks.next()).flatten();
            let live = match self.follow(object, rollout.objects.len()).await? {
                Some(live) => live,
                // Helm's Job may have ended and deleted itself before the first look.
                None if object.spec::<JobSpec>().ttl_seconds_after_finished.is_some() => continue,
                None => return Err(failure(&id, "someone deleted it or took it over during the rollout; run again")),
            };
            let key = format!("{} {} {id}", id.group(), id.namespace);
            let mut seen = self.seen.get(&key).copied().unwrap_or(Seen { first: now, steady_since: None });
            let state = self.progress(object, &live, mark, rollout, seen.first, now).await?;
            seen.steady_since = state.is_none().then(|| seen.steady_since.unwrap_or(now));
            siblings.steady_since = siblings.steady_since.max(seen.steady_since.unwrap_or_default());
            if id.is_custom() || id.is_job() {
                let done = live.condition("Ready").and_then(conditions::since).unwrap_or_default();
                siblings.providers_done =
                    siblings.providers_done.filter(|_| state.is_none()).map(|time| time.max(done));
            }
            self.seen.insert(key, seen);
            pending.extend(state.map(|state| (object, state)));
        }
        for (_, own) in &mut pending {
            own.faults.iter_mut().for_each(|own| own.fault.allow_for(siblings));
            own.faults.sort_by_key(|own| own.fault.fatal_at.unwrap_or(Timestamp::MAX));
        }
        Ok(pending)
    }

    /// `None` if `live`, which was applied as `object`, is steady.
    async fn progress(
        &mut self,
        object: &Object,
        live: &Object,
        mark: Option<&String>,
        rollout: &Rollout<'_>,
        first_seen: Timestamp,
        now: Timestamp,
    ) -> Result<Option<Pending>> {
        let id = live.id();
        if job::runs_to_its_end(live) && !self.health_checks.covers(&id) {
            return self.job_progress(live, rollout).await;
        }
        let health = self.canary_health(live).await?.unwrap_or_else(|| self.health(live));
        if let Some(mark) = mark
            && let Some(change) = self.drift(object, live, mark, health == Health::Steady).await?
        {
            return Err(failure(&id, &format!("someone {change} during the rollout; run again")));
        }
        let (has_pods, reacted) = (id.has_pods() || job::runs_once(&id), Time::after(first_seen, REACTION_TIME));
        let was_down = rollout.restores && self.was_unsteady(object) && !health::has_available_pods(object);
        let given_up = was_down.then(|| if has_pods { Time::after(first_seen, REVIVAL_TIME) } else { first_seen });
        match health {
            _ if given_up.is_some_and(|time| time <= now) => Ok(None),
            Health::Failed(_) if was_down => Ok(None),
            Health::Steady if !has_pods || self.health_checks.covers(&id) => Ok(None),
            Health::Steady => self.probation(live, rollout.restores, now).await,
            Health::Failed(message) if !has_pods && !health::is_dated(live) && now < reacted => {
                Ok(Some(Pending::new(message, Some(reacted))))
            }
            Health::Failed(message) => Err(failure(&id, &message)),
            Health::Progressing(message) => {
                let mut pending = Pending::new(message, given_up);
                if id.is("", "Pod") || id.has_pods() && health::is_observed(live) {
                    self.find_faults(live, rollout.restores, now, &mut pending).await?;
                }
                Ok(Some(pending))
            }
        }
    }
}
