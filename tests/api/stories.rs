//! Meta-AQUA's drug bust and GENESIS's kidnapping, with their perturbations.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use massive_memory::lesson::{Lesson, State, Verdict};
use massive_memory::{Agent, Failure, Primitive, Term, Theory};
use serde_json::{Value, json};

use crate::cli::lines_on;
use crate::{Scratch, mentions, replayed};

const DOG: &str = include_str!("../../theories/domains/police_dog.mma");
const BUST: &str = include_str!("../../episodes/stories/drug_bust.jsonl");
const REASON: &str = include_str!("../../episodes/stories/drug_bust_reason.jsonl");
const PAIL: &str = include_str!("../../episodes/stories/garbage_pail.jsonl");
const KIDNAPPING: &str = include_str!("../../theories/domains/kidnapping.mma");
const RANSOM: &str = include_str!("../../episodes/stories/ransom.jsonl");
const CELLAR: &str = include_str!("../../episodes/stories/cellar.jsonl");

const WIDE: (&str, &str) = ("barks_at, 2, animate_object", "barks_at, 2, physical_object");
const NO_THREAT: (&str, &str) = (
    "xp(threatens, barks_at(Dog, Other), [dog(Dog), threatens(Other, Dog)]).\nindex(threatens, 1, dog).",
    "",
);
const DETECTS: &str =
    "xp(detects, barks_at(A, B), [dog(A), container(B), inside(C, B), contraband(C)]).";
const PREDICTED: &str =
    "[expected(barks_at(d2, g1), detects, [inside(some(1), g1), contraband(some(1))])]";

/// What an agent makes of a story.
async fn tell(agent: &Agent, task: &str, story: &str) -> String {
    let problem: Value = serde_json::from_str(story).unwrap();
    agent.ask(task, problem).await.unwrap().answer.unwrap().to_string()
}

/// A reader that has heard the drug bust to its end, and its lesson.
async fn reader(theory: &str) -> (Scratch, Lesson) {
    let scratch = Scratch::with(theory).await;
    for part in [BUST, REASON] {
        tell(&scratch.agent, "understand", part).await;
    }
    let lesson = scratch.agent.lessons(None).await.unwrap().pop().unwrap().lesson;
    (scratch, lesson)
}

/// Its meta-explanation, and the operators of its steps, which must form one chain.
fn outline(lesson: &Lesson) -> String {
    let steps = lesson.plans.last().unwrap();
    assert!(steps.iter().enumerate().skip(1).all(|(place, step)| step.after == [place - 1]));
    let actions: Vec<&str> =
        steps.iter().map(|step| step.action.split('(').next().unwrap()).collect();
    format!("{}: {}", lesson.failures[0].explanation, actions.join(", "))
}

/// A strategy that is `meta_aqua` but for some clauses, and the domain with that strategy.
async fn variant(clauses: &str) -> Scratch {
    let own = format!(
        ":- strategy. :- extends(meta_aqua). resolve(own, I, A) :- strategy(meta_aqua, I, A). {clauses}"
    );
    let scratch = Scratch::new();
    let theories = [("own.mma", own), ("dog.mma", DOG.replace("(meta_aqua)", "(own)"))];
    scratch
        .agent
        .load(theories.map(|(file, source)| Theory::read(file, &source, 256).unwrap()))
        .await
        .unwrap();
    scratch
}

#[tokio::test]
async fn the_drug_bust_is_blamed_planned_for_and_learned_and_the_pail_is_then_foreseen() {
    let scratch = Scratch::with(DOG).await;
    assert_eq!(
        tell(&scratch.agent, "understand", BUST).await,
        "[anomaly(barks_at(d1, l1), l1, animate_object), expected(barks_at(d1, l1), threatens, [threatens(l1, d1)])]"
    );

    // While the reason is held back the question waits, through another story and a restart.
    tell(&scratch.agent, "understand", &PAIL.replace("pail", "person")).await;
    let agent = scratch.reopened();
    let waiting = &agent.goals(None).await.unwrap()[0].lesson.goals;
    assert!(
        waiting.len() == 2
            && waiting.iter().all(|goal| matches!(goal.state, State::Suspended { .. }))
    );
    assert_eq!(waiting[1].goal, "acquire(reason(bust, barks_at(d1, l1)))");
    assert!(agent.show(Some("understand.learned")).await.is_err());

    tell(&agent, "understand", REASON).await;
    let lesson = agent.lessons(None).await.unwrap().pop().unwrap().lesson;
    assert_eq!(
        outline(&lesson),
        "novel_situation_alternative_refuted: abstract, ebg, index, mutual_index"
    );
    assert_eq!(
        lesson.failures[0].causes,
        ["incorrect_knowledge", "novel_situation", "erroneous_association"]
    );
    let goals = [
        "8  reconcile(role(barks_at, 2, animate_object), role(barks_at, 2, luggage)): met",
        "7  differentiate(threatens, detects): met",
    ];
    mentions(&lesson.to_string(), &goals);
    assert_eq!(
        (lesson.verdict, agent.goals(None).await.unwrap()[0].lesson.goals.len()),
        (Verdict::Kept, 1)
    );
    let learned = agent.show(Some("understand.learned")).await.unwrap();
    mentions(
        &learned,
        &[WIDE.1, DETECTS, "index(detects, 2, container)", "index(threatens, 2, animate_object)"],
    );
    assert!(!learned.contains("index(threatens, 1"));

    assert_eq!(tell(&agent, "understand", &PAIL.replace("\"house\"", "\"yard\"")).await, PREDICTED);
    let person = r#"{"$facts": ["dog(d)", "person(p)", "barks_at(d, p)"]}"#;
    assert_eq!(
        tell(&agent, "understand", person).await,
        "[expected(barks_at(d, p), threatens, [threatens(p, d)])]"
    );
    assert_eq!(replayed(&agent).await, [5, 5, 0, 0]);

    // Learning anew goes over the same stories.
    agent.unload(&["understand.learned"]).await.unwrap();
    agent.learn("understand").await.unwrap();
    assert_eq!(agent.show(Some("understand.learned")).await.unwrap(), learned);
}

#[tokio::test]
async fn each_composite_meta_explanation_has_its_own_plan() {
    let known = (NO_THREAT.0, &*format!("{DETECTS} index(detects, 2, container)."));
    for (changes, expected) in [
        (&[WIDE][..], "novel_situation_alternative_refuted_no_anomaly: ebg, index, mutual_index"),
        (&[NO_THREAT], "anomaly_and_baffled: abstract, ebg, index"),
        (&[WIDE, NO_THREAT], "baffled_and_resolved: ebg, index"),
        (&[known], "anomaly_explained: abstract"),
    ] {
        assert!(changes.iter().all(|(old, _)| DOG.contains(old)));
        let theory = changes.iter().fold(DOG.to_owned(), |text, (old, new)| text.replace(old, new));
        let (scratch, lesson) = reader(&theory).await;
        assert_eq!(outline(&lesson), expected);
        assert_eq!(tell(&scratch.agent, "understand", PAIL).await, PREDICTED, "{expected}");
    }

    let (_, lesson) = reader(&DOG.replace("physical_object(X) :- inanimate_object(X).", "")).await;
    let lacking = "no plan, since reconcile needs shared_parent(barks_at, 2, luggage, _), which does not hold";
    mentions(&lesson.to_string(), &[lacking, "differentiate(threatens, detects): met"]);
}

#[tokio::test]
async fn abstraction_comes_first_whichever_goal_does_and_without_that_the_pail_goes_unexplained() {
    let reversed = "plan(own, Occasion, Agenda) :- story_agenda(Occasion, Given),
        findall(Item, ( member(Own, Given), ( Own = goal(G, P, E) -> Q is -P, Item = goal(G, Q, E) ; Item = Own ) ), Agenda).";
    let late = "plan(own, Occasion, [goal(acquire(all), 1, none), operator(late, Parts)|Rest]) :-
        story_agenda(Occasion, Given), memberchk(note(_), Given), findall(Item, ( member(Item, Given), Item \\= goal(_, _, _) ), Rest),
        Parts = [todo(acquire(all)), precond(differentiate(threatens, detects)), do(abstract(barks_at, 2, physical_object))].";
    for (clauses, steps, pail) in [
        (reversed, "abstract, ebg, index, mutual_index", PREDICTED),
        (late, "ebg, index, mutual_index, abstract", "[why(barks_at(d2, g1))]"),
    ] {
        let agent = &variant(clauses).await;
        for part in [BUST, REASON] {
            tell(&agent.agent, "understand", part).await;
        }
        let lesson = agent.agent.lessons(None).await.unwrap().pop().unwrap().lesson;
        assert!(outline(&lesson).ends_with(steps), "{lesson}");
        assert_eq!(tell(&agent.agent, "understand", PAIL).await, pail);
        let learned = agent.agent.show(Some("understand.learned")).await.unwrap();
        assert_eq!(
            learned.contains("animate_object(B), container(B)"),
            clauses == late,
            "{learned}"
        );
    }
}

/// Waits for a time that depends on a seed and on its argument.
struct Dawdle(Arc<AtomicU64>);

impl Primitive for Dawdle {
    fn call(&self, args: &[Term]) -> Result<Option<Term>, Failure> {
        let seed = args[0]
            .to_string()
            .bytes()
            .fold(self.0.load(Relaxed), |sum, byte| sum.wrapping_mul(31) + u64::from(byte));
        std::thread::sleep(Duration::from_micros(fastrand::Rng::with_seed(seed).u64(..1500)));
        Ok(Some(true.into()))
    }
}

/// The steps race to add rules for one predicate, read what they can see of it, and one fails.
const RACING: &str = ":- strategy.
    plan(racing, _, [goal(acquire(all), 1, none)|Operators]) :- findall(operator(N, P), operator(N, P), Operators).
    operator(all, [todo(acquire(all)), precond(made(d)), precond(made(e)), precond(made(f)), do(make(g))]).
    operator(flaky, [todo(made(e)), precond(made(a)), do(stumble)]).
    operator(make, [todo(made(X)), do(make(X))|Needs]) :-
        member(X-Needs, [a-[], b-[], c-[], d-[precond(made(a)), precond(made(b))], e-[precond(made(c))], f-[precond(made(b))]]).
    perform(stumble, _, _) :- dawdle(stumble, _), fail.
    perform(make(X), _, [assert(saw(X, Seen, 0)), retract(saw(b, [], 0))]) :-
        dawdle(X, _), definition(saw/3, Rules), findall(Y, member((saw(Y, _, _) :- []), Rules), Seen).";

#[tokio::test(flavor = "multi_thread")]
async fn on_a_thousand_seeds_of_delays_many_threads_commit_what_one_does() {
    let alone = tempfile::tempdir().unwrap();
    let file = alone.path().join("racing.mma");
    std::fs::write(&file, format!("{RACING} dawdle(_, true).")).unwrap();
    let mma = |line: &str, input: &str| lines_on(1, alone.path(), line, input);
    mma(&format!("load {}", shlex::try_quote(file.to_str().unwrap()).unwrap()), "");
    mma("teach t - --answer label --no-learn", "x,label\n1,a\n");
    mma("learn t --strategy racing", "");
    let expected = mma("show t.learned", "").remove(0)["source"].take();
    mentions(expected.as_str().unwrap(), &["saw(d, [a], 0)", "saw(e, [c], 0)"]);

    let (scratch, seed) = (Scratch::new(), Arc::new(AtomicU64::new(0)));
    scratch.agent.store("t", crate::file("x,label\n1,a\n"), "label").await.unwrap();
    let agent = scratch.using("racing").with_primitive("dawdle", 2, Dawdle(seed.clone()));
    agent.load([Theory::read("racing.mma", RACING, 256).unwrap()]).await.unwrap();
    let mut orders = std::collections::HashSet::new();
    for number in 0..1000 {
        seed.store(number, Relaxed);
        let lesson = agent.learn("t").await.unwrap().lesson.unwrap();
        assert_eq!(
            (lesson.verdict, json!(agent.show(Some("t.learned")).await.unwrap())),
            (Verdict::Kept, expected.clone()),
            "seed {number}"
        );
        let mut steps = lesson.plans.concat();
        steps.sort_by_key(|step| step.span.map(|[_, end]| end));
        orders.insert(steps.into_iter().map(|step| step.action).collect::<Vec<_>>());
        agent.unload(&["t.learned"]).await.unwrap();
    }
    assert!(orders.len() > 2, "the steps only ended in {} orders", orders.len());
}

#[tokio::test]
async fn one_story_of_a_kidnapping_gives_a_schema_that_fills_in_the_next() {
    let scratch = Scratch::with(KIDNAPPING).await;
    let agent = &scratch.agent;
    assert_eq!(tell(agent, "narrative", CELLAR).await, "[]");
    assert_eq!(tell(agent, "narrative", RANSOM).await, "[reached(gains(john, money), [])]");
    let schema = "schema(gains(A, B), [capture(A, C), bargain(A, D, release(C), B)], [capture(A, C), cares_for(D, C), has(D, B), bargain(A, D, release(C), B)]).";
    assert!(agent.show(Some("narrative.learned")).await.unwrap().trim_end().ends_with(schema));
    assert_eq!(
        tell(agent, "narrative", CELLAR).await,
        "[reached(gains(ted, gold), [cares_for(bob, alice), has(bob, gold)])]"
    );

    // A story that the schema covers teaches nothing, and one without its actions does not bring it to mind.
    tell(agent, "narrative", &RANSOM.replace("john", "jack")).await;
    assert_eq!(agent.lessons(None).await.unwrap().len(), 1);
    assert_eq!(tell(agent, "narrative", &CELLAR.replace("trick", "greet")).await, "[]");
}

#[tokio::test]
async fn with_no_known_schemas_the_details_stay_and_with_no_complete_explanation_nothing_is_learned()
 {
    let naive = Scratch::with(&KIDNAPPING.replace("\nknown(", "\n% known(")).await;
    tell(&naive.agent, "narrative", RANSOM).await;
    let learned = naive.agent.show(Some("narrative.learned")).await.unwrap();
    mentions(
        &learned,
        &["gains(A, money)", "points(A, ", "gun(", "confine(A, ", "parent(", "rich("],
    );
    assert!(!["hotel", "jeans", "capture"].iter().any(|word| learned.contains(word)), "{learned}");

    let scratch = Scratch::with(KIDNAPPING).await;
    assert_eq!(tell(&scratch.agent, "narrative", &RANSOM.replace("parent", "knows")).await, "[]");
    assert_eq!(scratch.agent.learn("narrative").await.unwrap().clauses, 0);
}

#[tokio::test]
async fn a_second_reason_for_the_same_class_is_learned_even_where_no_rule_explains_it() {
    let (scratch, _) = reader(DOG).await;
    let story =
        |more: &str| format!(r#"{{"$facts": ["dog(d)", "person(p)", "barks_at(d, p)"{more}]}}"#);
    for reason in ["7", "hungry(d)"] {
        tell(
            &scratch.agent,
            "understand",
            &story(&format!(r#", "because(barks_at(d, p), {reason})""#)),
        )
        .await;
    }
    let hungry = tell(&scratch.agent, "understand", &story(r#", "hungry(d)""#)).await;
    assert_eq!(hungry, "[expected(barks_at(d, p), hungry, [])]");
    let afraid = tell(&scratch.agent, "understand", &story(r#", "threatens(p, d)""#)).await;
    assert_eq!(afraid, "[expected(barks_at(d, p), threatens, [])]");
    assert_eq!(tell(&scratch.agent, "understand", PAIL).await, PREDICTED);
}

#[tokio::test]
async fn a_schema_never_assumes_a_test() {
    let theory = ":- task(narrative, [strategy(genesis)]).  :- dynamic owns/2, robs/2, alarm/1.
        gains(A, Loot) :- robs(A, Shop), owns(Shop, Sum), Sum > 100, \\+ alarm(Shop), Loot is Sum * 2.
        important(gains(_, _)).  action(robs/2).";
    let scratch = Scratch::with(theory).await;
    for (facts, told) in [
        ("robs(a, s). owns(s, 200)", "[reached(gains(a, 400), [])]"),
        ("robs(b, t). owns(t, 300)", "[reached(gains(b, 600), [])]"),
        ("robs(b, t). owns(t, 5)", "[]"),
        ("robs(b, t). owns(t, 300). alarm(t)", "[]"),
    ] {
        assert_eq!(
            tell(&scratch.agent, "narrative", &json!({"$facts": [facts]}).to_string()).await,
            told
        );
    }
    assert_eq!(scratch.agent.lessons(None).await.unwrap().len(), 1);
}
