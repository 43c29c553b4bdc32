//! AMD's language for derived metrics, in its present and its legacy form.

use std::str::FromStr;

use rocprof_core::Error;
use rocprof_core::model::Operator;

/// Several times AMD's longest expression. With [`MAX_NESTING`], it bounds every recursion.
const MAX_OPERANDS: usize = 256;
const MAX_NESTING: usize = 32;

/// A parsed expression, such as `100 * reduce(TCC_HIT, sum) / TCC_REQ_sum`.
#[derive(Clone, Debug, PartialEq)]
pub struct Expression(pub(super) Term);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Term {
    Number(f64),
    Name(String),
    /// `NAME[3]`.
    Instance(String, usize),
    Binary(Operator, Box<Term>, Box<Term>),
    /// Over the dimensions named, or else over all.
    Reduce(Reduction, Box<Term>, Vec<String>),
    /// The legacy `sum(NAME, 16)`.
    ReduceFirst(Reduction, String, usize),
    Select(Box<Term>, Vec<(String, Vec<usize>)>),
    /// `accumulate(NAME, HIGH_RES)`, which only the hardware can evaluate.
    Accumulate(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reduction {
    Sum,
    Average,
    Min,
    Max,
}

impl Reduction {
    const ALL: [Self; 4] = [Self::Sum, Self::Average, Self::Min, Self::Max];

    fn named(name: &str) -> Option<Self> {
        let mut all = Self::ALL.into_iter();
        all.find(|it| it.name().eq_ignore_ascii_case(name))
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Average => "avr",
            Self::Min => "min",
            Self::Max => "max",
        }
    }
}

impl Expression {
    /// Whether it accumulates a counter in hardware, which cannot be done after recording.
    pub fn accumulates(&self) -> bool {
        self.0.has(&|term| matches!(term, Term::Accumulate(_)))
    }
}

impl Term {
    /// Whether it, or any term inside it, passes `test`.
    pub(super) fn has(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        match self {
            Self::Binary(_, left, right) => left.has(test) || right.has(test),
            Self::Reduce(_, inner, _) | Self::Select(inner, _) => inner.has(test),
            leaf => test(leaf),
        }
    }
}

impl FromStr for Expression {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut parser = Parser {
            rest: text,
            operands: 0,
            nesting: 0,
        };
        let parsed = parser.sum().and_then(|term| match parser.peek() {
            None => Ok(Self(term)),
            Some(_) => Err("an operator".into()),
        });
        parsed.map_err(|expected| {
            let column = text[..text.len() - parser.rest.len()].chars().count() + 1;
            let text = rocprof_core::text::OneLine::cut(text, 200);
            Error::invalid(format!(
                "expected {expected} at column {column} of `{text}`"
            ))
        })
    }
}

/// The error is what was expected instead.
type Parsed<T> = Result<T, String>;

struct Parser<'a> {
    rest: &'a str,
    operands: usize,
    nesting: usize,
}

impl<'a> Parser<'a> {
    fn sum(&mut self) -> Parsed<Term> {
        let operators = [('+', Operator::Add), ('-', Operator::Subtract)];
        self.chain(operators, Self::product)
    }

    fn product(&mut self) -> Parsed<Term> {
        let operators = [('*', Operator::Multiply), ('/', Operator::Divide)];
        self.chain(operators, Self::operand)
    }

    fn chain(
        &mut self,
        operators: [(char, Operator); 2],
        operand: fn(&mut Self) -> Parsed<Term>,
    ) -> Parsed<Term> {
        let mut term = operand(self)?;
        while let Some((_, operator)) = operators.into_iter().find(|&(sign, _)| self.take(sign)) {
            term = Term::Binary(operator, term.into(), operand(self)?.into());
        }
        Ok(term)
    }

    fn operand(&mut self) -> Parsed<Term> {
        (self.operands, self.nesting) = (self.operands + 1, self.nesting + 1);
        if self.operands > MAX_OPERANDS || self.nesting > MAX_NESTING {
            return Err(format!(
                "at most {MAX_OPERANDS} operands, nested at most {MAX_NESTING} deep,"
            ));
        }
        let term = if self.take('(') {
            self.closed(')', Self::sum)?
        } else if self.take('-') {
            let zero = Term::Number(0.0).into();
            Term::Binary(Operator::Subtract, zero, self.operand()?.into())
        } else if matches!(self.peek(), Some('0'..='9' | '.')) {
            self.number()?
        } else {
            let name = self.name().or(Err("a name, a number or `(`"))?;
            if self.take('(') {
                self.closed(')', |it| it.call(&name))?
            } else if self.take('[') {
                Term::Instance(name, self.closed(']', Self::index)?)
            } else {
                Term::Name(name)
            }
        };
        self.nesting -= 1;
        Ok(term)
    }

    fn call(&mut self, function: &str) -> Parsed<Term> {
        if let Some(reduction) = Reduction::named(function) {
            let name = self.name()?;
            self.expect(',')?;
            return Ok(Term::ReduceFirst(reduction, name, self.index()?));
        }
        match &*function.to_ascii_lowercase() {
            "reduce" => {
                let inner = self.sum()?;
                self.expect(',')?;
                let reduction = self.name().ok().and_then(|it| Reduction::named(&it));
                let reduction = reduction.ok_or("sum, avr, min or max")?;
                let dimensions = match self.take(',') {
                    true => self.list(Self::dimension)?,
                    false => Vec::new(),
                };
                Ok(Term::Reduce(reduction, inner.into(), dimensions))
            }
            "select" => {
                let inner = self.sum()?;
                self.expect(',')?;
                let choices = self.list(|it| {
                    let dimension = it.dimension()?;
                    it.expect('=')?;
                    Ok((dimension, it.list(Self::index)?))
                })?;
                Ok(Term::Select(inner.into(), choices))
            }
            "accumulate" => {
                let name = self.name()?;
                self.expect(',')?;
                self.name().map(|_resolution| Term::Accumulate(name))
            }
            _ => Err("reduce, select, accumulate, sum, avr, min or max before `(`".into()),
        }
    }

    /// `[a, b]`.
    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect('[')?;
        let mut items = vec![item(self)?];
        while self.take(',') {
            items.push(item(self)?);
        }
        self.expect(']').map(|()| items)
    }

    fn closed<T>(&mut self, end: char, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let inner = inner(self)?;
        self.expect(end).map(|()| inner)
    }

    fn dimension(&mut self) -> Parsed<String> {
        let name = self.name()?.to_ascii_uppercase();
        Ok(name.strip_prefix("DIMENSION_").unwrap_or(&name).to_owned())
    }

    /// NVIDIA's names have dots in them.
    fn name(&mut self) -> Parsed<String> {
        match self.peek() {
            Some('a'..='z' | 'A'..='Z' | '_') => Ok(self.word(is_in_name).to_owned()),
            _ => Err("a name".into()),
        }
    }

    fn index(&mut self) -> Parsed<usize> {
        let digits = self.word(|it| it.is_ascii_digit());
        digits.parse().or(Err("a whole number".into()))
    }

    fn number(&mut self) -> Parsed<Term> {
        let mut last = ' ';
        let text = self.word(|it| {
            let is_exponents_sign = matches!((last, it), ('e' | 'E', '+' | '-'));
            last = it;
            is_exponents_sign || is_in_name(it)
        });
        let number = text.parse().ok().filter(|it: &f64| it.is_finite());
        number.map(Term::Number).ok_or("a number".into())
    }

    fn word(&mut self, mut belongs: impl FnMut(char) -> bool) -> &'a str {
        self.peek();
        let len = self.rest.find(|it| !belongs(it)).unwrap_or(self.rest.len());
        let word;
        (word, self.rest) = self.rest.split_at(len);
        word
    }

    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start();
        self.rest.chars().next()
    }

    fn take(&mut self, sign: char) -> bool {
        let is_next = self.peek() == Some(sign);
        self.rest = &self.rest[usize::from(is_next)..];
        is_next
    }

    fn expect(&mut self, sign: char) -> Parsed<()> {
        self.take(sign).then_some(()).ok_or(format!("`{sign}`"))
    }
}

pub(super) fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '.')
}
