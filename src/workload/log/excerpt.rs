//! What is kept of a log: all of it, or past its limit the start and the end.

use std::sync::Arc;

use parking_lot::Mutex;

use super::lines::LONGEST_LINE;
use crate::api::{Cut, RunLogSpec};
use crate::expr::Redactor;

/// Compressed and in base64, even random text of this size fits in one object.
const LOG_BYTES: usize = 1 << 20;
/// What the logs of one run share, beyond the least that each may have.
const RUN_BYTES: usize = 8 << 20;
const LEAST_BYTES: usize = 32 << 10;
/// Room for a token, which is masked by its shape.
const LEAST_MARGIN: usize = 2048;
const NOTE: &str = "[reins] ";
const LAST_LINES: usize = 10;
const LAST_BYTES: usize = 1000;

/// A line of Reins's own in a log.
pub fn note(text: &str) -> String {
    format!("{NOTE}{text}")
}

pub(super) fn is_note(line: &str) -> bool {
    line.starts_with(NOTE)
}

/// The end of a masked log, as a run's status quotes it.
pub fn last_lines(text: &str) -> Vec<String> {
    let lines = text.lines().rev().filter(|line| !is_note(line)).map(str::trim).filter(|line| !line.is_empty());
    let mut lines = Vec::from_iter(lines.take(LAST_LINES));
    lines.reverse();
    let text = lines.join("\n").replace('\t', " ");
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(LAST_BYTES))..];
    end.trim_start().lines().map(str::to_owned).collect()
}

/// How much of a run's limit its logs have taken. Clones share it.
#[derive(Clone, Default)]
pub struct Allowance(Arc<Mutex<usize>>);

impl Allowance {
    fn take(&self, wanted: usize) -> usize {
        let mut taken = self.0.lock();
        let given = wanted.min(RUN_BYTES - *taken);
        *taken += given;
        given
    }

    /// For a log that was stored before a restart.
    pub fn count(&self, text: &str) {
        self.take(text.len().saturating_sub(LEAST_BYTES));
    }
}

/// It holds whole lines as they were printed, so that masking sees every secret in one piece.
#[derive(Clone)]
pub struct Excerpt {
    start: String,
    /// Empty until the log is over its limit. Between trims it is longer than what is kept.
    end: String,
    missing: Cut,
    limit: usize,
    allowance: Allowance,
}

impl Excerpt {
    pub fn new(allowance: Allowance) -> Self {
        Self { start: String::new(), end: String::new(), missing: Cut::default(), limit: LEAST_BYTES, allowance }
    }

    pub fn restore(stored: &RunLogSpec, allowance: Allowance) -> Result<Self, String> {
        let text = stored.unpack()?;
        let mut lines = text.split_inclusive('\n');
        let start = lines.by_ref().take(stored.cut.map_or(usize::MAX, |cut| cut.after as usize)).collect();
        let (missing, limit) = (stored.cut.unwrap_or_default(), text.len().clamp(LEAST_BYTES, LOG_BYTES));
        Ok(Self { start, end: lines.skip(1).collect(), missing, limit, allowance })
    }

    pub fn is_empty(&self) -> bool {
        self.start.is_empty() && self.end.is_empty()
    }

    fn fits(&self, line: &str) -> bool {
        self.end.is_empty() && self.start.len() + line.len() < self.limit
    }

    /// `dropped` bytes are already missing from the line's middle. Only a line that must be cut needs the `redactor`.
    pub fn push(&mut self, mut line: String, dropped: usize, redactor: impl Fn() -> Redactor) {
        if self.end.is_empty() && !self.fits(&line) {
            let wanted = (self.start.len() + line.len().min(LONGEST_LINE) + 1).min(LOG_BYTES);
            self.limit += self.allowance.take(wanted.saturating_sub(self.limit));
        }
        let room = self.limit.saturating_sub(self.start.len()).max(self.limit / 4).min(LONGEST_LINE);
        let longest = if self.end.is_empty() { room } else { self.limit / 4 };
        if line.len() > longest {
            line = shorten(&line, dropped, longest, &redactor());
        }
        if self.fits(&line) {
            return self.start.extend([&line, "\n"]);
        }
        if self.end.is_empty() {
            let half = &self.start.as_bytes()[..self.start.len().min(self.limit / 2)];
            self.end = self.start.split_off(half.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1));
            self.start.shrink_to_fit();
        }
        self.end.extend([&line, "\n"]);
        if self.start.len() + self.end.len() > self.limit + self.limit / 4 {
            self.trim();
        }
    }

    fn trim(&mut self) {
        let Some(last) = (self.start.len() + self.end.len()).checked_sub(self.limit + 1) else { return };
        let rest = self.end.as_bytes().get(last..).unwrap_or_default();
        let Some(length) = rest.iter().position(|byte| *byte == b'\n').map(|end| last + end + 1) else { return };
        // The newest line stays, whatever its size.
        if length < self.end.len() {
            self.missing.lines += self.end[..length].matches('\n').count() as u64;
            self.missing.bytes += length as u64;
            self.end.drain(..length);
        }
    }

    /// The text to store, and what it leaves out.
    pub fn masked(mut self, redactor: &Redactor) -> (String, Option<Cut>) {
        self.trim();
        let Cut { lines, bytes, .. } = self.missing;
        if lines == 0 {
            return (redactor.redact_log(&(self.start + &self.end)), None);
        }
        let cut = Cut { after: self.start.matches('\n').count() as u64, lines, bytes };
        let said = note(&format!("{lines} lines ({bytes} bytes) are left out here, because the log is over its limit"));
        (format!("{}{said}\n{}", redactor.redact_log(&self.start), redactor.redact_log(&self.end)), Some(cut))
    }
}

/// A secret that the cut has split is not found by masking, so as much as it could take goes too.
fn shorten(line: &str, dropped: usize, size: usize, redactor: &Redactor) -> String {
    let margin = redactor.longest().max(LEAST_MARGIN);
    let start = redactor.redact_log(&line[..line.floor_char_boundary(size / 2)]);
    let end = redactor.redact_log(&line[line.ceil_char_boundary(line.len() - size / 2)..]);
    let start = &start[..start.floor_char_boundary(start.len().saturating_sub(margin))];
    let end = &end[end.ceil_char_boundary(margin.min(end.len()))..];
    let missing = (line.len() + dropped).saturating_sub(start.len() + end.len());
    format!("{start} {} {end}", note(&format!("about {missing} bytes of this line are left out here")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(number: usize) -> String {
        format!("{number:099}")
    }

    fn filled(mut excerpt: Excerpt, numbers: std::ops::Range<usize>) -> Excerpt {
        numbers.for_each(|number| excerpt.push(row(number), 0, Redactor::default));
        excerpt
    }

    fn kept(allowance: &Allowance, count: usize) -> (String, Option<Cut>) {
        filled(Excerpt::new(allowance.clone()), 0..count).masked(&Redactor::default())
    }

    #[test]
    fn a_log_is_whole_up_to_its_limit_and_past_it_says_what_is_missing() {
        let most = LOG_BYTES / 100;
        let (text, cut) = kept(&Allowance::default(), most);
        assert_eq!((text.len(), cut), (most * 100, None));
        for count in [most + 1, 3 * most] {
            let (text, cut) = kept(&Allowance::default(), count);
            let (lines, Cut { after, lines: missing, bytes }) = (Vec::from_iter(text.lines()), cut.unwrap());
            let (after, missing) = (after as usize, missing as usize);
            assert_eq!((after, missing, bytes as usize), (most / 2, count - most, 100 * missing));
            assert!(lines[after].starts_with(&format!("[reins] {missing} lines ({bytes} bytes)")));
            let expected = (0..after).chain(after + missing..count).map(row);
            assert!(lines.iter().filter(|line| !is_note(line)).map(|line| (*line).to_owned()).eq(expected));
        }
    }

    #[test]
    fn once_a_run_has_taken_its_limit_a_log_still_has_its_start_and_its_end() {
        let allowance = Allowance::default();
        let sizes = Vec::from_iter((0..10).map(|_| kept(&allowance, 11_000).0.len()));
        assert!(sizes.iter().sum::<usize>() < RUN_BYTES + 11 * LEAST_BYTES, "{sizes:?}");
        let (text, _) = kept(&allowance, 1000);
        assert!(text.len().abs_diff(LEAST_BYTES) < 200 && text.starts_with(&row(0)));
        assert!(text.ends_with(&format!("{}\n", row(999))));
    }

    #[test]
    fn a_log_goes_on_from_what_was_stored() {
        for stop in [5, 20_000] {
            let (text, cut) = kept(&Allowance::default(), stop);
            let stored = RunLogSpec { text: RunLogSpec::pack(&text), cut, ..RunLogSpec::default() };
            let resumed = filled(Excerpt::restore(&stored, Allowance::default()).unwrap(), stop..30_000);
            assert!(resumed.masked(&Redactor::default()) == kept(&Allowance::default(), 30_000), "after {stop}");
        }
    }

    #[test]
    fn no_part_of_a_secret_is_left_where_a_long_line_is_cut() {
        let (redactor, secret) = (Redactor::default(), "QWERTYUIOPASDFGHJKLZXCVBNM");
        redactor.add(secret);
        for shift in [0, 7, 13] {
            let (mut excerpt, padding) = (Excerpt::new(Allowance::default()), ".".repeat(shift));
            let line = format!("a{padding}{}{padding}z", format!("{secret}{}", "-".repeat(7)).repeat(9000));
            excerpt.push(line, 0, || redactor.clone());
            let (text, _) = excerpt.masked(&redactor);
            assert!(text.starts_with('a') && text.ends_with("z\n") && text.contains("bytes of this line are left out"));
            assert!(!text.contains(char::is_uppercase) && text.len() < LONGEST_LINE);
        }
    }

    #[test]
    fn a_status_quotes_ten_lines_of_the_containers_own() {
        let text = format!("{}\n  \n{}\n", Vec::from_iter((1..=12).map(|n| n.to_string())).join("\n"), note("gone"));
        assert_eq!(last_lines(&text).join(" "), "3 4 5 6 7 8 9 10 11 12");
        assert_eq!(last_lines(&"é".repeat(900)), ["é".repeat(500)]);
    }
}
