use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::table::{Change, Order, Table};
use crate::client::Selection;
use crate::workload::Object;

/// An open stream, and how far it has come.
type Open = RefCell<(Order, u64)>;
/// By name, the version and the label.
type Content = BTreeMap<String, (u64, String)>;

/// A server's log of changes, and the followers of its one collection.
#[derive(Default)]
struct World {
    table: Table<Rc<Open>>,
    streams: Vec<Weak<Open>>,
    /// The change with the version `n` is at `n - 1`. No label is a deletion.
    log: Vec<(String, Option<String>)>,
    followers: BTreeMap<u8, Follower>,
    denies_whole: bool,
}

struct Follower {
    id: u64,
    /// The version of a list whose reply is on its way.
    listing: Option<u64>,
    content: Option<Content>,
}

fn selection(number: u8) -> Selection {
    match number % 5 {
        0 => Selection::Name("o0".into()),
        label => Selection::Labels(format!("app=l{}", label % 4)),
    }
}

impl World {
    fn content(&self, selection: &Selection, version: u64) -> Content {
        let mut all = Content::new();
        for (version, (name, label)) in (1..=version).zip(&self.log) {
            all.remove(name);
            all.extend(label.clone().map(|label| (name.clone(), (version, label))));
        }
        let filter = selection.filter().unwrap();
        all.retain(|name, (_, label)| filter.takes(name, &[("app".into(), label.clone())].into()));
        all
    }

    /// Takes the follower one step on: it joins, is listed, gets the list, and asks for news.
    fn advance(&mut self, number: u8) {
        let Some(mut follower) = self.followers.remove(&number) else {
            let id = self.table.join(selection(number), Default::default());
            self.followers.insert(number, Follower { id, listing: None, content: None });
            return;
        };
        match (&mut follower.content, follower.listing) {
            (None, None) => follower.listing = Some(self.log.len() as u64),
            (None, Some(version)) => {
                let content = self.content(&selection(number), version);
                self.table.listed(follower.id, version, content.keys().cloned().collect());
                follower.content = Some(content);
            }
            (Some(content), _) => {
                let open = |order: Order| {
                    let stream = Rc::new(RefCell::new((order.clone(), order.start)));
                    self.streams.push(Rc::downgrade(&stream));
                    stream
                };
                let Some(news) = self.table.news(follower.id, open) else { return };
                for (name, (version, object)) in news {
                    assert!(version > follower.listing.unwrap(), "a change is older than the list");
                    assert!(content.remove(&name).is_none_or(|(known, _)| known < version), "it went back in time");
                    content.extend(object.map(|own| (name, (version, own.label("app").unwrap().to_owned()))));
                }
            }
        }
        self.followers.insert(number, follower);
    }

    fn open_streams(&self) -> Vec<Rc<Open>> {
        self.streams.iter().filter_map(Weak::upgrade).collect()
    }

    /// The stream carries its next change, as the server would filter it.
    fn carry(&mut self, stream: &Open) {
        let (order, position) = stream.borrow().clone();
        if self.denies_whole && order.scope == Selection::All {
            return self.table.fail(&order, true);
        }
        let Some((name, _)) = self.log.get(position as usize) else { return };
        stream.borrow_mut().1 += 1;
        let object = |(_, label): &(u64, String)| Object(json!({"metadata": {"name": name, "labels": {"app": label}}}));
        let [before, after] = [position, position + 1].map(|at| self.content(&order.scope, at).get(name).map(object));
        if let Some(change) = after.map(Change::Stored).or(before.map(Change::Deleted)) {
            self.table.deliver(&order, position + 1, change);
        }
    }

    fn settle(&mut self) {
        for _ in 0..self.log.len() + 8 {
            Vec::from_iter(self.followers.keys().copied()).into_iter().for_each(|number| self.advance(number));
            self.open_streams().iter().for_each(|stream| self.carry(stream));
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn each_follower_ends_with_just_its_selection_and_never_goes_back_in_time(
        moves in prop::collection::vec((0..20u8, 0..6u8, 0..5u8), 0..120),
        denies_whole: bool,
    ) {
        let mut world = World { denies_whole, ..World::default() };
        for (kind, one, other) in moves {
            let streams = world.open_streams();
            match (kind, streams.get(usize::from(one) % streams.len().max(1))) {
                (0..=3, _) => world.log.push((format!("o{}", one % 3), (other < 4).then(|| format!("l{other}")))),
                (4, _) => world.followers.remove(&one).into_iter().for_each(|own| world.table.leave(own.id)),
                (5, Some(stream)) if other == 0 => world.table.fail(&stream.borrow().0, false),
                (6..=10, Some(stream)) => world.carry(stream),
                _ => world.advance(one),
            }
        }
        world.settle();
        for (number, follower) in &world.followers {
            let expected = world.content(&selection(*number), world.log.len() as u64);
            prop_assert_eq!(follower.content.as_ref(), Some(&expected));
        }
        prop_assert!(denies_whole || world.open_streams().len() <= 2);
        std::mem::take(&mut world.followers).values().for_each(|own| world.table.leave(own.id));
        prop_assert!(world.open_streams().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_newcomer_has_a_stream_opened_again_only_if_that_has_been_silent() {
    let mut world = World::default();
    (0..4).for_each(|_| world.advance(0));
    (0..4).for_each(|_| world.advance(5));
    assert_eq!(world.streams.len(), 1);
    tokio::time::sleep(Duration::from_secs(2)).await;
    world.advance(0);
    assert_eq!(world.streams.len(), 1);
    (0..4).for_each(|_| world.advance(10));
    assert_eq!((world.streams.len(), world.open_streams().len()), (2, 1));
}
