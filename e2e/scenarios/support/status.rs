//! Reading a PipelineRun's status.

use serde_json::Value;

use super::Json;

pub trait RunStatus {
    /// The status of `stage` or `stage/step`, or null.
    fn part(&self, target: &str) -> &Value;

    /// The stage instances, each as `name phase`.
    fn stage_phases(&self) -> Vec<String>;

    /// The steps of a stage instance, each as `name phase`.
    fn step_phases(&self, stage: &str) -> Vec<String>;

    /// Asserts that one stage or step had ended when another started.
    #[track_caller]
    fn assert_order(&self, first: &str, then: &str) {
        let (ended, started) = (self.part(first).time("/completionTime"), self.part(then).time("/startTime"));
        assert!(ended <= started, "{first} ended at {ended}, after {then} started at {started}");
    }

    /// The time at a pointer.
    fn time(&self, pointer: &str) -> jiff::Timestamp;
}

fn named<'a>(parts: &'a [Value], name: &str) -> &'a Value {
    parts.iter().find(|part| part["name"] == name).unwrap_or(&Value::Null)
}

fn phases(parts: &[Value]) -> Vec<String> {
    parts.iter().map(|part| format!("{} {}", part.text("/name"), part.text("/phase"))).collect()
}

impl RunStatus for Value {
    fn part(&self, target: &str) -> &Value {
        match target.split_once('/') {
            Some((stage, step)) => named(self.part(stage).items("/steps"), step),
            None => named(self.items("/status/stages"), target),
        }
    }

    fn stage_phases(&self) -> Vec<String> {
        phases(self.items("/status/stages"))
    }

    fn step_phases(&self, stage: &str) -> Vec<String> {
        phases(self.part(stage).items("/steps"))
    }

    #[track_caller]
    fn time(&self, pointer: &str) -> jiff::Timestamp {
        let Ok(time) = self.text(pointer).parse() else { panic!("no time at {pointer} in {self}") };
        time
    }
}
