//! A run's logs, as someone with only `reins-viewer` reads them.

use super::{Run, Scenario};

impl Scenario {
    /// What `reins logs` prints. `rest` follows the run's name.
    #[track_caller]
    pub fn logs(&self, run: &Run, rest: &str) -> String {
        self.person("vera", "viewer", &[]);
        self.reins(&format!("logs {} {rest} --as vera", run.name)).ends(0, &[])
    }
}

/// The lines of one `stage` or `stage/step` in what a command has printed.
pub fn lines_of<'a>(printed: &'a str, part: &str) -> Vec<&'a str> {
    let prefix = format!("[{part}] ");
    printed.lines().filter_map(|line| line.strip_prefix(&prefix)).collect()
}

/// What `seq` prints.
pub fn numbers(first: usize, last: usize) -> Vec<String> {
    (first..=last).map(|number| number.to_string()).collect()
}
