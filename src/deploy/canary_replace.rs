//! `replace`: shrinks a stable Deployment as its canary grows, and grows it again before the canary goes.

use super::canary_stable::{self, again, gone};
use super::connection::DeployContext;
use super::{Progress, Waiting, change, ready, traffic};
use crate::error::Result;
use crate::workload::borrowed::Borrowed;
use crate::workload::canary::{self, BASELINE, CANARY};
use crate::workload::replace::{self, Pace, Side};
use crate::workload::{Object, ObjectId, health};

/// A stable Deployment with its canary and baseline, as of the latest event.
pub struct Pair {
    live: Object,
    record: Borrowed,
    stable: Side,
    tracks: Vec<(Object, Side)>,
}

impl Pair {
    pub async fn read(cx: &mut DeployContext, id: &ObjectId) -> Result<Option<Self>> {
        let target = cx.target().await?;
        let Some((live, pods)) = target.with_pods(id).await? else { return Ok(None) };
        let mut tracks = Vec::new();
        for track in [CANARY, BASELINE] {
            let found = target.with_pods(&canary::id(id, track)).await?;
            if let Some((own, pods)) = found.filter(|(own, _)| canary::is_on_track(own, track)) {
                let side = Side::of(&own, &pods, own.replicas());
                tracks.push((own, side));
            }
        }
        let record = Borrowed::or_new(&live, &target.owner(), &["replicas"]);
        Ok(Some(Self { stable: Side::of(&live, &pods, 0), live, record, tracks }))
    }

    pub async fn must_read(cx: &mut DeployContext, id: &ObjectId) -> Result<Self> {
        Self::read(cx, id).await?.ok_or_else(|| gone(id))
    }

    /// How many pods the stable Deployment has without a canary.
    pub fn total(&self) -> u64 {
        self.record.before("replicas").as_u64().unwrap_or_default()
    }

    /// The size that `canaryDeploy` gave the canary.
    pub fn deployed_size(&self) -> u64 {
        self.record.pods
    }

    pub fn set_deployed_size(&mut self, pods: u64) {
        self.record.pods = pods;
    }

    fn canaries(&self) -> Side {
        self.tracks.iter().map(|(_, side)| *side).fold(Side::default(), Side::and)
    }

    /// Sets the counts to end with. Behind a route the stable Deployment keeps a pod, for requests to go back to.
    pub fn aim(&mut self, canary: u64, baseline: Option<u64>, is_routed: bool) {
        let (total, kept) = (self.total(), u64::from(is_routed).min(self.total()));
        for (live, side) in &mut self.tracks {
            side.goal = if canary::is_on_track(live, CANARY) {
                if is_routed && canary == total { (total - kept).max(1) } else { canary }
            } else {
                baseline.unwrap_or(side.count)
            };
        }
        self.stable.goal = total.saturating_sub(self.canaries().goal).max(kept);
    }

    /// Makes one move toward the goals. With `start_only`, a pod stops only to make room.
    /// `None` once only the pods' readiness is left to wait for.
    pub async fn trade<S>(mut self, cx: &mut DeployContext, start_only: bool) -> Waiting<S> {
        let (id, stable, canaries) = (self.live.id(), self.stable, self.canaries());
        let waiting = |what: &str| Ok(Some(Progress::wait(format!("{id}: {what}"), None)));
        if !health::is_observed(&self.live) || self.tracks.iter().any(|(live, _)| !health::is_observed(live)) {
            return waiting("its controller has not seen the change yet");
        }
        let goes_back = stable.count < stable.goal || canaries.count > canaries.goal;
        let (from, to) = if goes_back { (canaries, stable) } else { (stable, canaries) };
        self.record.is_full |= to.lacks_room;
        let pace = match replace::may_lack(&self.live, self.total()) {
            // The freed room was not enough. The old version matters more than the canary.
            _ if self.record.is_full && canaries.goal == 0 && !cx.is_before_soft_deadline() => Pace::StopFirst(to.goal),
            batch if self.record.is_full => Pace::StopFirst(batch.max(1)),
            _ if start_only => Pace::StartOnly,
            batch if batch == 0 || goes_back && canaries.goal == 0 => Pace::StartFirst,
            batch => Pace::StopFirst(batch),
        };
        let (shrunk, grown) = replace::trade(from, to, pace);
        let (stable_count, canary_count) = if goes_back { (grown, shrunk) } else { (shrunk, grown) };
        if canaries.goal == 0 {
            ready!(self.take_requests(cx, canary_count).await?);
        }
        let is_noted = Borrowed::of(&self.live).as_ref() == Some(&self.record);
        if !is_noted || stable_count != stable.count {
            return self.scale_stable(cx, stable_count).await;
        }
        if canary_count != canaries.count {
            return self.scale_canaries(cx, canary_count).await;
        }
        match pace {
            Pace::StartOnly => Ok(None),
            _ if from.existing > shrunk => waiting("waiting for pods to stop"),
            _ if (shrunk, grown) != (from.goal, to.goal) => {
                waiting(&format!("{} stable and {} canary pods are ready", stable.ready, canaries.ready))
            }
            _ => Ok(None),
        }
    }

    /// Shifted requests go back before the canary becomes the smaller version.
    async fn take_requests<S>(&self, cx: &mut DeployContext, canary_count: u64) -> Waiting<S> {
        if canary_count >= self.canaries().count || self.stable.ready < canary_count {
            return Ok(None);
        }
        let mut history = change::load_history(cx).await?;
        traffic::move_back(cx, &mut history).await
    }

    async fn scale_stable<S>(self, cx: &mut DeployContext, count: u64) -> Waiting<S> {
        let id = self.live.id();
        // The count is noted before the autoscaler can change it, and that is held at the next before it is set.
        let count = if Borrowed::of(&self.live).is_some() {
            canary_stable::bound(cx, &id, |_| [count; 2]).await?;
            count
        } else {
            self.stable.count
        };
        let next = self.record.with_numbers(&self.live, &[("replicas", count)]);
        cx.target().await?.rewrite_as_seen(&self.live, &next).await?;
        Ok(again(format!("{id}: scaling to {count}")))
    }

    /// The canary comes first, and the baseline gets the rest.
    async fn scale_canaries<S>(&self, cx: &mut DeployContext, count: u64) -> Waiting<S> {
        let shrinks = count < self.canaries().count;
        let (mut left, mut spare) = (count, count.saturating_sub(self.canaries().goal));
        for (live, side) in &self.tracks {
            let beyond = if shrinks { side.count.saturating_sub(side.goal).min(spare) } else { 0 };
            let (own, mut next) = ((side.goal + beyond).min(left), live.clone());
            (left, spare) = (left - own, spare - beyond);
            next.set_spec("replicas", own);
            cx.target().await?.rewrite_as_seen(live, &next).await?;
        }
        Ok(again(format!("{}: scaling its canary to {count}", self.live.id())))
    }

    /// Lets the autoscaler work again, within bounds that leave the canary its pods.
    pub async fn free_autoscaler(&self, cx: &mut DeployContext) -> Result<()> {
        let taken = self.canaries().count;
        canary_stable::bound(cx, &self.live.id(), |bounds| bounds.map(|bound| bound.saturating_sub(taken))).await
    }

    /// While a rollout brings the stable Deployment to its full size: gives it the canary's room, if it finds no other.
    pub async fn make_room<S>(mut self, cx: &mut DeployContext) -> Waiting<S> {
        self.aim(0, Some(0), false);
        let (canaries, stable) = (self.canaries(), Side { goal: self.stable.count, ..self.stable });
        if !stable.lacks_room {
            return Ok(None);
        }
        let batch = if cx.is_before_soft_deadline() { replace::may_lack(&self.live, stable.goal) } else { stable.goal };
        let (count, _) = replace::trade(canaries, stable, Pace::StopFirst(batch.max(1)));
        ready!(self.take_requests(cx, count).await?);
        if count < canaries.count {
            return self.scale_canaries(cx, count).await;
        }
        let message = format!("{}: waiting for the canary's pods to make room", self.live.id());
        Ok((canaries.existing > count).then(|| Progress::wait(message, None)))
    }
}
