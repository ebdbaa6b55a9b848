//! Copies of what the operator has just written. The next write of such an object need not read it first: it names the
//! copy's version, and so fails if someone else has written since.

use std::collections::VecDeque;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

const MOST_BYTES: usize = 512 << 10;

/// As JSON, by key, oldest first.
#[derive(Default)]
pub(super) struct Recent(Mutex<VecDeque<(String, Box<[u8]>)>>);

impl Recent {
    pub fn take<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let mut all = self.0.lock();
        let (_, json) = all.iter().rposition(|(own, _)| own == key).and_then(|position| all.remove(position))?;
        drop(all);
        serde_json::from_slice(&json).ok()
    }

    pub fn keep(&self, key: String, object: &impl Serialize) {
        let Ok(json) = serde_json::to_vec(object) else { return };
        let mut all = self.0.lock();
        all.retain(|(own, _)| *own != key);
        all.push_back((key, json.into()));
        let mut bytes: usize = all.iter().map(|(_, json)| json.len()).sum();
        while bytes > MOST_BYTES {
            bytes -= all.pop_front().map_or(bytes, |(_, json)| json.len());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_copy_is_given_once_and_the_oldest_make_room() {
        let recent = Recent::default();
        [("a", 1), ("b", 2), ("b", 3), ("c", 4)].iter().for_each(|(key, number)| {
            recent.keep((*key).into(), &(number, "x".repeat(MOST_BYTES * 2 / 5)));
        });
        let taken = ["a", "b", "b", "c"].map(|key| recent.take::<(u8, String)>(key).map(|own| own.0));
        assert_eq!(taken, [None, Some(3), None, Some(4)]);
    }
}
