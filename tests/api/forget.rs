//! Forgetting, down to the bytes of the memory's files.

use massive_memory::{Agent, Forget, Forgotten, Problems, Selection};
use serde_json::{Value, json};

use crate::{Scratch, exported, mentions, precedents, refused, replayed};

/// A customer's name, a word that only they use, and the answer that only they get.
const SECRETS: [&str; 3] = ["quillfeather", "zanzibarish", "xylophonic"];

/// So many cases, of which every fifth is the customer's.
fn rows(numbers: std::ops::Range<usize>) -> Vec<Value> {
    let row = |n: usize| match n % 5 {
        0 => {
            json!({"customer": SECRETS[0], "note": format!("my {} parcel number {n} is late", SECRETS[1]), "n": n, "label": SECRETS[2]})
        }
        own => {
            json!({"customer": format!("customer{own}"), "note": format!("my usual parcel number {n} is late"), "n": n, "label": format!("queue{}", own % 2)})
        }
    };
    numbers.map(row).collect()
}

fn cases(numbers: std::ops::Range<usize>) -> Problems {
    Problems::new(rows(numbers)).unwrap()
}

fn customer() -> Selection {
    Selection::Fields(vec![("customer".into(), SECRETS[0].into())])
}

async fn forget(agent: &Agent, selection: Selection) -> Forgotten {
    agent.forget(selection, Forget::default()).await.unwrap()
}

/// The files and the outputs that have any of the secrets.
async fn traces(scratch: &Scratch) -> Vec<String> {
    let mut places = Vec::new();
    for listed in scratch.agent.memory().agents().await.unwrap() {
        let agent = scratch.agent.sibling(&listed.agent);
        places.push((format!("export of {}", listed.agent), exported(&agent).await));
        places.push((format!("theories of {}", listed.agent), agent.show(None).await.unwrap()));
    }
    for file in std::fs::read_dir(scratch.folder.path()).unwrap().map(Result::unwrap) {
        let bytes = std::fs::read(file.path()).unwrap();
        places.push((format!("{:?}", file.file_name()), String::from_utf8_lossy(&bytes).into()));
    }
    places.retain(|(_, text)| SECRETS.iter().any(|secret| text.contains(&secret[1..8])));
    places.into_iter().map(|(place, _)| place).collect()
}

#[tokio::test]
async fn no_byte_is_left_in_a_file_an_index_a_rule_a_model_an_answer_or_a_fork() {
    let scratch = Scratch::new();
    let agent = &scratch.agent;
    agent.teach("t", cases(0..1500), "label").await.unwrap();
    agent.run("t", cases(1500..1550), "label").await.unwrap();
    for agent in [agent.clone(), scratch.using("lid")] {
        agent.ask_all("t", cases(2000..2020)).await.unwrap();
    }
    // Another customer is given the answer that only theirs had.
    let other = scratch.using("analogy").ask("t", json!({"n": 5})).await.unwrap();
    let theirs = scratch.ask(rows(3000..3001).remove(0)).await;
    agent.feedback(theirs.episode, SECRETS[2]).await.unwrap();
    scratch.using("induction").learn("t").await.unwrap();
    let fork = agent.fork("trial").await.unwrap();
    let before = traces(&scratch).await;
    assert!(before.len() >= 5, "{before:?}");

    let rehearsed =
        agent.forget(customer(), Forget { dry_run: true, ..Forget::default() }).await.unwrap();
    assert_eq!((rehearsed.forgotten, traces(&scratch).await), (319, before));
    let done = forget(agent, customer()).await;
    assert_eq!(json!(done.agents), json!(rehearsed.agents));
    assert_eq!(traces(&scratch).await, [""; 0]);

    for agent in [&scratch.reopened(), &fork] {
        assert_eq!(precedents(agent, json!({"n": 1})).await.len(), 1240);
        let [episodes, _, changed, erased] = replayed(agent).await;
        assert!((episodes, changed) == (73, 0) && erased > 0, "{episodes} {changed} {erased}");
        mentions(&agent.show(Some("t.learned")).await.unwrap(), &["induction", "queue1"]);
        agent.why(other.episode).await.unwrap();
        refused(agent.why(theirs.episode).await, &["no episode"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_left_by_learning_or_asking_that_was_under_way() {
    let scratch = Scratch::new();
    scratch.agent.teach("t", cases(0..300), "label").await.unwrap();
    for stage in ["learning", "saving"] {
        scratch.agent.store("t", cases(0..100), "label").await.unwrap();
        // The work is held at that stage, with the customer in its snapshot, until they are forgotten.
        let (reached, mut has_reached) = tokio::sync::mpsc::unbounded_channel();
        let (go_on, may_go_on) = std::sync::mpsc::channel::<()>();
        let may_go_on = std::sync::Mutex::new(may_go_on);
        let held = scratch.reopened().with_progress(move |progress| {
            if progress.stage == stage && reached.send(()).is_ok() {
                tokio::task::block_in_place(|| may_go_on.lock().unwrap().recv()).unwrap_err();
            }
        });
        let work = tokio::spawn(async move {
            match stage {
                "learning" => drop(held.learn("t").await.unwrap()),
                _ => drop(
                    held.with_strategy("analogy").unwrap().ask("t", json!({"n": 5})).await.unwrap(),
                ),
            }
        });
        has_reached.recv().await.unwrap();
        assert!(forget(&scratch.agent, customer()).await.forgotten >= 20);
        drop(go_on);
        work.await.unwrap();
        assert_eq!(traces(&scratch).await, [""; 0], "while {stage}");
    }
}

#[tokio::test]
async fn a_text_is_found_anywhere_and_written_clauses_that_have_it_are_listed() {
    let rule = format!("t(P, vip) :- P.customer = {}.", SECRETS[0]);
    let scratch = Scratch::with(&format!("{rule}\nt(_, plain).")).await;
    scratch
        .ask(json!({"customer": "other", "thread": [{"text": "ask Mr QUILLFEATHER's office"}]}))
        .await;
    let (theirs, kept) = (
        scratch.ask(json!({"customer": SECRETS[0]})).await,
        scratch.ask(json!({"customer": "other"})).await,
    );

    let done = forget(&scratch.agent, customer()).await;
    assert_eq!(
        (&done.agents[0].episodes[..], done.clauses),
        (&[theirs.episode][..], vec![format!("rules.mma:1: {rule}")])
    );
    mentions(&done.warnings[0], &["also in 1 other episode", "--text"]);
    scratch.load("t(_, plain).").await.unwrap();
    assert_eq!(forget(&scratch.agent, Selection::Text(SECRETS[0].into())).await.forgotten, 1);
    assert_eq!(traces(&scratch).await, [""; 0]);
    assert!(!exported(&scratch.agent).await.contains("QUILL"));
    assert_eq!(replayed(&scratch.agent).await, [1, 1, 0, 0]);

    mentions(&forget(&scratch.agent, customer()).await.warnings[0], &["nothing matched"]);
    assert_eq!(forget(&scratch.agent, Selection::Episodes(vec![kept.episode])).await.forgotten, 1);
    refused(scratch.agent.forget(Selection::Text(" ".into()), Forget::default()).await, &["blank"]);
}

#[tokio::test]
async fn an_answer_goes_under_any_of_its_names_with_what_was_worked_out_from_it() {
    let rules =
        ":- task(t, [strategy(analogy)]).  greet(P, M) :- t(P, Owner), atom_concat(to, Owner, M).";
    for name in [SECRETS[0], SECRETS[1]] {
        let scratch = Scratch::with(rules).await;
        let cases = Problems::new([
            json!({"n": 1, "label": SECRETS[0]}),
            json!({"n": 9, "label": "other"}),
        ]);
        scratch.agent.teach("t", cases.unwrap(), "label").await.unwrap();
        scratch.agent.rename_answer("t", SECRETS[0], SECRETS[1]).await.unwrap();
        let greeting = scratch.agent.ask("greet", json!({"n": 2})).await.unwrap().answer;
        assert_eq!(json!(greeting), format!("to{}", SECRETS[1]));
        let done =
            forget(&scratch.agent, Selection::Fields(vec![("label".into(), name.into())])).await;
        assert_eq!((done.forgotten, done.agents[0].answers, done.agents[0].names), (1, 1, 1));
        assert_eq!(traces(&scratch).await, [""; 0]);
    }
}

#[tokio::test]
async fn other_agents_are_only_searched_when_that_is_asked_for() {
    let scratch = Scratch::new();
    for name in ["default", "other", "third"] {
        scratch.agent.sibling(name).store("t", cases(0..10), "label").await.unwrap();
    }
    mentions(
        &forget(&scratch.agent, customer()).await.warnings[0],
        &["2 other agents", "--all-agents"],
    );
    let copy = scratch.agent.sibling("third").fork("copy").await.unwrap();
    refused(
        copy.sibling("third").forget(Selection::Everything, Forget::default()).await,
        &["`copy`"],
    );
    forget(&copy, Selection::Everything).await;
    assert!(forget(&scratch.agent.sibling("third"), Selection::Everything).await.agents[0].deleted);
    let all = Forget { all_agents: true, ..Forget::default() };
    assert_eq!(scratch.agent.forget(customer(), all).await.unwrap().forgotten, 2);
    assert_eq!(traces(&scratch).await, [""; 0]);
    assert_eq!(scratch.agent.memory().agents().await.unwrap().len(), 2);
}

#[test]
fn the_command_says_that_backups_are_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let mma = |line| crate::cli::mma(folder.path(), line, "");
    mma("teach play episodes/weather.csv --answer play");
    let (_, output, errors) = mma("forget --where outlook=sunny --dry-run");
    assert!(output.starts_with("Would forget 5 episodes") && errors.is_empty(), "{output}{errors}");
    let (_, output, errors) = mma("forget --where outlook=sunny");
    mentions(&(output + &errors), &["Forgot 5 episodes", "backups", "untouched"]);
    mentions(&mma("forget --where outlook=sunny").2, &["nothing matched"]);
}
