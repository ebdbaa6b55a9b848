//! References to the secrets of Harness's secret managers, as `CONNECTOR:PATH#KEY`.

use serde_json::Value;

use super::document::Field;
use super::names;
use super::project::Project;
use crate::api::ConnectorType;
use crate::expr::{SecretPath, has_expression};

/// Each with its connector's type in Harness, and the scheme of a reference to one of its secrets.
const MANAGERS: [(ConnectorType, &str, &str); 3] = [
    (ConnectorType::Vault, "Vault", "hashicorpvault"),
    (ConnectorType::AwsSecretsManager, "AwsSecretManager", "awssecretsmanager"),
    (ConnectorType::AzureKeyVault, "AzureKeyVault", "azurevault"),
];

pub fn manager_of(connector: &Value) -> Option<ConnectorType> {
    MANAGERS.iter().find(|(_, kind, _)| connector["type"] == *kind).map(|(manager, ..)| *manager)
}

/// A secret of a manager, as Harness names it.
pub struct Reference<'t> {
    manager: ConnectorType,
    connector: String,
    /// With its `#KEY`, and without Vault's engine.
    path: &'t str,
}

impl<'t> Reference<'t> {
    /// Reads `SCHEME://CONNECTOR/PATH`.
    pub fn direct(text: &'t str) -> Option<Self> {
        let (scheme, rest) = names::unscoped(text).split_once("://")?;
        let (manager, ..) = MANAGERS.into_iter().find(|(.., known)| *known == scheme)?;
        let (connector, path) = rest.split_once('/').filter(|(connector, _)| !has_expression(connector))?;
        Some(Self { manager, connector: names::object(connector), path })
    }

    /// What the Harness secret of this identifier points to, if it only points to a manager in this import.
    pub fn behind(project: &Project<'t>, identifier: &str) -> Option<Self> {
        let spec = &project.secrets.get(&names::object(identifier))?["spec"];
        let connector = names::object(spec["secretManagerIdentifier"].as_str()?);
        let manager = manager_of(project.connectors.get(&connector)?)?;
        // It goes between quotes.
        let is_plain = |path: &&str| !path.contains(['"', '\\', '<', '\n']);
        let path = spec["value"].as_str().filter(|_| spec["valueType"] == "Reference").filter(is_plain)?;
        Some(Self { manager, connector, path: path.trim() })
    }

    /// Its text in Reins, which its Connector then offers. `goes_on` if the run appends more to it.
    pub fn convert(&self, project: &mut Project, field: &Field, goes_on: bool) -> String {
        let Self { manager, connector: name, path } = self;
        let known = project.connectors.get(name).copied().filter(|known| manager_of(known) == Some(*manager));
        let path = match manager {
            ConnectorType::Vault => {
                let engine = known.and_then(|known| known["spec"]["secretEngineName"].as_str());
                let is_plain = |engine: &&str| engine.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
                let engine = engine.filter(is_plain).map(|engine| engine.trim_matches('/'));
                let engine = engine.filter(|engine| !engine.is_empty()).unwrap_or_else(|| {
                    let message = format!("the paths of {name} now start with the mount secret/; check that it is so");
                    project.list_once(field, message);
                    "secret"
                });
                format!("{engine}/{}", path.trim_start_matches('/'))
            }
            _ => (*path).to_owned(),
        };
        let (place, has_key) = path.split_once('#').map_or((path.as_str(), false), |(place, _)| (place, true));
        let is_computed = has_expression(place) || goes_on && !has_key;
        let fixed = place.split("<+").next().unwrap_or_default();
        let offered = if is_computed { fixed.rsplit_once('/').map_or("", |(folder, _)| folder) } else { place };
        match SecretPath::parse(&format!("{name}:{offered}")) {
            Err(_) if is_computed => field.note(format!("the run works out this path; offer it in Connector {name}")),
            Err(why) => field.note(why),
            Ok(_) if known.is_none() => {
                let message = format!("create the Connector {name}, of type {manager:?}, and have it offer {offered}");
                project.list_once(field, message);
            }
            Ok(_) => {
                if is_computed {
                    let message =
                        format!("the run works out this path, so {name} offers all of {offered}; narrow that");
                    project.list_once(field, message);
                }
                project.offers.entry(name.clone()).or_default().insert(offered.to_owned());
            }
        }
        if *manager == ConnectorType::Vault && !has_key && !is_computed {
            field.note(format!("a secret in Vault is read by key; add #KEY to {name}:{place}"));
        }
        format!("{name}:{path}")
    }
}
