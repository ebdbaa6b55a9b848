use super::*;

fn path(path: &str, service: &str) -> String {
    format!("{{path: {path}, pathType: Prefix, backend: {{service: {{name: {service}, port: {{name: http}}}}}}}}")
}

fn main_ingress(annotations: &str) -> Object {
    let (web, api) = (path("/", "web"), path("/api", "api"));
    Object::from_yaml(&format!(
        "{{apiVersion: networking.k8s.io/v1, kind: Ingress,
          metadata: {{name: shop, namespace: ns, uid: u, annotations: {{{}}}}},
          spec: {{ingressClassName: nginx, tls: [t], defaultBackend: {{service: {{name: lost}}}},
                  rules: [{{host: a.example, http: {{paths: [{api}, {web}]}}}}, {{http: {{paths: [{web}]}}}}, {{host: b.example}}]}}}}",
        annotations.replace('~', "nginx.ingress.kubernetes.io/")
    ))
}

#[test]
fn the_canary_ingress_has_only_the_paths_of_the_application_and_the_settings_that_nginx_reads_there() {
    let main = main_ingress("cert-manager.io/issuer: a, ~rewrite-target: /, ~load-balance: ewma");
    assert_eq!(backends(&main), ["api".to_owned(), "web".to_owned()].into());
    let canary = ingress::canary(&main, "r", &twins("web", false), &by_header(10)).unwrap();
    let paths = format!("http: {{paths: [{}]}}", path("/", "web-canary"));
    assert_eq!(
        *canary.raw_spec(),
        yaml(&format!("{{ingressClassName: nginx, rules: [{{host: a.example, {paths}}}, {{{paths}}}]}}"))
    );
    let expected = "~canary: 'true', ~canary-weight: '10', ~canary-by-header: x-try, ~canary-by-header-value: 'yes', ~load-balance: ewma";
    assert_eq!(canary.annotations(), main_ingress(expected).annotations());
    assert!(canary.is_owned_by("u"));
    assert_eq!(ingress::canary(&main, "r", &twins("web", false), &by_weight(0)), None);
}

#[test]
fn a_cookie_is_the_main_ingresses_affinity_until_the_next_shift() {
    let main = main_ingress("~session-cookie-name: own");
    let shifted = split(&main, "r", &twins("web", false), &by_cookie(10));
    let expected =
        "~affinity: cookie, ~session-cookie-name: v-run1, ~session-cookie-path: /, ~session-cookie-max-age: '60'";
    assert!(holds(&shifted, &main_ingress(expected)) && shifted.raw_spec() == main.raw_spec());
    assert!(!ingress::has_affinity(&split(&shifted, "r", &twins("web", false), &by_weight(100))));
    assert_eq!(restore(&shifted, "r"), main);

    let refusal = |annotations, shift| obstacle(&main_ingress(annotations), &twins("web", false), &shift).unwrap().why;
    assert!(refusal("~affinity: cookie", by_cookie(10)).contains("remove cookie"));
    assert!(refusal("~canary: 'true'", by_weight(10)).contains("name the main Ingress"));
}

#[test]
fn two_targets_share_an_ingress_but_not_a_path() {
    let main = main_ingress("");
    let canary = |owner, service| ingress::canary(&main, owner, &twins(service, false), &by_weight(10)).unwrap();
    let own = canary("r", "web");
    assert_ne!(own.name(), canary("other", "api").name());
    assert!(ingress::is_rival(&own, &canary("other", "web")));
    assert!([&own, &main, &canary("other", "api")].iter().all(|other| !ingress::is_rival(&own, other)));
}
