//! `reins dashboard` as the chart sets it up, a real OpenID provider, and people who sign in with curl.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;

use super::cluster::RUNTIME;
use super::command::Reins;
use super::daemon::Daemon;
use super::{
    Json, NODE, Namespace, PASSWORD, Scenario, cluster, eventually, free_port, object, pki, printed_by, repository,
};

/// npm's `oidc-provider`, with the client `reins`.
pub struct Provider {
    pub issuer: String,
    /// That of the dashboard, where [`Self::forward_to`] listens.
    pub url: String,
    file: PathBuf,
    pub daemon: Daemon,
}

/// The claims of `LOGIN@example.com`.
pub fn account(login: &str, groups: &[&str]) -> Value {
    json!({"email": format!("{login}@example.com"), "email_verified": true, "groups": groups})
}

impl Provider {
    /// `settings` are as `e2e/oidc/provider.js` takes them, with at least the `accounts`.
    pub fn start(s: &Scenario, settings: Value) -> Self {
        let (port, url) = (free_port(), format!("http://127.0.0.1:{}", free_port()));
        let (issuer, file) = (format!("https://{NODE}:{port}"), s.directory.join(format!("provider-{port}.json")));
        let tls = json!({"cert": pki("server.crt"), "key": pki("server.key")});
        let settings = settings.with("/issuer", &*issuer).with("/secret", PASSWORD).with("/tls", tls);
        fs::write(&file, settings.with("/redirect", format!("{url}/auth/callback")).to_string()).unwrap();
        let script = repository().join("e2e/oidc/provider.js");
        let daemon = Daemon::start(&s.directory, port, &["node", script.to_str().unwrap(), file.to_str().unwrap()]);
        Self { issuer, url, file, daemon }
    }

    /// Null deletes it.
    pub fn set_account(&self, login: &str, claims: Value) {
        let settings: Value = fs::read_to_string(&self.file).unwrap().parse().unwrap();
        let new = self.file.with_extension("new");
        fs::write(&new, settings.with(&format!("/accounts/{login}"), claims).to_string()).unwrap();
        fs::rename(new, &self.file).unwrap();
    }

    /// The chart's values for a dashboard that signs in here.
    pub fn values(&self) -> String {
        let oidc = format!(
            "dashboard.oidc.issuer={},dashboard.oidc.clientId=reins,dashboard.oidc.secretName=oidc",
            self.issuer
        );
        format!("--set=dashboard.enabled=true,dashboard.url={},{oidc}", self.url)
    }

    /// A load balancer at the dashboard's URL. Each connection goes to the next of the `addresses` that takes it.
    pub fn forward_to(&self, addresses: Vec<String>) -> AbortOnDropHandle<()> {
        let listener = RUNTIME.block_on(TcpListener::bind(self.url.trim_start_matches("http://"))).unwrap();
        AbortOnDropHandle::new(RUNTIME.spawn(async move {
            for turn in 0.. {
                let (mut client, _) = listener.accept().await.unwrap();
                for address in addresses.iter().cycle().skip(turn % addresses.len()).take(addresses.len()) {
                    if let Ok(mut server) = TcpStream::connect(address).await {
                        tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
                        break;
                    }
                }
            }
        }))
    }
}

/// Replicas of `reins dashboard` behind the provider's URL, with the account that the chart makes.
pub struct Replicas {
    pub processes: Vec<Reins>,
    _balancer: AbortOnDropHandle<()>,
}

impl Replicas {
    /// They serve `projects` or all, and keep their sessions in the scenario's project. `server` is as a kubeconfig has it.
    pub fn start(
        s: &Scenario,
        provider: &Provider,
        projects: &[&Namespace],
        server: &Value,
        count: usize,
        options: &str,
    ) -> Self {
        let (home, names) = (&s.project.name, Vec::from_iter(projects.iter().map(|project| project.name.as_str())));
        let chart = format!("helm template {home} charts/reins -n {home} --show-only templates/dashboard-account.yaml");
        for own in printed_by(&format!("{chart} {} --set-json 'namespaces={}'", provider.values(), json!(names))) {
            match own.text("/metadata/namespace") {
                "" => s.apply_global(&own),
                namespace => drop(Namespace::named(namespace).apply(&own)),
            }
        }
        let account = format!("reins-{home}-dashboard");
        s.wait_for_right(&account, json!({"resource": "users", "verb": "impersonate"}), true);
        for name in names.iter().chain(names.is_empty().then_some(&"")) {
            s.wait_for_right(
                &account,
                json!({"namespace": name, "group": "reins.dev", "resource": "pipelineruns", "verb": "watch"}),
                true,
            );
        }
        let token = cluster().shell(&format!("kubectl -n {home} create token {account}"));
        let kubeconfig = json!({
            "current-context": "e2e",
            "contexts": [{"name": "e2e", "context": {"cluster": "e2e", "user": "dashboard", "namespace": home}}],
            "clusters": [{"name": "e2e", "cluster": server}],
            "users": [{"name": "dashboard", "user": {"token": token.trim()}}],
        });
        fs::write(s.directory.join("dashboard-kubeconfig"), kubeconfig.to_string()).unwrap();
        // As `echo` writes it.
        fs::write(s.directory.join("client-secret"), format!("{PASSWORD}\n")).unwrap();
        let command = format!(
            "exec reins dashboard --kubeconfig dashboard-kubeconfig {} --url {} --oidc-issuer {} --oidc-client-id reins \
             --oidc-secret-file client-secret --oidc-ca-file {} --log-format text --address 127.0.0.1:0 {options} 2>&1",
            String::from_iter(names.iter().map(|name| format!(" -n {name}"))),
            provider.url,
            provider.issuer,
            pki("ca.crt"),
        );
        let processes = Vec::from_iter((0..count).map(|_| s.launch(&command)));
        let addresses = processes.iter().map(|process| process.prints("address=")).collect();
        Self { processes, _balancer: provider.forward_to(addresses) }
    }
}

/// Someone with a cookie jar.
pub struct Visitor {
    url: String,
    jar: PathBuf,
}

pub struct Reply {
    pub code: u16,
    /// After all redirects.
    pub url: String,
    pub body: String,
}

impl Visitor {
    pub fn new(s: &Scenario, provider: &Provider) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        Self {
            url: provider.url.clone(),
            jar: s.directory.join(format!("cookies-{}", COUNT.fetch_add(1, Ordering::Relaxed))),
        }
    }

    /// One who has got in.
    #[track_caller]
    pub fn signed_in(s: &Scenario, provider: &Provider, login: &str) -> Self {
        let visitor = Self::new(s, provider);
        let reply = visitor.sign_in(login, "/");
        assert_eq!((reply.code, &reply.url), (200, &format!("{}/", visitor.url)), "{}", reply.body);
        visitor
    }

    /// As someone who has stolen the cookies.
    pub fn copy(&self, s: &Scenario, provider: &Provider) -> Self {
        let copy = Self::new(s, provider);
        fs::copy(&self.jar, &copy.jar).unwrap();
        copy
    }

    pub fn curl(&self, url: &str, options: &[&str]) -> Reply {
        let mut command = Command::new("curl");
        command.args(["--silent", "--show-error", "--noproxy", "*", "--max-time", "50", "--cacert", &pki("ca.crt")]);
        command.arg("--cookie").arg(&self.jar).arg("--cookie-jar").arg(&self.jar);
        let output =
            command.args(["--write-out", "\n%{http_code} %{url_effective}"]).args(options).arg(url).output().unwrap();
        assert!(output.status.success(), "{url}: {}", String::from_utf8_lossy(&output.stderr));
        let text = String::from_utf8(output.stdout).unwrap();
        let (body, last) = text.rsplit_once('\n').unwrap();
        Reply { code: last[..3].parse().unwrap(), url: last[4..].to_owned(), body: body.to_owned() }
    }

    /// Opens `path`, and fills in the provider's form. Gives the page that this ends at.
    #[track_caller]
    pub fn sign_in(&self, login: &str, path: &str) -> Reply {
        let form = self.curl(&format!("{}{path}", self.url), &["--location"]);
        assert!(form.url.contains("/interaction/"), "{}: {}", form.url, form.body);
        self.curl(&form.url, &["--location", "--data", &format!("prompt=login&login={login}&password=any")])
    }

    /// As the script of an open page does.
    pub fn get(&self, path: &str) -> Reply {
        self.curl(&format!("{}{path}", self.url), &["--header", "X-Reins-Live: 1"])
    }

    pub fn post(&self, path: &str, form: &str) -> Reply {
        self.curl(&format!("{}{path}", self.url), &["--header", &format!("Origin: {}", self.url), "--data", form])
    }

    /// Waits until the page has all these words, and returns it.
    #[track_caller]
    pub fn shows(&self, path: &str, words: &[&str]) -> String {
        eventually(&format!("{path} to show {words:?}"), || {
            Some(self.get(path).body).filter(|page| words.iter().all(|word| page.contains(word)))
        })
    }

    /// The value of a `Cookie` header.
    pub fn session_cookie(&self) -> String {
        let jar = fs::read_to_string(&self.jar).unwrap();
        format!("reins-session={}", jar.split_once("reins-session\t").unwrap().1.lines().next().unwrap())
    }
}

impl Scenario {
    /// Binds the ClusterRole `reins-<role>` to a group, and waits until that holds.
    pub fn bind_group(&self, project: &Namespace, group: &str, role: &str) {
        let rbac = "rbac.authorization.k8s.io";
        let role = json!({"apiGroup": rbac, "kind": "ClusterRole", "name": format!("reins-{role}")});
        let binding = json!({"roleRef": role, "subjects": [{"apiGroup": rbac, "kind": "Group", "name": group}]});
        project.apply(&object("RoleBinding", &format!("{}-{}", group.replace(':', "-"), role.text("/name")), binding));
        let right =
            json!({"namespace": project.name, "group": "reins.dev", "resource": "pipelineruns", "verb": "list"});
        self.wait_for_review(json!({"user": "anyone", "groups": [group], "resourceAttributes": right}), true);
    }
}
