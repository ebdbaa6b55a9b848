//! Decides what each file is for, and takes it through its template and YAML.

use serde_json::{Map, Value};

use super::objects::{Builder, IDENTITY};
use super::template::{Engine, Rendered};
use super::tokens::Tokens;
use super::yaml::{self, Allowance};
use super::{MAX_BYTES, TOO_LARGE};
use crate::api::{Problem, shorten};
use crate::expr::{Error, Piece, Redactor, all};

const SKIP_MARK: &str = "# harness.io/skip-file-for-deploy";
/// Templates recurse, and the caller's stack may be small. Only the pages in use take memory.
pub(super) const STACK_BYTES: usize = 64 << 20;
const MAX_MESSAGE: usize = 1000;

#[derive(Debug, Clone, PartialEq)]
pub struct File {
    pub path: String,
    pub pieces: Vec<Piece>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Document {
    /// `path:line`
    pub place: String,
    pub object: Value,
}

/// Reads YAML or JSON that is not a template. Several documents merge in order.
pub fn read_values(file: &File) -> Result<Map<String, Value>, Error> {
    let mut tokens = Tokens::new();
    let text = tokens.hide(file);
    let place = |line| format!("{}:{line}", file.path);
    let read = || {
        let roots = yaml::parse(&text, &mut Allowance::new()).map_err(|fault| fault.placed(&place))?;
        let mut builder = Builder::new(&tokens);
        all(roots.iter().map(|root| builder.values(root, &place)))
    };
    let mut values = Map::new();
    for document in read().map_err(|error| presentable(error, &tokens, &Redactor::default()))? {
        merge_values(&mut values, document);
    }
    Ok(values)
}

/// Lays `over` on `base`: maps deeply, lists whole.
pub fn merge_values(base: &mut Map<String, Value>, over: Map<String, Value>) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Object(inner)), Value::Object(over)) => merge_values(inner, over),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

/// The objects in `files`, in order. Text that a template computes from a secret is added to `redactor`.
pub fn render_manifests(
    files: &[File],
    values: &Map<String, Value>,
    redactor: &Redactor,
) -> Result<Vec<Document>, Error> {
    process(files, Some(values), redactor)
}

/// Parses the templates without running them, for when their values are not known yet.
pub fn check_templates(files: &[File]) -> Result<(), Error> {
    process(files, None, &Redactor::default()).map(drop)
}

fn process(files: &[File], values: Option<&Map<String, Value>>, redactor: &Redactor) -> Result<Vec<Document>, Error> {
    let mut tokens = Tokens::new();
    let texts: Vec<_> = files.iter().map(|file| (file.path.as_str(), tokens.hide(file))).collect();
    let outcome = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        match thread.spawn_scoped(scope, || render(&texts, values, &tokens, redactor)) {
            Ok(running) => running.join().unwrap_or_else(|_| Err(Error::unplaced("rendering crashed; report this"))),
            Err(error) => Err(Error::unplaced(format!("rendering could not start: {error}; run it again"))),
        }
    });
    outcome.map_err(|error| presentable(error, &tokens, redactor))
}

fn render(
    texts: &[(&str, String)],
    values: Option<&Map<String, Value>>,
    tokens: &Tokens,
    redactor: &Redactor,
) -> Result<Vec<Document>, Error> {
    let mut engine = Engine::new(values.unwrap_or(&Map::new()), tokens, redactor);
    let mut manifests = Vec::new();
    for (path, text) in texts {
        match role(path, text) {
            Role::Other => {}
            _ if text.len() > MAX_BYTES => return Err(Error::unplaced(TOO_LARGE).at(path)),
            Role::Definitions => drop(engine.load(path, text)?),
            Role::Manifest => manifests.push((path, engine.load(path, text)?)),
        }
    }
    if values.is_none() {
        return Ok(Vec::new());
    }
    let (mut allowance, mut builder) = (Allowance::new(), Builder::new(tokens));
    let documents = all(manifests.iter().map(|(path, template)| {
        let rendered: Rendered = engine.render(template)?;
        let place = |line| format!("{path}:{}", rendered.source_line(line));
        let roots = yaml::parse(rendered.text(), &mut allowance).map_err(|fault| fault.placed(&place))?;
        builder.documents(&roots, &place)
    }))?;
    Ok(documents.into_iter().flatten().collect())
}

enum Role {
    Manifest,
    Definitions,
    Other,
}

fn role(path: &str, text: &str) -> Role {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    let is_data = [".yaml", ".yml", ".json"].iter().any(|ending| name.ends_with(ending));
    let mentions = |words: &[&str]| words.iter().any(|word| text.contains(word));
    // Other programs' files use braces too, and need not be valid as our templates or as our YAML.
    let may_give_objects = mentions(&IDENTITY) || mentions(&["{{"]) && mentions(&["Values", "include", "template"]);
    if text.lines().next().is_some_and(|line| line.trim() == SKIP_MARK) {
        Role::Other
    } else if name.starts_with('_') || name.ends_with(".tpl") {
        if mentions(&["define", "block"]) { Role::Definitions } else { Role::Other }
    } else if !is_data || name.contains("values") && !has_api_version(text) {
        Role::Other
    } else if may_give_objects {
        Role::Manifest
    } else if mentions(&["{{ define", "{{- define", "{{define"]) {
        Role::Definitions
    } else {
        Role::Other
    }
}

fn has_api_version(text: &str) -> bool {
    let starts_a_line = |line: &str| line.trim_start_matches(['"', '\'']).starts_with("apiVersion");
    // JSON and flow style indent their top level.
    text.lines().any(starts_a_line)
        || yaml::parse(text, &mut Allowance::new())
            .is_ok_and(|roots| roots.iter().any(|root| root.get("apiVersion").is_some()))
}

fn presentable(error: Error, tokens: &Tokens, redactor: &Redactor) -> Error {
    let Error::Invalid(Problem { field, message }) = error else { return error };
    Problem::new(field, shorten(&redactor.redact(&tokens.mask(&message)), MAX_MESSAGE)).into()
}
