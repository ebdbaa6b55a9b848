//! Reads fields that hold a number or a duration, or an expression for one.

use jiff::SignedDuration;

use super::StepPlan;
use crate::api::{self, CanaryDeploy, Count, DurationText, Problem, StepKind};
use crate::expr::{self, Error, Evaluator};

const DEFAULT_STEP_TIME: SignedDuration = SignedDuration::from_mins(10);

pub fn duration(evaluator: &Evaluator, place: &str, field: &DurationText) -> Result<SignedDuration, Error> {
    api::duration::parse(&evaluator.text(place, &field.0)?).map_err(|message| Problem::new(place, message).into())
}

pub fn count(evaluator: &Evaluator, place: &str, field: &Count, most: u32) -> Result<u32, Error> {
    let text = match field {
        Count::Number(number) => number.to_string(),
        Count::Text(text) => evaluator.text(place, text)?,
    };
    let number = text.trim().parse().ok().filter(|number| (1..=most).contains(number));
    number.ok_or_else(|| {
        Problem::new(place, format!("\"{text}\" does not fit; give a whole number from 1 to {most}")).into()
    })
}

/// All the time that one attempt of the step at `place` has.
pub fn step_budget(evaluator: &Evaluator, place: &str, step: &StepPlan) -> Result<SignedDuration, Error> {
    let timeout = match &step.timeout {
        Some(timeout) => duration(evaluator, &format!("{place}.timeout"), timeout),
        None => Ok(DEFAULT_STEP_TIME),
    };
    let on_top = match &step.kind {
        StepKind::Wait(wait) => duration(evaluator, &format!("{place}.wait.duration"), &wait.duration),
        _ => Ok(SignedDuration::ZERO),
    };
    expr::all([timeout, on_top]).map(|parts| parts.into_iter().sum())
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CanarySize {
    Count(u32),
    Percentage(u32),
}

pub fn canary_size(evaluator: &Evaluator, place: &str, step: &CanaryDeploy) -> Result<CanarySize, Error> {
    let place = format!("{place}.canaryDeploy");
    match (&step.count, &step.percentage) {
        (Some(field), None) => count(evaluator, &format!("{place}.count"), field, 10_000).map(CanarySize::Count),
        (None, Some(field)) => count(evaluator, &format!("{place}.percentage"), field, 100).map(CanarySize::Percentage),
        _ => Err(Problem::new(place, "set exactly one of count and percentage").into()),
    }
}
