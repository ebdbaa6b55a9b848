//! Drives one run: asks the engine, stores its status, and only then makes the rest of its decision true.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use jiff::{SignedDuration, Timestamp};
use tokio::sync::Notify;

use super::locks::Claims;
use super::runs::{Sighting, has_finalizer, is_finished};
use super::start::Started;
use super::tasks::Tasks;
use super::{Backoff, Operator, events, now, sleep_until};
use crate::api::{self, Reason, RunStatus, Time};
use crate::engine::{self, Cause, Decision, Facts};
use crate::expr::Redactor;
use crate::steps::RunContext;
use crate::store::CallError;
use crate::workload::Object;

/// How long a deleted run may take to roll back, so that its namespace can go.
const DELETION_TIME: SignedDuration = SignedDuration::from_mins(2);
/// How long a run lets older ones finish planning before it asks for locks.
const ARRIVAL_TIME: Duration = Duration::from_secs(5);
/// A change of message alone is written this late, so that a burst of them makes one write.
const MESSAGE_DELAY: SignedDuration = SignedDuration::from_millis(750);

pub(super) struct Driver {
    pub operator: Arc<Operator>,
    /// The run as the server last returned it.
    pub run: Object,
    pub claims: Claims,
    pub poke: Arc<Notify>,
    pub redactor: Redactor,
    uid: String,
    started: Option<Started>,
    tasks: Tasks,
}

/// Why the driver must read the run again before it goes on.
pub(super) enum Interrupt {
    Again,
    Call(CallError),
}

impl From<CallError> for Interrupt {
    fn from(error: CallError) -> Self {
        Self::Call(error)
    }
}

pub(super) async fn drive(operator: Arc<Operator>, Sighting { uid, claims, poke }: Sighting) {
    let (run, redactor, tasks) = Default::default();
    let mut driver = Driver { operator, run, claims, poke, redactor, uid, started: None, tasks };
    let mut backoff = Backoff::default();
    loop {
        let version = driver.run.text("/metadata/resourceVersion").to_owned();
        match AssertUnwindSafe(driver.resume()).catch_unwind().await {
            Ok(Ok(())) => return,
            Ok(Err(Interrupt::Again)) => continue,
            Ok(Err(Interrupt::Call(error))) if error.code == 409 => tracing::debug!(%error, "the run has changed"),
            Ok(Err(Interrupt::Call(error))) => {
                tracing::warn!(error = driver.redactor.redact(&error.message), "a call failed; trying again")
            }
            Err(_) => tracing::error!("the driver crashed, which is a bug; trying again"),
        }
        if driver.run.text("/metadata/resourceVersion") != version {
            backoff = Backoff::default();
        }
        backoff.pause().await;
    }
}

impl Driver {
    /// Returns `Ok` when the run needs no driver any more.
    async fn resume(&mut self) -> Result<(), Interrupt> {
        let (store, ticket) = (self.operator.store.clone(), &self.claims.ticket);
        let Some(run) =
            store.run(&ticket.project, &ticket.name).await?.filter(|run| run.text("/metadata/uid") == self.uid)
        else {
            return Ok(());
        };
        // Someone else has written the status, or a write of ours went through without its reply.
        if let Some(started) = self.started.as_mut().filter(|_| run.at("/status") != self.run.at("/status")) {
            match api::decode::<RunStatus>("", run.at("/status")) {
                Ok(status) if status.plan == started.status.plan && super::start::fits(&started.plan, &status) => {
                    started.status = status
                }
                _ => (self.started, self.tasks) = Default::default(),
            }
        }
        self.run = run;
        if !is_finished(&self.run) && !self.is_overdue() {
            if self.started.is_none() {
                self.started = self.start().await?;
                self.let_older_runs_ask().await;
            }
            self.steer().await?;
        }
        if !is_finished(&self.run) {
            self.report(vec![events::gave_up()]);
        }
        if has_finalizer(&self.run) {
            self.run = store.set_finalizer(&self.run, false).await?;
        }
        Ok(())
    }

    async fn let_older_runs_ask(&self) {
        let turn = async {
            while self.started.is_some() && !self.claims.is_first_to_arrive() {
                self.claims.changed.notified().await;
            }
        };
        tokio::time::timeout(ARRIVAL_TIME, turn).await.ok();
    }

    /// Follows the engine until the run ends, or has been deleted for too long.
    async fn steer(&mut self) -> Result<(), Interrupt> {
        while let Some(decision) = self.decide() {
            let Decision { status, active, locks, wake_at } = decision;
            self.persist(status).await?;
            let Some(started) = self.started.as_ref().filter(|started| !started.status.phase.is_finished()) else {
                break;
            };
            // Before any step runs, so that a deletion cannot leave its work half done.
            if !has_finalizer(&self.run) && !self.run.is_deleted() {
                self.run = self.operator.store.set_finalizer(&self.run, true).await?;
            }
            let (store, discovery) = (self.operator.store.clone(), self.operator.discovery.clone());
            let context = RunContext { store, discovery, plan: started.plan.clone(), redactor: self.redactor.clone() };
            self.tasks.reconcile(&active, &context, &started.status);
            self.claims.keep_only(&locks);
            self.wait(wake_at.into_iter().chain(self.deletion_deadline()).min()).await?;
        }
        Ok(())
    }

    fn decide(&mut self) -> Option<Decision> {
        let started = self.started.as_ref().filter(|_| !self.is_overdue())?;
        let halt = self.deletion().or_else(|| started.halt.clone());
        let mut facts = Facts { reports: self.tasks.reports(), locks: self.claims.request(&Default::default()), halt };
        let now = now();
        // A lock that is free is taken in the same write that starts the stage.
        loop {
            let decision = engine::advance(&started.plan, &started.status, &facts, now);
            let locks = self.claims.request(&decision.locks);
            if locks == facts.locks {
                self.claims.arrived();
                return Some(decision);
            }
            facts.locks = locks;
        }
    }

    async fn wait(&mut self, mut until: Option<Timestamp>) -> Result<(), Interrupt> {
        loop {
            tokio::select! {
                urgent = self.tasks.next_report() => match urgent {
                    true => return Ok(()),
                    false => until = until.into_iter().chain([Time::after(now(), MESSAGE_DELAY)]).min(),
                },
                () = self.claims.changed.notified() => return Ok(()),
                () = sleep_until(until) => return Ok(()),
                () = self.poke.notified() => return Err(Interrupt::Again),
            }
        }
    }

    /// Writes the status, unless it is stored already.
    pub(super) async fn persist(&mut self, mut status: RunStatus) -> Result<(), Interrupt> {
        status.observed_generation = self.run.number("/metadata/generation");
        status.rank.clone_from(&self.claims.ticket.rank);
        let stored: RunStatus = api::decode("", self.run.at("/status")).unwrap_or_default();
        if status != stored {
            self.run = self.operator.store.set_run_status(&self.run, &status).await?;
            self.report(events::between(&stored, &status));
        }
        self.started.iter_mut().for_each(|started| started.status.clone_from(&status));
        Ok(())
    }

    fn report(&self, events: Vec<crate::store::Event>) {
        events::publish(&self.operator.store, &self.run, events);
    }

    pub(super) fn deletion(&self) -> Option<Cause> {
        self.run.is_deleted().then(|| Cause::new(Reason::Deleted, "the run was deleted"))
    }

    fn deletion_deadline(&self) -> Option<Timestamp> {
        self.run.time("/metadata/deletionTimestamp").map(|deleted| Time::after(deleted, DELETION_TIME))
    }

    fn is_overdue(&self) -> bool {
        self.deletion_deadline().is_some_and(|deadline| deadline <= now())
    }
}
