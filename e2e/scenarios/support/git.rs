//! Git's own server programs, behind nginx for HTTPS and behind OpenSSH.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::daemon::{Daemon, NODE, free_port, write_files};
use super::{Scenario, Site, cluster, login};

/// Repositories are `/acme/NAME.git`, and need the test's login. `/public/NAME.git` are the same without one.
pub struct GitServer {
    pub site: Site,
    root: PathBuf,
    /// Where the same is served without TLS.
    plain_port: u16,
    _cgi: Daemon,
}

/// A working copy, whose every commit is pushed.
pub struct Repository {
    pub url: String,
    pub directory: PathBuf,
    bare: PathBuf,
}

impl GitServer {
    /// Also defines the Connector `git`, for all of `/acme`.
    pub fn start(s: &Scenario) -> Self {
        let (root, port, plain_port) = (s.directory.join("git"), free_port(), free_port());
        fs::create_dir_all(root.join("acme")).unwrap();
        std::os::unix::fs::symlink("acme", root.join("public")).unwrap();
        let cgi = Daemon::start(&s.directory, port, &["fcgiwrap", "-c", "4", "-s", &format!("tcp:{NODE}:{port}")]);
        let backend = format!(
            "fastcgi_pass {NODE}:{port}; include /etc/nginx/fastcgi_params; fastcgi_param PATH_INFO $uri;
             fastcgi_param SCRIPT_FILENAME {}/git-http-backend; fastcgi_param GIT_PROJECT_ROOT {1};
             fastcgi_param GIT_HTTP_EXPORT_ALL 1; fastcgi_param GIT_TRACE {1}/trace; fastcgi_buffering off;",
            cluster().shell("git --exec-path").trim(),
            root.display()
        );
        // GitLab answers so for a URL without .git.
        let site = Site::start(
            s,
            &format!(
                "listen {NODE}:{plain_port};
                 location ~ ^(/acme/[a-z]+)/info/refs$ {{ return 301 $1.git/info/refs?$args; }}
                 location /acme/ {{ auth_basic git; {backend} }}
                 location /public/ {{ {backend} }}"
            ),
        );
        s.connector("git", "Git", &site.url("/acme"), login());
        Self { site, root, plain_port, _cgi: cgi }
    }

    pub fn repository(&self, name: &str) -> Repository {
        let (bare, directory) = (self.root.join(format!("acme/{name}.git")), self.root.join(format!("work-{name}")));
        cluster().shell(&format!(
            "git init -q -b main --bare {} && git init -q -b main {}",
            bare.display(),
            directory.display()
        ));
        Repository { url: self.site.url(&format!("/acme/{name}.git")), directory, bare }
    }

    /// A URL of the repository that needs no Connector, not even for the CA.
    pub fn open_url(&self, name: &str) -> String {
        format!("http://{NODE}:{}/public/{name}.git", self.plain_port)
    }

    /// How many packs of objects the server has sent.
    pub fn packs(&self) -> usize {
        fs::read_to_string(self.root.join("trace")).unwrap_or_default().matches("built-in: git pack-objects").count()
    }
}

impl Repository {
    /// Runs a command line in the working copy.
    pub fn shell(&self, line: &str) -> String {
        let settings = "GIT_CONFIG_GLOBAL=/dev/null GIT_AUTHOR_NAME=e2e GIT_COMMITTER_NAME=e2e EMAIL=e2e@reins.invalid";
        cluster().shell(&format!("cd {} && export {settings} && {line}", self.directory.display())).trim().into()
    }

    /// Commits and pushes all that is there, with these files. Returns the commit.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        write_files(&self.directory, files);
        self.shell("git add -A && git commit -q --allow-empty -m change");
        self.push()
    }

    /// Commits and pushes the submodule at `path`, as one that is not checked out. Returns the commit.
    pub fn pin(&self, path: &str, url: &str, commit: &str) -> String {
        let set = format!("git config --file .gitmodules -- submodule.{path}");
        self.shell(&format!("mkdir -p {path} && {set}.path {path} && {set}.url '{url}'"));
        self.shell(&format!("git update-index --add --cacheinfo 160000,{commit},{path}"));
        self.commit(&[])
    }

    pub fn push(&self) -> String {
        self.shell(&format!("git push -q --mirror {} && git rev-parse HEAD", self.bare.display()))
    }

    /// A `git` source for these paths of `main`.
    pub fn source(&self, paths: &[&str]) -> Value {
        json!({"url": self.url, "ref": "main", "paths": paths, "connectorRef": {"name": "git"}})
    }

    /// The spec of a Service that renders these paths.
    pub fn service(&self, renderer: &str, paths: &[&str]) -> Value {
        json!({"manifests": {"renderer": renderer, "git": self.source(paths)}})
    }

    /// Serves it over SSH. Returns the server, the URL, and the entries of a Connector's Secret.
    pub fn over_ssh(&self, s: &Scenario, passphrase: &str) -> (Daemon, String, Value) {
        let (directory, port) = (s.directory.display(), free_port());
        cluster().shell(&format!("mkdir -p /run/sshd && cd {directory} && ssh-keygen -q -t ed25519 -N '' -f host && ssh-keygen -q -t ed25519 -N '{passphrase}' -f key"));
        let config = format!(
            "ListenAddress {NODE}:{port}\nHostKey {directory}/host\nAuthorizedKeysFile {directory}/key.pub\nPidFile none\n\
             StrictModes no\nPasswordAuthentication no\nAcceptEnv GIT_PROTOCOL\nDisableForwarding yes\n"
        );
        write_files(&s.directory, &[("sshd_config", &config)]);
        let daemon = Daemon::start(
            &s.directory,
            port,
            &["/usr/sbin/sshd", "-D", "-e", "-f", &format!("{directory}/sshd_config")],
        );
        let read = |name| fs::read_to_string(s.directory.join(name)).unwrap();
        let entries = json!({"identity": read("key"), "password": passphrase, "known_hosts": format!("[{NODE}]:{port} {}", read("host.pub"))});
        (daemon, format!("ssh://root@{NODE}:{port}{}", self.bare.display()), entries)
    }
}
