//! A long kernel of the kind that code generators emit, and what it computes.

use std::fmt::{self, Display};

use itertools::Itertools;

use super::random::random_word;
use crate::plan::Source;

const STATEMENTS: usize = 500;
/// A statement uses values from up to this many lines before it, so about half as many are live.
const REACH: usize = 64;
const TABLE_WORDS: u32 = 256;

/// The definition of one variable. Each uses the one before it, so none can be left out.
struct Statement {
    /// The number of the variable that it defines.
    variable: usize,
    /// The number of an earlier one that it also uses.
    earlier: usize,
    operator: Operator,
    constant: u32,
}

#[derive(Clone, Copy)]
enum Operator {
    Multiply,
    Shift,
    Select,
    Load,
}

impl Statement {
    fn new(variable: usize) -> Self {
        use Operator::*;
        const OPERATORS: [Operator; 8] = [Multiply, Multiply, Multiply, Shift, Shift, Shift, Select, Load];
        let [operator, back, constant] = [0, 1, 2].map(|part| random_word(3 * variable as u64 + part));
        let earlier = variable.saturating_sub(2 + back as usize % REACH);
        Self {
            variable,
            earlier,
            operator: OPERATORS[operator as usize % OPERATORS.len()],
            constant: constant | 1,
        }
    }

    fn value(&self, values: &[u32]) -> u32 {
        let (last, earlier, constant) = (values[self.variable - 1], values[self.earlier], self.constant);
        match self.operator {
            Operator::Multiply => last.wrapping_mul(constant).wrapping_add(earlier),
            Operator::Shift => last ^ earlier >> (constant % 16),
            Operator::Select if earlier < constant => last.wrapping_add(earlier),
            Operator::Select => last ^ constant,
            Operator::Load => last.wrapping_add(random_word((earlier % TABLE_WORDS).into())),
        }
    }
}

impl Display for Statement {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (last, earlier, constant) = (self.variable - 1, self.earlier, self.constant);
        write!(out, "    const uint v{} = ", self.variable)?;
        match self.operator {
            Operator::Multiply => write!(out, "v{last} * {constant}u + v{earlier};"),
            Operator::Shift => write!(out, "v{last} ^ (v{earlier} >> {});", constant % 16),
            Operator::Select => {
                write!(out, "v{earlier} < {constant}u ? v{last} + v{earlier} : v{last} ^ {constant}u;")
            }
            Operator::Load => write!(out, "v{last} + table[v{earlier} % {TABLE_WORDS}];"),
        }
    }
}

fn statements() -> impl Iterator<Item = Statement> {
    (1..=STATEMENTS).map(Statement::new)
}

pub fn source() -> Source {
    let body = format!("{}\n    out[get_global_id(0)] = v{STATEMENTS};", statements().join("\n"));
    Source::default().append(&include_str!("../../kernels/generated.cl").replace("STATEMENTS", &body))
}

pub fn table() -> Vec<u32> {
    (0..TABLE_WORDS.into()).map(random_word).collect()
}

/// What a work-item writes.
pub fn answer(item: u32) -> u32 {
    let mut values = vec![item];
    statements().for_each(|statement| values.push(statement.value(&values)));
    values[STATEMENTS]
}
