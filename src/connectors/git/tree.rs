//! A commit's files, with its symbolic links followed inside the commit and nowhere else.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::api::Reason;
use crate::error::{Failure, Result};
use crate::plan::contents::{SUBMODULE, below, join};
use crate::render::Listing;

const MAX_FILES: usize = 100_000;
const MAX_LINK_BYTES: usize = 1024;
/// How many links one path may lead through.
const MAX_HOPS: usize = 16;
/// How many linked folders may lie inside one another.
pub const MAX_DEPTH: usize = 2;

const LONG_LINK: &str = "is a link that is too long; remove it";
pub const ENDLESS_LINK: &str = "is a link to a folder that holds it, or is behind too many links; remove it";
pub const LINK_TO_NOTHING: &str = "is a link to nothing; remove it";

#[derive(Debug, Clone, PartialEq)]
pub struct Blob {
    /// Shared by each path that leads to it.
    pub id: Arc<str>,
    pub bytes: usize,
    /// Which of the commit's repositories has it: 0, or a submodule's number.
    pub repository: usize,
}

pub type Blobs = BTreeMap<String, Blob>;

/// The commit at which a repository pins a submodule.
#[derive(Clone)]
pub struct Gitlink {
    pub commit: Arc<str>,
    pub repository: usize,
}

pub enum Entry {
    File(Blob),
    /// With the path that it leads to.
    Link(String),
    Submodule(Gitlink),
    Unreadable(&'static str),
}

impl Entry {
    pub fn link(target: &[u8]) -> Self {
        match target.len() > MAX_LINK_BYTES {
            true => Self::Unreadable(LONG_LINK),
            false => Self::Link(String::from_utf8_lossy(target).into_owned()),
        }
    }
}

pub type Entries = BTreeMap<String, Entry>;

/// By the paths as they are seen.
#[derive(Default)]
pub struct Resolved {
    pub listing: Listing,
    pub blobs: Blobs,
    /// The path of the submodule, yet to be fetched, that each of these is or leads into.
    pub submodules: BTreeMap<String, String>,
}

fn too_many() -> Failure {
    let message = "the commit is past the limit of 100,000 files; keep the manifests in a smaller repository";
    Failure::new(Reason::LimitExceeded, message)
}

/// Reads what `git ls-tree -r -l -z` prints. Returns the links apart, since their targets are yet to be read.
pub fn parse(output: &[u8], repository: usize) -> Result<(Entries, Blobs)> {
    let (mut entries, mut links) = (Entries::new(), Blobs::new());
    for line in output.split(|byte| *byte == 0).map(String::from_utf8_lossy) {
        // A tree that was made by hand can hold a name such as `..`.
        let Some((fields, path)) = line.split_once('\t').filter(|(_, path)| join("", path).as_deref() == Some(path))
        else {
            continue;
        };
        let [mode, _, id, size] = Vec::from_iter(fields.split_whitespace())[..] else { continue };
        let (path, blob) =
            (path.to_owned(), Blob { id: id.into(), bytes: size.parse().unwrap_or_default(), repository });
        match mode {
            "160000" => drop(entries.insert(path, Entry::Submodule(Gitlink { commit: blob.id, repository }))),
            "120000" if blob.bytes > MAX_LINK_BYTES => drop(entries.insert(path, Entry::Unreadable(LONG_LINK))),
            "120000" => drop(links.insert(path, blob)),
            _ => drop(entries.insert(path, Entry::File(blob))),
        }
        if entries.len() + links.len() > MAX_FILES {
            return Err(too_many());
        }
    }
    Ok((entries, links))
}

/// Gives each file its path, and those that links give it.
pub fn resolve(entries: &Entries) -> Result<Resolved> {
    if entries.len() > MAX_FILES {
        return Err(too_many());
    }
    let Resolved { mut listing, mut blobs, mut submodules } = Resolved::default();
    // Each path as it is seen, with the entry behind it and the number of linked folders above.
    let mut open = Vec::from_iter(entries.keys().map(|path| (path.clone(), path, 0)));
    while let Some((seen, path, depth)) = open.pop() {
        let fault = match follow(path, entries).map(|real| (entries.get(&real), real)) {
            None => Some("is a link that leads out of the repository, or in a circle; replace it by the file"),
            Some((Some(Entry::File(blob)), _)) => blobs.insert(seen.clone(), blob.clone()).and(None),
            Some((Some(Entry::Submodule(_)), real)) => {
                submodules.insert(seen.clone(), real);
                Some(SUBMODULE)
            }
            Some((Some(Entry::Unreadable(why)), _)) => Some(*why),
            Some((_, folder)) if below(&folder, path).is_some() || depth == MAX_DEPTH => Some(ENDLESS_LINK),
            Some((_, folder)) => {
                let before = open.len();
                let inside =
                    entries.range(format!("{folder}/")..).map_while(|(inner, _)| Some((below(&folder, inner)?, inner)));
                open.extend(inside.map(|(rest, inner)| (format!("{seen}/{rest}"), inner, depth + 1)));
                if open.len() + listing.len() > MAX_FILES {
                    return Err(too_many());
                } else if open.len() > before {
                    continue;
                }
                Some(LINK_TO_NOTHING)
            }
        };
        listing.insert(seen, fault.map(str::to_owned));
    }
    Ok(Resolved { listing, blobs, submodules })
}

/// The path without links, as the kernel would find it in a checkout. It ends early at a submodule that is not fetched.
fn follow(path: &str, entries: &Entries) -> Option<String> {
    let (mut left, mut real, mut hops) = (Vec::from_iter(path.rsplit('/')), String::new(), 0);
    while let Some(part) = left.pop() {
        let next = join(&real, part)?;
        match entries.get(&next) {
            Some(Entry::Submodule(_)) => return Some(next),
            Some(Entry::Link(target)) if target.starts_with('/') || hops == MAX_HOPS => return None,
            Some(Entry::Link(target)) => {
                hops += 1;
                left.extend(target.rsplit('/'));
            }
            _ => real = next,
        }
    }
    Some(real)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_lead_to_files_of_the_commit_or_to_an_error() {
        let links = [
            ("k8s/absolute", "/etc/passwd"),
            ("k8s/circle", "circle"),
            ("k8s/file.yaml", "../base/a.yaml"),
            ("k8s/folder", "../base"),
            ("k8s/nothing", "gone"),
            ("k8s/out", "../../base/a.yaml"),
            ("k8s/root", ".."),
            ("k8s/through", "root/../base/a.yaml"),
            ("k8s/vendored", "../vendor/a.yaml"),
        ];
        let lines = links.map(|(path, _)| format!("120000 blob l  1\t{path}\0")).concat();
        let (mut entries, unread) = parse(
            format!("100644 blob a  5\tbase/a.yaml\0100644 blob x 1\t../x\0160000 commit c  -\tvendor\0{lines}")
                .as_bytes(),
            0,
        )
        .unwrap();
        entries.extend(unread.into_keys().zip(links.map(|(_, target)| Entry::link(target.as_bytes()))));
        let Resolved { listing, blobs, submodules } = resolve(&entries).unwrap();
        assert_eq!(submodules, ["k8s/vendored", "vendor"].map(|path| (path.into(), "vendor".into())).into());
        assert_eq!(Vec::from_iter(blobs.keys()), ["base/a.yaml", "k8s/file.yaml", "k8s/folder/a.yaml"]);
        assert!(blobs.values().all(|blob| &*blob.id == "a"));
        for path in ["k8s/absolute", "k8s/circle", "k8s/out", "k8s/through"] {
            assert!(listing[path].as_ref().unwrap().contains("leads out of the repository"), "{path}");
        }
        assert!(["k8s/nothing", "k8s/root", "vendor"].iter().all(|path| listing[*path].is_some()));
    }
}
