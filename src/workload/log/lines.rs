//! Splits what the kubelet sends into lines, and passes over those that an earlier request has given.

use jiff::{SignedDuration, Timestamp};

use crate::api::{LogPosition, Time};

/// Of a longer line, only the start and the end are held.
pub const LONGEST_LINE: usize = 256 << 10;
/// Standard output and standard error get their times apart, so lines are not quite in their order.
const DISORDER: SignedDuration = SignedDuration::from_secs(1);

#[derive(Debug, PartialEq)]
pub enum Line {
    /// With the number of bytes that are missing from its middle.
    Text(String, usize),
    /// The node no longer has the last line that was read, so others after it may be gone too.
    Gap,
}

/// For a log that is requested with timestamps.
#[derive(Default)]
pub struct Lines {
    pub position: Option<LogPosition>,
    /// How many lines with the position's time must still pass before one is new.
    repeats: u64,
    /// The time of the request's first line.
    pub first_time: Option<Timestamp>,
    /// The last line, if it had no time.
    timeless: Option<String>,
    unfinished: Vec<u8>,
    dropped: usize,
}

fn has_time(line: &[u8]) -> bool {
    matches!(line, [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b'T', ..])
}

impl Lines {
    pub fn after(position: Option<LogPosition>) -> Self {
        Self { repeats: position.as_ref().map_or(0, |position| position.count), position, ..Self::default() }
    }

    fn time(&self) -> Option<Timestamp> {
        self.position.as_ref()?.time.parse().ok()
    }

    /// From when to request the log.
    pub fn since(&self) -> Option<Timestamp> {
        Some(Time::after(self.time()?, -DISORDER))
    }

    /// Lines are decoded whole, so a character may be split over two calls.
    pub fn feed(&mut self, bytes: &[u8], mut each: impl FnMut(Line)) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                self.unfinished.pop();
                self.end_line(&mut each);
            } else if self.unfinished.len() > 3 * LONGEST_LINE {
                self.dropped += self.unfinished.drain(LONGEST_LINE..self.unfinished.len() - LONGEST_LINE).len();
            }
        }
    }

    /// For the end of the log, which may lack its line break.
    pub fn finish(&mut self, mut each: impl FnMut(Line)) {
        if !self.unfinished.is_empty() {
            self.end_line(&mut each);
        }
    }

    /// The kubelet's own last words, once a request has ended. It reports its failures in the log, with a code of
    /// success. An earlier line without a time is only the rest of a long one, from before the time that was asked for.
    pub fn complaint(&self) -> Option<String> {
        match &self.unfinished[..] {
            [] => self.timeless.clone(),
            rest => (!has_time(rest)).then(|| String::from_utf8_lossy(rest).into_owned()),
        }
    }

    fn end_line(&mut self, each: &mut impl FnMut(Line)) {
        let (bytes, dropped) = (std::mem::take(&mut self.unfinished), std::mem::take(&mut self.dropped));
        let line = String::from_utf8_lossy(&bytes);
        self.timeless = (!has_time(&bytes)).then(|| line.to_string());
        let Some((time, text)) = line.split_once(' ').filter(|_| self.timeless.is_none()) else { return };
        if self.is_new(time, each) {
            match &mut self.position {
                Some(position) if position.time == time => position.count += 1,
                position => *position = Some(LogPosition { time: time.to_owned(), count: 1 }),
            }
            each(Line::Text(text.to_owned(), dropped));
        }
    }

    fn is_new(&mut self, time: &str, each: &mut impl FnMut(Line)) -> bool {
        let is_first = self.first_time.is_none();
        if is_first {
            self.first_time = time.parse().ok();
        }
        if self.repeats == 0 {
            return true;
        }
        let (own, last) = (time.parse::<Timestamp>().ok(), self.time());
        if own == last {
            self.repeats -= 1;
            return false;
        }
        let is_past = own > last.map(|last| if is_first { last } else { Time::after(last, DISORDER) });
        if is_past {
            self.repeats = 0;
            each(Line::Gap);
        }
        is_past
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stamped(lines: &[(u32, &str)]) -> String {
        lines.iter().map(|(millis, text)| format!("2027-01-01T00:00:00.{millis:03}000000Z {text}\n")).collect()
    }

    fn read(lines: &mut Lines, bytes: &[u8], size: usize) -> Vec<Line> {
        let mut all = Vec::new();
        bytes.chunks(size).for_each(|chunk| lines.feed(chunk, |line| all.push(line)));
        lines.finish(|line| all.push(line));
        all
    }

    fn texts(texts: &[&str]) -> Vec<Line> {
        texts.iter().map(|text| Line::Text((*text).to_owned(), 0)).collect()
    }

    #[test]
    fn reading_again_from_any_line_gives_each_line_once() {
        let log = [(1, "a"), (5, "é"), (3, "early"), (7, "same"), (7, "same"), (7, ""), (9, "z")];
        for stop in 0..=log.len() {
            let mut first = Lines::default();
            let mut all = read(&mut first, stamped(&log[..stop]).as_bytes(), 1);
            all.extend(read(&mut Lines::after(first.position), stamped(&log).as_bytes(), 7));
            assert_eq!(all, texts(&log.map(|(_, text)| text)), "after {stop} lines");
        }
    }

    #[test]
    fn a_log_that_was_rotated_meanwhile_has_a_gap() {
        let mut first = Lines::default();
        read(&mut first, stamped(&[(1, "a")]).as_bytes(), 100);
        let later = read(&mut Lines::after(first.position), stamped(&[(8, "y"), (9, "z")]).as_bytes(), 100);
        assert_eq!((&later[0], &later[1..]), (&Line::Gap, &texts(&["y", "z"])[..]));
    }

    #[test]
    fn broken_text_is_kept_and_the_kubelets_own_is_not() {
        let mut lines = Lines::default();
        assert_eq!(read(&mut lines, b"rest of a line\n2027-01-01T00:00:00Z a\xffb\n", 5), texts(&["a\u{fffd}b"]));
        assert_eq!(lines.complaint(), None);
        assert_eq!(read(&mut lines, b"unable to retrieve container logs", 5), []);
        assert_eq!(lines.complaint().unwrap(), "unable to retrieve container logs");
    }

    #[test]
    fn a_line_without_an_end_takes_bounded_memory() {
        let long = format!("start{}end", "x".repeat(20 * LONGEST_LINE));
        let all = read(&mut Lines::default(), stamped(&[(1, &long)]).as_bytes(), 8192);
        let [Line::Text(text, dropped)] = &all[..] else { panic!("{} lines", all.len()) };
        assert!(text.starts_with("startx") && text.ends_with("xend") && text.len() < 4 * LONGEST_LINE);
        assert_eq!(text.len() + dropped, long.len());
    }
}
