//! The Trigger controller. It makes a run for each event, and cancels and deletes older runs.
//!
//! A run's name follows from its event, and the event is recorded only after the run exists. So each makes one run.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::core::PartialObjectMeta;
use kube::runtime::controller::Action;

use super::context::{self, Update, is_edited};
use super::operator::Operator;
use crate::api::{
    Concurrency, Metadata, PipelineRun, PullRequestSource, Reason, Time, Trigger, TriggerSource, TriggerSpec,
};
use crate::client::{Stored, Subscription, typed};
use crate::error::{ApiError, ApiResult, Cause};
use crate::expr::Redactor;
use crate::metrics::METRICS;
use crate::plan::trigger::{self, Memory, NewRun, pushes};
use crate::plan::{Definitions, Kind, Reference};
use crate::render;
use crate::triggers::poller::{Observation, Poller};
use crate::triggers::pull_requests::Follower;
use crate::triggers::{self, runs};

const RESYNC: Duration = Duration::from_secs(600);
const DEFAULT_HISTORY: u32 = 10;
/// How many deleted runs a webhook remembers.
const KEPT_DELIVERIES: usize = 200;
/// How soon it tries again where no watch would tell it, as of a Secret.
const RETRY_PAUSE: jiff::SignedDuration = jiff::SignedDuration::from_secs(10);

type Context = context::Context<PartialObjectMeta<Trigger>, tokio::sync::Mutex<State>>;

#[derive(Default)]
struct State {
    poller: Poller,
    follower: Follower,
    /// To its definitions, and to its own name, which the run controller announces when one of its runs begins or ends.
    subscription: Option<Subscription>,
}

pub async fn run(operator: &Arc<Operator>, namespace: &str) {
    let events = operator.watch_metadata::<Trigger>(namespace);
    // A webhook, which any replica may answer, queues its event in the Trigger's status.
    let (controller, context) = context::controller("triggers", Kind::Trigger, operator, events, |_, before, after| {
        if before.is_none_or(|before| is_edited(before, after)) { Update::Restart } else { Update::Reconcile }
    });
    context.drive(controller.run(reconcile, error_policy, context.clone())).await;
}

async fn reconcile(cached: Arc<PartialObjectMeta<Trigger>>, context: Arc<Context>) -> ApiResult<Action> {
    let (client, state) = (&context.operator.client, context.state(&cached));
    let State { poller, follower, subscription } = &mut *state.lock().await;
    let subscription = subscription.insert(client.subscriptions.subscribe(context.waker(&cached)));
    subscription.add(cached.namespace(), &Reference::new(Kind::Trigger, cached.name()));
    let pass = async {
        let Some(trigger) = typed::get(&client.kube, cached.namespace(), cached.name()).await? else {
            return Ok(Action::await_change());
        };
        let runs = runs::list(client, &trigger).await?;
        let pass = Pass { operator: &context.operator, trigger: &trigger, runs, poller, follower, subscription };
        Ok(context::requeue_at(Box::pin(pass.run()).await?, RESYNC))
    };
    context.unless_superseded(&cached, pass).await
}

fn error_policy(object: Arc<PartialObjectMeta<Trigger>>, error: &ApiError, context: Arc<Context>) -> Action {
    context.retry(&object, error)
}

/// One reconcile.
struct Pass<'a> {
    operator: &'a Operator,
    trigger: &'a Stored<Trigger>,
    /// The Trigger's, oldest first.
    runs: Vec<PipelineRun>,
    poller: &'a mut Poller,
    follower: &'a mut Follower,
    subscription: &'a mut Subscription,
}

/// What a pass has come to.
struct Outcome {
    cause: Cause,
    /// `None` leaves it as it is.
    memory: Option<Memory>,
    next: Option<Timestamp>,
}

impl From<Cause> for Outcome {
    fn from(cause: Cause) -> Self {
        Self { cause, memory: None, next: None }
    }
}

impl Outcome {
    fn retry_soon(cause: Cause) -> Self {
        Self { next: Some(Time::after(Time::now(), RETRY_PAUSE)), ..cause.into() }
    }
}

impl Pass<'_> {
    /// Gives the time of the next pass.
    async fn run(mut self) -> ApiResult<Option<Timestamp>> {
        let (client, trigger) = (&self.operator.client, self.trigger);
        let (mut status, mut spare) = (trigger.status.clone(), Vec::new());
        let Outcome { cause, memory, next } = match triggers::open(trigger) {
            Ok((spec, stored)) => {
                let mut outcome = self.serve(spec, stored.clone()).await?;
                self.cancel_replaced(spec).await?;
                spare.extend(self.runs.iter().filter(|run| run.is_finished() && run.has_told_all()));
                spare.truncate(
                    spare.len().saturating_sub(spec.history_limit.unwrap_or(DEFAULT_HISTORY).max(1) as usize),
                );
                if let TriggerSource::Webhook(_) = spec.source {
                    let delivered = &mut outcome.memory.get_or_insert_with(|| stored.clone()).delivered;
                    delivered.extend(
                        spare.iter().map(|run| run.name().to_owned()).filter(|name| !stored.delivered.contains(name)),
                    );
                    delivered.drain(..delivered.len().saturating_sub(KEPT_DELIVERIES));
                }
                outcome
            }
            Err(problem) => Cause::from(problem).into(),
        };
        status.ready = status.ready.checked(trigger.generation(), cause.reason, &cause.message);
        status.state = memory.as_ref().and_then(triggers::as_state).or(status.state);
        if let Some(last) = self.runs.last() {
            status.last_run = last.name().to_owned();
            status.last_run_time = Some(last.created());
        }
        if status != trigger.status {
            typed::replace_status::<Trigger>(&client.kube, &trigger.metadata, &status).await?;
        }
        for run in spare {
            client.delete_run(run).await?;
        }
        Ok(next)
    }

    /// Makes the run for an event, if there is one.
    async fn serve(&mut self, spec: &TriggerSpec, mut memory: Memory) -> ApiResult<Outcome> {
        let (client, namespace) = (&self.operator.client, self.trigger.namespace());
        let (project, own) = (namespace.to_owned(), spec.clone());
        let check = move |definitions: &Definitions| {
            render::check_trigger(&project, &own, definitions).map(|()| definitions.clone())
        };
        let checked = client.with_definitions(namespace, self.subscription, Definitions::default(), check).await?;
        if let TriggerSource::PullRequest(source) = &spec.source {
            let suspended = spec.suspend.then(|| Cause::new(Reason::Valid, "suspended"));
            return self.follow(spec, source, memory, checked.err().map(Cause::from).or(suspended)).await;
        }
        let definitions = match checked {
            Ok(definitions) if !spec.suspend => definitions,
            checked => {
                // A time that passes meanwhile is not made up for. Any other source's last state is.
                memory.seen.take_if(|_| matches!(spec.source, TriggerSource::Cron(_)));
                let cause = checked.map_or_else(Cause::from, |_| Cause::new(Reason::Valid, "suspended"));
                return Ok(Outcome { memory: Some(memory), ..cause.into() });
            }
        };
        if let Err(cause) = triggers::token(client, namespace, &spec.source).await? {
            return Ok(Outcome::retry_soon(cause));
        }
        if memory.starting.is_some() || memory.queued.is_some() {
            return self.start_queued(spec, memory).await;
        }
        let connectors = self.operator.connectors.of(namespace, &Redactor::default());
        let Observation { memory, event, message, next } =
            match self.poller.look(&connectors, spec, &definitions, memory.clone()).await {
                Ok(observation) => observation,
                Err(failure) => {
                    METRICS.trigger_events.of([spec.source.key(), "error"]).inc();
                    // The push that makes the ref or the paths is an event.
                    if failure.cause.reason == Reason::NotFound && matches!(spec.source, TriggerSource::Git(_)) {
                        memory.seen.get_or_insert_default();
                    }
                    let cause = connectors.masked(failure).cause;
                    return Ok(Outcome { next: self.poller.retry_time(), memory: Some(memory), cause });
                }
            };
        if let Some(event) = event {
            let name = runs::name(self.trigger, &event);
            let must_wait =
                spec.concurrency == Some(Concurrency::Forbid) && self.runs.iter().all(|run| run.name() != name);
            if let Some(active) = runs::active(&self.runs).filter(|_| must_wait) {
                let message = format!("{} waits for run {} to end", event.summary, active.name());
                return Ok(Outcome { next, ..Cause::new(Reason::Valid, message).into() });
            }
            let inputs = match trigger::inputs(spec, &event) {
                Ok(inputs) => inputs.unwrap_or_default(),
                Err(problem) => return Ok(Outcome { next, ..Cause::from(problem).into() }),
            };
            if let Err(cause) = self.create(spec, NewRun::of(name, event, inputs)).await? {
                return Ok(Outcome::retry_soon(cause));
            }
        }
        Ok(Outcome { cause: Cause::new(Reason::Valid, message), memory: Some(memory), next })
    }

    /// Makes a run for each pull request that has a new commit, unless there is an `obstacle`. It cleans up after those
    /// that have closed in any case.
    async fn follow(
        &mut self,
        spec: &TriggerSpec,
        source: &PullRequestSource,
        mut memory: Memory,
        obstacle: Option<Cause>,
    ) -> ApiResult<Outcome> {
        let (client, trigger) = (&self.operator.client, self.trigger);
        let connectors = self.operator.connectors.of(trigger.namespace(), &Redactor::default());
        let open = match self.follower.follow(client, &connectors, trigger, source, &memory, &self.runs).await? {
            Ok(open) => open,
            Err(failure) => {
                let cause = obstacle.unwrap_or(connectors.masked(failure).cause);
                return Ok(Outcome { next: self.follower.next_look(), ..cause.into() });
            }
        };
        let mut outcome =
            Outcome { next: self.follower.next_look(), ..Cause::new(Reason::Valid, open.summary()).into() };
        for event in pushes::events(&mut memory, source, &open.followed).into_iter().filter(|_| obstacle.is_none()) {
            let (name, number) = (runs::name(trigger, &event), event.pull_request.as_ref().map(|own| own.number));
            let is_ahead =
                |run: &PipelineRun| !run.is_finished() && runs::pull_request(run) == number && run.name() != name;
            let is_made = self.runs.iter().any(|run| run.name() == name);
            if spec.concurrency == Some(Concurrency::Forbid) && !is_made && self.runs.iter().any(is_ahead) {
                continue;
            }
            let made = match trigger::inputs(spec, &event) {
                Ok(inputs) => self.create(spec, NewRun::of(name, event.clone(), inputs.unwrap_or_default())).await?,
                Err(problem) => Err(Cause::from(problem)),
            };
            match made {
                Ok(()) => pushes::note_run(&mut memory, &event),
                Err(cause) => outcome = Outcome::retry_soon(cause),
            }
        }
        if let Err(cause) = triggers::token(client, trigger.namespace(), &spec.source).await? {
            outcome = Outcome::retry_soon(cause);
        }
        let next = outcome.next.into_iter().chain(self.follower.next_look()).min();
        Ok(Outcome { cause: obstacle.unwrap_or(outcome.cause), memory: Some(memory), next })
    }

    /// Safe to repeat. The inner error is a refusal.
    async fn create(&mut self, spec: &TriggerSpec, new: NewRun) -> ApiResult<Result<(), Cause>> {
        if self.runs.iter().all(|run| run.name() != new.name) {
            match runs::create(&self.operator.client, self.trigger, spec, new.clone()).await {
                Ok(run) => self.runs.push(run),
                Err(error) if error.is_transient() => return Err(error),
                Err(error) => {
                    let message = format!("the run for {} was refused: {error}", new.summary);
                    return Ok(Err(Cause::new(Reason::PolicyEvaluationFailure, message)));
                }
            }
        }
        Ok(Ok(()))
    }

    /// Moves a webhook's waiting runs on. The status gives a run its turn before it is made, so no two have it at once.
    async fn start_queued(&mut self, spec: &TriggerSpec, mut memory: Memory) -> ApiResult<Outcome> {
        if let Some(new) = memory.starting.take()
            && let Err(cause) = self.create(spec, new.clone()).await?
        {
            // A later event takes its place.
            memory.starting = memory.queued.take().or(Some(new));
            return Ok(Outcome { memory: Some(memory), ..Outcome::retry_soon(cause) });
        }
        let message = match (runs::active(&self.runs), &memory.queued) {
            (Some(active), Some(queued)) => format!("{} waits for run {} to end", queued.summary, active.name()),
            _ => {
                memory.starting = memory.queued.take();
                "waiting for a webhook".to_owned()
            }
        };
        let next = memory.starting.as_ref().map(|_| Time::now());
        Ok(Outcome { cause: Cause::new(Reason::Valid, message), next, memory: Some(memory) })
    }

    /// A pull request's run replaces only those of the same pull request.
    async fn cancel_replaced(&self, spec: &TriggerSpec) -> ApiResult<()> {
        if spec.concurrency != Some(Concurrency::Replace) {
            return Ok(());
        }
        for listed in self.runs.iter().filter(|run| !run.is_finished()) {
            let newest = self.runs.iter().rfind(|other| runs::pull_request(*other) == runs::pull_request(listed));
            if let Some(newest) = newest.filter(|newest| newest.name() != listed.name()) {
                runs::cancel(&self.operator.client, listed, format!("replaced by run {}", newest.name())).await?;
            }
        }
        Ok(())
    }
}
