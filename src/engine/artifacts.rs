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
        plan::check_images(self.status().stages.iter().map(|stage| &stage.artifacts).chain([&images]))?;
        self.stage(index).artifacts = images;
        Ok(None)
    }
}
