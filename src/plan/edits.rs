//! Reads the fields of the steps that change single objects.

use std::fmt;

use super::fields::count_from;
use super::order;
use crate::api::{Delete, Problem, Scale};
use crate::expr::{self, Error, Evaluator};

/// An object as a user names it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Named {
    pub namespace: Option<String>,
    /// As kubectl takes it: a kind, a plural or a short name, perhaps with `.group`.
    pub kind: String,
    pub name: String,
}

impl fmt::Display for Named {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.kind, self.name)
    }
}

fn parse(place: &str, text: &str) -> Result<Named, Error> {
    let is_part = |part: &&str| !part.is_empty() && !part.contains(|c: char| c.is_whitespace() || ",=*".contains(c));
    let parts = Vec::from_iter(text.trim().split('/'));
    match parts[..] {
        [ref namespace @ .., kind, name] if namespace.len() <= 1 && parts.iter().all(is_part) => Ok(Named {
            namespace: namespace.first().map(|name| (*name).to_owned()),
            kind: kind.into(),
            name: name.into(),
        }),
        _ => Err(Problem::new(
            place,
            format!("\"{text}\" does not name an object; write Kind/name, such as Deployment/web"),
        )
        .into()),
    }
}

/// The `workload` of the step with this `key`.
pub fn workload(evaluator: &Evaluator, place: &str, key: &str, text: &str) -> Result<Named, Error> {
    let place = format!("{place}.{key}.workload");
    parse(&place, &evaluator.text(&place, text)?)
}

pub fn resources(evaluator: &Evaluator, place: &str, step: &Delete) -> Result<Vec<Named>, Error> {
    let place = format!("{place}.delete");
    if [!step.resources.is_empty(), !step.paths.is_empty(), step.release].iter().filter(|set| **set).count() != 1 {
        return Err(Problem::new(place, "set exactly one of resources, paths and release: true").into());
    }
    let place = format!("{place}.resources");
    let texts = if step.resources.is_empty() { Vec::new() } else { order::items(evaluator, &place, &step.resources)? };
    expr::all(texts.iter().map(|text| parse(&place, text)))
}

/// How many pods a workload that has `now` is to have.
pub fn scaled(evaluator: &Evaluator, place: &str, step: &Scale, now: u64) -> Result<u64, Error> {
    let read =
        |key: &str, field| count_from(evaluator, &format!("{place}.scale.{key}"), field, 0..=10_000).map(u64::from);
    match (&step.count, &step.percentage) {
        (Some(field), None) => read("count", field),
        (None, Some(field)) => Ok(now.saturating_mul(read("percentage", field)?).div_ceil(100)),
        _ => Err(Problem::new(format!("{place}.scale"), "set exactly one of count and percentage").into()),
    }
}
