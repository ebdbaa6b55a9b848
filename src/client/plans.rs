//! Saves a run's plan in Secrets that the run owns, and loads it again.

use kube::api::ObjectMeta;
use tokio::time::sleep;

use super::blob::{self, BlobStore, LoadError};
use super::project::ProjectClient;
use super::typed;
use crate::api::{self, Blob, Metadata, PipelineRun, labels};
use crate::error::{ApiError, ApiResult};
use crate::plan::{self, Plan};

impl ProjectClient {
    pub(super) fn plans(&self, run: &PipelineRun) -> BlobStore {
        let owner_references = Some(vec![api::owner_reference::<PipelineRun>(run.name(), run.uid(), false)]);
        let metadata = ObjectMeta { owner_references, ..api::labeled("", labels::STORES, "plan") };
        let prefix = format!("reins-plan-{}", run.name());
        BlobStore { secrets: self.api(run.namespace()), prefix, metadata: blob::with_labels(metadata, &self.labels) }
    }

    pub async fn save_plan(&self, run: &PipelineRun, plan: &Plan) -> ApiResult<Blob> {
        let plans = self.plans(run);
        self.within_quota(run.namespace(), || plans.store(plan)).await
    }

    pub async fn load_plan(&self, run: &PipelineRun, blob: &Blob) -> Result<Plan, LoadError> {
        self.plans(run).load(blob, plan::FORMAT).await
    }

    /// `None` if the run has none, or has lost it.
    pub async fn plan_of(&self, run: &PipelineRun) -> ApiResult<Option<Plan>> {
        let Some(blob) = &run.status_or_default().plan else { return Ok(None) };
        match self.load_plan(run, blob).await {
            Ok(plan) => Ok(Some(plan)),
            Err(LoadError::Lost(_)) => Ok(None),
            Err(LoadError::Call(error)) => Err(error),
        }
    }

    /// Calls `create` until the quota has room for its Secrets. It makes room by deleting the plans of finished runs,
    /// oldest first. Those can then be rolled back, but not retried.
    pub async fn within_quota<T, F: Future<Output = ApiResult<T>>>(
        &self,
        namespace: &str,
        create: impl Fn() -> F,
    ) -> ApiResult<T> {
        let mut result = create().await;
        if !result.as_ref().is_err_and(ApiError::is_over_secret_quota) {
            return result;
        }
        let mut finished = self.list_runs(namespace, "", PipelineRun::is_finished).await?;
        finished.sort_by_key(|run| run.status_or_default().completion_time);
        for run in &finished {
            if self.delete_plan(run).await? {
                sleep(blob::QUOTA_DELAY).await;
                result = create().await;
            }
            if !result.as_ref().is_err_and(ApiError::is_over_secret_quota) {
                break;
            }
        }
        result
    }

    /// Says if there was one.
    pub async fn delete_plan(&self, run: &PipelineRun) -> ApiResult<bool> {
        let (plans, status, mut has_deleted) = (self.plans(run), run.status_or_default(), false);
        for name in Vec::from_iter(status.plan.iter().chain(&status.input_sets_copy).flat_map(|blob| plans.names(blob)))
        {
            if let Some(secret) =
                typed::found(plans.secrets.get_metadata(&name).await)?.filter(|secret| secret.is_owned_by(run.uid()))
            {
                typed::found(plans.secrets.delete(&name, &typed::delete_params(secret.uid(), false)).await)?;
                has_deleted = true;
            }
        }
        Ok(has_deleted)
    }
}
