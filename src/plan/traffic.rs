//! Reads the fields of routes, shifts and blue/green, and checks the order of those steps.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use super::steps::follows_canary;
use super::{Deployment, List, StagePlan, StepPlan, fields};
use crate::api::{BlueGreenScaleDown, Problem, ProblemKind, StepKind, TrafficShift, names};
use crate::expr::{Error, Evaluator};

pub const DEFAULT_SETTLE: SignedDuration = SignedDuration::from_secs(5);
const DEFAULT_DRAIN: SignedDuration = SignedDuration::from_secs(30);

/// A Service's `traffic`.
pub struct RoutePlan {
    pub place: String,
    pub kind: &'static str,
    pub name: String,
    pub settle: SignedDuration,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Shift {
    pub percentage: u32,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
}

impl Deployment<'_> {
    pub fn route(&self, evaluator: &Evaluator) -> Result<Option<RoutePlan>, Error> {
        let Some(traffic) = &self.service.traffic else { return Ok(None) };
        let place = format!("{}.traffic", self.service_place());
        let settle =
            traffic.settle.as_ref().map(|field| fields::duration(evaluator, &format!("{place}.settle"), field));
        let (place, kind, reference) = match (&traffic.http_route_ref, &traffic.virtual_service_ref) {
            (Some(reference), None) => (format!("{place}.httpRouteRef"), "HTTPRoute", reference),
            (None, Some(reference)) => (format!("{place}.virtualServiceRef"), "VirtualService", reference),
            _ => return Err(Problem::new(place, "set exactly one of httpRouteRef and virtualServiceRef").into()),
        };
        let name = evaluator.text(&place, &reference.name)?;
        if !names::is_object_name(&name) {
            return Err(Problem::new(place, format!("\"{name}\" is no object's name; give the name alone")).into());
        }
        Ok(Some(RoutePlan { place, kind, name, settle: settle.transpose()?.unwrap_or(DEFAULT_SETTLE) }))
    }
}

pub fn shift(evaluator: &Evaluator, place: &str, step: &TrafficShift) -> Result<Shift, Error> {
    let place = format!("{place}.trafficShift");
    let mut headers = BTreeMap::new();
    for (name, value) in &step.headers {
        let place = format!("{place}.headers.{name}");
        let refuse = |message: &str| Err(Problem::new(&place, message).into());
        if http::HeaderName::try_from(name).is_err() {
            return refuse("this is no header's name; use letters, digits and -");
        }
        let value = evaluator.text(&place, value)?;
        if value.is_empty() || value.trim() != value || value.contains(char::is_control) {
            return refuse("no request can have this value; give one line, with no space at its ends");
        }
        if headers.insert(name.to_ascii_lowercase(), value).is_some() {
            return refuse("another name differs only in case; keep one");
        }
    }
    let percentage = match &step.percentage {
        Some(field) => fields::count_from(evaluator, &format!("{place}.percentage"), field, 0..=100)?,
        None if headers.is_empty() => return Err(Problem::new(place, "set percentage or headers").into()),
        None => 0,
    };
    Ok(Shift { percentage, headers })
}

impl Shift {
    /// Refuses what only a route can do.
    pub fn check_unrouted(&self, place: &str, is_blue_green: bool) -> Result<(), Problem> {
        let refuse = |field: &str, what: &str| {
            let message = format!("{what}; set traffic on the Service to an HTTPRoute or a VirtualService");
            Err(Problem::new(format!("{place}.trafficShift.{field}"), message).of_kind(ProblemKind::MissingSetting))
        };
        match self.percentage {
            _ if !self.headers.is_empty() => refuse("headers", "only a route can match headers"),
            1..100 if is_blue_green => refuse("percentage", "without a route, blue/green takes only 0 or 100"),
            _ => Ok(()),
        }
    }
}

pub fn drain(evaluator: &Evaluator, place: &str, step: &BlueGreenScaleDown) -> Result<SignedDuration, Error> {
    let read = |field| fields::duration(evaluator, &format!("{place}.blueGreenScaleDown.drain"), field);
    step.drain.as_ref().map_or(Ok(DEFAULT_DRAIN), read)
}

fn ends_staging(step: &StepPlan) -> bool {
    matches!(step.kind, StepKind::BlueGreenSwap {} | StepKind::BlueGreenScaleDown(_) | StepKind::RollingDeploy(_))
}

/// The position of the `blueGreenDeploy` whose colour should be waiting for its swap after these steps.
pub fn staged_by(earlier: &[StepPlan]) -> Option<usize> {
    let last = earlier.iter().rposition(|step| ends_staging(step) || step.kind.is_blue_green())?;
    matches!(earlier[last].kind, StepKind::BlueGreenDeploy(_)).then_some(last)
}

/// Checks the order of a stage's steps.
pub(super) fn check_order(stage: &StagePlan) -> Result<(), Problem> {
    let steps = &stage.steps;
    let has_colours = steps.iter().any(|step| step.kind.is_blue_green());
    for (index, step) in steps.iter().enumerate() {
        let refuse = |message: &str| Err(Problem::new(stage.place(List::Steps, step), message));
        let (earlier, later) = steps.split_at(index);
        let is_swapped =
            later.iter().find(|step| ends_staging(step)).is_some_and(|step| step.kind == StepKind::BlueGreenSwap {});
        match &step.kind {
            StepKind::CanaryDeploy(_) if has_colours => {
                return refuse(
                    "a stage cannot have both a canary and blue/green; use trafficShift to try the new colour",
                );
            }
            StepKind::TrafficShift(_) if has_colours && !is_swapped => {
                return refuse("a shift in blue/green needs a later swap; add blueGreenSwap, before any scale down");
            }
            StepKind::TrafficShift(_) if !has_colours && !follows_canary(earlier) => {
                return refuse(
                    "there is no new version to shift to; put this step after canaryDeploy or blueGreenDeploy",
                );
            }
            _ => {}
        }
    }
    Ok(())
}
