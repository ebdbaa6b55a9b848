//! One file for each kind of step. `api::with_step_kinds` lists them.

#[cfg(test)]
mod golden;

use futures::future::BoxFuture;

use crate::api::{StepKind, with_step_kinds};
use crate::deploy::{self, StepContext};

macro_rules! steps {
    ($($(#[$doc:meta])* $key:literal => $variant:ident($fields:ty) $(in $file:ident)?, $effect:ident, $outputs:expr;)*) => {
        $($(mod $file;)?)*

        /// Runs one attempt until it has reported its end.
        pub async fn run(mut cx: Box<StepContext>) {
            Box::pin(cx.await_turn()).await;
            let work: BoxFuture<()> = match cx.step().kind.clone() {
                $($(StepKind::$variant(fields) => {
                    tracing::debug!(kind = stringify!($file), "an attempt starts");
                    Box::pin(deploy::drive(fields, cx))
                })?)*
                // The engine itself keeps waits, barriers and approvals, and planning has expanded every template.
                StepKind::Wait(_) | StepKind::Barrier(_) | StepKind::Approval(_) | StepKind::Template(_) => return,
            };
            work.await
        }
    };
}
with_step_kinds!(steps);
