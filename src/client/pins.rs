//! A Release's pins: the first digest, commit or chart version that a source gave any of its runs holds for all.

use super::ProjectClient;
use super::typed::{self, Stored};
use crate::api::{Metadata, Release, ReleaseRef};
use crate::error::{ApiError, ApiResult};

/// They must fit in a status.
const MAX_PINS: usize = 500;

impl ProjectClient {
    /// The pin of `key`. If there is none, `answer` becomes it. A Release that is gone has none.
    pub async fn pin(
        &self,
        project: &str,
        release: &ReleaseRef,
        key: &str,
        answer: Option<&str>,
    ) -> ApiResult<Option<String>> {
        let found = typed::get::<Release>(&self.kube, project, &release.name).await?;
        let Some(Stored { metadata, mut status, .. }) = found.filter(|found| found.uid() == release.uid) else {
            return Ok(None);
        };
        let (None, Some(answer)) = (status.pins.get(key), answer) else { return Ok(status.pins.remove(key)) };
        if status.pins.len() >= MAX_PINS {
            let message = format!("Release {} is past the limit of {MAX_PINS} pins; split it", release.name);
            return Err(ApiError::new(400, message));
        }
        status.pins.insert(key.to_owned(), answer.to_owned());
        typed::replace_status::<Release>(&self.kube, &metadata, &status).await.map(|_| Some(answer.to_owned()))
    }
}
