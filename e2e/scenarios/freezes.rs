//! An Environment's freeze windows.

use crate::support::*;

#[test]
fn a_freeze_is_bypassed_for_one_run_by_someone_who_may() {
    let s = Scenario::new();
    s.amend("Environment", "dev", frozen());
    let (held, urgent, rita) = (s.deploy(&[idle("1")]), s.start(), s.runner());
    held.reports("Waiting", "Frozen", &["always"]);
    urgent.reports("Waiting", "Frozen", &["always"]);
    s.target.assert_empty();

    // The older run holds no lock while it waits.
    s.grant(&rita, "bypassfreeze", &urgent);
    rita.orders(&urgent, order("BypassFreeze", "").with("/reason", "outage"));
    assert_eq!(urgent.succeeds().at("/status/actions/0/reason"), "outage");
    assert_eq!(s.target.version(), "1");
    assert_ne!(held.phase(), "Succeeded");
}

#[test]
fn a_recurring_freeze_holds_only_its_services_and_is_read_live() {
    let s = Scenario::new();
    let daily = |service| json!({"freeze": [{"name": "daily", "schedule": "0 0 * * *", "duration": "25h", "services": [service]}]});
    s.amend("Environment", "dev", daily("web"));
    let run = s.deploy(&[idle("1")]);
    run.reports("Waiting", "Frozen", &["daily"]);
    s.target.assert_empty();

    s.amend("Environment", "dev", daily("billing"));
    run.succeeds();
}

#[test]
fn a_freeze_that_begins_in_a_stage_holds_its_next_deployment() {
    let s = Scenario::new();
    s.steps(json!([quick("first").with("/manual", true), rolling()]));
    let run = s.deploy(&[idle("1")]);
    run.waits_at("dev/first", "WaitingForStart");

    s.amend("Environment", "dev", frozen());
    s.runner().does(&run, "Start", "dev/first");
    run.reports("Waiting", "Frozen", &["always"]);
    s.target.assert_empty();
}

/// A freeze from before the last change of the clocks until `end`, in local time.
fn across_a_clock_change(end: jiff::Timestamp) -> Value {
    // Once a year an hour is told twice, but never in both of these zones at once.
    let mut ends = ["Europe/Berlin", "Australia/Sydney"].into_iter().map(|zone| end.in_tz(zone).unwrap());
    let end = ends.find(|end| !end.time_zone().to_ambiguous_zoned(end.datetime()).is_ambiguous()).unwrap();
    let zone = end.time_zone();
    let change = zone.preceding(end.timestamp()).next().unwrap().timestamp();
    let start = (change - jiff::SignedDuration::from_hours(24)).to_zoned(zone.clone());
    let [start, end] = [&start, &end].map(|time| time.strftime("%Y-%m-%d %H:%M:%S").to_string());
    json!({"freeze": [{"name": "season", "start": start, "end": end, "timeZone": zone.iana_name()}]})
}

#[test]
fn a_run_approved_before_a_freeze_starts_at_its_end_while_another_rolls_back_in_it() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    s.steps(json!([rolling(), hold()]));
    let failing = s.deploy(&[idle("2")]);
    failing.at_step("hold");

    s.amend("Environment", "dev", needs_approval());
    s.steps(json!([rolling()]));
    let approved = s.deploy(&[idle("3")]);
    approved.reports("Waiting", "WaitingForApproval", &[]);
    s.approver("alice").does(&approved, "Approve", "");
    approved.reports("Waiting", "WaitingForLock", &[]);

    s.amend("Environment", "dev", across_a_clock_change(in_seconds(1800)));
    s.runner().fails(&failing, "dev/hold");
    failing.reaches("RolledBack");
    approved.reports("Waiting", "Frozen", &["season"]);
    assert_eq!(s.target.version(), "1");

    let end = in_seconds(3);
    s.amend("Environment", "dev", across_a_clock_change(end));
    assert!(approved.succeeds().part("dev/rollingDeploy").time("/startTime") >= end);
    assert_eq!(s.target.version(), "3");
}

#[test]
fn a_frozen_service_cannot_be_deployed_under_another_name() {
    let s = Scenario::new();
    let first = s.deploy(&[idle("1")]);
    first.succeeds();
    s.amend("Environment", "dev", frozen().with("/freeze/0/services", json!(["web"])));
    s.define("rsvc", "twin", manifests(&[idle("2")]));
    s.stages(json!([stage("dev").with("/services/0/name", "twin")]));

    s.start().says("Failed", &["another deployment target", "always"]);
    assert_eq!(s.target.version(), "1");

    // Outside a freeze an object may move, and then it is no longer the first release's to take back.
    s.amend("Environment", "dev", json!({"freeze": null}));
    s.start().succeeds();
    first.sequel(&s.runner().does(&first, "Rollback", "")).succeeds();
    assert_eq!(s.target.version(), "2");
}
