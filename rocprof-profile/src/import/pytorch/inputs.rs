//! Turns an operator's inputs into the arguments of its region.

use rocprof_core::model::{Argument, Value};
use rocprof_core::{Interner, id};
use serde::{Deserialize, Serialize};

use super::event::Args;
use crate::operator_inputs::{SHAPES, TYPES, VALUES, inside_brackets, items};
use crate::pytorch::dtype;

/// Most inputs repeat in every step, and are converted once. Beyond this size they are not kept.
const MAX_SHARED_BYTES: usize = 24 << 20;
/// The memory of an entry, beside its text.
const ENTRY_BYTES: usize = 400;
const SEPARATOR: u8 = 0;

id! {
    #[derive(Serialize, Deserialize)]
    pub(super) struct InputsId;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Inputs {
    Shared(InputsId),
    /// The JSON of the shapes, types and values, with separators.
    Own(Vec<u8>),
}

#[derive(Debug, Default)]
pub(super) struct InputsTable {
    shared: Interner<InputsId, Vec<u8>, Vec<Argument>>,
    bytes: usize,
    scratch: Vec<u8>,
}

impl InputsTable {
    pub(super) fn add(&mut self, args: &Args<'_>) -> Inputs {
        self.scratch.clear();
        for part in [args.shapes, args.types, args.values] {
            self.scratch.extend_from_slice(part.0);
            self.scratch.push(SEPARATOR);
        }
        if let Some(known) = self.shared.get(&self.scratch) {
            return Inputs::Shared(known);
        }
        if self.bytes > MAX_SHARED_BYTES {
            return Inputs::Own(self.scratch.clone());
        }
        self.bytes += 2 * self.scratch.len() + ENTRY_BYTES;
        Inputs::Shared((self.shared).intern(self.scratch.clone(), || arguments(&self.scratch)))
    }

    pub(super) fn arguments(&self, inputs: &Inputs) -> Vec<Argument> {
        match inputs {
            Inputs::Shared(id) => self.shared[*id].clone(),
            Inputs::Own(json) => arguments(json),
        }
    }
}

fn arguments(json: &[u8]) -> Vec<Argument> {
    let json = String::from_utf8_lossy(json);
    let mut parts = json.split(char::from(SEPARATOR));
    let [shapes, types, values] = [(); 3].map(|()| parts.next().unwrap_or_default());
    // The same shapes must read the same, however the file was indented.
    let shapes = String::from_iter(shapes.split_whitespace()).replace(',', ", ");
    let types = Vec::from_iter(strings(types).map(dtype::from_cpp)).join(", ");
    let values = Vec::from_iter(strings(values));
    let has_values = values.iter().any(|value| !value.is_empty());
    let values = if has_values {
        values.join(", ")
    } else {
        String::new()
    };
    let texts = [(SHAPES, shapes), (TYPES, types), (VALUES, values)].into_iter();
    let present = texts.filter(|(_, text)| !text.is_empty());
    let argument = |(name, text): (_, String)| Argument::new(name, Value::Text(text.into()));
    present.map(argument).collect()
}

/// The strings of a JSON list.
fn strings(list: &str) -> impl Iterator<Item = &str> {
    items(inside_brackets(list).unwrap_or_default()).map(|it| it.trim_matches('"'))
}
