//! Writes text, tables and data.

use std::io::{IsTerminal, Write, stdin};

use clap::ValueEnum;
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use crate::{api, render};

/// That of a program that SIGPIPE has ended.
const CLOSED_PIPE: i32 = 141;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

pub fn print(text: &str) {
    let mut out = std::io::stdout().lock();
    if let Err(error) = out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        let is_closed = error.kind() == std::io::ErrorKind::BrokenPipe;
        if !is_closed {
            note(&format!("reins: cannot write the output: {error}"));
        }
        std::process::exit(if is_closed { CLOSED_PIPE } else { 1 });
    }
}

/// Lines with other people's text in them.
pub fn say(text: &str) {
    print(&harmless(text));
}

/// As [`say`], to standard error.
pub fn note(text: &str) {
    std::io::stderr().write_all(harmless(text).as_bytes()).ok();
}

pub fn joined(lines: &[String]) -> String {
    lines.iter().flat_map(|line| [line, "\n"]).collect()
}

/// Without a terminal there is nobody to ask.
pub fn is_confirmed(question: &str) -> bool {
    if !stdin().is_terminal() {
        return false;
    }
    note(question);
    eprint!("Go ahead? [y/N] ");
    let answer = stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    ["y", "yes"].iter().any(|word| answer.trim().eq_ignore_ascii_case(word))
}

/// Whole lines, without terminal control characters.
fn harmless(text: &str) -> String {
    text.lines().map(|line| line.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}") + "\n").collect()
}

pub fn data(format: Format, value: &impl serde::Serialize) {
    let value = api::encode(value);
    print(&if format == Format::Json { format!("{value:#}\n") } else { render::to_yaml(&value) });
}

/// Objects as YAML documents, or as a JSON List.
pub fn objects(format: Option<Format>, objects: &[Value]) {
    match format {
        Some(Format::Json) => {
            data(Format::Json, &serde_json::json!({"apiVersion": "v1", "kind": "List", "items": objects}))
        }
        _ => print(&Vec::from_iter(objects.iter().map(render::to_yaml)).join("---\n")),
    }
}

/// Each row starts with its namespace, which shows only if `with_namespace`.
pub fn table(with_namespace: bool, headings: &[&str], rows: Vec<Vec<String>>) -> String {
    let headings = ["NAMESPACE"].iter().chain(headings).map(|heading| (*heading).to_owned()).collect();
    let rows = Vec::from_iter([headings].into_iter().chain(rows));
    let width = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or_default();
    let widths = Vec::from_iter((0..rows[0].len()).map(width));
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).skip(usize::from(!with_namespace));
        let line = String::from_iter(cells.map(|(cell, width)| pad(&cell.replace('\n', " "), width + 3)));
        format!("{}\n", line.trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn pad(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_peoples_text_cannot_steer_the_terminal() {
        assert_eq!(harmless("a\x1b[2J\u{9b}b\rc\r\nd"), "a\u{fffd}[2J\u{fffd}b\u{fffd}c\nd\n");
    }

    #[test]
    fn columns_line_up_by_the_width_on_screen() {
        let rows = || vec![["p", "名前", "x"].map(String::from).to_vec()];
        assert_eq!(table(false, &["A", "B"], rows()), "A      B\n名前   x\n");
        assert!(table(true, &["A", "B"], rows()).starts_with("NAMESPACE   A      B\np  "));
    }
}
