//! Abduction: Pazzani's doll with its perturbations, and explanations by probability.

use massive_memory::{Explain, Explained, Limits, Merit, Result, Theory};

use crate::{Scratch, mentions, refused, solutions};

const DOLL: &str = include_str!("../../theories/domains/doll.mma");
const THINGS: &str =
    "hollywood_girl(doll1), water(water1), liquid(water1), temp(water1, 90), temp(doll1, 70),
    height(doll1, 6), hair(doll1, hair1), color(hair1, yellow), color(water1, clear)";
const HAIR: &str = "turns(hair1, yellow, blue)";
const HEAT: &str = "causes(warmth, hair_of(hollywood_girl), yellow, blue)";
const COOL: &str = "causes(cold, elsewhere, yellow, blue)";
const REACT: &str = "compound_is(blue)";

async fn explained(theory: &str, observed: &str, request: Explain) -> Result<Explained> {
    let theories = vec![Theory::read("rules.mma", theory, 256)?];
    let scratch = Scratch::new();
    let agent = scratch.agent.clone().with_limits(Limits { steps: 3_000_000, ..Limits::default() });
    let found =
        agent.explain(Explain { observations: vec![observed.into()], theories, ..request }).await;
    assert!(!scratch.path().exists());
    found
}

fn doll(things: &str, preferences: &[&str]) -> Explain {
    let (given, preferences) = (
        vec!["put(doll1, water1)".into(), things.into()],
        preferences.iter().map(|own| own.to_string()).collect(),
    );
    Explain { given, preferences, generalise: true, ..Explain::default() }
}

fn ranking(found: &Explained) -> Vec<(String, Merit)> {
    found.hypotheses.iter().map(|own| (own.assumptions.join(", "), own.merit)).collect()
}

/// Whether the hair turns blue in an oven, by a rule that has been learned.
async fn works_in_an_oven(rule: &str) -> bool {
    let known =
        DOLL.lines().filter(|line| !line.starts_with("turns(")).collect::<Vec<_>>().join("\n");
    let scratch = Scratch::with(&format!("{known}\n{rule}. oven(doll2). hollywood_girl(doll2). hair(doll2, hair2). color(hair2, yellow).")).await;
    solutions(&scratch.agent, "turns(hair2, _, Now)").await.unwrap() == "blue"
}

#[tokio::test]
async fn heat_is_preferred_for_the_doll_and_predicts_that_an_oven_works() {
    let found = explained(DOLL, HAIR, doll(THINGS, &Explain::PREFERENCES)).await.unwrap();
    assert_eq!(
        ranking(&found),
        [(HEAT.into(), Merit::Best), (REACT.into(), Merit::Worse), (COOL.into(), Merit::Rejected)]
    );
    assert_eq!(found.hypotheses[0].exemplars, ["forehead_thermometer"]);
    assert_eq!(found.hypotheses[1].unseen, ["turns(water1, clear, blue)"]);
    let rule = found.rule.unwrap();
    assert_eq!(
        rule,
        "turns(A, yellow, blue) :- achieves(heat(B)), hollywood_girl(B), hair(B, A), color(A, yellow)"
    );
    assert!(found.experiments.is_empty() && works_in_an_oven(&rule).await);

    // Each preference does its part alone.
    for (preference, best) in
        [("unseen", &[HEAT, COOL][..]), ("possible", &[HEAT, REACT]), ("exemplar", &[HEAT])]
    {
        let ranked = ranking(&explained(DOLL, HAIR, doll(THINGS, &[preference])).await.unwrap());
        let found: Vec<_> =
            ranked.iter().filter(|(_, merit)| *merit == Merit::Best).map(|(own, _)| own).collect();
        assert_eq!(found, best, "{preference}");
    }
    // Were every change noticeable, all would be demoted, and so would survive.
    let keen = format!("{DOLL} noticeable(warms(_)). noticeable(cools(_)).");
    let found = explained(&keen, HAIR, doll(THINGS, &["unseen"])).await.unwrap();
    assert!(
        found.hypotheses.len() == 3
            && found
                .hypotheses
                .iter()
                .all(|own| !own.unseen.is_empty() && own.merit == Merit::Best)
    );
}

#[tokio::test]
async fn a_reaction_wins_where_the_water_turns_blue_too_or_is_the_colder() {
    let both = format!("{HAIR}, turns(water1, clear, blue)");
    let found = explained(DOLL, &both, doll(THINGS, &Explain::PREFERENCES)).await.unwrap();
    assert_eq!(ranking(&found)[0], (REACT.into(), Merit::Best));
    let heat = found.hypotheses.iter().find(|own| own.assumptions == [HEAT]).unwrap();
    assert_eq!((heat.merit, heat.unexplained.len()), (Merit::Worse, 1));
    assert!(!works_in_an_oven(&found.rule.unwrap()).await);
    let found =
        explained(DOLL, &both, doll(THINGS, &["possible", "exemplar", "coverage"])).await.unwrap();
    assert_eq!(ranking(&found)[0], (HEAT.into(), Merit::Best));

    let found = explained(DOLL, HAIR, doll(&THINGS.replace("90", "60"), &Explain::PREFERENCES))
        .await
        .unwrap();
    assert_eq!(ranking(&found), [(REACT.into(), Merit::Best)]);
}

#[tokio::test]
async fn a_tie_calls_for_experiments_of_both_kinds() {
    for preferences in [&[][..], &["possible"]] {
        let found = explained(DOLL, HAIR, doll(THINGS, preferences)).await.unwrap();
        let predicting = |fact: &str| {
            let own = found.experiments.iter().find(|own| own.with.as_deref() == Some(fact))?;
            let each = own
                .predicted_by
                .iter()
                .map(|number| found.hypotheses[number - 1].assumptions.concat());
            Some((own.is_action, each.collect::<Vec<_>>().join(" and ")))
        };
        assert_eq!(predicting("temp(water1, 60)"), Some((false, REACT.into())));
        assert_eq!(predicting("oven(doll1)"), Some((true, HEAT.into())));
        assert_eq!(
            predicting("add_ice(water1)"),
            preferences.is_empty().then(|| (true, COOL.into()))
        );
        assert_eq!(found.rule, None);
    }
}

const GARDEN: &str = ":- assumable(rain, 0.1).  :- assumable(sprinkler, 0.3).  :- assumable(spill(_), 0.2).  :- assumable(covered, 0.5).
    wet(grass) :- ( rain, \\+ covered ; sprinkler ).  wet(road) :- rain.  wet(X) :- spill(X).  wet(X) :- wet(Y), drains(Y, X).
    shady :- covered.  drains(road, ditch).  drains(ditch, road).";

#[tokio::test]
async fn a_cause_that_serves_twice_is_paid_for_once_and_nothing_explains_itself() {
    let best = async |observed: &str| {
        let own =
            explained(GARDEN, observed, Explain::default()).await.unwrap().hypotheses.remove(0);
        (own.assumptions.join(", "), (own.probability * 1000.0).round())
    };
    assert_eq!(best("wet(grass)").await, ("sprinkler".into(), 300.0));
    assert_eq!(best("wet(grass), wet(road)").await, ("rain".into(), 100.0));
    assert_eq!(best("wet(ditch), wet(road)").await.1, 200.0);
    assert_eq!(
        best("wet(grass), wet(road), shady").await,
        ("sprinkler, spill(road), covered".into(), 30.0)
    );
    assert_eq!(best("drains(road, X)").await, (String::new(), 1000.0));
    assert!(
        explained(GARDEN, "drains(grass, _)", Explain::default())
            .await
            .unwrap()
            .hypotheses
            .is_empty()
    );
    let dewy = format!("{GARDEN} :- dynamic dawn/0. wet(leaf) :- dawn.");
    let found = explained(&dewy, "wet(leaf), dawn", Explain::default()).await.unwrap();
    assert_eq!(
        (ranking(&found), found.hypotheses[0].unexplained.concat()),
        (vec![(String::new(), Merit::Best)], "dawn".into())
    );
    mentions(
        &Scratch::with(GARDEN).await.agent.show(None).await.unwrap(),
        &[":- assumable(rain, 0.1)."],
    );
}

#[tokio::test]
async fn what_cannot_be_explained_as_it_is_given_is_refused_with_its_cause() {
    let plain = Explain::default;
    refused(explained(GARDEN, "wett(grass)", plain()).await, &["wett/1", "did you mean `wet/1`"]);
    refused(
        explained(GARDEN, "shady", Explain { given: vec!["wet(_)".into()], ..plain() }).await,
        &["variable"],
    );
    refused(explained(GARDEN, "shady", doll("rain", &["unsen"])).await, &["put/2"]);
    refused(explained(DOLL, HAIR, doll(THINGS, &["unsen"])).await, &["did you mean `unseen`"]);
    refused(explained(":- assumable(rain, 7).", "rain", plain()).await, &["at most 1"]);
    let endless =
        ":- assumable(p(_), 1).  p(X) :- p(a(X)), p(b(X)).  p(X) :- p(c(X)), p(d(X)), 1 > 2.";
    refused(
        explained(endless, "p(x)", Explain { depth: 32, ..plain() }).await,
        &["a smaller depth"],
    );
}

#[tokio::test]
async fn no_explanation_contradicts_itself_or_an_observation_and_its_rule_keeps_what_it_assumes() {
    let theory =
        ":- assumable(on_duty(_)).  :- assumable(asleep(_)).  :- dynamic holiday/0.  asleep(ann).
        alarm :- on_duty(G), \\+ asleep(G), \\+ holiday.  snore :- on_duty(G), asleep(G).";
    let found = explained(theory, "alarm, snore", Explain::default()).await.unwrap();
    assert_eq!(ranking(&found)[0], ("on_duty(some(1)), on_duty(ann)".into(), Merit::Best));
    assert!(
        explained(theory, "alarm, holiday", Explain::default())
            .await
            .unwrap()
            .hypotheses
            .is_empty()
    );
    let found = explained(
        ":- assumable(sprinkler). wet(_) :- sprinkler.",
        "wet(grass)",
        Explain { generalise: true, ..Explain::default() },
    )
    .await;
    mentions(&found.unwrap().rule.unwrap(), &["wet(_) :- sprinkler"]);
}
