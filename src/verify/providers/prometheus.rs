//! Instant queries of Prometheus's HTTP API, version 1.

use async_trait::async_trait;
use serde_json::Value;

use super::Credentials;
use super::language::any_of;
use super::provider::{Endpoint, Fault, Headers, Provider};
use crate::api::items;
use crate::error::{Failure, Result};
use crate::expr::Segment;
use crate::verify::time_range::TimeRange;

pub struct Prometheus;

#[async_trait]
impl Provider for Prometheus {
    fn write_query(&self, segments: Vec<Segment>, _: &[String]) -> Result<String, String> {
        build(segments)
    }

    fn pods_placeholder(&self, pods: &[String]) -> String {
        any_of(pods)
    }

    fn takes_time_range(&self) -> bool {
        false
    }

    fn credential(&self, connector: &dyn Credentials) -> Result<Headers> {
        Ok(Vec::from_iter(connector.authorization()?.map(|value| ("authorization", value))))
    }

    async fn test(&self, api: &dyn Endpoint) -> Result<()> {
        Self.query(api, "vector(1)", TimeRange::default()).await.map(drop)
    }

    async fn query(&self, api: &dyn Endpoint, query: &str, _: TimeRange) -> Result<Vec<f64>> {
        // As a form, since a list of pods can outgrow a URL.
        // Thanos and VictoriaMetrics otherwise answer with what they can reach.
        let fields = [("query", query), ("partial_response", "false"), ("deny_partial_response", "1")];
        let reply = api.post("api/v1/query", &fields).await?;
        let Some(why) = gap(&reply.json()) else { return values(&reply.body).map_err(Failure::invalid) };
        Err(api.explain(Fault::Partial(why)))
    }
}

/// Why the reply lacks data that the next one may have. Only `bad_data` says that the query itself is wrong.
fn gap(reply: &Value) -> Option<String> {
    if reply["status"] == "error" {
        return (reply["errorType"] != "bad_data").then(|| reply["error"].as_str().unwrap_or_default().to_owned());
    }
    // Prometheus 2 puts its hints about a query among the warnings.
    let warning =
        items(&reply["warnings"]).iter().filter_map(Value::as_str).find(|text| !text.starts_with("PromQL info"));
    warning.or((reply["isPartial"] == true).then_some("a storage node did not answer")).map(str::to_owned)
}

fn values(body: &[u8]) -> Result<Vec<f64>, String> {
    let reply: Value = serde_json::from_slice(body).unwrap_or_default();
    let result = &reply["data"]["result"];
    let number = |point: &Value| point[1].as_str()?.parse().ok();
    let values = match (reply["status"].as_str(), reply["data"]["resultType"].as_str()) {
        (Some("success"), Some("scalar")) => number(result).map(|value| vec![value]),
        (Some("success"), Some("vector")) => {
            result.as_array().and_then(|all| all.iter().map(|series| number(&series["value"])).collect())
        }
        (Some("success"), Some(_)) => None,
        (Some("error"), _) => {
            let why = reply["error"].as_str().unwrap_or_default().replace(char::is_control, " ");
            return Err(format!("Prometheus refuses the query: {why}; correct it"));
        }
        _ => return Err("the reply is not Prometheus's; set the Connector's url to what comes before /api/v1".into()),
    };
    values.ok_or("the query must give one number for each series; wrap a range in a function such as rate".into())
}

/// PromQL, in which the pods are a regular expression.
fn build(segments: Vec<Segment>) -> Result<String, String> {
    // What ends the string or the comment that the query is in.
    let (mut query, mut closer) = (String::new(), None);
    let is_word = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.:".contains(c));
    for segment in segments {
        let text = match (segment, closer) {
            (Segment::Written(text), _) | (Segment::Defined(text), None) => text,
            (Segment::Defined(text) | Segment::Data(text), Some(quote @ ('"' | '\''))) => {
                text.replace('\\', "\\\\").replace(quote, &format!("\\{quote}")).replace('\n', "\\n")
            }
            (Segment::Defined(text) | Segment::Data(text), Some(end)) if !text.contains([end, '\r']) => text,
            (Segment::Data(text), None) if is_word(&text) => text,
            (Segment::Defined(text) | Segment::Data(text), _) => {
                return Err(format!("{text:?} would become part of the query; put its expression in double quotes"));
            }
        };
        let mut characters = text.chars();
        while let Some(character) = characters.next() {
            match (closer, character) {
                (None, '"' | '\'' | '`') => closer = Some(character),
                (None, '#') => closer = Some('\n'),
                (Some('"' | '\''), '\\') if characters.next().is_none() => {
                    return Err("a backslash stands just before an expression or the end; write two".to_owned());
                }
                (Some('\n'), '\r') => closer = None,
                (Some(end), _) if end == character => closer = None,
                _ => {}
            }
        }
        query += &text;
    }
    Ok(query)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_that_holds_no_plain_numbers_is_an_error_and_not_an_empty_result() {
        let success = |kind: &str, result: &str| {
            format!(r#"{{"status": "success", "data": {{"resultType": "{kind}", "result": {result}}}}}"#)
        };
        let series = success("vector", r#"[{"value": [1, "-Inf"]}, {"value": [1, "+Inf"]}, {"value": [1, "1e-3"]}]"#);
        assert_eq!(values(series.as_bytes()), Ok(vec![f64::NEG_INFINITY, f64::INFINITY, 0.001]));
        let histogram = success("vector", r#"[{"histogram": [1, {"count": "1"}]}]"#);
        for body in ["", "<html>", "{}", &histogram, &success("vector", "7"), &success("string", r#"[1, "1"]"#)] {
            assert!(values(body.as_bytes()).is_err(), "{body}");
        }
    }

    #[test]
    fn a_warning_or_a_failed_execution_is_a_gap_and_a_hint_or_a_wrong_query_is_not() {
        for (reply, expected) in [
            (r#"{"status": "success", "warnings": ["store 2 is down"]}"#, true),
            (r#"{"status": "success", "isPartial": true}"#, true),
            (r#"{"status": "error", "errorType": "execution", "error": "store 2 is down"}"#, true),
            (r#"{"status": "error", "errorType": "bad_data", "error": "parse error"}"#, false),
            (r#"{"status": "success", "warnings": ["PromQL info: metric might not be a counter"]}"#, false),
        ] {
            assert_eq!(gap(&reply.parse().unwrap()).is_some(), expected, "{reply}");
        }
    }
}
