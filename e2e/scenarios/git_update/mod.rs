//! `gitUpdate`, against Git's own server and a real Gitea. Neither Argo CD nor Flux runs: a scenario writes the status.

mod access;
mod forges;
mod order;
pub mod pull_requests;
mod pushes;
mod records;
mod waits;

use crate::support::*;

pub const VALUES: &str = "# What runs.\r\nimage:\r\n  tag: 'v1'   # set by Reins\r\n\r\nreplicas:  2\r\nnote: none\r\n";

pub fn values(tag: &str) -> String {
    VALUES.replace("v1", tag)
}

/// The step `git`, which sets `image.tag` with the Connector `git`.
fn update(url: &str, tag: &str) -> Value {
    let files = json!([{"path": "values.yaml", "set": {"image.tag": tag}}]);
    json!({"name": "git", "gitUpdate": {"url": url, "ref": "main", "connectorRef": {"name": "git"}, "files": files}})
}

/// Starts a run of one stage, `dev`, that has no Environment.
pub fn start<'a>(s: &'a Scenario, steps: &[Value]) -> Run<'a> {
    s.stages(json!([plain("dev", steps)]));
    s.start()
}

/// The server's side of a repository with `values.yaml`, which the Connector `git` may push to.
struct Config {
    repository: Repository,
    url: String,
}

impl Config {
    fn new(s: &Scenario, git: &GitServer) -> Self {
        let repository = git.repository("config");
        repository.commit(&[("values.yaml", VALUES)]);
        s.amend("Connector", "git", json!({"allowPush": true}));
        let config = Self { url: repository.url.clone(), repository };
        config.git("config http.receivepack true");
        config
    }

    /// Runs Git in the server's own repository.
    fn git(&self, line: &str) -> String {
        self.repository.shell(&format!("git -C ../acme/config.git {line}"))
    }

    fn head(&self) -> String {
        self.git("rev-parse main")
    }

    fn count(&self) -> usize {
        self.git("rev-list --count main").parse().unwrap()
    }

    fn file(&self, path: &str) -> String {
        cluster().shell(&format!("git -C {}/../acme/config.git show main:{path}", self.repository.directory.display()))
    }

    /// Someone else's commit, on top of what the server has.
    fn commit(&self, files: &[(&str, &str)]) -> String {
        self.repository.shell("git pull -q --ff-only ../acme/config.git main");
        write_files(&self.repository.directory, files);
        self.repository.shell("git add -A && git commit -q --allow-empty -m change");
        // A fetch runs none of the server's hooks.
        self.git("fetch -q ../../work-config main:main");
        self.head()
    }

    /// Sets one of the server's hooks.
    fn hook(&self, name: &str, script: &str) {
        write_files(
            &self.repository.directory.join("../acme/config.git/hooks"),
            &[(name, &format!("#!/bin/sh\n{script}\n"))],
        );
        self.repository.shell(&format!("chmod +x ../acme/config.git/hooks/{name}"));
    }

    /// Has the next push stop in this hook. Returns once that of `begin` has, and the push goes on at [`Self::release`].
    fn stall<T>(&self, hook: &str, begin: impl FnOnce() -> T) -> T {
        self.hook(
            hook,
            "rm \"$0\"; touch stalled; for i in $(seq 3000); do test -e stalled || break; sleep 0.05; done",
        );
        let begun = begin();
        eventually("a push", || self.repository.directory.join("../acme/config.git/stalled").exists().then_some(()));
        begun
    }

    fn release(&self) {
        self.repository.shell("rm ../acme/config.git/stalled");
    }
}
