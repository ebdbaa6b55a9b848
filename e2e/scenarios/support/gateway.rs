//! A real Traefik as the scenario's Gateway or ingress controller, and requests through it.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Once, mpsc};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::daemon::Daemon;
use super::{Json, Kubectl, NODE, Proxy, Scenario, cluster, eventually, free_port, object, third_party};

/// Bounds a load that a stuck scenario never stops.
const MOST_REQUESTS: usize = 30_000;

/// The HTTPRoute `web`, from the Gateway `edge` to the Service `web`.
pub fn http_route() -> Value {
    let spec = json!({"parentRefs": [{"name": "edge"}], "rules": [{"backendRefs": [{"name": "web", "port": 80}]}]});
    object("HTTPRoute", "web", json!({"spec": spec}))
}

/// A Service's `traffic` for that route.
pub fn routed() -> Value {
    through("httpRouteRef")
}

/// A Service's `traffic` for the route `web` of another kind.
pub fn through(field: &str) -> Value {
    json!({field: {"name": "web"}, "settle": "2s"})
}

/// The Ingress `web`, of the scenario's own class, to the Service `web`.
pub fn ingress(s: &Scenario) -> Value {
    let path =
        json!({"path": "/", "pathType": "Prefix", "backend": {"service": {"name": "web", "port": {"number": 80}}}});
    let spec =
        json!({"ingressClassName": s.target.name, "rules": [{"host": "shop.example", "http": {"paths": [path]}}]});
    // Before 3.7.5, Traefik's NGINX provider sends requests to terminating pods until they exit. kube-proxy does not.
    object("Ingress", "web", json!({"spec": spec})).annotated("nginx.ingress.kubernetes.io/service-upstream", "true")
}

/// A [`shift`] with the cookie `version`.
pub fn sticky(percentage: u32) -> Value {
    shift(percentage).with("/trafficShift/cookie", json!({"name": "version", "maxAge": "1h"}))
}

impl Scenario {
    /// Binds a ClusterRole to `dev-deployer`, and waits until that may read this resource.
    pub fn bind_role(&self, role: &str, group: &str, resource: &str) {
        self.bind_everywhere("dev-deployer", role);
        self.wait_for_right("dev-deployer", json!({"group": group, "resource": resource, "verb": "get"}), true);
    }

    pub fn let_read_classes(&self) {
        self.bind_role("reins-class-reader", "networking.k8s.io", "ingressclasses");
    }

    /// The class of [`ingress`].
    pub fn ingress_class(&self, controller: &str) {
        self.apply_global(&object("IngressClass", &self.target.name, json!({"spec": {"controller": controller}})));
    }
}

pub fn shift(percentage: u32) -> Value {
    json!({"trafficShift": {"percentage": percentage}})
}

/// The CRDs of Gateway API and Istio, as their makers publish them.
pub fn install_routers() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let kinds = [
            "backendtlspolicies",
            "gatewayclasses",
            "gateways",
            "grpcroutes",
            "httproutes",
            "referencegrants",
            "tlsroutes",
        ];
        let files = kinds.map(|plural| format!("gateway-api/gateway.networking.k8s.io_{plural}.yaml"));
        for file in files.iter().map(String::as_str).chain(["istio/customresourcedefinitions.gen.yaml"]) {
            let path = third_party().join(file).display().to_string();
            cluster().kubectl(&["apply", "--server-side", "-f", &path]);
            cluster().wait_for_crds(&path);
        }
    });
}

/// The Gateway `edge` in the target namespace, or the controller of that namespace's Ingresses.
pub struct Gateway {
    pub(super) port: u16,
    /// Traefik's options for what it reads.
    provider: Vec<String>,
    kubeconfig: String,
    daemon: Option<Daemon>,
}

/// The body of a reply, or what went wrong.
fn ask(port: u16, header: &str) -> String {
    exchange(port, header).map_or_else(|failure| failure, |(_, body)| body)
}

/// The head and the body of a reply with the status 200.
fn exchange(port: u16, header: &str) -> Result<(String, String), String> {
    let send = || {
        let mut stream = TcpStream::connect((NODE, port))?;
        stream.set_read_timeout(Some(Duration::from_secs(20)))?;
        write!(stream, "GET / HTTP/1.0\r\nHost: shop.example\r\n{header}\r\n")?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).map(|_| reply)
    };
    let reply = send().map_err(|error| format!("FAILED {error}"))?;
    match reply.split_once("\r\n\r\n") {
        Some((head, body)) if head.split(' ').nth(1) == Some("200") => Ok((head.to_owned(), body.to_owned())),
        _ => Err(format!("FAILED {}", reply.lines().next().unwrap_or_default())),
    }
}

impl Gateway {
    /// Also lets `dev-deployer` manage routes.
    pub fn start(s: &Scenario) -> Self {
        install_routers();
        s.let_manage("gateway.networking.k8s.io", "httproutes");
        Self::without_rights(s)
    }

    pub fn without_rights(s: &Scenario) -> Self {
        let (port, name) = (free_port(), &s.target.name);
        let class = object("GatewayClass", name, json!({"spec": {"controllerName": "traefik.io/gateway-controller"}}));
        s.apply_global(&class.labeled("scenario", name));
        let spec = json!({"gatewayClassName": name, "listeners": [{"name": "web", "protocol": "HTTP", "port": port}]});
        s.target.apply(&object("Gateway", "edge", json!({"spec": spec})));
        let provider = [format!("namespaces={name}"), format!("labelSelector=scenario={name}")];
        let gateway = Self::launch(s, port, provider.map(|own| format!("--providers.kubernetesGateway.{own}")).into());
        s.target.wait("Gateway", "edge", "programmed", |gateway| gateway.is("Programmed"));
        gateway
    }

    /// For [`ingress`], with Traefik's provider that reads NGINX's annotations. Also lets `dev-deployer` read classes.
    pub fn for_ingresses(s: &Scenario) -> Self {
        s.ingress_class("k8s.io/ingress-nginx");
        s.let_read_classes();
        Self::launch(
            s,
            free_port(),
            vec![format!("--providers.kubernetesIngressNGINX.watchNamespace={}", s.target.name)],
        )
    }

    fn launch(s: &Scenario, port: u16, provider: Vec<String>) -> Self {
        let kubeconfig = std::env::var("REINS_E2E_KUBECONFIG").unwrap();
        let mut gateway = Self { port, provider, kubeconfig, daemon: None };
        gateway.resume(s);
        gateway
    }

    pub fn resume(&mut self, s: &Scenario) {
        let line = [
            "env".to_owned(),
            format!("KUBECONFIG={}", self.kubeconfig),
            "traefik".to_owned(),
            "--global.checkNewVersion=false".to_owned(),
            "--providers.providersThrottleDuration=100ms".to_owned(),
            format!("--entryPoints.web.address={NODE}:{}", self.port),
        ];
        let line = Vec::from_iter(line.iter().chain(&self.provider).map(String::as_str));
        self.daemon = Some(Daemon::start(&s.directory, self.port, &line));
    }

    /// Starts it anew, so that it learns of pods' addresses this much later than of routes, while the proxy lives.
    pub fn learn_of_pods_late(&mut self, s: &Scenario, lag: Duration) -> Proxy {
        let proxy = Proxy::lagging("endpointslices", lag);
        let kubeconfig = json!({
            "current-context": "late",
            "contexts": [{"name": "late", "context": {"cluster": "late"}}],
            "clusters": [{"name": "late", "cluster": {"server": proxy.url}}],
        });
        self.kubeconfig = s.directory.join("gateway-kubeconfig").display().to_string();
        std::fs::write(&self.kubeconfig, kubeconfig.to_string()).unwrap();
        self.stop();
        eventually("the gateway to stop", || TcpStream::connect((NODE, self.port)).err());
        self.resume(s);
        proxy
    }

    pub fn address(&self) -> std::net::SocketAddr {
        format!("{NODE}:{}", self.port).parse().unwrap()
    }

    pub fn stop(&mut self) {
        self.daemon = None;
    }

    #[track_caller]
    pub fn serves(&self, page: &str) {
        eventually(&format!("the gateway to serve {page:?}"), || (ask(self.port, "") == page).then_some(()));
    }

    /// How many of `count` requests get each page. `header` is a whole line, or empty.
    pub fn tally(&self, count: usize, header: &str) -> BTreeMap<String, usize> {
        let header = if header.is_empty() { String::new() } else { format!("{header}\r\n") };
        let mut pages = BTreeMap::new();
        (0..count).for_each(|_| *pages.entry(ask(self.port, &header)).or_default() += 1);
        pages
    }

    /// Visits as new users until one gets this page, and returns the Cookie header that their browser would send.
    #[track_caller]
    pub fn user_of(&self, page: &str) -> String {
        let mut visits = (0..200).map(|_| exchange(self.port, "").unwrap());
        let (head, _) = visits.find(|(_, body)| body == page).expect("no new user gets that page");
        let cookies = Vec::from_iter(head.lines().filter_map(|line| line.strip_prefix("Set-Cookie: ")));
        assert!(!cookies.is_empty() && cookies.iter().all(|own| own.contains("Max-Age=3600")), "{head}");
        let pairs = Vec::from_iter(cookies.iter().filter_map(|own| own.split(';').next()));
        format!("Cookie: theme=dark; {}; cart=1", pairs.join("; "))
    }

    /// Asserts that all requests with this header get this page.
    #[track_caller]
    pub fn assert_keeps(&self, header: &str, page: &str) {
        assert_eq!(self.tally(30, header), [(page.to_owned(), 30)].into(), "{header}");
    }

    /// Asserts how many of 100 requests get the page "2", and that the others get "1".
    #[track_caller]
    pub fn assert_splits(&self, header: &str, percentage: usize) {
        let pages = self.tally(100, header);
        let [old, new] = ["1", "2"].map(|page| pages.get(page).copied().unwrap_or(0));
        assert!(old + new == 100 && new.abs_diff(percentage) <= 8, "{pages:?}");
    }

    /// Sends up to 25 requests a second, once the gateway serves this page.
    #[track_caller]
    pub fn load(&self, page: &str) -> GatewayLoad {
        self.serves(page);
        let ((running, stopped), port) = (mpsc::channel(), self.port);
        let goes_on = move || stopped.recv_timeout(Duration::from_millis(40)) == Err(mpsc::RecvTimeoutError::Timeout);
        let replies =
            thread::spawn(move || (0..MOST_REQUESTS).map_while(|_| goes_on().then(|| ask(port, ""))).collect());
        GatewayLoad { running, replies }
    }
}

pub struct GatewayLoad {
    running: mpsc::Sender<()>,
    replies: thread::JoinHandle<Vec<String>>,
}

impl GatewayLoad {
    /// Stops, and asserts that the requests got each of these pages and nothing else.
    #[track_caller]
    pub fn assert_saw(self, pages: &[&str]) {
        drop(self.running);
        let mut seen = BTreeMap::<String, usize>::new();
        self.replies.join().unwrap().into_iter().for_each(|reply| *seen.entry(reply).or_default() += 1);
        assert!(seen.keys().eq(pages), "{seen:?}");
    }
}
