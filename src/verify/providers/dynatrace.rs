//! Metric selectors of Dynatrace's environment API, version 2.

use async_trait::async_trait;
use serde_json::Value;

use super::Credentials;
use super::language::{Language, build, fill, is_word, listed};
use super::provider::{Endpoint, Fault, Headers, Provider, mean};
use crate::api::items;
use crate::error::Result;
use crate::expr::Segment;
use crate::verify::TimeRange;

const FOREIGN: Fault = Fault::Foreign("https://ENVIRONMENT.live.dynatrace.com");
const MAX_PAGES: usize = 10;
/// Warnings have no codes. Those without such a word are advice, as on a deprecated form.
const SIGNS_OF_LOSS: [&str; 6] = ["truncat", "incomplete", "partial", "exceed", "limit", "too many"];

pub struct Dynatrace;

#[async_trait]
impl Provider for Dynatrace {
    fn write_query(&self, segments: Vec<Segment>, pods: &[String]) -> Result<String, String> {
        build(segments, Selector::default(), pods)
    }

    fn resolution(&self) -> Option<i64> {
        Some(60)
    }

    fn credential(&self, connector: &dyn Credentials) -> Result<Headers> {
        let token =
            connector.line(&["token"])?.ok_or_else(|| connector.lacks("use token, with the scope metrics.read"))?;
        Ok(vec![("authorization", format!("Api-Token {token}"))])
    }

    async fn test(&self, api: &dyn Endpoint) -> Result<()> {
        let reply = api.get("api/v2/metrics", &[("pageSize", "1")]).await?;
        reply.json()["metrics"].as_array().map(drop).ok_or_else(|| api.explain(FOREIGN))
    }

    async fn query(&self, api: &dyn Endpoint, selector: &str, range: TimeRange) -> Result<Vec<f64>> {
        let (from, to) = range.in_whole_minutes().milliseconds();
        let (start, end) = (from.to_string(), to.to_string());
        // Not every selector takes the resolution Inf.
        let first = [("metricSelector", selector), ("resolution", "1m"), ("from", &start), ("to", &end)];
        let (mut all, mut key) = (Vec::new(), None::<String>);
        for _ in 0..MAX_PAGES {
            // A page's key must come alone.
            let fields = key.as_deref().map_or(first.to_vec(), |key| vec![("nextPageKey", key)]);
            let reply = api.get("api/v2/metrics/query", &fields).await?;
            let page = reply.json();
            all.extend(values(reply.code, &page, to).map_err(|fault| api.explain(fault))?);
            key = page["nextPageKey"].as_str().filter(|key| !key.is_empty()).map(str::to_owned);
            if key.is_none() {
                return Ok(all);
            }
        }
        Err(api.explain(Fault::TooMuch(format!("the reply is past the limit of {MAX_PAGES} pages"))))
    }
}

fn values(code: u16, page: &Value, to: i64) -> Result<Vec<f64>, Fault> {
    if let Some(message) = page["error"]["message"].as_str() {
        let details = items(&page["error"]["constraintViolations"]).iter().filter_map(|one| one["message"].as_str());
        return Err(Fault::Refused(Vec::from_iter([message].into_iter().chain(details)).join(" ")));
    }
    let metrics = page["result"].as_array().filter(|_| code == 200).ok_or(FOREIGN)?;
    for warning in metrics.iter().chain([page]).flat_map(|part| items(&part["warnings"])).filter_map(Value::as_str) {
        let says = |words: &&str| warning.to_lowercase().contains(words);
        // A filter on a dimension that the metric lacks would look like a lack of data for ever.
        if says(&"no such key") {
            return Err(Fault::Refused(warning.to_owned()));
        } else if SIGNS_OF_LOSS.iter().any(says) {
            return Err(Fault::Partial(warning.to_owned()));
        }
    }
    let mut all = Vec::new();
    for metric in metrics {
        // Past its limits, Dynatrace passes over the rest of the data.
        if ["dataPointCountRatio", "dimensionCountRatio"].iter().any(|ratio| metric[ratio].as_f64() >= Some(1.0)) {
            return Err(Fault::TooMuch("the query reads more than Dynatrace allows".to_owned()));
        }
        for series in metric["data"].as_array().ok_or(FOREIGN)? {
            all.push(value(series, to).ok_or(FOREIGN)?);
        }
    }
    Ok(all)
}

/// The mean of the minutes up to `to`. A point has the time at which its minute ends.
fn value(series: &Value, to: i64) -> Option<f64> {
    let (times, points) = (series["timestamps"].as_array()?, series["values"].as_array()?);
    let mut whole = Vec::new();
    for (time, point) in times.iter().zip(points) {
        // A lone point is the whole range, as after :fold.
        if (time.as_i64()? <= to || points.len() == 1) && !point.is_null() {
            whole.push(point.as_f64()?);
        }
    }
    (times.len() == points.len()).then(|| mean(&whole))
}

/// Dynatrace's metric selectors. A tilde escapes in a string, and a string may hold an entity selector with strings of its own.
#[derive(Default)]
struct Selector {
    /// The last name outside a string.
    name: String,
    name_has_ended: bool,
    in_string: bool,
    after_tilde: bool,
    /// While the string is the argument of `entitySelector`.
    inner: Option<Box<Selector>>,
    is_inner: bool,
}

impl Language for Selector {
    const PODS_FORM: &str = r#"eq("k8s.pod.name","<+verify.pods>"), or entityName.in(~"<+verify.pods>~")"#;

    fn read(&mut self, character: char) {
        match (self.in_string, std::mem::take(&mut self.after_tilde), character) {
            (true, false, '~') => self.after_tilde = true,
            (true, false, '"') => *self = Self { is_inner: self.is_inner, ..Self::default() },
            (true, ..) => self.inner.iter_mut().for_each(|inner| inner.read(character)),
            (false, _, '"') => {
                let holds_selector = !self.is_inner && self.name.eq_ignore_ascii_case("entitySelector");
                self.inner = holds_selector.then(|| Box::new(Self { is_inner: true, ..Self::default() }));
                self.in_string = true;
            }
            (false, _, _) if !character.is_alphanumeric() => self.name_has_ended = true,
            (false, _, _) => {
                if std::mem::take(&mut self.name_has_ended) {
                    self.name.clear();
                }
                self.name.push(character);
            }
        }
    }

    fn escape(&self, text: &str, is_data: bool) -> Result<String, &'static str> {
        if self.after_tilde {
            return Err("a tilde stands just before its expression, so write two");
        }
        if self.in_string {
            let text = self.inner.as_ref().map_or(Ok(text.to_owned()), |inner| inner.escape(text, is_data))?;
            return Ok(text.replace('~', "~~").replace('"', "~\""));
        }
        // A hyphen subtracts, except in an entity selector. A colon starts a transformation.
        let (others, remedy) = if self.is_inner {
            ("_.-", "put its expression between ~\" and ~\"")
        } else {
            ("_.", "put its expression in double quotes")
        };
        (!is_data || is_word(text, others, &[])).then(|| text.to_owned()).ok_or(remedy)
    }

    fn finish(query: &str, pods: &[String]) -> Result<String, String> {
        let query = fill(query, r#"\beq\(\s*("[^"~]*"|[\w.]+)\s*,\s*"PODS"\s*\)"#, |dimension| {
            let each = listed(pods, |pod| format!("eq({dimension},\"{pod}\")"));
            if pods.len() > 1 { format!("or({each})") } else { each }
        })?;
        fill(&query, r#"\.in\(\s*~"PODS~"\s*\)"#, |_| format!(".in({})", listed(pods, |pod| format!("~\"{pod}~\""))))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(metric: Value) -> Result<Vec<f64>, Fault> {
        values(200, &json!({"result": [metric]}), 180_000)
    }

    #[test]
    fn a_null_or_a_minute_after_the_range_does_not_count() {
        let series = json!({"timestamps": [60_000, 120_000, 180_000, 240_000], "values": [1, null, 3, 90]});
        let folded = json!({"timestamps": [240_000], "values": [5]});
        let metric = json!({"data": [series, folded], "dimensionCountRatio": 0.2, "warnings": ["This is deprecated."]});
        assert_eq!(read(metric), Ok(vec![2.0, 5.0]));
        assert!(read(json!({"data": [{"timestamps": [60_000], "values": [null]}]})).unwrap()[0].is_nan());
    }

    #[test]
    fn an_error_or_a_cut_result_gives_no_values() {
        assert!(matches!(read(json!({"data": [], "dimensionCountRatio": 1.2})), Err(Fault::TooMuch(_))));
        assert!(matches!(read(json!({"data": [], "dataPointCountRatio": 1})), Err(Fault::TooMuch(_))));
        assert_eq!(read(json!({"data": [], "warnings": ["Truncated"]})), Err(Fault::Partial("Truncated".into())));
        assert!(matches!(read(json!({"data": [], "warnings": ["It has no such key."]})), Err(Fault::Refused(_))));
        let error = json!({"error": {"message": "Wrong.", "constraintViolations": [{"message": "No such key."}]}});
        assert_eq!(values(400, &error, 0), Err(Fault::Refused("Wrong. No such key.".into())));
        for metric in [json!(7), json!({"data": [{}]}), json!({"data": [{"timestamps": [1, 2], "values": [1]}]})] {
            assert_eq!(read(metric), Err(FOREIGN));
        }
    }
}
