//! The Secrets that a run has fetched, and the rules on who may read them.

use std::collections::BTreeMap;

use super::{Error, Redactor, Result};
use crate::api::{labels, names, suggest};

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
    /// The text under the first of `keys` that has one, without the line break that a file ends in.
    pub fn text(&self, keys: &[&str]) -> Option<&str> {
        let texts = keys.iter().filter_map(|key| std::str::from_utf8(self.0.get(*key)?).ok());
        texts.map(|text| text.trim_end_matches(['\r', '\n'])).find(|text| !text.is_empty())
    }

    /// The entry under `key`, in the Secret `name`.
    pub fn bytes(&self, name: &str, key: &str) -> Result<&[u8], String> {
        let missing = || format!("Secret {name} has no key {key}; {}", suggest(key, self.keys()));
        self.0.get(key).map(Vec::as_slice).ok_or_else(missing)
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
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
    redactor: Redactor,
    deferred: bool,
    /// What a Secret that is narrowed to Environments gives in place of its value.
    withheld: Option<Result<String>>,
}

impl Secrets {
    pub fn new(project: &str, redactor: Redactor) -> Self {
        Self { project: project.to_owned(), fetched: BTreeMap::new(), redactor, deferred: false, withheld: None }
    }

    /// For a check that must not read Secrets: each value counts as one that comes later.
    pub fn deferred() -> Self {
        Self { deferred: true, ..Self::new("", Redactor::default()) }
    }

    /// For a reader who is not to see Secrets: each value is a stand-in.
    pub fn masked() -> Self {
        Self::deferred().with_stand_ins()
    }

    /// For a check before a run's gates: a Secret that is narrowed to Environments gives its value only later.
    pub fn before_gates(&self) -> Self {
        Self { withheld: Some(Err(Error::Later)), ..self.clone() }
    }

    /// For a preview before a run's gates: such a Secret gives a stand-in.
    pub fn with_stand_ins(&self) -> Self {
        Self { withheld: Some(Ok(STAND_IN.to_owned())), ..self.clone() }
    }

    pub fn insert(&mut self, name: String, secret: Option<StoredSecret>) {
        self.fetched.insert(name, secret);
    }

    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    pub(super) fn read(&self, reference: &str, environment: Option<&str>) -> Result<String> {
        let Some((name, key)) = reference.split_once('/').filter(|(name, _)| names::is_object_name(name)) else {
            let remedy = "write \"secret/key\"";
            return Err(Error::unplaced(format!("\"{reference}\" does not name a key of a Secret; {remedy}")));
        };
        self.derive(name, environment, |data| {
            String::from_utf8(data.bytes(name, key)?.to_vec())
                .map(|text| (text, Vec::new()))
                .map_err(|_| format!("the key {key} of Secret {name} is not text; store it base64-encoded"))
        })
    }

    pub(super) fn derive(
        &self,
        name: &str,
        environment: Option<&str>,
        make: impl FnOnce(&SecretData) -> Result<Derived, String>,
    ) -> Result<String> {
        let refuse = |message: String| Err(Error::unplaced(message));
        if self.deferred {
            return self.withheld.clone().unwrap_or(Err(Error::Later));
        }
        let fetched = self.fetched.get(name).ok_or_else(|| Error::NeedsSecret(name.to_owned()))?;
        let secret = StoredSecret::offered(fetched.as_ref(), &self.project, name).map_err(Error::unplaced)?;
        if let Some(allowed) = &secret.environments
            && !allowed.split(',').any(|allowed| Some(allowed.trim()) == environment)
        {
            let remedy = format!("use it there, or change its annotation {}", labels::ENVIRONMENTS);
            return refuse(format!("Secret {name} is only for stages in the Environments \"{allowed}\"; {remedy}"));
        }
        let (text, parts) = make(&secret.data).map_err(Error::unplaced)?;
        if let Some(withheld) = self.withheld.clone().filter(|_| secret.environments.is_some()) {
            return withheld;
        }
        parts.iter().chain([&text]).for_each(|text| self.redactor.add(text));
        Ok(text)
    }
}
