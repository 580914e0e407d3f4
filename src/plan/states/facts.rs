//! Numbered atoms, and the one matcher that grounding and all advice share.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::meter::{Meter, Spent};
use super::pattern::{Atom, EQUALS, FREE, Pattern};

/// The work of one look-up in a hash table.
pub const LOOKUP: usize = 4;

#[derive(Default)]
pub struct Facts {
    atoms: IndexSet<Atom, RandomState>,
    /// The atoms that have a predicate and, at a place, a symbol.
    index: HashMap<[u32; 3], Vec<u32>>,
}

/// Some of the facts: those whose numbers pass a test.
pub struct View<'a, F> {
    pub facts: &'a Facts,
    pub is_true: F,
}

/// Is told of a solution, and says whether that is enough.
pub type Each<'a> = dyn FnMut(&mut [u32], &mut Meter) -> Result<bool, Spent> + 'a;

impl Facts {
    pub fn len(&self) -> usize {
        self.atoms.len()
    }

    pub fn atom(&self, fact: u32) -> &[u32] {
        &self.atoms[fact as usize]
    }

    pub fn find(&self, atom: &[u32]) -> Option<u32> {
        self.atoms.get_index_of(atom).map(|fact| fact as u32)
    }

    pub fn insert(&mut self, atom: Atom, meter: &mut Meter) -> u32 {
        let (fact, is_new) = self.atoms.insert_full(atom);
        let atom = &self.atoms[fact];
        meter.add(2 * LOOKUP);
        if is_new {
            meter.bytes += 64 + 24 * atom.len();
            for (place, symbol) in (0..).zip(atom) {
                self.index.entry([atom[0], place, *symbol]).or_default().push(fact as u32);
            }
        }
        fact as u32
    }

    /// A short list that has all the atoms which a pattern can match.
    pub fn candidates(&self, pattern: &Pattern, binding: &[u32]) -> &[u32] {
        let known = (0..).zip(&pattern.parts).map(|(place, part)| (place, part.value(binding)));
        let having = |(place, symbol)| {
            self.index.get(&[pattern.predicate(), place, symbol]).map_or(&[][..], Vec::as_slice)
        };
        let lists = known.filter(|(_, symbol)| *symbol != FREE).map(having);
        lists.min_by_key(|list| list.len()).unwrap_or_default()
    }
}

impl<F: Fn(u32) -> bool> View<'_, F> {
    /// Whether some conditions can all hold. The binding is left with the first way that they do.
    pub fn satisfies(
        &self,
        conditions: &[Pattern],
        binding: &mut [u32],
        meter: &mut Meter,
    ) -> Result<bool, Spent> {
        self.join(&mut Vec::from_iter(conditions), binding, meter, &mut |_, _| Ok(true))
    }

    /// Goes through the ways in which some conditions hold, until one is enough. The condition with the fewest
    /// matches goes first. A negation waits for the rest, and then says that nothing matches.
    pub fn join(
        &self,
        conditions: &mut [&Pattern],
        binding: &mut [u32],
        meter: &mut Meter,
        each: &mut Each,
    ) -> Result<bool, Spent> {
        meter.spend(2 * LOOKUP * conditions.len())?;
        let width = |own: &Pattern| match own.open(binding) {
            0 => 0,
            _ if own.binds() => 1 + self.facts.candidates(own, binding).len(),
            _ => usize::MAX,
        };
        let next = (0..conditions.len()).min_by_key(|place| width(conditions[*place]));
        let Some(next) = next else { return each(binding, meter) };
        conditions[..=next].rotate_right(1);
        let (first, rest) = conditions.split_first_mut().expect("one was chosen");
        let found = if first.binds() && first.open(binding) != 0 {
            self.matches(first, binding, meter, &mut |own, meter| self.join(rest, own, meter, each))
        } else if self.has(first, binding, meter)? == first.holds {
            self.join(rest, binding, meter, each)
        } else {
            Ok(false)
        };
        conditions[..=next].rotate_left(1);
        found
    }

    fn matches(
        &self,
        pattern: &Pattern,
        binding: &mut [u32],
        meter: &mut Meter,
        each: &mut Each,
    ) -> Result<bool, Spent> {
        let open = pattern.open(binding);
        for fact in self.facts.candidates(pattern, binding) {
            meter.spend(1)?;
            if (self.is_true)(*fact) {
                if pattern.unify(self.facts.atom(*fact), binding) && each(binding, meter)? {
                    return Ok(true);
                }
                pattern.reopen(open, binding);
            }
        }
        Ok(false)
    }

    /// Whether any atom matches. It binds nothing.
    fn has(&self, pattern: &Pattern, binding: &[u32], meter: &mut Meter) -> Result<bool, Spent> {
        match (&pattern.parts[..], pattern.open(binding)) {
            ([_, one, other], _) if pattern.predicate() == EQUALS => {
                Ok(one.value(binding) == other.value(binding))
            }
            (_, 0) => Ok(self.facts.find(&pattern.atom(binding)).is_some_and(&self.is_true)),
            _ => self.matches(pattern, &mut binding.to_vec(), meter, &mut |_, _| Ok(true)),
        }
    }
}
