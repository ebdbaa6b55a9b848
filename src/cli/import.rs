//! `reins import`: Harness's YAML to resources.

use std::path::PathBuf;
use std::process::ExitCode;

use super::files;
use super::output::{self, Format};
use super::session::Globals;
use crate::api::Problem;
use crate::import::{self, Found};

const LEFT_TO_DO: u8 = 3;

/// Turn Harness's YAML into resources
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  reins import pipeline.yaml
  reins import -n shop .harness/ > shop.yaml

The resources go to standard output, and what is left to do goes to standard error.
The exit status is 0 if nothing is left, 3 if something is, and 1 if the files cannot be read.")]
pub struct Options {
    /// Harness's files, folders of them, or - for standard input.
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Options {
    pub fn run(self, globals: &Globals) -> ExitCode {
        read(&self.paths).map(|found| convert(&found, globals)).unwrap_or_else(|problems| {
            problems.iter().for_each(|problem| output::note(&format!("reins: {problem}")));
            ExitCode::FAILURE
        })
    }
}

fn read(paths: &[PathBuf]) -> Result<Found, Vec<Problem>> {
    let (mut found, mut problems) = (Found::default(), Vec::new());
    for file in files::read(paths).map_err(|problem| vec![problem])? {
        problems.extend(file.text.and_then(|text| found.add(&file.path, &text, file.is_named)).err());
    }
    if problems.is_empty() && found.is_empty() {
        let searched = Vec::from_iter(paths.iter().map(|path| path.display().to_string())).join(", ");
        let message = "nothing here is Harness's; name files that start with pipeline:, service: or the like";
        problems.push(Problem::new(searched, message));
    }
    if problems.is_empty() { Ok(found) } else { Err(problems) }
}

fn convert(found: &Found, globals: &Globals) -> ExitCode {
    let imported = import::import(found, globals.namespace());
    let text = import::to_text(&imported.resources);
    match globals.output {
        Some(Format::Json) => {
            output::objects(globals.output, &crate::render::read_documents("", &text).unwrap_or_default())
        }
        _ => output::print(&text),
    }
    imported.notes.iter().for_each(|note| output::note(&note.to_string()));
    let (made, left) = (imported.resources.len(), imported.notes.len());
    let others = match found.others {
        0 => String::new(),
        count => format!(" Documents passed over, as they are not Harness's: {count}."),
    };
    let inputs = match imported.new_inputs.join(", ") {
        all if all.is_empty() => all,
        all => format!(" New inputs that each run must give: {all}."),
    };
    output::note(&format!("Resources: {made}. Left to do: {left}.{others}{inputs}"));
    if left == 0 { ExitCode::SUCCESS } else { ExitCode::from(LEFT_TO_DO) }
}
