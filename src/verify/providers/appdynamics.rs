//! Metric data of an AppDynamics controller's REST API.
//! A query is metric paths, each with its application in front. A path names one node, so each pod gets a line.

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use serde_json::Value;

use super::Credentials;
use super::language::{Language, PODS, build};
use super::provider::{Endpoint, Fault, Headers, Provider, Reply, mean};
use crate::api::names::percent_encode;
use crate::error::Result;
use crate::expr::Segment;
use crate::verify::TimeRange;

const FOREIGN: Fault = Fault::Foreign("https://ACCOUNT.saas.appdynamics.com");
const PATHS_AT_ONCE: usize = 4;

pub struct AppDynamics;

#[async_trait]
impl Provider for AppDynamics {
    fn write_query(&self, segments: Vec<Segment>, pods: &[String]) -> Result<String, String> {
        build(segments, MetricPath, pods)
    }

    fn resolution(&self) -> Option<i64> {
        Some(60)
    }

    /// An API client has none yet: it signs in first.
    fn credential(&self, connector: &dyn Credentials) -> Result<Headers> {
        let (name, credential) = match client(connector)? {
            Some(_) => ("clientId", Some(Headers::new())),
            None => ("username", connector.token_or_login()?),
        };
        let credential = credential
            .ok_or_else(|| connector.lacks("use clientId and clientSecret, username and password, or token"))?;
        let is_bearer = credential.iter().any(|(_, value)| value.starts_with("Bearer "));
        if !is_bearer && connector.line(&[name])?.is_some_and(|text| !text.contains('@')) {
            return Err(connector.bad_secret(&format!("{name} names no account; write it as NAME@ACCOUNT")));
        }
        Ok(credential)
    }

    async fn test(&self, api: &dyn Endpoint) -> Result<()> {
        get(api, "rest/applications", &[]).await?.json().as_array().map(drop).ok_or_else(|| api.explain(FOREIGN))
    }

    /// Each line is an application's name, a bar, and a metric's path.
    async fn query(&self, api: &dyn Endpoint, lines: &str, range: TimeRange) -> Result<Vec<f64>> {
        let each = Vec::from_iter(lines.lines().map(|line| query_path(api, line, range.in_whole_minutes())));
        futures::stream::iter(each).buffered(PATHS_AT_ONCE).try_concat().await
    }
}

fn client(connector: &dyn Credentials) -> Result<Option<(&str, &str)>> {
    Ok(connector.line(&["clientId"])?.zip(connector.line(&["clientSecret"])?))
}

/// The Connector's URL may end in `/controller` already.
fn below_controller(api: &dyn Endpoint, path: &str) -> Result<String> {
    let has_it = api.connector().url()?.path().trim_end_matches('/').ends_with("/controller");
    Ok(if has_it { path.to_owned() } else { format!("controller/{path}") })
}

async fn access_token(api: &dyn Endpoint, (id, secret): (&str, &str)) -> Result<String> {
    let form = [("grant_type", "client_credentials"), ("client_id", id), ("client_secret", secret)];
    let reply = api.post(&below_controller(api, "api/oauth/access_token")?, &form).await?;
    match reply.json()["access_token"].as_str() {
        Some(token) if !token.is_empty() && !token.contains(char::is_control) => Ok(token.to_owned()),
        _ if reply.code == 400 => {
            Err(api.connector().bad_secret("AppDynamics refuses it; check clientId and clientSecret"))
        }
        _ => Err(api.explain(FOREIGN)),
    }
}

async fn get(api: &dyn Endpoint, path: &str, fields: &[(&str, &str)]) -> Result<Reply> {
    if let Some(client) = client(api.connector())? {
        api.sign_in(Box::pin(access_token(api, client))).await?;
    }
    api.get(&below_controller(api, path)?, &[fields, &[("output", "JSON")]].concat()).await
}

async fn query_path(api: &dyn Endpoint, line: &str, range: TimeRange) -> Result<Vec<f64>> {
    let (application, path) = line.split_once('|').unwrap_or((line, ""));
    let (from, to) = range.milliseconds();
    let fields = [
        ("metric-path", path),
        ("time-range-type", "BETWEEN_TIMES"),
        ("start-time", &from.to_string()),
        ("end-time", &to.to_string()),
        // Rolled up, a minute that starts at the range's end could not be left out.
        ("rollup", "false"),
    ];
    let address = format!("rest/applications/{}/metric-data", percent_encode(application.trim()));
    values(&get(api, &address, &fields).await?, path, range).map_err(|fault| api.explain(fault))
}

fn values(reply: &Reply, path: &str, range: TimeRange) -> Result<Vec<f64>, Fault> {
    if reply.code == 400 {
        return Err(Fault::Refused(without_tags(&String::from_utf8_lossy(&reply.body))));
    }
    let metrics = reply.json();
    let metrics = metrics.as_array().filter(|_| reply.code == 200).ok_or(FOREIGN)?;
    let mut all = metrics.iter().map(|metric| value(metric, range)).collect::<Option<Vec<_>>>().ok_or(FOREIGN)?;
    // A wildcard also lists nodes that are long gone. But one pod's data must not hide that another has none.
    all.retain(|value| !value.is_nan() || !path.contains('*'));
    Ok(if all.is_empty() { vec![f64::NAN] } else { all })
}

/// The mean of the range's minutes. A metric with the name METRIC DATA NOT FOUND has none.
fn value(metric: &Value, range: TimeRange) -> Option<f64> {
    let (mut whole, (from, to)) = (Vec::new(), range.milliseconds());
    for point in metric["metricValues"].as_array()? {
        // Without an observation, its 0 is no measurement.
        if (from..to).contains(&point["startTimeInMillis"].as_i64()?) && point["count"] != 0 {
            whole.push(point["value"].as_f64()?);
        }
    }
    Some(mean(&whole))
}

/// A refusal may come as a web page.
fn without_tags(page: &str) -> String {
    let body = page.split_once("<body>").map_or(page, |(_, body)| body);
    let texts = body.split('<').map(|part| part.split_once('>').map_or(part, |(_, text)| text));
    Vec::from_iter(texts.flat_map(str::split_whitespace)).join(" ")
}

const MAX_PATHS: usize = 50;

struct MetricPath;

impl Language for MetricPath {
    const PODS_FORM: &str = "Individual Nodes|<+verify.pods>|";

    fn read(&mut self, _: char) {}

    fn escape(&self, text: &str, is_data: bool) -> Result<String, &'static str> {
        let is_name = !text.trim().is_empty() && !text.contains(['|', '*', '\\']);
        (!is_data || is_name).then(|| text.to_owned()).ok_or("give one name, without |, * or \\")
    }

    fn finish(query: &str, pods: &[String]) -> Result<String, String> {
        let names_application =
            |(name, path): (&str, &str)| !matches!(name.trim(), "" | "." | "..") && !path.is_empty();
        if query.contains('\n') || !query.split_once('|').is_some_and(names_application) {
            return Err("write one line with the application and a metric's path, as in Shop|Overall Application Performance|Errors per Minute".to_owned());
        }
        match query.contains(PODS) {
            false => Ok(query.to_owned()),
            true if pods.len() > MAX_PATHS => Err(format!(
                "<+verify.pods> has {} pods, past the limit of {MAX_PATHS} for AppDynamics; ask about their tier",
                pods.len()
            )),
            true => Ok(Vec::from_iter(pods.iter().map(|pod| query.replace(PODS, pod))).join("\n")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(code: u16, body: impl ToString, path: &str) -> Result<String, Fault> {
        let reply = Reply { code, body: body.to_string().into() };
        values(&reply, path, TimeRange { from: 60, to: 240 }).map(|values| format!("{values:?}"))
    }

    #[test]
    fn only_observed_minutes_of_the_range_count_and_a_named_node_must_have_some() {
        let points = [(0, 1, 90), (60, 1, 1), (120, 0, 0), (180, 4, 3), (240, 1, 90)]
            .map(|(start, count, value)| json!({"startTimeInMillis": start * 1000, "count": count, "value": value}));
        let missing = json!({"metricName": "METRIC DATA NOT FOUND", "metricValues": []});
        assert_eq!(read(200, json!([{"metricValues": points}, missing]), "a|*|c"), Ok("[2.0]".into()));
        assert_eq!(read(200, json!([missing]), "a|b|c"), Ok("[NaN]".into()));
        assert_eq!(read(200, "[]", "a|b|c"), Ok("[NaN]".into()));
    }

    #[test]
    fn an_error_is_never_an_empty_result() {
        let page =
            "<html><head><style>h1 {}</style></head><body><h1>400</h1>\n<p>No such application</p></body></html>";
        assert_eq!(read(400, page, "a"), Err(Fault::Refused("400 No such application".into())));
        for (code, body) in [(200, "<metric-datas/>"), (200, "[{}]"), (200, r#"[{"metricValues": [{}]}]"#), (404, "[]")]
        {
            assert_eq!(read(code, body, "a"), Err(FOREIGN), "{body}");
        }
    }
}
