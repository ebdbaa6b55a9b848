//! The Delegate controller. It tells the hub who may connect, and the status who has.

use std::collections::BTreeSet;
use std::sync::Arc;

use kube::core::PartialObjectMeta;
use kube::runtime::controller::Action;
use parking_lot::Mutex;

use super::context::{self, Update};
use super::operator::Operator;
use crate::api::{self, Delegate, DelegateStatus, Metadata, Reason};
use crate::client::{Stored, typed};
use crate::error::{ApiError, ApiResult, Cause};
use crate::plan::Kind;
use crate::tunnel::hub::Registration;

/// The state goes when the Delegate does, or its project, and that closes its connections.
type Context = context::Context<PartialObjectMeta<Delegate>, Mutex<Option<Registration>>>;

pub async fn run(operator: &Arc<Operator>, namespace: &str) {
    let events = operator.watch_metadata::<Delegate>(namespace);
    let (controller, context) =
        context::controller("delegates", Kind::Delegate, operator, events, |_, _, _| Update::Reconcile);
    context.drive(controller.run(reconcile, error_policy, context.clone())).await;
}

fn error_policy(object: Arc<PartialObjectMeta<Delegate>>, error: &ApiError, context: Arc<Context>) -> Action {
    context.retry(&object, error)
}

async fn reconcile(cached: Arc<PartialObjectMeta<Delegate>>, context: Arc<Context>) -> ApiResult<Action> {
    let (_turn, Operator { client, connectors, .. }) = (context.turn(&cached).await, &*context.operator);
    let found = typed::get::<Delegate>(&client.kube, cached.namespace(), cached.name()).await?;
    let Some(Stored { metadata, spec, status: stored }) = found.filter(|found| found.uid() == cached.uid()) else {
        return Ok(Action::await_change());
    };
    let (cluster, pods) = match &connectors.relay {
        Some(relay) => {
            let key = [cached.namespace(), cached.name(), cached.uid()];
            let register = || relay.hub.register(key, &stored.cluster, context.waker(&cached));
            // A spec that cannot be read lists no token.
            context.state(&cached).lock().get_or_insert_with(register).update(spec.clone().unwrap_or_default())
        }
        None => (stored.cluster.clone(), Vec::new()),
    };
    let instances = Vec::from_iter(BTreeSet::from_iter(pods.iter().map(|pod| pod.instance.clone())));
    let versions = Vec::from_iter(BTreeSet::from_iter(pods.iter().map(|pod| pod.version.as_str())));
    let cause = match spec {
        Err(problem) => problem.into(),
        Ok(_) if connectors.relay.is_none() => Cause::new(Reason::Connectivity, crate::connectors::NO_DELEGATES),
        Ok(spec) if spec.token_digests.is_empty() => {
            Cause::new(Reason::Authentication, "spec.tokenDigests is empty; add the SHA-256 of its token")
        }
        Ok(_) if pods.is_empty() => {
            Cause::new(Reason::Connectivity, "no pod is connected; a pod's log says why it is not")
        }
        Ok(_) => Cause::new(Reason::Valid, format!("connected: {}", api::list(&instances))),
    };
    let status = DelegateStatus {
        ready: stored.ready.checked(metadata.generation.unwrap_or_default(), cause.reason, &cause.message),
        connected: !pods.is_empty(),
        version: if pods.is_empty() { stored.version.clone() } else { versions.join(", ") },
        instances,
        cluster,
    };
    if status != stored {
        typed::replace_status::<Delegate>(&client.kube, &metadata, &status).await?;
    }
    Ok(Action::await_change())
}
