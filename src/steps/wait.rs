//! `wait`: lets time pass.

use jiff::Timestamp;
use serde_json::Value;

use crate::api::{Time, Wait, duration};
use crate::deploy::{Poll, Progress, Step, StepContext};
use crate::plan;

impl Step for Wait {
    type Context = StepContext;
    type State = Value;
    type Memory = ();

    async fn poll(&self, cx: &mut StepContext, _: &Value, _: &mut ()) -> Poll<Value> {
        let field_path = format!("{}.wait.duration", cx.field_path());
        let length = cx.evaluate(|_, evaluator| plan::duration(evaluator, &field_path, &self.duration))?;
        let end = Time::after(cx.step_status().start_time.unwrap_or_default(), length);
        let length = duration::format(length);
        Ok(match Timestamp::now() < end {
            true => Progress::wait(format!("waiting {length}, until {end:.0}"), end),
            false => Progress::done(format!("waited {length}")),
        })
    }
}
