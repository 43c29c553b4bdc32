//! YAML and JSON, as one kind of tree.

use std::collections::HashMap;

use rocprof_core::Error;
use serde_json::{Map, Value};
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

const MAX_DEPTH: usize = 32;
/// In bytes, with aliases expanded: a short file could otherwise fill the memory.
const MAX_WEIGHT: usize = 64 << 20;

pub(super) fn parse(text: &str) -> Result<Value, Error> {
    if !super::first_line(text).starts_with(['{', '[']) {
        return yaml(text);
    }
    // Fall back to YAML, which accepts JSON with comments or trailing commas.
    serde_json::from_str(text)
        .or_else(|error| yaml(text).map_err(|_| Error::invalid(format!("malformed JSON: {error}"))))
}

/// A scalar as it was written. Anything else is JSON.
pub(super) fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// The items of a list. Any other value is a list of itself.
pub(super) fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        other => std::slice::from_ref(other),
    }
}

fn yaml(text: &str) -> Result<Value, Error> {
    let mut builder = Builder {
        parser: Parser::new_from_str(text),
        anchors: HashMap::new(),
        weight: 0,
    };
    let mut tree = Value::Null;
    loop {
        match builder.next()? {
            Event::StreamStart | Event::DocumentStart | Event::DocumentEnd => {}
            Event::StreamEnd => return Ok(tree),
            event => match builder.value(event, 0)? {
                Value::Null => {}
                document if tree.is_null() => tree = document,
                _ => return Err(Error::invalid("it holds several YAML documents")),
            },
        }
    }
}

struct Builder<'a> {
    parser: Parser<std::str::Chars<'a>>,
    /// Each anchor's value and its size in bytes.
    anchors: HashMap<usize, (Value, usize)>,
    weight: usize,
}

impl Builder<'_> {
    fn next(&mut self) -> Result<Event, Error> {
        let (event, _) = (self.parser.next_token())
            .map_err(|error| Error::invalid(format!("malformed YAML: {error}")))?;
        Ok(event)
    }

    fn value(&mut self, event: Event, depth: usize) -> Result<Value, Error> {
        let weight_before = self.weight;
        self.weight += size_of::<Value>();
        if depth > MAX_DEPTH || self.weight > MAX_WEIGHT {
            return Err(Error::invalid(format!(
                "it passes the limit of {MAX_DEPTH} levels, or of {} MiB with its aliases expanded",
                MAX_WEIGHT >> 20
            )));
        }
        let (value, anchor) = match event {
            Event::Scalar(text, style, anchor, _) => {
                self.weight += text.len();
                let is_null = style == TScalarStyle::Plain && ["", "~", "null"].contains(&&*text);
                (if is_null { Value::Null } else { text.into() }, anchor)
            }
            Event::Alias(anchor) => {
                let (value, weight) = self.anchors.get(&anchor).cloned().unwrap_or_default();
                self.weight += weight;
                (value, 0)
            }
            Event::SequenceStart(anchor, _) => {
                let mut items = Vec::new();
                while let Some(item) = self.member(depth)? {
                    items.push(item);
                }
                (items.into(), anchor)
            }
            Event::MappingStart(anchor, _) => (self.mapping(depth)?.into(), anchor),
            _ => return Err(Error::invalid("malformed YAML")),
        };
        if anchor != 0 {
            let weight = self.weight - weight_before;
            self.weight += weight;
            self.anchors.insert(anchor, (value.clone(), weight));
        }
        Ok(value)
    }

    fn mapping(&mut self, depth: usize) -> Result<Map<String, Value>, Error> {
        let (mut own, mut merged) = (Map::new(), Map::new());
        while let Some(key) = self.member(depth)? {
            match (text_of(&key), self.member(depth)?.unwrap_or_default()) {
                (key, Value::Object(more)) if key == "<<" => merged.extend(more),
                (key, _) if own.contains_key(&key) => {
                    return Err(super::malformed(&key, "each key only once"));
                }
                (key, value) => drop(own.insert(key, value)),
            }
        }
        merged.extend(own);
        Ok(merged)
    }

    /// `None` at the end of the list or the mapping.
    fn member(&mut self, depth: usize) -> Result<Option<Value>, Error> {
        match self.next()? {
            Event::SequenceEnd | Event::MappingEnd => Ok(None),
            event => self.value(event, depth + 1).map(Some),
        }
    }
}
