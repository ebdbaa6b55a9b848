//! Trimming, cutting, joining and indenting.

use std::collections::HashSet;

use gotmpl::Value::{self, Bool};

use super::args::ANY;
use super::{Args, Function, Outcome};
use crate::render::template::budget::{MAX_ITEMS, check_bytes, check_items};
use crate::render::template::value::{list, map, printed, text};

pub const FUNCTIONS: &[Function] = &[
    (&["indent"], 2, |a| indent(a, "")),
    (&["nindent"], 2, |a| indent(a, "\n")),
    (&["trim"], 1, |a| Ok(text(a.text(0)?.trim()))),
    (&["trimAll", "trimall"], 2, |a| {
        let unwanted: HashSet<char> = a.text(0)?.chars().collect();
        Ok(text(a.text(1)?.trim_matches(|character| unwanted.contains(&character))))
    }),
    (&["trimPrefix"], 2, |a| Ok(text(a.text(1)?.strip_prefix(&*a.text(0)?).unwrap_or(&a.text(1)?)))),
    (&["trimSuffix"], 2, |a| Ok(text(a.text(1)?.strip_suffix(&*a.text(0)?).unwrap_or(&a.text(1)?)))),
    (&["nospace"], 1, |a| Ok(text(a.text(0)?.replace(char::is_whitespace, "")))),
    (&["contains"], 2, |a| Ok(Bool(a.text(1)?.contains(&*a.text(0)?)))),
    (&["hasPrefix"], 2, |a| Ok(Bool(a.text(1)?.starts_with(&*a.text(0)?)))),
    (&["hasSuffix"], 2, |a| Ok(Bool(a.text(1)?.ends_with(&*a.text(0)?)))),
    (&["repeat"], 2, |a| {
        check_bytes(a.count(0)?.saturating_mul(a.text(1)?.len().max(1)))?;
        Ok(text(a.text(1)?.repeat(a.count(0)?)))
    }),
    (&["replace"], 3, |a| replace(&a.text(2)?, &a.text(0)?, &a.text(1)?).map(text)),
    (&["trunc"], 2, |a| {
        let (keep, whole) = (a.int(0)?, a.text(1)?);
        Ok(text(if keep < 0 { cut(&whole, whole.len() as i64 + keep, i64::MAX) } else { cut(&whole, 0, keep) }))
    }),
    (&["substr"], 3, |a| Ok(text(cut(&a.text(2)?, a.int(0)?, if a.int(1)? < 0 { i64::MAX } else { a.int(1)? })))),
    (&["abbrev"], 2, |a| Ok(text(abbreviate(&a.text(1)?, 0, a.int(0)?)))),
    (&["abbrevboth"], 3, |a| Ok(text(abbreviate(&a.text(2)?, a.int(0)?, a.int(1)?)))),
    (&["initials"], 1, |a| Ok(text(String::from_iter(a.text(0)?.split_whitespace().flat_map(|w| w.chars().next()))))),
    (&["plural"], 3, |a| a.get(usize::from(a.int(2)? != 1)).cloned()),
    (&["wrap"], 2, |a| wrap(&a.text(1)?, a.count(0)?, "\n", false)),
    (&["wrapWith"], 3, |a| wrap(&a.text(2)?, a.count(0)?, &a.text(1)?, true)),
    (&["splitList"], 2, |a| split(&a.text(1)?, &a.text(0)?, ANY).map(list)),
    (&["split"], 2, |a| split(&a.text(1)?, &a.text(0)?, ANY).map(numbered)),
    (&["splitn"], 3, |a| split(&a.text(2)?, &a.text(0)?, a.int(1)?.try_into().unwrap_or(ANY)).map(numbered)),
    (&["toStrings"], 1, |a| Ok(list(strings(a.get(0)?).into_iter().map(text)))),
    (&["sortAlpha"], 1, |a| {
        let mut items = strings(a.get(0)?);
        items.sort();
        Ok(list(items.into_iter().map(text)))
    }),
    (&["join"], 2, |a| {
        let items = strings(a.get(1)?);
        check_bytes(items.len().saturating_mul(a.text(0)?.len()))?;
        Ok(text(items.join(&a.text(0)?)))
    }),
];

fn indent(a: Args, lead: &str) -> Outcome {
    check_bytes(a.count(0)?)?;
    let padding = " ".repeat(a.count(0)?);
    a.budget.spend(padding.len())?;
    Ok(text(format!("{lead}{padding}{}", replace(&a.text(1)?, "\n", &format!("\n{padding}"))?)))
}

fn replace(whole: &str, old: &str, new: &str) -> Result<String, String> {
    check_bytes(whole.matches(old).count().saturating_mul(new.len()))?;
    Ok(whole.replace(old, new))
}

/// Counts bytes, as Go does, but never splits a character.
fn cut(whole: &str, start: i64, end: i64) -> &str {
    let within = |index: i64| index.clamp(0, whole.len() as i64) as usize;
    whole.get(whole.ceil_char_boundary(within(start))..whole.floor_char_boundary(within(end))).unwrap_or_default()
}

fn abbreviate(whole: &str, start: i64, width: i64) -> String {
    let length = whole.len() as i64;
    if width < 4 || start > 0 && width < 7 || length <= width {
        return whole.to_owned();
    }
    match start.min(length - (width - 3)) {
        ..=4 => format!("{}...", cut(whole, 0, width - 3)),
        start if start + width - 3 < length => format!("...{}...", cut(whole, start, start + width - 6)),
        start => format!("...{}", cut(whole, start, length)),
    }
}

fn wrap(whole: &str, width: usize, separator: &str, splits_words: bool) -> Outcome {
    let (width, separator) = (width.max(1), if separator.is_empty() { "\n" } else { separator });
    let (mut result, mut rest) = (String::new(), whole);
    while rest.len() > width {
        if let Some(after_space) = rest.strip_prefix(' ') {
            rest = after_space;
            continue;
        }
        let (line, after) = match rest[..rest.floor_char_boundary(width + 1)].rfind(' ') {
            Some(space) => (&rest[..space], &rest[space + 1..]),
            None if splits_words => rest.split_at(rest.ceil_char_boundary(width)),
            None => match rest.split_once(' ') {
                Some(parts) => parts,
                None => break,
            },
        };
        result.extend([line, separator]);
        check_bytes(result.len())?;
        rest = after;
    }
    Ok(text(result + rest))
}

fn split(whole: &str, separator: &str, most: usize) -> Result<Vec<Value>, String> {
    let parts: Vec<_> = match separator {
        "" => whole.split_inclusive(|_| true).take(MAX_ITEMS + 1).map(text).collect(),
        _ => whole.splitn(most, separator).take(MAX_ITEMS + 1).map(text).collect(),
    };
    check_items(parts.len()).map(|()| parts)
}

fn numbered(parts: Vec<Value>) -> Value {
    map(parts.into_iter().enumerate().map(|(index, part)| (format!("_{index}"), part)))
}

fn strings(value: &Value) -> Vec<String> {
    let items = if let Value::List(items) = value { items } else { std::slice::from_ref(value) };
    items.iter().filter(|item| **item != Value::Nil).map(printed).collect()
}
