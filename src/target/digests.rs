//! Asks the pods of a revision which content their images had.

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;

use super::TargetReader;
use crate::api::Metadata;
use crate::client::{Collection, Selection};
use crate::error::{Result, optional};
use crate::workload::digests::{self, Running};
use crate::workload::{Object, pods, selectors};

fn is_among(owner: &Object, owners: &[OwnerReference]) -> bool {
    owners.iter().any(|own| own.kind == owner.kind() && own.name == owner.name())
}

impl TargetReader {
    /// What the pods of these objects, which may be as they are written, have pulled. A CronJob counts with its latest
    /// Job, if it has started one `since` it was deployed.
    pub async fn running_digests(&mut self, objects: &[Object], since: Option<Timestamp>) -> Result<Running> {
        let (mut lasting, mut of_jobs) = (Running::new(), Running::new());
        for object in objects {
            if object.id().is_workload() {
                digests::add(&mut lasting, object, &self.lasting_pods(object).await?);
            } else if let Some(job) = self.job_of(object, since).await? {
                let found = self.pods(object.namespace(), format!("job-name={job}")).await;
                digests::add(&mut of_jobs, object, &optional(found)?.unwrap_or_default());
            }
        }
        // A Job may have run long before the others, when its tag named another image.
        of_jobs.extend(lasting);
        Ok(of_jobs)
    }

    async fn lasting_pods(&mut self, workload: &Object) -> Result<Vec<Pod>> {
        if workload.given_replicas() == Some(0) {
            return Ok(Vec::new());
        }
        let found = optional(self.pods(workload.namespace(), selectors::selector(workload)).await)?;
        Ok(found
            .into_iter()
            .flatten()
            .filter(|pod| pods::belongs_to(pod, workload) || is_among(workload, pod.owners()))
            .collect())
    }

    async fn job_of(&mut self, object: &Object, since: Option<Timestamp>) -> Result<Option<String>> {
        let Some(since) = since.filter(|_| object.id().is("batch", "CronJob")) else {
            return Ok(object.id().is_job().then(|| object.name().to_owned()));
        };
        let jobs = optional(self.look(&Collection::of::<Job>(object.namespace()), Selection::All).await)?;
        let is_new = |job: &&Object| is_among(object, &job.owners()) && job.created().as_second() >= since.as_second();
        let latest = jobs.into_iter().flat_map(|jobs| jobs.values()).filter(is_new).max_by_key(|job| job.created());
        Ok(latest.map(|job| job.name().to_owned()))
    }
}
