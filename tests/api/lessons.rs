//! The path by which every task learns: blame, goals, plans, their steps, and verdicts.

use std::process::{Command, Stdio};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use massive_memory::lesson::{Lesson, Rival, State, Verdict};
use massive_memory::{Agent, Failure, Forget, Primitive, Selection, Term, Theory};
use serde_json::json;

use crate::cli::{lines, mma};
use crate::{Scratch, cases, exported, file, imported, mentions, refused};

async fn latest(agent: &Agent) -> Lesson {
    agent.lessons(None).await.unwrap().pop().unwrap().lesson
}

async fn load(scratch: &Scratch, strategy: &str) {
    let source = format!(":- strategy. :- extends(introspection). {strategy}");
    scratch.agent.load([Theory::read("own.mma", &source, 256).unwrap()]).await.unwrap();
}

/// Asks, and then says what was right.
async fn correct(scratch: &Scratch, x: i64, truth: &str) {
    let episode = scratch.ask(json!({"x": x})).await.episode;
    scratch.agent.feedback(episode, truth).await.unwrap();
}

fn table(rows: impl IntoIterator<Item = (i64, &'static str)>) -> String {
    rows.into_iter().fold("x,label\n".into(), |text, (x, label)| format!("{text}{x},{label}\n"))
}

/// Cases that are `low` below 500, and `high` from there.
fn line() -> String {
    table((0..100).map(|n| n * 37 % 100 * 10).map(|x| (x, if x < 500 { "low" } else { "high" })))
}

/// The blame for the first failure when a task next learns, and all of that lesson in words.
async fn blame(scratch: &Scratch) -> (String, String) {
    let lesson = scratch.agent.learn("t").await.unwrap().lesson.unwrap();
    (lesson.failures[0].explanation.to_string(), lesson.to_string())
}

#[tokio::test]
async fn an_ordinary_failure_is_put_down_to_its_cause() {
    let scratch = Scratch::with("t(P, low) :- P.x < 600.").await;
    correct(&scratch, 555, "high").await;
    let (cause, told) = blame(&scratch).await;
    assert_eq!(cause, "over_general_rule");
    mentions(&told, &["was answered low, and is high", "the written rule rules.mma:1:1 holds"]);

    let scratch = Scratch::with("t(P, low) :- P.x < 600.").await;
    correct(&scratch, 700, "high").await;
    let (cause, told) = blame(&scratch).await;
    assert_eq!(cause, "missing_rule");
    mentions(
        &told,
        &["expand(methods): no plan, since current needs ten_precedents, which does not hold"],
    );

    let scratch = Scratch::new();
    scratch.teach(&table([(0, "low"), (510, "low"), (900, "high")])).await.unwrap();
    correct(&scratch, 520, "high").await;
    let (cause, told) = blame(&scratch).await;
    assert_eq!(cause, "misleading_precedent");
    mentions(&told, &["5  differentiate('e"]);

    let scratch = Scratch::new();
    scratch.teach(&line()).await.unwrap();
    scratch.agent.store("t", file(&table([(92, "high"), (118, "high")])), "label").await.unwrap();
    correct(&scratch, 101, "high").await;
    let (cause, told) = blame(&scratch).await;
    assert_eq!(cause, "stale_knowledge", "{told}");
    mentions(&told, &["8  reorganise(precedents): met"]);
}

#[tokio::test]
async fn a_label_in_doubt_waits_through_a_restart_until_its_problem_is_heard_again() {
    for (heard, verdict) in [("low", "so high was a slip"), ("high", "an exception and no slip")] {
        let scratch = Scratch::new();
        scratch.teach(&line()).await.unwrap();
        correct(&scratch, 205, "high").await;
        scratch.agent.store("t", file(&table([(207, "low")])), "label").await.unwrap();
        assert_eq!(blame(&scratch).await.0, "noisy_label");

        let agent = scratch.reopened();
        let other = agent.ask("t", json!({"x": 206})).await.unwrap().episode;
        agent.feedback(other, "low").await.unwrap();
        let waiting = &agent.goals(Some("t")).await.unwrap()[0].lesson.goals[0];
        assert!(matches!(waiting.state, State::Suspended { .. }), "{waiting}");

        let before = agent.show(Some("t.learned")).await.unwrap();
        agent.feedback(waiting.episode.unwrap(), heard).await.unwrap();
        mentions(&latest(&agent).await.to_string(), &[verdict, "high)): met"]);
        assert!(agent.goals(None).await.unwrap().is_empty());
        assert_eq!(agent.show(Some("t.learned")).await.unwrap(), before);
    }
}

#[tokio::test]
async fn teaching_feedback_and_runs_all_learn_by_a_plan_that_why_shows() {
    let scratch = Scratch::new();
    let learned = scratch.teach(&cases(1, 200, 0)).await.unwrap().learned.unwrap();
    let lesson = scratch.agent.why(learned.episode.unwrap()).await.unwrap().lesson.unwrap();
    let steps = &lesson.plans[0];
    let after = |name: &str| {
        let step = steps.iter().find(|step| step.operator == name).unwrap();
        assert!(step.after.iter().all(|own| steps[*own].span.unwrap()[1] <= step.span.unwrap()[0]));
        step.after.iter().map(|own| steps[*own].operator.as_str()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(
        ["weights", "forest", "rules", "calibration"].map(after),
        ["current", "current", "current", "blend"]
    );
    assert_eq!(after("blend"), "boosting forest linear neighbours");
    assert_eq!(lesson.evaluation.as_ref().unwrap().accuracy, learned.fit.unwrap().accuracy);

    scratch.agent.run("t", file(&cases(2, 400, 0)), "label").await.unwrap();
    let all = scratch.agent.lessons(Some("t")).await.unwrap();
    let lived = &all[1].lesson;
    assert!(
        lived.occasion.ends_with("rows of a run")
            && lived.evaluation.as_ref().unwrap().comparison.unwrap().rival == Rival::Learned
    );
    let failed =
        all.iter().flat_map(|own| &own.lesson.failures).find_map(|blame| blame.episode).unwrap();
    let failure = scratch.agent.why(failed).await.unwrap();
    assert_ne!(failure.answer.answer, failure.heard);
    let (_folder, copy) = imported(&exported(&scratch.agent).await).await;
    assert_eq!(json!(copy.lessons(None).await.unwrap()), json!(all));

    let (folder, id) = (scratch.folder.path(), all[0].episode);
    let picture = shlex::try_quote(folder.join("plan.svg").to_str().unwrap()).unwrap().into_owned();
    let told = mma(folder, &format!("why {id} --svg {picture}"), "").1;
    mentions(
        &told,
        &[
            "\nfailure  ",
            "\nblame    ",
            "acquire(knowledge): met",
            "fit(blend)",
            " from ",
            "\nverdict  kept",
        ],
    );
    let svg = std::fs::read_to_string(folder.join("plan.svg")).unwrap();
    assert_eq!(
        (svg.matches(">fit(forest)<").count(), svg.matches("l-7 -4v8z").count()),
        (2, steps.iter().map(|step| step.after.len()).sum())
    );
    mentions(
        &mma(folder, &format!("why {failed} --svg {picture}"), "").2,
        &["has no plan to draw"],
    );
    assert_eq!(lines(folder, "lessons", "").len(), all.len());
}

/// Two operators for one goal. The first fails, or does harm, as `first` has it.
fn rivals(first: &str) -> String {
    format!(
        "plan(own, Occasion, Agenda) :- failures(Occasion, Failures), introspect(Occasion, Failures, Agenda).
        operator(first, [todo(acquire(knowledge)), precond(ready), do(first)]).
        operator(second, [todo(acquire(knowledge)), precond(ready), do(second)]).
        operator(prepare, [todo(ready), do('<prepare>')]).
        perform('<prepare>', _, [note(500)]).
        perform(first, _, Revision) :- {first}.
        perform(second, _, [(t(P, high) :- field(P, x, X), X >= N)]) :- noted(N)."
    )
}

#[tokio::test]
async fn a_step_that_fails_leads_to_a_new_plan_and_later_plans_start_with_what_worked() {
    for (first, why) in [
        ("Revision = [], fail", "it found nothing"),
        ("Revision = failure([not, ' today'])", "not today"),
        ("Revision is 1 // 0", "zero"),
        ("Revision = 7", "a list of clauses"),
        ("explode(Revision)", "it panicked"),
    ] {
        let scratch = Scratch::with("t(P, low) :- P.x < 500.").await;
        scratch.agent.store("t", file(&line()), "label").await.unwrap();
        load(&scratch, &rivals(first)).await;
        let agent = scratch.using("own").with_primitive("explode", 1, Gate::default());
        let lesson = agent.learn("t").await.unwrap().lesson.unwrap();
        let [before, after] = &lesson.plans[..] else { panic!("{lesson}") };
        mentions(before[1].failure.as_ref().unwrap(), &[why]);
        assert_eq!(
            (before[0].span, &*after[1].action, lesson.verdict),
            (after[0].span, "second", Verdict::Kept)
        );
        assert_eq!(lesson.evaluation.as_ref().unwrap().accuracy, Some(1.0));
        assert!(lesson.svg().contains("&lt;prepare&gt;") && !lesson.svg().contains("<prepare"));
        assert_eq!(scratch.answer(json!({"x": 505})).await, json!(["high", "learned"]));

        let next = scratch.reopened().learn("t").await.unwrap().lesson.unwrap();
        assert_eq!((next.plans.len(), &*next.plans[0][1].action), (1, "second"));
        mentions(&next.to_string(), &["first 0 of 1; second 2 of 2"]);
    }
}

/// It remembers each case that it learns from, and is wrong about all others.
const ROTE: &str = "current_cases(t, Cases), results([], Cases, case(P, A, [field(P, x, X)], (t(Q, A) :- [field(Q, x, X)])), Known),
    append(Known, [(t(_, unknown) :- [])], Rules), Revision = [rules(Rules)]";

#[tokio::test]
async fn a_draft_that_does_harm_on_precedents_that_it_has_not_seen_is_discarded() {
    let scratch = Scratch::with("t(P, low) :- P.x < 500.").await;
    let rows = table((0..200).map(|n| (n * 5, if n < 100 { "low" } else { "high" })));
    scratch.agent.store("t", file(&rows), "label").await.unwrap();
    load(&scratch, &format!("{} learn(rote, t, Revision) :- {ROTE}.", rivals(ROTE))).await;
    let written = scratch.agent.show(None).await.unwrap();
    let learned = scratch.using("rote").learn("t").await.unwrap();
    let lesson = learned.lesson.unwrap();
    let (tried, rival) =
        lesson.evaluation.as_ref().map(|own| (own.accuracy, own.comparison.unwrap())).unwrap();
    assert_eq!(
        (lesson.verdict, tried, rival.better, rival.worse),
        (Verdict::Discarded, Some(0.0), 0, rival.precedents)
    );
    assert_eq!((learned.added, &scratch.agent.show(None).await.unwrap()), (0, &written));
    mentions(&lesson.to_string(), &["acquire(knowledge): no plan, since its draft did harm"]);

    // Where there is another operator, that is tried at once, and first from then on.
    for plans in [&["first", "second"][..], &["second"]] {
        let lesson = scratch.using("own").learn("t").await.unwrap().lesson.unwrap();
        assert_eq!(Vec::from_iter(lesson.plans.iter().map(|steps| &steps[1].action)), plans);
        assert_eq!(scratch.answer(json!({"x": 503})).await, json!(["high", "learned"]));
    }

    let masking = "learn(masking, Task, [t(_, high)|Model]) :- retrieve(Task, [], All), fit(All, [forest, blend], Model).";
    let scratch = Scratch::new();
    scratch.teach(&rows).await.unwrap();
    load(&scratch, masking).await;
    let lesson = scratch.using("masking").learn("t").await.unwrap().lesson.unwrap();
    mentions(&lesson.to_string(), &["better than its own model on 0", "verdict  discarded"]);
}

#[tokio::test]
async fn the_strategy_in_the_manual_adds_its_operator_to_those_of_default() {
    let source = include_str!("../../docs/lessons.md").split("```prolog").nth(1).unwrap();
    let scratch = Scratch::with("t(P, low) :- P.x < 600.  t(_, high).").await;
    load(&scratch, source.split("```").next().unwrap()).await;
    scratch.agent.store("t", file(&line()), "label").await.unwrap();
    correct(&scratch, 555, "high").await;
    let lesson = scratch.using("bold").learn("t").await.unwrap().lesson.unwrap();
    mentions(&lesson.to_string(), &["  enigma  ", "fit(forest)", "unfold 1 of 1", "verdict  kept"]);
    assert_eq!(scratch.ask(json!({"x": 575})).await.answer.unwrap(), "high");
}

#[tokio::test]
async fn a_model_that_is_worse_than_the_one_in_force_is_discarded_and_not_fitted_at_each_feedback()
{
    let scratch = Scratch::new();
    // From 300 precedents on it fits a linear model, which cannot learn a chequered pattern.
    let fickle = "learn(fickle, Task, Revision) :- retrieve(Task, [], All), size(All, Count),
        ( Count < 300 -> Steps = [forest, blend] ; Steps = [linear, blend] ), fit(All, Steps, Revision).";
    load(&scratch, fickle).await;
    scratch.load(":- task(t, [strategy(default)]).").await.unwrap();
    let chequered = |rows: std::ops::Range<u64>| {
        let row = |n: u64| {
            format!("{n},k{},k{},{}\n", n % 4, n / 4 % 4, ["even", "odd"][(n + n / 4) as usize % 2])
        };
        "n,a,b,label\n".to_owned()
            + &rows.map(|n| row(n * 7919 % 1009).replacen(',', ".5,", 1)).collect::<String>()
    };
    scratch.agent.store("t", file(&chequered(0..250)), "label").await.unwrap();
    scratch.using("fickle").learn("t").await.unwrap();
    let before = scratch.agent.show(Some("t.learned")).await.unwrap();
    let lesson =
        scratch.teach(&chequered(250..500)).await.unwrap().learned.unwrap().lesson.unwrap();
    mentions(
        &lesson.to_string(),
        &["better than what was in force on", "discarded, since it did harm"],
    );
    assert_eq!(scratch.agent.show(Some("t.learned")).await.unwrap(), before);

    let episode = scratch.ask(json!({"n": 0.25, "a": "k0", "b": "k0"})).await.episode;
    scratch.agent.feedback(episode, "odd").await.unwrap();
    assert_eq!(latest(&scratch.agent).await, lesson);
}

/// With an argument, it lets its callers through once so many have come. With none, it panics.
#[derive(Clone, Default)]
struct Gate(Arc<(Mutex<i64>, Condvar)>);

impl Primitive for Gate {
    fn call(&self, args: &[Term]) -> Result<Option<Term>, Failure> {
        let (wanted, (count, changed)) = (args[0].as_f64().unwrap() as i64, &*self.0);
        *count.lock().unwrap() += 1;
        changed.notify_all();
        let waited =
            changed.wait_timeout_while(count.lock().unwrap(), Duration::from_secs(120), |count| {
                *count < wanted
            });
        Ok((!waited.unwrap().1.timed_out()).then(|| true.into()))
    }
}

/// Both steps wait for each other, and for the test.
#[tokio::test(flavor = "multi_thread")]
async fn independent_steps_run_at_once_and_asking_goes_on_under_the_last_version() {
    let scratch = Scratch::new();
    scratch.teach(&line()).await.unwrap();
    let both = "plan(own, _, [goal(acquire(a), 1, none), goal(expand(b), 1, none), operator(any, [todo(G), do(G)])]).
        perform(Goal, _, [(t(_, Goal) :- true)]) :- gate(3, _).";
    load(&scratch, both).await;
    let gate = Gate::default();
    let agent = scratch.using("own").with_primitive("gate", 2, gate.clone());
    let learning = tokio::spawn(async move { agent.learn("t").await });
    let at_once = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(2)) as i64;
    while *gate.0.0.lock().unwrap() < at_once {
        assert!(!learning.is_finished());
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    assert_eq!(scratch.answer(json!({"x": 15})).await, json!(["low", "learned"]));
    assert_eq!(latest(&scratch.agent).await.verdict, Verdict::Pending);
    *gate.0.0.lock().unwrap() += 3;
    gate.0.1.notify_all();
    assert_eq!(learning.await.unwrap().unwrap().added, 2);
    assert_eq!(scratch.ask(json!({"x": 15})).await.answer.unwrap().to_string(), "acquire(a)");
}

#[tokio::test]
async fn a_crash_in_the_middle_of_a_plan_leaves_the_last_version_and_the_goals() {
    let scratch = Scratch::with(":- task(t, [strategy(default)]).").await;
    let slow = "plan(own, Occasion, Agenda) :- failures(Occasion, Failures), introspect(Occasion, Failures, Agenda).
        operator(both, [todo(acquire(knowledge)), precond(begun), do(finish)]).  operator(begin, [todo(begun), do(begin)]).
        perform(begin, Task, [counted(N, 0, 0)]) :- retrieve(Task, [], All), size(All, N).
        perform(finish, _, []) :- definition(counted/3, [(counted(N, _, _) :- [])]), ( N == 2 -> between(1, 1000000000000, _), fail ; true ).";
    load(&scratch, slow).await;
    scratch.teach(&table([(1, "a")])).await.unwrap();
    scratch.using("own").learn("t").await.unwrap();
    let before = scratch.agent.show(None).await.unwrap();
    scratch.agent.store("t", file(&table([(2, "a")])), "label").await.unwrap();

    let mut command = Command::new(env!("CARGO_BIN_EXE_mma"));
    command.args(["learn", "t", "--max-steps", "1000000000000000", "--memory"]).arg(scratch.path());
    let mut child = command.stdin(Stdio::null()).spawn().unwrap();
    while scratch.agent.goals(None).await.unwrap().is_empty() {
        assert!(child.try_wait().unwrap().is_none());
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    child.kill().and_then(|()| child.wait()).unwrap();

    let agent = scratch.reopened();
    assert!(agent.memory().verify().await.unwrap().damage.is_empty());
    assert_eq!(agent.show(None).await.unwrap(), before);
    let goals = lines(scratch.folder.path(), "goals", "");
    assert_eq!(
        json!([goals[0]["goal"], goals[0]["state"]]),
        json!(["acquire(knowledge)", "posted"])
    );
    agent.teach("t", file(&table([(3, "a")])), "label").await.unwrap();
    mentions(&agent.show(Some("t.learned")).await.unwrap(), &["counted(3, "]);
    assert!(agent.goals(None).await.unwrap().is_empty());
}

#[tokio::test]
async fn what_is_in_force_stays_when_no_step_works() {
    let scratch = Scratch::new();
    let once = "plan(own, _, [goal(acquire(a), 1, none), operator(only, [todo(_), do(it)])]).
        perform(it, Task, [t(_, first)]) :- retrieve(Task, [], All), size(All, N), ( N == 3 -> _ is N // 0 ; N == 1 ).";
    load(&scratch, once).await;
    scratch.teach(&table([(1, "a")])).await.unwrap();
    scratch.using("own").learn("t").await.unwrap();
    let lesson = scratch.teach(&table([(2, "a")])).await.unwrap().learned.unwrap().lesson.unwrap();
    mentions(
        &lesson.to_string(),
        &["no plan, since it needs the step it, which failed", "verdict  no plan"],
    );
    mentions(
        &scratch.teach(&table([(5, "a")])).await.unwrap().warnings.concat(),
        &["could not learn"],
    );
    assert_eq!(scratch.answer(json!({"x": 3})).await, json!(["first", "learned"]));
}

#[tokio::test]
async fn goals_are_of_six_kinds_and_of_two_that_conflict_the_higher_is_met() {
    let scratch = Scratch::new();
    scratch.teach(&table([(1, "a")])).await.unwrap();
    let agenda = "plan(own(Goals), _, [initially(fresh)|Agenda]) :-
        findall(Item, ( nth1(N, Goals, Goal), Item = goal(Goal, N, none) ; operator(Name, Parts), Item = operator(Name, Parts) ), Agenda).
        operator(spend, [todo(refine(X)), unsuperv(fresh), do(X), deletes([fresh])]).
        operator(free, [todo(Goal), do(Goal)]) :- member(Goal, [acquire(_), expand(_), reorganise(_), differentiate(_, _), reconcile(_, _)]).
        perform(_, _, []).";
    load(&scratch, agenda).await;
    let all = "own([refine(a), refine(b), acquire(c), expand(d), reorganise(e), differentiate(f, g), reconcile(h, i)])";
    let lesson = scratch.using(all).learn("t").await.unwrap().lesson.unwrap();
    assert_eq!((lesson.plans[0].len(), &*lesson.goals[0].goal), (6, "reconcile(h, i)"));
    mentions(
        &lesson.to_string(),
        &["refine(b): met", "refine(a): no plan, since spend would undo fresh"],
    );
    refused(
        scratch.using("own([improve(a)])").learn("t").await,
        &["`improve(a)` is not a learning goal", "reconcile/2"],
    );
}

#[tokio::test]
async fn forgetting_erases_the_lessons_that_could_repeat_it() {
    let scratch = Scratch::new();
    scratch.teach(&line()).await.unwrap();
    correct(&scratch, 205, "Zanzibar").await;
    let naming =
        "meta_explanation(own, mistake(F, _, _), [missed(F.truth)], [], [1-acquire(knowledge)]).";
    load(&scratch, &format!("{naming} {}", rivals("Revision = []"))).await;
    let id = scratch.using("own").learn("t").await.unwrap().episode.unwrap();
    mentions(&scratch.agent.why(id).await.unwrap().to_string(), &["Zanzibar"]);
    let selection = Selection::Fields(vec![("x".into(), "205".into())]);
    scratch.agent.forget(selection, Forget::default()).await.unwrap();
    assert!(!exported(&scratch.agent).await.contains("Zanzibar"));
    let verdicts: Vec<_> =
        scratch.agent.lessons(None).await.unwrap().iter().map(|own| own.lesson.verdict).collect();
    assert_eq!(verdicts, [Verdict::Kept, Verdict::Erased, Verdict::Erased, Verdict::Kept]);
}
