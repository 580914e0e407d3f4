//! Unification of terms, for the searches that build a structure and do not only prove a goal.

use super::Term;

/// The values of some variables. A binding can be taken back, the latest first.
#[derive(Clone, Debug, Default)]
pub struct Bindings {
    values: Vec<Option<Term>>,
    trail: Vec<u32>,
}

/// How things stood, for [`Bindings::undo`].
#[derive(Clone, Copy)]
pub struct Mark(usize, usize);

impl Bindings {
    /// Makes so many new variables, and returns the number of the first.
    pub fn fresh(&mut self, count: u32) -> u32 {
        let first = self.values.len();
        self.values.resize(first + count as usize, None);
        first as u32
    }

    /// A copy of a term, over new variables.
    pub fn import(&mut self, term: &Term) -> Term {
        let term = term.compacted();
        term.shifted(self.fresh(term.variables()))
    }

    pub fn mark(&self) -> Mark {
        Mark(self.values.len(), self.trail.len())
    }

    pub fn undo(&mut self, Mark(variables, bound): Mark) {
        self.trail.drain(bound..).for_each(|var| self.values[var as usize] = None);
        self.values.truncate(variables);
    }

    fn value<'a>(&'a self, mut term: &'a Term) -> &'a Term {
        while let Term::Var(var) = term
            && let Some(value) = &self.values[*var as usize]
        {
            term = value;
        }
        term
    }

    /// A term with the value of each variable that has one.
    pub fn resolved(&self, term: &Term) -> Term {
        let term = self.value(term);
        match term.as_cons() {
            Some((items, Some(tail))) => {
                let items = items.iter().map(|item| self.resolved(item)).collect();
                Term::list_with_tail(items, self.resolved(tail))
            }
            _ => term.map(|child| self.resolved(child)),
        }
    }

    /// Makes two terms the same, or else leaves all as it was. No variable comes to hold itself.
    pub fn unify(&mut self, one: &Term, other: &Term) -> bool {
        let mark = self.mark();
        let is_done = self.join(one, other);
        if !is_done {
            self.undo(mark);
        }
        is_done
    }

    fn join(&mut self, one: &Term, other: &Term) -> bool {
        let (one, other) = (self.value(one).clone(), self.value(other).clone());
        match (&one, &other) {
            (Term::Var(a), Term::Var(b)) if a == b => true,
            (Term::Var(var), value) | (value, Term::Var(var)) => {
                let is_free = !self.occurs(*var, value);
                if is_free {
                    self.values[*var as usize] = Some(value.clone());
                    self.trail.push(*var);
                }
                is_free
            }
            _ if let Some((ours, theirs)) = one.as_cons().zip(other.as_cons()) => {
                let shared = ours.0.len().min(theirs.0.len());
                let [rest, other_rest] = [ours, theirs].map(|(items, tail)| {
                    let tail = tail.cloned().unwrap_or_else(|| Term::from_iter([]));
                    Term::list_with_tail(items[shared..].to_vec(), tail)
                });
                self.join_all(ours.0, theirs.0) && self.join(&rest, &other_rest)
            }
            (Term::Compound(a), Term::Compound(b)) => {
                a.name == b.name && a.args.len() == b.args.len() && self.join_all(&a.args, &b.args)
            }
            _ => one == other,
        }
    }

    fn join_all(&mut self, ours: &[Term], theirs: &[Term]) -> bool {
        ours.iter().zip(theirs).all(|(one, other)| self.join(one, other))
    }

    fn occurs(&self, var: u32, term: &Term) -> bool {
        match self.value(term) {
            Term::Var(own) => *own == var,
            other => other.children().iter().any(|child| self.occurs(var, child)),
        }
    }
}

impl Term {
    /// The least number that none of its variables has, or is above.
    pub(crate) fn variables(&self) -> u32 {
        let mut next = 0;
        self.each_var(&mut |var| next = next.max(var + 1));
        next
    }

    /// Whether the two can be made the same, were they to share no variable.
    pub(crate) fn matches(&self, other: &Term) -> bool {
        let mut bindings = Bindings::default();
        let [ours, theirs] = [self, other].map(|own| bindings.import(own));
        bindings.unify(&ours, &theirs)
    }

    pub(crate) fn shifted(&self, by: u32) -> Term {
        self.substituted(&|var| Term::Var(var + by))
    }

    /// The term with its variables numbered from 0 in order, so that variants are equal. As the solver
    /// gives them they can be far apart, and it takes a term in at a cost that grows with the highest.
    pub(crate) fn compacted(&self) -> Term {
        let mut variables = indexmap::IndexSet::<u32, foldhash::fast::RandomState>::default();
        self.each_var(&mut |var| variables.extend([var]));
        self.substituted(&|var| Term::Var(variables.get_index_of(&var).unwrap_or(0) as u32))
    }
}
