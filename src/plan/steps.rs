//! Names a stage's steps, and checks that they make sense together.

use std::collections::BTreeSet;

use super::StepPlan;
use super::inputs::{self, Declared};
use crate::api::{Problem, Step, StepKind};

/// Plans the list of steps at `place`, adding its inputs to `declared`.
pub fn plan(place: &str, steps: &[Step], deploys: bool, declared: &mut Declared) -> Result<Vec<StepPlan>, Problem> {
    let mut taken = BTreeSet::new();
    if let Some(name) = steps.iter().filter_map(|step| step.name.clone()).find(|name| !taken.insert(name.clone())) {
        return Err(Problem::new(place, format!("two steps are named {name}; give each its own name")));
    }
    let mut planned = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let name = step.name.clone().unwrap_or_else(|| default_name(step.kind.key(), &mut taken));
        let place = format!("{place}.{name}");
        check_fit(&place, &step.kind, &steps[index + 1..], deploys)?;
        let (step, inputs) = inputs::extract(&place, step)?;
        declared.extend(inputs);
        planned.push(StepPlan { name, timeout: step.timeout, kind: step.kind });
    }
    Ok(planned)
}

fn default_name(key: &str, taken: &mut BTreeSet<String>) -> String {
    let mut names = std::iter::once(key.to_owned()).chain((2..).map(|number| format!("{key}_{number}")));
    names.find(|name| taken.insert(name.clone())).unwrap_or_default()
}

fn check_fit(place: &str, kind: &StepKind, later: &[Step], deploys: bool) -> Result<(), Problem> {
    if kind.needs_target() && !deploys {
        let message = format!("{} needs a deploy stage; give the stage services and environments", kind.key());
        return Err(Problem::new(place, message));
    }
    let ends_canary = |step: &Step| matches!(step.kind, StepKind::RollingDeploy(_) | StepKind::CanaryDelete {});
    if matches!(kind, StepKind::CanaryDeploy(_)) && !later.iter().any(ends_canary) {
        return Err(Problem::new(
            place,
            "no later step ends this canary; add rollingDeploy to promote it, or canaryDelete",
        ));
    }
    Ok(())
}
