//! Runs a chart's hooks, one at a time, for the renderer `Helm`.

use super::change::Change;
use super::change::{self, stored_objects};
use super::connection::DeployContext;
use super::jobs::{self, Jobs};
use super::state::{Pending, State};
use super::{Progress, StepContext, Waiting};
use crate::error::Result;
use crate::target::Item;
use crate::workload::{Object, hooks};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Time {
    Before,
    After,
}

#[derive(Default)]
pub struct Hooks {
    loaded: Option<(Time, Vec<Object>, Jobs)>,
}

pub async fn store(cx: &mut DeployContext, hooks: &[Item]) -> Result<Option<Pending>> {
    if hooks.is_empty() {
        return Ok(None);
    }
    let objects = change::store(cx, hooks.iter().map(|item| item.object.clone()).collect()).await?;
    Ok(Some(Pending { objects, succeeded: false }))
}

/// The hooks that come first, unless an earlier step of the stage has run them. A migration runs once, before the canary.
pub async fn unless_run(cx: &mut DeployContext, before: Vec<Item>) -> Result<Vec<Item>> {
    if before.is_empty() {
        return Ok(before);
    }
    let history = cx.history().await?;
    Ok(if cx.own_change(&history).is_some_and(|change| change.hooked) { Vec::new() } else { before })
}

/// Checks and records a change with its hooks, and gives the state that rolls it out.
pub async fn begin(cx: &mut DeployContext, change: Change<'_>, [before, after]: [Vec<Item>; 2]) -> Result<State> {
    let state = State::of(vec![change::begin(cx, Change { hooks: [&before[..], &after].concat(), ..change }).await?]);
    Ok(State { hooks_before: store(cx, &before).await?, hooks_after: store(cx, &after).await?, ..state })
}

impl Time {
    fn of(self, state: &mut State) -> &mut Option<Pending> {
        if self == Self::Before { &mut state.hooks_before } else { &mut state.hooks_after }
    }

    /// One hook may run at both times.
    fn mark(self, cx: &StepContext) -> String {
        format!("{}-{self:?}", cx.attempt_id())
    }
}

impl Hooks {
    /// `None` once the hooks of this time are behind it.
    pub async fn poll(&mut self, cx: &mut DeployContext, state: &State, time: Time) -> Waiting<State> {
        let mut next = state.clone();
        let Some(pending) = time.of(&mut next) else { return Ok(None) };
        let (_, objects, jobs) = match &mut self.loaded {
            Some(loaded) if loaded.0 == time => loaded,
            slot => slot.insert((time, stored_objects(cx, &pending.objects).await?, Jobs::default())),
        };
        let mark = time.mark(cx);
        if std::mem::replace(&mut pending.succeeded, true) {
            clear_away(cx, objects, &mark, None).await?;
            change::note(cx, |change| change.hooked = true).await?;
            *time.of(&mut next) = None;
            return Ok(Some(Progress::Save(next)));
        }
        for (position, hook) in objects.iter().enumerate() {
            let progress = match jobs.make(cx, hook, &mark).await {
                Ok(None) => jobs.follow(cx, &hook.id()).await,
                other => other,
            };
            match progress {
                Ok(None) => {}
                Err(failure) if !failure.transient => {
                    jobs::stop(cx, objects, &mark).await?;
                    clear_away(cx, &objects[..=position], &mark, Some(position)).await?;
                    return Err(failure.about("hook"));
                }
                other => return other,
            }
        }
        Ok(Some(Progress::Save(next)))
    }
}

async fn clear_away(cx: &mut DeployContext, objects: &[Object], mark: &str, failed: Option<usize>) -> Result<()> {
    for (_, hook) in
        objects.iter().enumerate().filter(|(position, hook)| hooks::is_deleted_after(hook, Some(*position) != failed))
    {
        cx.target().await?.unmake(hook, mark, |_| true).await?;
    }
    Ok(())
}

pub async fn stop(cx: &mut DeployContext, state: &State) -> Result<()> {
    for time in [Time::Before, Time::After] {
        if let Some(pending) = time.of(&mut state.clone()) {
            let (objects, mark) = (stored_objects(cx, &pending.objects).await?, time.mark(cx));
            jobs::stop(cx, &objects, &mark).await?;
        }
    }
    Ok(())
}
