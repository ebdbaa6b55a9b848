//! nginx over HTTPS. It serves a folder of files, and whatever a scenario configures.

use std::fs;
use std::path::PathBuf;

use super::Scenario;
use super::daemon::{Daemon, NODE, PASSWORD, USER, free_port, pki, write_files};

pub struct Site {
    /// Its files. Those in `private/` need the test's login.
    pub root: PathBuf,
    pub address: String,
    daemon: Option<Daemon>,
}

impl Site {
    pub fn start(s: &Scenario, locations: &str) -> Self {
        let port = free_port();
        let home = s.directory.join(format!("site-{port}"));
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {kind};"))
            .concat();
        let config = format!(
            "daemon off; master_process off; user root; pid pid; error_log stderr; events {{}}
             http {{ {temporary} log_format calls '$uri $http_authorization'; access_log calls calls; client_max_body_size 0;
               server {{ listen {NODE}:{port} ssl; ssl_certificate {}; ssl_certificate_key {};
                 root files; auth_basic_user_file users; location /private/ {{ auth_basic files; }} {locations} }} }}",
            pki("server.crt"),
            pki("server.key")
        );
        write_files(
            &home,
            &[
                ("nginx.conf", &config),
                ("users", &format!("{USER}:{{PLAIN}}{PASSWORD}\n")),
                ("files/private/index.html", ""),
            ],
        );
        let daemon = Daemon::start(
            &home,
            port,
            &["nginx", "-e", "stderr", "-p", &home.display().to_string(), "-c", "nginx.conf"],
        );
        Self { root: home.join("files"), address: format!("{NODE}:{port}"), daemon: Some(daemon) }
    }

    pub fn url(&self, path: &str) -> String {
        format!("https://{}{path}", self.address)
    }

    /// For each request to a path that ends in `end`: whether it had an Authorization header.
    pub fn calls(&self, end: &str) -> Vec<bool> {
        let log = fs::read_to_string(self.root.with_file_name("calls")).unwrap();
        log.lines()
            .filter_map(|line| line.split_once(' '))
            .filter(|(path, _)| path.ends_with(end))
            .map(|(_, header)| header != "-")
            .collect()
    }

    pub fn stop(&mut self) {
        self.daemon = None;
    }
}
