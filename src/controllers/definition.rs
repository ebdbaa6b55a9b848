//! The controllers of Services, Environments, Pipelines and Templates. They keep the Ready condition.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::api::{ObjectMeta, Patch};
use kube::core::PartialObjectMeta;
use kube::runtime::controller::Action;
use parking_lot::Mutex;
use serde_json::json;

use super::context::{self, Update};
use super::operator::Operator;
use super::record_migration;
use crate::api::{self, DefinitionStatus, Environment, Metadata, PipelineStatus, Reason, TemplateUse};
use crate::client::typed::{self, Typed};
use crate::client::{ProjectClient, Subscription};
use crate::error::{ApiError, ApiResult, Cause};
use crate::plan::{self, Definitions, Kind, Reference};
use crate::render;

const MIGRATION_RETRY: Duration = Duration::from_mins(10);

/// The state is the definition's subscription to all that it refers to.
type Context<K> = context::Context<PartialObjectMeta<K>, Mutex<Option<Subscription>>>;

pub async fn run<K: Typed>(operator: &Arc<Operator>, namespace: &str, kind: Kind) {
    let events = operator.watch_metadata::<K>(namespace);
    let (controller, context) = context::controller("definitions", kind, operator, events, predicate);
    let reconcile = move |definition, context| reconcile(kind, definition, context);
    context.drive(controller.run(reconcile, error_policy, context.clone())).await;
}

/// For the kinds that definitions refer to, and that have no controller here.
pub async fn watch_references<K: Typed>(operator: &Operator, namespace: &str, kind: Kind) {
    operator.watch_metadata::<K>(namespace).map(|event| operator.announce(kind, &event)).collect().await
}

/// A change of status alone, as our own writes make, concerns nobody.
fn predicate<K: Typed>(_: &Context<K>, before: Option<&PartialObjectMeta<K>>, after: &PartialObjectMeta<K>) -> Update {
    if before.is_some_and(|before| before.generation() == after.generation()) {
        Update::Ignore
    } else {
        Update::Reconcile
    }
}

async fn reconcile<K: Typed>(
    kind: Kind,
    definition: Arc<PartialObjectMeta<K>>,
    context: Arc<Context<K>>,
) -> ApiResult<Action> {
    context.in_turn(&definition, || check(kind, &definition, &context)).await
}

async fn check<K: Typed>(kind: Kind, definition: &PartialObjectMeta<K>, context: &Context<K>) -> ApiResult<Action> {
    let client = &context.operator.client;
    let (project, reference) = (definition.namespace().to_owned(), Reference::new(kind, definition.name()));
    let Some(object) = client.definition(&project, &reference).await? else { return Ok(Action::await_change()) };
    let (metadata, PipelineStatus { definition: status, templates, .. }) = (object.metadata(), object.status());
    let environment = (kind == Kind::Environment).then(|| api::decode::<Environment>("", &object.0).ok()).flatten();

    let (mut definitions, mut subscription) =
        (Definitions::default(), client.subscriptions.subscribe(context.waker(definition)));
    definitions.insert(reference.clone(), Some(object.0));
    if environment.is_some() {
        subscription.add(&project, &record_migration::lost_record(definition.name()));
    }
    let check = move |definitions: &Definitions| {
        let used = plan::fetched(plan::templates_used(definitions, kind, &reference.name))?.unwrap_or_default();
        Ok((used, plan::fetched(render::check_definition(&project, &reference, definitions))?))
    };
    let checked = client.with_definitions(definition.namespace(), &mut subscription, definitions, check).await?;
    let (used, verdict) = checked.unwrap_or_else(|error| (Vec::new(), Err(error)));
    let cause = verdict.map_or_else(Cause::from, |()| Cause::new(Reason::Valid, "ready to use"));
    *context.state(definition).lock() = Some(subscription);
    if kind == Kind::Service && status.observed_generation < 1 {
        client.revive_records(definition.namespace(), definition.name()).await?;
    }
    write_status::<K>(client, &metadata, &status, &cause, (used != templates).then_some(used)).await?;
    // The runs of an earlier instance of that name are not its history, and one that goes needs no records.
    let is_new_or_going =
        |own: &Environment| own.is_deleted() || own.status.as_ref().is_none_or(|status| status.record_format == 0);
    if let Some(environment) = environment.filter(|own| own.spec.instance.is_none() || !is_new_or_going(own))
        && !Box::pin(record_migration::complete(&context.operator, &environment)).await?
    {
        return Ok(Action::requeue(MIGRATION_RETRY));
    }
    Ok(Action::await_change())
}

fn error_policy<K: Typed>(definition: Arc<PartialObjectMeta<K>>, error: &ApiError, context: Arc<Context<K>>) -> Action {
    context.retry(&definition, error)
}

/// Writes a definition's conditions, unless they are stored already. The rest of its status has other writers.
pub async fn write_ready<K: Typed>(
    client: &ProjectClient,
    metadata: &ObjectMeta,
    stored: &DefinitionStatus,
    cause: &Cause,
) -> ApiResult<()> {
    write_status::<K>(client, metadata, stored, cause, None).await
}

/// The same, with the `templates` that it uses if those have changed.
async fn write_status<K: Typed>(
    client: &ProjectClient,
    metadata: &ObjectMeta,
    stored: &DefinitionStatus,
    cause: &Cause,
    templates: Option<Vec<TemplateUse>>,
) -> ApiResult<()> {
    let status = stored.checked(metadata.generation.unwrap_or_default(), cause.reason, &cause.message);
    if status != *stored || templates.is_some() {
        let mut status = api::encode(&status);
        if let Some(templates) = templates {
            status["templates"] = api::encode(&templates);
        }
        let [namespace, name] = [&metadata.namespace, &metadata.name].map(|text| text.as_deref().unwrap_or_default());
        let patch = Patch::Merge(json!({"metadata": {"resourceVersion": metadata.resource_version}, "status": status}));
        client.api::<PartialObjectMeta<K>>(namespace).patch_status(name, &typed::patch_params(), &patch).await?;
        tracing::info!(namespace, kind = &*K::kind(&()), name, reason = %cause.reason, detail = cause.message, "checked");
    }
    Ok(())
}
