//! Reads a metric that an HTTP endpoint or a script gives, with the code of the steps of those names.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use super::fields::{duration, now_or_later};
use super::query::PodsScope;
use super::request::{HttpRequest, http_request};
use super::script::{Program, ScriptPlan, script_env, script_plan};
use crate::api::{DurationText, HttpMetric, Metric, Problem, ScriptMetric, Verify};
use crate::error::bail;
use crate::expr::{self, Entry, Evaluator, Result, Scope, Secrets};
use crate::verify::reading;

const REQUEST_TIME: SignedDuration = SignedDuration::from_secs(30);
/// It includes the time to pull the image.
const SCRIPT_TIME: SignedDuration = SignedDuration::from_mins(3);
/// The step's other metrics wait as long. A script's token lasts no less.
const LONGEST: SignedDuration = SignedDuration::from_mins(10);

/// Where a metric stands, and the pods that it is asked about.
#[derive(Clone)]
pub struct Subject {
    pub field_path: String,
    /// `None` if it does not read them.
    pub pods: Option<Vec<String>>,
}

pub struct EndpointPlan {
    pub request: HttpRequest,
    pub json_path: String,
    pub timeout: SignedDuration,
}

pub struct MetricScriptPlan {
    pub script: ScriptPlan,
    pub variables: BTreeMap<String, String>,
    pub timeout: SignedDuration,
}

impl Subject {
    pub fn new(step_path: &str, (number, metric): (usize, &Metric), pods: Vec<String>) -> Self {
        Self { field_path: format!("{step_path}.verify.metrics.{number}"), pods: metric.reads_pods().then_some(pods) }
    }

    fn scope<'a>(&self, run: &'a dyn Scope, separator: &str) -> PodsScope<'a> {
        PodsScope { run, pods: self.pods.as_ref().map(|pods| pods.join(separator)), entry: |text| Entry::Data(text) }
    }

    pub fn endpoint(&self, run: &dyn Scope, secrets: Option<&Secrets>, metric: &HttpMetric) -> Result<EndpointPlan> {
        let (field_path, plain) = (format!("{}.http", self.field_path), Evaluator::new(run, None));
        if metric.url.is_empty() && metric.connector_ref.is_none() {
            bail!(field_path, "set url");
        }
        let json_path = json_path(&plain, &format!("{field_path}.jsonPath"), &metric.json_path);
        let timeout = timeout(&plain, &field_path, &metric.timeout, REQUEST_TIME);
        let scope = self.scope(run, ",");
        let request = http_request(&Evaluator::new(&scope, secrets), &self.field_path, &metric.request());
        expr::all([outcome(&request), outcome(&json_path), outcome(&timeout)])?;
        Ok(EndpointPlan { request: request?, json_path: json_path?, timeout: timeout? })
    }

    pub fn script(
        &self,
        run: &dyn Scope,
        secrets: Option<&Secrets>,
        metric: &ScriptMetric,
    ) -> Result<MetricScriptPlan> {
        let script = self.program(run, metric);
        let timeout = self.script_time(run, metric);
        let scope = self.scope(run, " ");
        let variables = script_env(&Evaluator::new(&scope, secrets), &self.field_path, &metric.script());
        expr::all([outcome(&script), outcome(&variables), outcome(&timeout)])?;
        Ok(MetricScriptPlan { script: script?, variables: variables?, timeout: timeout? })
    }

    fn program(&self, run: &dyn Scope, metric: &ScriptMetric) -> Result<ScriptPlan> {
        let mut plan = script_plan(&Evaluator::new(run, None), &self.field_path, &metric.script())?;
        // A node reads the two streams apart, so an earlier warning could come to stand after the value.
        if let Program::Shell(_, text) = &mut plan.program {
            text.insert_str(0, "exec 2>&1; ");
        }
        Ok(plan)
    }

    fn script_time(&self, run: &dyn Scope, metric: &ScriptMetric) -> Result<SignedDuration> {
        timeout(&Evaluator::new(run, None), &format!("{}.script", self.field_path), &metric.timeout, SCRIPT_TIME)
    }
}

/// For [`expr::all`], so that a mistake in any field comes before a value that another waits for.
fn outcome<T>(result: &Result<T>) -> Result<()> {
    result.as_ref().map(drop).map_err(Clone::clone)
}

fn json_path(evaluator: &Evaluator, field_path: &str, text: &str) -> Result<String> {
    let path = evaluator.text(field_path, text)?;
    reading::check_path(&path).map_err(|why| Problem::new(field_path, why))?;
    Ok(path)
}

fn timeout(
    evaluator: &Evaluator,
    field_path: &str,
    text: &Option<DurationText>,
    default: SignedDuration,
) -> Result<SignedDuration> {
    let field_path = format!("{field_path}.timeout");
    let time = text.as_ref().map_or(Ok(default), |text| duration(evaluator, &field_path, text))?;
    if !(SignedDuration::from_secs(1)..=LONGEST).contains(&time) {
        bail!(field_path, "it does not fit; give one from 1s to 10m");
    }
    Ok(time)
}

fn subjects<'a>(field_path: &'a str, step: &'a Verify) -> impl Iterator<Item = (Subject, &'a Metric)> {
    step.metrics.iter().enumerate().map(|metric| (Subject::new(field_path, metric, vec!["pod".to_owned()]), metric.1))
}

/// Of the step's requests and scripts, for an example of a pod.
fn outcomes(run: &dyn Scope, secrets: &Secrets, field_path: &str, step: &Verify) -> Vec<Result<()>> {
    let mut outcomes = Vec::new();
    for (subject, metric) in subjects(field_path, step) {
        outcomes.extend(metric.http.iter().map(|http| subject.endpoint(run, Some(secrets), http).map(drop)));
        outcomes.extend(metric.script.iter().map(|script| subject.script(run, Some(secrets), script).map(drop)));
    }
    outcomes
}

/// Evaluates all that may read a Secret. It asks for each Secret before it gives any other error.
pub fn evaluate_metrics(run: &dyn Scope, secrets: &Secrets, field_path: &str, step: &Verify) -> Result<()> {
    let mut outcomes = outcomes(run, secrets, field_path, step);
    outcomes.sort_by_key(|outcome| !matches!(outcome, Err(expr::Error::NeedsSecret(_))));
    expr::all(outcomes).map(drop)
}

pub(super) fn check_with_secrets(
    run: &dyn Scope,
    secrets: &Secrets,
    field_path: &str,
    step: &Verify,
) -> Result<(), Problem> {
    outcomes(run, secrets, field_path, step).into_iter().try_for_each(now_or_later)
}

/// Checks the fields that read no Secret, which a Template's own check can do too.
pub(super) fn check_plain_fields(run: &dyn Scope, field_path: &str, step: &Verify) -> Result<(), Problem> {
    let evaluator = Evaluator::new(run, None);
    for (subject, metric) in subjects(field_path, step) {
        if let Some(http) = &metric.http {
            let field_path = format!("{}.http", subject.field_path);
            now_or_later(json_path(&evaluator, &format!("{field_path}.jsonPath"), &http.json_path))?;
            now_or_later(timeout(&evaluator, &field_path, &http.timeout, REQUEST_TIME))?;
        }
        if let Some(script) = &metric.script {
            now_or_later(subject.program(run, script)).and(now_or_later(subject.script_time(run, script)))?;
        }
    }
    Ok(())
}
