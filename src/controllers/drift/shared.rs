//! What the watchers of all targets share: their watches, and their turns to make calls.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::OptionFuture;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::api::{self, HealthCheck, Infrastructure};
use crate::client::{Connect, Interest, SharedWatches, Slots, Waker};
use crate::controllers::operator::Operator;
use crate::error::{ApiError, Failure, Result};
use crate::expr::Redactor;
use crate::metrics::{METRICS, Share};
use crate::plan::TargetKey;
use crate::target::{Expected, TargetReader};

/// Checks at once in each lane, for one project in one cluster. Each makes one call at a time, so runs keep most slots.
const AT_ONCE: usize = 2;
/// The same for all projects in the operator's own cluster.
const AT_ONCE_IN_ALL: usize = 8;
/// For how long a failure to reach a cluster stands for all targets there, so that each need not wait for its own.
const UNREACHABLE_TIME: Duration = Duration::from_secs(15);

/// A change at one target must not wait behind the checks of all targets after a start.
#[derive(Debug, Clone, Copy)]
pub enum Lane {
    Changed,
    Routine,
}

pub struct Shared {
    pub operator: Arc<Operator>,
    watches: SharedWatches,
    turns: Slots,
    unreachable: Mutex<BTreeMap<String, (Instant, Failure)>>,
}

impl Shared {
    pub fn new(operator: Arc<Operator>) -> Self {
        Self { operator, watches: SharedWatches::default(), turns: Slots::default(), unreachable: Mutex::default() }
    }

    pub async fn turn(&self, key: &TargetKey, lane: Lane) -> impl Send + use<> {
        let waiting = Share::of(&METRICS.queue_depth.of(["drift"]), 1);
        let own = self.turns.take(&format!("{lane:?} {}/{}", key.project, key.cluster), AT_ONCE).await;
        // Runs that wait for their turn come first. Meanwhile the check holds nothing that other projects need.
        let (turns, id) = (&self.operator.client.turns, key.id());
        let routine = matches!(lane, Lane::Routine).then(|| turns.take_at(&key.project, &key.cluster, &id, ""));
        let (routine, all) = (OptionFuture::from(routine).await, format!("{lane:?}"));
        let all = OptionFuture::from(key.cluster.is_empty().then(|| self.turns.take(&all, AT_ONCE_IN_ALL))).await;
        (waiting, own, routine, all)
    }

    pub async fn connect(
        &self,
        key: &TargetKey,
        site: &Infrastructure,
        checks: &[HealthCheck],
        redactor: &Redactor,
    ) -> Result<TargetReader> {
        let cluster = format!("{}/{}", key.project, key.cluster);
        self.unreachable.lock().retain(|_, (time, _)| time.elapsed() < UNREACHABLE_TIME);
        if let Some((_, failure)) = self.unreachable.lock().get(&cluster) {
            return Err(failure.clone());
        }
        let connected = self.operator.inspector().connect(key, site, checks, redactor).await;
        let connected =
            connected.map_err(|failure| self.operator.connectors.of(&key.project, redactor).masked(failure));
        if let Err(failure) = &connected
            && failure.cause.reason == api::Reason::Connectivity
            && !key.cluster.is_empty()
        {
            self.unreachable.lock().insert(cluster, (Instant::now(), failure.clone()));
        }
        connected
    }

    /// Has `wake` called when one of the objects changes. Also gives the reason if some of them cannot be watched.
    pub async fn watch(
        &self,
        (project, site): (&str, &Infrastructure),
        target: &TargetReader,
        expected: &Expected,
        wake: &Waker,
    ) -> Result<(Vec<Interest>, Option<Failure>)> {
        let account = format!("{project} {} {}", site.service_account_name, site.cluster());
        let (connect, mut interests, mut collections) = (self.connector(project, site), Vec::new(), Vec::new());
        for object in &expected.objects {
            let Some(collection) = target.collection_of(&object.id()).await? else { continue };
            let (name, with_status) = (object.name(), target.awaits(object));
            interests.push(self.watches.follow((&account, &connect), &collection, name, with_status, wake.clone()));
            collections.push(collection);
        }
        let mut blind = None;
        for (interest, collection) in interests.iter().zip(&collections) {
            if let Err(error) = interest.ready().await {
                blind = Some(target.explain_watch(error, collection));
                break;
            }
        }
        interests.shrink_to_fit();
        Ok((interests, blind))
    }

    fn connector(&self, project: &str, site: &Infrastructure) -> Connect {
        let source = Arc::new((self.operator.inspector(), project.to_owned(), site.clone()));
        Arc::new(move || {
            let source = source.clone();
            let connect = async move {
                let ((inspector, project, site), redactor) = (&*source, Redactor::default());
                let connected = inspector.client(project, site, &redactor).await;
                connected
                    .map(|(client, _)| client)
                    .map_err(|failure| ApiError::new(0, redactor.redact(&failure.cause.message)))
            };
            connect.boxed()
        })
    }
}
