//! `trafficShift`: sends some requests to the canary or the staged color, by a route, a selector or a pod count.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{Reason, Time, TrafficShift, names};
use crate::deploy::canary_size::{self, PodCount, Share, Sizing};
use crate::deploy::{
    DeployContext, Poll, Progress, Step, StepContext, Waiting, capacity, change, colors, edit, ready, traffic,
};
use crate::error::{Failure, Result, bail};
use crate::plan::{self, Shift};
use crate::workload::canary::{BASELINE, CANARY};
use crate::workload::history::History;
use crate::workload::route::{self, Standing, Twins, ingress};
use crate::workload::track::POD_LABELS;
use crate::workload::{Object, ObjectId, in_place, ports, services};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    recorded: bool,
    /// When the new pods were seen ready, before a route first led to them.
    ready: Option<Timestamp>,
    written: bool,
    /// When every controller had accepted it.
    accepted: Option<Timestamp>,
}

/// How the shift is made.
#[derive(Default)]
pub struct Means {
    /// The new version's Deployment.
    new: Object,
    route: Option<(ObjectId, BTreeMap<String, Twins>)>,
    /// Without a route: the Services that give it all their requests, and how they select it.
    services: Vec<(ObjectId, Value)>,
    /// Without a route: the canary's count.
    replicas: Option<u64>,
    /// With a route: whether the canary must first grow.
    grows: bool,
    /// With a route: whether it keeps users on their version by itself.
    has_affinity: bool,
    /// What comes of the percentage.
    share: u64,
}

impl Means {
    fn shifted(&self) -> BTreeSet<ObjectId> {
        self.route.iter().map(|(id, _)| id).chain(self.services.iter().map(|(id, _)| id)).cloned().collect()
    }

    fn describe(&self, shift: &Shift) -> String {
        let by_header = Vec::from_iter(shift.headers.iter().map(|(name, value)| format!("{name}: {value}")));
        let by_header =
            if by_header.is_empty() { String::new() } else { format!(", and all with {}", by_header.join(" and ")) };
        let mirror = if shift.mirror > 0 { format!(", and a copy of {}%", shift.mirror) } else { String::new() };
        let (whom, cookie) = match &shift.cookie {
            Some(_) => ("new users", "; a cookie keeps each on one version"),
            None if self.has_affinity && shift.percentage > 0 => {
                ("new users", "; its affinity keeps each on one version")
            }
            None => ("requests", ""),
        };
        match (&self.route, self.replicas.filter(|_| self.services.is_empty())) {
            (Some((id, _)), _) => {
                format!("{id} sends {} {}% of {whom}{by_header}{mirror}{cookie}", self.new.id(), self.share)
            }
            (_, Some(count)) if in_place::is_for(&self.new.id()) => {
                format!("{} runs the new version on {count} of its pods, about {}%", self.new.id(), self.share)
            }
            (_, Some(count)) => {
                format!("{} is scaled to {count}, for about {}% of requests", self.new.id(), self.share)
            }
            _ => format!("{} gets {}% of requests", self.new.id(), self.share),
        }
    }
}

/// `None` if there is no new version.
async fn find_means(
    cx: &mut DeployContext,
    history: &History,
    shift: &Shift,
    keep_size: bool,
) -> Result<Option<Means>> {
    let sides = colors::ready(history)?.map(|staged| &staged.sides);
    let new = match sides {
        Some(sides) => Some(capacity::size_staged(cx, sides, true).await?),
        None => canary_size::receiver(cx, history).await?,
    };
    let Some(new) = new else { return Ok(None) };
    let mut means = Means { new, share: shift.percentage.into(), ..Means::default() };
    let Some((plan, route)) = traffic::find_route(cx, &[]).await? else {
        shift.check_unrouted(&cx.field_path(), sides.is_some())?;
        match sides {
            Some(sides) => {
                means.services.extend(sides.fronts().map(|id| (id.clone(), means.new.at(POD_LABELS).clone())))
            }
            None => {
                let PodCount { replicas, share, services } =
                    canary_size::by_pod_count(cx, history, &means.new, shift.percentage).await?;
                means = Means { replicas: Some(replicas), share, services, ..means };
            }
        }
        return Ok(Some(means));
    };
    let twins_of = |name: &String| match sides {
        Some(sides) => (*name == sides.primary.name).then(|| Twins { new: sides.stage.name.clone(), baseline: None }),
        None => {
            let service = ObjectId::new("v1", "Service", &route.id().namespace, name);
            let twin = |track| history.canaries.get(&services::twin_id(&service, track)).map(|id| id.name.clone());
            Some(Twins { new: twin(CANARY)?, baseline: twin(BASELINE) })
        }
    };
    let twins =
        BTreeMap::from_iter(route::backends(&route).iter().filter_map(|name| Some((name.clone(), twins_of(name)?))));
    if twins.is_empty() {
        return Err(traffic::leads_elsewhere(&plan, "the Service in front of the old version"));
    }
    for (service, Twins { new, .. }) in &twins {
        let id = ObjectId::new("v1", "Service", &route.id().namespace, new);
        let twin = cx.target().await?.get(&id).await?.unwrap_or_default();
        let is_missing = |(name, port): &(String, Value)| name == service && !ports::is_offered(&twin, port);
        if let Some((_, port)) = route::destinations(&route).into_iter().find(is_missing) {
            let message =
                format!("{} uses port {port}, which {id} lacks; keep that port until this version is live", route.id());
            bail!(Reason::InvalidManifest, "{message}");
        }
    }
    traffic::check_shift(cx, &plan, &route, &twins, shift).await?;
    let grows = sides.is_none() && !keep_size && shift.percentage + shift.mirror > 0;
    Ok(Some(Means { route: Some((route.id(), twins)), grows, has_affinity: ingress::has_affinity(&route), ..means }))
}

/// A proxy that learnt of the route before the new pods' addresses would have nowhere to send their share.
fn until_pods_are_known(cx: &StepContext, state: &State) -> Option<Progress<State>> {
    let Some(ready) = state.ready else {
        return Some(Progress::Save(State { ready: Some(Timestamp::now()), ..state.clone() }));
    };
    // The shift itself needs the other half of the step's time.
    let until = Time::after(ready, cx.settle_time().min(cx.hard_deadline().duration_since(ready) / 2));
    let message = "letting proxies learn of the new pods".to_owned();
    (Timestamp::now() < until).then_some(Progress::wait(message, until))
}

async fn write(cx: &mut DeployContext, means: &Means, shift: &Shift, share: Share, state: &State) -> Waiting<State> {
    let mut history = change::load_history(cx).await?;
    // A Service that has had all requests must give them back before the canary shrinks.
    if means.shifted().is_empty()
        && let Some(progress) = traffic::move_back(cx, &mut history).await?
    {
        return Ok(Some(progress));
    }
    let sizing = match means.replicas {
        Some(replicas) => Sizing::Replicas(replicas),
        None if means.grows => Sizing::GrowTo { percentage: shift.percentage, mirror: shift.mirror },
        None => Sizing::Keep,
    };
    let receivers = canary_size::resize(cx, &history, &means.new, sizing).await?;
    ready!(canary_size::keep_pace(cx, share).await?);
    let sends_requests = *shift != Shift::default();
    if (sends_requests || means.replicas.is_some())
        && let Some(progress) = edit::wait_for(cx, &receivers, false).await?
    {
        return Ok(Some(progress));
    }
    if let Some((id, _)) = means.route.as_ref().filter(|_| sends_requests) {
        let target = cx.target().await?;
        let is_first = !target.get(id).await?.is_some_and(|live| route::is_shifted(&live, &target.owner()));
        if is_first && let Some(progress) = until_pods_are_known(cx, state) {
            return Ok(Some(progress));
        }
    }
    let target = cx.target().await?;
    let owner = target.owner();
    if let Some((id, twins)) = &means.route {
        let mut canary = None;
        let split = |live: &Object| {
            canary = ingress::canary(live, &owner, twins, shift);
            route::split(live, &owner, twins, shift)
        };
        target.rewrite(id, split).await?;
        target.set_canary_ingress(id, canary).await?;
    }
    for (id, selector) in &means.services {
        target.rewrite(id, |live| route::reselect(live, &owner, selector.clone())).await?;
    }
    Ok(None)
}

/// What the step still waits for, if anything.
async fn unaccepted(cx: &mut DeployContext, means: &Means, shift: &Shift) -> Result<Option<String>> {
    let target = cx.target().await?;
    let owner = target.owner();
    for id in means.shifted() {
        let fail = |why: &str| Err(Failure::new(Reason::RolloutFailed, format!("{id}: {why}")));
        let Some((live, standing)) = target.standing(&id).await? else { return fail("someone deleted it; run again") };
        let mut holds = route::is_shifted(&live, &owner);
        if let Some((_, twins)) = &means.route {
            let wanted = route::split(&live, &owner, twins, shift);
            holds &=
                wanted.raw_spec() == live.raw_spec() && ingress::has_affinity(&wanted) == ingress::has_affinity(&live);
            if let Some(wanted) = ingress::canary(&live, &owner, twins, shift) {
                holds &= target.standing(&wanted.id()).await?.is_some_and(|(live, _)| route::holds(&live, &wanted));
            }
        }
        match standing {
            _ if !holds => {
                return fail("someone has undone the shift; have the tool that manages it leave its rules alone");
            }
            Standing::Refused(why) => return fail(&why),
            Standing::Unseen(why) | Standing::Incomplete(why) => return Ok(Some(format!("{id}: {why}"))),
            Standing::Accepted => {}
        }
    }
    Ok(None)
}

impl Step for TrafficShift {
    type Context = DeployContext;
    type State = State;
    type Memory = Option<Means>;

    async fn poll(&self, cx: &mut DeployContext, state: &State, means: &mut Option<Means>) -> Poll<State> {
        let mut shift = cx.evaluate(|_, evaluator| plan::shift(evaluator, &cx.field_path(), self))?;
        if let Some(cookie) = &mut shift.cookie {
            cookie.token = names::short_digest(cx.writer().uid);
        }
        let done = |message: &str, share: u64| Progress::done(message).with_output("percentage", share);
        if means.is_none() {
            let mut history = change::load_history(cx).await?;
            // This must work whatever has become of the new color.
            if shift == Shift::default() && history.staged.is_some() {
                let moved = traffic::move_back(cx, &mut history).await?;
                return Ok(moved.unwrap_or(done("the new color gets no requests", 0)));
            }
            *means = find_means(cx, &history, &shift, self.keep_size).await?;
        }
        let Some(means) = means else {
            if shift == Shift::default() || cx.skipped_unchanged() {
                return Ok(done("there is no new version to shift", 0));
            }
            bail!(Reason::RolloutFailed, "there is no canary or new color to shift to; deploy one first");
        };
        if !state.recorded {
            let mut history = change::load_history(cx).await?;
            cx.open_change(&mut history);
            history.traffic.shifted.extend(means.shifted());
            cx.save(&mut history).await?;
            return Ok(Progress::Save(State { recorded: true, ..State::default() }));
        }
        let share = Share { percentage: shift.percentage, keep_size: self.keep_size, has_moved: state.written };
        if !state.written {
            let written = Progress::Save(State { written: true, ..state.clone() });
            return Ok(write(cx, means, &shift, share, state).await?.unwrap_or(written));
        }
        if let Some(message) = unaccepted(cx, means, &shift).await? {
            return Ok(Progress::wait(message, None));
        }
        if !means.shifted().is_empty() {
            let Some(accepted) = state.accepted else {
                return Ok(Progress::Save(State { accepted: Some(Timestamp::now()), ..state.clone() }));
            };
            let until = Time::after(accepted, cx.settle_time()).min(cx.hard_deadline());
            if Timestamp::now() < until {
                return Ok(Progress::wait("accepted; letting proxies follow", until));
            }
        }
        ready!(canary_size::keep_pace(cx, share).await?);
        Ok(done(&means.describe(&shift), means.share))
    }
}
