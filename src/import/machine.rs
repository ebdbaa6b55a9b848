//! What a script asks of its machine, whichever image it runs in.

use super::commands::{Command, Script, assigned};

const AS_ROOT: &str = "apk apt apt-get buildah chown dnf docker docker-compose dpkg microdnf mount podman rpm service \
    su sudo systemctl useradd yum zypper";
/// They tell about the machine, and every image has them.
const DESCRIBE: [&str; 7] = ["env", "hostname", "id", "nproc", "printenv", "uname", "whoami"];
const PRINT: [&str; 6] = ["date", "echo", "printf", "pwd", "set", "sleep"];

fn name(command: &Command) -> &str {
    command.words.first().map_or("", String::as_str)
}

fn has(command: &Command, words: &[&str]) -> bool {
    command.words.iter().any(|word| words.contains(&word.as_str()))
}

/// A command that a Job's user may not run.
pub fn needs_root(script: &Script) -> Option<String> {
    let installs = |command: &Command| {
        has(command, &["pip", "pip3", "gem"]) && has(command, &["install"])
            || has(command, &["npm", "pnpm", "yarn"]) && has(command, &["-g", "--global", "global"])
    };
    let needs_it = |command: &&Command| AS_ROOT.split_whitespace().any(|own| own == name(command)) || installs(command);
    script.commands.iter().find(needs_it).map(|command| format!("it runs {}, which may need root", name(command)))
}

/// What only Harness has put on the machine. Any program may get it as an argument, so the whole text counts.
pub fn of_harness(text: &str) -> Option<String> {
    let is_name = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let is_root = |(at, path): (usize, &str)| {
        !text[..at].ends_with(|c| is_name(c) || "/}".contains(c)) && !text[at + path.len()..].starts_with(is_name)
    };
    text.match_indices("/harness").any(is_root).then(|| "it uses the folder /harness".to_owned())
}

/// Whether it reads a repository's history, which a script's `files` lack.
pub fn reads_history(script: &Script) -> bool {
    let is_inside = |word: &String| word.split('/').any(|part| part == ".git");
    script
        .commands
        .iter()
        .any(|command| name(command) == "git" || command.words.iter().chain(&command.reads).any(is_inside))
}

/// Whether all that it does is to write to the log, so that another machine's answers change nothing.
pub fn only_describes(script: &Script) -> bool {
    script.commands.iter().all(|command| {
        let takes_its_words = match name(command) {
            "id" | "uname" => command.words[1..].iter().all(|word| word.starts_with('-')),
            "printf" => !has(command, &["-v"]),
            name => PRINT.contains(&name) || DESCRIBE.contains(&name) && command.words.len() == 1,
        };
        takes_its_words && command.assignments.is_empty() && command.writes.is_empty()
    })
}

/// Whether the command does the same in any cluster: a call of AWS's public API, with keys that the step has.
pub fn works_anywhere(command: &Command, script: &Script, is_given: &dyn Fn(&str) -> bool) -> bool {
    let words = || script.commands.iter().flat_map(|command| command.assignments.iter().chain(&command.words));
    let is_set =
        |wanted: &str| is_given(wanted) || words().filter_map(|word| assigned(word)).any(|(name, _)| name == wanted);
    let is_local = |word: &String| {
        word.starts_with(['/', '~'])
            || ["--endpoint-url", "--profile", "file://", "fileb://"].iter().any(|part| word.contains(part))
    };
    // No machine has a program of such a name.
    name(command).starts_with('-')
        || name(command) == "aws"
            && ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].into_iter().all(is_set)
            && !is_set("AWS_ENDPOINT_URL")
            && !command.words.iter().any(is_local)
}
