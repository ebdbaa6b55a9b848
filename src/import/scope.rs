//! Where the conversion of one document stands, as its expressions need to know it.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::document::Field;
use super::project::Project;

/// What became of a step, where that changes how its results are read.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Manual,
    FromTemplate,
}

/// The folder that the steps of a CI stage, or of a group in containers, shared.
#[derive(Default)]
pub struct Workspace {
    pub has_codebase: bool,
    /// What GitClone steps have put there, as entries of `files`.
    pub clones: Vec<Value>,
    /// Whether a script may have written to it.
    pub is_changed: bool,
}

/// What an approval step asks for.
pub struct Questions {
    pub step: String,
    pub defaults: Map<String, Value>,
}

pub struct Scope<'p, 'a> {
    pub project: &'p mut Project<'a>,
    /// What is under the document's root key.
    pub body: Field<'a>,
    pub stage: String,
    /// The identifier of the step at hand.
    pub step: String,
    /// False in a stage that is known not to deploy.
    pub may_deploy: bool,
    pub groups: Vec<String>,
    /// The earlier stages, converted.
    pub stages: BTreeMap<String, Value>,
    /// By stage and step. A whole stage has an empty step.
    pub fates: BTreeMap<(String, String), Fate>,
    /// Variables that stand for expressions that Reins lacks. Only a pipeline can declare them.
    pub asked: Option<BTreeMap<String, String>>,
    /// Variables that hold the inputs in a repository's address.
    pub added_variables: Map<String, Value>,
    /// Those of the groups in the stage at hand.
    pub group_variables: Map<String, Value>,
    /// By an alias for outputs, its stage and its step.
    pub aliases: BTreeMap<Vec<String>, (String, String)>,
    pub workspace: Option<Workspace>,
    pub has_read_codebase: bool,
    /// `None` where no step can ask.
    pub questions: Option<Questions>,
}

impl<'p, 'a> Scope<'p, 'a> {
    pub fn new(project: &'p mut Project<'a>, body: Field<'a>) -> Self {
        let (stages, fates) = (BTreeMap::new(), BTreeMap::new());
        let (stage, step, groups, added_variables, workspace, has_read_codebase, questions) = Default::default();
        Self {
            project,
            body,
            stage,
            step,
            may_deploy: true,
            groups,
            stages,
            fates,
            asked: None,
            added_variables,
            group_variables: Map::new(),
            aliases: BTreeMap::new(),
            workspace,
            has_read_codebase,
            questions,
        }
    }

    pub fn is_in(&self, kind: &str) -> bool {
        self.body.key() == kind
    }

    /// The kind of the templates that this document gives. One without a project is for all of them.
    pub fn template_kind(&self) -> &'static str {
        let is_shared = self.is_in("template") && self.body.get("projectIdentifier").is_empty();
        let is_named_bare = self.project.bare_templates.contains(self.body.get("identifier").peek());
        if is_shared && !is_named_bare { "ClusterTemplate" } else { "Template" }
    }

    /// How an expression in the stage at hand names `stage`.
    pub fn prefix_of(&self, stage: &str) -> String {
        if stage == self.stage { "stage".to_owned() } else { format!("pipeline.stages.{stage}") }
    }

    pub fn record(&mut self, step: &str, fate: Fate) {
        self.fates.insert((self.stage.clone(), step.to_owned()), fate);
    }

    pub fn fate(&self, stage: &str, step: &str) -> Option<Fate> {
        ["", step].iter().find_map(|step| self.fates.get(&(stage.to_owned(), (*step).to_owned()))).copied()
    }
}

/// Why a step must become a manual one.
pub type Converted = Result<Value, &'static str>;
