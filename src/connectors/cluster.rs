//! Another cluster, through a Kubernetes or a Rancher Connector.

use std::time::Duration;

use kube::Client;
use serde_json::{Map, Value};

use super::{Connector, ProjectConnectors, with_retries, within};
use crate::api::identity::IdentityProvider;
use crate::api::{self, ConnectorType, Person, items};
use crate::client::{Access, person};
use crate::error::{ApiError, Result, bail};
use crate::plan::address;
use crate::verify::providers::Credentials;

const GREETING_TIME: Duration = Duration::from_secs(10);
const ID_DIGITS: usize = 12;
const KUBECONFIG_KEYS: [&str; 4] = ["value", "value.yaml", "kubeconfig", "config"];
const CLUSTER_FIELDS: [&str; 4] =
    ["server", "certificate-authority-data", "insecure-skip-tls-verify", "tls-server-name"];
const USER_FIELDS: [&str; 7] =
    ["token", "client-certificate-data", "client-key-data", "username", "password", "as", "as-groups"];
const REFUSED: [(&str, &str); 7] = [
    ("exec", "runs a program; use a token or a client certificate"),
    ("auth-provider", "runs a plugin; use a token or a client certificate"),
    ("tokenFile", "names a file; use token"),
    ("client-certificate", "names a file; embed it with kubectl config view --flatten"),
    ("client-key", "names a file; embed it with kubectl config view --flatten"),
    ("certificate-authority", "names a file; embed it with kubectl config view --flatten"),
    ("proxy-url", "is not supported; let the operator reach the server directly"),
];

pub struct Cluster {
    pub client: Client,
    pub access: Access,
    /// Who the cluster takes us for. Empty if it does not say.
    pub user: String,
    /// Differs between clusters, and also between two addresses of one.
    pub id: String,
}

impl ProjectConnectors {
    pub async fn cluster(&self, name: &str) -> Result<Cluster> {
        let connector = self.connector(name, &[ConnectorType::Kubernetes, ConnectorType::Rancher]).await?;
        with_retries(|| Box::pin(self.greet(&connector))).await
    }

    pub(super) async fn greet(&self, connector: &Connector) -> Result<Cluster> {
        let access = if connector.spec.is_delegates_own_cluster() {
            connector.route.own_cluster()
        } else if connector.spec.r#type == ConnectorType::Rancher {
            Box::pin(self.rancher_access(connector)).await?
        } else if connector.spec.identity.is_some() {
            Box::pin(self.identity_access(connector)).await?
        } else {
            access(connector).map_err(|why| connector.bad_secret(&why))?
        };
        let access = connector.route.lead(access);
        crate::client::mask_user(&access.user, &self.redactor);
        let client = self.connectors.client.remote(&self.project, &connector.name, &access);
        let client = connector.route.explaining(client.map_err(|why| connector.bad_secret(&why))?, &access);
        let server = access.cluster["server"].as_str().unwrap_or_default();
        match within(GREETING_TIME, who_am_i(&client, connector)).await {
            Ok(user) => {
                let mut id = api::names::digest(connector.route.cluster().unwrap_or(server.trim_end_matches('/')));
                id.truncate(ID_DIGITS);
                Ok(Cluster { client, access, user, id })
            }
            Err(failure) => {
                Err(connector.route.explain(server, failure).await.about(format!("{}{server}", connector.subject)))
            }
        }
    }
}

async fn who_am_i(client: &Client, connector: &Connector) -> Result<String> {
    let reply = match person::whoami(client).await {
        // Before Kubernetes 1.28 there is no such review, and no right to it.
        Err(ApiError { code: 403 | 404, .. }) => {
            client.list_core_api_resources("v1").await.map(|_| Person::default()).map_err(Into::into)
        }
        reply => reply,
    };
    match reply {
        Ok(person) => Ok(person.user),
        // The cluster's own refusal says no more than that word. Any other says why a token could not be renewed.
        Err(ApiError { code: 401, message, .. }) if connector.spec.identity.is_some() && message != "Unauthorized" => {
            bail!(Reason::Authentication, "{}", api::shorten(message.trim_start_matches(&connector.subject), 1000))
        }
        Err(ApiError { code: 401 | 403, .. }) => {
            let remedy = match connector.spec.identity.as_ref().map(|identity| identity.provider) {
                None => "renew it in the Connector's Secret",
                Some(IdentityProvider::Aws) => "give the role an access entry in the EKS cluster",
                Some(IdentityProvider::Azure) => "check that the cluster uses Microsoft Entra ID, in the same tenant",
                Some(IdentityProvider::Gcp) => "grant the identity container.clusters.get in the cluster's project",
                Some(IdentityProvider::Kubernetes) => {
                    "have its API server trust this cluster's issuer, with identity.audience or else url as the audience"
                }
            };
            bail!(Reason::Authentication, "the cluster refused the credential; {remedy}")
        }
        Err(error) => Err(super::unreachable(format!(
            "{}; check the address and the CA, and that the operator can reach it",
            api::shorten(&error.message, 500)
        ))),
    }
}

/// Only fields that are known to be harmless are kept, so that Helm and scripts get no more than we use.
fn access(connector: &Connector) -> Result<Access, String> {
    let (secret, url) = (&connector.secret, &connector.spec.url);
    let Some(text) = secret.text(&KUBECONFIG_KEYS) else {
        let token = secret.text(&["token", "bearerToken"]).filter(|_| address::web(url).is_ok());
        let token =
            token.ok_or("it has no kubeconfig under value; add one, or add a token and set the Connector's url")?;
        return Ok(Access::with_token(url, connector.authority(), token));
    };
    // The reader's own words could quote the credential.
    let documents = crate::render::read_documents("line", text)
        .map_err(|problem| format!("the kubeconfig is not valid YAML at {}", problem.field.replace(':', " ")))?;
    let config = documents.first().unwrap_or(&Value::Null);
    let entry = |list: &str, key: &str, name: &Value| {
        let found = items(&config[list]).iter().find(|entry| entry["name"] == *name);
        found.map_or(&Value::Null, |entry| &entry[key])
    };
    let server =
        |context: &Value| address::web(entry("clusters", "cluster", &context["cluster"])["server"].as_str()?).ok();
    let all = Vec::from_iter(items(&config["contexts"]).iter().map(|context| &context["context"]));
    let mut contexts = [entry("contexts", "context", &config["current-context"])]
        .into_iter()
        .chain(all.iter().copied().filter(|_| !url.is_empty() || all.len() == 1));
    let base = (!url.is_empty()).then(|| address::web(url)).transpose()?;
    let context = contexts.find(|context| {
        server(context).is_some_and(|server| base.as_ref().is_none_or(|base| address::covers(base, &server)))
    });
    let context = context.ok_or_else(|| match &base {
        Some(base) => format!(
            "no context of the kubeconfig has the server {}; correct the Connector's url, or leave it out",
            address::shown(base)
        ),
        None => "the kubeconfig has no current context with a server; set current-context".to_owned(),
    })?;
    let keep = |entry: &Value, fields: &[&str]| {
        if let Some((key, why)) = REFUSED.iter().find(|(key, _)| !entry[key].is_null() && entry[key] != "") {
            return Err(format!("{key} in the kubeconfig {why}"));
        }
        let given = fields.iter().filter(|key| !entry[key].is_null());
        let kept = given.map(|key| ((*key).to_owned(), without_breaks(key, &entry[key])));
        Ok(Value::from(Map::from_iter(kept)))
    };
    let cluster = keep(entry("clusters", "cluster", &context["cluster"]), &CLUSTER_FIELDS)?;
    Ok(Access::new(cluster, keep(entry("users", "user", &context["user"]), &USER_FIELDS)?))
}

/// Base64 that was wrapped over several lines.
fn without_breaks(key: &str, value: &Value) -> Value {
    let data = value.as_str().filter(|_| key.ends_with("-data"));
    data.map_or(value.clone(), |text| text.split_whitespace().collect::<String>().into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    const RANCHER: &str = r#"
apiVersion: v1
kind: Config
clusters:
- name: "prod"
  cluster:
    server: "https://rancher.example/k8s/clusters/c-m-1"
- name: "prod-node1"
  cluster:
    server: "https://192.0.2.7:6443"
    certificate-authority-data: "AAAA\
      BBBB"
users:
- name: "prod"
  user:
    token: "kubeconfig-u-1:abc"
contexts:
- {name: "prod", context: {user: "prod", cluster: "prod"}}
- {name: "prod-node1", context: {user: "prod", cluster: "prod-node1"}}
current-context: "prod"
"#;

    fn read(url: &str, kubeconfig: &str) -> Result<Value, String> {
        let spec = api::decode("", &json!({"type": "Kubernetes", "url": url})).unwrap();
        let secret = [("value".to_owned(), kubeconfig.as_bytes().to_vec())].into_iter().collect();
        let (route, issued) = Default::default();
        access(&Connector { name: "c".into(), subject: String::new(), spec, secret, route, issued })
            .map(|access| json!([access.cluster, access.user]))
    }

    #[test]
    fn the_url_picks_a_context_and_no_other_server_gets_the_credential() {
        assert_eq!(
            read("", RANCHER).unwrap(),
            json!([{"server": "https://rancher.example/k8s/clusters/c-m-1"}, {"token": "kubeconfig-u-1:abc"}])
        );
        assert_eq!(read("https://192.0.2.7:6443", RANCHER).unwrap()[0]["certificate-authority-data"], "AAAABBBB");
        assert!(read("https://other.example", RANCHER).unwrap_err().contains("no context"));
    }

    #[test]
    fn a_kubeconfig_may_not_run_a_program_or_name_a_file() {
        for field in [
            "exec: {command: x}",
            "auth-provider: {name: x}",
            "tokenFile: /x",
            "client-key: /x",
            "client-certificate: /x",
        ] {
            let refusal = read("", &RANCHER.replace("token: \"kubeconfig-u-1:abc\"", field)).unwrap_err();
            assert!(refusal.starts_with(field.split(':').next().unwrap()), "{refusal}");
        }
        assert!(
            read(
                "",
                &RANCHER.replace("    server: \"https://r", "    certificate-authority: /x\n    server: \"https://r")
            )
            .is_err()
        );
    }
}
