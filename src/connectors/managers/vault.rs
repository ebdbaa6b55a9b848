//! HashiCorp Vault's KV secrets engine, in both versions.

use serde::Deserialize;

use super::api::Reply;
use super::vault_sign_in::Vault;
use crate::api::Reason;
use crate::api::secret_manager::Offer;
use crate::connectors::{Connector, ProjectConnectors};
use crate::error::{Failure, Result, bail};
use crate::expr::{Fields, ManagedSecret, Offers};

/// How many of the offers the connection test looks up.
const TESTED_OFFERS: usize = 10;

#[derive(Deserialize)]
struct Data<T> {
    data: T,
}

#[derive(Deserialize)]
struct Mount {
    path: String,
    r#type: String,
    options: Option<MountOptions>,
}

#[derive(Deserialize)]
struct MountOptions {
    version: Option<String>,
}

/// A path, split at its mount.
struct Place<'a> {
    mount: &'a str,
    rest: &'a str,
    is_versioned: bool,
}

impl Mount {
    /// A read of any other engine could issue a credential, or show the token itself.
    fn split<'a>(&self, path: &'a str) -> Result<Place<'a>> {
        let mount = self.path.trim_end_matches('/');
        let Some(rest) = path.strip_prefix(mount).filter(|rest| rest.is_empty() || rest.starts_with('/')) else {
            bail!(Reason::InvalidDefinition, "it does not start with a mount; put a namespace in spec.vault.namespace");
        };
        // Mounts from before Vault 0.8 are called generic.
        if !matches!(self.r#type.as_str(), "kv" | "generic") {
            bail!(Reason::InvalidDefinition, "the mount {mount}/ is no KV secrets engine, and Reins reads no other");
        }
        let is_versioned = self.options.as_ref().is_some_and(|options| options.version.as_deref() == Some("2"));
        Ok(Place { mount: &path[..mount.len()], rest: rest.trim_start_matches('/'), is_versioned })
    }
}

impl Place<'_> {
    /// `data/` is always added, so a path cannot choose `metadata/`, or spell another one in a second way.
    fn in_api(&self) -> String {
        format!("{}/{}{}", self.mount, if self.is_versioned { "data/" } else { "" }, self.rest)
    }

    /// An offer that is copied from a policy would narrow nothing, and leave the secret to a wider one.
    fn check_narrowing(&self, offers: &[Offer]) -> Result<()> {
        let covers = |offer: &Offer, middle: &str| {
            format!("{}/{middle}{}/", self.mount, self.rest)
                .starts_with(&format!("{}/", offer.path.trim_end_matches('/')))
        };
        let is_meant = |offer: &&Offer| !covers(offer, "") && (covers(offer, "data/") || covers(offer, "metadata/"));
        let mut narrowed = offers.iter().filter(|offer| !offer.environments.is_empty() || !offer.connectors.is_empty());
        if let Some(Offer { path, .. }) = narrowed.find(is_meant).filter(|_| self.is_versioned) {
            bail!(
                Reason::InvalidDefinition,
                "spec.offer has {path} as Vault's API spells it; leave out data/ or metadata/"
            );
        }
        Ok(())
    }

    /// People copy paths from their policies.
    fn hint(&self) -> String {
        match self.rest.split('/').next() {
            Some(word @ ("data" | "metadata")) if self.is_versioned => {
                format!(". If {word}/ is from Vault's API, leave it out, as for vault kv get")
            }
            _ => String::new(),
        }
    }
}

/// Vault's own CLI asks in the same way. It is open to any token that has some right in the mount.
async fn locate<'a>(vault: &Vault<'_>, path: &'a str) -> Result<Place<'a>> {
    let reply = vault.get(&format!("sys/internal/ui/mounts/{path}")).await?;
    if reply.code == 403 {
        let remedy = "correct the path, or let the token's policy read it";
        bail!(Reason::Authorization, "Vault has no mount there in which the token has any right; {remedy}");
    }
    vault.api.decode::<Data<Mount>>(&reply)?.data.split(path)
}

pub async fn read(project: &ProjectConnectors, connector: Connector, path: &str) -> Result<ManagedSecret> {
    let vault = Vault::new(project, connector);
    let place = locate(&vault, path).await?;
    if place.rest.is_empty() {
        bail!(Reason::InvalidDefinition, "it is a mount; add a secret's path to it");
    }
    place.check_narrowing(&vault.api.connector.spec.offer)?;
    let reply = vault.get(&place.in_api()).await?;
    let fields = match reply.code {
        200 if place.is_versioned => vault.api.decode::<Data<Data<Fields>>>(&reply)?.data.data,
        200 => vault.api.decode::<Data<Fields>>(&reply)?.data,
        403 => {
            let remedy = format!("let the token's policy read {}{}", place.in_api(), place.hint());
            bail!(Reason::Authorization, "Vault denies it; {remedy}");
        }
        404 => return Err(missing(&reply, &place)),
        _ => return Err(vault.api.unexpected(&reply)),
    };
    Ok(ManagedSecret::Fields(fields))
}

/// An earlier version is never used in its place: it may have been replaced because it had leaked.
fn missing(reply: &Reply, place: &Place) -> Failure {
    let metadata = &reply.json()["data"]["metadata"];
    let message = match metadata["version"].as_u64() {
        Some(version) if metadata["destroyed"] == true => {
            format!("its latest version, {version}, is destroyed; write a new one")
        }
        Some(version) => format!("its latest version, {version}, is deleted; undelete it, or write a new one"),
        None => format!("Vault has no such secret; create it, or correct the path{}", place.hint()),
    };
    Failure::new(Reason::NotFound, message)
}

/// Reads no secret.
pub async fn test(project: &ProjectConnectors, connector: Connector, offers: &Offers) -> Result<String> {
    let vault = Vault::new(project, connector);
    let shown = vault.greet().await?;
    for path in offers.paths().take(TESTED_OFFERS) {
        locate(&vault, path).await.map_err(|failure| failure.about(format!("spec.offer: {path}")))?;
    }
    Ok(shown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_read_only_as_a_secret_of_its_own_kv_mount() {
        let ask = |mount: &str, kind: &str, version: &str, path| {
            let options = Some(MountOptions { version: Some(version.into()) });
            Mount { path: mount.into(), r#type: kind.into(), options }.split(path).map(|place| place.in_api()).ok()
        };
        assert_eq!(ask("team/kv/", "kv", "2", "team/kv/db").unwrap(), "team/kv/data/db");
        assert_eq!(ask("kv/", "kv", "2", "kv/metadata/db").unwrap(), "kv/data/metadata/db");
        assert_eq!(ask("kv/", "kv", "1", "kv/data/db").unwrap(), "kv/data/db");
        assert_eq!(ask("database/", "database", "", "database/creds/admin"), None);
        assert_eq!(ask("kv/", "kv", "2", "namespace/kv/db"), None);
        assert_eq!(ask("kv/", "kv", "2", "kv2/db"), None);
    }
}
