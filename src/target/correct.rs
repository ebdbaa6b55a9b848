//! Puts back what has drifted.

use super::inspect::rewrite;
use super::{Drifted, Item, Target};
use crate::error::Result;
use crate::workload::fields::Field;
use crate::workload::{Object, adopt, config, drift};

/// How many added fields may get a dry run each.
const MAX_RIVALS: usize = 20;

impl Target {
    /// Makes a deleted object again, or puts these fields of an edited one back, and gives the added fields that had to
    /// go for that. It fails with a conflict if the object has changed since it was inspected. `None` says that a deleted
    /// object has yet to go, or is back.
    pub async fn correct<'a>(&self, drifted: &'a Drifted, fields: &[&'a Field]) -> Result<Option<Vec<&'a Field>>> {
        let Drifted { wanted, live, fields: all } = drifted;
        let (id, collection) = (wanted.id(), self.collection(&wanted.id()).await?);
        let Some(live) = live else { return Ok(self.recreate(wanted).await?.then(Vec::new)) };
        let put_back = async |removed: &[&Field], is_dry_run: bool| {
            let next = drift::repaired(wanted, live, fields.iter().chain(removed).copied());
            let patch = rewrite(live, &next, Some(live.resource_version()));
            self.client.patch(&collection, &id.name, &patch, is_dry_run).await.map(drop)
        };
        let is_rival =
            |own: &&Field| own.wanted.is_none() && fields.iter().any(|field| field.path.is_beside(&own.path));
        let mut rivals = Vec::from_iter(all.iter().filter(is_rival));
        let reply = match put_back(&[], false).await {
            // Someone has replaced it, and it cannot be changed.
            Err(error) if error.code == 422 && config::is_copy(wanted) => {
                self.delete(live, false).await?;
                return Ok(self.recreate(wanted).await?.then(Vec::new));
            }
            // What was added has taken the place of what was removed, as a port with the same name does.
            Err(error) if error.code == 422 && (1..=MAX_RIVALS).contains(&rivals.len()) => {
                for position in (0..rivals.len()).rev() {
                    let spared = rivals.remove(position);
                    match put_back(&rivals, true).await {
                        Err(error) if error.code == 422 => rivals.insert(position, spared),
                        reply => reply.map_err(|error| self.explain(error, &collection, &id))?,
                    }
                }
                put_back(&rivals, false).await.map(|()| rivals)
            }
            reply => reply.map(|()| Vec::new()),
        };
        reply.map(Some).map_err(|error| self.explain(error, &collection, id))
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
