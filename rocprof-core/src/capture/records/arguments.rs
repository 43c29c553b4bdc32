//! Named values: the arguments of regions and calls, and the properties of devices.

use std::sync::Arc;

use crate::capture::decoder::Decoder;
use crate::capture::encoder::Encoder;
use crate::capture::wire::{Coded, Cursor, Malformed, Put, codes};
use crate::model::{Argument, Value};

// Codes 5 to 7 are reserved for later types, whose values are length-prefixed like text.
codes!(
    enum ValueType {
        Bool = 0,
        Signed = 1,
        Unsigned = 2,
        Float = 3,
        Text = 4,
    }
);

impl Encoder {
    /// Defines the names of `arguments`, so that they can be written inside a record.
    pub(super) fn arguments<'a>(&mut self, arguments: &'a [Argument]) -> NamedValues<'a> {
        let named = |argument: &'a Argument| (self.text_id(&argument.name), &argument.value);
        NamedValues(arguments.iter().map(named).collect())
    }
}

/// Arguments whose names have ids.
pub(super) struct NamedValues<'a>(Vec<(u64, &'a Value)>);

impl NamedValues<'_> {
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.number(self.0.len() as u64);
        for &(name, value) in &self.0 {
            let mut header = |value_type: ValueType| out.number(name << 3 | value_type.code());
            match value {
                Value::Bool(value) => {
                    header(ValueType::Bool);
                    out.number(*value);
                }
                Value::Signed(value) => {
                    header(ValueType::Signed);
                    out.signed(*value);
                }
                Value::Unsigned(value) => {
                    header(ValueType::Unsigned);
                    out.number(*value);
                }
                Value::Float(value) => {
                    header(ValueType::Float);
                    out.float(*value);
                }
                Value::Text(text) => {
                    header(ValueType::Text);
                    out.text(text);
                }
            }
        }
    }
}

impl Decoder<'_> {
    pub(super) fn arguments(
        &mut self,
        fields: &mut Cursor<'_>,
    ) -> Result<Vec<Argument>, Malformed> {
        let mut arguments = Vec::new();
        for _ in 0..fields.number()? {
            let header = fields.number()?;
            let name = Arc::clone(self.tables.texts.get(header >> 3)?);
            let value = match self.unknown.decode(header & 7) {
                Some(ValueType::Bool) => Value::Bool(fields.flag()?),
                Some(ValueType::Signed) => Value::Signed(fields.signed()?),
                Some(ValueType::Unsigned) => Value::Unsigned(fields.number()?),
                Some(ValueType::Float) => Value::Float(fields.float()?),
                Some(ValueType::Text) => Value::Text(fields.text()?.into()),
                None => {
                    fields.bytes()?;
                    continue;
                }
            };
            arguments.push(Argument { name, value });
        }
        Ok(arguments)
    }
}
