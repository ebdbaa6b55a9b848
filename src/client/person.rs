//! What a person does with their own client, from the command line or the dashboard.

use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec};
use kube::api::ObjectMeta;
use kube::{Api, Client};

use super::collection::Collection;
use super::typed;
use crate::api::{Person, PipelineRun, PipelineRunSpec, RunAction, RunActionSpec, names};
use crate::error::ApiResult;

/// As many as a RunAction holds.
pub const MAX_GROUPS: usize = 200;

pub async fn whoami(client: &Client) -> ApiResult<Person> {
    let review = Api::all(client.clone()).create(&typed::post_params(), &SelfSubjectReview::default()).await?;
    let user = review.status.and_then(|status| status.user_info).unwrap_or_default();
    let groups = user.groups.into_iter().flatten().take(MAX_GROUPS).collect();
    Ok(Person { user: user.username.unwrap_or_default(), groups })
}

/// Whether the caller has this verb. An empty `name` asks for all objects.
pub async fn may(client: &Client, verb: &str, collection: &Collection, name: &str) -> ApiResult<bool> {
    let attributes = ResourceAttributes {
        namespace: Some(collection.namespace.clone()),
        group: Some(collection.group().to_owned()),
        resource: Some(collection.plural.clone()),
        verb: Some(verb.to_owned()),
        name: Some(name.to_owned()),
        ..ResourceAttributes::default()
    };
    let spec = SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), non_resource_attributes: None };
    let review = SelfSubjectAccessReview { spec, ..SelfSubjectAccessReview::default() };
    let review = Api::all(client.clone()).create(&typed::post_params(), &review).await?;
    Ok(review.status.is_some_and(|status| status.allowed))
}

/// If `metadata` has no name, the run has the Pipeline's with a random ending.
pub async fn start_run(
    client: &Client,
    namespace: &str,
    mut metadata: ObjectMeta,
    mut spec: PipelineRunSpec,
) -> ApiResult<PipelineRun> {
    metadata.generate_name = metadata.name.is_none().then(|| spec.name_prefix());
    spec.triggered_by = Some(whoami(client).await?.user);
    let run = PipelineRun { metadata, spec, status: None };
    Ok(typed::api(client, namespace).create(&typed::post_params(), &run).await?)
}

pub async fn create_action(client: &Client, namespace: &str, spec: RunActionSpec) -> ApiResult<RunAction> {
    let generate_name = Some(format!("{}-{:?}-", names::fit(&spec.run_ref.name, 40), spec.action).to_lowercase());
    let action = RunAction { metadata: ObjectMeta { generate_name, ..ObjectMeta::default() }, spec, status: None };
    Ok(typed::api(client, namespace).create(&typed::post_params(), &action).await?)
}
