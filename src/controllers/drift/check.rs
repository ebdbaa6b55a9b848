//! Decides when one target is to be checked, checks it, and corrects it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::notifications;
use super::policy;
use super::report::{self, Events, Finding};
use super::settings::Settings;
use super::shared::{Lane, Shared};
use super::store::Store;
use crate::api::drift::{Correction, DRIFTED, HEALTHY, Obstacle, RUN_UNDER_WAY};
use crate::api::{self, DeploymentRecord, Reason, RecordStatus, Time};
use crate::client::{Backoff, Interest, Subscription, Waker};
use crate::controllers::locks::{Observer, Occupancy};
use crate::deploy::differences::{self, Audience, Entry};
use crate::deploy::inspection::inspect;
use crate::error::{ApiError, ApiResult, Failure, Result};
use crate::expr::Redactor;
use crate::metrics::METRICS;
use crate::plan::{Kind, Reference, TargetKey};
use crate::target::{Inspection, Target, TargetReader};
use crate::workload::conditions::Health;

/// Bounds the calls for a target whose objects change all the time.
const MIN_PAUSE: Duration = Duration::from_secs(2);
/// How long a fault, a failure to look or a run may last before the conditions say so.
const TOLERANCE: Duration = Duration::from_secs(10);
/// How long a workload that still serves may take to scale or to restart.
const PROGRESS_TIME: Duration = Duration::from_secs(300);
/// Pods are not watched, so a workload that is not steady is looked at again.
const POD_INTERVAL: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Signals {
    has_changed: AtomicBool,
    /// Whether the target's lock has been taken or freed.
    has_run: AtomicBool,
}

pub struct Watcher {
    shared: Arc<Shared>,
    key: TargetKey,
    store: Store,
    signals: Arc<Signals>,
    on_change: Waker,
    interests: Vec<Interest>,
    /// A hash of the settings and the revision of the last check.
    checked: String,
    checked_at: Option<Instant>,
    /// When to check though nothing has changed.
    due: Option<Instant>,
    unsteady_since: Option<Instant>,
    taken_since: Option<Instant>,
    failing: Option<Box<(Instant, Backoff)>>,
    sender: Option<AbortOnDropHandle<()>>,
    _wakers: (Subscription, Observer),
}

/// What one look at a target has shown.
struct Look {
    target: TargetReader,
    inspection: Inspection,
    blind: Option<Failure>,
}

impl Watcher {
    pub fn new(shared: Arc<Shared>, record: &DeploymentRecord, wake: Waker) -> Self {
        let key = TargetKey::of_record(api::Metadata::namespace(record), &record.spec);
        let (signals, operator) = (Arc::<Signals>::default(), &shared.operator);
        let signal = |flag: fn(&Signals) -> &AtomicBool| -> Waker {
            let (signals, wake) = (signals.clone(), wake.clone());
            Arc::new(move || {
                flag(&signals).store(true, Ordering::SeqCst);
                wake();
            })
        };
        let (on_change, on_run) = (signal(|all| &all.has_changed), signal(|all| &all.has_run));
        let mut subscription = operator.client.subscriptions.subscribe(wake.clone());
        subscription.add(&key.project, &Reference::new(Kind::Environment, &key.environment));
        subscription.add(&key.project, &Reference::new(Kind::Service, &key.service));
        Self {
            _wakers: (subscription, operator.locks.observe(&key, on_run)),
            store: Store::new(operator.client.clone()),
            shared,
            key,
            signals,
            on_change,
            interests: Vec::new(),
            checked: String::new(),
            checked_at: None,
            due: None,
            unsteady_since: None,
            taken_since: None,
            failing: None,
            sender: None,
        }
    }

    /// Says how soon to call it again.
    pub async fn reconcile(&mut self, record: &DeploymentRecord) -> ApiResult<Option<Duration>> {
        let next = match self.shared.operator.locks.occupancy(&self.key) {
            Occupancy::Unknown => Some(Instant::now() + Duration::from_millis(200)),
            Occupancy::Taken(run) => Box::pin(self.stand_back(record, &run)).await?,
            Occupancy::Free => {
                self.taken_since = None;
                let rested = self.checked_at.map(|time| time + MIN_PAUSE).filter(|time| *time > Instant::now());
                match rested.filter(|_| !self.signals.has_run.load(Ordering::SeqCst)) {
                    Some(time) => Some(time),
                    None => self.take_turn(record).await?,
                }
            }
        };
        // A sender that is about to end may have missed the latest message.
        self.sender.take_if(|sender| sender.is_finished());
        if self.store.has_unsent && self.sender.is_none() {
            let task = notifications::send_all(self.shared.operator.clone(), record.clone());
            (self.sender, self.store.has_unsent) = (Some(AbortOnDropHandle::new(tokio::spawn(task))), false);
        }
        let again = self.store.has_unsent.then(|| Instant::now() + Duration::from_secs(1));
        Ok(next.into_iter().chain(again).min().map(|time| time.saturating_duration_since(Instant::now())))
    }

    /// A run judges its target itself. A short one costs the record no write.
    async fn stand_back(&mut self, record: &DeploymentRecord, run: &str) -> ApiResult<Option<Instant>> {
        self.signals.has_run.store(true, Ordering::SeqCst);
        self.unsteady_since = None;
        let time = *self.taken_since.get_or_insert_with(Instant::now) + TOLERANCE;
        if record.status_or_default().conditions.get(DRIFTED).is_none_or(|own| own.reason == RUN_UNDER_WAY) {
            return Ok(None);
        } else if time > Instant::now() {
            return Ok(Some(time));
        }
        self.set_unknown(record, RUN_UNDER_WAY, &format!("run {run} holds the target's lock")).await.map(|()| None)
    }

    async fn set_unknown(&mut self, record: &DeploymentRecord, reason: &str, message: &str) -> ApiResult<()> {
        let edit = |status: &mut RecordStatus| {
            status.set_unknown(reason, message, Time::now());
            Events::new()
        };
        self.store.update(record, &[], edit).await
    }

    async fn take_turn(&mut self, record: &DeploymentRecord) -> ApiResult<Option<Instant>> {
        let is_due = self.due.is_some_and(|time| time <= Instant::now());
        let is_urgent = self.signals.has_changed.load(Ordering::SeqCst) || is_due && self.unsteady_since.is_some();
        let lane =
            if is_urgent && !self.signals.has_run.load(Ordering::SeqCst) { Lane::Changed } else { Lane::Routine };
        let _turn = self.shared.turn(&self.key, lane).await;
        // Boxed, since thousands of records may wait for their turn.
        let outcome = Box::pin(self.check_if_needed(record, is_due)).await;
        outcome.inspect_err(|_| self.checked.clear()).map(|()| self.due)
    }

    async fn check_if_needed(&mut self, record: &DeploymentRecord, is_due: bool) -> ApiResult<()> {
        let signals = [&self.signals.has_changed, &self.signals.has_run].map(|flag| flag.swap(false, Ordering::SeqCst));
        let (revision, redactor) = (record.status_or_default().revision, Redactor::default());
        let settings = if revision == 0 { Ok(None) } else { Settings::read(&self.shared.operator, record).await };
        let settings = match settings {
            Ok(Some(settings)) => settings,
            Ok(None) => return self.stop(record).await,
            Err(failure) => return self.fail(record, failure).await,
        };
        let digest = format!("{revision} {}", settings.digest);
        if !signals.contains(&true) && !is_due && self.checked == digest || self.is_disturbed() {
            return Ok(());
        }
        let look = self.look(&settings, &redactor).await;
        (self.checked, self.checked_at, self.due) = (digest, Some(Instant::now()), None);
        match look {
            // It may have seen half of a run's work. The end of that run brings the next check.
            _ if self.is_disturbed() => Ok(()),
            Ok(look) => self.report(record, &settings, look, &redactor).await,
            Err(failure) => {
                self.fail(record, self.shared.operator.connectors.of(&self.key.project, &redactor).masked(failure))
                    .await
            }
        }
    }

    fn is_disturbed(&self) -> bool {
        let is_disturbed = self.signals.has_run.load(Ordering::SeqCst)
            || self.shared.operator.locks.occupancy(&self.key) != Occupancy::Free;
        if is_disturbed {
            self.signals.has_run.store(true, Ordering::SeqCst);
            (self.on_change)();
        }
        is_disturbed
    }

    async fn stop(&mut self, record: &DeploymentRecord) -> ApiResult<()> {
        self.interests = Vec::new();
        (self.due, self.unsteady_since, self.failing) = (None, None, None);
        if !std::mem::take(&mut self.checked).is_empty() || !record.status_or_default().conditions.0.is_empty() {
            let clear = |status: &mut RecordStatus| {
                report::not_watched(status);
                Events::new()
            };
            self.store.update(record, &[], clear).await?;
        }
        Ok(())
    }

    async fn look(&mut self, settings: &Settings, redactor: &Redactor) -> Result<Look> {
        let Self { shared, key, on_change, .. } = &*self;
        let mut target = shared.connect(key, &settings.site, &settings.health_checks, redactor).await?;
        let expected = target.expected().await?;
        // Watching first leaves no gap in which a change could be missed.
        let (interests, blind) = shared.watch((&key.project, &settings.site), &target, &expected, on_change).await?;
        self.interests = interests;
        Ok(Look { inspection: inspect(&target, expected, redactor).await?, target, blind })
    }

    fn check_in(&mut self, pause: Duration) {
        self.due = self.due.into_iter().chain([Instant::now() + pause]).min();
    }

    /// Tries again later each time. Says for how long it has been failing.
    fn back_off(&mut self) -> Duration {
        let failing =
            self.failing.get_or_insert_with(|| (Instant::now(), Backoff::between(MIN_PAUSE, LONGEST_PAUSE)).into());
        let (since, pause) = (failing.0, failing.1.next());
        self.check_in(pause);
        since.elapsed()
    }

    async fn fail(&mut self, record: &DeploymentRecord, failure: Failure) -> ApiResult<()> {
        self.due = None;
        let may_pass = failure.transient || failure.cause.reason == Reason::Connectivity;
        if self.back_off() < TOLERANCE && may_pass {
            return Ok(());
        }
        let (cause, TargetKey { namespace, cluster, .. }) = (failure.cause, &self.key);
        // A deleted namespace takes its RoleBindings and its history along.
        if !may_pass && cluster.is_empty() && self.shared.operator.client.is_terminating(namespace).await == Ok(true) {
            let message = format!(
                "the namespace {namespace} is deleted; create it with the deployer's RoleBinding, and deploy again"
            );
            return self.report_lost_namespace(record, message).await;
        }
        self.set_unknown(record, &cause.reason.to_string(), &cause.message).await
    }

    async fn report_lost_namespace(&mut self, record: &DeploymentRecord, message: String) -> ApiResult<()> {
        let Ok(Some(settings)) = Settings::read(&self.shared.operator, record).await else { return Ok(()) };
        let gone = api::drift::Difference { object: format!("Namespace/{}", self.key.namespace), ..Default::default() };
        let revision = record.status_or_default().revision;
        let finding = Finding {
            revision,
            differences: vec![gone],
            overwritten: None,
            modified: None,
            images: Vec::new(),
            health: Health::Failed(message),
            has_lasted: true,
            blind: None,
        };
        self.store.update(record, &settings.recipients, |status| report::found(status, &finding, Time::now())).await
    }

    /// A fault counts once it has lasted, and so does progress that does not end.
    fn settle(&mut self, health: Health, was_unhealthy: bool) -> Health {
        let (message, limit) = match health {
            Health::Steady => {
                self.unsteady_since = None;
                return health;
            }
            Health::Failed(message) => (message, if was_unhealthy { Duration::ZERO } else { TOLERANCE }),
            Health::Progressing(message) => (message, PROGRESS_TIME),
        };
        let lasted = self.unsteady_since.get_or_insert_with(Instant::now).elapsed();
        if lasted >= limit {
            self.check_in(LONGEST_PAUSE);
            return Health::Failed(message);
        }
        self.check_in(POD_INTERVAL.min(limit - lasted));
        Health::Progressing(message)
    }

    async fn report(
        &mut self,
        record: &DeploymentRecord,
        settings: &Settings,
        look: Look,
        redactor: &Redactor,
    ) -> ApiResult<()> {
        let Look { target, inspection, blind } = look;
        let health =
            self.settle(inspection.health.clone(), record.status_or_default().conditions.holds(HEALTHY) == Some(false));
        let mut entries = differences::entries(&inspection, &self.key.namespace, redactor, Audience::Viewers);
        let freeze_end = settings.gates.freeze(&self.key.service, Timestamp::now()).map(|(_, end)| end);
        if settings.corrects && !entries.is_empty() {
            let before = self.shared.operator.client.record(&self.key).await?;
            policy::hold_back(&mut entries, &inspection, freeze_end.is_some(), &before, Timestamp::now());
        }
        if let Some(end) =
            freeze_end.filter(|_| entries.iter().any(|own| own.shown.not_corrected == Some(Obstacle::Frozen)))
        {
            let left = Duration::try_from(end.duration_since(Timestamp::now())).unwrap_or_default();
            self.check_in(left.min(PROGRESS_TIME));
        }
        if blind.is_some() {
            self.back_off();
        } else {
            self.failing = None;
        }
        let finding = Finding {
            revision: inspection.revision,
            differences: entries.iter().map(|entry| entry.shown.clone()).collect(),
            overwritten: inspection.overwritten.clone(),
            modified: inspection.modified.clone(),
            images: inspection.images.clone(),
            health,
            has_lasted: self.unsteady_since.is_some_and(|since| since.elapsed() >= TOLERANCE),
            blind: blind.map(|failure| failure.cause),
        };
        // The drift is on record before it is put back.
        self.store.update(record, &settings.recipients, |status| report::found(status, &finding, Time::now())).await?;
        if !settings.corrects || entries.iter().all(|entry| entry.shown.not_corrected.is_some()) {
            return Ok(());
        }
        // The Service may have been deleted together with its objects, or a freeze may have begun.
        let latest = Settings::read(&self.shared.operator, record).await.ok().flatten();
        let is_allowed =
            |own: &Settings| own.corrects && own.gates.freeze(&self.key.service, Timestamp::now()).is_none();
        if !latest.as_ref().is_some_and(is_allowed) {
            self.check_in(MIN_PAUSE);
            return Ok(());
        }
        let Some(attempts) = self.correct(&target.into(), &entries, redactor).await else { return Ok(()) };
        for correction in attempts.iter().filter(|own| !own.subjects.is_empty()) {
            let (is_ok, is_all) = (correction.error.is_empty(), correction.subjects.len() == entries.len());
            METRICS.corrections.of([if is_ok { "corrected" } else { "failed" }]).inc();
            let note = |status: &mut RecordStatus| report::corrected(status, correction, is_ok && is_all);
            self.store.update(record, &settings.recipients, note).await?;
            if !is_ok {
                self.store.publish(record, true, "CorrectionFailed", &correction.error).await;
            }
        }
        Ok(())
    }

    /// Gives what it has put back, and what was refused. `None` if a run has come between.
    async fn correct(
        &mut self,
        target: &Target,
        entries: &[Entry<'_>],
        redactor: &Redactor,
    ) -> Option<[Correction; 2]> {
        let lock = self.shared.operator.locks.try_hold(&self.key);
        let lock = lock.filter(|_| !self.signals.has_run.load(Ordering::SeqCst))?;
        let mut attempts = [(); 2].map(|()| Correction { time: Time::now(), ..Correction::default() });
        for group in entries.chunk_by(|one, next| std::ptr::eq(one.object, next.object)) {
            let mut chosen = Vec::from_iter(group.iter().filter(|entry| entry.shown.not_corrected.is_none()));
            if chosen.is_empty() {
                continue;
            }
            let fields = Vec::from_iter(chosen.iter().filter_map(|entry| entry.field));
            let outcome = target.correct(group[0].object, &fields).await;
            let attempt = match outcome {
                Ok(None) => continue,
                Ok(Some(removed)) => {
                    chosen.extend(group.iter().filter(|entry| entry.field.is_some_and(|own| removed.contains(&own))));
                    self.check_in(MIN_PAUSE);
                    &mut attempts[0]
                }
                Err(failure) if failure.api_error().is_some_and(ApiError::is_conflict) => {
                    self.check_in(MIN_PAUSE);
                    continue;
                }
                Err(failure) => {
                    self.check_in(LONGEST_PAUSE);
                    attempts[1].error = api::shorten(&redactor.redact(&failure.cause.message), 700);
                    &mut attempts[1]
                }
            };
            attempt.subjects.extend(chosen.iter().map(|entry| entry.shown.subject()));
        }
        drop(lock);
        // That was no run, and a run that has begun since signals its end.
        self.signals.has_run.store(false, Ordering::SeqCst);
        Some(attempts)
    }
}
