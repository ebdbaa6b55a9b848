//! Runs `kustomize build`.

use super::ProjectConnectors;
use super::program::{Program, write_tree};
use crate::api::Reason;
use crate::error::{Failure, Result};
use crate::plan::Tree;
use crate::render::kustomize::SOURCE;
use crate::render::{self, Document, MAX_BYTES};

impl ProjectConnectors {
    pub async fn kustomize(&self, tree: Tree) -> Result<Vec<Document>> {
        let output = self.render_with("kustomize", async {
            let scratch = self.connectors.cache.scratch()?;
            write_tree(scratch.path().to_owned(), tree).await?;
            // Remote bases were refused already. Without a PATH it could not start git for one either.
            let program =
                Program::new("kustomize", scratch.path())?.envs([("PATH", "/nonexistent")]).args(["build", "."]);
            program.run(b"", MAX_BYTES).await?.map_err(|complaint| {
                let complaint = complaint.rsplit_once("Error: ").map_or(complaint.as_str(), |(_, error)| error);
                let complaint = complaint.replace(&format!("{SOURCE}/"), "");
                Failure::new(Reason::InvalidManifest, format!("kustomize: {complaint}"))
            })
        });
        let (output, redactor) = (output.await?, self.redactor.clone());
        let read = move || {
            render::read_objects(&String::from_utf8_lossy(&output), &|_| "the kustomization".to_owned(), &redactor)
        };
        self.compute(read).await.map_err(|error| error.into_problem("the kustomization").into())
    }
}
