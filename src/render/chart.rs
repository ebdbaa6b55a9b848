//! Reads a Helm chart's own files: what it depends on, and what Helm prints for it.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::document::Document;
use super::files::read_objects;
use super::listing::{Listing, obstacle};
use super::yaml::{self, Allowance, Node};
use super::{MAX_BYTES, archive, versions};
use crate::api::Problem;
use crate::error::bail;
use crate::expr::{Redactor, Result};
use crate::plan::contents::{below, decode, is_within, join, outside};
use crate::plan::{Contents, Tree};

pub const CHART_FILE: &str = "Chart.yaml";
const DEPENDENCY_FILES: [&str; 2] = [CHART_FILE, "requirements.yaml"];
const SOURCE_MARK: &str = "# Source: ";

/// What Helm is to render.
#[derive(Clone)]
pub struct Chart {
    pub files: Tree,
    pub values: Map<String, Value>,
    /// Keep only what these templates give. Empty for all.
    pub only: Vec<String>,
    /// Whether Helm may check the values against the chart's schemas.
    pub has_safe_schemas: bool,
}

impl Chart {
    /// `helm template` always says 1. But all templates share one `.Release`, and Helm renders the deepest path first.
    pub fn set_revision(&mut self, number: u64) {
        let path = format!("templates/{}reins-revision.yaml", "z/".repeat(32));
        self.files.insert(path, format!("{{{{ $_ := set .Release \"Revision\" {number} }}}}").into_bytes());
    }

    /// What its `crds/` and those of its subcharts hold. Helm installs that as it is, past any post-renderer.
    pub fn in_crd_folders(self) -> Result<Vec<Value>, String> {
        let (mut open, mut budget, mut found) = (Vec::from_iter(self.files), 5 * MAX_BYTES, Vec::new());
        while let Some((path, bytes)) = open.pop() {
            // Helm cleans the paths in an archive in its own way, and reads a backslash as a slash.
            let (lower, unreadable) = (path.to_lowercase(), || format!("{path} cannot be read; correct or remove it"));
            let folders = Vec::from_iter(lower.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")));
            let is_crds = |at: usize| {
                folders[at] == "crds"
                    && (at == 0
                        || folders[..at].contains(&"charts")
                            && !matches!(folders[..at], [.., "charts", _, "templates"]))
            };
            if lower.contains("charts") && lower.contains(".tgz") && !lower.ends_with(".prov") {
                open.extend(archive::unpack(&bytes, &mut budget).map_err(|_| unreadable())?);
            } else if [".yaml", ".yml", ".json"].iter().any(|end| lower.ends_with(end))
                && (0..folders.len()).any(is_crds)
            {
                let text = decode(&bytes).ok_or_else(unreadable)?;
                let documents = objects(&text, &[], &Redactor::default()).map_err(|_| unreadable())?;
                found.extend(documents.into_iter().map(|document| document.object));
            }
        }
        Ok(found)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dependency {
    pub name: String,
    /// The locked version, or else a range.
    pub version: String,
    pub repository: String,
}

impl Dependency {
    /// Its folder in the source, if it is a `file://` one of the chart in `folder`.
    pub fn local(&self, field_path: &str, folder: &str) -> Result<Option<String>, Problem> {
        let Some(path) = self.repository.strip_prefix("file://") else { return Ok(None) };
        let inside = join(folder, path).filter(|_| !path.starts_with('/'));
        inside.map(Some).ok_or_else(|| Problem::new(field_path, format!("dependency {}: {}", self.name, outside(path))))
    }
}

fn listed(contents: &Contents, folder: &str, names: [&str; 2]) -> Result<Vec<Dependency>, Problem> {
    let mut found = Vec::new();
    for (path, text) in names.iter().filter_map(|name| contents.text.get_key_value(&join(folder, name)?)) {
        let roots = yaml::parse(text.trim_start_matches('\u{feff}'), &mut Allowance::tolerant())
            .map_err(|fault| Problem::new(format!("{path}:{}", fault.line), fault.message))?;
        for entry in roots.first().and_then(|root| root.get("dependencies")?.items()).into_iter().flatten() {
            let field =
                |key| entry.get(key).filter(|node| !node.is_null()).and_then(Node::text).unwrap_or_default().to_owned();
            found.push(Dependency { name: field("name"), version: field("version"), repository: field("repository") });
        }
    }
    Ok(found)
}

/// The dependencies of the chart in `folder` that its `charts/` does not hold.
pub fn missing_dependencies(contents: &Contents, folder: &str) -> Result<Vec<Dependency>, Problem> {
    let (mut wanted, locked) =
        (listed(contents, folder, DEPENDENCY_FILES)?, listed(contents, folder, ["Chart.lock", "requirements.lock"])?);
    let charts = join(folder, "charts").unwrap_or_default();
    let is_vendored = |Dependency { name, version, .. }: &Dependency| {
        contents.paths().filter_map(|path| below(&charts, path)?.strip_prefix(name.as_str())).any(|rest| {
            let packed = rest.strip_prefix('-').and_then(|rest| rest.strip_suffix(".tgz"));
            rest.strip_prefix('/') == Some(CHART_FILE) || packed.is_some_and(|packed| versions::fits(packed, version))
        })
    };
    wanted.retain(|dependency| !dependency.repository.is_empty() && !is_vendored(dependency));
    for dependency in &mut wanted {
        let is_same =
            |lock: &&Dependency| lock.name == dependency.name && versions::fits(&lock.version, &dependency.version);
        if let Some(lock) = locked.iter().find(is_same) {
            dependency.version.clone_from(&lock.version);
        }
    }
    Ok(wanted)
}

/// The archives in the `charts/` of the chart in `folder` that are left from another version of a dependency.
pub fn outdated_dependencies(contents: &Contents, folder: &str) -> Result<Vec<String>, Problem> {
    let (wanted, charts) = (listed(contents, folder, DEPENDENCY_FILES)?, join(folder, "charts").unwrap_or_default());
    let is_outdated = |path: &&String| {
        let mut fitting = wanted.iter().filter_map(|Dependency { name, version, .. }| {
            Some(versions::fits(packed_version(below(&charts, path)?, name)?, version))
        });
        fitting.next().is_some_and(|first| !first && !fitting.any(|fits| fits))
    };
    Ok(contents.paths().filter(is_outdated).cloned().collect())
}

/// The version in the name of the archive `file`, if that is one of the chart `name`.
fn packed_version<'a>(file: &'a str, name: &str) -> Option<&'a str> {
    let version = file.strip_prefix(name)?.strip_prefix('-')?.strip_suffix(".tgz")?;
    semver::Version::parse(version.trim_start_matches('v')).is_ok().then_some(version)
}

/// The version that the chart in `folder` gives itself.
pub fn version(contents: &Contents, folder: &str) -> Option<String> {
    let text = contents.text.get(&join(folder, CHART_FILE)?)?;
    let roots = yaml::parse(text.trim_start_matches('\u{feff}'), &mut Allowance::tolerant()).ok()?;
    roots.first()?.get("version")?.text().map(str::to_owned)
}

/// The files of the chart in `root` and of its `file://` dependencies, as far as those that are `read` can tell.
pub fn needed(field_path: &str, root: &str, listing: &Listing, read: &Contents) -> Result<BTreeSet<String>, Problem> {
    let (mut folders, mut seen, mut needed) = (vec![root.to_owned()], BTreeSet::new(), BTreeSet::new());
    while let Some(folder) = folders.pop() {
        if let Some(in_the_way) = obstacle(listing, &folder) {
            needed.insert(in_the_way.clone());
            continue;
        }
        if !join(&folder, CHART_FILE).is_some_and(|path| listing.contains_key(&path)) {
            bail!(field_path, "the folder {folder}/ has no {CHART_FILE}; name a chart's folder");
        }
        needed.extend(listing.keys().filter(|path| is_within(&folder, path)).cloned());
        for dependency in missing_dependencies(read, &folder)? {
            folders.extend(dependency.local(field_path, &folder)?.filter(|path| seen.insert(path.clone())));
        }
    }
    Ok(needed)
}

/// The objects in what Helm printed, each placed at its template. With `only`, just those of some templates.
pub fn objects(output: &str, only: &[String], redactor: &Redactor) -> Result<Vec<Document>> {
    let mut marks = Vec::new();
    for (index, line) in output.lines().enumerate() {
        // The path starts with the chart's name.
        marks.extend(
            line.strip_prefix(SOURCE_MARK).map(|path| (index, path.split_once('/').map_or(path, |(_, rest)| rest))),
        );
    }
    let locate = |line: usize| {
        let before = marks[..marks.partition_point(|(index, _)| *index < line)].last();
        before.map_or("the chart", |(_, path)| path).to_owned()
    };
    let mut documents = read_objects(output, &locate, redactor)?;
    documents.retain(|document| only.is_empty() || only.iter().any(|root| is_within(root, &document.field_path)));
    Ok(documents)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Files;

    #[test]
    fn a_dependency_is_fetched_at_its_locked_version_unless_it_is_vendored() {
        let entry =
            |name, version| format!("- {{name: {name}, version: {version}, repository: 'https://a.example'}}\n");
        let wanted = [("locked", "1.x"), ("stale", "2.10"), ("packed", "~3.0"), ("outdated", "5.x"), ("folder", "1")];
        let files = [
            (
                "web/Chart.yaml",
                format!("dependencies:\n{}", wanted.map(|(name, version)| entry(name, version)).concat()),
            ),
            ("web/Chart.lock", format!("dependencies:\n{}{}", entry("locked", "1.4.0"), entry("stale", "1.0.0"))),
            ("web/charts/packed-3.0.7.tgz", String::new()),
            ("web/charts/outdated-4.0.0.tgz", String::new()),
            ("web/charts/folder/Chart.yaml", String::new()),
        ];
        let files: Files = files.into_iter().map(|(path, text)| (path.into(), text)).collect();
        let missing = missing_dependencies(&Contents::local(&files), "web").unwrap();
        let missing = Vec::from_iter(missing.iter().map(|entry| format!("{} {}", entry.name, entry.version)));
        assert_eq!(missing, ["locked 1.4.0", "stale 2.10", "outdated 5.x"]);
        assert_eq!(outdated_dependencies(&Contents::local(&files), "web").unwrap(), ["web/charts/outdated-4.0.0.tgz"]);
    }

    #[test]
    fn helms_output_is_placed_at_its_templates_and_is_not_evaluated() {
        let object = |name| {
            format!(
                "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{a: first, a: '<+env.name>'}}\n"
            )
        };
        let output = format!(
            "---\n# Source: web/templates/a.yaml\n{}---\n# Source: web/templates/jobs/b.yaml\n{}",
            object("a"),
            object("b")
        );
        let all = objects(&output, &[], &Redactor::default()).unwrap();
        assert_eq!([&all[0].field_path, &all[1].field_path], ["templates/a.yaml", "templates/jobs/b.yaml"]);
        assert_eq!(all[0].object["data"]["a"], "<+env.name>");
        assert_eq!(objects(&output, &["templates/jobs".into()], &Redactor::default()).unwrap(), all[1..]);
    }
}
