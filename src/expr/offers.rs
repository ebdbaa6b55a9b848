//! How a secret in a secret manager is named, and who may read which.

use crate::api::secret_manager::Offer;
use crate::api::{self, ConnectorSpec, ConnectorType, Problem, names};

pub const MANAGERS: &[ConnectorType] =
    &[ConnectorType::Vault, ConnectorType::AwsSecretsManager, ConnectorType::AzureKeyVault];
/// The path that offers every secret.
const ALL: &str = "*";
const MAX_PATH: usize = 512;

/// `CONNECTOR:PATH`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
#[display("{connector}:{path}")]
pub struct SecretPath {
    pub connector: String,
    pub path: String,
}

impl SecretPath {
    /// Reads `CONNECTOR:PATH#KEY`, whose key may be left out.
    pub fn parse(text: &str) -> Result<(Self, Option<&str>), String> {
        let refuse = |why: &str| format!("\"{}\" names no secret of a manager; {why}", api::shorten(text, 200));
        let (place, key) = text.split_once('#').map_or((text, None), |(place, key)| (place, Some(key)));
        let Some((connector, path)) = place.split_once(':').filter(|(name, _)| names::is_object_name(name)) else {
            return Err(refuse("start it with a Connector's name and a colon"));
        };
        if key == Some("") {
            return Err(refuse("write a key after the #"));
        }
        check_plain(path).map_err(refuse)?;
        Ok((Self { connector: connector.to_owned(), path: path.to_owned() }, key))
    }
}

/// A path has one spelling, so that no server or proxy can take it for another than the one that was checked.
pub fn check_plain(path: &str) -> Result<(), &'static str> {
    let is_special = |c: char| c.is_control() || "%?#\\;*".contains(c);
    // Many names in AWS start with a slash.
    let mut segments = path.strip_prefix('/').unwrap_or(path).split('/');
    if path.len() > MAX_PATH {
        Err("a path may have at most 512 bytes")
    } else if path.contains(is_special) {
        Err("write the path without % ? # \\ ; * and line breaks")
    } else if segments.any(|segment| matches!(segment, "" | "." | "..") || segment.trim() != segment) {
        Err("write the path without . or .., and with no empty segment or space around one")
    } else {
        Ok(())
    }
}

/// The path as its manager compares it.
fn canonical(manager: ConnectorType, path: &str) -> Result<String, &'static str> {
    check_plain(path)?;
    let is_made_of = |text: &str, others: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c));
    match manager {
        // An ARN's random end may be left out, so it does not tell which name it stands for.
        ConnectorType::AwsSecretsManager if path.starts_with("arn:") => Err("write the secret's name, not its ARN"),
        ConnectorType::AwsSecretsManager if !is_made_of(path, "/_+=.@-!") => {
            Err("a name in AWS has only letters, digits and / _ + = . @ - !")
        }
        ConnectorType::AzureKeyVault => {
            let (name, version) = path.split_once('/').map_or((path, None), |(name, rest)| (name, Some(rest)));
            let is_version = |text: &str| text.len() == 32 && text.chars().all(|c| c.is_ascii_hexdigit());
            let fits = !name.is_empty() && is_made_of(name, "-") && version.is_none_or(is_version);
            fits.then(|| path.to_ascii_lowercase())
                .ok_or("write a name of letters, digits and -, and after a slash at most a version of 32 hex digits")
        }
        ConnectorType::Vault if path.starts_with('/') => Err("start the path with its mount, without a slash"),
        _ => Ok(path.to_owned()),
    }
}

/// What one manager's Connector offers.
#[derive(Debug, Clone)]
pub struct Offers {
    connector: String,
    manager: ConnectorType,
    /// With canonical paths.
    offers: Vec<Offer>,
}

/// Whether a secret is kept from a stage until that has passed its gates.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Everywhere,
    Narrowed,
}

impl Offers {
    /// One wrong offer spoils all, since it may be the one that narrows another.
    pub fn of(connector: &str, spec: &ConnectorSpec) -> Result<Self, Problem> {
        let read = |(number, offer): (usize, &Offer)| {
            let refuse = |field: &str, why: &str| Problem::new(format!("spec.offer.{number}.{field}"), why);
            for (field, list) in [("environments", &offer.environments), ("connectors", &offer.connectors)] {
                if let Some(wrong) = list.iter().find(|name| !names::is_object_name(name)) {
                    let why = format!("\"{}\" is no name; list one name in each item", api::shorten(wrong, 100));
                    return Err(refuse(field, &why));
                }
            }
            let path = match offer.path.strip_suffix('/').unwrap_or(&offer.path) {
                ALL => ALL.to_owned(),
                path if path.ends_with("/*") => return Err(refuse("path", "it covers all below it; leave out the /*")),
                path => canonical(spec.r#type, path).map_err(|why| refuse("path", why))?,
            };
            Ok(Offer { path, ..offer.clone() })
        };
        let offers = spec.offer.iter().enumerate().map(read).collect::<Result<_, _>>()?;
        Ok(Self { connector: connector.to_owned(), manager: spec.r#type, offers })
    }

    /// The offered paths, but for the one that stands for all.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.offers.iter().map(|offer| offer.path.as_str()).filter(|path| *path != ALL)
    }

    /// The offers with the longest path that covers `path`, so that a folder can be narrower than its parent.
    fn deciding(&self, path: &str) -> Result<Vec<&Offer>, String> {
        let name = &self.connector;
        let wanted = canonical(self.manager, path).map_err(|why| format!("{name}:{path} cannot be read; {why}"))?;
        let closeness = |offer: &Offer| match wanted.strip_prefix(&offer.path) {
            _ if offer.path == ALL => Some(0),
            Some(rest) if rest.is_empty() || rest.starts_with('/') => Some(offer.path.len()),
            _ => None,
        };
        let Some(closest) = self.offers.iter().filter_map(closeness).max() else {
            let offered = if self.offers.is_empty() { "nothing".to_owned() } else { api::list(self.paths()) };
            return Err(format!("Connector {name} does not offer {path}; add it to spec.offer, which has {offered}"));
        };
        Ok(self.offers.iter().filter(|offer| closeness(offer) == Some(closest)).collect())
    }

    /// Whether an expression in a stage of `environment` may read `path`.
    pub fn for_expression(&self, path: &str, environment: Option<&str>) -> Result<Reach, String> {
        let offers = self.deciding(path)?;
        let lists = |offer: &&Offer| offer.environments.iter().any(|name| Some(name.as_str()) == environment);
        if offers.iter().any(|offer| is_open(offer)) {
            Ok(Reach::Everywhere)
        } else if offers.iter().any(lists) {
            Ok(Reach::Narrowed)
        } else {
            Err(format!("{}; use it there, or change that Connector's spec.offer", self.only_for(path, &offers)))
        }
    }

    /// Whether the Connector `reader` may take its credential from `path`. It is used before any gate, and by no stage.
    pub fn for_connector(&self, path: &str, reader: &str) -> Result<(), String> {
        let offers = self.deciding(path)?;
        if offers.iter().any(|offer| is_open(offer) || offer.connectors.iter().any(|name| name == reader)) {
            return Ok(());
        }
        Err(format!("{}; add {reader} to that offer's connectors", self.only_for(path, &offers)))
    }

    fn only_for(&self, path: &str, offers: &[&Offer]) -> String {
        let list = |names: fn(&Offer) -> &Vec<String>| api::list(offers.iter().flat_map(|offer| names(offer)));
        let readers = [
            ("stages in the Environments", list(|offer| &offer.environments)),
            ("the secretFrom of the Connectors", list(|offer| &offer.connectors)),
        ];
        let readers = readers.iter().filter(|(_, names)| !names.is_empty());
        let readers = Vec::from_iter(readers.map(|(who, names)| format!("{who} \"{names}\"")));
        format!("Connector {} offers {path} only for {}", self.connector, readers.join(" and "))
    }
}

fn is_open(offer: &Offer) -> bool {
    offer.environments.is_empty() && offer.connectors.is_empty()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn offers(manager: &str, offer: Value) -> Result<Offers, Problem> {
        Offers::of(
            "m",
            &api::decode("", &json!({"type": manager, "url": "https://m.example", "offer": offer})).unwrap(),
        )
    }

    fn read(offers: &Offers, path: &str, environment: Option<&str>) -> Result<Reach, String> {
        offers.for_expression(&SecretPath::parse(&format!("m:{path}"))?.0.path, environment)
    }

    #[test]
    fn only_whole_segments_below_an_offer_are_read() {
        let vault = offers("Vault", json!([{"path": "secret/shop/"}])).unwrap();
        for path in ["secret/shop", "secret/shop/db#a/b#c", "secret/shop/data/x", "secret/shop/my db:1"] {
            assert_eq!(read(&vault, path, None), Ok(Reach::Everywhere), "{path}");
        }
        for path in [
            "secret",
            "secret/shopping",
            "secret/Shop/db",
            "secret/shop/../bank",
            "secret/shop/./db",
            "secret/shop/%2e%2e/bank",
            "secret/shop/..%2fbank",
            "secret/shop/..;/bank",
            "secret/shop/..\\bank",
            "secret/shop/.. /bank",
            "secret/shop/.\t./bank",
            "secret/shop//db",
            "secret/shop/db/",
            "secret/shop/db?version=1",
            "/secret/shop/db",
            "secret/data/shop/db",
            "secret/metadata/shop/db",
            "secret#/shop/db",
            "secret/shop/db#",
            "",
        ] {
            assert!(read(&vault, path, None).is_err(), "{path}");
        }
        assert!(read(&vault, &format!("secret/shop/{}", "a".repeat(999)), None).unwrap_err().len() < 300);
    }

    #[test]
    fn aws_is_asked_by_name_and_never_by_arn() {
        let aws = offers("AwsSecretsManager", json!([{"path": "*"}, {"path": "/prod", "environments": ["prod"]}]));
        let aws = aws.unwrap();
        assert_eq!(read(&aws, "rds!db-1", None), Ok(Reach::Everywhere));
        assert_eq!(read(&aws, "/prod/db", Some("prod")), Ok(Reach::Narrowed));
        let arn = "arn:aws:secretsmanager:eu-west-1:123456789012:secret:/prod/db";
        for path in ["/prod/db", arn, &format!("{arn}-AbCdEf"), &arn.to_uppercase(), "secret:/prod/db"] {
            assert!(read(&aws, path, Some("dev")).is_err(), "{path}");
        }
    }

    #[test]
    fn azure_ignores_case_so_an_offer_does_too() {
        let azure = offers("AzureKeyVault", json!([{"path": "*"}, {"path": "Prod-DB", "environments": ["prod"]}]));
        let (azure, pinned) = (azure.unwrap(), format!("prod-db/{}", "aB".repeat(16)));
        for path in ["prod-db", "PROD-DB", &pinned] {
            assert_eq!(read(&azure, path, Some("prod")), Ok(Reach::Narrowed), "{path}");
            assert!(read(&azure, path, Some("dev")).is_err(), "{path}");
        }
        for path in ["db/versions", "/db", "db_1", "prod-db.", "\u{212a}ey"] {
            assert!(read(&azure, path, Some("dev")).is_err(), "{path}");
        }
    }

    #[test]
    fn the_longest_path_decides_who_may_read() {
        let all = json!([
            {"path": "kv"},
            {"path": "kv/prod", "environments": ["prod"]},
            {"path": "kv/prod", "environments": ["dr"]},
            {"path": "kv/prod/public"},
            {"path": "kv/git", "connectors": ["github"]},
            {"path": "kv/pull", "connectors": ["images"], "environments": ["dev"]},
        ]);
        let vault = offers("Vault", all).unwrap();
        assert_eq!(read(&vault, "kv/prod/db", Some("dr")), Ok(Reach::Narrowed));
        assert_eq!(read(&vault, "kv/prod/public/a", None), Ok(Reach::Everywhere));
        assert_eq!(read(&vault, "kv/pull", Some("dev")), Ok(Reach::Narrowed));
        for environment in [None, Some("dev")] {
            assert!(read(&vault, "kv/prod/db", environment).unwrap_err().contains("Environments \"prod, dr\""));
            assert!(read(&vault, "kv/git", environment).unwrap_err().contains("Connectors \"github\""));
        }
        let may = |path, reader| vault.for_connector(path, reader).is_ok();
        assert!(may("kv/git/token", "github") && may("kv/pull", "images") && may("kv/any", "other"));
        assert!(!may("kv/git", "other") && !may("kv/prod/db", "github") && !may("other", "github"));
    }

    #[test]
    fn a_wrong_offer_names_its_field() {
        for (offer, field) in [
            (json!({"path": "kv/*"}), "spec.offer.1.path"),
            (json!({"path": "/"}), "spec.offer.1.path"),
            (json!({"path": "kv/../sys"}), "spec.offer.1.path"),
            (json!({"path": "kv", "environments": ["dev, prod"]}), "spec.offer.1.environments"),
        ] {
            assert_eq!(offers("Vault", json!([{"path": "kv"}, offer])).unwrap_err().field, field);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn no_url_of_an_allowed_path_leaves_its_offer(rest in r"(/|\.|%2e|%2F|\\|\?|#|;|\t| |a|é){0,8}") {
            let vault = offers("Vault", json!([{"path": "kv/a"}])).unwrap();
            if let Ok((secret, _)) = SecretPath::parse(&format!("m:kv/a{rest}"))
                && vault.for_expression(&secret.path, None).is_ok()
            {
                let [base, url] = ["kv/a", &secret.path].map(|path| format!("https://m.example/{path}").parse().unwrap());
                prop_assert!(crate::plan::address::covers(&base, &url));
                prop_assert_eq!(percent_encoding::percent_decode_str(&url.path()[1..]).decode_utf8_lossy(), secret.path);
            }
        }
    }
}
