//! The built-ins that have at most one solution. Those with more are clauses of the library.

use std::cmp::Ordering;

use super::cell::{Cell, Tag};
use super::heap::Heap;
use super::transfer::Image;
use super::{Fault, Result, text};
use crate::term::Record;

/// The dereferenced arguments of a built-in.
pub type Args = [Cell; 4];

pub struct Builtin {
    pub name: &'static str,
    pub arity: usize,
    pub run: fn(&mut Heap, Args) -> Result<bool>,
}

const fn builtin(
    name: &'static str,
    arity: usize,
    run: fn(&mut Heap, Args) -> Result<bool>,
) -> Builtin {
    Builtin { name, arity, run }
}

#[rustfmt::skip]
pub static ALL: &[Builtin] = &[
    builtin("var", 1, |_, [a, ..]| Ok(a.is(Tag::Ref))),
    builtin("nonvar", 1, |_, [a, ..]| Ok(!a.is(Tag::Ref))),
    builtin("atom", 1, |_, [a, ..]| Ok(a.is(Tag::Atom) && a != Cell::NIL)),
    builtin("integer", 1, |_, [a, ..]| Ok(a.is(Tag::Int) || a.is(Tag::Big))),
    builtin("float", 1, |_, [a, ..]| Ok(a.is(Tag::Float))),
    builtin("number", 1, |heap, [a, ..]| Ok(heap.as_number(a).is_some())),
    builtin("atomic", 1, |heap, [a, ..]| Ok(a.is(Tag::Atom) || heap.as_number(a).is_some())),
    builtin("compound", 1, |_, [a, ..]| Ok(a.is(Tag::Struct) || a.is(Tag::List))),
    builtin("is_list", 1, |heap, [a, ..]| Ok(heap.prefix(a)?.1 == Cell::NIL)),
    builtin("is_record", 1, |_, [a, ..]| Ok(a.is(Tag::Record))),
    builtin("\\=", 2, differ),
    builtin("==", 2, |heap, [a, b, ..]| heap.compare(a, b).map(Ordering::is_eq)),
    builtin("\\==", 2, |heap, [a, b, ..]| heap.compare(a, b).map(Ordering::is_ne)),
    builtin("@<", 2, |heap, [a, b, ..]| heap.compare(a, b).map(Ordering::is_lt)),
    builtin("@>", 2, |heap, [a, b, ..]| heap.compare(a, b).map(Ordering::is_gt)),
    builtin("@=<", 2, |heap, [a, b, ..]| heap.compare(a, b).map(Ordering::is_le)),
    builtin("@>=", 2, |heap, [a, b, ..]| heap.compare(a, b).map(Ordering::is_ge)),
    builtin("compare", 3, compare),
    builtin("functor", 3, functor),
    builtin("=..", 2, univ),
    builtin("copy_term", 2, copy_term),
    builtin("term_variables", 2, term_variables),
    builtin("sort", 4, sort),
    builtin("atom_length", 2, text::length),
    builtin("atom_chars", 2, text::chars),
    builtin("char_code", 2, text::char_code),
    builtin("atom_number", 2, text::number),
    builtin("upcase_atom", 2, |heap, args| text::converted(heap, args, str::to_uppercase)),
    builtin("downcase_atom", 2, |heap, args| text::converted(heap, args, str::to_lowercase)),
    builtin("atomic_list_concat", 3, text::join),
    builtin("split_string", 4, text::split),
    builtin("matches", 2, text::matches),
    builtin("$slice", 4, text::slice),
    builtin("$occurrences", 3, text::occurrences),
    builtin("$arg", 3, arg),
    builtin("$prefix", 3, prefix),
    builtin("$field", 3, field),
    builtin("$pairs", 2, pairs),
    builtin("$open_bag", 0, open_bag),
    builtin("$collect", 1, collect),
    builtin("$close_bag", 1, close_bag),
    builtin("$expected", 2, expected),
];

impl Heap {
    /// The record that a field is read from. Other values have no fields.
    pub fn record(&self, cell: Cell) -> Result<Option<&Record>> {
        let cell = self.deref(cell);
        match cell.tag() {
            Tag::Record => Ok(Some(&self.records[cell.index()])),
            Tag::Ref => Err(Fault::Unbound("a problem to read a field from").into()),
            _ => Ok(None),
        }
    }

    /// A whole number that is not negative.
    pub fn count(&self, cell: Cell) -> Result<usize> {
        if cell.is(Tag::Int) && cell.int() >= 0 {
            Ok(cell.index())
        } else {
            Err(self.mismatch("an integer from 0 up", cell))
        }
    }

    pub fn unify_list(&mut self, cell: Cell, items: &[Cell]) -> Result<bool> {
        self.spend(items.len())?;
        self.room(items.len() * 16)?;
        let list = self.list(items, Cell::NIL);
        Ok(self.unify(cell, list))
    }

    /// The name of any bound term.
    fn principal(&mut self, term: Cell) -> Cell {
        match term.tag() {
            Tag::Struct => self.cells[term.index()].name(),
            Tag::List => self.atom(crate::term::CONS),
            _ => term,
        }
    }

    fn construct(&mut self, name: Cell, args: &[Cell]) -> Result<Cell> {
        match name.tag() {
            Tag::Atom if !args.is_empty() => Ok(self.compound(name, args)),
            Tag::Atom | Tag::Int | Tag::Float | Tag::Big if args.is_empty() => Ok(name),
            _ => Err(self.mismatch("a name", name)),
        }
    }
}

fn differ(heap: &mut Heap, [a, b, ..]: Args) -> Result<bool> {
    let (cells, trail) = (heap.cells.len(), heap.trail.len());
    let boundary = std::mem::replace(&mut heap.boundary, cells);
    let unified = heap.unify(a, b);
    heap.undo(cells, trail);
    heap.boundary = boundary;
    Ok(!unified)
}

fn compare(heap: &mut Heap, [order, a, b, _]: Args) -> Result<bool> {
    let sign = ["<", "=", ">"][(heap.compare(a, b)? as i8 + 1) as usize];
    heap.unify_text(order, sign)
}

fn functor(heap: &mut Heap, [term, name, arity, _]: Args) -> Result<bool> {
    if !term.is(Tag::Ref) {
        let principal = heap.principal(term);
        return Ok(
            heap.unify(name, principal) && heap.unify(arity, Cell::count(heap.args(term).len()))
        );
    }
    let arity = heap.count(arity)?;
    heap.room(arity.saturating_mul(48))?;
    heap.spend(arity)?;
    let args: Vec<Cell> = (0..arity).map(|_| heap.variable()).collect();
    heap.construct(name, &args).map(|built| heap.unify(term, built))
}

fn univ(heap: &mut Heap, [term, list, ..]: Args) -> Result<bool> {
    if !term.is(Tag::Ref) {
        let items = [&[heap.principal(term)], &heap.cells[heap.args(term)]].concat();
        return heap.unify_list(list, &items);
    }
    match heap.items(list)?.split_first() {
        Some((name, args)) => heap.construct(*name, args).map(|built| heap.unify(term, built)),
        None => Err(heap.mismatch("a list that starts with a name", list)),
    }
}

fn arg(heap: &mut Heap, [index, term, value, _]: Args) -> Result<bool> {
    if !index.is(Tag::Int) {
        return Err(heap.mismatch("an integer", index));
    }
    let address =
        usize::try_from(index.int() - 1).ok().and_then(|index| heap.args(term).nth(index));
    Ok(address.is_some_and(|address| heap.unify(heap.cells[address], value)))
}

fn copy_term(heap: &mut Heap, [term, copy, ..]: Args) -> Result<bool> {
    let mut image = Image::default();
    heap.save(term, &mut image)?;
    heap.restore(&image).map(|copies| heap.unify(copy, copies[0]))
}

fn term_variables(heap: &mut Heap, [term, list, ..]: Args) -> Result<bool> {
    let (mut pending, mut seen, mut found) = (vec![term], foldhash::HashSet::default(), Vec::new());
    while let Some(cell) = pending.pop().map(|cell| heap.deref(cell)) {
        heap.spend(1)?;
        if !cell.is(Tag::Ref) && heap.args(cell).is_empty() || !seen.insert(cell) {
            continue;
        }
        found.extend(cell.is(Tag::Ref).then_some(cell));
        pending.extend(heap.cells[heap.args(cell)].iter().rev());
    }
    heap.unify_list(list, &found)
}

/// `sort(Key, Order, List, Sorted)`. It is stable, and a strict order drops duplicates.
fn sort(heap: &mut Heap, [key, order, list, sorted]: Args) -> Result<bool> {
    let (descending, distinct) = match order.is(Tag::Atom).then(|| heap.text(order)) {
        Some(name @ ("@<" | "@=<" | "@>" | "@>=")) => (name.starts_with("@>"), !name.contains('=')),
        _ => return Err(heap.mismatch("one of @<, @=<, @> and @>=", order)),
    };
    let key = heap.count(key)?;
    let keyed = heap.items(list)?.into_iter().map(|item| match key.checked_sub(1) {
        None => Ok((item, item)),
        Some(index) => heap
            .args(item)
            .nth(index)
            .map(|address| (heap.cells[address], item))
            .ok_or_else(|| heap.mismatch("a term with a key", item)),
    });
    let mut keyed = keyed.collect::<Result<Vec<_>>>()?;
    merge_sort(&mut keyed, &mut |a, b| {
        Ok(heap.compare(a.0, b.0)? == if descending { Ordering::Less } else { Ordering::Greater })
    })?;
    let mut items = Vec::with_capacity(keyed.len());
    for (index, (key, item)) in keyed.iter().enumerate() {
        if !distinct || index == 0 || heap.compare(keyed[index - 1].0, *key)?.is_ne() {
            items.push(*item);
        }
    }
    heap.unify_list(sorted, &items)
}

/// The standard library's sorts cannot stop at a spent budget, and may panic if the order changes.
fn merge_sort<T: Copy>(
    items: &mut [T],
    after: &mut impl FnMut(T, T) -> Result<bool>,
) -> Result<()> {
    let middle = items.len() / 2;
    if middle == 0 {
        return Ok(());
    }
    merge_sort(&mut items[..middle], after)?;
    merge_sort(&mut items[middle..], after)?;
    let (mut right, mut out) = (middle, 0);
    for left in Vec::from(&items[..middle]) {
        while right < items.len() && after(left, items[right])? {
            items[out] = items[right];
            (right, out) = (right + 1, out + 1);
        }
        items[out] = left;
        out += 1;
    }
    Ok(())
}

/// `'$prefix'(List, Length, Tail)`: how many items a list has so far, and what follows them.
fn prefix(heap: &mut Heap, [list, length, tail, _]: Args) -> Result<bool> {
    let (items, rest) = heap.prefix(list)?;
    Ok(heap.unify(length, Cell::count(items.len())) && heap.unify(tail, rest))
}

fn field(heap: &mut Heap, [base, name, value, _]: Args) -> Result<bool> {
    let name = heap.spelling(name)?;
    let found = heap.record(base)?.and_then(|record| record.get(&name)).cloned();
    let found = found.map(|found| heap.import(&found, &mut Vec::new()));
    Ok(found.is_some_and(|found| heap.unify(value, found)))
}

fn pairs(heap: &mut Heap, [base, list, ..]: Args) -> Result<bool> {
    if heap.record(base)?.is_none() {
        return Ok(false);
    }
    heap.pairs(base).map(|pairs| heap.unify(list, pairs))
}

fn open_bag(heap: &mut Heap, _: Args) -> Result<bool> {
    heap.bags.push(Image::default());
    heap.extra += size_of::<Image>();
    Ok(true)
}

fn collect(heap: &mut Heap, [term, ..]: Args) -> Result<bool> {
    let Some(mut bag) = heap.bags.pop() else { return Ok(false) };
    heap.extra -= bag.bytes();
    heap.save(term, &mut bag)?;
    heap.extra += bag.bytes();
    heap.bags.push(bag);
    Ok(true)
}

fn close_bag(heap: &mut Heap, [list, ..]: Args) -> Result<bool> {
    let Some(bag) = heap.bags.pop() else { return Ok(false) };
    heap.extra -= bag.bytes() + size_of::<Image>();
    let items = heap.restore(&bag)?;
    heap.unify_list(list, &items)
}

/// `'$expected'(Type, Found)`: how the library reports a bad argument.
fn expected(heap: &mut Heap, [kind, found, ..]: Args) -> Result<bool> {
    let expected = match heap.spelling(kind)?.as_str() {
        "integer" => "an integer",
        "count" => "an integer from 0 up",
        "list" => "a list",
        "compound" => "a compound",
        "reuse" => "`method` or `value`",
        _ => "one of count, sum(X), max(X), min(X), bag(X) and set(X)",
    };
    Err(heap.mismatch(expected, found))
}
