//! The vector kernels: lower bounds on distance, in saturating bytes.
//!
//! They are plain loops over fixed arrays, compiled once for each instruction set and chosen when
//! the program runs. Every rounding is downwards, so a row that could be a neighbour always passes.

use multiversion::multiversion;

/// The rows of a block, and the blocks of a tile. A tile's columns fit in the second-level cache.
pub const LANES: usize = 64;
pub const TILE_ROWS: usize = LANES * LANES;

/// The byte of a row that lacks the field.
pub const ABSENT: u8 = u8::MAX;

/// One byte for each row of a block, or for each block of a tile.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(align(64))]
pub struct Lanes(pub [u8; LANES]);

/// What each block of a tile holds in one column.
#[derive(Clone, Debug)]
pub struct Bounds {
    low: Lanes,
    high: Lanes,
    /// 0 where a row lacks the field, and else 255.
    full: Lanes,
}

impl Bounds {
    pub fn of(blocks: &[Lanes]) -> Bounds {
        let summary = |of: fn(&[u8; LANES]) -> u8| {
            Lanes(std::array::from_fn(|block| blocks.get(block).map_or(0, |bytes| of(&bytes.0))))
        };
        Bounds {
            low: summary(|bytes| bytes.iter().fold(ABSENT, |low, byte| low.min(*byte))),
            high: summary(|bytes| {
                bytes.iter().fold(0, |high, byte| high.max(byte.wrapping_add(1))).saturating_sub(1)
            }),
            full: summary(|bytes| {
                if bytes.iter().fold(0, |high, byte| high.max(*byte)) == ABSENT {
                    0
                } else {
                    u8::MAX
                }
            }),
        }
    }
}

/// What a row is charged for the byte that it has.
#[derive(Clone, Copy, Debug)]
pub enum Cost {
    /// Nothing for this byte, and `miss` for any other.
    Equal { byte: u8, miss: u8 },
    /// Nothing from `low` to `high`, and then `slope / 128` for each step away, up to `cap`. Steps
    /// are counted to `reach`, which keeps their product with the slope within 16 bits.
    Ramp { low: u8, high: u8, reach: u8, slope: u16, cap: u8 },
}

impl Cost {
    /// A ramp that rises by `rate` for each step.
    pub fn ramp(low: u8, high: u8, rate: f64, cap: u8) -> Cost {
        let slope = (rate * 128.0 * (1.0 - 1e-9)).min(255.0 * 128.0) as u16;
        let reach = (u16::from(cap) * 128).div_ceil(slope.max(1)).min(255) as u8;
        Cost::Ramp { low, high, reach, slope, cap }
    }

    /// The least charge for a byte from `from` to `to`.
    #[inline(always)]
    pub fn least(self, from: u8, to: u8) -> u8 {
        match self {
            Cost::Equal { byte, miss } => u8::from(byte < from || byte > to) * miss,
            Cost::Ramp { low, high, reach, slope, cap } => {
                let steps = (from.saturating_sub(high) | low.saturating_sub(to)).min(reach);
                ((u16::from(steps).wrapping_mul(slope) >> 7).min(255) as u8).min(cap)
            }
        }
    }
}

/// One column's part in a query.
#[derive(Clone, Copy, Debug)]
pub struct Charge<'a> {
    pub bytes: &'a [Lanes],
    /// For each tile. A column with none is never skipped by them.
    pub bounds: &'a [Bounds],
    pub present: Cost,
    pub absent: u8,
}

/// The totals of a tile's rows, and the blocks in which some row is still within the limit.
pub struct Totals {
    sums: [Lanes; LANES],
    live: [u8; LANES],
    count: usize,
}

impl Totals {
    pub fn new() -> Box<Totals> {
        Box::new(Totals { sums: [Lanes([0; LANES]); LANES], live: [0; LANES], count: 0 })
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Lists the tile's rows whose totals are within `limit`, each with its total.
    pub fn survivors(&self, limit: u8, found: &mut Vec<(u8, u16)>) {
        found.clear();
        for &block in &self.live[..self.count] {
            let sums = &self.sums[usize::from(block)];
            let mut rows = within(sums, limit);
            while rows != 0 {
                let lane = rows.trailing_zeros() as usize;
                found.push((sums.0[lane], (usize::from(block) * LANES + lane) as u16));
                rows &= rows - 1;
            }
        }
    }
}

/// A bit for each lane that is within the limit.
#[inline(always)]
fn within(sums: &Lanes, limit: u8) -> u64 {
    let flags = sums.0.map(|sum| u8::from(sum <= limit));
    let (words, _) = flags.as_chunks::<8>();
    // The multiplication gathers the low bit of each of a word's bytes in its top byte.
    words.iter().rev().fold(0, |bits, word| {
        bits << 8 | u64::from_le_bytes(*word).wrapping_mul(0x0102_0408_1020_4080) >> 56
    })
}

/// Totals the charges, on top of `base`, for the rows of the first `blocks` blocks of a tile. A block
/// is left as soon as none of its rows is within `limit`.
#[multiversion(targets(
    "x86_64+avx512f+avx512bw+avx512vl+bmi2",
    "x86_64+avx2+bmi1+bmi2",
    "x86_64+sse4.1"
))]
pub fn total(
    charges: &[Charge],
    tile: usize,
    blocks: usize,
    base: u8,
    limit: u8,
    totals: &mut Totals,
) {
    let mut least = Lanes([base; LANES]);
    for charge in charges {
        if let Some(bounds) = charge.bounds.get(tile) {
            // Matching outside the loops gives each kind of cost a loop without branches.
            match charge.present {
                cost @ Cost::Equal { .. } => add_bounds(&mut least, bounds, charge.absent, cost),
                cost @ Cost::Ramp { .. } => add_bounds(&mut least, bounds, charge.absent, cost),
            }
        }
    }
    totals.count = 0;
    let mut open = within(&least, limit) & (u64::MAX >> (LANES - blocks));
    while open != 0 {
        let block = open.trailing_zeros() as usize;
        (totals.live[totals.count], totals.sums[block]) = (block as u8, Lanes([base; LANES]));
        totals.count += 1;
        open &= open - 1;
    }
    for charge in charges {
        if totals.count == 0 {
            break;
        }
        let (bytes, absent) = (&charge.bytes[tile * LANES..], charge.absent);
        match charge.present {
            Cost::Equal { byte, miss } => {
                add_rows(totals, bytes, absent, limit, |own| if own == byte { 0 } else { miss })
            }
            cost @ Cost::Ramp { .. } => {
                add_rows(totals, bytes, absent, limit, |own| cost.least(own, own))
            }
        }
    }
}

#[inline(always)]
fn add_bounds(least: &mut Lanes, bounds: &Bounds, absent: u8, cost: Cost) {
    for lane in 0..LANES {
        let charge =
            cost.least(bounds.low.0[lane], bounds.high.0[lane]).min(absent | bounds.full.0[lane]);
        least.0[lane] = least.0[lane].saturating_add(charge);
    }
}

#[inline(always)]
fn add_rows(totals: &mut Totals, bytes: &[Lanes], absent: u8, limit: u8, cost: impl Fn(u8) -> u8) {
    let mut kept = 0;
    for index in 0..totals.count {
        let block = usize::from(totals.live[index % LANES]) % LANES;
        let (own, mut sums) = (bytes[block].0, totals.sums[block].0);
        let mut any = false;
        for (sum, own) in sums.iter_mut().zip(own) {
            let present = cost(own);
            *sum = sum.saturating_add(if own == ABSENT { absent } else { present });
            any |= *sum <= limit;
        }
        totals.sums[block].0 = sums;
        totals.live[kept % LANES] = block as u8;
        kept += usize::from(any);
    }
    totals.count = kept;
}
