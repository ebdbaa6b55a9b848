//! Lists. A `must` name is the same function, since every failure is an error here.

use std::collections::HashSet;

use gotmpl::Value::{self, Bool, Int, Nil};

use super::args::ANY;
use super::{Args, Function, Outcome};
use crate::render::template::budget::check_items;
use crate::render::template::value::list;

pub const FUNCTIONS: &[Function] = &[
    (&["list", "tuple"], ANY, |a| copied(a.values)),
    (&["len"], 1, |a| match a.get(0)? {
        Nil => Ok(Int(0)),
        value => Ok(Int(value.len().ok_or("it needs a text, list or map")? as i64)),
    }),
    (&["first", "mustFirst"], 1, |a| Ok(a.list(0)?.first().cloned().unwrap_or(Nil))),
    (&["last", "mustLast"], 1, |a| Ok(a.list(0)?.last().cloned().unwrap_or(Nil))),
    (&["rest", "mustRest"], 1, |a| a.list(0)?.split_first().map_or(Ok(Nil), |(_, rest)| copied(rest))),
    (&["initial", "mustInitial"], 1, |a| a.list(0)?.split_last().map_or(Ok(Nil), |(_, rest)| copied(rest))),
    (&["append", "mustAppend", "push", "mustPush"], 2, |a| copied(a.list(0)?.iter().chain(a.from(1)))),
    (&["prepend", "mustPrepend"], 2, |a| copied(a.from(1).iter().chain(a.list(0)?))),
    (&["reverse", "mustReverse"], 1, |a| copied(a.list(0)?.iter().rev())),
    (&["compact", "mustCompact"], 1, |a| copied(a.list(0)?.iter().filter(|item| item.is_truthy()))),
    (&["has", "mustHas"], 2, |a| Ok(Bool(a.list(1)?.contains(a.get(0)?)))),
    (&["concat"], ANY, |a| {
        let lists = (0..a.values.len()).map(|index| a.list(index)).collect::<Result<Vec<_>, _>>()?;
        check_items(lists.iter().map(|items| items.len()).sum())?;
        copied(lists.into_iter().flatten())
    }),
    (&["uniq", "mustUniq"], 1, |a| {
        let mut seen = HashSet::new();
        copied(a.list(0)?.iter().filter(|item| seen.insert(identity(item))))
    }),
    (&["without", "mustWithout"], ANY, |a| {
        let unwanted: HashSet<_> = a.from(1).iter().map(identity).collect();
        copied(a.list(0)?.iter().filter(|item| !unwanted.contains(&identity(item))))
    }),
    (&["slice", "mustSlice"], ANY, |a| {
        let bound = |index| (index < a.values.len()).then(|| a.int(index)).transpose();
        a.get(0)?.slice(bound(1)?, bound(2)?).map_err(|error| error.to_string())
    }),
    (&["chunk", "mustChunk"], 2, chunk),
];

fn copied<'a>(items: impl IntoIterator<Item = &'a Value>) -> Outcome {
    Ok(list(items.into_iter().cloned()))
}

/// Equal for equal values, which cannot be hashed themselves.
fn identity(value: &Value) -> String {
    format!("{value:?}")
}

fn chunk(a: Args) -> Outcome {
    match a.count(0)? {
        0 => Err("the size must be at least 1".into()),
        size => Ok(list(a.list(1)?.chunks(size).map(|items| Value::List(items.into())))),
    }
}
