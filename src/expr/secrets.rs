//! The Secrets that a run has fetched, and the rules on who may read them.

use std::collections::BTreeMap;

use super::{Error, Redactor};
use crate::api::{labels, names, suggest};

/// Has no `Debug` or `Display`, so it cannot be printed.
#[derive(Clone)]
pub struct SecretValue(Vec<u8>);

impl From<Vec<u8>> for SecretValue {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }
}

#[derive(Clone)]
pub struct StoredSecret {
    pub readable: bool,
    /// The annotation that narrows it to some Environments, as written.
    pub environments: Option<String>,
    pub data: BTreeMap<String, SecretValue>,
}

#[derive(Clone)]
pub struct Secrets {
    project: String,
    /// `None` is a Secret that does not exist.
    fetched: BTreeMap<String, Option<StoredSecret>>,
    redactor: Redactor,
    deferred: bool,
    before_gates: bool,
}

impl Secrets {
    pub fn new(project: &str, redactor: Redactor) -> Self {
        Self { project: project.to_owned(), fetched: BTreeMap::new(), redactor, deferred: false, before_gates: false }
    }

    /// For a check that must not read Secrets: each value counts as one that comes later.
    pub fn deferred() -> Self {
        Self { deferred: true, ..Self::new("", Redactor::default()) }
    }

    /// For a check before a run's gates: a Secret that is narrowed to Environments gives its value only later.
    pub fn before_gates(&self) -> Self {
        Self { before_gates: true, ..self.clone() }
    }

    pub fn insert(&mut self, name: String, secret: Option<StoredSecret>) {
        self.fetched.insert(name, secret);
    }

    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    pub(super) fn read(&self, reference: &str, environment: Option<&str>) -> Result<String, Error> {
        let refuse = |message: String| Err(Error::unplaced(message));
        let Some((name, key)) = reference.split_once('/').filter(|(name, _)| names::is_object_name(name)) else {
            return refuse(format!("\"{reference}\" does not name a key of a Secret; write \"secret/key\""));
        };
        if self.deferred {
            return Err(Error::Later);
        }
        let fetched = self.fetched.get(name).ok_or_else(|| Error::NeedsSecret(name.to_owned()))?;
        // One message for both cases, so that it does not tell which Secrets exist.
        let Some(secret) = fetched.as_ref().filter(|secret| secret.readable) else {
            return refuse(format!(
                "Secret {name} does not exist or is not offered to pipelines; create it, then run: \
                 kubectl -n {} label secret {name} {}=true",
                self.project,
                labels::READABLE
            ));
        };
        if let Some(allowed) = &secret.environments
            && !allowed.split(',').any(|allowed| Some(allowed.trim()) == environment)
        {
            return refuse(format!(
                "Secret {name} is only for stages in the Environments \"{allowed}\"; use it there, or change its annotation {}",
                labels::ENVIRONMENTS
            ));
        }
        let Some(SecretValue(bytes)) = secret.data.get(key) else {
            return refuse(format!("Secret {name} has no key {key}; {}", suggest(key, secret.data.keys())));
        };
        if self.before_gates && secret.environments.is_some() {
            return Err(Error::Later);
        }
        let Ok(text) = std::str::from_utf8(bytes) else {
            return refuse(format!("the key {key} of Secret {name} is not text; store it base64-encoded"));
        };
        self.redactor.add(text);
        Ok(text.to_owned())
    }
}
