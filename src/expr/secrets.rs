//! The Secrets and the secret managers' secrets that a run has fetched, and the rules on who may read them.

use std::collections::BTreeMap;

use super::offers::Reach;
use super::{Error, ManagedSecret, Needed, Offers, Redactor, Result, SecretPath};
use crate::api::{ConnectorSpec, ConnectorType, Problem, labels, names, suggest};

/// What stands in for a value that may not be read yet. It is valid base64, so it fits a Secret's `data` too.
const STAND_IN: &str = "WITHHELD";

/// A value made of a Secret, and the texts inside it that must be masked on their own too.
pub type Derived = (String, Vec<String>);

/// A Secret's entries. Has no `Debug` or `Display`, so it cannot be printed.
#[derive(Clone, Default)]
pub struct SecretData(BTreeMap<String, Vec<u8>>);

impl FromIterator<(String, Vec<u8>)> for SecretData {
    fn from_iter<T: IntoIterator<Item = (String, Vec<u8>)>>(entries: T) -> Self {
        Self(entries.into_iter().collect())
    }
}

impl SecretData {
    /// The text under the first of `keys` that has one, without a file's byte order mark and last line break.
    pub fn text(&self, keys: &[&str]) -> Option<&str> {
        let texts = keys.iter().filter_map(|key| std::str::from_utf8(self.0.get(*key)?).ok());
        texts
            .map(|text| text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']))
            .find(|text| !text.is_empty())
    }

    /// The entry under `key`, in the Secret `name`.
    pub fn bytes(&self, name: &str, key: &str) -> Result<&[u8], String> {
        let missing = || format!("Secret {name} has no key {key}; {}", suggest(key, self.keys()));
        self.0.get(key).map(Vec::as_slice).ok_or_else(missing)
    }

    /// A key whose file was saved in another encoding.
    pub fn key_without_text(&self) -> Option<&String> {
        self.0.iter().find(|(_, bytes)| std::str::from_utf8(bytes).is_err()).map(|(key, _)| key)
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// With the keys of the `secret` that a Connector's `secretFrom` names, which come before its own.
    pub fn with_managed(mut self, connector: &ConnectorSpec, secret: &ManagedSecret) -> Self {
        // Such a Connector needs a kubeconfig, which may be written as JSON.
        let wants_kubeconfig = connector.r#type == ConnectorType::Kubernetes && connector.url.is_empty();
        let is_kubeconfig =
            |entries: &Vec<(String, _)>| wants_kubeconfig && entries.iter().any(|(key, _)| key == "clusters");
        match (secret.entries().filter(|entries| !is_kubeconfig(entries)), secret) {
            (Some(entries), _) => self.0.extend(entries),
            (None, ManagedSecret::Whole(bytes)) => {
                self.0.insert(if wants_kubeconfig { "value" } else { "token" }.to_owned(), bytes.clone());
            }
            (None, ManagedSecret::Fields(_)) => {}
        }
        self
    }
}

#[derive(Clone)]
pub struct StoredSecret {
    pub uid: String,
    pub readable: bool,
    /// The annotation that narrows it to some Environments, as written.
    pub environments: Option<String>,
    pub data: SecretData,
}

impl StoredSecret {
    /// The Secret `name`, if pipelines may read it. One message is for both cases, so as not to tell which Secrets exist.
    pub fn offered<'a>(found: Option<&'a Self>, project: &str, name: &str) -> Result<&'a Self, String> {
        found.filter(|secret| secret.readable).ok_or_else(|| {
            let command = format!("kubectl -n {project} label secret {name} {}=true", labels::READABLE);
            format!("Secret {name} does not exist or is not offered to pipelines; create it, then run: {command}")
        })
    }
}

#[derive(Clone)]
pub struct Secrets {
    project: String,
    /// `None` is a Secret that does not exist.
    fetched: BTreeMap<String, Option<StoredSecret>>,
    /// By Connector. `None` for a check that cannot ask for Connectors.
    offers: Option<BTreeMap<String, Result<Offers, Problem>>>,
    managed: BTreeMap<SecretPath, Result<ManagedSecret>>,
    redactor: Redactor,
    deferred: bool,
    /// What a secret that is narrowed to Environments gives in place of its value.
    withheld: Option<Result<String>>,
}

impl Secrets {
    pub fn new(project: &str, redactor: Redactor) -> Self {
        Self {
            project: project.to_owned(),
            fetched: BTreeMap::new(),
            offers: Some(BTreeMap::new()),
            managed: BTreeMap::new(),
            redactor,
            deferred: false,
            withheld: None,
        }
    }

    /// For a check that must not read Secrets: each value counts as one that comes later.
    pub fn deferred() -> Self {
        Self { deferred: true, offers: None, ..Self::new("", Redactor::default()) }
    }

    /// For a reader who is not to see Secrets: each value is a stand-in.
    pub fn masked() -> Self {
        Self::deferred().with_stand_ins()
    }

    /// For a check that reads no secret, but can tell which ones the managers' Connectors offer.
    pub fn asking_for_offers(self) -> Self {
        Self { offers: Some(BTreeMap::new()), ..self }
    }

    /// For a check before a run's gates: a Secret that is narrowed to Environments gives its value only later.
    pub fn before_gates(&self) -> Self {
        Self { withheld: Some(Err(Error::Later)), ..self.clone() }
    }

    /// For a preview before a run's gates: such a Secret gives a stand-in.
    pub fn with_stand_ins(&self) -> Self {
        Self { withheld: Some(Ok(STAND_IN.to_owned())), ..self.clone() }
    }

    /// For the check of a stage whose Environment is not known, so that no offer can be held against it.
    pub fn without_offers(&self) -> Self {
        Self { offers: None, ..self.clone() }
    }

    pub fn insert(&mut self, name: String, secret: Option<StoredSecret>) {
        self.fetched.insert(name, secret);
    }

    /// A problem counts only for the expressions that name the Connector.
    pub fn insert_offers(&mut self, connector: String, offers: Result<Offers, Problem>) {
        self.offers.get_or_insert_default().insert(connector, offers);
    }

    pub fn insert_managed(&mut self, path: SecretPath, secret: Result<ManagedSecret>) {
        self.managed.insert(path, secret);
    }

    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    pub(super) fn read(&self, reference: &str, environment: Option<&str>) -> Result<String> {
        // Neither a Secret's name nor its keys can hold a colon.
        if reference.contains(':') {
            let (path, key) = SecretPath::parse(reference).map_err(Error::unplaced)?;
            let Some((secret, reach)) = self.managed(&path, environment)? else { return self.stand_in() };
            return self.release(secret.value(&path, key), reach);
        }
        let Some((name, key)) = reference.split_once('/').filter(|(name, _)| names::is_object_name(name)) else {
            let remedy = "write \"secret/key\", or \"connector:path#key\" for a secret manager";
            return Err(Error::unplaced(format!("\"{reference}\" does not name a key of a Secret; {remedy}")));
        };
        let Some((data, reach)) = self.stored(name, environment)? else { return self.stand_in() };
        let text = data.bytes(name, key).and_then(|bytes| {
            let binary = |_| format!("the key {key} of Secret {name} is not text; store it base64-encoded");
            String::from_utf8(bytes.to_vec()).map_err(binary)
        });
        self.release(text.map(|text| (text, Vec::new())), reach)
    }

    /// A value made of a Connector's credential. Expressions must be allowed to read each part of that.
    pub(super) fn derive(
        &self,
        connector: &ConnectorSpec,
        environment: Option<&str>,
        make: impl FnOnce(&SecretData) -> Result<Derived, String>,
    ) -> Result<String> {
        let path = connector.secret_from.as_deref().map(SecretPath::parse).transpose().map_err(Error::unplaced)?;
        let stored = connector.secret_ref.as_ref().map(|secret| self.stored(&secret.name, environment)).transpose()?;
        let managed = path.map(|(path, _)| self.managed(&path, environment)).transpose()?;
        if self.deferred {
            return self.stand_in();
        }
        let (mut data, mut reach) =
            stored.flatten().map_or((SecretData::default(), Reach::Everywhere), |(data, reach)| (data.clone(), reach));
        if let Some((secret, own)) = managed.flatten() {
            data = data.with_managed(connector, secret);
            reach = reach.max(own);
        }
        self.release(make(&data), reach)
    }

    /// `None` for a check that reads none.
    fn stored(&self, name: &str, environment: Option<&str>) -> Result<Option<(&SecretData, Reach)>> {
        if self.deferred {
            return Ok(None);
        }
        let fetched = self.fetched.get(name).ok_or_else(|| Error::NeedsSecret(Needed::Secret(name.to_owned())))?;
        let secret = StoredSecret::offered(fetched.as_ref(), &self.project, name).map_err(Error::unplaced)?;
        let Some(allowed) = &secret.environments else { return Ok(Some((&secret.data, Reach::Everywhere))) };
        if !allowed.split(',').any(|allowed| Some(allowed.trim()) == environment) {
            let remedy = format!("use it there, or change its annotation {}", labels::ENVIRONMENTS);
            let message = format!("Secret {name} is only for stages in the Environments \"{allowed}\"; {remedy}");
            return Err(Error::unplaced(message));
        }
        Ok(Some((&secret.data, Reach::Narrowed)))
    }

    /// `None` for a check that reads none.
    fn managed(&self, path: &SecretPath, environment: Option<&str>) -> Result<Option<(&ManagedSecret, Reach)>> {
        let Some(known) = &self.offers else { return Ok(None) };
        let offers = known.get(&path.connector).ok_or(Error::NeedsSecret(Needed::Offers(path.connector.clone())))?;
        let offers = offers.as_ref().map_err(Problem::clone)?;
        let reach = offers.for_expression(&path.path, environment).map_err(Error::unplaced)?;
        if self.deferred {
            return Ok(None);
        }
        let secret = self.managed.get(path).ok_or_else(|| Error::NeedsSecret(Needed::Managed(path.clone())))?;
        Ok(Some((secret.as_ref().map_err(Error::clone)?, reach)))
    }

    fn stand_in(&self) -> Result<String> {
        self.withheld.clone().unwrap_or(Err(Error::Later))
    }

    /// Every value leaves through here, and is masked from then on.
    fn release(&self, made: Result<Derived, String>, reach: Reach) -> Result<String> {
        let (text, parts) = made.map_err(Error::unplaced)?;
        if let Some(withheld) = self.withheld.clone().filter(|_| reach == Reach::Narrowed) {
            return withheld;
        }
        parts.iter().chain([&text]).for_each(|text| self.redactor.add(text));
        Ok(text)
    }
}
