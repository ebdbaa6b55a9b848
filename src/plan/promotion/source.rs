//! Finds in the records what a promotion takes, and what they have against that.

use std::collections::BTreeMap;

use crate::api::{
    self, DeploymentOutcome, DeploymentRecord, EnvironmentSpec, Problem, Promote, RecordSpec, RecordStatus,
    RecordedRevision,
};
use crate::error::bail;

const FROM: &str = "spec.promote.from";

/// The targets that the version comes from, with their live revision. There is at least one, and all run the same.
/// `records` are those of the Service in the first Environment.
pub fn sources<'a>(
    promote: &Promote,
    environment: &EnvironmentSpec,
    records: &'a [DeploymentRecord],
) -> Result<Vec<(&'a RecordSpec, &'a RecordedRevision)>, Problem> {
    let Promote { service, from, from_infrastructure, revision, .. } = promote;
    let names = Vec::from_iter(environment.infrastructures.iter().map(|site| &site.name));
    if let Some(name) = from_infrastructure.as_ref().filter(|name| !names.contains(name)) {
        let advice = api::choices(name, names);
        bail!("spec.promote.fromInfrastructure", "Environment {from} has no infrastructure {name}; {advice}");
    }
    let mut found = Vec::new();
    for site in
        environment.infrastructures.iter().filter(|site| from_infrastructure.iter().all(|own| *own == site.name))
    {
        let Some(record) = records.iter().find(|record| record.spec.is_in(site)) else { continue };
        if !site.hosts.is_empty() || record.status_or_default().is_through_git() {
            let place = if site.hosts.is_empty() { "deployed through Git" } else { "on hosts" };
            let remedy = "run the Pipeline with the same inputs, or use a Release";
            bail!(FROM, "{service} in {from} is {place}, where Reins cannot check what runs; {remedy}");
        }
        if let Some(why) = objection(record.status_or_default()) {
            bail!(FROM, "{service} in {from} {why}");
        }
        found.extend(record.status_or_default().current().map(|live| (&record.spec, live)));
    }
    let Some((_, first)) = found.first() else {
        bail!(FROM, "{service} is not deployed in {from}; deploy it there first, or name another Environment");
    };
    if found.iter().any(|(_, other)| !is_same_version(first, other)) {
        let each = found
            .iter()
            .map(|(spec, live)| format!("{} has revision {} ({})", spec.infrastructure, live.revision, live.version()));
        let remedy = "pick one with fromInfrastructure (--from-infrastructure)";
        bail!(FROM, "{service} differs among the infrastructures of {from}: {}; {remedy}", api::list(each));
    }
    if let Some(expected) = revision.filter(|expected| first.revision != *expected) {
        let live = format!("revision {} of {service} is live in {from}", first.revision);
        bail!("spec.promote.revision", "{live}, and not {expected}; look at that one, and promote again");
    }
    Ok(found)
}

/// Whether the keys that both have have the same values.
pub(super) fn agree(one: &BTreeMap<String, String>, other: &BTreeMap<String, String>) -> bool {
    one.iter().all(|(key, value)| other.get(key).is_none_or(|known| known == value))
}

fn is_same_version(one: &RecordedRevision, other: &RecordedRevision) -> bool {
    let (own, others) = (&one.provenance, &other.provenance);
    let of_version =
        |(name, _): &(&String, &String)| !name.starts_with("environments.") && !name.starts_with("stages.");
    (&one.artifacts, &one.commit, &one.chart) == (&other.artifacts, &other.commit, &other.chart)
        && (&own.definition, &own.sources) == (&others.definition, &others.sources)
        && (&own.dependencies, &own.secret_files) == (&others.dependencies, &others.secret_files)
        && agree(&own.digests, &others.digests)
        && agree(&own.config_maps, &others.config_maps)
        && own.inputs.iter().filter(of_version).eq(others.inputs.iter().filter(of_version))
}

fn objection(record: &RecordStatus) -> Option<String> {
    if let Some(entry) = record.in_progress() {
        return Some(format!("is in mid-rollout; wait until run {} has ended", entry.run));
    }
    let last = record.last_change();
    if let Some(entry) =
        last.filter(|entry| matches!(entry.outcome, DeploymentOutcome::Failed | DeploymentOutcome::Abandoned))
    {
        let why = api::because(&entry.message);
        return Some(format!(
            "is unhealthy, since run {} did not succeed and was not undone{why}; deploy or roll back there first",
            entry.run
        ));
    }
    let live = record.current().filter(|live| live.provenance.definition.is_empty())?;
    Some(format!("has revision {}, whose inputs were never recorded; deploy it there once more", live.revision))
}
