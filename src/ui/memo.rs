//! Shares the API server's answers among pages, since each open page is rendered again and again.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};

use crate::error::{ApiError, ApiResult};

/// How long a page waits for an answer. It waits twice as long if it has no earlier one.
const PATIENCE: Duration = Duration::from_secs(3);
/// How long a call may take that a person has asked for, or that goes on behind a page.
const CALL_TIME: Duration = Duration::from_secs(10);
/// After a failure, pages do not wait for the next attempts for this long.
const TROUBLED_TIME: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
const SWEEP_PAUSE: Duration = Duration::from_secs(10);

fn no_answer() -> ApiError {
    ApiError::new(0, "the API server does not answer")
}

/// So that no page hangs.
pub async fn in_time<T>(call: impl Future<Output = ApiResult<T>>) -> ApiResult<T> {
    timeout(CALL_TIME, call).await.unwrap_or_else(|_| Err(no_answer()))
}

/// What an answer is good for, up to each of these ages in seconds.
#[derive(Clone, Copy)]
pub struct Ages {
    /// Nobody asks again.
    pub fresh: u64,
    /// It is given at once, while the server is asked again.
    pub usable: u64,
    /// It is given if the server fails.
    pub in_outage: u64,
}

/// Picks one of an answer's ages.
pub type Limit = fn(Ages) -> u64;

struct State<T> {
    answer: Option<(Instant, T, Ages)>,
    failure: Option<(Instant, ApiError)>,
    asked_at: Instant,
    is_asking: bool,
}

pub struct Memo<T> {
    entries: Mutex<HashMap<String, watch::Sender<State<T>>>>,
    swept_at: Mutex<Instant>,
}

impl<T: Clone> State<T> {
    fn answer_within(&self, limit: Limit) -> Option<T> {
        let (time, answer, ages) = self.answer.as_ref()?;
        (time.elapsed() < Duration::from_secs(limit(*ages))).then(|| answer.clone())
    }
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self { entries: Mutex::default(), swept_at: Mutex::new(Instant::now()) }
    }
}

impl<T: Clone + Send + Sync + 'static> Memo<T> {
    fn entry(&self, key: String) -> watch::Sender<State<T>> {
        let (mut entries, mut swept_at) = (self.entries.lock(), self.swept_at.lock());
        if swept_at.elapsed() > SWEEP_PAUSE {
            *swept_at = Instant::now();
            entries.retain(|_, entry| {
                let state = entry.borrow();
                state.asked_at.elapsed() < CALL_TIME + TROUBLED_TIME
                    || state.answer_within(|ages| ages.in_outage).is_some()
            });
        }
        let unasked = || State { answer: None, failure: None, asked_at: Instant::now(), is_asking: false };
        entries.entry(key).or_insert_with(|| watch::Sender::new(unasked())).clone()
    }

    /// All who want the same `key` share one call.
    pub async fn get<F>(&self, key: String, ask: impl FnOnce() -> F) -> ApiResult<T>
    where
        F: Future<Output = ApiResult<(T, Ages)>> + Send + 'static,
    {
        self.get_within(key, |ages| ages.in_outage, ask).await
    }

    /// If the server fails, an earlier answer is given only up to the age that `oldest` picks.
    pub async fn get_within<F>(&self, key: String, oldest: Limit, ask: impl FnOnce() -> F) -> ApiResult<T>
    where
        F: Future<Output = ApiResult<(T, Ages)>> + Send + 'static,
    {
        let entry = self.entry(key);
        if let Some(answer) = entry.borrow().answer_within(|ages| ages.fresh) {
            return Ok(answer);
        }
        let failed_within = |state: &State<T>, time| state.failure.as_ref().is_some_and(|(at, _)| at.elapsed() < time);
        let is_first = entry.send_if_modified(|state| {
            let is_due = !state.is_asking && !failed_within(state, RETRY_PAUSE);
            if is_due {
                (state.is_asking, state.asked_at) = (true, Instant::now());
            }
            is_due
        });
        if is_first {
            tokio::spawn(store(entry.clone(), in_time(ask())));
        }
        let deadline = {
            let state = entry.borrow();
            if let Some(answer) = state.answer_within(|ages| ages.usable) {
                return Ok(answer);
            }
            let patience = if state.answer.is_some() { PATIENCE } else { 2 * PATIENCE };
            if failed_within(&state, TROUBLED_TIME) { Instant::now() } else { state.asked_at + patience }
        };
        let is_answered = timeout_at(deadline, entry.subscribe().wait_for(|state| !state.is_asking)).await.is_ok();
        let state = entry.borrow();
        let new = state.answer.as_ref().filter(|_| is_answered && state.failure.is_none());
        let answer = new.map(|(_, answer, _)| answer.clone()).or_else(|| state.answer_within(oldest));
        answer.ok_or_else(|| state.failure.as_ref().map_or_else(no_answer, |(_, error)| error.clone()))
    }
}

async fn store<T>(entry: watch::Sender<State<T>>, call: impl Future<Output = ApiResult<(T, Ages)>>) {
    let reply = call.await;
    entry.send_modify(|state| {
        state.is_asking = false;
        match reply {
            Ok((answer, ages)) => (state.answer, state.failure) = (Some((Instant::now(), answer, ages)), None),
            Err(error) => {
                state.answer.take_if(|_| !error.is_transient());
                state.failure = Some((Instant::now(), error));
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use tokio::time::sleep;

    use super::*;

    const AGES: Ages = Ages { fresh: 5, usable: 10, in_outage: 60 };

    async fn after(seconds: u64, memo: &Memo<u8>, reply: Result<u8, u16>) -> Result<u8, u16> {
        sleep(Duration::from_secs(seconds)).await;
        memo.get(String::new(), || ready(reply.map(|answer| (answer, AGES)).map_err(|code| ApiError::new(code, ""))))
            .await
            .map_err(|own| own.code)
    }

    #[tokio::test(start_paused = true)]
    async fn an_answer_is_renewed_behind_the_page_and_an_old_one_is_not_given() {
        let memo = Memo::<u8>::default();
        for (seconds, reply, expected) in [(0, 1, 1), (4, 2, 1), (2, 3, 1), (1, 4, 3), (11, 5, 5)] {
            assert_eq!(after(seconds, &memo, Ok(reply)).await, Ok(expected));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_answer_outlasts_a_short_outage_but_no_refusal() {
        for (seconds, code, expected) in [(20, 503, Ok(1)), (61, 503, Err(503)), (20, 403, Err(403))] {
            let memo = Memo::<u8>::default();
            after(0, &memo, Ok(1)).await.unwrap();
            assert_eq!(after(seconds, &memo, Err(code)).await, expected);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_answer_past_the_callers_limit_is_withheld_but_kept() {
        let memo = Memo::<u8>::default();
        after(0, &memo, Ok(1)).await.unwrap();
        sleep(Duration::from_secs(11)).await;
        let strict = memo.get_within(String::new(), |ages| ages.usable, || ready(Err(ApiError::new(503, "")))).await;
        assert_eq!(strict.map_err(|own| own.code), Err(503));
        assert_eq!(after(2, &memo, Err(503)).await, Ok(1));
    }

    #[tokio::test(start_paused = true)]
    async fn pages_share_one_call_and_one_wait_for_a_silent_server() {
        let (memo, began) = (Memo::<u8>::default(), Instant::now());
        assert_eq!(memo.get(String::new(), pending).await, Err(no_answer()));
        assert_eq!(after(0, &memo, Ok(1)).await, Err(0));
        assert_eq!(began.elapsed(), 2 * PATIENCE);
    }
}
