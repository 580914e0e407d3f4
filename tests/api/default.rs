//! The default strategy: its models, rules, confidence, abstention and continuous learning.

use fastrand::Rng;
use massive_memory::{Answer, Fit, Kind, Problems, Source, Term, Theory};
use serde_json::{Value, json};

use crate::{Scratch, file, mentions, refused};

/// The answer depends on `colour` and `size`. One in `noise` is random, if that is not 0.
fn case(rng: &mut Rng, noise: u32) -> Value {
    let (colour, size) = (rng.usize(..3), rng.u32(..100));
    let label = if noise > 0 && rng.u32(..noise) == 0 {
        rng.usize(..3)
    } else {
        (colour + usize::from(size > 50)) % 3
    };
    json!({
        "id": format!("T-{}", rng.u64(..)), "colour": (["red", "green", "blue"][colour]), "size": size,
        "shop": rng.alphabetic().to_string(), "weight": rng.f64(), "day": rng.f64(), "label": (["a", "b", "c"][label]),
    })
}

fn cases(seed: u64, count: usize, noise: u32) -> Vec<Value> {
    let mut rng = Rng::with_seed(seed);
    (0..count).map(|_| case(&mut rng, noise)).collect()
}

/// The same cases once `a` has become `b`, and the reverse.
fn drifted(mut cases: Vec<Value>) -> Vec<Value> {
    for case in cases.iter_mut().filter(|case| case["label"] != "c") {
        case["label"] = json!(if case["label"] == "a" { "b" } else { "a" });
    }
    cases
}

fn right(answers: &[Answer], cases: &[Value]) -> usize {
    answers.iter().zip(cases).filter(|(given, case)| json!(given.answer) == case["label"]).count()
}

impl Scratch {
    async fn fit(&self, cases: &[Value]) -> Option<Fit> {
        let taught = self.agent.teach("t", Problems::new(cases).unwrap(), "label").await.unwrap();
        taught.learned.and_then(|learned| learned.fit)
    }

    async fn answers_to(&self, cases: &[Value], max_error: Option<f64>) -> Vec<Answer> {
        let agent =
            max_error.map_or(self.reopened(), |rate| self.reopened().with_max_error(rate).unwrap());
        agent.ask_all("t", Problems::new(cases).unwrap()).await.unwrap().answers
    }
}

#[tokio::test]
async fn it_learns_weights_and_rules_and_says_what_to_expect() {
    let (scratch, new) = (Scratch::new(), cases(2, 300, 0));
    let fit = scratch.fit(&cases(1, 600, 0)).await.unwrap();
    let answers = scratch.answers_to(&new, None).await;
    assert!(right(&answers, &new) >= 294 && fit.accuracy.unwrap() > 0.97, "{fit:?}");
    let weight = |name: &str| fit.fields.iter().find(|(field, _)| field == name).unwrap().1;
    assert!(weight("colour").min(weight("size")) > 3.0 * weight("weight"), "{fit:?}");

    let by_rule: Vec<&Answer> = answers.iter().filter(|answer| answer.learned_rule).collect();
    assert!(by_rule.len() > 200 && by_rule.iter().all(|answer| !answer.precedents.is_empty()));
    let why = scratch.agent.why(by_rule[0].episode).await.unwrap().to_string();
    mentions(
        &why,
        &["by learned rule", "% sure", "✓ A.colour = ", "it was right about", "the model: "],
    );
    let learned = scratch.agent.show(Some("t.learned")).await.unwrap();
    mentions(&learned, &["% Support ", "precision 100.0%", ":- similarity(t, colour"]);
    assert!(!learned.contains("id"), "{learned}");

    // The rules as printed answer as they did inside the model.
    let copy = Scratch::with(&scratch.agent.show(None).await.unwrap()).await;
    let copied = copy.answers_to(&new, None).await;
    assert!(
        answers
            .iter()
            .zip(&copied)
            .all(|(own, copy)| !own.learned_rule || own.answer == copy.answer)
    );
    let again = Scratch::new();
    again.fit(&cases(1, 600, 0)).await;
    assert_eq!(again.agent.show(Some("t.learned")).await.unwrap(), learned);
}

#[tokio::test]
async fn quantities_are_estimated_better_than_by_neighbours() {
    let mut rng = Rng::with_seed(1);
    let mut priced = |_| {
        let (area, rooms) = (rng.f64() * 100.0, rng.u32(1..6));
        json!({"area": area, "rooms": rooms, "x": rng.f64(), "y": rng.f64(), "label": area * 30.5 + f64::from(rooms) * 200.0})
    };
    let (scratch, all) = (Scratch::new(), (0..500).map(&mut priced).collect::<Vec<_>>());
    let expected = scratch.fit(&all[..400]).await.unwrap().mean_error.unwrap();
    let error = |answers: Vec<Answer>| {
        let each = answers.iter().zip(&all[400..]);
        each.map(|(given, case)| {
            (json!(given.answer).as_f64().unwrap() - case["label"].as_f64().unwrap()).abs()
        })
        .sum::<f64>()
            / 100.0
    };
    let own = error(scratch.answers_to(&all[400..], None).await);
    let by_analogy =
        scratch.using("analogy").ask_all("t", Problems::new(&all[400..]).unwrap()).await;
    assert!(own < error(by_analogy.unwrap().answers) / 2.0 && own < 2.0 * expected, "{own}");
    assert_eq!(scratch.answer(all[0].clone()).await, json!([all[0]["label"], "precedent"]));
}

#[tokio::test]
async fn confidence_is_calibrated_and_a_promised_rate_is_kept() {
    // Half of the problems have nearly random answers, and a field says which half.
    let mixed = |seed: u64, count: usize| -> Vec<Value> {
        let half = |noise| cases(seed + u64::from(noise), count / 2, noise);
        let marked = |(mut case, shop): (Value, &str)| {
            case["shop"] = json!(shop);
            case
        };
        half(0)
            .into_iter()
            .zip(half(2))
            .flat_map(|(a, b)| [(a, "clear"), (b, "murky")].map(marked))
            .collect()
    };
    let (scratch, new) = (Scratch::new(), mixed(10, 2000));
    scratch.fit(&mixed(1, 2000)).await;
    let answers = scratch.answers_to(&new, None).await;
    let stated: f64 = answers.iter().map(|answer| answer.confidence.unwrap()).sum();
    assert!((stated - right(&answers, &new) as f64).abs() < 60.0, "{stated}");

    let careful = scratch.answers_to(&new, Some(0.03)).await;
    let answered = careful.iter().filter(|answer| answer.answer.is_some()).count();
    assert!(
        answered > 700 && (answered - right(&careful, &new)) * 100 <= 3 * answered,
        "{answered}"
    );
    let withheld = careful.iter().rfind(|answer| answer.answer.is_none()).unwrap();
    assert_eq!((withheld.source, withheld.confidence), (Source::None, None));
    let why = scratch.agent.why(withheld.episode).await.unwrap().to_string();
    mentions(&why, &["is withheld at an error rate of 0.03", "of those tried were wrong"]);

    let strange =
        json!({"colour": "mauve", "size": 9000, "shop": "clear", "weight": 70, "day": -40});
    let strange = scratch.answers_to(&[strange], Some(0.3)).await.remove(0);
    mentions(&strange.withheld.unwrap(), &["less like the precedents"]);
}

#[tokio::test]
async fn with_too_little_evidence_it_says_how_much_is_missing() {
    let scratch = Scratch::with(
        ":- task(t, [max_error(0.02), fallback(review)]).  t(P, big) :- P.size > 500.",
    )
    .await;
    for count in [5, 60] {
        scratch.fit(&cases(count, count as usize, 0)).await;
        let reply = scratch.ask(cases(9, 1, 0).remove(0)).await;
        assert_eq!(reply.answer, Some("review".into()));
        assert!(reply.withheld.is_some());
    }
    assert_eq!(scratch.answer(json!({"size": 900})).await, json!(["big", "rule"]));

    // Copies of a few cases are no evidence about other problems.
    let (copies, few) = (Scratch::new(), cases(1, 20, 0));
    copies.fit(&few[..5]).await;
    mentions(
        copies.answers_to(&few[5..6], Some(0.02)).await[0].withheld.as_ref().unwrap(),
        &["about 144 more precedents"],
    );
    copies.fit(&few.iter().cycle().take(4000).cloned().collect::<Vec<_>>()).await;
    assert_eq!(right(&copies.answers_to(&few, Some(0.02)).await, &few), 20);
    assert!(
        copies
            .answers_to(&cases(2, 50, 0), Some(0.02))
            .await
            .iter()
            .all(|reply| reply.answer.is_none())
    );
    refused(copies.agent.clone().with_max_error(5.0), &["between 0 and 1"]);
}

#[tokio::test]
async fn a_new_precedent_counts_before_the_model_is_fitted_again() {
    let scratch = Scratch::new();
    scratch.fit(&cases(1, 600, 0)).await;
    let novel = |size: u32| json!({"colour": "gold", "size": size, "shop": "a", "weight": 0.5, "day": 0.5, "label": "rare"});
    assert!(scratch.fit(&[novel(20)]).await.is_none());
    assert_eq!(scratch.answer(novel(23)).await, json!(["rare", "precedent"]));
}

#[tokio::test]
async fn a_run_recovers_from_drift_and_leaves_a_model_of_the_present() {
    let scratch = Scratch::new();
    let stream = [cases(1, 1200, 0), drifted(cases(2, 500, 0))].concat();
    let lived = scratch.agent.run("t", Problems::new(&stream).unwrap(), "label").await.unwrap();
    let answers: Vec<Answer> = lived.rows.into_iter().map(|(answer, _)| answer).collect();
    assert!(right(&answers[1400..], &stream[1400..]) > 280);
    assert_eq!(scratch.reopened().why(answers[900].episode).await.unwrap().answer, answers[900]);
    let new = drifted(cases(3, 200, 0));
    assert!(right(&scratch.answers_to(&new, None).await, &new) > 190);
}

#[tokio::test]
async fn feedback_on_every_answer_follows_drift() {
    let scratch = Scratch::new();
    scratch.fit(&cases(1, 600, 0)).await;
    for case in drifted(cases(2, 250, 0)) {
        let reply = scratch.ask(case.clone()).await;
        scratch.agent.feedback(reply.episode, &case["label"]).await.unwrap();
    }
    let new = drifted(cases(3, 200, 0));
    assert!(right(&scratch.answers_to(&new, None).await, &new) > 180);
}

#[tokio::test]
async fn neither_a_sorted_file_nor_corrections_alone_pass_for_drift() {
    let (mut sorted, new) = (cases(1, 900, 4), cases(2, 300, 0));
    sorted.sort_by_key(|case| case["label"].to_string());
    let scratch = Scratch::new();
    scratch.agent.run("t", Problems::new(&sorted).unwrap(), "label").await.unwrap();
    assert!(right(&scratch.answers_to(&new, None).await, &new) > 280);

    let noisy = cases(3, 900, 4);
    for (reply, case) in scratch.answers_to(&noisy, None).await.iter().zip(&noisy) {
        if json!(reply.answer) != case["label"] {
            scratch.agent.feedback(reply.episode, &case["label"]).await.unwrap();
        }
    }
    let fit = scratch.agent.learn("t").await.unwrap().fit.unwrap();
    assert_eq!((fit.outdated, fit.measured), (0, 900));
    assert!(right(&scratch.answers_to(&new, None).await, &new) > 270);
}

#[tokio::test]
async fn a_correction_reaches_next_months_file_until_it_is_overturned() {
    let row = |number: u32, month: u32, name: &str, label: &str| {
        format!(
            "{number},2024-{month:02}-{:02},{name} REF {},{label}\n",
            number % 28 + 1,
            88_000 + number * 7
        )
    };
    let names = [("NETFLIX COM", "fun"), ("SHELL OIL", "fuel"), ("CITY RENT", "home")];
    let rows = (0..120)
        .map(|number| row(number, 1, names[number as usize % 3].0, names[number as usize % 3].1));
    let (scratch, header) = (Scratch::new(), "id,date,text,label\n");
    scratch.teach(&(header.to_owned() + &rows.collect::<String>())).await.unwrap();
    let ask = async |number, month, name| {
        let problems = file(&(header.to_owned() + &row(number, month, name, "")));
        scratch.agent.ask_all("t", problems).await.unwrap().answers.remove(0)
    };
    let corrected = ask(200, 2, "NETFLIX COM 3 Feb").await;
    scratch.agent.feedback(corrected.episode, "software").await.unwrap();
    let next = ask(300, 3, "Netflix com 12 March").await;
    assert_eq!(
        (json!(next.answer), &next.precedents[..]),
        (json!("software"), &[corrected.episode][..])
    );
    mentions(&scratch.agent.why(next.episode).await.unwrap().to_string(), &["differs only in"]);
    assert_eq!(ask(301, 3, "SHELL OIL").await.answer, Some("fuel".into()));

    scratch.teach(&(header.to_owned() + &row(400, 4, "NETFLIX COM", "fun"))).await.unwrap();
    assert_eq!(ask(500, 5, "NETFLIX COM").await.answer, Some("fun".into()));
}

#[tokio::test]
async fn an_answer_can_be_renamed_merged_retired_and_restored() {
    let (scratch, table) = (
        Scratch::with("t(P, old) :- P.k = ruled.").await,
        "k,label\n".to_owned() + &"x,old\ny,other\nz,gone\n".repeat(8),
    );
    scratch.teach(&table).await.unwrap();
    let before = scratch.ask(json!({"k": "x"})).await;
    let answers = async || {
        let replies = scratch.reopened().ask_all("t", file("k\nx\ny\nz")).await.unwrap().answers;
        json!(replies.into_iter().map(|reply| reply.answer).collect::<Vec<Option<Term>>>())
    };
    mentions(
        &scratch.agent.rename_answer("t", "old", "new").await.unwrap()[0],
        &["rules.mma:1", "still gives old"],
    );
    scratch.agent.rename_answer("t", "other", "new").await.unwrap();
    scratch.agent.retire_answer("t", "gone").await.unwrap();
    assert_eq!(answers().await, json!(["new", "new", null]));
    assert_eq!(scratch.teach(&table).await.unwrap().taught, 0);
    assert_eq!(scratch.agent.answers("t").await.unwrap()[0].precedents, 16);
    mentions(&scratch.agent.why(before.episode).await.unwrap().to_string(), &["old  in e"]);
    refused(scratch.agent.feedback(before.episode, "gone").await, &["is retired"]);
    refused(scratch.agent.retire_answer("t", "neww").await, &["did you mean `new`"]);

    refused(scratch.agent.merge_answer("t", "new", "nwe").await, &["no answer named `nwe`"]);
    scratch.agent.retire_answer("t", "new").await.unwrap();

    for answer in ["new", "other", "gone"] {
        scratch.agent.restore_answer("t", answer).await.unwrap();
    }
    assert_eq!(answers().await, json!(["new", "other", "gone"]));
}

#[tokio::test]
async fn text_in_any_script_is_learned_beside_other_fields_and_its_words_are_named() {
    let topics = [
        ("refund", "退款", "возврат"),
        ("parcel", "包裹", "посылка"),
        ("password", "密码", "пароль"),
    ];
    let mut rng = Rng::with_seed(1);
    let mut ticket = |_| {
        let ((english, chinese, russian), filler, urgent) =
            (topics[rng.usize(..3)], rng.u32(..500), rng.bool());
        let text = [
            format!("about my {english} w{filler}"),
            format!("请问我的{chinese}怎么办 w{filler}"),
            format!("где мой {russian} w{filler}"),
        ];
        json!({"text": format!("Dear team {}", text[rng.usize(..3)]), "urgent": urgent, "label": format!("{english} {urgent}")})
    };
    let (scratch, all) = (Scratch::new(), (0..500).map(&mut ticket).collect::<Vec<_>>());
    scratch
        .agent
        .teach("t", Problems::new(&all[..400]).unwrap().kind("text", Kind::Text), "label")
        .await
        .unwrap();
    assert_eq!(right(&scratch.answers_to(&all[400..], None).await, &all[400..]), 100);
    let why = scratch.why(json!({"text": "Dear team, where is my parcel", "urgent": true})).await;
    mentions(&why, &["t: 'parcel true'", "the words that mattered: parcel"]);
    assert_eq!(scratch.answer(json!({"text": "Dear team"})).await, json!([null, "none"]));
    assert_eq!(scratch.answer(json!({"text": "xyzzy plugh", "urgent": true})).await[1], "none");
}

#[tokio::test]
async fn a_vector_of_the_users_own_is_learned_from() {
    // Only a small part of each vector tells the answer, so neighbours do badly.
    let mut rng = Rng::with_seed(1);
    let mut case = |_| {
        let vector: Vec<f64> = (0..64).map(|_| rng.f64() - 0.5).collect();
        json!({"label": vector[0] + vector[1] > 0.0, "vector": vector})
    };
    let (scratch, all) = (Scratch::new(), (0..700).map(&mut case).collect::<Vec<_>>());
    let expected = scratch.fit(&all[..600]).await.unwrap().accuracy.unwrap();
    let answers = scratch.answers_to(&all[600..], None).await;
    let right = answers
        .iter()
        .zip(&all[600..])
        .filter(|(given, case)| given.answer == Some(case["label"].as_bool().unwrap().into()));
    assert!(right.count() >= 85 && (0.85..0.99).contains(&expected), "{expected}");
}

#[tokio::test]
async fn a_strategy_picks_its_own_steps() {
    let scratch = Scratch::new();
    let lean = ":- strategy.
        learn(lean(Steps), Task, Revision) :- retrieve(Task, [], All), fit(All, Steps, Revision).";
    scratch.agent.load([Theory::read("lean.mma", lean, 256).unwrap()]).await.unwrap();
    scratch.fit(&cases(1, 200, 0)).await;
    let fit = scratch.using("lean([blend, forest])").learn("t").await.unwrap().fit.unwrap();
    assert_eq!((fit.models, fit.rules, fit.coverage), (vec![("forest".into(), 1.0)], 0, vec![]));
    let reply = scratch.ask(cases(2, 1, 0).remove(0)).await;
    assert_eq!((reply.source, reply.confidence), (Source::Learned, None));
    refused(scratch.using("lean([forrest])").learn("t").await, &["did you mean `forest`"]);
}

/// Tables whose numbers, answers or sizes are at the edge of what can be fitted.
#[tokio::test]
async fn odd_tables_are_fitted_without_fault() {
    let rows: [fn(u32) -> Value; 7] = [
        |n| json!({"x": 1, "label": n % 2}),
        |n| json!({"x": if n % 2 == 0 { 1.7e308 } else { -1.7e308 }, "label": n % 2}),
        |n| json!({"x": n % 7, "label": if n == 3 { 1.5e300 } else { 0.5 }}),
        |n| json!({"x": f64::from(n % 9) * 1e-320, "label": f64::from(n % 9) * 1e-310}),
        |n| json!({"x": n % 5, "label": format!("answer {}", n / 2)}),
        |n| json!({format!("field{n}"): "v", "label": {"nested": n % 2}}),
        |n| json!({"x": [n % 3, n % 4], "y": {"z": ["a", "b", n.to_string()]}, "label": n % 3 == 0}),
    ];
    for (row, count) in rows.into_iter().flat_map(|row| [(row, 10), (row, 45)]) {
        let (scratch, all) = (Scratch::new(), (0..count).map(row).collect::<Vec<_>>());
        assert!(scratch.fit(&all).await.is_some(), "{}", all[0]);
        for reply in scratch.answers_to(&all, None).await {
            assert!(
                reply.answer.is_some()
                    && reply.confidence.is_none_or(|sure| (0.0..=1.0).contains(&sure)),
                "{}: {reply:?}",
                all[0]
            );
            scratch.agent.why(reply.episode).await.unwrap();
        }
    }
}

#[tokio::test]
async fn a_rule_that_starts_to_fail_is_demoted_before_the_next_fit() {
    let scratch = Scratch::new();
    scratch.fit(&cases(1, 600, 0)).await;
    let learned = scratch.agent.show(Some("t.learned")).await.unwrap();
    let red =
        |size: u32| json!({"colour": "red", "size": size, "shop": "a", "weight": 0.5, "day": 0.5});
    assert!(scratch.ask(red(2)).await.learned_rule);
    for size in [30, 40] {
        scratch.agent.feedback(scratch.ask(red(size)).await.episode, "c").await.unwrap();
    }
    let reply = scratch.ask(red(2)).await;
    assert_eq!((reply.answer, reply.learned_rule), (Some("a".into()), false));
    assert_eq!(scratch.agent.show(Some("t.learned")).await.unwrap(), learned);
}

#[tokio::test]
async fn the_rate_is_kept_on_problems_that_repeat() {
    let mut rng = Rng::with_seed(1);
    let mut case = |_| {
        let fields = [(); 6].map(|()| rng.u32(..4));
        let label = if fields[0] < 2 { fields[1] % 2 } else { rng.u32(..2) };
        let mut case: Value = (0..)
            .zip(fields)
            .map(|(n, value)| (format!("f{n}"), json!(format!("v{value}"))))
            .collect();
        case["label"] = json!(format!("a{label}"));
        case
    };
    let (scratch, all) = (Scratch::new(), (0..5000).map(&mut case).collect::<Vec<_>>());
    scratch.fit(&all[..3000]).await;
    let careful = scratch.answers_to(&all[3000..], Some(0.05)).await;
    let answered = careful.iter().filter(|answer| answer.answer.is_some()).count();
    assert!(
        answered > 400 && (answered - right(&careful, &all[3000..])) * 20 <= answered,
        "{answered}"
    );
}

#[tokio::test]
async fn later_dates_and_unseen_references_are_no_reason_to_withhold() {
    let case = |month: u32, n: u32| {
        let shop = ["NETFLIX", "SHELL", "TESCO STORES", "TRAINLINE"][n as usize % 4];
        json!({"date": format!("2024-{month:02}-{:02}", n % 28 + 1), "text": format!("{shop} {month}{n:05}"), "label": shop})
    };
    let (scratch, new) = (Scratch::new(), (0..100).map(|n| case(12, n)).collect::<Vec<_>>());
    scratch.fit(&(0..600).map(|n| case(1 + n / 200, n)).collect::<Vec<_>>()).await;
    assert_eq!(right(&scratch.answers_to(&new, Some(0.02)).await, &new), 100);
}

#[tokio::test]
async fn drift_outdates_only_what_later_precedents_contradict_and_only_once_it_has_lasted() {
    let mut rng = Rng::with_seed(1);
    let mut case = |keys: u32, moved: bool| {
        let key = rng.u32(..keys);
        json!({"key": format!("k{key}"), "x": rng.f64(), "label": (["a", "b"][usize::from((key % 2 == 1) != (moved && key == 0))])})
    };
    let (scratch, mut all) =
        (Scratch::new(), (0..2000).map(|_| case(20, false)).collect::<Vec<_>>());
    all.extend((0..300).map(|_| case(3, true)));
    let outdated = scratch.fit(&all).await.unwrap().outdated;
    assert!((90..400).contains(&outdated), "{outdated}");
    scratch.agent.rename_answer("t", "a", "c").await.unwrap();
    scratch.agent.restore_answer("t", "a").await.unwrap();
    let new: Vec<Value> = (0..200).map(|_| case(20, true)).collect();
    assert!(right(&scratch.answers_to(&new, None).await, &new) >= 198);

    let slip = [cases(1, 1000, 0), drifted(cases(2, 30, 0))].concat();
    assert_eq!(Scratch::new().fit(&slip).await.unwrap().outdated, 0);
}

#[tokio::test]
async fn a_correction_does_not_spread_from_an_exception_or_across_codes_that_recur() {
    let case = |n: u32, text: String, label: &str| json!({"id": format!("T-{n}"), "text": text, "balance": f64::from(n * 37 % 101) + 0.5, "label": label});
    let order = |n: u32, label| {
        case(n, format!("STANDING ORDER TO 4011223{} REF {}", n % 2, 70_000 + n), label)
    };
    let shop = |n: u32, label| case(n, format!("AMAZON MKTP *J{n}P3A"), label);
    let mut all: Vec<Value> =
        (0..200).map(|n| order(n, ["rent", "savings"][n as usize % 2])).collect();
    all.extend((200..400).map(|n| shop(n, if n % 10 == 3 { "gifts" } else { "office" })));
    let scratch = Scratch::new();
    scratch.fit(&all).await;
    for case in [order(500, "mortgage"), shop(501, "gifts")] {
        scratch
            .agent
            .feedback(scratch.ask(case.clone()).await.episode, &case["label"])
            .await
            .unwrap();
    }
    let new = [order(602, "mortgage"), order(603, "savings"), shop(604, "office")];
    assert_eq!(right(&scratch.answers_to(&new, None).await, &new), 3);
}

#[tokio::test]
async fn a_slip_among_quantities_and_a_common_text_do_no_harm() {
    let note = |n: u32| {
        if n.is_multiple_of(20) {
            format!("call back about {n}")
        } else {
            "no comment was left".into()
        }
    };
    let case = |n: u32| json!({"x": f64::from(n) / 3.0, "note": note(n), "label": if n == 7 { 1e9 } else { f64::from(n) + 0.5 }});
    let (scratch, all) = (Scratch::new(), (0..600).map(|n| case(n * 7 % 600)).collect::<Vec<_>>());
    scratch
        .agent
        .teach("t", Problems::new(&all).unwrap().kind("note", Kind::Text), "label")
        .await
        .unwrap();
    let reply = scratch.ask(json!({"x": 100.1, "note": note(1)})).await;
    assert!((json!(reply.answer).as_f64().unwrap() - 300.8).abs() < 10.0, "{reply:?}");
}

#[tokio::test]
async fn correcting_only_a_months_mistakes_does_not_make_them_the_rule() {
    let mut rng = Rng::with_seed(1);
    let mut month = |month: u32, count: usize| -> Vec<Value> {
        let case = |_| {
            let (product, date) =
                (rng.choice(["a", "b", "c"]), format!("2024-{month:02}-{:02}", rng.u32(1..29)));
            json!({"date": date, "product": product, "label": if rng.u32(..10) == 0 { Some("other") } else { product }})
        };
        (0..count).map(case).collect()
    };
    let (scratch, [taught, asked, next]) =
        (Scratch::new(), [month(1, 900), month(2, 500), month(3, 300)]);
    scratch.fit(&taught).await;
    for (reply, case) in scratch.answers_to(&asked, None).await.iter().zip(&asked) {
        if json!(reply.answer) != case["label"] {
            scratch.agent.feedback(reply.episode, &case["label"]).await.unwrap();
        }
    }
    scratch.agent.learn("t").await.unwrap();
    assert!(right(&scratch.answers_to(&next, None).await, &next) > 255);
}

#[tokio::test]
async fn a_few_problems_that_repeat_follow_drift_too() {
    let case = |n: usize, shift: usize| json!({"key": format!("k{}", n * 7 % 12), "label": (["a", "b", "c"][(n * 7 % 12 + shift) % 3])});
    let (scratch, new) = (Scratch::new(), (0..72).map(|n| case(n, 1)).collect::<Vec<_>>());
    scratch.fit(&(0..1200).map(|n| case(n, 0)).collect::<Vec<_>>()).await;
    scratch.fit(&new).await.unwrap();
    assert_eq!(right(&scratch.answers_to(&new, None).await, &new), 72);
}
