//! Criteria, preferences and declared similarity.

use massive_memory::{Kind, Problems};
use serde_json::json;

use crate::{Scratch, file, mentions, precedents, refused, solutions};

async fn flats(theory: &str) -> Scratch {
    let scratch = Scratch::with(theory).await;
    let flat = |label, city, rooms, built, extras: &[&str]| json!({"label": label, "at": {"city": city}, "rooms": rooms, "built": built, "extras": extras});
    let flats = [
        flat("a", "lyon", 2, "1990-05-01", &["lift", "yard"]),
        flat("b", "paris", 3, "2005-01-01", &["lift"]),
        flat("c", "lyon", 6, "2020-12-31", &["pool", "yard", "lift"]),
        flat("d", "rome", 4, "1890-01-01", &[]),
    ];
    scratch.agent.teach("t", Problems::new(flats).unwrap(), "label").await.unwrap();
    scratch
}

/// The answers of the episodes that meet some criteria, in the order of some preferences.
async fn selected(
    scratch: &Scratch,
    criteria: &str,
    preferences: &str,
) -> massive_memory::Result<String> {
    let answers = "(_A = _E.answer ; _A = _E.given)";
    let goal = format!(
        "retrieve(t, [{criteria}], _S), findall(_A, (select(_S, [{preferences}], _E), {answers}), _L), atomic_list_concat(_L, Text)"
    );
    Ok(solutions(&scratch.agent, &goal).await?.replace('\'', ""))
}

#[tokio::test]
async fn criteria_combine() {
    let scratch = flats("t(P, x) :- P.rooms > 8.").await;
    let asked = scratch
        .agent
        .ask_all("t", Problems::new([json!({"rooms": 9}), json!({"rooms": 10})]).unwrap())
        .await;
    scratch.agent.feedback(asked.unwrap().answers[1].episode, "e").await.unwrap();
    for (criteria, expected) in [
        ("", "abcde"),
        ("'at.city' = lyon", "ac"),
        ("'at.city' \\= lyon", "bd"),
        ("not('at.city' = lyon)", "bde"),
        ("rooms = '3.0'", "b"),
        ("rooms > 3, rooms =< 6", "cd"),
        ("between(built, '1990-05-01', '2010-01-01')", "ab"),
        ("any([rooms < 3, answer(d)])", "ad"),
        ("includes(extras, [yard, lift])", "ac"),
        ("extras = [yard, lift]", "a"),
        ("has(extras)", "abc"),
        ("pattern({at: {city: lyon}, extras: [pool], rooms: _})", "c"),
        ("like({at: {city: lyon}, rooms: 1}), same([at])", "ac"),
        ("like({rooms: 5}), has(built), nearest(2)", "dc"),
        ("like({rooms: 10}), within(0)", "e"),
        ("last(2)", "de"),
        ("since('2020-01-01'), last(1)", "e"),
        ("before('2020-01-01')", ""),
        ("episodes", "abcdxe"),
        ("outcome([answered, wrong])", "xe"),
        ("episodes, precedent", "abcde"),
        ("solved, rooms > 8", "xe"),
    ] {
        assert_eq!(selected(&scratch, criteria, "").await.unwrap(), expected, "{criteria}");
    }
    let own = "retrieve(t, outcome(answered), _S), vote(_S, A)";
    assert_eq!(solutions(&scratch.agent, own).await.unwrap(), "false");
    for (criteria, part) in [
        ("nearst(3)", "did you mean `nearest`"),
        ("roms = 3", "did you mean `rooms`"),
        ("rooms > many", "holds numbers"),
        ("same([rooms])", "needs a problem"),
        ("outcome(good)", "taught, right"),
    ] {
        refused(selected(&scratch, criteria, "").await, &[part]);
    }
}

#[tokio::test]
async fn preferences_combine() {
    let scratch = flats("").await;
    for (preferences, expected) in [
        ("increasing(built)", "dabc"),
        ("decreasing(rooms)", "cdba"),
        ("decreasing(answer)", "dcba"),
        ("recent", "dcba"),
        ("frequent('at.city'), recent", "cadb"),
        ("inverse(frequent('at.city'))", "bdac"),
        ("matching(includes(extras, yard)), decreasing(rooms)", "cadb"),
        ("union([increasing(rooms), increasing(built)]), recent", "dbac"),
        ("near", "dbca"),
    ] {
        assert_eq!(
            selected(&scratch, "like({rooms: 4, at: {city: rome}})", preferences).await.unwrap(),
            expected,
            "{preferences}"
        );
    }
    refused(selected(&scratch, "", "recnt").await, &["did you mean `recent`"]);
}

#[tokio::test]
async fn similarity_is_declared_field_by_field() {
    let places = "in(lyon, france). in(paris, france). in(france, europe). in(rome, italy). in(italy, europe). alike(lyon, rome, 0.75).";
    let problem = json!({"at": {"city": "lyon"}, "rooms": 3, "extras": ["yard", "pool"]});
    let scratch = flats("").await;
    for (declared, expected) in [
        ("similarity(t, rooms, [scale(2)])", vec![("b", 0.0), ("a", 0.5), ("d", 0.5), ("c", 1.0)]),
        ("similarity(t, rooms, [exact])", vec![("b", 0.0), ("a", 1.0), ("c", 1.0), ("d", 1.0)]),
        ("similarity(t, at, [taxonomy(in)])", vec![("a", 0.0), ("b", 0.5), ("c", 0.0), ("d", 1.0)]),
        (
            "similarity(t, 'at.city', [table(alike)])",
            vec![("a", 0.0), ("b", 1.0), ("c", 0.0), ("d", 0.25)],
        ),
        (
            "similarity(t, extras, [overlap])",
            vec![("a", 2.0 / 3.0), ("b", 1.0), ("c", 1.0 / 3.0), ("d", 1.0)],
        ),
        ("similarity(t, extras, [covers])", vec![("a", 0.5), ("b", 1.0), ("c", 0.0), ("d", 1.0)]),
        (
            "similarity(t, at, [must_match, weight(1)]). :- similarity(t, rooms, [weight(3)])",
            vec![("a", 0.1875), ("c", 0.5625)],
        ),
    ] {
        scratch
            .load(&format!("{places} :- similarity(t, _, [weight(0)]). :- {declared}."))
            .await
            .unwrap();
        let found = precedents(&scratch.agent, problem.clone()).await;
        assert_eq!(found.len(), expected.len(), "{declared}");
        for (label, distance) in expected {
            assert!(
                found.iter().any(|(own, near)| *own == label && (near - distance).abs() < 1e-9),
                "{declared}: {found:?}"
            );
        }
    }
    mentions(&scratch.why(problem).await, &["gave a", "at distance 0.188", "same: at.city lyon"]);
    for (declared, part) in [
        (":- similarity(t, x, [wieght(2)]).", "did you mean `weight`"),
        (":- similarity(t, x, [taxonomy(none)]).", "facts of none/2"),
        (":- similarity(t, x, [taxonomy(in)]). in(a, b). in(b, a).", "circle"),
        (":- similarity(t, x, [exact]). :- similarity(t, x, []).", "twice"),
    ] {
        refused(scratch.load(declared).await, &[part]);
    }
    mentions(
        &scratch.load(":- similarity(t, romos, [exact]).").await.unwrap()[0],
        &["did you mean `rooms`"],
    );
}

#[tokio::test]
async fn a_cell_that_lists_members_is_a_set_where_one_is_declared() {
    let scratch = Scratch::with(":- similarity(t, tags, [overlap]).").await;
    scratch
        .agent
        .teach(
            "t",
            file("tags,label\nsea view|pool,a\nyard,b").kind("tags", Kind::Category),
            "label",
        )
        .await
        .unwrap();
    assert_eq!(precedents(&scratch.agent, json!({"tags": "pool"})).await[0], (json!("a"), 0.5));
}

#[tokio::test]
async fn many_asks_and_their_subtasks_are_retrieved_alike_from_the_log_and_from_segments() {
    let scratch = Scratch::with(":- task(half, []).  half(N, H) :- N mod 2 =:= 0, H is N // 2.  t(P, A) :- half(P.n, A) ; M is P.n + 1, half(M, A).").await;
    let problems = Problems::new((0..3000).map(|n| json!({"n": n}))).unwrap();
    scratch.agent.ask_all("t", problems).await.unwrap();
    let goal = "retrieve(half, outcome(unanswered), _F), size(_F, Failed), retrieve(half, solved, _S), size(_S, Solved)";
    for agent in [scratch.agent.clone(), scratch.reopened()] {
        assert_eq!(solutions(&agent, goal).await.unwrap(), "1500, 3000");
    }
}
