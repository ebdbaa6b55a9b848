//! Leader election on a Lease. No clock of another machine is trusted: a lease has ended when it is long unchanged.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::Api;
use kube::runtime::watcher;
use kube::runtime::watcher::Event;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use super::backoff::Backoff;
use super::{Fence, typed};
use crate::api::names;
use crate::error::{ApiError, ApiResult};

const LEASE_SECONDS: i32 = 15;
/// How long after a renewal was sent its holder may act. The rest of the lease is for calls in flight.
const ACTING_TIME: Duration = Duration::from_secs(10);
const RENEWAL_PAUSE: Duration = Duration::from_secs(2);
/// A renewal that takes longer is tried again.
const CALL_TIME: Duration = Duration::from_secs(4);

pub struct Election {
    /// On a client of its own, so that no flood of other calls delays a renewal.
    leases: Api<Lease>,
    name: String,
    identity: String,
    fence: Fence,
    /// As we have last written it.
    held: Option<Lease>,
}

fn holder(lease: &Lease) -> &str {
    lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_deref()).unwrap_or_default()
}

impl Election {
    pub fn new(leases: Api<Lease>, name: &str, fence: Fence) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_default();
        let own = names::short_digest(format!("{} {}", std::process::id(), jiff::Timestamp::now()));
        fence.move_to(Instant::now());
        Self { leases, name: name.to_owned(), identity: format!("{host}_{own}"), fence, held: None }
    }

    /// Writes us in as the holder, unless the Lease has changed since `known`.
    async fn write(&mut self, known: Option<Lease>) -> ApiResult<()> {
        let (sent, time, exists) = (Instant::now(), Some(MicroTime(Timestamp::now())), known.is_some());
        let mut lease = known.unwrap_or_default();
        lease.metadata.name = Some(self.name.clone());
        let spec = lease.spec.get_or_insert_default();
        if spec.holder_identity.replace(self.identity.clone()).as_ref() != Some(&self.identity) {
            spec.acquire_time.clone_from(&time);
            spec.lease_transitions = Some(spec.lease_transitions.unwrap_or(0).saturating_add(exists.into()));
        }
        spec.lease_duration_seconds = Some(LEASE_SECONDS);
        spec.renew_time = time;
        let reply = match exists {
            true => self.leases.replace(&self.name, &typed::post_params(), &lease).await,
            false => self.leases.create(&typed::post_params(), &lease).await,
        };
        self.held = Some(reply?);
        self.fence.move_to(sent + ACTING_TIME);
        Ok(())
    }

    pub async fn check(&self) -> ApiResult<()> {
        typed::found(self.leases.get(&self.name).await).map(drop)
    }

    /// Returns once this process is the leader.
    pub async fn win(&mut self) -> ApiResult<()> {
        let (leases, config) = (self.leases.clone(), typed::named(&self.name));
        let start = || watcher(leases.clone(), config.clone()).map_err(ApiError::from).boxed();
        let (mut watch, mut lease, mut free_at, mut backoff) = (start(), None::<Lease>, None, Backoff::default());
        loop {
            let event = tokio::select! {
                event = watch.next() => event,
                () = sleep_until(free_at.unwrap_or_else(Instant::now)), if free_at.is_some() => {
                    match self.write(lease.clone()).await {
                        Ok(()) => return Ok(()),
                        // The watch has missed something, so it may be dead.
                        Err(ApiError { code, .. }) if code == 409 || code == 404 && lease.is_some() => {
                            backoff.pause().await;
                            watch = start();
                            lease = None;
                            free_at = None;
                        }
                        Err(error) if error.is_transient() => free_at = Some(Instant::now() + RENEWAL_PAUSE),
                        Err(error) => return Err(error),
                    }
                    continue;
                }
            };
            match event {
                Some(Ok(Event::Apply(seen) | Event::InitApply(seen))) if lease.as_ref() != Some(&seen) => {
                    let owner = holder(&seen);
                    if lease.as_ref().is_none_or(|known| holder(known) != owner) {
                        tracing::info!(lease = self.name, holder = owner, "standing by");
                    }
                    let seconds =
                        seen.spec.as_ref().and_then(|spec| spec.lease_duration_seconds).unwrap_or(0).clamp(0, 3600)
                            as u64;
                    let is_free = owner.is_empty() || owner == self.identity;
                    free_at = Some(Instant::now() + Duration::from_secs(if is_free { 0 } else { seconds }));
                    lease = Some(seen);
                }
                // Its holder may go on until its time is up.
                Some(Ok(Event::Delete(_))) => lease = None,
                Some(Ok(Event::InitDone)) => drop(free_at.get_or_insert_with(Instant::now)),
                Some(Err(error @ ApiError { code: 403, .. })) => return Err(error),
                Some(Err(_)) | None => backoff.pause().await,
                Some(Ok(_)) => {}
            }
        }
    }

    /// Whether it is still ours.
    async fn renew(&mut self) -> ApiResult<bool> {
        // After a write whose reply was lost, the version that we know is stale.
        let known = match self.held.take() {
            Some(held) => Some(held),
            None => self.leases.get_opt(&self.name).await?,
        };
        if known.as_ref().is_some_and(|lease| holder(lease) != self.identity) {
            return Ok(false);
        }
        self.write(known).await.map(|()| true)
    }

    /// Returns when this process must stop acting.
    pub async fn hold(&mut self) {
        loop {
            let (end, pause) = (self.fence.end(), if self.held.is_some() { RENEWAL_PAUSE } else { RENEWAL_PAUSE / 8 });
            let renewal = async {
                sleep(pause).await;
                timeout(CALL_TIME, self.renew()).await
            };
            match timeout_at(end, renewal).await {
                Err(_) | Ok(Ok(Ok(false))) => return self.fence.move_to(Instant::now()),
                // This process may have been frozen meanwhile.
                _ if Instant::now() >= end => return self.fence.move_to(Instant::now()),
                Ok(Ok(Err(error))) => tracing::warn!(%error, "the lease was not renewed; trying again"),
                Ok(_) => {}
            }
        }
    }

    /// Lets a standby take over at once.
    pub async fn resign(&mut self) {
        self.fence.move_to(Instant::now());
        let release = async {
            let mut lease = self.leases.get_opt(&self.name).await.ok()??;
            lease.spec.as_mut()?.holder_identity.take_if(|holder| *holder == self.identity)?;
            self.leases.replace(&self.name, &typed::post_params(), &lease).await.ok()
        };
        timeout(CALL_TIME, release).await.ok();
    }
}
