//! The RunLog kind.

use flate2::Compression;
use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// Well above what the operator writes. It bounds what a reader unpacks.
const MOST_UNPACKED: u64 = 8 << 20;

/// The spec holds the masked log of one run of one container.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "reins.dev", version = "v1beta1", kind = "RunLog", namespaced, shortname = "rlog")]
#[kube(
    doc = "A RunLog is a log that a run keeps. Only the operator writes it, and it is deleted with its run at the latest."
)]
#[kube(printcolumn(name = "Run", type_ = "string", json_path = ".spec.run"))]
#[kube(printcolumn(name = "Stage", type_ = "string", json_path = ".spec.stage"))]
#[kube(printcolumn(name = "Step", type_ = "string", json_path = ".spec.step"))]
#[kube(printcolumn(name = "Pod", type_ = "string", json_path = ".spec.pod"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[serde(rename_all = "camelCase")]
pub struct RunLogSpec {
    /// The version of this format, which is 1.
    pub format: u32,
    /// The run's name.
    pub run: String,
    /// The name of the stage instance.
    pub stage: String,
    /// The step's name. It is absent for a container that the stage's health watch has found broken.
    pub step: String,
    /// The step's attempt, counted from 1.
    pub attempt: u32,
    /// Whether the container ran the step's script.
    pub script: bool,
    /// The pod's name.
    pub pod: String,
    /// The container's name.
    pub container: String,
    /// How often the container had restarted before it wrote this log.
    pub restarts: u32,
    /// The time at which Reins began to read the log.
    pub start_time: Option<Timestamp>,
    /// The lines, compressed with gzip and encoded in base64.
    pub text: String,
    /// What is left out of a log that is over its limit.
    pub cut: Option<Cut>,
    /// The last line that was read, after which the operator goes on if it restarts.
    pub position: Option<LogPosition>,
    /// Whether the container had ended, and its log had been read to the end, at the time of the last write.
    pub complete: bool,
}

/// This describes the middle of a log, in place of which the text has one line.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cut {
    /// The number of lines before the cut.
    pub after: u64,
    /// The number of lines that are left out.
    pub lines: u64,
    /// The number of bytes that are left out.
    pub bytes: u64,
}

/// This identifies a line by the time that the container runtime gave it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LogPosition {
    /// The line's time, as the kubelet writes it.
    pub time: String,
    /// The number of lines in a row that have this time.
    pub count: u64,
}

impl RunLogSpec {
    pub const FORMAT: u32 = 1;

    /// `stage/step`, or `stage`.
    pub fn part(&self) -> String {
        if self.step.is_empty() { self.stage.clone() } else { format!("{}/{}", self.stage, self.step) }
    }

    pub fn pack(text: &str) -> String {
        super::gzip::pack(text, Compression::fast())
    }

    pub fn unpack(&self) -> Result<String, String> {
        if self.format > Self::FORMAT {
            return Err(format!("it has the newer format {}; upgrade reins", self.format));
        }
        super::gzip::unpack(&self.text, MOST_UNPACKED).map_err(|error| format!("its text is damaged: {error}"))
    }
}
