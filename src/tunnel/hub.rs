//! The Delegates that this operator serves, with their connections.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hyper::client::conn::http2::SendRequest;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Hello;
use crate::api::{self, DelegateSpec, Reason, names};
use crate::client::Waker;
use crate::error::{Failure, Result, Source};

/// How many pods of one Delegate may be connected.
pub const MAX_INSTANCES: usize = 20;
/// `sha256sum` of a token's file includes its line break.
const LINE_ENDS: [&str; 3] = ["", "\n", "\r\n"];

/// How long after a Delegate has gone, or was missed, a failed call is put down to that.
pub(super) const JUST_NOW: Duration = Duration::from_secs(2);

pub type Sender = SendRequest<String>;

/// The Delegates through which a Connector is reached.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Selector {
    pub project: String,
    pub tags: Vec<String>,
    /// If the calls are for the Delegates' own cluster, that cluster.
    pub cluster: Option<String>,
}

struct Link {
    hello: Hello,
    /// Those by which its token may be listed.
    digests: [String; 3],
    sender: Sender,
    closed: CancellationToken,
    _closes: DropGuard,
}

struct Known {
    uid: String,
    spec: DelegateSpec,
    /// Set by the first pod that offers one, and kept from then on.
    cluster: String,
    links: Vec<Link>,
    /// When a connection last ended.
    lost_at: Option<Instant>,
    wake: Waker,
}

/// By project, and then by name.
type Table = BTreeMap<String, BTreeMap<String, Known>>;

#[derive(Default)]
pub struct Hub {
    table: watch::Sender<Table>,
}

/// The Delegate may connect for as long as this lasts.
pub struct Registration {
    hub: Arc<Hub>,
    key: [String; 3],
}

/// A pod's request to connect.
pub struct Applicant {
    pub project: String,
    pub name: String,
    pub hello: Hello,
    digests: [String; 3],
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("this operator is a standby, or serves no Delegate in that project")]
    NotServed,
    #[error("the project has no such Delegate, or its spec.tokenDigests does not list this token")]
    Token,
    #[error("this Delegate belongs to another cluster; give each cluster its own, or delete it and create it again")]
    OtherCluster,
    #[error("this Delegate is at the limit of {MAX_INSTANCES} pods; run fewer")]
    Full,
}

impl Applicant {
    pub fn new(project: &str, name: &str, token: &str, hello: Hello) -> Self {
        let digests =
            LINE_ENDS.map(|end| if token.is_empty() { String::new() } else { names::digest(format!("{token}{end}")) });
        Self { project: project.to_owned(), name: name.to_owned(), hello, digests }
    }
}

fn lists(spec: &DelegateSpec, digests: &[String]) -> bool {
    spec.token_digests.iter().any(|listed| digests.iter().any(|digest| listed.eq_ignore_ascii_case(digest)))
}

fn admits(table: &Table, applicant: &Applicant) -> Result<(), Refusal> {
    let known = table.get(&applicant.project).ok_or(Refusal::NotServed)?.get(&applicant.name);
    let known = known.filter(|known| lists(&known.spec, &applicant.digests)).ok_or(Refusal::Token)?;
    let offered = &applicant.hello.cluster;
    if !offered.is_empty() && !known.cluster.is_empty() && *offered != known.cluster {
        return Err(Refusal::OtherCluster);
    }
    if known.links.len() < MAX_INSTANCES { Ok(()) } else { Err(Refusal::Full) }
}

fn matching<'a>(table: &'a Table, selector: &'a Selector) -> impl Iterator<Item = (&'a String, &'a Known)> {
    let all = table.get(&selector.project).into_iter().flatten();
    all.filter(|(name, known)| selector.tags.iter().all(|tag| tag == *name || known.spec.tags.contains(tag)))
}

impl Hub {
    fn edit<T>(&self, project: &str, name: &str, edit: impl FnOnce(&mut Known) -> T) -> Option<T> {
        let mut result = None;
        self.table.send_modify(|table| result = table.get_mut(project).and_then(|all| all.get_mut(name)).map(edit));
        result
    }

    /// `cluster` is the one in its status. `wake` is called when a pod comes or goes.
    pub fn register(self: &Arc<Self>, key: [&str; 3], cluster: &str, wake: Waker) -> Registration {
        let key = key.map(str::to_owned);
        let [project, name, uid] = key.clone();
        let known = Known {
            uid,
            spec: DelegateSpec::default(),
            cluster: cluster.to_owned(),
            links: Vec::new(),
            lost_at: None,
            wake,
        };
        self.table.send_modify(|table| drop(table.entry(project).or_default().insert(name, known)));
        Registration { hub: self.clone(), key }
    }

    pub fn check(&self, applicant: &Applicant) -> Result<(), Refusal> {
        admits(&self.table.borrow(), applicant)
    }

    /// Offers the connection to calls until `work` ends, or its token is revoked.
    pub async fn hold(&self, applicant: &Applicant, sender: Sender, work: impl Future) {
        let (Applicant { project, name, hello, digests }, closed) = (applicant, CancellationToken::new());
        let _closes = closed.clone().drop_guard();
        let link = Link { hello: hello.clone(), digests: digests.clone(), sender, closed: closed.clone(), _closes };
        self.table.send_modify(|table| {
            // The token may have been revoked since the handshake.
            if admits(table, applicant).is_ok()
                && let Some(known) = table.get_mut(project).and_then(|all| all.get_mut(name))
            {
                if known.cluster.is_empty() {
                    known.cluster.clone_from(&hello.cluster);
                }
                known.links.push(link);
                (known.wake)();
            }
        });
        closed.run_until_cancelled(work).await;
        closed.cancel();
        self.edit(project, name, |known| {
            known.links.retain(|link| !link.closed.is_cancelled());
            known.lost_at = Some(Instant::now());
            (known.wake)();
        });
    }

    /// The connections that may carry the selector's calls, each with its Delegate's name. There is at least one.
    pub(super) fn senders(&self, selector: &Selector) -> Result<Vec<(String, Sender)>> {
        let table = self.table.borrow();
        let links =
            matching(&table, selector).flat_map(|(name, known)| known.links.iter().map(move |link| (name, link)));
        let fitting = links.filter(|(_, link)| {
            !link.sender.is_closed() && selector.cluster.as_ref().is_none_or(|own| *own == link.hello.cluster)
        });
        let senders = Vec::from_iter(fitting.map(|(name, link)| (name.clone(), link.sender.clone())));
        if senders.is_empty() { Err(absent(&table, selector)) } else { Ok(senders) }
    }

    /// `failure` is what the `asked` Delegates say. One that was away may have another list, or another network.
    pub(super) fn unless_one_is_away(&self, selector: &Selector, asked: &[String], mut failure: Failure) -> Failure {
        let table = self.table.borrow();
        // One that runs in no cluster is never asked for a cluster's calls.
        let was_away = |(name, known): &(&String, &Known)| {
            let fits = selector.cluster.as_ref().is_none_or(|own| *own == known.cluster);
            fits && !asked.contains(name) || known.links.iter().all(|link| link.sender.is_closed())
        };
        let away = Vec::from_iter(matching(&table, selector).filter(was_away).map(|(name, _)| name));
        if away.is_empty() {
            return failure;
        }
        failure.cause.message += &format!("; {selector} also matches {}, which is not connected", api::list(away));
        Failure::new(Reason::Connectivity, failure.cause.message).caused_by(Source::NoDelegate).transient()
    }

    /// The failure of a call that broke just as one of the selector's Delegates went.
    pub(super) fn loss(&self, selector: &Selector) -> Option<Failure> {
        let table = self.table.borrow();
        let (name, _) = matching(&table, selector).find(|(_, known)| {
            known.lost_at.is_some_and(|time| time.elapsed() < JUST_NOW)
                || known.links.iter().any(|link| link.sender.is_closed())
        })?;
        let message = format!("Delegate {name}, of {selector}, went while the call was under way");
        Some(Failure::new(Reason::Connectivity, message).caused_by(Source::NoDelegate).transient())
    }

    /// The cluster that the selector's Delegates run in. It counts those that are away too, or else an outage could
    /// send a deployment to another cluster.
    pub(super) fn cluster(&self, selector: &Selector) -> Result<String> {
        let table = self.table.borrow();
        let offering = Vec::from_iter(matching(&table, selector).filter(|(_, known)| !known.cluster.is_empty()));
        let clusters = BTreeSet::from_iter(offering.iter().map(|(_, known)| &known.cluster));
        if clusters.len() > 1 {
            let names = api::list(offering.iter().map(|(name, _)| *name));
            let message = format!(
                "{selector} picks Delegates in different clusters ({names}); add a tag that only one cluster's have"
            );
            return Err(Failure::invalid(message));
        }
        clusters.first().map(|cluster| (*cluster).clone()).ok_or_else(|| absent(&table, selector))
    }

    pub(super) fn changes(&self) -> watch::Receiver<impl Sized + use<>> {
        self.table.subscribe()
    }
}

fn absent(table: &Table, selector: &Selector) -> Failure {
    let names = |keep: fn(&Known) -> bool| {
        let kept = Vec::from_iter(matching(table, selector).filter(|(_, known)| keep(known)).map(|(name, _)| name));
        (!kept.is_empty()).then(|| api::list(kept))
    };
    let is_without_cluster = |known: &Known| known.links.iter().any(|link| link.hello.cluster.is_empty());
    let message = match (names(|_| true), names(is_without_cluster)) {
        (None, _) => format!("no Delegate of this project matches {selector}; create one, or correct the tags"),
        (_, Some(names)) => format!(
            "no Delegate that matches {selector} offers its own cluster; start {names} with --own-cluster, which the chart's cluster.namespaces sets"
        ),
        (Some(names), None) => format!("no Delegate that matches {selector} is connected; check the pods of {names}"),
    };
    Failure::new(Reason::Connectivity, message).caused_by(Source::NoDelegate).transient()
}

impl std::fmt::Display for Selector {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "the delegateSelector [{}]", self.tags.join(", "))
    }
}

impl Registration {
    /// Closes the connections whose token is no longer listed. Returns the Delegate's cluster, and the pods that remain.
    pub fn update(&self, spec: DelegateSpec) -> (String, Vec<Hello>) {
        let update = |known: &mut Known| {
            known.links.retain(|link| lists(&spec, &link.digests));
            known.spec = spec;
            (known.cluster.clone(), known.links.iter().map(|link| link.hello.clone()).collect())
        };
        self.hub.edit(&self.key[0], &self.key[1], update).unwrap_or_default()
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let [project, name, uid] = &self.key;
        self.hub.table.send_modify(|table| {
            let Some(all) = table.get_mut(project) else { return };
            all.retain(|other, known| other != name || known.uid != *uid);
            if all.is_empty() {
                table.remove(project);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn register(hub: &Arc<Hub>, [project, name, cluster]: [&str; 3], tags: &[&str], digest: String) -> Registration {
        let registration = hub.register([project, name, name], cluster, Arc::new(|| ()));
        let tags = tags.iter().map(ToString::to_string).collect();
        registration.update(DelegateSpec { tags, token_digests: vec![digest], ..DelegateSpec::default() });
        registration
    }

    fn applicant(project: &str, name: &str, token: &str, cluster: &str) -> Applicant {
        Applicant::new(project, name, token, Hello { cluster: cluster.to_owned(), ..Hello::default() })
    }

    #[test]
    fn a_token_opens_one_delegate_of_one_project_however_its_digest_was_made() {
        let hub = Arc::default();
        let _other = register(&hub, ["billing", "eu", ""], &[], names::digest("other"));
        for digest in [names::digest("t"), names::digest("t\n"), names::digest("t\r\n").to_uppercase()] {
            let registration = register(&hub, ["shop", "eu", "one"], &[], digest.clone());
            assert_eq!(hub.check(&applicant("shop", "eu", "t", "one")), Ok(()));
            assert_eq!(hub.check(&applicant("shop", "eu", "t", "two")), Err(Refusal::OtherCluster));
            for [project, name, token] in [["shop", "us", "t"], ["billing", "eu", "t"], ["shop", "eu", &digest]] {
                assert_eq!(hub.check(&applicant(project, name, token, "")), Err(Refusal::Token));
            }
            drop(registration);
            assert_eq!(hub.check(&applicant("shop", "eu", "t", "")), Err(Refusal::NotServed));
        }
        let _empty = register(&hub, ["shop", "eu", ""], &[], names::digest(""));
        assert_eq!(hub.check(&applicant("shop", "eu", "", "")), Err(Refusal::Token));
    }

    #[test]
    fn a_selector_needs_all_its_tags_and_one_cluster() {
        let hub = Arc::default();
        let _all = [
            register(&hub, ["shop", "a", "one"], &["prod", "eu"], String::new()),
            register(&hub, ["shop", "b", "two"], &["prod", "us"], String::new()),
            register(&hub, ["billing", "c", "three"], &["prod", "eu"], String::new()),
        ];
        let cluster = |tags: &[&str]| {
            let tags = tags.iter().map(ToString::to_string).collect();
            hub.cluster(&Selector { project: "shop".into(), tags, cluster: None })
                .map_err(|failure| failure.cause.message)
        };
        assert_eq!([cluster(&["prod", "eu"]), cluster(&["b"])], [Ok("one".into()), Ok("two".into())]);
        assert!(cluster(&["prod"]).unwrap_err().contains("different clusters (a, b)"));
        assert!(cluster(&["eu", "us"]).unwrap_err().contains("matches the delegateSelector [eu, us]"));
    }
}
