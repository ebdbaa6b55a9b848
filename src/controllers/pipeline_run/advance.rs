//! One reconcile of an active run. It asks the engine, and writes the status before it starts or stops any step.
//! `engine::may_lag` says what may be ahead of what is stored.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use jiff::Timestamp;

use super::active::{ActiveRun, Next, Started};
use super::{events, recording, tasks};
use crate::api::{Metadata, Time};
use crate::client::{Backoff, ProjectClient};
use crate::deploy::{self, RunContext};
use crate::engine::health::{Duty, Health, Watch};
use crate::engine::{self, Decision, Facts};
use crate::error::{ApiResult, Failure, Result};
use crate::plan::{Kind, Lookup, Reference};

impl ActiveRun {
    pub async fn reconcile(&mut self) -> ApiResult<Next> {
        if self.is_stale && !Box::pin(self.refresh()).await? {
            return Ok(Next::Never);
        }
        if !self.is_over() && self.started.is_none() {
            let _turn = self.operator.client.turns.take(self.run.namespace(), self.run.uid()).await;
            if let Some(time) = Box::pin(self.start()).await? {
                return Ok(Next::At(Some(time)));
            }
        }
        if !self.is_over() && self.is_due() {
            Box::pin(self.advance()).await?;
        }
        if !self.is_over() {
            return Ok(Next::At(self.debouncer.wake_at));
        }
        if !self.run.is_finished() {
            events::publish(&self.operator.client.kube, &self.run, vec![events::gave_up()]);
            if let Some(started) = &self.started
                && let Err(error) =
                    Box::pin(recording::abandon(&self.operator.client, &started.context, &self.run)).await
            {
                tracing::warn!(%error, "a DeploymentRecord was not written");
            }
        }
        if self.run.has_finalizer() {
            // They also go with the run, so a refusal must not keep it from ending.
            match Box::pin(self.operator.client.delete_files(&self.run)).await {
                Err(error) if error.is_transient() => return Err(error),
                Err(error) => tracing::warn!(%error, "a saved file was not deleted"),
                Ok(()) => {}
            }
            Box::pin(self.set_finalizer(false)).await?;
        }
        Ok(Next::Never)
    }

    /// Whether to ask the engine now.
    fn is_due(&mut self) -> bool {
        let (Some(started), now) = (&mut self.started, Time::now()) else { return false };
        started.yields_until.take_if(|time| *time <= now || self.claims.is_first_to_arrive());
        if started.yields_until.is_some() {
            self.debouncer.wake_at = started.yields_until;
            return false;
        }
        let is_woken = self.is_woken.swap(false, Ordering::SeqCst);
        self.debouncer.is_due(started.steps.receive(), started.steps.is_any_at_work(), now) || is_woken
    }

    async fn advance(&mut self) -> ApiResult<()> {
        let Some((decision, facts)) = self.decide().await? else { return Ok(()) };
        let may_lag =
            |own: &Started| engine::may_lag(&own.context.plan, self.run.status_or_default(), &facts, &decision);
        let may_lag = self.started.as_ref().is_some_and(may_lag);
        let Decision { status, active, watches, locks, lookups, wake_at, verdict, .. } = decision;
        // Before the run shows as started, so that a deletion from then on is rolled back and told of.
        if !status.phase.is_finished() && !self.run.has_finalizer() && !self.run.is_deleted() {
            self.set_finalizer(true).await?;
        }
        match &mut self.started {
            Some(started)
                if may_lag && status != *self.run.status_or_default() && self.debouncer.puts_off(Time::now()) =>
            {
                started.ahead = Some(Arc::new(status))
            }
            _ => self.write_status(status).await?,
        }
        self.answer(verdict);
        let Some(Started { context, ahead, steps, health, lookups: asking, .. }) =
            self.started.as_mut().filter(|_| !self.run.is_finished())
        else {
            return Ok(());
        };
        // Only a task that starts needs a copy.
        let stored = self.run.status_or_default();
        let status = LazyCell::new(|| ahead.clone().unwrap_or_else(|| Arc::new(stored.clone())));
        health.keep(&watches, after_crash, |watch, report| {
            deploy::watch_health(context.clone(), status.clone(), *watch, report)
        });
        steps.keep(&active, context, || status.clone(), &facts);
        self.claims.keep_only(&engine::locks_to_keep(self.run.namespace(), stored, locks));
        asking.keep(
            &lookups,
            |_| Err(tasks::crashed("the question to the registry")),
            |lookup, report| {
                let (client, context, lookup) = (self.operator.client.clone(), context.clone(), lookup.clone());
                async move {
                    let answer = look_up(&client, &context, &lookup).await;
                    report(answer.map_err(|failure| context.connectors().masked(failure).cause))
                }
            },
        );
        self.debouncer.decided(wake_at.into_iter().chain(self.deletion_deadline).min());
        Ok(())
    }

    /// Asks the engine until it has the facts that it rests on. So a free lock is taken in the write that starts the
    /// stage, and a gate is read just before it is passed.
    async fn decide(&mut self) -> ApiResult<Option<(Decision, Facts)>> {
        let (command, mut subscription) = (self.take_request(), self.subscribe());
        let Some(started) = &self.started else { return Ok(None) };
        let mut facts = Facts {
            reports: started.steps.reports(),
            details: started.steps.details(),
            locks: self.claims.request(&BTreeSet::new()),
            gates: BTreeMap::new(),
            lookups: started.lookups.results(),
            health: started.health.results(),
            command,
            halt: self.deletion().or_else(|| started.halt.clone()),
        };
        loop {
            let decision = engine::advance(&started.context.plan, started.status(&self.run), &facts, Time::now());
            let unread = Vec::from_iter(decision.environments.iter().filter(|name| !facts.gates.contains_key(*name)));
            let locks = self.claims.request(&decision.locks);
            if unread.is_empty() && locks == facts.locks {
                self.claims.arrived();
                self.subscription = Some(subscription);
                return Ok(Some((decision, facts)));
            }
            facts.locks = locks;
            for name in unread {
                subscription.add(self.run.namespace(), &Reference::new(Kind::Environment, name));
                facts.gates.insert(name.clone(), self.operator.client.gates(self.run.namespace(), name).await?);
            }
        }
    }
}

fn after_crash(watch: &Watch) -> Health {
    if watch.duty == Duty::Withdraw {
        Health::Withdrawn
    } else {
        Health::Unknown(tasks::crashed("the health watch"), Timestamp::UNIX_EPOCH)
    }
}

/// Asks a registry. The runs of a Release share their answers.
async fn look_up(client: &ProjectClient, context: &RunContext, lookup: &Lookup) -> Result<String> {
    let run = &context.plan.run;
    let Some(release) = &run.release else { return context.connectors().look_up(lookup).await };
    let (mut answer, mut backoff) = (None::<String>, Backoff::default());
    loop {
        match (client.pin(&run.project, release, &lookup.key(), answer.as_deref()).await, &answer) {
            (Ok(Some(pinned)), _) => return Ok(pinned),
            (Ok(None), Some(answer)) => return Ok(answer.clone()),
            (Ok(None), None) => answer = Some(context.connectors().look_up(lookup).await?),
            (Err(error), _) if error.is_transient() => backoff.pause().await,
            (Err(error), _) => return Err(Failure::invalid(error.message)),
        }
    }
}
