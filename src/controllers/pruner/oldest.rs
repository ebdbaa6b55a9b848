//! Picks the oldest of a list of objects, and deletes one unless it has changed since.

use jiff::Timestamp;
use kube::api::{DeleteParams, Preconditions};
use kube::core::{DeserializeGuard, PartialObjectMeta};

use crate::api::Metadata;
use crate::client::ProjectClient;
use crate::client::typed::{self, Typed};
use crate::error::{ApiError, ApiResult};

/// What is kept of a listed object.
pub struct Listed {
    pub name: String,
    version: String,
}

impl Listed {
    pub fn of(object: &impl Metadata) -> Self {
        Self { name: object.name().to_owned(), version: object.resource_version().to_owned() }
    }

    pub async fn delete<K: Typed>(&self, client: &ProjectClient, project: &str) -> ApiResult<()> {
        let preconditions = Preconditions { resource_version: Some(self.version.clone()), uid: None };
        let params = DeleteParams::background().preconditions(preconditions);
        match client.api::<PartialObjectMeta<K>>(project).delete(&self.name, &params).await.map_err(Into::into) {
            Ok(_) => tracing::info!(namespace = project, kind = &*K::kind(&()), name = self.name, "pruned"),
            // It has gone, or has changed since it was judged.
            Err(ApiError { code: 404 | 409, .. }) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

/// All but the newest `kept`, oldest first.
pub fn beyond<T>(mut all: Vec<(Timestamp, T)>, kept: usize) -> impl Iterator<Item = T> {
    all.sort_by_key(|(time, _)| *time);
    all.truncate(all.len().saturating_sub(kept));
    all.into_iter().map(|(_, own)| own)
}

/// Of the selected objects that have a `time`, deletes all but the newest. Gives how many were selected.
pub async fn prune<K: Typed>(
    client: &ProjectClient,
    project: &str,
    kept: usize,
    selector: &str,
    time: impl Fn(&K) -> Option<Timestamp>,
) -> ApiResult<usize> {
    let mut count = 0;
    let note = |DeserializeGuard(object): DeserializeGuard<K>| {
        count += 1;
        object.ok().and_then(|own| Some((time(&own)?, Listed::of(&own))))
    };
    for listed in beyond(typed::list(&client.api(project), selector, note).await?, kept) {
        listed.delete::<K>(client, project).await?;
    }
    Ok(count)
}
