//! After a rollout: whether requests still find their way, where no object's own health says so.

use jiff::{SignedDuration, Timestamp};

use super::change::{self, stored_objects};
use super::connection::DeployContext;
use super::{Progress, Waiting, remember};
use crate::api::{Reason, Time, labels};
use crate::error::{Failure, Result};
use crate::workload::route::{self, Standing};
use crate::workload::track::{POD_LABELS, SELECTS};
use crate::workload::{Object, ObjectId, health, selectors, services};

/// How long a gateway gets to find a route's backends, or to report on a new parent.
const GATEWAY_TIME: SignedDuration = SignedDuration::from_secs(90);
/// Routes are read and not watched, which takes no further right.
const PAUSE: SignedDuration = SignedDuration::from_millis(500);

#[derive(Default)]
pub struct Exposure {
    since: Option<Timestamp>,
    /// What was live before the stage. It is read only once something looks wrong.
    before: Option<Vec<Object>>,
    is_checked: bool,
}

fn failure(id: &ObjectId, message: &str) -> Failure {
    Failure::new(Reason::RolloutFailed, format!("{id}: {message}"))
}

impl Exposure {
    /// `None` once all that worked before the stage is known to work still.
    pub async fn poll<S>(&mut self, cx: &mut DeployContext, objects: &[Object]) -> Waiting<S> {
        if self.is_checked {
            return Ok(None);
        }
        for object in objects.iter().filter(|object| !object.has_flag(labels::DIRECT_APPLY)) {
            let id = object.id();
            if id.is("apps", "DaemonSet") {
                self.check_daemon_set(cx, object, objects).await?;
            } else if route::has_gateway(&id)
                && let Some(why) = self.await_route(cx, &id).await?
            {
                let until = Some(Time::after(Timestamp::now(), PAUSE));
                return Ok(Some(Progress::wait(format!("{id}: {why}"), until)));
            }
        }
        self.is_checked = true;
        Ok(None)
    }

    async fn before(&mut self, cx: &mut DeployContext, id: &ObjectId) -> Result<Option<&Object>> {
        let load = async {
            let (history, mut all) = (change::load_history(cx).await?, Vec::new());
            for blob in cx.own_change(&history).iter().flat_map(|change| &change.snapshots) {
                all.extend(stored_objects(cx, blob).await?);
            }
            Ok(all)
        };
        Ok(remember(&mut self.before, load).await?.iter().find(|object| object.id() == *id))
    }

    /// A DaemonSet that fits no node is steady.
    async fn check_daemon_set(
        &mut self,
        cx: &mut DeployContext,
        daemon_set: &Object,
        objects: &[Object],
    ) -> Result<()> {
        let id = daemon_set.id();
        let is_in_front =
            |own: &&Object| services::is_service(own) && services::selects(own, daemon_set.at(POD_LABELS));
        for service in objects.iter().filter(is_in_front) {
            let selector = selectors::selector_of(service.at(SELECTS));
            if cx.target().await?.running_pods(&id.namespace, &selector).await?.is_empty()
                && self.before(cx, &id).await?.is_some_and(health::has_available_pods)
            {
                let remedy = "check its nodeSelector, affinity and tolerations";
                return Err(failure(&id, &format!("it fits no node, so {} has no endpoints; {remedy}", service.id())));
            }
        }
        Ok(())
    }

    /// What the route waits for. Only one that a gateway had accepted is known to have a controller,
    /// but a new one fails too if a gateway has refused it by now.
    async fn await_route(&mut self, cx: &mut DeployContext, id: &ObjectId) -> Result<Option<String>> {
        let (Some(router), Some(live)) = (route::router(id), cx.target().await?.get(id).await?) else {
            return Ok(None);
        };
        let standing = router.standing(&live);
        if standing == Standing::Accepted {
            return Ok(None);
        }
        let is_overdue = Timestamp::now() >= Time::after(*self.since.get_or_insert_with(Timestamp::now), GATEWAY_TIME);
        let then = match (self.before(cx, id).await?, &standing) {
            (Some(then), _) if router.standing(then) == Standing::Accepted => then,
            (None, Standing::Refused(why)) if !live.items("/status/parents").is_empty() => {
                return Err(failure(id, why));
            }
            _ => return Ok(None),
        };
        match standing {
            Standing::Refused(why) => Err(failure(id, &why)),
            Standing::Incomplete(why) if is_overdue => Err(failure(id, &why)),
            // It was only shifted, and the step that ends the shift waits for that.
            Standing::Unseen(_) if then.raw_spec() == live.raw_spec() => Ok(None),
            Standing::Incomplete(why) | Standing::Unseen(why) => Ok(Some(why)),
            Standing::Accepted => Ok(None),
        }
    }
}
