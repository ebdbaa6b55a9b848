//! Gives a registry's or a Git server's Connector its short-lived login, as if that were in its Secret.

use super::{aws, azure, gcp, github};
use crate::api::ConnectorType;
use crate::api::identity::IdentityProvider;
use crate::connectors::{Connector, ProjectConnectors};
use crate::error::Result;
use crate::plan::{Login, address};

const LOGIN_KEYS: [&str; 4] = ["password", "token", "bearerToken", ".dockerconfigjson"];

impl ProjectConnectors {
    /// It has minutes left at least, and a Connector is read anew for each fetch.
    pub(in crate::connectors) async fn with_issued_login(&self, mut connector: Connector) -> Result<Connector> {
        let Login { user, password } = match &connector.spec {
            spec if spec.identity.is_some() && address::is_registry(spec) => {
                connector.check_lacks(&LOGIN_KEYS, "identity is set")?;
                self.registry_login(&connector).await?
            }
            spec if spec.r#type == ConnectorType::Git && github::is_app(&connector) => {
                connector.check_lacks(&LOGIN_KEYS, "a GitHub App")?;
                self.app_login(&connector).await?
            }
            _ => return Ok(connector),
        };
        let own =
            connector.secret.keys().filter_map(|key| Some((key.clone(), connector.secret.bytes("", key).ok()?.into())));
        let login = [("username".to_owned(), user.into_bytes()), ("password".to_owned(), password.into_bytes())];
        connector.secret = own.chain(login).collect();
        Ok(connector)
    }

    async fn registry_login(&self, connector: &Connector) -> Result<Login> {
        let account = self.identity_account(connector).await?;
        let issue = async {
            match account.identity.provider {
                IdentityProvider::Aws => aws::ecr_login(&account).await,
                IdentityProvider::Azure => azure::acr_login(&account).await,
                IdentityProvider::Gcp => gcp::registry_login(&account).await,
                IdentityProvider::Kubernetes => Err(connector.invalid("identity.provider", "use Aws, Azure or Gcp")),
            }
        };
        Ok(account.cached(&self.connectors.identities.logins, "", issue).await?.value)
    }
}
