//! The ServiceAccount of a Connector's identity, and the rules on its tokens.

use std::time::Duration;

use k8s_openapi::api::core::v1::ServiceAccount;
use serde_json::json;

use super::credentials::{Fresh, Masked, OwnServer, claims};
use super::exchange::Service;
use crate::api::identity::Identity;
use crate::api::{Metadata, Reason, items, names};
use crate::client::{Expiring, Issued, person, typed};
use crate::connectors::{Connector, ProjectConnectors};
use crate::error::{ApiError, Failure, Result, bail};
use crate::plan::address::cloud;

/// The least that the API server gives.
pub const TOKEN_SECONDS: i64 = 600;

pub struct Account<'a> {
    pub connectors: &'a ProjectConnectors,
    pub connector: &'a Connector,
    pub identity: &'a Identity,
    object: ServiceAccount,
}

impl ProjectConnectors {
    /// It is read for each use, so that a cached credential does not outlast the account or its annotations.
    pub(super) async fn identity_account<'a>(&'a self, connector: &'a Connector) -> Result<Account<'a>> {
        let identity = connector.spec.identity.as_ref().ok_or_else(|| connector.invalid("identity", "set it"))?;
        let (project, name) = (&self.project, &identity.service_account_name);
        let read = async {
            cloud::check(&connector.spec)?;
            self.check_not_operator(name).await?;
            let found = typed::found(self.connectors.client.api::<ServiceAccount>(project).get(name).await);
            let Some(object) = found.map_err(|error| Failure::from(error).about("spec.identity"))? else {
                let command = format!("kubectl -n {project} create serviceaccount {name}");
                bail!(Reason::Authentication, "spec.identity: ServiceAccount {name} does not exist; run: {command}");
            };
            Ok(Account { connectors: self, connector, identity, object })
        };
        read.await.map_err(|failure| connector.named_in(failure))
    }

    async fn check_not_operator(&self, name: &str) -> Result<()> {
        let client = &self.connectors.client;
        // A person gets only the tokens that RBAC gives them anyway.
        if client.personal_client().is_some() {
            return Ok(());
        }
        let ask = || async { person::whoami(&client.kube).await.map(|operator| operator.user) };
        let operator = self.connectors.identities.operator.get_or_try_init(ask).await?;
        if *operator == format!("system:serviceaccount:{}:{name}", self.project) {
            let why = "is the operator's own, which no project may use; name another";
            bail!(Reason::Authorization, "spec.identity.serviceAccountName: ServiceAccount {name} {why}");
        }
        Ok(())
    }

    /// `basis` is all that the credential depends on, besides the project and the Connector's spec.
    pub(super) async fn cached_credential<T: Masked>(
        &self,
        cache: &Expiring<T>,
        connector: &Connector,
        basis: serde_json::Value,
        issue: impl Future<Output = Result<Fresh<T>>>,
    ) -> Result<Issued<T>> {
        let key = names::digest(json!([self.project, connector.name, connector.spec, basis]).to_string());
        // Other runs may get this failure too, and they do not know the tokens that it could quote.
        let issue = async { issue.await.map_err(|failure| self.masked(failure)) };
        let issued = cache.get(&key, Box::pin(issue)).await.map_err(|failure| connector.named_in(failure))?;
        issued.value.mask(&self.redactor);
        *connector.issued.lock() = Some(issued.validity.clone());
        Ok(issued)
    }

    pub(super) fn token_service(
        &self,
        connector: &Connector,
        name: &'static str,
        wanted: &str,
        remedy: &str,
    ) -> Service {
        let (wanted, remedy) = (wanted.to_owned(), remedy.to_owned());
        Service { name, connector: connector.clone(), redactor: self.redactor.clone(), wanted, remedy }
    }

    /// A token of the identity's ServiceAccount, for `identity.audience` or else for `audience`. It is not cached.
    pub(in crate::connectors) async fn identity_token(&self, connector: &Connector, audience: &str) -> Result<String> {
        let token = self.identity_account(connector).await?.token(audience, TOKEN_SECONDS).await;
        token.map(|(token, _)| token).map_err(|failure| connector.named_in(failure))
    }

    /// The uid of the identity's ServiceAccount, for the key of what its token is traded for.
    pub(in crate::connectors) async fn identity_uid(&self, connector: &Connector) -> Result<String> {
        Ok(self.identity_account(connector).await?.object.uid().to_owned())
    }
}

impl Account<'_> {
    pub fn name(&self) -> &str {
        &self.identity.service_account_name
    }

    /// As a cloud's trust policy names it.
    pub fn subject(&self) -> String {
        format!("system:serviceaccount:{}:{}", self.connectors.project, self.name())
    }

    pub fn audience<'a>(&'a self, default: &'a str) -> &'a str {
        self.identity.audience.as_deref().unwrap_or(default)
    }

    /// The annotation `key`, which must match `pattern` and so look like `form`.
    pub fn annotation(&self, key: &str, pattern: &str, form: &str) -> Result<Option<&str>> {
        match self.object.annotation(key).map(str::trim) {
            Some(text) if cloud::groups(pattern, text).is_none() => {
                Err(self.needs_annotation("has a malformed", key, form))
            }
            found => Ok(found),
        }
    }

    pub fn required_annotation(&self, key: &str, pattern: &str, form: &str) -> Result<&str> {
        self.annotation(key, pattern, form)?.ok_or_else(|| self.needs_annotation("has no", key, form))
    }

    pub fn needs_annotation(&self, fault: &str, key: &str, form: &str) -> Failure {
        let (project, name) = (&self.connectors.project, self.name());
        let command = format!("kubectl -n {project} annotate --overwrite serviceaccount {name} {key}={form}");
        Failure::new(Reason::Authentication, format!("ServiceAccount {name} {fault} annotation {key}; run: {command}"))
    }

    pub fn service(&self, name: &'static str, wanted: &str, remedy: &str) -> Service {
        self.connectors.token_service(self.connector, name, wanted, remedy)
    }

    /// `purpose` tells apart what one Connector keeps in one cache.
    pub async fn cached<T: Masked>(
        &self,
        cache: &Expiring<T>,
        purpose: &str,
        issue: impl Future<Output = Result<Fresh<T>>>,
    ) -> Result<Issued<T>> {
        let basis = json!([purpose, self.object.uid(), self.object.metadata.annotations, self.connector.authority()]);
        self.connectors.cached_credential(cache, self.connector, basis, issue).await
    }

    /// Only the server knows the audiences that it takes. It names them in a token for itself, which goes nowhere.
    pub async fn own_server(&self) -> Result<OwnServer> {
        let ask = async {
            let (token, lifetime) = self.request_token(None, TOKEN_SECONDS).await?;
            let claims = claims(&token);
            let audiences = items(&claims["aud"]).iter().chain([&claims["aud"]]).filter_map(|own| own.as_str());
            let audiences = Vec::from_iter(audiences.map(str::to_owned));
            if audiences.is_empty() {
                bail!(Reason::Authentication, "the tokens of this cluster name no audience; set its --api-audiences");
            }
            Ok((OwnServer { issuer: claims["iss"].as_str().unwrap_or_default().to_owned(), audiences }, lifetime))
        };
        // By account, so that one's failure is not another's.
        Ok(self.connectors.connectors.identities.own_server.get(&self.subject(), ask).await?.value)
    }

    /// A token for `identity.audience`, or else for `default`. Our own API server never takes it, so whoever gets it
    /// cannot act as the account here.
    pub async fn token(&self, default: &str, seconds: i64) -> Result<Fresh<String>> {
        let audience = self.audience(default);
        if audience.is_empty() || self.own_server().await?.audiences.iter().any(|own| own == audience) {
            return Err(Failure::invalid(format!(
                "spec.identity.audience: a token for \"{audience}\" would be valid at the operator's own API server, \
                so it goes to no Connector; set another audience"
            )));
        }
        let (token, lifetime) = self.request_token(Some(audience), seconds).await?;
        self.connectors.redactor.add(&token);
        Ok((token, lifetime))
    }

    async fn request_token(&self, audience: Option<&str>, seconds: i64) -> Result<(String, Duration)> {
        let (client, name) = (&self.connectors.connectors.client, self.name());
        let token = client.account_token(&self.connectors.project, name, seconds, audience).await;
        token.map_err(|error: ApiError| Failure::from(error).about(format!("a token of ServiceAccount {name}")))
    }
}
