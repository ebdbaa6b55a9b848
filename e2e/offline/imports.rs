//! Imports point one way: among the folders of `src/`, and among the files of each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

type Module = Vec<String>;
type Graph = BTreeMap<Module, BTreeSet<Module>>;

/// Each module's code, without comments and tests.
fn read(folder: &Path, parent: &[String], all: &mut BTreeMap<Module, String>) {
    let comment = Regex::new(r"(?m)^\s*//.*$").unwrap();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let module = [parent, &[name.to_owned()][..usize::from(name != "mod")]].concat();
        if ["tests", "testing", "golden", "crds", "simulation", "fuzz", "lib", "main", "bin"].contains(&name) {
        } else if path.is_dir() {
            read(&path, &module, all);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            all.insert(module, comment.replace_all(text.split("mod tests {").next().unwrap(), "").into_owned());
        }
    }
}

/// The paths in a `use`. rustfmt keeps our braces one deep.
fn expand(tree: &str) -> Vec<String> {
    let (prefix, names) = tree.split_once('{').unwrap_or(("", tree));
    let names = names.trim_end_matches('}').split(',').filter_map(|name| name.split_whitespace().next());
    names.map(|name| format!("{prefix}{name}").replace("::self", "")).collect()
}

fn absolute(module: &[String], path: &str) -> Module {
    let mut result = module.to_vec();
    for part in path.split("::") {
        match part {
            "crate" => result.clear(),
            "super" => drop(result.pop()),
            name => result.push(name.to_owned()),
        }
    }
    result
}

/// Which files' items each file names. A re-export counts only where its own file uses the item.
fn graph() -> Graph {
    let mut code = BTreeMap::new();
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[], &mut code);
    let statement = Regex::new(r"(?m)^\s*(pub )?use ([^;]+);").unwrap();
    // After a single dot comes a field or a method, which is no import.
    let path = Regex::new(r"\.\.|\.?\w+(::\w+)*").unwrap();
    let mut imported = BTreeMap::new();
    for (module, text) in &code {
        for own in statement.captures_iter(text).flat_map(|found| expand(&found[2])) {
            imported.insert(absolute(module, own.rsplit("::").next().unwrap()), absolute(module, &own));
        }
    }
    let home = |mut item: Module| loop {
        let length = (1..=item.len()).rfind(|length| code.contains_key(&item[..*length]))?;
        match imported.get(item.get(..=length)?).filter(|target| !target.starts_with(&item[..=length])) {
            Some(target) => item = [target, &item[length + 1..]].concat(),
            None => break Some(item[..length].to_vec()),
        }
    };
    let used = |module: &Module, text: &str| {
        let body = statement.replace_all(text, "");
        let homes = path.find_iter(&body).filter_map(|found| home(absolute(module, found.as_str())));
        homes.filter(|home| home != module).collect()
    };
    code.iter().map(|(module, text)| (module.clone(), used(module, text))).collect()
}

/// What is left when all that imports nothing, or that nothing imports, is taken away again and again.
fn circles(mut graph: Graph) -> Vec<String> {
    loop {
        let before = graph.clone();
        let is_imported = |module: &Module| before.values().any(|used| used.contains(module));
        graph.retain(|module, used| used.iter().any(|other| before.contains_key(other)) && is_imported(module));
        if graph.len() == before.len() {
            return graph.keys().map(|module| module.join("/")).collect();
        }
    }
}

#[test]
fn no_files_import_each_other_and_no_folders() {
    let (files, mut folders) = (graph(), Graph::new());
    for (module, used) in &files {
        let others = used.iter().filter(|other| other[0] != module[0]).map(|other| other[..1].to_vec());
        folders.entry(module[..1].to_vec()).or_default().extend(others);
    }
    assert!(folders[&vec!["engine".to_owned()]].contains(&vec!["plan".to_owned()]));
    assert_eq!([circles(folders), circles(files)], [[""; 0]; 2]);
}
