//! Harness's stores, as sources of files.

use serde_json::{Map, Value, json};

use super::document::Field;
use super::names;
use super::scope::Scope;
use super::values::{self, is_input, tidy};
use crate::expr::has_expression;

/// The fields of a manifest or an artifact that become a variable when they are an input.
pub const VARIABLE_FIELDS: [&str; 24] = [
    "connectorRef",
    "repoName",
    "branch",
    "commitId",
    "paths",
    "folderPath",
    "valuesPaths",
    "patchesPaths",
    "kustomizeYamlFolderPath",
    "chartName",
    "chartVersion",
    "basePath",
    "registryHostname",
    "registry",
    "repository",
    "repositoryName",
    "repositoryUrl",
    "artifactPath",
    "artifactDirectory",
    "package",
    "region",
    "project",
    "org",
    "packageName",
];

/// The variable for an input in the manifest or artifact `id`. An input set finds it without the Service at hand.
pub fn variable_for(id: &str, key: &str) -> String {
    names::variable(&format!("{id}_{key}"))
}

pub fn naming_of(key: &str) -> fn(&str) -> String {
    match key {
        "connectorRef" => names::object,
        _ if key.to_lowercase().contains("path") => values::path,
        _ => str::to_owned,
    }
}

/// A Service or an override in the making.
pub struct Owner<'o, 'p, 'a> {
    pub scope: &'o mut Scope<'p, 'a>,
    pub name: &'o str,
    pub variables: Map<String, Value>,
}

pub struct Files {
    pub source: Value,
    pub paths: Vec<String>,
}

impl Owner<'_, '_, '_> {
    /// A field's text, in a form that may stand inside a longer one.
    pub fn text(&mut self, id: &str, field: &Field) -> Option<String> {
        let text = values::named(self.scope, field, naming_of(field.key()))?;
        if !is_input(&text) {
            return Some(text);
        }
        let variable = variable_for(id, field.key());
        self.variables.insert(variable.clone(), text.into());
        Some(format!("<+serviceVariables.{variable}>"))
    }

    pub fn paths(&mut self, id: &str, field: &Field) -> Vec<String> {
        match field.value {
            Value::Array(_) => values::texts(self.scope, field, 50, values::path),
            _ => Vec::from_iter(self.text(id, field)),
        }
    }

    /// A reference to a Connector, which is listed for the user to create.
    pub fn connector(&mut self, id: &str, field: &Field, kind: &str) -> Option<Value> {
        let name = self.text(id, field)?;
        if name.len() > 512 {
            return field.refuse("it is over 512 characters; put it in a variable");
        }
        let which = if has_expression(&name) { "that a run names" } else { &name };
        let message = format!("create the Connector {which}, of type {kind}, or remove connectorRef if it is public");
        self.scope.project.needs_connector(field, &name, message);
        Some(json!({"name": name}))
    }

    /// The address in Harness's connector, or else one that leads nowhere.
    pub fn address(&self, reference: &Field, keys: &[&str], nowhere: &str) -> String {
        let connector = self.scope.project.connector(reference);
        let known = keys.iter().find_map(|key| connector[key].as_str().filter(|url| url.len() > 3));
        known.map(|url| url.trim().trim_end_matches('/').to_owned()).unwrap_or_else(|| {
            reference.note(format!("the address is in Harness's connector; import that too, or replace {nowhere}"));
            nowhere.to_owned()
        })
    }

    /// What the `store` in `spec` holds.
    pub fn files(&mut self, id: &str, spec: &Field) -> Option<Files> {
        let store = spec.get("store.spec");
        match spec.get("store.type").word().as_str() {
            "Git" | "Github" | "GitLab" | "Gitlab" | "Bitbucket" | "AzureRepo" | "HarnessCode" => {
                Some(self.git(id, &store))
            }
            "Http" => self.chart(id, spec, &store.get("connectorRef"), "https://charts.invalid"),
            "OciHelmChart" => {
                store.get("config.type").skip();
                self.chart(id, spec, &store.get("config.spec.connectorRef"), "oci://charts.invalid")
            }
            "Inline" => {
                let (path, text) =
                    (format!("{}.yaml", names::part(id)), values::text(self.scope, &store.get("content"))?);
                Some(Files { source: json!({"inline": {&path: text}}), paths: vec![path] })
            }
            "Harness" => self.file_store(id, &store.get("files")),
            _ => spec.get("store").refuse("Reins does not read this store; move the files to Git or a Helm repository"),
        }
    }

    /// The URL that `connectorRef` and `repoName` give together.
    pub fn repository(&mut self, id: &str, store: &Field) -> String {
        let reference = store.get("connectorRef");
        let base = self.address(&reference, &["url"], "https://git.invalid");
        let connector = self.scope.project.connector(&reference);
        let is_whole = connector["type"] == "Repo" || connector["connectionType"] == "Repo";
        match self.text(id, &store.get("repoName")).filter(|_| !is_whole) {
            Some(repository) => format!("{base}/{repository}"),
            None => base,
        }
    }

    fn git(&mut self, id: &str, store: &Field) -> Files {
        let (url, reference) = (self.repository(id, store), store.get("connectorRef"));
        let by_commit = store.get("gitFetchType").word() == "Commit";
        let revision = store.first(if by_commit { &["commitId", "branch"] } else { &["branch", "commitId"] });
        let git =
            json!({"url": url, "ref": self.text(id, &revision), "connectorRef": self.connector(id, &reference, "Git")});
        Files { source: json!({"git": tidy(git)}), paths: self.paths(id, &store.first(&["paths", "folderPath"])) }
    }

    fn chart(&mut self, id: &str, spec: &Field, reference: &Field, nowhere: &str) -> Option<Files> {
        let chart = self.text(id, &spec.get("chartName"))?;
        let mut url = self.address(reference, &["helmRepoUrl"], nowhere);
        if nowhere.starts_with("oci:") {
            let folder = self.text(id, &spec.get("store.spec.basePath")).filter(|path| path != ".");
            let host = url.rsplit("://").next().unwrap_or_default();
            url = format!("oci://{host}{}", folder.map(|folder| format!("/{folder}")).unwrap_or_default());
        }
        let source = json!({
            "url": url,
            "chart": chart,
            "version": self.text(id, &spec.get("chartVersion")),
            "connectorRef": self.connector(id, reference, "HelmRepository"),
        });
        Some(Files { source: json!({"helmRepository": tidy(source)}), paths: Vec::new() })
    }

    fn file_store(&mut self, id: &str, field: &Field) -> Option<Files> {
        let files = Some(values::texts(self.scope, field, 50, values::path)).filter(|files| !files.is_empty())?;
        let name = names::object(&format!("{}-{id}", self.name));
        field.note(format!("these are in Harness's File Store; put them in the ConfigMap {name}, or move them to Git"));
        let key = |file: &String| match file.rsplit(['/', ':']).next().filter(|key| !key.is_empty()) {
            Some(key) if !has_expression(file) => key.to_owned(),
            _ => file.clone(),
        };
        Some(Files { source: json!({"configMapRef": {"name": name}}), paths: files.iter().map(key).collect() })
    }
}
