//! Users' regular expressions.

use regex::{Regex, RegexBuilder};

/// As in Go and in Java, `\d`, `\w`, `\s` and `\b` are about ASCII. The `regex` crate would take any script's digits.
pub fn compile(pattern: &str) -> Result<Regex, regex::Error> {
    let (mut ascii, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        let escaped = if character == '\\' { characters.next() } else { None };
        match escaped {
            Some('d') => ascii += "[[:digit:]]",
            Some('D') => ascii += "[[:^digit:]]",
            Some('w') => ascii += "[[:word:]]",
            Some('W') => ascii += "[[:^word:]]",
            Some('s') => ascii += "[[:space:]]",
            Some('S') => ascii += "[[:^space:]]",
            Some('b') => ascii += r"(?-u:\b)",
            _ => ascii.extend([character].into_iter().chain(escaped)),
        }
    }
    let build = |pattern: &str| RegexBuilder::new(pattern).size_limit(1 << 20).build();
    // A mistake is shown in the pattern as it was written.
    build(&ascii).map_err(|error| build(pattern).err().unwrap_or(error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn perl_classes_are_ascii_and_unicode_ones_can_be_named() {
        let matches = |pattern, text| compile(pattern).unwrap().is_match(text);
        assert!(matches(r"^[\w.]{1,253}\s\d\b$", "a_.b 7") && matches(r"^\\d\pL$", r"\dé"));
        assert!(!matches(r"\d", "٣") && !matches(r"\w", "é"));
    }
}
