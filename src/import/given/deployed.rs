//! The inputs that choose a stage's services and environments, and the inputs of those.

use serde_json::Value;

use super::{Reader, reference_in, skip_frame};
use crate::api::items;
use crate::expr::has_expression;
use crate::import::document::Field;
use crate::import::targets::{environment_entries, service_entries};
use crate::import::values::{self, is_input};
use crate::import::{artifact, custom, environment, hosts, names, service, store};

/// Where the stage already has the entry that `reference` names.
fn position(known: &Value, reference: &Field) -> Option<usize> {
    let name = Some(reference.peek()).filter(|name| !name.is_empty() && !has_expression(name)).map(names::object)?;
    known.as_array()?.iter().position(|entry| entry["name"] == name)
}

/// The start of the names of an entry's inputs. Without it, their ends must do.
fn owner(kind: &str, reference: &Field, known: &Value) -> String {
    let only = known[kind].as_array().filter(|all| all.len() == 1).and_then(|all| all[0]["name"].as_str());
    match Some(reference.peek()).filter(|name| !name.is_empty()).or(only) {
        Some(name) if !has_expression(name) => format!("{kind}.{}.", names::object(name)),
        _ => String::new(),
    }
}

impl Reader<'_, '_, '_> {
    /// A sparse list repeats a fixed reference to say which entry it means, so only the others are values.
    pub(super) fn references(&mut self, prefix: &str, spec: &Field, known: &Value) {
        let environments = environment_entries(spec);
        for (kind, key, entries) in
            [("services", "serviceRef", &service_entries(spec)), ("environments", "environmentRef", &environments)]
        {
            let references = entries.iter().map(|entry| reference_in(entry, key));
            let (fixed, open): (Vec<_>, Vec<_>) = references.partition(|field| position(&known[kind], field).is_some());
            fixed.iter().for_each(Field::skip);
            let at = items(&known[kind]).iter().position(|entry| entry["name"].as_str().is_some_and(is_input));
            if at.is_none() && known[kind].is_array() {
                continue;
            }
            // A fixed entry is repeated only to hold inputs.
            let is_bare = |entry: &Field| entry.entries().iter().all(|field| field.key() == key || field.is_empty());
            if at.is_none() && entries.len() > 1 && !entries.iter().any(is_bare) {
                spec.note(format!("the {kind} count as chosen here; import this with what declares the inputs"));
            }
            let key = format!("{prefix}{kind}.{}.name", at.unwrap_or(0));
            let value = self.joined(&key, spec, &open, names::object);
            self.fill_with(key, value);
        }
        for entry in &environments {
            let at = position(&known["environments"], &reference_in(entry, "environmentRef")).unwrap_or(0);
            let (key, list) = (
                format!("{prefix}environments.{at}.infrastructures.0"),
                entry.first(&["infrastructureDefinitions", "gitOpsClusters"]),
            );
            let items = Vec::from_iter(list.items().iter().map(|item| reference_in(item, "identifier")));
            // Fixed ones are repeated to hold inputs of their own.
            let declared = &known["environments"][at]["infrastructures"][0];
            if declared.as_str().map_or_else(|| known["environments"].is_null(), is_input) {
                let value = self.joined(&key, &list, &items, names::part);
                let value = match &list.items()[..] {
                    [one] if let Some(choice) = environment::choice(one) => {
                        Some(choice).filter(|choice| !self.is_for_run || !is_input(choice))
                    }
                    _ => value,
                };
                match self.own.get(&key) {
                    Some(earlier) if value.as_ref() != Some(earlier) => {
                        list.note("the chosen environments share one list of infrastructures; list them in the stage");
                    }
                    _ => self.fill_with(key, value),
                }
            }
        }
    }

    /// `definitions` are the keys that may hold a service's inputs.
    pub(super) fn targets(&mut self, prefix: &str, spec: &Field, known: &Value, definitions: &[&str]) {
        for entry in service_entries(spec) {
            skip_frame(&entry.get("serviceInputs"));
            let prefix = format!("{prefix}{}", owner("services", &entry.get("serviceRef"), known));
            let spec = entry.first(definitions).get("spec");
            self.settings(&prefix, &spec);
            let service = self.scope.project.spec("Service", &names::object(entry.get("serviceRef").peek()));
            let has_images = !hosts::kind::is_on_hosts(&entry.first(definitions).get("type"));
            if has_images && (service.is_null() || service["artifactSource"].as_str().is_some_and(is_input)) {
                let pick = spec.get("artifacts.primary.primaryArtifactRef");
                self.fill_target(format!("{prefix}artifactSource"), &pick, names::part);
            }
        }
        for entry in environment_entries(spec) {
            let own = format!("{prefix}{}", owner("environments", &entry.get("environmentRef"), known));
            for (key, prefix) in [("environmentInputs", own.as_str()), ("serviceOverrideInputs", prefix)] {
                skip_frame(&entry.get(key));
                self.settings(prefix, &entry.get(key));
            }
            self.settings(prefix, &entry.get("environmentInputs.overrides"));
            for item in entry.get("infrastructureDefinitions").items() {
                let inputs = item.get("inputs");
                if let Some(choice) = environment::choice(&item) {
                    let owner =
                        self.scope.project.spec("Environment", &names::object(entry.get("environmentRef").peek()));
                    if !is_input(&choice) && items(&owner["infrastructures"]).iter().all(|own| own["name"] != choice) {
                        inputs.note(format!(
                            "an infrastructure takes no inputs; import it too, or add {choice} for this namespace"
                        ));
                    }
                    inputs.skip();
                } else if inputs.get("type").peek() == custom::KIND
                    && entry.get("infrastructureDefinitions").items().len() == 1
                {
                    for (name, field) in self.variables(&inputs.get("spec.variables")) {
                        let key = format!("{prefix}variables.{}", names::of_infrastructure(&name));
                        self.fill_target(key, &field, str::to_owned);
                    }
                    skip_frame(&inputs);
                } else if !inputs.is_empty() {
                    inputs.give_up("an infrastructure takes no inputs; give the Environment one for each namespace");
                }
            }
        }
    }

    fn settings(&mut self, prefix: &str, spec: &Field) {
        for (name, field) in self.variables(&spec.get("variables")) {
            self.fill_target(format!("{prefix}variables.{name}"), &field, str::to_owned);
        }
        let config_files = spec.get("configFiles").items().into_iter().map(|item| item.get("configFile"));
        for entry in service::manifests(spec).into_iter().chain(config_files) {
            self.as_variables(prefix, &values::identifier(&entry), &entry.get("spec"));
        }
        for (name, sources) in artifact::sources(&spec.get("artifacts")) {
            let pick = spec.get("artifacts.primary.primaryArtifactRef").peek();
            let picked = sources.iter().find(|source| source.get("identifier").peek() == pick).or(sources.first());
            let Some(spec) = picked.map(|source| source.get("spec")) else { continue };
            let fields = [&["tag", "version"][..], &["tagRegex", "versionRegex"], &["imagePath"]];
            for keys in fields {
                self.fill_target(format!("{prefix}artifacts.{name}.{}", keys[0]), &spec.first(keys), str::to_owned);
            }
            self.as_variables(prefix, &name, &spec);
        }
    }

    fn as_variables(&mut self, prefix: &str, id: &str, spec: &Field) {
        for field in spec.entries() {
            if store::VARIABLE_FIELDS.contains(&field.key()) {
                let key = format!("{prefix}variables.{}", store::variable_for(id, field.key()));
                self.fill_target(key, &field, store::naming_of(field.key()));
            } else {
                self.as_variables(prefix, id, &field);
            }
        }
    }
}
