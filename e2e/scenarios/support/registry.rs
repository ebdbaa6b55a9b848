//! Debian's docker-registry, over HTTPS, behind basic or bearer authentication.

use std::fs;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD as URL_SAFE, Engine};
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::daemon::{Daemon, NODE, USER, free_port, pki, write_files};
use super::{Json, Scenario, Site, cluster, login};

/// The bcrypt hash of the test's password.
const HASH: &str = "$2b$04$8eCOO0bIV.quzwd/6xy/WuGE/B1zx65aZArlFgKGGG5ZJ4Cadf.km";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

pub struct Registry {
    pub address: String,
    storage: PathBuf,
    _daemon: Daemon,
}

impl Registry {
    /// Also defines the Connector `registry`.
    pub fn basic(s: &Scenario) -> Self {
        write_files(&s.directory, &[("htpasswd", &format!("{USER}:{HASH}\n"))]);
        Self::start(s, json!({"htpasswd": {"realm": "e2e", "path": s.directory.join("htpasswd")}}))
    }

    /// As [`Self::basic`], with a token service on another server, which opens `team/web` to the test's login.
    pub fn bearer(s: &Scenario) -> (Self, Site) {
        let site = Site::start(s, "");
        write_files(&site.root, &[("private/token", &json!({"token": token()}).to_string())]);
        let settings = json!({"realm": site.url("/private/token"), "service": "e2e", "issuer": "e2e", "rootcertbundle": pki("ca.crt")});
        (Self::start(s, json!({"token": settings})), site)
    }

    fn start(s: &Scenario, auth: Value) -> Self {
        let port = free_port();
        let (address, root) = (format!("{NODE}:{port}"), s.directory.join("registry"));
        let http = json!({"addr": address, "tls": {"certificate": pki("server.crt"), "key": pki("server.key")}});
        let config =
            json!({"version": "0.1", "storage": {"filesystem": {"rootdirectory": root}}, "auth": auth, "http": http});
        write_files(&s.directory, &[("registry.yaml", &config.to_string())]);
        let daemon = Daemon::start(&s.directory, port, &["docker-registry", "serve", "registry.yaml"]);
        s.connector("registry", "Registry", &format!("https://{address}"), login());
        Self { address, storage: root.join("docker/registry/v2"), _daemon: daemon }
    }

    /// The image `team/web`.
    pub fn path(&self) -> String {
        format!("{}/team/web", self.address)
    }

    pub fn artifact(&self, tag: &str) -> Value {
        json!({"imagePath": self.path(), "tag": tag, "connectorRef": {"name": "registry"}})
    }

    fn blob(&self, kind: &str, bytes: &[u8]) -> Value {
        let hash = String::from_iter(Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")));
        let (digest, folder) =
            (format!("sha256:{hash}"), self.storage.join(format!("blobs/sha256/{}/{hash}", &hash[..2])));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("data"), bytes).unwrap();
        let list = if kind == MANIFEST { "_manifests/revisions" } else { "_layers" };
        write_files(&self.storage, &[(&format!("repositories/team/web/{list}/sha256/{hash}/link"), &digest)]);
        json!({"mediaType": kind, "digest": digest, "size": bytes.len()})
    }

    /// Puts a busybox under `tag`, straight into the registry's storage. Returns its digest, which differs by `content`.
    pub fn publish(&self, tag: &str, content: &str) -> String {
        let archive = self.storage.with_file_name("layer.tar");
        if !archive.exists() {
            cluster().shell(&format!(
                "mkdir -p {} && tar -C $REINS_SANDBOX_STATE/busybox -cf {} .",
                self.storage.display(),
                archive.display()
            ));
        }
        let layer = self.blob("application/vnd.oci.image.layer.v1.tar", &fs::read(archive).unwrap());
        let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
        let config = json!({
            "os": "linux",
            "architecture": architecture,
            "config": {"Env": ["PATH=/bin", format!("CONTENT={content}")]},
            "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]},
        });
        let config = self.blob("application/vnd.oci.image.config.v1+json", config.to_string().as_bytes());
        let manifest = json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer]});
        let digest = self.blob(MANIFEST, manifest.to_string().as_bytes())["digest"].as_str().unwrap().to_owned();
        self.tag(tag, &digest);
        digest
    }

    /// Puts an artifact under `tag`, whose layers each have a media type, annotations and content. Returns its digest.
    pub fn publish_artifact(&self, tag: &str, layers: &[(&str, Value, &[u8])]) -> String {
        let layers = layers
            .iter()
            .map(|(kind, annotations, bytes)| self.blob(kind, bytes).with("/annotations", annotations.clone()));
        let config = self.blob("application/vnd.oci.empty.v1+json", b"{}");
        let manifest =
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": Vec::from_iter(layers)});
        let digest = self.blob(MANIFEST, manifest.to_string().as_bytes()).text("/digest").to_owned();
        self.tag(tag, &digest);
        digest
    }

    fn tag_link(tag: &str) -> String {
        format!("repositories/team/web/_manifests/tags/{tag}/current/link")
    }

    pub fn tag(&self, tag: &str, digest: &str) {
        write_files(&self.storage, &[(&Self::tag_link(tag), digest)]);
    }

    pub fn digest_of(&self, tag: &str) -> String {
        fs::read_to_string(self.storage.join(Self::tag_link(tag))).unwrap()
    }

    /// The file in which the registry keeps a manifest or a blob.
    pub fn file_of(&self, digest: &str) -> PathBuf {
        self.storage.join(format!("blobs/sha256/{}/{}/data", &digest[7..9], &digest[7..]))
    }
}

/// A token as the registry's documentation describes it, signed with the sandbox's server key.
fn token() -> String {
    let inside =
        |name| String::from_iter(fs::read_to_string(pki(name)).unwrap().lines().filter(|line| !line.starts_with("--")));
    let (random, key) = (ring::rand::SystemRandom::new(), BASE64_STANDARD.decode(inside("server.key")).unwrap());
    let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &key, &random).unwrap();
    let access = json!([{"type": "repository", "name": "team/web", "actions": ["pull"]}]);
    let claims = json!({"iss": "e2e", "aud": "e2e", "sub": USER, "exp": jiff::Timestamp::now().as_second() + 3600, "access": access});
    let signed = [json!({"typ": "JWT", "alg": "ES256", "x5c": [inside("server.crt")]}), claims]
        .map(|part| URL_SAFE.encode(part.to_string()))
        .join(".");
    format!("{signed}.{}", URL_SAFE.encode(key.sign(&random, signed.as_bytes()).unwrap()))
}
