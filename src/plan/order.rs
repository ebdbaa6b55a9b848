//! What a stage or step waits for, and into which instances it expands.

use std::collections::{BTreeMap, BTreeSet};

use super::fields::count;
use super::{Order, Span};
use crate::api::{self, Flow, Matrix, Problem, Scalar, Step, names};
use crate::error::bail;
use crate::expr::{self, Evaluator, Result};

const MAX_NAME: usize = 80;
const MAX_CELLS: usize = 10_000;

/// One combination of a matrix's values.
pub type Cell = BTreeMap<String, String>;

/// The entries of one written list, so far.
pub struct Sequence {
    first: usize,
    entries: Vec<(String, Span, Vec<Span>)>,
}

impl Sequence {
    pub fn from_group(first: usize) -> Self {
        Self { first, entries: Vec::new() }
    }

    /// The order of the next entry, which starts at `group`.
    pub fn order(&self, field_path: &str, flow: &Flow, group: usize) -> Result<Order, Problem> {
        let span = |name: &String| {
            let found = self.entries.iter().find(|(known, ..)| known == name).map(|(_, span, _)| *span);
            found.ok_or_else(|| {
                let advice = api::suggest(name, self.entries.iter().map(|(name, ..)| name));
                let message = format!("nothing before it is named {name}; name an earlier one: {advice}");
                Problem::new(format!("{field_path}.dependsOn"), message)
            })
        };
        let named = flow.depends_on.iter().flatten().map(span).collect::<Result<Vec<_>, _>>()?;
        let after = match (&flow.depends_on, flow.parallel, self.entries.last()) {
            (Some(_), Some(true), _) => {
                bail!(field_path, "set either parallel or dependsOn, not both");
            }
            (Some(_), ..) => named.clone(),
            (None, Some(true), Some((.., after))) => after.clone(),
            (None, _, None) => Vec::new(),
            (None, ..) => vec![(self.first, group)],
        };
        let when = flow.when.clone().unwrap_or_default();
        let conditions = when.condition.into_iter().collect();
        let manual = flow.manual == Some(true);
        Ok(Order { group, after, named, status: when.status, conditions, manual, max_concurrency: None })
    }

    pub fn push(&mut self, name: &str, order: &Order, end: usize) {
        self.entries.push((name.to_owned(), (order.group, end), order.after.clone()));
    }
}

/// The items of a list, with each expression split at commas, and none twice.
pub fn items(
    evaluator: &Evaluator,
    field_path: &str,
    list: impl IntoIterator<Item = impl AsRef<str>>,
) -> Result<Vec<String>> {
    let mut items = Vec::new();
    for item in list {
        let item = item.as_ref();
        match evaluator.value(field_path, item)? {
            serde_json::Value::Array(values) => items.extend(values.iter().map(expr::as_text)),
            value if expr::has_expression(item) => {
                items.extend(expr::as_text(&value).split(',').map(|part| part.trim().to_owned()))
            }
            _ => items.push(item.to_owned()),
        }
    }
    let mut seen = BTreeSet::new();
    items.retain(|item| !item.is_empty() && seen.insert(item.clone()));
    if items.is_empty() {
        Err(Problem::new(field_path, "the list is empty; give it at least one value").into())
    } else {
        Ok(items)
    }
}

/// Without a matrix there is one cell, which is empty.
pub fn cells(evaluator: &Evaluator, field_path: &str, matrix: Option<&Matrix>) -> Result<Vec<Cell>> {
    let mut cells = vec![Cell::new()];
    let Some(matrix) = matrix else { return Ok(cells) };
    let text = |scalar: &Scalar| expr::as_text(&api::encode(scalar));
    for (axis, values) in &matrix.axes {
        let field_path = format!("{field_path}.matrix.axes.{axis}");
        let values = items(evaluator, &field_path, values.iter().map(text))?;
        if cells.len().saturating_mul(values.len()) > MAX_CELLS {
            let message = "the matrix is past the limits of 1,000 instances of a stage and 1,000 steps in each; give it fewer values";
            bail!(field_path, "{message}");
        }
        let with =
            |cell: &Cell, value: &String| cell.clone().into_iter().chain([(axis.clone(), value.clone())]).collect();
        cells = cells.iter().flat_map(|cell| values.iter().map(move |value| with(cell, value))).collect();
    }
    let field_path = format!("{field_path}.matrix.exclude");
    for entry in &matrix.exclude {
        let mut excluded = Vec::new();
        for (axis, value) in entry {
            if !matrix.axes.contains_key(axis) {
                let advice = api::suggest(axis, matrix.axes.keys());
                bail!(field_path, "there is no axis {axis}; {advice}");
            }
            excluded.push((axis, evaluator.text(&field_path, &text(value))?));
        }
        cells.retain(|cell| !excluded.iter().all(|(axis, value)| cell.get(*axis) == Some(value)));
    }
    if cells.is_empty() {
        Err(Problem::new(field_path, "it leaves no combination; exclude fewer").into())
    } else {
        Ok(cells)
    }
}

/// `base` with a readable suffix of `parts`, unlike any name in `taken`.
pub fn instance_name<'a>(
    base: &str,
    parts: impl IntoIterator<Item = &'a String>,
    taken: &mut BTreeSet<String>,
) -> String {
    let readable = |part: &String| part.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
    let whole = parts.into_iter().fold(base.to_owned(), |name, part| format!("{name}-{}", readable(part)));
    let name = names::fit(&whole, MAX_NAME);
    let mut choices = std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}-{number}")));
    choices.find(|choice| taken.insert(choice.clone())).unwrap_or_default()
}

/// Gives each step without a name its key, then key_2, key_3.
pub fn give_names(steps: &mut [Step]) {
    let mut taken: BTreeSet<String> = steps.iter().filter_map(|step| step.name.clone()).collect();
    for step in steps.iter_mut().filter(|step| step.name.is_none()) {
        let key = step.kind.key();
        let mut names = std::iter::once(key.to_owned()).chain((2..).map(|number| format!("{key}_{number}")));
        step.name = names.find(|name| taken.insert(name.clone()));
    }
}

pub fn max_concurrency(evaluator: &Evaluator, field_path: &str, flow: &Flow) -> Result<Option<u32>> {
    let Some(field) = &flow.max_concurrency else { return Ok(None) };
    count(evaluator, &format!("{field_path}.maxConcurrency"), field, 1000).map(Some)
}
