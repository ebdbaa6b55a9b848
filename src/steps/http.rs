//! `http`: sends a request, checks the reply, and keeps parts of it as outputs.

use serde_json::Value;

use crate::api::{self, Http};
use crate::deploy::{Poll, Progress, Step, StepContext};
use crate::error::Failure;
use crate::plan::{self, ReplyScope};

const SHOWN_BYTES: usize = 300;

impl Step for Http {
    type Context = StepContext;
    type State = Value;
    type Memory = ();

    async fn poll(&self, cx: &mut StepContext, _: &Value, _: &mut ()) -> Poll<Value> {
        let request = cx.evaluate_with_secrets(self, plan::http_request).await?;
        let key = cx.attempt_id();
        let send = async {
            let _slot = cx.run.requests.acquire().await;
            cx.run.connectors().send(request, &key).await
        };
        let reply = cx.unless_stopped(send).await?;
        let message = format!("{} answered {}", reply.call, reply.code);
        // Masking comes before cutting, which could leave half a secret.
        let body = cx.run.redactor.redact(&reply.body);
        let outputs = cx.evaluate(|run, _| {
            let scope = ReplyScope { run: *run, reply: Some((reply.code, &reply.body)) };
            scope.passes(&cx.field_path(), self)?.then(|| scope.outputs(&cx.field_path(), self)).transpose()
        });
        let shown =
            Vec::from_iter(api::shorten(&body, SHOWN_BYTES).split_whitespace()).join(" ").replace(char::is_control, "");
        let why = match outputs {
            Ok(Some(outputs)) => return Ok(Progress::Done { message, outputs }),
            Ok(None) => format!(", which fails the assertion {}", self.assertion.as_deref().unwrap_or("of a 2xx code")),
            Err(failure) => format!("; {}", failure.cause.message),
        };
        Err(Failure::new(reply.failure_reason(), format!("{message}{why}: {shown}")))
    }
}
