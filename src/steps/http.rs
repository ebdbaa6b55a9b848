//! `http`: sends a request, checks the reply, and keeps parts of it as outputs.

use serde_json::Value;

use super::{Cx, Poll, Progress, Step};
use crate::api::{self, Reason};
use crate::error::Failure;
use crate::expr::Evaluator;
use crate::plan::{self, ReplyScope};

const SHOWN_BYTES: usize = 300;

pub struct Http(pub api::Http);

impl Step for Http {
    type State = Value;

    async fn poll(&mut self, cx: &mut Cx, _: &Value) -> Poll<Value> {
        let (step, place) = (self.0.clone(), cx.place());
        let request = cx
            .with_secrets(move |scope, secrets| {
                plan::http_request(&Evaluator::new(scope, Some(secrets)), &place, &step)
            })
            .await?;
        let key = cx.attempt_id();
        let send = async {
            let _slot = cx.run.requests.acquire().await;
            cx.run.reach().send(request, &key).await
        };
        let reply = cx.unless_stopped(send).await?;
        let message = format!("{} answered {}", reply.call, reply.code);
        // Masking comes before cutting, which could leave half a secret.
        let body = cx.run.redactor.redact(&reply.body);
        let outputs = cx.evaluate(|run, _| {
            let scope = ReplyScope { run: *run, reply: Some((reply.code, &reply.body)) };
            scope.passes(&cx.place(), &self.0)?.then(|| scope.outputs(&cx.place(), &self.0)).transpose()
        });
        let reason = match reply.code {
            401 => Reason::Authentication,
            403 => Reason::Authorization,
            _ => Reason::HttpFailed,
        };
        let shown =
            Vec::from_iter(api::shorten(&body, SHOWN_BYTES).split_whitespace()).join(" ").replace(char::is_control, "");
        match outputs {
            Ok(Some(outputs)) => Ok(Progress::Done { message, outputs }),
            Ok(None) => Err(Failure::new(
                reason,
                format!(
                    "{message}, which fails the assertion {}: {shown}",
                    self.0.assertion.as_deref().unwrap_or("of a 2xx code")
                ),
            )),
            Err(failure) => Err(Failure::new(reason, format!("{message}; {}: {shown}", failure.cause.message))),
        }
    }
}
