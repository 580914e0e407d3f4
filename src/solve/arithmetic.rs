//! Arithmetic on unboxed numbers. Overflow and undefined results are faults, never wrong values.

use std::cmp::Ordering;

use super::cell::{Cell, Tag};
use super::code::Reg;
use super::heap::Heap;
use super::{Fault, Result};
use crate::term::Term;
use Number::{Float, Int};

#[derive(Clone, Copy, Debug)]
pub enum Number {
    Int(i64),
    Float(f64),
}

pub type Unary = fn(Number) -> Result<Number>;
pub type Binary = fn(Number, Number) -> Result<Number>;

/// An expression whose functions were known when it was compiled.
#[derive(Debug)]
pub enum Expression {
    Number(Number),
    Reg(Reg),
    Unary(Unary, Box<Expression>),
    Binary(Binary, Box<[Expression; 2]>),
}

/// The orderings that pass: bits for less, equal and greater.
#[derive(Clone, Copy, Debug)]
pub struct Comparison(u8);

impl Comparison {
    pub fn named(name: &str) -> Option<Comparison> {
        ["<", "=:=", "=<", ">", "=\\=", ">="]
            .iter()
            .position(|other| *other == name)
            .map(|index| Comparison(index as u8 + 1))
    }

    #[inline(always)]
    pub fn holds(self, order: Ordering) -> bool {
        self.0 >> (order as i8 + 1) & 1 == 1
    }
}

impl Number {
    fn real(self) -> f64 {
        match self {
            Int(value) => value as f64,
            Float(value) => value,
        }
    }

    fn whole(self) -> Result<i64> {
        match self {
            Int(value) => Ok(value),
            Float(value) => {
                Err(Fault::Type { expected: "an integer", found: format!("{value:?}") }.into())
            }
        }
    }

    #[inline]
    pub fn order(self, other: Number) -> Ordering {
        match (self, other) {
            (Int(a), Int(b)) => a.cmp(&b),
            _ => self.real().partial_cmp(&other.real()).expect("numbers are finite"),
        }
    }

    /// A total order by exact value, in which a float comes before the integer equal to it.
    pub fn standard_order(self, other: Number) -> Ordering {
        match (self, other) {
            (Int(a), Int(b)) => a.cmp(&b),
            (Float(a), Float(b)) => a.total_cmp(&b),
            (Float(a), Int(b)) => {
                self.order(other).then((a as i128).cmp(&b.into())).then(Ordering::Less)
            }
            (Int(_), Float(_)) => other.standard_order(self).reverse(),
        }
    }
}

impl From<Number> for Term {
    fn from(number: Number) -> Term {
        match number {
            Int(value) => Term::Int(value),
            Float(value) => Term::Float(value),
        }
    }
}

#[cold]
fn fault(message: &'static str) -> Box<Fault> {
    Fault::Arithmetic(message).into()
}

#[inline]
fn int(value: Option<i64>) -> Result<Number> {
    value.map(Int).ok_or_else(|| fault("integer overflow: the result does not fit in 64 bits"))
}

fn float(value: f64) -> Result<Number> {
    match value {
        _ if value.is_finite() => Ok(Float(value)),
        _ if value.is_nan() => Err(fault("the result of this arithmetic is undefined")),
        _ => Err(fault("float overflow: the result is infinite")),
    }
}

#[inline]
fn either(
    a: Number,
    b: Number,
    whole: fn(i64, i64) -> Option<i64>,
    real: fn(f64, f64) -> f64,
) -> Result<Number> {
    if let (Int(a), Int(b)) = (a, b) { int(whole(a, b)) } else { float(real(a.real(), b.real())) }
}

#[inline]
fn divided(a: Number, b: Number, by: fn(i64, i64) -> Option<i64>) -> Result<Number> {
    match (a.whole()?, b.whole()?) {
        (_, 0) => Err(fault("division by zero")),
        (a, b) => int(by(a, b)),
    }
}

fn rounded(number: Number, round: fn(f64) -> f64) -> Result<Number> {
    if let Float(value) = number {
        int(i64::try_from(round(value) as i128).ok())
    } else {
        Ok(number)
    }
}

fn modulo(a: i64, b: i64) -> i64 {
    let remainder = a.wrapping_rem(b);
    if remainder != 0 && (remainder < 0) != (b < 0) { remainder + b } else { remainder }
}

fn shifted(value: i64, left: i64) -> Result<Number> {
    if left < 0 {
        Ok(Int(value >> left.unsigned_abs().min(63)))
    } else {
        int((i128::from(value) << left.min(64)).try_into().ok())
    }
}

fn power(a: Number, b: Number) -> Result<Number> {
    match (a, b) {
        (Int(base @ (-1 | 1)), Int(exponent)) => Ok(Int(if exponent % 2 == 0 { 1 } else { base })),
        (Int(base), Int(exponent @ 0..)) => int(base.checked_pow(exponent.min(64) as u32)),
        _ => float(a.real().powf(b.real())),
    }
}

pub fn add(a: Number, b: Number) -> Result<Number> {
    either(a, b, i64::checked_add, |a, b| a + b)
}

pub fn subtract(a: Number, b: Number) -> Result<Number> {
    either(a, b, i64::checked_sub, |a, b| a - b)
}

pub fn binary(name: &str) -> Option<Binary> {
    Some(match name {
        "+" => add,
        "-" => subtract,
        "*" => |a, b| either(a, b, i64::checked_mul, |a, b| a * b),
        "/" => |a, b| match (a, b) {
            _ if b.real() == 0.0 => Err(fault("division by zero")),
            (Int(a), Int(b)) if a.wrapping_rem(b) == 0 => int(a.checked_div(b)),
            _ => float(a.real() / b.real()),
        },
        "//" => |a, b| divided(a, b, i64::checked_div),
        "rem" => |a, b| divided(a, b, |a, b| Some(a.wrapping_rem(b))),
        "mod" => |a, b| divided(a, b, |a, b| Some(modulo(a, b))),
        "div" => {
            |a, b| divided(a, b, |a, b| Some(a.checked_div(b)? - i64::from(modulo(a, b) != a % b)))
        }
        "min" => |a, b| Ok(if b.standard_order(a).is_lt() { b } else { a }),
        "max" => |a, b| Ok(if b.order(a).then(a.standard_order(b)).is_gt() { b } else { a }),
        "**" => power,
        "^" => |a, b| match (a, b, power(a, b)?) {
            (Int(_), Int(_), Float(_)) => {
                Err(fault("a negative power of an integer is no integer; use `**`"))
            }
            (_, _, result) => Ok(result),
        },
        "gcd" => |a, b| {
            let (mut a, mut b) = (a.whole()?.unsigned_abs(), b.whole()?.unsigned_abs());
            while b != 0 {
                (a, b) = (b, a % b);
            }
            int(a.try_into().ok())
        },
        "<<" => |a, b| shifted(a.whole()?, b.whole()?),
        ">>" => |a, b| shifted(a.whole()?, b.whole()?.saturating_neg()),
        "/\\" => |a, b| Ok(Int(a.whole()? & b.whole()?)),
        "\\/" => |a, b| Ok(Int(a.whole()? | b.whole()?)),
        "xor" => |a, b| Ok(Int(a.whole()? ^ b.whole()?)),
        "atan2" | "atan" => |a, b| float(a.real().atan2(b.real())),
        "log" => |base, x| float(x.real().ln() / base.real().ln()),
        _ => return None,
    })
}

pub fn unary(name: &str) -> Option<Unary> {
    Some(match name {
        "+" => Ok,
        "-" => |a| either(a, a, |a, _| a.checked_neg(), |a, _| -a),
        "abs" => |a| either(a, a, |a, _| a.checked_abs(), |a, _| a.abs()),
        "sign" => {
            |a| either(a, a, |a, _| Some(a.signum()), |a, _| if a == 0.0 { a } else { a.signum() })
        }
        "\\" => |a| Ok(Int(!a.whole()?)),
        "float" => |a| float(a.real()),
        "integer" | "round" => |a| rounded(a, f64::round),
        "truncate" => |a| rounded(a, f64::trunc),
        "floor" => |a| rounded(a, f64::floor),
        "ceiling" => |a| rounded(a, f64::ceil),
        "float_integer_part" => |a| float(a.real().trunc()),
        "float_fractional_part" => |a| float(a.real().fract()),
        "sqrt" => |a| float(a.real().sqrt()),
        "exp" => |a| float(a.real().exp()),
        "log" => |a| float(a.real().ln()),
        "log2" => |a| float(a.real().log2()),
        "log10" => |a| float(a.real().log10()),
        "sin" => |a| float(a.real().sin()),
        "cos" => |a| float(a.real().cos()),
        "tan" => |a| float(a.real().tan()),
        "asin" => |a| float(a.real().asin()),
        "acos" => |a| float(a.real().acos()),
        "atan" => |a| float(a.real().atan()),
        _ => return None,
    })
}

impl Heap {
    #[inline(always)]
    pub fn number(&mut self, number: Number) -> Cell {
        let (tag, bits) = match number {
            Int(value) if let Some(cell) = Cell::small(value) => return cell,
            Int(value) => (Tag::Big, value as u64),
            Float(value) => (Tag::Float, value.to_bits()),
        };
        let cell = self.next(tag);
        self.cells.push(Cell(bits));
        cell
    }

    pub fn as_number(&self, cell: Cell) -> Option<Number> {
        match cell.tag() {
            Tag::Int => Some(Int(cell.int())),
            Tag::Big => Some(Int(self.cells[cell.index()].0 as i64)),
            Tag::Float => Some(Float(f64::from_bits(self.cells[cell.index()].0))),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn compute(&mut self, expression: &Expression, registers: &[Cell; 256]) -> Result<Number> {
        match expression {
            Expression::Number(number) => Ok(*number),
            Expression::Reg(reg) => self.evaluate(registers[usize::from(*reg)]),
            _ => self.compute_function(expression, registers),
        }
    }

    fn compute_function(
        &mut self,
        expression: &Expression,
        registers: &[Cell; 256],
    ) -> Result<Number> {
        match expression {
            Expression::Unary(function, a) => function(self.compute(a, registers)?),
            Expression::Binary(function, args) => {
                function(self.compute(&args[0], registers)?, self.compute(&args[1], registers)?)
            }
            leaf => self.compute(leaf, registers),
        }
    }

    /// The value of a term on the heap.
    #[inline(always)]
    pub fn evaluate(&mut self, cell: Cell) -> Result<Number> {
        let cell = self.deref(cell);
        if cell.is(Tag::Int) {
            Ok(Int(cell.int()))
        } else {
            self.evaluate_within(cell, self.budget.nesting)
        }
    }

    fn evaluate_within(&mut self, cell: Cell, nesting: usize) -> Result<Number> {
        let cell = self.deref(cell);
        if let Some(number) = self.as_number(cell) {
            return Ok(number);
        }
        let nesting = nesting.checked_sub(1).ok_or(Fault::Nesting(self.budget.nesting))?;
        self.spend(1)?;
        let args = self.args(cell);
        let arg = |heap: &mut Heap, index: usize| {
            heap.evaluate_within(heap.cells[args.start + index], nesting)
        };
        match (cell.tag(), args.len()) {
            (Tag::Struct, 1) if let Some(function) = unary(self.name(cell)) => {
                function(arg(self, 0)?)
            }
            (Tag::Struct, 2) if let Some(function) = binary(self.name(cell)) => {
                function(arg(self, 0)?, arg(self, 1)?)
            }
            (Tag::Struct, _) => Err(self.mismatch("an arithmetic function", cell)),
            (Tag::Atom, _) if self.text(cell) == "pi" => Ok(Float(std::f64::consts::PI)),
            (Tag::Atom, _) if self.text(cell) == "e" => Ok(Float(std::f64::consts::E)),
            (Tag::Atom, _) => {
                Err(self.mismatch("a number (dates and texts compare with `@<`)", cell))
            }
            _ => Err(self.mismatch("a number", cell)),
        }
    }
}
