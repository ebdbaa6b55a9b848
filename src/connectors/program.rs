//! Runs git, helm or kustomize: with no shell, an environment of our own, and bounds on memory, files and output.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::process::{Pid, Resource, Rlimit, Signal};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::cache::{disk_failure, disk_full, is_disk_full};
use super::too_large;
use crate::api::Reason;
use crate::error::{Failure, Result};
use crate::plan::{Tree, contents};

/// The first argument with which `reins` starts itself to set a program's limits.
pub const CONFINE: &str = "__confine";
const MAX_MEMORY: usize = 512 << 20;
/// The largest file that a program may write, and so the largest pack of one commit.
pub(super) const MAX_FILE: usize = 100 << 20;
const MAX_COMPLAINT: u64 = 64 << 10;

/// Becomes the program, under limits that its children inherit. It returns only if it cannot.
///
/// Setting them between fork and exec would take unsafe code, and setting them afterwards would come too late.
pub fn confine(program: OsString, arguments: impl Iterator<Item = OsString>) -> io::Error {
    for (resource, bytes) in [(Resource::Data, MAX_MEMORY), (Resource::Fsize, MAX_FILE), (Resource::Core, 0)] {
        // It fails only where a lower limit holds already.
        rustix::process::setrlimit(resource, Rlimit { current: Some(bytes as u64), maximum: Some(bytes as u64) }).ok();
    }
    // An upgrade must not go on beside the operator that comes after a crash.
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL)).ok();
    std::process::Command::new(program).args(arguments).exec()
}

/// Where any of our processes finds `reins`. On Linux that holds even after the file has been replaced.
pub(super) fn own_path() -> Result<PathBuf> {
    let path = if cfg!(target_os = "linux") {
        fs::canonicalize("/proc/self").map(|process| process.join("exe"))
    } else {
        std::env::current_exe()
    };
    path.map_err(disk_failure)
}

pub(super) struct Program {
    name: &'static str,
    folder: PathBuf,
    command: Command,
}

/// What it printed, or else its complaint.
pub(super) type Ending = Result<Vec<u8>, String>;

impl Program {
    /// `folder` is its home and its working directory.
    pub fn new(name: &'static str, folder: &Path) -> Result<Self> {
        let search = std::env::var_os("PATH").unwrap_or_default();
        let missing = || Failure::new(Reason::Unknown, format!("Reins has no {name} on its PATH; install it there"));
        let found = std::env::split_paths(&search).map(|folder| folder.join(name)).find(|path| path.is_file());
        let path = found.and_then(|path| std::path::absolute(path).ok()).ok_or_else(missing)?;
        let mut command = Command::new(own_path()?);
        command.arg(CONFINE).arg(path).current_dir(folder).env_clear().process_group(0).kill_on_drop(true);
        command.env("PATH", search).env("HOME", folder).env("TMPDIR", folder).env("LC_ALL", "C");
        // They start with a small heap and soon end, so collecting it less often saves a quarter of their time.
        command.env("GOGC", "300").env("GOMEMLIMIT", (MAX_MEMORY / 2).to_string());
        command
            .envs(["SSL_CERT_FILE", "SSL_CERT_DIR"].into_iter().filter_map(|key| Some((key, std::env::var_os(key)?))));
        Ok(Self { name, folder: folder.to_owned(), command })
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn envs(mut self, variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Self {
        self.command.envs(variables);
        self
    }

    /// Runs it to its end, reading at most `limit` bytes. Dropping the future kills it and its children.
    pub async fn run(mut self, input: &[u8], limit: usize) -> Result<Ending> {
        let name = self.name;
        let broken = |error: io::Error| Failure::new(Reason::Unknown, format!("{name} could not be run: {error}"));
        let mut child =
            self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(broken)?;
        let mut group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
        let (Some(mut stdin), Some(stdout), Some(mut stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(broken(io::ErrorKind::BrokenPipe.into()));
        };
        // A program that stops reading says why itself.
        let feed = async move { Ok(stdin.write_all(input).await.ok()) };
        let output = async {
            let mut bytes = Vec::new();
            stdout.take(limit as u64 + 1).read_to_end(&mut bytes).await.map_err(broken)?;
            if bytes.len() > limit {
                Err(too_large(&format!("what {name} gives"), limit, "split it"))
            } else {
                Ok(bytes)
            }
        };
        let complaint = async {
            let mut bytes = Vec::new();
            (&mut stderr).take(MAX_COMPLAINT).read_to_end(&mut bytes).await.map_err(broken)?;
            tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await.map_err(broken)?;
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        let (_, output, complaint) = tokio::try_join!(feed, output, complaint)?;
        let status = child.wait().await.map_err(broken)?;
        group.0 = None;
        if status.success() {
            return Ok(Ok(output));
        }
        if ["out of memory", "cannot allocate memory"].iter().any(|words| complaint.to_lowercase().contains(words)) {
            return Err(too_large(&format!("the memory that {name} needs"), MAX_MEMORY, "give it less to do"));
        }
        if complaint.to_lowercase().contains("no space left on device") && !complaint.contains("remote: ") {
            return Err(disk_full());
        }
        let complaint = complaint.replace(&format!("{}/", self.folder.display()), "");
        let lines = Vec::from_iter(complaint.lines().map(str::trim).filter(|line| !line.is_empty()));
        Ok(Err(if lines.is_empty() {
            format!("{name} ended with {status}")
        } else {
            lines.join(" ").replace(char::is_control, "")
        }))
    }
}

struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        self.0.and_then(|group| rustix::process::kill_process_group(group, Signal::KILL).ok());
    }
}

/// Writes a file that only we may read.
pub(super) fn write_private(path: &Path, content: &str) -> Result<()> {
    let file = fs::File::options().write(true).create(true).truncate(true).mode(0o700).open(path);
    file.and_then(|mut file| writeln!(file, "{content}")).map_err(disk_failure)
}

/// Writes plain files below `folder`. There are no links among them, so none leads out.
pub(super) async fn write_tree(folder: PathBuf, tree: Tree) -> Result<()> {
    let write = move || {
        for (path, bytes) in tree {
            let refuse = |message: String| Failure::new(Reason::InvalidManifest, message);
            let file = folder.join(contents::join("", &path).ok_or_else(|| refuse(contents::outside(&path)))?);
            let written = file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&file, bytes));
            written.map_err(|error| {
                if is_disk_full(&error) { disk_full() } else { refuse(format!("{path} cannot be written: {error}")) }
            })?;
        }
        Ok(())
    };
    tokio::task::spawn_blocking(write).await.map_err(|error| disk_failure(error.into()))?
}
