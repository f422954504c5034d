//! The numbers of a manifest: expressions as in C, over sizes, parameters and a device's limits.

use std::cmp::Ordering;
use std::fmt;
use std::iter::Peekable;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use serde::Deserialize;

/// This also bounds how deep an expression can nest.
const LONGEST: usize = 500;
/// The operators, from the loosest binding to the tightest.
const LEVELS: [&[&str]; 7] =
    [&["||"], &["&&"], &["==", "!="], &["<=", ">=", "<", ">"], &["<<", ">>"], &["+", "-"], &["*", "/", "%"]];
/// Each takes two numbers.
const FUNCTIONS: [&str; 4] = ["min", "max", "ceil_div", "round_up"];

/// What an expression comes to.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Whole(i128),
    Real(f64),
    /// Such as `float4`. It can only be compared.
    Word(String),
}

impl Literal {
    pub fn real(&self) -> Result<f64> {
        match self {
            Self::Whole(whole) => Ok(*whole as f64),
            Self::Real(real) => Ok(*real),
            Self::Word(word) => bail!("'{word}' is no number"),
        }
    }

    pub fn is_true(&self) -> Result<bool> {
        Ok(self.real()? != 0.0)
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Whole(whole) => whole.fmt(out),
            Self::Real(real) => write!(out, "{real:?}"),
            Self::Word(word) => word.fmt(out),
        }
    }
}

/// A number, or an expression in quotes.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum Expression {
    Constant(Literal),
    Name(String),
    /// An operator or a function, with its two operands.
    Apply(String, Box<[Expression; 2]>),
}

impl TryFrom<toml::Value> for Expression {
    type Error = Error;

    fn try_from(value: toml::Value) -> Result<Self> {
        match value {
            toml::Value::Integer(whole) => Ok(Self::Constant(Literal::Whole(whole.into()))),
            toml::Value::Float(real) => Ok(Self::Constant(Literal::Real(real))),
            toml::Value::String(text) => Self::parse(&text),
            other => bail!("expected a number or an expression in quotes, not this {}", other.type_str()),
        }
    }
}

impl Expression {
    pub fn parse(text: &str) -> Result<Self> {
        ensure!(text.len() <= LONGEST, "an expression may have {LONGEST} characters");
        let mut parser = Parser(tokens(text).into_iter().peekable());
        let parsed = parser.level(0).and_then(|expression| match parser.0.next() {
            Some(rest) => bail!("`{rest}` is out of place"),
            None => Ok(expression),
        });
        parsed.map_err(|cause| anyhow!("cannot read \"{text}\": {cause}"))
    }

    pub fn names(&self) -> Vec<&str> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Name(name) => vec![name],
            Self::Apply(.., operands) => operands.iter().flat_map(Self::names).collect(),
        }
    }

    /// The parts that `&&` joins, all of which must hold.
    pub fn conjuncts(&self) -> Vec<&Self> {
        match self {
            Self::Apply(operator, parts) if operator == "&&" => {
                parts.iter().flat_map(Self::conjuncts).collect()
            }
            _ => vec![self],
        }
    }

    pub fn evaluate(&self, look_up: &impl Fn(&str) -> Option<Literal>) -> Result<Literal> {
        match self {
            Self::Constant(value) => Ok(value.clone()),
            Self::Name(name) => look_up(name).with_context(|| format!("the device does not report {name}")),
            Self::Apply(operator, operands) => {
                let left = operands[0].evaluate(look_up)?;
                match operator.as_str() {
                    "&&" if !left.is_true()? => Ok(Literal::Whole(0)),
                    "||" if left.is_true()? => Ok(Literal::Whole(1)),
                    _ => apply(operator, left, operands[1].evaluate(look_up)?),
                }
            }
        }
    }

    fn of(operator: &str, operands: [Self; 2]) -> Self {
        Self::Apply(operator.into(), Box::new(operands))
    }
}

fn apply(operator: &str, left: Literal, right: Literal) -> Result<Literal> {
    let order = match (&left, &right) {
        (Literal::Whole(a), Literal::Whole(b)) => Some(a.cmp(b)),
        (Literal::Word(a), Literal::Word(b)) => Some(a.cmp(b)),
        _ => left.real()?.partial_cmp(&right.real()?),
    };
    let holds = |test: fn(Ordering) -> bool| Some(Literal::Whole(order.is_some_and(test).into()));
    let is_less = order.is_some_and(Ordering::is_lt);
    let result = match (operator, &left, &right) {
        ("==", ..) => holds(Ordering::is_eq),
        ("!=", ..) => holds(Ordering::is_ne),
        ("<", ..) => holds(Ordering::is_lt),
        ("<=", ..) => holds(Ordering::is_le),
        (">", ..) => holds(Ordering::is_gt),
        (">=", ..) => holds(Ordering::is_ge),
        ("&&" | "||", ..) => Some(Literal::Whole(right.is_true()?.into())),
        ("min" | "max", ..) => Some(if is_less == (operator == "min") { &left } else { &right }.clone()),
        (_, Literal::Whole(a), Literal::Whole(b)) => of_wholes(operator, *a, *b).map(Literal::Whole),
        _ => of_reals(operator, left.real()?, right.real()?).map(Literal::Real),
    };
    result.with_context(|| format!("`{operator}` has no result for {left} and {right}"))
}

fn of_wholes(operator: &str, a: i128, b: i128) -> Option<i128> {
    let power = || 2i128.checked_pow(b.try_into().ok()?);
    let ceil_div = || a.checked_add(b.checked_sub(1)?)?.checked_div(b);
    match operator {
        "+" => a.checked_add(b),
        "-" => a.checked_sub(b),
        "*" => a.checked_mul(b),
        "/" => a.checked_div(b),
        "%" => a.checked_rem(b),
        "<<" => a.checked_mul(power()?),
        ">>" => Some(a.div_euclid(power()?)),
        "ceil_div" => ceil_div(),
        _ => ceil_div()?.checked_mul(b),
    }
}

fn of_reals(operator: &str, a: f64, b: f64) -> Option<f64> {
    let result = match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "/" => a / b,
        _ => return None,
    };
    result.is_finite().then_some(result)
}

fn tokens(text: &str) -> Vec<&str> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim());
    while let Some(first) = rest.chars().next() {
        let is_exponent_sign =
            |at: usize, c| first.is_ascii_digit() && "+-".contains(c) && rest[..at].ends_with(['e', 'E']);
        let in_word = |&(at, c): &(usize, char)| {
            c.is_ascii_alphanumeric() || "_.".contains(c) || is_exponent_sign(at, c)
        };
        let length = match rest.char_indices().take_while(in_word).count() {
            0 if first == '\'' => rest[1..].find('\'').map_or(1, |end| end + 2),
            0 if LEVELS.concat().iter().any(|operator| rest.get(..2) == Some(operator)) => 2,
            0 => first.len_utf8(),
            word => word,
        };
        tokens.push(&rest[..length]);
        rest = rest[length..].trim_start();
    }
    tokens
}

struct Parser<'a>(Peekable<std::vec::IntoIter<&'a str>>);

impl Parser<'_> {
    fn level(&mut self, level: usize) -> Result<Expression> {
        let Some(operators) = LEVELS.get(level) else { return self.operand() };
        let mut left = self.level(level + 1)?;
        while let Some(operator) = self.0.next_if(|token| operators.contains(token)) {
            left = Expression::of(operator, [left, self.level(level + 1)?]);
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expression> {
        const ZERO: Expression = Expression::Constant(Literal::Whole(0));
        let token = self.0.next().context("it ends too early")?;
        Ok(match token {
            "(" => self.up_to(")")?,
            "-" => Expression::of("-", [ZERO, self.operand()?]),
            "!" => Expression::of("==", [ZERO, self.operand()?]),
            _ if self.0.next_if_eq(&"(").is_some() => {
                ensure!(
                    FUNCTIONS.contains(&token),
                    "`{token}` is not one of the functions {}",
                    FUNCTIONS.join(", ")
                );
                Expression::of(token, [self.up_to(",")?, self.up_to(")")?])
            }
            _ if is_name(token) => Expression::Name(token.into()),
            _ => Expression::Constant(constant(token).with_context(|| format!("`{token}` is out of place"))?),
        })
    }

    fn up_to(&mut self, end: &str) -> Result<Expression> {
        let expression = self.level(0)?;
        self.0.next_if_eq(&end).map(|_| expression).with_context(|| format!("a `{end}` is missing"))
    }
}

fn constant(token: &str) -> Option<Literal> {
    let word = || Some(Literal::Word(token.strip_circumfix('\'', '\'')?.into()));
    token.parse().map(Literal::Whole).or(token.parse().map(Literal::Real)).ok().or_else(word)
}

/// Whether it could be the name of a macro.
pub fn is_name(text: &str) -> bool {
    let is_part = |c: char| c.is_ascii_alphanumeric() || c == '_';
    text.chars().all(is_part) && text.starts_with(|first: char| !first.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn value(text: &str) -> Result<String> {
        let look_up =
            |name: &str| Some(if name == "N" { Literal::Whole(100) } else { Literal::Word("int".into()) });
        Ok(Expression::parse(text)?.evaluate(&look_up)?.to_string())
    }

    #[test]
    fn expressions_mean_what_they_do_in_c() {
        let cases = [
            ("2 * N * N - N / 3 % 7", "19995"),
            ("(N + 63) / 64 * 64 == round_up(N, 64)", "1"),
            ("1 << 2 + 1", "8"),
            ("N / 8.0 + 5e-1", "13.0"),
            ("-N - -1", "-99"),
            ("!(N < 5) && min(N, 3) <= max(2, ceil_div(N, 40))", "1"),
            ("N == 100 || 1 / 0", "1"),
            ("T != 'int'", "0"),
        ];
        for (text, right) in cases {
            assert_eq!(value(text).unwrap(), right, "{text}");
        }
    }

    #[test]
    fn slips_name_their_cause() {
        let cases = [
            ("N / 0", "no result"),
            ("1 << 200", "no result"),
            ("N ** 2", "`*` is out of place"),
            ("(N", "`)` is missing"),
            ("N N", "out of place"),
            ("sqrt(N)", "not one of the functions"),
            ("T + 1", "'int' is no number"),
            ("", "ends too early"),
        ];
        for (text, cause) in cases {
            assert!(value(text).unwrap_err().to_string().contains(cause), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_has_a_value_or_a_cause(text in "[-N0-9e.+*/%<>=!&|(),' é]{0,12}") {
            prop_assert!(!value(&text).unwrap_or_else(|cause| cause.to_string()).is_empty());
        }
    }
}
