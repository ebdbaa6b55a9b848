//! Each watch holds a connection. Past what the limit on open files allows, steps list instead, every few seconds.

use std::sync::LazyLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::{Semaphore, SemaphorePermit};

const MOST_WATCHES: u64 = 1 << 16;

/// Half of the open files stay for calls, programs and the controllers' own watches.
static WATCHES: LazyLock<Semaphore> = LazyLock::new(|| {
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    Semaphore::new((files / 2).min(MOST_WATCHES) as usize)
});

/// Many systems start a process with 1,024, and let it ask for more.
pub fn raise_file_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(2 * MOST_WATCHES);
    if current.is_some_and(|current| current < wanted) {
        // Where it is refused, the limit stays.
        setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).ok();
    }
}

/// The right to hold a connection for a watch or a log, if one is left.
pub(super) fn lasting_connection() -> Option<SemaphorePermit<'static>> {
    WATCHES.try_acquire().ok()
}
