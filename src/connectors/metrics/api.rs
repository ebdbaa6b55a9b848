//! Calls below a provider's URL, with its credential, bounded in size, time and tries.

use std::time::Duration;

use async_trait::async_trait;
use futures::future::BoxFuture;
use jiff::Timestamp;
use reqwest::header::CONTENT_TYPE;
use tokio::sync::OnceCell;
use url::Url;

use super::rate_limit;
use crate::api::{Reason, shorten};
use crate::connectors::http::{Http, read_body};
use crate::connectors::{Connector, SILENCE, unreachable, with_retries, within};
use crate::error::{Failure, Result};
use crate::expr::Redactor;
use crate::plan::address;
use crate::verify::providers::{Credentials, Endpoint, Fault, Fields, Headers, Reply};

const JSON: &str = "application/json";
const MAX_REPLY: usize = 1 << 20;
/// How long, and how often, one call waits for a rate limit.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const MAX_PAUSES: usize = 3;
const QUOTED_BYTES: usize = 200;

pub(super) struct Api {
    pub connector: Connector,
    http: Http,
    credential: Headers,
    /// A bearer token that the provider gave for the credential.
    session: OnceCell<String>,
    redactor: Redactor,
}

enum Answer {
    Given(Reply),
    Limited(u16, Duration),
}

impl Api {
    pub fn new(connector: Connector, credential: Headers, redactor: &Redactor) -> Self {
        let http = Http::new(Some(connector.clone()));
        Self { connector, http, credential, session: OnceCell::new(), redactor: redactor.clone() }
    }

    /// The Connector's query, if any, stays.
    fn url(&self, path: &str) -> Result<Url> {
        let mut url = self.connector.url()?;
        url.set_path(&format!("{}/{path}", url.path().trim_end_matches('/')));
        self.connector.check_covers(&url)?;
        Ok(url)
    }

    async fn call(&self, url: &Url, form: Option<String>) -> Result<Reply> {
        let (mut left, mut pauses) = (LONGEST_WAIT, 0);
        loop {
            match with_retries(|| within(SILENCE, self.once(url, form.clone()))).await? {
                Answer::Given(reply) => return Ok(reply),
                Answer::Limited(code, pause) if pause > left || pauses == MAX_PAUSES => {
                    let (server, seconds) = (address::shown(url), pause.as_secs());
                    let limit = format!("{server} answered {code}, and its rate limit lasts {seconds}s more");
                    return Err(unreachable(format!("{limit}; ask less often, or have the limit raised")));
                }
                Answer::Limited(_, pause) => {
                    left -= pause;
                    pauses += 1;
                    tokio::time::sleep(pause).await;
                }
            }
        }
    }

    async fn once(&self, url: &Url, form: Option<String>) -> Result<Answer> {
        let mut headers = self.credential.clone();
        headers.extend(self.session.get().map(|token| ("authorization", format!("Bearer {token}"))));
        headers.push(("accept", JSON.to_owned()));
        let reply = self.http.call(url, &headers, form).await?;
        let code = reply.status().as_u16();
        if let Some(pause) = rate_limit::pause(code, reply.headers(), Timestamp::now()) {
            return Ok(Answer::Limited(code, pause));
        }
        let is_json =
            reply.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(JSON.as_bytes()));
        let reply = match code {
            400 | 422 => reply,
            // The provider's own answer about a metric or a job, and not a wrong address.
            404 if is_json => reply,
            413 | 414 | 431 => return Err(self.explain(Fault::TooMuch(format!("the request is too long ({code})")))),
            _ => self.http.accept(reply, url)?,
        };
        Ok(Answer::Given(Reply { code, body: read_body(reply, MAX_REPLY, "the reply").await? }))
    }
}

fn encode(fields: Fields) -> String {
    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
}

#[async_trait]
impl Endpoint for Api {
    fn connector(&self) -> &dyn Credentials {
        &self.connector
    }

    async fn get(&self, path: &str, fields: Fields<'_>) -> Result<Reply> {
        let mut url = self.url(path)?;
        // Not every server reads + as a space.
        let query = url.query().map(str::to_owned).into_iter().chain([encode(fields).replace('+', "%20")]);
        url.set_query(Some(&Vec::from_iter(query).join("&")));
        self.call(&url, None).await
    }

    async fn post(&self, path: &str, fields: Fields<'_>) -> Result<Reply> {
        self.call(&self.url(path)?, Some(encode(fields))).await
    }

    async fn sign_in(&self, token: BoxFuture<'_, Result<String>>) -> Result<()> {
        let masked = || async { token.await.inspect(|token| self.redactor.add(token)) };
        self.session.get_or_try_init(masked).await.map(drop)
    }

    fn explain(&self, fault: Fault) -> Failure {
        let provider = self.connector.spec.r#type;
        // Masking comes before cutting, which could leave half a secret.
        let quote =
            |text: &str| shorten(self.redactor.redact(text).replace(char::is_control, " ").trim(), QUOTED_BYTES);
        match fault {
            Fault::Refused(why) => {
                Failure::invalid(format!("{provider:?} refuses the query: {}; correct it", quote(&why)))
            }
            Fault::Partial(why) => unreachable(format!(
                "{provider:?} gave only part of the data: {}; check the stores behind it",
                quote(&why)
            )),
            Fault::TooMuch(what) => Failure::new(Reason::LimitExceeded, format!("{what}; narrow the query")),
            Fault::Unfit(message) => Failure::invalid(message),
            Fault::Foreign(example) => Failure::invalid(format!(
                "the reply is not {provider:?}'s; set the url of Connector {} to one like {example}",
                self.connector.name
            )),
        }
    }
}
