//! Chooses the revision that a rollback goes to. The operator asks with the history, and the command line with the record.

use std::collections::BTreeSet;

use super::format::Revision;
use crate::api::{self, RecordedRevision};

/// How a revision relates to the others. Zero is no revision.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Link {
    pub number: u64,
    pub restores: u64,
    pub same_as: u64,
    pub deleted: bool,
}

impl Link {
    /// The revision that a deployment made, of which this one may be a copy by a rollback.
    pub fn origin(&self) -> u64 {
        if self.restores > 0 { self.restores } else { self.number }
    }

    /// Revisions with the same manifests have the same version.
    pub fn version(&self) -> u64 {
        if self.same_as > 0 { self.same_as } else { self.origin() }
    }
}

impl From<&Revision> for Link {
    fn from(&Revision { number, restores, same_as, deleted, .. }: &Revision) -> Self {
        Self { number, restores, same_as, deleted }
    }
}

impl From<&RecordedRevision> for Link {
    fn from(&RecordedRevision { revision, restores, same_as, deleted, .. }: &RecordedRevision) -> Self {
        Self { number: revision, restores, same_as, deleted }
    }
}

/// The revisions that one rollback after another would go to. `all` are oldest first, and the last is live.
///
/// A rollback passes over all that came after its origin, so only a revision with an earlier origin than every later
/// one is still on the way. Leaving out one that is not on the way changes nothing, if it is the oldest of those.
pub fn way_back(all: &[Link]) -> Vec<u64> {
    let (mut way, mut earliest, mut seen) = (Vec::new(), u64::MAX, BTreeSet::new());
    for (age, link) in all.iter().rev().enumerate() {
        let is_new = seen.insert(link.version());
        if age > 0 && is_new && link.origin() < earliest && !link.deleted {
            way.push(link.number);
        }
        earliest = earliest.min(link.origin());
    }
    way
}

/// The revision that is `asked` for, or else the next on the way back. If a deployment that did not end well has left
/// its changes, the way back starts with the last revision itself.
pub fn choose(all: &[Link], asked: Option<u64>, is_half_deployed: bool) -> Result<u64, String> {
    let kept = || all.iter().rev().filter(|link| !link.deleted);
    let choices = api::list(kept().map(|link| link.number));
    let live = all.last().filter(|last| !last.deleted).map(|last| last.number);
    if choices.is_empty() {
        return Err("nothing has been deployed here, so there is no revision to go back to".to_owned());
    }
    let Some(asked) = asked else {
        let none = || {
            let others = api::list(kept().map(|link| link.number).filter(|number| Some(*number) != live));
            let or_name = if others.is_empty() { others } else { format!(", or name a revision: {others}") };
            format!("there is no earlier version to go back to; deploy the one you want{or_name}")
        };
        return live.filter(|_| is_half_deployed).or(way_back(all).first().copied()).ok_or_else(none);
    };
    // A copy may have taken its original's place in the history.
    let found = kept().find(|link| link.number == asked).or_else(|| kept().find(|link| link.restores == asked));
    found
        .map(|link| link.number)
        .ok_or_else(|| format!("revision {asked} is not in the history; use one of: {choices}"))
}

/// As [`choose`], for those who have only the target's record.
pub fn choose_recorded(record: &api::RecordStatus, asked: Option<u64>) -> Result<&api::RecordedRevision, String> {
    let links = Vec::from_iter(record.revisions.iter().map(Link::from));
    let number = choose(&links, asked, record.half_deployed().is_some())?;
    record.revisions.iter().find(|own| own.revision == number).ok_or_else(String::new)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::api::Blob;
    use crate::workload::history::{History, Writer};

    /// A history whose manifests are single letters.
    struct Target {
        history: History,
        limit: usize,
    }

    impl Target {
        fn new(limit: usize) -> Self {
            Self { history: History::default(), limit }
        }

        fn commit(&mut self, revision: Revision) {
            let writer = Writer { uid: self.history.counter.to_string(), ..Writer::default() };
            self.history.open(&writer, "s");
            self.history.commit(&writer, "s", revision, self.limit);
        }

        fn deploy(&mut self, version: char) {
            let manifests = Blob { hash: version.into(), parts: 1 };
            self.commit(Revision { manifests, deleted: version == '-', ..Revision::default() });
        }

        fn live(&self) -> Option<char> {
            self.history.revisions.last()?.manifests.hash.chars().next()
        }

        fn go_back(&mut self, asked: Option<u64>) -> Option<char> {
            let recorded = self.history.revisions.iter().map(|revision| Link::from(&revision.recorded()));
            assert_eq!(Vec::from_iter(recorded), self.history.links());
            let chosen = self.history.revision(choose(&self.history.links(), asked, false).ok()?).unwrap();
            self.commit(chosen.restored());
            self.live()
        }

        /// A letter deploys, `-` deletes, `<` goes back, and a digit goes to that revision. Gives where each rollback went.
        fn play(&mut self, script: &str) -> String {
            let mut went = String::new();
            for order in script.chars() {
                match (order, order.to_digit(10)) {
                    ('<', _) | (_, Some(_)) => {
                        went.push(self.go_back(order.to_digit(10).map(u64::from)).unwrap_or('!'))
                    }
                    _ => self.deploy(order),
                }
            }
            went
        }
    }

    #[test]
    fn each_rollback_goes_one_version_further_back() {
        for (script, went) in [
            ("<a<", "!!"),
            ("abc<<<", "ba!"),
            ("abc<d<<<", "bba!"),
            ("abc1<", "a!"),
            ("abc<<3<<", "baca!"),
            ("abc<3<<", "bcba"),
            ("abbb<<", "a!"),
            ("abcb<<<", "ca!"),
            ("abc<c<<", "bba"),
            ("ab-<<<", "ba!"),
            ("ab-c<", "b"),
            ("ab-39", "!!"),
        ] {
            assert_eq!(Target::new(10).play(script), went, "{script}");
        }
    }

    #[test]
    fn a_full_history_drops_what_was_left_before_what_is_ahead() {
        assert_eq!(Target::new(3).play("abcd<<<"), "cb!");
        assert_eq!(Target::new(3).play("abc<d<<"), "bba");
        assert_eq!(Target::new(3).play("abc<32"), "bcb");
    }

    #[test]
    fn undoing_a_rollback_in_a_full_history_leaves_the_way_back_as_it_was() {
        for order in ["<", "1"] {
            let mut target = Target::new(3);
            target.play(&format!("abc{order}"));
            let writer = target.history.writer.clone();
            target.history.undo(&writer, "s");
            assert_eq!(target.play("<<"), "ba");
        }
    }

    #[test]
    fn the_same_manifests_with_other_digests_are_another_version() {
        let mut target = Target::new(10);
        for digest in ["sha256:a", "sha256:b", "sha256:b"] {
            let mut revision = Revision::default();
            revision.provenance.digests.insert("web:latest".to_owned(), digest.to_owned());
            target.commit(revision);
        }
        assert_eq!(way_back(&target.history.links()), [1]);
    }

    #[test]
    fn after_half_a_deployment_the_last_revision_comes_first() {
        let mut target = Target::new(10);
        target.play("ab");
        let links = target.history.links();
        assert_eq!([None, Some(1)].map(|asked| choose(&links, asked, true)), [Ok(2), Ok(1)]);
        assert_eq!(choose(&links, Some(7), false).unwrap_err(), "revision 7 is not in the history; use one of: 2, 1");
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn with_new_versions_it_is_a_stack(orders in prop::collection::vec(any::<bool>(), 0..26)) {
            let (mut target, mut stack) = (Target::new(100), Vec::new());
            for (goes_back, version) in orders.into_iter().zip('a'..='z') {
                if !goes_back {
                    target.deploy(version);
                    stack.push(version);
                } else if stack.len() > 1 {
                    stack.pop();
                    prop_assert_eq!(target.go_back(None), stack.last().copied());
                } else {
                    prop_assert_eq!(target.go_back(None), None);
                }
            }
        }

        #[test]
        fn whatever_came_before_it_follows_its_way_to_the_end_and_repeats_no_version(
            script in "[a-e<<<1-9-]{1,20}",
            limit in 1..8_usize,
        ) {
            let mut target = Target::new(limit);
            target.play(&script);
            let version = |number| target.history.revision(number).unwrap().manifests.hash.clone();
            let (ahead, live) = (String::from_iter(way_back(&target.history.links()).into_iter().map(version)), target.live());
            prop_assert_eq!(target.play(&"<".repeat(ahead.len() + 1)), format!("{ahead}!"));
            prop_assert_eq!(BTreeSet::from_iter(ahead.chars().chain(live)).len(), ahead.len() + live.iter().len());
            prop_assert!(!ahead.contains('-') && target.history.revisions.len() <= limit + 1);
        }
    }
}
