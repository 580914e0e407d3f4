//! Teaching, asking, correcting and explaining.

use massive_memory::{Kind, Limits, Memory, Problems, Recall};
use serde_json::json;

use crate::{Scratch, file, mentions, precedents, refused};

const PETS: &str = "legs,sound,label\n4,bark,dog\n4,bark,dog\n4,meow,cat\n2,tweet,bird";

#[tokio::test]
async fn feedback_comes_before_rules_and_rules_before_precedents() {
    let scratch =
        Scratch::with(":- task(t, [fallback(unknown)]).  t(P, spider) :- P.legs > 6.").await;
    assert_eq!(scratch.answer(json!({"legs": 4})).await, json!(["unknown", "rule"]));
    scratch.teach(PETS).await.unwrap();
    assert_eq!(
        scratch.answer(json!({"legs": 4, "sound": "meow"})).await,
        json!(["cat", "precedent"])
    );

    let ruled = scratch.ask(json!({"legs": 8, "sound": "none"})).await;
    assert_eq!(ruled.answer.unwrap(), "spider");
    scratch.agent.feedback(ruled.episode, "octopus").await.unwrap();
    assert_eq!(
        scratch
            .answer(json!({"sound": " none", "legs": "8.0", "wings": null, "label": "stale"}))
            .await,
        json!(["octopus", "feedback"])
    );
    assert_eq!(scratch.answer(json!({"legs": 8})).await, json!(["spider", "rule"]));
}

#[tokio::test]
async fn only_taught_and_confirmed_episodes_are_evidence_and_the_latest_word_stands() {
    let scratch = Scratch::new();
    scratch.teach(PETS).await.unwrap();
    let asked = scratch.ask(json!({"legs": 2, "sound": "quack"})).await;
    assert_eq!(precedents(&scratch.agent, json!({})).await.len(), 4);
    mentions(
        &scratch.agent.feedback(asked.episode, "birb").await.unwrap()[0],
        &["if you meant `bird`"],
    );
    scratch.agent.feedback(asked.episode, "duck").await.unwrap();
    scratch.agent.feedback(asked.precedents[0], "robin").await.unwrap();
    let known = precedents(&scratch.reopened(), json!({"legs": 2, "sound": "quack"})).await;
    assert_eq!((known.len(), &known[..2]), (5, &[(json!("duck"), 0.0), (json!("robin"), 0.5)][..]));

    let then = Recall { k: 9, ..Recall::default() };
    let found = scratch
        .reopened()
        .as_of(asked.episode)
        .recall("t", Problems::new([json!({"legs": 2})]).unwrap(), then)
        .await
        .unwrap();
    assert_eq!(
        (found[0].neighbours.len(), json!(found[0].neighbours[0].answer)),
        (4, json!("bird"))
    );
}

#[tokio::test]
async fn with_nothing_relevant_there_is_no_answer() {
    let scratch = Scratch::new();
    scratch.teach(PETS).await.unwrap();
    for problem in
        [json!({}), json!({"colour": "red"}), json!({"sound": "hiss"}), json!({"legs": 100})]
    {
        assert_eq!(scratch.answer(problem).await, json!([null, "none"]));
    }
}

#[tokio::test]
async fn quantities_are_averaged_and_codes_that_repeat_are_not() {
    let prices = Scratch::new();
    prices.teach("size,label\n1,10.5\n3,20.5").await.unwrap();
    assert_eq!(prices.answer(json!({"size": 2})).await[0], 15.5);

    let (codes, forced) = (Scratch::new(), Scratch::new());
    for (size, code) in [(1, 4000), (3, 4100), (4, 4100)] {
        codes
            .agent
            .teach("t", Problems::new([json!({"size": size, "label": code})]).unwrap(), "label")
            .await
            .unwrap();
    }
    assert_eq!(codes.answer(json!({"size": 2})).await[0], 4100);
    forced
        .agent
        .teach("t", file("size,label\n1,4000\n3,4100\n9,4100").kind("label", Kind::Number), "label")
        .await
        .unwrap();
    let asked = forced.ask(json!({"size": 2})).await;
    assert_eq!(json!(asked.answer), json!(4053.33333333));
    refused(forced.agent.feedback(asked.episode, "many").await, &["are numbers"]);
}

#[tokio::test]
async fn nested_fields_compare_by_path_lists_by_members_and_texts_by_words() {
    let scratch = Scratch::new();
    let cases = [
        json!({"id": 1, "body": {"colour": ["red", "blue"], "parts": [{"kind": "leg"}]}, "note": "Very small thing", "label": "a"}),
        json!({"id": 2, "body": {"colour": "red"}, "extra": 1, "label": "b"}),
    ];
    scratch
        .agent
        .teach("t", Problems::new(cases).unwrap().kind("id", Kind::Identifier), "label")
        .await
        .unwrap();
    let found = precedents(&scratch.agent, json!({"id": 2, "body": {"colour": ["red"], "parts": {"kind": "leg"}}, "note": "a small thing"})).await;
    assert_eq!(found, [(json!("a"), (0.5 + 0.0 + 0.75) / 3.0), (json!("b"), 0.75)]);
}

#[tokio::test]
async fn overlapping_files_count_once_and_repeats_within_one_stay() {
    let scratch = Scratch::new();
    assert_eq!(scratch.teach(PETS).await.unwrap().taught, 4);
    let again = scratch
        .teach("Sound;Legs;label\nbark;4,0;dog\nbark;4;dog\nbark;4;dog\nmeow;4;lion\nhiss;0;")
        .await
        .unwrap();
    assert_eq!((again.taught, again.skipped, again.blank), (2, 2, 1));
}

#[tokio::test]
async fn a_kind_can_change_without_losing_precedents_or_corrections() {
    let scratch = Scratch::new();
    scratch.teach("zip,label\n1000,a\n2000,b").await.unwrap();
    scratch.agent.feedback(scratch.ask(json!({"zip": 1500})).await.episode, "c").await.unwrap();
    let taught = scratch
        .agent
        .teach("t", file("zip,label\n1000,a\nN1,d").kind("zip", Kind::Text), "label")
        .await
        .unwrap();
    assert_eq!((taught.taught, taught.skipped), (1, 1));
    assert_eq!(scratch.answer(json!({"zip": 1500})).await, json!(["c", "feedback"]));
    assert_eq!(scratch.answer(json!({"zip": 1001})).await, json!([null, "none"]));
    refused(
        scratch.agent.teach("t", file("zip,label\n3,e").kind("zip", Kind::Number), "label").await,
        &["cannot become a number"],
    );
}

#[tokio::test]
async fn run_answers_each_row_from_those_before_it_as_asking_and_teaching_would() {
    let mut rng = fastrand::Rng::with_seed(1);
    let rows: Vec<_> = (0..1200).map(|_| (rng.u8(..6), rng.f64())).map(|(kind, x)| json!({"kind": format!("k{kind}"), "x": x, "label": format!("c{}", (kind + u8::from(x > 0.5)) % 4)})).collect();
    let (lived, stepped) = (Scratch::new(), Scratch::new());
    let run = lived.agent.run("t", Problems::new(&rows).unwrap(), "label").await.unwrap().rows;
    let right = |range: std::ops::Range<usize>| {
        run[range].iter().filter(|(answer, truth)| answer.answer.as_ref() == Some(truth)).count()
    };
    assert!(run[0].0.answer.is_none() && right(0..20) < 15 && right(1100..1200) > 95);

    stepped.agent.teach("t", Problems::new(&rows[..1150]).unwrap(), "label").await.unwrap();
    for (row, (answer, _)) in rows.iter().zip(&run).skip(1150) {
        let asked = stepped.ask(row.clone()).await;
        assert_eq!(
            (&asked.answer, asked.precedents.len()),
            (&answer.answer, answer.precedents.len())
        );
        stepped.agent.teach("t", Problems::new([row]).unwrap(), "label").await.unwrap();
    }
    assert_eq!(lived.reopened().why(run[1199].0.episode).await.unwrap().answer, run[1199].0);
}

#[tokio::test]
async fn a_batch_gives_the_answers_that_single_asks_give() {
    let scratch =
        Scratch::with(":- task(t, []).  :- task(u, []).  u(P, big(A)) :- P.legs > 2, t(P, A).")
            .await;
    scratch.teach(PETS).await.unwrap();
    let problems: Vec<_> = (0..300)
        .map(|n| json!({"legs": n % 5, "sound": (["bark", "meow", "tweet"][n % 3])}))
        .collect();
    let batch =
        scratch.agent.ask_all("u", Problems::new(&problems).unwrap()).await.unwrap().answers;
    for (problem, together) in problems.iter().zip(&batch).step_by(7) {
        assert_eq!(scratch.agent.ask("u", problem).await.unwrap().answer, together.answer);
    }
    assert_eq!(batch[4].answer.as_ref().unwrap().to_string(), "big(cat)");
    mentions(
        &scratch.agent.why(batch[4].episode).await.unwrap().to_string(),
        &["subtask t: cat", "same: legs 4, sound meow"],
    );
}

#[tokio::test]
async fn why_shows_rules_failures_and_precedents_as_they_were() {
    let scratch = Scratch::with("t(P, no) :- P.age < 21.\nt(P, yes) :- stable(P), \\+ risky(P).\nstable(P) :- P.job = staff, P.years >= 2.\nstable(P) :- P.home = own.\nrisky(P) :- P.debt > 9.").await;
    let tree = |text: String| text.split_once("\n\n").unwrap().1.to_owned();
    let held = scratch.ask(json!({"age": 30, "job": "staff", "years": 3})).await;
    let expected = "\
t: yes, by rule
├─ ✗ t(P, no)  at rules.mma:1:1 failed on P.age < 21  (P.age is 30)
└─ ✓ t(P, yes)  at rules.mma:2:1
   ├─ ✓ stable(P)  at rules.mma:3:1
   │  ├─ ✓ P.job = staff  (P.job is staff)
   │  └─ ✓ P.years >= 2  (P.years is 3)
   └─ ✓ \\+ risky(P)";
    assert_eq!(tree(scratch.agent.why(held.episode).await.unwrap().to_string()), expected);
    mentions(
        &scratch.why(json!({"home": "own", "debt": 10})).await,
        &["(P.age is absent)", "failed on \\+ risky(P)", "✓ risky(P)", "had no answer"],
    );

    scratch.teach("age,job,years,label\n30,staff,1,maybe\n60,none,9,no").await.unwrap();
    let stuck = scratch.ask(json!({"age": 31, "job": "staff", "years": 1})).await;
    scratch.agent.feedback(stuck.precedents[0], "changed").await.unwrap();
    scratch.load("t(_, other).").await.unwrap();
    let parts = [
        "failed on stable(P)",
        "failed on P.years >= 2  (P.years is 1)",
        "failed on P.home = own",
        "maybe  in e",
        "same: job staff, years 1",
        "alike: age 30 (here 31)",
    ];
    mentions(&scratch.reopened().why(stuck.episode).await.unwrap().to_string(), &parts);
    assert_eq!(tree(scratch.agent.why(held.episode).await.unwrap().to_string()), expected);
}

#[tokio::test]
async fn unknown_names_fail_with_the_nearest_and_create_nothing() {
    let scratch = Scratch::new();
    refused(scratch.agent.ask("t", json!({})).await, &["no memory"]);
    refused(
        scratch.agent.teach("queue", file(PETS), "lable").await,
        &["`legs`, `sound`, `label`", "did you mean `label`"],
    );
    refused(
        scratch.agent.teach("queue", file(PETS).kind("leg", Kind::Text), "label").await,
        &["did you mean `legs`"],
    );
    assert!(!scratch.path().exists());

    let created = scratch.agent.teach("queue", file(PETS), "label").await.unwrap().created;
    assert!(created.memory && created.agent && created.tasks == ["queue"]);
    refused(scratch.agent.ask("qeue", json!({})).await, &["did you mean `queue`"]);
    refused(
        Memory::new(scratch.path()).agent("defualt").ask("queue", json!({})).await,
        &["did you mean `default`"],
    );
    refused(scratch.agent.ask("queue", [1, 2]).await, &["a problem is an object"]);
}

#[tokio::test]
async fn problems_past_a_limit_are_refused_by_name() {
    let scratch = Scratch::with("t(_, yes).").await;
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!({"a": inner}));
    assert_eq!(scratch.answer(nested(256)).await[0], "yes");
    refused(scratch.agent.ask("t", nested(257)).await, &["limit of 256"]);
    refused(scratch.agent.ask("t", json!({"a": "x".repeat(9 << 20)})).await, &["limit of 8 MiB"]);
    let raised = scratch.agent.clone().with_limits(Limits { nesting: 400, ..Limits::default() });
    let episode = raised.ask("t", nested(400)).await.unwrap().episode;
    assert_eq!(json!(scratch.agent.why(episode).await.unwrap().problem), nested(400));
}

#[tokio::test]
async fn a_correction_sticks_on_a_task_that_was_never_taught() {
    let scratch = Scratch::with("t(_, rule).").await;
    let asked = scratch.agent.ask_all("t", file("zip,paid\n02134,no\n90210,TRUE")).await.unwrap();
    scratch.agent.feedback(asked.answers[1].episode, "mine").await.unwrap();
    for problem in [json!({"zip": 90210, "paid": true}), json!({"zip": "90210", "paid": "True"})] {
        assert_eq!(scratch.answer(problem).await, json!(["mine", "feedback"]));
    }
}

#[tokio::test]
async fn why_compares_fields_by_the_kinds_of_its_time() {
    let scratch = Scratch::new();
    scratch.teach("zip,label\n1000,a\n2000,b").await.unwrap();
    let episode = scratch.ask(json!({"zip": 1001})).await.episode;
    scratch
        .agent
        .teach("t", file("zip,label\n3000,c").kind("zip", Kind::Category), "label")
        .await
        .unwrap();
    mentions(
        &scratch.agent.why(episode).await.unwrap().to_string(),
        &["alike: zip 1000 (here 1001)"],
    );
}

#[tokio::test]
async fn a_batch_whose_solves_wait_on_subtasks_keeps_within_its_memory_and_finishes() {
    let scratch = Scratch::with(
        ":- task(t, [fallback(x)]).  u(P, N) :- numlist(1, 5000, L), t(P, _), length(L, N).",
    )
    .await;
    let agent = scratch.agent.clone().with_limits(Limits { memory: 1 << 20, ..Limits::default() });
    let answers = agent
        .ask_all("u", Problems::new((0..200).map(|n| json!({"n": n}))).unwrap())
        .await
        .unwrap()
        .answers;
    assert!(
        answers.len() == 200 && answers.iter().all(|answer| answer.answer == Some(5000.into()))
    );
}
