//! `wait`: lets time pass.

use jiff::Timestamp;
use serde_json::Value;

use super::{Cx, Poll, Progress, Step};
use crate::api::{self, Time, duration};
use crate::plan;

pub struct Wait(pub api::Wait);

impl Step for Wait {
    type State = Value;

    async fn poll(&mut self, cx: &mut Cx, _: &Value) -> Poll<Value> {
        let place = format!("{}.wait.duration", cx.place());
        let length = cx.evaluate(|_, evaluator| plan::duration(evaluator, &place, &self.0.duration))?;
        let end = Time::after(cx.step_status().start_time.unwrap_or_default(), length);
        let length = duration::format(length);
        Ok(match Timestamp::now() < end {
            true => Progress::Wait { message: format!("waiting {length}, until {end:.0}"), until: Some(end) },
            false => Progress::done(format!("waited {length}")),
        })
    }
}
