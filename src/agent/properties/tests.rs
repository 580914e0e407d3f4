//! The readers on seeded random input, sound and spoiled.

use std::sync::Arc;

use fastrand::Rng;

use super::samples::{KNOWN, entry, source, spoiled};
use crate::learn::{Desk, Model};
use crate::memory::{Batch, Block, Entry, EpisodeId, lines};
use crate::recall::{Distance, Field, Index, Kind, Measure, Origin, Precedent, Schema, Segment};
use crate::reflect::shipped_strategies;
use crate::term::{Record, Term};

/// Tries a property on many seeds. Both acceptance and refusal must be common, or it shows little.
#[track_caller]
fn holds(seeds: u64, mut property: impl FnMut(&mut Rng) -> bool) {
    let accepted = (0..seeds).filter(|seed| property(&mut Rng::with_seed(*seed))).count() as u64;
    assert!((seeds / 50..seeds - seeds / 50).contains(&accepted), "{accepted} of {seeds}");
}

#[test]
fn any_text_is_refused_at_a_place_or_reads_back_as_it_prints() {
    holds(20_000, |rng| super::theory(source(rng).as_bytes()));
    let shipped = shipped_strategies();
    holds(5000, |rng| {
        let text = if rng.bool() {
            source(rng)
        } else {
            shipped[rng.usize(..shipped.len())].source().into()
        };
        super::theory(&spoiled(rng, text.as_bytes()))
    });
}

#[test]
fn loose_accents_and_named_operators_print_as_they_read() {
    for text in
        ["name: (X mod X).", r"t('e\x301\', _).", r"t('\n\x303\', _).", r"t(P, P.'e\x301\')."]
    {
        assert!(super::theory(text.as_bytes()), "{text}");
    }
}

#[test]
fn a_line_that_could_not_be_stored_as_it_is_is_refused() {
    let line = |more: &str| {
        let impasse = format!(r#"{{"impasse": {{"kind": "no_method", "strategy": "s", {more}}}}}"#);
        lines::read(&format!(
            r#"{{"episode": "e9-000000", "time": "2026-03-01T14:30:00Z", "task": "t", "problem": {{}}, "asked":
            {{"snapshot": {{"version": 1, "position": 1, "own": 0}}, "outcome": {{"answer": 1, "basis": {impasse}}}}}}}"#
        ))
    };
    assert!(line(r#""answer": 1, "moves": [{"confidence": 0.5}]"#).is_ok());
    assert!(line(r#""answer": 2"#).unwrap_err().contains("not that of its outcome"));
    assert!(line(r#""moves": [{"confidence": 1e39}]"#).is_err());
}

fn blocks(rng: &mut Rng) -> (Vec<Entry>, Vec<Block>) {
    let entries: Vec<Entry> = (0..rng.usize(1..4)).map(|_| entry(rng)).collect();
    let blocks = Batch::new(KNOWN, rng.i64(..), rng.u32(..)).encode(0, &entries);
    (entries, blocks)
}

fn exported(rng: &mut Rng) -> Vec<u8> {
    let mut line = Vec::new();
    lines::write(EpisodeId::new(KNOWN, 5), entry(rng), "2026-03-01T14:30:00Z", &mut line);
    line
}

#[test]
fn any_entries_decode_and_import_as_they_were_written() {
    for seed in 0..3000 {
        let rng = &mut Rng::with_seed(seed);
        let ((entries, blocks), shift) = (blocks(rng), rng.u64(..99));
        let mut decoded = Vec::new();
        for block in blocks {
            let (own, _) = Block { first: block.first + shift, ..block.clone() }.decode().unwrap();
            assert!(block.is_marked_for(own.iter().map(|(_, entry)| entry)), "seed {seed}");
            decoded.extend(own.into_iter().map(|(_, entry)| entry));
        }
        assert_eq!(decoded, entries, "seed {seed}");
        assert!(super::line(&exported(rng)), "seed {seed}");
    }
}

#[test]
fn a_spoiled_block_or_line_is_refused_or_is_safe_to_use() {
    holds(30_000, |rng| {
        let body = blocks(rng).1.swap_remove(0).body;
        super::block(&spoiled(rng, &body))
    });
    holds(10_000, |rng| {
        let line = exported(rng);
        super::line(&spoiled(rng, &line))
    });
}

/// Precedents with a field of each kind that a model reads, and their problems.
fn indexed(rows: u64, answer: fn(u64) -> Term) -> (Index, Vec<Term>) {
    let kinds = [("kind", Kind::Category), ("note", Kind::Text), ("size", Kind::Number)];
    let field = |kind| Field { kind, codes: false, evidence: 99, relied_on: true, length: 0 };
    let fields = kinds.map(|(name, kind)| (name.into(), field(kind))).into();
    let mut index = Index::new(Arc::new(Schema { fields, ..Schema::default() }), Vec::new());
    let problem = |row: u64| {
        let note = ["red fox", "old hen", "red hen"][row as usize % 3];
        let values = [Term::Int(row as i64 % 4), note.into(), Term::Int(row as i64 % 50)];
        let fields = kinds.iter().map(|(name, _)| (*name).into()).zip(values);
        Term::from(Record::new(fields.collect()).unwrap())
    };
    let problems: Vec<Term> = (0..rows).map(|row| problem(row * (row % 2))).collect();
    for (since, problem) in (1..).zip(&problems) {
        let (episode, answer, note) = (EpisodeId::new(since, 1), &answer(since), &Term::Null);
        let origin = Origin::Taught;
        index.push(&Precedent { episode, since, time: 0, origin, problem, answer, note });
    }
    index.settle();
    (index, problems)
}

#[test]
fn a_spoiled_model_is_refused_or_answers_without_a_panic() {
    let answers: [fn(u64) -> Term; 2] =
        [|row| Term::Int(row as i64 % 3), |row| Term::Float(row as f64 % 50.0 + 0.5)];
    for (quantity, answer) in [false, true].into_iter().zip(answers) {
        for expert in ["neighbours", "forest", "boosting", "linear"] {
            let (index, problems) = indexed(60, answer);
            let mut desk = Desk::new(&index, &index.spots(), quantity, None, None).unwrap();
            desk.work(&["weights", expert, "rules", "blend", "calibration", "drift"]);
            let (saved, measure) = (Model::of(&desk).save(), Measure::default());
            assert!(Model::load(&saved).unwrap().save() == saved);
            holds(600, |rng| {
                let Some(model) = Model::load(&spoiled(rng, &saved)) else { return false };
                for problem in &problems[..8] {
                    let found =
                        index.nearest(&[problem], 25, Distance::Overlap, &measure).remove(0);
                    model.estimate(&index, problem, &found, Some(0.1), None);
                    model.opinions_on(&index, problem, &measure);
                }
                model.rules.iter().for_each(|rule| _ = model.answer_of(rule));
                true
            });
        }
    }
}

#[test]
fn a_spoiled_segment_is_refused_or_is_searched_without_a_panic() {
    let (index, problems) = indexed(1024, |row| Term::Int(row as i64 % 3));
    let (saved, schema) = (index.sealed()[0].save(), &index.schema);
    let load = |bytes: &[u8]| Some(Index::new(schema.clone(), vec![Segment::load(bytes, schema)?]));
    assert_eq!(load(&saved).unwrap().digests(), index.digests());
    // Most of its bytes are rows, which are all alike.
    let (rows, rest) = saved.split_at(1020 * 24);
    holds(2000, |rng| {
        let Some(index) = load(&[rows, &spoiled(rng, rest)].concat()) else { return false };
        let found = index.nearest(&[&problems[1]], 25, Distance::Gower, &Measure::default());
        found[0].iter().for_each(|(spot, _)| drop(index.fields(*spot)));
        index.until(500).digests();
        true
    });
}
