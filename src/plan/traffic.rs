//! Reads the fields of routes, shifts and blue/green, and checks the order of those steps.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use super::{Deployment, List, StagePlan, StepPlan, fields};
use crate::api::{DurationText, Problem, ProblemKind, StepKind, Traffic, TrafficCookie, TrafficShift, names};
use crate::error::bail;
use crate::expr::{Evaluator, Result};

pub const DEFAULT_SETTLE: SignedDuration = SignedDuration::from_secs(5);

/// A Service's `traffic`.
pub struct RoutePlan {
    pub field_path: String,
    pub kind: &'static str,
    pub name: String,
    pub settle: SignedDuration,
    pub trusts_controller: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Shift {
    pub percentage: u32,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// The percentage of requests that is copied to the new version.
    pub mirror: u32,
    /// There is none at 0 and 100 percent, where every user must move.
    pub cookie: Option<Cookie>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Cookie {
    pub name: String,
    pub max_age_seconds: Option<i64>,
    /// Differs in each run, so that the users of one canary are not all sent to the next.
    pub token: String,
}

impl Deployment<'_> {
    pub fn route(&self, evaluator: &Evaluator) -> Result<Option<RoutePlan>> {
        let Some(traffic) = &self.service.traffic else { return Ok(None) };
        let field_path = format!("{}.traffic", self.service_path());
        let settle =
            traffic.settle.as_ref().map(|field| fields::duration(evaluator, &format!("{field_path}.settle"), field));
        let Some((field, kind, reference)) = traffic.route() else { bail!(field_path, "{}", Traffic::ONE_ROUTE) };
        let field_path = format!("{field_path}.{field}");
        let name = evaluator.text(&field_path, &reference.name)?;
        if !names::is_object_name(&name) {
            bail!(field_path, "\"{name}\" is no object's name; give the name alone");
        }
        let settle = settle.transpose()?.unwrap_or(DEFAULT_SETTLE);
        Ok(Some(RoutePlan { field_path, kind, name, settle, trusts_controller: traffic.trust_controller }))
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
        None if step.cookie.is_some() => bail!(format!("{field_path}.cookie"), "it needs a split; set percentage"),
        None if headers.is_empty() && step.mirror.is_none() => {
            bail!(field_path, "set percentage or headers, or mirror")
        }
        None => 0,
    };
    let mirror = match step.mirror.as_ref().map(|mirror| &mirror.percentage) {
        Some(Some(field)) => fields::count_from(evaluator, &format!("{field_path}.mirror.percentage"), field, 1..=100)?,
        Some(None) => 100,
        None => 0,
    };
    let cookie = step.cookie.as_ref().map(|own| cookie(evaluator, &format!("{field_path}.cookie"), own)).transpose()?;
    Ok(Shift { percentage, headers, mirror, cookie: cookie.filter(|_| (1..100).contains(&percentage)) })
}

fn cookie(evaluator: &Evaluator, field_path: &str, cookie: &TrafficCookie) -> Result<Cookie> {
    let (name_path, age_path) = (format!("{field_path}.name"), format!("{field_path}.maxAge"));
    let name = evaluator.text(&name_path, &cookie.name)?;
    // It goes into a regular expression. Browsers have further rules for names that begin with two underscores.
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphanumeric()) && has_only(&name, "-_");
    if !is_plain || name.len() > 64 {
        bail!(name_path, "use up to 64 letters, digits, - and _, and begin with a letter or a digit");
    }
    let read = |text: &String| fields::duration(evaluator, &age_path, &DurationText(text.clone()));
    let max_age = cookie.max_age.as_ref().map(read).transpose()?;
    let max_age_seconds = max_age.map(|age| age.as_secs());
    if max_age_seconds.is_some_and(|seconds| seconds < 1) {
        bail!(age_path, "a browser would drop the cookie at once; give 1s or more");
    }
    Ok(Cookie { name, max_age_seconds, token: String::new() })
}

fn has_only(text: &str, punctuation: &str) -> bool {
    text.chars().all(|own| own.is_ascii_alphanumeric() || punctuation.contains(own))
}

/// What a later step will ask of the route. A value that is not known yet gets a stand-in.
pub fn foreseen_shift(evaluator: &Evaluator, step: &TrafficShift) -> Shift {
    shift(evaluator, "", step).unwrap_or_else(|_| {
        let cookie = step.cookie.as_ref().map(|_| Cookie { name: "unknown".to_owned(), ..Cookie::default() });
        let header = |(name, value): (&String, &String)| {
            (name.to_ascii_lowercase(), evaluator.text("", value).unwrap_or_else(|_| "unknown".to_owned()))
        };
        Shift {
            percentage: if cookie.is_some() { 50 } else { 100 },
            headers: step.headers.iter().map(header).collect(),
            mirror: if step.mirror.is_some() { 100 } else { 0 },
            cookie,
        }
    })
}

/// Refuses a shift that the Service's kind of route cannot make.
pub(super) fn check_shift(
    evaluator: &Evaluator,
    stage: &StagePlan,
    traffic: Option<&Traffic>,
    field_path: &str,
    step: &TrafficShift,
) -> Result<(), Problem> {
    let shift = foreseen_shift(evaluator, step);
    let needs = [
        ("cookie", shift.cookie.is_some(), "users who have it stay"),
        ("mirror", shift.mirror > 0, "all requests stay"),
    ];
    if let Some((field, _, who)) = needs.into_iter().find(|(_, is_set, _)| *is_set && replaces(stage)) {
        let message =
            format!("{who} with the stable pods, which replace would stop; remove {field}, or canaryDeploy.replace");
        bail!(format!("{field_path}.trafficShift.{field}"), "{message}");
    }
    match traffic.and_then(Traffic::route) {
        Some((_, kind, _)) => shift.check_kind(field_path, kind, has_baseline(stage)),
        None => shift.check_unrouted(field_path, stage.steps.iter().any(|step| step.kind.is_blue_green())),
    }
}

pub fn replaces(stage: &StagePlan) -> bool {
    stage.has_step(|kind| matches!(kind, StepKind::CanaryDeploy(canary) if canary.replace))
}

pub fn has_baseline(stage: &StagePlan) -> bool {
    stage.has_step(|kind| matches!(kind, StepKind::CanaryDeploy(canary) if canary.baseline))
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
            _ if self.mirror > 0 => refuse("mirror", "only a route can mirror requests"),
            _ if self.cookie.is_some() => refuse("cookie", "only a route can set a cookie"),
            1..100 if is_blue_green => refuse("percentage", "without a route, blue/green takes only 0 or 100"),
            _ => Ok(()),
        }
    }

    /// Refuses what no route of this kind can do.
    pub fn check_kind(&self, field_path: &str, kind: &str, has_baseline: bool) -> Result<(), Problem> {
        let refuse =
            |field: &str, message: &str| Err(Problem::new(format!("{field_path}.trafficShift.{field}"), message));
        if kind == "GRPCRoute" && self.cookie.is_some() {
            return refuse("cookie", "gRPC clients keep no cookies; remove it, and choose clients with headers");
        }
        if kind != "Ingress" {
            return Ok(());
        }
        // NGINX ignores an annotation with other characters, and drops a header that has an underscore.
        if let Some((name, _)) =
            self.headers.iter().find(|(name, value)| !has_only(name, "-") || !has_only(value, "-._~/: "))
        {
            let message =
                "NGINX would not match it; use letters, digits and - in the name, and also . _ ~ / : in the value";
            return refuse(&format!("headers.{name}"), message);
        }
        match self.headers.len() {
            _ if self.mirror > 0 => refuse(
                "mirror",
                "NGINX's canary annotations cannot mirror; remove it, or use an HTTPRoute or a VirtualService",
            ),
            2.. => refuse("headers", "NGINX's canary annotations match only one header; keep one"),
            1 if self.cookie.is_some() => {
                refuse("cookie", "NGINX ignores the header of a user who has the cookie; use them in separate shifts")
            }
            _ if has_baseline && self.percentage > 0 => refuse(
                "percentage",
                "an Ingress has only one canary, so the baseline would get no requests; remove canaryDeploy.baseline",
            ),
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
