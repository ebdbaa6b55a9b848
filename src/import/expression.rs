//! Finds the expressions in a text, and rewrites the names in them.

use super::document::Field;
use super::paths::{self, fault};
use super::scope::Scope;
use super::secret_reference::Reference;
use super::{aliases, names};
use crate::api::shorten;
use crate::expr;

const MAX_DEPTH: usize = 32;
/// Keeps the search for an end short in text that has none.
const MAX_BYTES: usize = 4096;

/// The length of the expression that `text` starts with, if it ends.
pub fn length(text: &str) -> Option<usize> {
    let text = &text[..text.floor_char_boundary(MAX_BYTES)];
    text.strip_prefix("<+")?;
    let (mut open, mut is_escaped) = (Vec::new(), false);
    for (at, c) in text.char_indices() {
        let (before, rest) = text.split_at(at);
        match (open.last().copied(), c) {
            _ if std::mem::take(&mut is_escaped) => {}
            (_, '<') if rest.starts_with("<+") => open.push('>'),
            (Some('"' | '\''), '\\') => is_escaped = true,
            (Some('"' | '\''), '\n') => return None,
            (Some('>'), '>') if before.ends_with(' ') && compares(rest) => {}
            (Some(end), _) if end == c => drop(open.pop()),
            (Some('"' | '\''), _) => {}
            (_, '"' | '\'') => open.push(c),
            (_, '(') => open.push(')'),
            _ => {}
        }
        if open.is_empty() || open.len() > MAX_DEPTH {
            return open.is_empty().then_some(at + 1);
        }
    }
    None
}

fn compares(rest: &str) -> bool {
    let line = rest.lines().next().unwrap_or_default();
    (line.starts_with("> ") || line.starts_with(">= ")) && line.matches('>').count() > line.matches("<+").count() + 1
}

/// `text` with Reins's names in its expressions.
pub fn rewrite(scope: &mut Scope, field: &Field, text: &str) -> String {
    let text = Rewriter { scope, field, decides: false }.text(&in_own_round(field, text));
    check_syntax(field, &text);
    text
}

/// As [`rewrite`], for text that is one expression as a whole.
pub fn condition(scope: &mut Scope, field: &Field, text: &str) -> String {
    let text = Rewriter { scope, field, decides: true }.code(&in_own_round(field, text));
    check_syntax(field, &format!("<+({text})>"));
    text
}

/// Harness names a loop's round by a suffix. In Reins, the bare name of a loop around `field` means the round at hand.
fn in_own_round(field: &Field, text: &str) -> String {
    let mut text = text.to_owned();
    if !text.contains("identifierPostFix") {
        return text;
    }
    let around = field.outwards();
    let loops = |node: &&Field| !node.get("strategy").is_empty();
    let nearest = |key: &str| around.iter().find(|node| node.key() == key).filter(loops);
    let innermost = around.iter().find(loops).filter(|node| node.key() != "step");
    for (owner, node) in [("stage", nearest("stage")), ("stepGroup", nearest("stepGroup")), ("strategy", innermost)] {
        if let Some(name) = node.map(|node| node.get("identifier").peek()) {
            text = text.replace(&format!(".{name}<+{owner}.identifierPostFix>."), &format!(".{name}."));
        }
    }
    text
}

fn check_syntax(field: &Field, text: &str) {
    if let Err(why) = expr::check_syntax(text) {
        field.note(format!("rewrite this expression, since Reins {why}"));
    }
}

/// The expression that reads what was Harness's secret `identifier`.
pub fn secret(scope: &mut Scope, field: &Field, identifier: &str) -> String {
    if let Some(reference) = Reference::direct(identifier).or_else(|| Reference::behind(scope.project, identifier)) {
        return format!("secrets.getValue(\"{}\")", reference.convert(scope.project, field, false));
    }
    let name = names::object(identifier);
    let message = format!("create the Secret {name}, with the key value and the label reins.dev/readable: \"true\"");
    scope.project.list_once(field, message);
    format!("secrets.getValue(\"{name}/value\")")
}

struct Rewriter<'r, 'p, 'a, 'f> {
    scope: &'r mut Scope<'p, 'a>,
    field: &'r Field<'f>,
    /// Whether the text decides if something runs.
    decides: bool,
}

impl Rewriter<'_, '_, '_, '_> {
    fn text(&mut self, mut rest: &str) -> String {
        let mut result = String::new();
        while let Some(start) = rest.find("<+") {
            result += &rest[..start];
            let end = length(&rest[start..]).map(|length| start + length);
            match end {
                Some(end) => result += &format!("<+{}>", self.code(&rest[start + 2..end - 1])),
                None => result += "\\<+",
            }
            rest = &rest[end.unwrap_or(start + 2)..];
        }
        result + rest
    }

    fn code(&mut self, mut rest: &str) -> String {
        let mut result = String::new();
        while let Some(first) = rest.chars().next() {
            let (taken, text) = if let Some(end) = length(rest) {
                (end, self.text(&rest[..end]))
            } else if first == '"' || first == '\'' {
                let end = string_length(rest, first);
                (end, self.text(&rest[..end]))
            } else if first.is_alphanumeric() || first == '_' {
                let is_member = result.ends_with(['.', '>']) && !result.ends_with(" >");
                self.name(rest, is_member || first.is_ascii_digit())
            } else {
                (first.len_utf8(), first.to_string())
            };
            result += &text;
            rest = &rest[taken..];
        }
        result
    }

    /// Rewrites the dotted name that `rest` starts with, and says how much that took.
    fn name(&mut self, rest: &str, is_member: bool) -> (usize, String) {
        let end = rest.find(|c: char| !c.is_alphanumeric() && !"_-.$".contains(c)).unwrap_or(rest.len());
        let (whole, after) = rest.split_at(end);
        let is_call = after.starts_with('(');
        let (path, method) = match whole.rsplit_once('.') {
            Some((path, method)) if is_call => (path, method),
            _ if is_call && is_member => ("", whole),
            _ => (whole, ""),
        };
        if whole == "secrets.getValue" {
            return self.secret_call(rest).or_else(|| self.computed_secret_call(rest)).unwrap_or_else(|| {
                self.field.note("the secret's name is worked out in the run; make it give NAME/KEY of a Secret");
                (end, whole.to_owned())
            });
        }
        if whole == "exportedVariables.getValue"
            && let Some((length, path)) = literal_argument(rest)
            && let Some(output) = aliases::read(self.scope, self.field, path)
        {
            return (length, output);
        }
        let text = match whole {
            "and" => "&&",
            "or" => "||",
            "not" => "!",
            "eq" => "==",
            "ne" => "!=",
            "true" | "false" | "null" | "isEmpty" | "empty" | "json.select" => whole,
            "configFile.getAsString" | "configFile.getAsBase64" => whole,
            _ if is_call && !is_method(method) => {
                self.field.note(format!("Reins has no {}(); rewrite the expression", shorten(whole, 200)));
                whole
            }
            _ if is_member => whole,
            _ => {
                let is_partial = after.starts_with("<+") || after.starts_with('[');
                let path = paths::translate(self.scope, self.field, path, is_partial, self.decides);
                return (end, if method.is_empty() { path } else { format!("{path}.{method}") });
            }
        };
        (end, text.to_owned())
    }

    fn secret_call(&mut self, rest: &str) -> Option<(usize, String)> {
        literal_argument(rest).map(|(length, identifier)| (length, secret(self.scope, self.field, identifier)))
    }

    /// A call whose first text names a manager, up to that text's end. The run works out the rest of the path.
    fn computed_secret_call(&mut self, rest: &str) -> Option<(usize, String)> {
        let argument = rest.strip_prefix("secrets.getValue(")?.trim_start();
        let quote = argument.chars().next().filter(|c| matches!(c, '"' | '\''))?;
        let (literal, after) = argument.split_at(string_length(argument, quote));
        let reference = Reference::direct(literal[1..].strip_suffix(quote)?)?;
        let text = reference.convert(self.scope.project, self.field, !after.trim_start().starts_with(')'));
        Some((rest.len() - after.len(), format!("secrets.getValue({quote}{}{quote}", self.text(&text))))
    }
}

/// The length of the call that `rest` starts with, and its argument, if that is one fixed text.
fn literal_argument(rest: &str) -> Option<(usize, &str)> {
    let end = rest.find(')')?;
    let argument = rest[..end].split_once('(')?.1.trim();
    let text = argument.trim_matches(['"', '\'', '\\']);
    (text.len() < argument.len() && !text.contains(['"', '\'', '<'])).then_some((end + 1, text))
}

fn is_method(name: &str) -> bool {
    ["", "1", "1, 1"].iter().any(|arguments| fault(&format!("<+\"text\".{name}({arguments})>")).is_none())
}

fn string_length(text: &str, quote: char) -> usize {
    let mut at = 1;
    while let Some(c) = text[at..].chars().next() {
        let escaped = text[at + c.len_utf8()..].chars().next().filter(|_| c == '\\').map_or(0, char::len_utf8);
        at += length(&text[at..]).unwrap_or(c.len_utf8() + escaped);
        if c == quote {
            break;
        }
    }
    at
}
