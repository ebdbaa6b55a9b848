//! Turns a run's logs into lines for people. Shown a log again, it gives only what is new.

use std::collections::BTreeMap;

use super::excerpt::{is_note, last_lines, note};
use crate::api::{Cut, Metadata, RunLog, RunLogSpec, RunStatus};
use crate::engine;

#[derive(Default)]
pub struct Transcript {
    /// Only this `stage` or `stage/step`, with all that is below it.
    only: Option<String>,
    /// By the log's name.
    shown: BTreeMap<String, Shown>,
    /// By the part: the name of the log that its last lines are from.
    current: BTreeMap<String, String>,
}

#[derive(Default)]
struct Shown {
    part: String,
    /// How many of the container's lines are behind it.
    count: u64,
    last_line: String,
}

fn is_within(part: &str, outer: &str) -> bool {
    part.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// What a log's part does not say of it. The first attempt of a script needs no more.
fn heading(spec: &RunLogSpec) -> Option<String> {
    let mut words = Vec::from_iter((spec.attempt > 1).then(|| format!("attempt {}", spec.attempt)));
    words.extend((!spec.script).then(|| format!("pod {}, container {}", spec.pod, spec.container)));
    words.extend((spec.restarts > 0).then(|| format!("after restart {}", spec.restarts)));
    (!words.is_empty()).then(|| format!("==> {} <==", words.join(", ")))
}

/// The lines after the first `count` that the container has printed, and how many it has printed by now.
fn lines_after(text: &str, cut: Option<Cut>, count: u64) -> (Vec<String>, u64) {
    let (mut new, mut number) = (Vec::new(), 0);
    for (index, line) in (0..).zip(text.lines()) {
        let missing = cut.filter(|cut| cut.after == index).map(|cut| cut.lines);
        let next = missing.unwrap_or(1).saturating_add(number);
        if number >= count {
            new.push(line.to_owned());
        } else if next > count {
            new.push(note(&format!("{} lines are left out here, because the log is over its limit", next - count)));
        }
        number = next;
    }
    (new, number.max(count))
}

impl Transcript {
    pub fn of(only: Option<String>) -> Self {
        Self { only, ..Self::default() }
    }

    pub fn wants(&self, part: &str) -> bool {
        self.only.as_ref().is_none_or(|only| is_within(part, only))
    }

    /// `prefix` is empty, or the `stage/step/` that has made the log's run.
    pub fn add(&mut self, prefix: &str, log: &RunLog) -> Vec<String> {
        let part = format!("{prefix}{}", log.spec.part());
        if !self.wants(&part) {
            return Vec::new();
        }
        let text =
            log.spec.unpack().unwrap_or_else(|why| note(&format!("RunLog {} cannot be read: {why}", log.name())));
        let shown = self.shown.entry(log.name().to_owned()).or_default();
        let (mut lines, count) = lines_after(&text, log.spec.cut, shown.count);
        *shown = Shown { part: part.clone(), count, last_line: last_lines(&text).pop().unwrap_or_default() };
        if !lines.is_empty() && self.current.insert(part.clone(), log.name().to_owned()).as_deref() != Some(log.name())
        {
            lines.splice(..0, heading(&log.spec));
        }
        lines.iter().map(|line| format!("[{part}] {line}")).collect()
    }

    /// The last lines in a run's status that no log has given, as when a quota has refused the log.
    pub fn rest(&self, prefix: &str, status: &RunStatus) -> Vec<String> {
        let mut all = Vec::new();
        for stage in &status.stages {
            let name = format!("{prefix}{}", stage.name);
            for step in engine::all_steps(stage) {
                let part = format!("{name}/{}", step.name);
                // A step and the health watch may both have seen a crash, which is kept once.
                let scope = if step.details.job.is_empty() { &name } else { &part };
                all.extend(self.unshown(&part, scope, &step.details.last_log_lines));
            }
            all.extend(self.unshown(&name, &name, &stage.last_log_lines));
        }
        all
    }

    fn unshown(&self, part: &str, scope: &str, lines: &[String]) -> Vec<String> {
        let logs = || self.shown.values().filter(|shown| is_within(&shown.part, scope));
        let is_last = |line: &String| !is_note(line) && logs().any(|shown| shown.last_line == *line);
        let next = lines.iter().rposition(is_last).map_or(0, |index| index + 1);
        lines[next..].iter().filter(|_| self.wants(part)).map(|line| format!("[{part}] {line}")).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::typed;

    fn script(name: &str, text: &str, cut: Option<Cut>) -> RunLog {
        let spec = typed("{format: 1, stage: dev, step: task, script: true, attempt: 1}");
        RunLog::new(name, RunLogSpec { text: RunLogSpec::pack(text), cut, ..spec })
    }

    fn bare(lines: Vec<String>) -> String {
        lines.join("|").replace("[dev/task] ", "")
    }

    #[test]
    fn a_growing_log_is_given_once_even_as_its_middle_is_cut() {
        let mut transcript = Transcript::default();
        let mut add = |text, lines| {
            let cut = Some(Cut { after: 1, lines, bytes: 0 }).filter(|_| lines > 0);
            bare(transcript.add("", &script("a", text, cut)))
        };
        assert_eq!(add("1\n2\n", 0), "1|2");
        assert_eq!(add("1\n2\n", 0), "");
        assert_eq!(add("1\n2\n3\n", 0), "3");
        assert_eq!(add("1\ncut\n3\n4\n", 1), "4");
        assert_eq!(add("1\n2\n", 0), "");
        assert_eq!(
            add("1\ncut\n8\n9\n", 6),
            "[reins] 3 lines are left out here, because the log is over its limit|8|9"
        );
    }

    #[test]
    fn a_heading_tells_the_logs_of_one_part_apart() {
        let (mut transcript, mut log) = (Transcript::of(Some("a/call".into())), script("b", "x\n", None));
        log.spec = RunLogSpec { script: false, attempt: 2, pod: "p".into(), container: "c".into(), ..log.spec };
        assert_eq!(transcript.add("a/caller/", &log), [""; 0]);
        let expected = ["[a/call/dev/task] ==> attempt 2, pod p, container c <==", "[a/call/dev/task] x"];
        assert_eq!(transcript.add("a/call/", &log), expected);
    }

    #[test]
    fn the_status_gives_only_what_no_log_has() {
        let step = "{name: task, phase: Failed, job: j, lastLogLines: [a, b, c]}";
        let status = typed(&format!("{{stages: [{{name: dev, stage: dev, phase: Failed, steps: [{step}]}}]}}"));
        let mut transcript = Transcript::default();
        assert_eq!(bare(transcript.rest("", &status)), "a|b|c");
        transcript.add("", &script("a", "a\n", None));
        assert_eq!(bare(transcript.rest("", &status)), "b|c");
        transcript.add("", &script("a", "a\nb\n  c \n\n", None));
        assert_eq!(bare(transcript.rest("", &status)), "");
    }

    #[test]
    fn a_log_of_a_newer_format_says_so() {
        let mut log = script("a", "x\n", None);
        log.spec.format = 2;
        assert!(bare(Transcript::default().add("", &log)).ends_with("the newer format 2; upgrade reins"));
    }
}
