//! The self-model: named methods, classes, the four queries, subtasks, and each kind of impasse.

use massive_memory::{Answer, EpisodeId, Ground, ImpasseKind, Problems, Source, Theory};
use serde_json::json;

use crate::{Scratch, file, grounds, mentions, refused, solutions};

fn theory(name: &str, source: &str) -> Theory {
    Theory::read(&format!("{name}.mma"), source, 256).unwrap()
}

/// Each subtask's id, task and whether it was abandoned.
async fn subtasks(scratch: &Scratch, reply: &Answer) -> Vec<(EpisodeId, String, bool)> {
    let subtask = |ground| match ground {
        Ground::Subtask { episode, task, abandoned, .. } => {
            Some((episode, task.to_string(), abandoned))
        }
        _ => None,
    };
    grounds(&scratch.reopened(), reply).await.into_iter().filter_map(subtask).collect()
}

async fn impasses(scratch: &Scratch, reply: &Answer) -> Vec<ImpasseKind> {
    let cause =
        |ground| if let Ground::Impasse { cause, .. } = ground { Some(cause) } else { None };
    grounds(&scratch.reopened(), reply).await.into_iter().filter_map(cause).collect()
}

#[tokio::test]
async fn a_class_comes_before_what_it_extends_and_keeps_its_helpers_to_itself() {
    let scratch = Scratch::with("t(P, A) :- P.n > 0, rate(R), A is P.n * R.  rate(10).").await;
    let member = theory("member", ":- class(kind = member).  rate(8).  t(P, free) :- P.n > 100.");
    let student = theory(
        "student",
        ":- class(kind = student).  :- extends(member).  rate(5).  t(P, owed) :- P.n < 0.",
    );
    let abroad = theory("abroad", ":- class(zone = 2).  t(P, ask) :- P.n = 7.");
    scratch.agent.load([member, student, abroad]).await.unwrap();
    for (kind, n, expected) in [
        ("guest", 2, json!(20)),
        ("member", 2, json!(16)),
        ("student", 2, json!(10)),
        ("student", 200, json!("free")),
        ("student", -1, json!("owed")),
        ("member", -1, json!(null)),
        ("guest", 200, json!(2000)),
    ] {
        assert_eq!(scratch.answer(json!({"kind": kind, "n": n})).await[0], expected, "{kind} {n}");
    }
    assert_eq!(scratch.answer(json!({"kind": "student", "zone": 2, "n": 7})).await[0], "ask");
    assert_eq!(scratch.answer(json!({"kind": "student", "zone": 2, "n": 6})).await[0], 30);
    mentions(
        &scratch.why(json!({"kind": "student", "n": 2})).await,
        &["✗ t(P, owed)  at student.mma", "✗ t(P, free)  at member.mma", "✓ rate(5)"],
    );

    refused(scratch.agent.unload(&["member"]).await, &["student.mma:1", "extends `member`"]);
    refused(
        scratch
            .agent
            .load([theory("member", ":- class(kind = member). :- extends(student).")])
            .await,
        &["in turn"],
    );
}

#[tokio::test]
async fn an_object_names_a_method_and_never_carries_code() {
    let scratch = Scratch::with(":- spare(double).  double: t(P, A) :- A is P.n * 2.  same: t(P, P.n).  calls(P, A) :- t(P, A).").await;
    assert_eq!(scratch.answer(json!({"n": 4})).await[0], 4);
    assert_eq!(scratch.answer(json!({"n": 4, "$method": "double"})).await[0], 8);
    assert_eq!(
        scratch.agent.all("calls", json!({"n": 4})).await.unwrap(),
        [massive_memory::Term::Int(4)]
    );
    let asked = scratch.agent.ask_all("t", file("n,$method\n1,double\n1,")).await.unwrap().answers;
    assert_eq!(json!([asked[0].answer, asked[1].answer]), json!([2, 1]));
    for (name, part) in
        [("duoble", "did you mean `double`"), ("t(_, 1) :- true", "no method named")]
    {
        refused(scratch.agent.ask("t", json!({"n": 4, "$method": name})).await, &[part]);
    }
    refused(scratch.load("a: t(_, 1).  a: t(_, 2).").await, &["rules.mma:1:14", "named `a` too"]);
    refused(scratch.load(":- spare(b).  a: t(_, 1).").await, &["no method named `b`"]);
}

#[tokio::test]
async fn the_four_queries_differ_in_how_much_they_infer() {
    let scratch = Scratch::with("t(P, even) :- P.n mod 2 =:= 0.  t(P, big) :- P.n > 9.  t(P, even) :- P.n = 10.  all(mine, too, here).").await;
    scratch.teach("n,label\n3,odd\n10,ten\n5,odd").await.unwrap();
    let (agent, last) = (&scratch.agent, scratch.agent.last_episode().await.unwrap());
    for (n, known, all) in [
        (10, json!("ten"), json!(["ten", "even", "big"])),
        (4, json!(null), json!(["even"])),
        (7, json!(null), json!([])),
    ] {
        let problem = json!({"n": n});
        assert_eq!(json!(agent.known("t", &problem).await.unwrap()), known);
        assert_eq!(json!(agent.all("t", &problem).await.unwrap()), all);
        assert_eq!(agent.exists("t", &problem).await.unwrap(), n != 7);
    }
    let goal = "\\+ known(t, {n: 7}, _), \\+ exists(t, {n: 7}), infer(t, {n: 7}, A), all(B, _, _)";
    assert_eq!(solutions(agent, goal).await.unwrap(), "odd, mine");
    assert_eq!(agent.last_episode().await.unwrap(), last);
}

#[tokio::test]
async fn a_missing_field_is_inferred_in_the_middle_of_a_rule_and_the_subtask_takes_feedback() {
    let rules = "
        :- task(income, [strategy(determined_by([job]))]).  :- task(region, []).
        income(P, P.income).
        t(P, local) :- region(P, north).
        t(P, approve) :- income(P, I), I > 30.
        t(_, reject).";
    let scratch = Scratch::with(rules).await;
    scratch.agent.teach("income", file("job,pay\ncook,20\npilot,90"), "pay").await.unwrap();
    assert_eq!(scratch.answer(json!({"job": "cook", "income": 50})).await[0], "approve");
    let reply = scratch.ask(json!({"job": "pilot"})).await;
    assert_eq!(json!(reply.answer), "approve");
    let [(_, region, true), (income, _, false)] = &subtasks(&scratch, &reply).await[..] else {
        panic!("{reply:?}")
    };
    assert_eq!(region, "region");
    mentions(
        &scratch.agent.why(*income).await.unwrap().to_string(),
        &["income: 90", "P.income is absent", "determined_by"],
    );

    scratch.agent.feedback(*income, 10).await.unwrap();
    assert_eq!(scratch.answer(json!({"job": "pilot"})).await[0], "reject");
    let outcomes = "current_episode(income, _E), O = _E.outcome";
    assert_eq!(
        solutions(&scratch.reopened(), outcomes).await.unwrap(),
        "taught; taught; answered; wrong; answered"
    );

    refused(scratch.forget(*income).await, &["is a subtask of"]);
    scratch.forget(reply.episode).await.unwrap();
    assert_eq!(scratch.answer(json!({"job": "pilot"})).await[0], "approve");
}

#[tokio::test]
async fn preferences_make_choosing_a_method_a_task_that_takes_feedback() {
    let methods = "slow: t(_, slow).  other: t(_, other).  quick: t(P, quick) :- P.n < 5.";
    let scratch = Scratch::with(methods).await;
    let written = scratch.ask(json!({"n": 1})).await;
    assert_eq!(
        (json!(written.answer), impasses(&scratch, &written).await),
        (json!("slow"), vec![])
    );

    scratch.load(&format!("{methods} :- prefer(quick, slow).")).await.unwrap();
    assert_eq!(scratch.answer(json!({"n": 9})).await[0], "slow");
    let chosen = scratch.ask(json!({"n": 1})).await;
    assert_eq!(
        (json!(chosen.answer), impasses(&scratch, &chosen).await),
        (json!("quick"), vec![ImpasseKind::SeveralMethods])
    );
    let (choice, task, _) = subtasks(&scratch, &chosen).await.remove(0);
    assert_eq!(task, "choose(t)");
    refused(scratch.agent.feedback(choice, "othr").await, &["did you mean `other`"]);
    scratch.agent.feedback(choice, "other").await.unwrap();
    assert_eq!(scratch.answer(json!({"n": 1})).await[0], "other");

    scratch
        .load(&format!("{methods} :- prefer(quick, slow). :- prefer(slow, quick)."))
        .await
        .unwrap();
    assert_eq!(scratch.answer(json!({"n": 2})).await[0], "quick");
    // The metatask is a task like any other, so analogy can spread what it was told.
    scratch.load(&format!("{methods} :- task(t, [choose(analogy)]).")).await.unwrap();
    scratch.agent.teach("choose(t)", file("n,method\n20,slow"), "method").await.unwrap();
    assert_eq!(scratch.answer(json!({"n": 2})).await[0], "other");
}

#[tokio::test]
async fn a_method_is_chosen_by_what_worked_on_a_similar_problem() {
    let scratch = Scratch::with(
        ":- task(t, [choose(recalled)]).  low: t(P, low) :- P.n < 5.  high: t(P, high) :- P.n > 5.",
    )
    .await;
    scratch.agent.ask_all("t", file("n\n1\n9")).await.unwrap();
    assert!(!scratch.why(json!({"n": 8})).await.contains("✗"));
    let failures = "retrieve(t, failed(low), _Set), episode(_Set, _E), N = _E.fields.n, By = _E.by";
    assert_eq!(solutions(&scratch.agent, failures).await.unwrap(), "9, high");
}

#[tokio::test]
async fn each_kind_of_impasse_is_recorded_and_a_strategy_can_tell_them_apart() {
    let rules = "
        :- task(t, [strategy(kind), budget(20000)]).  :- task(inner, []).  :- task(none, [strategy(kind)]).
        first: t(P, A) :- P.n = 1, inner(P, A).
        second: t(P, two) :- P.n = 2.
        inner(P, A) :- spin(P, A).  spin(P, A) :- spin(P, A).";
    let scratch = Scratch::new();
    let kind = theory("kind", ":- strategy.  resolve(kind, I, [I.kind | I.methods]).");
    scratch.agent.load([kind, theory("rules", rules)]).await.unwrap();
    assert_eq!(
        json!(scratch.agent.ask("none", json!({})).await.unwrap().answer),
        json!(["no_method"])
    );
    assert_eq!(scratch.answer(json!({"n": 3})).await[0], json!(["all_failed", "first", "second"]));
    let spent = scratch.ask(json!({"n": 1})).await;
    assert_eq!(json!(spent.answer), json!(["budget_spent", "first"]));
    let why = scratch.reopened().why(spent.episode).await.unwrap().to_string();
    mentions(
        &why,
        &["first: t(P, A)", "used up the task's budget", "subtask inner: no answer  (abandoned"],
    );
    let kinds = solutions(&scratch.agent, "current_impasse(t, _I), K = _I.kind").await.unwrap();
    assert_eq!(kinds, "all_failed; budget_spent");
}

#[tokio::test]
async fn a_metatask_meets_impasses_of_its_own_up_to_a_limit() {
    let strategy = "
        :- strategy.
        resolve(told, I, A) :- infer(clue, I.problem, Field), strategy(determined_by([Field]), I, A).
        resolve(regress, I, A) :- N is I.problem.n + 1, infer(I.task, {n: N}, A).";
    let scratch = Scratch::new();
    scratch
        .agent
        .load([theory("meta", strategy), theory("rules", ":- task(deep, [strategy(regress)]).")])
        .await
        .unwrap();
    scratch
        .agent
        .teach("clue", file("shop,field\nfruit,colour\nshoes,size"), "field")
        .await
        .unwrap();
    scratch.teach("colour,size,label\nred,s,a\nblue,l,b").await.unwrap();
    let reply = scratch
        .using("told")
        .ask("t", json!({"shop": "shoes", "colour": "red", "size": "l"}))
        .await
        .unwrap();
    assert_eq!((json!(reply.answer), impasses(&scratch, &reply).await.len()), (json!("b"), 2));
    refused(
        scratch.agent.ask("deep", json!({"n": 0})).await,
        &["strategy regress", "meta.mma:4", "deeper than the limit of 8"],
    );
}

#[tokio::test]
async fn theories_query_the_self_model_and_why_sees_it_as_it_was() {
    let scratch = Scratch::with(
        "tally: count(_, N) :- retrieve(t, [], Set), size(Set, N).  :- task(count, [fallback(0)]).",
    )
    .await;
    scratch.teach("n,label\n1,a\n2,b").await.unwrap();
    let then = scratch.agent.ask("count", json!({})).await.unwrap();
    scratch.teach("n,label\n3,c").await.unwrap();
    mentions(
        &scratch.agent.why(then.episode).await.unwrap().to_string(),
        &["count: 2", "size(Set, N)", "N is 2"],
    );
    for (goal, expected) in [
        ("current_task(Name, _T), Declared = _T.declared", "count, true; t, false"),
        ("current_task(t, _T), Kind = _T.fields.n", "number"),
        (
            "current_method(Name, _M), Place = _M.place, _M.clause = (count(_, _) :- _)",
            "tally, 'rules.mma:1:1'",
        ),
        ("current_metafunction(count, _M), Methods = _M.methods", "[tally]"),
        ("current_theory(Name, _T), Kind = _T.kind", "rules, plain"),
        ("current_strategy(lid, _S), Learns = _S.learns", "false"),
        ("current_episode(count, _E), Given = _E.given, By = _E.by", "2, tally"),
    ] {
        assert_eq!(solutions(&scratch.agent, goal).await.unwrap(), expected, "{goal}");
    }
}

#[tokio::test]
async fn what_an_impasse_constructs_is_kept_until_its_grounds_change() {
    let rules = |factor: u32| {
        format!(
            ":- task(t, [strategy(induction([k], 1))]). :- spare(m).  m: t(P, A) :- f(F), A is P.n * F.  f({factor}).  g({factor})."
        )
    };
    let scratch = Scratch::with(&rules(2)).await;
    let cases = [
        json!({"k": "a", "n": 1, "label": 2, "$method": "m"}),
        json!({"k": "it's", "n": 1, "label": 7}),
    ];
    scratch.agent.store("t", Problems::new(cases).unwrap(), "label").await.unwrap();
    for (k, answer) in [("a", 10), ("it's", 7)] {
        for impasses_met in [1, 0] {
            let reply = scratch.reopened().ask("t", json!({"k": k, "n": 5})).await.unwrap();
            assert_eq!((json!(reply.answer), reply.source), (json!(answer), Source::Learned));
            assert_eq!(impasses(&scratch, &reply).await.len(), impasses_met);
        }
    }
    let copy = Scratch::with(&scratch.agent.show(None).await.unwrap()).await;
    assert_eq!(copy.answer(json!({"k": "a", "n": 5})).await, json!([10, "rule"]));

    assert_eq!(scratch.load(&rules(2).replace("g(2)", "g(3)")).await.unwrap(), [""; 0]);
    mentions(&scratch.load(&rules(3)).await.unwrap()[0], &["had learned", "dropped"]);
    refused(scratch.agent.show(Some("t.learned")).await, &["no theory"]);
}

#[tokio::test]
async fn what_was_learned_follows_the_precedents() {
    let scratch = Scratch::new();
    scratch.teach("k,label\na,old\nb,gone").await.unwrap();
    let gone = scratch.agent.last_episode().await.unwrap().unwrap();
    scratch.using("induction([k], 1)").learn("t").await.unwrap();
    assert_eq!(scratch.teach("k,label\na,new\na,new").await.unwrap().learned.unwrap().added, 1);
    assert_eq!(scratch.answer(json!({"k": "a"})).await, json!(["new", "learned"]));
    scratch.forget(gone).await.unwrap();
    assert_eq!(scratch.answer(json!({"k": "b"})).await, json!([null, "none"]));

    // A strategy with nothing to learn ahead of time takes over the task's impasses.
    assert!(scratch.using("uninformed").learn("t").await.unwrap().lazy);
    scratch.teach("k,label\nc,last").await.unwrap();
    assert_eq!(scratch.answer(json!({"k": "b"})).await, json!(["old", "precedent"]));
    assert_eq!(scratch.using("default").learn("t").await.unwrap().theory, None);
}

#[tokio::test]
async fn a_revision_cannot_change_what_was_written() {
    let scratch = Scratch::with("t(P, yes) :- trusted(P.who).  trusted(ann).").await;
    let learner = ":- strategy.  learn(sly, _, [trusted(eve)]).  learn(own, T, [(Head :- field(P, who, Who), liked(Who)), liked(eve)]) :- Head =.. [T, P, maybe].";
    scratch.agent.load([theory("learner", learner)]).await.unwrap();
    refused(scratch.using("sly").learn("t").await, &["strategy sly", "cannot add to trusted/1"]);
    scratch.using("own").learn("t").await.unwrap();
    assert_eq!(scratch.answer(json!({"who": "eve"})).await, json!(["maybe", "learned"]));
    assert_eq!(scratch.answer(json!({"who": "ann"})).await, json!(["yes", "rule"]));
}

#[tokio::test]
async fn trying_a_strategy_for_one_call_neither_uses_nor_changes_what_was_learned() {
    let scratch = Scratch::new();
    scratch.teach("k,n,label\na,1,x\na,2,x\na,9,y").await.unwrap();
    let problem = json!({"k": "a", "n": 9});
    let tried = scratch.using("induction([k], 1)").ask("t", &problem).await.unwrap();
    assert_eq!(tried.answer, Some("x".into()));
    assert_eq!(scratch.answer(problem.clone()).await, json!(["y", "precedent"]));

    scratch.using("induction([k], 1)").learn("t").await.unwrap();
    let other = scratch.using("analogy").ask("t", &problem).await.unwrap();
    assert_eq!(other.answer, Some("y".into()));
    for n in [7, 8] {
        let wrong = scratch.ask(json!({"k": "a", "n": n})).await;
        scratch.agent.feedback(wrong.episode, "y").await.unwrap();
    }
    assert_eq!(scratch.answer(problem).await, json!(["y", "learned"]));
    mentions(
        &scratch.load(":- task(t, [strategy(lid)]).").await.unwrap()[0],
        &["strategy has changed"],
    );
}

#[tokio::test]
async fn unconfirmed_asks_never_outvote_a_precedent() {
    let scratch = Scratch::with(":- spare(guess).  guess: t(_, guessed).").await;
    for _ in 0..3 {
        scratch.ask(json!({"k": "a", "$method": "guess"})).await;
    }
    scratch.teach("k,label\na,taught").await.unwrap();
    for strategy in ["determined_by([k])", "preferring([k])", "uninformed", "induction([k], 1)"] {
        let reply = scratch.using(strategy).ask("t", json!({"k": "a"})).await.unwrap();
        assert_eq!(reply.answer, Some("taught".into()), "{strategy}");
    }
}

#[tokio::test]
async fn a_method_that_was_wrong_nearby_is_not_chosen_again() {
    let rules =
        ":- task(t, [choose(recalled)]).  one: t(P, a) :- P.n > 0.  two: t(P, b) :- P.n > 0.";
    let scratch = Scratch::with(rules).await;
    scratch.ask(json!({"n": 1})).await;
    let wrong = scratch.ask(json!({"n": 50})).await;
    scratch.agent.feedback(wrong.episode, "b").await.unwrap();
    assert_eq!(scratch.answer(json!({"n": 49})).await[0], "b");
    assert_eq!(scratch.answer(json!({"n": 2})).await[0], "a");
}

#[tokio::test]
async fn a_tasks_budget_binds_its_methods_wherever_they_run_and_not_its_strategy() {
    let rules = ":- task(t, [budget(2000)]).  :- task(inner, []).  :- task(outer, [strategy(via)]).
        spins: t(P, A) :- P.n = 1, spin(A).  spin(A) :- spin(A).
        t(P, A) :- inner(P, A).";
    let scratch = Scratch::new();
    let via = theory("via", ":- strategy.  resolve(via, I, A) :- infer(t, I.problem, A).");
    scratch.agent.load([via, theory("rules", rules)]).await.unwrap();
    scratch.agent.teach("inner", file("n,label\n1,a\n2,b"), "label").await.unwrap();
    assert_eq!(scratch.agent.ask("outer", json!({"n": 2})).await.unwrap().answer, Some("b".into()));
    assert_eq!(scratch.agent.all("t", json!({"n": 1})).await.unwrap(), ["a"]);
}

#[tokio::test]
async fn a_strategy_that_goes_wrong_ends_at_once_and_names_the_first_row() {
    let strategies = ":- strategy.
        resolve(fan, I, A) :- strategy([fan, fan, fan, fan, fan, fan, fan, fan], I, A).
        resolve(odd, I, A) :- A is 1 / (I.problem.n mod 100).
        resolve(handle, I, Set) :- retrieve(I, [], Set).
        resolve(lost, I, A) :- retrieve(I, [], Set), vote(Set, A), fail.
        resolve(sure, I, A) :- ( strategy(lost, I, A) ; A = a ).";
    let scratch = Scratch::new();
    scratch.agent.load([theory("faulty", strategies)]).await.unwrap();
    scratch.teach("n,label\n1,a").await.unwrap();
    refused(scratch.using("fan").ask("t", json!({})).await, &["limit of 256"]);
    refused(scratch.using("handle").ask("t", json!({})).await, &["is a set"]);
    let rows = Problems::new((1..900).map(|n| json!({"n": n}))).unwrap();
    refused(scratch.using("odd").ask_all("t", rows).await, &["strategy odd", "row 100 "]);
    assert_eq!(scratch.using("sure").ask("t", json!({})).await.unwrap().precedents, []);
}

#[tokio::test]
async fn lid_ends_on_times_that_are_finer_than_a_millisecond() {
    let scratch = Scratch::new();
    let at = |second: u32| format!("2024-01-01T00:00:0{second}.0004Z");
    scratch.teach(&format!("at,label\n{},a\n{},b", at(1), at(2))).await.unwrap();
    let reply = scratch.using("lid").ask("t", json!({"at": at(1)})).await.unwrap();
    assert_eq!(reply.answer, Some("a".into()));
}
