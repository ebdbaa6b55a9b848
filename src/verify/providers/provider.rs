//! What a metric provider does, and what it is given to do it with.

use async_trait::async_trait;
use futures::future::BoxFuture;
use serde_json::Value;
use url::Url;

use super::language::PODS;
use crate::error::{Failure, Result};
use crate::expr::Segment;
use crate::verify::time_range::TimeRange;

pub type Headers = Vec<(&'static str, String)>;
pub type Fields<'a> = &'a [(&'a str, &'a str)];

#[async_trait]
pub trait Provider: Sync {
    /// Writes a query so that no input or output becomes part of its structure. The error is for the user.
    fn write_query(&self, segments: Vec<Segment>, pods: &[String]) -> Result<String, String>;

    /// What `<+verify.pods>` is in those segments.
    fn pods_placeholder(&self, _pods: &[String]) -> String {
        PODS.to_owned()
    }

    /// If not, its queries name their own ranges.
    fn takes_time_range(&self) -> bool {
        true
    }

    /// In seconds: how often it has new data, if that does not follow from the window.
    fn resolution(&self) -> Option<i64> {
        None
    }

    fn credential(&self, connector: &dyn Credentials) -> Result<Headers>;

    /// A call that needs the same rights as a query.
    async fn test(&self, api: &dyn Endpoint) -> Result<()>;

    /// The value of each series. NaN and infinity are values too.
    async fn query(&self, api: &dyn Endpoint, query: &str, range: TimeRange) -> Result<Vec<f64>>;
}

/// A Connector with its Secret.
pub trait Credentials: Sync {
    fn url(&self) -> Result<Url>;
    /// The text under the first of `keys` that has one.
    fn line(&self, keys: &[&str]) -> Result<Option<&str>>;
    /// The value of an `Authorization` header, from the keys that every Connector may have.
    fn authorization(&self) -> Result<Option<String>>;
    /// A bearer token, or else a user name and password.
    fn token_or_login(&self) -> Result<Option<Headers>>;
    fn lacks(&self, remedy: &str) -> Failure;
    fn bad_secret(&self, message: &str) -> Failure;
}

/// Calls below the Connector's URL, with its credential.
#[async_trait]
pub trait Endpoint: Sync {
    fn connector(&self) -> &dyn Credentials;
    async fn get(&self, path: &str, fields: Fields<'_>) -> Result<Reply>;
    async fn post(&self, path: &str, fields: Fields<'_>) -> Result<Reply>;
    /// Later calls carry the token. Queries that run side by side ask for it once.
    async fn sign_in(&self, token: BoxFuture<'_, Result<String>>) -> Result<()>;
    /// Says in the provider's own words why it gave no values.
    fn explain(&self, fault: Fault) -> Failure;
}

/// A success, or a refusal that may give its reason in the body.
pub struct Reply {
    pub code: u16,
    pub body: Vec<u8>,
}

impl Reply {
    /// Null if the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

/// Why a reply gives no values.
#[derive(Debug, PartialEq)]
pub enum Fault {
    /// With the provider's reason.
    Refused(String),
    /// With the provider's reason. The next sample may be whole.
    Partial(String),
    TooMuch(String),
    /// The query works, but gives nothing to judge. With the remedy.
    Unfit(String),
    /// The reply is some other server's. With an example of the right URL.
    Foreign(&'static str),
}

/// NaN if there are no points.
pub fn mean(points: &[f64]) -> f64 {
    points.iter().sum::<f64>() / points.len() as f64
}
