//! One run at a time on a deployment target, oldest first.
//!
//! The table is only in memory. A stage's status says whether it holds its lock, and a restart reads that back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use crate::client::Waker;
use crate::engine::Lock;
use crate::metrics::{METRICS, Share};
use crate::plan::TargetKey;

/// Sorts oldest first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket {
    pub project: String,
    pub rank: String,
    pub name: String,
}

#[derive(Clone, Default)]
pub struct Locks(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    queues: BTreeMap<TargetKey, Queue>,
    /// Runs that have not yet said which locks they want.
    arriving: BTreeMap<Ticket, Waker>,
    observers: BTreeMap<TargetKey, Waker>,
    /// The namespaces whose runs are all in the table. An empty one is all of them.
    listed: BTreeSet<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Occupancy {
    Free,
    /// By the run of this name.
    Taken(String),
    /// The project's runs are still being listed.
    Unknown,
}

/// Ends when dropped.
pub struct Observer {
    locks: Locks,
    key: TargetKey,
    wake: Waker,
}

impl Drop for Observer {
    fn drop(&mut self) {
        let observers = &mut self.locks.0.lock().observers;
        if observers.get(&self.key).is_some_and(|wake| Arc::ptr_eq(wake, &self.wake)) {
            observers.remove(&self.key);
        }
    }
}

#[derive(Default)]
struct Queue {
    holder: Option<Ticket>,
    waiters: BTreeMap<Ticket, Waker>,
}

/// One run's place in the table. Dropping it frees all that the run holds.
pub struct Claims {
    locks: Locks,
    pub ticket: Ticket,
    wanted: BTreeSet<Box<TargetKey>>,
    /// Since when it has been behind another run.
    waiting: BTreeMap<TargetKey, (Instant, Share)>,
    /// Called when the run has reason to decide again, such as a change in its place here.
    wake: Waker,
}

impl Locks {
    /// Enters a run, with the locks that its status says it holds.
    pub fn enter(&self, ticket: Ticket, held: BTreeSet<TargetKey>, wake: Waker) -> Claims {
        let mut table = self.0.lock();
        table.arriving.insert(ticket.clone(), wake.clone());
        for key in &held {
            table.queues.entry(key.clone()).or_default().holder.get_or_insert_with(|| ticket.clone());
        }
        Claims {
            locks: self.clone(),
            ticket,
            wanted: held.into_iter().map(Box::new).collect(),
            waiting: BTreeMap::new(),
            wake,
        }
    }

    pub fn set_listed(&self, namespace: &str, is_listed: bool) {
        let listed = &mut self.0.lock().listed;
        if is_listed {
            listed.insert(namespace.to_owned())
        } else {
            listed.remove(namespace)
        };
    }

    /// Calls `wake` whenever the lock is taken or freed. A lock has one observer.
    pub fn observe(&self, key: &TargetKey, wake: Waker) -> Observer {
        self.0.lock().observers.insert(key.clone(), wake.clone());
        Observer { locks: self.clone(), key: key.clone(), wake }
    }

    pub fn occupancy(&self, key: &TargetKey) -> Occupancy {
        self.0.lock().occupancy(key)
    }

    /// Takes a lock that no run holds or waits for. Its holder has no name.
    pub fn try_hold(&self, key: &TargetKey) -> Option<Claims> {
        let mut table = self.0.lock();
        if table.occupancy(key) != Occupancy::Free {
            return None;
        }
        let ticket = Ticket { project: key.project.clone(), rank: String::new(), name: String::new() };
        table.queues.entry(key.clone()).or_default().holder = Some(ticket.clone());
        let (wanted, wake) = (BTreeSet::from([Box::new(key.clone())]), Arc::new(|| ()));
        Some(Claims { locks: self.clone(), ticket, wanted, waiting: BTreeMap::new(), wake })
    }
}

impl Table {
    fn occupancy(&self, key: &TargetKey) -> Occupancy {
        match self.queues.get(key).and_then(|queue| queue.holder.as_ref().or(queue.waiters.keys().next())) {
            Some(ticket) => Occupancy::Taken(ticket.name.clone()),
            None if self.listed.contains("") || self.listed.contains(&key.project) => Occupancy::Free,
            None => Occupancy::Unknown,
        }
    }

    fn first_arriving(&self, project: &str) -> Option<(&Ticket, &Waker)> {
        let start = Ticket { project: project.to_owned(), rank: String::new(), name: String::new() };
        self.arriving.range(start..).next().filter(|(ticket, _)| ticket.project == project)
    }
}

impl Claims {
    /// Whether every older run of the project has had its turn to ask.
    pub fn is_first_to_arrive(&self) -> bool {
        self.locks.0.lock().first_arriving(&self.ticket.project).is_none_or(|(first, _)| *first >= self.ticket)
    }

    /// Lets younger runs ask for their locks.
    pub fn arrived(&self) {
        let mut table = self.locks.0.lock();
        if table.arriving.remove(&self.ticket).is_some() {
            table.first_arriving(&self.ticket.project).inspect(|(_, next)| next());
        }
    }

    /// Queues for `keys` too, and says where the run stands with each lock that it wants.
    pub fn request(&mut self, keys: &BTreeSet<TargetKey>) -> BTreeMap<TargetKey, Lock> {
        self.wanted.extend(keys.iter().cloned().map(Box::new));
        let mut table = self.locks.0.lock();
        let mut stand = |key: &TargetKey| {
            if !table.queues.contains_key(key) {
                table.observers.get(key).inspect(|wake| wake());
            }
            let queue = table.queues.entry(key.clone()).or_default();
            if queue.holder.as_ref() != Some(&self.ticket) {
                queue.waiters.insert(self.ticket.clone(), self.wake.clone());
            }
            if queue.holder.is_none() && queue.waiters.keys().next() == Some(&self.ticket) {
                queue.holder = queue.waiters.pop_first().map(|(ticket, _)| ticket);
                // An emptied map keeps its node.
                queue.waiters = std::mem::take(&mut queue.waiters).into_iter().collect();
            }
            // Naming the run just ahead keeps one change of holder from rewriting every waiter's status.
            let ahead =
                queue.waiters.range(..&self.ticket).next_back().map(|(ticket, _)| ticket).or(queue.holder.as_ref());
            let ahead = ahead.filter(|_| queue.holder.as_ref() != Some(&self.ticket));
            (key.clone(), ahead.map_or(Lock::Held, |ticket| Lock::Behind(ticket.name.clone())))
        };
        let all = BTreeMap::from_iter(self.wanted.iter().map(|key| stand(key)));
        for (key, lock) in &all {
            if *lock != Lock::Held {
                self.waiting
                    .entry(key.clone())
                    .or_insert_with(|| (Instant::now(), Share::of(&METRICS.lock_waiters, 1)));
            } else if let Some((since, _)) = self.waiting.remove(key) {
                METRICS.lock_seconds.observe(since.elapsed().as_secs_f64());
            }
        }
        all
    }

    /// Frees, or stops waiting for, all locks but `keys`.
    pub fn keep_only(&mut self, keys: &BTreeSet<TargetKey>) {
        let mut table = self.locks.0.lock();
        self.waiting.retain(|key, _| keys.contains(key));
        for key in self.wanted.extract_if(.., |key| !keys.contains(key)).map(|key| *key) {
            let Some(queue) = table.queues.get_mut(&key) else { continue };
            queue.holder.take_if(|holder| *holder == self.ticket);
            queue.waiters.remove(&self.ticket);
            let (first, behind) = (queue.waiters.values().next(), queue.waiters.range(&self.ticket..).next());
            first.into_iter().chain(behind.map(|(_, waiter)| waiter)).for_each(|waiter| waiter());
            if queue.holder.is_none() && queue.waiters.is_empty() {
                table.queues.remove(&key);
                table.observers.get(&key).inspect(|wake| wake());
            }
        }
    }
}

impl Drop for Claims {
    fn drop(&mut self) {
        self.arrived();
        self.keep_only(&BTreeSet::new());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    thread_local!(static WOKEN: std::cell::RefCell<Vec<u8>> = Default::default());

    fn web() -> BTreeSet<TargetKey> {
        [TargetKey {
            project: "p".into(),
            service: "web".into(),
            environment: "dev".into(),
            cluster: String::new(),
            namespace: "n".into(),
            host: String::new(),
        }]
        .into()
    }

    fn enter(locks: &Locks, rank: u8, held: BTreeSet<TargetKey>) -> Claims {
        let ticket = Ticket { project: "p".into(), rank: rank.to_string(), name: format!("run-{rank}") };
        locks.enter(ticket, held, Arc::new(move || WOKEN.with_borrow_mut(|woken| woken.push(rank))))
    }

    fn stand(claims: &mut Claims) -> Lock {
        claims.request(&web()).pop_first().unwrap().1
    }

    #[test]
    fn a_holder_keeps_its_lock_across_a_restart_and_then_the_oldest_waiter_gets_it() {
        let locks = Locks::default();
        let [mut old, mut young] = [1, 3].map(|rank| enter(&locks, rank, BTreeSet::new()));
        let mut holder = enter(&locks, 2, web());
        assert_eq!(stand(&mut young), Lock::Behind("run-2".into()));
        assert_eq!(stand(&mut old), Lock::Behind("run-2".into()));
        assert_eq!(stand(&mut holder), Lock::Held);
        drop(holder);
        assert!(WOKEN.take().contains(&1));
        assert_eq!(stand(&mut young), Lock::Behind("run-1".into()));
        assert_eq!(stand(&mut old), Lock::Held);
        drop((old, young));
        let table = locks.0.lock();
        assert!(table.queues.is_empty() && table.arriving.is_empty());
    }

    #[test]
    fn a_younger_run_lets_an_older_one_ask_first() {
        let locks = Locks::default();
        let [old, young] = [1, 2].map(|rank| enter(&locks, rank, BTreeSet::new()));
        assert!(old.is_first_to_arrive() && !young.is_first_to_arrive());
        old.arrived();
        assert!(young.is_first_to_arrive() && WOKEN.take() == [2]);
    }
}
