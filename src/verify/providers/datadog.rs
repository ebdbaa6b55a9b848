//! Timeseries queries of Datadog's API, version 1, which takes a whole formula as one text.
//! Queries have no quoting, so a value must be one word.

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::Value;

use super::Credentials;
use super::language::{Language, build, fill, is_word};
use super::provider::{Endpoint, Fault, Headers, Provider, mean};
use crate::api::items;
use crate::error::Result;
use crate::expr::Segment;
use crate::verify::{Lookback, TimeRange};

const FOREIGN: Fault = Fault::Foreign("https://api.datadoghq.com");

pub struct Datadog;

#[async_trait]
impl Provider for Datadog {
    fn write_query(&self, segments: Vec<Segment>, pods: &[String]) -> Result<String, String> {
        build(segments, Syntax::default(), pods)
    }

    fn credential(&self, connector: &dyn Credentials) -> Result<Headers> {
        let keys = connector.line(&["apiKey"])?.zip(connector.line(&["appKey"])?);
        let (api_key, app_key) = keys.ok_or_else(|| connector.lacks("use apiKey and appKey"))?;
        Ok(vec![("dd-api-key", api_key.to_owned()), ("dd-application-key", app_key.to_owned())])
    }

    /// The call that validates a key would pass over the application key.
    async fn test(&self, api: &dyn Endpoint) -> Result<()> {
        Self.query(api, "avg:system.cpu.idle{*}", Lookback::default().range(Timestamp::now())).await.map(drop)
    }

    async fn query(&self, api: &dyn Endpoint, query: &str, range: TimeRange) -> Result<Vec<f64>> {
        let (from, to) = (range.from.to_string(), range.to.to_string());
        let reply = api.get("api/v1/query", &[("query", query), ("from", &from), ("to", &to)]).await?;
        values(reply.code, &reply.json(), range).map_err(|fault| api.explain(fault))
    }
}

fn values(code: u16, reply: &Value, range: TimeRange) -> Result<Vec<f64>, Fault> {
    let errors = Vec::from_iter(items(&reply["errors"]).iter().chain([&reply["error"]]).filter_map(Value::as_str));
    match (code, reply["status"].as_str(), errors.join("; ")) {
        (200, Some("ok"), why) if why.is_empty() => {
            reply["series"].as_array().ok_or(FOREIGN)?.iter().map(|series| value(series, range)).collect()
        }
        (200, Some("ok"), why) => Err(Fault::Partial(why)),
        (200 | 400 | 422, _, why) if !why.is_empty() => Err(Fault::Refused(why)),
        _ => Err(FOREIGN),
    }
}

/// The mean of the buckets that lie wholly in the range. A point has the time at which its bucket starts.
fn value(series: &Value, range: TimeRange) -> Result<f64, Fault> {
    let points = series["pointlist"].as_array().ok_or(FOREIGN)?;
    let width = series["interval"].as_u64().map_or(1.0, |seconds| seconds.max(1) as f64);
    let (from, to) = (range.from as f64, range.to as f64);
    if (from / width).ceil() * width + width > to {
        return Err(Fault::Unfit(format!(
            "Datadog's points are {width}s apart, and none fits in the window; end the query in .rollup(avg, 60), and keep window at 1m or more"
        )));
    }
    let mut whole = Vec::new();
    for point in points {
        let start = point[0].as_f64().ok_or(FOREIGN)? / 1000.0;
        if start >= from && start + width <= to && !point[1].is_null() {
            whole.push(point[1].as_f64().ok_or(FOREIGN)?);
        }
    }
    Ok(mean(&whole))
}

const OPERATORS: &[&str] = &["and", "or", "not", "in"];

#[derive(Default)]
struct Syntax {
    in_braces: bool,
}

impl Language for Syntax {
    const PODS_FORM: &str = "pod_name IN (<+verify.pods>)";

    fn read(&mut self, character: char) {
        self.in_braces = character == '{' || self.in_braces && character != '}';
    }

    fn escape(&self, text: &str, is_data: bool) -> Result<String, &'static str> {
        let (others, remedy) = if self.in_braces {
            ("_.-:/", "a tag may hold only letters, digits and _.-:/, and may not be an operator")
        } else {
            ("_.", "outside braces, give only letters, digits and _.")
        };
        (!is_data || is_word(text, others, OPERATORS)).then(|| text.to_owned()).ok_or(remedy)
    }

    fn finish(query: &str, pods: &[String]) -> Result<String, String> {
        fill(query, r"(?i)(\sIN\s*\()\s*PODS\s*\)", |start| format!("{start}{})", pods.join(",")))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const RANGE: TimeRange = TimeRange { from: 600, to: 660 };

    fn read(interval: u64, points: Value) -> Result<Vec<f64>, Fault> {
        values(200, &json!({"status": "ok", "series": [{"interval": interval, "pointlist": points}]}), RANGE)
    }

    #[test]
    fn only_finished_buckets_of_the_range_count() {
        let points = json!([[580e3, 90], [600e3, 1], [620e3, null], [640e3, 3], [660e3, 90]]);
        assert_eq!(read(20, points), Ok(vec![2.0]));
        assert_eq!(read(25, json!([[625e3, 1], [650e3, 90]])), Ok(vec![1.0]));
        assert!(read(20, json!([[600e3, null]])).unwrap()[0].is_nan());
        assert!(matches!(read(300, json!([[600e3, 1]])), Err(Fault::Unfit(_))));
        assert!(matches!(read(u64::MAX, json!([])), Err(Fault::Unfit(_))));
    }

    #[test]
    fn an_error_is_never_an_empty_result() {
        let refused = Err(Fault::Refused("bad".into()));
        assert_eq!(values(200, &json!({"status": "error", "error": "bad", "series": []}), RANGE), refused);
        assert_eq!(values(400, &json!({"errors": ["bad"]}), RANGE), refused);
        let partial = json!({"status": "ok", "error": "bad", "series": []});
        assert_eq!(values(200, &partial, RANGE), Err(Fault::Partial("bad".into())));
        assert_eq!(values(404, &json!({"errors": ["Not found"]}), RANGE), Err(FOREIGN));
        for reply in [json!(null), json!({"status": "ok"}), json!({"status": "error", "series": []})] {
            assert_eq!(values(200, &reply, RANGE), Err(FOREIGN), "{reply}");
        }
        for points in [json!(7), json!([7]), json!([[600e3, "1"]])] {
            assert_eq!(read(20, points), Err(FOREIGN));
        }
    }
}
