//! PDDL, and `mma plan`.

use std::collections::{BTreeMap, BTreeSet};

use massive_memory::{Domain, Ending, Limits, Planned};
use serde_json::json;

use crate::cli::{lines, mma};
use crate::{Scratch, mentions, refused, replayed};

const YARD: &str = include_str!("../../episodes/planning/yard.pddl");
const SMALL: &str = include_str!("../../episodes/planning/yard-small.pddl");
const LARGE: &str = include_str!("../../episodes/planning/yard-large.pddl");

const OFFICE: &str = "(define (domain Office) (:requirements :adl :typing)
    (:types room thing - object  pen key - thing)  (:constants Home - room)
    (:predicates (at ?r - room) (lies ?t - thing ?r - room) (in-bag ?t - (either pen key)) (locked ?r - room))
    (:action go :parameters (?from ?to - room)
        :precondition (and (at ?from) (not (= ?from ?to)) (not (locked ?to)))
        :effect (and (at ?to) (not (at ?from))
            (forall (?t - thing) (when (in-bag ?t) (and (lies ?t ?to) (not (lies ?t ?from)))))))
    (:action pack :parameters (?t - (either pen key) ?r) :precondition (and (at ?r) (lies ?t ?r)) :effect (in-bag ?t))
    (:action unpack :parameters (?t) :precondition (in-bag ?t) :effect (not (in-bag ?t)))
    (:action unlock :parameters (?k - key ?r - room) :precondition (and (in-bag ?k) (at home)) :effect (not (locked ?r))))";

const ERRAND: &str =
    "(define (problem errand) (:domain office) (:objects work - room biro - pen yale - key)
    (:init (at home) (lies biro home) (lies yale home) (locked work)) ; The key has to stay.
    (:goal (and (at work) (lies biro work) (lies yale home) (not (in-bag biro)))))";

async fn plan(scratch: &Scratch, domain: &str, problem: &str) -> massive_memory::Result<Planned> {
    let domain = Domain::pddl("domain.pddl", domain)?;
    scratch.agent.plan(&domain, domain.problem("problem.pddl", problem)?).await
}

#[tokio::test]
async fn types_equality_negation_and_conditional_effects_are_planned_with() {
    let steps = plan(&Scratch::new(), OFFICE, ERRAND).await.unwrap().plan.unwrap();
    let (mut here, mut bag, mut is_locked) = ("home", BTreeSet::new(), true);
    let mut lies = BTreeMap::from([("biro", "home"), ("yale", "home")]);
    for step in &steps {
        match Vec::from_iter(step.trim_matches(['(', ')']).split(' '))[..] {
            ["pack", thing, room] if room == here && lies[thing] == here => _ = bag.insert(thing),
            ["unpack", thing] if bag.remove(thing) => {}
            ["unlock", "yale", "work"] if bag.contains("yale") && here == "home" => {
                is_locked = false
            }
            ["go", from, to] if from == here && from != to && !is_locked => here = to,
            _ => panic!("{step} cannot be taken in {steps:?}"),
        }
        lies.extend(bag.iter().map(|thing| (*thing, here)));
    }
    assert_eq!(
        (here, lies["biro"], lies["yale"], bag.contains("biro")),
        ("work", "work", "home", false)
    );

    let [domain, problem] = [OFFICE, ERRAND]
        .map(|text| text.to_uppercase().replace('\n', "\r\n").replace("    ", "\t"));
    assert_eq!(plan(&Scratch::new(), &domain, &problem).await.unwrap().plan.unwrap(), steps);
}

#[tokio::test]
async fn what_is_unsupported_or_wrong_is_named_with_its_line() {
    for (old, new, place, wanted) in [
        (
            "(not (locked ?to))",
            "(or (at ?to) (at ?from))",
            "domain.pddl:5",
            "disjunctive conditions (`or`) are not supported",
        ),
        (
            "(not (locked ?to))",
            "(exists (?k - key) (in-bag ?k))",
            "domain.pddl:5",
            "existential conditions (`exists`)",
        ),
        (
            "(not (locked ?to))",
            "(forall (?k - key) (in-bag ?k))",
            "domain.pddl:5",
            "universal conditions (`forall`)",
        ),
        (
            "(at ?to) (not",
            "(increase (total-cost) 1) (not",
            "domain.pddl:6",
            "numbers and action costs (`increase`)",
        ),
        ("(:constants Home - room)", "(:functions (fuel))", "domain.pddl:2", "(`:functions`)"),
        ("(:action unpack", "(:durative-action unpack", "domain.pddl:9", "durative actions"),
        ("(:action unpack", "(:derived unpack", "domain.pddl:9", "derived predicates"),
        (
            "(locked ?to)",
            "(lockd ?to)",
            "domain.pddl:5",
            "no predicate `lockd`; did you mean `locked`?",
        ),
        (
            "(locked ?to)",
            "(locked ?to ?to)",
            "domain.pddl:5",
            "is declared with 1 argument, and has 2",
        ),
        ("(locked ?to)", "(locked ?t)", "domain.pddl:5", "`?t` is not a parameter"),
        ("?k - key", "?k - keys", "domain.pddl:10", "no type `keys`"),
        (":effect (in-bag ?t))", ":effect (in-bag ?t)", "domain.pddl:1", "never closed"),
        ("(lies biro work)", "(lies biro wrok)", "problem.pddl:3", "did you mean `work`?"),
        (
            "(lies biro work)",
            "(lies work biro)",
            "problem.pddl:3",
            "`work` is of type room, and this place takes thing",
        ),
        ("(locked work)", "(= (fuel) 3)", "problem.pddl:2", "numbers and action costs"),
        ("(:goal", "(:metric minimize (total-time)) (:goal", "problem.pddl:3", "(`:metric`)"),
        ("(:domain office)", "(:domain shop)", "problem.pddl:1", "another domain"),
    ] {
        let scratch = Scratch::new();
        refused(
            plan(&scratch, &OFFICE.replace(old, new), &ERRAND.replace(old, new)).await,
            &[place, wanted],
        );
        assert!(!scratch.path().exists());
    }
    refused(Domain::pddl("deep.pddl", &"(".repeat(100_000)), &["limit of 64"]);
    refused(Domain::pddl("empty.pddl", ""), &["starts with `(define`"]);
    refused(
        plan(&Scratch::with("office(_, mine).").await, OFFICE, ERRAND).await,
        &["another task named `office`"],
    );
}

#[tokio::test]
async fn having_no_plan_differs_from_running_out_and_both_replay() {
    let mut scratch = Scratch::new();
    let ring =
        SMALL.split("(:goal").next().unwrap().to_owned() + "(:goal (and (on c1 c2) (on c2 c1))))";
    let locked_out = ERRAND.replace("(lies yale home) (locked", "(locked");
    for (domain, problem, reason) in
        [(YARD, &ring, "every state"), (OFFICE, &locked_out, "at(work)")]
    {
        let planned = plan(&scratch, domain, problem).await.unwrap();
        assert_eq!((planned.outcome, planned.plan), (Ending::NoPlan, None));
        mentions(
            &scratch.agent.why(planned.episode.unwrap()).await.unwrap().to_string(),
            &["no plan exists", reason],
        );
    }
    for (limits, flag) in [
        (Limits { steps: 20_000, ..Limits::default() }, "--max-steps"),
        (Limits { memory: 1 << 20, ..Limits::default() }, "--max-memory"),
    ] {
        scratch.agent = scratch.agent.with_limits(limits);
        let planned = plan(&scratch, YARD, &ring).await.unwrap();
        assert_eq!((planned.outcome, planned.plan), (Ending::GaveUp, None));
        mentions(&planned.reason.unwrap(), &[flag]);
    }
    scratch.agent = scratch.agent.with_limits(Limits { steps: 20_000, ..Limits::default() });
    assert_eq!(plan(&scratch, YARD, LARGE).await.unwrap().outcome, Ending::GaveUp);
    scratch.agent = scratch.agent.with_limits(Limits { steps: 500, ..Limits::default() });
    let unbegun = plan(&scratch, YARD, LARGE).await.unwrap();
    assert_eq!((unbegun.outcome, unbegun.episode), (Ending::GaveUp, None));
    assert_eq!(replayed(&scratch.reopened()).await, [5, 5, 0, 0]);
}

#[test]
fn practice_on_a_small_problem_halves_the_search_on_a_large_one() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, line) = (folder.path(), |size| {
        format!("plan episodes/planning/yard.pddl episodes/planning/yard-{size}.pddl")
    });
    let expanded = |agent| {
        lines(folder, &format!("{} --agent {agent}", line("large")), "")[0]["expanded"]
            .as_u64()
            .unwrap()
    };
    let (status, plan, notes) =
        mma(folder, &format!("{} --learn --agent practised", line("small")), "");
    let (steps, comments): (Vec<_>, Vec<_>) = plan.lines().partition(|line| line.starts_with('('));
    assert_eq!(
        (status, comments[0]),
        (0, format!("; cost = {} (unit cost)", steps.len()).as_str())
    );
    mentions(&notes, &["the task `yard`", "by prodigy"]);
    assert!(2 * expanded("practised") < expanded("fresh"));

    let (_, why, _) = mma(folder, "why last --agent practised", "");
    mentions(&why, &["by prefer(goal(on(", "1. lift(", ", for lifted("]);
    mentions(&mma(folder, "show yard.pddl --agent practised", "").1, &["action(yard, lift(C, S),"]);
    assert_eq!(lines(folder, "replay --agent practised", "")[0]["same"], json!(2));
    let versions = lines(folder, "history --agent fresh", "").len();
    expanded("fresh");
    assert_eq!(
        lines(folder, "history --agent fresh", "").len(),
        versions,
        "the domain is loaded once"
    );
}
