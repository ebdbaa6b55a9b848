//! Which pods run the new version, and which the old.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;

use super::TargetReader;
use crate::api::{Blob, Metadata, labels};
use crate::client::Collection;
use crate::error::Result;
use crate::workload::canary::{self, BASELINE, CANARY};
use crate::workload::color::Sides;
use crate::workload::track::{POD_LABELS, SELECTOR, SELECTS};
use crate::workload::{Object, ObjectId, in_place, pods, route, selectors};

#[derive(Default)]
pub struct Versions {
    pub new: Vec<Pod>,
    pub old: Vec<Pod>,
}

impl TargetReader {
    /// Without a canary, all the deployed pods are new. They never stand in for a canary that is missing.
    pub async fn versions(
        &mut self,
        release_name: &str,
        manifests: Option<&Blob>,
        expects_canary: bool,
    ) -> Result<Versions> {
        let deployments = Collection::of::<Deployment>(&self.key.namespace);
        let own = self.look(&deployments, self.own_objects()).await?;
        let [canaries, baselines] = [CANARY, BASELINE]
            .map(|track| Vec::from_iter(own.values().filter(|live| canary::is_on_track(live, track)).cloned()));
        let mut versions = Versions::default();
        let borrowed = self.stored_history().await?.history.borrowed;
        for id in borrowed.iter().filter(|id| in_place::is_for(id)) {
            let Some((live, all)) = self.with_pods(id).await?.filter(|(live, _)| !in_place::is_recalled(live)) else {
                continue;
            };
            if in_place::of(&live).is_none() {
                // Its promotion is under way, unless someone has taken its canary away.
                let is_promoted = |pod: &Pod| !expects_canary && is_running(pod) && pods::is_new(pod, &live);
                versions.new.extend(all.into_iter().filter(is_promoted));
                continue;
            }
            let new = in_place::canary_pods(&live, all.clone());
            versions.old.extend(all.into_iter().filter(|pod| is_running(pod) && !new.contains(pod)));
            versions.new.extend(new.into_iter().filter(is_running));
        }
        if canaries.is_empty() && borrowed.is_empty() && !expects_canary {
            let selector = format!("{}={release_name}", labels::RELEASE_NAME);
            versions.new = self.live_pods(selector).await?;
            if let Some(manifests) = manifests {
                let objects = self.load(manifests).await?.objects;
                versions.new.extend(self.unlabeled_pods(&objects).await?);
                versions.new.sort_by(|one, other| one.name().cmp(other.name()));
                versions.new.dedup_by(|one, other| one.name() == other.name());
            }
        }
        for mut canary in canaries {
            // An adopted Deployment's pods have none of our labels yet.
            canary.remove(SELECTOR, labels::TRACK);
            let (all, id) = (self.live_pods(selectors::matching(&canary)).await?, canary.id());
            let of = |wanted: &dyn Fn(&str) -> bool| {
                Vec::from_iter(all.iter().filter(|pod| pods::deployment_of(pod).is_some_and(wanted)).cloned())
            };
            let baseline = of(&|name| baselines.iter().any(|baseline| baseline.name() == name));
            let is_stable = |name: &str| canary::id(&ObjectId { name: name.to_owned(), ..id.clone() }, CANARY) == id;
            versions.old.extend(if baseline.is_empty() { of(&is_stable) } else { baseline });
            versions.new.extend(of(&|name| name == id.name));
        }
        Ok(versions)
    }

    /// The pods of those among a release's `objects` that do not give them its name: Helm's own, and custom workloads.
    async fn unlabeled_pods(&mut self, objects: &[Object]) -> Result<Vec<Pod>> {
        let (mut found, namespace) = (Vec::new(), self.key.namespace.clone());
        let is_unlabeled =
            |own: &&Object| own.at(POD_LABELS).as_object().is_some_and(|own| !own.contains_key(labels::RELEASE_NAME));
        for workload in objects.iter().filter(is_unlabeled).filter(|own| own.id().namespace == namespace) {
            let selector = selectors::matching(workload);
            if !selector.is_empty() {
                found.extend(self.live_pods(selector).await?);
            }
        }
        Ok(found)
    }

    /// The pods of the color that was deployed last, and those behind the primary Service, whatever is shifted.
    pub async fn color_versions(&mut self, sides: &Sides) -> Result<Versions> {
        let mut versions = Versions::default();
        if let Some(new) = self.get(&sides.workload(Some(sides.color))).await? {
            versions.new = self.live_pods(selectors::matching(&new)).await?;
        }
        let primary = self.get(&sides.primary).await?.map(|live| route::restore(&live, &self.owner));
        let selector = primary.map(|primary| selectors::selector_of(primary.at(SELECTS))).unwrap_or_default();
        if !selector.is_empty() {
            versions.old = self.live_pods(selector).await?;
        }
        Ok(versions)
    }

    async fn live_pods(&mut self, selector: String) -> Result<Vec<Pod>> {
        let all = self.pods(&self.key.namespace.clone(), selector).await?;
        Ok(all.into_iter().filter(is_running).collect())
    }
}

fn is_running(pod: &Pod) -> bool {
    !pod.is_deleted() && pods::phase(pod) == "Running"
}
