//! The state-space planner, for a problem that is written `planning(Actions, State, Goals)`.

use std::sync::Arc;

use super::{Call, Replied};
use crate::memory::Move;
use crate::plan::states::{
    Allowance, Carried, Ending, Ground, Meter, Method, Searched, Spent, Taken, Unground, Use,
};
use crate::reflect::sentence;
use crate::solve::Fault;
use crate::term::Term;

/// So much of a search's work is charged as one step. The default budget then gives it some seconds.
const WORK_PER_STEP: u64 = 64;
/// A learner goes round so many problems, whose groundings are kept while they are small.
const KEPT: usize = 32;
const KEPT_BYTES: usize = 128 << 20;

/// A problem that has been grounded, and the memory that this takes.
pub struct Grounded {
    problem: Term,
    ground: Ground,
    bytes: usize,
}

impl Call<'_> {
    /// Grounding, the search by advice and the one without it each get this. It is a share of the whole budget,
    /// and not of what is left, so that reading advice takes nothing from the search that needs none.
    fn allowance(&self) -> Allowance {
        let work = (self.world.budget.steps / 10 * 3).saturating_mul(WORK_PER_STEP);
        Allowance { work, bytes: self.world.budget.memory }
    }

    /// The work that the caller could pay for twice.
    fn affordable(&self) -> u64 {
        (self.left.saturating_sub(self.steps as u64) / 20 * 9).saturating_mul(WORK_PER_STEP)
    }

    fn ground(
        &mut self,
        problem: &Term,
        allowed: Allowance,
    ) -> Result<Result<Arc<Grounded>, Spent>, Fault> {
        let problem = problem.compacted();
        let Some(("planning", [Term::List(actions), Term::List(state), Term::List(goals)])) =
            problem.as_goal()
        else {
            return Err(Fault::mismatch(
                "planning(Actions, State, Goals), of three lists",
                &problem,
            ));
        };
        self.steps += state.len();
        if let Some(known) = self.workspace.grounded.iter().find(|own| own.problem == problem) {
            return Ok(Ok(known.clone()));
        }
        let mut meter = Meter::new(allowed);
        let ground = Ground::new(actions, state, goals, &mut meter);
        self.steps += (meter.work / WORK_PER_STEP) as usize;
        let ground = match ground {
            Ok(ground) => ground,
            Err(Unground::Spent(spent)) => return Ok(Err(spent)),
            Err(Unground::Malformed(why)) => return Err(Fault::Invalid(why)),
        };
        let kept = &mut self.workspace.grounded;
        while kept.len() >= KEPT || kept.iter().map(|own| own.bytes).sum::<usize>() > KEPT_BYTES {
            kept.remove(0);
        }
        Ok(Ok(kept.push_mut(Grounded { problem, ground, bytes: meter.bytes }.into()).clone()))
    }

    /// What the episode that is being replayed was allowed, if it gave up.
    fn allowed_then(&self) -> Option<Allowance> {
        let (impasse, episode) =
            self.impasse.and_then(|own| Some((own, own.script.as_deref()?)))?;
        let mut searches = impasse.recorded(episode)?.resolution()?.searches();
        let [Term::Int(work), Term::Int(bytes)] =
            searches.find_map(|own| own.get("allowed"))?.items()
        else {
            return None;
        };
        Some(Allowance { work: *work as u64, bytes: *bytes as usize })
    }
}

/// `search(Planning, Options, Result)`.
pub fn search(call: &mut Call, args: &[Term]) -> Replied {
    let Term::List(options) = &args[1] else {
        return Err(Fault::mismatch("a list of options", &args[1]).into());
    };
    let (mut allowed, mut advice) = (call.allowance(), &[][..]);
    let (mut budget, mut is_traced, mut is_whole) = (u64::MAX, false, false);
    for option in options.iter() {
        match option.as_goal() {
            Some(("budget", [Term::Int(work @ 0..)])) => budget = *work as u64,
            Some(("trace", [])) => is_traced = true,
            Some(("whole", [])) => is_whole = true,
            Some(("advice", [Term::List(items)])) => advice = items,
            _ => return Err(Fault::mismatch("an option of search/3", option).into()),
        }
    }
    if let Some(then) = call.allowed_then().filter(|_| is_whole) {
        allowed =
            Allowance { work: allowed.work.min(then.work), bytes: allowed.bytes.min(then.bytes) };
    }
    let grounded = call.ground(&args[0], allowed)?;
    let found = match &grounded {
        Ok(own) => {
            let left = Allowance {
                work: allowed.work.min(budget).min(call.affordable()),
                bytes: allowed.bytes.saturating_sub(own.bytes),
            };
            let search = if is_traced { Ground::trace } else { Ground::search };
            search(&own.ground, advice, left).map_err(Fault::Invalid)?
        }
        Err(spent) => Searched::unbegun(*spent, advice.len()),
    };
    call.steps += (found.work / WORK_PER_STEP) as usize;
    if call.impasse.is_some() {
        call.workspace.note(Move::Searched(record(&found, advice, allowed, is_whole)));
    }
    if let (Ending::Hopeless(_) | Ending::Exhausted, Ok(own), true) =
        (&found.ending, &grounded, is_whole)
        && let Some(fact) = own.ground.unmentioned()
    {
        call.workspace
            .note(Move::Remarked(format!("no action mentions a fact such as {fact}").into()));
    }
    let plan = match &found.ending {
        Ending::Plan(steps) => steps.iter().map(|(action, _)| action.clone()).collect(),
        _ => Term::Null,
    };
    let used = |own: &Use| Term::apply("use", [own.tried, own.applied, own.cost].map(count));
    let own = [
        ("plan", plan),
        ("uses", found.uses.iter().map(used).collect()),
        ("trace", found.trace.iter().cloned().collect()),
    ];
    Ok(Term::object(figures(&found).into_iter().chain(own)).into())
}

fn count(count: u64) -> Term {
    Term::Int(count as i64)
}

fn figures(found: &Searched) -> [(&'static str, Term); 6] {
    let outcome = match found.ending {
        Ending::Plan(_) => "plan",
        Ending::Hopeless(_) | Ending::Exhausted => "no_plan",
        Ending::Spent(_) | Ending::Stuck => "gave_up",
    };
    let method = match found.method {
        Method::Heuristic => "heuristic",
        Method::Advised => "advised",
        Method::MeansEnds => "means_ends",
    };
    [
        ("outcome", outcome.into()),
        ("method", method.into()),
        ("work", count(found.work)),
        ("expanded", count(found.expanded)),
        ("nodes", count(found.nodes)),
        ("levels", found.lengths.iter().map(|own| count(*own as u64)).collect()),
    ]
}

/// What an episode keeps of a search.
fn record(found: &Searched, advice: &[Term], allowed: Allowance, is_whole: bool) -> Term {
    let text = |term: &Term| Term::from(sentence(&Term::from_iter([term.compacted()])).as_str());
    let step = |(action, purpose): &(Term, Option<Term>)| {
        Term::object([
            ("action", text(action)),
            ("purpose", purpose.as_ref().map(text).unwrap_or_default()),
        ])
    };
    let (steps, reason) = match &found.ending {
        Ending::Plan(steps) => (steps.iter().map(step).collect(), None),
        Ending::Hopeless(goal) => {
            (Vec::new(), Some(format!("no steps could ever make {goal} hold")))
        }
        Ending::Exhausted => {
            (Vec::new(), Some("every state that could lead to the goals has been searched".into()))
        }
        Ending::Spent(Spent::Work) => {
            (Vec::new(), Some("the budget ran out; --max-steps raises it".into()))
        }
        Ending::Spent(Spent::Memory) => {
            (Vec::new(), Some("the memory budget ran out; --max-memory raises it".into()))
        }
        Ending::Stuck => (Vec::new(), Some("means-ends search ran out of alternatives".into())),
    };
    let applied = advice
        .iter()
        .zip(&found.uses)
        .filter(|(_, own)| own.applied > 0 && found.method != Method::Heuristic);
    let allowed = (is_whole && matches!(found.ending, Ending::Spent(_)))
        .then(|| [allowed.work, allowed.bytes as u64].map(count).into_iter().collect::<Term>());
    let own = [
        ("steps", steps.into_iter().collect()),
        ("reason", reason.as_deref().map(Term::from).unwrap_or_default()),
        ("advice", applied.map(|(item, _)| text(item)).collect()),
        ("is_whole", is_whole.into()),
        ("allowed", allowed.unwrap_or_default()),
    ];
    Term::object(figures(found).into_iter().chain(own))
}

/// `carry_out(Planning, Plan, Result)`.
pub fn carry_out(call: &mut Call, args: &[Term]) -> Replied {
    let Term::List(plan) = &args[1] else {
        return Err(Fault::mismatch("a list of actions", &args[1]).into());
    };
    let grounded = call
        .ground(&args[0], call.allowance())?
        .map_err(|_| Fault::Steps(call.world.budget.steps))?;
    let Carried { steps, state, unmet } = grounded.ground.carry_out(plan);
    call.steps += 20 * steps.len();
    let stuck = (steps.len() < plan.len()).then(|| count(steps.len() as u64 + 1));
    let did = |Taken { action, needs, changes }| Term::apply("did", [action, needs, changes]);
    let fields = [
        ("steps", steps.into_iter().map(did).collect()),
        ("stuck", stuck.unwrap_or_default()),
        ("state", state),
        ("unmet", unmet.into_iter().collect()),
    ];
    Ok(Term::object(fields).into())
}
