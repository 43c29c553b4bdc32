//! The legacy tool's markup. It is not valid XML: values are unquoted, and `#` starts a comment.

use rocprof_core::Error;

use super::{at, counters, devices, dispatches, malformed, words};
use crate::counters::{Filter, Group, Plan, Trace};

/// An opening tag. Tags come in the file's order, so those inside one follow it.
#[derive(Debug)]
pub(super) struct Element {
    pub(super) name: String,
    pub(super) attributes: Vec<(String, String)>,
    /// The index of the element that it is in.
    pub(super) parent: Option<usize>,
    pub(super) line: usize,
}

impl Element {
    /// Empty if it has no such attribute.
    pub(super) fn get(&self, name: &str) -> &str {
        let mut attributes = self.attributes.iter();
        let found = attributes.find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map_or("", |(_, value)| value.trim())
    }

    pub(super) fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }
}

pub(super) fn parse(text: &str) -> Result<Vec<Element>, Error> {
    let mut scanner = Scanner {
        rest: text,
        line: 1,
    };
    scanner
        .elements()
        .map_err(|error| at(format!("line {}", scanner.line))(error))
}

struct Scanner<'a> {
    rest: &'a str,
    line: usize,
}

impl<'a> Scanner<'a> {
    fn elements(&mut self) -> Result<Vec<Element>, Error> {
        let (mut elements, mut open) = (Vec::<Element>::new(), None::<usize>);
        while self.has_more() {
            if self.take("</") {
                let name = self.until(|it| it == '>').trim();
                // AMD's own files close some sections with another opening tag.
                match open {
                    Some(index) if self.take(">") => open = elements[index].parent,
                    _ => return Err(malformed(name, "an opening tag")),
                }
            } else if self.take("<") {
                let (mut element, is_open) = self.tag()?;
                let is_repeat = |&index: &usize| elements[index].name == element.name;
                element.parent = open
                    .filter(is_repeat)
                    .map_or(open, |it| elements[it].parent);
                open = is_open.then_some(elements.len()).or(element.parent);
                elements.push(element);
            } else {
                return Err(malformed(self.until(|it| it == '\n'), "a tag"));
            }
        }
        Ok(elements)
    }

    /// Reads what follows `<`. Also returns whether a closing tag must follow.
    fn tag(&mut self) -> Result<(Element, bool), Error> {
        let ends_word = |it: char| it.is_whitespace() || matches!(it, '>' | '/' | '=');
        let mut element = Element {
            line: self.line,
            name: self.until(ends_word).to_owned(),
            attributes: Vec::new(),
            parent: None,
        };
        while self.has_more() {
            for (end, is_open) in [(">", true), ("/>", false)] {
                if self.take(end) {
                    return Ok((element, is_open));
                }
            }
            let name = self.until(ends_word);
            if !(self.has_more() && self.take("=")) {
                return Err(malformed(name, "NAME=VALUE or `>`"));
            }
            element.attributes.push((name.to_owned(), self.value()?));
        }
        Err(Error::invalid(format!(
            "the file ends inside <{}",
            element.name
        )))
    }

    fn value(&mut self) -> Result<String, Error> {
        self.until(|it| !matches!(it, ' ' | '\t'));
        let mut value = String::new();
        if let Some(quote) = ["\"", "'"].into_iter().find(|quote| self.take(quote)) {
            value += self.until(|it| quote.starts_with(it));
            if !self.take(quote) {
                return Err(malformed(&value, "a closing quote"));
            }
        } else {
            // A list continues after a comma and a space.
            while {
                value += self.until(|it| it.is_whitespace() || it == '>');
                value.ends_with(',') && self.has_more() && !self.rest.starts_with('>')
            } {}
            if value.ends_with('/') && self.rest.starts_with('>') {
                value.pop();
            }
        }
        let entities = [
            ("&lt;", "<"),
            ("&gt;", ">"),
            ("&quot;", "\""),
            ("&amp;", "&"),
        ];
        Ok(entities
            .iter()
            .fold(value, |text, (from, to)| text.replace(from, to)))
    }

    /// Skips spaces, comments and declarations.
    fn has_more(&mut self) -> bool {
        loop {
            self.until(|it| !it.is_whitespace());
            let comments = [("#", "\n"), ("<!--", "-->"), ("<?", "?>"), ("<!", ">")];
            let Some((_, end)) = comments.iter().find(|it| self.rest.starts_with(it.0)) else {
                return !self.rest.is_empty();
            };
            let len = self.rest.find(end).map(|at| at + end.len());
            self.advance(len.unwrap_or(self.rest.len()));
        }
    }

    fn take(&mut self, text: &str) -> bool {
        let is_next = self.rest.starts_with(text);
        self.advance(if is_next { text.len() } else { 0 });
        is_next
    }

    fn until(&mut self, is_end: impl Fn(char) -> bool) -> &'a str {
        self.advance(self.rest.find(is_end).unwrap_or(self.rest.len()))
    }

    fn advance(&mut self, len: usize) -> &'a str {
        let passed;
        (passed, self.rest) = self.rest.split_at(len);
        self.line += passed.matches('\n').count();
        passed
    }
}

pub(super) fn plan(text: &str) -> Result<Plan, Error> {
    let (mut names, mut filter, mut plan) = (Vec::new(), Filter::default(), Plan::default());
    let elements = parse(text)?;
    for element in &elements {
        let read = match plan.traces.last_mut() {
            _ if element.is("metric") => metric(element, &mut names, &mut filter),
            Some(trace) if element.is("parameters") => {
                trace.parameters.extend(element.attributes.iter().cloned());
                Ok(())
            }
            _ if element.is("trace") || element.is("parameters") => {
                let others = element.attributes.iter().filter(|(name, _)| name != "name");
                plan.traces.push(Trace {
                    name: element.get("name").to_owned(),
                    parameters: others.cloned().collect(),
                    filter: Filter::default(),
                });
                Ok(())
            }
            // A root element, added to make the file well-formed XML.
            _ if element.parent.is_none() && element.attributes.is_empty() => Ok(()),
            _ => Err(malformed(&element.name, "metric, trace or parameters")),
        };
        read.map_err(at(format!("line {}", element.line)))?;
    }
    if plan.traces.is_empty() && !elements.iter().any(|element| element.is("metric")) {
        return Err(Error::invalid("it has no <metric> and no <trace>"));
    }
    (plan.traces.iter_mut()).for_each(|trace| trace.filter = filter.clone());
    plan.groups
        .extend((!names.is_empty()).then(|| Group::new(names, filter)));
    Ok(plan)
}

fn metric(element: &Element, names: &mut Vec<String>, filter: &mut Filter) -> Result<(), Error> {
    for (attribute, value) in &element.attributes {
        match &*attribute.to_ascii_lowercase() {
            "name" => names.extend(counters(value)?),
            "range" => filter.dispatches.extend(dispatches(value)?),
            "gpu_index" => filter.devices.extend(devices(value)?),
            "kernel" => filter.substrings.extend(words(value).map(String::from)),
            "block" | "expr" | "descr" => {
                return Err(Error::invalid(
                    "it defines counters, but does not request any",
                ));
            }
            _ => return Err(malformed(attribute, "name, range, gpu_index or kernel")),
        }
    }
    Ok(())
}
