//! Sends one notification, for a run or for a deployment target.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::operator::Operator;
use crate::api::{self, Reason, Time};
use crate::client::Backoff;
use crate::connectors::chat::Message;
use crate::expr::Redactor;
use crate::metrics::METRICS;

/// How long after its event a message is still tried again.
const TRYING_TIME: SignedDuration = SignedDuration::from_mins(15);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const SENT: &str = "Sent";

impl Operator {
    /// Adds a link to this page of the dashboard, if there is one.
    pub fn linked<'a>(&self, mut message: Message<'a>, path: &str) -> Message<'a> {
        if let Some(url) = self.dashboard.as_ref().map(|dashboard| dashboard.join(path)) {
            message.text += &format!("\n{url}");
            message.data["text"] = message.text.as_str().into();
            message.data["url"] = url.into();
        }
        message
    }

    /// Tries until it is sent, refused, or too old. `time` is that of its event. Gives its result.
    pub async fn notify(&self, namespace: &str, connector: &str, message: &Message<'_>, time: Timestamp) -> String {
        let connectors = self.connectors.of(namespace, &Redactor::default());
        let mut backoff = Backoff::between(Duration::from_secs(1), LONGEST_PAUSE);
        loop {
            self.client.fence().pass().await;
            let Err((failure, asked)) = connectors.notify(connector, message).await else {
                METRICS.notifications.of(["sent"]).inc();
                return SENT.to_owned();
            };
            let may_pass = failure.transient || failure.cause.reason == Reason::Connectivity;
            let (why, wait) =
                (api::shorten(&connectors.masked(failure).cause.message, 200), asked.unwrap_or(backoff.next()));
            let left =
                Duration::try_from(Time::after(time, TRYING_TIME).duration_since(Time::now())).unwrap_or_default();
            if !may_pass || wait > left {
                METRICS.notifications.of(["failed"]).inc();
                let (run, service) = (message.data["run"].as_str(), message.data["service"].as_str());
                tracing::warn!(namespace, run, service, connector, error = why, "a notification was given up");
                return why;
            }
            tokio::time::sleep(wait).await;
        }
    }
}
