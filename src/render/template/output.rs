//! Rendered text that remembers which source line gave each of its lines.

use super::budget::check_bytes;

#[derive(Default)]
pub struct Rendered {
    text: String,
    finished_lines: Vec<u32>,
    /// The source of the open line's first character that is not blank.
    open_line: Option<usize>,
    last_source: usize,
}

impl Rendered {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn source_line(&self, line: usize) -> usize {
        let finished = self.finished_lines.get(line.saturating_sub(1));
        finished.map(|source| *source as usize).or(self.open_line).unwrap_or(self.last_source)
    }

    /// Adds text that stands in the source from `line` on.
    pub(super) fn copy(&mut self, text: &str, line: usize) -> Result<(), String> {
        self.push(text, line..)
    }

    /// Adds what the action on `line` printed.
    pub(super) fn print(&mut self, text: &str, line: usize) -> Result<(), String> {
        self.push(text, std::iter::repeat(line))
    }

    fn push(&mut self, text: &str, sources: impl Iterator<Item = usize>) -> Result<(), String> {
        check_bytes(self.text.len() + text.len())?;
        self.text.push_str(text);
        for (part, source) in text.split_inclusive('\n').zip(sources) {
            self.last_source = source;
            if !part.trim().is_empty() {
                self.open_line.get_or_insert(source);
            }
            if part.ends_with('\n') {
                self.finished_lines.push(self.open_line.take().unwrap_or(source) as u32);
            }
        }
        Ok(())
    }
}
