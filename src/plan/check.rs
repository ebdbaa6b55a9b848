//! Finds the mistakes that can be found before a run: in a plan, and in a definition on its own.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::deployment::pick_file;
use super::names::AnyRun;
use super::{Definitions, Error, Kind, List, Plan, Reference, RunScope, StepPlan, fields, inputs};
use crate::api::{self, EnvironmentSpec, File, Infrastructure, Problem, ServiceSpec, Source, StepKind};
use crate::expr::{self, Evaluator, Secrets};

/// A value that comes later is no mistake.
fn now_or_later<T>(result: Result<T, expr::Error>) -> Result<(), Problem> {
    match result {
        Err(expr::Error::Invalid(problem)) => Err(problem),
        _ => Ok(()),
    }
}

pub(super) fn check_plan(plan: &Plan) -> Result<(), Problem> {
    if let Some(timeout) = &plan.timeout {
        now_or_later(fields::duration(
            &Evaluator::new(&RunScope::planning(plan, None), None),
            "pipeline.timeout",
            timeout,
        ))?;
    }
    let secrets = Secrets::deferred();
    now_or_later(Evaluator::new(&AnyRun, Some(&secrets)).tree("pipeline.variables", &api::encode(&plan.variables)))?;
    for (index, stage) in plan.stages.iter().enumerate() {
        let scope = RunScope::planning(plan, Some(index));
        let place = format!("stages.{}", stage.stage);
        let with_secrets = Evaluator::new(&scope, Some(&secrets));
        now_or_later(with_secrets.tree(&format!("{place}.variables"), &api::encode(&stage.variables)))?;
        for name in stage.inputs.keys().chain(plan.inputs.keys()) {
            now_or_later(with_secrets.value(&place, &expr::input::reference(name)))?;
        }

        let at_start = scope.before_step(0);
        let at_start = Evaluator::new(&at_start, None);
        if let Some(timeout) = &stage.timeout {
            now_or_later(fields::duration(&at_start, &format!("{place}.timeout"), timeout))?;
        }
        if let Some(deployment) = plan.deployment(stage) {
            now_or_later(deployment.images(&at_start))?;
            now_or_later(deployment.release_name(&at_start))?;
            for name in deployment.layers().iter().flat_map(|layer| layer.variables.keys()) {
                deployment
                    .variable(name)
                    .map_or(Ok(()), |(place, value)| now_or_later(with_secrets.tree(&place, &value)))?;
            }
            for (place, file) in deployment.config_files().values() {
                now_or_later(deployment.read(place, file, &with_secrets))?;
            }
        }
        for (number, step) in stage.steps.iter().enumerate() {
            check_step(&scope.before_step(number), &stage.place(List::Steps, step), step)?;
        }
        for step in stage.rollback_steps.iter().flatten() {
            check_step(&scope, &stage.place(List::Rollback, step), step)?;
        }
    }
    Ok(())
}

fn check_step(scope: &RunScope, place: &str, step: &StepPlan) -> Result<(), Problem> {
    let evaluator = Evaluator::new(scope, None);
    now_or_later(evaluator.tree(place, &api::encode(&step.kind)))?;
    now_or_later(fields::step_budget(&evaluator, place, step))?;
    match &step.kind {
        StepKind::CanaryDeploy(canary) => now_or_later(fields::canary_size(&evaluator, place, canary)),
        _ => Ok(()),
    }
}

/// Copies into the plan each ConfigMap that holds files of its services.
pub(super) fn freeze_config_maps(plan: &mut Plan, definitions: &Definitions) -> Result<(), Error> {
    let mut wanted = Vec::new();
    for (index, stage) in plan.stages.iter().enumerate() {
        let Some(deployment) = plan.deployment(stage) else { continue };
        let mut sources =
            vec![(format!("{}.manifests", deployment.service_place()), &deployment.service.manifests.source, false)];
        for layer in deployment.layers() {
            let files = files_of(&layer.place, layer.values_files, layer.config_files.into_iter().flatten());
            sources.extend(files.map(|(place, file)| (place, &file.source, file.optional)));
        }
        for (place, source, optional) in sources {
            let Some(reference) = &source.config_map_ref else { continue };
            let place = format!("{place}.configMapRef");
            match Evaluator::new(&RunScope::planning(plan, Some(index)), None).text(&place, &reference.name) {
                Ok(name) => wanted.push((place, name, optional)),
                Err(expr::Error::Later) if plan.has_open_inputs() => {}
                Err(error) => return Err(error.into_problem(&place).into()),
            }
        }
    }
    definitions.prefetch(wanted.iter().map(|(_, name, _)| Reference::new(Kind::ConfigMap, name)))?;
    for (place, name, optional) in wanted {
        match definitions.files(&place, &name) {
            Err(Error::Missing(_)) if optional => {}
            files => drop(plan.config_maps.insert(name, files?)),
        }
    }
    Ok(())
}

fn files_of<'a>(
    place: &str,
    values_files: &'a [File],
    config_files: impl IntoIterator<Item = (&'a String, &'a File)>,
) -> impl Iterator<Item = (String, &'a File)> {
    let values =
        values_files.iter().enumerate().map(move |(number, file)| (format!("{place}.valuesFiles.{number}"), file));
    values.chain(config_files.into_iter().map(move |(name, file)| (format!("{place}.configFiles.{name}"), file)))
}

pub(super) fn check_account(
    environment: &str,
    infrastructure: &Infrastructure,
    definitions: &Definitions,
) -> Result<(), Error> {
    let place = format!("environments.{environment}.infrastructures.{}.serviceAccountName", infrastructure.name);
    definitions.object(&place, Kind::ServiceAccount, &infrastructure.service_account_name).map(drop)
}

fn check_expressions<T: Serialize + DeserializeOwned>(place: &str, spec: &T) -> Result<(), Problem> {
    let (spec, _) = inputs::extract(place, spec)?;
    let secrets = Secrets::deferred();
    let evaluator = Evaluator::new(&AnyRun, Some(&secrets));
    inputs::visit(place, &mut api::encode(&spec), &mut |place, text| now_or_later(evaluator.value(place, text)))
}

/// Checks a file as far as no expression hides it. `manifests` is the source of a file that has none.
fn check_file(place: &str, file: &File, manifests: Option<&Source>, definitions: &Definitions) -> Result<(), Error> {
    let source = if file.source == Source::default() { manifests } else { Some(&file.source) };
    let Some(source) = source.filter(|_| !file.optional) else { return Ok(()) };
    if let Some(files) = literal_files(place, source, definitions)?.filter(|_| !expr::has_expression(&file.path)) {
        pick_file(place, &file.path, false, &files)?;
    }
    Ok(())
}

fn literal_files(
    place: &str,
    source: &Source,
    definitions: &Definitions,
) -> Result<Option<std::collections::BTreeMap<String, String>>, Error> {
    match &source.config_map_ref {
        Some(reference) if expr::has_expression(&reference.name) => Ok(None),
        Some(reference) => definitions.files(&format!("{place}.configMapRef"), &reference.name).map(Some),
        None => Ok(source.inline.clone()),
    }
}

/// Returns the manifests' files, if no expression hides them.
pub fn check_service(
    name: &str,
    definitions: &Definitions,
) -> Result<std::collections::BTreeMap<String, String>, Error> {
    let service: ServiceSpec = definitions.spec("metadata.name", Kind::Service, name)?;
    let place = format!("services.{name}");
    check_expressions(&place, &service)?;
    let source = &service.manifests.source;
    let manifests = literal_files(&format!("{place}.manifests"), source, definitions)?;
    files_of(&place, &service.values_files, &service.config_files)
        .try_for_each(|(place, file)| check_file(&place, file, Some(source), definitions))?;
    Ok(manifests.unwrap_or_default())
}

pub fn check_environment(name: &str, definitions: &Definitions) -> Result<(), Error> {
    let environment: EnvironmentSpec = definitions.spec("metadata.name", Kind::Environment, name)?;
    let place = format!("environments.{name}");
    check_expressions(&place, &environment)?;
    let infrastructures = &environment.infrastructures;
    for (number, entry) in environment.overrides.iter().enumerate() {
        let place = format!("{place}.overrides.{number}");
        let names = || infrastructures.iter().map(|infrastructure| &infrastructure.name);
        if let Some(wrong) = entry.infrastructure.as_ref().filter(|wanted| names().all(|name| name != *wanted)) {
            let message = format!("there is no infrastructure {wrong}; {}", api::suggest(wrong, names()));
            return Err(Problem::new(format!("{place}.infrastructure"), message).into());
        }
        files_of(&place, &entry.values_files, &entry.config_files)
            .try_for_each(|(place, file)| check_file(&place, file, None, definitions))?;
    }
    definitions.prefetch(
        infrastructures.iter().map(|entry| Reference::new(Kind::ServiceAccount, &entry.service_account_name)),
    )?;
    infrastructures.iter().try_for_each(|infrastructure| check_account(name, infrastructure, definitions))
}
