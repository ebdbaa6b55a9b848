//! The RunAction controller. It judges each action once. The actions on one run go one at a time, oldest first.

use std::future::ready;
use std::sync::Arc;

use futures::StreamExt;
use futures::future::OptionFuture;
use kube::core::DeserializeGuard;
use kube::runtime::controller::Action;
use parking_lot::Mutex;

use super::admission;
use super::context::{self, Update};
use super::linked_runs::{self, Outcome};
use super::operator::Operator;
use super::pruner::Pile;
use crate::api::{self, ActionPhase, ActionStatus, Conditions, Metadata, Reason, RunAction, Time, started};
use crate::client::{Slots, Stored, typed};
use crate::engine::{Command, Refusal};
use crate::error::{ApiError, ApiResult};
use crate::metrics::{METRICS, Share};
use crate::plan::Kind;

/// The cache holds only actions that are yet to be judged. The state keeps an outcome until it is written.
type Context = context::Context<DeserializeGuard<RunAction>, Mutex<Option<Outcome>>>;

pub async fn run(operator: &Arc<Operator>, namespace: &str) {
    let is_open = |action: &DeserializeGuard<RunAction>| {
        action.0.as_ref().ok().and_then(|action| action.status.as_ref()?.phase).is_none()
    };
    let own = operator.clone();
    let events = operator.watch(namespace, Default::default()).filter_map(move |event| {
        own.pruner.observe(Pile::Actions, &event, |action| !is_open(action));
        ready(typed::keep_only(event, is_open))
    });
    let (controller, context) =
        context::controller("actions", Kind::RunAction, operator, events.boxed(), |_, _, _| Update::Reconcile);
    let runs = Arc::new(Slots::default());
    let reconcile = move |action, context| reconcile(action, runs.clone(), context);
    context.drive(controller.run(reconcile, error_policy, context.clone())).await;
}

fn run_of(action: &DeserializeGuard<RunAction>) -> String {
    format!("{}/{}", action.namespace(), action.0.as_ref().map_or(action.uid(), |action| &action.spec.run_ref.name))
}

async fn reconcile(
    action: Arc<DeserializeGuard<RunAction>>,
    runs: Arc<Slots>,
    context: Arc<Context>,
) -> ApiResult<Action> {
    let (run, waiting) = (run_of(&action), Share::of(&METRICS.queue_depth.of(["actions"]), 1));
    let _turn = runs.take(&run, 1).await;
    drop(waiting);
    let order = |action: &DeserializeGuard<RunAction>| (started::creation_order(action), action.name().to_owned());
    let mut due = context.cache.state_filter(|other| run_of(other) == run && order(other) <= order(&action));
    due.sort_by_cached_key(|action| order(action));
    for action in due {
        settle(&context, &action).await?;
    }
    Ok(Action::await_change())
}

fn error_policy(object: Arc<DeserializeGuard<RunAction>>, error: &ApiError, context: Arc<Context>) -> Action {
    context.retry(&object, error)
}

async fn settle(context: &Context, cached: &DeserializeGuard<RunAction>) -> ApiResult<()> {
    let (operator, state) = (&context.operator, context.state(cached));
    let found = typed::get::<RunAction>(&operator.client.kube, cached.namespace(), cached.name()).await?;
    let Some(action) = found.filter(|action| action.uid() == cached.uid() && action.status.phase.is_none()) else {
        return Ok(());
    };
    let known = state.lock().clone();
    let outcome = match known {
        Some(outcome) => outcome,
        None => judge(operator, &action).await?,
    };
    *state.lock() = Some(outcome.clone());
    let (phase, reason, wanted, message): (_, _, &[_], _) = match outcome.verdict {
        Ok(message) => (ActionPhase::Applied, Reason::Applied, &[("Ready", "True")], message),
        Err(Refusal { message, needs_confirmation }) => {
            let reason = if needs_confirmation { Reason::NeedsConfirmation } else { Reason::Refused };
            (ActionPhase::Refused, reason, &[("Ready", "False"), ("Stalled", "True")], message)
        }
    };
    let (message, spec) = (api::shorten(&message, 4096), action.spec.as_ref().ok());
    let (run, user) = spec.map(|spec| (&spec.run_ref.name, &spec.by.user)).unzip();
    let verb = spec.map(|spec| format!("{:?}", spec.action));
    let namespace = action.namespace();
    tracing::info!(namespace, action = action.name(), run, verb, user, ?phase, detail = message, "judged");
    let (run, run_uid) = outcome.new_run.unwrap_or_default();
    let conditions = Conditions::default().updated(wanted, reason, &message, Time::now());
    let observed_generation = action.generation();
    let status = ActionStatus { phase: Some(phase), conditions, message, run, run_uid, observed_generation };
    typed::replace_status::<RunAction>(&operator.client.kube, &action.metadata, &status).await.map(drop)
}

async fn judge(operator: &Operator, action: &Stored<RunAction>) -> ApiResult<Outcome> {
    let spec = match action.spec.clone() {
        Ok(spec) => spec,
        Err(problem) => return Ok(Outcome::refused(problem.to_string())),
    };
    let (client, name) = (&operator.client, &spec.run_ref.name);
    let Some(run) = client.get_run(action.namespace(), name).await? else {
        return Ok(Outcome::refused(format!("there is no run {name} in this namespace; correct runRef")));
    };
    // The operator stopped between applying it and saying so.
    if let Some(record) = run.status_or_default().actions.iter().find(|record| record.uid == action.uid()) {
        return Ok(Ok(record.message.clone()).into());
    }
    if let Err(why) = admission::verify_author(client, action).await? {
        return Ok(Outcome::refused(why));
    }
    if run.created() > action.created() || spec.run_ref.uid.as_ref().is_some_and(|uid| uid != run.uid()) {
        let why = format!(
            "run {name} is not the one that the action was made for, by its uid or its age; create the action again"
        );
        return Ok(Outcome::refused(why));
    }
    if let Some(parent) = &spec.reply_to {
        let found = typed::get::<RunAction>(&client.kube, action.namespace(), parent).await?;
        let is_on_run = |other: &Stored<RunAction>| {
            other.uid() != action.uid()
                && other.created() >= run.created()
                && other.spec.as_ref().is_ok_and(|spec| spec.run_ref.name == *name)
        };
        if !found.as_ref().is_some_and(is_on_run) {
            return Ok(Outcome::refused(format!("run {name} has no RunAction {parent}; correct replyTo")));
        }
    }
    let executor_is_checked =
        spec.action == api::Action::Approve && admission::has_checked_executor(client, &run).await?;
    let (name, uid) = (action.name().to_owned(), action.uid().to_owned());
    let command = Command { name, uid, created: action.created(), spec, executor_is_checked };
    if run.is_finished() {
        return linked_runs::act(client, &run, &command).await;
    }
    // Without an inbox, the run has only just begun or ended.
    let verdict = OptionFuture::from(operator.inboxes.get(run.uid()).map(|inbox| inbox.ask(command))).await.flatten();
    Ok(verdict.ok_or_else(|| ApiError::new(409, "the run has changed"))?.into())
}
