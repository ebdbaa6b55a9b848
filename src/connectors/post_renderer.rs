//! Edits a chart's objects between Helm's rendering and its use of them. Helm starts `reins` itself for that, as a plugin.

use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::program::{Program, own_path, write_tree};
use crate::api::{self, ImageOverride, Problem};
use crate::error::Result;
use crate::expr::Redactor;
use crate::plan::{Images, Tree};
use crate::render;
use crate::workload::hooks::{self, HOOK};
use crate::workload::signed::Allowed;
use crate::workload::{Object, images};

/// The first argument with which Helm starts `reins`.
pub const COMMAND: &str = "__post-render";
const EDIT_VARIABLE: &str = "REINS_POST_RENDER";
/// Names the file for the plugin's complaint, since Helm does not pass on what a plugin prints.
const COMPLAINT_VARIABLE: &str = "REINS_POST_RENDER_COMPLAINT";
const COMPLAINT_FILE: &str = "post-render-complaint";
const NO_HOOK: &str = "reins.dev/no-hook";

/// A Service's `images`, then the digests that the run has pinned, and then those that were found signed.
#[derive(Serialize, Deserialize)]
pub struct ImageEdits {
    pub overrides: Vec<ImageOverride>,
    pub pinned: Images,
    pub signed: Option<Allowed>,
}

impl ImageEdits {
    pub(super) fn are_needed(&self) -> bool {
        !self.overrides.is_empty() || !self.pinned.is_empty() || self.signed.is_some()
    }
}

#[derive(Serialize, Deserialize)]
pub(super) enum Edit {
    Images(ImageEdits),
    /// `helm template` prints a hook without asking the cluster about its kind. [`unmark`] undoes this.
    MarkAsHooks,
}

impl Edit {
    /// Installs the plugin in Helm's `folder`, and has `helm` use it.
    pub async fn install(&self, helm: Program, folder: &Path) -> Result<Program> {
        let command = json!({"command": own_path()?.to_string_lossy(), "args": [COMMAND]});
        let plugin = json!({
            "apiVersion": "v1", "type": "postrenderer/v1", "name": "reins", "version": "1.0.0",
            "runtime": "subprocess", "runtimeConfig": {"platformCommand": [command]},
        });
        let plugins = folder.join("plugins");
        write_tree(plugins.clone(), Tree::from([("reins/plugin.yaml".to_owned(), plugin.to_string().into_bytes())]))
            .await?;
        let helm = helm.envs([("HELM_PLUGINS", plugins)]).envs([(EDIT_VARIABLE, api::encode(self).to_string())]);
        Ok(helm.envs([(COMPLAINT_VARIABLE, folder.join(COMPLAINT_FILE))]).args(["--post-renderer=reins"]))
    }

    fn apply(&self, manifests: &str) -> Result<String, Problem> {
        let documents = render::chart::objects(manifests, &[], &Redactor::default());
        let mut edited = String::new();
        for document in documents.map_err(|error| error.into_problem("the chart"))? {
            let mut object = Object(document.object);
            match self {
                Self::Images(ImageEdits { overrides, pinned, signed }) => {
                    for entry in overrides {
                        images::set(&mut object.0, entry);
                    }
                    images::pin(&mut object.0, pinned);
                    if let Some(allowed) = signed {
                        allowed.hold(&mut object).map_err(|why| Problem::new("the chart", why))?;
                    }
                }
                Self::MarkAsHooks if hooks::is_hook(&object.0) => {}
                Self::MarkAsHooks => {
                    object.set_annotation(HOOK, "post-delete");
                    object.set_annotation(NO_HOOK, "true");
                }
            }
            edited.extend(["---\n", &render::to_yaml(&object.0)]);
        }
        Ok(edited)
    }
}

/// Why the plugin has failed in Helm's `folder`, if it has.
pub(super) fn complaint(folder: &Path) -> Option<String> {
    std::fs::read_to_string(folder.join(COMPLAINT_FILE)).ok()
}

/// Undoes [`Edit::MarkAsHooks`].
pub(super) fn unmark(object: Value) -> Value {
    let mut object = Object(object);
    if object.remove_annotation(NO_HOOK).is_some() {
        object.remove_annotation(HOOK);
        if *object.annotations() == json!({}) {
            object.remove_metadata("annotations");
        }
    }
    object.0
}

/// The plugin: from standard input to standard output.
pub fn run() -> io::Result<()> {
    let edit: Edit = serde_json::from_str(&std::env::var(EDIT_VARIABLE).map_err(io::Error::other)?)?;
    match edit.apply(&io::read_to_string(io::stdin())?) {
        Ok(edited) => io::stdout().write_all(edited.as_bytes()),
        Err(problem) => {
            std::fs::write(std::env::var_os(COMPLAINT_VARIABLE).unwrap_or_default(), problem.to_string())?;
            Err(io::Error::other(problem.to_string()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_that_were_marked_as_hooks_come_back_as_written() {
        let object =
            |annotations: &str| format!("---\n{{apiVersion: v1, kind: A, metadata: {{name: a, {annotations}}}}}\n");
        let written = ["", "annotations: {a: 'yes'}", "annotations: {helm.sh/hook: post-delete}"].map(object).concat();
        let read = |text: &str| {
            render::chart::objects(text, &[], &Redactor::default()).unwrap().into_iter().map(|document| document.object)
        };
        let marked = Edit::MarkAsHooks.apply(&written).unwrap();
        assert!(read(&marked).all(|object| hooks::is_hook(&object)));
        assert_eq!(Vec::from_iter(read(&marked).map(unmark)), Vec::from_iter(read(&written)));
    }
}
