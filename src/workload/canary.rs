//! Chooses the workloads of a canary, sizes it, and makes that of a Deployment.

use std::collections::BTreeSet;

use serde_json::Value;

use super::object::LABELS;
use super::track::{POD_LABELS, SELECTOR};
use super::{Object, ObjectId};
use crate::api::{self, labels, names};
use crate::plan::CanarySize;

pub const CANARY: &str = "canary";
pub const BASELINE: &str = "baseline";

/// The positions of the workloads that `wanted` names, of all for `*`, or of the only one for no name.
pub fn choose<'a>(objects: impl IntoIterator<Item = &'a Object>, wanted: &[String]) -> Result<Vec<usize>, String> {
    type Found<'a> = Vec<(usize, &'a Object)>;
    let all: Found = objects.into_iter().enumerate().filter(|(_, object)| object.id().is_workload()).collect();
    let choices = api::list(all.iter().map(|(_, object)| object.id().to_string()));
    let prefer = |found: Found<'a>, is_better: fn(&Object) -> bool| {
        let better = Found::from_iter(found.iter().copied().filter(|(_, object)| is_better(object)));
        if better.is_empty() { found } else { better }
    };
    let is_deployment = |object: &Object| object.kind() == "Deployment";
    let named = |name: &String| {
        let fits = |object: &Object| name == object.name() || name.eq_ignore_ascii_case(&object.id().to_string());
        match prefer(all.iter().copied().filter(|(_, object)| fits(object)).collect(), is_deployment)[..] {
            [found] => Ok(found),
            [] => Err(format!("the manifests have no workload {name}; name one of: {choices}")),
            _ => Err(format!("the manifests have several workloads {name}; name one of: {choices}")),
        }
    };
    let chosen = match wanted {
        _ if all.is_empty() => {
            let lacking = "no Deployment to make a canary of, nor a StatefulSet or a DaemonSet";
            return Err(format!("the manifests have {lacking}; use rollingDeploy alone"));
        }
        [] => prefer(prefer(all.clone(), is_deployment), Object::is_awaited),
        // A canary would start a workload that its manifest has switched off.
        [all_of_them] if all_of_them == "*" => {
            prefer(prefer(all.clone(), Object::is_awaited), |object| object.given_replicas() != Some(0))
        }
        names => names.iter().map(named).collect::<Result<_, _>>()?,
    };
    if wanted.is_empty() && chosen.len() > 1 {
        let kinds = if is_deployment(chosen[0].1) { "Deployments" } else { "workloads" };
        return Err(format!(
            "the manifests have several {kinds}; set workloads to [\"*\"], or workload to one of: {choices}"
        ));
    }
    Ok(Vec::from_iter(BTreeSet::from_iter(chosen.into_iter().map(|(position, _)| position))))
}

/// The size of a canary beside, or among, `stable` pods.
pub fn share_of(size: CanarySize, stable: u64) -> u64 {
    match size {
        CanarySize::Count(count) => count.into(),
        CanarySize::Percentage(percentage) => stable.saturating_mul(percentage.into()).div_ceil(100).max(1),
    }
}

pub fn replicas(size: CanarySize, manifest: &Object, live: Option<&Object>) -> u64 {
    share_of(size, live.unwrap_or(manifest).given_replicas().unwrap_or(1))
}

/// How many of `total` pods take about `percentage` of the requests. Only 100 takes the last of several.
pub fn part_for_share(percentage: u32, total: u64) -> u64 {
    match u64::from(percentage) {
        0 => 0,
        100.. => total.max(1),
        share => ((total * share + 50) / 100).min(total.saturating_sub(1)).max(1),
    }
}

/// How many canary pods take about `percentage` of the requests beside `old` others. It is at most four for each.
pub fn replicas_for_share(percentage: u32, old: u64) -> u64 {
    let (share, old) = (u64::from(percentage), old.max(1));
    match share {
        0 => 0,
        100.. => old,
        _ => ((2 * old * share + 100 - share) / (2 * (100 - share))).clamp(1, 4 * old),
    }
}

pub fn id(stable: &ObjectId, track: &str) -> ObjectId {
    let limit = if stable.name.len() <= names::LABEL { names::LABEL } else { names::OBJECT };
    ObjectId { name: names::with_suffix(&stable.name, track, limit), ..stable.clone() }
}

/// `<name>-<track>`, whose selector cannot match the stable pods.
pub fn on_track(stable: &Object, track: &str, replicas: u64) -> Object {
    let mut object = stable.clone();
    object.drop_server_fields();
    for key in ["ownerReferences", "finalizers"] {
        object.remove_metadata(key);
    }
    object.remove_annotation(labels::DIRECT_APPLY);
    object.remove_annotation(labels::ALSO_SHIPPED_BY);
    object.remove_spec("paused");
    object.set_metadata("name", id(&stable.id(), track).name);
    object.set_spec("replicas", replicas);
    for path in [LABELS, SELECTOR, POD_LABELS] {
        object.set(path, labels::TRACK, track);
    }
    object
}

/// Whether a live Deployment is on `track`. One that merely has the name is someone's application.
pub fn is_on_track(live: &Object, track: &str) -> bool {
    live.at(SELECTOR)[labels::TRACK] == track
}

/// Whether these labels are those of a canary, a baseline or a color.
pub fn is_candidate(labels: &Value) -> bool {
    labels[labels::TRACK] == CANARY || labels[labels::TRACK] == BASELINE || labels[labels::COLOR].is_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deployment(name: &str, replicas: u64) -> Object {
        Object::from_yaml(&format!(
            "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {{replicas: {replicas}}}}}"
        ))
    }

    #[test]
    fn a_percentage_is_of_the_live_count_rounded_up_and_at_least_one() {
        for (percentage, live, expected) in [(25, None, 1), (25, Some(9), 3), (1, Some(0), 1), (100, Some(7), 7)] {
            let live = live.map(|count| deployment("web", count));
            assert_eq!(replicas(CanarySize::Percentage(percentage), &deployment("web", 4), live.as_ref()), expected);
        }
    }

    #[test]
    fn a_share_of_requests_is_approached_by_whole_pods() {
        let cases = [(0, 4, 0), (1, 4, 1), (10, 18, 2), (25, 4, 1), (30, 4, 2), (50, 4, 4), (99, 4, 16), (100, 4, 4)];
        for (percentage, old, expected) in cases {
            assert_eq!(replicas_for_share(percentage, old), expected, "{percentage}% beside {old}");
        }
    }

    #[test]
    fn a_part_of_the_pods_is_neither_none_nor_all_by_rounding() {
        for (percentage, total, expected) in [(0, 4, 0), (1, 4, 1), (50, 4, 2), (99, 4, 3), (100, 4, 4), (50, 1, 1)] {
            assert_eq!(part_for_share(percentage, total), expected, "{percentage}% of {total}");
        }
    }

    fn chosen(workloads: &str, wanted: &str) -> Result<Vec<usize>, String> {
        let workload = |text: &str| {
            let (kind, name) = text.split_once('/').unwrap();
            let mut object = deployment(name, u64::from(name != "off"));
            object.set("", "kind", kind);
            object
        };
        let objects = Vec::from_iter(workloads.split_whitespace().map(workload));
        choose(&objects, &Vec::from_iter(wanted.split_whitespace().map(str::to_owned)))
    }

    #[test]
    fn workloads_are_chosen_by_name_or_all_or_as_the_only_one() {
        for (workloads, wanted, expected) in [
            ("Deployment/a Deployment/b", "Deployment/b", &[1][..]),
            ("Job/a DaemonSet/b", "", &[1]),
            ("StatefulSet/a Deployment/b", "", &[1]),
            ("StatefulSet/a Deployment/a", "a", &[1]),
            ("StatefulSet/a Deployment/b DaemonSet/c", "c statefulset/a a", &[0, 2]),
            ("StatefulSet/a Deployment/off Job/b DaemonSet/c", "*", &[0, 3]),
        ] {
            assert_eq!(chosen(workloads, wanted).unwrap(), expected, "{wanted} of {workloads}");
        }
    }

    #[test]
    fn a_choice_that_is_missing_or_unclear_names_the_workloads() {
        for (workloads, wanted, words) in [
            ("Deployment/a Deployment/b", "", "one of: Deployment/a, Deployment/b"),
            ("StatefulSet/a DaemonSet/b", "", "several workloads"),
            ("StatefulSet/a DaemonSet/a", "a", "several workloads a"),
            ("Deployment/a", "a c", "no workload c"),
            ("Job/a", "*", "no Deployment"),
        ] {
            assert!(chosen(workloads, wanted).unwrap_err().contains(words), "{wanted} of {workloads}");
        }
    }

    #[test]
    fn a_canary_has_its_track_in_its_selector_and_on_its_pods() {
        let canary = on_track(&deployment("web", 4), CANARY, 2);
        assert_eq!((canary.name(), canary.replicas()), ("web-canary", 2));
        assert!(is_on_track(&canary, CANARY) && canary.at(POD_LABELS)[labels::TRACK] == CANARY);
    }
}
