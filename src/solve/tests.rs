//! The machine against the naive reference, on random programs.

use std::sync::Arc;

use fastrand::Rng;

use super::reference::{Reference, paired, renumbered};
use super::{Budget, Host, Instrument, Machine, Overlay, Program, Source, Stop};
use crate::term::Term;
use crate::theory::{Clause, Predicate, Theory};

const PREDICATES: usize = 6;

/// Writes programs in which each predicate calls only earlier ones, so that all of them end.
struct Writer(Rng);

impl Writer {
    fn pick(&mut self, choices: &str) -> String {
        self.0.choice(choices.split(' ').collect::<Vec<_>>()).unwrap().into()
    }

    fn variable(&mut self) -> String {
        self.pick("A B C D E")
    }

    fn term(&mut self, depth: u32) -> String {
        match self.0.u32(0..if depth == 0 { 11 } else { 16 }) {
            0..=6 => self.variable(),
            7 => "_".into(),
            8..=10 => self.pick("a b [] 0 1 2 -3 2.5 4611686018427387904"),
            11 => format!("f({})", self.term(depth - 1)),
            12 => format!("g({}, {})", self.term(depth - 1), self.term(depth - 1)),
            13 => format!("[{}, {}]", self.term(depth - 1), self.term(depth - 1)),
            _ => format!("[{}|{}]", self.term(depth - 1), self.term(depth - 1)),
        }
    }

    fn call(&mut self, predicate: usize) -> String {
        format!(
            "p{predicate}({})",
            (0..=predicate).map(|_| self.term(2)).collect::<Vec<_>>().join(", ")
        )
    }

    fn goal(&mut self, below: usize, depth: u32) -> String {
        let inner = |writer: &mut Writer| format!("({})", writer.body(below, depth - 1));
        match self.0.u32(0..if depth == 0 { 14 } else { 21 }) {
            0..=6 if below > 0 => {
                let predicate = self.0.usize(..below);
                self.call(predicate)
            }
            0..=8 => format!("{} = {}", self.term(2), self.term(2)),
            9 => self.pick("! ! true var(A) integer(B)"),
            10 => format!("{} {} {}", self.term(1), self.pick("\\= \\= =="), self.term(1)),
            11 => format!("copy_term({}, {})", self.term(1), self.variable()),
            12 | 13 => {
                let [x, y, z] = [(); 3].map(|()| self.variable());
                let sum = self.pick(&format!("{x}+1 {x}-{y} {x}+{y} {x}*2-{y} {y} 1"));
                let use_it =
                    self.pick(&format!("{z}=N,N>=0 {z}=N {x}<{sum} {y}=\\={sum} {x}>={sum}"));
                format!("(integer({x}), integer({y}) -> N is {sum}, {use_it} ; {x} = 1)")
            }
            14 | 15 => format!("({} ; {})", inner(self), inner(self)),
            16 => format!("({} -> {} ; {})", inner(self), inner(self), inner(self)),
            17 => format!("({} -> {})", inner(self), inner(self)),
            18 => format!("\\+ {}", inner(self)),
            19 => format!("call({})", inner(self)),
            _ => format!("findall({}, {}, {})", self.term(1), inner(self), self.variable()),
        }
    }

    fn body(&mut self, below: usize, depth: u32) -> String {
        (0..self.0.usize(1..=3)).map(|_| self.goal(below, depth)).collect::<Vec<_>>().join(", ")
    }

    fn program(&mut self) -> String {
        let mut text = String::new();
        for predicate in 0..PREDICATES {
            for _ in 0..self.0.choice([1, 2, 3, 4, 9]).unwrap() {
                let body =
                    if self.0.u32(..4) == 0 { "true".into() } else { self.body(predicate, 2) };
                text += &format!("{} :- {body}.\n", self.call(predicate));
            }
        }
        text
    }
}

/// Every solution, taking `turn` steps at a time. The first `laid` clauses are an overlay.
fn solutions(
    clauses: &[Arc<Clause>],
    goal: &Clause,
    instrument: Instrument,
    laid: usize,
    turn: u64,
) -> Vec<Term> {
    let dynamic: Vec<Predicate> = clauses.iter().map(|clause| clause.predicate()).collect();
    let source = Source { clauses: clauses[laid..].to_vec(), dynamic, ..Source::default() };
    let program = Arc::new(Program::compile(source, &Host::default(), instrument).unwrap());
    let overlay = Arc::new(Overlay::new(&clauses[..laid], instrument).unwrap());
    let (mut machine, mut found) = (Machine::new(program), Vec::new());
    let whole = goal.names.len();
    let bind = Term::apply("=", [Term::Var(whole as u32), goal.body[0].clone()]);
    machine.start(
        &Term::apply(",", [bind, goal.body[0].clone()]),
        whole + 1,
        Budget::default(),
        (laid > 0).then_some(&overlay),
    );
    loop {
        match machine.run(turn).unwrap() {
            Stop::Solution => {
                found.push(renumbered(&paired(&machine.result(whole).unwrap()), 0, &mut Vec::new()))
            }
            Stop::Paused => {}
            _ => return found,
        }
    }
}

#[test]
fn compiled_traced_overlaid_and_paused_solves_agree_with_the_reference() {
    let compare = || {
        let (mut compared, mut solved) = (0, 0);
        for seed in 0..400 {
            let mut writer = Writer(Rng::with_seed(seed));
            let text = writer.program();
            let theory = Theory::read("random.mma", &text, 256).unwrap();
            let clauses = theory.clauses();
            for predicate in 2..PREDICATES {
                let goal = Clause::goal(&writer.call(predicate), 256).unwrap();
                let Some(expected) = Reference::solve(clauses, &goal.body[0], goal.names.len())
                else {
                    continue;
                };
                let expected: Vec<Term> = expected
                    .iter()
                    .map(|solution| renumbered(solution, 0, &mut Vec::new()))
                    .collect();
                let laid = writer.0.usize(1..=clauses.len());
                for (instrument, laid, turn) in [
                    (Instrument::Plain, 0, u64::MAX),
                    (Instrument::Traced, 0, 1),
                    (Instrument::Plain, laid, 3),
                ] {
                    let found = solutions(clauses, &goal, instrument, laid, turn);
                    assert_eq!(
                        found, expected,
                        "seed {seed}, {instrument:?}, {laid} overlaid, {goal}\n{text}"
                    );
                }
                (compared, solved) = (compared + 1, solved + usize::from(!expected.is_empty()));
            }
        }
        assert!(
            compared > 500 && solved > 250,
            "only {compared} goals were compared, and {solved} had solutions"
        );
    };
    // The reference recurses once for each goal that it proves.
    std::thread::Builder::new().stack_size(256 << 20).spawn(compare).unwrap().join().unwrap();
}

#[test]
fn printed_clauses_read_back_the_same() {
    let odd = r#"p('It''s', "a\nb", '\x1b\', [a|_], - 1, -1, -(-(1)), 1 - -1, 2 ^ -1, (-2) ^ 2, -(2 ^ 2), - A, \+ (a, b), (a :- b), f(:-, (a, b)),
                   [-], 1.0e100, 'Éa', éa, {x}, '[]', [], 1 - (2 - 3), A.b.'c d'.E, (a = b) = c, -9223372036854775808, '', ',', mod, 0'a)."#;
    for text in (0..100).map(|seed| Writer(Rng::with_seed(seed)).program()).chain([odd.into()]) {
        for clause in Theory::read("first.mma", &text, 256).unwrap().clauses() {
            let again = Theory::read("second.mma", &clause.to_string(), 256).unwrap();
            assert_eq!(
                (&clause.head, &clause.body),
                (&again.clauses()[0].head, &again.clauses()[0].body),
                "{clause}"
            );
        }
    }
}

#[test]
fn mangled_theories_end_in_a_message_and_never_in_a_panic() {
    let (mut refused, mut compiled) = (0, 0);
    for seed in 0..1500 {
        let mut writer = Writer(Rng::with_seed(seed));
        let mut text: Vec<char> = writer.program().chars().take(300).collect();
        text.truncate(text.iter().rposition(|c| *c == '\n').unwrap_or(0) + 1);
        for _ in 0..writer.0.usize(1..3) {
            let at = writer.0.usize(..text.len());
            text.splice(
                at..=at,
                writer
                    .pick("( ) [ ] | ' \" . .x \\ /* */ % 0' é ’ \r :- , ; _ 1e999 '$cut'(0) A.b {")
                    .chars(),
            );
        }
        let Ok(theory) = Theory::read("mangled.mma", &String::from_iter(text), 256) else {
            refused += 1;
            continue;
        };
        let source = Source { clauses: theory.clauses().to_vec(), ..Source::default() };
        let Ok(program) = Program::compile(source, &Host::default(), Instrument::Traced) else {
            continue;
        };
        let mut machine = Machine::new(program.into());
        machine.start(
            &Term::apply("p0", [Term::Var(0)]),
            1,
            Budget { steps: 10_000, ..Budget::default() },
            None,
        );
        while machine.run(u64::MAX) == Ok(Stop::Solution) {}
        compiled += 1;
    }
    assert!(refused > 500 && compiled > 20, "{refused} were refused and {compiled} compiled");
}
