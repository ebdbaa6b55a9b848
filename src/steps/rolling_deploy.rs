//! `rollingDeploy`: applies the release, waits for it, and makes it the current revision.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::change::{self, Change};
use super::rollout::{Rollout, State};
use super::{Cx, Poll, Progress, Step};
use crate::api::{self, Blob, StepKind};
use crate::target::Purpose;
use crate::workload::history::Revision;
use crate::workload::track::{self, Stable};
use crate::workload::{Object, ObjectId, config};

const DEFAULT_HISTORY: u32 = 10;

pub struct RollingDeploy {
    spec: api::RollingDeploy,
    rollout: Rollout,
}

impl RollingDeploy {
    pub fn new(spec: api::RollingDeploy) -> Self {
        Self { spec, rollout: Rollout::default() }
    }

    async fn check(&mut self, cx: &mut Cx) -> Poll<State> {
        let has_canary = cx.stage().steps.iter().any(|step| matches!(step.kind, StepKind::CanaryDeploy(_)));
        let stable = match (self.spec.skip_track_label, has_canary) {
            (true, _) => Stable::Skip,
            (false, true) => Stable::InSelector,
            (false, false) => Stable::OnPods,
        };
        let mut items = change::render(cx).await?;
        items.iter_mut().for_each(|item| track::mark_stable(&mut item.object, item.live.as_ref(), stable));
        let change = Change {
            items: &mut items,
            canaries: BTreeSet::new(),
            dry_run: !self.spec.skip_dry_run,
            prune: self.spec.prune,
            revision: None,
        };
        let stored = change::begin(cx, change).await?;
        Ok(self.rollout.begin(State::of(vec![stored]), Some(items)))
    }
}

impl Step for RollingDeploy {
    type State = State;

    async fn poll(&mut self, cx: &mut Cx, state: &State) -> Poll<State> {
        let Some([manifests]) = state.manifests.as_deref() else { return self.check(cx).await };
        if let Some(progress) = self.rollout.poll(cx, state).await? {
            return Ok(progress);
        }
        let artifacts = cx.stage_status().artifacts.clone();
        commit(cx, manifests, self.rollout.objects(), artifacts, |_| self.spec.prune).await
    }
}

/// Records steady `objects` as the current revision, and then removes what they replace.
pub async fn commit(
    cx: &mut Cx,
    manifests: &Blob,
    objects: &[Object],
    artifacts: BTreeMap<String, String>,
    prunes: impl Fn(&ObjectId) -> bool,
) -> Poll<State> {
    let (writer, stage, patient) = (cx.writer(), cx.stage().name.clone(), cx.is_patient());
    let limit = cx.run.plan.deployment(cx.stage()).and_then(|deployment| deployment.environment.history_limit);
    let mut ledger = change::ledger(cx).await?;
    let target = cx.target().await?;
    let copies = objects.iter().filter(|object| config::is_copy(object)).map(Object::id).collect();
    let revision = Revision {
        number: 0,
        manifests: manifests.clone(),
        copies,
        artifacts,
        run: writer.run.clone(),
        time: Timestamp::now(),
    };
    let history = &mut ledger.history;
    let number = history.commit(&writer, &stage, revision, limit.unwrap_or(DEFAULT_HISTORY) as usize);

    let mut leftovers = history.leftovers(objects);
    leftovers.retain(prunes);
    let mut removal = target.remove(&history.canaries, Purpose::Undo, patient).await?;
    if removal.waiting.is_none() {
        history.forget(&removal.gone);
        removal = target.remove(&leftovers, Purpose::Prune, patient).await?;
    }
    if let Some(message) = removal.waiting {
        return Ok(cx.wait_patiently(message));
    }
    history.forget(&removal.gone);
    if removal.gone.iter().any(ObjectId::is_autoscaler) {
        // The count that a pruned autoscaler had set gives way to the manifest's.
        let scalable = objects.iter().filter(|object| !object.at("/spec/replicas").is_null()).cloned().collect();
        let mut items = target.read_live(scalable, false).await?;
        target.find_autoscalers(&mut items).await?;
        for item in &items {
            target.apply_one(item).await?;
        }
    }
    let spare = history.spare_copies();
    if !spare.is_empty() {
        let spare = &spare - &target.referred_to_by(&history.leftovers(objects)).await?;
        history.forget(&target.remove(&spare, Purpose::Collect, false).await?.gone);
    }
    target.save(&mut ledger).await?;
    target.collect_revisions(&ledger.history).await?;
    cx.publish(&ledger.history).await?;
    Ok(Progress::Done {
        message: format!("revision {number} is live"),
        outputs: [("revision".to_owned(), number.to_string())].into(),
    })
}
