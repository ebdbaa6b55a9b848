//! What a rollback and a promotion show before they ask.

use std::io::IsTerminal;

use jiff::Timestamp;

use super::{Outcome, Stop, output};
use crate::api::{self, Environment, Metadata, RecordedRevision};
use crate::engine::record;
use crate::plan::Gates;

/// The two revisions side by side, as a table.
pub fn comparison(
    headings: [&str; 2],
    from: Option<&RecordedRevision>,
    to: &RecordedRevision,
    now: Timestamp,
) -> String {
    let row =
        |[name, old, new]: [String; 3]| vec![String::new(), name, api::shorten(&old, 120), api::shorten(&new, 120)];
    let rows = record::comparison(from, to, now).into_iter().map(row);
    output::table(false, &["", headings[0], headings[1]], rows.collect())
}

/// The note on a freeze ends with `if_frozen`.
pub fn gate_notes(service: &str, environment: &Environment, if_frozen: &str) -> Vec<String> {
    let name = environment.name();
    let Ok(gates) = Gates::read(name, Some(&api::encode(environment))) else { return Vec::new() };
    let approval = gates.approval.as_ref().map(|_| format!("Environment {name} needs an approval first."));
    let freeze = gates.freeze(service, Timestamp::now()).map(|(freeze, end)| {
        format!("Environment {name} is frozen ({freeze}) until {end:.0}. The run waits, unless someone uses bypass-freeze.{if_frozen}")
    });
    approval.into_iter().chain(freeze).collect()
}

/// Without a yes, it says that nothing was `done`.
pub fn confirm(yes: bool, done: &str) -> Outcome<()> {
    if yes || output::is_confirmed("") {
        return Ok(());
    }
    let why = if std::io::stdin().is_terminal() { "" } else { ": there is no terminal to ask in; add --yes" };
    Err(Stop(format!("nothing was {done}{why}")))
}
