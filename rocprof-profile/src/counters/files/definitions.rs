//! AMD's files of definitions: the SDK's YAML in both its layouts, and the legacy markup.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rocprof_core::{About, Error};
use serde_json::Value;

use super::markup::{self, Element};
use super::tree::{self, items, text_of};
use super::{at, first_line, read};
use crate::counters::{Definition, Definitions, Expression};

const MAX_FILES: usize = 16;

impl Definitions {
    /// Reads what these files define for `architecture`. A later file overrides an earlier.
    ///
    /// # Errors
    /// If a file or an expression in it is malformed, or none has the architecture.
    pub fn read(paths: &[PathBuf], architecture: &str) -> Result<Self, Error> {
        // A target id, such as `gfx90a:xnack-`, names features too.
        let architecture = architecture.split(':').next().unwrap_or_default();
        let mut reader = Reader {
            definitions: Self::new(&architecture.trim().to_ascii_lowercase()),
            architectures: BTreeSet::new(),
            files: 0,
        };
        for path in paths {
            reader.file(path).about(path)?;
        }
        let (wanted, known) = (reader.definitions.architecture(), reader.architectures);
        if known.contains(wanted) {
            return Ok(reader.definitions);
        }
        Err(Error::invalid(match Vec::from_iter(known).join(", ") {
            none if none.is_empty() => "the file of definitions defines no counter".into(),
            known => format!("nothing is defined for {wanted}, only for {known}"),
        }))
    }
}

struct Reader {
    definitions: Definitions,
    architectures: BTreeSet<String>,
    files: usize,
}

impl Reader {
    fn file(&mut self, path: &Path) -> Result<(), Error> {
        self.files += 1;
        if self.files > MAX_FILES {
            let reason = format!("there are more than {MAX_FILES} files: does one include itself?");
            return Err(Error::invalid(reason));
        }
        let text = read(path)?;
        if !first_line(&text).starts_with('<') {
            return self.yaml(&tree::parse(&text)?);
        }
        let includes = text.lines().filter_map(|it| it.strip_prefix("#include"));
        let mut others: Vec<_> = includes.map(|it| it.trim().trim_matches('"')).collect();
        // The SDK always reads these two together.
        let basic = "basic_counters.xml";
        if path.ends_with("derived_counters.xml") && path.with_file_name(basic).is_file() {
            others.push(basic);
        }
        for other in others.into_iter().map(|name| path.with_file_name(name)) {
            self.file(&other).about(&other)?;
        }
        self.markup(&markup::parse(&text)?)
    }

    fn yaml(&mut self, tree: &Value) -> Result<(), Error> {
        for counter in items(&tree["rocprofiler-sdk"]["counters"]) {
            for variant in items(&counter["definitions"]) {
                let architectures = items(&variant["architectures"]).iter().map(text_of);
                self.variant(&text_of(&counter["name"]), counter, architectures, variant)?;
            }
        }
        // Until ROCm 7, the keys were the counters' names.
        for (name, counter) in tree.as_object().into_iter().flatten() {
            for (names, variant) in counter["architectures"].as_object().into_iter().flatten() {
                self.variant(name, counter, names.split('/').map(String::from), variant)?;
            }
        }
        Ok(())
    }

    fn variant(
        &mut self,
        name: &str,
        counter: &Value,
        architectures: impl Iterator<Item = String>,
        variant: &Value,
    ) -> Result<(), Error> {
        let mut is_wanted = false;
        for architecture in architectures {
            is_wanted |= architecture == self.definitions.architecture();
            self.architectures.insert(architecture);
        }
        if !is_wanted {
            return Ok(());
        }
        let [block, event, expression] =
            ["block", "event", "expression"].map(|it| text_of(&variant[it]));
        let description = text_of(&counter["description"]);
        self.add([name, &description, &block, &event, &expression])
    }

    /// A section inherits the metrics of its `base`, and all inherit `global`.
    fn markup(&mut self, elements: &[Element]) -> Result<(), Error> {
        let sections = || elements.iter().filter(|it| !it.is("metric"));
        let names = sections().map(|it| it.name.trim_end_matches("_expr"));
        (self.architectures).extend(names.filter(|it| it.starts_with("gfx")).map(String::from));

        let architecture = self.definitions.architecture().to_owned();
        let (own_expressions, mut next) = (format!("{architecture}_expr"), 0);
        let mut lineage = vec![&*architecture, &own_expressions];
        while let Some(&name) = lineage.get(next).filter(|_| next < MAX_FILES) {
            for base in sections().filter(|it| it.is(name)).map(|it| it.get("base")) {
                if !base.is_empty() && !lineage.contains(&base) {
                    lineage.push(base);
                }
            }
            next += 1;
        }
        for section in ["global"].into_iter().chain(lineage.into_iter().rev()) {
            let is_in_section =
                |it: &&Element| it.parent.is_some_and(|at| elements[at].is(section));
            for metric in elements
                .iter()
                .filter(is_in_section)
                .filter(|it| it.is("metric"))
            {
                let fields = ["name", "descr", "block", "event", "expr"].map(|it| metric.get(it));
                self.add(fields)
                    .map_err(at(format!("line {}", metric.line)))?;
            }
        }
        Ok(())
    }

    fn add(
        &mut self,
        [name, description, block, event, expression]: [&str; 5],
    ) -> Result<(), Error> {
        if !expression.is_empty() {
            expression.parse::<Expression>().map_err(at(name))?;
        }
        self.definitions.insert(Definition {
            name: name.to_owned(),
            description: description.split_whitespace().collect::<Vec<_>>().join(" "),
            block: block.to_owned(),
            event: event.parse().ok(),
            expression: expression.to_owned(),
            dimensions: Vec::new(),
        });
        Ok(())
    }
}
