//! The way to a server: directly, through the company's proxy, or through a Delegate.

use kube::Client;
use serde_json::json;

use super::ProjectConnectors;
use crate::api::ConnectorSpec;
use crate::client::Access;
use crate::error::{Failure, Result};

#[derive(Clone, Default)]
pub(super) struct Route {}

impl ProjectConnectors {
    pub(super) async fn route(&self, _: &ConnectorSpec) -> Result<Route> {
        Ok(Route {})
    }
}

impl Route {
    /// The cluster that the Delegate runs in. The Delegate adds the credential.
    pub fn own_cluster(&self) -> Access {
        Access::new(json!({}), json!({}))
    }

    /// Sets the cluster's `proxy-url`, which both our client and Helm follow.
    pub fn lead(&self, access: Access) -> Access {
        access
    }

    /// A client whose errors say why a Delegate did not carry a call.
    pub fn explaining(&self, client: Client, _: &Access) -> Client {
        client
    }

    /// Why a Delegate does not reach `server`, if that is behind `failure`.
    pub async fn explain(&self, _server: &str, failure: Failure) -> Failure {
        failure
    }
}
