//! The learners that generalise over traits: OCCAM, EBL-VS, DISCIPLE and MTL-JT.

use std::sync::{Arc, Mutex};

use massive_memory::Problems;
use serde_json::{Value, json};

use crate::cli::{lines, mma};
use crate::learners::{accuracy, applications, diff, knowing, learn};
use crate::{Scratch, file, mentions, refused, replayed};

async fn answer(scratch: &Scratch, task: &str, problem: Value) -> Value {
    json!(scratch.agent.ask(task, problem).await.unwrap().answer)
}

#[tokio::test]
async fn occam_learns_a_schema_from_one_event_that_it_can_explain() {
    let theory = include_str!("../../theories/domains/sanctions.mma");
    let scratch =
        knowing(theory, "outcome", file(include_str!("../../episodes/sanctions.jsonl"))).await;
    assert_eq!(
        scratch.using("occam").learn("outcome").await.unwrap().diff,
        [
            "+ outcome(A, fails) :- refuses_sale(A.event, B, C, D), wealthy(C), needs(C, D), exports(E, D), E \\= B."
        ]
    );
    let facts = [
        "refuses_sale(e2, australia, france, uranium)",
        "needs(france, uranium)",
        "wealthy(france)",
        "exports(south_africa, uranium)",
    ];
    for (lacking, outcome) in
        [("none", json!("fails")), ("exports", Value::Null), ("wealthy", Value::Null)]
    {
        let own: Vec<_> = facts.iter().filter(|fact| !fact.starts_with(lacking)).collect();
        assert_eq!(
            answer(&scratch, "outcome", json!({"event": "e2", "$facts": own})).await,
            outcome
        );
    }
}

#[tokio::test]
async fn occam_follows_a_pattern_or_else_similarity_and_deletes_what_mispredicts() {
    let cases = include_str!("../../episodes/balloons.csv");
    let schema = |more: &str| [format!("+ balloon(A, inflates) :- A.actor = adult{more}.")];
    assert_eq!(diff("", "balloon", cases, "occam([[actor, colour]])").await, schema(""));
    assert_eq!(diff("", "balloon", cases, "occam").await, schema(", A.day = tuesday"));
    let later = format!("{cases}adult,red,tuesday,stays_flat\n");
    assert_eq!(diff("", "balloon", &later, "occam").await, [""; 0]);
    refused(
        learn("", "balloon", cases, "occam([[actr]])").await,
        &["[actr] is not a list of the fields"],
    );

    // What a pattern gave is theory for the next explanation.
    let party = ":- dynamic balloon/2.  party(P, good) :- decorated(P).  decorated(P) :- balloon(P, inflates), P.room = hall.";
    let scratch = knowing(party, "balloon", file(cases)).await;
    scratch.using("occam([[actor]])").learn("balloon").await.unwrap();
    scratch
        .agent
        .store("party", file("actor,room,party\nadult,hall,good\n"), "party")
        .await
        .unwrap();
    assert_eq!(
        scratch.using("occam").learn("party").await.unwrap().diff,
        ["+ party(A, good) :- balloon(A, inflates), A.room = hall."]
    );
}

#[tokio::test]
async fn an_explained_schema_stays_and_gets_an_exception() {
    let theory = "pump(P, trips) :- overloaded(P).  overloaded(P) :- P.load = high.";
    let cases = "load,cooling,shift,pump\nhigh,air,day,trips\nhigh,water,day,runs\nhigh,air,night,trips\nhigh,water,night,runs\n";
    assert_eq!(
        diff(theory, "pump", cases, "occam").await,
        [
            "+ pump(A, runs) :- A.load = high, A.cooling = water.",
            "+ pump(A, trips) :- A.load = high."
        ]
    );
}

#[tokio::test]
async fn explanations_close_a_version_space_that_cases_alone_leave_open() {
    let (theory, cases) = (
        include_str!("../../theories/domains/beakers.mma"),
        include_str!("../../episodes/beakers.csv"),
    );
    let classes = theory
        .split_once("light(plastic)")
        .map(|(_, rest)| format!("light(plastic){rest}"))
        .unwrap();
    let fewer = cases.replace("plastic,handle,feet,red,false\n", "");
    for (theory, cases, specific, general, paper) in [
        (
            theory,
            cases,
            "A.base = flat, light(A.material)",
            &["A.base = flat, light(A.material)"][..],
            json!(true),
        ),
        (theory, &fewer, "A.base = flat, light(A.material)", &["light(A.material)"], json!(true)),
        (
            &classes,
            cases,
            "A.base = flat, A.colour = red, A.material = plastic",
            &["A.base = flat, A.colour = red", "A.base = flat, light(A.material)"],
            Value::Null,
        ),
    ] {
        let scratch = knowing(theory, "cup", file(cases)).await;
        let learned = scratch.using("ebl_vs").learn("cup").await.unwrap().diff;
        let bodies = |head: &str| {
            Vec::from_iter(
                learned.iter().filter_map(|rule| rule.strip_prefix(head)?.strip_suffix('.')),
            )
        };
        assert_eq!(bodies("+ cup(A, true) :- "), [specific]);
        assert_eq!(bodies("+ cup_possible(A, true) :- "), general);
        let thing = |material| json!({"material": material, "grip": "sleeve", "base": "flat", "colour": "green"});
        assert_eq!(answer(&scratch, "cup", thing("paper")).await, paper);
        assert_eq!(answer(&scratch, "cup", thing("iron")).await, false);
    }

    let scratch = knowing(theory, "cup", file(cases)).await;
    scratch.using("ebl_vs").learn("cup").await.unwrap();
    let (before, more) = (
        scratch.agent.show(None).await.unwrap(),
        "material,grip,base,colour,cup\nceramic,handle,flat,red,true\n",
    );
    let learned = scratch.agent.teach("cup", file(more), "cup").await.unwrap().learned.unwrap();
    mentions(&learned.reasons[0], &["has collapsed", "`aq`"]);
    assert_eq!(scratch.agent.show(None).await.unwrap(), before);
}

#[tokio::test]
async fn a_version_space_takes_facts_several_proofs_and_numbers() {
    let theory = ":- dynamic badge/2, escort/1.
        enter(P, yes) :- cleared(P.who).  enter(_, no).
        cleared(X) :- badge(X, B), staff(B).  cleared(X) :- badge(X, B), guest(B).  cleared(X) :- escort(X).
        staff(blue).  staff(green).  guest(red).  guest(white).";
    let case = |facts: &[&str], enter: &str| json!({"who": "x", "$facts": facts, "enter": enter});
    let cases = [
        case(&["badge(x, blue)", "escort(x)"], "yes"),
        case(&["badge(x, red)"], "no"),
        case(&["badge(x, green)"], "yes"),
    ];
    let scratch = knowing(theory, "enter", Problems::new(cases).unwrap()).await;
    let learned = scratch.using("ebl_vs").learn("enter").await.unwrap().diff;
    assert!(
        learned.contains(&"+ enter(A, yes) :- badge(A.who, B), staff(B).".into()),
        "{learned:?}"
    );

    let unguaranteed = |seed| {
        Vec::from_iter(
            applications(seed, 600, usize::MAX).into_iter().filter(|own| own["guarantor"] == false),
        )
    };
    let scratch = knowing("", "grant", Problems::new(unguaranteed(1)).unwrap()).await;
    scratch.using("ebl_vs").learn("grant").await.unwrap();
    assert!(accuracy(&scratch, "grant", &unguaranteed(2)).await > 0.95);
}

#[tokio::test]
async fn disciple_sets_its_bounds_by_two_questions() {
    for (accepted, lower, upper) in [
        (&["neoprene"][..], "assembly(D), piece(C), liquid(B)", &[", liquid(B)"][..]),
        (&["neoprene", "scotch"], "assembly(D), piece(C), adhesive(B)", &[""]),
        (
            &["scotch"],
            "D = membrane_assy, C = sectors, adhesive(B)",
            &[", D = membrane_assy", ", C = sectors"],
        ),
    ] {
        let network = include_str!("../../theories/domains/loudspeakers.mma");
        let scratch =
            knowing(network, "attach", file(include_str!("../../episodes/attachments.jsonl")))
                .await;
        answer(&scratch, "attach", json!({"part": "ring", "onto": "chassis_assy"})).await;
        let asked = Arc::new(Mutex::new(0));
        let (count, accepted) = (asked.clone(), accepted.to_vec());
        let expert = scratch.using("disciple").with_expert(move |question, _| {
            *count.lock().unwrap() += usize::from(question.starts_with("Is"));
            let is_accepted = |glue| question.starts_with(&format!("Is [[apply, {glue}"));
            Some(question.starts_with("Does glues(mowicoll") || accepted.iter().any(is_accepted))
        });
        let start = "+ attach(A, [[apply, B, C], [press, C, D]]) :- D = A.onto, C = A.part, glues(B, D), glues(B, C)";
        let bounds =
            [format!(", {lower}")].into_iter().chain(upper.iter().map(|own| own.to_string()));
        assert_eq!(
            expert.learn("attach").await.unwrap().diff,
            Vec::from_iter(bounds.map(|own| format!("{start}{own}.")))
        );
        assert_eq!(*asked.lock().unwrap(), 2);
        // It keeps the replies, so it needs no expert to learn the same again.
        assert_eq!(scratch.reopened().learn("attach").await.unwrap().diff, [""; 0]);
    }
}

#[test]
fn disciple_takes_replies_from_a_file_and_lists_the_questions_that_are_open() {
    let folder = tempfile::tempdir().unwrap();
    let (at, ask) = (folder.path(), "ask attach part=ring onto=chassis_assy");
    lines(at, "load theories/domains/loudspeakers.mma", "");
    lines(at, "teach attach episodes/attachments.jsonl --answer attach", "");
    lines(at, ask, "");
    let open = |learned: Value| {
        Vec::from_iter(
            learned["reasons"]
                .as_array()
                .unwrap()
                .iter()
                .filter_map(Value::as_str)
                .filter(|line| line.ends_with('?'))
                .map(String::from),
        )
    };
    let questions = open(lines(at, "learn attach --strategy disciple", "").remove(0));
    assert_eq!(questions.len(), 5);
    let (status, _, errors) =
        mma(at, "learn attach --replies -", &format!("% Mine.\n{} perhaps\n", questions[0]));
    assert!(status == 1 && errors.contains("line 2"), "{errors}");
    let learned =
        lines(at, "learn attach --replies theories/domains/loudspeakers.replies", "").remove(0);
    assert_eq!(open(learned), [""; 0]);
    let old_mac = include_str!("../../theories/domains/loudspeakers.replies").replace('\n', "\r");
    lines(at, "unload attach.learned", "");
    assert_eq!(
        open(lines(at, "learn attach --strategy disciple --replies -", &old_mac).remove(0)),
        [""; 0]
    );
    assert_eq!(lines(at, ask, "")[0]["answer"][0], json!(["apply", "neoprene", "ring"]));
}

#[tokio::test]
async fn disciple_adds_an_explanation_or_an_exception_where_no_class_will_do() {
    let network = "speaks(ana, es).  speaks(bo, sv).  speaks(cy, es).  speaks(di, fr).  needs(c1, es).  needs(c2, sv).  needs(c3, fr).";
    let cases = "caller,clerk,t\nc1,ana,true\nc2,bo,true\nc1,cy,false\n";
    for (more, guard) in [
        ("shift(ana, day).  shift(bo, day).  shift(di, day).", "shift(C, day)"),
        ("", "[B, C] \\= [c1, cy]"),
    ] {
        let scratch = knowing(&format!("{network}  {more}"), "t", file(cases)).await;
        let expert =
            scratch.using("disciple").with_expert(|question, _| Some(question.contains("needs")));
        assert_eq!(
            expert.learn("t").await.unwrap().diff,
            [format!(
                "+ t(A, true) :- B = A.caller, C = A.clerk, needs(B, D), speaks(C, D), {guard}."
            )]
        );
        assert_eq!(answer(&scratch, "t", json!({"caller": "c3", "clerk": "di"})).await, true);
    }
    // Rules that explain every case are only compiled.
    let rules = "t(P, far) :- long(P).  long(P) :- P.km > 9.";
    assert_eq!(diff(rules, "t", "km,t\n12,far\n", "disciple").await, ["+ t(A, far) :- A.km > 9."]);
}

#[tokio::test]
async fn mtl_jt_keeps_the_plausible_steps_of_its_trees_and_narrows_the_weakest() {
    let (theory, cases) =
        (include_str!("../../theories/domains/rice.mma"), include_str!("../../episodes/rice.csv"));
    let rules = |soil: &str, water: &str| {
        [
            format!("+ soil(A, fertile) :- soil(A, red){soil}."),
            format!("+ water_in_soil(A, high) :- rainfall(A, heavy){water}."),
        ]
    };
    let flat = ", terrain(A, flat)";
    let learned = learn(theory, "rice", cases, "mtl_jt").await.unwrap();
    assert_eq!(learned.diff, rules("", flat));
    mentions(
        &learned.reasons.join("\n"),
        &[
            "3 of the 3",
            "New facts: [water_in_soil(thailand, high), soil(thailand, fertile), water_in_soil(pakistan, high)].",
            "rainfall(B, heavy), terrain(B, flat), (climate(B, subtropical) ; climate(B, tropical)), (soil(B, loamy) ; soil(B, red)).",
            "Abstractly, rice(A, true) :- B = A.place, water_in_soil(B, high), temperature(B, warm), soil(B, fertile).",
        ],
    );
    assert_eq!(
        diff(theory, "rice", &cases.replace("jamaica,false\n", ""), "mtl_jt").await,
        rules("", "")
    );
    assert_eq!(
        diff(&format!("{theory}terrain(greece, flat)."), "rice", cases, "mtl_jt").await,
        rules(flat, flat)
    );
    let level = theory.replace("abrupt", "flat");
    let drained = "drainage(jamaica, fast).  drainage(philippines, slow).  drainage(thailand, slow).  drainage(pakistan, slow).";
    assert_eq!(
        diff(&(level.clone() + drained), "rice", cases, "mtl_jt").await,
        rules("", ", drainage(A, slow)")
    );
    assert_eq!(diff(&level, "rice", cases, "mtl_jt").await, rules("", ", \\+ A = jamaica"));
}

#[tokio::test]
async fn mtl_jt_reasons_about_records_too() {
    let theory = "t(P, ships) :- stocked(P), paid(P).  t(_, waits).  determines(depot, stocked).
        stocked(P) :- P.counted = true.  paid(P) :- P.payment = card.";
    let cases = "depot,counted,payment,size,t\nnorth,true,card,big,ships\nnorth,,card,small,ships\n\
        south,true,invoice,big,ships\neast,true,invoice,small,ships\nsouth,,card,big,waits\neast,true,none,big,waits\n";
    let scratch = knowing(theory, "t", file(cases)).await;
    let learned = scratch.using("mtl_jt").learn("t").await.unwrap();
    mentions(
        &learned.reasons.join("\n"),
        &[
            "6 of the 6",
            "By analogy, stocked(A) :- A.depot = north.",
            "By abduction, paid(A) :- A.counted = true, A.payment = invoice.",
        ],
    );
    assert_eq!(answer(&scratch, "t", json!({"depot": "north", "payment": "card"})).await, "ships");
    assert_eq!(replayed(&scratch.agent).await, [1, 1, 0, 0]);
}
