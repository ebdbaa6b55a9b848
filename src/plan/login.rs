//! A user name and password in a Connector's Secret, and the pull secret that they make.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use url::Url;

use super::address;
use crate::expr::SecretData;

const DOCKER_CONFIG: &str = ".dockerconfigjson";
/// For a token without a user name. Bitbucket asks for this one, and GitHub and GitLab take any.
const TOKEN_USER: &str = "x-token-auth";

/// Has no `Debug`, so it cannot be printed.
#[derive(Clone)]
pub struct Login {
    pub user: String,
    pub password: String,
}

impl Login {
    /// The login for `server`: from `username` and `password`, or from its entry in a Docker configuration.
    pub fn read(data: &SecretData, server: &Url) -> Result<Option<Self>, String> {
        if let Some(password) = data.text(&["password", "token"]) {
            let user = data.text(&["username"]).unwrap_or(TOKEN_USER).into();
            return Ok(Some(Self { user, password: password.into() }));
        }
        let Some(text) = data.text(&[DOCKER_CONFIG]) else { return Ok(None) };
        let config: Value = text.parse().map_err(|_| {
            format!("its {DOCKER_CONFIG} is not JSON; make it with kubectl create secret docker-registry")
        })?;
        let closeness = |key: &str| {
            let url = address::with_scheme_of(server, address::registry(key).ok()?);
            address::same_server(&url, server).then(|| address::covers(&url, server).then_some(url.path().len()))
        };
        let entries = config["auths"].as_object().into_iter().flatten();
        let entry =
            entries.filter_map(|(key, entry)| Some((closeness(key)?, entry))).max_by_key(|(closeness, _)| *closeness);
        let login = entry.and_then(|(_, entry)| Self::of_entry(entry));
        login.map(Some).ok_or_else(|| format!("its {DOCKER_CONFIG} has no login for {}; add one", server.authority()))
    }

    fn of_entry(entry: &Value) -> Option<Self> {
        let pair = match (entry["username"].as_str(), entry["password"].as_str()) {
            (Some(user), Some(password)) => format!("{user}:{password}"),
            _ => String::from_utf8(BASE64_STANDARD.decode(entry["auth"].as_str()?).ok()?).ok()?,
        };
        pair.split_once(':').map(|(user, password)| Self { user: user.into(), password: password.into() })
    }

    pub fn encoded(&self) -> String {
        BASE64_STANDARD.encode(format!("{}:{}", self.user, self.password))
    }

    /// A Docker configuration with this login alone.
    pub fn docker_config(&self, server: &Url) -> String {
        let key = if address::is_docker_hub(server) { "https://index.docker.io/v1/" } else { server.authority() };
        json!({"auths": {key: {"username": self.user, "password": self.password, "auth": self.encoded()}}}).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(entries: &[(&str, &str)], server: &str) -> Result<Option<String>, String> {
        let data = entries.iter().map(|(key, value)| (key.to_string(), value.as_bytes().to_vec())).collect();
        let login = Login::read(&data, &address::registry(server).unwrap())?;
        Ok(login.map(|login| format!("{} {}", login.user, login.password)))
    }

    #[test]
    fn a_token_alone_is_a_password_without_its_line_break() {
        assert_eq!(read(&[("password", "t0ken\n")], "a.example"), Ok(Some("x-token-auth t0ken".into())));
        assert_eq!(read(&[("ca.crt", "x")], "a.example"), Ok(None));
    }

    #[test]
    fn only_the_servers_own_entry_of_a_docker_configuration_is_used() {
        let config = r#"{"auths": {"a.example:5000": {"username": "a", "password": "p:q"}, "https://index.docker.io/v1/": {"auth": "aHViOnB3"}}}"#;
        assert_eq!(read(&[(DOCKER_CONFIG, config)], "http://a.example:5000/team"), Ok(Some("a p:q".into())));
        assert_eq!(read(&[(DOCKER_CONFIG, config)], "docker.io"), Ok(Some("hub pw".into())));
        let teams = r#"{"auths": {"a.example/a": {"auth": "YTph"}, "a.example/b": {"auth": "Yjpi"}, "a.example/c": {"auth": "Yzpj"}}}"#;
        assert_eq!(read(&[(DOCKER_CONFIG, teams)], "a.example/b/web"), Ok(Some("b b".into())));
        assert!(read(&[(DOCKER_CONFIG, config)], "a.example").unwrap_err().contains("no login for a.example"));
    }
}
