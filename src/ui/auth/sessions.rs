//! Sessions. Each is a Lease, so that all replicas see a sign-out at once, and only one spends a refresh token.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::Api;
use kube::api::{DeleteParams, ObjectMeta};
use openidconnect::CsrfToken;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout};

use super::oidc::{Failure, Grant, Provider, SignedIn};
use super::seal::Sealer;
use crate::api::{Metadata, Person, Time, labels, names};
use crate::client::typed;
use crate::error::{ApiError, ApiResult};
use crate::ui::memo::in_time;

const FORMAT: u32 = 1;
/// How long pages are shown past a recheck while the provider or the API server fails.
const GRACE: SignedDuration = SignedDuration::from_mins(2);
/// After this, the replica that began a recheck counts as dead.
const RECHECK_TIME: SignedDuration = SignedDuration::from_secs(60);
const RETRY_PAUSE: SignedDuration = SignedDuration::from_secs(5);
/// How long a request waits for a recheck.
const PATIENCE: SignedDuration = SignedDuration::from_secs(5);
/// How long one waits that has nothing to fall back on.
const WHOLE_TIME: Duration = Duration::from_secs(12);
const READ_TIME: Duration = Duration::from_secs(3);
const POLL_PAUSE: Duration = Duration::from_millis(100);
const SWEEP_PAUSE: Duration = Duration::from_secs(600);
const WRITE_ATTEMPTS: usize = 5;
/// A further sign-in ends the person's oldest.
const MAX_SESSIONS: usize = 20;

pub enum Denial {
    SignedOut,
    /// The session may go on, once this trouble is over.
    Unconfirmed(String),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Session {
    format: u32,
    person: Person,
    grant: Grant,
    end: Timestamp,
    /// When the provider last confirmed the person.
    confirmed: Timestamp,
    recheck: Option<Recheck>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Recheck {
    Begun(Timestamp),
    Failed(Timestamp, String),
}

#[derive(Debug, PartialEq)]
enum Next {
    Serve,
    /// The recheck is nearly due, so it is made behind the page.
    ServeAndRecheck,
    End,
    Recheck,
    /// For the recheck that is under way.
    Wait,
    /// Serve if the grace has not run out.
    Tolerate(String),
}

impl Session {
    fn next(&self, interval: SignedDuration, now: Timestamp) -> Next {
        let is_within = |time: Timestamp, length: SignedDuration| now < Time::after(time, length);
        match &self.recheck {
            _ if now >= self.end => Next::End,
            _ if is_within(self.confirmed, interval * 4 / 5) => Next::Serve,
            None if is_within(self.confirmed, interval) => Next::ServeAndRecheck,
            _ if is_within(self.confirmed, interval) => Next::Serve,
            Some(Recheck::Begun(time)) if is_within(*time, PATIENCE) => Next::Wait,
            Some(Recheck::Begun(time)) if is_within(*time, RECHECK_TIME) => {
                Next::Tolerate("the provider does not answer".to_owned())
            }
            Some(Recheck::Failed(time, why)) if is_within(*time, RETRY_PAUSE) => Next::Tolerate(why.clone()),
            _ => Next::Recheck,
        }
    }

    fn is_in_grace(&self, interval: SignedDuration, now: Timestamp) -> bool {
        now < self.end.min(Time::after(self.confirmed, interval + GRACE))
    }
}

pub struct Sessions {
    pub provider: Provider,
    leases: Api<Lease>,
    sealer: Sealer,
    lifetime: SignedDuration,
    interval: SignedDuration,
    /// By ID, for an outage of the API server.
    last_seen: Mutex<HashMap<String, Session>>,
}

/// The ID is a secret, so the name is only its digest.
fn lease_name(id: &str) -> String {
    format!("reins-session-{:.32}", names::digest(id))
}

/// With the ID in its key, a Lease's tokens cannot be read without the person's cookie.
fn purpose(id: &str) -> String {
    format!("session {id}")
}

fn open(sealer: &Sealer, id: &str, lease: &Lease) -> Option<Session> {
    sealer.open::<Session>(&purpose(id), lease.annotation(labels::SESSION)?).filter(|own| own.format == FORMAT)
}

fn end_of(lease: &Lease) -> Timestamp {
    let seconds = lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds).unwrap_or_default();
    Time::after(lease.created(), SignedDuration::from_secs(seconds.into()))
}

impl Sessions {
    pub fn start(
        provider: Provider,
        leases: Api<Lease>,
        sealer: Sealer,
        lifetime: SignedDuration,
        interval: SignedDuration,
    ) -> Arc<Self> {
        let sessions = Arc::new(Self { provider, leases, sealer, lifetime, interval, last_seen: Mutex::default() });
        tokio::spawn(sessions.clone().sweep());
        sessions
    }

    fn sealed(&self, id: &str, mut lease: Lease, session: &Session) -> ApiResult<Lease> {
        let text = self.sealer.seal(&purpose(id), session).ok_or(ApiError::new(500, "there are no random numbers"))?;
        lease.metadata.annotations.get_or_insert_default().insert(labels::SESSION.to_owned(), text);
        let spec = lease.spec.get_or_insert_default();
        spec.holder_identity = Some(session.person.user.clone());
        spec.renew_time = Some(MicroTime(session.confirmed));
        Ok(lease)
    }

    /// Gives the new session's ID, and when it ends.
    pub async fn create(&self, SignedIn { person, grant, end }: SignedIn) -> ApiResult<(String, Timestamp)> {
        let (id, now) = (CsrfToken::new_random_len(32).into_secret(), Timestamp::now());
        let (end, owner) = (end.unwrap_or(Timestamp::MAX).min(Time::after(now, self.lifetime)), &person.user);
        let owner = format!("{:.32}", names::digest(owner));
        let mut earlier = typed::list(&self.leases, &format!("{}={owner}", labels::SESSION_OF), Some).await?;
        earlier.sort_by_key(|lease| std::cmp::Reverse(lease.created()));
        for lease in earlier.iter().skip(MAX_SESSIONS - 1) {
            self.delete(lease.name()).await?;
        }
        let labels = Some([(labels::SESSION_OF.to_owned(), owner)].into());
        let seconds = i32::try_from(end.duration_since(now).as_secs().max(0) + 1).ok();
        let lease = Lease {
            metadata: ObjectMeta { name: Some(lease_name(&id)), labels, ..ObjectMeta::default() },
            spec: Some(LeaseSpec { lease_duration_seconds: seconds, ..LeaseSpec::default() }),
        };
        let session = Session { format: FORMAT, person, grant, end, confirmed: now, recheck: None };
        self.leases.create(&typed::post_params(), &self.sealed(&id, lease, &session)?).await?;
        Ok((id, end))
    }

    async fn delete(&self, name: &str) -> ApiResult<()> {
        in_time(async { typed::found(self.leases.delete(name, &DeleteParams::default()).await).map(drop) }).await
    }

    pub async fn end(&self, id: &str) -> ApiResult<()> {
        self.last_seen.lock().remove(id);
        self.delete(&lease_name(id)).await
    }

    async fn load(&self, id: &str, time: Duration) -> ApiResult<Option<(Lease, Session)>> {
        let reply = timeout(time, self.leases.get(&lease_name(id))).await;
        let lease = typed::found(reply.map_err(|_| ApiError::new(0, "it does not answer"))?)?;
        let found = lease.and_then(|lease| Some((open(&self.sealer, id, &lease)?, lease)));
        match &found {
            Some((session, _)) => self.last_seen.lock().insert(id.to_owned(), session.clone()),
            None => self.last_seen.lock().remove(id),
        };
        Ok(found.map(|(session, lease)| (lease, session)))
    }

    /// Who has this session, as the provider has lately confirmed. Only a read gets the grace.
    pub async fn person(self: &Arc<Self>, id: &str, is_read: bool) -> Result<Person, Denial> {
        let tolerate = |session: Option<Session>, why: String| {
            let session = session.filter(|session| is_read && session.is_in_grace(self.interval, Timestamp::now()));
            session.map(|session| session.person).ok_or(Denial::Unconfirmed(why))
        };
        let has_fallback = is_read && self.last_seen.lock().contains_key(id);
        let (read_time, patience) =
            if has_fallback { (READ_TIME, PATIENCE.unsigned_abs()) } else { (WHOLE_TIME, WHOLE_TIME) };
        let (began, deadline) = (Timestamp::now(), Instant::now() + patience);
        loop {
            let (lease, session) = match self.load(id, read_time).await {
                Ok(found) => found.ok_or(Denial::SignedOut)?,
                Err(error) => {
                    let known = self.last_seen.lock().get(id).cloned();
                    return tolerate(known, format!("the API server fails: {error}"));
                }
            };
            match session.next(self.interval, Timestamp::now()) {
                Next::Serve => return Ok(session.person),
                Next::ServeAndRecheck => {
                    tokio::spawn(self.clone().recheck(id.to_owned(), lease, session.clone()));
                    return Ok(session.person);
                }
                Next::End => return Err(Denial::SignedOut),
                _ if session.confirmed >= began => return Ok(session.person),
                Next::Tolerate(_)
                    if !is_read && matches!(session.recheck, Some(Recheck::Begun(_))) && Instant::now() < deadline =>
                {
                    sleep(POLL_PAUSE).await;
                }
                Next::Tolerate(why) => return tolerate(Some(session), why),
                _ if Instant::now() > deadline => {
                    return tolerate(Some(session), "the session cannot be renewed in time".to_owned());
                }
                Next::Wait => sleep(POLL_PAUSE).await,
                Next::Recheck => {
                    // In a task of its own, so that a browser that goes away does not lose the new refresh token.
                    let task = tokio::spawn(self.clone().recheck(id.to_owned(), lease, session.clone()));
                    if let Ok(Ok(Err(error))) = tokio::time::timeout_at(deadline, task).await
                        && !error.is_conflict()
                    {
                        return tolerate(Some(session), format!("the API server fails: {error}"));
                    }
                }
            }
        }
    }

    /// Fails with a conflict if another request has written the Lease since it was read, or has deleted it.
    async fn store(&self, id: &str, lease: &Lease, session: &Session) -> ApiResult<Lease> {
        let changed = self.sealed(id, lease.clone(), session)?;
        in_time(async { Ok(self.leases.replace(lease.name(), &typed::post_params(), &changed).await?) }).await
    }

    async fn recheck(self: Arc<Self>, id: String, lease: Lease, mut session: Session) -> ApiResult<()> {
        session.recheck = Some(Recheck::Begun(Timestamp::now()));
        let lease = self.store(&id, &lease, &session).await?;
        match self.provider.recheck(&session.person, &mut session.grant).await {
            Ok(person) => (session.person, session.confirmed, session.recheck) = (person, Timestamp::now(), None),
            Err(Failure::Unavailable(why)) => {
                tracing::warn!(user = session.person.user, error = why, "a session cannot be confirmed");
                session.recheck = Some(Recheck::Failed(Timestamp::now(), why));
            }
            Err(Failure::Refused(why)) => {
                tracing::info!(user = session.person.user, reason = why, "the provider has ended a session");
                return self.end(&id).await;
            }
        }
        for _ in 1..WRITE_ATTEMPTS {
            match self.store(&id, &lease, &session).await {
                Err(error) if error.is_transient() && !error.is_conflict() => sleep(READ_TIME).await,
                stored => return stored.map(drop),
            }
        }
        self.store(&id, &lease, &session).await.map(drop)
    }

    /// Deletes the Leases of sessions that have ended. One that fails is tried again the next time.
    async fn sweep(self: Arc<Self>) {
        loop {
            let now = Timestamp::now();
            self.last_seen.lock().retain(|_, session| session.is_in_grace(self.interval, now));
            let ended = |lease: Lease| (end_of(&lease) < now).then(|| lease.name().to_owned());
            for name in typed::list(&self.leases, labels::SESSION_OF, ended).await.unwrap_or_default() {
                self.delete(&name).await.ok();
            }
            sleep(SWEEP_PAUSE).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTERVAL: SignedDuration = SignedDuration::from_secs(30);

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// It was confirmed at second 0, and ends at second 1000.
    fn stored() -> Session {
        let lease = serde_json::from_str(include_str!("../../client/golden/session-1.json")).unwrap();
        open(&Sealer::new("secret", "https://reins.example.com"), "id", &lease).unwrap()
    }

    #[test]
    fn a_session_of_format_1_opens_whole() {
        let session = stored();
        assert_eq!((&*session.person.user, &session.person.groups[..]), ("alice", &["sre".to_owned()][..]));
        assert_eq!(crate::api::encode(&session.grant)["refreshToken"], "refresh");
    }

    #[test]
    fn one_request_rechecks_and_the_others_wait_for_it_but_not_for_ever() {
        let slow = || Next::Tolerate("the provider does not answer".into());
        for (recheck, now, expected) in [
            (None, 23, Next::Serve),
            (None, 29, Next::ServeAndRecheck),
            (Some(Recheck::Begun(at(25))), 29, Next::Serve),
            (None, 30, Next::Recheck),
            (Some(Recheck::Begun(at(40))), 44, Next::Wait),
            (Some(Recheck::Begun(at(40))), 45, slow()),
            (Some(Recheck::Begun(at(40))), 100, Next::Recheck),
            (Some(Recheck::Failed(at(40), "down".into())), 44, Next::Tolerate("down".into())),
            (Some(Recheck::Failed(at(40), "down".into())), 45, Next::Recheck),
            (None, 1000, Next::End),
        ] {
            assert_eq!(Session { recheck, ..stored() }.next(INTERVAL, at(now)), expected, "{now}");
        }
    }

    #[test]
    fn an_unconfirmed_session_goes_on_for_two_minutes_and_never_past_its_end() {
        assert_eq!([149, 150].map(|now| stored().is_in_grace(INTERVAL, at(now))), [true, false]);
        assert!(!Session { confirmed: at(990), ..stored() }.is_in_grace(INTERVAL, at(1000)));
    }
}
