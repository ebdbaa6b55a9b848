//! Builds an `http` step's request, escaping each value for the place that it enters, and judges the reply.

use std::collections::BTreeMap;

use serde_json::Value;

use super::RunScope;
use crate::api::names::percent_encode;
use crate::api::{Http, Problem};
use crate::error::bail;
use crate::expr::{self, Entry, Error, Evaluator, Overlay, Result, Scope, Segment};

const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

/// Has no `Debug`, because it may hold secrets.
pub struct HttpRequest {
    pub method: String,
    pub url: String,
    pub headers: BTreeMap<String, String>,
    pub body: Option<String>,
    pub connector: Option<String>,
}

pub fn http_request(evaluator: &Evaluator, field_path: &str, step: &Http) -> Result<HttpRequest> {
    let field = |name: &str| format!("{field_path}.http.{name}");
    let header = |(name, text): (&String, &String)| {
        let field_path = field(&format!("headers.{name}"));
        let value = evaluator.text(&field_path, text)?;
        // A Secret made from a file often ends in a line break.
        match value.trim() {
            _ if name.is_empty()
                || !name.chars().all(|c| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c)) =>
            {
                Err(Problem::new(field_path, "this cannot name a header; use letters, digits and -").into())
            }
            _ if step.connector_ref.is_some() && name.eq_ignore_ascii_case("host") => {
                bail!(field_path, "it could send the Connector's credential to another site; remove it")
            }
            value if value.contains(char::is_control) => {
                bail!(field_path, "the value holds a line break or another control character; give one line")
            }
            value => Ok((name.to_lowercase(), value.to_owned())),
        }
    };
    let method = step.method.as_ref().map_or(Ok("GET".to_owned()), |text| evaluator.text(&field("method"), text));
    let url = evaluator
        .segments(&field("url"), &step.url)
        .and_then(|segments| url(segments, step.connector_ref.is_some()).map_err(|error| error.at(&field("url"))));
    let headers = expr::all(step.headers.iter().map(header));
    let segments = step.body.as_ref().map(|text| evaluator.segments(&field("body"), text)).transpose();
    // A mistake in any field comes before a value that another waits for.
    let parts =
        [method.as_ref().map(drop), url.as_ref().map(drop), headers.as_ref().map(drop), segments.as_ref().map(drop)];
    expr::all(parts.map(|result| result.map_err(Error::clone)))?;

    let (method, mut headers) = (method?.to_uppercase(), BTreeMap::from_iter(headers?));
    if !METHODS.contains(&method.as_str()) {
        bail!(field("method"), "{method} is no method; use one of: {}", METHODS.join(", "));
    }
    if step.body.as_ref().is_some_and(|text| text.trim_start().starts_with(['{', '['])) {
        headers.entry("content-type".to_owned()).or_insert_with(|| "application/json".to_owned());
    }
    let body = segments?
        .map(|segments| body(segments, &headers.get("content-type").cloned().unwrap_or_default().to_lowercase()));
    let connector =
        crate::plan::fields::connector_name(evaluator, &format!("{field_path}.http"), step.connector_ref.as_ref())?;
    Ok(HttpRequest { method, url: url?, headers, body, connector })
}

/// With a Connector, a URL may be just a path.
fn url(segments: Vec<Segment>, has_connector: bool) -> Result<String> {
    let mut url = String::new();
    for segment in segments {
        let after_authority = url.split_once("://").map_or(has_connector, |(_, rest)| rest.contains(['/', '?', '#']));
        match segment {
            Segment::Written(text) => url += &text,
            // What stands first is the address itself.
            Segment::Defined(text) | Segment::Data(text) if url.is_empty() => url += text.trim(),
            Segment::Defined(text) if !url.contains('?') => url += text.trim(),
            // No escape keeps a server from reading these as steps in the path, nor the other as more of the host's name.
            Segment::Data(text) if !url.contains('?') && (text == "." || text == "..") => {
                return Err(Error::unplaced(format!("\"{text}\" would change the path; give another value")));
            }
            Segment::Data(_) if !after_authority && !url.ends_with(['/', '.', '-', ':']) => {
                return Err(Error::unplaced(
                    "an input or output would become part of the host's name; put a / before it",
                ));
            }
            Segment::Defined(text) | Segment::Data(text) => url += &percent_encode(&text),
        }
    }
    let has_scheme = url.starts_with("http://") || url.starts_with("https://");
    if has_scheme || has_connector && !url.contains("://") {
        Ok(url)
    } else {
        Err(Error::unplaced("it is not a URL; start it with http:// or https://"))
    }
}

fn body(segments: Vec<Segment>, content_type: &str) -> String {
    let (is_json, is_form) = (content_type.contains("json"), content_type.contains("x-www-form-urlencoded"));
    let is_whole = segments.len() == 1;
    let (mut body, mut in_string) = (String::new(), false);
    for segment in segments {
        match segment {
            Segment::Written(text) => {
                let mut escaped = false;
                for character in text.chars() {
                    in_string ^= character == '"' && !escaped;
                    escaped = character == '\\' && !escaped;
                }
                body += &text;
            }
            Segment::Defined(text) | Segment::Data(text) if is_form && !is_whole => body += &percent_encode(&text),
            Segment::Defined(text) | Segment::Data(text) if is_json && in_string => {
                let quoted = Value::from(text).to_string();
                body += &quoted[1..quoted.len() - 1];
            }
            // Outside a string it is one value: JSON as it is, or else text.
            Segment::Data(text) if is_json && text.parse::<Value>().is_err() => body += &Value::from(text).to_string(),
            Segment::Defined(text) | Segment::Data(text) => body += &text,
        }
    }
    body
}

/// A run's scope, with a reply. Without one yet, its values come later.
pub struct ReplyScope<'a> {
    pub run: RunScope<'a>,
    pub reply: Option<(u16, &'a str)>,
}

impl Overlay for ReplyScope<'_> {
    fn base(&self) -> &dyn Scope {
        &self.run
    }

    fn own(&self, path: &[&str]) -> Option<Entry<'_>> {
        match path {
            ["httpResponseCode"] => Some(self.reply.map_or(Entry::Later, |(code, _)| Entry::Data(code.into()))),
            ["httpResponseBody"] => Some(self.reply.map_or(Entry::Later, |(_, body)| Entry::Data(body.into()))),
            [] => {
                let Entry::Group(roots) = self.run.get(path)? else { return None };
                Some(Entry::Group([roots, vec!["httpResponseCode".into(), "httpResponseBody".into()]].concat()))
            }
            _ => None,
        }
    }
}

impl ReplyScope<'_> {
    /// Whether the reply meets the step's assertion.
    pub fn passes(&self, field_path: &str, step: &Http) -> Result<bool> {
        match &step.assertion {
            Some(text) => Evaluator::new(self, None).condition(&format!("{field_path}.http.assertion"), text),
            None => Ok(self.reply.is_some_and(|(code, _)| (200..300).contains(&code))),
        }
    }

    pub fn outputs(&self, field_path: &str, step: &Http) -> Result<BTreeMap<String, String>> {
        Evaluator::new(self, None).texts(&format!("{field_path}.http.outputs"), &step.outputs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::StepKind;
    use crate::plan::testing::Project;

    fn request(fields: &str, input: &str) -> Result<HttpRequest, String> {
        let pipeline = format!(
            "{{variables: {{x: '<+input>.regex((?s).*)', base: 'http://a/b'}}, stages: [{{name: s, steps: [{{http: {{{fields}}}}}]}}]}}"
        );
        let plan = Project::new(&pipeline.replace("$X", "<+pipeline.variables.x>"))
            .plan(&format!("x: {}", Value::from(input)))?;
        let StepKind::Http(step) = &plan.stages[0].steps[0].kind else { panic!() };
        Ok(http_request(&Evaluator::new(&RunScope::planning(&plan, Some(0)), None), "", step).unwrap())
    }

    #[test]
    fn an_input_stays_one_part_of_the_url() {
        let url = request("url: '<+pipeline.variables.base>/$X?q=$X'", "a/../b&c=d é").unwrap().url;
        assert_eq!(url, "http://a/b/a%2F..%2Fb%26c%3Dd%20%C3%A9?q=a%2F..%2Fb%26c%3Dd%20%C3%A9");
        assert!(
            request("url: 'http://a/$X/b'", "..").err().unwrap().contains("http.url: \"..\" would change the path")
        );
        assert!(request("url: 'http://a$X'", ".example").err().unwrap().contains("host's name"));
        assert!(request("url: 'file:///a'", "").err().unwrap().contains("start it with http://"));
    }

    #[test]
    fn an_input_stays_one_value_of_a_header_or_body() {
        let hostile = r#"1", "admin": "true"#;
        let json = request(r#"url: 'http://a', body: '{"a": "\"$X", "b": $X}'"#, hostile).unwrap();
        assert_eq!(
            json.body.unwrap().parse::<Value>().unwrap(),
            serde_json::json!({"a": format!("\"{hostile}"), "b": hostile})
        );
        assert_eq!(json.headers["content-type"], "application/json");
        let form = "url: 'http://a', headers: {Content-Type: application/x-www-form-urlencoded}, body: 'a=$X'";
        assert_eq!(request(form, "1&b=2").unwrap().body.unwrap(), "a=1%26b%3D2");
        assert!(
            request("url: 'http://a', headers: {A: $X}", "1\r\nB: 2")
                .err()
                .unwrap()
                .contains("headers.A: the value holds a line break")
        );
    }
}
