use std::str::FromStr;

use rocprof_core::Error;
use rocprof_core::text::OneLine;

use super::compile::compile;
use super::expression::{Term, is_in_name};
use super::{Expression, Meaning, Metric, Vocabulary, names, presets};

/// One entry of a list of counters.
///
/// | Form | Meaning |
/// |---|---|
/// | `SQ_WAVES` | A counter, a derived metric or a [preset](super::PRESETS) |
/// | `TCC_HIT[3]` | One instance |
/// | `SQ:4` | AMD's counter of that block and event |
/// | `ipc=A/B` | A metric of the user's |
/// | `SQ_WAVES:device=1` | Any of those, on one GPU alone |
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    name: String,
    expression: Expression,
    is_defined_here: bool,
    device: Option<u32>,
}

impl Item {
    /// Splits a list at its commas and spaces, but not inside brackets or an expression.
    pub fn split(list: &str) -> Vec<String> {
        let mut depth = 0_usize;
        let parts = list.split(|character| {
            match character {
                '(' | '[' => depth += 1,
                ')' | ']' => depth = depth.saturating_sub(1),
                _ => {}
            }
            character == ',' && depth == 0
        });
        let words = |part: &str| match part.replace(":device=", "").contains('=') {
            true => vec![part.trim().to_owned()],
            false => part.split_whitespace().map(str::to_owned).collect(),
        };
        parts.flat_map(words).collect()
    }

    /// Its name, as written.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The only device that it is for.
    pub fn device(&self) -> Option<u32> {
        self.device
    }

    /// Whether its expression mentions `name`.
    #[cfg(feature = "import")]
    pub(crate) fn mentions(&self, name: &str) -> bool {
        self.expression.0.has(&|term| match term {
            Term::Name(it) | Term::Instance(it, _) | Term::ReduceFirst(_, it, _) => {
                it.eq_ignore_ascii_case(name)
            }
            _ => false,
        })
    }

    /// Compiles it to one metric, or to several if it is a preset.
    ///
    /// It may use what `others` define.
    ///
    /// # Errors
    /// If a name has no meaning or no value, a definition is circular, or shapes do not fit.
    pub fn compile(
        &self,
        others: &[Self],
        vocabulary: &dyn Vocabulary,
    ) -> Result<Vec<Metric>, Error> {
        let vocabulary = &WithItems(others, vocabulary);
        let mut name = self.name.clone();
        if let (Term::Name(_), false) = (&self.expression.0, self.is_defined_here) {
            if vocabulary.meaning(&name).is_none()
                && let Some(metrics) = presets::compile(&name, vocabulary)
            {
                return metrics;
            }
            (name, _) = names::look_up(&name, vocabulary).map_err(Error::invalid)?;
        }
        Ok(vec![compile(&name, &self.expression, vocabulary)?])
    }
}

impl FromStr for Item {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let malformed = || {
            Error::invalid(format!(
                "`{}` is not a valid counter: write NAME, NAME[INSTANCE], NAME:device=N or \
                 NAME=EXPRESSION",
                OneLine::cut(text, 200)
            ))
        };
        let (text, device) = match text.rsplit_once(":device=") {
            Some((text, device)) => (text, Some(device.trim().parse().map_err(|_| malformed())?)),
            None => (text, None),
        };
        let (name, definition) = match text.split_once('=') {
            Some((name, definition)) => (name.trim(), Some(definition.trim())),
            None => (text.trim(), None),
        };
        let is_name = |name: &str| !name.is_empty() && name.chars().all(is_in_name);
        let expression = match (definition, name.split_once(':')) {
            (Some(definition), _) if is_name(name) => definition.parse()?,
            (None, Some((block, event))) if is_name(block) && event.parse::<u32>().is_ok() => {
                Expression(Term::Name(name.to_owned()))
            }
            (None, None) => match name.parse() {
                Ok(plain @ Expression(Term::Name(_) | Term::Instance(..))) => plain,
                _ => return Err(malformed()),
            },
            _ => return Err(malformed()),
        };
        Ok(Self {
            name: name.to_owned(),
            expression,
            is_defined_here: definition.is_some(),
            device,
        })
    }
}

/// A vocabulary extended by the metrics that some items define.
struct WithItems<'a>(&'a [Item], &'a dyn Vocabulary);

impl WithItems<'_> {
    fn defined(&self) -> impl Iterator<Item = &Item> {
        self.0.iter().filter(|item| item.is_defined_here)
    }
}

impl Vocabulary for WithItems<'_> {
    fn meaning(&self, name: &str) -> Option<Meaning<'_>> {
        match self.defined().find(|item| item.name == name) {
            Some(item) => Some(Meaning::Derived(&item.expression)),
            None => self.1.meaning(name),
        }
    }

    fn candidates(&self, name: &str) -> Vec<String> {
        let mut candidates = self.1.candidates(name);
        candidates.extend(self.defined().map(|item| item.name.clone()));
        candidates.extend(presets::PRESETS.iter().map(|&(name, _)| name.to_owned()));
        candidates
    }

    fn source_name(&self) -> String {
        self.1.source_name()
    }
}
