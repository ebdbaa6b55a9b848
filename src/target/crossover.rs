//! Moves a Service from one template's pods to another's while a workload rolls.

use super::Target;
use crate::api::Metadata;
use crate::error::Result;
use crate::workload::track::{POD_LABELS, REVISION_HASH, SELECTS, TEMPLATE_HASH};
use crate::workload::{Object, canary, health, pods, selectors, services};

impl Target {
    /// Applies `service` once as many of the new pods among `objects` serve as old ones do, or if `is_due`.
    /// It then selects them alone, since the old ones may listen on another port. Says if that is done.
    pub async fn cross(&mut self, service: &Object, objects: &[Object], is_due: bool) -> Result<bool> {
        let (id, mut new) = (service.id(), Vec::new());
        let is_behind = |own: &&Object| {
            own.id().is_workload()
                && own.id().namespace == id.namespace
                && services::selects(service, own.at(POD_LABELS))
        };
        for workload in objects.iter().filter(is_behind) {
            let Some(live) = self.follow(workload, 1).await?.filter(health::is_observed) else { continue };
            let Some(owner) = self.newest_owner(&live).await? else { continue };
            new.extend(
                self.pods_of(&live).await?.into_iter().filter(|pod| pods::is_new(pod, &owner) && pods::is_serving(pod)),
            );
        }
        if new.is_empty() && !is_due {
            return Ok(false);
        }
        let Some(mut item) = self.read_live(vec![service.clone()], false).await?.pop() else { return Ok(true) };
        if let Some(live) = item.live.as_ref().filter(|_| !is_due) {
            let selected = self.pods(&id.namespace, selectors::selector_of(live.at(SELECTS))).await?;
            if selected.iter().filter(|pod| pods::is_serving(pod) && !canary::is_candidate(&pods::labels(pod))).count()
                > new.len()
            {
                return Ok(false);
            }
        }
        let common = |key: &'static str| {
            let value = new.first()?.label(key)?;
            new.iter().all(|pod| pod.label(key) == Some(value)).then(|| (key, value.to_owned()))
        };
        item.live = item.live.as_ref().map(services::widened);
        if let Some(label) =
            [TEMPLATE_HASH, REVISION_HASH].into_iter().find_map(common).filter(|_| !services::is_headless(service))
        {
            item.object = services::narrowed(service, label);
        } else {
            self.rewrite(&id, services::widened).await?;
            item.live = self.get(&id).await?;
        }
        self.apply_one(&item).await.map(|_| true)
    }

    /// Keeps a Service that is narrowed to the stable pods' template on them when someone restarts them.
    pub async fn follow_stable_pods(&mut self, service: &mut Object) -> Result<()> {
        if !services::is_narrowed_by_template(service) {
            return Ok(());
        }
        let (id, selector) = (service.id(), selectors::selector_of(self.as_written(service).at(SELECTS)));
        let all = self.pods(&id.namespace, selector).await?;
        let stable = Vec::from_iter(all.iter().filter(|pod| !canary::is_candidate(&pods::labels(pod))));
        let Some(label) = services::successor(service, &stable) else { return Ok(()) };
        let moved = |live: &Object| {
            let selects_template =
                services::is_narrowed_by_template(live) && !live.at(SELECTS)[TEMPLATE_HASH].is_null();
            if selects_template { services::narrowed(live, label.clone()) } else { live.clone() }
        };
        self.rewrite(&id, moved).await?;
        *service = services::narrowed(service, label);
        // The write has ended the watches.
        Box::pin(self.follow_stable_pods(service)).await
    }
}
