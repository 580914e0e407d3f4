//! The learners of rules, on their worked examples and on domains of our own.

use massive_memory::input::{self, Options};
use massive_memory::{Learned, Problems, Result, Revert, Source};
use serde_json::{Value, json};

use crate::cli::{lines, mma};
use crate::{Scratch, file, mentions, refused, replayed};

const CUP: &str = include_str!("../../theories/domains/cup.mma");
const CUPS: &str = include_str!("../../episodes/cups.csv");
const VESSELS: &str = include_str!("../../episodes/vessels.csv");
pub const LENDING: &str = include_str!("../../theories/domains/lending.mma");
const MATERIALS: [&str; 2] = [
    include_str!("../../theories/domains/materials.mma"),
    include_str!("../../episodes/materials.jsonl"),
];
const BY_HANDLE: &str = "graspable(X) :- X.handle = true.\n";

/// An agent that has a theory, and has stored the cases of a task whose answers are named after it.
pub async fn knowing(theory: &str, task: &str, cases: Problems) -> Scratch {
    let scratch = Scratch::with(theory).await;
    scratch.agent.store(task, cases, task).await.unwrap();
    scratch
}

pub async fn learn(theory: &str, task: &str, cases: &str, strategy: &str) -> Result<Learned> {
    knowing(theory, task, file(cases)).await.using(strategy).learn(task).await
}

pub async fn diff(theory: &str, task: &str, cases: &str, strategy: &str) -> Vec<String> {
    learn(theory, task, cases, strategy).await.unwrap().diff
}

/// The share of some cases that an agent answers rightly.
pub async fn accuracy(scratch: &Scratch, task: &str, cases: &[Value]) -> f64 {
    let answers = scratch.agent.ask_all(task, Problems::new(cases).unwrap()).await.unwrap().answers;
    let right = answers.iter().zip(cases).filter(|(own, case)| json!(own.answer) == case[task]);
    right.count() as f64 / cases.len() as f64
}

/// Made-up applications, of which one in `slips` has the wrong answer.
pub fn applications(seed: u64, count: usize, slips: usize) -> Vec<Value> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let case = |number: usize| {
        let (age, debt, guarantor) = (rng.u32(12..70), rng.u32(..100), rng.u8(..4) == 0);
        let job = ["salaried", "salaried", "casual", "none"][rng.usize(..4)];
        let is_granted = age >= 18 && ((job == "salaried" && debt <= 60) || guarantor);
        let answer = ["no", "yes"][usize::from(is_granted != (number % slips == slips - 1))];
        json!({"age": age, "debt": debt, "job": job, "guarantor": guarantor, "town": format!("t{}", rng.u8(..3)), "grant": answer})
    };
    (0..count).map(case).collect()
}

#[tokio::test]
async fn ebg_regresses_a_proof_and_stops_at_what_is_operational() {
    let (theory, case) = (
        include_str!("../../theories/domains/stacking.mma"),
        include_str!("../../episodes/stacks.jsonl"),
    );
    let start =
        "+ stack(A, true) :- B = A.top, C = A.base, volume(B, D), density(B, E), F is D * E";
    assert_eq!(
        diff(theory, "stack", case, "ebg").await,
        [format!("{start}, isa(C, endtable), F < 5.")]
    );
    assert_eq!(diff(theory, "stack", &case.replace("0.1", "6"), "ebg").await, [""; 0]);
    let heavy = case.replace("isa(o2, endtable)", "volume(o2, 2)\", \"density(o2, 3)");
    assert_eq!(
        diff(theory, "stack", &heavy, "ebg").await,
        [format!("{start}, volume(C, G), density(C, H), I is G * H, F < I.")]
    );

    let ([theory, cases], start) =
        (MATERIALS, "+ cup(A, true) :- B = A.thing, made_from(B, C), light_mat(C)");
    let (first, end) = (cases.lines().next().unwrap(), "has_flat_bottom(B), up_concave(B).");
    for (strategy, how) in [("ebg", "has_handle"), ("ebg([graspable/1])", "graspable")] {
        assert_eq!(
            diff(theory, "cup", first, strategy).await,
            [format!("{start}, {how}(B), {end}")]
        );
    }
}

#[tokio::test]
async fn ebg_changes_no_answer_and_keeps_only_what_saves_steps_on_asks() {
    let theory = "t(P, early) :- P.n > 90.
        t(P, fit) :- fits(P.n).
        t(P, N) :- next(P.n, N).
        fits(N) :- numlist(1, 200, All), member(M, All), M > 300, N > 0.
        fits(N) :- N > 50.
        fits(N) :- numlist(1, 500, _), N =:= 7.
        next(N, M) :- N > 20, M is N + 1.
        next(_, 0).";
    let cases = || Problems::new((0..100).map(|n| json!({"n": n, "t": "any"}))).unwrap();
    let scratch = knowing(theory, "t", cases()).await;
    let answers = async || {
        let all = scratch.agent.ask_all("t", cases()).await.unwrap().answers;
        all.into_iter().map(|one| one.answer).collect::<Vec<_>>()
    };
    let written = Scratch::with(theory).await.agent.ask_all("t", cases()).await.unwrap().answers;
    let written: Vec<_> = written.into_iter().map(|one| one.answer).collect();
    let learned = async || scratch.agent.show(Some("t.learned")).await.unwrap();
    assert_eq!(scratch.using("ebg").learn("t").await.unwrap().added, 2);
    for n in 0..19 {
        scratch.answer(json!({"n": n + 40})).await;
    }
    assert_eq!(learned().await.matches("is on probation").count(), 2);
    assert_eq!(answers().await, written);
    mentions(&learned().await, &["B > 50 saves", "B =:= 7 is dropped"]);
    assert_eq!(answers().await, written);
    // Once the asks are such that it never applies, the other goes too.
    let low = Problems::new((0..1000).map(|n| json!({"n": n % 50}))).unwrap();
    scratch.agent.ask_all("t", low).await.unwrap();
    mentions(&learned().await, &["B > 50 is dropped"]);
    assert_eq!(replayed(&scratch.agent).await[2], 0);
}

#[tokio::test]
async fn ebg_unfolds_a_method_that_works_its_answer_out_only_where_that_is_safe() {
    let theory =
        "t(P, Fee) :- member(Rate, [3, 2]), allowed(P, Rate), known(P), fee(P.n, Rate, Fee).
        allowed(P, Rate) :- P.n > 5, Rate = 3.
        allowed(_, 2).
        known(P) :- P.n > 100.
        known(P) :- P.n > 0.
        fee(N, Rate, Fee) :- Fee is N * Rate.";
    let learned = diff(theory, "t", "n,t\n1,any\n", "ebg").await;
    assert_eq!(
        learned,
        ["+ t(A, B) :- member(C, [3, 2]), allowed(A, C), A.n > 0, D = A.n, B is D * C."]
    );
}

#[tokio::test]
async fn ioe_keeps_what_the_explanations_share() {
    let [theory, cases] = MATERIALS;
    let handled = cases.replace("width(o2, small)", "has_handle(o2)");
    for (cases, middle) in [
        (cases, "made_from(B, plastic), light_mat(plastic), graspable(B)"),
        (&cases.replace("o2, plastic", "o2, paper"), "made_from(B, C), light_mat(C), graspable(B)"),
        (&handled, "made_from(B, plastic), light_mat(plastic), has_handle(B)"),
    ] {
        assert_eq!(
            diff(theory, "cup", cases, "ioe").await[1],
            format!("+ cup(A, true) :- B = A.thing, {middle}, has_flat_bottom(B), up_concave(B).")
        );
    }
    let route = "ship(P, true) :- near(P.from, P.to).  near(A, B) :- zone(A, _Z), zone(B, _Y).  zone(a, 1).  zone(b, 1).  zone(c, 2).  zone(d, 2).";
    let learned = diff(route, "ship", "from,to,ship\na,b,true\nc,d,true\n", "ioe").await;
    assert_eq!(learned[1], "+ ship(A, true) :- B = A.from, C = A.to, zone(B, D), zone(C, D).");
    refused(learn(route, "ship", "from,to,ship\na,b,true\n", "ioe").await, &["two cases or more"]);
}

#[tokio::test]
async fn iou_adds_what_no_explanation_mentions() {
    let learned = diff(CUP, "cup", VESSELS, "iou").await;
    assert!(
        learned.len() == 3
            && learned[1..]
                .iter()
                .all(|rule| rule.ends_with("A.concave = true, A.volume = small.")),
        "{learned:?}"
    );
    let white = VESSELS.replace("small,red", "small,white").replace("large,red", "small,red");
    mentions(&diff(CUP, "cup", &white, "iou").await[1], &["A.volume = small", "A.colour = white"]);
    let alike = VESSELS.replace("true,true,,,small,,", "true,true,true,,small,styrofoam,");
    refused(learn(CUP, "cup", &alike, "iou").await, &["no unexplained feature", "`enigma`"]);

    let salaried = |seed| {
        Vec::from_iter(
            applications(seed, 400, usize::MAX).into_iter().filter(|own| own["guarantor"] == false),
        )
    };
    let scratch = knowing(LENDING, "grant", Problems::new(salaried(1)).unwrap()).await;
    scratch.using("iou").learn("grant").await.unwrap();
    assert!(accuracy(&scratch, "grant", &salaried(2)).await > 0.98);
}

#[tokio::test]
async fn enigma_deduces_where_that_helps_and_induces_elsewhere() {
    let (theory, cases) = (
        include_str!("../../theories/domains/supports.mma"),
        include_str!("../../episodes/supports.jsonl"),
    );
    let rules = |first: &str, more: &str| {
        [
            format!("+ cup(A, true) :- B = A.thing, light(B), {more}flat(B), {first}(B)."),
            format!(
                "+ cup(A, true) :- B = A.thing, light(B), {more}body(B, C), support(B, D), above(C, D), concave(B)."
            ),
        ]
    };
    assert_eq!(diff(theory, "cup", cases, "enigma").await[1..3], rules("small_bottom", ""));
    let handled = cases.replace("\"light(it)\"", "\"light(it)\", \"handle(it)\"");
    assert_eq!(
        diff(theory, "cup", &handled, "enigma").await[1..3],
        rules("small_bottom", "handle(B), ")
    );
    let shallow = cases.replace("\"flat(it)\", \"concave(it)\"", "\"flat(it)\"");
    assert_eq!(diff(theory, "cup", &shallow, "enigma").await[1..3], rules("concave", ""));
}

#[tokio::test]
async fn the_learners_find_thresholds_and_those_that_bear_noise_do() {
    for (strategy, slips, least) in [
        ("either", usize::MAX, 0.98),
        ("aq", usize::MAX, 0.97),
        ("ga_aq", usize::MAX, 0.97),
        ("enigma(0.1)", 20, 0.93),
        ("kbann", 20, 0.93),
        ("kbann_rules", 20, 0.93),
        ("aq_ga", 20, 0.93),
        ("either(2)", 20, 0.95),
    ] {
        let theory = if strategy.contains("aq") { "" } else { LENDING };
        let scratch =
            knowing(theory, "grant", Problems::new(applications(1, 400, slips)).unwrap()).await;
        scratch.using(strategy).learn("grant").await.unwrap();
        let share = accuracy(&scratch, "grant", &applications(2, 500, usize::MAX)).await;
        assert!(share >= least, "{strategy} gets {share}");
    }
}

#[tokio::test]
async fn either_makes_the_one_edit_that_mends_each_fault() {
    for (sound, damaged, repair) in [
        (BY_HANDLE, "", "+ graspable(A) :- A.handle = true."),
        ("X.width = small, ", "", "+ graspable(A) :- insulating(A), A.width = small."),
        (
            "insulating(X) :- X.material = ceramic.\n",
            "",
            "+ insulating(A) :- A.material = ceramic.",
        ),
        ("X.flat = true", "X.flat = true, X.colour = red", "+ stable(A) :- A.flat = true."),
    ] {
        let learned = diff(&CUP.replace(sound, damaged), "cup", CUPS, "either").await;
        assert_eq!(
            learned.iter().filter(|line| line.starts_with('+')).collect::<Vec<_>>(),
            [repair]
        );
    }
    assert_eq!(diff(CUP, "cup", CUPS, "either").await, [""; 0]);
    refused(learn("", "cup", CUPS, "either").await, &["has none", "`aq`"]);
}

#[tokio::test]
async fn a_revision_outranks_what_it_revises_until_that_changes_or_it_is_reverted() {
    let damaged = CUP.replace(BY_HANDLE, "");
    let scratch = knowing(&damaged, "cup", file(CUPS)).await;
    let (agent, mug) =
        (&scratch.agent, json!({"light": true, "flat": true, "concave": true, "handle": true}));
    let ask = async || agent.ask("cup", &mug).await.unwrap();
    assert_eq!(json!(ask().await.answer), false);
    scratch.using("either").learn("cup").await.unwrap();
    let reply = ask().await;
    assert_eq!((json!(reply.answer), reply.source), (json!(true), Source::Rule));
    mentions(
        &agent.why(reply.episode).await.unwrap().to_string(),
        &["rules.mma:3", "graspable(A)  at cup.learned.mma"],
    );
    mentions(&agent.show(Some("cup.learned")).await.unwrap(), &["% Added graspable"]);
    let printed = Scratch::with(&agent.show(None).await.unwrap()).await;
    assert_eq!(printed.agent.ask("cup", &mug).await.unwrap().answer, reply.answer);

    agent.revert(Revert::Version(agent.history(None, 1).await.unwrap()[0].version)).await.unwrap();
    assert_eq!(json!(ask().await.answer), false);
    scratch.using("either").learn("cup").await.unwrap();
    mentions(
        &scratch.load(&damaged.replace("= small", "= tiny")).await.unwrap().join("\n"),
        &["is dropped"],
    );
    assert_eq!(replayed(&scratch.reopened()).await, [3, 3, 0, 0]);
}

/// Every robot of the MONK's problems, with a concept of its values and of whether it meets the first.
fn robots(concept: impl Fn(&[u8], bool) -> bool) -> Vec<Value> {
    let robot = |line: &str| {
        let cells: Vec<&str> = line.split(',').collect();
        let values: Vec<u8> = cells[..6].iter().map(|cell| cell[1..].parse().unwrap()).collect();
        let fields = (1..=6).map(|place| (format!("a{place}"), json!(cells[place - 1])));
        let answer = ("t".into(), json!(concept(&values, cells[6] == "true")));
        Value::Object(fields.chain([answer]).collect())
    };
    include_str!("../../episodes/monks.csv").lines().skip(1).map(robot).collect()
}

#[tokio::test]
async fn aq_recovers_the_monks_concepts_and_ga_aq_their_fields() {
    let first = robots(|_, first| first);
    let third = robots(|a, _| (a[4] == 3 && a[3] == 1) || (a[4] != 4 && a[1] != 3));
    for (cases, conditions, fields) in
        [(&first, vec![1, 2, 2, 2], "[a1, a2, a5]"), (&third, vec![2, 2], "[a2, a4, a5]")]
    {
        let scratch = knowing("", "t", Problems::new(cases).unwrap()).await;
        let learned = scratch.using("aq").learn("t").await.unwrap().diff;
        let sizes = learned.iter().map(|rule| rule.matches("A.a").count()).filter(|size| *size > 0);
        assert_eq!(
            (sizes.collect(), accuracy(&scratch, "t", cases).await),
            (conditions, 1.0),
            "{learned:?}"
        );
        mentions(&scratch.using("ga_aq").learn("t").await.unwrap().reasons.join("\n"), &[fields]);
    }
    // One label in 20 is wrong, as in the third of the MONK's problems.
    let mut noisy = third.clone();
    noisy.iter_mut().step_by(19).for_each(|robot| robot["t"] = json!(robot["t"] == false));
    let scratch = knowing("", "t", Problems::new(&noisy).unwrap()).await;
    assert!(scratch.using("aq_ga").learn("t").await.unwrap().clauses < 10);
    assert!(accuracy(&scratch, "t", &third).await > 0.95);
    // An untrained network answers as the rules that it was made from.
    let scratch = knowing("", "t", Problems::new(&first).unwrap()).await;
    scratch.using("then(aq, kbann(0))").learn("t").await.unwrap();
    mentions(&scratch.agent.show(Some("t.learned")).await.unwrap(), &["t_unit("]);
    assert_eq!(accuracy(&scratch, "t", &first).await, 1.0);
}

#[tokio::test]
async fn an_untrained_network_agrees_with_its_rules_and_recursion_is_declined() {
    let theory = CUP
        .replace("X.material = styrofoam", "X.foam = true")
        .replace("X.material = ceramic", "X.clay = true")
        .replace("X.width = small", "X.narrow = true");
    let names = ["light", "flat", "concave", "handle", "narrow", "foam", "clay"];
    let thing = |bits: usize| {
        Value::Object((0..7).map(|bit| (names[bit].into(), json!(bits >> bit & 1 == 1))).collect())
    };
    let things = || Problems::new((0..128).map(thing)).unwrap();
    for (theory, count) in [(theory.clone(), 11), (theory.replace(BY_HANDLE, ""), 6)] {
        let scratch = knowing(&theory, "cup", file("light,cup\ntrue,true\nfalse,false\n")).await;
        let cups = async || {
            let answers = scratch.agent.ask_all("cup", things()).await.unwrap().answers;
            (0..128).filter(|number| json!(answers[*number].answer) == true).collect::<Vec<_>>()
        };
        let by_rules = cups().await;
        scratch.using("kbann(0)").learn("cup").await.unwrap();
        assert_eq!((by_rules.len(), cups().await), (count, by_rules));
    }
    let recursive =
        "t(P, far) :- path(P.n).  path(N) :- N =:= 0.  path(N) :- N > 0, M is N - 1, path(M).";
    refused(
        learn(recursive, "t", "n,t\n1,far\n-1,near\n", "kbann").await,
        &["path / 1 is recursive", "`either`"],
    );
}

#[tokio::test]
async fn a_unit_is_read_back_as_m_of_n_rules() {
    let strategy = ":- strategy.  :- extends(kbann_rules).
        learn(unit(Bias), _, Reasons) :-
            clusters([a-6.2, b-1.2, c-6.1, d-1.0, e-1.2, f-6.0, g-1.0], Clusters),
            findall(reason([Body]), body(Clusters, Bias, Body), Reasons).";
    let scratch = knowing(strategy, "cup", file(CUPS)).await;
    for (bias, rules) in [
        (-11, &["[at_least(2, [a, c, f])]"][..]),
        (-17, &["[a, c, f]"]),
        (-14, &["[a, c, f]", "[at_least(2, [a, c, f]), at_least(2, [b, d, e, g])]"]),
    ] {
        let learned = scratch.using(&format!("unit({bias})")).rehearse("cup").await.unwrap();
        assert_eq!(learned.reasons, rules);
    }
}

#[tokio::test]
async fn covering_works_from_facts_alone_with_the_predicates_that_a_task_allows() {
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut facts, mut examples) = (String::new(), Vec::new());
    for train in 0..300 {
        let cars: Vec<[bool; 3]> = (0..3).map(|_| [rng.bool(), rng.bool(), rng.bool()]).collect();
        for (car, [short, closed, round]) in cars.iter().enumerate() {
            let name = format!("c{train}_{car}");
            facts += &format!("has_car(t{train}, {name}). has_load({name}, l{name}).\n");
            let own = [(short, "short(", ""), (closed, "closed(", ""), (round, "circle(", "l")];
            facts.extend(
                own.iter()
                    .filter(|(holds, ..)| **holds)
                    .map(|(_, test, of)| format!("{test}{of}{name}).\n")),
            );
        }
        let sign =
            ["neg", "pos"][usize::from(cars.iter().any(|[short, _, round]| *short && *round))];
        examples.push(format!("{sign}(east(t{train})).\n"));
    }
    let options = Options { expected_column: Some("east".into()), ..Options::default() };
    let read =
        |text: &str| input::parse("exs.pl", text.as_bytes(), &options).map(|own| own.problems);
    let cases = read(&format!("% Trains.\n{}", examples.concat())).unwrap();
    let scratch = knowing(&facts, "east", cases).await;
    let learned = scratch.using("aq").learn("east").await.unwrap();
    assert_eq!(learned.diff.len(), 2, "{learned:?}");
    mentions(&learned.diff[0], &["has_car(A.arg1, B)", "short(B)", "has_load(B, C), circle(C)"]);

    scratch
        .load(&format!(":- task(east, [predicates([has_car/2, short/1])]).\n{facts}"))
        .await
        .unwrap();
    scratch.using("aq").learn("east").await.unwrap();
    assert!(!scratch.agent.show(Some("east.learned")).await.unwrap().contains("circle"));
    refused(read("pos(east(t1)).\nneg(west(t2)).\n"), &["line 2", "another relation"]);
    refused(read("pos(east(t1)).\nshort(c1).\n"), &["line 2", "`load`"]);
}

#[test]
fn examples_of_a_relation_need_no_answer_column_and_a_table_does() {
    let folder = tempfile::tempdir().unwrap();
    let (at, examples) = (folder.path(), folder.path().join("exs.pl"));
    std::fs::write(&examples, "pos(east(t1)).\nneg(east(t2)).\n").unwrap();
    let quoted = shlex::try_quote(examples.to_str().unwrap()).unwrap();
    assert_eq!(lines(at, &format!("teach east {quoted}"), "")[0]["taught"], 2);
    let (status, _, errors) = mma(at, "teach cup episodes/cups.csv", "");
    assert!(status == 2 && errors.contains("--answer"), "{errors}");
}

#[test]
fn advice_says_which_strategies_fit_and_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path();
    let fitting = |line: &str, key: &str| {
        let told = lines(at, line, "").remove(0);
        let each = told[key].as_array().unwrap().iter();
        each.filter_map(|line| line.as_str()?.strip_suffix(" fits.").map(String::from))
            .collect::<Vec<_>>()
            .join(" ")
    };
    lines(at, "teach cup episodes/vessels.csv --answer cup --no-learn", "");
    assert_eq!(fitting("learn cup --advise", "advice"), "default ebl_vs aq ga_aq aq_ga disciple");
    lines(at, "load theories/domains/cup.mma", "");
    assert_eq!(
        fitting("learn cup --advise", "advice"),
        "default occam ioe iou enigma either kbann kbann_rules"
    );
    mentions(
        &mma(at, "learn cup --advise", "").1,
        &["only too general", "ebg does not fit: it is for a theory that is right"],
    );

    lines(at, "learn cup --strategy iou", "");
    let before = lines(at, "history", "");
    lines(at, "learn cup --strategy either --dry-run", "");
    for (task, expected) in [
        ("concept, noisy, incorrect", "default enigma"),
        ("revision, both, incorrect", "either kbann kbann_rules"),
        ("revision, noisy, incorrect", "kbann kbann_rules"),
        ("concept, positives, none", ""),
    ] {
        assert_eq!(fitting(&format!("learn cup --strategy 'advice({task})'"), "reasons"), expected);
    }
    assert_eq!(lines(at, "history", ""), before);
}

#[test]
fn learners_can_be_evaluated_run_and_backtested() {
    let folder = tempfile::tempdir().unwrap();
    let (at, theory) = (folder.path(), folder.path().join("lending.mma"));
    std::fs::write(&theory, format!(":- task(grant, [strategy(either)]).\n{LENDING}")).unwrap();
    lines(at, &format!("load {}", shlex::try_quote(theory.to_str().unwrap()).unwrap()), "");
    let cases: String =
        applications(1, 200, usize::MAX).iter().map(|case| format!("{case}\n")).collect();
    let scores = lines(
        at,
        "eval - --answer grant --task grant --strategy either --strategy analogy",
        &cases,
    );
    let [revised, written] = [0, 1].map(|place| scores[place]["right"].as_u64().unwrap());
    assert!(revised >= 190 && written < 160, "{scores:?}");
    let lived = lines(at, "run grant - --answer grant", &cases).pop().unwrap();
    assert!(lived["right"].as_u64() > Some(written + 10), "{lived}");
    assert_eq!(lines(at, "backtest grant", "")[0]["right"], lived["right"]);
    assert_eq!(lines(at, "replay", "")[0]["same"], 200);
}
