//! Argument indexing: the code that picks which clauses of a procedure to try.
//!
//! A call switches on its first bound argument that tells clauses apart. Small procedures look at
//! the first argument only.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::cell::{Cell, Symbols, Tag};
use super::code::{Address, FAIL, Instr, Program, Table};
use crate::term::Term;

/// What a clause needs of each leading argument, or [`ANY`].
pub type Keys = [Cell; 3];

const ANY: Cell = Cell::new(Tag::Ref, 0);
const LIST: Cell = Cell::new(Tag::List, 0);

/// From this many clauses on, later arguments are indexed too.
const LARGE: usize = 8;

pub fn keys(args: &[Term], symbols: &mut Symbols) -> Keys {
    std::array::from_fn(|index| match args.get(index) {
        Some(list) if list.as_cons().is_some() => LIST,
        Some(Term::Compound(compound)) => {
            Cell::functor(symbols.intern(&compound.name), compound.args.len())
        }
        Some(Term::Float(_)) => Cell::new(Tag::Float, 0),
        Some(Term::Int(value)) => Cell::small(*value).unwrap_or(Cell::new(Tag::Big, 0)),
        Some(other) => symbols.constant(other).unwrap_or(ANY),
        None => ANY,
    })
}

/// The key of a bound argument.
#[inline(always)]
pub fn key(cell: Cell, heap: &[Cell]) -> Cell {
    match cell.tag() {
        Tag::Atom | Tag::Int => cell,
        Tag::Struct => heap[cell.index()],
        other => Cell::new(other, 0),
    }
}

pub fn build(program: &mut Program, procedure: usize, keys: &[Keys]) {
    let clauses = std::mem::take(&mut program.procedures[procedure].clauses);
    let arity = program.procedures[procedure].functor.arity() as u8;
    let all = chain(program, arity, &clauses);
    let indexed = match clauses.len() {
        0 | 1 => 0,
        2..LARGE => 1,
        _ => size_of::<Keys>() / size_of::<Cell>(),
    };
    let (mut switches, mut on_list) = (Vec::new(), None);
    for reg in 0..indexed {
        let Some(table) = table(
            program,
            arity,
            clauses.iter().zip(keys).map(|(clause, keys)| (*clause, keys[reg])),
        ) else {
            continue;
        };
        if reg == 0 {
            on_list = Some(table.keys.get(&LIST).copied().unwrap_or(table.otherwise));
        }
        switches.push(Instr::Switch { reg: reg as u8, table: program.tables.len() as u32 });
        program.tables.push(table);
    }
    let entry = if switches.is_empty() { all } else { program.here() };
    if !switches.is_empty() {
        program.code.extend(switches.into_iter().chain([Instr::Jump { to: all }]));
    }
    let procedure = &mut program.procedures[procedure];
    (procedure.entry, procedure.on_list, procedure.clauses) =
        (entry, on_list.unwrap_or(entry), clauses);
}

/// A table over one argument, unless it would tell nothing or repeat too many clauses.
fn table(
    program: &mut Program,
    arity: u8,
    clauses: impl ExactSizeIterator<Item = (Address, Cell)>,
) -> Option<Table> {
    let most = 16 * clauses.len();
    let (mut groups, mut open) =
        (IndexMap::<Cell, Vec<Address>, RandomState>::default(), Vec::new());
    for (clause, key) in clauses {
        if key == ANY {
            open.push(clause);
            groups.values_mut().for_each(|group| group.push(clause));
        } else {
            groups.entry(key).or_insert_with(|| open.clone()).push(clause);
        }
        if groups.len() * open.len() > most {
            return None;
        }
    }
    (!groups.is_empty()).then(|| Table {
        keys: groups.iter().map(|(key, group)| (*key, chain(program, arity, group))).collect(),
        otherwise: chain(program, arity, &open),
    })
}

/// The address of code that tries these clauses in turn.
fn chain(program: &mut Program, arity: u8, clauses: &[Address]) -> Address {
    match clauses {
        [] => FAIL,
        [only] => *only,
        _ => {
            program.code.push(Instr::Try { arity, chain: program.chains.len() as u32 });
            program.chains.extend(clauses.iter().chain(&[FAIL]));
            program.here() - 1
        }
    }
}
