//! Finds an image for a script that ran on a delegate, and tells what it may miss there: a program, a file, a variable.

use std::collections::BTreeSet;

use super::commands::{self, Command, Script, assigned};
use super::machine;
use crate::api::shorten;

/// Reins's default image has no Bash.
pub const BASH_IMAGE: &str = "bash:5";
/// Debian, whose GNU tools take the same flags as a delegate's.
const GNU_IMAGE: &str = "buildpack-deps:trixie-curl";
pub const KUBERNETES_IMAGE: &str = "alpine/k8s:1.33.4";

/// What the shell does itself, and what every image has.
const OWN: &str = ": [ [[ break continue declare echo exit export false for let local mapfile printf pwd read readarray \
    readonly return set shift shopt sleep test true typeset unset wait";
/// Each takes files, but for as many first operands as it says.
const ON_FILES: [(&str, usize); 24] = [
    ("awk", 1),
    ("base64", 0),
    ("cat", 0),
    ("cd", 0),
    ("chmod", 1),
    ("cp", 0),
    ("cut", 0),
    ("egrep", 1),
    ("grep", 1),
    ("head", 0),
    ("jq", 1),
    ("ls", 0),
    ("md5sum", 0),
    ("mv", 0),
    ("paste", 0),
    ("rev", 0),
    ("rm", 0),
    ("sed", 1),
    ("sha256sum", 0),
    ("sort", 0),
    ("tail", 0),
    ("uniq", 0),
    ("wc", 0),
    ("yq", 1),
];
const MAKE_FILES: [&str; 3] = ["mkdir", "tee", "touch"];
const ON_NO_FILES: [&str; 7] = ["basename", "date", "dirname", "expr", "mktemp", "seq", "tr"];
const ON_NETWORK: [&str; 2] = ["curl", "wget"];
const ON_CLUSTER: [&str; 2] = ["helm", "kubectl"];
const SHELL_VARIABLES: &str = "BASH_REMATCH HOME IFS LINENO OPTARG PATH PIPESTATUS PWD RANDOM REPLY SECONDS";

#[derive(Default)]
pub struct Needs {
    /// `None` if the shell is enough.
    pub image: Option<&'static str>,
    pub uses_network: bool,
    /// Whether it runs kubectl or Helm.
    pub uses_cluster: bool,
    pub may_read_files: bool,
    pub may_write_files: bool,
    /// Whether it looks up its own user, which a Job's image does not know.
    pub needs_user: bool,
    /// Why that image may not do. The step's own image settles this.
    pub program: Option<String>,
    /// Whether such a program may use the network or the identity of the place where it ran.
    pub may_use_place: bool,
    /// The first thing that it may miss in any image.
    pub doubt: Option<String>,
}

impl Needs {
    /// Those of a script that cannot be read.
    pub fn unknown(why: &str, text: &str) -> Self {
        let variable = ["DRONE_", "HARNESS_"].into_iter().find(|start| text.contains(start));
        Self {
            program: Some(why.into()),
            doubt: machine::of_harness(text).or(variable.map(|start| format!("it may read a {start} variable"))),
            may_use_place: true,
            may_read_files: true,
            may_write_files: true,
            ..Self::default()
        }
    }

    /// Whether it does the same wherever it runs.
    pub fn is_self_contained(&self) -> bool {
        self.doubt.is_none() && !self.uses_network && !self.may_use_place
    }
}

/// `has_files` is a step that starts in a repository. `is_given` says whether it sets a variable.
pub fn needs(text: &str, has_files: bool, is_given: &dyn Fn(&str) -> bool) -> Needs {
    let Some(script) = commands::read(text) else {
        let why = "a quote or a bracket in it does not end";
        return Needs { doubt: Some(why.into()), ..Needs::unknown(why, text) };
    };
    let only_describes = machine::only_describes(&script);
    let names = script.commands.iter().filter_map(|command| Some(command.words.first()?.as_str()));
    let programs = BTreeSet::from_iter(names.filter(|name| !is_own(name) && !script.functions.contains(*name)));
    let uses = |names: &[&str]| names.iter().any(|name| programs.contains(name));
    let image = match () {
        () if uses(&ON_CLUSTER) || uses(&["jq", "yq"]) => Some(KUBERNETES_IMAGE),
        () if programs.iter().any(|name| is_known(name)) => Some(GNU_IMAGE),
        () => None,
    };
    let is_unknown = |name: &str| programs.contains(name) && !is_known(name) && !only_describes;
    let others = Vec::from_iter(
        script.commands.iter().filter(|command| command.words.first().is_some_and(|name| is_unknown(name))),
    );
    let unknown = programs.iter().find(|name| is_unknown(name)).map(|name| format!("it runs {}", shorten(name, 60)));
    let uses_files = Vec::from_iter(script.commands.iter().map(file_use));
    let may_read_files = unknown.is_some() || uses_files.iter().any(|(reads, _)| *reads);
    let may_write_files = unknown.is_some() || uses_files.iter().any(|(_, writes)| *writes);
    let history = || (has_files && machine::reads_history(&script)).then(|| "it may need the folder .git".to_owned());
    let doubt = machine::needs_root(&script)
        .or_else(|| foreign_file(&script, has_files))
        .or_else(|| machine::of_harness(text).filter(|_| unknown.is_some()))
        .or_else(history)
        .or_else(|| own_host(&script))
        .or_else(|| foreign_variable(&script, !programs.is_empty() && !only_describes, is_given));
    Needs {
        image,
        uses_network: uses(&ON_NETWORK),
        uses_cluster: uses(&ON_CLUSTER),
        may_read_files,
        may_write_files,
        needs_user: only_describes && uses(&["id", "whoami"]),
        program: unknown,
        may_use_place: others.iter().any(|command| !machine::works_anywhere(command, &script, is_given)),
        doubt,
    }
}

fn is_own(name: &str) -> bool {
    OWN.split_whitespace().any(|own| own == name)
}

fn is_known(name: &str) -> bool {
    [&MAKE_FILES[..], &ON_NO_FILES, &ON_NETWORK, &ON_CLUSTER].concat().contains(&name)
        || ON_FILES.iter().any(|(known, _)| *known == name)
}

fn is_device(path: &str) -> bool {
    ["null", "stdin", "stdout", "stderr", "urandom"].contains(&path.trim_start_matches("/dev/"))
}

/// Whether it may read, and whether it may write, files in the folder that it starts in.
fn file_use(command: &Command) -> (bool, bool) {
    let (name, (reads, writes)) = (command.words.first().map_or("", String::as_str), files(command));
    let edits = command.words.iter().any(|word| word.starts_with("-i") || word.starts_with("--in"));
    let writes = writes.iter().any(|path| !is_device(path))
        || ["chmod", "rm", "wget"].contains(&name)
        || ["sed", "yq"].contains(&name) && edits
        || name == "curl" && command.words.iter().any(|word| word.starts_with('-') && word.contains('O'));
    let lists = ["ls", "helm"].contains(&name) || command.words.iter().any(|word| word.contains('*'));
    (writes || lists || reads.iter().any(|path| !is_device(path) && *path != "-"), writes)
}

/// A file that it did not make itself, or that it cannot make in a container.
fn foreign_file(script: &Script, has_files: bool) -> Option<String> {
    let mut made = BTreeSet::from(["-".to_owned(), ".".to_owned(), "/tmp".to_owned(), "$KUBECONFIG".to_owned()]);
    let mut outside = BTreeSet::new();
    let is_outside = |path: &str, outside: &BTreeSet<String>| {
        let start = path.split('/').next().unwrap_or_default();
        ["~", "$HOME"].contains(&start)
            || outside.contains(start)
            || path.starts_with('/') && !path.starts_with("/tmp/")
    };
    for command in &script.commands {
        for (name, value) in command.assignments.iter().chain(&command.words).filter_map(|word| assigned(word)) {
            made.extend((value == "$(mktemp)").then(|| format!("${name}")));
            // A value that the run gives may be any path.
            let is_unknown = value.starts_with("$EXPR_") || is_outside(value, &outside);
            outside.extend(is_unknown.then(|| format!("${name}")));
        }
        let (reads, writes) = files(command);
        let plain = |path: &str| path.trim_start_matches("./").trim_end_matches('/').to_owned();
        let is_cloned = |path: &str| has_files && !path.starts_with(['/', '~', '$']) && !path.contains("..");
        let unmade =
            reads.into_iter().find(|path| !is_device(path) && !made.contains(&plain(path)) && !is_cloned(path));
        let kept = writes.iter().copied().find(|path| !is_device(path) && is_outside(path, &outside));
        if let Some(path) = unmade.or(kept) {
            return Some(format!("it uses the file {}", shorten(path, 60)));
        }
        made.extend(writes.into_iter().map(plain));
    }
    None
}

/// The words that may name a file that it reads, and those that name one that it writes.
fn files(command: &Command) -> (Vec<&str>, Vec<&str>) {
    let words = Vec::from_iter(command.words.iter().map(String::as_str));
    let (name, arguments) = words.split_first().map_or(("", &[][..]), |(name, rest)| (*name, rest));
    let after = |flags: &[&str]| {
        let joined = arguments.iter().filter_map(|word| word.split_once('=').filter(|(flag, _)| flags.contains(flag)));
        let apart = arguments.windows(2).filter(|pair| flags.contains(&pair[0])).map(|pair| pair[1]);
        Vec::from_iter(apart.chain(joined.map(|(_, value)| value)))
    };
    let (mut reads, mut writes) = match name {
        "[" | "[[" | "test" => (after(&["-d", "-e", "-f", "-r", "-s", "-w", "-x", "-L"]), Vec::new()),
        "curl" | "wget" => {
            let sent = arguments.iter().filter_map(|word| word.strip_prefix('@').or(Some(word.split_once("=@")?.1)));
            let sent = sent.chain(arguments.iter().filter_map(|word| word.strip_prefix('@')));
            let flags = ["-T", "-K", "-E", "--upload-file", "--config", "--cacert", "--cert", "--key", "--unix-socket"];
            let saved = if name == "curl" { ["-o", "--output"] } else { ["-O", "--output-document"] };
            (sent.chain(after(&flags)).collect(), after(&saved))
        }
        "kubectl" | "helm" => {
            let named = after(&["-f", "-k", "--filename", "--values", "--kubeconfig", "--from-file", "--context"]);
            // A chart is in a folder, or in a repository that the delegate knew.
            let chart =
                arguments.iter().filter(|word| name == "helm" && ["install", "upgrade", "template"].contains(word));
            (named.into_iter().filter(|path| !path.starts_with("https://")).chain(chart.copied()).collect(), Vec::new())
        }
        "awk" if arguments.iter().any(|word| word.contains("system(") || word.contains("getline")) => {
            (arguments.to_vec(), Vec::new())
        }
        _ if MAKE_FILES.contains(&name) => (Vec::new(), operands(name, arguments)),
        _ => {
            let first = ON_FILES.iter().find(|(known, _)| *known == name).map_or(usize::MAX, |(_, first)| *first);
            let mut all = Vec::from_iter(operands(name, arguments).into_iter().skip(first));
            let target = all.pop_if(|_| ["cp", "mv"].contains(&name));
            let program = if ["awk", "grep", "jq", "sed"].contains(&name) { after(&["-f"]) } else { Vec::new() };
            ([all, program].concat(), Vec::from_iter(target))
        }
    };
    reads.extend(command.reads.iter().map(String::as_str));
    writes.extend(command.writes.iter().map(String::as_str));
    (reads, writes)
}

/// The arguments that are neither a flag nor a flag's value.
fn operands<'w>(name: &str, arguments: &[&'w str]) -> Vec<&'w str> {
    let values_of = |flag: &str| match (name, flag) {
        ("jq", "--arg" | "--argjson") => 2,
        ("awk", "-F" | "-v")
        | ("base64", "-w")
        | ("cut" | "paste", "-c" | "-d" | "-f")
        | ("grep" | "egrep", "-A" | "-B" | "-C" | "-m")
        | ("head" | "tail", "-c" | "-n")
        | ("sort", "-k" | "-t") => 1,
        _ => 0,
    };
    let (mut all, mut rest) = (Vec::new(), arguments.iter().copied());
    while let Some(word) = rest.next() {
        all.extend((!word.starts_with('-')).then_some(word));
        rest.by_ref().take(values_of(word)).for_each(drop);
    }
    all
}

fn own_host(script: &Script) -> Option<String> {
    let mut words = script.commands.iter().flat_map(|command| command.assignments.iter().chain(&command.words));
    let may_call = |name: &String| ON_NETWORK.contains(&&**name) || !is_own(name) && !is_known(name);
    let calls = script.commands.iter().any(|command| command.words.first().is_some_and(may_call));
    let is_local = |word: &String| {
        ["localhost", "127.0.0.1", "169.254.", "metadata.google"].iter().any(|host| word.contains(host))
    };
    (calls && words.any(is_local)).then(|| "it calls the delegate's own host".to_owned())
}

/// One that only Harness or the delegate's environment can have set. Only a program would depend on the latter.
fn foreign_variable(script: &Script, runs_programs: bool, is_given: &dyn Fn(&str) -> bool) -> Option<String> {
    let words = script.commands.iter().flat_map(|command| {
        let sets = command
            .words
            .first()
            .is_some_and(|name| ["for", "read", "readarray", "mapfile", "local", "declare"].contains(&&**name));
        let assignments = command.assignments.iter().chain(&command.words).filter_map(|word| Some(assigned(word)?.0));
        assignments.chain(command.words.iter().map(String::as_str).filter(move |_| sets))
    });
    let set = BTreeSet::from_iter(words.chain(SHELL_VARIABLES.split_whitespace()));
    let is_foreign = |name: &&String| {
        let is_of_harness = *name == "CI" || ["CI_", "DRONE", "HARNESS_"].iter().any(|start| name.starts_with(start));
        (is_of_harness || runs_programs && name.starts_with(|c: char| c.is_ascii_uppercase()))
            && !set.contains(name.as_str())
            && !is_given(name)
    };
    script.variables.iter().find(is_foreign).map(|name| format!("it reads the variable {}", shorten(name, 60)))
}
