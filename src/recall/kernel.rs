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

/// The byte of a whole difference, in a column of differences.
pub const WHOLE: u8 = ABSENT - 1;

/// A difference as a byte, rounded down by more than floats may have added to it.
#[inline(always)]
pub fn byte_below(difference: f32) -> u8 {
    let steps = (difference * f32::from(WHOLE) - 0.51).clamp(0.0, WHOLE.into());
    // The sum has the nearest whole number in its low bits. Unlike a cast, this vectorises.
    (steps + 8_388_608.0).to_bits() as u8
}

/// One byte for each row of a block, or for each block of a tile.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(align(64))]
pub struct Lanes(pub [u8; LANES]);

impl Lanes {
    #[inline(always)]
    fn zip(&self, other: &Lanes, combine: impl Fn(u8, u8) -> u8) -> Lanes {
        let mut result = *self;
        for (own, other) in result.0.iter_mut().zip(&other.0) {
            *own = combine(*own, *other);
        }
        result
    }
}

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

    /// In each lane, the least charge for a byte from `from` to `to`.
    ///
    /// Each step is a loop of its own. Fused, they are too much for the compiler to vectorise whole.
    #[inline(always)]
    pub fn least(self, from: &Lanes, to: &Lanes) -> Lanes {
        match self {
            Cost::Equal { byte, miss } => {
                from.zip(to, |from, to| if from.max(byte) == to.min(byte) { 0 } else { miss })
            }
            Cost::Ramp { low, high, reach, slope, cap } => {
                let steps = from.zip(to, |from, to| {
                    (from.saturating_sub(high) | low.saturating_sub(to)).min(reach)
                });
                let mut wide = [0_u16; LANES];
                for (wide, steps) in wide.iter_mut().zip(&steps.0) {
                    *wide = (u16::from(*steps).wrapping_mul(slope) >> 7).min(cap.into());
                }
                let mut narrow = steps;
                for (narrow, wide) in narrow.0.iter_mut().zip(&wide) {
                    *narrow = *wide as u8;
                }
                narrow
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
    let least = bound(charges, tile, base);
    totals.count = 0;
    let mut open = within(&least, limit) & (u64::MAX >> (LANES - blocks));
    while open != 0 {
        let block = open.trailing_zeros() as usize;
        (totals.live[totals.count], totals.sums[block]) = (block as u8, Lanes([base; LANES]));
        totals.count += 1;
        open &= open - 1;
    }
    let mut rest = charges;
    while totals.count > 0 {
        // Matching outside the loops gives each kind of cost a loop without branches. Categories go
        // three at a time, since one seldom rules out a whole block.
        let taken = match rest {
            [] => break,
            [a, b, c, ..]
                if let [Some(a), Some(b), Some(c)] =
                    [a, b, c].map(|charge| Equality::of(charge, tile)) =>
            {
                add_rows(
                    totals,
                    limit,
                    #[inline(always)]
                    |block| {
                        a.charges(block)
                            .zip(&b.charges(block), u8::saturating_add)
                            .zip(&c.charges(block), u8::saturating_add)
                    },
                );
                3
            }
            [charge, ..] => {
                if let Some(equality) = Equality::of(charge, tile) {
                    add_rows(
                        totals,
                        limit,
                        #[inline(always)]
                        |block| equality.charges(block),
                    );
                } else if let Cost::Ramp { low, high, reach, slope, cap } = charge.present {
                    let (bytes, absent, ramp) = (
                        &charge.bytes[tile * LANES..],
                        charge.absent,
                        Cost::Ramp { low, high, reach, slope, cap },
                    );
                    add_rows(
                        totals,
                        limit,
                        #[inline(always)]
                        |block| {
                            or_absent(
                                ramp.least(&bytes[block], &bytes[block]),
                                &bytes[block],
                                absent,
                            )
                        },
                    );
                }
                1
            }
        };
        rest = &rest[taken..];
    }
}

/// For each block of a tile, a total that none of its rows is below.
#[inline(always)]
pub fn bound(charges: &[Charge], tile: usize, base: u8) -> Lanes {
    let mut least = Lanes([base; LANES]);
    for charge in charges {
        if let Some(bounds) = charge.bounds.get(tile) {
            let charges = charge
                .present
                .least(&bounds.low, &bounds.high)
                .zip(&bounds.full, |present, full| present.min(charge.absent | full));
            least = least.zip(&charges, u8::saturating_add);
        }
    }
    least
}

/// A charge of [`Cost::Equal`], within one tile.
#[derive(Clone, Copy)]
struct Equality<'a> {
    bytes: &'a [Lanes],
    byte: u8,
    miss: u8,
    absent: u8,
}

impl<'a> Equality<'a> {
    #[inline(always)]
    fn of(charge: &Charge<'a>, tile: usize) -> Option<Self> {
        let Cost::Equal { byte, miss } = charge.present else { return None };
        Some(Equality { bytes: &charge.bytes[tile * LANES..], byte, miss, absent: charge.absent })
    }

    #[inline(always)]
    fn charges(self, block: usize) -> Lanes {
        let own = &self.bytes[block];
        or_absent(
            own.zip(own, |own, _| if own == self.byte { 0 } else { self.miss }),
            own,
            self.absent,
        )
    }
}

#[inline(always)]
fn or_absent(charges: Lanes, bytes: &Lanes, absent: u8) -> Lanes {
    charges.zip(bytes, |present, own| if own == ABSENT { absent } else { present })
}

#[inline(always)]
fn add_rows(totals: &mut Totals, limit: u8, charges: impl Fn(usize) -> Lanes) {
    let mut kept = 0;
    for index in 0..totals.count {
        let block = usize::from(totals.live[index % LANES]) % LANES;
        let sums = totals.sums[block].zip(&charges(block), u8::saturating_add);
        totals.sums[block] = sums;
        totals.live[kept % LANES] = block as u8;
        kept += usize::from(sums.0.iter().fold(false, |any, sum| any | (*sum <= limit)));
    }
    totals.count = kept;
}
