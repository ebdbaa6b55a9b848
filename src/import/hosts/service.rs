//! A Service for hosts. It has no manifests, and its variables say what the steps copy.

use serde_json::{Map, Value, json};

use crate::expr::input::DECLARATION;
use crate::import::document::Field;
use crate::import::store::Owner;
use crate::import::values::tidy;
use crate::import::{artifact, endpoint, names};

/// `config_files` are converted already.
pub fn spec(mut owner: Owner, spec: &Field, config_files: Map<String, Value>) -> Value {
    spec.get("artifacts.primary.primaryArtifactRef").skip();
    let sources = artifact::sources(&spec.get("artifacts")).into_iter().flat_map(|(_, sources)| sources);
    for (position, source) in sources.enumerate() {
        if position > 0 {
            source.give_up("a Service for hosts has one artifact, and this one is left out; make it another Service");
        } else if download(&mut owner, &source).is_none() {
            source.give_up("Reins knows no address for it, so each run gives artifactUrl; set that in the Service");
            owner.variables.insert("artifactUrl".into(), DECLARATION.into());
        }
    }
    let line = |(id, file): (&String, &Value)| {
        format!(":<+configFile.getAsBase64({})> {}\n", json!(id), file["path"].as_str().unwrap_or(id))
    };
    if !config_files.is_empty() {
        owner.variables.insert("configFiles".into(), String::from_iter(config_files.iter().map(line)).into());
    }
    tidy(json!({"configFiles": config_files, "variables": owner.variables}))
}

fn download(owner: &mut Owner, source: &Field) -> Option<()> {
    let (spec, reference) = (source.get("spec"), source.get("spec.connectorRef"));
    if source.get("type").word() != "ArtifactoryRegistry" || spec.get("repositoryFormat").word() != "generic" {
        return None;
    }
    let [repository, folder, file] =
        ["repository", "artifactDirectory", "artifactPath"].map(|key| owner.text("primary", &spec.get(key)));
    let (repository, file) = (repository?, file?);
    let folder = folder.as_deref().map(|folder| folder.trim_matches('/')).filter(|folder| !["", "."].contains(folder));
    let folder = folder.filter(|folder| !file.starts_with(&format!("{folder}/")));
    let server = owner.address(&reference, &["artifactoryServerUrl"], "https://artifacts.invalid");
    let url = Vec::from_iter([Some(&*server), Some(&repository), folder, Some(&file)].into_iter().flatten()).join("/");
    owner.variables.extend([("artifactUrl".into(), url.into()), ("artifactVersion".into(), file.into())]);

    let (name, project) = (names::object(&reference.word()), &mut *owner.scope.project);
    if !project.connectors.get(&name).is_some_and(|connector| endpoint::is_anonymous(connector)) {
        let what =
            "with the download's Authorization header in the key value, and the label reins.dev/readable: \"true\"";
        project.list_once(&reference, format!("create the Secret {name}, {what}"));
        owner.variables.insert("artifactAuthorization".into(), format!("<+secrets.getValue(\"{name}/value\")>").into());
    }
    project.used.insert(("connector", name));
    source.get("identifier").skip();
    Some(())
}
