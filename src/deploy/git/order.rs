//! Which runs have set a value, by the project's ChangeRecords. Git cannot tell: a run may have had nothing to commit,
//! and a squash may drop a commit's trailers.

use super::record::Change;
use super::values::Entry;
use crate::api::{GitUpdate, RecordedChange, Subject, Time};
use crate::connectors::Branch;
use crate::deploy::StepContext;
use crate::engine::record::changes;
use crate::error::{Result, bail};
use crate::plan::address;
use crate::plan::value_path::ValuePath;
use crate::render::edit::Editable;

/// What a step has done to one of the values in question.
pub struct Setting {
    /// The value, as messages name it.
    pub value: String,
    pub change: RecordedChange,
    record: String,
}

/// The same for each way to reach the repository.
fn subject(url: &str, branch: &str, file: &str) -> Subject {
    let url = address::git(url).ok();
    let repository = url.map(|url| format!("{}{}", url.host_str().unwrap_or_default(), url.path()).to_lowercase());
    let repository = repository.as_deref().unwrap_or_default().trim_end_matches('/').trim_end_matches(".git");
    Subject { text: format!("{file} on {branch} of {repository}"), environment: None }
}

fn by_file<'a, 'b>(entries: &'a [Entry<'b>]) -> impl Iterator<Item = &'a [Entry<'b>]> {
    entries.chunk_by(|one, next| one.file == next.file)
}

/// For each value, the oldest first. With a `branch`, also those that have reached it by another path.
pub async fn settings(
    cx: &StepContext,
    update: &GitUpdate,
    entries: &[Entry<'_>],
    branch: Option<&Branch>,
) -> Result<Vec<Setting>> {
    let mut found = Vec::new();
    for group in by_file(entries) {
        let subject = subject(&update.url, &update.r#ref, group[0].file);
        let known = cx.run.client.changes(&cx.run.plan.run.project, &subject).await?;
        let has_others = known.iter().any(|change| group.iter().all(|entry| entry.path.written != change.path));
        let file = match branch.filter(|_| has_others || group.len() > 1) {
            Some(branch) => branch.file(&branch.head, group[0].file).await?.ok(),
            None => None,
        };
        let parsed = file.as_ref().and_then(|file| Editable::parse(&file.path, &file.content).ok());
        for entry in group {
            let is_same = |path: ValuePath| {
                path.steps == entry.path.steps || parsed.as_ref().is_some_and(|own| own.is_same(&path, &entry.path))
            };
            let own = known.iter().filter(|change| ValuePath::parse(&change.path).is_ok_and(is_same)).cloned();
            found.extend(own.map(|change| Setting { value: entry.to_string(), change, record: subject.record_name() }));
        }
    }
    Ok(found)
}

/// Those of runs that were created after this one.
pub fn of_later_runs<'a>(cx: &'a StepContext, settings: &'a [Setting]) -> impl Iterator<Item = &'a Setting> {
    settings.iter().rev().filter(|setting| *setting.change.rank > *cx.rank())
}

impl Setting {
    pub fn blame(&self) -> String {
        format!("the later run {} has set {}", self.change.run, self.value)
    }
}

/// A value that a stage has written behind an Environment's gates is changed only behind those gates.
pub async fn check_gates(cx: &StepContext, settings: &[Setting]) -> Result<()> {
    let own = cx.run.plan.governing_environment(cx.stage()).unwrap_or_default();
    for of_value in settings.chunk_by(|one, next| one.value == next.value) {
        let Some(Setting { value, change, record }) = of_value.iter().rfind(|own| !own.change.unchanged) else {
            continue;
        };
        let other = &change.environment;
        if !other.is_empty() && other != own && cx.run.client.is_gated(&cx.run.plan.run.project, other).await? {
            bail!(
                Reason::Authorization,
                "{value} is deployed through Environment {other}, whose gates this stage has not passed; set it in a \
                 stage for {other}, or have ChangeRecord {record} deleted if it no longer belongs there"
            );
        }
    }
    Ok(())
}

/// Notes that `commit` has the change's values. It is `unchanged` if the branch had them already.
pub async fn note(
    cx: &StepContext,
    change: &Change,
    entries: &[Entry<'_>],
    commit: &str,
    unchanged: bool,
) -> Result<()> {
    let run = &cx.run.plan.run;
    let common = RecordedChange {
        id: change.id.clone(),
        run: run.name.clone(),
        run_uid: run.uid.clone(),
        rank: cx.rank().to_owned(),
        environment: cx.run.plan.governing_environment(cx.stage()).unwrap_or_default().to_owned(),
        commit: commit.to_owned(),
        unchanged,
        time: Time::now(),
        ..RecordedChange::default()
    };
    for group in by_file(entries) {
        let new = group.iter().map(|entry| RecordedChange { path: entry.path.written.clone(), ..common.clone() });
        let (new, subject) = (Vec::from_iter(new), subject(&change.update.url, &change.update.r#ref, group[0].file));
        cx.run.client.update_changes(&run.project, &subject, |all| changes::note(all, &new)).await?;
    }
    Ok(())
}

/// For a change that has been reverted.
pub async fn forget(cx: &StepContext, change: &Change) -> Result<()> {
    for file in &change.update.files {
        let (project, subject) =
            (&cx.run.plan.run.project, subject(&change.update.url, &change.update.r#ref, &file.path));
        cx.run.client.update_changes(project, &subject, |all| all.retain(|known| known.id != change.id)).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_has_one_record_however_its_repository_is_reached() {
        let name = |url: &str, branch: &str| subject(url, branch, "a.yaml").record_name();
        let own = name("https://git.example/acme/config", "main");
        for url in ["git@git.example:acme/config.git", "ssh://git@git.example:2222/Acme/config/"] {
            assert_eq!(name(url, "main"), own);
        }
        assert_ne!(name("https://git.example/acme/config", "next"), own);
        assert_ne!(name("https://git.example/acme/other", "main"), own);
    }
}
