mod cookies_and_mirrors;
mod ingresses;

use serde_json::json;

use super::*;
use crate::plan::Cookie;

fn yaml(text: &str) -> Value {
    Object::from_yaml(&format!("value: {text}")).at("/value").clone()
}

fn http_route(rules: &str) -> Object {
    Object::from_yaml(&format!(
        "{{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {{namespace: ns, generation: 2, annotations: {{}}}},
          spec: {{parentRefs: [{{name: edge}}], rules: {rules}}}}}"
    ))
}

fn virtual_service(rules: &str) -> Object {
    Object::from_yaml(&format!(
        "{{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {{namespace: ns, generation: 2, annotations: {{}}}},
          spec: {{http: {rules}}}}}"
    ))
}

fn twins(service: &str, baseline: bool) -> BTreeMap<String, Twins> {
    let baseline = baseline.then(|| format!("{service}-baseline"));
    [(service.to_owned(), Twins { new: format!("{service}-canary"), baseline })].into()
}

fn by_weight(percentage: u32) -> Shift {
    Shift { percentage, ..Shift::default() }
}

fn by_header(percentage: u32) -> Shift {
    Shift { percentage, headers: [("x-try".to_owned(), "yes".to_owned())].into(), ..Shift::default() }
}

fn by_cookie(percentage: u32) -> Shift {
    let cookie = Cookie { name: "v".to_owned(), max_age_seconds: Some(60), token: "run1".to_owned() };
    Shift { percentage, cookie: Some(cookie), ..Shift::default() }
}

fn weights(route: &Object, rule: usize) -> Vec<(&str, u64)> {
    let backends = route.items(&format!("/spec/rules/{rule}/backendRefs")).iter();
    backends.map(|backend| (backend["name"].as_str().unwrap(), backend["weight"].as_u64().unwrap())).collect()
}

#[test]
fn the_new_version_gets_its_share_of_the_old_one_and_other_backends_keep_theirs() {
    let route = http_route(
        "[{backendRefs: [{name: web}]},
          {backendRefs: [{name: web, weight: 80}, {name: cdn, weight: 20}]},
          {backendRefs: [{name: web, weight: 100}, {name: web-canary, weight: 0}]},
          {backendRefs: [{name: web, namespace: other, weight: 7}, {name: web, kind: Bucket, weight: 7}]}]",
    );
    let shifted = split(&route, "r", &twins("web", false), &by_weight(10));
    assert_eq!(weights(&shifted, 0), [("web", 90), ("web-canary", 10)]);
    assert_eq!(weights(&shifted, 1), [("web", 72), ("web-canary", 8), ("cdn", 20)]);
    assert_eq!(weights(&shifted, 2), weights(&shifted, 0));
    assert_eq!(weights(&shifted, 3), [("web", 7), ("web", 7)]);
    for (percentage, expected) in [(10, [80, 10, 10]), (70, [0, 70, 30])] {
        let shifted = split(&route, "r", &twins("web", true), &by_weight(percentage));
        assert_eq!(
            weights(&shifted, 0),
            Vec::from_iter(["web", "web-canary", "web-baseline"].into_iter().zip(expected))
        );
    }
}

#[test]
fn a_header_rule_comes_before_its_source_and_keeps_its_conditions_and_filters() {
    let route = http_route(
        "[{name: a, matches: [{path: {value: /a}}, {headers: [{name: X-Try, value: 'no'}]}], filters: [f], backendRefs: [{name: web}]},
          {matches: [{headers: [{name: X-Try, value: 'no'}]}], backendRefs: [{name: web}]}]",
    );
    let shifted = split(&route, "r", &twins("web", false), &by_header(0));
    let expected = "{matches: [{path: {value: /a}, headers: [{type: Exact, name: x-try, value: 'yes'}]}], filters: [f],
                     backendRefs: [{name: web-canary, weight: 1}]}";
    assert_eq!(*shifted.at("/spec/rules/0"), yaml(expected));
    assert_eq!((shifted.items("/spec/rules").len(), weights(&shifted, 1)), (3, vec![("web", 100), ("web-canary", 0)]));
}

#[test]
fn a_virtual_service_is_split_by_host_in_any_spelling() {
    for rest in ["", ".ns", ".ns.svc", ".ns.svc.cluster.local"] {
        let route = virtual_service(&format!("[{{route: [{{destination: {{host: web{rest}, subset: v1}}}}]}}]"));
        let shifted = split(&route, "r", &twins("web", false), &by_header(25));
        let (old, new) =
            (json!({"host": format!("web{rest}"), "subset": "v1"}), json!({"host": format!("web-canary{rest}")}));
        let expected = json!([
            {"match": [{"headers": {"x-try": {"exact": "yes"}}}], "route": [{"destination": new, "weight": 100}]},
            {"route": [{"destination": old, "weight": 75}, {"destination": new, "weight": 25}]},
        ]);
        assert_eq!(*shifted.at("/spec/http"), expected);
        assert_eq!(restore(&shifted, "r"), route);
    }
    let foreign = "[{route: [{destination: {host: web.other.svc}}, {destination: {host: web.ns.example.com}}]}]";
    assert_eq!(backends(&virtual_service(foreign)), BTreeSet::new());
}

#[test]
fn any_shifts_of_two_releases_give_their_shares_and_leave_the_route_as_written() {
    let mut seed: u64 = 5;
    let mut below = |limit: u64| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) % limit
    };
    for _ in 0..500 {
        let [own, other] = [0, 1].map(|_| 1 + [0, 99, below(50), below(1_000_000)][below(4) as usize]);
        let route = http_route(&format!(
            "[{{backendRefs: [{{name: web, weight: {own}}}, {{name: cdn, weight: {other}}}]}},
              {{matches: [{{path: {{value: /api}}}}], backendRefs: [{{name: api}}]}},
              {{matches: [{{path: {{value: /preview}}}}], backendRefs: [{{name: web-canary}}]}}]"
        ));
        let mut live = route.clone();
        for _ in 0..4 {
            let (name, percentage) = (["web", "api"][below(2) as usize], below(101) as u32);
            let shift = if below(2) == 0 { by_header(percentage) } else { by_weight(percentage) };
            live = split(&live, name, &twins(name, below(2) == 0), &shift);
            if name == "web" {
                let parts = weights(&live, shift.headers.len());
                let share = parts[1].1 as f64 / parts.iter().map(|(_, weight)| weight).sum::<u64>() as f64;
                let wanted = f64::from(percentage) / 100.0 * own as f64 / (own + other) as f64;
                assert!(
                    (share - wanted).abs() < 1e-5 && parts.iter().all(|(_, weight)| *weight <= 1_000_000),
                    "{parts:?}"
                );
            }
        }
        let order = if below(2) == 0 { ["web", "api"] } else { ["api", "web"] };
        assert_eq!(restore(&restore(&live, order[0]), order[1]), route);
    }
}

#[test]
fn what_someone_changed_during_a_shift_stays() {
    let mut live = split(&http_route("[{backendRefs: [{name: web}]}]"), "r", &twins("web", false), &by_header(10));
    let rules = live.0["spec"]["rules"].as_array_mut().unwrap();
    rules[1]["timeouts"] = json!({"request": "1s"});
    rules.push(json!({"backendRefs": [{"name": "new"}]}));
    let expected = "[{timeouts: {request: 1s}, backendRefs: [{name: web, weight: 100}]}, {backendRefs: [{name: new}]}]";
    assert_eq!(restore(&live, "r"), http_route(expected));
}

#[test]
fn each_format_of_what_was_written_restores_its_objects() {
    let formats = [
        (include_str!("../../../client/golden/shifted-1.json"), 2),
        (include_str!("../../../client/golden/shifted-2.json"), 4),
    ];
    for (text, count) in formats {
        let samples: Vec<[Object; 2]> = serde_json::from_str(text).unwrap();
        assert_eq!(samples.len(), count);
        for [shifted, written] in samples {
            assert_eq!(restore(&shifted, "web-dev"), written);
        }
    }
}

#[test]
fn a_route_of_which_a_gateway_has_dropped_a_rule_is_not_accepted() {
    let mut route = http_route("[]");
    let conditions =
        "[{type: Accepted, status: 'True'}, {type: PartiallyInvalid, status: 'True', reason: UnsupportedValue}]";
    route.set("/status", "parents", yaml(&format!("[{{parentRef: {{name: edge}}, conditions: {conditions}}}]")));
    assert!(matches!(gateway::HTTP.standing(&route), Standing::Refused(why) if why.contains("UnsupportedValue")));
}

#[test]
fn a_grpc_route_is_split_by_weight_and_metadata() {
    let mut route =
        http_route("[{matches: [{method: {service: a.B}}], backendRefs: [{name: web}]}, {backendRefs: [{name: web}]}]");
    route.set("", "kind", "GRPCRoute");
    let shifted = split(&route, "r", &twins("web", false), &by_header(10));
    let header = "headers: [{type: Exact, name: x-try, value: 'yes'}]";
    assert_eq!(*shifted.at("/spec/rules/0/matches"), yaml(&format!("[{{method: {{service: a.B}}, {header}}}]")));
    assert_eq!(*shifted.at("/spec/rules/2/matches"), yaml(&format!("[{{{header}}}]")));
    assert_eq!(weights(&shifted, 3), [("web", 90), ("web-canary", 10)]);
    assert_eq!(restore(&shifted, "r"), route);
}

#[test]
fn a_route_is_accepted_only_when_each_parent_has_taken_its_current_generation() {
    let report = |name: &str, generation: u8, accepted: &str, resolved: &str| {
        json!({"parentRef": {"kind": "Gateway", "namespace": "ns", "name": name}, "conditions": [
            {"type": "Accepted", "status": accepted, "reason": "NotAllowedByListeners", "observedGeneration": generation},
            {"type": "ResolvedRefs", "status": resolved, "reason": "BackendNotFound"}]})
    };
    for (reports, expected) in [
        (vec![], "Incomplete(\"no controller reports on Gateway/edge"),
        (vec![report("edge", 1, "True", "True")], "Unseen"),
        (vec![report("edge", 1, "False", "True")], "Unseen"),
        (vec![report("edge", 2, "False", "True")], "Refused(\"Gateway/edge refuses it: NotAllowedByListeners"),
        (vec![report("edge", 2, "True", "False")], "Incomplete(\"Gateway/edge: BackendNotFound"),
        (vec![report("edge", 2, "True", "True"), report("former", 1, "False", "True")], "Accepted"),
    ] {
        let mut route = http_route("[]");
        route.set("/status", "parents", reports);
        let standing = format!("{:?}", gateway::HTTP.standing(&route));
        assert!(standing.starts_with(expected), "{standing}");
    }
    for (status, expected) in [
        ("{}", "Accepted"),
        ("{observedGeneration: '1', validationMessages: [{level: ERROR}]}", "Accepted"),
        ("{observedGeneration: '2', validationMessages: [{level: WARNING}]}", "Accepted"),
        ("{observedGeneration: '2', validationMessages: [{level: ERROR, type: {code: IST0101}}]}", "Incomplete"),
    ] {
        let mut route = virtual_service("[]");
        route.set("", "status", yaml(status));
        assert!(format!("{:?}", istio::Istio.standing(&route)).starts_with(expected), "{status}");
    }
}

#[test]
fn a_shift_by_headers_or_cookie_needs_room_for_further_rules_beside_each() {
    let lacks = |count: usize, shift: Shift| {
        let rules = format!("[{}]", "{backendRefs: [{name: web}]},".repeat(count));
        obstacle(&http_route(&rules), &twins("web", false), &shift).map(|obstacle| obstacle.why)
    };
    assert_eq!([lacks(8, by_header(0)), lacks(5, by_cookie(10)), lacks(16, by_weight(10))], [None, None, None]);
    assert!(lacks(9, by_header(0)).unwrap().contains("18 rules"));
    assert!(lacks(6, by_cookie(10)).unwrap().contains("18 rules"));
}

#[test]
fn an_ingress_leads_to_its_services_by_a_ports_number_or_name() {
    let path = |name: &str, port: &str| format!("{{backend: {{service: {{name: {name}, port: {{{port}}}}}}}}}");
    let paths = [path("a", "number: 80"), path("redirect", "name: use-annotation")].join(",");
    let ingress = Object::from_yaml(&format!(
        "{{apiVersion: networking.k8s.io/v1, kind: Ingress,
          spec: {{defaultBackend: {{service: {{name: b, port: {{name: http}}}}}}, rules: [{{http: {{paths: [{paths}]}}}}]}}}}"
    ));
    assert_eq!(destinations(&ingress), [("a".to_owned(), Value::from(80)), ("b".to_owned(), Value::from("http"))]);
}
