//! Puts back what has drifted.

use super::inspect::rewrite;
use super::{Drifted, Item, Target};
use crate::error::Result;
use crate::workload::fields::Field;
use crate::workload::{Object, adopt, config, drift};

impl Target {
    /// Makes a deleted object again, or puts these fields of an edited one back. It fails with a conflict if the object
    /// has changed since it was inspected. `false` says that a deleted object has yet to go, or is back.
    pub async fn correct(&self, Drifted { wanted, live, fields: all }: &Drifted, fields: &[&Field]) -> Result<bool> {
        let (id, collection) = (wanted.id(), self.collection(&wanted.id()).await?);
        let Some(live) = live else { return self.recreate(wanted).await };
        let put_back = async |fields: &[&Field]| {
            let next = drift::repaired(wanted, live, fields.iter().copied());
            let patch = rewrite(live, &next, Some(live.resource_version()));
            self.client.patch(&collection, &id.name, &patch, false).await.map(drop)
        };
        let added = Vec::from_iter(all.iter().filter(|field| field.wanted.is_none()));
        let reply = match put_back(fields).await {
            // Someone has replaced it, and it cannot be changed.
            Err(error) if error.code == 422 && config::is_copy(wanted) => {
                self.delete(live, false).await?;
                return self.recreate(wanted).await;
            }
            // What was added has taken the place of what was removed, as a port with the same name does.
            Err(error) if error.code == 422 && !added.is_empty() => put_back(&[fields, &added].concat()).await,
            reply => reply,
        };
        reply.map(|()| true).map_err(|error| self.explain(error, &collection, id))
    }

    async fn recreate(&self, wanted: &Object) -> Result<bool> {
        let (mut object, collection) = (wanted.clone(), self.collection(&wanted.id()).await?);
        if self.get(&object.id()).await?.is_some() {
            return Ok(false);
        }
        if let Some(release) = &self.helm_name {
            adopt::mark_for_helm(&mut object, release, &self.key.namespace);
        }
        self.apply_one(&Item { live: None, ..Item::of_live(object, collection) }).await.map(|_| true)
    }
}
