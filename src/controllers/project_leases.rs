//! Keeps two operators from serving one project, by a Lease in the project's namespace.
//!
//! Nobody renews such a Lease, so a project costs no writes while it has one operator. Another operator writes a
//! challenge into it, and takes the project only if the holder does not clear that in time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use k8s_openapi::api::coordination::v1::Lease;
use kube::Client;
use kube::runtime::watcher::Event;
use parking_lot::Mutex;
use rustix::process::{Pid, test_kill_process};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout};

use super::shard::Shard;
use crate::api::{Metadata, labels, names};
use crate::client::typed;
use crate::error::{ApiError, ApiResult};

pub(super) const NAME: &str = "reins-operator";
/// How long a holder has to answer a challenge.
const ANSWER_TIME: Duration = Duration::from_secs(15);
const CHALLENGE_PAUSE: Duration = Duration::from_secs(2);
const RELEASE_TIME: Duration = Duration::from_secs(2);

/// The same for all processes whose ids mean the same.
fn process_space() -> Option<String> {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(names::short_digest(format!("{boot} {}", std::fs::read_link("/proc/self/ns/pid").ok()?.display())))
}

/// An operator that starts again after a crash need not wait for the answer of a process that it can see is gone.
pub(super) fn has_exited(holder: &str) -> bool {
    let pid = process_space().and_then(|space| holder.strip_prefix(&format!("process/{space}/"))?.parse().ok());
    pid.and_then(Pid::from_raw).is_some_and(|pid| test_kill_process(pid) == Err(rustix::io::Errno::SRCH))
}

/// The namespace and the name of the Lease on which a holder's replicas elect their leader.
pub(super) fn election_of(holder: &str) -> Option<(&str, &str)> {
    holder.strip_prefix("election/")?.split_once('/')
}

#[derive(Default)]
struct Table {
    held: BTreeSet<String>,
    wanted: BTreeSet<String>,
    /// Those that are held without a Lease, since the namespace was not there or was going.
    unclaimed: BTreeSet<String>,
}

pub struct ProjectLeases {
    /// Replicas that elect a leader share it, so a new leader has all projects at once.
    identity: String,
    /// Its own, so that no flood of other calls delays an answer.
    client: Client,
    table: Mutex<Table>,
    asked: Notify,
}

/// What is known of one project's Lease.
#[derive(Default)]
struct Claim {
    lease: Option<Lease>,
    /// When to look at it again, though it has not changed.
    due: Option<Instant>,
    /// Since when another's Lease has had a challenge that nobody has answered.
    challenged: Option<Instant>,
    is_refused: bool,
    /// Whether the log has said that another holds it.
    is_announced: bool,
}

pub struct LeaseKeeper {
    projects: Arc<ProjectLeases>,
    shard: Arc<Shard>,
    events: BoxStream<'static, Event<Lease>>,
    claims: BTreeMap<String, Claim>,
    /// How many watches have yet to end their first list.
    unlisted: usize,
}

impl ProjectLeases {
    pub fn new(client: Client, election: Option<&(String, String)>) -> Self {
        let identity = match election {
            Some((namespace, name)) => format!("election/{namespace}/{name}"),
            None => {
                let space = process_space().unwrap_or_else(|| names::short_digest(jiff::Timestamp::now().to_string()));
                format!("process/{space}/{}", std::process::id())
            }
        };
        Self { identity, client, table: Mutex::default(), asked: Notify::new() }
    }

    /// `is_project` says that one of Reins's own resources is there, and so has the namespace claimed.
    pub fn holds(&self, namespace: &str, is_project: bool) -> bool {
        let mut table = self.table.lock();
        let holds = table.held.contains(namespace);
        let lacks_lease = !holds || table.unclaimed.contains(namespace);
        if lacks_lease && is_project && table.wanted.insert(namespace.to_owned()) {
            self.asked.notify_one();
        }
        holds
    }

    async fn write(
        &self,
        namespace: &str,
        known: Option<&Lease>,
        holder: Option<&str>,
        is_challenge: bool,
    ) -> ApiResult<Lease> {
        let mut lease = known.cloned().unwrap_or_default();
        lease.metadata.name = Some(NAME.to_owned());
        lease.spec.get_or_insert_default().holder_identity = holder.map(str::to_owned);
        let annotations = lease.metadata.annotations.get_or_insert_default();
        annotations.remove(labels::CHALLENGER);
        annotations.extend(is_challenge.then(|| (labels::CHALLENGER.to_owned(), self.identity.clone())));
        let leases = typed::api::<Lease>(&self.client, namespace);
        Ok(match known {
            Some(_) => leases.replace(NAME, &typed::post_params(), &lease).await?,
            None => leases.create(&typed::post_params(), &lease).await?,
        })
    }
}

pub(super) fn holder(lease: Option<&Lease>) -> Option<&str> {
    lease?.spec.as_ref()?.holder_identity.as_deref()
}

impl LeaseKeeper {
    /// An empty namespace is all of them.
    pub async fn start(projects: Arc<ProjectLeases>, shard: Arc<Shard>, namespaces: &[String]) -> Self {
        let mut watches = Vec::new();
        for namespace in namespaces {
            watches.push(typed::watch(typed::api(&projects.client, namespace), typed::named(NAME), None));
            projects.holds(namespace, !namespace.is_empty());
        }
        let (unlisted, events) = (watches.len(), futures::stream::select_all(watches).boxed());
        let mut keeper = Self { projects, shard, events, claims: BTreeMap::new(), unlisted };
        while keeper.unlisted > 0
            && let Some(event) = keeper.events.next().await
        {
            keeper.note(event);
        }
        keeper.settle().await;
        keeper
    }

    /// Returns when a project is lost.
    pub async fn keep(&mut self) {
        loop {
            let due = self.claims.values().filter_map(|claim| claim.due).min();
            tokio::select! {
                Some(event) = self.events.next() => self.note(event),
                () = self.projects.asked.notified() => {}
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
            }
            let (has_gained, has_lost) = self.settle().await;
            if has_lost {
                return;
            } else if has_gained {
                self.shard.gains.send_replace(());
            }
        }
    }

    fn note(&mut self, event: Event<Lease>) {
        match event {
            Event::Init => {}
            Event::InitDone => self.unlisted = self.unlisted.saturating_sub(1),
            Event::Apply(lease) | Event::InitApply(lease) => {
                let claim = self.claims.entry(lease.namespace().to_owned()).or_default();
                let version = |lease: &Lease| lease.resource_version().parse::<u64>().ok();
                // The watch may be behind our own writes.
                if version(&lease) > claim.lease.as_ref().and_then(version) {
                    claim.lease = Some(lease);
                }
            }
            Event::Delete(lease) => self.claims.entry(lease.namespace().to_owned()).or_default().lease = None,
        }
    }

    /// Says whether projects were gained, and whether any was lost.
    pub async fn settle(&mut self) -> (bool, bool) {
        let (projects, mut outcome) = (self.projects.clone(), (false, false));
        for namespace in projects.table.lock().wanted.iter() {
            self.claims.entry(namespace.clone()).or_default();
        }
        let mut gone = Vec::new();
        for (namespace, claim) in &mut self.claims {
            let is_ours = self.shard.is_own(namespace);
            match claim.advance(&projects, namespace, is_ours).await {
                // The namespace is going, or has gone.
                Err(ApiError { code: 403 | 404, .. }) if claim.lease.is_none() => claim.is_refused = true,
                Err(_) => {
                    claim.lease =
                        typed::api(&projects.client, namespace).get_opt(NAME).await.unwrap_or(claim.lease.take());
                    claim.due = Some(Instant::now() + CHALLENGE_PAUSE / 10);
                }
                Ok(()) => {}
            }
            let (mut table, holder) = (projects.table.lock(), holder(claim.lease.as_ref()));
            if claim.is_refused && holder.is_none() {
                table.unclaimed.insert(namespace.clone());
            } else {
                table.unclaimed.remove(namespace);
            }
            // The runs in a namespace that is being deleted must still be rolled back.
            if holder == Some(&projects.identity) || claim.is_refused {
                outcome.0 |= table.held.insert(namespace.clone());
                table.wanted.remove(namespace);
            } else if holder.is_some() || !is_ours {
                outcome.1 |= table.held.remove(namespace);
            }
            gone.extend((claim.lease.is_none() && claim.due.is_none()).then(|| namespace.clone()));
        }
        self.claims.retain(|namespace, _| !gone.contains(namespace));
        outcome
    }

    /// Lets another operator take over at once. An election's Leases stay with its next leader.
    pub async fn release(&mut self) {
        let projects = &self.projects;
        let own = self.claims.iter().filter(|(_, claim)| holder(claim.lease.as_ref()) == Some(&projects.identity));
        let all = own.map(|(namespace, claim)| projects.write(namespace, claim.lease.as_ref(), None, false));
        timeout(RELEASE_TIME, futures::future::join_all(all)).await.ok();
    }
}

impl Claim {
    /// `is_ours` says that the namespace is in this operator's shard.
    async fn advance(&mut self, projects: &ProjectLeases, namespace: &str, is_ours: bool) -> ApiResult<()> {
        if self.due.is_some_and(|due| Instant::now() < due) {
            return Ok(());
        }
        let (known, me) = (self.lease.as_ref(), Some(projects.identity.as_str()));
        let is_challenged = known.is_some_and(|lease| lease.annotation(labels::CHALLENGER).is_some());
        let is_wanted = {
            let table = projects.table.lock();
            is_ours && (table.wanted.contains(namespace) || table.held.contains(namespace))
        };
        self.challenged = self.challenged.filter(|_| is_challenged);
        self.due = None;
        let (next, is_challenge) = match holder(known) {
            own if own == me && (is_challenged || !is_ours) => (me.filter(|_| is_ours), false),
            own if own == me || !is_wanted => return Ok(()),
            Some(other) if !has_exited(other) && self.challenged.is_none_or(|since| since.elapsed() < ANSWER_TIME) => {
                if !std::mem::replace(&mut self.is_announced, true) {
                    tracing::info!(namespace, holder = other, "standing by");
                }
                self.challenged.get_or_insert_with(Instant::now);
                self.due = Some(Instant::now() + CHALLENGE_PAUSE);
                if is_challenged {
                    return Ok(());
                }
                (Some(other), true)
            }
            _ => (me, false),
        };
        self.lease = Some(projects.write(namespace, known, next, is_challenge).await?);
        Ok(())
    }
}
