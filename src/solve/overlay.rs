//! Overlays: facts and trial clauses that are laid over a program without compiling it again.
//!
//! Overlaid clauses are interpreted, and are tried before the compiled clauses of their predicate.

use std::sync::Arc;

use foldhash::HashMap;

use super::cell::{Cell, Tag};
use super::code::{Address, FAIL, Instrument, OVERLAY_CHAIN, Origin, Procedure, Program};
use super::heap::Heap;
use super::machine::Machine;
use super::{SolveError, control, library};
use crate::term::Term;
use crate::theory::{Clause, Expander, Predicate};

/// Tracing numbers overlaid clauses from here, past those of any program.
pub const FIRST_OVERLAID: usize = 1 << 32;

/// Clauses that hold during one solve.
#[derive(Debug, Default)]
pub struct Overlay {
    clauses: Vec<Arc<Clause>>,
    /// The head's arguments and the body of each clause, with its field reads expanded.
    rules: Vec<(Vec<Term>, Term)>,
    /// Lists of clauses to try.
    lists: Vec<Vec<usize>>,
    predicates: HashMap<Predicate, Group>,
}

#[derive(Debug)]
struct Group {
    all: usize,
    /// The list for each first argument, as long as that is a text in every clause.
    by_first: Option<HashMap<crate::term::Text, usize>>,
}

impl Overlay {
    pub fn new(clauses: &[Arc<Clause>], instrument: Instrument) -> Result<Overlay, SolveError> {
        let mut overlay = Overlay { clauses: clauses.to_vec(), ..Overlay::default() };
        for (index, clause) in clauses.iter().enumerate() {
            library::check_definable(&clause.predicate())
                .map_err(|fault| SolveError::new(fault, Some(clause)))?;
            let (rule, _) = control::prepare(clause, FIRST_OVERLAID + index, instrument);
            let lists = &mut overlay.lists;
            let mut new_list = || {
                lists.push(Vec::new());
                lists.len() - 1
            };
            let group = overlay
                .predicates
                .entry(clause.predicate())
                .or_insert_with(|| Group { all: new_list(), by_first: Some(HashMap::default()) });
            match (rule.args.first(), &mut group.by_first) {
                (Some(Term::Text(first)), Some(by_first)) => {
                    let list = *by_first.entry(first.clone()).or_insert_with(new_list);
                    lists[list].push(index);
                }
                _ => group.by_first = None,
            }
            lists[group.all].push(index);
            overlay.rules.push((rule.args, Expander::conjunction(&rule.body)));
        }
        Ok(overlay)
    }

    pub fn clauses(&self) -> &[Arc<Clause>] {
        &self.clauses
    }
}

/// An overlay, with its predicates under the functors that one solve knows them by.
pub struct Laid {
    overlay: Arc<Overlay>,
    predicates: HashMap<Cell, Predicate>,
}

impl Laid {
    pub fn new(overlay: &Arc<Overlay>, heap: &mut Heap) -> Laid {
        let functors = overlay.predicates.keys().map(|predicate| {
            (Cell::functor(heap.atom(&predicate.name), predicate.arity), predicate.clone())
        });
        Laid { predicates: functors.collect(), overlay: overlay.clone() }
    }

    pub fn clause(&self, index: usize) -> Option<&Arc<Clause>> {
        self.overlay.clauses.get(index)
    }
}

/// While overlaid clauses are tried, the arguments follow four registers: the list of clauses, how
/// many of them have been tried, where to go after them, and the arity.
const STATE: usize = 4;

impl Machine {
    /// Where a call goes, if the overlay has clauses for its predicate.
    pub(super) fn enter_overlay(
        &mut self,
        functor: Cell,
        compiled: Option<&Procedure>,
        program: &Program,
    ) -> Option<Address> {
        let laid = self.laid.as_ref()?;
        let group = &laid.overlay.predicates[laid.predicates.get(&functor)?];
        let after = compiled
            .filter(|procedure| !matches!(procedure.origin, Origin::Undefined | Origin::Host))
            .map_or(FAIL, |procedure| procedure.entry);
        let arity = functor.arity();
        let first = group.by_first.as_ref().map(|by_first| (by_first, self.heap.deref(self.x[0])));
        let list = match first.filter(|(_, first)| first.is(Tag::Atom)) {
            Some((by_first, first)) => by_first.get(self.heap.text(first)).copied(),
            None => Some(group.all),
        };
        let Some(list) = list else { return Some(after) };
        self.x.copy_within(..arity, STATE);
        self.x[..STATE].copy_from_slice(&[list, 0, after as usize, arity].map(Cell::count));
        Some(self.next_overlaid(program))
    }

    pub(super) fn next_overlaid(&mut self, program: &Program) -> Address {
        let overlay =
            self.laid.as_ref().expect("only an overlay leaves this choice").overlay.clone();
        let [list, tried, after, arity] = [0, 1, 2, 3].map(|reg| self.x[reg].index());
        let Some(&index) = overlay.lists[list].get(tried) else {
            self.x.copy_within(STATE..STATE + arity, 0);
            return after as Address;
        };
        self.x[1] = Cell::count(tried + 1);
        if tried + 1 < overlay.lists[list].len() || after != FAIL as usize {
            self.push_choice(STATE + arity, OVERLAY_CHAIN);
        }
        let ((args, body), mut variables) = (&overlay.rules[index], Vec::new());
        for (reg, arg) in (STATE..).zip(args) {
            let arg = self.heap.import(arg, &mut variables);
            if !self.heap.unify(self.x[reg], arg) {
                return FAIL;
            }
        }
        self.heap.steps_left -= 1;
        self.x[0] = self.heap.import(body, &mut variables);
        self.x[1] = Cell::count(self.level);
        self.level = self.choices.len();
        program.procedures[program.interpreter as usize].entry
    }
}
