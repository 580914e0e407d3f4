//! The commands and their options.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{Parser, Subcommand};
use massive_memory::input::{DateOrder, Decimal, Format, is_prolog};
use massive_memory::{DEFAULT_EMBEDDER, Distance, Kind, Limits, MAX_NESTING};

use crate::output::Failure;

/// Agents that answer, remember, explain and improve with experience.
#[derive(Parser)]
#[command(
    name = "mma",
    version,
    after_help = "To start: mma run TASK cases.csv --answer COLUMN, and then mma why last"
)]
pub struct Args {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The memory: a SQLite file
    #[arg(long, global = true, env = "MMA_MEMORY", default_value = "mma.db", value_name = "PATH", value_parser = path)]
    pub memory: PathBuf,
    /// The agent within the memory
    #[arg(long, global = true, default_value = "default", value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub agent: String,
    /// The file that binds tools and sets retention, in place of mma.toml beside the memory
    #[arg(long, global = true, env = "MMA_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Write JSON Lines, and nothing else, to standard output
    #[arg(long, global = true)]
    pub json: bool,
    /// Log tasks, impasses and commits with their times
    #[arg(long, short, global = true)]
    pub verbose: bool,
    /// Withhold answers unless it can be promised that at most this share of them are wrong
    #[arg(long, global = true, value_name = "RATE", value_parser = rate)]
    pub max_error: Option<f64>,
    /// Solver steps for one problem or query
    #[arg(long, global = true, default_value_t = Limits::default().steps, value_name = "N")]
    max_steps: u64,
    /// Solver memory for one problem or query
    #[arg(long, global = true, default_value_t = (Limits::default().memory >> 20) as u32, value_name = "MIB", value_parser = clap::value_parser!(u32).range(1..16384))]
    max_memory: u32,
    /// How deep a problem or a term may nest
    #[arg(long, global = true, default_value_t = Limits::default().nesting as u32, value_name = "N", value_parser = clap::value_parser!(u32).range(8..=MAX_NESTING as i64))]
    max_nesting: u32,
    /// The size of one problem
    #[arg(long, global = true, default_value_t = (Limits::default().problem_bytes >> 20) as u32, value_name = "MIB", value_parser = clap::value_parser!(u32).range(1..=64))]
    max_problem_size: u32,
    /// The size of one agent's log
    #[arg(long, global = true, default_value = "64GiB", value_name = "SIZE", value_parser = massive_memory::input::size)]
    max_storage: u64,
}

impl Global {
    pub fn limits(&self) -> Limits {
        let bytes = |mebibytes: u32| (mebibytes as usize).saturating_mul(1 << 20);
        Limits {
            steps: self.max_steps,
            memory: bytes(self.max_memory),
            nesting: self.max_nesting as usize,
            problem_bytes: bytes(self.max_problem_size),
            storage: self.max_storage,
            ..Limits::default()
        }
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Live through solved cases in order: answer each, then hear the truth
    Run {
        #[command(flatten)]
        cases: Cases,
        /// Meet impasses with this strategy, in place of the task's own
        #[arg(long, value_name = "NAME")]
        strategy: Option<String>,
    },
    /// Store solved cases as precedents, all or none
    Teach {
        #[command(flatten)]
        cases: Cases,
        /// Only store the cases, and leave what has been learned as it is
        #[arg(long)]
        no_learn: bool,
    },
    #[command(flatten)]
    Learning(crate::learning::Command),
    /// Solve problems, and record their episodes
    Ask {
        #[command(flatten)]
        question: Question,
        /// Write the file's rows with their answers to this .csv, .tsv or .xlsx file. Without it or
        /// --json, the answers to a table go beside it, as in new.answered.csv
        #[arg(long, value_name = "PATH", conflicts_with = "problem", value_parser = table)]
        out: Option<PathBuf>,
        /// Replace the file that --out names, if there is one
        #[arg(long, requires = "out", conflicts_with = "problem")]
        overwrite: bool,
        /// Meet impasses with this strategy, in place of the task's own
        #[arg(long, value_name = "NAME")]
        strategy: Option<String>,
        /// Print the strategy's calls, the sizes of its sets and the goals that failed
        #[arg(long)]
        trace: bool,
    },
    /// Confirm or correct an episode's answer, or those in an answered table
    #[command(
        override_usage = "mma feedback [OPTIONS] <EPISODE> <ANSWER>\n       mma feedback [OPTIONS] --file <FILE>"
    )]
    Feedback(Hearing),
    /// Work through the problems that had no answer, and a sample of those that had
    Review(crate::review::Args),
    /// Show each task's precedents, accuracy, coverage, sources and confusions
    Status {
        /// Only this task
        task: Option<String>,
    },
    /// List a task's answers, or rename, merge, retire or restore one
    Answers(Answers),
    /// Show the rules used, the methods that failed, and the precedents
    Why {
        /// The episode's id, or `last`. `mma lessons` lists the learning episodes
        episode: String,
        /// Draw a learning episode's plan in this file, which is replaced if it is one of our pictures
        #[arg(long, value_name = "FILE.svg")]
        svg: Option<PathBuf>,
    },
    /// Find what would account for some observations, and choose among the explanations
    Explain(crate::explain::Args),
    /// Solve a planning problem, using what has been learned about its domain
    Plan(crate::plan::Args),
    /// Find the nearest precedents, recording nothing
    Recall {
        #[command(flatten)]
        question: Question,
        /// How many
        #[arg(short, default_value_t = 5, value_name = "N")]
        k: usize,
        /// overlap, which strategies use, or gower
        #[arg(long, default_value = "overlap")]
        distance: Distance,
    },
    /// Add or replace theories, as a new version
    Load {
        /// Theory files, each named after its file
        #[arg(required = true, value_name = "THEORY")]
        files: Vec<PathBuf>,
        /// Their encoding, if it is not UTF-8
        #[arg(long)]
        encoding: Option<String>,
        /// Load them into every agent of the memory
        #[arg(long)]
        all_agents: bool,
    },
    /// Take theories out of force, as a new version
    Unload {
        /// Their names
        #[arg(required = true, value_name = "THEORY")]
        names: Vec<String>,
    },
    /// Print a theory or a strategy, or all the clauses in force
    Show {
        /// Its name
        theory: Option<String>,
        #[command(flatten)]
        when: When,
    },
    /// Print every solution of a goal
    Query {
        /// For example: 'member(X, [1, 2])'
        goal: String,
        /// Stop after this many
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// List the strategies, or print the source of one
    Strategies {
        /// Its name
        name: Option<String>,
    },
    /// Compare strategies on solved cases, leaving the memory untouched
    Eval(Eval),
    #[command(flatten)]
    Again(crate::replay::Command),
    #[command(flatten)]
    History(crate::history::Command),
    /// Erase episodes for good, with all that derives from them
    Forget(crate::forget::Args),
    /// Drop old records, and keep what has been learned
    Expire(crate::expire::Args),
    #[command(flatten)]
    Transfer(crate::transfer::Command),
    #[command(flatten)]
    Keeping(crate::keeping::Command),
    /// Type commands and goals at a prompt
    Repl,
}

#[derive(clap::Args)]
pub struct Cases {
    /// The question that the cases answer
    pub task: String,
    /// A table (CSV, TSV, xlsx), JSON Lines, a JSON array, or pos/1 and neg/1 facts; `-` is standard input
    pub file: PathBuf,
    /// The column that holds the answers. Examples in a .pl, .f or .n file need none
    #[arg(long, value_name = "COLUMN")]
    pub answer: Option<String>,
    #[command(flatten)]
    pub reading: Reading,
}

impl Cases {
    pub fn answer(&self) -> Result<&str, Failure> {
        let missing = "say which column holds the answers, with --answer <COLUMN>";
        self.answer
            .as_deref()
            .or(is_prolog(&self.file).then_some("holds"))
            .ok_or(Failure::Usage(missing))
    }
}

#[derive(clap::Args)]
pub struct Answers {
    /// The task
    pub task: String,
    /// Give an answer another name
    #[arg(long, num_args = 2, value_names = ["OLD", "NEW"], action = clap::ArgAction::Set, group = "change")]
    pub rename: Vec<String>,
    /// Merge an answer into another that the task has
    #[arg(long, num_args = 2, value_names = ["OLD", "INTO"], action = clap::ArgAction::Set, group = "change")]
    pub merge: Vec<String>,
    /// Stop giving an answer
    #[arg(long, value_name = "ANSWER", group = "change")]
    pub retire: Option<String>,
    /// Undo the renaming, merging or retiring of an answer
    #[arg(long, value_name = "ANSWER", group = "change")]
    pub restore: Option<String>,
}

#[derive(clap::Args)]
pub struct Eval {
    /// A table (CSV, TSV, xlsx), JSON Lines or a JSON array; `-` is standard input
    pub file: PathBuf,
    /// The column that holds the answers
    #[arg(long, value_name = "COLUMN")]
    pub answer: String,
    /// A strategy to measure; repeat it to compare several
    #[arg(long, value_name = "NAME")]
    pub strategy: Vec<String>,
    /// Try this task's written methods first
    #[arg(long)]
    pub task: Option<String>,
    /// A theory or strategy file to use without loading it
    #[arg(long, value_name = "THEORY")]
    pub theory: Vec<PathBuf>,
    /// Cross-validate with this many folds
    #[arg(long, default_value_t = 5, value_name = "N", conflicts_with_all = ["test", "in_order"])]
    pub folds: usize,
    /// Decides which problems share a fold
    #[arg(long, default_value_t = 0, value_name = "N")]
    pub seed: u64,
    /// Teach all the cases, and ask those in this file
    #[arg(long, value_name = "FILE", conflicts_with = "in_order")]
    pub test: Option<PathBuf>,
    /// Ask each case and then teach it, in the file's order
    #[arg(long)]
    pub in_order: bool,
    /// Draw learning curves in this file, which is replaced if it is one of our pictures
    #[arg(long, value_name = "FILE.svg")]
    pub curves: Option<PathBuf>,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(clap::Args)]
pub struct Hearing {
    /// The episode's id, or `last`
    #[arg(required_unless_present = "file")]
    pub episode: Option<String>,
    /// The right answer: JSON, or else plain text
    #[arg(required_unless_present = "file", allow_negative_numbers = true)]
    pub answer: Option<String>,
    /// The episode was checked whatever its answer, so it counts towards accuracy
    #[arg(long)]
    pub audit: bool,
    /// A table that `ask --file` wrote: record the answers that were changed in it
    #[arg(long, conflicts_with_all = ["episode", "audit"])]
    pub file: Option<PathBuf>,
    /// Every row was checked: confirm the unchanged answers too, and count all towards accuracy
    #[arg(long, requires = "file", conflicts_with = "episode")]
    pub confirm_unchanged: bool,
    #[command(flatten)]
    pub dialect: Dialect,
}

#[derive(clap::Args)]
pub struct Question {
    /// The question to answer
    pub task: String,
    /// A JSON object, or FIELD=VALUE pairs
    #[arg(required_unless_present = "file", conflicts_with = "file")]
    pub problem: Vec<String>,
    /// Problems in a table (CSV, TSV, xlsx), JSON Lines or a JSON array; `-` is standard input
    #[arg(long)]
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub when: When,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct When {
    /// As the agent was at an episode, a version, a date or a time
    #[arg(long, value_name = "MOMENT")]
    pub as_of: Option<String>,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Reading {
    /// Read a field as category, number, date, text, vector or identifier
    #[arg(long, value_name = "FIELD=KIND", value_parser = kind, help_heading = "Reading")]
    pub kind: Vec<(String, Kind)>,
    /// Also compare texts by meaning, with a sentence model: a folder, or a name to download from the hub
    #[arg(long, value_name = "MODEL", num_args = 0..=1, default_missing_value = DEFAULT_EMBEDDER, help_heading = "Reading")]
    pub embed: Option<String>,
    /// Accept a table that lacks columns which the task relies on
    #[arg(long, help_heading = "Reading")]
    pub allow_missing: bool,
    #[command(flatten)]
    pub dialect: Dialect,
}

/// How a file is written.
#[derive(clap::Args)]
#[group(skip)]
pub struct Dialect {
    /// The file's encoding, if it is not UTF-8 and has no byte order mark
    #[arg(long, help_heading = "Reading")]
    pub encoding: Option<String>,
    /// The character between cells, or `tab`
    #[arg(long, value_name = "CHAR", value_parser = separator, help_heading = "Reading")]
    pub separator: Option<u8>,
    /// point or comma, where a number such as 1,234 could have either
    #[arg(long, value_name = "MARK", help_heading = "Reading")]
    pub decimal: Option<Decimal>,
    /// day-first or month-first, where a date such as 01/02/2024 could be either
    #[arg(long, value_name = "ORDER", help_heading = "Reading")]
    pub dates: Option<DateOrder>,
    /// The workbook's sheet
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    pub sheet: Option<String>,
    /// The line that names the columns
    #[arg(long, value_name = "N", help_heading = "Reading")]
    pub header_line: Option<u32>,
}

fn path(text: &str) -> Result<PathBuf, &'static str> {
    if text.is_empty() || text.contains("://") {
        Err("a memory is the path of a file")
    } else {
        Ok(text.into())
    }
}

fn table(text: &str) -> Result<PathBuf, &'static str> {
    Format::of(text).map(|_| text.into()).ok_or("its name must end in .csv, .tsv or .xlsx")
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let rate = number.parse::<f64>().ok().map(|number| number / whole);
    rate.filter(|rate| *rate > 0.0 && *rate < 1.0)
        .ok_or("it is between 0 and 1, such as 0.05 or 5%")
}

fn kind(text: &str) -> Result<(String, Kind), String> {
    let (field, kind) = text.rsplit_once('=').ok_or("write it as FIELD=KIND")?;
    Ok((field.into(), kind.parse()?))
}

fn separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [one] if !b"\"\r\n".contains(one) => Ok(*one),
        _ => Err("it is one ASCII character, or `tab`"),
    }
}
