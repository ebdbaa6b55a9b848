//! Writes a query in a language that has no matchers like PromQL's.

use regex::{Captures, Regex};

use crate::expr::Segment;

/// Stands for `<+verify.pods>` until its place in the query is known. No other value may hold it.
pub const PODS: &str = "\0";
/// A regular expression. A dot is the one character of a pod's name that means something in one.
pub fn any_of(pods: &[String]) -> String {
    pods.join("|").replace('.', "[.]")
}

/// A language without PromQL's matchers. It reads along, to know what place each value enters.
pub trait Language {
    /// How to write `<+verify.pods>` in it.
    const PODS_FORM: &str;

    fn read(&mut self, character: char);
    /// A value as it must be written at this place, or else the remedy. `is_data` is for an input or an output.
    fn escape(&self, text: &str, is_data: bool) -> Result<String, &'static str>;
    /// Puts the pods in each place that can take them.
    fn finish(query: &str, pods: &[String]) -> Result<String, String>;
}

pub fn build<L: Language>(segments: Vec<Segment>, mut language: L, pods: &[String]) -> Result<String, String> {
    let mut query = String::new();
    for segment in segments {
        let escape = |text: &str, is_data: bool| {
            let escaped = match text {
                _ if text.contains(PODS) => Err("write <+verify.pods> by itself"),
                _ if is_data && text.contains(char::is_control) => Err("give one line"),
                _ => language.escape(text, is_data),
            };
            escaped.map_err(|remedy| format!("{text:?} would become part of the query; {remedy}"))
        };
        let text = match segment {
            Segment::Written(text) => text,
            Segment::Defined(text) if text == PODS => text,
            Segment::Defined(text) => escape(&text, false)?,
            Segment::Data(text) => escape(&text, true)?,
        };
        text.chars().for_each(|character| language.read(character));
        query += &text;
    }
    let query = L::finish(query.trim(), pods)?;
    if query.contains(PODS) {
        return Err(format!("<+verify.pods> would match no pod where it stands; write {}", L::PODS_FORM));
    }
    Ok(query)
}

/// Whether `text` is letters, digits and `others`, and none of the language's `operators`.
pub fn is_word(text: &str, others: &str, operators: &[&str]) -> bool {
    !text.is_empty()
        && text.chars().all(|c| c.is_alphanumeric() || others.contains(c))
        && !operators.iter().any(|operator| operator.eq_ignore_ascii_case(text))
}

/// Replaces each match of `form`, in which `PODS` stands for the pods. `write` gets the first group.
pub fn fill(query: &str, form: &str, write: impl Fn(&str) -> String) -> Result<String, String> {
    let form = Regex::new(&form.replace("PODS", PODS)).map_err(|error| error.to_string())?;
    Ok(form.replace_all(query, |found: &Captures| write(found.get(1).map_or("", |group| group.as_str()))).into_owned())
}

pub fn listed(pods: &[String], write: impl Fn(&String) -> String) -> String {
    Vec::from_iter(pods.iter().map(write)).join(",")
}
