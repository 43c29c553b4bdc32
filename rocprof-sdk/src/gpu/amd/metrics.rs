//! A GPU's counters. The SDK is asked for basic ones, from which the rest are derived here.

use std::any::Any;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hashbrown::HashMap;
use once_cell::sync::OnceCell;
use rocprof_core::model::{Agent, AgentKind, Argument, Dimension, Value};
use rocprof_profile::counters::{Definition, Definitions, Input, Meaning, Shape, Vocabulary};
use rocprof_sdk_sys::rocprofiler::{Config, Context, CounterInfo, Counters, Sdk, abi};

use super::tool::{Found, Tool};
use super::{agents, refusal};
use crate::Error;
use crate::gpu::counting::Unit;
use crate::options::Options;

/// The SDK's definitions, by their names in different versions.
const DEFINITION_FILES: [&str; 2] = ["counter_defs.yaml", "config.yaml"];

#[derive(Debug)]
pub(super) struct Gpu {
    pub(super) id: u64,
    agent: Arc<Agent>,
    counters: &'static Counters<'static>,
    listed: CounterList,
}

/// A GPU's counters, as the SDK lists them.
#[derive(Debug)]
struct CounterList {
    definitions: Definitions,
    infos: HashMap<String, CounterInfo>,
    /// The file of definitions, for the event numbers, which the SDK does not report.
    file: (PathBuf, OnceCell<Definitions>),
}

/// A configuration of the SDK's, and where each value that it yields belongs.
#[derive(Debug)]
pub(super) struct Configuration {
    pub(super) config: Config,
    counters: &'static Counters<'static>,
    /// By a counter's number: where its values start, and each dimension's id and size.
    offsets: HashMap<u32, (usize, Vec<(u64, usize)>)>,
    pub(super) len: usize,
}

/// Finds the SDK's counter definitions. Without them, any call about counters aborts the process.
pub(super) fn definitions_file(sdk: &Sdk) -> Result<PathBuf, Error> {
    let installed = || Some(sdk.path().parent()?.parent()?.join("share/rocprofiler-sdk"));
    let folder = env::var_os("ROCPROFILER_METRICS_PATH").map(PathBuf::from);
    let folder = folder.or_else(installed).unwrap_or_default();
    sdk.counters()
        .map_err(|error| refusal(format!("counters need ROCm 6.3 or later: {error}")))?;
    let mut files = DEFINITION_FILES.into_iter().map(|name| folder.join(name));
    files.find(|file| file.is_file()).ok_or_else(|| {
        refusal(format!(
            "counters need rocprofiler-sdk's {}, which is not in {}: install it there, or set \
             ROCPROFILER_METRICS_PATH to its folder",
            DEFINITION_FILES[0],
            folder.display()
        ))
    })
}

/// The GPUs that the program can use, of those that the SDK has counters for.
pub(super) fn gpus(tool: &'static Tool) -> Result<Vec<Arc<Gpu>>, Error> {
    static COUNTERS: OnceCell<Counters<'static>> = OnceCell::new();
    let file = definitions_file(&tool.sdk)?;
    let counters = COUNTERS
        .get_or_try_init(|| tool.sdk.counters())
        .map_err(failure)?;
    let (mut gpus, mut refused) = (Vec::<Arc<Gpu>>::new(), None);
    for (id, agent) in agents::current() {
        if agent.kind != AgentKind::Gpu || agent.runtime_index.is_none() {
            continue;
        }
        match counters
            .of_agent(id)
            .map(|all| CounterList::new(&agent, all, &file))
        {
            Ok(listed) => gpus.push(Arc::new(Gpu {
                id,
                agent,
                counters,
                listed,
            })),
            Err(error) => {
                refused = Some(format!("{} has no counters: {error}", agent.architecture))
            }
        }
    }
    match gpus.is_empty() {
        true => Err(refusal(
            refused.unwrap_or("the device masks hide every GPU".into()),
        )),
        false => Ok(gpus),
    }
}

/// The counters of each architecture here.
pub(super) fn list() -> Result<Vec<Definitions>, Error> {
    let Found::Tool(tool) = Tool::get(&Options::default())? else {
        return Ok(Vec::new());
    };
    let mut listed: Vec<Definitions> = Vec::new();
    for gpu in gpus(tool)? {
        if listed
            .iter()
            .all(|it| it.architecture() != gpu.agent.architecture)
        {
            listed.push(gpu.listed.definitions.clone());
        }
    }
    Ok(listed)
}

impl CounterList {
    fn new(agent: &Agent, all: Vec<CounterInfo>, file: &Path) -> Self {
        let mut definitions = Definitions::new(&agent.architecture);
        for info in all.iter().filter(|info| !info.is_constant) {
            let mut definition = Definition::default();
            (definition.name, definition.block) = (info.name.clone(), info.block.clone());
            definition.description = info.description.clone();
            definition.expression = info.expression.clone();
            definition.dimensions = dimensions(info);
            definitions.insert(definition);
        }
        Self {
            definitions,
            infos: all.into_iter().map(|it| (it.name.clone(), it)).collect(),
            file: (file.to_owned(), OnceCell::new()),
        }
    }

    /// By its name, or as `BLOCK:event`.
    fn info(&self, name: &str) -> Option<&CounterInfo> {
        #[cfg(feature = "counter-files")]
        if name.contains(':') {
            let (file, architecture) = (&self.file.0, self.definitions.architecture());
            let read = || Definitions::read(std::slice::from_ref(file), architecture);
            self.file.1.get_or_try_init(read).ok()?;
        }
        let by_event = || self.infos.get(&self.file.1.get()?.get(name)?.0.name);
        self.infos.get(name).or_else(by_event)
    }
}

fn dimensions(info: &CounterInfo) -> Vec<Dimension> {
    let dimension = |(_, name, size): &(u64, String, usize)| {
        Dimension::new(name.trim_start_matches("DIMENSION_"), *size.max(&1))
    };
    info.dimensions.iter().map(dimension).collect()
}

impl Vocabulary for Gpu {
    fn meaning(&self, name: &str) -> Option<Meaning<'_>> {
        if let Some(value) = Argument::find(&self.agent.properties, name).and_then(Value::as_u64) {
            return Some(Meaning::Constant(value as f64));
        }
        let info = self.listed.info(name)?;
        let shape = Shape::Instances(dimensions(info));
        Some(match self.listed.definitions.get(&info.name)? {
            (_, Some(expression)) if !expression.accumulates() => Meaning::Derived(expression),
            _ if info.expression.is_empty() => Meaning::Count(shape),
            _ => Meaning::Opaque(shape),
        })
    }

    fn candidates(&self, name: &str) -> Vec<String> {
        self.listed.definitions.candidates(name)
    }

    fn source_name(&self) -> String {
        self.agent.architecture.clone()
    }
}

impl Gpu {
    fn try_configure(&self, inputs: &[Input]) -> Result<Option<Configuration>, Error> {
        let (mut ids, mut offsets, mut len) = (Vec::new(), HashMap::new(), 0);
        for info in inputs
            .iter()
            .filter_map(|input| self.listed.info(&input.name))
        {
            let axes = info
                .dimensions
                .iter()
                .map(|&(id, _, size)| (id, size.max(1)));
            let (start, axes): (usize, Vec<_>) = (len, axes.collect());
            len += axes.iter().map(|(_, size)| size).product::<usize>();
            // A counter that is asked for under two names takes two passes.
            if offsets.insert(info.number(), (start, axes)).is_some() {
                return Ok(None);
            }
            ids.push(info.id);
        }
        let (counters, config) = (self.counters, self.counters.configure(self.id, &ids));
        let configured = |config| Configuration {
            config,
            counters,
            offsets,
            len,
        };
        Ok(config.map_err(failure)?.map(configured))
    }
}

impl Unit for Gpu {
    fn device(&self) -> u32 {
        self.agent.runtime_index.unwrap_or(u32::MAX)
    }

    fn fits(&self, inputs: &[Input]) -> Result<bool, Error> {
        Ok(self.try_configure(inputs)?.is_some())
    }

    fn configure(&self, inputs: &[Input]) -> Result<Box<dyn Any + Send + Sync>, Error> {
        let too_large = "it needs more counters than the hardware holds at once: collect its parts";
        Ok(Box::new(
            self.try_configure(inputs)?.ok_or(refusal(too_large))?,
        ))
    }
}

impl Configuration {
    /// What the device has counted since `context` started, arranged.
    pub(super) fn sample(&self, context: Context) -> Result<Vec<f64>, Error> {
        let values = self.counters.sample(context, self.len).map_err(failure)?;
        Ok(self.arrange(&values))
    }

    /// Orders the values by input, and then by instance. A disabled hardware instance gets 0.
    pub(super) fn arrange(&self, values: &[abi::CounterValue]) -> Vec<f64> {
        let mut arranged = vec![0.0; self.len];
        for value in values {
            if let Some((start, axes)) = self.offsets.get(&self.counters.counter_of(value)) {
                let offset = |index, &(id, size): &(u64, usize)| {
                    index * size + self.counters.position_of(value, id).min(size - 1)
                };
                arranged[start + axes.iter().fold(0, offset)] += value.counter_value;
            }
        }
        arranged
    }
}

impl Drop for Configuration {
    fn drop(&mut self) {
        self.counters.destroy(self.config);
    }
}

pub(super) fn failure(error: rocprof_sdk_sys::Error) -> Error {
    refusal(format!("rocprofiler-sdk cannot count: {error}"))
}
