//! Lets all who want one object at the same time share a read, and yet gives none an older copy than a read of its own would.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::Mutex;

use super::keyed::Keyed;
use crate::error::ApiResult;
use crate::workload::Object;

type Found = ApiResult<Option<Object>>;

#[derive(Default)]
pub(super) struct Reads(Keyed<Readers>);

#[derive(Default)]
struct Readers {
    begun: AtomicU64,
    /// The latest read that has ended, and its number.
    last: Mutex<Option<(u64, Found)>>,
}

impl Reads {
    /// Takes the result of a read that began after this call, or else awaits `read`.
    pub async fn share(&self, key: &str, read: impl Future<Output = Found>) -> Found {
        let readers = self.0.of(key, Readers::default);
        let too_old = readers.begun.load(Relaxed);
        let mut last = readers.last.lock().await;
        match &*last {
            Some((number, found)) if *number > too_old => found.clone(),
            _ => last.insert((readers.begun.fetch_add(1, Relaxed) + 1, read.await)).1.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn those_who_come_during_a_read_share_the_next_one() {
        let (reads, count) = (Reads::default(), AtomicU64::new(0));
        let read = || async {
            let number = count.fetch_add(1, Relaxed);
            tokio::task::yield_now().await;
            Ok(Some(Object(number.into())))
        };
        let all = futures::future::join_all((0..5).map(|_| reads.share("a", read()))).await;
        assert_eq!(Vec::from_iter(all.into_iter().map(|found| found.unwrap().unwrap().0)), [0, 1, 1, 1, 1]);
    }
}
