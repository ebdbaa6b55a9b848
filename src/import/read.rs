//! Picks Harness's documents out of files that may hold anything else too.

use serde_json::Value;

use super::document::Document;
use crate::api::Problem;
use crate::render::Located;

/// Each root key, in the order of conversion, with the fields that tell it from a chart's values.
pub const KINDS: [(&str, &[&str]); 15] = [
    ("connector", &["identifier"]),
    ("secret", &["identifier"]),
    ("freeze", &["identifier"]),
    ("environmentGroup", &["identifier"]),
    ("monitoredService", &["identifier"]),
    ("service", &["identifier", "serviceDefinition"]),
    ("environment", &["identifier", "orgIdentifier", "projectIdentifier"]),
    ("infrastructureDefinition", &["identifier", "environmentRef"]),
    ("serviceOverrides", &["environmentRef"]),
    ("overrides", &["environmentRef"]),
    ("template", &["identifier", "versionLabel"]),
    ("pipeline", &["identifier", "stages", "template"]),
    ("inputSet", &["identifier", "pipeline"]),
    ("overlayInputSet", &["identifier", "inputSetReferences"]),
    ("trigger", &["identifier", "pipelineIdentifier", "source"]),
];

#[derive(Default)]
pub struct Found {
    pub(super) documents: Vec<Document>,
    /// How many documents were not Harness's.
    pub others: usize,
}

impl Found {
    pub fn is_empty(&self) -> bool {
        self.documents.is_empty()
    }

    /// A broken document is an error if it looks like Harness's, or if a file that `is_named` has nothing else.
    pub fn add(&mut self, file: &str, text: &str, is_named: bool) -> Result<(), Problem> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace("\n\u{feff}", "\n");
        let Err(problem) = self.add_part(file, &text, 0) else { return Ok(()) };
        // Go templates are not YAML, and must not hide the documents beside them.
        let before = self.documents.len();
        for (offset, part) in parts(&text) {
            match self.add_part(file, &part, offset) {
                Err(problem) if looks_like_harness(&part) => {
                    return Err(Located::read(file, &("\n".repeat(offset) + &part)).err().unwrap_or(problem));
                }
                Err(_) => self.others += 1,
                Ok(()) => {}
            }
        }
        if is_named && self.documents.len() == before && !text.contains("{{") { Err(problem) } else { Ok(()) }
    }

    fn add_part(&mut self, file: &str, text: &str, offset: usize) -> Result<(), Problem> {
        let (all, mut repeated) = match Located::read(file, text) {
            Ok(all) => (all, None),
            Err(problem) => (Located::read_with_repeated_keys(file, text)?, Some(problem)),
        };
        for located in all {
            let kinds = kinds_of(&located.value);
            self.others += usize::from(kinds.is_empty());
            for kind in &kinds {
                let document = Document::new(located.clone(), kind, offset);
                // Each of several entities in one document answers for itself.
                kinds.iter().filter(|other| *other != kind).for_each(|other| document.root().get(other).skip());
                if let Some(Problem { field, message, .. }) = repeated.take() {
                    let line = field.rsplit(':').next().and_then(|line| line.parse().ok()).unwrap_or(1);
                    document.note(line, format!("{message}. Of each repeated key, only the last is imported"));
                }
                self.documents.push(document);
            }
        }
        Ok(())
    }
}

fn kinds_of(root: &Value) -> Vec<&'static str> {
    if root["kind"] == "pipeline" && root["spec"].is_object() {
        return vec!["kind"];
    }
    let fits = |(kind, marks): &&(&str, &[&str])| marks.iter().any(|mark| root[kind].get(mark).is_some());
    KINDS.iter().filter(fits).map(|(kind, _)| *kind).collect()
}

/// For text that cannot be parsed.
fn looks_like_harness(text: &str) -> bool {
    let lines = || text.trim_start_matches('\u{feff}').lines();
    let has_key = |line: &str, key: &str| {
        line.trim_start_matches(['{', '"']).strip_prefix(key).is_some_and(|rest| rest.starts_with([':', '"']))
    };
    let has_root = |kind: &str| lines().any(|line| has_key(line, kind));
    has_root("pipeline") || text.contains("identifier") && KINDS.iter().any(|(kind, _)| has_root(kind))
}

/// The text between `---` lines, each with the number of lines before it.
fn parts(text: &str) -> Vec<(usize, String)> {
    let mut parts = vec![(0, String::new())];
    for (number, line) in text.split_inclusive('\n').enumerate() {
        if line.strip_prefix("---").is_some_and(|rest| rest.starts_with(char::is_whitespace)) {
            parts.push((number, String::new()));
        }
        parts.last_mut().into_iter().for_each(|(_, part)| part.push_str(line));
    }
    parts
}
