//! Lays out what `kustomize build` is to read, and refuses what would make it reach outside the source.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::document::Document;
use super::files::read_documents;
use super::listing::{Listing, listing_of, obstacle};
use crate::api::Problem;
use crate::error::bail;
use crate::plan::contents::{below, join};
use crate::plan::{Contents, Tree};

pub const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// The source's folder, below our own kustomization.
pub const SOURCE: &str = "source";
/// Under these keys a text is data, which Kustomize never loads. It reads keys in any case.
const DATA: [&str; 10] = [
    "annotations",
    "commonannotations",
    "commonlabels",
    "labels",
    "literals",
    "metadata",
    "patch",
    "sourcevalue",
    "target",
    "value",
];

struct Walk<'a> {
    listing: &'a Listing,
    read: &'a Contents<'a>,
    needed: BTreeSet<String>,
    folders: Vec<String>,
}

/// The files that the kustomization in `root` reaches, as far as those that are `read` can tell.
pub fn needed(field_path: &str, root: &str, listing: &Listing, read: &Contents) -> Result<BTreeSet<String>, Problem> {
    let mut walk = Walk { listing, read, needed: BTreeSet::new(), folders: vec![root.to_owned()] };
    let mut seen = BTreeSet::new();
    while let Some(folder) = walk.folders.pop() {
        let files = Vec::from_iter(
            NAMES.iter().filter_map(|name| join(&folder, name)).filter(|path| listing.contains_key(path)),
        );
        if files.is_empty() {
            bail!(field_path, "the folder {folder}/ has no kustomization.yaml; add one, or correct the path");
        }
        for path in files.into_iter().filter(|path| seen.insert(path.clone())) {
            for document in walk.open(&path)?.map(|text| read_documents(&path, text)).transpose()?.unwrap_or_default() {
                walk.kustomization(&path, &folder, &document)?;
            }
        }
    }
    Ok(walk.needed)
}

impl<'a> Walk<'a> {
    /// `None` until the file is read.
    fn open(&mut self, path: &str) -> Result<Option<&'a str>, Problem> {
        self.needed.insert(path.to_owned());
        let is_read = self.read.text.contains_key(path) || self.read.binary.contains_key(path);
        is_read.then(|| self.read.as_text(path, path)).transpose()
    }

    fn kustomization(&mut self, file: &str, folder: &str, document: &Value) -> Result<(), Problem> {
        for (key, value) in document.as_object().into_iter().flatten() {
            let entries = value.as_array().into_iter().flatten().filter_map(Value::as_str);
            match fold_case(key).as_str() {
                "helmcharts" | "helmchartinflationgenerator" => {
                    bail!(file, "{key} is not allowed; deploy the chart with renderer: Helm");
                }
                "resources" | "bases" | "components" => {
                    for entry in entries {
                        match self.local(file, folder, entry)? {
                            path if self.listing.contains_key(&path) => drop(self.needed.insert(path)),
                            path => self.folders.push(path),
                        }
                    }
                }
                "generators" | "transformers" | "validators" => {
                    entries.into_iter().try_for_each(|entry| self.configuration(file, folder, entry))?
                }
                key => self.note_files(file, folder, key, value)?,
            }
        }
        Ok(())
    }

    /// The file or folder in the source that `entry` names, or what stands in the way to it.
    fn local(&self, file: &str, folder: &str, entry: &str) -> Result<String, Problem> {
        let exists = |path: &String| {
            self.listing.contains_key(path) || self.listing.keys().any(|known| below(path, known).is_some())
        };
        let path = join(folder, entry).filter(|_| !entry.starts_with('/') && !entry.contains("://"));
        path.map(|path| self.or_obstacle(path)).filter(exists).ok_or_else(|| not_local(file, entry))
    }

    fn or_obstacle(&self, path: String) -> String {
        obstacle(self.listing, &path).cloned().unwrap_or(path)
    }

    /// A built-in generator or transformer, in a file or written out.
    fn configuration(&mut self, file: &str, folder: &str, entry: &str) -> Result<(), Problem> {
        let text = if entry.contains('\n') || entry.starts_with('{') {
            Some(entry)
        } else {
            let path = self.local(file, folder, entry)?;
            if !self.listing.contains_key(&path) {
                bail!(file, "{entry} is a folder of generators or transformers; name its files");
            }
            self.open(&path)?
        };
        let Some(text) = text else { return Ok(()) };
        // Kustomize gives merge keys another precedence here, and so could see a path that we do not.
        if text.contains("<<") || text.contains("merge>") || text.contains("!merge") {
            bail!(file, "a generator or transformer uses a YAML merge key; write its fields out");
        }
        for document in read_documents(file, text)? {
            if document["apiVersion"] != "builtin" || document["kind"] == "HelmChartInflationGenerator" {
                bail!(file, "{} is a plugin, and plugins are not allowed; use built-in ones", document["kind"]);
            }
            self.note_files(file, folder, "", &document)?;
        }
        Ok(())
    }

    /// Many fields name files. Taking every text that does is simpler than knowing them all.
    fn note_files(&mut self, file: &str, folder: &str, key: &str, value: &Value) -> Result<(), Problem> {
        match value {
            _ if DATA.contains(&key) => Ok(()),
            Value::Object(fields) => {
                fields.iter().try_for_each(|(key, value)| self.note_files(file, folder, &fold_case(key), value))
            }
            Value::Array(items) => items.iter().try_for_each(|item| self.note_files(file, folder, key, item)),
            Value::String(text) => {
                for entry in
                    [text.as_str(), text.split_once('=').filter(|_| key == "files").map_or("", |(_, path)| path)]
                {
                    if ["http:", "https:"].iter().any(|scheme| entry.trim().to_lowercase().starts_with(scheme)) {
                        return Err(not_local(file, entry));
                    }
                    let path = join(folder, entry).map(|path| self.or_obstacle(path));
                    self.needed.extend(path.filter(|path| self.listing.contains_key(path)));
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

/// As Go matches a key to a field, where a long s is an s.
fn fold_case(key: &str) -> String {
    key.to_uppercase().to_lowercase()
}

fn not_local(file: &str, entry: &str) -> Problem {
    let remedy = "correct the path, or copy it in, since remote bases and files are not allowed";
    Problem::new(file, format!("{entry} is not in the source; {remedy}"))
}

/// A folder to build: `roots` of `contents`, with `patches`. Unless `strict`, a patch may find nothing to change.
pub fn lay_out(
    field_path: &str,
    contents: &Contents,
    roots: &[String],
    patches: &[Document],
    strict: bool,
) -> Result<Tree, Problem> {
    let (listing, mut tree) = (listing_of(contents), Tree::new());
    for root in roots {
        let paths = if listing.contains_key(root) {
            [root.clone()].into()
        } else {
            needed(field_path, root, &listing, contents)?
        };
        tree.extend(paths.iter().map(|path| (format!("{SOURCE}/{path}"), contents.bytes(path))));
    }
    let mut entries = Vec::new();
    for (number, Document { field_path, object }) in patches.iter().enumerate() {
        // Kustomize's messages name a patch by its file.
        let path =
            format!("patch-{number}-{}", field_path.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-"));
        let name = regex::escape(object["metadata"]["name"].as_str().unwrap_or_default());
        entries.push(if strict {
            json!({"path": path})
        } else {
            json!({"path": path, "target": {"kind": object["kind"], "name": name}})
        });
        tree.insert(path, super::to_yaml(object).into_bytes());
    }
    let resources = Vec::from_iter(roots.iter().map(|root| format!("{SOURCE}/{root}")));
    tree.insert(NAMES[0].to_owned(), json!({"resources": resources, "patches": entries}).to_string().into_bytes());
    Ok(tree)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Files;

    fn reach(kustomization: &str) -> Result<Vec<String>, String> {
        let files = [
            ("prod/kustomization.yaml", kustomization),
            ("prod/app.env", ""),
            ("prod/unused.yaml", ""),
            ("prod/patcher.yaml", "{apiVersion: builtin, kind: PatchTransformer, path: patch.yaml}"),
            ("prod/fetcher.yaml", "{apiVersion: builtin, kind: PatchTransformer, path: 'https://a.example/p'}"),
            ("prod/plugin.yaml", "{apiVersion: example.com/v1, kind: Exec}"),
            ("prod/patch.yaml", ""),
            ("base/kustomization.yaml", "resources: [web.yaml, ../prod]"),
            ("base/web.yaml", ""),
        ];
        let files: Files = files.into_iter().map(|(path, text)| (path.into(), text.into())).collect();
        let contents = Contents::local(&files);
        needed("f", "prod", &listing_of(&contents), &contents)
            .map(Vec::from_iter)
            .map_err(|problem| problem.to_string())
    }

    #[test]
    fn only_what_a_kustomization_reaches_is_needed() {
        let text =
            "{resources: [../base], transformers: [patcher.yaml], patchesStrategicMerge: ['args: [--issuer=https://a.example]'], commonAnnotations: {docs: 'https://a.example'},
            configMapGenerator: [{name: a, files: [key=app.env], literals: ['URL=https://a.example']}]}";
        let expected = [
            "base/kustomization.yaml",
            "base/web.yaml",
            "prod/app.env",
            "prod/kustomization.yaml",
            "prod/patch.yaml",
            "prod/patcher.yaml",
        ];
        assert_eq!(reach(text).unwrap(), expected);
    }

    #[test]
    fn nothing_remote_and_no_plugin_gets_through() {
        for text in [
            "resources: ['https://a.example/x.yaml']",
            "resources: [github.com/acme/web//base?ref=main]",
            "bases: ['git@a.example:acme/web']",
            "components: [../../outside]",
            "resources: [/base]",
            "Resources: [github.com/acme/web]",
            "reſources: [github.com/acme/web]",
            "resources: [github.com/acme/web]\n---\nresources: []",
            "patches: [{path: 'HTTP://a.example/p'}]",
            "configMapGenerator: [{name: a, files: ['key=http://a.example/f']}]",
            "transformers: [fetcher.yaml]",
            "transformers: [\"apiVersion: builtin\\npath: http://a.example\"]",
            "generators: [plugin.yaml]",
            "helmCharts: [{name: web}]",
        ] {
            assert!(reach(text).unwrap_err().contains("not allowed"), "{text}");
        }
    }
}
