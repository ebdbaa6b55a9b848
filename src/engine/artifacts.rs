//! Fixes a stage's images, which may take answers from registries.

use super::turn::Turn;
use crate::api::Reason;
use crate::error::Cause;
use crate::plan::{self, Aim, Lookup, Resolver};

impl Turn<'_> {
    pub(super) fn has_unfixed_artifacts(&self, index: usize) -> bool {
        self.decision.status.stages[index].artifacts.is_empty()
            && self
                .plan
                .deployment(&self.plan.stages[index])
                .is_some_and(|deployment| !deployment.service.artifacts.is_empty())
    }

    /// Also fixes those of the stage's other instances in `environment`. With waves it fixes those of all: later waves must
    /// get the version that the first has tried, whatever is published meanwhile.
    pub(super) fn fix_artifacts_with_siblings(
        &mut self,
        index: usize,
        environment: Option<&str>,
    ) -> Result<Option<Cause>, Cause> {
        let (mut asking, own) = (self.fix_artifacts(index)?, &self.plan.stages[index]);
        if self.plan.run.undoes.is_some() || own.wave == 0 && environment.is_none() {
            return Ok(asking);
        }
        if let Some(known) = self.pass.fixed_waves.get(&own.order.group) {
            return Ok(asking.or(known.clone()));
        }
        for other in (0..self.plan.stages.len()).filter(|other| self.plan.stages[*other].order.group == own.order.group)
        {
            if own.wave > 0 || Some(&*self.stage(other).environment) == environment {
                // A mistake here fails that instance when its turn comes.
                asking = asking.or(self.fix_artifacts(other).ok().flatten());
            }
        }
        self.pass.fixed_waves.extend((own.wave > 0).then(|| (own.order.group, asking.clone())));
        Ok(asking)
    }

    /// Gives what it still waits for, if anything.
    pub(super) fn fix_artifacts(&mut self, index: usize) -> Result<Option<Cause>, Cause> {
        if let Some(Aim { artifacts, commit, chart, .. }) = self.plan.aim(self.stage(index)) {
            let stage = self.stage(index);
            stage.artifacts = artifacts;
            stage.commit = commit;
            stage.chart = chart;
        }
        if !self.has_unfixed_artifacts(index) {
            return Ok(None);
        }
        let lookups = &self.facts.lookups;
        let answers = |lookup: &Lookup| lookups.get(lookup)?.clone().ok();
        let (plan, status) = (self.plan, &self.decision.status);
        let mut resolver = Resolver { plan, status, stage: index, answers: &answers, asked: Default::default() };
        let (images, asked) = (resolver.images(), resolver.asked);
        let open = asked.iter().find(|lookup| answers(lookup).is_none()).cloned();
        self.decision.lookups.extend(asked);
        if let Some(lookup) = open {
            let asking =
                || Ok(Some(Cause::new(Reason::Running, format!("asking the registry about {}", lookup.image_path))));
            return lookups.get(&lookup).and_then(|answer| answer.clone().err()).map_or_else(asking, Err);
        }
        let field_path = format!("stages.{}", self.plan.stages[index].stage);
        let images = images.map_err(|error| error.into_problem(&field_path))?.unwrap_or_default();
        let (stages, is_large) = (&self.decision.status.stages, self.plan.is_large());
        if !is_large || stages.iter().all(|other| other.artifacts != images) {
            plan::check_images(stages.iter().map(|stage| &stage.artifacts).chain([&images]), is_large)?;
        }
        self.stage(index).artifacts = images;
        Ok(None)
    }
}
