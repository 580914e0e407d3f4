//! `plan`: solves a planning problem, and may learn from it.

use std::path::PathBuf;

use massive_memory::input::{self, Options};
use massive_memory::{Domain, Ending, Learned, Planned};
use serde::Serialize;

use crate::commands::Session;
use crate::output::Result;
use crate::report::{self, counted};

#[derive(clap::Args)]
pub struct Args {
    /// A PDDL domain, or a theory file that has actions
    domain: PathBuf,
    /// A PDDL problem or, for a theory, a JSON object with `state` and `goal`
    problem: PathBuf,
    /// Also learn from it, so that later problems take less search
    #[arg(long)]
    learn: bool,
    /// Plan and learn by this strategy, in place of the task's own
    #[arg(long, value_name = "NAME")]
    strategy: Option<String>,
    /// The files' encoding, if it is not UTF-8
    #[arg(long)]
    encoding: Option<String>,
}

#[derive(Serialize)]
struct Reply {
    #[serde(flatten)]
    planned: Planned,
    #[serde(skip_serializing_if = "Option::is_none")]
    learned: Option<Learned>,
}

impl Session {
    pub async fn plan(&self, Args { domain, problem, learn, strategy, encoding }: Args) -> Result {
        let (agent, output) = (self.using(strategy, false)?, &self.output);
        let options = Options { encoding, limits: self.global.limits(), ..Options::default() };
        let domain =
            if domain.extension().is_some_and(|own| own.eq_ignore_ascii_case("mma") || own == "pl")
            {
                Domain::theory(input::read_theory(&domain, &options)?)?
            } else {
                let (name, text) = input::read_text(&domain, &options)?;
                Domain::pddl(&name, &text)?
            };
        let (name, text) = input::read_text(&problem, &options)?;
        let planned =
            output.during("planning", agent.plan(&domain, domain.problem(&name, &text)?)).await?;
        if let Some(loaded) = &planned.loaded {
            self.announce(&loaded.created, &loaded.warnings);
            let replaced = loaded.theories.iter().filter(|own| own.replaced.is_some());
            output.notes("note", replaced.map(|own| format!("replaced the theory `{}`", own.name)));
        }
        output.notes("warning", &planned.warnings);
        output.notes("note", planned.remarks.iter().filter(|_| !output.json));
        // The episode is stored by now, so the plan is given whatever happens to the lesson.
        let learned = match learn {
            true => Some(output.during("learning", agent.practise(domain.task())).await),
            false => None,
        };
        let learned = learned.transpose().unwrap_or_else(|error| {
            output.notes("warning", [format!("nothing was learned: {error}")]);
            None
        });
        if let Some(learned) = learned.as_ref().filter(|_| !output.json) {
            let mut brief = learned.clone();
            brief.diff.clear();
            output.notes("note", [report::learned(&brief)]);
        }
        output.one(Reply { planned, learned }, |reply| worded(&reply.planned))
    }
}

/// The competitions' format: a step to a line, and comments after `;`.
fn worded(Planned { episode, plan, outcome, reason, expanded, .. }: &Planned) -> String {
    let steps: String = plan.iter().flatten().flat_map(|step| [step, "\n"]).collect();
    let reason = reason.as_deref().unwrap_or_default();
    let ending = match outcome {
        Ending::Plan => format!("cost = {} (unit cost)", plan.as_ref().map_or(0, Vec::len)),
        Ending::NoPlan => format!("no plan exists: {reason}"),
        Ending::GaveUp => format!("no plan was found: {reason}"),
    };
    let episode = episode.map(|id| format!(", in episode {id}")).unwrap_or_default();
    format!("{steps}; {ending}\n; expanded {}{episode}", counted(*expanded as usize, "state"))
}
