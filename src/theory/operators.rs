//! The operator table, which the reader and the printer share.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::term::Text;

/// An operator's priority, and the highest that its operands may have.
#[derive(Clone, Copy, Debug)]
pub struct Operator {
    pub priority: u16,
    pub left: u16,
    pub right: u16,
}

#[derive(Clone, Debug, Default)]
pub struct Operators {
    pub prefix: HashMap<Text, Operator>,
    pub infix: HashMap<Text, Operator>,
}

pub static STANDARD: LazyLock<Operators> = LazyLock::new(|| {
    let mut table = Operators::default();
    for (priority, form, names) in [
        (1200, "xfx", ":- -->"),
        (1200, "fx", ":- ?-"),
        (1150, "fx", "dynamic discontiguous initialization multifile table"),
        (1100, "xfy", ";"),
        (1050, "xfy", "->"),
        (1000, "xfy", ","),
        (900, "fy", "\\+"),
        (700, "xfx", "= \\= == \\== @< @> @=< @>= =.. is =:= =\\= < > =< >="),
        (500, "yfx", "+ - /\\ \\/ xor"),
        (400, "yfx", "* / // mod rem div << >>"),
        (200, "xfx", "**"),
        (200, "xfy", "^ :"),
        (200, "fy", "- + \\"),
    ] {
        names.split(' ').for_each(|name| assert!(table.define(priority, form, name)));
    }
    table
});

impl Operators {
    /// Adds an operator, unless its form is not a prefix or infix one.
    pub fn define(&mut self, priority: u16, form: &str, name: &str) -> bool {
        let operand = |loose: bool| if loose { priority } else { priority - 1 };
        let operator = Operator {
            priority,
            left: operand(form.starts_with('y')),
            right: operand(form.ends_with('y')),
        };
        match form {
            "fx" | "fy" => self.prefix.insert(name.into(), operator),
            "xfx" | "xfy" | "yfx" => self.infix.insert(name.into(), operator),
            _ => return false,
        };
        true
    }

    pub fn contains(&self, name: &str) -> bool {
        self.prefix.contains_key(name) || self.infix.contains_key(name)
    }
}
