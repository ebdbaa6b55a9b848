use proptest::prelude::*;
use regex::Regex;

use super::*;

fn mirroring(mirror: u32) -> Shift {
    Shift { mirror, ..Shift::default() }
}

/// The backends of the first rule that a request with this Cookie header matches.
fn reached<'a>(route: &'a Object, header: &str) -> Vec<&'a str> {
    let matches = |rule: &Value| {
        let pattern = gateway::HTTP.required_cookie(rule).and_then(|condition| condition["value"].as_str());
        pattern.is_none_or(|pattern| Regex::new(pattern).unwrap().is_match(header))
    };
    let position = route.items("/spec/rules").iter().position(matches).unwrap();
    weights(route, position).into_iter().map(|(name, _)| name).collect()
}

#[test]
fn the_cookie_that_a_backend_sets_leads_back_to_it_and_no_other_cookie_does() {
    let shifted = split(&http_route("[{backendRefs: [{name: web}]}]"), "r", &twins("web", true), &by_cookie(10));
    let all = ["web", "web-canary", "web-baseline"];
    for (backend, name) in shifted.items("/spec/rules/3/backendRefs").iter().zip(all) {
        let line = backend["filters"][0]["responseHeaderModifier"]["add"][0]["value"].as_str().unwrap();
        let (pair, attributes) = line.split_once("; ").unwrap();
        assert_eq!(attributes, "Path=/; HttpOnly; Max-Age=60");
        for header in [pair.to_owned(), format!("a=b; {pair}"), format!("a=b;{pair}; c=d")] {
            assert_eq!(reached(&shifted, &header), [name], "{header}");
        }
        for header in [format!("x{pair}"), format!("{pair}x"), format!("a={pair}"), pair.replace("run1", "run0")] {
            assert_eq!(reached(&shifted, &header), all, "{header}");
        }
    }
}

#[test]
fn a_virtual_service_sets_and_matches_the_cookie_and_mirrors_what_the_new_version_does_not_get() {
    let route = virtual_service("[{name: a, route: [{destination: {host: web.ns, subset: v1}}]}]");
    let shifted = split(&route, "r", &twins("web", false), &Shift { mirror: 5, ..by_cookie(10) });
    let (old, new) = (json!({"host": "web.ns", "subset": "v1"}), json!({"host": "web-canary.ns"}));
    let has = |version| json!([{"headers": {"cookie": {"regex": format!("^(.*; *)?v=run1-{version}(;.*)?$")}}}]);
    let sets = |version| json!({"response": {"add": {"set-cookie": format!("v=run1-{version}; Path=/; HttpOnly; Max-Age=60")}}});
    let mirrors = json!([{"destination": new, "percentage": {"value": 5}}]);
    let expected = json!([
        {"match": has("new"), "route": [{"destination": new, "weight": 100}]},
        {"match": has("old"), "route": [{"destination": old, "weight": 100}], "mirrors": mirrors},
        {"name": "a", "mirrors": mirrors, "route": [
            {"destination": old, "weight": 90, "headers": sets("old")},
            {"destination": new, "weight": 10, "headers": sets("new")},
        ]},
    ]);
    assert_eq!(*shifted.at("/spec/http"), expected);
}

#[test]
fn a_baseline_gets_the_same_mirror_and_each_part_needs_its_feature() {
    let route = http_route("[{backendRefs: [{name: web, port: 80, weight: 3, filters: [f]}]}]");
    let mirror = |name| json!({"type": "RequestMirror", "requestMirror": {"backendRef": {"name": name, "port": 80}, "percent": 5}});
    let shifted = split(&route, "r", &twins("web", true), &mirroring(5));
    assert_eq!(*shifted.at("/spec/rules/0/filters"), json!([mirror("web-canary"), mirror("web-baseline")]));
    assert_eq!(
        Vec::from_iter(features::needed(&shifted, &mirroring(5)).into_iter().map(|(_, feature)| feature)),
        ["HTTPRouteRequestMirror", "HTTPRouteRequestPercentageMirror", "HTTPRouteRequestMultipleMirrors"]
    );
    let whole = split(&route, "r", &twins("web", false), &mirroring(100));
    assert_eq!(*whole.at("/spec/rules/0/filters/0/requestMirror"), yaml("{backendRef: {name: web-canary, port: 80}}"));
    assert_eq!(features::needed(&whole, &mirroring(100)), [("mirror", "HTTPRouteRequestMirror")]);
}

#[test]
fn a_field_that_the_server_drops_is_noticed_and_a_default_is_not() {
    let wanted = split(&http_route("[{backendRefs: [{name: web}]}]"), "r", &twins("web", false), &mirroring(5));
    let mut stored = wanted.clone();
    stored.0["spec"]["rules"][0]["matches"] = yaml("[{path: {value: /}}]");
    assert!(holds(&stored, &wanted));
    stored.remove("/spec/rules/0/filters/0/requestMirror", "percent");
    assert!(!holds(&stored, &wanted));
}

#[test]
fn a_route_in_which_the_cookie_or_the_mirror_would_not_work_is_refused() {
    let (web, other) = ("backendRefs: [{name: web}]", "backendRefs: [{name: other}]");
    let (by_query, by_tenant) = ("matches: [{queryParams: [{name: q}]}]", "matches: [{headers: [{name: tenant}]}]");
    let to_web = "route: [{destination: {host: web}}]";
    let gateway = |rules: String| http_route(&format!("[{rules}]"));
    for (route, words) in [
        (gateway(format!("{{{web}, matches: [{{headers: [{{name: Cookie}}]}}]}}")), "only once"),
        (gateway(format!("{{{web}, sessionPersistence: {{}}}}")), "rules[0] sets cookies itself"),
        (
            gateway(format!("{{{web}, filters: [{{responseHeaderModifier: {{remove: [Set-Cookie]}}}}]}}")),
            "sets cookies",
        ),
        (gateway(format!("{{{other}, {by_query}}}, {{{web}}}")), "would take the requests of rules[0]"),
        (gateway(format!("{{{web}}}, {{{other}, {by_tenant}}}")), "would take the requests of rules[1]"),
        (gateway(format!("{{{other}, {by_tenant}}}, {{{web}}}")), ""),
        (gateway(format!("{{{web}, {by_query}}}, {{{web}}}, {{{other}}}")), ""),
        (
            gateway(format!("{{{web}}}, {{{other}, matches: [{{path: {{value: /a}}, headers: [{{name: Cookie}}]}}]}}")),
            "",
        ),
        (virtual_service(&format!("[{{{to_web}, match: [{{headers: {{cookie: {{}}}}}}]}}]")), "only once"),
        (
            virtual_service(&format!("[{{{to_web}, headers: {{response: {{set: {{Set-Cookie: a}}}}}}}}]")),
            "sets cookies",
        ),
        (virtual_service(&format!("[{{{to_web}, mirror: {{host: audit}}}}]")), "move it to mirrors"),
    ] {
        let found = obstacle(&route, &twins("web", false), &Shift { mirror: 100, ..by_cookie(10) });
        let why = found.map(|obstacle| obstacle.why).unwrap_or_default();
        assert!(why.contains(words) && why.is_empty() == words.is_empty(), "{why}: {route:?}");
        assert_eq!(obstacle(&route, &twins("web", false), &by_weight(10)), None);
    }
}

/// Each with filters, headers and mirrors of its own.
fn furnished(weight: &str) -> [Object; 2] {
    let gateway = format!(
        "[{{name: a, filters: [{{type: RequestMirror, requestMirror: {{backendRef: {{name: audit}}}}}}],
            backendRefs: [{{name: web, {weight} filters: [{{responseHeaderModifier: {{add: [{{name: a, value: b}}]}}}}]}}]}},
          {{matches: [{{path: {{value: /b}}}}], backendRefs: [{{name: web, {weight}}}]}}]"
    );
    let istio = format!(
        "[{{name: a, mirrors: [{{destination: {{host: audit}}}}],
            route: [{{destination: {{host: web}}, {weight} headers: {{response: {{add: {{a: b}}}}}}}}]}},
          {{match: [{{uri: {{prefix: /b}}}}], route: [{{destination: {{host: web}}, {weight}}}]}}]"
    );
    [http_route(&gateway), virtual_service(&istio)]
}

/// As a person would, who adds a timeout to every rule.
fn edited(mut route: Object) -> Object {
    let key = router(&route.id()).unwrap().keys().0;
    route.0["spec"][key].as_array_mut().unwrap().iter_mut().for_each(|rule| rule["timeout"] = "1s".into());
    route
}

fn any_shift() -> impl Strategy<Value = (Shift, bool)> {
    (1..100u32, any::<[bool; 4]>()).prop_map(|(percentage, [headers, cookie, mirror, baseline])| {
        let shift = Shift {
            percentage,
            headers: if headers { by_header(0).headers } else { BTreeMap::new() },
            cookie: by_cookie(0).cookie.filter(|_| cookie),
            mirror: if mirror { percentage + 1 } else { 0 },
        };
        (shift, baseline)
    })
}

proptest! {
    #![proptest_config(crate::seeded(100))]

    #[test]
    fn any_shifts_replace_each_other_and_are_undone_also_after_an_edit(shifts in prop::collection::vec(any_shift(), 1..4)) {
        for (route, with_weights) in furnished("").into_iter().zip(furnished("weight: 100,")) {
            let mut live = route.clone();
            for (shift, baseline) in &shifts {
                live = split(&live, "r", &twins("web", *baseline), shift);
                prop_assert_eq!(&live, &split(&route, "r", &twins("web", *baseline), shift));
            }
            prop_assert_eq!(&restore(&live, "r"), &route);
            prop_assert_eq!(restore(&edited(live), "r"), edited(with_weights));
        }
    }
}
