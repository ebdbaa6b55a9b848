//! Keeps answers for a moment, since a page that is open is rendered again and again.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub struct Memo<T> {
    life: Duration,
    answers: Mutex<BTreeMap<String, (Instant, T)>>,
}

impl<T: Clone> Memo<T> {
    pub fn new(life: Duration) -> Self {
        Self { life, answers: Mutex::default() }
    }

    pub async fn of(&self, key: String, ask: impl Future<Output = T>) -> T {
        let known = {
            let mut answers = self.answers.lock();
            answers.retain(|_, (time, _)| time.elapsed() < self.life);
            answers.get(&key).map(|(_, answer)| answer.clone())
        };
        if let Some(answer) = known {
            return answer;
        }
        let answer = ask.await;
        self.answers.lock().insert(key, (Instant::now(), answer.clone()));
        answer
    }
}
