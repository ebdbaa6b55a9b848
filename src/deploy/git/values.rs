//! The values that a `gitUpdate` names: what a commit has there, and who has changed them.

use super::marks;
use crate::api::{GitUpdate, Reason, Scalar, format};
use crate::connectors::{Branch, File};
use crate::error::{Failure, Result};
use crate::plan::value_path::ValuePath;
use crate::render::edit::{Editable, Replacement, Written};

#[derive(Clone, derive_more::Display)]
#[display("{} in {file}", path.written)]
pub struct Entry<'a> {
    pub file: &'a str,
    pub path: ValuePath,
    pub value: &'a Scalar,
}

impl Entry<'_> {
    pub fn is_set(&self, found: &Option<Written>) -> bool {
        text(found) == Some(&self.value.to_string())
    }
}

pub fn text(found: &Option<Written>) -> Option<&str> {
    found.as_ref().map(|written| &*written.text)
}

/// Those of one file stand together.
pub fn entries(update: &GitUpdate) -> Result<Vec<Entry<'_>>> {
    let mut all = Vec::new();
    for file in &update.files {
        for (key, value) in &file.set {
            all.push(Entry { file: &file.path, path: ValuePath::parse(key).map_err(Failure::invalid)?, value });
        }
    }
    all.sort_by_key(|entry| entry.file);
    Ok(all)
}

/// For each entry, what the commit has there, if anything.
pub async fn read(branch: &Branch, commit: &str, entries: &[Entry<'_>]) -> Result<Vec<Option<Written>>> {
    let mut found = Vec::new();
    for group in entries.chunk_by(|one, next| one.file == next.file) {
        let file = branch.file(commit, group[0].file).await?.ok();
        let parsed = file.as_ref().and_then(|file| Editable::parse(&file.path, &file.content).ok());
        found.extend(group.iter().map(|entry| parsed.as_ref()?.get(&entry.path).ok()));
    }
    Ok(found)
}

/// The head's files that differ once they have these values.
pub async fn edit(branch: &Branch, changes: &[(&Entry<'_>, Replacement<'_>)]) -> Result<Vec<File>> {
    let mut edited = Vec::new();
    for group in changes.chunk_by(|one, next| one.0.file == next.0.file) {
        let path = group[0].0.file;
        let unfit = |why: String| Failure::new(Reason::GitFailed, format!("{path}: {why}"));
        let mut file = branch.file(&branch.head, path).await?.map_err(unfit)?;
        let group = Vec::from_iter(group.iter().map(|(entry, replacement)| (&entry.path, *replacement)));
        let content = Editable::parse(path, &file.content).and_then(|parsed| parsed.with(&group)).map_err(unfit)?;
        if content.as_bytes() != file.content {
            file.content = content.into_bytes();
            edited.push(file);
        }
    }
    Ok(edited)
}

/// Says which run has set one of these values in a commit that `is_later`, by its hash and its message. A change that
/// has been reverted does not count.
pub async fn set_by_later_run(
    branch: &Branch,
    entries: &[Entry<'_>],
    is_later: impl Fn(&str, &str) -> bool,
) -> Result<Option<String>> {
    let reverted = marks::reverted(branch);
    let counts = |hash: &str, message: &str| {
        marks::read(message, marks::CHANGE).is_some_and(|id| !reverted.contains(id)) && is_later(hash, message)
    };
    if entries.is_empty() || !branch.log.iter().any(|(hash, commit)| counts(hash, &commit.message)) {
        return Ok(None);
    }
    for hash in branch.commits_to(&Vec::from_iter(entries.iter().map(|entry| entry.file))).await? {
        let Some(commit) = branch.log.get(&hash).filter(|commit| counts(&hash, &commit.message)) else { continue };
        let Some(parent) = commit.parents.first() else { continue };
        let (before, after) = (read(branch, parent, entries).await?, read(branch, &hash, entries).await?);
        if let Some(at) = (0..entries.len()).find(|at| text(&before[*at]) != text(&after[*at])) {
            let run = marks::read(&commit.message, marks::RUN).unwrap_or_default();
            return Ok(Some(format!("the later run {run} has set {} in commit {}", entries[at], short(&hash))));
        }
    }
    Ok(None)
}

pub fn short(commit: &str) -> String {
    format::short_commit(commit, 7)
}
