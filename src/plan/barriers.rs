//! Who waits for whom at barriers. To find one that can never open, it plays the run through, with every other step
//! ending at once.

use std::collections::{BTreeMap, BTreeSet};

use super::{List, Plan, StagePlan};
use crate::api::Problem;
use crate::error::bail;

/// A stage instance and one of its steps, by their positions.
type Position = (usize, usize);

struct Rehearsal<'a> {
    plan: &'a Plan,
    barriers: BTreeMap<&'a str, Vec<Position>>,
    /// For each instance that has started, which steps have ended.
    ended: Vec<Option<Vec<bool>>>,
    /// Those that have started and not ended.
    active: BTreeSet<usize>,
}

pub(super) fn check(plan: &Plan) -> Result<(), Problem> {
    let mut barriers = BTreeMap::<&str, Vec<Position>>::new();
    for (index, stage) in plan.stages.iter().enumerate() {
        stage.barriers().for_each(|(step, name)| barriers.entry(name).or_default().push((index, step)));
    }
    if barriers.is_empty() {
        return Ok(());
    }
    let mut rehearsal = Rehearsal { plan, barriers, ended: vec![None; plan.stages.len()], active: BTreeSet::new() };
    while rehearsal.start_stages() || rehearsal.open_barriers() {}
    rehearsal.check_stuck().and_then(|()| rehearsal.check_spelling())
}

impl Plan {
    /// For each instance that waits for others, a number that it shares with all that lockstep or barriers tie it to.
    pub fn parties(&self) -> Vec<Option<usize>> {
        let (mut parties, mut by_barrier) = (Vec::<Option<usize>>::new(), BTreeMap::new());
        for (index, stage) in self.stages.iter().enumerate() {
            let is_peer = |before: &usize| {
                stage.lockstep && (&self.stages[*before].stage, self.stages[*before].wave) == (&stage.stage, stage.wave)
            };
            let met = stage.barriers().map(|(_, name)| *by_barrier.entry(name).or_insert(index));
            let tied = Vec::from_iter(met.chain(index.checked_sub(1).filter(is_peer)));
            parties.push((stage.lockstep || !tied.is_empty()).then_some(index));
            for other in tied {
                let (old, new) = (parties[index], parties[other]);
                parties.iter_mut().filter(|party| **party == old).for_each(|party| *party = new);
            }
        }
        parties
    }
}

impl Rehearsal<'_> {
    fn has_ended(&self, index: usize) -> bool {
        self.ended[index].is_some() && !self.active.contains(&index)
    }

    /// Why an instance cannot start yet, and the remedy if that lasts.
    fn obstacle(&self, index: usize) -> Option<String> {
        let (stages, own) = (&self.plan.stages, &self.plan.stages[index]);
        let mut unended = (0..index).filter(|other| !self.has_ended(*other)).map(|other| &stages[other]);
        let is_sibling = |other: &StagePlan| other.order.group == own.order.group;
        if let Some(other) =
            unended.find(|other| own.order.waits_for(&other.order) || is_sibling(other) && other.wave < own.wave)
        {
            return Some(match is_sibling(other) {
                true => format!("is in a later wave than {}; use lockstep, or a name with <+infra.name>", other.name),
                false => format!("starts only after {}; make the stages parallel, or use another name", other.name),
            });
        }
        let mut active = self.active.iter().map(|other| &stages[*other]);
        if own
            .order
            .max_concurrency
            .is_some_and(|limit| active.clone().filter(|other| is_sibling(other)).count() >= limit as usize)
        {
            return Some("is held back by maxConcurrency; raise that, or remove it".to_owned());
        }
        let holder = active.find(|other| {
            other.target.as_ref().zip(own.target.as_ref()).is_some_and(|(one, other)| one.shares_lock(other))
        })?;
        Some(format!("needs the deployment target that {} holds; deploy to it in only one of them", holder.name))
    }

    fn has_reached(&self, (index, step): Position) -> bool {
        let (steps, Some(ended)) = (&self.plan.stages[index].steps, &self.ended[index]) else { return false };
        let own = &steps[step].order;
        let open = || (0..step).filter(|other| !ended[*other]).map(|other| &steps[other].order);
        !open().any(|other| own.waits_for(other))
            && own
                .max_concurrency
                .is_none_or(|limit| open().filter(|other| other.group == own.group).count() < limit as usize)
    }

    /// Ends the `opened` barrier step, and all steps that can then end.
    fn go_on(&mut self, index: usize, opened: Option<usize>) {
        let stage = &self.plan.stages[index];
        let barriers = BTreeSet::from_iter(stage.barriers().map(|(step, _)| step));
        for step in 0..stage.steps.len() {
            let ends = Some(step) == opened || !barriers.contains(&step) && self.has_reached((index, step));
            self.ended[index].iter_mut().for_each(|ended| ended[step] |= ends);
        }
        if self.ended[index].iter().flatten().all(|has_ended| *has_ended) {
            self.active.remove(&index);
        }
    }

    fn start_stages(&mut self) -> bool {
        let mut has_started = false;
        for (index, stage) in self.plan.stages.iter().enumerate() {
            if self.ended[index].is_none() && self.obstacle(index).is_none() {
                self.ended[index] = Some(vec![false; stage.steps.len()]);
                self.active.insert(index);
                self.go_on(index, None);
                has_started = true;
            }
        }
        has_started
    }

    fn is_open(&self, (index, step): Position) -> bool {
        self.ended[index].as_ref().is_some_and(|ended| ended[step])
    }

    fn open_barriers(&mut self) -> bool {
        let opens =
            |steps: &&Vec<Position>| !self.is_open(steps[0]) && steps.iter().all(|step| self.has_reached(*step));
        let opened = Vec::from_iter(self.barriers.values().filter(opens).flatten().copied());
        opened.iter().for_each(|(index, step)| self.go_on(*index, Some(*step)));
        !opened.is_empty()
    }

    fn field_path(&self, (index, step): Position) -> String {
        let stage = &self.plan.stages[index];
        format!("{}.barrier.name", stage.field_path(List::Steps, &stage.steps[step]))
    }

    fn check_stuck(&self) -> Result<(), Problem> {
        for (name, steps) in &self.barriers {
            let (there, missing): (Vec<Position>, Vec<_>) = steps.iter().partition(|step| self.has_reached(**step));
            let (Some(waiting), Some(missing)) = (there.first(), missing.first()) else { continue };
            let [waiter, late] = [waiting, missing].map(|(index, _)| &self.plan.stages[*index].name);
            let why = match self.obstacle(missing.0).filter(|_| self.ended[missing.0].is_none()) {
                _ if waiting.0 == missing.0 => {
                    "has it a second time; give each barrier of a stage its own name".to_owned()
                }
                Some(obstacle) => obstacle,
                None => "waits at another barrier first; put the barriers in the same order in all stages".to_owned(),
            };
            bail!(self.field_path(*missing), "barrier {name} can never open: {waiter} waits there, and {late} {why}");
        }
        Ok(())
    }

    /// One stage alone passes its barrier, as when a run leaves the others out. Two side by side that do were meant to meet.
    fn check_spelling(&self) -> Result<(), Problem> {
        let stages = &self.plan.stages;
        if self.plan.promoted.is_some() || stages.iter().any(|stage| stage.left_out || stage.open) {
            return Ok(());
        }
        let lone = Vec::from_iter(self.barriers.iter().filter(|(_, steps)| steps.len() == 1));
        for (name, steps) in &lone {
            let own = &stages[steps[0].0].order;
            let is_beside = |other: &StagePlan| other.order.group < own.group && other.order.after == own.after;
            if let Some((other, at)) = lone.iter().find(|(_, other)| is_beside(&stages[other[0].0])) {
                let stage = &stages[at[0].0].name;
                let message =
                    format!("no other stage has barrier {name}, and only {stage} has {other}; give both one name");
                bail!(self.field_path(steps[0]), "{message}");
            }
        }
        Ok(())
    }
}
