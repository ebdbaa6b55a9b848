//! gotmpl's parser, made strict about `end` and exact about lines.

use gotmpl::TemplateError;
use gotmpl::parse::{DefineNode, ListNode, Node, Parser};

/// The parser stops quietly at a spare `end` and closes open blocks at the end of the text. Either way this,
/// added to the text, is not the last node. The first character keeps it apart from a final brace.
const LAST_ACTION: &str = "\0{{0}}";
/// The parser recurses on each `else if`, outside its own depth limit.
const MAX_CHAINED_BRANCHES: usize = 2000;

/// A template's body and definitions, or a line and what is wrong there.
pub fn parse(text: &str) -> Result<(ListNode, Vec<DefineNode>), (usize, String)> {
    let chains = |rest: &&str| ["if", "with"].iter().any(|word| rest.trim_start().starts_with(word));
    if text.contains("{{") && text.split("else").filter(chains).count() > MAX_CHAINED_BRANCHES {
        return Err((1, format!("it has over {MAX_CHAINED_BRANCHES} of `else if`; split the file")));
    }
    let source = format!("{text}{LAST_ACTION}");
    let parsed = Parser::new(&source, "{{", "}}").and_then(Parser::parse);
    let (mut body, mut definitions) = parsed.map_err(|error| match error {
        TemplateError::Parse { line, message, .. } | TemplateError::Lex { line, message, .. } => {
            (line, format!("{message}; for literal braces write {}", r#"{{ "{{" }}"#))
        }
        other => (1, other.to_string()),
    })?;
    if !ends_after(&body, text.len()) {
        return Err(unbalanced(&body, &definitions, text.len()));
    }
    body.nodes.pop();
    if let Some(Node::Text(last)) = body.nodes.last_mut() {
        last.text = last.text.strip_suffix('\0').unwrap_or(&last.text).into();
    }
    correct_lines(&mut body, &source);
    definitions.iter_mut().for_each(|definition| correct_lines(&mut definition.body, &source));
    Ok((body, definitions))
}

fn ends_after(list: &ListNode, offset: usize) -> bool {
    matches!(list.nodes.last(), Some(Node::Action(action)) if action.pos.offset > offset)
}

/// The line of the innermost block that swallowed [`LAST_ACTION`].
fn open_block(list: &ListNode, line: usize, offset: usize) -> Option<usize> {
    match list.nodes.last()? {
        Node::If(branch) | Node::With(branch) | Node::Range(branch) => {
            open_block(branch.else_body.as_ref().unwrap_or(&branch.body), branch.pos.line, offset)
        }
        _ => ends_after(list, offset).then_some(line),
    }
}

fn unbalanced(body: &ListNode, definitions: &[DefineNode], offset: usize) -> (usize, String) {
    let in_definition = |definition: &DefineNode| open_block(&definition.body, definition.pos.line, offset);
    match definitions.iter().find_map(in_definition).or_else(|| open_block(body, 1, offset)) {
        Some(line) => (line, "this block has no end; add {{ end }}".into()),
        None => (last_line(body), "an end or else, here or just below, closes no block; remove it".into()),
    }
}

fn last_line(list: &ListNode) -> usize {
    match list.nodes.last() {
        Some(Node::If(branch) | Node::With(branch) | Node::Range(branch)) => {
            last_line(branch.else_body.as_ref().unwrap_or(&branch.body))
        }
        Some(node) => line(node),
        None => list.pos.line,
    }
}

/// The parser gives a text the line where it ends before trimming. We need the line where it starts.
fn correct_lines(list: &mut ListNode, source: &str) {
    for node in &mut list.nodes {
        match node {
            Node::Text(text) => {
                let untrimmed = source.get(text.pos.offset..).unwrap_or_default();
                let untrimmed = &untrimmed[..untrimmed.find("{{").unwrap_or(untrimmed.len())];
                let kept = if text.text.starts_with(char::is_whitespace) { untrimmed } else { untrimmed.trim_start() };
                text.pos.line = text.pos.line.saturating_sub(kept.matches('\n').count());
            }
            Node::If(branch) | Node::With(branch) | Node::Range(branch) => {
                correct_lines(&mut branch.body, source);
                branch.else_body.iter_mut().for_each(|body| correct_lines(body, source));
            }
            _ => {}
        }
    }
}

pub fn line(node: &Node) -> usize {
    match node {
        Node::List(list) => list.pos.line,
        Node::Text(text) => text.pos.line,
        Node::Action(action) => action.pos.line,
        Node::If(branch) | Node::With(branch) | Node::Range(branch) => branch.pos.line,
        Node::Template(call) => call.pos.line,
        Node::Define(definition) => definition.pos.line,
        Node::Break(at) | Node::Continue(at) => at.line,
    }
}
