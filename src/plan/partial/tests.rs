//! Plans for random towers of blocks, carried out in random orders by a simulator that knows no operator.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::{Domain, Operator};
use crate::term::{MAX_NESTING, Term};
use crate::theory::Theory;

/// What each block stands on.
type Towers = BTreeMap<String, String>;

fn towers(rng: &mut Rng, count: usize) -> Towers {
    let mut blocks: Vec<String> = (0..count).map(|block| format!("b{block}")).collect();
    rng.shuffle(&mut blocks);
    let below = |place: usize| match place > 0 && rng.u8(..3) > 0 {
        true => (blocks[place].clone(), blocks[place - 1].clone()),
        false => (blocks[place].clone(), "table".into()),
    };
    (0..count).map(below).collect()
}

fn is_clear(towers: &Towers, thing: &str) -> bool {
    thing == "table" || towers.values().all(|below| below != thing)
}

fn on(towers: &Towers) -> impl Iterator<Item = Term> {
    towers
        .iter()
        .map(|(block, below)| Term::apply("on", [block, below].map(|own| own.as_str().into())))
}

#[test]
fn every_order_that_a_plan_allows_reaches_its_goals() {
    let source = include_str!("../../../theories/domains/blocks.mma");
    let theory = Theory::read("blocks.mma", source, MAX_NESTING).unwrap();
    let declared = theory.clauses().iter().filter_map(|clause| match clause.head.as_goal()? {
        ("operator", [name, parts]) => Some(Operator::read(name, parts).unwrap()),
        _ => None,
    });
    let (operators, mut unordered): (Vec<_>, _) = (declared.collect(), 0);
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let [start, wanted] = [(); 2].map(|()| towers(&mut rng, 2 + seed as usize % 3));
        let clear = start.keys().filter(|block| is_clear(&start, block));
        let clear = clear.map(|block| Term::apply("clear", [block.as_str().into()]));
        let state: Vec<Term> = on(&start).chain(clear).collect();
        let domain = Domain { operators: &operators, state: &state, barred: &[] };
        let plan = domain.plan(&on(&wanted).collect::<Vec<_>>());
        let steps = plan.unwrap_or_else(|why| panic!("{start:?} to {wanted:?}: {why}")).steps;
        unordered += usize::from(steps.iter().enumerate().any(|(n, step)| step.earlier.len() < n));

        for _ in 0..10 {
            let (mut now, mut done) = (start.clone(), Vec::new());
            while done.len() < steps.len() {
                let is_ready = |step: &usize| {
                    !done.contains(step)
                        && steps[*step].earlier.iter().all(|own| done.contains(own))
                };
                let next =
                    rng.choice((0..steps.len()).filter(is_ready).collect::<Vec<_>>()).unwrap();
                let [block, from, to] =
                    [0, 1, 2].map(|arg| steps[next].action.children()[arg].as_str().unwrap());
                assert!(
                    now[block] == from && is_clear(&now, block) && is_clear(&now, to),
                    "seed {seed}"
                );
                now.insert(block.into(), to.into());
                done.push(next);
            }
            assert_eq!(now, wanted, "seed {seed}");
        }
    }
    assert!(unordered >= 10, "only {unordered} plans leave any steps unordered");
}
