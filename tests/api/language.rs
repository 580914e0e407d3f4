//! What theories compute, and how they stop.

use massive_memory::Limits;
use serde_json::json;

use crate::{Scratch, mentions, refused, solutions};

#[tokio::test]
async fn the_library_gives_the_solutions_on_file() {
    let scratch = Scratch::with("age(ann, 30). age(bob, 25). age(cy, 30). double(X, Y) :- Y is X * 2. add(X, A, B) :- B is A + X.").await;
    for case in include_str!("library.txt")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('%'))
    {
        let (goal, expected) = case.split_once(" ==> ").unwrap();
        match (solutions(&scratch.agent, goal).await, expected.strip_prefix("error: ")) {
            (Err(error), Some(part)) => mentions(&error.to_string(), &[part]),
            (found, _) => assert_eq!(
                found.map_err(|error| error.to_string()).as_deref(),
                Ok(expected),
                "{goal}"
            ),
        }
    }
}

#[tokio::test]
async fn fields_are_read_just_before_the_goal_that_needs_them() {
    for (theory, problem, expected) in [
        ("t(P, walk) :- P.km < 2.  t(_, ride).", json!({"km": 5}), json!("ride")),
        ("t(P, walk) :- P.km < 2.  t(_, ride).", json!({"km": null}), json!("ride")),
        ("t(P, P.a.'b c'.D).", json!({"a": {"b c": {"D": [1, true]}}}), json!([1, true])),
        ("t(P, P.a.b).", json!({"a": 3}), json!(null)),
        ("t(P, yes) :- \\+ P.flag = on.", json!({}), json!("yes")),
        ("t(P, yes) :- P.flag \\= on.", json!({}), json!(null)),
        ("t(P, yes) :- ( P.a = 1 ; P.b = 1 ).", json!({"b": 1}), json!("yes")),
        ("t(P, P.late) :- !.  t(_, other).", json!({}), json!(null)),
        (
            "t(P, yes) :- at_least(2, [P.a > 0, P.b > 0, P.c > 0]).",
            json!({"a": 1, "c": 1}),
            json!("yes"),
        ),
        (
            "t(P, yes) :- at_least(2, [P.a > 0, P.b > 0, P.c > 0]).",
            json!({"a": 1, "b": 0}),
            json!(null),
        ),
        (
            "t(P, L) :- findall(I.n, member(I, P.items), L).",
            json!({"items": [{"n": 1}, {}, {"n": 3}]}),
            json!([1, 3]),
        ),
        (
            "t(P, S) :- aggregate_all(sum(I.n), member(I, P.items), S).",
            json!({"items": [{"n": 1}, {"n": 2.5}]}),
            json!(3.5),
        ),
        ("t(P, V) :- atom_concat(f, 1, Name), field(P, Name, V).", json!({"f1": "x"}), json!("x")),
        (
            "t(P, A-B) :- setof(L.n, member(L, P.l), A), bagof(N, K^(member(K, P.l), N = K.n), B).",
            json!({"l": [{"n": 2}, {"n": 1}]}),
            json!({"functor": "-", "args": [[1, 2], [2, 1]]}),
        ),
        ("t(P, Name) :- field(P, Name, 2).", json!({"a": 1, "b": 2}), json!("b")),
        (
            "t(P, yes) :- P.a = 2.0, P.b = 2, P.c = \"x y\", P.d = true.",
            json!({"a": 2, "b": 2.0, "c": "x y", "d": true}),
            json!("yes"),
        ),
        ("t(P, yes) :- P.a = 1.", json!({"a": "1"}), json!(null)),
        ("t(P, no) :- P.a = 1, !, fail.  t(_, yes).", json!({"a": 1}), json!(null)),
        (
            "t(P, X) :- P.a = 1, member(X, [first, second]).",
            json!({"a": 1, "t": "own"}),
            json!("first"),
        ),
        (
            ":- dynamic owns/2.  owns(cy, hat).  t(P, L) :- findall(X, owns(P.who, X), L).",
            json!({"who": "cy", "$facts": ["owns(cy, car)", "owns(al, pen)."]}),
            json!(["car", "hat"]),
        ),
        ("t(_, X) :- size(X).", json!({"$facts": "size(3). size(4)."}), json!(3)),
        (":- dynamic owns/2.  t(_, X) :- owns(_, X).", json!({}), json!(null)),
        (
            "member(X, [_, X|_]).  t(_, X-Y) :- member(X, [a, b]), memberchk(Y, [a, b]).",
            json!({}),
            json!({"functor": "-", "args": ["b", "a"]}),
        ),
        (
            ":- op(700, xfx, likes).  a likes b. /* and */ t(_, X) :- a likes X. % so",
            json!({}),
            json!("b"),
        ),
    ] {
        assert_eq!(Scratch::with(theory).await.answer(problem).await[0], expected, "{theory}");
    }
}

#[tokio::test]
async fn a_declared_task_gives_one_answer_and_only_then_unifies() {
    let scratch = Scratch::with(":- task(size, []).  size(_, small).  size(_, large).  t(P, yes) :- size(P, large).  t(P, S) :- size(P, S).").await;
    assert_eq!(scratch.answer(json!({})).await, json!(["small", "rule"]));
    assert_eq!(solutions(&scratch.agent, "size(a, X)").await.unwrap(), "small");
}

#[tokio::test]
async fn a_broken_theory_is_refused_at_its_place() {
    let deep = format!("a({}x{}).", "f(".repeat(5000), ")".repeat(5000));
    let long = format!("a(X) :- X is 1{}.", "+1".repeat(5000));
    for (theory, parts) in [
        ("a.\nb(é) :- c(X,, d).", &["rules.mma:2:13", "expected a term, found `,`"][..]),
        ("a :- b\nc.", &["rules.mma:2:1", "`.` that ends the clause"]),
        ("a :- b", &["the end of the text"]),
        ("a(P) :- P.x <= 3.", &["write `=<`"]),
        ("a(P) :- P.ok.", &["`P.ok` is not a condition"]),
        ("a('open).\nb.", &["rules.mma:1:3", "not closed"]),
        ("a. /* open", &["never closed"]),
        ("a(‘x’).", &["straight quotes"]),
        ("a(99999999999999999999).", &["64 bits"]),
        ("3 :- a.", &["must start with a name"]),
        ("a.\nX = Y :- a(X, Y).", &["rules.mma:2:1", "part of the language"]),
        (":- task(t, [stratgy(analogy)]).", &["did you mean `strategy`"]),
        (":- task(t, [strategy(analogi)]).", &["did you mean `analogy`"]),
        (":- task(t, []).\n:- task(t, [fallback(x)]).", &["rules.mma:2:1", "rules.mma:1:1"]),
        (":- initialization(main).", &["cannot run this"]),
        (&deep, &["limit of 256"]),
        (&long, &["limit of 256"]),
    ] {
        let scratch = Scratch::new();
        refused(scratch.load(theory).await, parts);
        assert!(!scratch.path().exists());
    }
}

#[tokio::test]
async fn a_fault_names_its_clause_and_records_nothing() {
    let limits = Limits { steps: 200_000, memory: 1 << 20, ..Limits::default() };
    for (theory, parts) in [
        (
            "ok.\nt(P, X) :- stabel(P, X).\nstable(_, _).",
            &["rules.mma:2:1", "stabel/2 is not defined", "did you mean stable/2"][..],
        ),
        ("t(P, X) :- ok(P, X).\nok(_).", &["did you mean ok/1"]),
        (
            "t(P, X) :- spin(P, X).\nspin(P, X) :- spin(P, X).",
            &["rules.mma:2:1", "200000 solver steps"],
        ),
        ("t(P, X) :- t(P, Y), X is Y + 1.", &["rules.mma:1:1", "1 MiB of solver memory"]),
        (":- task(t, []).\nt(P, X) :- t(P, X).", &["rules.mma:2:1", "nested deeper"]),
        (
            ":- task(u, []).\nt(_, x) :- between(1, inf, N), u(N, _), fail.",
            &["rules.mma:2:1", "limit"],
        ),
        (
            "t(P, X) :- half(P.a, X), true.\nhalf(A, X) :- X is A / 2.",
            &["rules.mma:2:1", "found word"],
        ),
        ("t(P, X) :- sum_list([P.a], X), X > 1.", &["rules.mma:1:1", "found word"]),
        ("t(_, _).", &["rules.mma:1:1", "leaves a variable"]),
        ("t(_, X) :- X = f(X).", &["cyclic"]),
        ("t(_, x) :- X = f(X, X), Y = f(Y, Y), \\+ X = Y.", &["limit"]),
    ] {
        let agent = Scratch::with(theory).await;
        refused(
            agent.agent.clone().with_limits(limits).ask("t", json!({"a": "word"})).await,
            parts,
        );
        assert_eq!(agent.agent.last_episode().await.unwrap(), None);
    }
}

#[tokio::test]
async fn likely_mistakes_draw_warnings() {
    let scratch = Scratch::new();
    scratch.teach("income,zip,label\n10,01234,a\n20,90210,b").await.unwrap();
    let warnings = scratch.load("t(P, a) :- rich(P), P.zip = 90210.\nrich(P) :- P.incme > Limt, pore(P).\npoor(_).\nt(_, b).").await.unwrap();
    mentions(
        &warnings.join("\n"),
        &[
            "rules.mma:2:1: this rule reads `incme`, a field never seen; did you mean `income`?",
            "`Limt` occurs only once",
            "did you mean poor/1",
            "leaves nothing to precedents",
            "read as '90210'",
        ],
    );
    assert_eq!(scratch.load("t(P, a) :- P.income > 15.").await.unwrap(), [""; 0]);
}

#[tokio::test]
async fn long_lists_and_long_bodies_are_not_nesting() {
    let (items, goals) = (vec!["f(1)"; 20_000].join(", "), vec!["P.a = 1"; 2000].join(", "));
    let scratch = Scratch::with(&format!(
        "all([{items}]).  t(P, N) :- {goals}, all(L), copy_term(L, M), L == M, length(M, N)."
    ))
    .await;
    assert_eq!(scratch.answer(json!({"a": 1})).await[0], 20_000);
}

#[tokio::test]
async fn what_show_prints_loads_as_the_same_theory() {
    let first = Scratch::with(":- task(t, [fallback('no idea')]).  :- dynamic d/1.  t(P, 'A b') :- ( P.'x y' > 1 -> \\+ d(P) ; fail ).").await;
    let shown = first.agent.show(None).await.unwrap();
    let second = Scratch::with(&shown).await;
    assert_eq!(second.agent.show(None).await.unwrap(), shown);
    assert_eq!(
        (second.answer(json!({"x y": 2})).await, second.answer(json!({})).await),
        (json!(["A b", "rule"]), json!(["no idea", "rule"]))
    );
    mentions(&first.agent.show(Some("analogy")).await.unwrap(), &["resolve(analogy"]);
}
