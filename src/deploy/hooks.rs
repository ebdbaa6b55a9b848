//! Runs a chart's hooks, one at a time, for the renderer `Helm`.

use super::change::{self, stored_objects};
use super::connection::DeployContext;
use super::jobs::{self, Jobs};
use super::state::{Pending, State};
use super::{Progress, StepContext};
use crate::error::Failure;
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

pub async fn store(cx: &mut DeployContext, hooks: &[Item]) -> Result<Option<Pending>, Failure> {
    if hooks.is_empty() {
        return Ok(None);
    }
    let objects = change::store(cx, hooks.iter().map(|item| item.object.clone()).collect()).await?;
    Ok(Some(Pending { objects, succeeded: false }))
}

/// Whether an earlier step of the stage has run the hooks that come first. A migration runs once, before the canary.
pub async fn have_run(cx: &mut DeployContext) -> Result<bool, Failure> {
    let ledger = cx.target().await?.stored_history().await?;
    Ok(ledger.history.change(&cx.writer(), &cx.stage().name).is_some_and(|change| change.hooked))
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
    pub async fn poll(
        &mut self,
        cx: &mut DeployContext,
        state: &State,
        time: Time,
    ) -> Result<Option<Progress<State>>, Failure> {
        let mut next = state.clone();
        let Some(pending) = time.of(&mut next) else { return Ok(None) };
        let (_, objects, once) = match &mut self.loaded {
            Some(loaded) if loaded.0 == time => loaded,
            slot => slot.insert((time, stored_objects(cx, &pending.objects).await?, Jobs::default())),
        };
        let mark = time.mark(cx);
        if std::mem::replace(&mut pending.succeeded, true) {
            clear_away(cx, objects, &mark, None).await?;
            note_run(cx).await?;
            *time.of(&mut next) = None;
            return Ok(Some(Progress::Save(next)));
        }
        for (position, hook) in objects.iter().enumerate() {
            let progress = match once.make(cx, hook, &mark).await {
                Ok(None) => once.follow(cx, &hook.id()).await,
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

async fn clear_away(
    cx: &mut DeployContext,
    objects: &[Object],
    mark: &str,
    failed: Option<usize>,
) -> Result<(), Failure> {
    for (_, hook) in
        objects.iter().enumerate().filter(|(position, hook)| hooks::is_deleted_after(hook, Some(*position) != failed))
    {
        cx.target().await?.unmake(hook, mark, |_| true).await?;
    }
    Ok(())
}

async fn note_run(cx: &mut DeployContext) -> Result<(), Failure> {
    let mut ledger = change::load_history(cx).await?;
    ledger.history.open(&cx.writer(), &cx.stage().name).hooked = true;
    cx.target().await?.save(&mut ledger).await
}

pub async fn stop(cx: &mut DeployContext, state: &State) -> Result<(), Failure> {
    for time in [Time::Before, Time::After] {
        if let Some(pending) = time.of(&mut state.clone()) {
            let (objects, mark) = (stored_objects(cx, &pending.objects).await?, time.mark(cx));
            jobs::stop(cx, &objects, &mark).await?;
        }
    }
    Ok(())
}
