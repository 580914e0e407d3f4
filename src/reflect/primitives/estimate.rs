//! Fits a task's model, and answers by it.

use std::sync::Arc;

use super::answers::is_quantity;
use super::retrieve::{self, distances};
use super::sets::{Rows, Set};
use super::workspace::Drawn;
use super::{Call, Replied, Reply, criteria, object};
use crate::learn::{Course, Desk, Doubt, Estimate, Model, STEPS};
use crate::memory::Move;
use crate::recall::{Kind, members, values};
use crate::reflect::Revision;
use crate::solve::Fault;
use crate::term::Term;
use crate::theory::suggest;

/// What one estimate costs, in steps.
const STEPS_PER_ESTIMATE: usize = 5000;
/// A rule is judged by this many of the latest precedents. It is demoted once it has been wrong on
/// two, and three times as often as it was when it was found.
const WATCHED: usize = 256;

/// How many neighbours say whether a correction stands.
const CONSULTED: usize = 100;

/// It is named among the steps of a first `fit` to leave out what the task's model has found outdated.
const CURRENT: &str = "current";

/// `fit(Set, Steps, Revision)`. It goes on from the steps that the plan has before its own, and fails
/// where there is nothing to fit.
pub fn fit(call: &mut Call, args: &[Term]) -> Replied {
    let (set, knowledge) = (call.set(&args[0])?, &call.world.knowledge);
    call.in_lesson()?;
    let (task, names) =
        (&set.pool.task, || [CURRENT].into_iter().chain(STEPS.map(|step| step.name)));
    if task != call.subject {
        return Err(
            Fault::Invalid(format!("task {} cannot have a model of {task}", call.subject)).into()
        );
    }
    let named = |wanted: &Term| {
        names().find(|name| wanted == name).ok_or_else(|| {
            let all = names().collect::<Vec<_>>().join(", ");
            let hint = suggest(wanted.as_str().unwrap_or_default(), names());
            Fault::Invalid(format!("`{wanted}` is not a step, which are {all}{hint}"))
        })
    };
    let steps = args[1].items().iter().map(named).collect::<Result<Vec<_>, _>>()?;
    call.steps += set.len();
    let begun = call.world.sketch.as_ref().and_then(|sketch| sketch.desk.clone());
    let desk = begun.or_else(|| {
        let declared = (!knowledge.similarity(task).is_empty()).then(|| set.pool.measure.clone());
        let earlier = knowledge.model(task).filter(|_| steps.contains(&CURRENT));
        Desk::new(
            set.index(),
            &set.rows.spots,
            is_quantity(&set),
            declared,
            earlier.map(|own| &**own),
        )
    });
    let Some(mut desk) = desk else { return Ok(Reply::Now(None)) };
    desk.work(&steps);
    let made = desk.is_blended().then(|| Revision::MODEL.into());
    let has_failed = made.is_none() && steps.contains(&"blend");
    call.workspace.desk = Some(desk);
    Ok(Reply::Now((!has_failed).then(|| made.into_iter().collect())))
}

/// `'$fitted'(Task, true)`.
pub fn fitted(call: &mut Call, args: &[Term]) -> Replied {
    Ok(Reply::Now(call.world.model(&call.task(&args[0])?)?.map(|_| true.into())))
}

fn model_of(call: &Call, set: &Set) -> Option<Arc<Model>> {
    call.world.knowledge.model(&set.pool.task).filter(|model| model.suits(set.index())).cloned()
}

/// `estimate(Near, Answer)`: the model's answer to the problem that these precedents are nearest to.
pub fn estimate(call: &mut Call, args: &[Term]) -> Replied {
    let mut set = call.set(&args[0])?;
    let Some(model) = model_of(call, &set) else { return Ok(Reply::Now(None)) };
    let distances = distances(call, &mut set)?.to_vec();
    let mut found: Vec<_> = set.rows.spots.iter().copied().zip(distances).collect();
    found.sort_by(|a, b| a.1.total_cmp(&b.1));
    call.steps += STEPS_PER_ESTIMATE;

    let (index, problem, rate) = (set.index(), &set.problem, call.world.max_error(&set.pool.task));
    let course = call.world.course.as_ref().filter(|(task, _)| *task == set.pool.task);
    let course = course.map(|(_, course)| course.lock().expect("nothing panics under this lock"));
    let mut course = course.filter(|course| course.asked == *problem && !is_quantity(&set));
    let latest = course.as_ref().map(|_| {
        index.nearest_among(
            problem,
            &index.latest(Course::REMEMBERED),
            usize::MAX,
            &set.pool.measure,
        )
    });
    let estimate =
        model.estimate(index, problem, &found, rate, course.as_deref_mut().zip(latest.as_deref()));
    drop(course);
    let Some(Estimate { answer, confidence, modelled, doubt, cited }) = estimate else {
        call.workspace.note(Move::Unrelated);
        return Ok(Reply::Now(None));
    };

    let cited = Set {
        rows: Rows::measured(cited.into_iter().map(|place| found[place]).collect()),
        criteria: Vec::new(),
        ..set
    };
    let bounded = rate.map(|rate| Move::Bounded(rate, doubt.map(|doubt| doubt.to_string().into())));
    let moves = [modelled.then_some(Move::Modelled), confidence.map(Move::Confidence), bounded];
    call.draw(&answer, &cited, cited.len());
    call.remark(&answer, moves.into_iter().flatten());
    Ok(answer.into())
}

/// `learned_rule(Impasse, Answer, Method)`: a rule in good standing that gives this answer to the
/// problem. It becomes the answer's reason.
pub fn learned_rule(call: &mut Call, args: &[Term]) -> Replied {
    call.at_impasse(&args[0])?;
    let (world, impasse) = (call.world, call.impasse.expect("it has just been checked"));
    let (Some(model), Some((theory, _))) =
        (world.model(&impasse.task)?, world.knowledge.learned(&impasse.task))
    else {
        return Ok(Reply::Now(None));
    };
    let index = &world.pool(&impasse.task, false)?.index;
    let values = values(&impasse.problem, &index.schema);
    let mut rules = model.rules.iter().zip(theory.clauses());
    let found = rules.find(|(rule, clause)| {
        let stands = || {
            let (id, mut used, mut wrong) = (Term::Int(clause.id.0.into()), 0, 0);
            for trial in model.trials_since(index, WATCHED) {
                wrong += u32::from(trial.failed.contains(&id));
                used += u32::from(trial.failed.contains(&id) || trial.method.contains(&id));
            }
            wrong < 2 || wrong * rule.support <= 3 * used * (rule.support - rule.right + 1)
        };
        *model.answer_of(rule) == args[1] && rule.covers(&values) && stands()
    });
    let Some((_, clause)) = found else { return Ok(Reply::Now(None)) };
    call.remark(&args[1], [Move::Reused(clause.id)]);
    Ok(crate::reflect::knowledge::method_term(clause).into())
}

/// `correction(Impasse, Answer)`: the standing correction of a problem that differs from this one only
/// in identifiers, dates and reference numbers.
pub fn correction(call: &mut Call, args: &[Term]) -> Replied {
    call.at_impasse(&args[0])?;
    let impasse = call.impasse.expect("it has just been checked");
    let world = call.world;
    let idle = world.model(&impasse.task)?.map(|model| model.idle_fields()).unwrap_or_default();
    let corrections = world
        .look(&impasse.task, false, |index| index.corrections_like(&impasse.problem, &idle))?;
    if corrections.is_empty() {
        return Ok(Reply::Now(None));
    }
    // Without its dates, the latest of equal precedents are the nearest.
    let (pool, mut problem) = (world.pool(&impasse.task, false)?, impasse.problem.clone());
    if let Term::Record(record) = &mut problem {
        let dates =
            Arc::make_mut(record).fields_mut().filter(|(name, _)| pool.index.is(name, Kind::Date));
        dates.for_each(|(_, date)| *date = Term::Null);
    }
    let mut set = Set { pool, rows: Arc::default(), problem, criteria: Vec::new() };
    let (near, index) = (retrieve::search(call, &set, CONSULTED)?, &set.pool.index);
    let standing = index.standing_correction(&impasse.problem, &corrections, &near.spots, &idle);
    let Some((spot, answer)) = standing.and_then(|spot| Some((spot, index.truth(spot)?.clone())))
    else {
        return Ok(Reply::Now(None));
    };
    set.rows = Rows::of(vec![spot]).into();
    call.draw(&answer, &set, 1);
    // It is a person's word, as feedback on the very problem is, unless such cases often differ.
    let doubt = world
        .model(&impasse.task)?
        .filter(|model| model.is_noisy())
        .map(|_| Doubt::Unmeasured.to_string().into());
    let bounded = world.max_error(&impasse.task).map(|rate| Move::Bounded(rate, doubt));
    call.remark(&answer, [Move::Corrected].into_iter().chain(bounded));
    Ok(answer.into())
}

/// `'$members'(Problem, Path, Words, Members)`: the items of a field or, if `Words`, its words.
pub fn members_at(_: &mut Call, args: &[Term]) -> Replied {
    let problem = object(&args[0])?;
    let value = values(&problem, &Default::default()).remove(criteria::path(&args[1])?);
    Ok(Reply::Now(
        value.map(|value| members(&value.to_term(None), args[2] == "true").into_iter().collect()),
    ))
}

impl Call<'_> {
    /// Adds to what is known about an answer.
    fn remark(&mut self, answer: &Term, moves: impl IntoIterator<Item = Move>) {
        let drawn = &mut self.workspace.drawn;
        if drawn.last().is_none_or(|last| last.answer != *answer) {
            drawn.push(Drawn { answer: answer.clone(), precedents: Vec::new(), moves: Vec::new() });
        }
        drawn.last_mut().expect("there is one now").moves.extend(moves);
    }
}
