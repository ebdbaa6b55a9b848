//! Each watch holds a connection. Past what the limit on open files allows, steps list instead, every few seconds.

use std::sync::LazyLock;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use kube::runtime::watcher::Event;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::dynamic::Watch;
use super::{Collection, DynamicClient, Selection};
use crate::error::ApiResult;
use crate::workload::Object;

const INTERVAL: Duration = Duration::from_secs(2);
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

impl DynamicClient {
    pub(super) fn watch_or_poll(&self, collection: &Collection, selection: &Selection) -> Watch {
        if let Some(permit) = lasting_connection() {
            return self.watch(collection, selection).inspect(move |_| _ = &permit).boxed();
        }
        let source = (self.clone(), collection.clone(), selection.clone());
        let lists = stream::iter([Duration::ZERO]).chain(stream::repeat(INTERVAL)).then(move |pause| {
            let (client, collection, selection) = source.clone();
            async move {
                tokio::time::sleep(pause).await;
                list(client.watch(&collection, &selection)).await
            }
        });
        lists.map_ok(|events| stream::iter(events.into_iter().map(Ok))).try_flatten().boxed()
    }
}

/// A watch's events up to the end of its first list.
async fn list(watch: Watch) -> ApiResult<Vec<Event<Object>>> {
    let listed = watch.try_take_while(|event| std::future::ready(Ok(!matches!(event, Event::InitDone))));
    let mut events: Vec<_> = listed.try_collect().await?;
    events.push(Event::InitDone);
    Ok(events)
}
