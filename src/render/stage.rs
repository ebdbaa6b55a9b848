//! Works out what a stage deploys: its values, level by level, and then its objects, or what a program needs to make them.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::chart::{CHART_FILE, Chart};
use super::files::{self, check_templates};
use super::{Document, File, kustomize, merge_values, read_values, render_manifests};
use crate::api::{FreeForm, Problem, Renderer, StepKind};
use crate::error::bail;
use crate::expr::{self, Error, Evaluator, Result, Secrets};
use crate::plan::contents::{below, find_root, is_within, join};
use crate::plan::{Contents, Deployment, RunScope, Tree};

pub const OWN_VALUES: [&str; 3] = ["values.yaml", "values.yml", "values.json"];

pub enum Renderable {
    Objects(Vec<Document>),
    Chart(Chart),
    /// A folder for `kustomize build`.
    Kustomization(Tree),
}

/// Paths and texts.
type Texts<'a> = Vec<(&'a str, &'a str)>;

struct Sources<'a> {
    deployment: Deployment<'a>,
    evaluator: Evaluator<'a>,
    /// For what enters the objects, where the command line has a stand-in for an open input.
    filler: Evaluator<'a>,
    secrets: &'a Secrets,
    contents: Contents<'a>,
    field_path: String,
    /// What a step names, in place of all the manifests.
    chosen: Vec<String>,
    step_values: Option<(String, &'a FreeForm)>,
}

/// All the manifests, or those that the `step` at a field path names.
pub fn render_stage(scope: &RunScope, secrets: &Secrets, step: Option<(&str, &StepKind)>) -> Result<Renderable> {
    let deployment = scope.deployment().ok_or_else(|| Error::unplaced("the stage has no service to render"))?;
    let evaluator = Evaluator::new(scope, Some(secrets));
    let (contents, mut field_path, mut chosen) =
        (deployment.manifests(&evaluator)?, deployment.manifests_path(), Vec::new());
    let mut step_values = None;
    if let Some((step_path, kind)) = step {
        field_path = format!("{step_path}.{}.paths", kind.key());
        for path in kind.paths() {
            let path = Evaluator::new(scope, None).text(&field_path, path)?;
            chosen.push(find_root(&field_path, &path, &contents.roots, contents.paths())?);
        }
        if let StepKind::Apply(apply) = kind {
            step_values = Some((format!("{step_path}.apply"), &apply.values));
        }
    }
    let filler = Evaluator::new(scope, Some(secrets)).with_stand_in(scope.stand_in());
    let sources = Sources { deployment, evaluator, filler, secrets, contents, field_path, chosen, step_values };
    match sources.deployment.renderer() {
        Renderer::GoTemplate => sources.objects().map(Renderable::Objects),
        Renderer::Plain => sources.plain_objects().map(Renderable::Objects),
        Renderer::Helm | Renderer::HelmRelease => sources.chart().map(Renderable::Chart),
        Renderer::Kustomize => sources.kustomization().map(Renderable::Kustomization),
    }
}

impl<'a> Sources<'a> {
    fn objects(&self) -> Result<Vec<Document>> {
        let (contents, mut read) = (&self.contents, Texts::new());
        let own = contents.roots.iter().flat_map(|root| OWN_VALUES.iter().filter_map(|name| join(root, name)));
        let own = own.filter_map(|path| contents.text.get_key_value(&path));
        read.extend(own.map(|(path, text)| (path.as_str(), text.as_str())));
        let values = self.values(&mut read);
        let is_in = |roots: &[String], path: &str| roots.iter().any(|root| is_within(root, path));
        let mut manifests = BTreeMap::new();
        let is_wanted = |path: &str| is_in(&contents.roots, path) || is_in(&self.chosen, path);
        for path in contents.paths().filter(|path| files::may_be_read(path) && is_wanted(path)) {
            let text = contents.as_text(&self.field_path, path)?;
            if is_in(&self.chosen, path) && !read.contains(&(path, text)) {
                manifests.insert(path, files::without_skip_mark(text));
            } else if !read.contains(&(path, text))
                && (self.chosen.is_empty() || files::holds_only_definitions(path, text))
            {
                manifests.insert(path, text);
            }
        }
        let files = Vec::from_iter(manifests.iter().map(|(path, text)| self.file(path, text)));
        if values == Err(Error::Later) {
            check_templates(&files)?;
        }
        self.at_least_one(render_manifests(&files, &values?, self.secrets.redactor())?)
    }

    fn plain_objects(&self) -> Result<Vec<Document>> {
        let (is_whole, mut texts) = (self.chosen.is_empty(), Texts::new());
        let roots = if is_whole { &self.contents.roots } else { &self.chosen };
        let is_wanted = |path: &&String| files::is_data(path) && roots.iter().any(|root| is_within(root, path));
        for path in self.contents.paths().filter(is_wanted) {
            let text = self.contents.as_text(&self.field_path, path)?;
            if !is_whole || !files::has_skip_mark(text) {
                texts.push((path, text));
            }
        }
        self.at_least_one(files::read_plain(&texts)?)
    }

    fn at_least_one(&self, documents: Vec<Document>) -> Result<Vec<Document>> {
        if documents.is_empty() {
            let message = "the files give no objects; put manifests in files that end in .yaml, .yml or .json";
            bail!(&self.field_path, "{message}");
        }
        Ok(documents)
    }

    fn chart(&self) -> Result<Chart> {
        let refuse = |message: String| Error::from(Problem::new(&self.field_path, message));
        let [root] = self.contents.roots.as_slice() else {
            return Err(refuse("a Service has one chart; give paths just its folder".to_owned()));
        };
        let mut files = self.contents.tree(root);
        if !files.contains_key(CHART_FILE) {
            return Err(refuse(format!("the source has no {CHART_FILE}; add one, or choose another renderer")));
        }
        if self.chosen.is_empty() {
            files.retain(|_, bytes| !std::str::from_utf8(bytes).is_ok_and(files::has_skip_mark));
        }
        // Helm reads the chart's own values itself, so that a null in ours takes one of them away.
        let own = join(root, OWN_VALUES[0]).and_then(|path| self.contents.text.get_key_value(&path));
        if let Some((path, text)) = own.filter(|(_, text)| expr::has_expression(text)) {
            let values = read_values(&self.file(path, text))?;
            files.insert(OWN_VALUES[0].to_owned(), super::to_yaml(&values.into()).into_bytes());
        }
        let in_chart = |path: &String| {
            below(root, path)
                .map(str::to_owned)
                .ok_or_else(|| refuse(format!("{path} is not in the chart; name files of its templates/")))
        };
        let (values, only) = (self.values(&mut Texts::new())?, expr::all(self.chosen.iter().map(in_chart))?);
        Ok(Chart { has_safe_schemas: !super::schema::reaches_outside(&files), files, values, only })
    }

    fn kustomization(&self) -> Result<Tree> {
        let is_whole = self.chosen.is_empty();
        let roots = if is_whole { &self.contents.roots } else { &self.chosen };
        // Mistakes in the kustomization count even while the patches' values are not known.
        kustomize::lay_out(&self.field_path, &self.contents, roots, &[], is_whole)?;
        let (values, mut patches) = (self.values(&mut Texts::new())?, Vec::new());
        for (field_path, file) in self.deployment.patches() {
            let found = self.deployment.read(&field_path, file, &self.evaluator)?;
            let Some((path, text)) = found.filter(|(_, text)| !is_whole || !files::has_skip_mark(text)) else {
                continue;
            };
            let documents =
                render_manifests(&[self.file(path, files::without_skip_mark(text))], &values, self.secrets.redactor())?;
            if documents.is_empty() && !text.contains("{{") {
                let remedy = "give it apiVersion, kind and metadata.name, and a name that ends in .yaml";
                bail!(field_path, "{path} is no strategic merge patch; {remedy}");
            }
            patches.extend(documents);
        }
        Ok(kustomize::lay_out(&self.field_path, &self.contents, roots, &patches, is_whole)?)
    }

    /// Merges the values, on top of the files in `read`. The files that it reads are added there.
    fn values(&self, read: &mut Texts<'a>) -> Result<Map<String, Value>> {
        let mut layers = Vec::from_iter(read.iter().map(|(path, text)| read_values(&self.file(path, text))));
        let written = |field_path: &str, values: &FreeForm| {
            let values = self.filler.tree(&format!("{field_path}.values"), &values.0.clone().into());
            values.map(|values| if let Value::Object(map) = values { map } else { Map::new() })
        };
        for layer in self.deployment.layers() {
            for (number, file) in layer.values_files.iter().enumerate() {
                let field_path = format!("{}.valuesFiles.{number}", layer.field_path);
                if let Some((path, text)) = self.deployment.read(&field_path, file, &self.evaluator)? {
                    read.push((path, text));
                    layers.push(read_values(&self.file(path, text)));
                }
            }
            layers.extend(layer.values.map(|values| written(&layer.field_path, values)));
        }
        layers.extend(self.step_values.as_ref().map(|(field_path, values)| written(field_path, values)));
        let mut merged = Map::new();
        for mut layer in expr::all(layers)? {
            if self.filler.has_stand_in() {
                files::drop_open_values(&mut layer, &merged);
                files::drop_open_values(&mut layer, &self.chart_values());
            }
            merge_values(&mut merged, layer);
        }
        Ok(merged)
    }

    /// What Helm lays under our values.
    fn chart_values(&self) -> Map<String, Value> {
        let root = self.contents.roots.first().filter(|_| self.deployment.renderer().is_helm());
        let own = root.and_then(|root| self.contents.text.get_key_value(&join(root, OWN_VALUES[0])?));
        own.and_then(|(path, text)| read_values(&self.file(path, text)).ok()).unwrap_or_default()
    }

    fn file(&self, path: &str, text: &str) -> File {
        File::new(&self.filler, path, text)
    }
}
