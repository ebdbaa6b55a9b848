//! Applies stored objects and waits until they are steady. Deploying and rolling back are both this.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::change::{self, stored_objects};
use super::connection::{DeployContext, ReadContext};
use super::exposure::Exposure;
use super::state::{Applied, State};
use super::{
    Progress, Waiting, canary_return, capacity, colors, handover, helm_release, hooks, ready, remember, traffic,
};
use crate::api::{Blob, Reason, Time, labels};
use crate::error::Result;
use crate::target::{self, Item};
use crate::workload::handover::Handover;
use crate::workload::{self, Object, ObjectId, Packable, adopt, config, in_place, job, services};

/// How many workloads and objects a saved state names, which bounds the size of a status.
const MAX_NAMED: usize = 20;
/// What is steady this soon after the apply spares a write of the status.
const SAVE_DELAY: SignedDuration = SignedDuration::from_millis(600);
const RETRY_DELAY: SignedDuration = SignedDuration::from_secs(2);

impl State {
    pub fn of(manifests: Vec<Blob>) -> Self {
        Self { manifests: Some(manifests), ..Self::default() }
    }
}

/// What a rollout remembers between polls. After a restart it reads it all again.
#[derive(Default)]
pub struct Rollout {
    restores: bool,
    objects: Option<Packable<Vec<Object>>>,
    /// Just read by the check, which spares reading them again.
    items: Option<Vec<Item>>,
    /// Whether narrowed Services must first let these objects' pods in.
    pub admits: bool,
    /// Stored objects that are not to be applied.
    pub skipped: BTreeSet<ObjectId>,
    has_copies: bool,
    /// The Services that have crossed over to the new pods.
    crossed: BTreeSet<ObjectId>,
    is_sized: bool,
    /// The Deployments that a canary has taken room from.
    replaced: Option<Vec<ObjectId>>,
    steady: bool,
    /// What has been applied, and when that is to be saved.
    unsaved: Option<(Applied, Timestamp)>,
    saves_late: bool,
    /// Whether the step writes nothing between reading the live objects and applying them.
    writes_only_here: bool,
    hooks: hooks::Hooks,
    exposure: Exposure,
}

impl Rollout {
    pub fn restoring() -> Self {
        Self { restores: true, ..Self::default() }
    }

    /// Of these objects, in place of the stored ones.
    pub fn of(objects: Vec<Object>) -> Self {
        Self { objects: Some(objects.into()), ..Self::default() }
    }

    pub fn begin(&mut self, mut state: State, items: Option<Vec<Item>>) -> Progress<State> {
        let items = items.map(|all| Vec::from_iter(all.into_iter().filter(|item| !in_place::is_marked(&item.object))));
        state.late =
            items.as_deref().filter(|_| !self.restores).map(|items| still_mounted(items, None)).unwrap_or_default();
        self.objects = items.as_ref().map(|items| Vec::from_iter(items.iter().map(|item| item.object.clone())).into());
        // What is live may change while hooks run.
        self.items = items.filter(|_| state.hooks_before.is_none());
        Progress::Save(state)
    }

    pub fn objects(&self) -> &[Object] {
        self.objects.as_ref().map_or(&[], |objects| objects.get())
    }

    /// For a long wait.
    pub fn pack(&mut self) {
        self.objects.iter_mut().for_each(Packable::pack);
    }

    /// As [`Self::poll`], for a full deployment that takes the place of a canary or a staged color.
    pub async fn replace(&mut self, cx: &mut DeployContext, state: &State) -> Waiting<State> {
        if state.applied.is_none() && !self.admits && self.unsaved.is_none() {
            let history = change::load_history(cx).await?;
            if !history.borrowed.is_empty() {
                self.items = None;
                canary_return::restore_sizes(cx, &history).await?;
            }
            if history.staged.is_some() || !history.traffic.narrowed.is_empty() {
                self.items = None;
                ready!(colors::drop_staged(cx).await?);
                self.admits = true;
            }
        }
        self.writes_only_here = !self.admits;
        // Only then does a restart that applies it all again do no harm.
        self.saves_late = !self.restores
            && !self.admits
            && *state == State { manifests: state.manifests.clone(), ..State::default() };
        self.poll(cx, state).await
    }

    /// `None` once everything is applied and steady, and the hooks have run.
    pub async fn poll(&mut self, cx: &mut DeployContext, state: &State) -> Waiting<State> {
        if state.helm.as_ref().is_some_and(|task| !task.follows_rollout())
            && let Some(progress) = Box::pin(helm_release::perform(cx, state)).await?
        {
            return Ok(Some(progress));
        }
        if state.hooks_before.is_some() {
            self.apply_copies(cx, state).await?;
        }
        ready!(self.hooks.poll(cx, state, hooks::Time::Before).await?);
        ready!(self.roll_out(cx, state).await?);
        if let Some(objects) = self.objects.as_ref().filter(|_| !self.restores)
            && let Some(progress) = Box::pin(self.exposure.poll(cx, objects.get())).await?
        {
            return Ok(Some(progress));
        }
        let Some(progress) = Box::pin(helm_release::perform(cx, state)).await? else {
            return self.hooks.poll(cx, state, hooks::Time::After).await;
        };
        if matches!(&progress, Progress::Save(next) if next.manifests != state.manifests) {
            self.objects = None;
            self.steady = false;
        }
        Ok(Some(progress))
    }

    /// Hooks read the new configuration from its copies, which no old pod uses.
    async fn apply_copies(&mut self, cx: &mut DeployContext, state: &State) -> Result<()> {
        if !self.has_copies && !self.restores {
            self.load(cx, state).await?;
            cx.target().await?.apply_all(self.those(config::is_copy)).await?;
        }
        self.has_copies = true;
        Ok(())
    }

    pub async fn stop(cx: &mut DeployContext, state: &State) -> Result<()> {
        helm_release::stop(cx, state).await?;
        hooks::stop(cx, state).await
    }

    async fn roll_out(&mut self, cx: &mut DeployContext, state: &State) -> Waiting<State> {
        if self.steady {
            return Ok(None);
        }
        self.load(cx, state).await?;
        let Some(applied) = &state.applied else { return self.apply_and_look(cx, state).await };
        if applied.handover.switched.is_none() && !self.is_sized {
            for service in self.those(|object| applied.handover.is_front(object) && services::is_service(object)) {
                capacity::size_incoming(cx, &service, self.objects()).await?;
            }
            self.is_sized = true;
        }
        let replaced = remember(&mut self.replaced, canary_return::replaced(cx)).await?;
        ready!(canary_return::make_room(cx, replaced).await?);
        let Some(switched) = applied.handover.switched else { return self.switch(cx, state, applied).await };
        ready!(handover::finish(cx, &applied.handover, self.objects(), switched, self.restores).await?);
        ready!(capacity::free_autoscalers(cx).await?);
        cx.target().await?.forget();
        self.steady = true;
        Ok(None)
    }

    /// Waits for the pods, and then applies the Services that were held back.
    async fn switch(&mut self, cx: &mut DeployContext, state: &State, applied: &Applied) -> Waiting<State> {
        let waiting = self.await_pods(cx, state, applied).await?;
        let front = self.those(|object| applied.handover.is_front(object) && services::is_service(object));
        for service in front.iter().filter(|_| waiting.is_none() && !self.restores) {
            handover::check_endpoints(cx, service, self.objects()).await?;
        }
        let (crossing, held): (Vec<_>, Vec<_>) = front.into_iter().partition(|own| applied.handover.is_crossing(own));
        for service in &crossing {
            if !self.crossed.contains(&service.id())
                && cx.target().await?.cross(service, self.objects(), waiting.is_none()).await?
            {
                if self.crossed.len() + 1 == crossing.len() {
                    handover::release_old_pods(cx.target().await?, &crossing, self.objects()).await?;
                }
                self.crossed.insert(service.id());
                return Ok(Some(Progress::wait(format!("{} leads to the new pods", service.id()), Timestamp::now())));
            }
        }
        if waiting.is_some() {
            return Ok(waiting);
        }
        if !applied.handover.is_needed() {
            cx.target().await?.forget();
            self.steady = true;
            return Ok(None);
        }
        traffic::switch(cx, held).await?;
        let mut applied = applied.clone();
        applied.handover.switched = Some(Timestamp::now());
        Ok(Some(Progress::Save(State { applied: Some(applied), ..state.clone() })))
    }

    /// `None` if all is steady within a moment.
    async fn apply_and_look(&mut self, cx: &mut DeployContext, state: &State) -> Waiting<State> {
        if self.unsaved.is_none() {
            let applied = match self.apply(cx, &state.late).await? {
                Ok(applied) => applied,
                Err(message) => {
                    return Ok(Some(Progress::wait(message, Time::after(Timestamp::now(), RETRY_DELAY))));
                }
            };
            self.unsaved = Some((applied, Time::after(Timestamp::now(), SAVE_DELAY)));
            cx.target().await?.forget();
        }
        let Some((applied, due)) = self.unsaved.clone() else { return Ok(None) };
        if !self.saves_late || applied.handover.is_needed() || Timestamp::now() >= due {
            self.unsaved = None;
            return Ok(Some(Progress::Save(State { applied: Some(applied), ..state.clone() })));
        }
        let progress = self.await_pods(cx, state, &applied).await?;
        self.steady = progress.is_none();
        if self.steady {
            cx.target().await?.forget();
        }
        Ok(progress.map(|wait| wait.no_later_than(due)))
    }

    /// `None` once the pods are ready, and have the configuration that old pods had kept back.
    async fn await_pods(&self, cx: &mut DeployContext, state: &State, applied: &Applied) -> Waiting<State> {
        let target = cx.target().await?;
        let awaited =
            self.those(|object| (target.awaits(object) || object.id().is_crd()) && !applied.handover.holds(object));
        let (objects, marks) = (&awaited, &applied.image_marks);
        let rollout = target::Rollout { objects, marks, restores: self.restores };
        if let Some(unsteady) = target.unsteady(&rollout, Timestamp::now()).await? {
            return Ok(Some(Progress::wait(unsteady.message, unsteady.check_at)));
        }
        let late = state.late.iter().filter_map(|position| self.objects().get(*position).cloned()).collect();
        target.apply_all(late).await.map(|()| None)
    }

    fn those(&self, is_wanted: impl Fn(&Object) -> bool) -> Vec<Object> {
        self.objects().iter().filter(|object| is_wanted(object)).cloned().collect()
    }

    async fn load(&mut self, cx: &mut DeployContext, state: &State) -> Result<()> {
        if self.objects.is_some() {
            return Ok(());
        }
        let mut objects = Vec::new();
        for blob in state.manifests.iter().flatten() {
            objects.extend(stored_objects(cx, blob).await?);
        }
        let mut seen = BTreeSet::new();
        objects.reverse();
        objects.retain(|object| seen.insert(object.id()) && !self.skipped.contains(&object.id()));
        objects.reverse();
        objects.retain(|object| !in_place::is_marked(object));
        workload::sort_for_apply(&mut objects);
        if let Some(task) = state.helm.as_ref().filter(|task| task.follows_rollout()) {
            let is_helms = |object: &&mut Object| !object.is_snapshot() && object.label(labels::RELEASE).is_none();
            for object in objects.iter_mut().filter(is_helms) {
                adopt::mark_for_helm(object, &task.name, &cx.stage_status().namespace);
            }
        }
        if self.restores {
            objects = restorable(cx, objects, false).await?.into_iter().map(|item| item.object).collect();
        }
        self.objects = Some(objects.into());
        Ok(())
    }

    /// The inner error says which object must wait for a webhook among the manifests. All others are applied.
    async fn apply(&mut self, cx: &mut DeployContext, late: &[usize]) -> Result<Result<Applied, String>> {
        let (stage_start, target) = (cx.stage_status().start_time.unwrap_or_default(), cx.target().await?);
        let mut items = match self.items.take() {
            Some(items) => items,
            None => target.read_scalable(self.objects().to_vec()).await?,
        };
        for item in &mut items {
            if let Some(spent) = item.live.take_if(|live| job::is_to_run_again(live, stage_start)) {
                target.delete(&spent, false).await?;
            }
        }
        let pairs = Vec::from_iter(items.iter().map(|item| (&item.object, item.live.as_ref())));
        let handover = Handover::plan(&pairs, &target.owner());
        if self.admits {
            traffic::admit(cx, self.objects(), &handover).await?;
            // A Service that was read narrowed would be applied so.
            for item in items.iter_mut().filter(|item| services::is_service(&item.object)) {
                item.live = cx.target().await?.get(&item.id()).await?;
            }
        }
        handover::keep_out(cx, &handover, &items).await?;
        handover::hold_old_pods(&handover, &mut items);
        let (target, mut image_marks, mut refused) = (cx.target().await?, Vec::new(), None);
        let is_due = |(position, item): &(usize, &Item)| !late.contains(position) && !handover.holds(&item.object);
        for (_, item) in items.iter().enumerate().filter(is_due) {
            let outcome = match item.unchanged().filter(|_| self.writes_only_here && !handover.is_needed()) {
                Some(live) => Ok(live.clone()),
                None => target.apply_one(item).await,
            };
            match outcome {
                Ok(applied) if item.object.is_awaited() => image_marks.extend(target::mark(&applied)),
                Ok(_) => {}
                // A rollback restores all that it can.
                Err(failure) if self.restores => refused = refused.or(Some(failure)),
                Err(failure) if failure.api_error().is_some_and(|error| target::waits_for_webhook(&items, error)) => {
                    refused = refused.or(Some(failure))
                }
                // The server may not use the new schema of the manifests' own CRD yet.
                Err(failure) if failure.cause.reason == Reason::InvalidManifest && target.defines(&item.id()) => {
                    return Err(failure.transient());
                }
                Err(failure) => return Err(failure),
            }
        }
        image_marks.truncate(MAX_NAMED);
        match refused {
            None => Ok(Ok(Applied { image_marks, handover })),
            Some(failure) if self.restores => Err(failure),
            Some(failure) => Ok(Err(failure.cause.message)),
        }
    }
}

/// What going back can apply. It must not run a Job again, cannot take back a volume's size or a CRD's stored versions,
/// and leaves alone what another deployment target has taken over or the cluster no longer serves.
pub async fn restorable(cx: &mut ReadContext, objects: Vec<Object>, rights_unchecked: bool) -> Result<Vec<Item>> {
    let (target, mut kept, mut served) = (cx.reader().await?, Vec::new(), BTreeMap::new());
    for object in objects.into_iter().filter(|object| !job::runs_to_its_end(object)) {
        let id = object.id();
        let is_served = match served.entry((id.api_version.clone(), id.kind.clone())) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(slot) => *slot.insert(target.still_serves(&id).await?),
        };
        if is_served && !id.is("", "PersistentVolumeClaim") && !id.is_crd() {
            kept.push(object);
        }
    }
    let mut items = target.read_live(kept, rights_unchecked).await?;
    items.retain(|item| !target.is_anothers(item) || target.is_overwritten_by_helm(item));
    Ok(items)
}

/// Originals that adopted pods use directly. Changing them first would reach the old version.
pub fn still_mounted(items: &[Item], serving: Option<&Object>) -> Vec<usize> {
    let original =
        |item: &Item| Some(ObjectId { name: item.object.annotation(labels::COPY_OF)?.to_owned(), ..item.id() });
    let copied: BTreeSet<ObjectId> = items.iter().filter_map(original).collect();
    let mounted: BTreeSet<ObjectId> =
        items.iter().filter_map(|item| item.live.as_ref()).chain(serving).flat_map(config::used_by).collect();
    let is_late = |item: &Item| item.live.is_some() && copied.contains(&item.id()) && mounted.contains(&item.id());
    (0..items.len()).filter(|position| is_late(&items[*position])).take(MAX_NAMED).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_saved_state_of_a_run_in_flight_opens_whole() {
        let status: serde_json::Value = include_str!("../client/golden/status-1.json").parse().unwrap();
        let saved = &status["stages"][1]["steps"][0]["state"];
        let state: State = crate::api::decode("", saved).unwrap();
        assert!(state.applied.is_some() && crate::api::encode(&state) == *saved);
    }
}
