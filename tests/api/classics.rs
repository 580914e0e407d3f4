//! Worked examples of the Massive Memory Architecture, of Noos and of LID, from the project's files.

use massive_memory::input::{self, Options};
use massive_memory::{Agent, Answer, Ground, Problems, Source};
use serde_json::{Value, json};

use crate::{Scratch, grounds, mentions, solutions};

async fn agent_with(theory: Option<&str>, cases: &str, task: &str) -> Scratch {
    let (scratch, options, root) = (Scratch::new(), Options::default(), env!("CARGO_MANIFEST_DIR"));
    let theories = theory.map(|name| {
        input::read_theory(format!("{root}/theories/domains/{name}"), &options).unwrap()
    });
    assert_eq!(scratch.agent.load(theories).await.unwrap().warnings, [""; 0]);
    let cases = input::read(format!("{root}/episodes/{cases}"), &options).unwrap().problems;
    assert_eq!(scratch.agent.teach(task, cases, task).await.unwrap().warnings, [""; 0]);
    scratch
}

async fn speakers() -> Scratch {
    agent_with(Some("speaks.mma"), "speakers.jsonl", "speaks").await
}

fn from(nationality: &str) -> Value {
    json!({"nationality": nationality})
}

fn swiss_child_of(name: &str, nationality: &str) -> Value {
    json!({"nationality": "switzerland", "mother": {"name": name, "nationality": nationality}})
}

/// The answer, and the names of the people that it cites.
async fn speaks(scratch: &Scratch, strategy: &str, person: Value) -> Value {
    let reply = scratch.using(strategy).ask("speaks", person).await.unwrap();
    let mut cited = Vec::new();
    for precedent in reply.precedents {
        cited.push(scratch.agent.why(precedent).await.unwrap().problem.get("name").cloned());
    }
    json!([reply.answer, cited])
}

const FILTER: &str = "determined_by([nationality])";
const PREFERENCE: &str = "preferring([nationality])";

#[tokio::test]
async fn analogy_runs_the_precedents_method_on_the_new_person() {
    let scratch = speakers().await;
    assert_eq!(speaks(&scratch, FILTER, from("germany")).await, json!(["german", ["eva"]]));
    assert_eq!(speaks(&scratch, PREFERENCE, from("germany")).await, json!(["german", ["dirk"]]));
    for strategy in [FILTER, PREFERENCE, "reuse(method)"] {
        let found = speaks(&scratch, strategy, swiss_child_of("eva", "germany")).await;
        assert_eq!(found, json!(["german", ["gus"]]), "{strategy}");
    }
    let copied = speaks(&scratch, "reuse(value)", swiss_child_of("eva", "germany")).await;
    assert_eq!(copied, json!(["italian", ["gus"]]));
}

#[tokio::test]
async fn a_determination_fails_as_a_filter_where_it_backtracks_as_a_preference() {
    let scratch = speakers().await;
    for stranger in [from("japan"), from("switzerland")] {
        assert_eq!(speaks(&scratch, FILTER, stranger.clone()).await, json!([null, []]));
        for strategy in [PREFERENCE, "uninformed"] {
            assert_eq!(
                speaks(&scratch, strategy, stranger.clone()).await,
                json!(["italian", ["ann"]])
            );
        }
    }
    for strategy in [FILTER, PREFERENCE] {
        let motherless = scratch.using(strategy).ask("speaks", from("switzerland")).await.unwrap();
        let why = scratch.reopened().why(motherless.episode).await.unwrap().to_string();
        mentions(&why, &["✗ mother: speaks(Person, Language)", "Person.mother is absent"]);
    }
}

async fn entries(agent: &Agent) -> String {
    solutions(agent, "speaks_by_nationality(Key, {}, _) ; fail").await.unwrap()
}

/// The answer, and whether it took an impasse.
async fn retrieves(agent: &Agent, person: Value) -> (Answer, bool) {
    let reply = agent.ask("speaks", person).await.unwrap();
    let met =
        grounds(agent, &reply).await.iter().any(|ground| matches!(ground, Ground::Impasse { .. }));
    (reply, met)
}

#[tokio::test]
async fn induction_builds_one_metafunction_from_the_methods_that_succeeded() {
    let scratch = speakers().await;
    let learned = scratch.using("induction([nationality], 1)").learn("speaks").await.unwrap();
    let source = scratch.agent.show(learned.theory.as_deref()).await.unwrap();
    assert_eq!(source.matches("\nspeaks_by_nationality(").count(), 4);
    let (reply, met) = retrieves(&scratch.reopened(), swiss_child_of("eva", "germany")).await;
    assert_eq!((json!(reply.answer), reply.source, met), (json!("german"), Source::Learned, false));
}

#[tokio::test]
async fn an_induced_theory_leaves_its_exceptions_to_analogy() {
    let scratch = speakers().await;
    let agent = scratch.using("with_exceptions([nationality], 2)");
    agent.learn("speaks").await.unwrap();
    assert_eq!(entries(&agent).await, "italy; germany");
    let (german, met) = retrieves(&agent, from("germany")).await;
    assert_eq!(
        (json!(german.answer), german.source, met),
        (json!("german"), Source::Learned, false)
    );

    let (finn, _) = retrieves(&agent, from("finland")).await;
    assert_eq!((json!(finn.answer), finn.source), (json!("finnish"), Source::Precedent));
    let failed = &grounds(&agent, &finn).await[0];
    assert!(
        matches!(failed, Ground::Failed { place, .. } if place.starts_with("speaks.learned")),
        "{failed:?}"
    );

    let second = json!({"name": "hanna", "nationality": "finland", "speaks": "finnish"});
    agent.store("speaks", Problems::new([second]).unwrap(), "speaks").await.unwrap();
    agent.learn("speaks").await.unwrap();
    assert_eq!(entries(&agent).await, "italy; germany; finland");
    let (finn, met) = retrieves(&agent, from("finland")).await;
    assert_eq!((json!(finn.answer), met), (json!("finnish"), false));
}

#[tokio::test]
async fn a_perspective_is_filled_in_from_the_problem() {
    let scratch = speakers().await;
    for (path, person, expected) in [
        ("nationality", "{nationality: germany}", "dirk; eva"),
        (
            "'mother.nationality'",
            "{nationality: switzerland, mother: {name: eva, nationality: germany}}",
            "false",
        ),
        (
            "'mother.nationality'",
            "{nationality: switzerland, mother: {name: ann, nationality: italy}}",
            "gus",
        ),
    ] {
        let goal = format!(
            "retrieve(speaks, [like({person}), same([{path}])], _Set), episode(_Set, _E), Name = _E.fields.name"
        );
        assert_eq!(solutions(&scratch.agent, &goal).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn preferences_combine_and_a_cycle_does_not_hang_the_chooser() {
    let scratch = agent_with(Some("computers.mma"), "computers.csv", "model").await;
    for (taste, expected) in [
        ("cheaper", ["blue", "red", "white"]),
        ("faster", ["white", "red", "blue"]),
        ("-faster", ["blue", "red", "white"]),
        ("ppc > cheaper", ["blue", "white", "red"]),
        ("cheaper > ppc", ["blue", "red", "white"]),
        // Red and white are a cycle, which a later preference can decide.
        ("ppc + cheaper", ["blue", "red", "white"]),
        ("ppc + cheaper > faster", ["blue", "white", "red"]),
    ] {
        let reply =
            scratch.using(&format!("ranking({taste})")).ask("model", json!({})).await.unwrap();
        assert_eq!(json!(reply.answer), json!(expected), "{taste}");
    }
}

#[tokio::test]
async fn lid_answers_with_a_similitude_term() {
    let scratch = agent_with(None, "weather.csv", "play").await;
    for (day, answer, term, cases) in [
        (["sunny", "cool", "high", "strong"], "no", "outlook = sunny, humidity = high", 3),
        (["rain", "hot", "high", "weak"], "yes", "outlook = rain, wind = weak", 3),
        (["overcast", "cool", "high", "weak"], "yes", "outlook = overcast", 4),
    ] {
        let day =
            json!({"outlook": day[0], "temperature": day[1], "humidity": day[2], "wind": day[3]});
        let reply = scratch.using("lid").ask("play", day).await.unwrap();
        assert_eq!((json!(reply.answer), reply.precedents.len()), (json!(answer), cases));
        let is_term = |ground: &Ground| matches!(ground, Ground::Matched { count, criteria } if *count == cases as u64 && criteria.join(", ") == term);
        assert!(grounds(&scratch.agent, &reply).await.iter().any(is_term), "{term}");
    }
    let first = "retrieve(play, [], _All), discriminant(_All, {outlook: sunny, temperature: cool, humidity: high, wind: strong}, _D-Feature), Thousandths is round(_D * 1000)";
    assert_eq!(solutions(&scratch.agent, first).await.unwrap(), "outlook = sunny, 891");
}

#[tokio::test]
async fn lid_reaches_into_nested_cases_lists_numbers_and_texts() {
    let scratch = Scratch::new();
    let case = |n: usize| {
        let (spiked, long) = (n.is_multiple_of(2), n % 10 > 5);
        let spicules = if spiked {
            json!([{"form": "star"}, {"form": n % 3}])
        } else {
            json!([{"form": n % 3}, {"form": "rod"}])
        };
        let label = if spiked { ["short_star", "long_star"][usize::from(long)] } else { "plain" };
        json!({"skeleton": {"spicules": spicules, "length": (n % 10) as f64 + 0.5}, "label": label})
    };
    scratch.agent.teach("t", Problems::new((0..60).map(case)).unwrap(), "label").await.unwrap();
    let problem =
        json!({"skeleton": {"spicules": [{"form": "star"}, {"form": "hook"}], "length": 30}});
    let reply = scratch.using("lid").ask("t", problem).await.unwrap();
    let why = scratch.agent.why(reply.episode).await.unwrap().to_string();
    mentions(
        &why,
        &[
            "gave long_star",
            "12 episodes with includes('skeleton.spicules.form', star), 'skeleton.length' > 5.5",
        ],
    );

    let text = |n: usize| json!({"note": format!("{} was the case number {n} today", ["Refund", "Login"][n % 2]), "label": n % 2});
    scratch.agent.teach("u", Problems::new((0..40).map(text)).unwrap(), "label").await.unwrap();
    let reply =
        scratch.using("lid").ask("u", json!({"note": "the LOGIN is broken"})).await.unwrap();
    mentions(
        &scratch.agent.why(reply.episode).await.unwrap().to_string(),
        &["gave 1", "20 episodes with includes(note, login)"],
    );
}
