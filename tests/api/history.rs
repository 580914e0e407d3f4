//! Versions: the agent as it was, what changed it, and taking that back.

use massive_memory::{Agent, Retraction, Revert, Theory, VersionId, input};
use serde_json::json;

use crate::{Scratch, cases, file, mentions, precedents, refused, replayed};

async fn latest(agent: &Agent) -> VersionId {
    agent.history(None, 1).await.unwrap()[0].version
}

async fn load(agent: &Agent, name: &str, source: &str) -> VersionId {
    agent.load([Theory::read(name, source, 256).unwrap()]).await.unwrap();
    latest(agent).await
}

async fn teach(agent: &Agent, name: &str, text: &str) {
    let cases = input::parse(name, text.as_bytes(), &input::Options::default()).unwrap();
    agent.teach("t", cases.problems, "label").await.unwrap();
}

#[tokio::test]
async fn an_agent_can_be_asked_as_it_was() {
    let scratch = Scratch::new();
    scratch.teach("k,label\nx,first\n").await.unwrap();
    let (taught, asked) = (latest(&scratch.agent).await, scratch.ask(json!({"k": "x"})).await);
    scratch.agent.feedback(asked.episode, "second").await.unwrap();
    let ruled = load(&scratch.agent, "rules.mma", "t(_, third).").await;
    let then = async |agent: Agent, k| json!(agent.ask("t", json!({"k": k})).await.unwrap().answer);
    let agent = || scratch.reopened();
    assert_eq!(then(agent().as_of(taught), "x").await, "first");
    assert_eq!(then(agent().as_of(asked.episode), "x").await, "first");
    assert_eq!(then(agent().as_of(ruled), "x").await, "second");
    assert_eq!(then(agent().as_of(ruled), "y").await, "third");
    let long_ago = agent().as_of("2001-01-01".parse::<massive_memory::Moment>().unwrap());
    refused(long_ago.ask("t", json!({})).await, &["did not exist yet"]);
}

#[tokio::test]
async fn history_says_what_changed_each_theory_why_and_on_which_episodes_it_rests() {
    let scratch = Scratch::new();
    let (agent, first) =
        (&scratch.agent, load(&scratch.agent, "rules.mma", "u(_, 1).\nu(_, 2).\n").await);
    teach(agent, "march.csv", &cases(1, 40, 0)).await;
    let second = load(agent, "rules.mma", "u(_, 1).\nu(_, 3).\nu(_, 4).\n").await;
    let asked = scratch.ask(json!({"colour": "red"})).await;
    agent.feedback(asked.episode, "c").await.unwrap();
    agent.learn("t").await.unwrap();

    let all = agent.history(None, 100).await.unwrap();
    let reasons: Vec<&str> = all.iter().map(|one| one.reason.as_str()).collect();
    let learned = "learn t by default, after new cases";
    assert_eq!(
        reasons,
        ["learn t by default", "load rules", learned, "teach t: 40 cases", "load rules"]
    );
    assert_eq!(all[3].file.as_deref(), Some("march.csv"));
    let own = agent.history(Some("rules"), 100).await.unwrap();
    assert_eq!(own.iter().map(|one| one.version).collect::<Vec<_>>(), [second, first]);
    let change = &own[0].theories[0];
    assert_eq!((change.before, change.after, change.kept), (Some(2), Some(3), 1));
    for (number, count) in [(0, 41), (2, 40)] {
        let support =
            agent.revised(all[number].version).await.unwrap().theories.remove(0).rests_on.remove(0);
        assert_eq!((support.count as usize, support.episodes.len()), (count, count));
        assert_eq!(support.episodes.contains(&asked.episode), number == 0);
    }
    refused(agent.history(Some("ruls"), 5).await, &["did you mean `rules`"]);
    refused(agent.revised("v9999".parse().unwrap()).await, &["no version named `v9999`"]);

    let patches = agent.diff(None, Some(second.into())).await.unwrap().patches;
    assert!(
        patches[0].diff.ends_with(" u(_, 1).\n-u(_, 2).\n+u(_, 3).\n+u(_, 4).\n"),
        "{patches:?}"
    );
    let patches = agent.diff(Some(first.into()), None).await.unwrap().patches;
    assert_eq!(
        patches.iter().map(|own| own.name.as_str()).collect::<Vec<_>>(),
        ["rules", "t.learned", "task t"]
    );
    mentions(&patches[2].diff, &["+field size: number"]);
}

#[tokio::test]
async fn a_revert_is_a_version_that_keeps_the_order_of_theories_and_later_changes() {
    let scratch = Scratch::new();
    let (agent, answer) = (&scratch.agent, async || scratch.answer(json!({})).await[0].clone());
    let revert = async |version| agent.revert(Revert::Version(version)).await;
    let first = load(agent, "a.mma", "t(_, one).").await;
    load(agent, "b.mma", "t(_, other).").await;
    let second = load(agent, "a.mma", "t(_, two).").await;
    load(agent, "c.mma", "u(_, later).").await;
    assert_eq!(revert(second).await.unwrap().restored, ["a"]);
    assert_eq!((answer().await, agent.show(Some("c")).await.is_ok()), (json!("one"), true));
    revert(latest(agent).await).await.unwrap();
    assert_eq!(answer().await, "two");

    agent.unload(&["a"]).await.unwrap();
    assert_eq!(answer().await, "other");
    refused(revert(second).await, &["`a` has changed again", "--theory a"]);
    revert(latest(agent).await).await.unwrap();
    assert_eq!(answer().await, "two");

    let to_first = |theories: &[&str]| Revert::To {
        moment: first.into(),
        theories: theories.iter().map(|name| (*name).into()).collect(),
    };
    assert!(agent.revert(to_first(&["a"])).await.unwrap().unloaded.is_empty());
    refused(agent.revert(to_first(&["a"])).await, &["nothing to revert"]);
    refused(agent.revert(to_first(&["nope"])).await, &["no theory named `nope`"]);
    assert_eq!(agent.revert(to_first(&[])).await.unwrap().unloaded, ["b", "c"]);
    assert_eq!(replayed(&scratch.reopened()).await, [4, 4, 0, 0]);
}

#[tokio::test]
async fn what_was_learned_only_comes_back_while_it_holds() {
    let scratch = Scratch::new();
    let agent = &scratch.agent;
    scratch.teach(&cases(1, 60, 0)).await.unwrap();
    let (fitted, shown) = (latest(agent).await, agent.show(None).await.unwrap());
    scratch.using("induction").learn("t").await.unwrap();
    assert_eq!(
        agent.revert(Revert::Version(latest(agent).await)).await.unwrap().restored,
        ["t.learned"]
    );
    assert_eq!(agent.show(None).await.unwrap(), shown);

    let back = || agent.revert(Revert::To { moment: fitted.into(), theories: Vec::new() });
    agent.rename_answer("t", "a", "z").await.unwrap();
    refused(back().await, &["read another way"]);
    let renamed = agent.history(None, 2).await.unwrap()[1].version;
    assert_eq!(agent.revert(Revert::Version(renamed)).await.unwrap().tasks, ["t"]);
    assert!(
        agent
            .answers("t")
            .await
            .unwrap()
            .iter()
            .all(|known| known.answer != "z" && known.now.is_none())
    );

    let case = scratch.ask(json!({"colour": "red"})).await.precedents[0];
    scratch.forget(case).await.unwrap();
    refused(back().await, &["have been forgotten"]);
}

#[tokio::test]
async fn a_retracted_import_leaves_the_agent_that_there_would_have_been() {
    let (scratch, clean) = (Scratch::new(), Scratch::new());
    let (agent, probes) = (&scratch.agent, || file(&cases(9, 30, 0)));
    let answers = async |agent: &Agent| {
        let all = agent.ask_all("t", probes()).await.unwrap().answers;
        all.into_iter().map(|one| (one.answer, one.confidence)).collect::<Vec<_>>()
    };
    for agent in [agent, &clean.agent] {
        teach(agent, "good.csv", &cases(1, 80, 0)).await;
    }
    let before = answers(agent).await;
    let bad = cases(2, 200, 1).replace('\n', ",web\n").replacen("web", "extra", 1);
    teach(agent, "folder/bad.csv", &bad).await;
    let misled = agent.ask_all("t", probes().allow_missing(true)).await.unwrap().answers;
    assert_ne!(
        misled.iter().map(|one| &one.answer).collect::<Vec<_>>(),
        before.iter().map(|one| &one.0).collect::<Vec<_>>()
    );

    let (which, head) = (|| Retraction::File("bad.csv".into()), latest(agent).await);
    let listed = agent.retract(which(), true).await.unwrap();
    assert_eq!(
        (listed.retracted, &listed.theories[..], latest(agent).await),
        (200, &["t.learned".into()][..], head)
    );
    let mut dependents = [listed.citing, listed.learned_from].concat();
    dependents.sort();
    assert_eq!(dependents, misled.iter().map(|one| one.episode).collect::<Vec<_>>());
    refused(agent.revert(Revert::Version(listed.version.unwrap())).await, &["`retract v"]);

    agent.retract(which(), false).await.unwrap();
    assert_eq!(answers(&scratch.reopened()).await, answers(&clean.agent).await);
    assert_eq!(agent.status(Some("t")).await.unwrap()[0].taught, 80);
    assert_eq!(replayed(agent).await, [90, 90, 0, 0]);
    refused(agent.retract(which(), false).await, &["retracted already"]);
    refused(
        agent.retract(Retraction::File("god.csv".into()), true).await,
        &["did you mean `good.csv`"],
    );
    refused(agent.retract(Retraction::Episode(misled[0].episode), true).await, &["was asked"]);

    let retraction = agent.history(None, 2).await.unwrap()[1].version;
    agent.revert(Revert::Version(retraction)).await.unwrap();
    assert_eq!(precedents(agent, json!({"colour": "red", "size": 1})).await.len(), 280);
}

#[tokio::test]
async fn a_run_can_be_retracted_by_any_row_and_feedback_on_it_stays() {
    let scratch = Scratch::new();
    let rows = scratch.agent.run("t", file(&cases(1, 50, 0)), "label").await.unwrap().rows;
    scratch.agent.feedback(rows[3].0.episode, "kept").await.unwrap();
    let done = scratch.agent.retract(Retraction::Episode(rows[30].0.episode), false).await.unwrap();
    assert_eq!((done.retracted, done.reviewed), (50, vec![rows[3].0.episode]));
    let left = precedents(&scratch.reopened(), json!({"colour": "red", "size": 1})).await;
    assert_eq!(left.into_iter().map(|(answer, _)| answer).collect::<Vec<_>>(), ["kept"]);
    assert_eq!(scratch.teach(&cases(1, 50, 0)).await.unwrap().taught, 50);
}

#[tokio::test]
async fn cases_that_a_later_file_had_too_count_until_both_are_retracted() {
    let scratch = Scratch::new();
    let (agent, count) =
        (&scratch.agent, async || precedents(&scratch.reopened(), json!({"size": 1})).await.len());
    let retract = async |file: &str| agent.retract(Retraction::File(file.into()), false).await;
    let (good, bad) = (cases(1, 40, 0), cases(1, 50, 0).replacen(",a\n", ",bogus\n", 3));
    teach(agent, "jan/x.csv", &bad).await;
    teach(agent, "good.csv", &good).await;
    teach(agent, "again.csv", &cases(1, 10, 0)).await;
    refused(retract("feb/x.csv").await, &["no taught file"]);
    let done = retract("x.csv").await.unwrap();
    assert_eq!((done.retracted, done.repeated, count().await), (13, 37, 40));
    assert_eq!(agent.status(Some("t")).await.unwrap()[0].taught, 40);
    assert_eq!((retract("good.csv").await.unwrap().retracted, count().await), (30, 10));
    assert_eq!((retract("again.csv").await.unwrap().retracted, count().await), (10, 0));
}

#[tokio::test]
async fn feedback_can_be_retracted_by_its_episode() {
    let scratch = Scratch::with("t(_, ruled).").await;
    let asked = scratch.ask(json!({"n": 1})).await.episode;
    scratch.agent.feedback(asked, "slip").await.unwrap();
    let misled = scratch.ask(json!({"n": 1})).await.episode;
    let done = scratch.agent.retract(Retraction::Episode(asked), false).await.unwrap();
    assert_eq!((done.retracted, done.citing), (1, vec![misled]));
    assert_eq!(scratch.answer(json!({"n": 1})).await, json!(["ruled", "rule"]));
}

#[tokio::test]
async fn a_fork_has_the_whole_history_and_goes_its_own_way() {
    let scratch = Scratch::new();
    scratch.agent.run("t", file(&cases(1, 30, 0)), "label").await.unwrap();
    let fork = scratch.agent.fork("trial").await.unwrap();
    refused(scratch.agent.fork("trial").await, &["exists already"]);
    load(&fork, "rules.mma", "t(_, forked).").await;
    assert_eq!(json!(fork.ask("t", json!({"size": 1})).await.unwrap().answer), "forked");
    assert_eq!(
        [replayed(&fork).await, replayed(&scratch.agent).await],
        [[31, 31, 0, 0], [30, 30, 0, 0]]
    );
    assert_ne!(scratch.answer(json!({"size": 1})).await[0], "forked");
}
