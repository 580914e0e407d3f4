//! What every file in `theories/strategies` must do, checked through the program.

use std::path::Path;

use massive_memory::Problems;
use serde_json::{Value, json};

use crate::Scratch;
use crate::cli::{lines, lines_on};

/// Values for the arguments that a strategy's name may have.
const ARGUMENTS: [(&str, &[&str]); 11] = [
    ("How", &["repair"]),
    ("Fields", &["[colour]"]),
    ("Least", &["2"]),
    ("What", &["method", "value"]),
    ("Operational", &["[]"]),
    ("Noise", &["0.1"]),
    ("Gain", &["2"]),
    ("Patterns", &["[[colour]]"]),
    ("Epochs", &["20"]),
    ("First", &["either"]),
    ("Second", &["ebg"]),
];

/// `chosen` makes the strategy choose a method, and `t` makes it find an answer.
const RULES: &str = "
    :- task(t, [strategy(STRATEGY)]).  :- task(chosen, [choose(STRATEGY)]).
    :- spare(by_size).  :- prefer(second, first).
    by_size: t(P, A) :- ( P.size > 50 -> A = a ; A = b ).
    first: chosen(P, first) :- P.size < 70.
    second: chosen(P, second) :- P.size > 30.";

fn jsonl(rows: impl Iterator<Item = Value>) -> String {
    rows.map(|row| format!("{row}\n")).collect()
}

fn problem(n: usize) -> Value {
    json!({"colour": (["red", "green", "blue", "grey"][n % 4]), "size": n * 37 % 101, "parts": [{"tag": n % 3}, {"tag": n % 5}]})
}

fn case(n: usize) -> Value {
    let mut case = problem(n);
    case["label"] = json!(["a", "b", "c", "a"][(n + usize::from(n.is_multiple_of(7))) % 4]);
    case["$method"] = json!((n % 4 == 3).then_some("by_size"));
    case
}

/// The answers, with positions in place of ids, since the rest of an id is random.
fn ask(folder: &Path, threads: usize, task: &str, problems: &str) -> Vec<Value> {
    let position = |id: &Value| json!(id.as_str().unwrap().split('-').next());
    let told = |line: Value| {
        json!([
            line["answer"],
            line["source"],
            line["precedents"].as_array().unwrap().iter().map(position).collect::<Vec<_>>()
        ])
    };
    lines_on(threads, folder, &format!("ask {task} --file - --allow-missing"), problems)
        .into_iter()
        .map(told)
        .collect()
}

/// Everything that a strategy answers over a life of several processes.
fn life(strategy: &str, threads: usize) -> Vec<Value> {
    let folder = tempfile::tempdir().unwrap();
    let (folder, rules) = (folder.path(), folder.path().join("rules.mma"));
    std::fs::write(&rules, RULES.replace("STRATEGY", strategy)).unwrap();
    lines(folder, &format!("load {}", shlex::try_quote(rules.to_str().unwrap()).unwrap()), "");
    let seen = jsonl((2000..2150).map(problem));
    let unseen = jsonl((2000..2150).map(problem).map(|mut problem| {
        problem["unseen"] = json!({"list": [1, "x"], "text": "never met before"});
        problem
    }));

    lines(folder, "learn t", "");
    assert!(
        ask(folder, threads, "t", &seen).iter().all(|told| told[0].is_null()),
        "{strategy} has no episodes"
    );
    let mut answers = ask(
        folder,
        threads,
        "chosen",
        &jsonl((0..100).map(problem).filter(|problem| problem["size"].as_u64() > Some(70))),
    );
    // These are enough to fill a segment, which the next process loads.
    lines_on(threads, folder, "teach t - --answer label", &jsonl((0..1500).map(case)));
    let before = ask(folder, threads, "t", &seen);
    assert_eq!(ask(folder, threads, "t", &seen), before, "{strategy} when asked again");

    let strange = ask(folder, threads, "t", &unseen);
    let answered = |answers: &[Value]| answers.iter().filter(|told| !told[0].is_null()).count();
    assert_eq!(answered(&strange), answered(&before), "{strategy} on unseen fields");
    let same = strange.iter().zip(&before).filter(|(a, b)| a[0] == b[0]).count();
    assert!(same * 10 >= before.len() * 9, "{strategy} is swayed by unseen fields");
    ask(folder, threads, "t", "{\"unseen\": 1}\n{}");
    let chosen = ask(folder, threads, "chosen", &seen);
    let reordered = chosen
        .iter()
        .zip((2000..).map(problem))
        .any(|(told, problem)| told[0] == "second" && problem["size"].as_u64() < Some(70));
    assert!(answered(&before) > 100 || reordered, "{strategy} neither answers nor chooses");
    answers.extend([before, strange, chosen].concat());
    answers
}

/// An agent that has been in use all along answers as one that has just read its memory does.
async fn restart(strategy: &str) {
    let scratch = Scratch::with(&RULES.replace("STRATEGY", strategy)).await;
    let problems = || Problems::new((2000..2150).map(problem)).unwrap();
    for cases in [0..1100, 1100..1200] {
        scratch.agent.teach("t", Problems::new(cases.map(case)).unwrap(), "label").await.unwrap();
        scratch.agent.ask_all("t", problems()).await.unwrap();
    }
    let mut told = Vec::new();
    for agent in [&scratch.agent, &scratch.reopened()] {
        let answers = agent.ask_all("t", problems()).await.unwrap().answers.into_iter();
        told.push(answers.map(|reply| (reply.answer, reply.precedents)).collect::<Vec<_>>());
    }
    assert_eq!(told[0], told[1], "{strategy} after a restart");
}

/// The same for a strategy that only learns, from rules that are too general.
fn lesson(strategy: &str, threads: usize) -> Vec<Value> {
    let folder = tempfile::tempdir().unwrap();
    let (folder, rules) = (folder.path(), folder.path().join("rules.mma"));
    // Covering leaves written methods as they are, and a version space would collapse under these.
    let method =
        if strategy.contains("aq") || strategy == "ebl_vs" { "" } else { "t(P, a) :- big(P)." };
    std::fs::write(&rules, format!("{method}  t(_, b).  big(P) :- P.size > 30.")).unwrap();
    lines(folder, &format!("load {}", shlex::try_quote(rules.to_str().unwrap()).unwrap()), "");
    let learn =
        || lines_on(threads, folder, &format!("learn t --strategy '{strategy}'"), "").remove(0);
    assert_eq!(learn()["clauses"], 0, "{strategy} has no episodes");
    let case = |n| {
        let mut case = problem(n);
        case["label"] =
            json!(if n % 4 == 0 && case["size"].as_u64() > Some(30) { "a" } else { "b" });
        case
    };
    lines_on(threads, folder, "teach t - --answer label --no-learn", &jsonl((0..300).map(case)));
    assert!(learn()["added"].as_u64() > Some(0), "{strategy} learns nothing");
    assert_eq!(learn()["added"], 0, "{strategy} when it learns again");
    let answers = ask(folder, threads, "t", &jsonl((2000..2150).map(problem)));
    let strange =
        jsonl((2000..2150).map(problem)).replace("{\"colour", "{\"unseen\":[1,\"x\"],\"colour");
    // Their sources may differ, since asks can end a rule's probation.
    let given = |all: &[Value]| Vec::from_iter(all.iter().map(|told| told[0].clone()));
    assert_eq!(
        given(&ask(folder, threads, "t", &strange)),
        given(&answers),
        "{strategy} on unseen fields"
    );
    ask(folder, threads, "t", "{\"unseen\": 1}\n{}");
    assert_eq!(lines(folder, "replay", "")[0]["changed"], 0);
    [answers, lines(folder, "show", "")].concat()
}

/// The same for a strategy that reads stories, which are all told twice.
fn reading(strategy: &str, threads: usize) -> Vec<Value> {
    let (folder, root) = (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let domains = std::fs::read_dir(root.join("theories/domains")).unwrap();
    let mut domains = domains.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
    let domain = domains.find(|own| own.contains(&format!("[strategy({strategy})]"))).unwrap();
    let (folder, rules) = (folder.path(), folder.path().join("rules.mma"));
    let task = domain.split(":- task(").nth(1).and_then(|rest| rest.split(',').next()).unwrap();
    std::fs::write(&rules, &domain).unwrap();
    lines(folder, &format!("load {}", shlex::try_quote(rules.to_str().unwrap()).unwrap()), "");
    assert!(ask(folder, threads, task, "{\"unseen\": 1}\n{}").iter().all(|told| told[0].is_null()));

    let stories = std::fs::read_dir(root.join("episodes/stories")).unwrap();
    let mut stories: Vec<_> = stories.map(|file| file.unwrap().path()).collect();
    stories.sort();
    let all: String = stories.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
    let [before, after] = [(); 2].map(|()| ask(folder, threads, task, &all));
    assert_ne!(before, after, "{strategy} learns nothing");
    assert_eq!(lines(folder, "replay", "")[0]["changed"], 0);
    [after, lines(folder, "show", "")].concat()
}

/// The same for a strategy that plans or plays, which meets a sample problem before and after it has learned.
fn practising(strategy: &str, threads: usize) -> Vec<Value> {
    let (domain, task, problem) = match strategy {
        "derivational" => ("rocket", "rocket", "parcels"),
        "abstraction" => ("hanoi", "hanoi", "tower"),
        "experiment" => ("mirrors", "mirrors", "blanks"),
        "transformational" => ("geometry", "proof", "angles"),
        "traps" => ("noughts", "noughts", "fork"),
        _ => ("arm", "arm", "sussman"),
    };
    let folder = tempfile::tempdir().unwrap();
    let run = |line: &str| lines_on(threads, folder.path(), line, "").remove(0);
    let asking =
        format!("ask {task} --strategy {strategy} --file episodes/planning/{problem}.json");
    run(&format!("load theories/domains/{domain}.mma"));
    assert_eq!(
        run(&format!("learn {task} --strategy {strategy}"))["clauses"],
        0,
        "{strategy} has no episodes"
    );
    assert!(
        ask(folder.path(), threads, task, "{\"unseen\": 1}\n{}")
            .iter()
            .all(|told| told[0].is_null())
    );

    let before = run(&asking)["answer"].take();
    match strategy {
        "transformational" => {
            drop(run("teach proof episodes/planning/segments.jsonl --answer proof"))
        }
        _ => assert_ne!(
            run(&format!("learn {task} --strategy {strategy}"))["clauses"],
            0,
            "{strategy} learns nothing"
        ),
    }
    let after = run(&asking)["answer"].take();
    assert!(!after.is_null() && run("replay")["changed"] == 0, "{strategy}");
    vec![before, after, run("show")]
}

#[test]
fn every_strategy_file_keeps_the_contract() {
    let shipped = lines(tempfile::tempdir().unwrap().path(), "strategies", "");
    for file in
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/theories/strategies")).unwrap()
    {
        let source = std::fs::read_to_string(file.unwrap().path()).unwrap();
        let own = shipped.iter().filter(|strategy| strategy["source"] == source);
        let resolves = own.clone().any(|strategy| strategy["resolves"] == true);
        let mut names: Vec<String> =
            own.map(|strategy| strategy["name"].as_str().unwrap().into()).collect();
        assert!(!names.is_empty(), "not shipped: {source}");
        for (variable, values) in ARGUMENTS {
            names = names
                .iter()
                .flat_map(|name| values.iter().map(|value| name.replace(variable, value)))
                .collect();
            names.dedup();
        }
        names.iter().for_each(|name| {
            if source.contains(":- extends(stories).") {
                return assert_eq!(reading(name, 1), reading(name, 5), "{name} on any threads");
            }
            if source.contains(":- extends(planning).") || source.contains("speed_up(") {
                return assert_eq!(
                    practising(name, 1),
                    practising(name, 5),
                    "{name} on any threads"
                );
            }
            if !resolves {
                return assert_eq!(
                    lesson(name, 1),
                    lesson(name, 5),
                    "{name} on one thread and on many"
                );
            }
            assert_eq!(life(name, 1), life(name, 5), "{name} on one thread and on many");
            tokio::runtime::Runtime::new().unwrap().block_on(restart(name));
        });
    }
}
