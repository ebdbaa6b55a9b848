//! What a deployment target has deployed, and what the latest run changed. It is stored in the cluster, and written before each
//! change, so that a rollback needs nothing else.

mod format;
mod way_back;

use std::collections::{BTreeMap, BTreeSet};

use super::color::Sides;
use super::{Object, ObjectId};
use crate::api::{self, Blob, names};
pub use format::*;
pub use way_back::{Link, choose, choose_recorded};

/// The history must fit in one Secret.
const MAX_MASKED_BYTES: usize = 128 * 1024;
const MAX_PROVENANCE_BYTES: usize = 256 * 1024;
const MAX_ROLLED_BACK: usize = 20;

/// A tag that is pinned to a digest is still that tag.
fn version_of(images: &BTreeMap<String, String>) -> String {
    let is_tagged = |name: &&str| name.rsplit('/').next().is_some_and(|last| last.contains(':'));
    let unpinned = images.iter().map(|(key, image)| (key, image.split('@').next().filter(is_tagged).unwrap_or(image)));
    names::short_digest(api::encode(&Vec::from_iter(unpinned)).to_string())
}

impl Change {
    pub fn set_canary_marks(&mut self, marks: Vec<(ObjectId, String)>) {
        self.canary_mark = None;
        self.canary_marks = marks;
    }

    pub fn has_edits(&self) -> bool {
        [&self.edited, &self.created, &self.scaled, &self.lost].iter().any(|set| !set.is_empty())
    }

    /// The objects of which it knows how they were, or that they were not there.
    pub fn recorded(&self) -> BTreeSet<ObjectId> {
        [&self.saved, &self.adopted, &self.edited, &self.added, &self.created].into_iter().flatten().cloned().collect()
    }

    /// What to apply to undo it. Of an object that is there twice, the later counts.
    pub fn to_restore(&self) -> Vec<Blob> {
        self.previous.iter().filter(|_| self.applied.is_some()).chain(&self.snapshots).cloned().collect()
    }
}

impl Revision {
    /// The same again, as a rollback deploys it.
    pub fn restored(&self) -> Self {
        Self { restores: Link::from(self).origin(), ..self.clone() }
    }

    /// A tag may have moved between two deployments of the same manifests.
    fn repeats(&self, earlier: &Self) -> bool {
        let known = earlier.digests();
        let agrees = |(image, digest)| known.get(image).is_none_or(|other| other == digest);
        self.manifests == earlier.manifests && self.digests().iter().all(agrees)
    }
}

impl History {
    pub fn revision(&self, number: u64) -> Option<&Revision> {
        self.revisions.iter().find(|revision| revision.number == number)
    }

    pub fn links(&self) -> Vec<Link> {
        self.revisions.iter().map(Link::from).collect()
    }

    /// The changes that have applied manifests which are no revision. A staged color gets no requests.
    fn unfinished(&self) -> impl Iterator<Item = &Change> {
        let last = self.revisions.last().map_or(0, |last| last.number);
        self.changes.iter().filter(move |change| {
            !change.undone && change.applied.is_some() && change.counter >= last && self.staged.is_none()
        })
    }

    /// What deployments that became no revision have added.
    pub fn half_deployed_objects(&self) -> BTreeSet<ObjectId> {
        self.unfinished().map(|change| &change.added).chain(&self.half_deployed).flatten().cloned().collect()
    }

    /// Whether something newer than the last revision runs, apart from what the change `own` has deployed.
    pub fn is_half_deployed(&self, own: Option<&Change>) -> bool {
        self.half_deployed.is_some() || self.has_canary() || self.unfinished().any(|change| Some(change) != own)
    }

    pub fn has_canary(&self) -> bool {
        !self.canaries.is_empty() || !self.borrowed.is_empty()
    }

    /// The canaries and baselines that are Deployments, and the workloads that have a canary in place.
    pub fn canary_workloads(&self) -> BTreeSet<ObjectId> {
        let in_place = self.borrowed.iter().filter(|id| id.kind != "Deployment");
        self.canaries.iter().filter(|id| id.is_workload()).chain(in_place).cloned().collect()
    }

    pub fn canary_marks(&self, change: &Change) -> Vec<(ObjectId, String)> {
        let sole = self.canaries.iter().rfind(|id| id.is_workload()).cloned().zip(change.canary_mark.clone());
        change.canary_marks.iter().cloned().chain(sole).collect()
    }

    /// The revision that is deployed, if any is.
    pub fn current(&self) -> Option<&Revision> {
        self.revisions.last().filter(|revision| !revision.deleted)
    }

    /// The name that it has, or had, in Helm.
    pub fn helm_name(&self) -> Option<&str> {
        let changing = self.changes.iter().filter_map(|change| Some(&*change.helm.as_ref()?.name));
        changing.chain(self.revisions.iter().rev().filter_map(|revision| Some(&*revision.helm.as_ref()?.name))).next()
    }

    /// The parts in blue/green, as last deployed.
    pub fn sides(&self) -> Option<&Sides> {
        self.staged.as_ref().map(|staged| &staged.sides).or_else(|| self.current()?.sides.as_ref())
    }

    /// Those of a staged or earlier revision.
    pub fn sides_of(&self, manifests: &Blob) -> Option<&Sides> {
        let staged = self.staged.iter().map(|staged| (&staged.manifests, Some(&staged.sides)));
        let earlier = self.revisions.iter().map(|revision| (&revision.manifests, revision.sides.as_ref()));
        staged.chain(earlier).find(|(own, _)| *own == manifests)?.1
    }

    pub fn stage(&mut self, staged: Staged) {
        self.painted.extend(staged.sides.ids(Some(staged.sides.color)).into_iter().chain([staged.sides.stage.clone()]));
        self.amendments.forget(|id| staged.sides.ids(Some(staged.sides.color)).contains(id));
        self.staged = Some(staged);
    }

    /// Records that the staged color has lost its pods. No rollback brings it back.
    pub fn unstage(&mut self) {
        if let Some(staged) = self.staged.take() {
            self.amendments.unstaged = staged.manifests.hash;
        }
        self.changes.iter_mut().for_each(|change| change.staged = None);
    }

    pub fn remember_masked(&mut self, values: Vec<String>) {
        let new = Vec::from_iter(values.into_iter().filter(|value| !self.masked.contains(value)));
        self.masked.extend(new);
        while self.masked.iter().map(String::len).sum::<usize>() > MAX_MASKED_BYTES {
            self.masked.remove(0);
        }
    }

    /// A rollback that leaves the same images live was not about them.
    pub fn note_rolled_back(&mut self, images: &BTreeMap<String, String>) {
        let version = version_of(images);
        let is_live = self.current().is_some_and(|current| version_of(&current.artifacts) == version);
        if !images.is_empty() && !is_live && !self.rolled_back.contains(&version) {
            self.rolled_back.push(version);
            self.rolled_back.drain(..self.rolled_back.len().saturating_sub(MAX_ROLLED_BACK));
        }
    }

    pub fn was_rolled_back(&self, images: &BTreeMap<String, String>) -> bool {
        self.rolled_back.contains(&version_of(images))
    }

    /// The later run that has written here, if any.
    pub fn superseder(&self, writer: &Writer) -> Option<&str> {
        (self.writer.uid != writer.uid && self.writer.rank > writer.rank).then_some(&self.writer.run)
    }

    pub fn change(&self, writer: &Writer, stage: &str) -> Option<&Change> {
        self.changes.iter().find(|change| self.writer.uid == writer.uid && change.stage == stage)
    }

    /// Sets or takes the marks of the stage's canaries.
    pub fn mark_canaries(&mut self, writer: &Writer, stage: &str, marks: Vec<(ObjectId, String)>) {
        if self.change(writer, stage).is_some_and(|change| !change.undone) {
            self.open(writer, stage).set_canary_marks(marks);
        }
    }

    /// The stage's change, begun if it is new.
    pub fn open(&mut self, writer: &Writer, stage: &str) -> &mut Change {
        if self.writer.uid != writer.uid {
            self.forget_changes();
        }
        self.changes.retain(|change| !(change.undone && change.stage == stage));
        self.format = FORMAT;
        self.writer = writer.clone();
        let position = self.changes.iter().position(|change| change.stage == stage).unwrap_or_else(|| {
            let previous = self.revisions.last().map(|revision| revision.manifests.clone());
            let (stage, staged, amendments) = (stage.to_owned(), self.staged.clone(), self.amendments.clone());
            self.changes.push(Change {
                stage,
                counter: self.counter,
                previous,
                staged,
                amendments,
                ..Change::default()
            });
            self.changes.len() - 1
        });
        &mut self.changes[position]
    }

    /// Makes `revision` the current one, unless it is already, and returns its number.
    pub fn commit(&mut self, writer: &Writer, stage: &str, mut revision: Revision, limit: usize) -> u64 {
        // If someone has deleted the history, this starts a new one, which cannot say how to undo the change.
        if self.change(writer, stage).is_none() {
            *self = Self { format: FORMAT, writer: writer.clone(), changes: Vec::new(), ..self.clone() };
        }
        self.half_deployed = None;
        // A swap leaves the color's own objects as they have been scaled or patched.
        let swapped = self.staged.take().filter(|staged| staged.manifests == revision.manifests);
        let kept = swapped.map(|staged| staged.sides.ids(Some(staged.sides.color))).unwrap_or_default();
        self.amendments = std::mem::take(&mut self.amendments).only(&kept);
        self.rolled_back.retain(|version| *version != version_of(&revision.artifacts));
        let change = self.changes.iter_mut().find(|change| change.stage == stage);
        let began = change.map_or(0, |change| {
            change.canary = None;
            change.counter
        });
        if let Some(current) =
            self.revisions.last().filter(|current| current.number > began && current.manifests == revision.manifests)
        {
            return current.number;
        }
        // A rollback makes room before it counts, so that undoing it leaves the way back as it was.
        let goes_back = revision.restores > 0;
        if goes_back {
            self.trim(limit);
        } else {
            let repeated = self.revisions.iter().rfind(|earlier| revision.repeats(earlier));
            revision.same_as = repeated.map_or(0, |earlier| Link::from(earlier).version());
        }
        self.counter += 1;
        self.revisions.push(Revision { number: self.counter, ..revision });
        self.trim(limit + usize::from(goes_back));
        let mut room = MAX_PROVENANCE_BYTES;
        for revision in self.revisions.iter_mut().rev() {
            room =
                room.saturating_sub(api::encode(&(&revision.provenance, &revision.hidden_digests)).to_string().len());
            if room == 0 {
                (revision.provenance, revision.hidden_digests) = Default::default();
            }
        }
        self.counter
    }

    fn trim(&mut self, limit: usize) {
        while self.revisions.len() > limit.max(1)
            && let Some(position) = self.least_needed()
        {
            self.revisions.remove(position);
        }
    }

    /// The position of the oldest revision that is not on the way back, or else of the oldest that is. It is never one
    /// that an undo of this run would return to.
    fn least_needed(&self) -> Option<usize> {
        let (way, all) = (way_back::way_back(&self.links()), &self.revisions);
        let spare = (0..all.len().saturating_sub(1)).filter(|at| !self.may_return_to(&all[*at], &all[at + 1]));
        spare.min_by_key(|at| way.contains(&all[*at].number))
    }

    /// Drops a revision, or else the way back from an earlier run that `writer` is about to replace.
    pub fn drop_least_needed(&mut self, writer: &Writer) -> bool {
        match self.least_needed() {
            Some(position) => drop(self.revisions.remove(position)),
            _ if self.writer.uid != writer.uid && self.superseder(writer).is_none() && !self.changes.is_empty() => {
                self.forget_changes();
            }
            _ => return false,
        }
        true
    }

    /// The run that has applied other manifests than the current revision's, and has neither finished nor undone that.
    pub fn overwritten_by(&self) -> Option<&str> {
        let is_open = |change: &&Change| {
            let staged = self.staged.iter().map(|staged| &staged.manifests);
            let mut settled = staged.chain(self.revisions.last().map(|revision| &revision.manifests));
            let is_settled = |blob: &Blob| blob.hash == self.amendments.unstaged || settled.any(|own| own == blob);
            change.undoing || !change.applied.as_ref().is_some_and(is_settled)
        };
        let last = self.changes.iter().rfind(|change| change.applied.is_some());
        let run = last.filter(is_open).map_or(&self.amendments.unfinished, |_| &self.writer.run);
        Some(run.as_str()).filter(|run| !run.is_empty())
    }

    fn forget_changes(&mut self) {
        self.amendments.unfinished = self.overwritten_by().unwrap_or_default().to_owned();
        // What an unfinished undo has rejected is nothing to go back to.
        if let Some(rejected) = self.changes.iter().find(|change| change.undoing) {
            self.revisions.retain(|revision| revision.number <= rejected.counter);
        }
        if self.unfinished().next().is_some() {
            self.half_deployed = Some(self.half_deployed_objects());
        }
        self.changes.clear();
    }

    fn may_return_to(&self, revision: &Revision, next: &Revision) -> bool {
        self.changes
            .iter()
            .any(|change| !change.undone && revision.number <= change.counter && change.counter < next.number)
    }

    /// What must go to undo the stage's change, and those that came after it.
    pub fn to_remove(&self, stage: &str) -> BTreeSet<ObjectId> {
        let changes = self.changes.iter().skip_while(|change| change.stage != stage || change.undone);
        changes.flat_map(|change| change.added.iter().chain(&change.created)).chain(&self.canaries).cloned().collect()
    }

    /// Records that the stage's change is undone, and with it those that came after.
    pub fn undo(&mut self, writer: &Writer, stage: &str) {
        self.writer = writer.clone();
        let Some(position) = self.changes.iter().position(|change| change.stage == stage && !change.undone) else {
            return;
        };
        let counter = self.changes[position].counter;
        self.revisions.retain(|revision| revision.number <= counter);
        self.staged = self.changes[position].staged.take();
        self.amendments.restore(std::mem::take(&mut self.changes[position].amendments));
        for change in self.changes.split_off(position) {
            // The idle color is in no revision, and yet was the deployment target's before.
            self.forget(&(&change.adopted - &self.painted));
            // What it had pruned is back.
            let colors = self.sides().map(|sides| [sides.color, sides.color.other()].map(|own| sides.ids(Some(own))));
            self.painted.extend(colors.into_iter().flatten().flatten().filter(|id| change.saved.contains(id)));
            self.owned.extend(change.saved);
            self.copies.extend(change.saved_copies);
            self.changes.push(Change { stage: change.stage, undone: true, lost: change.lost, ..Change::default() });
        }
    }

    pub fn forget(&mut self, gone: &BTreeSet<ObjectId>) {
        for set in [&mut self.owned, &mut self.copies, &mut self.canaries, &mut self.extras, &mut self.painted] {
            set.retain(|id| !gone.contains(id));
        }
    }

    /// Copies that neither of the last two revisions uses.
    pub fn spare_copies(&self) -> BTreeSet<ObjectId> {
        let in_use = |id: &&ObjectId| self.revisions.iter().rev().take(2).any(|revision| revision.copies.contains(id));
        self.copies.iter().filter(|id| !in_use(id)).cloned().collect()
    }

    /// What the deployment target owns beyond `current`, copies apart.
    pub fn leftovers(&self, current: &[Object]) -> BTreeSet<ObjectId> {
        let current: BTreeSet<ObjectId> = current.iter().map(Object::id).collect();
        self.owned.iter().filter(|id| !current.contains(id) && !self.copies.contains(id)).cloned().collect()
    }

    /// All stored content that is still of use.
    pub fn blobs(&self) -> BTreeSet<&Blob> {
        let of_changes = self.changes.iter().flat_map(|change| {
            let single = [&change.previous, &change.applied, &change.canary, &change.extra];
            single.into_iter().flatten().chain(&change.snapshots)
        });
        let staged = self.changes.iter().flat_map(|change| &change.staged).chain(&self.staged);
        let staged = staged.map(|staged| &staged.manifests);
        self.revisions.iter().map(|revision| &revision.manifests).chain(of_changes).chain(staged).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn writer(rank: u8) -> Writer {
        Writer { run: format!("run-{rank}"), uid: rank.to_string(), rank: rank.to_string() }
    }

    fn copy(version: u8) -> ObjectId {
        ObjectId::new("v1", "ConfigMap", "ns", &format!("c-{version}"))
    }

    fn deploy(history: &mut History, version: u8, limit: usize) -> u64 {
        history.open(&writer(version), "s");
        history.copies.insert(copy(version));
        let revision = Revision {
            manifests: Blob { hash: version.to_string(), parts: 1 },
            copies: [copy(version)].into(),
            ..Revision::default()
        };
        history.commit(&writer(version), "s", revision, limit)
    }

    fn numbers(history: &History) -> Vec<u64> {
        history.revisions.iter().map(|revision| revision.number).collect()
    }

    fn images(image: &str) -> BTreeMap<String, String> {
        [("primary".to_owned(), image.to_owned())].into()
    }

    #[test]
    fn a_version_counts_as_rolled_back_by_its_tag_until_it_is_deployed() {
        let mut history = History::default();
        ["web:2@sha256:a", "host:80/web@sha256:a"].iter().for_each(|image| history.note_rolled_back(&images(image)));
        let asked = ["web:2", "web:2@sha256:b", "web:3", "host:80/web@sha256:a", "host:80/web@sha256:b"];
        assert_eq!(asked.map(|image| history.was_rolled_back(&images(image))), [true, true, false, true, false]);
        history.commit(&writer(1), "s", Revision { artifacts: images("web:2"), ..Revision::default() }, 10);
        history.note_rolled_back(&images("web:2"));
        assert!(!history.was_rolled_back(&images("web:2")));
        (3..30).for_each(|tag| history.note_rolled_back(&images(&format!("web:{tag}"))));
        assert_eq!(["web:9", "web:10"].map(|image| history.was_rolled_back(&images(image))), [false, true]);
    }

    #[test]
    fn a_stored_rolled_back_version_is_still_known() {
        let history: History =
            serde_json::from_str(include_str!("../../client/golden/history-3-rolled-back.json")).unwrap();
        assert!(history.was_rolled_back(&images("web:2")));
    }

    #[test]
    fn the_stored_mark_of_a_sole_canary_is_not_its_baselines() {
        let [baseline, canary] =
            ["a-baseline", "a-canary"].map(|name| ObjectId::new("apps/v1", "Deployment", "", name));
        let history = History { canaries: [baseline, canary.clone()].into(), ..History::default() };
        let change = Change { canary_mark: Some("m".into()), ..Change::default() };
        assert_eq!(history.canary_marks(&change), [(canary, "m".into())]);
    }

    #[test]
    fn committing_again_after_a_restart_makes_no_second_revision() {
        let mut history = History::default();
        assert_eq!([1, 1, 2].map(|version| deploy(&mut history, version, 10)), [1, 1, 2]);
    }

    #[test]
    fn the_limit_drops_old_revisions_but_never_the_way_back() {
        let mut history = History::default();
        assert_eq!([1, 2, 3, 4, 5].map(|version| deploy(&mut history, version, 3)), [1, 2, 3, 4, 5]);
        assert_eq!(numbers(&history), [3, 4, 5]);
        assert_eq!(history.spare_copies(), [1, 2, 3].map(copy).into());
        deploy(&mut history, 6, 1);
        assert_eq!(numbers(&history), [5, 6]);
        // The second time is after a restart.
        history.undo(&writer(6), "s");
        history.undo(&writer(6), "s");
        assert_eq!(numbers(&history), [5]);
        assert_eq!(history.blobs().len(), 1);
        assert_eq!(deploy(&mut history, 7, 3), 7);
    }

    #[test]
    fn only_a_later_run_supersedes_even_after_its_rollback() {
        let mut history = History::default();
        deploy(&mut history, 2, 10);
        history.undo(&writer(2), "s");
        assert_eq!([1, 2, 3].map(|rank| history.superseder(&writer(rank))), [Some("run-2"), None, None]);
    }

    #[test]
    fn a_later_run_does_not_go_back_to_what_an_unfinished_undo_has_rejected() {
        let mut history = History::default();
        assert_eq!([1, 2].map(|version| deploy(&mut history, version, 10)), [1, 2]);
        history.open(&writer(2), "s").undoing = true;
        assert_eq!(history.open(&writer(3), "s").previous.as_ref().unwrap().hash, "1");
    }

    #[test]
    fn half_a_deployment_is_remembered_until_the_next_revision() {
        let mut history = History::default();
        deploy(&mut history, 1, 10);
        let change = history.open(&writer(2), "s");
        change.applied = Some(Blob::default());
        change.added.insert(copy(9));
        assert!(history.is_half_deployed(None) && !history.is_half_deployed(history.change(&writer(2), "s")));
        history.open(&writer(3), "s");
        history.undo(&writer(3), "s");
        assert_eq!(history.half_deployed, Some([copy(9)].into()));
        deploy(&mut history, 4, 10);
        assert!(!history.is_half_deployed(None));
    }

    #[test]
    fn what_was_pruned_is_the_releases_again_after_the_undo() {
        let (mut history, pruned) = (History::default(), BTreeSet::from([copy(9)]));
        deploy(&mut history, 1, 10);
        let change = history.open(&writer(2), "s");
        change.saved = pruned.clone();
        change.saved_copies = pruned.clone();
        history.forget(&pruned);
        history.undo(&writer(2), "s");
        assert_eq!((history.spare_copies(), history.owned), (pruned.clone(), pruned));
    }
}
