//! What `default` makes of written rules that keep being corrected.

use std::collections::BTreeMap;

use massive_memory::{Problems, Proposal, Retraction, Source};
use serde_json::{Value, json};

use crate::cli::{lines, mma};
use crate::learners::{LENDING, accuracy, applications};
use crate::{Scratch, exported, file, imported, mentions, refused, replayed};

const CASES: &str = include_str!("../../episodes/applications.csv");

async fn only(scratch: &Scratch) -> Proposal {
    let mut all = scratch.agent.proposals().await.unwrap();
    assert_eq!(all.len(), 1);
    all.remove(0)
}

fn unseen() -> Vec<Value> {
    applications(9, 400, usize::MAX)
}

/// Asks 300 applications, corrects so many that pass a test and confirms none, and gives the notices.
async fn correct(scratch: &Scratch, count: usize, test: impl Fn(&Value) -> bool) -> Vec<String> {
    let (cases, mut notices) = (applications(1, 300, usize::MAX), Vec::new());
    let bare = |case: &Value| {
        json!(
            case.as_object()
                .unwrap()
                .iter()
                .filter(|(name, _)| *name != "grant")
                .collect::<BTreeMap<_, _>>()
        )
    };
    let problems = Problems::new(cases.iter().map(bare)).unwrap();
    let answers = scratch.agent.ask_all("grant", problems).await.unwrap();
    let both = answers.answers.iter().zip(&cases);
    for (reply, case) in
        both.filter(|(own, case)| json!(own.answer) != case["grant"] && test(case)).take(count)
    {
        notices.extend(scratch.agent.feedback(reply.episode, &case["grant"]).await.unwrap());
    }
    notices
}

#[tokio::test]
async fn corrections_alone_lead_to_an_exception_that_waits_to_be_accepted() {
    let scratch = Scratch::with(LENDING).await;
    let is_refused = |case: &Value| case["grant"] == "no";
    assert_eq!(correct(&scratch, 2, is_refused).await, [""; 0]);
    mentions(&correct(&scratch, 14, is_refused).await.concat(), &["`mma proposals`"]);
    let (proposal, agent) = (only(&scratch).await, &scratch.agent);
    mentions(&proposal.diff[0], &["+ grant(A, no) :- adult(A), secure(A), A.debt > 6"]);
    let effects = proposal.replay.effects.unwrap();
    assert!(effects.fixed >= 14 && effects.broken == 0 && proposal.replay.episodes == 600);

    let indebted = json!({"age": 40, "job": "salaried", "debt": 90, "guarantor": false});
    assert_eq!(json!(agent.ask("grant", &indebted).await.unwrap().answer), "yes");
    assert!(!agent.show(None).await.unwrap().contains("A.debt >"));
    let (_folder, copy) = imported(&exported(agent).await).await;
    assert_eq!(copy.proposals().await.unwrap()[0].diff, proposal.diff);

    agent.accept(proposal.proposal).await.unwrap();
    let reply = agent.ask("grant", &indebted).await.unwrap();
    assert_eq!((json!(reply.answer), reply.source), (json!("no"), Source::Rule));
    let added = format!("{}\n", &proposal.diff[0][2..]);
    assert_eq!(agent.show(Some("rules")).await.unwrap().replacen(&added, "", 1), LENDING);
    refused(agent.accept(proposal.proposal).await, &["not an open proposal"]);
    assert_eq!(replayed(agent).await[2], 0);
}

#[tokio::test]
async fn cases_lead_to_a_repair_that_keeps_comments_and_the_names_of_methods() {
    let scratch = Scratch::with("first: t(P, big) :- P.n > 5. % Mine.\nt(_, small).\n").await;
    let cases = (0..60)
        .map(|n| json!({"n": n % 20, "k": n, "t": if n % 20 > 12 { "big" } else { "small" }}));
    scratch.agent.teach("t", Problems::new(cases).unwrap(), "t").await.unwrap();
    scratch.agent.accept(only(&scratch).await.proposal).await.unwrap();
    assert_eq!(
        scratch.agent.show(Some("rules")).await.unwrap(),
        "first: t(A, big) :- A.n > 5, A.n > 12. % Mine.\nt(_, small).\n"
    );

    let scratch = Scratch::with(LENDING).await;
    scratch
        .agent
        .teach("grant", Problems::new(applications(1, 600, 25)).unwrap(), "grant")
        .await
        .unwrap();
    let proposal = only(&scratch).await;
    assert!(proposal.diff.len() <= 4, "{proposal:?}");
    scratch.agent.accept(proposal.proposal).await.unwrap();
    assert!(accuracy(&scratch, "grant", &unseen()).await > 0.97);
}

#[tokio::test]
async fn noise_leads_to_nothing() {
    let sound =
        LENDING.replace("salaried.", "salaried, P.debt =< 60.  secure(P) :- P.guarantor = true.");
    for seed in 0..5 {
        let scratch = Scratch::with(&sound).await;
        let cases = Problems::new(applications(seed, 100 << seed, 12)).unwrap();
        scratch.agent.teach("grant", cases, "grant").await.unwrap();
        assert_eq!(scratch.agent.proposals().await.unwrap().len(), 0, "{seed}");
    }
}

#[tokio::test]
async fn a_proposal_goes_with_its_grounds_and_one_that_is_rejected_stays_away() {
    let scratch = Scratch::with(LENDING).await;
    let (agent, count) = (&scratch.agent, async || scratch.agent.proposals().await.unwrap().len());
    agent.teach("grant", file(CASES), "grant").await.unwrap();
    let (first, episode) = (only(&scratch).await, agent.last_episode().await.unwrap().unwrap());
    scratch.forget(episode).await.unwrap();
    mentions(&only(&scratch).await.reasons[0], &["of 299 precedents"]);
    refused(agent.reject(first.proposal).await, &["not an open proposal"]);

    agent.reject(only(&scratch).await.proposal).await.unwrap();
    agent.learn("grant").await.unwrap();
    assert_eq!(count().await, 0);
    scratch.load(&LENDING.replace("= salaried", "= casual")).await.unwrap();
    mentions(&agent.learn("grant").await.unwrap().reasons.concat(), &["`mma proposals`"]);
    scratch.load(LENDING).await.unwrap();
    assert_eq!(count().await, 0);

    agent.learn("grant").await.unwrap();
    let taught = agent
        .history(None, 99)
        .await
        .unwrap()
        .into_iter()
        .find(|own| own.reason.starts_with("teach"));
    assert_eq!(count().await, 1);
    agent.retract(Retraction::Version(taught.unwrap().version), false).await.unwrap();
    assert_eq!(count().await, 0);
}

#[tokio::test]
async fn a_revisable_task_is_revised_without_asking_beside_its_model() {
    let theory = format!(":- task(grant, [revisable]).\n{LENDING}");
    let scratch = Scratch::with(&theory).await;
    mentions(&correct(&scratch, 40, |_| true).await.concat(), &["are revised"]);
    assert!(accuracy(&scratch, "grant", &unseen()).await > 0.9);
    assert_eq!(scratch.agent.proposals().await.unwrap().len(), 0);
    assert_eq!(scratch.agent.show(Some("rules")).await.unwrap(), theory);
    mentions(&scratch.load(LENDING).await.unwrap().concat(), &["no longer revisable"]);

    let scratch = Scratch::with(&theory.replace("grant(_, no).", "")).await;
    let learned =
        scratch.agent.teach("grant", file(CASES), "grant").await.unwrap().learned.unwrap();
    assert!(learned.fit.is_some() && learned.diff.len() <= 3, "{learned:?}");
    assert!(accuracy(&scratch, "grant", &unseen()).await > 0.97);
    assert_eq!(replayed(&scratch.reopened()).await, [400, 400, 0, 0]);
}

#[test]
fn proposals_are_listed_accepted_and_rejected_from_the_shell() {
    for verb in ["accept", "reject"] {
        let folder = tempfile::tempdir().unwrap();
        let at = folder.path();
        lines(at, "load theories/domains/lending.mma", "");
        lines(at, "run grant episodes/applications.csv --answer grant", "");
        mentions(
            &mma(at, "proposals", "").1,
            &["- secure(P)", "+ secure(A)", "(69 fixed, 0 broken"],
        );
        let id = lines(at, "proposals", "")[0]["proposal"].as_str().unwrap().to_owned();
        lines(at, &format!("proposals --{verb} {id}"), "");
        assert_eq!(lines(at, "proposals", "").len(), 0);
        assert_eq!(mma(at, "show lending", "").1.contains("guarantor = true"), verb == "accept");
        mentions(&mma(at, "history -n 1", "").1, &[&format!("{verb} {id}")]);
        assert_eq!(mma(at, "verify", "").0, 0);
    }
}
