//! What a search has cost. Work is counted and never timed, so that a search repeats itself exactly.

/// A search went past a limit, which says nothing of whether there is a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spent {
    Work,
    Memory,
}

/// How much a search may take. A unit of work is about one look at a condition.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub work: u64,
    pub bytes: usize,
}

#[derive(Clone, Debug)]
pub struct Meter {
    pub allowed: Allowance,
    pub work: u64,
    pub bytes: usize,
    /// States whose successors were sought.
    pub expanded: u64,
    /// Alternatives that were taken up.
    pub nodes: u64,
}

impl Meter {
    pub fn new(allowed: Allowance) -> Meter {
        Meter { allowed, work: 0, bytes: 0, expanded: 0, nodes: 0 }
    }

    /// Counts work that has to be finished whatever it costs.
    pub fn add(&mut self, work: usize) {
        self.work += work as u64;
    }

    pub fn spend(&mut self, work: usize) -> Result<(), Spent> {
        self.add(work);
        if self.work > self.allowed.work {
            Err(Spent::Work)
        } else if self.bytes > self.allowed.bytes {
            Err(Spent::Memory)
        } else {
            Ok(())
        }
    }
}
