//! What people should see of two revisions before they promote or roll back.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::api::{self, RecordedRevision, format};

fn digests(revision: &RecordedRevision) -> String {
    let all = revision.provenance.digests.iter();
    api::list(all.map(|(image, digest)| format!("{image}@{:.12}", digest.trim_start_matches("sha256:"))))
}

/// The two revisions side by side, with the inputs in which they differ. Each row has a name and two values.
pub fn comparison(from: Option<&RecordedRevision>, to: &RecordedRevision, now: Timestamp) -> Vec<[String; 3]> {
    let mut rows = Vec::new();
    let mut add = |name: &str, is_kept_if_same: bool, read: &dyn Fn(&RecordedRevision) -> String| {
        let cells = [from.map(read).unwrap_or_default(), read(to)];
        if cells[0] != cells[1] || is_kept_if_same && !cells[0].is_empty() {
            let [old, new] = cells.map(|text| if text.is_empty() { "-".to_owned() } else { text });
            rows.push([name.to_owned(), old, new]);
        }
    };
    let inputs = |own: &RecordedRevision| {
        let withheld = own.provenance.withheld_inputs.iter().map(|name| (name.clone(), "(not recorded)".to_owned()));
        let mut all = own.provenance.inputs.clone();
        all.extend(own.provenance.stage_inputs.clone().into_iter().chain(withheld));
        all
    };
    add("revision", true, &|own| match own.restores {
        0 => own.revision.to_string(),
        origin => format!("{} (restores {origin})", own.revision),
    });
    add("release", true, &|own| own.provenance.release.clone());
    add("images", true, &|own| format::version(&own.artifacts, "", ""));
    add("digests", false, &digests);
    add("commit", true, &|own| format::short_commit(&own.commit, 12));
    add("chart", true, &|own| own.chart.clone());
    for name in BTreeSet::from_iter(from.into_iter().chain([to]).flat_map(|own| inputs(own).into_keys())) {
        // A promotion has pinned these, and the rows above show them.
        let is_pinned = [".tag", ".digest", ".git.ref", ".oci.semver", ".helmRepository.version"]
            .iter()
            .any(|end| name.ends_with(end));
        if is_pinned && from.into_iter().chain([to]).any(|own| !inputs(own).contains_key(&name)) {
            continue;
        }
        add(&name, false, &|own| inputs(own).remove(&name).unwrap_or_default());
    }
    add("deployed", true, &|own| format!("{} ago", format::age(own.time, now)));
    add("run", true, &|own| own.run.clone());
    rows
}

pub fn unpinned(to: &RecordedRevision) -> Option<String> {
    let is_unpinned = |image: &&String| !image.contains('@') && !to.provenance.digests.contains_key(*image);
    let unpinned = api::list(to.artifacts.values().filter(is_unpinned));
    (!unpinned.is_empty())
        .then(|| format!("No pod has reported a digest for {unpinned}, so you get what that tag is now."))
}
