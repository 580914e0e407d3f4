//! The predicates through which theories and strategies reach episodes and the self-model.
//!
//! The last argument of each is its result. A set of episodes is a handle, `'$set'(N)`.

mod abduction;
mod answers;
mod cases;
mod construct;
mod criteria;
mod episodes;
mod estimate;
mod expert;
mod model;
mod network;
mod planning;
mod preferences;
mod relations;
mod retrieve;
mod searching;
mod sets;
mod specialise;
mod texts;
mod track_records;
mod trial;
mod workspace;

use std::sync::LazyLock;

pub use retrieve::Search;
pub use sets::Pool;
pub(super) use workspace::{Drawn, Workspace};

use super::attempt::plan;
use super::frame::{Frame, Role};
use super::knowledge::method_term;
use super::revision::sentence;
use super::{Halt, Impasse, World};
use crate::recall::{Schema, values};
use crate::solve::{Fault, Host};
use crate::term::{MAX_NESTING, Term, Text};
use crate::theory::{Predicate, Theory, suggest};

/// What any call costs, in steps, before the episodes that it reads.
const STEPS_PER_CALL: usize = 200;

/// Why code that a host has added could not do its work.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A predicate for strategies, written in Rust. [`Agent::with_primitive`](crate::Agent::with_primitive) names it.
///
/// It runs on the compute pool, so it may take long but should not wait. For episodes to repeat
/// themselves, its result must depend on its arguments alone.
pub trait Primitive: Send + Sync + 'static {
    /// Gives the predicate's last argument from the others, or nothing if it fails. A set arrives as
    /// the list of its episodes, and is cited if the result becomes the strategy's answer.
    ///
    /// # Errors
    /// An error ends the call to the agent, with a message that names the strategy and the clause.
    fn call(&self, args: &[Term]) -> Result<Option<Term>, Failure>;
}

/// One call of a primitive, and what it has cost.
pub(super) struct Call<'a> {
    world: &'a World,
    workspace: &'a mut Workspace,
    /// The task that is being asked or learned, if any.
    subject: &'a Text,
    impasse: Option<&'a Impasse>,
    by_strategy: bool,
    /// The steps that its caller had left.
    pub left: u64,
    pub steps: usize,
    pub bytes: usize,
}

/// What a primitive gives back.
pub(super) enum Reply {
    /// Its result, or nothing if it fails.
    Now(Option<Term>),
    /// It needs the answer of a task to a problem,
    Task(Text, Term),
    /// or of a method,
    Method(Term, Term),
    /// or of a tool,
    Tool(Box<Frame>),
    /// or of several tasks and tools at once,
    Together(Vec<Frame>),
    /// or of a strategy or some clauses to the impasse.
    Strategy(Term),
    Trial(Term),
    /// It needs what another strategy learns.
    Lesson(Term),
    /// These clauses are to be learned.
    Submit(Term),
}

type Replied = Result<Reply, Halt>;
type Function = fn(&mut Call, &[Term]) -> Replied;

const PRIMITIVES: [(&str, usize, Function); 61] = [
    ("retrieve", 3, retrieve::retrieve),
    ("order", 3, preferences::order),
    ("size", 2, |call, args| Ok(Term::Int(call.set(&args[0])?.len() as i64).into())),
    ("description", 2, |call, args| Ok(Term::from_iter(call.set(&args[0])?.criteria).into())),
    ("$episode", 3, episodes::episode),
    ("answer_kind", 2, answers::answer_kind),
    ("vote", 2, answers::vote),
    ("average", 2, answers::average),
    ("known", 3, answers::known),
    ("$cite", 3, answers::cite),
    ("discriminant", 3, construct::discriminant),
    ("determination", 2, construct::determination),
    ("construct", 3, construct::construct),
    ("fit", 3, estimate::fit),
    ("$fitted", 2, estimate::fitted),
    ("estimate", 2, estimate::estimate),
    ("learned_rule", 3, estimate::learned_rule),
    ("correction", 2, estimate::correction),
    ("$members", 4, estimate::members_at),
    ("answer_by", 3, |call, args| {
        Ok(call.at_impasse(&args[1]).map(|()| Reply::Trial(args[0].clone()))?)
    }),
    ("$submit", 2, submit),
    ("strategy", 3, strategy),
    ("infer", 3, |call, args| Ok(Reply::Task(call.task(&args[0])?, args[1].clone()))),
    ("by_method", 3, |_, args| Ok(Reply::Method(args[0].clone(), args[1].clone()))),
    ("tool", 3, |_, args| Ok(Reply::Tool(tool(&args[0], &args[1])?.into()))),
    ("$together", 2, together),
    ("track_records", 2, track_records::track_records),
    ("$methods", 3, methods),
    ("$field_at", 3, field_at),
    ("$objects", 3, model::objects),
    ("current_rules", 2, cases::current_rules),
    ("callers", 2, cases::callers),
    ("$assume", 3, cases::assume),
    ("$assumed", 1, cases::assumed),
    ("steps_left", 1, |call, _| Ok(Term::Int(call.left.min(i64::MAX as u64) as i64).into())),
    ("consult", 2, expert::consult),
    ("facts_about", 4, relations::facts_about),
    ("$learn_by", 2, |call, args| Ok(call.in_lesson().map(|()| Reply::Lesson(args[0].clone()))?)),
    ("$decline", 2, |_, args| Err(Fault::Declined(sentence(&args[0])).into())),
    ("$solutions", 4, cases::solutions),
    ("$stated", 2, cases::stated),
    ("satisfying", 4, cases::satisfying),
    ("results", 4, cases::results),
    ("effort", 4, cases::effort),
    ("without", 3, cases::without),
    ("sample", 3, cases::sample),
    ("$specialise", 6, specialise::specialise),
    ("features", 2, specialise::features),
    ("backpropagate", 4, network::backpropagate),
    ("propagate", 3, network::propagate),
    ("plan", 4, planning::plan),
    ("definition", 2, planning::definition),
    ("$notes", 1, planning::notes),
    ("facts", 2, abduction::facts),
    ("with_facts", 2, abduction::with_facts),
    ("abduce", 4, abduction::abduce),
    ("search", 3, searching::search),
    ("carry_out", 3, searching::carry_out),
    ("read_terms", 2, texts::read_terms),
    ("write_terms", 2, texts::write_terms),
    ("$remark", 2, texts::remark),
];

/// What every program can call besides the library.
pub fn host() -> &'static Host {
    static HOST: LazyLock<Host> = LazyLock::new(|| {
        let library = Theory::read("library.mma", include_str!("library.mma"), MAX_NESTING);
        Host {
            primitives: PRIMITIVES
                .iter()
                .map(|(name, arity, _)| Predicate::new(name, *arity))
                .collect(),
            clauses: library.expect("the library reads").clauses().to_vec(),
        }
    });
    &HOST
}

pub(super) fn numbered(number: usize) -> (&'static str, Function) {
    (PRIMITIVES[number].0, PRIMITIVES[number].2)
}

/// A term as a task reads its problems: with records for `{...}`, and each value spelled by its kind.
pub(super) fn problem(task: &str, written: &Term, world: &World) -> Result<Term, Fault> {
    if !written.is_ground() {
        return Err(Fault::Unbound("a task's problem"));
    }
    let mut problem = object(written)?;
    match world.schema(task).and_then(|schema| schema.conform("", &mut problem)) {
        Some((path, kind, value)) => Err(Fault::Invalid(format!(
            "task {task} reads `{path}` as a {kind}, and {value} is not one"
        ))),
        None => Ok(problem),
    }
}

fn object(written: &Term) -> Result<Term, Fault> {
    written
        .with_objects()
        .map_err(|stray| Fault::mismatch("an object such as {age: 40, job: cook}", &stray))
}

impl From<Term> for Reply {
    fn from(result: Term) -> Reply {
        Reply::Now(Some(result))
    }
}

impl<'a> Call<'a> {
    pub fn new(
        world: &'a World,
        workspace: &'a mut Workspace,
        subject: &'a Text,
        impasse: Option<&'a Impasse>,
        by_strategy: bool,
    ) -> Call<'a> {
        Call {
            world,
            workspace,
            subject,
            impasse,
            by_strategy,
            left: 0,
            steps: STEPS_PER_CALL,
            bytes: 0,
        }
    }

    fn task(&self, name: &Term) -> Result<Text, Fault> {
        let (World { knowledge, schemas, .. }, Term::Text(task)) = (self.world, name) else {
            return Err(Fault::mismatch("a task's name", name));
        };
        if self.impasse.is_some_and(|impasse| impasse.task == task)
            || knowledge.has_task(task)
            || self.world.schema(task).is_some()
        {
            return Ok(task.clone());
        }
        let known = knowledge.tasks().chain(schemas.keys().map(Text::as_str));
        Err(Fault::Invalid(format!("there is no task named `{task}`{}", suggest(task, known))))
    }

    fn in_lesson(&self) -> Result<(), Fault> {
        if self.impasse.is_some() || !self.by_strategy {
            return Err(Fault::Invalid("only a strategy that is learning can call this".into()));
        }
        Ok(())
    }

    /// Checks that an argument is the impasse that is being met.
    fn at_impasse(&self, given: &Term) -> Result<(), Fault> {
        match self.impasse {
            Some(impasse)
                if given.get("task").is_some_and(|task| *task == impasse.task.as_str()) =>
            {
                Ok(())
            }
            _ => Err(Fault::mismatch("the impasse that `resolve` was given", given)),
        }
    }
}

pub(super) fn call_bound(
    call: &mut Call,
    name: &Predicate,
    primitive: &dyn Primitive,
    args: &[Term],
) -> Result<Option<Term>, Fault> {
    let sets: Vec<_> = args.iter().map(|arg| call.workspace.set(arg).cloned()).collect();
    let listed = args.iter().zip(&sets).map(|(arg, set)| match set {
        Some(set) => (0..set.len()).map(|member| episodes::record(call, set, member)).collect(),
        None => arg.clone(),
    });
    let result = primitive
        .call(&listed.collect::<Vec<_>>())
        .map_err(|error| Fault::Invalid(format!("{name} failed: {error}")))?;
    if let Some((set, answer)) = sets.iter().flatten().next().zip(result.as_ref()) {
        call.draw(answer, set, set.len());
    }
    Ok(result)
}

/// `strategy(Name, Impasse, Answer)`: the first answer of another strategy, or of several.
fn strategy(call: &mut Call, args: &[Term]) -> Replied {
    call.at_impasse(&args[1])?;
    if args[0].is_ground() {
        Ok(Reply::Strategy(args[0].clone()))
    } else {
        Err(Fault::Unbound("a strategy's name").into())
    }
}

/// The call that `tool(Name, Input, Output)` makes.
fn tool(name: &Term, input: &Term) -> Result<Frame, Fault> {
    match name {
        _ if !input.is_ground() => Err(Fault::Unbound("a tool's input")),
        Term::Text(name) => Ok(Frame::for_tool(name, &object(input)?)),
        _ => Err(Fault::mismatch("a tool's name", name)),
    }
}

/// `'$together'(Goals, true)`: starts the goals of `independent/1`.
fn together(call: &mut Call, args: &[Term]) -> Replied {
    let Term::List(goals) = &args[0] else {
        return Err(Fault::mismatch("a list of goals", &args[0]).into());
    };
    call.steps += goals.len() * STEPS_PER_CALL;
    let frame = |goal: &Term| match goal.as_goal() {
        Some(("tool", [name, input, _])) => tool(name, input),
        Some((task, [given, _])) if call.world.knowledge.declared.contains_key(task) => {
            Ok(Frame::new(Role::Task, task.into(), problem(task, given, call.world)?))
        }
        _ => Err(Fault::mismatch("a call of a declared task or of `tool/3`", goal)),
    };
    Ok(Reply::Together(goals.iter().map(frame).collect::<Result<_, _>>()?))
}

fn submit(call: &mut Call, args: &[Term]) -> Replied {
    match call.impasse {
        Some(_) => Ok(Reply::Submit(args[0].clone())),
        None => Err(Fault::Invalid(
            "only a strategy that is resolving an impasse can submit a revision".into(),
        )
        .into()),
    }
}

/// `'$methods'(Task, Problem, Methods)`: the methods that would be tried, before any choice.
fn methods(call: &mut Call, args: &[Term]) -> Replied {
    let task = call.task(&args[0])?;
    let (plan, _) = plan(&task, &problem(&task, &args[1], call.world)?, call.world)
        .map_err(|error| *error.fault)?;
    Ok(plan
        .methods
        .iter()
        .map(|place| method_term(plan.scope.clause(*place)))
        .collect::<Term>()
        .into())
}

/// `field_at(Problem, Path, Value)`, for a nested field or a list.
fn field_at(_: &mut Call, args: &[Term]) -> Replied {
    let path = args[1].as_str().ok_or_else(|| Fault::mismatch("a field's path", &args[1]))?;
    Ok(Reply::Now(
        values(&object(&args[0])?, &Schema::default()).get(path).map(|value| value.to_term(None)),
    ))
}
