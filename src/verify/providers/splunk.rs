//! Search jobs of Splunk's REST API, version 2. Unlike a one-shot search, a job tells whether it was cut short.

use std::time::Duration;

use async_trait::async_trait;
use regex::Regex;
use serde_json::Value;

use super::Credentials;
use super::language::{Language, any_of, build, fill, is_word, listed};
use super::provider::{Endpoint, Fault, Headers, Provider, Reply};
use crate::api::items;
use crate::api::names::percent_encode;
use crate::error::Result;
use crate::expr::Segment;
use crate::verify::TimeRange;

const FOREIGN: Fault = Fault::Foreign("https://HOST:8089, of Splunk 9.0.1 or later");
const JOBS: &str = "services/search/v2/jobs";
const JSON: (&str, &str) = ("output_mode", "json");
const PAGE_ROWS: usize = 100;
const MAX_ROWS: usize = 1000;
const POLL_PAUSE: Duration = Duration::from_millis(500);
const CANCEL_TIME: Duration = Duration::from_secs(5);
/// After so many seconds without a call, Splunk ends and forgets a job that was left behind.
const IDLE_SECONDS: &str = "120";

pub struct Splunk;

#[async_trait]
impl Provider for Splunk {
    fn write_query(&self, segments: Vec<Segment>, pods: &[String]) -> Result<String, String> {
        build(segments, Spl::default(), pods)
    }

    fn credential(&self, connector: &dyn Credentials) -> Result<Headers> {
        connector.token_or_login()?.ok_or_else(|| connector.lacks("use token, or username and password"))
    }

    async fn test(&self, api: &dyn Endpoint) -> Result<()> {
        let reply = api.get(JOBS, &[JSON, ("count", "1")]).await?;
        reply.json()["entry"].as_array().map(drop).ok_or_else(|| api.explain(FOREIGN))
    }

    async fn query(&self, api: &dyn Endpoint, search: &str, range: TimeRange) -> Result<Vec<f64>> {
        let form = [
            JSON,
            ("search", &with_command(search)),
            ("earliest_time", &range.from.to_string()),
            ("latest_time", &range.to.to_string()),
            ("allow_partial_results", "false"),
            ("auto_cancel", IDLE_SECONDS),
            ("timeout", IDLE_SECONDS),
        ];
        let id = job_id(&api.post(JOBS, &form).await?).map_err(|fault| api.explain(fault))?;
        let job = format!("{JOBS}/{}", percent_encode(&id));
        let values = results(api, &job).await;
        // A finished job counts against the user's disk quota. If this fails, the job still expires.
        let control = format!("{job}/control");
        tokio::time::timeout(CANCEL_TIME, api.post(&control, &[JSON, ("action", "cancel")])).await.ok();
        values
    }
}

/// The search bar adds this word, and the API does not.
fn with_command(search: &str) -> String {
    let has_it = search.starts_with('|') || search.split_whitespace().next() == Some("search");
    if has_it { search.to_owned() } else { format!("search {search}") }
}

async fn results(api: &dyn Endpoint, job: &str) -> Result<Vec<f64>> {
    // The caller bounds the time.
    let total = loop {
        match row_count(&api.get(job, &[JSON]).await?).map_err(|fault| api.explain(fault))? {
            Some(total) => break total,
            None => tokio::time::sleep(POLL_PAUSE).await,
        }
    };
    let mut all = Vec::new();
    while all.len() < total {
        let fields = [JSON, ("offset", &all.len().to_string()), ("count", &PAGE_ROWS.to_string())];
        let page = api.get(&format!("{job}/results"), &fields).await?;
        all.extend(values(&page).map_err(|fault| api.explain(fault))?);
    }
    Ok(all)
}

/// The texts of these types. Messages come as a list, or as a map of lists by type.
fn messages(holder: &Value, types: &[&str]) -> Option<String> {
    let listed = items(&holder["messages"]).iter().filter_map(|one| Some((one["type"].as_str()?, &one["text"])));
    let by_type = holder["messages"].as_object().into_iter().flatten();
    let all = listed.chain(by_type.flat_map(|(kind, texts)| items(texts).iter().map(move |text| (&**kind, text))));
    let wanted = all.filter(|(kind, _)| types.iter().any(|wanted| wanted.eq_ignore_ascii_case(kind)));
    let texts = Vec::from_iter(wanted.map(|(_, text)| text.as_str().unwrap_or_default()));
    (!texts.is_empty()).then(|| texts.join(" "))
}

/// A lost indexer or a cut subsearch shows only as a warning.
fn check_messages(holder: &Value) -> Result<(), Fault> {
    let fatal = messages(holder, &["FATAL"]).map(Fault::Refused);
    fatal.or_else(|| messages(holder, &["ERROR", "WARN"]).map(Fault::Partial)).map_or(Ok(()), Err)
}

fn job_id(reply: &Reply) -> Result<String, Fault> {
    let body = reply.json();
    match (reply.code, body["sid"].as_str()) {
        (200 | 201, Some(id)) if id.contains(char::is_alphanumeric) => Ok(id.to_owned()),
        (400, _) => Err(messages(&body, &["FATAL", "ERROR", "WARN"]).map_or(FOREIGN, Fault::Refused)),
        _ => Err(FOREIGN),
    }
}

/// The body of a reply about a job.
fn of_job(reply: &Reply) -> Result<Value, Fault> {
    if reply.code == 404 { Err(Fault::Partial("the search job is gone".to_owned())) } else { Ok(reply.json()) }
}

/// `None` while the job runs.
fn row_count(reply: &Reply) -> Result<Option<usize>, Fault> {
    if reply.code == 204 {
        return Ok(None);
    }
    let body = of_job(reply)?;
    let job = &body["entry"][0]["content"];
    match job["dispatchState"].as_str().ok_or(FOREIGN)? {
        "QUEUED" | "PARSING" | "RUNNING" | "FINALIZING" | "PAUSE" | "PAUSED" => return Ok(None),
        "DONE" => check_messages(job)?,
        state => return check_messages(job).and(Err(Fault::Partial(format!("the search job ended as {state}")))),
    }
    match job["resultCount"].as_u64().ok_or(FOREIGN)? {
        _ if job["isFinalized"] == true => Err(Fault::Partial("the search job was stopped early".to_owned())),
        rows if rows > MAX_ROWS as u64 => {
            Err(Fault::TooMuch(format!("the search gives {rows} rows, past the limit of {MAX_ROWS}")))
        }
        rows => Ok(Some(rows as usize)),
    }
}

/// Each row is a series. Splunk writes numbers as text, and leaves out a field that is null.
fn values(page: &Reply) -> Result<Vec<f64>, Fault> {
    let body = of_job(page)?;
    check_messages(&body)?;
    let rows = items(&body["results"]);
    if rows.is_empty() || body["preview"] == true {
        return Err(Fault::Partial("some rows of the search are missing".to_owned()));
    }
    let has_columns = |row: &Value| row.as_object().is_some_and(|row| row.keys().any(|name| !name.starts_with('_')));
    let number = |row: &Value| match &row["value"] {
        // `timechart ... by` names its columns after the series, whatever `AS` says.
        Value::Null if !row["_span"].is_null() && has_columns(row) => None,
        Value::Null => Some(f64::NAN),
        Value::String(text) if text.is_empty() => Some(f64::NAN),
        Value::String(text) => text.trim().parse().ok(),
        other => other.as_f64(),
    };
    let unfit = || Fault::Unfit("the field value must be one number in each row; use a command such as stats".into());
    rows.iter().map(number).collect::<Option<_>>().ok_or_else(unfit)
}

const OPERATORS: &[&str] = &["and", "or", "not", "xor", "in", "like", "as", "by"];

#[derive(Default)]
struct Spl {
    /// What ends the string, the macro or the comment that the query is in.
    closer: Option<char>,
    after_backslash: bool,
    /// The command so far, without its strings and spaces.
    command: String,
    is_piped: bool,
}

impl Language for Spl {
    const PODS_FORM: &str = r#"pod IN (<+verify.pods>), or | regex pod="<+verify.pods>""#;

    fn read(&mut self, character: char) {
        match (self.closer, character) {
            _ if std::mem::take(&mut self.after_backslash) => {}
            (None | Some('"'), '\\') => self.after_backslash = true,
            (None, '"' | '`') => self.closer = Some(character),
            (None, '|' | '[') => (self.command, self.is_piped) = (String::new(), true),
            (None, _) if character.is_whitespace() => {}
            (None, _) => self.command.push(character.to_ascii_lowercase()),
            (Some(end), _) => self.closer = (end != character).then_some(end),
        }
    }

    fn escape(&self, text: &str, is_data: bool) -> Result<String, &'static str> {
        let is_read_again = self.is_piped && self.command.starts_with("map") || self.command.ends_with("searchmatch(");
        let in_text = self.closer == Some('"') && !is_read_again;
        match self.closer {
            _ if self.after_backslash => Err("a backslash stands just before its expression, so write two"),
            // No escape takes the meaning from these.
            _ if is_data && text.contains(['*', '`']) => Err("give a value without * or `"),
            None if is_data && self.is_piped && self.command.is_empty() => Err("write the command's name yourself"),
            None if is_data && !is_word(text, "_.:", OPERATORS) => Err("put its expression in double quotes"),
            _ if is_data && !in_text && !is_word(text, "_.:-", OPERATORS) => {
                Err("in a macro, a comment, searchmatch or map, give only letters, digits and _.:-")
            }
            Some('"') => Ok(text.replace('\\', "\\\\").replace('"', "\\\"")),
            _ => Ok(text.to_owned()),
        }
    }

    fn finish(query: &str, pods: &[String]) -> Result<String, String> {
        // Splunk leaves out a field that is null, so a reply cannot tell this mistake from a lack of data.
        if !Regex::new(r#"\b(?i:as)\s+"?value\b|\bvalue"?\s*="#).is_ok_and(|naming| naming.is_match(query)) {
            return Err("no field is named value; end the search with one, as in | stats count AS value".to_owned());
        }
        let list = listed(pods, |pod| format!("\"{pod}\""));
        let query = fill(query, r"(?i)(\sIN\s*\()\s*PODS\s*\)", |start| format!("{start}{list})"))?;
        // Unlike PromQL's, a regular expression here may match part of a name.
        let form = r#"(\bregex\s+[\w.]+\s*=\s*|\bmatch\(\s*[\w.']+\s*,\s*)"PODS""#;
        fill(&query, form, |start| format!("{start}\"^({})$\"", any_of(pods)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn reply(code: u16, body: Value) -> Reply {
        Reply { code, body: body.to_string().into() }
    }

    fn job(state: &str, field: &str, value: Value) -> Result<Option<usize>, Fault> {
        let mut content = json!({"dispatchState": state, "resultCount": 3, "isFinalized": false});
        content[field] = value;
        row_count(&reply(200, json!({"entry": [{"content": content}]})))
    }

    #[test]
    fn only_a_job_that_ran_to_its_end_without_a_warning_is_read() {
        let said = |kind: &str| json!([{"type": kind, "text": "why"}]);
        assert_eq!(job("DONE", "messages", said("INFO")), Ok(Some(3)));
        assert_eq!(job("RUNNING", "messages", json!([])), Ok(None));
        assert_eq!(row_count(&reply(204, Value::Null)), Ok(None));
        assert_eq!(job("FAILED", "messages", said("FATAL")), Err(Fault::Refused("why".into())));
        for messages in [said("WARN"), said("ERROR"), json!({"warn": ["why"]})] {
            assert_eq!(job("DONE", "messages", messages), Err(Fault::Partial("why".into())));
        }
        assert!(matches!(job("DONE", "isFinalized", json!(true)), Err(Fault::Partial(_))));
        assert!(matches!(job("USER_CANCEL", "messages", json!([])), Err(Fault::Partial(_))));
        assert!(matches!(job("DONE", "resultCount", json!(1001)), Err(Fault::TooMuch(_))));
        assert!(matches!(row_count(&reply(404, Value::Null)), Err(Fault::Partial(_))));
        assert_eq!(row_count(&reply(200, json!({"entry": []}))), Err(FOREIGN));
        assert_eq!(job_id(&reply(201, json!({"sid": ".."}))), Err(FOREIGN));
    }

    #[test]
    fn each_row_gives_its_value() {
        let read = |rows: Value| values(&reply(200, json!({"results": rows})));
        assert_eq!(format!("{:?}", read(json!([{"value": "1.5"}, {"value": 2}, {"pod": "a"}]))), "Ok([1.5, 2.0, NaN])");
        assert!(matches!(read(json!([{"value": "high"}])), Err(Fault::Unfit(_))));
        assert!(matches!(read(json!([{"value": ["1", "2"]}])), Err(Fault::Unfit(_))));
        assert!(matches!(read(json!([{"_time": "t", "_span": "60", "web-1": "7"}])), Err(Fault::Unfit(_))));
        assert!(read(json!([{"_time": "t", "_span": "60"}])).unwrap()[0].is_nan());
        assert!(matches!(read(json!([])), Err(Fault::Partial(_))));
    }

    #[test]
    fn a_search_starts_with_a_command() {
        let searches = ["index=a", "searches=1", "search\nindex=a", "| mstats"].map(with_command);
        assert_eq!(searches, ["search index=a", "search searches=1", "search\nindex=a", "| mstats"]);
    }
}
