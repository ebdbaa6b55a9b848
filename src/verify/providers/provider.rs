//! What a metric provider does, and what it is given to do it with.

use futures::future::BoxFuture;
use serde_json::Value;
use url::Url;

use super::language::PODS;
use crate::api::Reason;
use crate::error::Failure;
use crate::expr::Segment;
use crate::verify::time_range::TimeRange;

/// For the result of a call.
pub type Call<'a, T> = BoxFuture<'a, Result<T, Failure>>;
pub type Headers = Vec<(&'static str, String)>;
pub type Fields<'a> = &'a [(&'a str, &'a str)];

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

    fn credential(&self, connector: &dyn Credentials) -> Result<Headers, Failure>;

    /// A call that needs the same rights as a query.
    fn test<'a>(&self, api: &'a dyn Endpoint) -> Call<'a, ()>;

    /// The value of each series. NaN and infinity are values too.
    fn query<'a>(&self, api: &'a dyn Endpoint, query: &'a str, range: TimeRange) -> Call<'a, Vec<f64>>;
}

/// A Connector with its Secret.
pub trait Credentials: Sync {
    fn url(&self) -> Result<Url, Failure>;
    /// The text under the first of `keys` that has one.
    fn line(&self, keys: &[&str]) -> Result<Option<&str>, Failure>;
    /// The value of an `Authorization` header, from the keys that every Connector may have.
    fn authorization(&self) -> Result<Option<String>, Failure>;
    /// A bearer token, or else a user name and password.
    fn token_or_login(&self) -> Result<Option<Headers>, Failure>;
    fn lacks(&self, remedy: &str) -> Failure;
    fn bad_secret(&self, message: &str) -> Failure;
}

/// Calls below the Connector's URL, with its credential.
pub trait Endpoint: Sync {
    fn connector(&self) -> &dyn Credentials;
    fn get<'a>(&'a self, path: &'a str, fields: Fields<'a>) -> Call<'a, Reply>;
    fn post<'a>(&'a self, path: &'a str, fields: Fields<'a>) -> Call<'a, Reply>;
    /// Later calls carry the token. Queries that run side by side ask for it once.
    fn sign_in<'a>(&'a self, token: Call<'a, String>) -> Call<'a, ()>;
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

pub fn invalid(message: String) -> Failure {
    Failure::new(Reason::InvalidDefinition, message)
}

/// The items of a list. Anything else has none.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// NaN if there are no points.
pub fn mean(points: &[f64]) -> f64 {
    points.iter().sum::<f64>() / points.len() as f64
}
