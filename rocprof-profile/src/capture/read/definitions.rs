//! What the current segment has defined, by id.

use std::sync::Arc;

use crate::Catalog;
use crate::by_address::address;
use crate::capture::record::{Coded, Previous, ValueType};
use crate::capture::wire::{Cursor, Malformed};
use crate::model::{
    Agent, AgentKind, Argument, CodeObject, Counter, Dispatch, Kernel, Operation, Process,
    RegionPath, Site, SiteKind, Stream, Thread, Timestamp, Value,
};

/// Things of one kind. Ids count from 1, and 0 means none.
#[derive(Debug)]
pub(super) struct Table<T>(Vec<T>);

impl<T: Clone> Table<T> {
    pub(super) fn push(&mut self, thing: T) {
        self.0.push(thing);
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn last(&self, count: usize) -> &[T] {
        &self.0[self.0.len() - count..]
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub(super) fn get(&mut self, id: u64) -> Result<&mut T, Malformed> {
        let index = usize::try_from(id.wrapping_sub(1)).or(Err(Malformed))?;
        self.0.get_mut(index).ok_or(Malformed)
    }

    #[inline]
    pub(super) fn get_optional(&mut self, id: u64) -> Result<Option<T>, Malformed> {
        (id != 0).then(|| self.get(id).cloned()).transpose()
    }

    /// The thing that the next field names.
    #[inline]
    pub(super) fn required(&mut self, fields: &mut Cursor<'_>) -> Result<T, Malformed> {
        self.get(fields.number()?).cloned()
    }

    #[inline]
    pub(super) fn optional(&mut self, fields: &mut Cursor<'_>) -> Result<Option<T>, Malformed> {
        self.get_optional(fields.number()?)
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

#[derive(Clone, Debug)]
pub(super) struct SiteEntry {
    pub(super) site: Arc<Site>,
    /// The address of the parent that it last had, which is nearly always the one that it has next,
    /// and the catalog's index of the path under that.
    last_path: Option<(usize, usize)>,
}

impl SiteEntry {
    #[inline]
    pub(super) fn path_under(
        &mut self,
        parent: Option<&Arc<RegionPath>>,
        catalog: &mut Catalog,
    ) -> Arc<RegionPath> {
        let parent_address = parent.map_or(0, address);
        let index = match self.last_path {
            Some((last_parent, index)) if last_parent == parent_address => index,
            _ => catalog.path_index(parent, &self.site),
        };
        self.last_path = Some((parent_address, index));
        catalog.lend_path(index)
    }
}

#[derive(Debug, Default)]
pub(super) struct Tables {
    pub(super) texts: Table<Arc<str>>,
    pub(super) sites: Table<SiteEntry>,
    pub(super) paths: Table<Arc<RegionPath>>,
    /// Each is a dispatch without its times and ids.
    pub(super) shapes: Table<Dispatch>,
    pub(super) threads: Table<Arc<Thread>>,
    pub(super) streams: Table<Arc<Stream>>,
    pub(super) kernels: Table<Arc<Kernel>>,
    pub(super) agents: Table<Arc<Agent>>,
    pub(super) code_objects: Table<Arc<CodeObject>>,
    pub(super) operations: Table<Arc<Operation>>,
    pub(super) counters: Table<Arc<Counter>>,
    pub(super) previous: Previous,
}

type Defined = Result<(), Malformed>;

impl Tables {
    pub(super) fn define_text(
        &mut self,
        fields: &mut Cursor<'_>,
        catalog: &mut Catalog,
    ) -> Defined {
        self.texts.push(catalog.texts.intern(fields.text()?));
        Ok(())
    }

    pub(super) fn define_site(
        &mut self,
        fields: &mut Cursor<'_>,
        catalog: &mut Catalog,
    ) -> Defined {
        let site = catalog.sites.intern(Site {
            name: fields.text()?.into(),
            kind: SiteKind::from_code(fields.number()?).unwrap_or(SiteKind::Plain),
            file: self.texts.required(fields)?,
            line: fields.narrow()?,
        });
        self.sites.push(SiteEntry {
            site,
            last_path: None,
        });
        Ok(())
    }

    pub(super) fn define_path(
        &mut self,
        fields: &mut Cursor<'_>,
        catalog: &mut Catalog,
    ) -> Defined {
        let parent = self.paths.optional(fields)?;
        let path = self
            .sites
            .get(fields.number()?)?
            .path_under(parent.as_ref(), catalog);
        if path.depth > RegionPath::MAX_DEPTH {
            return Err(Malformed);
        }
        self.paths.push(path);
        Ok(())
    }

    pub(super) fn define_shape(&mut self, fields: &mut Cursor<'_>) -> Defined {
        let (kernel, agent) = (
            self.kernels.required(fields)?,
            self.agents.required(fields)?,
        );
        self.shapes.push(Dispatch {
            stream: self.streams.optional(fields)?,
            queue: fields.optional()?,
            grid: [fields.number()?, fields.number()?, fields.number()?],
            workgroup: [fields.narrow()?, fields.narrow()?, fields.narrow()?],
            shared_bytes: fields.narrow()?,
            scratch_bytes: fields.narrow()?,
            ..Dispatch::new(kernel, agent, Timestamp::default(), Timestamp::default())
        });
        Ok(())
    }

    pub(super) fn define_thread(
        &mut self,
        fields: &mut Cursor<'_>,
        process: &Arc<Process>,
        catalog: &mut Catalog,
    ) -> Defined {
        let thread = Thread::new(
            process.clone(),
            fields.narrow()?,
            fields.narrow()?,
            fields.text()?,
        );
        self.threads.push(catalog.thread(thread));
        Ok(())
    }

    pub(super) fn define_stream(
        &mut self,
        fields: &mut Cursor<'_>,
        process: &Arc<Process>,
        catalog: &mut Catalog,
    ) -> Defined {
        let stream = Stream::new(process.clone(), fields.number()?, fields.text()?);
        self.streams.push(catalog.stream(stream));
        Ok(())
    }

    pub(super) fn define_kernel(
        &mut self,
        fields: &mut Cursor<'_>,
        catalog: &mut Catalog,
    ) -> Defined {
        let kernel = catalog.kernels.intern(Kernel {
            id: fields.number()?,
            symbol: self.texts.required(fields)?,
            given_name: self.texts.optional(fields)?,
            code_object: self.code_objects.optional(fields)?,
            vector_registers: fields.narrow()?,
            accumulation_registers: fields.narrow()?,
            scalar_registers: fields.narrow()?,
            shared_bytes: fields.narrow()?,
            scratch_bytes: fields.narrow()?,
            properties: self.arguments(fields)?,
        });
        self.kernels.push(kernel);
        Ok(())
    }

    pub(super) fn define_agent(
        &mut self,
        fields: &mut Cursor<'_>,
        process: &Arc<Process>,
        catalog: &mut Catalog,
    ) -> Result<Arc<Agent>, Malformed> {
        let agent = catalog.agents.intern(Agent {
            process: process.clone(),
            kind: AgentKind::from_code(fields.number()?).unwrap_or(AgentKind::Other),
            node: fields.narrow()?,
            logical_node: fields.narrow()?,
            index: fields.narrow()?,
            runtime_index: fields.optional()?,
            name: fields.text()?.to_owned(),
            architecture: fields.text()?.to_owned(),
            properties: self.arguments(fields)?,
        });
        self.agents.push(agent.clone());
        Ok(agent)
    }

    pub(super) fn define_code_object(
        &mut self,
        fields: &mut Cursor<'_>,
        catalog: &mut Catalog,
    ) -> Defined {
        let code_object = catalog.code_objects.intern(CodeObject {
            id: fields.number()?,
            uri: fields.text()?.to_owned(),
            agent: self.agents.optional(fields)?,
            properties: self.arguments(fields)?,
        });
        self.code_objects.push(code_object);
        Ok(())
    }

    pub(super) fn define_operation(
        &mut self,
        fields: &mut Cursor<'_>,
        catalog: &mut Catalog,
    ) -> Defined {
        let operation = Operation::new(self.texts.required(fields)?, fields.text()?);
        self.operations.push(catalog.operations.intern(operation));
        Ok(())
    }

    pub(super) fn arguments(
        &mut self,
        fields: &mut Cursor<'_>,
    ) -> Result<Vec<Argument>, Malformed> {
        fields.list(|fields| {
            let header = fields.number()?;
            let value = match ValueType::from_code(header & 7).ok_or(Malformed)? {
                ValueType::Bool => Value::Bool(fields.flag()?),
                ValueType::Signed => Value::Signed(fields.signed()?),
                ValueType::Unsigned => Value::Unsigned(fields.number()?),
                ValueType::Float => Value::Float(fields.float()?),
                ValueType::Text => Value::Text(fields.text()?.into()),
            };
            Ok(Argument {
                name: self.texts.get(header >> 3)?.clone(),
                value,
            })
        })
    }
}
