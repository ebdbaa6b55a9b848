//! Makes a Service's spec of what a user has: files, or objects that run.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::plan::Image;
use crate::render::chart::CHART_FILE;
use crate::render::{self, Located};
use crate::workload::{Object, ObjectId};

pub type Files = BTreeMap<String, String>;

const IMAGE: &str = "<+artifacts.primary.image>";
/// Stand for our expressions while the rest of a file is escaped.
const MARKS: [(&str, &str); 2] = [("reins-init-image", IMAGE), ("reins-init-namespace", "<+infra.namespace>")];
const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

#[derive(Default)]
pub struct Application {
    pub spec: Value,
    /// What the role `edit` cannot deploy.
    pub beyond_edit: Vec<ObjectId>,
    /// Whether the files name a namespace of their own.
    pub has_namespace: bool,
    /// What a copy leaves out, each with the reason.
    pub left_out: Vec<String>,
}

fn artifact(image: Image) -> Value {
    let tag = format!("<+input>.default({})", image.tag.unwrap_or("latest"));
    json!({"primary": {"imagePath": image.path, "tag": tag}})
}

fn is_editable(id: &ObjectId) -> bool {
    let groups = ["", "apps", "batch", "autoscaling", "policy", "networking.k8s.io"];
    groups.contains(&id.group()) && !id.is_known_to_be_global() && !["ResourceQuota", "LimitRange"].contains(&&*id.kind)
}

fn replace(value: &mut Value, key: &str, old: &str, new: &str) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| replace(item, key, old, new)),
        Value::Object(fields) => {
            for (own, value) in fields {
                if own == key && value == old { *value = new.into() } else { replace(value, key, old, new) }
            }
        }
        _ => {}
    }
}

/// Of plain objects by file. They lose their namespace, and the first workload's image becomes an input.
pub fn of_objects(mut files: BTreeMap<String, Vec<Object>>) -> Application {
    let why = |object: &Object| match object.id() {
        id if id.is("", "Secret") => {
            Some(format!("{id}, since all who may read the Service would see it; create it in each namespace"))
        }
        id if id.name.is_empty() => Some(format!("a {} without metadata.name; give it one", id.kind)),
        _ => None,
    };
    let left_out = files.values().flatten().filter_map(why).collect();
    let has_namespace =
        files.values().flatten().any(|object| !object.id().namespace.is_empty() || object.id().is("", "Namespace"));
    files
        .values_mut()
        .for_each(|objects| objects.retain(|object| !object.id().is("", "Namespace") && why(object).is_none()));
    let workload = files.values().flatten().find(|object| object.id().is_workload()).cloned().unwrap_or_default();
    let image = Some(workload.text("/spec/template/spec/containers/0/image"))
        .filter(|image| !image.is_empty() && !image.contains('@'));
    let beyond_edit = files.values().flatten().map(Object::id).filter(|id| !is_editable(id)).collect();
    let text = |mut object: Object| {
        if let Some(Value::String(namespace)) = object.remove_metadata("namespace") {
            replace(&mut object.0, "namespace", &namespace, MARKS[1].0);
        }
        image.iter().for_each(|image| replace(&mut object.0, "image", image, MARKS[0].0));
        let escaped = render::to_yaml(&object.0).replace("{{", "{{ `{{` }}").replace("<+", "\\<+");
        MARKS.iter().fold(escaped, |text, (mark, expression)| text.replace(mark, expression))
    };
    let texts = files.into_iter().filter(|(_, objects)| !objects.is_empty());
    let inline = Files::from_iter(
        texts.map(|(path, objects)| (path, Vec::from_iter(objects.into_iter().map(text)).join("---\n"))),
    );
    let mut spec = json!({"manifests": {"inline": inline}});
    image.iter().for_each(|image| spec["artifacts"] = artifact(Image::parse(image)));
    Application { spec, beyond_edit, has_namespace, left_out }
}

fn first_document(files: &Files, path: &str) -> Option<Located> {
    Located::read(path, files.get(path)?).ok()?.into_iter().next()
}

/// A chart that follows Helm's own starter gets its image as an input.
fn of_chart(files: Files) -> Application {
    let (values, chart) = (first_document(&files, "values.yaml"), first_document(&files, CHART_FILE));
    let written = |document: &Option<Located>, path: &[&str]| {
        document.as_ref()?.written(path).filter(|text| !["", "null", "~"].contains(text)).map(str::to_owned)
    };
    let tag = written(&values, &["image", "tag"]).or_else(|| written(&chart, &["appVersion"]));
    let mut spec = json!({"manifests": {"renderer": "Helm", "inline": files}});
    if let Some((path, tag)) = written(&values, &["image", "repository"]).zip(tag) {
        let registry = written(&values, &["image", "registry"]).map(|registry| registry + "/").unwrap_or_default();
        spec["artifacts"] = artifact(Image { path: &(registry + &path), tag: Some(&tag), digest: None });
        spec["values"] = json!({"image": {"tag": "<+artifacts.primary.tag>"}});
    }
    Application { spec, ..Application::default() }
}

fn of_kustomization(mut files: Files, name: &str) -> Application {
    let has_namespace = files[name].lines().any(|line| line.starts_with("namespace:"));
    // Each Environment has a namespace of its own.
    files
        .entry(name.to_owned())
        .and_modify(|text| *text = text.split_inclusive('\n').filter(|line| !line.starts_with("namespace:")).collect());
    let spec = json!({"manifests": {"renderer": "Kustomize", "inline": files}});
    Application { spec, has_namespace, ..Application::default() }
}

pub fn of_files(mut files: Files) -> Result<Application, String> {
    if files.contains_key(CHART_FILE) {
        return Ok(of_chart(files));
    }
    if let Some(name) = KUSTOMIZATIONS.iter().find(|name| files.contains_key(**name)) {
        return Ok(of_kustomization(files, name));
    }
    files.retain(|path, text| {
        render::may_be_read(path) && !text.lines().any(|line| line.starts_with("apiVersion: reins.dev/"))
    });
    if files.values().any(|text| text.contains(".Values")) {
        return Ok(Application { spec: json!({"manifests": {"inline": files}}), ..Application::default() });
    }
    let mut objects = BTreeMap::new();
    for (path, text) in files.iter().filter(|(_, text)| text.contains("apiVersion")) {
        let documents = Located::read(path, text).map_err(|problem| problem.to_string())?;
        let own =
            documents.into_iter().map(|document| Object(document.value)).filter(|object| !object.id().kind.is_empty());
        objects.insert(path.clone(), Vec::from_iter(own));
    }
    if objects.values().all(Vec::is_empty) {
        return Err("there are no manifests, no Chart.yaml and no kustomization.yaml; check the path".to_owned());
    }
    Ok(of_objects(objects))
}
