//! Binds the tools that flags and `mma.toml` name.

use clap::{Arg, ArgAction, ArgMatches};
use massive_memory::Tool;
use massive_memory::input::Config;

use crate::args::Global;
use crate::output::Result;

/// Adds `--tool` before and after each command. As a global option, those after would hide those before.
pub fn with_flag(program: clap::Command) -> clap::Command {
    let flag = Arg::new("tool")
        .long("tool")
        .value_name("NAME=COMMAND")
        .help("Bind a tool: a program that reads a line of JSON for each call, and writes one back")
        .help_heading("Global options")
        .action(ArgAction::Append)
        .value_parser(tool);
    program.arg(&flag).mut_subcommands(|command| command.arg(&flag))
}

fn tool(text: &str) -> std::result::Result<(String, Tool), String> {
    match text.split_once('=') {
        Some((_, url)) if url.starts_with("http://") || url.starts_with("https://") => {
            Err("a URL is bound in mma.toml, as `url`".into())
        }
        Some((name, command)) if !name.is_empty() => {
            Ok((name.into(), Tool::command(command).map_err(|error| error.to_string())?))
        }
        _ => Err("write it as NAME=COMMAND".into()),
    }
}

/// The file is sought beside the memory, so that a retention never meets a memory that it was not meant for.
pub fn config(global: &Global, matches: &ArgMatches) -> Result<Config> {
    let beside = || Some(global.memory.with_file_name("mma.toml")).filter(|path| path.exists());
    let mut config =
        global.config.clone().or_else(beside).map(Config::read).transpose()?.unwrap_or_default();
    let levels = [matches].into_iter().chain(matches.subcommand().map(|(_, own)| own));
    config.tools.extend(
        levels.flat_map(|level| level.get_many::<(String, Tool)>("tool")).flatten().cloned(),
    );
    Ok(config)
}
