//! The OCI distribution API: tags, digests and blobs, behind basic or bearer authentication.

use std::collections::BTreeMap;

use reqwest::header::{LINK, RETRY_AFTER, WWW_AUTHENTICATE};
use reqwest::{Method, Response, StatusCode};
use serde_json::Value;
use url::Url;

use super::http::{Http, read_body};
use super::metrics::rate_limit;
use super::{Connector, FETCH_TIME, ProjectConnectors, too_large, with_retries, within};
use crate::api::{self, ConnectorType, Reason, items, names};
use crate::client::Backoff;
use crate::error::{Failure, Result, bail};
use crate::plan::{self, Lookup, Question, address};
use crate::render::versions;
use crate::verify::providers::Credentials;

/// The most that the specification has a client accept of a manifest.
const MAX_REPLY: usize = 4 << 20;
/// The most that ECR gives.
const PAGE: usize = 1000;
const MAX_PAGES: usize = 1000;
const MAX_REFERRER_PAGES: usize = 20;
const MAX_TAG_BYTES: usize = 8 << 20;
pub(super) const AT_ONCE: usize = 4;
/// How long a question waits for a Delegate or a secret manager, as a step does.
const FAULT_TIME: std::time::Duration = std::time::Duration::from_secs(60);
const RATE_LIMIT_WAIT: std::time::Duration = std::time::Duration::from_secs(20);
const DOCKER_HUB_TOKENS: &str = "https://auth.docker.io";
/// Without the two kinds of index, a registry would give the digest of one platform's image.
const ACCEPT: &str = "application/vnd.oci.image.index.v1+json, application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json, application/json;q=0.5, */*;q=0.1";

/// One repository of a registry.
pub(super) struct Registry {
    http: Http,
    repository: Url,
    authorization: Option<String>,
}

/// Signatures and attestations are stored under tags too.
fn is_image(tag: &impl AsRef<str>) -> bool {
    !tag.as_ref().starts_with("sha256-")
}

impl ProjectConnectors {
    pub async fn look_up(&self, lookup: &Lookup) -> Result<String> {
        let (began, mut backoff) = (tokio::time::Instant::now(), Backoff::default());
        loop {
            match within(FETCH_TIME, with_retries(|| self.ask(lookup))).await {
                Err(failure) if failure.transient && began.elapsed() < FAULT_TIME => backoff.pause().await,
                answer => {
                    return answer
                        .map_err(|failure| failure.about(format!("{}: {}", lookup.field_path, lookup.image_path)));
                }
            }
        }
    }

    async fn registry(&self, image_path: &str, connector: Option<&String>) -> Result<Registry> {
        let connector = self.optional_connector(connector, &[ConnectorType::Registry]).await?;
        Registry::new(connector, address::image(image_path).map_err(Failure::invalid)?)
    }

    /// Those of an image. One that has not been pushed yet has none.
    pub async fn tags(&self, image_path: &str, connector: Option<&String>) -> Result<Vec<String>> {
        let list = || async {
            let _turn = self.turn(image_path, AT_ONCE).await;
            self.registry(image_path, connector).await?.tags_if_any().await
        };
        let tags = within(FETCH_TIME, with_retries(list)).await.map_err(|failure| failure.about(image_path))?;
        Ok(tags.unwrap_or_default().into_iter().filter(is_image).collect())
    }

    async fn ask(&self, Lookup { image_path, connector, question, .. }: &Lookup) -> Result<String> {
        let _turn = self.turn(image_path, AT_ONCE).await;
        let mut registry = self.registry(image_path, connector.as_ref()).await?;
        let pattern = match question {
            Question::Digest(tag) => return registry.digest(tag).await,
            Question::LastTag(pattern) => pattern,
        };
        let (filter, tags) =
            (pattern.as_deref().map(plan::tag_filter).transpose().map_err(Failure::invalid)?, registry.tags().await?);
        let images = || tags.iter().filter(is_image);
        let last = images()
            .filter(|tag| filter.as_ref().is_none_or(|filter| filter.is_match(tag)))
            .max_by_key(|tag| versions::tag_rank(tag));
        last.cloned().ok_or_else(|| {
            let message = match pattern.as_ref().filter(|_| images().next().is_some()) {
                Some(pattern) => {
                    format!("no tag matches the tagRegex {pattern}; the tags are: {}", api::list(images()))
                }
                None => "it has no tags; push an image".to_owned(),
            };
            Failure::new(Reason::NotFound, message)
        })
    }
}

impl Registry {
    pub fn new(connector: Option<Connector>, mut repository: Url) -> Result<Self> {
        if let Some(connector) = &connector {
            repository = address::with_scheme_of(&connector.url()?, repository);
            connector.check_covers(&repository)?;
        }
        Ok(Self { http: Http::new(connector), repository, authorization: None })
    }

    fn name(&self) -> &str {
        self.repository.path().trim_matches('/')
    }

    fn api(&self, path: &str) -> Result<Url> {
        self.repository.join(&format!("/v2/{path}")).map_err(|error| Failure::invalid(error.to_string()))
    }

    /// Whether the registry answers, and takes the credential. Returns whether it asked for one.
    pub async fn ping(&mut self) -> Result<bool> {
        let url = self.api("")?;
        let reply = self.http.fetch(Method::GET, &url, ACCEPT, None).await?;
        if reply.status() != StatusCode::UNAUTHORIZED {
            return self.http.accept(reply, &url).map(|_| false);
        } else if self.credential()?.is_none() {
            return Ok(false);
        }
        self.authorization = self.meet(&reply, None).await?;
        self.send(Method::GET, &url).await.map(|_| true)
    }

    /// A call below the repository.
    pub async fn call(&mut self, method: Method, path: &str) -> Result<Response> {
        self.send(method, &self.api(&format!("{}/{path}", self.name()))?).await
    }

    async fn send(&mut self, method: Method, url: &Url) -> Result<Response> {
        let reply = self.send_with_pauses(method, url).await?;
        self.http.accept(reply, url)
    }

    /// Waits out a short rate limit, and does not ask again within a long one.
    async fn send_with_pauses(&mut self, method: Method, url: &Url) -> Result<Response> {
        let mut left = RATE_LIMIT_WAIT;
        loop {
            let reply = self.send_once(method.clone(), url).await?;
            let pause = rate_limit::pause(reply.status().as_u16(), reply.headers(), jiff::Timestamp::now());
            let Some(pause) = pause.filter(|_| reply.headers().contains_key(RETRY_AFTER)) else { return Ok(reply) };
            let answer = format!("{} answered {}", address::shown(url), reply.status());
            let refusal = format!("{answer}, and asks for a pause of {}s; ask less often", pause.as_secs());
            left = left.checked_sub(pause).ok_or(Failure::new(Reason::LimitExceeded, refusal))?;
            tokio::time::sleep(pause).await;
        }
    }

    async fn send_once(&mut self, method: Method, url: &Url) -> Result<Response> {
        let mut reply = self.http.fetch(method.clone(), url, ACCEPT, self.authorization.as_deref()).await?;
        // A challenge from where a redirect has led gets no answer.
        if reply.status() == StatusCode::UNAUTHORIZED && reply.url() == url {
            let is_below = url.path().starts_with(&format!("/v2/{}/", self.name()));
            let scope = is_below.then(|| format!("repository:{}:", self.name()));
            self.authorization = self.meet(&reply, scope).await?;
            reply = self.http.fetch(method, url, ACCEPT, self.authorization.as_deref()).await?;
        }
        Ok(reply)
    }

    fn credential(&self) -> Result<Option<String>> {
        Ok(self.http.connector.as_ref().map(Connector::authorization).transpose()?.flatten())
    }

    /// The `Authorization` that meets the reply's challenge. `resource` is a scope without its actions.
    async fn meet(&self, reply: &Response, resource: Option<String>) -> Result<Option<String>> {
        let challenge =
            reply.headers().get_all(WWW_AUTHENTICATE).iter().find_map(|value| bearer_challenge(value.to_str().ok()?));
        let credential = self.credential()?;
        let Some(challenge) =
            challenge.filter(|_| credential.as_ref().is_none_or(|header| header.starts_with("Basic ")))
        else {
            return Ok(credential);
        };
        let refuse = |message: String| Failure::new(Reason::Authentication, message);
        let realm = address::web(challenge.get("realm").map_or("", String::as_str));
        let mut realm = realm.map_err(|why| refuse(format!("the registry names no usable token service: {why}")))?;
        let is_foreign = |connector: &&Connector| !may_sign_in(&connector.spec, &self.repository, &realm);
        if let Some(connector) = self.http.connector.as_ref().filter(|_| credential.is_some()).filter(is_foreign) {
            let remedy = format!("if you trust that, set it as authUrl of Connector {}", connector.name);
            let realm = address::shown(&realm);
            return Err(refuse(format!("the registry asks for the credential at {realm}; {remedy}")));
        }
        let scope = resource.map(|resource| read_scope(&resource, challenge.get("scope")));
        let parameters = [("service", challenge.get("service")), ("scope", scope.as_ref())];
        realm.query_pairs_mut().extend_pairs(parameters.into_iter().filter_map(|(key, value)| Some((key, value?))));
        let reply = self.http.fetch(Method::GET, &realm, "application/json", credential.as_deref()).await?;
        let reply = json(self.http.accept(reply, &realm)?).await?;
        let token =
            ["token", "access_token"].iter().find_map(|key| reply[key].as_str().filter(|token| !token.is_empty()));
        token
            .map(|token| Some(format!("Bearer {token}")))
            .ok_or_else(|| refuse("the registry's token service gave no token".to_owned()))
    }

    pub async fn tags(&mut self) -> Result<Vec<String>> {
        let missing = format!("{} answered 404 Not Found; check the address", address::shown(&self.repository));
        self.tags_if_any().await?.ok_or(Failure::new(Reason::NotFound, missing))
    }

    /// `None` if there is no such repository, which only a 404 of the first page says.
    async fn tags_if_any(&mut self) -> Result<Option<Vec<String>>> {
        let (mut url, mut tags) = (self.api(&format!("{}/tags/list?n={PAGE}", self.name()))?, Vec::<String>::new());
        for number in 0..MAX_PAGES {
            let reply = self.send_with_pauses(Method::GET, &url).await?;
            if number == 0 && reply.status() == StatusCode::NOT_FOUND {
                return Ok(None);
            }
            let reply = self.http.accept(reply, &url)?;
            let next = next_page(&reply, &url);
            let page = json(reply).await?;
            let listed = items(&page["tags"]).iter().filter_map(Value::as_str);
            tags.extend(listed.filter(|tag| is_tag(tag)).map(str::to_owned));
            if tags.iter().map(|tag| tag.len() + size_of::<String>()).sum::<usize>() > MAX_TAG_BYTES {
                return Err(too_large("the list of tags", MAX_TAG_BYTES, "delete old tags, or name the one you want"));
            }
            let Some(next) = next else { return Ok(Some(tags)) };
            url = next;
        }
        let message = "the list of tags is past the limit of 1,000 pages; delete old tags, or name the one you want";
        Err(Failure::new(Reason::LimitExceeded, message))
    }

    pub async fn manifest(&mut self, tag: &str) -> Result<Value> {
        json(self.tagged(Method::GET, tag).await?).await
    }

    /// What the tag or the digest names, if the registry has it. Under a digest, only the right content is taken.
    pub async fn manifest_if_any(&mut self, reference: &str) -> Result<Option<(String, Value)>> {
        let is_digest = is_digest(reference);
        if !is_digest && !is_tag(reference) {
            bail!(Reason::InvalidDefinition, "\"{reference}\" is neither a tag nor a SHA-256 digest; correct it");
        }
        let url = self.api(&format!("{}/manifests/{reference}", self.name()))?;
        let reply = self.send_with_pauses(Method::GET, &url).await?;
        if reply.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let bytes = read_body(self.http.accept(reply, &url)?, MAX_REPLY, "the manifest").await?;
        let digest = format!("sha256:{}", names::digest(&bytes));
        if is_digest && digest != reference {
            return Err(wrong_content(reference));
        }
        Ok(Some((digest, parse(&bytes)?)))
    }

    /// The content that has this digest.
    pub async fn blob(&mut self, digest: &str, limit: usize, what: &str) -> Result<Vec<u8>> {
        if !is_digest(digest) {
            bail!(Reason::InvalidManifest, "{what} has no SHA-256 digest; push it again");
        }
        let bytes = read_body(self.call(Method::GET, &format!("blobs/{digest}")).await?, limit, what).await?;
        (digest == format!("sha256:{}", names::digest(&bytes))).then_some(bytes).ok_or_else(|| wrong_content(digest))
    }

    /// The descriptors of what refers to a manifest. A registry without that API has none.
    pub async fn referrers(&mut self, digest: &str) -> Result<Vec<Value>> {
        let (mut url, mut all) = (self.api(&format!("{}/referrers/{digest}", self.name()))?, Vec::new());
        for _ in 0..MAX_REFERRER_PAGES {
            let reply = self.send_with_pauses(Method::GET, &url).await?;
            if matches!(reply.status().as_u16(), 400 | 404..=406 | 501) {
                return Ok(all);
            }
            let reply = self.http.accept(reply, &url)?;
            let next = next_page(&reply, &url);
            all.extend_from_slice(items(&json(reply).await?["manifests"]));
            match next.filter(|_| all.len() <= PAGE) {
                Some(next) => url = next,
                None => break,
            }
        }
        Ok(all)
    }

    async fn tagged(&mut self, method: Method, tag: &str) -> Result<Response> {
        if !is_tag(tag) {
            bail!(Reason::InvalidDefinition, "\"{tag}\" cannot be a tag; use letters, digits and _ . -");
        }
        self.call(method, &format!("manifests/{tag}")).await.map_err(|failure| match failure.cause.reason {
            Reason::NotFound => Failure::new(
                Reason::NotFound,
                format!("the registry has no tag {tag} of it; push it, or correct the tag"),
            ),
            _ => failure,
        })
    }

    /// Docker Hub counts a GET of a manifest as a pull, and not a HEAD.
    pub async fn digest(&mut self, tag: &str) -> Result<String> {
        let reply = self.tagged(Method::HEAD, tag).await?;
        let given = reply.headers().get("docker-content-digest").and_then(|value| value.to_str().ok());
        match given.filter(|text| is_digest(text)) {
            Some(digest) => Ok(digest.to_owned()),
            None => Ok(format!(
                "sha256:{}",
                names::digest(read_body(self.tagged(Method::GET, tag).await?, MAX_REPLY, "the manifest").await?)
            )),
        }
    }
}

async fn json(reply: Response) -> Result<Value> {
    parse(&read_body(reply, MAX_REPLY, "the registry's reply").await?)
}

fn parse(bytes: &[u8]) -> Result<Value> {
    serde_json::from_slice(bytes)
        .map_err(|_| Failure::new(Reason::NotFound, "the reply is not a registry's; correct the address"))
}

fn wrong_content(digest: &str) -> Failure {
    Failure::new(
        Reason::InvalidManifest,
        format!("what the registry gives for {digest} has another digest; push it again"),
    )
}

pub(super) fn is_digest(text: &str) -> bool {
    text.strip_prefix("sha256:").is_some_and(|hex| hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

fn is_tag(text: &str) -> bool {
    (1..=128).contains(&text.len())
        && !text.starts_with(['.', '-'])
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}

/// Whether the credential for `repository` may go to the token service at `realm`.
fn may_sign_in(connector: &api::ConnectorSpec, repository: &Url, realm: &Url) -> bool {
    let named = connector.auth_url.as_deref().or(address::is_docker_hub(repository).then_some(DOCKER_HUB_TOKENS));
    address::same_server(repository, realm)
        || named.and_then(|text| address::web(text).ok()).is_some_and(|base| address::covers(&base, realm))
}

/// What the challenge names of the actions that only read. ACR lists tags for `metadata_read`, and not for `pull`.
fn read_scope(resource: &str, challenged: Option<&String>) -> String {
    let actions =
        challenged.into_iter().flat_map(|scopes| scopes.split(' ')).filter_map(|scope| scope.strip_prefix(resource));
    let reads = Vec::from_iter(
        actions.flat_map(|own| own.split(',')).filter(|action| ["pull", "metadata_read"].contains(action)),
    );
    format!("{resource}{}", if reads.is_empty() { "pull".to_owned() } else { reads.join(",") })
}

/// The parameters of a `Bearer` challenge. A quoted value may hold commas.
fn bearer_challenge(header: &str) -> Option<BTreeMap<String, String>> {
    let (_, mut rest) = header.trim().split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))?;
    let mut parameters = BTreeMap::new();
    while let Some((key, after)) = rest.split_once('=') {
        let value;
        (value, rest) = match after.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => after.split_once(',').unwrap_or((after, "")),
        };
        parameters.insert(key.trim_matches([' ', ',']).to_lowercase(), value.trim().to_owned());
    }
    Some(parameters)
}

/// A registry behind a proxy may name itself by another address. The token goes only to the one we know.
fn next_page(reply: &Response, url: &Url) -> Option<Url> {
    let named =
        reply.headers().get_all(LINK).iter().find_map(|value| url.join(next_link(value.to_str().ok()?)?).ok())?;
    let mut next = url.clone();
    next.set_query(named.query());
    Some(next)
}

fn next_link(header: &str) -> Option<&str> {
    let mut links = header.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, parameters)| parameters.replace(['"', ' '], "").contains("rel=next")).map(|(url, _)| url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn challenges_and_links_are_read_as_registries_write_them() {
        let challenge = bearer_challenge(
            r#"Bearer scope="repository:a/b:pull,push", Realm="https://a.example/token",service=a.example"#,
        )
        .unwrap();
        assert_eq!([&challenge["realm"], &challenge["service"]], ["https://a.example/token", "a.example"]);
        assert_eq!(bearer_challenge(r#"Basic realm="https://123.dkr.ecr.example/",service="ecr.amazonaws.com""#), None);
        assert_eq!(
            next_link(r#"</v2/a/tags/list?last=x>; rel="prev", </v2/a/tags/list?last=y&n=2>; rel="next""#),
            Some("/v2/a/tags/list?last=y&n=2")
        );
    }

    #[test]
    fn the_credential_goes_only_to_the_registrys_own_token_service() {
        let may = |image: &str, auth_url: Option<&str>, realm: &str| {
            let connector = api::decode("", &serde_json::json!({"type": "Registry", "authUrl": auth_url})).unwrap();
            may_sign_in(&connector, &address::image(image).unwrap(), &address::web(realm).unwrap())
        };
        assert!(may("ghcr.io/acme/web", None, "https://ghcr.io/token"));
        assert!(may("acme/web", None, "https://auth.docker.io/token"));
        assert!(may("registry.gitlab.com/acme/web", Some("https://gitlab.com/jwt"), "https://gitlab.com/jwt/auth"));
        assert!(!may("registry.gitlab.com/acme/web", None, "https://gitlab.com/jwt/auth"));
        assert!(!may("ghcr.io/acme/web", None, "http://ghcr.io/token"));
        assert!(!may("ghcr.io/acme/web", None, "https://auth.docker.io/token"));
    }

    #[test]
    fn a_token_is_asked_for_what_the_challenge_names_but_never_to_write() {
        for (challenged, expected) in [
            ("repository:a:metadata_read", "metadata_read"),
            ("repository:a:pull,push", "pull"),
            ("repository:b:*", "pull"),
        ] {
            assert_eq!(read_scope("repository:a:", Some(&challenged.to_owned())), format!("repository:a:{expected}"));
        }
    }
}
