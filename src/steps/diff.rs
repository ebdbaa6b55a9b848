//! `diff`: shows what a deployment would change, with no write.

use serde_json::Value;

use crate::api::{self, Diff, StepKind};
use crate::deploy::preview::compare;
use crate::deploy::{Poll, Progress, ReadContext, Step, stored_revision};

/// All of a run's diffs together get half of what its outputs may take.
const MAX_DIFF_BYTES: usize = 32 * 1024;

impl Step for Diff {
    type Context = ReadContext;
    type State = Value;
    type Memory = ();

    async fn poll(&self, cx: &mut ReadContext, _: &Value, _: &mut ()) -> Poll<Value> {
        if let Some(asked) = cx.run.plan.rollback.clone() {
            return stored_revision::take_aim(cx, &asked, |text| shorten_lines(text, MAX_DIFF_BYTES)).await;
        }
        let (changed, text) = compare(cx).await?;
        let steps = cx.run.plan.stages.iter().flat_map(|stage| stage.all_steps());
        let steps = steps.filter(|step| matches!(step.kind, StepKind::Diff(_)));
        let text = shorten_lines(&text, MAX_DIFF_BYTES / steps.count().max(1));
        let message = if changed.is_empty() {
            "nothing would change".to_owned()
        } else {
            format!("would change {}", api::list(&changed))
        };
        Ok(Progress::done(message).with_output("changed", !changed.is_empty()).with_output("diff", text))
    }
}

/// Whole lines that take at most `bytes` in JSON.
fn shorten_lines(text: &str, bytes: usize) -> String {
    let (mut kept, mut size, mut lines) = (String::new(), 0, text.split_inclusive('\n'));
    for line in lines.by_ref() {
        size += Value::from(line).to_string().len() - 2;
        if size > bytes {
            return format!("{kept}... and {} more lines\n", lines.count() + 1);
        }
        kept.push_str(line);
    }
    kept
}
