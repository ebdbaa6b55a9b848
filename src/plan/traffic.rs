//! Reads the fields of routes, shifts and blue/green, and checks the order of those steps.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use super::{Deployment, List, StagePlan, StepPlan, fields};
use crate::api::{Problem, ProblemKind, StepKind, TrafficShift, names};
use crate::error::bail;
use crate::expr::{Evaluator, Result};

pub const DEFAULT_SETTLE: SignedDuration = SignedDuration::from_secs(5);

/// A Service's `traffic`.
pub struct RoutePlan {
    pub field_path: String,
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
    pub fn route(&self, evaluator: &Evaluator) -> Result<Option<RoutePlan>> {
        let Some(traffic) = &self.service.traffic else { return Ok(None) };
        let field_path = format!("{}.traffic", self.service_path());
        let settle =
            traffic.settle.as_ref().map(|field| fields::duration(evaluator, &format!("{field_path}.settle"), field));
        let (field_path, kind, reference) = match (&traffic.http_route_ref, &traffic.virtual_service_ref) {
            (Some(reference), None) => (format!("{field_path}.httpRouteRef"), "HTTPRoute", reference),
            (None, Some(reference)) => (format!("{field_path}.virtualServiceRef"), "VirtualService", reference),
            _ => bail!(field_path, "set exactly one of httpRouteRef and virtualServiceRef"),
        };
        let name = evaluator.text(&field_path, &reference.name)?;
        if !names::is_object_name(&name) {
            bail!(field_path, "\"{name}\" is no object's name; give the name alone");
        }
        Ok(Some(RoutePlan { field_path, kind, name, settle: settle.transpose()?.unwrap_or(DEFAULT_SETTLE) }))
    }
}

pub fn shift(evaluator: &Evaluator, field_path: &str, step: &TrafficShift) -> Result<Shift> {
    let field_path = format!("{field_path}.trafficShift");
    let mut headers = BTreeMap::new();
    for (name, value) in &step.headers {
        let field_path = format!("{field_path}.headers.{name}");
        let refuse = |message: &str| Err(Problem::new(&field_path, message).into());
        if http::HeaderName::try_from(name).is_err() {
            return refuse("this is no header's name; use letters, digits and -");
        }
        let value = evaluator.text(&field_path, value)?;
        if value.is_empty() || value.trim() != value || value.contains(char::is_control) {
            return refuse("no request can have this value; give one line, with no space at its ends");
        }
        if headers.insert(name.to_ascii_lowercase(), value).is_some() {
            return refuse("another name differs only in case; keep one");
        }
    }
    let percentage = match &step.percentage {
        Some(field) => fields::count_from(evaluator, &format!("{field_path}.percentage"), field, 0..=100)?,
        None if headers.is_empty() => bail!(field_path, "set percentage or headers"),
        None => 0,
    };
    Ok(Shift { percentage, headers })
}

impl Shift {
    /// Refuses what only a route can do.
    pub fn check_unrouted(&self, field_path: &str, is_blue_green: bool) -> Result<(), Problem> {
        let refuse = |field: &str, what: &str| {
            let message = format!("{what}; set traffic on the Service to an HTTPRoute or a VirtualService");
            Err(Problem::new(format!("{field_path}.trafficShift.{field}"), message)
                .of_kind(ProblemKind::MissingSetting))
        };
        match self.percentage {
            _ if !self.headers.is_empty() => refuse("headers", "only a route can match headers"),
            1..100 if is_blue_green => refuse("percentage", "without a route, blue/green takes only 0 or 100"),
            _ => Ok(()),
        }
    }
}

fn ends_staging(step: &StepPlan) -> bool {
    matches!(step.kind, StepKind::BlueGreenSwap(_) | StepKind::BlueGreenScaleDown(_) | StepKind::RollingDeploy(_))
}

/// The position of the `blueGreenDeploy` whose color should be waiting for its swap after these steps.
pub fn staged_by(earlier: &[StepPlan]) -> Option<usize> {
    let last = earlier.iter().rposition(|step| ends_staging(step) || step.kind.is_blue_green())?;
    matches!(earlier[last].kind, StepKind::BlueGreenDeploy(_)).then_some(last)
}

/// Checks the order of a stage's steps.
pub(super) fn check_order(stage: &StagePlan) -> Result<(), Problem> {
    let steps = &stage.steps;
    let has_colors = steps.iter().any(|step| step.kind.is_blue_green());
    for (index, step) in steps.iter().enumerate() {
        let refuse = |message: &str| Err(Problem::new(stage.field_path(List::Steps, step), message));
        let (earlier, later) = steps.split_at(index);
        let ending = later.iter().find(|step| ends_staging(step));
        let is_swapped = ending.is_some_and(|step| matches!(step.kind, StepKind::BlueGreenSwap(_)));
        match &step.kind {
            StepKind::CanaryDeploy(_) if has_colors => {
                return refuse(
                    "a stage cannot have both a canary and blue/green; use trafficShift to try the new color",
                );
            }
            StepKind::TrafficShift(_) if has_colors && !is_swapped => {
                return refuse("a shift in blue/green needs a later swap; add blueGreenSwap, before any scale down");
            }
            StepKind::TrafficShift(_) if !has_colors && !follows_canary(earlier) => {
                return refuse(
                    "there is no new version to shift to; put this step after canaryDeploy or blueGreenDeploy",
                );
            }
            _ => {}
        }
    }
    Ok(())
}

/// Whether a canary should be running after these steps.
pub fn follows_canary(earlier: &[StepPlan]) -> bool {
    let mut since = earlier.iter().rev().take_while(|step| !ends_canary(step));
    since.any(|step| matches!(step.kind, StepKind::CanaryDeploy(_)))
}

pub(super) fn ends_canary(step: &StepPlan) -> bool {
    matches!(step.kind, StepKind::RollingDeploy(_) | StepKind::CanaryDelete(_))
}
