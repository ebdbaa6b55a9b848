//! Checks what refers to a secret manager, as far as the Connectors themselves tell.

use super::connectors::check_type;
use super::{Definitions, Error, Kind, Result};
use crate::api::{ConnectorSpec, ConnectorType, Problem, ProblemKind};
use crate::error::bail;
use crate::expr::offers::{self, MANAGERS};
use crate::expr::{self, Needed, Offers, SecretPath, Secrets};

const SECRET_FROM: &str = "spec.secretFrom";
/// How many managers in a row may each hold the credential of the one before.
const MAX_CHAIN: usize = 3;

/// The secret manager of this name, with what it offers.
pub fn manager(definitions: &Definitions, field_path: &str, name: &str) -> Result<(ConnectorSpec, Offers)> {
    let spec = definitions.spec(field_path, Kind::Connector, name)?;
    check_type(name, &spec, MANAGERS).map_err(|why| Problem::new(field_path, why))?;
    let offers = Offers::of(name, &spec).map_err(|why| Problem::new(field_path, format!("Connector {name}: {why}")))?;
    Ok((spec, offers))
}

/// Runs a check that reads no secret, and holds its references to managers against their offers.
pub fn with_offers<T>(
    definitions: &Definitions,
    secrets: Secrets,
    check: impl Fn(&Secrets) -> expr::Result<T>,
) -> Result<()> {
    let mut secrets = secrets.asking_for_offers();
    loop {
        match check(&secrets) {
            Err(expr::Error::NeedsSecret(Needed::Offers(name))) => {
                let offers = match manager(definitions, "", &name) {
                    Ok((_, offers)) => Ok(offers),
                    Err(Error::Invalid(problem) | Error::Missing(problem)) => Err(problem),
                    Err(fetch) => return Err(fetch),
                };
                secrets.insert_offers(name, offers);
            }
            Err(expr::Error::Invalid(problem)) if matches!(problem.kind, ProblemKind::Missing { .. }) => {
                return Err(Error::Missing(problem));
            }
            Err(expr::Error::Invalid(problem)) => return Err(problem.into()),
            _ => return Ok(()),
        }
    }
}

/// The secret that a Connector's `secretFrom` names, and its manager. It follows the managers' own `secretFrom` too.
pub fn source_of(
    name: &str,
    spec: &ConnectorSpec,
    definitions: &Definitions,
) -> Result<Option<(SecretPath, ConnectorSpec)>> {
    let (mut trail, mut links) = (vec![name.to_owned()], Vec::<(SecretPath, ConnectorSpec)>::new());
    while let Some(text) = &links.last().map_or(spec, |(_, manager)| manager).secret_from {
        let reader = &trail[links.len()];
        let refuse = |why: String| {
            Problem::new(SECRET_FROM, if reader == name { why } else { format!("Connector {reader}: {why}") })
        };
        let (path, None) = SecretPath::parse(text).map_err(refuse)? else {
            return Err(refuse("it takes all keys of a secret; leave out the #KEY".to_owned()).into());
        };
        if trail.contains(&path.connector) {
            let circle = format!("{} -> {}", trail.join(" -> "), path.connector);
            bail!(SECRET_FROM, "the credentials depend on one another: {circle}; give one a Secret or an identity");
        } else if links.len() == MAX_CHAIN {
            bail!(SECRET_FROM, "it leads through more than {MAX_CHAIN} managers; give one a Secret or an identity");
        }
        let (manager, offers) = manager(definitions, SECRET_FROM, &path.connector)?;
        offers.for_connector(&path.path, reader).map_err(refuse)?;
        trail.push(path.connector.clone());
        links.push((path, manager));
    }
    Ok(links.into_iter().next())
}

/// The fields of any Connector that concern secret managers.
pub fn check(name: &str, spec: &ConnectorSpec, definitions: &Definitions) -> Result<()> {
    check_fields(name, spec)?;
    source_of(name, spec, definitions).map(drop)
}

/// What the CRD's own rules cannot tell.
pub fn check_fields(name: &str, spec: &ConnectorSpec) -> Result<(), Problem> {
    Offers::of(name, spec)?;
    if spec.r#type == ConnectorType::Vault { check_vault(spec) } else { Ok(()) }
}

fn check_vault(spec: &ConnectorSpec) -> Result<(), Problem> {
    let settings = spec.vault.clone().unwrap_or_default();
    for (field, path) in [("authMount", &settings.auth_mount), ("namespace", &settings.namespace)] {
        let checked = path.iter().try_for_each(|path| offers::check_plain(path.trim_matches('/')));
        checked.map_err(|why| Problem::new(format!("spec.vault.{field}"), why))?;
    }
    match (&spec.identity, settings.role) {
        (Some(_), None) => bail!("spec.vault.role", "Kubernetes sign-in needs it; name the role in Vault"),
        (None, Some(_)) => bail!("spec.vault.role", "it is for Kubernetes sign-in; set identity too, or remove it"),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::Reference;
    use crate::plan::testing::yaml;

    /// What is wrong with the first of these Connectors, which are named a, b, c and so on.
    fn mistake(specs: &[&str]) -> String {
        let mut definitions = Definitions::default();
        for (index, name) in ('a'..='f').enumerate() {
            let object = specs.get(index).map(|spec| json!({"spec": yaml(&format!("{{url: 'https://m', {spec}}}"))}));
            definitions.insert(Reference::new(Kind::Connector, &name.to_string()), object);
        }
        match check("a", &definitions.spec("", Kind::Connector, "a").unwrap(), &definitions) {
            Err(Error::Invalid(problem) | Error::Missing(problem)) => problem.to_string(),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn a_credential_comes_only_from_an_offer_and_never_in_a_circle() {
        const LAST: &str = "type: Vault, secretRef: {name: s}, offer: [{path: kv}]";
        let via = |next: &str| format!("type: Vault, offer: [{{path: kv}}], secretFrom: '{next}:kv/x'");
        let narrowed = "type: Vault, secretRef: {name: s}, offer: [{path: kv, environments: [prod]}]";
        for (specs, words) in [
            (&[&via("b"), &via("c"), &via("d"), LAST][..], "Ok"),
            (&[&via("b"), &via("c"), &via("d"), &via("e"), LAST], "more than 3 managers"),
            (&[&via("a")], "one another: a -> a;"),
            (&[&via("b"), &via("c"), &via("b")], "one another: a -> b -> c -> b;"),
            (&[&via("b")], "spec.secretFrom: Connector b does not exist"),
            (&[&via("b"), "type: Git"], "spec.secretFrom: Connector b is of type Git"),
            (&[&via("b"), narrowed], "add a to that offer's connectors"),
            (&[&via("b"), &via("c"), narrowed], "Connector b: Connector c offers kv/x only for"),
            (&["type: Git, secretFrom: 'b:other/x'", LAST], "Connector b does not offer other/x"),
            (&["type: Git, secretFrom: 'b:kv/x#token'", LAST], "leave out the #KEY"),
            (&["type: Git, secretFrom: kv/x", LAST], "a Connector's name and a colon"),
        ] {
            assert!(mistake(specs).contains(words), "{}", mistake(specs));
        }
    }

    #[test]
    fn vault_settings_that_do_not_fit_are_named() {
        for (spec, field) in [
            ("type: Vault, secretRef: {name: s}, vault: {role: a}", "spec.vault.role:"),
            ("type: Vault, secretRef: {name: s}, vault: {authMount: ../sys}", "spec.vault.authMount:"),
            ("type: Vault, identity: {provider: Kubernetes, serviceAccountName: s}", "spec.vault.role:"),
        ] {
            assert!(mistake(&[spec]).starts_with(field), "{}", mistake(&[spec]));
        }
    }
}
