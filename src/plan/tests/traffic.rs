use super::*;

const CANARY: &str = "{canaryDeploy: {count: 1}}";
const DEPLOY: &str = "{blueGreenDeploy: {}}";
const SWAP: &str = "{blueGreenSwap: {}}";
const SCALE_DOWN: &str = "{blueGreenScaleDown: {}}";
const ROLLING: &str = "{rollingDeploy: {}}";
const ALL: &str = "{trafficShift: {percentage: 100}}";

fn with_steps(steps: &[&str]) -> Project {
    stages(&[&format!("{{steps: [{}], {}", steps.join(", "), &DEV[1..])])
}

fn routed(project: Project) -> Project {
    project.with(Kind::Service, "web", "traffic: {httpRouteRef: {name: web}}")
}

#[test]
fn a_shift_needs_a_new_version_before_it_and_in_blue_green_a_swap_after_it() {
    let refused: [(&[&str], &str); 6] = [
        (&[ALL, CANARY, ROLLING], "stages.dev.steps.trafficShift: there is no new version"),
        (&[CANARY, ROLLING, ALL], "there is no new version"),
        (&[DEPLOY, ALL], "needs a later swap"),
        (&[DEPLOY, SWAP, ALL], "needs a later swap"),
        (&[DEPLOY, ALL, SCALE_DOWN, SWAP], "needs a later swap"),
        (&[DEPLOY, SWAP, CANARY, ROLLING], "stages.dev.steps.canaryDeploy: a stage cannot have both"),
    ];
    for (steps, words) in refused {
        assert_refused(with_steps(steps).plan("{}"), words);
    }
    // The last takes the color that an earlier stage or run has deployed.
    for steps in [&[CANARY, ALL, ROLLING][..], &[DEPLOY, ALL, SWAP, SCALE_DOWN], &[ALL, SWAP]] {
        with_steps(steps).plan("{}").unwrap();
    }
}

#[test]
fn a_shift_that_no_request_could_match_is_refused() {
    for (fields, words) in [
        ("{}", "trafficShift: set percentage or headers"),
        ("{percentage: '<+100 + 1>'}", "trafficShift.percentage: \"101\" does not fit"),
        ("{headers: {'a b': c}}", "trafficShift.headers.a b: this is no header's name"),
        ("{headers: {a: ''}}", "no request can have this value"),
        ("{headers: {a: ' b'}}", "no request can have this value"),
        (r#"{headers: {a: "b\nc: d"}}"#, "no request can have this value"),
        ("{headers: {A: b, a: b}}", "differs only in case"),
        ("{mirror: {percentage: '<+0>'}}", "trafficShift.mirror.percentage: \"0\" does not fit"),
        ("{headers: {a: b}, cookie: {name: v}}", "trafficShift.cookie: it needs a split; set percentage"),
        ("{percentage: 5, cookie: {name: 'a.*'}}", "trafficShift.cookie.name: use up to 64 letters"),
        ("{percentage: 5, cookie: {name: __Host-v}}", "begin with a letter or a digit"),
        ("{percentage: 5, cookie: {name: v, maxAge: long}}", "trafficShift.cookie.maxAge: \"long\" is not a duration"),
        ("{percentage: 5, cookie: {name: v, maxAge: 10ms}}", "trafficShift.cookie.maxAge: a browser would drop"),
    ] {
        let shift = format!("{{trafficShift: {fields}}}");
        assert_refused(routed(with_steps(&[CANARY, &shift, ROLLING])).plan("{}"), words);
    }
}

#[test]
fn headers_and_a_part_of_blue_greens_requests_need_a_route() {
    for (steps, words) in [
        ([CANARY, "{trafficShift: {headers: {a: b}}}", ROLLING], "headers: only a route can match headers"),
        ([CANARY, "{trafficShift: {mirror: {}}}", ROLLING], "mirror: only a route can mirror"),
        ([CANARY, "{trafficShift: {percentage: 5, cookie: {name: v}}}", ROLLING], "cookie: only a route can set"),
        ([DEPLOY, "{trafficShift: {percentage: 99}}", SWAP], "percentage: without a route, blue/green takes only 0"),
    ] {
        assert_refused(with_steps(&steps).plan("{}"), words);
        routed(with_steps(&steps)).plan("{}").unwrap();
    }
}

#[test]
fn a_route_and_its_times_are_checked_before_the_run() {
    for (traffic, words) in [
        ("{}", "services.web.traffic: set exactly one"),
        ("{grpcRouteRef: {name: web}, ingressRef: {name: web}}", "services.web.traffic: set exactly one"),
        ("{virtualServiceRef: {name: other/web}}", "traffic.virtualServiceRef: \"other/web\" is no object's name"),
        ("{httpRouteRef: {name: web}, settle: <+env.name>}", "traffic.settle: \"dev\" is not a duration"),
    ] {
        assert_refused(stages(&[DEV]).with(Kind::Service, "web", &format!("traffic: {traffic}")).plan("{}"), words);
    }
    let drain = "{blueGreenScaleDown: {drain: <+env.name>}}";
    assert_refused(with_steps(&[drain]).plan("{}"), "blueGreenScaleDown.drain: \"dev\" is not a duration");
}

#[test]
fn a_helm_release_has_no_colors() {
    let chart = "manifests: {renderer: HelmRelease, inline: {Chart.yaml: '{name: web}'}}";
    let project = with_steps(&[DEPLOY, SWAP]).with(Kind::Service, "web", chart);
    assert_refused(project.plan("{}"), "blueGreenDeploy: a HelmRelease cannot have colors");
}

#[test]
fn what_a_kind_of_route_cannot_do_is_refused_even_if_a_value_is_not_known_yet() {
    let with_baseline = "{canaryDeploy: {count: 1, baseline: true}}";
    let later = "'<+steps.canaryDeploy.output.replicas>'";
    for (field, deploy, fields, words) in [
        ("grpcRouteRef", CANARY, "percentage: 5, cookie: {name: v}", "cookie: gRPC clients keep no cookies"),
        ("grpcRouteRef", CANARY, &format!("percentage: {later}, cookie: {{name: v}}"), "keep no cookies"),
        ("ingressRef", CANARY, "mirror: {}", "trafficShift.mirror: NGINX's canary annotations cannot mirror"),
        ("ingressRef", CANARY, &format!("headers: {{a: b, c: {later}}}"), "match only one header"),
        ("ingressRef", CANARY, "headers: {a: b@c}", "headers.a: NGINX would not match it"),
        ("ingressRef", CANARY, "headers: {a_b: c}", "headers.a_b: NGINX would not match it"),
        ("ingressRef", CANARY, "percentage: 5, headers: {a: b}, cookie: {name: v}", "use them in separate shifts"),
        ("ingressRef", with_baseline, "percentage: 5", "remove canaryDeploy.baseline"),
    ] {
        let project = || with_steps(&[deploy, &format!("{{trafficShift: {{{fields}}}}}"), ROLLING]);
        let traffic = format!("traffic: {{{field}: {{name: web}}}}");
        assert_refused(project().with(Kind::Service, "web", &traffic).plan("{}"), words);
        routed(project()).plan("{}").unwrap();
    }
}

#[test]
fn replace_is_refused_with_what_keeps_requests_on_the_stable_pods() {
    for (fields, words) in [
        ("mirror: {}", "mirror: all requests stay"),
        ("percentage: 5, cookie: {name: v}", "cookie: users who have it stay"),
    ] {
        let steps = ["{canaryDeploy: {count: 1, replace: true}}", &format!("{{trafficShift: {{{fields}}}}}"), ROLLING];
        assert_refused(routed(with_steps(&steps)).plan("{}"), words);
    }
}

#[test]
fn a_mirror_is_no_retreat_so_a_freeze_and_the_health_watch_hold_it() {
    let is_retreat = |fields| serde_json::from_value::<api::TrafficShift>(testing::yaml(fields)).unwrap().is_retreat();
    assert!(is_retreat("{percentage: 0}") && !is_retreat("{percentage: 0, mirror: {}}"));
}
