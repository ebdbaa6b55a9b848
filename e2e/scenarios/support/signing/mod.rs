//! The real cosign, with a key of its own. It talks only to the scenario's registry.

use std::fs;
use std::path::PathBuf;

use super::{PASSWORD, Registry, Scenario, USER, cluster, pki, write_files};

pub struct Signer {
    home: PathBuf,
    image: String,
}

impl Signer {
    pub fn new(s: &Scenario, registry: &Registry, name: &str) -> Self {
        let signer = Self { home: s.directory.join(format!("cosign-{name}")), image: registry.path() };
        write_files(&signer.home, &[("predicate.json", "{}")]);
        signer.cosign("generate-key-pair");
        signer
    }

    fn cosign(&self, line: &str) {
        let (home, authority) = (self.home.display(), pki("ca.crt"));
        cluster().shell(&format!("cd {home} && HOME={home} COSIGN_PASSWORD= SSL_CERT_FILE={authority} cosign {line}"));
    }

    fn push(&self, command: &str, digest: &str) {
        // With a signing config, even an empty one, cosign asks Sigstore's servers for their trust root.
        let offline = "--yes --key cosign.key --use-signing-config=false --tlog-upload=false";
        let login = format!("--registry-username {USER} --registry-password '{PASSWORD}'");
        self.cosign(&format!("{command} {offline} {login} {}@{digest}", self.image));
    }

    pub fn public_key(&self) -> String {
        fs::read_to_string(self.home.join("cosign.pub")).unwrap()
    }

    /// With a Sigstore bundle, as cosign 3 does by default.
    pub fn sign(&self, digest: &str) {
        self.push("sign", digest);
    }

    /// Under the tag `sha256-….sig`, as cosign 2 does by default.
    pub fn sign_under_tag(&self, digest: &str) {
        self.push("sign --new-bundle-format=false", digest);
    }

    pub fn attest(&self, digest: &str) {
        self.push("attest --type custom --predicate predicate.json", digest);
    }
}
