//! The library that every theory can call, and which of its names a theory may take over.

use std::sync::{Arc, LazyLock};

use super::arithmetic::Comparison;
use super::code::MAX_ARITY;
use super::{Fault, Result};
use crate::term::MAX_NESTING;
use crate::theory::{Clause, Predicate, Theory};

pub fn clauses() -> &'static [Arc<Clause>] {
    static LIBRARY: LazyLock<Theory> = LazyLock::new(|| {
        Theory::read("library.mma", include_str!("library.mma"), MAX_NESTING)
            .expect("the library reads")
    });
    LIBRARY.clauses()
}

/// Refuses a definition of something that the compiler or the expansion of fields relies on.
pub fn check_definable(predicate: &Predicate) -> Result<()> {
    let fixed = match (predicate.name.as_str(), predicate.arity) {
        ("true" | "fail" | "false" | "!", 0) | ("\\+", 1) | ("call", 1..=8) | ("findall", 3) => {
            true
        }
        ("," | ";" | "->" | "=" | "\\=" | "==" | "\\==" | "is" | "forall" | "at_least", 2) => true,
        (name, arity) => name.starts_with('$') || (arity == 2 && Comparison::named(name).is_some()),
    };
    if fixed {
        return Err(Fault::Invalid(format!(
            "{predicate} is part of the language, and cannot be defined"
        ))
        .into());
    }
    if predicate.arity > MAX_ARITY {
        return Err(Fault::Invalid(format!(
            "{predicate} has more than the limit of {MAX_ARITY} arguments"
        ))
        .into());
    }
    Ok(())
}
