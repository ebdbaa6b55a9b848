//! The order in which versions go through a project's Environments. Nobody declares it, so it is read from the
//! Pipelines, and from where each version has arrived first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use crate::api::{DeploymentAction, DeploymentRecord};
use crate::plan::{Kind, Reference};

/// Of each record. The way that versions took long ago may no longer be the way.
const RECENT: usize = 10;

/// Says that the first Environment comes before the second.
type Hint<'a> = (&'a str, &'a str);

/// A Pipeline's Environments, with those of its nested Pipelines laid in.
fn flatten<'a>(
    routes: &BTreeMap<&'a str, &'a [Reference]>,
    name: &'a str,
    seen: &mut BTreeSet<&'a str>,
) -> Vec<&'a str> {
    let route = routes.get(name).filter(|_| seen.insert(name)).copied().unwrap_or_default();
    let stops = route.iter().flat_map(|stop| match stop.kind {
        Kind::Pipeline => flatten(routes, &stop.name, seen),
        _ => vec![stop.name.as_str()],
    });
    stops.collect()
}

fn consecutive<'a>(mut names: Vec<&'a str>, known: &[&str]) -> Vec<Hint<'a>> {
    let mut seen = BTreeSet::new();
    names.retain(|name| known.contains(name) && seen.insert(*name));
    names.windows(2).map(|pair| (pair[0], pair[1])).collect()
}

fn arrivals<'a>(records: &'a [Arc<DeploymentRecord>], known: &[&str]) -> Vec<Hint<'a>> {
    let (mut hints, mut by_version) = (Vec::new(), BTreeMap::<_, Vec<(Timestamp, &str)>>::new());
    for record in records {
        let (spec, history) = (&record.spec, &record.status_or_default().history);
        for entry in history.iter().rev().take(RECENT).filter(|entry| !entry.unchanged) {
            let version = (&spec.service, &entry.artifacts, &entry.commit, &entry.chart, &entry.provenance.release);
            match entry.action {
                DeploymentAction::Promote => hints.push((entry.promoted_from.as_str(), spec.environment.as_str())),
                DeploymentAction::Deploy => {
                    by_version.entry(version).or_default().push((entry.start_time, &spec.environment))
                }
                _ => {}
            }
        }
    }
    for mut visits in by_version.into_values() {
        visits.sort_unstable();
        hints.extend(consecutive(visits.into_iter().map(|(_, name)| name).collect(), known));
    }
    hints
}

fn most_frequent_first(hints: Vec<Hint<'_>>) -> Vec<Hint<'_>> {
    let mut counts = BTreeMap::<Hint, usize>::new();
    hints.into_iter().for_each(|hint| *counts.entry(hint).or_default() += 1);
    let mut all = Vec::from_iter(counts);
    all.sort_by_key(|(_, count)| Reverse(*count));
    all.into_iter().map(|(hint, _)| hint).collect()
}

/// `names` are in the order to fall back on. What the Pipelines say counts for more than what has happened.
pub fn order<'a>(
    names: &[&'a str],
    is_production: impl Fn(&str) -> bool,
    routes: &BTreeMap<&str, &[Reference]>,
    records: &[Arc<DeploymentRecord>],
) -> Vec<&'a str> {
    let written = routes.keys().flat_map(|name| consecutive(flatten(routes, name, &mut BTreeSet::new()), names));
    let mut seen = arrivals(records, names);
    // That is a fix in a hurry, and not the way that versions take.
    seen.retain(|(first, second)| !is_production(first) || is_production(second));
    // For each Environment, all that come before it.
    let mut before = BTreeMap::from_iter(names.iter().map(|name| (*name, BTreeSet::<&str>::new())));
    for (first, second) in most_frequent_first(written.collect()).into_iter().chain(most_frequent_first(seen)) {
        let Some((first, mut earlier)) = before.get_key_value(first).map(|(name, own)| (*name, own.clone())) else {
            continue;
        };
        earlier.insert(first);
        if !earlier.contains(second) {
            let later = before.iter_mut().filter(|(name, own)| **name == second || own.contains(second));
            later.for_each(|(_, own)| own.extend(&earlier));
        }
    }
    let (mut ordered, mut left) = (Vec::new(), names.to_vec());
    while let Some(next) = left.iter().position(|name| left.iter().all(|other| !before[name].contains(other))) {
        ordered.push(left.remove(next));
    }
    ordered
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::typed;

    /// A word in capitals is a nested Pipeline. `arrivals` has the Environments that each version went through.
    fn ordered(pipelines: &[(&str, &str)], arrivals: &[&str]) -> String {
        let stop = |word: &str| {
            Reference::new(if word == word.to_uppercase() { Kind::Pipeline } else { Kind::Environment }, word)
        };
        let routes =
            Vec::from_iter(pipelines.iter().map(|(name, text)| (*name, Vec::from_iter(text.split(' ').map(stop)))));
        let visits = arrivals
            .iter()
            .enumerate()
            .flat_map(|(version, text)| text.split(' ').enumerate().map(move |own| (version, own)));
        let records = visits.map(|(version, (second, name))| {
            Arc::new(typed(&format!(
                "{{metadata: {{}}, spec: {{service: web, environment: {name}, infrastructure: a, namespace: a}},
                  status: {{history: [{{commit: c{version}, startTime: '2030-01-01T00:00:0{second}Z'}}]}}}}"
            )))
        });
        let routes = routes.iter().map(|(name, route)| (*name, route.as_slice())).collect();
        order(&["beta", "dev", "qa", "live"], |name| name == "live", &routes, &Vec::from_iter(records)).join(" ")
    }

    #[test]
    fn pipelines_decide_then_arrivals_and_a_contradiction_loses_no_environment() {
        assert_eq!(ordered(&[], &[]), "beta dev qa live");
        assert_eq!(ordered(&[("A", "qa <+input> dev beta")], &["beta qa"]), "qa dev beta live");
        assert_eq!(ordered(&[("A", "B C A"), ("B", "qa"), ("C", "beta")], &[]), "dev qa beta live");
        assert_eq!(ordered(&[], &["qa dev beta", "qa dev", "dev qa", "live qa"]), "qa dev beta live");
        assert_eq!(ordered(&[("A", "qa dev"), ("B", "qa dev"), ("C", "dev qa")], &[]), "beta qa dev live");
    }
}
