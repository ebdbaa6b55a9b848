//! The command line.

mod act;
mod applications;
mod daemon;
mod dashboard;
mod delegate;
mod draft;
mod drift;
mod files;
mod follow;
mod history;
mod import;
mod init;
mod launch;
mod lint;
mod log_feed;
mod logs;
mod operator;
mod outcome;
mod output;
mod plan;
mod project;
mod promote;
mod question;
mod records;
#[cfg(test)]
mod reference;
mod render;
mod rollback;
mod run_list;
mod runs;
mod schema;
mod session;
mod status;
mod templates;
mod ui;
mod view;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::connectors::{post_renderer, program, proxy_command};
use outcome::{Outcome, Stop, own_name};
use session::Globals;

const EXAMPLES: &str = "Examples:
  reins init k8s/ > reins.yaml    Start from a folder of manifests
  reins plan -f reins.yaml        See what a run would do
  reins -n shop run web -i tag=2  Start a run, and follow it
  reins -n shop approve web-x7k2p";

/// Continuous delivery as Kubernetes resources.
#[derive(Parser)]
#[command(name = "reins", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

#[derive(Subcommand)]
enum Command {
    Run(runs::Run),
    Watch(runs::Watch),
    Get(runs::Get),
    Logs(logs::Options),
    Status(status::Options),
    History(history::Options),
    Promote(promote::Options),
    Templates(templates::Options),
    Ui(ui::Options),
    Plan(plan::Options),
    Render(render::Render),
    Diff(render::Diff),
    Lint(lint::Options),
    Schema(schema::Options),
    Init(init::Options),
    Import(import::Options),
    #[command(flatten)]
    Act(act::Command),
    /// Print the completion script for a shell
    #[command(after_help = "Examples:\n  source <(reins completion bash)")]
    Completion {
        /// The shell
        shell: clap_complete::Shell,
    },
    Operator(operator::Options),
    Dashboard(dashboard::Options),
    Delegate(delegate::Options),
}

/// The API server is the limit long before more would help, and each thread's allocator keeps memory.
const MOST_THREADS: usize = 4;
/// As much as a main thread has. Expressions and templates nest as deep as their limits allow.
const STACK_BYTES: usize = 8 << 20;

impl Command {
    async fn run(self, globals: Globals) -> Outcome {
        let lists_runs = matches!(self, Self::Get(runs::Get { run: None, .. }));
        let lists = lists_runs
            || matches!(self, Self::Status(_) | Self::History(_) | Self::Templates(_) | Self::Lint(_) | Self::Ui(_));
        if globals.all_namespaces && !lists && !matches!(self, Self::Operator(_) | Self::Dashboard(_)) {
            let message = "this command works in one namespace; use -n in place of -A";
            Cli::command().bin_name(own_name()).error(clap::error::ErrorKind::ArgumentConflict, message).exit();
        }
        match self {
            Self::Run(options) => options.run(&globals).await,
            Self::Watch(options) => options.run(&globals).await,
            Self::Get(options) => options.run(&globals).await,
            Self::Logs(options) => options.run(&globals).await,
            Self::Status(options) => options.run(&globals).await,
            Self::History(options) => options.run(&globals).await,
            Self::Promote(options) => options.run(&globals).await,
            Self::Templates(options) => options.run(&globals).await,
            Self::Ui(options) => options.run(&globals).await,
            Self::Plan(options) => options.run(&globals).await,
            Self::Render(options) => options.run(&globals).await,
            Self::Diff(options) => options.run(&globals).await,
            Self::Lint(options) => options.run(&globals).await,
            Self::Schema(options) => Ok(options.run()),
            Self::Init(options) => options.run(&globals).await,
            Self::Import(options) => Ok(options.run(&globals)),
            Self::Act(command) => command.run(&globals).await,
            Self::Operator(options) => options.run(&globals).await,
            Self::Dashboard(options) => options.run(&globals).await,
            Self::Delegate(options) => options.run(&globals).await,
            Self::Completion { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "reins", &mut script);
                output::print(&String::from_utf8_lossy(&script));
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}

pub fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    let first = arguments.next().unwrap_or_default();
    if first == program::CONFINE
        && let Some(name) = arguments.next()
    {
        eprintln!("reins: {}", program::confine(name, arguments));
        return ExitCode::FAILURE;
    }
    if first == post_renderer::COMMAND {
        let outcome = post_renderer::run().inspect_err(|error| eprintln!("reins: {error}"));
        return if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    if first == proxy_command::COMMAND {
        let outcome = proxy_command::run().inspect_err(|error| eprintln!("reins: {error}"));
        return if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    let matches = Cli::command().bin_name(own_name()).get_matches();
    let Cli { command, globals } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    if matches!(command, Command::Operator(_)) {
        daemon::use_one_heap();
    }
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime.worker_threads(std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS));
    runtime.thread_stack_size(STACK_BYTES);
    let outcome = runtime.enable_all().build().map(|runtime| {
        let outcome = runtime.block_on(Box::pin(command.run(globals)));
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| Err(Stop(error.to_string()))).unwrap_or_else(|Stop(message)| {
        output::note(&format!("reins: {message}"));
        ExitCode::FAILURE
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_has_a_summary_and_examples_that_parse() {
        let cli = Cli::command();
        cli.clone().debug_assert();
        for command in cli.get_subcommands() {
            assert!(command.get_about().is_some(), "{command}");
            let examples = command.get_after_help().unwrap_or_else(|| panic!("{command} has no example")).to_string();
            for example in examples.lines().filter(|line| line.starts_with("  reins ")) {
                let words = example.trim().split("  ").next().unwrap().split(['|', '>']).next().unwrap();
                let words = words.split('"').enumerate().flat_map(|(at, part)| {
                    if at % 2 == 0 { Vec::from_iter(part.split_whitespace()) } else { vec![part] }
                });
                assert!(Cli::try_parse_from(words).is_ok(), "{example}");
            }
        }
    }
}
