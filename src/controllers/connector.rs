//! The Connector controller. It keeps the Ready condition, by a real call.

use std::sync::Arc;
use std::time::Duration;

use kube::core::PartialObjectMeta;
use kube::runtime::controller::Action;
use parking_lot::Mutex;

use super::context::{self, Update, is_edited};
use super::definition::write_ready;
use super::operator::Operator;
use crate::api::{Connector, Metadata, Reason};
use crate::client::{Backoff, Stored, typed};
use crate::error::{ApiError, ApiResult, Cause};
use crate::expr::Redactor;
use crate::plan::Kind;

/// Secrets are not watched, so a new or an expired credential shows only at the next test.
const WHILE_READY: Duration = Duration::from_secs(300);
const WHILE_FAILING: Duration = Duration::from_secs(60);

/// The state is the pauses between failing tests.
type Context = context::Context<PartialObjectMeta<Connector>, Mutex<Option<Backoff>>>;

pub async fn run(operator: &Arc<Operator>, namespace: &str) {
    let events = operator.watch_metadata::<Connector>(namespace);
    let (controller, context) =
        context::controller("connectors", Kind::Connector, operator, events, |_, before, after| {
            if before.is_none_or(|before| is_edited(before, after)) { Update::Restart } else { Update::Ignore }
        });
    context.drive(controller.run(reconcile, error_policy, context.clone())).await;
}

async fn reconcile(connector: Arc<PartialObjectMeta<Connector>>, context: Arc<Context>) -> ApiResult<Action> {
    context.unless_superseded(&connector, context.in_turn(&connector, || test(&connector, &context))).await
}

fn error_policy(object: Arc<PartialObjectMeta<Connector>>, error: &ApiError, context: Arc<Context>) -> Action {
    context.retry(&object, error)
}

async fn test(cached: &PartialObjectMeta<Connector>, context: &Context) -> ApiResult<Action> {
    let Operator { client, connectors, .. } = &*context.operator;
    let Some(Stored { metadata, spec, status }) =
        typed::get::<Connector>(&client.kube, cached.namespace(), cached.name()).await?
    else {
        return Ok(Action::await_change());
    };
    let outcome = match spec {
        Ok(spec) => connectors.of(cached.namespace(), &Redactor::default()).test(cached.name(), spec).await,
        Err(problem) => Err(problem.into()),
    };
    let cause = outcome.map_or_else(|failure| failure.cause, |message| Cause::new(Reason::Valid, message));
    write_ready::<Connector>(client, &metadata, &status, &cause).await?;
    let state = context.state(cached);
    let mut backoff = state.lock();
    if cause.reason == Reason::Valid {
        *backoff = None;
        return Ok(Action::requeue(WHILE_READY));
    }
    Ok(Action::requeue(backoff.get_or_insert_with(|| Backoff::between(Duration::from_secs(1), WHILE_FAILING)).next()))
}
