//! Letter case and the joining of words.

use super::Function;
use crate::render::template::value::text;

pub const FUNCTIONS: &[Function] = &[
    (&["upper"], 1, |a| Ok(text(String::from_iter(a.text(0)?.chars().map(upper))))),
    (&["lower"], 1, |a| Ok(text(String::from_iter(a.text(0)?.chars().map(lower))))),
    (&["title"], 1, |a| Ok(text(word_starts(&a.text(0)?, |c| !c.is_alphanumeric() && c != '_', upper)))),
    (&["untitle"], 1, |a| Ok(text(word_starts(&a.text(0)?, char::is_whitespace, lower)))),
    (&["swapcase"], 1, |a| {
        Ok(text(String::from_iter(a.text(0)?.chars().map(|c| if c.is_uppercase() { lower(c) } else { upper(c) }))))
    }),
    (&["camelcase"], 1, |a| Ok(text(word_starts(&a.text(0)?, is_connector, upper).replace(is_connector, "")))),
    (&["snakecase"], 1, |a| Ok(text(separated(&a.text(0)?, '_')))),
    (&["kebabcase"], 1, |a| Ok(text(separated(&a.text(0)?, '-')))),
];

/// Go maps one character to one, so ß stays.
fn upper(character: char) -> char {
    let mut mapped = character.to_uppercase();
    if mapped.len() == 1 { mapped.next().unwrap_or(character) } else { character }
}

fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

fn is_connector(character: char) -> bool {
    character.is_whitespace() || matches!(character, '-' | '_')
}

fn word_starts(whole: &str, separates: fn(char) -> bool, change: fn(char) -> char) -> String {
    let before = std::iter::once(' ').chain(whole.chars());
    before.zip(whole.chars()).map(|(before, this)| if separates(before) { change(this) } else { this }).collect()
}

fn separated(whole: &str, connector: char) -> String {
    let (mut result, mut before) = (String::new(), ' ');
    for (at, this) in whole.char_indices() {
        let rest = &whole[at + this.len_utf8()..];
        let ends_acronym = before.is_uppercase() && rest.starts_with(char::is_lowercase);
        let starts_word = this.is_uppercase() && (before.is_lowercase() || before.is_numeric() || ends_acronym);
        // Digits join the word before them, unless small letters follow: `http2xx` is `http_2xx`.
        let starts_number = this.is_numeric()
            && before.is_alphabetic()
            && rest.trim_start_matches(char::is_numeric).starts_with(char::is_lowercase);
        if starts_word || starts_number {
            result.push(connector);
        }
        result.push(if is_connector(this) { connector } else { lower(this) });
        before = this;
    }
    result
}
