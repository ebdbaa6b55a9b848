//! The files of a source, and how a path finds one.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::api::{self, Problem, Source};
use crate::expr::{self, Evaluator, Result};

/// Text by path.
pub type Files = BTreeMap<String, String>;
/// Files of any content, by path.
pub type Tree = BTreeMap<String, Vec<u8>>;

/// What a listing says of a submodule, and of a link into one, until that is fetched.
pub const SUBMODULE: &str = "is in a submodule that is not fetched";

pub static NO_FILES: Files = Files::new();

/// What a run needs of one remote source, frozen with its plan.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Fetched {
    /// Or the digest of an OCI artifact.
    pub commit: String,
    /// As `name@version`.
    pub chart: String,
    /// As in [`crate::api::Provenance`].
    #[serde(skip_serializing_if = "Files::is_empty")]
    pub dependencies: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Files::is_empty")]
    pub secret_files: BTreeMap<String, String>,
    pub text: Files,
    /// In base64. A file in UTF-16 is in both, since a chart or a generator may want its bytes.
    pub binary: Files,
}

/// As kubectl reads a file: UTF-8, or what its byte order mark says.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (!is_malformed).then(|| text.into_owned())
}

impl Fetched {
    pub fn insert(&mut self, path: String, bytes: Vec<u8>) {
        match String::from_utf8(bytes) {
            Ok(text) => self.text.insert(path, text),
            Err(error) => {
                self.text.extend(decode(error.as_bytes()).map(|text| (path.clone(), text)));
                self.binary.insert(path, BASE64_STANDARD.encode(error.into_bytes()))
            }
        };
    }

    pub fn contents(&self, roots: Vec<String>) -> Contents<'_> {
        Contents { text: &self.text, binary: &self.binary, roots }
    }
}

pub struct Contents<'a> {
    pub text: &'a Files,
    pub binary: &'a Files,
    /// The folders and files that the source names. The empty path is the root.
    pub roots: Vec<String>,
}

impl<'a> Contents<'a> {
    pub fn local(text: &'a Files) -> Self {
        Self { text, binary: &NO_FILES, roots: vec![String::new()] }
    }

    pub fn paths(&self) -> impl Iterator<Item = &'a String> + Clone + use<'a> {
        let text = self.text;
        text.keys().chain(self.binary.keys().filter(move |path| !text.contains_key(*path)))
    }

    pub fn bytes(&self, path: &str) -> Vec<u8> {
        match self.binary.get(path) {
            Some(encoded) => BASE64_STANDARD.decode(encoded).unwrap_or_default(),
            None => self.text.get(path).cloned().unwrap_or_default().into_bytes(),
        }
    }

    pub fn as_text(&self, field_path: &str, path: &str) -> Result<&'a str, Problem> {
        let binary = || Problem::new(field_path, format!("{path} is not UTF-8 text; save it as UTF-8"));
        self.text.get(path).map(String::as_str).ok_or_else(binary)
    }

    /// The files below `folder`, by their paths from there.
    pub fn tree(&self, folder: &str) -> Tree {
        let inner = self.paths().filter_map(|path| Some((below(folder, path)?.to_owned(), self.bytes(path))));
        inner.collect()
    }
}

/// `path` from the folder `base`, without dots. `None` if it leaves the source.
pub fn join(base: &str, path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in base.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            part => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

/// The rest of `path`, if it is in `folder`.
pub fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    if folder.is_empty() { Some(path) } else { path.strip_prefix(folder)?.strip_prefix('/') }
}

/// Whether `path` is the file `root`, or in that folder.
pub fn is_within(root: &str, path: &str) -> bool {
    root == path || below(root, path).is_some()
}

pub fn outside(path: &str) -> String {
    format!("{path} leaves the source; use a path inside it")
}

/// The file among `all` that a user's `path` means: from the root, or else from one of `roots`.
pub fn find_file<'a>(
    field_path: &str,
    (path, optional): (&str, bool),
    roots: &[String],
    all: impl Iterator<Item = &'a String> + Clone,
) -> Result<Option<&'a str>, Problem> {
    let readings = readings(field_path, path, roots)?;
    let wanted = readings.iter().map(String::as_str).chain([path]);
    let mut found = wanted.filter_map(|wanted| all.clone().find(|known| *known == wanted));
    match found.next() {
        None if !optional => {
            let advice = api::suggest(path, all.clone());
            let message = format!("the source has no file {path}; set optional: true, or correct the path: {advice}");
            Err(Problem::new(field_path, message))
        }
        found => Ok(found.map(String::as_str)),
    }
}

/// As [`find_file`], for a file or a folder.
pub fn find_root<'a>(
    field_path: &str,
    path: &str,
    roots: &[String],
    all: impl Iterator<Item = &'a String> + Clone,
) -> Result<String, Problem> {
    let found =
        readings(field_path, path, roots)?.into_iter().find(|root| all.clone().any(|known| is_within(root, known)));
    found.ok_or_else(|| {
        let depth = path.trim_matches('/').split('/').count();
        let alike = all.map(|known| Vec::from_iter(known.split('/').take(depth)).join("/"));
        let advice = api::suggest(path, std::collections::BTreeSet::from_iter(alike));
        Problem::new(field_path, format!("the source has no file or folder {path}; {advice}"))
    })
}

/// What a user's `path` may mean, in the order in which that is tried.
pub fn readings(field_path: &str, path: &str, roots: &[String]) -> Result<Vec<String>, Problem> {
    let readings =
        Vec::from_iter([""].into_iter().chain(roots.iter().map(String::as_str)).filter_map(|base| join(base, path)));
    if readings.is_empty() { Err(Problem::new(field_path, outside(path))) } else { Ok(readings) }
}

/// The paths that a source names, without dots.
pub(super) fn roots(evaluator: &Evaluator, field_path: &str, source: &Source) -> Result<Vec<String>> {
    let (field, paths) = source.paths();
    let field_path = format!("{field_path}.{field}");
    let root = |text: &String| {
        let path = evaluator.text(&field_path, text)?;
        join("", &path).ok_or_else(|| Problem::new(&field_path, outside(&path)).into())
    };
    let roots = expr::all(paths.iter().map(root))?;
    Ok(if roots.is_empty() { vec![String::new()] } else { roots })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_starts_at_the_root_or_else_at_the_manifests_and_never_leaves() {
        let all = ["a.yaml", "k8s/a.yaml", "k8s/b.yaml", "env/c.yaml"].map(String::from);
        let find = |path, optional| find_file("f", (path, optional), &["k8s".into()], all.iter());
        assert_eq!(find("./a.yaml", false), Ok(Some("a.yaml")));
        assert_eq!(find("b.yaml", false), Ok(Some("k8s/b.yaml")));
        assert_eq!(find("../env/c.yaml", false), Ok(Some("env/c.yaml")));
        assert_eq!(find("/etc/passwd", true), Ok(None));
        assert!(find("../../a.yaml", true).unwrap_err().message.contains("leaves the source"));
        assert!(find_root("f", "k8", &[], all.iter()).unwrap_err().message.ends_with("did you mean k8s?"));
    }
}
