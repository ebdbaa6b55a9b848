//! Tells from the Leases whether an operator serves a project. Without one, no status there is up to date.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use kube::Client;
use tokio::time::{Instant, sleep};

use super::project_leases::{self, election_of, has_exited, holder};
use crate::client::typed;
use crate::error::ApiResult;

const AT_ONCE: usize = 8;
/// A renewal as near as this to the reader's clock needs no second look.
const RECENT: SignedDuration = SignedDuration::from_secs(15);
/// More than two renewals take.
const RENEWAL_TIME: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(500);

async fn read(client: &Client, namespace: &str, name: &str) -> ApiResult<Option<Lease>> {
    typed::found(typed::api(client, namespace).get(name).await)
}

/// The reader's clock may be wrong, so a Lease that looks old is given time to change.
async fn has_leader(client: &Client, namespace: &str, name: &str) -> ApiResult<bool> {
    let (end, mut first) = (Instant::now() + RENEWAL_TIME, None);
    while Instant::now() < end {
        let lease = read(client, namespace, name).await?;
        let is_held = holder(lease.as_ref()).is_some_and(|holder| !holder.is_empty());
        let renewal = lease.and_then(|lease| Some(lease.spec?.renew_time?.0));
        let is_recent = renewal.is_some_and(|time| time.duration_until(Timestamp::now()).abs() < RECENT);
        if is_held && (is_recent || *first.get_or_insert(renewal) != renewal) {
            return Ok(true);
        }
        sleep(PAUSE).await;
    }
    Ok(false)
}

/// Those of the `projects` that are known to have no operator. One whose Leases cannot be read is not among them.
pub async fn unserved_projects(client: &Client, projects: BTreeSet<String>) -> BTreeSet<String> {
    let reads = projects.into_iter().map(async |project| (read(client, &project, project_leases::NAME).await, project));
    let leases: Vec<_> = stream::iter(reads).buffer_unordered(AT_ONCE).collect().await;
    let mut by_holder = BTreeMap::<Option<String>, Vec<String>>::new();
    for (lease, project) in leases {
        if let Ok(lease) = lease {
            by_holder.entry(holder(lease.as_ref()).map(str::to_owned)).or_default().push(project);
        }
    }
    let mut unserved = BTreeSet::new();
    for (holder, projects) in by_holder {
        let is_gone = match holder.as_deref().and_then(election_of) {
            Some((namespace, name)) => has_leader(client, namespace, name).await == Ok(false),
            None => holder.as_deref().is_none_or(has_exited),
        };
        if is_gone {
            unserved.extend(projects);
        }
    }
    unserved
}
