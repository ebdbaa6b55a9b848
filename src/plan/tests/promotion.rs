use super::*;
use crate::api::{DeploymentRecord, Promote, RecordedRevision, RunStatus};
use crate::expr::Redactor;
use crate::plan::promotion::{self, Promotion};
use crate::plan::testing::{typed, yaml};

const WAIT: &str = "steps: [{wait: {duration: 1s}}]";

fn order() -> Promote {
    typed("{service: web, from: dev, to: prod}")
}

fn texts(map: &str) -> BTreeMap<String, String> {
    serde_json::from_value(yaml(map)).unwrap()
}

/// What a run with these inputs leaves in dev.
fn deployed(project: &Project, inputs: &str, redactor: &Redactor) -> (Plan, RecordedRevision) {
    let plan = project.plan(inputs).unwrap();
    let index = plan.stages.iter().position(|stage| stage.target.iter().any(|own| own.environment == "dev")).unwrap();
    let status = RunStatus { stages: vec![Default::default(); plan.stages.len()], ..RunStatus::default() };
    let provenance = plan.provenance(&status, index, redactor);
    (plan, RecordedRevision { revision: 1, provenance, ..RecordedRevision::default() })
}

fn promote(project: &Project, promotion: &Promotion, inputs: &str) -> Result<Plan, String> {
    project.request(Request { inputs: Some(texts(inputs)), promotion: Some(promotion.clone()), ..Request::default() })
}

fn promoted(project: &Project, inputs: &str) -> Result<Plan, String> {
    promote(project, &Promotion::new(order(), deployed(project, inputs, &Redactor::default()).1), "{}")
}

fn taken(plan: &Plan) -> String {
    let name = |stage: &StagePlan| {
        stage.target.as_ref().map_or(stage.name.clone(), |own| format!("{}@{}", own.service, own.environment))
    };
    Vec::from_iter(plan.stages.iter().filter(|stage| !stage.left_out).map(name)).join(" ")
}

fn reads(plan: &Plan, text: &str) -> String {
    let index = plan.stages.iter().position(|stage| stage.target.is_some());
    Evaluator::new(&RunScope::planning(plan, index), None).text("", text).unwrap()
}

fn sized(project: Project) -> Project {
    project.with(Kind::Service, "web", "variables: {size: '<+input>.default(s)', color: '<+input>'}")
}

#[test]
fn it_takes_the_stages_that_lead_to_the_second_environment() {
    let plain = |name: &str| format!("{{name: {name}, {WAIT}}}");
    let (build, check, after) = (plain("build"), plain("check"), plain("after"));
    let qa = "{name: qa, services: [{name: web}], environments: [{name: qa}]}";
    let nested = "{name: nested, steps: [{pipeline: {name: other}}]}";
    let many = "{name: all, services: [{name: web}, {name: api}], environments: [{name: qa}, {name: prod}]}";
    let shrink = DEV.replacen("name: dev,", "name: shrink, steps: [{scale: {workload: Deployment/a, count: 0}}],", 1);
    let cases: [(&[&str], _); 6] = [
        (&[DEV, &check, &shrink, PROD], "check web@prod"),
        (&[&build, DEV, &check, PROD, &after], "check web@prod after"),
        (&[DEV, &check, qa, PROMOTED], "check web@prod"),
        (&[DEV, PROD, &check, qa], "web@prod"),
        (&[DEV, nested, PROD], "web@prod"),
        (&[DEV, many], "web@prod"),
    ];
    for (list, expected) in cases {
        let project = stages(list).with(Kind::Pipeline, "other", &format!("stages: [{qa}]"));
        let project = project.with(Kind::Service, "api", "manifests: {inline: {a.yaml: ''}}");
        assert_eq!(taken(&promoted(&project, "{}").unwrap()), expected);
    }
    assert!(promoted(&stages(&[DEV]), "{}").unwrap_err().contains("Pipeline p does not deploy web to prod"));
}

#[test]
fn a_pipeline_whose_input_names_the_environment_goes_to_the_second() {
    let anywhere = "{name: s, services: [{name: web}], environments: [{name: '<+pipeline.variables.where>'}]}";
    let project = stages(&[anywhere]).with(Kind::Pipeline, "p", "variables: {where: '<+input>'}");
    assert_eq!(taken(&promoted(&project, "{where: dev}").unwrap()), "web@prod");
    let project = sized(project);
    let promotion = Promotion::new(order(), deployed(&project, "{where: dev, color: red}", &Redactor::default()).1);
    assert_eq!(reads(&promote(&project, &promotion, "{color: blue}").unwrap(), "<+serviceVariables.color>"), "blue");
}

#[test]
fn a_promotion_that_would_be_skipped_is_refused() {
    let prod = PROD.replace("name: prod,", "name: prod, when: {condition: '<+pipeline.variables.all> == \"yes\"'},");
    let project = stages(&[DEV, &prod]).with(Kind::Pipeline, "p", "variables: {all: '<+input>'}");
    assert!(promoted(&project, "{all: 'no'}").unwrap_err().contains("the condition of stage prod is false"));
}

#[test]
fn inputs_come_along_and_each_stages_own_stay_its_own() {
    let both = "<+serviceVariables.size> <+serviceVariables.color>";
    let with = |stage: &str, inputs: &str| stage.replacen("{name", &format!("{{inputs: {inputs}, name"), 1);
    let cases = [
        (DEV.to_owned(), PROD.to_owned(), "{size: m, color: red}", "m red"),
        (with(DEV, "{size: xs, color: red}"), PROD.to_owned(), "{color: blue}", "s red"),
        (with(DEV, "{size: xs, color: red}"), PROMOTED.to_owned(), "{}", "xs red"),
        (DEV.to_owned(), with(PROD, "{size: xl}"), "{size: m, color: red}", "xl red"),
    ];
    for (dev, prod, inputs, expected) in cases {
        assert_eq!(reads(&promoted(&sized(stages(&[&dev, &prod])), inputs).unwrap(), both), expected, "{dev} {prod}");
    }
}

#[test]
fn an_input_that_reads_another_stage_has_the_live_value_only_if_both_stages_give_it_alike() {
    let plain = |name: &str| format!("{{name: {name}, variables: {{v: {name}}}, {WAIT}}}");
    let with = |stage: &str, text: &str| stage.replacen("{name", &format!("{{inputs: {{color: '{text}'}}, name"), 1);
    let color = |in_dev: &str, in_prod: &str| {
        let project = sized(stages(&[&plain("build"), &with(DEV, in_dev), &plain("provision"), &with(PROD, in_prod)]));
        let plan = promoted(&project, "{}")?;
        let scope = RunScope::planning(&plan, Some(3));
        Evaluator::new(&scope, None).text("", "<+serviceVariables.color>").map_err(|own| own.into_problem("").message)
    };
    let (built, provided) = ("<+pipeline.stages.build.variables.v>", "<+pipeline.stages.provision.variables.v>");
    assert_eq!(color(built, built).unwrap(), "build");
    assert_eq!(color("for-dev", provided).unwrap(), "provision");
    let (each, nested) = (format!("{built}-<+env.name>"), built.replace('>', r#".replace("b", env.name)>"#));
    for (in_dev, in_prod) in [("for-dev", built), (&each, &each), (&nested, &nested)] {
        assert!(color(in_dev, in_prod).unwrap_err().contains("not part of this run"), "{in_prod}");
    }
}

#[test]
fn a_secret_input_is_not_recorded_and_must_be_given_again() {
    let (project, redactor) = (sized(stages(&[DEV, PROD])), Redactor::default());
    redactor.add("hunter2");
    let (_, live) = deployed(&project, "{size: hunter2, color: red}", &redactor);
    assert!(!api::encode(&live).to_string().contains("hunter2"));
    let promotion = Promotion::new(order(), live);
    assert!(promote(&project, &promotion, "{}").unwrap_err().contains("missing services.web.variables.size"));
    assert_eq!(reads(&promote(&project, &promotion, "{size: l}").unwrap(), "<+serviceVariables.size>"), "l");
}

#[test]
fn an_input_is_withheld_if_it_is_part_of_a_secret_or_looks_like_one() {
    let variables = "variables: {login: <+input>, apiToken: <+input>, url: <+input>, site: <+input>}";
    let (project, redactor) = (stages(&[DEV, PROD]).with(Kind::Pipeline, "p", variables), Redactor::default());
    redactor.add("postgres://web:heron-basalt@db");
    let given = "{login: heron-basalt, apiToken: a1, url: 'https://a:b@c.example', site: 'https://c.example'}";
    let recorded = deployed(&project, given, &redactor).1.provenance;
    assert_eq!(recorded.inputs, texts("pipeline.variables.site: https://c.example"));
    assert_eq!(recorded.withheld_inputs.len(), 3);
}

#[test]
fn tags_refs_and_chart_versions_are_pinned() {
    let service = "{manifests: {git: {url: 'https://git.example/a', ref: '<+input>'}},
        artifacts: {primary: {imagePath: '<+env.name>.example/web', tagRegex: '^1'}},
        valuesFiles: [{path: v.yaml, helmRepository: {url: 'https://charts.example', chart: c, version: 1.x}}]}";
    let project = stages(&[DEV, PROD]).with(Kind::Service, "web", service);
    let (_, mut live) = deployed(&project, "{ref: main}", &Redactor::default());
    let digest = format!("sha256:{}", "a".repeat(64));
    (live.commit, live.artifacts) = ("c".repeat(40), texts(&format!("primary: 'dev.example/web:1.2@{digest}'")));
    live.provenance.sources = texts("valuesFiles.0: c@1.4.0");
    let promotion = Promotion::new(order(), live);
    let plan = promote(&project, &promotion, "{}").unwrap();
    assert_eq!(reads(&plan, "<+artifacts.primary.image>"), format!("prod.example/web:1.2@{digest}"));
    let service = api::encode(&plan.services["web"]);
    assert_eq!(service["manifests"]["git"]["ref"], "c".repeat(40));
    assert_eq!(service["valuesFiles"][0]["helmRepository"]["version"], "1.4.0");
    assert!(promotion.has_same_definition(&plan));
    assert!(promote(&project, &promotion, "{ref: other}").unwrap_err().contains("a promotion fixes tags"));
}

#[test]
fn a_service_that_was_edited_since_is_taken_from_the_earlier_plan() {
    let project = sized(stages(&[DEV, PROD]));
    let (earlier, live) = deployed(&project, "{color: red}", &Redactor::default());
    let edited = project.with(Kind::Service, "web", "variables: {size: xxl}");
    let mut promotion = Promotion::new(order(), live);
    assert!(!promotion.has_same_definition(&promote(&edited, &promotion, "{}").unwrap()));
    assert!(promotion.take_definition(&edited.plan("{}").unwrap()).is_none());
    promotion.take_definition(&earlier).unwrap();
    let plan = promote(&edited, &promotion, "{}").unwrap();
    assert!(promotion.has_same_definition(&plan));
    assert_eq!(reads(&plan, "<+serviceVariables.size> <+serviceVariables.color>"), "s red");
}

#[test]
fn the_pipeline_is_the_only_one_that_deploys_there() {
    let restart = PROD.replace("name: prod,", "name: prod, steps: [{restart: {workload: Deployment/a}}],");
    let anywhere = PROD.replace("[{name: prod}]", "[{name: '<+input>'}]");
    let project = [("restart", &*restart), ("any", &anywhere), ("second", PROD), ("dev", DEV)]
        .into_iter()
        .fold(stages(&[DEV, PROMOTED]), |project, (name, stage)| {
            project.with(Kind::Pipeline, name, &format!("stages: [{stage}]"))
        });
    let choose = |names: &str, used: &str| {
        let [names, used] = [names, used].map(|list| Vec::from_iter(list.split(' ').map(str::to_owned)));
        let chosen = project.resolve(|definitions| promotion::choose_pipeline(definitions, &order(), &names, &used));
        chosen.unwrap_or_else(|why| why)
    };
    assert_eq!([choose("restart any p dev", "any"), choose("restart any", "any")], ["p", "any"]);
    assert!(choose("p second", "p").contains("several Pipelines deploy web to prod: p, second"));
    assert!(choose("any", "p").contains("may deploy web to prod: any"));
    assert!(choose("restart dev", "dev").contains("no Pipeline deploys web to prod"));
}

#[test]
fn a_pipeline_that_another_runs_behind_an_approval_is_not_picked_unasked() {
    let (approval, nested) = ("{approval: {approvers: {users: [a]}}}", "{pipeline: {name: p}}");
    let (template, middle) = ("{template: {name: gate}}", "{pipeline: {name: middle}}");
    for (steps, is_guarded) in [
        (&[approval, nested][..], true),
        (&[template, middle], true),
        (&[middle, approval, middle], true),
        (&[nested, approval], false),
        (&[middle, middle], false),
    ] {
        let project = stages(&[PROD])
            .with(Kind::Pipeline, "outer", &format!("stages: [{{name: a, steps: [{}]}}]", steps.join(", ")))
            .with(Kind::Pipeline, "middle", &format!("stages: [{{name: a, steps: [{middle}, {nested}]}}]"))
            .with(Kind::Template, "gate", &format!("versions: [{{version: '1', steps: [{approval}]}}]"));
        let names = ["middle", "outer", "p"].map(str::to_owned);
        match project.resolve(|definitions| promotion::choose_pipeline(definitions, &order(), &names, &[])) {
            Ok(chosen) => assert!(chosen == "p" && !is_guarded, "{steps:?}"),
            Err(why) => assert!(is_guarded && why.contains("outer runs p only after an approval"), "{steps:?} {why}"),
        }
    }
}

#[test]
fn the_records_must_show_one_version_at_rest() {
    let environment = typed("infrastructures: [{name: a, namespace: a}, {name: b, namespace: b}]");
    let verdict = |statuses: &[&str], fields: &str| {
        let record = |(site, status): (&str, &&str)| -> DeploymentRecord {
            let spec = format!("{{service: web, environment: dev, infrastructure: {site}, namespace: {site}}}");
            typed(&format!("{{metadata: {{}}, spec: {spec}, status: {{{status}}}}}"))
        };
        let records = Vec::from_iter(["a", "b"].into_iter().zip(statuses).map(record));
        let order = typed(&format!("{{service: web, from: dev, to: prod, {fields}}}"));
        promotion::sources(&order, &environment, &records)
            .map_or_else(|problem| problem.message, |all| all.len().to_string())
    };
    let (one, two) = (
        "revisions: [{revision: 1, definition: x, commit: a}]",
        "revisions: [{revision: 2, definition: x, commit: b}]",
    );
    let after = |outcome: &str| format!("{one}, history: [{{outcome: {outcome}, run: r}}]");
    let cases: [(&[&str], _, _); 11] = [
        (&[&one.replace('1', "2"), one], "revision: 1", "revision 2 of web is live in dev, and not 1"),
        (&[one, one], "revision: 1", "2"),
        (&[one, two], "fromInfrastructure: b", "1"),
        (&[&after("RolledBack")], "", "1"),
        (&[], "", "web is not deployed in dev"),
        (&[one, two], "", "a has revision 1 (a), b has revision 2 (b)"),
        (&[one], "fromInfrastructure: eu", "use one of: a, b"),
        (&[two], "revision: 1", "revision 2 of web is live in dev, and not 1"),
        (&[&after("InProgress")], "", "is in mid-rollout; wait until run r has ended"),
        (&[&after("Failed")], "", "run r did not succeed"),
        (&["revisions: [{revision: 1}]"], "", "inputs were never recorded"),
    ];
    for (statuses, fields, words) in cases {
        let said = verdict(statuses, fields);
        assert!(said == words || words.len() > 1 && said.contains(words), "{said}");
    }
}
