//! Picks an Environment's infrastructures by their labels.

use std::collections::BTreeSet;

use kube::core::{Expression, Selector, SelectorExt};

use super::order;
use crate::api::{self, Infrastructure, LabelOperator, LabelSelector, Problem, ProblemKind};
use crate::error::bail;
use crate::expr::{Evaluator, Result};

pub(super) fn read(evaluator: &Evaluator, field_path: &str, written: &LabelSelector) -> Result<Selector> {
    let labels = evaluator.texts(&format!("{field_path}.selector.matchLabels"), &written.match_labels)?;
    let mut all = Vec::from_iter(labels.into_iter().map(|(key, value)| Expression::Equal(key, value)));
    for (number, requirement) in written.match_expressions.iter().enumerate() {
        let field_path = format!("{field_path}.selector.matchExpressions.{number}.values");
        let values = || order::items(evaluator, &field_path, &requirement.values).map(BTreeSet::from_iter);
        let key = requirement.key.clone();
        all.push(match requirement.operator {
            LabelOperator::In => Expression::In(key, values()?),
            LabelOperator::NotIn => Expression::NotIn(key, values()?),
            operator if !requirement.values.is_empty() => bail!(field_path, "{operator:?} takes none; remove them"),
            LabelOperator::Exists => Expression::Exists(key),
            LabelOperator::DoesNotExist => Expression::DoesNotExist(key),
        });
    }
    Ok(all.into_iter().collect())
}

/// To select nothing is a mistake: the stage would succeed without having deployed.
pub(super) fn pick(
    field_path: &str,
    selector: &Selector,
    environment: &str,
    known: &[Infrastructure],
) -> Result<Vec<Infrastructure>, Problem> {
    let picked = Vec::from_iter(known.iter().filter(|own| selector.matches(&own.labels)).cloned());
    if !picked.is_empty() {
        return Ok(picked);
    }
    let labels = known.iter().flat_map(|own| &own.labels).map(|(key, value)| format!("{key}={value}"));
    let remedy = match BTreeSet::from_iter(labels) {
        labels if labels.is_empty() => "give its infrastructures labels".to_owned(),
        labels => format!("select by the labels that they have: {}", api::list(labels)),
    };
    let message = format!("no infrastructure of Environment {environment} matches {selector}; {remedy}");
    Err(Problem::new(format!("{field_path}.selector"), message).of_kind(ProblemKind::InEnvironment(environment.into())))
}
