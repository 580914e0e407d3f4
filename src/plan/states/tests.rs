//! The planner against a naive search, on seeded random problems and with random advice.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::{Allowance, Ending, Ground, Meter, Spent};
use crate::term::Term;
use crate::theory::Clause;

const OBJECTS: [&str; 3] = ["a", "b", "c"];
const AMPLE: Allowance = Allowance { work: 1 << 32, bytes: 1 << 30 };

type Facts = BTreeSet<String>;

/// Literals are text, over the variables X and Y. Z is one that a conditional effect ranges over.
struct Operator {
    name: String,
    needs: Vec<String>,
    effects: Vec<(Vec<String>, String)>,
}

fn literal(rng: &mut Rng, things: &[&str]) -> String {
    let [one, other] = [(); 2].map(|()| things[rng.usize(..things.len())]);
    let atom = match rng.u8(..8) {
        0 => "flag".into(),
        1..4 => format!("p({one})"),
        4..6 => format!("q({one})"),
        _ => format!("r({one}, {other})"),
    };
    if rng.u8(..3) == 0 { format!("not({atom})") } else { atom }
}

fn operator(rng: &mut Rng, number: usize) -> Operator {
    let mut needs: Vec<String> =
        (0..rng.usize(1..4)).map(|_| literal(rng, &["X", "Y", "a"])).collect();
    needs.extend(rng.bool().then(|| "X \\= Y".into()));
    let effect = |_| match rng.u8(..5) {
        0 => (vec![literal(rng, &["X", "Z"])], literal(rng, &["Y", "Z"])),
        _ => (Vec::new(), literal(rng, &["X", "Y"])),
    };
    Operator { name: format!("o{number}"), needs, effects: (0..3).map(effect).collect() }
}

fn holds(state: &Facts, literal: &str) -> bool {
    match (literal.strip_prefix("not("), literal.split_once(" \\= ")) {
        (Some(atom), _) => !state.contains(&atom[..atom.len() - 1]),
        (_, Some((one, other))) => one != other,
        _ => state.contains(literal),
    }
}

impl Operator {
    fn written(&self) -> String {
        let effect = |(when, effect): &(Vec<String>, String)| match &when[..] {
            [] => effect.clone(),
            _ => format!("when([thing(Z), {}], [{effect}])", when.join(", ")),
        };
        let effects: Vec<String> = self.effects.iter().map(effect).collect();
        format!(
            "action({}(X, Y), [thing(X), thing(Y), {}], [{}])",
            self.name,
            self.needs.join(", "),
            effects.join(", ")
        )
    }

    fn after(&self, state: &Facts, [x, y]: [&str; 2]) -> Option<Facts> {
        let bound = |own: &String, z: &str| own.replace('X', x).replace('Y', y).replace('Z', z);
        self.needs.iter().all(|own| holds(state, &bound(own, ""))).then_some(())?;
        let mut made = Vec::new();
        for ((when, effect), z) in self.effects.iter().flat_map(|own| OBJECTS.map(|z| (own, z))) {
            made.extend(
                when.iter().all(|own| holds(state, &bound(own, z))).then(|| bound(effect, z)),
            );
        }
        let kept = state.iter().filter(|fact| !made.contains(&format!("not({fact})")));
        Some(kept.chain(made.iter().filter(|own| !own.starts_with("not("))).cloned().collect())
    }
}

fn successors(operators: &[Operator], state: &Facts) -> Vec<(String, Facts)> {
    let mut all = Vec::new();
    for (own, x, y) in
        operators.iter().flat_map(|own| (0..9).map(move |n| (own, OBJECTS[n / 3], OBJECTS[n % 3])))
    {
        all.extend(own.after(state, [x, y]).map(|next| (format!("{}({x}, {y})", own.name), next)));
    }
    all
}

fn terms<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> Vec<Term> {
    texts.into_iter().map(|text| Clause::goal(text.as_ref(), 64).unwrap().body.remove(0)).collect()
}

/// Advice that is well formed, and has nothing to do with the problem.
fn advice(rng: &mut Rng) -> String {
    let [one, other, third] = [(); 3].map(|()| literal(rng, &["A", "B", "b"]));
    let [first, next] = [(); 2].map(|()| format!("o{}(A, B)", rng.usize(..3)));
    match rng.u8(..8) {
        0 => format!("reject(operator({first}), [{one}])"),
        1 => format!("select(operator({first}), [current_goal({one})])"),
        2 => format!("prefer(goal({one}), goal({other}), [])"),
        3 => format!("reject(node, [{one}, top_goal({other})])"),
        4 => format!("macro([{first}, {next}], [], [{one}, {other}, {third}])"),
        5 => format!(
            "case({one}, [{other}], [step({first}, {third}, 2), step({next}, {one}, goal)], [before({next}, 1)])"
        ),
        6 => ["levels([[[p(_)]], [[r(_, _)]], []])", "levels([[[r(a, _)], [q(_)]], []])"]
            [rng.usize(..2)]
        .into(),
        _ => "means_ends".into(),
    }
}

#[test]
fn a_valid_plan_is_found_exactly_when_there_is_one_whatever_the_advice() {
    let mut counts = [0; 2];
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let operators: Vec<Operator> = (0..3).map(|number| operator(rng, number)).collect();
        let start: Facts =
            (0..6).map(|_| literal(rng, &OBJECTS)).filter(|own| !own.starts_with("not(")).collect();
        let goals: Vec<String> = (0..3).map(|_| literal(rng, &OBJECTS)).collect();
        let is_goal = |state: &Facts| goals.iter().all(|goal| holds(state, goal));
        let (mut seen, mut open) = (BTreeSet::from([start.clone()]), vec![start.clone()]);
        while let Some(state) = open.pop_if(|own| !is_goal(own) && seen.len() < 600) {
            let next = successors(&operators, &state).into_iter().map(|(_, next)| next);
            open.extend(next.filter(|own| seen.insert(own.clone())));
        }
        let is_solvable = open.last().is_some_and(is_goal);
        if !is_solvable && !open.is_empty() {
            continue;
        }
        counts[usize::from(is_solvable)] += 1;

        let state = terms(start.iter().cloned().chain(OBJECTS.map(|own| format!("thing({own})"))));
        let actions = terms(operators.iter().map(Operator::written));
        let ground = Ground::new(&actions, &state, &terms(&goals), &mut Meter::new(AMPLE)).unwrap();
        for count in 0..5 {
            let found = ground.search(&terms((0..count).map(|_| advice(rng))), AMPLE).unwrap();
            let Ending::Plan(steps) = found.ending else {
                assert!(
                    !is_solvable && !matches!(found.ending, Ending::Spent(_) | Ending::Stuck),
                    "seed {seed}"
                );
                continue;
            };
            let end = steps.iter().fold(start.clone(), |state, (action, _)| {
                let mut all = successors(&operators, &state).into_iter();
                all.find(|(own, _)| *own == action.to_string())
                    .unwrap_or_else(|| panic!("seed {seed}"))
                    .1
            });
            assert!(is_goal(&end), "seed {seed}");
        }
    }
    assert!(counts.iter().all(|count| *count > 80), "{counts:?}");
}

#[test]
fn advice_that_thrashes_takes_nothing_from_the_budget_of_the_plain_search() {
    let actions = terms([
        "action(up(X, Y), [at(X), next(X, Y)], [at(Y), not(at(X))])",
        "action(toggle(X), [next(X, _)], [when([lit(X)], [not(lit(X))]), when([not(lit(X))], [lit(X)])])",
    ]);
    let state = terms((0..30).map(|n| format!("next({n}, {})", n + 1)).chain(["at(0)".into()]));
    let goals = terms((0..12).map(|n| format!("lit({n})")).chain(["at(30)".into()]));
    let ground = Ground::new(&actions, &state, &goals, &mut Meter::new(AMPLE)).unwrap();
    let plain = ground.search(&[], AMPLE).unwrap();
    let (tight, bad) =
        (Allowance { work: plain.work, ..AMPLE }, terms(["reject(operator(up(29, _)), [])"]));
    let advised = ground.search(&bad, tight).unwrap();
    assert!(advised.work > 3 * plain.work / 2, "the advice has used its own budget");
    assert_eq!(advised.ending, plain.ending);
    let short = [
        (Allowance { work: plain.work / 2, ..AMPLE }, Spent::Work),
        (Allowance { bytes: 999, ..AMPLE }, Spent::Memory),
    ];
    for (allowed, spent) in short {
        assert_eq!(ground.search(&[], allowed).unwrap().ending, Ending::Spent(spent));
    }
}
