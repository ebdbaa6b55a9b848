//! Which runs have set a value, by the project's ChangeRecords. Git cannot tell: a run may have had nothing to commit,
//! and a squash may drop a commit's trailers.

use jiff::Timestamp;

use super::record::Change;
use super::values::{self, Entry};
use crate::api::{GitUpdate, RecordedChange, Subject, Time, names};
use crate::connectors::{Branch, File};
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

/// For each value, the oldest first. With a `branch`, also those that have reached it by another path, and merges that
/// their own run has not seen yet.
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
        for (entry, change) in about(group, &known, file.as_ref()) {
            let change = match branch {
                _ if change.proposed.is_empty() => Some(change.clone()),
                Some(branch) => if_merged(branch, entry, change).await?,
                None => None,
            };
            found.extend(change.map(|change| Setting {
                value: entry.to_string(),
                change,
                record: subject.record_name(),
            }));
        }
    }
    Ok(found)
}

/// Each entry with each change of its value. Only the `file` can tell that two paths lead to one value.
fn about<'a, 'b>(
    entries: &'a [Entry<'b>],
    known: &'a [RecordedChange],
    file: Option<&File>,
) -> Vec<(&'a Entry<'b>, &'a RecordedChange)> {
    let parsed = file.and_then(|file| Editable::parse(&file.path, &file.content).ok());
    let is_same = |path: ValuePath, entry: &Entry| {
        path.steps == entry.path.steps || parsed.as_ref().is_some_and(|own| own.is_same(&path, &entry.path))
    };
    let pairs = entries.iter().flat_map(|entry| known.iter().map(move |change| (entry, change)));
    pairs.filter(|(entry, change)| ValuePath::parse(&change.path).is_ok_and(|path| is_same(path, entry))).collect()
}

/// The change with the first commit that has its proposed value, if there is one.
async fn if_merged(branch: &Branch, entry: &Entry<'_>, change: &RecordedChange) -> Result<Option<RecordedChange>> {
    let (all, before) = (branch.commits_to(&[entry.file]).await?, branch.history_of(&change.commit));
    for commit in all.into_iter().rev().filter(|commit| !before.contains(&**commit)) {
        let found = values::read(branch, &commit, std::slice::from_ref(entry)).await?;
        if found.iter().filter_map(values::text).any(|text| names::short_digest(text) == change.proposed) {
            return Ok(Some(RecordedChange { commit, ..change.clone() }));
        }
    }
    Ok(None)
}

/// Those of runs that were created after this one.
pub fn of_later_runs<'a>(cx: &'a StepContext, settings: &'a [Setting]) -> impl Iterator<Item = &'a Setting> {
    settings.iter().rev().filter(|setting| *setting.change.rank > *cx.rank())
}

impl Setting {
    /// Whether a run has deployed this value to another Environment than the stage's, with nothing to commit.
    pub fn is_relied_on_elsewhere(&self, cx: &StepContext) -> bool {
        let (other, own) = (&self.change, cx.run.plan.governing_environment(cx.stage()).unwrap_or_default());
        other.unchanged && !other.environment.is_empty() && other.environment != own && other.run_uid != cx.writer().uid
    }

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

/// How a change's values stand to a commit.
#[derive(Clone, Copy, PartialEq)]
pub enum Noted {
    /// It had them already.
    Found,
    /// A pull request builds on it. That may be merged while the operator is away.
    Proposed,
    Written(Timestamp),
}

pub async fn note(cx: &StepContext, change: &Change, commit: &str, noted: Noted) -> Result<()> {
    let (run, entries) = (&cx.run.plan.run, values::entries(&change.update)?);
    let common = RecordedChange {
        id: change.id.clone(),
        run: run.name.clone(),
        run_uid: run.uid.clone(),
        rank: cx.rank().to_owned(),
        environment: cx.run.plan.governing_environment(cx.stage()).unwrap_or_default().to_owned(),
        commit: commit.to_owned(),
        unchanged: noted == Noted::Found,
        time: if let Noted::Written(time) = noted { time } else { Time::now() },
        ..RecordedChange::default()
    };
    for group in by_file(&entries) {
        let new = group.iter().map(|entry| RecordedChange {
            path: entry.path.written.clone(),
            proposed: if noted == Noted::Proposed {
                names::short_digest(entry.value.to_string())
            } else {
                String::new()
            },
            ..common.clone()
        });
        let (new, subject) = (Vec::from_iter(new), subject(&change.update.url, &change.update.r#ref, group[0].file));
        cx.run.client.update_changes(&run.project, &subject, |all| changes::note(all, &new)).await?;
    }
    Ok(())
}

/// For a change that has been reverted, or will never reach the branch.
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
