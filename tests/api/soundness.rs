//! What the learners of rules must not do to theories that are written in awkward ways.

use massive_memory::{Problems, Theory, input};
use serde_json::{Value, json};

use crate::learners::{diff, knowing, learn};
use crate::{Scratch, file, mentions, refused};

/// Loans that are granted to adults with little debt, unless they work for one employer.
fn loans() -> Problems {
    let case = |n: usize| {
        let (age, debt, employer) = (10 + n * 7 % 50, n * 13 % 100, ["acme", "zeta", "orb"][n % 3]);
        let is_granted = age >= 18 && debt < 80 && employer != "zeta";
        json!({"age": age, "debt": debt, "employer": employer, "t": if is_granted { "yes" } else { "no" }})
    };
    Problems::new((0..90).map(case)).unwrap()
}

async fn answer(scratch: &Scratch, problem: Value) -> Value {
    scratch.answer(problem).await[0].clone()
}

#[tokio::test]
async fn ebg_keeps_answers_under_negation_and_guards_or_declines() {
    let case = "x,y,t\n1,2,p\n";
    for (theory, problem) in [
        (
            "t(P, p) :- \\+ bad(P.x, V), kind(P, V), ok(P).  bad(2, z).  kind(P, w) :- P.y > 1.  ok(P) :- P.y > 0.",
            json!({"x": 2, "y": 2}),
        ),
        (
            "t(P, p) :- ok(P).  ok(P) :- P.y =:= 0.  ok(P) :- P.x / P.y < 3.",
            json!({"x": 1, "y": 0}),
        ),
        (
            "t(P, p) :- ok(P), known(P).  ok(P) :- P.y < 0.  ok(P) :- sqrt(P.y) < 3.  known(P) :- P.x > 0.",
            json!({"x": 1, "y": -4}),
        ),
    ] {
        let scratch = knowing(&format!("{theory}  t(_, q)."), "t", file(case)).await;
        let before = answer(&scratch, problem.clone()).await;
        assert_eq!(scratch.using("ebg").learn("t").await.unwrap().added, 1, "{theory}");
        assert_eq!(answer(&scratch, problem).await, before, "{theory}");
    }
    let rules = "one: t(P, p) :- ok(P).  two: t(P, q) :- P.x > 0.  ok(P) :- P.y > 1.";
    refused(
        learn(&format!(":- prefer(two, one).  {rules}"), "t", case, "ebg").await,
        &["written order"],
    );
    let counted = format!("{rules}  total(P, N) :- aggregate_all(count, t(P, _), N).");
    refused(learn(&counted, "t", case, "ebg").await, &["calls t as a plain predicate"]);
    let scratch = knowing(rules, "t", file(case)).await;
    let class = Theory::read("vip.mma", ":- class(x = 1).  ok(P) :- P.y > 9.", 99).unwrap();
    scratch.agent.load([class]).await.unwrap();
    refused(scratch.using("ebg").learn("t").await, &["the class `vip`"]);
}

#[tokio::test]
async fn methods_that_delegate_cut_or_give_an_unseen_answer_survive() {
    let adult = |employer: &str, debt: u32| json!({"age": 30, "debt": debt, "employer": employer});
    for theory in [
        "t(P, A) :- verdict(P, A).  t(_, no).  verdict(P, refer) :- P.debt > 999.  verdict(P, yes) :- P.age >= 18, P.debt < 80.",
        "t(P, refer) :- P.debt > 999, !.  t(P, yes) :- P.age >= 18, P.debt < 80, !.  t(_, no).",
    ] {
        for strategy in ["enigma", "iou", "kbann", "kbann_rules", "either"] {
            let scratch = knowing(theory, "t", loans()).await;
            scratch.using(strategy).learn("t").await.unwrap();
            for (problem, right) in [
                (adult("acme", 5), "yes"),
                (adult("zeta", 5), "no"),
                (adult("acme", 3000), "refer"),
            ] {
                assert_eq!(answer(&scratch, problem).await, right, "{strategy} on {theory}");
            }
        }
    }
    let scratch = knowing("t(P, no) :- P.age < 18, !, P.debt > 0.  t(_, yes).", "t", loans()).await;
    refused(scratch.using("enigma").learn("t").await, &["a cut", "`either`"]);
    refused(scratch.using("kbann(-1)").learn("t").await, &["-1 is not a count"]);
}

#[tokio::test]
async fn a_network_keeps_the_order_of_methods_and_the_guard_of_a_division() {
    let ordered =
        "t(P, no) :- P.employer = zeta.  t(P, yes) :- P.age >= 18, P.debt < 80.  t(_, no).";
    let learned = knowing(ordered, "t", loans()).await.using("kbann(0)").learn("t").await.unwrap();
    mentions(&learned.reasons[0], &["90 of the 90"]);
    let scratch =
        knowing("t(P, yes) :- P.debt > 0, P.age / P.debt > 0.3.  t(_, no).", "t", loans()).await;
    for strategy in ["kbann", "enigma"] {
        scratch.using(strategy).learn("t").await.unwrap();
        assert_eq!(answer(&scratch, json!({"age": 11, "debt": 0, "employer": "zeta"})).await, "no");
    }
}

#[tokio::test]
async fn either_deletes_a_test_on_a_local_variable_and_show_keeps_names() {
    let theory = "main: t(P, true) :- S is P.x + P.y, S > 5, S < 8.  t(_, false).";
    let rows = (0..64).map(|n| format!("{},{},{}\n", n / 8, n % 8, n / 8 + n % 8 > 5));
    let cases = String::from("x,y,t\n") + &rows.collect::<String>();
    assert_eq!(
        diff(theory, "t", &cases, "either").await[1..],
        ["+ t(A, true) :- B is A.x + A.y, B > 5."]
    );
    let scratch = knowing(theory, "t", file(&cases)).await;
    scratch.using("either").learn("t").await.unwrap();
    let printed = Scratch::with(&scratch.agent.show(None).await.unwrap()).await;
    assert_eq!(answer(&printed, json!({"x": 9, "y": 9, "$method": "main"})).await, true);
}

#[tokio::test]
async fn forgetting_an_experts_replies_lets_in_nothing_that_was_refused() {
    let network = include_str!("../../theories/domains/loudspeakers.mma");
    let scratch =
        knowing(network, "attach", file(include_str!("../../episodes/attachments.jsonl"))).await;
    let other =
        scratch.agent.ask("attach", json!({"part": "ring", "onto": "chassis_assy"})).await.unwrap();
    let expert =
        scratch.using("disciple").with_expert(|question, _| Some(!question.contains("scotch")));
    assert_eq!(expert.learn("attach").await.unwrap().clauses, 2);
    scratch.forget(other.episode).await.unwrap();
    let learned = scratch.agent.show(Some("attach.learned")).await.unwrap();
    assert!(
        learned.contains("It is sure")
            && !learned.contains("plausible")
            && !learned.contains("replied"),
        "{learned}"
    );
}

#[tokio::test]
async fn accepting_keeps_a_comment_inside_a_clause() {
    let scratch =
        Scratch::with("t(P, yes) :- P.age >= 18, % By law.\n    P.debt < 80.  t(_, no).").await;
    scratch.agent.teach("t", loans(), "t").await.unwrap();
    scratch.agent.accept(scratch.agent.proposals().await.unwrap()[0].proposal).await.unwrap();
    mentions(&scratch.agent.show(Some("rules")).await.unwrap(), &["% By law.", "zeta"]);
    assert_eq!(scratch.answer(json!({"age": 9, "debt": 5})).await, json!(["no", "rule"]));
}

#[tokio::test]
async fn examples_are_known_by_the_names_of_their_files() {
    let (scratch, options) = (
        Scratch::new(),
        input::Options { expected_column: Some("t".into()), ..Default::default() },
    );
    for (name, text) in
        [("a.pl", "/* Trains. */\npos(east(t1))."), ("b.f", "east(t2)."), ("b.n", "east(t3).")]
    {
        let cases = input::parse(name, text.as_bytes(), &options).unwrap().problems;
        scratch.agent.store("t", cases, "t").await.unwrap();
    }
    let all = crate::solutions(&scratch.agent, "retrieve(t, answer(true), _Set), size(_Set, N)")
        .await
        .unwrap();
    mentions(&all, &["2"]);
}

#[tokio::test]
async fn enigma_follows_alternatives_and_values_down_a_theory() {
    let theory = "t(P, yes) :- fit(P).  t(_, no).  fit(P) :- at(P, acme).  fit(P) :- at(P, orb).
        at(P, Employer) :- P.employer = Employer, years(P, N), N >= 0, P.debt < 80.  years(P, N) :- N is P.age - 18.";
    let learned = knowing(theory, "t", loans()).await.using("enigma(0)").learn("t").await.unwrap();
    mentions(&learned.reasons[0], &["90 of the 90"]);
    assert_eq!(learned.added, 2, "{learned:?}");
}

#[tokio::test]
async fn a_recursive_rule_is_repaired_and_no_network_is_advised_for_it() {
    let theory = "t(P, true) :- above(P.a, P.b).  t(_, false).  above(X, Y) :- boss(X, Y).  above(X, Y) :- boss(X, Z), senior(Z), above(Z, Y).
        boss(a, b).  boss(b, c).  boss(c, d).  boss(d, e).  senior(b).";
    let pairs =
        ('a'..='e').flat_map(|a| ('a'..='e').map(move |b| json!({"a": a, "b": b, "t": a < b})));
    let scratch = knowing(theory, "t", Problems::new(pairs).unwrap()).await;
    let advice = scratch.using("advice").rehearse("t").await.unwrap().reasons.join("\n");
    mentions(&advice, &["kbann does not fit: the rules are recursive.", "either fits."]);
    assert_eq!(
        scratch.using("either").learn("t").await.unwrap().diff[1..],
        ["+ above(A, B) :- boss(A, C), above(C, B)."]
    );
}
