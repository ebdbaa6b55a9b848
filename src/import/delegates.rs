//! Where Harness ran a step. That is listed only for a step whose work depends on it.

use super::document::Field;

const PLACES: [&str; 2] = ["delegateSelectors", "stepGroupInfra"];

/// Counts the place of a pipeline, stage, group or step as read. Its steps then say if it matters.
pub fn accept(node: &Field) {
    PLACES.iter().for_each(|key| node.get(key).skip());
}

/// Lists the nearest place around `field`, whose step may reach what only that place can.
pub fn matter_to<'a>(field: &Field<'a>) {
    let places = |node: Field<'a>| {
        let machines = ["spec.infrastructure", "spec.runtime"].map(|keys| node.get(keys));
        let has_machine = ["CI", "Container"].contains(&node.get("type").peek()) && !is_plain_cloud(&node.get("spec"));
        PLACES.map(|key| node.get(key)).into_iter().chain(machines.into_iter().filter(move |_| has_machine))
    };
    match field.outwards().into_iter().flat_map(places).find(|place| !place.is_empty()) {
        Some(place) if place.key() != "delegateSelectors" => place.note(
            "each step is now a Job in the project's namespace, and shares no files; check that this will do",
        ),
        Some(place) => place.note(
            "only Connectors select a Delegate; set delegateSelector there, or check that the project's namespace will do",
        ),
        None => {}
    }
}

/// Harness's own machines have no identity, and reach only the internet. Another size, processor or folder may matter.
fn is_plain_cloud(spec: &Field) -> bool {
    spec.get("runtime.type").peek() == "Cloud"
        && spec.first(&["runtime.spec", "sharedPaths"]).is_empty()
        && ["", "Amd64"].contains(&spec.get("platform.arch").peek())
}
