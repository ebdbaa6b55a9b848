//! The command line, run in a scenario's project.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::Value;

use super::{Operator, Scenario, assert_mentions, eventually};

/// A command in the background. Both its outputs go to files.
pub struct Reins {
    child: Child,
    files: [PathBuf; 2],
}

impl Scenario {
    /// `line` is read by a shell, in the scenario's directory, after `reins -n PROJECT`.
    pub fn reins(&self, line: &str) -> Reins {
        self.launch(&format!("exec reins -n {} {line}", self.project.name))
    }

    /// As [`Self::reins`], in a terminal of this width, with `variables` before it.
    pub fn reins_in_terminal(&self, columns: u32, variables: &str, line: &str) -> Reins {
        let inner =
            format!("stty cols {columns} rows 24; TERM=xterm {variables} reins -n {} {line}", self.project.name);
        self.launch(&format!("exec script --quiet --return --flush --command '{inner}' /dev/null"))
    }

    pub fn launch(&self, line: &str) -> Reins {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        let files = ["out", "err"].map(|stream| self.directory.join(format!(".{stream}-{number}")));
        let path = format!("{}:{}", Operator::binary().parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("sh");
        command
            .args(["-c", line])
            .current_dir(&self.directory)
            .env("PATH", path)
            .env_remove("CI")
            .env_remove("NO_COLOR");
        command.env("KUBECONFIG", std::env::var("REINS_E2E_KUBECONFIG").unwrap());
        let [out, err] = files.each_ref().map(|file| File::create(file).unwrap());
        Reins { child: command.stdin(Stdio::null()).stdout(out).stderr(err).spawn().unwrap(), files }
    }
}

impl Reins {
    fn printed(&self) -> [String; 2] {
        self.files.each_ref().map(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).into())
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Waits until it has printed this, and gives the rest of that line.
    #[track_caller]
    pub fn prints(&self, words: &str) -> String {
        let rest = |text: &str| Some(text.split_once(words)?.1.split_once('\n')?.0.trim().to_owned());
        eventually(&format!("the command to print {words:?}"), || rest(&self.printed()[0]))
    }

    /// Waits for its end, and gives its exit status and both its outputs.
    #[track_caller]
    pub fn result(mut self) -> (Option<i32>, [String; 2]) {
        let status = eventually("the command to end", || self.child.try_wait().unwrap());
        (status.code(), self.printed())
    }

    /// Waits for this exit status, and for these words on either output. Gives the standard output.
    #[track_caller]
    pub fn ends(self, code: i32, words: &[&str]) -> String {
        let (status, [out, err]) = self.result();
        assert_eq!(status, Some(code), "{out}{err}");
        assert_mentions(&format!("{out}{err}"), words);
        out
    }

    #[track_caller]
    pub fn json(self) -> Value {
        self.ends(0, &[]).parse().unwrap()
    }
}

impl Drop for Reins {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
