//! Finds a cluster in Rancher by its name, and reaches it through Rancher's proxy.

use serde_json::Value;
use url::Url;

use super::exchange::{Service, below, with_bearer};
use crate::api::{self, items};
use crate::client::Access;
use crate::connectors::{Connector, FETCH_TIME, ProjectConnectors, within};
use crate::error::{Failure, Result, bail};
use crate::plan::address::{self, cloud};
use crate::verify::providers::Credentials;

/// A cluster's entry has tens of kilobytes.
const PAGE: &str = "100";
const MAX_PAGES: usize = 100;

struct Listed {
    name: String,
    id: String,
}

impl ProjectConnectors {
    /// The API key itself goes to the proxy. Asking for a kubeconfig would leave a new token in Rancher each time.
    pub(in crate::connectors) async fn rancher_access(&self, connector: &Connector) -> Result<Access> {
        let pair = connector.line(&["username"])?.zip(connector.line(&["password"])?);
        let token = connector.line(&["token", "bearerToken"])?.map(str::to_owned);
        let token = token.or(pair.map(|(access_key, secret_key)| format!("{access_key}:{secret_key}")));
        let token = token.ok_or_else(|| connector.lacks("put the API key's bearer token in token"))?;
        self.redactor.add(&token);
        let url = connector.url()?;
        if url.scheme() != "https" {
            return Err(connector.invalid("url", "Helm and kubectl send a token only over TLS; write https://host"));
        }
        // Rancher shows its address with /v3 beside a new key.
        let server = address::shown(&url);
        let server = server.trim_end_matches('/').trim_end_matches("/v3");
        let remedy = "check url, and that the API key has not expired and has no scope";
        let rancher = self.token_service(connector, "Rancher", "the list of clusters", remedy);
        let name = connector.spec.cluster.as_deref().ok_or_else(|| connector.invalid("cluster", "set it"))?;
        let id = within(FETCH_TIME, find(&rancher, server, &token, name)).await;
        let id = id.map_err(|failure| connector.named_in(failure))?;
        Ok(Access::with_token(&format!("{server}/k8s/clusters/{id}"), connector.authority(), &token))
    }
}

async fn find(rancher: &Service, server: &str, token: &str, name: &str) -> Result<String> {
    let mut found = list(rancher, server, token, Some(name)).await?;
    found.retain(|cluster| cluster.name == name);
    if found.is_empty() {
        let all = list(rancher, server, token, None).await?;
        // An ID tells apart two clusters of one name.
        if let Some(cluster) = all.iter().find(|cluster| cluster.id == name) {
            return Ok(cluster.id.clone());
        }
        let advice = api::suggest(name, all.iter().map(|cluster| &cluster.name));
        bail!(Reason::NotFound, "spec.cluster: Rancher shows this API key no cluster {name}; {advice}");
    } else if found.len() > 1 {
        let ids = api::list(found.iter().map(|cluster| &cluster.id));
        bail!(Reason::InvalidDefinition, "spec.cluster: Rancher has several clusters {name}; write one's ID: {ids}");
    }
    Ok(found.swap_remove(0).id)
}

async fn list(rancher: &Service, server: &str, token: &str, name: Option<&str>) -> Result<Vec<Listed>> {
    let (mut url, mut all) = (address::web(&below(None, server, "v3/clusters")).map_err(Failure::invalid)?, Vec::new());
    url.query_pairs_mut().append_pair("limit", PAGE).extend_pairs(name.map(|name| ("name", name)));
    for _ in 0..MAX_PAGES {
        let page = rancher.json(with_bearer(url.as_str(), token, None)?).await?;
        if page["type"] != "collection" {
            return Err(rancher.foreign());
        }
        let read = |cluster: &Value| {
            let id = cluster["id"].as_str().filter(|id| cloud::groups("[a-z0-9][a-z0-9-]*", id).is_some())?;
            Some(Listed { name: cluster["name"].as_str()?.to_owned(), id: id.to_owned() })
        };
        all.extend(items(&page["data"]).iter().filter_map(read));
        let Some(next) = page["pagination"]["next"].as_str().filter(|next| !next.is_empty()) else { return Ok(all) };
        // Behind a proxy, Rancher may name itself by another address. The key goes only to the one we know.
        url.set_query(Url::parse(next).map_err(|_| rancher.foreign())?.query());
    }
    bail!(Reason::LimitExceeded, "Rancher's list of clusters is past the limit of {MAX_PAGES} pages; check the name")
}
