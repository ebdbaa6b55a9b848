//! From a seed: an application, a renderer, a strategy and a series of changes, deployed under steady requests.
//!
//! A run's phase is only its claim. Whether Succeeded means that the application works, whether RolledBack means that it
//! is as it was, and whether a request has failed, is seen in the cluster and the replies.

mod application;
mod observer;
mod stage;

use std::collections::BTreeMap;
use std::sync::Mutex;

use application::{Application, Edit, Flaw, PARTS, Part, SHARED_ACCOUNT, Strategy};
use axum::response::IntoResponse;
use observer::{Requests, soon};
use stage::{COMPANION, Router, Shape};

use crate::support::*;

const CHANGES: usize = 3;
const AT_ONCE: usize = 6;

type Change = (Edit, Option<Flaw>);

fn pick<T: Copy>(dice: &mut Dice, choices: &[T]) -> T {
    choices[dice.below(choices.len())]
}

fn generate(seed: u64) -> (Application, Vec<Change>) {
    use {Edit::*, Flaw::*, Strategy::*};
    let dice = &mut Dice(seed);
    let renderer = pick(dice, &["GoTemplate", "Helm", "HelmRelease", "Kustomize"]);
    let strategy =
        pick(dice, if renderer == "HelmRelease" { &[Rolling] } else { &[Rolling, Canary, ShiftedCanary, BlueGreen] });
    let has_canary = matches!(strategy, Canary | ShiftedCanary);
    let (takes_all, replaces) = (has_canary && dice.below(3) > 0, has_canary && dice.below(2) == 0);
    let is_likely = |part: &Part| takes_all && matches!(part, Part::Worker | Part::Database | Part::Agent);
    let parts = PARTS.into_iter().filter(|part| dice.below(3) < if is_likely(part) { 2 } else { 1 }).collect();
    let (prunes, replicas) = (pick(dice, &[false, true]), pick(dice, &[1, 1, 2]));
    let mut application = Application {
        renderer,
        strategy,
        prunes,
        takes_all,
        replaces,
        shape: Shape::Alone,
        router: None,
        is_verified: false,
        replicas,
        parts,
        version: 0,
        configuration: 0,
        port: 0,
        selector: 0,
        name: 0,
    };
    let change = |_| {
        let toggle = Toggle(pick(dice, &PARTS));
        let edit = pick(dice, &[Image, Configuration, Port, Selector, Selector, Rename, toggle, toggle, ByHand]);
        let flaw =
            pick(dice, &[InvalidImage, CrashesAtStart, CrashesLater, FailingJob, WrongSelector, Rejected, Rejected]);
        (edit, pick(dice, &[None, Some(flaw)]))
    };
    let mut changes = Vec::from_iter((0..CHANGES).map(change));
    application.shape = pick(dice, &[Shape::Alone, Shape::Alone, Shape::Lockstep, Shape::Barrier, Shape::Waves]);
    // The second infrastructure has no gateway, and the companion no route.
    if matches!(strategy, Canary | BlueGreen) && matches!(application.shape, Shape::Alone | Shape::Barrier) {
        let routers = [Router::Cookie, Router::Ingress, Router::Mirror, Router::Ingress, Router::Cookie, Router::Grpc];
        application.router = Some(pick(dice, &routers)).filter(|_| dice.below(5) > 0);
    }
    // Reins refuses that with a cookie or a mirror.
    application.replaces &= application.router.is_none_or(|router| router == Router::Grpc);
    application.is_verified = dice.below(3) == 0;
    for (_, flaw) in changes.iter_mut().filter(|(_, flaw)| *flaw == Some(Rejected)) {
        *flaw = Some(pick(dice, &[Rejected, BadMetric]));
    }
    (application, changes)
}

/// What stands around the application.
struct Surroundings {
    /// The infrastructure of the second wave.
    late: Option<Namespace>,
    gateway: Option<Gateway>,
    metrics: Server,
}

impl Surroundings {
    fn start(s: &Scenario, application: &Application) -> Self {
        install_routers();
        let count = |call: &Call, earlier: &[Call]| {
            earlier.iter().filter(|other| other.uri == call.uri).count().to_string().into_response()
        };
        Self {
            late: (application.shape == Shape::Waves).then(|| s.infrastructure("dev", "late")),
            gateway: application.router.and_then(|router| router.start(s)),
            metrics: Server::answering(count),
        }
    }

    /// Where the gateway takes requests for the application's page.
    fn entrance(&self, application: &Application) -> Option<std::net::SocketAddr> {
        self.gateway.as_ref().filter(|_| application.router != Some(Router::Grpc)).map(Gateway::address)
    }

    fn contents(&self, s: &Scenario) -> Vec<BTreeMap<String, Value>> {
        [&s.target].into_iter().chain(&self.late).map(observer::contents).collect()
    }

    fn are_as(&self, s: &Scenario, before: &[BTreeMap<String, Value>]) -> Result<(), String> {
        [&s.target].into_iter().chain(&self.late).zip(before).try_for_each(|(target, own)| observer::is_as(target, own))
    }

    fn work(&self, s: &Scenario, Live { application, page }: &Live) -> Result<(), String> {
        works(&s.target, application, page)?;
        self.late.iter().try_for_each(|late| works(late, application, &application.page()))?;
        self.entrance(application).map_or(Ok(()), |gateway| observer::answers_only_at(gateway, page))?;
        observer::no_shift_is_left(&s.target)?;
        let is_serving = |own: &&Value| own.name() == COMPANION || own["spec"]["replicas"] != 0;
        let deployments = s.target.list("Deployment", "");
        let companions = deployments.iter().filter(|own| own.name().starts_with(COMPANION)).filter(is_serving);
        let versions = Vec::from_iter(companions.map(|own| own.text("/spec/template/metadata/labels/version")));
        let wanted = Vec::from_iter(application.shape.has_companion().then(|| application.page().replace(' ', "-")));
        (versions == wanted).then_some(()).ok_or(format!("{COMPANION} runs {versions:?}, not {wanted:?}"))
    }
}

/// What is deployed, and what it answers, which an edit by hand changes.
struct Live {
    application: Application,
    page: String,
}

fn works(target: &Namespace, application: &Application, page: &str) -> Result<(), String> {
    application.services().iter().try_for_each(|service| observer::answers_only(target, service, page))?;
    observer::all_ready(target)?;
    for (part, name) in [(Part::Worker, "worker"), (Part::Database, "database"), (Part::Agent, "agent")] {
        if application.has(part) {
            observer::runs_only(target, name, &application.backend_version())?;
        }
    }
    let is_shipped = |job: &Value| job.name() == application.job_name();
    let unfinished = target.list("Job", "").into_iter().find(|job| is_shipped(job) && !job.is("Complete"));
    unfinished.map_or(Ok(()), |job| Err(format!("Job/{} is not complete", job.name())))
}

fn edit_by_hand(s: &Scenario, live: &mut Live) -> Result<(), String> {
    let serving = s
        .target
        .list("Deployment", "")
        .into_iter()
        .find(|own| own.name().starts_with("web") && own["spec"]["replicas"] != 0);
    let name = serving.ok_or("no Deployment serves")?.name().to_owned();
    s.target.kubectl(&["set", "env", &format!("deployment/{name}"), "VERSION=edited"]);
    s.target.patch("ConfigMap", "settings", json!({"metadata": {"labels": {"edited": "yes"}}}));
    s.target.wait_rolled_out(&name);
    live.page = format!("vedited c{}", live.application.configuration);
    soon(|| works(&s.target, &live.application, &live.page))
}

fn start<'a>(s: &'a Scenario, around: &Surroundings, application: &Application, flaw: Option<Flaw>) -> Run<'a> {
    let metric = around.metrics.url("/calls?run=<+pipeline.executionId>&of=<+service.name>");
    s.stages(application.shape.stages(application.steps(flaw, &metric)));
    s.service(application.service(s, flaw));
    s.define("rsvc", COMPANION, application.companion());
    s.start()
}

fn deploy(s: &Scenario, around: &Surroundings, live: &mut Live, (edit, flaw): Change) -> Result<(), String> {
    if edit == Edit::ByHand {
        edit_by_hand(s, live)?;
    }
    let (next, before) = (live.application.after(edit), around.contents(s));
    let lasting = live.application.services().into_iter().filter(|service| next.services().contains(service));
    let addresses = lasting.map(|service| observer::address(&s.target, service)).chain(around.entrance(&next).map(Ok));
    let requests = Requests::start(addresses.collect::<Result<_, _>>()?);
    let run = start(s, around, &next, flaw);
    if flaw == Some(Flaw::CrashesLater) {
        let is_baking = |run: &Value| run.part(&format!("{}/watch", next.shape.instance()))["phase"] == "Running";
        if is_baking(&run.wait("the wait", |run| is_baking(run) || run.is("Finished"))) {
            s.target.crash(&format!("app=web,version={}", next.page().replace(' ', "-")));
        }
    }
    let ended = run.ends();
    let (phase, message) = (ended.text("/status/phase"), ended.text("/status/message"));
    // The good changes that Reins cannot make safely, and refuses.
    let may_be_refused = edit == Edit::Port && matches!(next.strategy, Strategy::Canary | Strategy::ShiftedCanary)
        || edit == Edit::Selector && next.replaces && live.application.selector > 0;
    let outcome = match phase {
        "Succeeded" if flaw == Some(Flaw::BadMetric) => Err("a metric was bad".to_owned()),
        "Succeeded" => {
            *live = Live { page: next.page(), application: next };
            soon(|| around.work(s, live))
        }
        _ if flaw.is_none() && !may_be_refused => Err("the change was good".to_owned()),
        _ => soon(|| around.are_as(s, &before).and_then(|()| around.work(s, live))),
    };
    // Requests to a pod that crashes fail by the application's own fault.
    let outcome = outcome
        .and(requests.none_failed().or_else(|why| if flaw == Some(Flaw::CrashesLater) { Ok(()) } else { Err(why) }));
    outcome.map_err(|why| format!("{why}; the run says {phase}: {message}"))
}

/// Fails with how many of the changes it took, and what was seen.
fn play(application: &Application, changes: &[Change]) -> Result<(), (usize, String)> {
    let s = Scenario::in_sandbox();
    s.define("rsvc", "neighbor", manifests(&[object("ServiceAccount", SHARED_ACCOUNT, json!({}))]));
    s.stages(json!([stage("dev").with("/services/0/name", "neighbor")]));
    s.start().succeeds();
    let account = || s.target.find("ServiceAccount", SHARED_ACCOUNT).map(|account| account["metadata"]["uid"].clone());
    let (shared, mut live) = (account(), Live { application: application.clone(), page: application.page() });
    let around = Surroundings::start(&s, application);
    // A first deployment has nothing to shift from.
    let unshifted = Application { strategy: Strategy::Rolling, ..application.clone() };
    let first = start(&s, &around, if application.router.is_some() { &unshifted } else { application }, None).ends();
    soon(|| around.work(&s, &live)).map_err(|why| (0, format!("{why}; {}", first.text("/status/message"))))?;
    for (count, change) in (1..).zip(changes) {
        let is_kept =
            |()| (account() == shared).then_some(()).ok_or("the neighbor's ServiceAccount was deleted".to_owned());
        deploy(&s, &around, &mut live, *change)
            .and_then(is_kept)
            .map_err(|why| (count, format!("{why}\n{}", last_steps(&s))))?;
    }
    Ok(())
}

/// Only to explain a failure.
fn last_steps(s: &Scenario) -> String {
    let log = s.operator.log();
    let lines = Vec::from_iter(
        log.lines().filter_map(|line| line.parse::<Value>().ok()).filter(|line| line["message"] == "step"),
    );
    let show = |line: &Value| ["/timestamp", "/step", "/phase", "/detail"].map(|field| line.text(field)).join(" ");
    Vec::from_iter(lines[lines.len().saturating_sub(8)..].iter().map(show)).join("\n")
}

/// A failure comes with the shortest series that still shows one.
fn check(seed: u64) -> Result<(), String> {
    let (application, mut changes) = generate(seed);
    let Err((count, mut seen)) = play(&application, &changes) else { return Ok(()) };
    changes.truncate(count);
    // The last change is the one that failed.
    for position in (0..count.saturating_sub(1)).rev() {
        if position + 1 < changes.len() {
            let mut fewer = changes.clone();
            fewer.remove(position);
            if let Err((count, why)) = play(&application, &fewer) {
                fewer.truncate(count);
                (changes, seen) = (fewer, why);
            }
        }
    }
    Err(format!("seed {seed}: {application:?}\nthe shortest series: {changes:?}\n{seen}\n"))
}

fn check_all(seeds: impl Iterator<Item = u64> + Send, at_once: usize) {
    let (seeds, failures) = (Mutex::new(seeds), Mutex::new(Vec::new()));
    let next = || seeds.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..at_once {
            let work = || {
                while let Some(seed) = next() {
                    let outcome = std::panic::catch_unwind(|| check(seed))
                        .unwrap_or(Err(format!("seed {seed}: see the panic above\n")));
                    eprintln!("{}", outcome.as_ref().err().unwrap_or(&format!("seed {seed} passes")));
                    failures.lock().unwrap().extend(outcome.err());
                }
            };
            std::thread::Builder::new().name("generated::seeds".into()).spawn_scoped(scope, work).unwrap();
        }
    });
    let failures = failures.into_inner().unwrap();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_few_seeds_end_truthfully_with_no_failed_request() {
    // The last has a canary of all three kinds of workload, with `replace`.
    check_all((1..=4).chain([36]), 2);
}

/// `REINS_E2E_SEEDS=7,31` runs just those.
#[test]
#[ignore = "make soak"]
fn a_hundred_seeds_end_truthfully_with_no_failed_request() {
    let first = (super::seed() - 1) * 100 + 1;
    let chosen = std::env::var("REINS_E2E_SEEDS").ok().filter(|list| !list.is_empty());
    let chosen = chosen.map(|list| Vec::from_iter(list.split(',').map(|seed| seed.parse().unwrap())));
    check_all(chosen.unwrap_or_else(|| (first..first + 100).collect()).into_iter(), AT_ONCE);
}

#[test]
fn the_hundred_seeds_cover_every_part_edit_and_flaw() {
    let text = format!("{:?}", Vec::from_iter((1..=100).map(generate)));
    let words = "HelmRelease Kustomize ShiftedCanary BlueGreen Configuration Port Selector Rename ByHand InvalidImage CrashesAtStart CrashesLater FailingJob WrongSelector Rejected BadMetric Lockstep Barrier Waves Cookie Ingress Grpc Mirror";
    assert_mentions(&text, &Vec::from_iter(words.split(' ')));
    let applications = Vec::from_iter((1..=100).map(|seed| generate(seed).0));
    for (part, replaces) in [Part::Worker, Part::Database, Part::Agent, Part::Autoscaler]
        .into_iter()
        .flat_map(|part| [(part, false), (part, true)])
    {
        let is_such = |own: &Application| own.takes_all && own.has(part) && own.replaces == replaces;
        assert!(applications.iter().any(is_such), "no canary of all workloads has {part:?} and replace: {replaces}");
    }
    PARTS.iter().for_each(|part: &Part| assert_mentions(&text, &[&format!("Toggle({part:?})")]));
}
