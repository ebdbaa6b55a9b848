//! One look at a deployment target that no run is changing: is it as Reins left it, and is it healthy?

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use kube::api::Patch;

use super::{StoredHistory, TargetReader};
use crate::api::labels;
use crate::client::{Collection, PatchRequest};
use crate::error::{ApiError, Failure, Result, bail};
use crate::workload::conditions::Health;
use crate::workload::fields::{self, Field};
use crate::workload::history::History;
use crate::workload::{Object, ObjectId, adopt, at_rest, drift, images, job, live, pods, selectors, snapshot};

/// The current revision, as Reins has left it.
pub struct Expected {
    pub revision: u64,
    pub objects: Vec<Object>,
    /// The secret values that have been written here.
    pub masked: Vec<String>,
    overwritten: Option<String>,
    standing: Option<&'static str>,
    modified: Option<String>,
    /// Those of the revision itself, whatever steps have made of it.
    images: BTreeSet<String>,
    hidden_digests: BTreeMap<String, String>,
    inherited: Vec<(ObjectId, fields::Path)>,
    /// The field managers that have written nothing but this.
    trusted: Vec<&'static str>,
}

/// An object that is not as Reins left it.
pub struct Drifted {
    pub wanted: Object,
    /// `None` if it is deleted.
    pub live: Option<Object>,
    pub fields: Vec<Field>,
}

pub struct Inspection {
    pub revision: u64,
    pub drifted: Vec<Drifted>,
    /// Says that other manifests have been deployed over the revision, and what to do.
    pub overwritten: Option<String>,
    /// The part of a rollout that a finished run has left standing, such as "a canary".
    pub standing: Option<&'static str>,
    /// Says how Reins's own steps have made the target something other than its revision.
    pub modified: Option<String>,
    /// The images of all live objects, if one of them is not in the revision.
    pub images: Vec<String>,
    /// The revision's, which its record lacks.
    pub hidden_digests: BTreeMap<String, String>,
    /// The worst of the objects' health. `Progressing` is no fault, unless it lasts.
    pub health: Health,
}

fn standing(history: &History) -> Option<&'static str> {
    let is_shifted = !history.traffic.shifted.is_empty() || !history.traffic.narrowed.is_empty();
    let parts = [
        (history.has_canary(), "a canary"),
        (history.staged.is_some(), "a staged color"),
        (is_shifted, "a traffic shift"),
    ];
    parts.into_iter().find(|(stands, _)| *stands).map(|(_, part)| part)
}

fn images_of(object: &mut Object) -> Vec<String> {
    images::of_containers(&mut object.0).into_iter().map(|image| image.clone()).collect()
}

/// The patch that makes `live` into `next`. With a `version`, it fails if someone has written since.
pub(super) fn rewrite(live: &Object, next: &Object, version: Option<&str>) -> PatchRequest {
    let section = |names: &Vec<&str>| {
        let path = fields::Path::of(names);
        (path.get(next) != path.get(live)).then(|| snapshot::add(names, path.get(next).cloned().unwrap_or_default()))
    };
    let version = version.map(|version| snapshot::add(&["metadata", "resourceVersion"], version.into()));
    let operations =
        version.into_iter().chain(Vec::from_iter(fields::sections([live, next]).iter().filter_map(section)));
    Patch::Json(json_patch::Patch(operations.collect())).into()
}

impl TargetReader {
    pub async fn expected(&mut self) -> Result<Expected> {
        let StoredHistory { history, .. } = &self.stored_history().await?;
        let Some(current) = history.current() else {
            bail!(
                Reason::HistoryLost,
                "the target's history has no revision that is live; deploy again with a new run"
            );
        };
        let manifests = self.load(&current.manifests).await?;
        let mut objects = manifests.objects;
        // A staged color has brought its version of what both colors share.
        if let Some(staged) = &history.staged {
            let mut newer =
                BTreeMap::from_iter(self.load(&staged.manifests).await?.objects.into_iter().map(|own| (own.id(), own)));
            newer.retain(|id, _| !staged.late.contains(id) && !staged.sides.is_front(id));
            objects = objects.into_iter().map(|object| newer.remove(&object.id()).unwrap_or(object)).collect();
        }
        // A Job has done its work, and may go.
        let lasting = objects.into_iter().filter(|object| !job::runs_to_its_end(object)).map(drift::as_stored);
        let (mut objects, mut modified) = (Vec::new(), standing(history).map(|part| format!("{part} is still there")));
        let mut images = BTreeSet::new();
        for mut object in lasting {
            images.extend(images_of(&mut object));
            let amended = history.amendments.apply(object.clone());
            modified = modified.or_else(|| drift::modification(object, amended.clone(), &history.amendments.later_run));
            objects.extend(amended);
        }
        let (revision, mut trusted, mut overwritten) = (current.number, vec![adopt::MANAGER], None);
        if let Some(run) = history.overwritten_by() {
            trusted.clear();
            overwritten =
                Some(format!("run {run} has applied other manifests, and was not undone; deploy again, or roll back"));
        } else if let Some(helm) = &current.helm {
            let (last, name) = (self.helm_standing(&helm.name).await?.last, &helm.name);
            if last > helm.number.max(history.amendments.helm) {
                overwritten =
                    Some(format!("someone has made revision {last} of the Helm release {name}; deploy again"));
            } else {
                trusted.push("helm");
            }
        }
        self.helm_name = current.helm.as_ref().map(|helm| helm.name.clone());
        let masked = [manifests.masked, history.masked.clone()].concat();
        let (standing, inherited) = (standing(history), history.amendments.inherited.clone());
        let hidden_digests = current.hidden_digests.clone();
        Ok(Expected {
            revision,
            objects,
            masked,
            overwritten,
            standing,
            modified,
            images,
            hidden_digests,
            inherited,
            trusted,
        })
    }

    /// Where an object is to be watched. `None` if the cluster no longer has its kind.
    pub async fn collection_of(&self, id: &ObjectId) -> Result<Option<Collection>> {
        if self.serves(id).await? { self.collection(id).await.map(Some) } else { Ok(None) }
    }

    pub fn explain_watch(&self, error: ApiError, collection: &Collection) -> Failure {
        match error.denied_verb() {
            Some("list" | "watch") => {
                self.account.denied(&["list", "watch"].map(|verb| super::account::Need::new(verb, collection)))
            }
            _ => self.explain(error, collection, format!("the watch of {}", collection.plural)),
        }
    }

    /// It makes one call at a time, and a dry run only for an object that looks edited.
    pub async fn inspect(&self, expected: Expected) -> Result<Inspection> {
        let Expected {
            revision,
            objects,
            overwritten,
            standing,
            modified,
            images,
            hidden_digests,
            inherited,
            trusted,
            ..
        } = expected;
        let (mut drifted, mut health, mut live_images) = (Vec::new(), Health::Steady, BTreeSet::new());
        let mut listed = self.list_own(&objects).await;
        for wanted in objects {
            let id = wanted.id();
            let live = if listed.contains_key(&id) { listed.remove(&id) } else { self.get_if_served(&id).await? };
            if live.as_ref().is_some_and(|live| self.is_taken_over(live)) {
                continue;
            }
            let mut live = live.filter(|live| !live.is_deleted());
            live_images.extend(live.iter_mut().flat_map(images_of));
            let own = match &live {
                _ if !self.awaits(&wanted) => Health::Steady,
                Some(live) => self.health_at_rest(&wanted, live).await?,
                None if id.has_pods() && wanted.given_replicas() != Some(0) => {
                    Health::Failed("it is deleted".to_owned())
                }
                None => Health::Steady,
            };
            health = match (health, own) {
                (Health::Steady | Health::Progressing(_), Health::Failed(why)) => {
                    Health::Failed(format!("{id}: {why}"))
                }
                (Health::Steady, Health::Progressing(why)) => Health::Progressing(format!("{id}: {why}")),
                (worst, _) => worst,
            };
            let fields = match &live {
                Some(live) => self.drifted_fields(&wanted, live, &trusted, &inherited).await?,
                None => Vec::new(),
            };
            if live.is_none() || !fields.is_empty() {
                drifted.push(Drifted { wanted, live, fields });
            }
        }
        let images = if live_images.is_subset(&images) { Vec::new() } else { Vec::from_iter(live_images) };
        Ok(Inspection { revision, drifted, overwritten, standing, modified, images, hidden_digests, health })
    }

    /// Its CRD may have been deleted since the kind was discovered.
    pub async fn get_if_served(&self, id: &ObjectId) -> Result<Option<Object>> {
        match self.get(id).await {
            Err(failure)
                if failure.api_error().is_some_and(ApiError::is_unknown_kind) && !self.still_serves(id).await? =>
            {
                Ok(None)
            }
            found => found,
        }
    }

    /// The last deployment target to apply a shared object owns it, and answers for it.
    fn is_taken_over(&self, live: &Object) -> bool {
        let is_in_other_release =
            self.helm_name.is_some() && live.annotation(adopt::HELM_OWNER).is_some() && !self.is_in_helm(live);
        let is_anothers = live.label(labels::RELEASE).is_some() && !self.owns(live) && !self.is_in_helm(live);
        is_in_other_release && !drift::is_marked_by_hand(live, "annotations", adopt::HELM_OWNER)
            || is_anothers && !drift::is_marked_by_hand(live, "labels", labels::RELEASE)
    }

    async fn drifted_fields(
        &self,
        wanted: &Object,
        live: &Object,
        trusted: &[&str],
        inherited: &[(ObjectId, fields::Path)],
    ) -> Result<Vec<Field>> {
        let mut fields = drift::suspects(wanted, live, trusted);
        let inherited = Vec::from_iter(inherited.iter().filter(|(id, _)| *id == wanted.id()).map(|(_, path)| path));
        let untrusted = || [drift::suspects(wanted, live, &[]), drift::patched_in(wanted, live)].concat();
        for field in if inherited.is_empty() { Vec::new() } else { untrusted() } {
            if inherited.contains(&&field.path) && fields.iter().all(|known| known.path != field.path) {
                fields.push(Field { managers: Vec::new(), ..field });
            }
        }
        let is_count = |field: &Field| field.path == drift::replicas();
        if fields.iter().any(is_count) && self.is_autoscaled(live).await? {
            fields.retain(|field| !is_count(field));
        }
        if fields.is_empty() {
            return Ok(fields);
        }
        // If putting a field back would change nothing, it differs only in its spelling, by a default or by admission.
        let collection = self.collection(&live.id()).await?;
        let patch = rewrite(live, &drift::repaired(wanted, live, &fields), None);
        // The server stores no `false` or `0` in some fields, and Helm then leaves no sign that it sent one.
        let may_be_dropped = |field: &Field| {
            field.live.is_none() && field.wanted.as_ref().is_some_and(|value| *value == false || *value == 0)
        };
        match self.client.patch(&collection, live.name(), &patch, true).await {
            Ok(result) => fields.retain(|field| field.path.get(&result) != field.live.as_ref()),
            Err(error) if error.is_transient() && fields.iter().all(|field| field.managers.is_empty()) => {
                return Err(self.explain(error, &collection, live.id()));
            }
            Err(_) => fields.retain(|field| self.helm_name.is_none() || !may_be_dropped(field)),
        }
        Ok(fields)
    }

    /// Whether an autoscaler may have set its count. A plain one neither scales to zero nor lifts a workload from there.
    async fn is_autoscaled(&self, workload: &Object) -> Result<bool> {
        let id = workload.id();
        let may_empty = |one: &Object| *one.at("/spec/minReplicas") == 0 || !one.owners().is_empty();
        let has_set = |one: &Object| live::scales(one, &id) && (workload.replicas() > 0 || may_empty(one));
        Ok(!self.find(live::AUTOSCALERS, &id.namespace, has_set).await?.is_empty())
    }

    async fn health_at_rest(&self, wanted: &Object, live: &Object) -> Result<Health> {
        let (id, own) = (live.id(), self.health(live));
        if !id.has_pods() || self.health_checks.covers(&id) {
            return Ok(own);
        }
        if live.given_replicas() == Some(0) {
            let is_meant = wanted.given_replicas() == Some(0) || self.is_autoscaled(live).await?;
            return Ok(if is_meant { Health::Steady } else { Health::Failed("it is scaled to zero".to_owned()) });
        }
        let mut all = self.running_pods(&id.namespace, &selectors::selector(live)).await?;
        all.retain(|pod| pods::belongs_to(pod, live));
        // A container may have printed any secret there, and no run is at work that would know it.
        all.iter_mut().flat_map(pods::exit_messages).for_each(String::clear);
        Ok(at_rest::judge(own, live, &all, Timestamp::now()))
    }

    /// Notes in `history` that these objects of the current revision are as an undo has left them.
    pub async fn note_undo(&self, history: &mut History, ids: Option<&BTreeSet<ObjectId>>) -> Result<()> {
        let Some(current) = history.current().cloned() else { return Ok(()) };
        let objects = self.load(&current.manifests).await?.objects.into_iter();
        let objects = Vec::from_iter(objects.filter(|object| ids.is_none_or(|ids| ids.contains(&object.id()))));
        for group in objects.chunks(super::AT_ONCE) {
            let reads = Vec::from_iter(group.iter().map(async |object| self.get_if_served(&object.id()).await));
            for (object, live) in group.iter().zip(futures::future::join_all(reads).await) {
                live?.inspect(|live| history.amendments.note_undo(drift::as_stored(object.clone()), live));
            }
        }
        if let Some(helm) = current.helm.filter(|_| ids.is_none()) {
            history.amendments.helm = self.helm_standing(&helm.name).await?.last;
        }
        Ok(())
    }
}
