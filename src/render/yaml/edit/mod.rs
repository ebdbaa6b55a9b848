//! Changes single values of a YAML or JSON file, and no other byte. It reads its result again before it gives it.

mod find;
mod spell;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use super::tree::{Allowance, Content, MAX_NODES, Node, Spot, parse};
use crate::api::Scalar;
use crate::plan::value_path::ValuePath;
use find::{Trail, find};

const BOM: char = '\u{feff}';

pub struct Editable<'a> {
    bom: &'a str,
    text: &'a str,
    is_json: bool,
    documents: Vec<Rc<Node>>,
}

/// A value as a file has it.
#[derive(Debug, Clone, PartialEq)]
pub struct Written {
    pub text: String,
    /// With its quotes and escapes.
    pub source: String,
}

#[derive(Clone, Copy)]
pub enum Replacement<'a> {
    Value(&'a Scalar),
    /// What an earlier version of the file had, byte for byte.
    Earlier(&'a Written),
}

impl<'a> Editable<'a> {
    pub fn parse(name: &str, bytes: &'a [u8]) -> Result<Self, String> {
        let whole = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let whole = whole.ok_or("it is not UTF-8, and perhaps UTF-16; save it as UTF-8")?;
        let text = whole.trim_start_matches(BOM);
        let documents =
            parse(text, &mut Allowance::new()).map_err(|fault| format!("line {}: {}", fault.line, fault.message))?;
        if documents.iter().any(|document| document.get("sops").and_then(|sops| sops.get("mac")).is_some()) {
            return Err("SOPS has encrypted it, and an edit would break its MAC; keep the value in another file".into());
        }
        let is_json = name.to_lowercase().ends_with(".json");
        Ok(Self { bom: &whole[..whole.len() - text.len()], text, is_json, documents })
    }

    pub fn get(&self, path: &ValuePath) -> Result<Written, String> {
        let (_, node, range) = self.locate(path)?;
        Ok(Written { text: node.text().unwrap_or_default().to_owned(), source: self.text[range].to_owned() })
    }

    /// Whether two paths lead to one value.
    pub fn is_same(&self, one: &ValuePath, other: &ValuePath) -> bool {
        let trail = |path: &ValuePath| find(&self.documents, &path.steps).ok().map(|(trail, _)| trail);
        trail(one).is_some_and(|own| Some(own) == trail(other))
    }

    fn locate(&self, path: &ValuePath) -> Result<(Trail, &Node, Range<usize>), String> {
        let about = |why: &str| format!("{}: {why}", path.written);
        let (trail, node) = find(&self.documents, &path.steps).map_err(|why| about(&why))?;
        let Some(value) = node.text() else {
            return Err(about("it is a list or a map; name one value in it"));
        };
        let range = source_of(self.text, node.spot, value).ok_or_else(|| {
            about(&format!(
                "line {} has a block of text, or no place for a value; write it as key: value on one line",
                node.line
            ))
        })?;
        Ok((trail, node, range))
    }

    /// The file with these values. It is the same file if it has them already.
    pub fn with(&self, changes: &[(&ValuePath, Replacement)]) -> Result<String, String> {
        let (mut edits, mut expected) = (BTreeMap::new(), Vec::new());
        for (path, replacement) in changes {
            let (trail, node, mut range) = self.locate(path)?;
            let old = &self.text[range.clone()];
            let (text, mut source) = match replacement {
                Replacement::Value(value) => (value.to_string(), spell::source(value, node, old, self.is_json)),
                Replacement::Earlier(written) => (written.text.clone(), written.source.clone()),
            };
            // The space after a colon comes and goes with the value.
            if old.is_empty() && !source.is_empty() {
                source.insert(0, ' ');
            } else if source.is_empty() && !old.is_empty() && self.text[..range.start].ends_with(' ') {
                range.start -= 1;
            }
            edits.insert(range.start, (range.end, source));
            expected.push((*path, trail, text));
        }
        let (mut result, mut done) = (self.bom.to_owned(), 0);
        for (start, (end, source)) in edits {
            result.extend([self.text.get(done..start).unwrap_or_default(), &source]);
            done = end;
        }
        result.push_str(&self.text[done..]);
        self.check(&result, &expected)?;
        Ok(result)
    }

    fn check(&self, result: &str, expected: &[(&ValuePath, Trail, String)]) -> Result<(), String> {
        let unfit = |why| format!("it would no longer be valid ({why}); write the values as key: value, without tags");
        let after = Editable::parse("", result.as_bytes()).map_err(unfit)?;
        for (path, trail, text) in expected {
            let why = match find(&after.documents, &path.steps) {
                Ok((found, node)) if found == *trail && node.text() == Some(text) => continue,
                Ok((found, _)) if found == *trail => "another path gives the same value something else; keep one",
                _ => "the edit changes what this path selects by; select by another key",
            };
            return Err(format!("{}: {why}", path.written));
        }
        let mut comparison = Comparison {
            named: expected.iter().map(|(_, trail, _)| trail).collect(),
            trail: Vec::new(),
            left: MAX_NODES,
        };
        if self.documents.len() == after.documents.len() && comparison.lists(&self.documents, &after.documents) {
            return Ok(());
        } else if comparison.left == 0 {
            return Err("its aliases expand to over 2 million values; use fewer".to_owned());
        }
        let other = comparison.trail.get(1..).unwrap_or_default().join(".");
        Err(format!("the edit would change {other} too, through an alias; set that as well, or write the values out"))
    }
}

/// Where a scalar stands in `text`, if it can be replaced there.
fn source_of(text: &str, spot: Spot, value: &str) -> Option<Range<usize>> {
    match spot {
        Spot::Plain(start) => Some(start as usize..start as usize + value.len()),
        Spot::Quoted(start) => {
            let (start, bytes) = (start as usize, text.as_bytes());
            let (quote, mut at) = (*bytes.get(start).filter(|first| matches!(first, b'"' | b'\''))?, start + 1);
            loop {
                at += match (quote, bytes.get(at..)?) {
                    (b'"', [b'\\', ..]) | (b'\'', [b'\'', b'\'', ..]) => 2,
                    (_, [byte, ..]) if *byte == quote => return Some(start..at + 1),
                    _ => 1,
                };
            }
        }
        Spot::EmptyAfter(key) => {
            let end = text.len() - text.get(key as usize..)?.trim_start_matches([' ', '\t']).strip_prefix(':')?.len();
            Some(end..end)
        }
        Spot::Elsewhere => None,
    }
}

/// Looks for a value that differs and was not named. `trail` then leads to it.
struct Comparison<'a> {
    named: BTreeSet<&'a Trail>,
    trail: Trail,
    left: usize,
}

impl Comparison<'_> {
    fn lists(&mut self, one: &[Rc<Node>], other: &[Rc<Node>]) -> bool {
        let mut pairs = one.iter().zip(other).enumerate();
        one.len() == other.len() && pairs.all(|(index, (one, other))| self.below(index.to_string(), one, other))
    }

    fn below(&mut self, key: String, one: &Node, other: &Node) -> bool {
        self.trail.push(key);
        self.left = self.left.saturating_sub(1);
        let is_same = self.left > 0
            && match (&one.content, &other.content) {
                (Content::Scalar { text, typed, .. }, Content::Scalar { text: new, typed: new_type, .. }) => {
                    (text, typed) == (new, new_type) || self.named.contains(&self.trail)
                }
                (Content::List(one), Content::List(other)) => self.lists(one, other),
                (Content::Map(one), Content::Map(other)) => {
                    one.keys().eq(other.keys())
                        && one
                            .iter()
                            .zip(other.values())
                            .all(|((key, one), other)| self.below(key.to_string(), one, other))
                }
                _ => false,
            };
        if is_same {
            self.trail.pop();
        }
        is_same
    }
}
