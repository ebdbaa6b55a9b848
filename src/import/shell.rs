//! Puts variables in the place of a shell script's expressions, quoted to suit where each stands.

use std::collections::VecDeque;

use super::expression;

pub struct Moved {
    pub text: String,
    /// Whether one stands where the shell expands nothing.
    pub has_unread_variable: bool,
}

#[derive(Clone, PartialEq)]
enum Within {
    /// Commands, up to this character.
    Code(char),
    Arithmetic,
    Single,
    Double,
    Comment,
    Document {
        mark: String,
        is_quoted: bool,
        /// Whether its mark has lost its quotes, so that its text must be escaped.
        is_opened: bool,
    },
}

/// `variable` gives the name for an expression.
pub fn substitute(mut rest: &str, variable: &mut dyn FnMut(&str) -> String) -> Moved {
    use Within::{Arithmetic, Code, Comment, Document, Double, Single};
    let mut moved = Moved { text: String::new(), has_unread_variable: false };
    let (mut open, mut documents) = (Vec::new(), VecDeque::new());
    while let Some(c) = rest.chars().next() {
        let within = open.last().cloned().unwrap_or(Code('\0'));
        if rest.starts_with("<+") {
            let end = expression::length(rest).filter(|_| within != Comment);
            let text = end.map(|end| format!("${{{}}}", variable(&rest[..end])));
            moved.has_unread_variable |=
                text.is_some() && matches!(within, Document { is_quoted: true, is_opened: false, .. });
            moved.text += &match (text, within) {
                (None, _) => "\\<+".to_owned(),
                (Some(text), Code(_)) => format!("\"{text}\""),
                (Some(text), Single) => format!("'\"{text}\"'"),
                (Some(text), _) => text,
            };
            rest = &rest[end.unwrap_or(2)..];
            continue;
        }
        let starts_word =
            moved.text.chars().next_back().is_none_or(|last| last.is_whitespace() || ";&|(".contains(last));
        let expands = !matches!(within, Single | Comment | Document { is_quoted: true, .. });
        let mut taken = c.len_utf8();
        let mut enter = |inner, length| {
            open.push(inner);
            taken = length;
        };
        match (&within, c) {
            (Document { mark, .. }, _) if moved.text.ends_with('\n') && is_line(rest, mark) => {
                taken = rest.find('\n').unwrap_or(rest.len()).max(taken);
                open.pop();
            }
            (Document { is_opened: true, .. }, '$' | '`' | '\\') => moved.text.push('\\'),
            // It would escape what replaces the expression.
            (_, '\\') if expands && expression::length(&rest[1..]).is_some() => moved.text.push(c),
            (_, '\\') if expands && !rest[1..].starts_with("<+") => {
                taken += rest[1..].chars().next().map_or(0, char::len_utf8);
            }
            (_, '$') if expands && rest.starts_with("$((") => enter(Arithmetic, 3),
            (_, '$') if expands && rest.starts_with("$(") => enter(Code(')'), 2),
            (Arithmetic, ')') if rest.starts_with("))") => {
                taken = 2;
                open.pop();
            }
            (Code(end), _) if *end == c => drop(open.pop()),
            (_, '`') if expands => enter(Code('`'), 1),
            (Single, '\'') | (Double, '"') => drop(open.pop()),
            (Code(_) | Comment, '\n') => {
                open.pop_if(|last| *last == Comment);
                open.extend(documents.pop_front());
            }
            (Code(_), '(') => enter(Code(')'), 1),
            (Code(_), '\'') => enter(Single, 1),
            (Code(_), '"') => enter(Double, 1),
            (Code(_), '#') if starts_word => enter(Comment, 1),
            (Code(_), '<') if rest.starts_with("<<<") && !rest.starts_with("<<<+") => taken = 3,
            (Code(_), '<') if let Some((document, start, length)) = opened(rest) => {
                documents.push_back(document);
                moved.text += &start;
                rest = &rest[length..];
                continue;
            }
            (Code(_), '<') => documents.extend(document(rest)),
            _ => {}
        }
        moved.text += &rest[..taken];
        rest = &rest[taken..];
    }
    moved
}

fn is_line(rest: &str, mark: &str) -> bool {
    rest.lines().next().is_some_and(|line| line.trim_start_matches('\t') == mark)
}

/// The here-document that `rest` announces.
fn document(rest: &str) -> Option<Within> {
    let word = rest.strip_prefix("<<")?.trim_start_matches('-').trim_start_matches([' ', '\t']);
    let word = word.split(|c: char| c.is_whitespace() || ";&|<>()+".contains(c)).next()?;
    let mark = word.replace(['\'', '"', '\\'], "");
    (!mark.is_empty()).then(|| Within::Document { is_quoted: mark != word, is_opened: false, mark })
}

/// For a quoted here-document with an expression in it: the document, its start without the quotes, and the length of
/// the start that it had.
fn opened(rest: &str) -> Option<(Within, String, usize)> {
    let Within::Document { mark, is_quoted: true, .. } = document(rest)? else { return None };
    let sign = if rest.starts_with("<<-") { "<<-" } else { "<<" };
    let word = rest[sign.len()..].trim_start_matches([' ', '\t']);
    let spellings = [format!("'{mark}'"), format!("\"{mark}\""), format!("\\{mark}")];
    let after = spellings.iter().find_map(|spelling| word.strip_prefix(spelling))?;
    let mut lines = after.lines().skip(1).take_while(|line| !is_line(line, &mark));
    let is_plain = mark.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    (is_plain && lines.any(|line| line.contains("<+"))).then(|| {
        let start = format!("{sign}{mark}");
        (Within::Document { mark, is_quoted: true, is_opened: true }, start, rest.len() - after.len())
    })
}
