//! Lines of styled text that fit a width.

use unicode_width::UnicodeWidthStr;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Plain,
    Bold,
    Dim,
    Good,
    Bad,
    Busy,
    Held,
}

#[derive(Debug, Clone, Default)]
pub struct Line(Vec<(Style, String)>);

impl Line {
    pub fn of(style: Style, text: &str) -> Self {
        Self::default().and(style, text)
    }

    pub fn and(mut self, style: Style, text: &str) -> Self {
        self.0.push((style, text.replace(char::is_control, " ")));
        self
    }

    pub fn indented(mut self, spaces: usize) -> Self {
        self.0.insert(0, (Style::Plain, " ".repeat(spaces)));
        self
    }

    pub fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.width()).sum()
    }

    /// This line with `text` after it, and as many more as that takes. A narrow rest is left empty.
    pub fn wrap(self, style: Style, text: &str, width: usize) -> Vec<Self> {
        const HANGING: usize = 6;
        let is_beside = self.width() <= width / 2 || self.width() + text.width() <= width;
        let indent = if is_beside { self.width() } else { HANGING };
        let mut rows = rows(&text.replace(char::is_control, " "), width.saturating_sub(indent).max(2)).into_iter();
        let first = self.and(style, &if is_beside { rows.next().unwrap_or_default() } else { String::new() });
        let others = rows.map(|row| Self::of(Style::Plain, &" ".repeat(indent)).and(style, &row));
        [first].into_iter().chain(others).collect()
    }

    pub fn paint(&self, in_color: bool) -> String {
        let part = |(style, text): &(Style, String)| {
            let code = match style {
                _ if !in_color || text.is_empty() => return text.clone(),
                Style::Plain => return text.clone(),
                Style::Bold => 1,
                Style::Dim => 2,
                Style::Bad => 31,
                Style::Good => 32,
                Style::Held => 33,
                Style::Busy => 36,
            };
            format!("\x1b[{code}m{text}\x1b[0m")
        };
        format!("{}\n", String::from_iter(self.0.iter().map(part)).trim_end())
    }
}

/// Breaks between words, and inside one only if it is wider than a row. A break at a hyphen would split a name.
fn rows(text: &str, width: usize) -> Vec<String> {
    let options = textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation);
    let words = Vec::from_iter(text.split_whitespace()).join(" ");
    textwrap::wrap(&words, options).into_iter().filter(|row| !row.is_empty()).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(300))]
        #[test]
        fn wrapping_loses_no_word_and_fits(head in "[a-z]{0,20}", text in "[a-z界 \n\x1b]{0,200}", width in 20_usize..90) {
            let lines = Line::of(Style::Bold, &head).wrap(Style::Dim, &text, width);
            prop_assert!(lines.iter().all(|line| line.width() <= width));
            let shown = String::from_iter(lines.iter().map(|line| line.paint(false)));
            prop_assert_eq!(shown.replace([' ', '\n'], ""), (head + &text).replace([' ', '\n', '\x1b'], ""));
        }
    }
}
