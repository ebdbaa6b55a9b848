//! A folder that stands in for a Git source, so that a change can be checked before it is pushed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::cache::{Checkout, disk_failure};
use super::git::{gitmodules, tree};
use super::sources::{check_size, still_needed};
use crate::error::Result;
use crate::plan::{Fetched, Want};
use crate::render::Listing;

const UNLISTED: &str = "is a submodule that .gitmodules does not list; add it with git submodule add, or remove it";
const NOT_CHECKED_OUT: &str = "is a submodule that is not checked out; run git submodule update --init --recursive";

impl Checkout {
    pub fn fetch(&self, wants: &BTreeSet<Want>) -> Result<Fetched> {
        let (listing, mut fetched) = (self.listing()?, Fetched::default());
        loop {
            match still_needed(wants, &listing, &fetched)? {
                missing if missing.is_empty() => return Ok(fetched),
                missing => self.read(missing, &mut fetched)?,
            }
        }
    }

    /// As for a commit: links are followed inside the folder, and what Git could not give has a fault.
    fn listing(&self) -> Result<Listing> {
        let (root, mut listing) = (self.folder.canonicalize().map_err(disk_failure)?, Listing::new());
        // Each path as it is seen, with the number of linked folders above it.
        let mut open = Vec::from_iter(self.files.iter().map(|path| (path.clone(), 0)));
        let submodules = submodules_in(&self.folder, 1);
        let is_empty = |folder: &Path| folder.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        open.extend(submodules.iter().filter(|folder| is_empty(folder)).map(|folder| (folder.clone(), 0)));
        let submodules = BTreeSet::from_iter(submodules.iter().filter_map(|folder| folder.canonicalize().ok()));
        while let Some((path, depth)) = open.pop() {
            let (is_link, is_absolute) = (path.is_symlink(), path.read_link().is_ok_and(|target| target.is_absolute()));
            let fault = match path.canonicalize() {
                Err(_) => Some(tree::LINK_TO_NOTHING),
                Ok(real) if is_absolute || !real.starts_with(&root) => {
                    Some("is a link that leads out of the checkout; remove it")
                }
                Ok(real) if real.is_file() => None,
                Ok(real) if !real.is_dir() => continue,
                Ok(real) if submodules.contains(&real) && is_empty(&real) => Some(NOT_CHECKED_OUT),
                Ok(real) if real != root && real.join(".git").exists() && !submodules.contains(&real) => Some(UNLISTED),
                Ok(real) if is_link && (depth == tree::MAX_DEPTH || holds(&real, &path)) => Some(tree::ENDLESS_LINK),
                Ok(_) => {
                    for entry in path.read_dir().map_err(disk_failure)? {
                        let inner = Some(entry.map_err(disk_failure)?.path()).filter(|inner| !inner.ends_with(".git"));
                        open.extend(inner.map(|inner| (inner, depth + usize::from(is_link))));
                    }
                    continue;
                }
            };
            let name = path.strip_prefix(&self.folder).ok().and_then(Path::to_str);
            listing.extend(name.map(|name| (name.to_owned(), fault.map(str::to_owned))));
        }
        Ok(listing)
    }

    fn read(&self, paths: BTreeSet<String>, fetched: &mut Fetched) -> Result<()> {
        for path in paths {
            let file = self.folder.join(&path);
            check_size(fetched, 1, file.metadata().map_err(disk_failure)?.len().try_into().unwrap_or(usize::MAX))?;
            fetched.insert(path, std::fs::read(file).map_err(disk_failure)?);
        }
        Ok(())
    }
}

/// The folders that the `.gitmodules` in `folder` lists, and those that theirs do.
fn submodules_in(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let file = folder.join(gitmodules::FILE);
    if depth > gitmodules::MAX_DEPTH || !file.is_file() {
        return Vec::new();
    }
    // It reads only that file, so the repository around it need not be whole.
    let output =
        Command::new("git").env("GIT_DIR", "/dev/null").args(gitmodules::LIST).arg("--file").arg(file).output();
    let paths = gitmodules::urls(&output.map(|output| output.stdout).unwrap_or_default()).into_keys();
    let folders =
        paths.filter(|path| !path.is_empty()).map(|path| folder.join(path)).filter(|inner| !inner.is_symlink());
    folders.flat_map(|inner| [submodules_in(&inner, depth + 1), vec![inner]].concat()).collect()
}

fn holds(folder: &Path, link: &Path) -> bool {
    link.parent().and_then(|parent| parent.canonicalize().ok()).is_some_and(|parent| parent.starts_with(folder))
}
