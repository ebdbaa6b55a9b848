//! Following one PipelineRun.

use serde_json::Value;

use super::{Json, Namespace, Operator, RunStatus, assert_mentions, eventually};

pub struct Run<'a> {
    pub name: String,
    pub project: Namespace,
    pub(super) operator: &'a Operator,
}

impl Run<'_> {
    #[track_caller]
    pub fn get(&self) -> Value {
        self.project.get("PipelineRun", &self.name)
    }

    #[track_caller]
    pub fn phase(&self) -> String {
        self.get().text("/status/phase").into()
    }

    /// Waits until `holds`, and fails at once if the run ends without it.
    #[track_caller]
    pub fn wait(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let (run, held) = eventually(&format!("{}: {what}", self.name), || {
            assert_eq!(self.operator.exit_status(), None, "the operator ended");
            let run = self.get();
            let held = holds(&run);
            (held || run.is("Finished")).then_some((run, held))
        });
        let [phase, reason, message] = ["/status/phase", "/status/reason", "/status/message"].map(|at| run.text(at));
        assert!(held, "{}: expected {what}, but it ended {phase} ({reason}): {message}", self.name);
        run
    }

    #[track_caller]
    pub fn reaches(&self, phase: &str) -> Value {
        self.wait(phase, |run| run.at("/status/phase") == phase)
    }

    #[track_caller]
    pub fn succeeds(&self) -> Value {
        self.reaches("Succeeded")
    }

    /// Waits for the phase, and checks some words of the message.
    #[track_caller]
    pub fn says(&self, phase: &str, words: &[&str]) -> Value {
        let run = self.reaches(phase);
        assert_mentions(run.text("/status/message"), words);
        run
    }

    #[track_caller]
    pub fn says_while_running(&self, words: &str) {
        self.wait(words, |run| run.text("/status/message").contains(words));
    }

    /// Waits for the phase, and checks the reason and some words of the message.
    #[track_caller]
    pub fn reports(&self, phase: &str, reason: &str, words: &[&str]) -> Value {
        let run = self.wait(&format!("{phase} with {reason}"), |run| {
            run.at("/status/phase") == phase && run.at("/status/reason") == reason
        });
        assert_mentions(run.text("/status/message"), words);
        run
    }

    /// Waits until a step of this name is under way, and returns its status.
    #[track_caller]
    pub fn at_step(&self, name: &str) -> Value {
        let active = |run: &Value| {
            let mut steps = run.items("/status/stages").iter().flat_map(|stage| stage.items("/steps"));
            steps.find(|step| step["name"] == name && matches!(step.text("/phase"), "Running" | "Waiting")).cloned()
        };
        active(&self.wait(&format!("the step {name}"), |run| active(run).is_some())).unwrap()
    }

    /// Waits until `stage` or `stage/step` is in this phase, and returns the run.
    #[track_caller]
    pub fn sees(&self, target: &str, phase: &str) -> Value {
        self.wait(&format!("{target} {phase}"), |run| run.part(target)["phase"] == phase)
    }

    /// Waits until `stage` or `stage/step` waits for this reason, and returns the run.
    #[track_caller]
    pub fn waits_at(&self, target: &str, reason: &str) -> Value {
        self.wait(&format!("{target} to wait with {reason}"), |run| {
            run.part(target)["phase"] == "Waiting" && run.part(target)["reason"] == reason
        })
    }

    /// Waits for any end.
    #[track_caller]
    pub fn ends(&self) -> Value {
        self.wait("its end", |run| run.is("Finished"))
    }

    /// The run that an applied Retry or Rollback made of this one.
    #[track_caller]
    pub fn sequel(&self, action: &Value) -> Self {
        let name = action.text("/status/run");
        assert_ne!(name, "", "the action made no run: {action}");
        Self { name: name.into(), project: self.project.clone(), operator: self.operator }
    }

    /// The messages of its events so far.
    pub fn events(&self) -> Vec<String> {
        let events = self.project.list("Event", "").into_iter();
        let own = events.filter(|event| event.at("/involvedObject/name") == self.name.as_str());
        own.map(|event| format!("{}: {}", event.text("/reason"), event.text("/message"))).collect()
    }

    /// Deletes it, which cancels it if it is active, and waits until it is gone.
    #[track_caller]
    pub fn delete(&self) {
        self.project.delete("PipelineRun", &self.name);
        self.project.wait_gone("PipelineRun", &self.name);
    }
}
