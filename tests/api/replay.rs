//! Exact replay, what-if replay and backtests.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use massive_memory::{
    Agent, Backtest, Candidate, Edit, Effect, Failure, Ground, Limits, Method, Moment, Problems,
    Replay, Replayed, Term, Theory, async_trait,
};
use serde_json::{Value, json};

use crate::cli::{lines, lines_on, mma};
use crate::{Scratch, cases, exported, file, imported, mentions, refused, replayed};

fn trying(source: &str) -> Replay {
    let theories = vec![Theory::read("rules.mma", source, 256).unwrap()];
    let candidate = Some(Candidate { theories, ..Candidate::default() });
    Replay { candidate, examples: usize::MAX, ..Replay::default() }
}

async fn what_if(scratch: &Scratch, source: &str) -> Replayed {
    scratch.agent.replay(trying(source)).await.unwrap()
}

/// Each clause that changed answers: its line, what was done to it, and how many.
fn blamed(replayed: &Replayed) -> Vec<(&str, Edit, usize)> {
    let clauses = replayed.clauses.iter();
    clauses.map(|own| (own.clause.place.as_str(), own.clause.edit, own.changed)).collect()
}

async fn ask_each(agent: &Agent, numbers: std::ops::Range<i64>) {
    agent.ask_all("t", Problems::new(numbers.map(|n| json!({"n": n}))).unwrap()).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn every_episode_replays_with_what_was_known_then_and_nothing_is_written() {
    let scratch = Scratch::with(":- task(t, []).").await;
    let ask =
        async |agent: Agent, seed| agent.ask_all("t", file(&cases(seed, 20, 0))).await.unwrap();
    ask(scratch.agent.clone(), 1).await;
    for (round, count) in [(0, 30), (1, 1500)] {
        scratch.teach(&cases(10 + round, count, round)).await.unwrap();
        let first = ask(scratch.agent.clone(), 2).await.answers.remove(0).episode;
        scratch.agent.feedback(first, "other").await.unwrap();
        ask(scratch.using("[lid, analogy]"), 2).await;
        ask(scratch.agent.clone().with_max_error(0.02).unwrap(), 3).await;
        ask(scratch.agent.clone().as_of(first), 4).await;
        scratch.load(&format!("t(P, rule{round}) :- P.size > 80.")).await.unwrap();
    }
    scratch.agent.rename_answer("t", "a", "z").await.unwrap();
    ask(scratch.agent.clone(), 5).await;

    let version = || {
        let database = rusqlite::Connection::open(scratch.path()).unwrap();
        move || database.query_row("PRAGMA data_version", [], |row| row.get::<_, i64>(0)).unwrap()
    };
    let (version, fresh) = (version(), scratch.reopened());
    let before = version();
    assert_eq!(replayed(&fresh).await, [200, 200, 0, 0]);
    assert_eq!(fresh.replay(trying("t(_, new).")).await.unwrap().tally.episodes, 200);
    fresh.backtest("t", Backtest::default()).await.unwrap();
    assert_eq!(version(), before, "no transaction has been committed");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_replays_from_any_row_with_its_own_models_and_course() {
    let scratch = Scratch::new();
    let drifting = cases(1, 700, 0) + cases(2, 500, 1).split_once('\n').unwrap().1;
    let rows = scratch.agent.run("t", file(&drifting), "label").await.unwrap().rows;
    scratch.agent.run("t", file(&cases(3, 40, 2)), "label").await.unwrap();
    assert_eq!(replayed(&scratch.reopened()).await, [1240, 1240, 0, 0]);

    let at = |row: usize| Some(Moment::from(rows[row].0.episode));
    for (first, last) in [(0, 0), (750, 750), (500, 530), (1030, 1199)] {
        let replay = Replay { from: at(first), to: at(last), ..Replay::default() };
        let tally = scratch.reopened().replay(replay).await.unwrap().tally;
        assert_eq!([tally.episodes, tally.same], [last - first + 1; 2], "from row {first}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn what_overlapping_writers_recorded_replays_the_same() {
    let scratch = Scratch::new();
    scratch.teach(&cases(1, 40, 0)).await.unwrap();
    let writers = (0..4).map(|number| {
        let agent = scratch.reopened();
        tokio::spawn(async move {
            for round in 0..6 {
                let some = file(&cases(100 * number + round, 10, 0));
                if number == 0 {
                    agent.run("t", some, "label").await.unwrap();
                } else {
                    let first = agent.ask_all("t", some).await.unwrap().answers.remove(0);
                    agent.feedback(first.episode, "b").await.unwrap();
                }
            }
        })
    });
    for writer in writers.collect::<Vec<_>>() {
        writer.await.unwrap();
    }
    assert_eq!(replayed(&scratch.reopened()).await, [240, 240, 0, 0]);
}

#[tokio::test]
async fn a_difference_is_reported_at_its_first_step() {
    let rules = ":- task(size, []).
        size(P, big) :- P.n > 5.
        size(_, small).
        t(P, no) :- P.n > 100.
        t(P, S) :- size(P, S).";
    let scratch = Scratch::with(rules).await;
    ask_each(&scratch.agent, 0..10).await;
    let (_other, altered) =
        imported(&exported(&scratch.agent).await.replace("n > 5", "n > 6")).await;
    let found = altered.replay(Replay::default()).await.unwrap();
    assert_eq!([found.tally.same, found.tally.changed], [9, 1]);
    assert!(found.tally.has_regressed());
    let [only] = &found.differences[..] else { panic!("{:?}", found.differences) };
    assert_eq!(json!([only.problem, only.was, only.now]), json!([{"n": 6}, "big", "small"]));
    assert_eq!(only.step.number, 2);
    assert_eq!(only.step.was, "in subtask size, size(P, big) at rules.mma:2:9 held");
    assert_eq!(only.step.now, "in subtask size, size(P, big) at rules.mma:2:9 failed");
}

/// Answers with the number of its calls, and fails on every third.
#[derive(Clone, Default)]
struct Counter(Arc<AtomicUsize>);

#[async_trait]
impl Method for Counter {
    async fn solve(&self, _: &Term) -> Result<Option<Term>, Failure> {
        match self.0.fetch_add(1, Relaxed) {
            calls if calls % 3 == 2 => Err("out of order".into()),
            calls => Ok(Some(Term::Int(calls as i64))),
        }
    }
}

#[tokio::test]
async fn replies_from_outside_come_from_the_record() {
    let (scratch, counter) = (Scratch::new(), Counter::default());
    let agent = scratch.agent.clone().with_method("count", counter.clone());
    let rules = "t(P, N) :- by_method(count, P, N).  t(_, none).";
    agent.load([Theory::read("rules.mma", rules, 256).unwrap()]).await.unwrap();
    ask_each(&agent, 0..9).await;
    assert_eq!(replayed(&agent).await, [9, 9, 0, 0]);
    assert_eq!(replayed(&scratch.reopened()).await, [9, 9, 0, 0]);
    assert_eq!(counter.0.load(Relaxed), 9);
}

#[tokio::test]
async fn a_candidate_is_judged_by_the_truths_heard_and_is_not_adopted() {
    let scratch = Scratch::with("t(P, high) :- P.n > 5.\nt(_, low).").await;
    let truths: String =
        (0..10).map(|n| format!("{n},{}\n", ["low", "high"][usize::from(n > 3)])).collect();
    let rows =
        scratch.agent.run("t", file(&format!("n,label\n{truths}")), "label").await.unwrap().rows;
    ask_each(&scratch.agent, 20..22).await;
    scratch.agent.feedback(rows[4].0.episode, "low").await.unwrap();

    let found = what_if(&scratch, "t(P, high) :- P.n > 3, P.n < 9.\nt(P, low) :- P.n < 21.").await;
    let effects: Vec<_> =
        found.differences.iter().map(|one| (one.effect, one.problem.get("n").cloned())).collect();
    let expected = [
        (Effect::Broken, 4),
        (Effect::Fixed, 5),
        (Effect::Broken, 9),
        (Effect::Changed, 20),
        (Effect::Unanswered, 21),
    ];
    assert_eq!(effects, expected.map(|(effect, n)| (effect, Some(Term::Int(n)))));
    let tally = json!(found.tally);
    let counts = ["episodes", "same", "changed", "fixed", "broken", "regressions", "heard"]
        .map(|key| &tally[key]);
    assert_eq!(json!(counts), json!([12, 7, 5, 1, 2, 3, 10]));
    assert_eq!(scratch.answer(json!({"n": 5})).await, json!(["low", "rule"]));
}

#[tokio::test]
async fn a_candidate_is_held_against_todays_theories_unless_the_record_is_asked_for() {
    let rules = |limit| format!("t(P, big) :- P.n > {limit}.\nt(_, small).");
    let scratch = Scratch::with(&rules(5)).await;
    for (n, truth) in [(7, "big"), (6, "small")] {
        scratch.agent.feedback(scratch.ask(json!({"n": n})).await.episode, truth).await.unwrap();
    }
    scratch.load(&rules(10)).await.unwrap();
    let effects = |found: Replayed| found.tally.effects.map(|own| [own.fixed, own.broken]).unwrap();
    assert_eq!(what_if(&scratch, &rules(10)).await.tally.same, 2);
    assert_eq!(effects(what_if(&scratch, &rules(6)).await), [1, 0]);
    assert_eq!(effects(what_if(&scratch, &rules(5)).await), [1, 1], "it undoes a fix");
    let mut recorded = trying(&rules(10));
    recorded.candidate.as_mut().unwrap().against_record = true;
    assert_eq!(effects(scratch.agent.replay(recorded).await.unwrap()), [1, 1]);
}

#[tokio::test]
async fn feedback_on_a_subtask_judges_a_candidate_too() {
    let rules = |size| format!(":- task(size, []).\nsize(_, {size}).\nt(P, done) :- size(P, _).");
    let scratch = Scratch::with(&rules("big")).await;
    let asked = scratch.ask(json!({"n": 1})).await;
    let part =
        crate::grounds(&scratch.agent, &asked).await.into_iter().find_map(|ground| match ground {
            Ground::Subtask { episode, .. } => Some(episode),
            _ => None,
        });
    scratch.agent.feedback(part.unwrap(), "big").await.unwrap();
    let found = scratch
        .agent
        .replay(Replay { task: Some("size".into()), ..trying(&rules("small")) })
        .await
        .unwrap();
    let [only] = &found.differences[..] else { panic!("{found:?}") };
    assert_eq!(
        (only.effect, Some(only.episode), found.tally.has_regressed()),
        (Effect::Broken, part, true)
    );
}

#[tokio::test]
async fn what_was_asked_after_an_erasure_has_lost_nothing() {
    let scratch = Scratch::with("t(P, big) :- P.n > 5.").await;
    scratch.forget(scratch.ask(json!({"n": 9})).await.episode).await.unwrap();
    scratch.ask(json!({"n": 7})).await;
    let (_other, altered) =
        imported(&exported(&scratch.agent).await.replace("n > 5", "n > 8")).await;
    assert_eq!(replayed(&altered).await, [1, 0, 1, 0]);
}

#[tokio::test]
async fn lost_answers_and_faults_are_regressions_and_a_runaway_ends_the_replay() {
    let scratch = Scratch::with("t(_, any).").await;
    ask_each(&scratch.agent, 0..200).await;
    let found = what_if(&scratch, "t(P, any) :- P.n < 190,\n  1 // (P.n mod 50) >= 0.").await;
    let effects = found.tally.effects.unwrap();
    assert_eq!([effects.unanswered, effects.faults, effects.regressions], [10, 4, 14]);
    assert_eq!(blamed(&found), [("rules.mma:1", Edit::New, 14)]);
    mentions(&found.differences[0].step.now, &["a fault", "rules.mma:1"]);
    mentions(&found.warnings.join("\n"), &["no truth has been heard"]);

    let brief = scratch.agent.clone().with_limits(Limits { steps: 10_000, ..Limits::default() });
    refused(brief.replay(trying("t(P, A) :- t(P, A).")).await, &["more than 10 solves"]);
    refused(scratch.agent.replay(trying(":- task(t, [strategy(nope)]).")).await, &["nope"]);
}

#[tokio::test]
async fn the_clause_responsible_is_found_below_methods_and_in_subtasks() {
    let rules = |vips: &str, limit: i64, methods: [usize; 2]| {
        let methods =
            methods.map(|own| ["t(P, gold) :- vip(P.n).", "t(P, big) :- size(P, big)."][own]);
        format!(
            "{}\nt(_, plain).\n:- task(size, []).\nsize(P, big) :- P.n > {limit}.\n{vips}",
            methods.join("\n")
        )
    };
    let scratch = Scratch::with(&rules("vip(1).\nvip(2).\nvip(9).", 7, [0, 1])).await;
    ask_each(&scratch.agent, 0..10).await;
    for (candidate, expected) in [
        (rules("vip(2).\nvip(9).\nvip(30).", 7, [0, 1]), ("rules.mma:6", Edit::Removed, 1)),
        (
            rules("vip(1).\nvip(2).\nvip(9).\nvip(40).\nvip(4).", 7, [0, 1]),
            ("rules.mma:10", Edit::New, 1),
        ),
        (rules("vip(1).\nvip(2).\nvip(9).", 4, [0, 1]), ("rules.mma:5", Edit::New, 3)),
        (rules("vip(1).\nvip(2).\nvip(9).", 8, [0, 1]), ("rules.mma:5", Edit::New, 1)),
        (rules("vip(1).\nvip(2).\nvip(9).", 7, [1, 0]), ("rules.mma:1", Edit::Moved, 1)),
    ] {
        assert_eq!(blamed(&what_if(&scratch, &candidate).await), [expected], "{candidate}");
    }
}

#[tokio::test]
async fn a_candidate_may_call_what_was_loaded_later_and_a_quantity_only_has_to_come_nearer() {
    let scratch = Scratch::with("t(P, A) :- A is P.n + 3.").await;
    let cases: String = (0..30).map(|n| format!("{n},{}.25\n", n + 1)).collect();
    scratch.agent.run("t", file(&format!("n,label\n{cases}")), "label").await.unwrap();
    scratch
        .agent
        .load([Theory::read("later.mma", "step(N, 1) :- N < 20, !.  step(_, 5).", 256).unwrap()])
        .await
        .unwrap();
    let found = what_if(&scratch, "t(P, A) :- step(P.n, S), A is P.n + S.").await;
    let effects = found.tally.effects.unwrap();
    assert_eq!([effects.fixed, effects.broken, effects.faults], [20, 10, 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backtest_knows_only_what_was_known_at_each_point() {
    let scratch = Scratch::new();
    scratch.teach(&cases(1, 60, 0)).await.unwrap();
    scratch.agent.run("t", file(&cases(2, 150, 0)), "label").await.unwrap();
    scratch.load("t(P, a) :- P.size > 90.").await.unwrap();
    scratch.agent.run("t", file(&cases(3, 150, 1)), "label").await.unwrap();
    let strategies = ["default", "analogy"].map(String::from).into();
    let found =
        scratch.agent.backtest("t", Backtest { strategies, ..Backtest::default() }).await.unwrap();
    let [default, analogy, recorded] = &found.results[..] else { panic!("{found:?}") };
    assert_eq!((&default.score, &default.curve), (&recorded.score, &recorded.curve));
    assert_eq!((recorded.score.rows, recorded.curve.len()), (300, 10));

    let other = Scratch::new();
    other.agent.store("t", file(&cases(1, 60, 0)), "label").await.unwrap();
    let mut rows =
        other.using("analogy").run("t", file(&cases(2, 150, 0)), "label").await.unwrap().rows;
    other.load("t(P, a) :- P.size > 90.").await.unwrap();
    rows.extend(
        other.using("analogy").run("t", file(&cases(3, 150, 1)), "label").await.unwrap().rows,
    );
    let right = rows.iter().filter(|(answer, truth)| answer.answer.as_ref() == Some(truth)).count();
    assert_eq!(analogy.score.right, right);
    assert_ne!(analogy.curve, recorded.curve);
}

#[tokio::test]
async fn a_backtest_hears_feedback_when_it_came() {
    let scratch = Scratch::with(":- task(t, [strategy(uninformed)]).").await;
    let backtest = || Backtest { strategies: vec!["analogy".into()], ..Backtest::default() };
    let (early, late) =
        (scratch.ask(json!({"k": "x"})).await, scratch.ask(json!({"k": "x"})).await);
    refused(scratch.agent.backtest("t", backtest()).await, &["nothing to score"]);
    refused(scratch.agent.backtest("tt", backtest()).await, &["no task named `tt`"]);
    for asked in [early, late] {
        scratch.agent.feedback(asked.episode, "yes").await.unwrap();
    }
    let after = scratch.ask(json!({"k": "x", "more": 1})).await;
    scratch.agent.feedback(after.episode, "yes").await.unwrap();
    let found = scratch.agent.backtest("t", backtest()).await.unwrap();
    assert_eq!([found.results[0].score.unanswered, found.results[0].score.right], [2, 1]);
    mentions(&found.warnings[0], &["no audit"]);
}

#[test]
fn every_history_in_episodes_replays() {
    let histories = [
        ("computers.csv", "pick", "model", Some("computers"), " --strategy 'ranking(cheaper)'"),
        ("applications.csv", "grant", "grant", Some("lending"), ""),
        ("attachments.jsonl", "attach", "attach", Some("loudspeakers"), ""),
        ("balloons.csv", "balloon", "balloon", None, ""),
        ("beakers.csv", "cup", "cup", Some("beakers"), ""),
        ("materials.jsonl", "cup", "cup", Some("materials"), ""),
        ("monks.csv", "t", "t", None, ""),
        ("rice.csv", "rice", "rice", Some("rice"), ""),
        ("sanctions.jsonl", "outcome", "outcome", Some("sanctions"), ""),
        ("cups.csv", "cup", "cup", Some("cup"), ""),
        ("stacks.jsonl", "stack", "stack", Some("stacking"), ""),
        ("supports.jsonl", "cup", "cup", Some("supports"), ""),
        ("vessels.csv", "cup", "cup", Some("cup"), ""),
        ("speakers.jsonl", "speaks", "speaks", Some("speaks"), ""),
        ("tickets.csv", "queue", "queue", Some("routing"), ""),
        ("weather.csv", "play", "play", None, " --strategy lid"),
    ];
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/episodes")).unwrap();
    for name in files
        .map(|file| file.unwrap().file_name())
        .filter(|name| name != "README.md" && name != "stories" && name != "planning")
    {
        let found = histories.iter().find(|(file, ..)| name == *file);
        let (file, task, answer, theory, strategy) =
            found.unwrap_or_else(|| panic!("{name:?} is not lived through"));
        let folder = tempfile::tempdir().unwrap();
        let mma = |line: String| lines(folder.path(), &line, "");
        theory.map(|theory| mma(format!("load theories/domains/{theory}.mma")));
        let rows = mma(format!("run {task} episodes/{file} --answer {answer}{strategy}")).len() - 1;
        mma(format!("ask {task} --file episodes/{file}{strategy}"));
        for threads in [1, 5] {
            let all = json!({"episodes": 2 * rows, "same": 2 * rows, "changed": 0, "erased": 0});
            assert_eq!(lines_on(threads, folder.path(), "replay", ""), [all], "{file}");
        }
    }
}

#[test]
fn the_gate_covers_all_agents_and_fails_on_a_regression() {
    let folder = tempfile::tempdir().unwrap();
    let (at, theory) = (folder.path(), |name: &str, source: &str| {
        std::fs::write(folder.path().join(name), source).unwrap();
        shlex::try_quote(folder.path().join(name).to_str().unwrap()).unwrap().into_owned()
    });
    let old = theory("rules.mma", "t(P, high) :- P.n > 5.  t(_, low).");
    for (agent, truth) in [("one", "high"), ("two", "low")] {
        lines(at, &format!("load {old} --agent {agent}"), "");
        lines(
            at,
            &format!("run t - --answer label --agent {agent}"),
            &format!("n,label\n4,{truth}\n9,high\n"),
        );
    }
    let new = theory("rules.mma", "t(P, high) :- P.n > 3.  t(_, low).");
    let gate =
        |whose: &str| mma(at, &format!("replay --theory {new} --fail-on-regression {whose}"), "");
    assert_eq!(gate("--agent one").0, 0);
    let (status, output, errors) = gate("--all-agents");
    assert_eq!(status, 1);
    mentions(
        &output,
        &["of agent two, t: low, now high; the truth is low", "rules.mma:1", "(1 fixed, 1 broken"],
    );
    mentions(&errors, &["1 regression"]);
    mentions(&mma(at, "replay --all-agents --from v2", "").2, &["give dates or times"]);
    mentions(&mma(at, "replay --all-agents --without nosuch", "").2, &["no theory named `nosuch`"]);
    mentions(&mma(at, "replay --agent one --from last --to 2001-01-01", "").2, &["is after"]);
    mentions(&mma(at, "replay --agent one --task tt", "").2, &["did you mean `t`"]);
    assert_eq!(lines(at, "replay --all-agents --to 2001-01-01", "")[0]["episodes"], 0);

    let other = theory("other.mma", "t(_, other).");
    mentions(&mma(at, &format!("replay --agent one --theory {other}"), "").2, &["--without rules"]);
    let without = lines(at, &format!("replay --agent one --theory {other} --without rules"), "");
    assert_eq!(without.last().unwrap()["changed"], 2);

    // One agent cannot take it, so none does.
    lines(at, &format!("load {} --agent two", theory("own.mma", "same: u(_, 1).")), "");
    mentions(
        &mma(at, &format!("load --all-agents {}", theory("u.mma", "same: u(_, 2)."),), "").2,
        &["agent `two`"],
    );
    assert_eq!(mma(at, "show u --agent one", "").0, 1);
    let agents =
        |line: &str| Value::from_iter(lines(at, line, "").iter().map(|own| own["agent"].clone()));
    assert_eq!(
        [agents(&format!("load --all-agents {new}")), agents("agents")],
        [0, 1].map(|_| json!(["one", "two"]))
    );
    assert_eq!(lines(at, "ask t n=5 --agent two", "")[0]["answer"], "high");
}
