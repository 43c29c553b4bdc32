use std::collections::BTreeMap;

use rocprof_core::Error;
use rocprof_core::model::Dimension;

use super::{Expression, Meaning, Shape, Vocabulary};

/// A counter or a derived metric that a GPU has.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Definition {
    /// Its name.
    pub name: String,
    /// The vendor's description.
    pub description: String,
    /// The hardware block that counts it. Empty for a derived metric.
    pub block: String,
    /// Its event's number in that block, where that is known.
    pub event: Option<u32>,
    /// What it derives from. Empty for a basic counter.
    pub expression: String,
    /// The dimensions of its instances. Only known when read from a GPU.
    pub dimensions: Vec<Dimension>,
}

/// The counters of one architecture.
#[derive(Clone, Debug, Default)]
pub struct Definitions {
    architecture: String,
    /// The expression is `None` for a basic counter, and for one that cannot be parsed.
    by_name: BTreeMap<String, (Definition, Option<Expression>)>,
}

impl Definitions {
    /// An empty set.
    pub fn new(architecture: &str) -> Self {
        Self {
            architecture: architecture.to_owned(),
            by_name: BTreeMap::new(),
        }
    }

    /// The architecture, such as `gfx942`.
    pub fn architecture(&self) -> &str {
        &self.architecture
    }

    /// Adds a definition, in place of any other of its name.
    pub fn insert(&mut self, definition: Definition) {
        let is_derived = !definition.expression.is_empty();
        let expression = is_derived.then(|| definition.expression.parse().ok());
        let name = definition.name.clone();
        self.by_name
            .insert(name, (definition, expression.flatten()));
    }

    /// Every definition, in the order of their names.
    pub fn iter(&self) -> impl Iterator<Item = &Definition> {
        self.by_name.values().map(|(definition, _)| definition)
    }

    /// The definition of this name, or of this `BLOCK:event`, with its parsed expression.
    pub fn get(&self, name: &str) -> Option<(&Definition, Option<&Expression>)> {
        let (definition, expression) = self.by_name.get(name).or_else(|| {
            let (block, event) = name.split_once(':')?;
            let event = Some(event.parse().ok()?);
            let mut all = self.by_name.values();
            all.find(|(it, _)| it.event == event && it.block.eq_ignore_ascii_case(block))
        })?;
        Some((definition, expression.as_ref()))
    }

    /// Finds a definition by name, ignoring case if that is unambiguous.
    ///
    /// # Errors
    /// If there is none, with the nearest names.
    pub fn find(&self, name: &str) -> Result<&Definition, Error> {
        let (name, _) = super::names::look_up(name, self).map_err(Error::invalid)?;
        let absent = || Error::invalid(format!("{name} is a property, not a counter"));
        Ok(self.get(&name).ok_or_else(absent)?.0)
    }
}

/// Whether `name` is one of the agent properties that AMD's expressions use.
pub(crate) fn is_property(name: &str) -> bool {
    const PROPERTIES: &str = "array_count cu_count cu_per_engine cu_per_simd_array gds_size_in_kb \
        lds_size_in_kb local_mem_size max_engine_clk_ccompute max_engine_clk_fcompute \
        max_slots_scratch_cu max_waves_per_cu max_waves_per_simd num_cp_queues num_gws \
        num_shader_banks num_xcc simd_arrays_per_engine simd_count simd_per_cu wave_front_size \
        workgroup_max_size";
    PROPERTIES.split(' ').any(|property| property == name)
}

/// Only for checking names: shapes and properties are unknown, and get placeholder values.
impl Vocabulary for Definitions {
    fn meaning(&self, name: &str) -> Option<Meaning<'_>> {
        Some(match self.get(name) {
            Some((_, Some(expression))) if !expression.accumulates() => {
                Meaning::Derived(expression)
            }
            Some(_) => Meaning::Count(Shape::Unknown),
            None => is_property(name).then_some(Meaning::Constant(1.0))?,
        })
    }

    fn candidates(&self, _name: &str) -> Vec<String> {
        self.by_name.keys().cloned().collect()
    }

    fn source_name(&self) -> String {
        self.architecture.clone()
    }
}
