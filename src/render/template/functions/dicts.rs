//! Maps.

use std::sync::Arc;

use gotmpl::Value::{self, Bool, Map, Nil};

use super::args::{ANY, Entries};
use super::{Args, Function, Outcome};
use crate::render::template::value::{list, map, text};

pub const FUNCTIONS: &[Function] = &[
    (&["dict"], ANY, |a| {
        let entry = |index| Ok((a.text(index)?, a.get(index + 1).cloned().unwrap_or_else(|_| text(""))));
        (0..a.values.len()).step_by(2).map(entry).collect::<Result<Vec<_>, _>>().map(map)
    }),
    (&["get"], 2, |a| Ok(a.map(0)?.get(&*a.text(1)?).cloned().unwrap_or_else(|| text("")))),
    (&["hasKey"], 2, |a| Ok(Bool(a.map(0)?.contains_key(&*a.text(1)?)))),
    (&["index"], ANY, |a| {
        let step = |value: Value, key| if value == Nil { Ok(Nil) } else { value.index(key) };
        a.from(1).iter().try_fold(a.get(0)?.clone(), step).map_err(|error| error.to_string())
    }),
    (&["set"], 3, |a| {
        let mut entries = a.map(0)?.clone();
        entries.insert(a.text(1)?.into(), a.get(2)?.clone());
        Ok(Map(entries.into()))
    }),
    (&["unset"], 2, |a| filtered(a, false)),
    (&["omit"], ANY, |a| filtered(a, false)),
    (&["pick"], ANY, |a| filtered(a, true)),
    (&["keys"], ANY, |a| Ok(list(a.maps(0)?.into_iter().flat_map(Entries::keys).cloned().map(Value::String)))),
    (&["values"], 1, |a| Ok(list(a.map(0)?.values().cloned()))),
    (&["pluck"], ANY, |a| {
        let key = a.text(0)?;
        Ok(list(a.maps(1)?.into_iter().filter_map(|entries| entries.get(&*key).cloned())))
    }),
    (&["dig"], ANY, dig),
    (&["merge", "mustMerge"], ANY, |a| merge(a, false)),
    (&["mergeOverwrite", "mustMergeOverwrite"], ANY, |a| merge(a, true)),
];

fn filtered(a: Args, keeps_named: bool) -> Outcome {
    let named = (1..a.values.len()).map(|index| a.text(index)).collect::<Result<std::collections::HashSet<_>, _>>()?;
    let kept = a.map(0)?.iter().filter(|(key, _)| named.contains(&***key) == keeps_named);
    Ok(map(kept.map(|(key, item)| (key.clone(), item.clone()))))
}

fn dig(a: Args) -> Outcome {
    let [keys @ .., fallback, start] = a.values else { return Err("it takes keys, a default and a map".into()) };
    Ok(keys.iter().try_fold(start, |value, key| value.field(key.as_str()?)).unwrap_or(fallback).clone())
}

fn merge(a: Args, overwrites: bool) -> Outcome {
    let mut merged = a.map(0)?.clone();
    a.maps(1)?.into_iter().for_each(|other| merge_into(&mut merged, other, overwrites));
    Ok(Map(merged.into()))
}

/// As in Sprig, an empty value such as `false` counts as unset.
fn merge_into(base: &mut Entries, other: &Entries, overwrites: bool) {
    for (key, item) in other {
        match (base.get_mut(key), item) {
            (Some(Map(inner)), Map(other)) => merge_into(Arc::make_mut(inner), other, overwrites),
            (Some(present), _) if !overwrites && present.is_truthy() => {}
            (_, Nil) if !overwrites => {}
            _ => drop(base.insert(key.clone(), item.clone())),
        }
    }
}
