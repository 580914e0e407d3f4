//! The kernels and the search against scalar references, on random input.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;

use super::kernel::{self, ABSENT, Bounds, Charge, Cost, LANES, Lanes, Totals};
use super::{Distance, Field, Index, Kind, Measure, Origin, Precedent, Schema, Segment};
use crate::memory::EpisodeId;
use crate::term::{Record, Term};

#[test]
fn the_kernel_keeps_exactly_the_rows_that_a_scalar_sum_keeps() {
    let mut kept = 0;
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let (blocks, base, limit) = (rng.usize(1..=LANES), rng.u8(..20), rng.u8(..255));
        let block = |rng: &mut Rng| {
            let (low, gaps) = (rng.u8(..240), rng.bool());
            Lanes(std::array::from_fn(|_| {
                if gaps && rng.u8(..10) == 0 { ABSENT } else { low + rng.u8(..15) }
            }))
        };
        let columns: Vec<Vec<Lanes>> =
            (0..rng.usize(..6)).map(|_| (0..blocks).map(|_| block(&mut rng)).collect()).collect();
        let bounds: Vec<[Bounds; 1]> = columns.iter().map(|bytes| [Bounds::of(bytes)]).collect();
        let charge = |(bytes, bounds): (_, _)| {
            let (byte, most) = (rng.u8(..255), rng.u8(..));
            let present = if rng.bool() {
                Cost::Equal { byte, miss: most }
            } else {
                Cost::ramp(byte.saturating_sub(1), byte + 1, 300_f64.powf(rng.f64()) / 20.0, most)
            };
            Charge { bytes, bounds, present, absent: rng.u8(..) }
        };
        let charges: Vec<Charge> = columns
            .iter()
            .map(Vec::as_slice)
            .zip(bounds.iter().map(|bounds| &bounds[..]))
            .map(charge)
            .collect();

        let scalar = |row: usize| {
            let each = charges.iter().map(|charge| {
                match (charge.bytes[row / LANES].0[row % LANES], charge.present) {
                    (ABSENT, _) => u32::from(charge.absent),
                    (own, Cost::Equal { byte, miss }) => u32::from(own != byte) * u32::from(miss),
                    (own, Cost::Ramp { low, high, slope, cap, .. }) => {
                        (u32::from(own.abs_diff(own.clamp(low, high))) * u32::from(slope) / 128)
                            .min(cap.into())
                    }
                }
            });
            u32::from(base) + each.sum::<u32>()
        };
        let expected: Vec<(u8, u16)> = (0..blocks * LANES)
            .filter(|row| scalar(*row) <= limit.into())
            .map(|row| (scalar(row) as u8, row as u16))
            .collect();
        let (mut totals, mut found) = (Totals::new(), Vec::new());
        kernel::total(&charges, 0, blocks, base, limit, &mut totals);
        totals.survivors(limit, &mut found);
        assert_eq!(found, expected, "seed {seed}");
        kept += found.len();
    }
    assert!(kept > 10_000);
}

const KINDS: [(&str, Kind); 10] = [
    ("colour", Kind::Category),
    ("fixed", Kind::Number),
    ("id", Kind::Identifier),
    ("late", Kind::Category),
    ("note", Kind::Text),
    ("price", Kind::Number),
    ("shop", Kind::Category),
    ("size", Kind::Number),
    ("tags", Kind::Category),
    ("way", Kind::Vector),
];

const LENGTH: u32 = 21;

/// A row with some of the fields that `wanted` has a bit for.
fn row(rng: &mut Rng, wanted: u32, number: usize) -> Term {
    let word = |rng: &mut Rng, among: u32| format!("w{}", rng.u32(..among).min(rng.u32(..among)));
    let value = |rng: &mut Rng, name| match name {
        "colour" => word(rng, 3).as_str().into(),
        "fixed" => Term::Int(7),
        "id" => word(rng, 100_000).as_str().into(),
        "late" if number < 1500 => Term::Null,
        "note" => {
            let greeting = if rng.u8(..30) == 0 { "hello" } else { "dear team" };
            let words = (0..rng.usize(..5)).map(|_| format!(" {}", word(rng, 30)));
            (greeting.to_owned() + &words.collect::<String>()).as_str().into()
        }
        "price" => Term::number(if rng.u32(..3000) == 0 {
            1e7
        } else {
            rng.f64().powi(4) * 1000.0 + number as f64
        }),
        "way" => {
            let (centre, spread, scale) = (rng.u32(1..4), rng.f64().powi(3), rng.f64() * 50.0);
            let mut part = |at| f64::from(at * centre).sin() + spread * (rng.f64() - 0.5) * 4.0;
            (0..LENGTH).map(|at| Term::number(part(at) * scale)).collect()
        }
        "size" => Term::Int(rng.i64(-3..4)),
        "tags" => (0..rng.usize(1..4)).map(|_| word(rng, 8).as_str().into()).collect(),
        _ => word(rng, 600).as_str().into(),
    };
    let fields = KINDS.iter().zip(0..).map(|((name, _), bit)| {
        (
            (*name).into(),
            if wanted >> bit & 1 == 1 && rng.u8(..10) > 0 { value(rng, *name) } else { Term::Null },
        )
    });
    Record::new(fields.collect()).unwrap().into()
}

/// The difference of two texts, where `notes` counts the rows that have each word, and under "" all.
fn scalar_text(a: &str, b: &str, notes: &BTreeMap<&str, f64>) -> f64 {
    let [a, b] = [a, b].map(|text| text.split(' ').collect::<BTreeSet<_>>());
    let rows = |word: &str| notes.get(word).copied().unwrap_or(0.0);
    let weight = |word: &&str| match (rows(word), rows("")) {
        (having, all) if all >= 5.0 && having * 10.0 >= all * 9.0 => 0.0,
        (having, all) => (8.0 * ((all + 1.0) / (having + 0.5)).ln()).ceil(),
    };
    let telling = a.iter().filter(|word| weight(word) > 0.0).count() as f64;
    if telling == 0.0 {
        return f64::from(a != b);
    }
    let share = a.intersection(&b).map(weight).sum::<f64>() / a.iter().map(weight).sum::<f64>();
    1.0 - share * telling / (telling + b.difference(&a).count() as f64)
}

fn scalar_vector(a: &Term, b: &Term) -> f64 {
    let dot = |a: &Term, b: &Term| -> f64 {
        a.items().iter().zip(b.items()).filter_map(|(a, b)| Some(a.as_f64()? * b.as_f64()?)).sum()
    };
    1.0 - (dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()).max(0.0)
}

/// The distance as its documentation defines it.
fn scalar(
    a: &Record,
    b: &Record,
    distance: Distance,
    [ranges, notes]: [&BTreeMap<&str, f64>; 2],
) -> f64 {
    let differences = KINDS.iter().filter_map(|(name, kind)| {
        let members = |value: &Term| match value {
            Term::List(items) => items.iter().map(Term::to_string).collect(),
            other => BTreeSet::from([other.to_string()]),
        };
        match (a.get(name), b.get(name), distance) {
            (_, _, Distance::Overlap) if *kind == Kind::Identifier => None,
            (_, _, Distance::Gower) if *kind == Kind::Vector => None,
            (Some(a), Some(b), _) if *kind == Kind::Vector => Some(scalar_vector(a, b)),
            (Some(a), Some(b), _) if a == b => Some(0.0),
            (Some(a), Some(b), Distance::Overlap) if *kind == Kind::Text => {
                Some(scalar_text(a.as_str()?, b.as_str()?, notes))
            }
            (Some(a), Some(b), _) if *kind == Kind::Number => {
                Some(((a.as_f64()? - b.as_f64()?).abs() / ranges[name]).min(1.0))
            }
            (Some(a), Some(b), _) => Some(
                1.0 - (&members(a) & &members(b)).len() as f64
                    / (&members(a) | &members(b)).len() as f64,
            ),
            (None, None, _) | (_, _, Distance::Gower) => None,
            _ => Some(1.0),
        }
    });
    let differences: Vec<f64> = differences.collect();
    if differences.is_empty() {
        1.0
    } else {
        differences.iter().sum::<f64>() / differences.len() as f64
    }
}

/// Random weights and comparisons for some of the fields.
fn declared(rng: &mut Rng) -> Measure {
    let mut source = String::new();
    for field in KINDS.iter().map(|(name, _)| *name).chain(["_"]) {
        let weight = rng.choice([0.0, 0.001, 0.3, 1.0, 2.0, 7.5, 1000.0]).unwrap();
        let options = [
            "",
            ", exact",
            ", scale(0.3)",
            ", overlap",
            ", covers",
            ", taxonomy(t)",
            ", must_match",
        ];
        if rng.bool() {
            source += &format!(
                ":- similarity(t, {field}, [weight({weight}){}]).\n",
                rng.choice(options).unwrap()
            );
        }
    }
    let mut measure = Measure::default();
    for likeness in &crate::theory::Theory::read("t", &source, 9).unwrap().likenesses {
        measure.declare(likeness, &[&[1.into(), 0.into()], &[2.into(), 1.into()]]).unwrap();
    }
    measure
}

#[test]
fn search_finds_what_a_scalar_scan_finds_in_any_layout_and_at_any_position() {
    let fields = KINDS.iter().map(|(name, kind)| {
        (
            (*name).into(),
            Field {
                kind: *kind,
                codes: false,
                evidence: Field::SETTLED,
                relied_on: false,
                length: LENGTH,
            },
        )
    });
    let schema = Arc::new(Schema { fields: fields.collect(), ..Schema::default() });
    for seed in 0..35 {
        let mut rng = Rng::with_seed(seed);
        // Few fields make many ties.
        let wanted =
            [u32::MAX, 0b1000_0001, rng.u32(..), 0b1_0000, 1 << 9, rng.u32(..), rng.u32(..)]
                [seed as usize % 7];
        // Vectors are kept in 32 bits.
        let slack = if wanted >> 9 & 1 == 1 { 2e-6 } else { 1e-9 };
        let (mut index, mut log) =
            (Index::new(schema.clone(), Vec::new()), Vec::<(EpisodeId, Term)>::new());
        for number in 0..[5, 300, 2500, 11_000, 700][seed as usize % 5] {
            let (since, corrected) = (number as u64 + 1, number > 0 && rng.u8(..20) == 0);
            let (episode, problem) = if corrected {
                log[rng.usize(..number)].clone()
            } else {
                (EpisodeId::new(since, 1), row(&mut rng, wanted, number))
            };
            let origin = if corrected { Origin::Feedback } else { Origin::Taught };
            index.push(&Precedent {
                episode,
                since,
                origin,
                time: 0,
                note: &Term::Null,
                problem: &problem,
                answer: &Term::Int(number as i64),
            });
            log.push((episode, problem));
            if rng.u32(..400) == 0 {
                index.settle();
                // A search makes postings, which must then keep up with later rows.
                index.nearest(&[&log[number].1], 1, Distance::Overlap, &Measure::default());
            }
        }
        index.settle();
        let reloaded = Index::new(
            schema.clone(),
            index
                .sealed()
                .iter()
                .map(|segment| Segment::load(&segment.save(), &schema).unwrap())
                .collect(),
        );
        let sealed = index.sealed().last().map_or(0, |segment| segment.through() as usize);

        for (index, known) in
            [(&index, log.len()), (&index, rng.usize(1..=log.len())), (&reloaded, sealed)]
        {
            let index = index.until(known as u64);
            let latest: BTreeMap<EpisodeId, usize> =
                log[..known].iter().map(|(episode, _)| *episode).zip(0..).collect();
            let range = |name| {
                let values = log[..known]
                    .iter()
                    .filter_map(|(_, problem)| problem.as_record()?.get(name)?.as_f64());
                values.clone().fold(f64::MIN, f64::max) - values.fold(f64::MAX, f64::min)
            };
            let ranges = KINDS.iter().map(|(name, _)| (*name, range(name))).collect();
            let mut notes = BTreeMap::new();
            for note in log[..known].iter().filter_map(|(_, problem)| problem.get("note")?.as_str())
            {
                for word in note.split(' ').chain([""]).collect::<BTreeSet<_>>() {
                    *notes.entry(word).or_default() += 1.0;
                }
            }
            let problems: Vec<Term> =
                (0..6).map(|number| row(&mut rng, wanted | 1 << number, number * 3000)).collect();
            for distance in [Distance::Gower, Distance::Overlap] {
                let k = rng.choice([1, 5, 40]).unwrap();
                for (problem, found) in problems.iter().zip(index.nearest(
                    &problems.iter().collect::<Vec<_>>(),
                    k,
                    distance,
                    &Measure::default(),
                )) {
                    if distance == Distance::Overlap {
                        for measure in [Measure::default(), declared(&mut rng)] {
                            let scored = index.nearest_among(problem, &index.spots(), k, &measure);
                            assert_eq!(
                                index.nearest(&[problem], k, distance, &measure),
                                [scored],
                                "seed {seed}: {measure:?}"
                            );
                        }
                    }
                    let found: Vec<_> =
                        found.into_iter().map(|near| index.neighbour(near)).collect();
                    let to = |number: usize| {
                        scalar(
                            problem.as_record().unwrap(),
                            log[number].1.as_record().unwrap(),
                            distance,
                            [&ranges, &notes],
                        )
                    };
                    let mut expected: Vec<(f64, usize)> =
                        latest.values().map(|number| (to(*number), *number)).collect();
                    expected.sort_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
                    assert_eq!(found.len(), expected.len().min(k), "seed {seed}");
                    for (neighbour, (nearness, number)) in found.iter().zip(expected) {
                        let own = neighbour.answer.as_f64().unwrap() as usize;
                        assert!(
                            (neighbour.distance - nearness).abs() < slack
                                && (to(own) - nearness).abs() < slack,
                            "seed {seed}, {distance:?}, {problem}"
                        );
                        assert_eq!(
                            latest[&neighbour.episode], own,
                            "seed {seed}: a replaced answer was found"
                        );
                        // Where floats are exact, so is the order of ties.
                        assert!(
                            own == number
                                || (nearness * 4.0).fract() != 0.0
                                || wanted != 0b1000_0001,
                            "seed {seed}: a tie went to the older"
                        );
                    }
                }
            }
        }
    }
}

#[test]
fn words_are_found_in_any_script() {
    for (text, expected) in [
        ("Don’t pay, PAY 3.5 Über-fees!", "don't pay pay 3.5 über fees"),
        ("ΟΔΟΣ Привет", "οδος привет"),
        ("信用卡，丢", "信 信用 用 用卡 卡 丢"),
        ("ATMでカード", "atm でカ カー ード"),
        ("บัตรหาย", "บัต ตร รห หา าย"),
        ("카드를 또", "카드 드를 또"),
        (" ?! ", ""),
    ] {
        assert_eq!(super::words(text).collect::<Vec<_>>().join(" "), expected);
    }
}

#[test]
fn rows_that_keep_bringing_new_fields_do_not_make_a_square_of_columns() {
    let mut index = Index::default();
    let problem = |number: u64| {
        Term::from(Record::new(vec![(format!("f{number}").into(), Term::Int(1))]).unwrap())
    };
    for since in 1..=5000 {
        index.push(&Precedent {
            episode: EpisodeId::new(since, 0),
            since,
            origin: Origin::Taught,
            time: 0,
            note: &Term::Null,
            problem: &problem(since),
            answer: &Term::Int(0),
        });
    }
    index.settle();
    assert!(
        index.segments().map(|segment| segment.len() * segment.columns.len()).sum::<usize>()
            < 5000 * 400
    );
    assert_eq!(
        index
            .episode(
                index.nearest(&[&problem(1234)], 1, Distance::Overlap, &Measure::default())[0][0].0
            )
            .position(),
        1234
    );
}
