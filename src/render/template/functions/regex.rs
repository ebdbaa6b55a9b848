//! Regular expressions.

use gotmpl::Value::Bool;
use regex::Captures;

use super::{Args, Function, Outcome};
use crate::render::template::budget::{STEP, check_bytes, check_items};
use crate::render::template::value::{list, text};

const MAX_GROUPS: usize = 50;

pub const FUNCTIONS: &[Function] = &[
    (&["regexMatch", "mustRegexMatch"], 2, |a| Ok(Bool(!found(a, 1)?.is_empty()))),
    (&["regexFind", "mustRegexFind"], 2, |a| Ok(text(found(a, 1)?.concat()))),
    (&["regexFindAll", "mustRegexFindAll"], 3, |a| Ok(list(found(a, most(a)?)?.into_iter().map(text)))),
    (&["regexReplaceAll", "mustRegexReplaceAll"], 3, |a| replace(a, true)),
    (&["regexReplaceAllLiteral", "mustRegexReplaceAllLiteral"], 3, |a| replace(a, false)),
    (&["regexSplit", "mustRegexSplit"], 3, split),
    (&["regexQuoteMeta"], 1, |a| {
        let escaped = |c| r"\.+*?()|[]{}^$".contains(c).then_some('\\').into_iter().chain([c]);
        Ok(text(String::from_iter(a.text(0)?.chars().flat_map(escaped))))
    }),
];

/// A negative count means all.
fn most(a: Args) -> Result<usize, String> {
    Ok(a.int(2)?.try_into().unwrap_or(usize::MAX))
}

/// Visits the matches of the first argument in the second.
fn search(a: Args, most: usize, mut visit: impl FnMut(Captures) -> Result<(), String>) -> Result<(), String> {
    let (pattern, subject) = (a.text(0)?, a.text(1)?);
    // A counted repeat or a Unicode class compiles to far more than its text.
    let states = pattern.len() * if pattern.contains('{') || pattern.to_lowercase().contains(r"\p") { STEP } else { 1 };
    a.budget.spend(states.saturating_mul(STEP + subject.len()))?;
    let regex = crate::expr::pattern::compile(&pattern);
    let regex = regex.map_err(|error| format!("the pattern is not valid: {error}"))?;
    if regex.captures_len() > MAX_GROUPS {
        return Err(format!("the pattern has over {MAX_GROUPS} groups; use (?:...)"));
    }
    regex.captures_iter(&subject).take(most).enumerate().try_for_each(|(count, groups)| {
        // Each search may read to the end of the text.
        a.budget.spend(STEP + subject.len())?;
        check_items(count).and_then(|()| visit(groups))
    })
}

fn span(groups: &Captures) -> std::ops::Range<usize> {
    groups.get(0).map_or(0..0, |whole| whole.range())
}

fn found(a: Args, most: usize) -> Result<Vec<String>, String> {
    let mut all = Vec::new();
    search(a, most, |groups| {
        all.push(groups[0].to_owned());
        Ok(())
    })?;
    Ok(all)
}

fn replace(a: Args, expands: bool) -> Outcome {
    let (subject, replacement) = (a.text(1)?, a.text(2)?);
    let (mut result, mut done) = (String::new(), 0);
    search(a, usize::MAX, |groups| {
        let span = span(&groups);
        a.budget.spend(replacement.len())?;
        check_bytes(result.len() + replacement.matches('$').count().saturating_mul(span.len()))?;
        result.push_str(&subject[done..span.start]);
        done = span.end;
        if expands {
            groups.expand(&replacement, &mut result)
        } else {
            result.push_str(&replacement)
        }
        Ok(())
    })?;
    Ok(text(result + &subject[done..]))
}

fn split(a: Args) -> Outcome {
    let (subject, most) = (a.text(1)?, most(a)?);
    let (mut parts, mut done, mut last_start) = (Vec::new(), 0, 0);
    search(a, most, |groups| {
        let span = span(&groups);
        if parts.len() + 1 < most {
            parts.extend((span.end > 0).then(|| text(&subject[done..span.start])));
            last_start = span.start;
            done = span.end;
        }
        Ok(())
    })?;
    if most > 0 && (subject.is_empty() || last_start != subject.len()) {
        parts.push(text(&subject[done..]));
    }
    Ok(list(parts))
}
