//! `blueGreenSwap`: points the primary Service at the staged color, and makes that the current revision.

use crate::api::{Blob, BlueGreenSwap, Problem};
use crate::deploy::change::{self, Change};
use crate::deploy::colors::{self, ready};
use crate::deploy::revision::commit;
use crate::deploy::rollout::{self, Rollout};
use crate::deploy::state::State;
use crate::deploy::{DeployContext, Poll, Progress, Step, capacity, edit, ready, remember, traffic};
use crate::error::Result;
use crate::target::Item;
use crate::workload::Object;
use crate::workload::color::Sides;
use crate::workload::history::Staged;

#[derive(Default)]
pub struct Memory {
    new: Option<Object>,
    rollout: Option<Rollout>,
}

/// All that both colors share. The color's own objects may have been scaled or patched since, and stay so.
async fn shared(cx: &mut DeployContext, manifests: &Blob, sides: &Sides) -> Result<Vec<Item>> {
    let (mut objects, own) = (change::stored_objects(cx, manifests).await?, sides.ids(Some(sides.color)));
    objects.retain(|object| !own.contains(&object.id()));
    rollout::restorable(cx, objects, false).await
}

async fn begin(cx: &mut DeployContext) -> Poll<State> {
    let history = change::load_history(cx).await?;
    let Some(Staged { sides, manifests, artifacts, commit, chart, .. }) = ready(&history)?.cloned() else {
        let none = || Problem::new(cx.field_path(), "there is no color to swap to; run blueGreenDeploy first");
        let (revision, sides) = history.current().zip(history.sides()).ok_or_else(none)?;
        let done = Progress::done(format!("{} is live already", sides.color));
        return Ok(done.with_output("color", sides.color).with_output("revision", revision.number));
    };
    // An earlier run may have staged the color, before the Environment had these keys.
    if cx.signing_policy().await?.is_some() {
        let staged = change::stored_objects(cx, &manifests).await?;
        cx.require_signed(staged.iter().collect()).await?;
    }
    let mut items = shared(cx, &manifests, &sides).await?;
    let change = Change { revision: Some(manifests), ..Change::of(&mut items, false) };
    Ok(Progress::Save(State { artifacts, commit, chart, ..State::of(vec![change::begin(cx, change).await?]) }))
}

impl Step for BlueGreenSwap {
    type Context = DeployContext;
    type State = State;
    type Memory = Memory;

    async fn poll(&self, cx: &mut DeployContext, state: &State, memory: &mut Memory) -> Poll<State> {
        let Some([manifests]) = state.manifests.as_deref() else { return begin(cx).await };
        let mut history = change::load_history(cx).await?;

        let sides = history.sides_of(manifests).ok_or_else(colors::lost)?.clone();
        if state.applied.as_ref().is_none_or(|applied| applied.handover.switched.is_none()) {
            let new = remember(&mut memory.new, capacity::size_staged(cx, &sides, true)).await?;
            ready!(edit::wait_for(cx, std::slice::from_ref(new), false).await?);
        }
        let load = async {
            let objects = shared(cx, manifests, &sides).await?.into_iter().map(|item| item.object);
            Ok(Rollout::of(objects.filter(|object| object.id() != sides.stage).collect()))
        };
        ready!(remember(&mut memory.rollout, load).await?.poll(cx, state).await?);
        // The route may still send requests to the stage Service, and those must not go back to the old color.
        ready!(traffic::move_back(cx, &mut history).await?);
        let objects = change::stored_objects(cx, manifests).await?;
        let target = cx.target().await?;
        target.apply_all(objects.iter().filter(|object| object.id() == sides.stage).cloned().collect()).await?;
        // The version that has just served is for blueGreenScaleDown to take.
        let previous = cx.own_change(&history).and_then(|change| change.previous.as_ref());
        let was_plain = previous.and_then(|previous| history.sides_of(previous)).is_none();
        let is_old = |id: &_| history.painted.contains(id) || was_plain && sides.ids(None).contains(id);
        let prunes = history.staged.as_ref().is_some_and(|staged| staged.prune);
        let mut progress = commit(cx, state, &objects, |id| prunes && !is_old(id)).await?;
        if let Progress::Done { message, outputs } = &mut progress {
            *message = format!("{} selects {}; {message}", sides.primary, sides.color);
            outputs.insert("color".to_owned(), sides.color.to_string());
        }
        Ok(progress)
    }
}
