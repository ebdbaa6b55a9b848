//! A cache of credentials that expire.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use crate::api::Reason;
use crate::error::{Failure, Result};

/// Nothing is trusted for longer, so that a right that was taken away does not linger.
const LONGEST: Duration = Duration::from_secs(2 * 3600);
/// How long a renewal may hold up a caller whose old credential still works.
const RENEWAL_TIME: Duration = Duration::from_secs(10);
/// The longest pause after a renewal that did not reach the issuer.
const PAUSE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Issued<T> {
    pub value: T,
    pub validity: Validity,
}

/// All holders of one credential share it.
#[derive(Clone)]
pub struct Validity(Arc<Mutex<Times>>);

struct Times {
    renewal: Instant,
    end: Instant,
}

impl Validity {
    /// The last tenth is left for calls in flight, and for clocks that differ.
    fn new(lifetime: Duration) -> Self {
        let (now, lifetime) = (Instant::now(), lifetime.min(LONGEST));
        Self(Arc::new(Mutex::new(Times { renewal: now + lifetime / 2, end: now + lifetime * 9 / 10 })))
    }

    pub fn is_due(&self) -> bool {
        self.0.lock().renewal <= Instant::now()
    }

    /// For a credential that a server has refused. One that has replaced it meanwhile stays.
    pub fn end(&self) {
        let now = Instant::now();
        *self.0.lock() = Times { renewal: now, end: now };
    }

    fn left(&self) -> Duration {
        self.0.lock().end.saturating_duration_since(Instant::now())
    }

    fn put_off_renewal(&self) {
        let (mut times, now) = (self.0.lock(), Instant::now());
        times.renewal = now + PAUSE.min(times.end.saturating_duration_since(now) / 4);
    }
}

pub struct Expiring<T>(Mutex<BTreeMap<String, Arc<Entry<T>>>>);

struct Entry<T> {
    state: Mutex<State<T>>,
    /// Held while the issuer is asked.
    turn: tokio::sync::Mutex<()>,
}

struct State<T> {
    issued: Option<Issued<T>>,
    /// How many calls to the issuer have ended, and how the last one did.
    attempts: u64,
    failure: Option<Failure>,
}

impl<T> Default for Expiring<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Entry<T> {
    fn usable(&self) -> Option<Issued<T>> {
        self.state.lock().issued.clone().filter(|issued| !issued.validity.left().is_zero())
    }
}

impl<T: Clone> Expiring<T> {
    /// The credential under `key`, which must name all that it depends on. `issue` gives a new one and its lifetime,
    /// and is awaited once half of that is over. Callers who come together share one call, and also its failure.
    /// While the issuer is out of reach or throttles, the old credential serves for as long as it lasts.
    pub async fn get(&self, key: &str, issue: impl Future<Output = Result<(T, Duration)>>) -> Result<Issued<T>> {
        let entry = self.entry(key);
        let attempts = entry.state.lock().attempts;
        let _turn = match (entry.usable(), entry.turn.try_lock()) {
            (Some(issued), turn) if turn.is_err() || !issued.validity.is_due() => return Ok(issued),
            (_, Ok(turn)) => turn,
            (_, Err(_)) => entry.turn.lock().await,
        };
        let old = entry.usable();
        if let Some(issued) = old.as_ref().filter(|issued| !issued.validity.is_due()) {
            return Ok(issued.clone());
        } else if let Some(failure) = entry.failure_since(attempts) {
            return Err(failure);
        }
        let outcome = match &old {
            None => issue.await,
            Some(old) => match timeout(RENEWAL_TIME.min(old.validity.left() / 2), issue).await {
                Ok(outcome) if !outcome.as_ref().is_err_and(is_passing) => outcome,
                _ => {
                    old.validity.put_off_renewal();
                    return Ok(old.clone());
                }
            },
        };
        let outcome = outcome.map(|(value, lifetime)| Issued { value, validity: Validity::new(lifetime) });
        let mut state = entry.state.lock();
        *state = State { issued: outcome.clone().ok(), attempts: state.attempts + 1, failure: outcome.clone().err() };
        outcome
    }

    /// The credential under `key`, if it still works, for an issuer that can extend one.
    pub fn held(&self, key: &str) -> Option<T> {
        Some(self.0.lock().get(key)?.usable()?.value)
    }

    fn entry(&self, key: &str) -> Arc<Entry<T>> {
        let mut entries = self.0.lock();
        if let Some(entry) = entries.get(key) {
            return entry.clone();
        }
        entries.retain(|_, entry| Arc::strong_count(entry) > 1 || entry.usable().is_some());
        let state = Mutex::new(State { issued: None, attempts: 0, failure: None });
        entries.entry(key.to_owned()).or_insert(Arc::new(Entry { state, turn: Default::default() })).clone()
    }
}

impl<T> Entry<T> {
    fn failure_since(&self, attempts: u64) -> Option<Failure> {
        let state = self.state.lock();
        state.failure.clone().filter(|_| state.attempts > attempts)
    }
}

fn is_passing(failure: &Failure) -> bool {
    failure.transient || failure.cause.reason == Reason::Connectivity
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    use futures::future::join_all;
    use tokio::time::sleep;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    /// Its credentials are the numbers of its calls, and last 20 minutes.
    #[derive(Default)]
    struct Issuer {
        cache: Expiring<u32>,
        calls: AtomicU32,
    }

    impl Issuer {
        async fn ask(&self, key: &str, refusal: Option<Reason>) -> Result<Issued<u32>> {
            let issue = async {
                let number = self.calls.fetch_add(1, Relaxed) + 1;
                sleep(Duration::from_secs(1)).await;
                refusal.map_or(Ok((number, 20 * MINUTE)), |reason| Err(Failure::new(reason, "no")))
            };
            self.cache.get(key, issue).await
        }

        async fn get(&self, refusal: Option<Reason>) -> Result<u32, Reason> {
            self.ask("a", refusal).await.map(|issued| issued.value).map_err(|failure| failure.cause.reason)
        }
    }

    #[tokio::test(start_paused = true)]
    async fn callers_share_one_credential_until_half_its_life_is_over() {
        let issuer = Issuer::default();
        assert_eq!(join_all((0..3).map(|_| issuer.get(None))).await, [Ok(1); 3]);
        sleep(9 * MINUTE).await;
        assert_eq!(issuer.get(None).await, Ok(1));
        sleep(MINUTE).await;
        // Only the caller who renews it waits.
        assert_eq!(join_all((0..3).map(|_| issuer.get(None))).await, [Ok(2), Ok(1), Ok(1)]);
        assert_eq!(issuer.ask("b", None).await.unwrap().value, 3);
    }

    #[tokio::test(start_paused = true)]
    async fn those_who_waited_share_a_failure_and_the_next_caller_tries_again() {
        let issuer = Issuer::default();
        let refused = join_all((0..3).map(|_| issuer.get(Some(Reason::Authentication)))).await;
        assert_eq!((refused, issuer.get(None).await), (vec![Err(Reason::Authentication); 3], Ok(2)));
    }

    #[tokio::test(start_paused = true)]
    async fn an_old_credential_bridges_an_outage_until_it_ends_but_no_refusal() {
        let (issuer, outage) = (Issuer::default(), Some(Reason::Connectivity));
        issuer.get(None).await.unwrap();
        sleep(11 * MINUTE).await;
        assert_eq!([issuer.get(outage).await, issuer.get(outage).await], [Ok(1); 2]);
        assert_eq!(issuer.calls.load(Relaxed), 2);
        sleep(MINUTE).await;
        assert_eq!(issuer.cache.get("a", std::future::pending()).await.unwrap().value, 1);
        sleep(7 * MINUTE).await;
        assert_eq!(issuer.get(outage).await, Err(Reason::Connectivity));

        issuer.get(None).await.unwrap();
        sleep(11 * MINUTE).await;
        assert_eq!(issuer.get(Some(Reason::Authentication)).await, Err(Reason::Authentication));
        assert_eq!(issuer.get(outage).await, Err(Reason::Connectivity));
    }

    #[tokio::test(start_paused = true)]
    async fn a_refused_credential_is_replaced_once_however_many_held_it() {
        let issuer = Issuer::default();
        let first = issuer.ask("a", None).await.unwrap();
        for _ in 0..3 {
            first.validity.end();
            assert_eq!(issuer.get(None).await, Ok(2));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_caller_who_gives_up_holds_up_nobody_and_expired_entries_go() {
        let issuer = Issuer::default();
        assert!(timeout(MINUTE, issuer.cache.get("a", std::future::pending())).await.is_err());
        assert_eq!(issuer.get(None).await, Ok(1));
        sleep(20 * MINUTE).await;
        issuer.cache.get("b", async { Ok((0, Duration::MAX)) }).await.unwrap();
        assert_eq!(Vec::from_iter(issuer.cache.0.lock().keys().cloned()), ["b"]);
    }
}
