//! Defines a thing in each segment that refers to it. Ids count from 1, and 0 means none.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use hashbrown::HashMap;

use super::encoder::Encoder;
use super::work::Shape;
use crate::by_address::AddressMap;
use crate::capture::record::{Coded, Kind, ValueType};
use crate::capture::wire::Put;
use crate::model::{
    Agent, Argument, CodeObject, Counter, Kernel, Launch, Operation, RegionPath, Site, Stream,
    Thread, Value,
};

/// A site that remembers its id, so that a region costs its writer no look-up.
///
/// Use a handle with one [`Writer`](super::Writer) only.
#[derive(Clone, Debug)]
pub struct SiteHandle(Rc<Remembered>);

#[derive(Debug)]
struct Remembered {
    site: Arc<Site>,
    tag: usize,
    segment: Cell<u64>,
    id: Cell<u64>,
}

impl SiteHandle {
    /// Wraps a site. `tag` is the caller's to use, and is not stored.
    pub fn new(site: Arc<Site>, tag: usize) -> Self {
        Self(Rc::new(Remembered {
            site,
            tag,
            segment: Cell::new(0),
            id: Cell::new(0),
        }))
    }

    /// The site.
    pub fn site(&self) -> &Arc<Site> {
        &self.0.site
    }

    /// The tag that it was made with.
    #[inline]
    pub fn tag(&self) -> usize {
        self.0.tag
    }
}

/// What the current segment has defined.
#[derive(Debug, Default)]
pub(super) struct Defined {
    texts: AddressMap<str, u64>,
    sites: AddressMap<Site, u64>,
    paths: AddressMap<RegionPath, u64>,
    threads: AddressMap<Thread, u64>,
    streams: AddressMap<Stream, u64>,
    kernels: AddressMap<Kernel, u64>,
    agents: AddressMap<Agent, u64>,
    code_objects: AddressMap<CodeObject, u64>,
    operations: AddressMap<Operation, u64>,
    pub(super) counters: AddressMap<Counter, u64>,
    pub(super) launches: AddressMap<Launch, u64>,
    pub(super) shapes: HashMap<Shape, u64>,
}

impl Defined {
    pub(super) fn clear(&mut self) {
        self.texts.clear();
        self.sites.clear();
        self.paths.clear();
        self.threads.clear();
        self.streams.clear();
        self.kernels.clear();
        self.agents.clear();
        self.code_objects.clear();
        self.operations.clear();
        self.counters.clear();
        self.launches.clear();
        self.shapes.clear();
    }
}

impl Encoder {
    /// The id of `thing`, after `write` has defined it if this segment has not.
    pub(super) fn define<T: ?Sized>(
        &mut self,
        table: impl Fn(&mut Defined) -> &mut AddressMap<T, u64>,
        thing: Option<&Arc<T>>,
        write: impl FnOnce(&mut Self, &T),
    ) -> u64 {
        let Some(thing) = thing else { return 0 };
        if let Some(&id) = table(&mut self.defined).get(thing) {
            return id;
        }
        write(self, thing);
        let table = table(&mut self.defined);
        let id = table.len() as u64 + 1;
        table.insert(thing, id);
        id
    }

    pub(super) fn text_id(&mut self, text: &Arc<str>) -> u64 {
        self.define(
            |defined| &mut defined.texts,
            Some(text),
            |encoder, text| {
                encoder.record(Kind::Text, |out| out.text(text));
            },
        )
    }

    #[inline]
    pub(super) fn site_id(&mut self, SiteHandle(handle): &SiteHandle) -> u64 {
        if handle.segment.get() != self.segment {
            handle.id.set(self.look_up_site(&handle.site));
            handle.segment.set(self.segment);
        }
        handle.id.get()
    }

    #[inline(never)]
    fn look_up_site(&mut self, site: &Arc<Site>) -> u64 {
        self.define(
            |defined| &mut defined.sites,
            Some(site),
            |encoder, site| {
                let file = encoder.text_id(&site.file);
                encoder.record(Kind::Site, |out| {
                    out.text(&site.name);
                    out.number(site.kind.code());
                    out.number(file);
                    out.number(site.line);
                });
            },
        )
    }

    pub(super) fn path_id(&mut self, path: Option<&Arc<RegionPath>>) -> u64 {
        // Outermost first and in a loop: a deep path would overflow the stack in a recursion.
        let undefined: Vec<_> = std::iter::successors(path, |path| path.parent.as_ref())
            .take_while(|path| self.defined.paths.get(path).is_none())
            .collect();
        for path in undefined.into_iter().rev() {
            let parent = self.defined_path_id(path.parent.as_ref());
            let site = self.look_up_site(&path.site);
            self.record(Kind::Path, |out| {
                out.number(parent);
                out.number(site);
            });
            self.defined
                .paths
                .insert(path, self.defined.paths.len() as u64 + 1);
        }
        self.defined_path_id(path)
    }

    fn defined_path_id(&self, path: Option<&Arc<RegionPath>>) -> u64 {
        path.and_then(|path| self.defined.paths.get(path))
            .copied()
            .unwrap_or(0)
    }

    pub(super) fn thread_id(&mut self, thread: &Arc<Thread>) -> u64 {
        self.define(
            |defined| &mut defined.threads,
            Some(thread),
            |encoder, thread| {
                encoder.record(Kind::Thread, |out| {
                    out.number(thread.number);
                    out.number(thread.tid);
                    out.text(&thread.name.get());
                });
            },
        )
    }

    pub(super) fn stream_id(&mut self, stream: Option<&Arc<Stream>>) -> u64 {
        self.define(
            |defined| &mut defined.streams,
            stream,
            |encoder, stream| {
                encoder.record(Kind::Stream, |out| {
                    out.number(stream.id);
                    out.text(&stream.name.get());
                });
            },
        )
    }

    pub(super) fn kernel_id(&mut self, kernel: Option<&Arc<Kernel>>) -> u64 {
        self.define(
            |defined| &mut defined.kernels,
            kernel,
            |encoder, kernel| {
                let symbol = encoder.text_id(&kernel.symbol);
                let given_name = kernel
                    .given_name
                    .as_ref()
                    .map_or(0, |name| encoder.text_id(name));
                let code_object = encoder.code_object_id(kernel.code_object.as_ref());
                let properties = encoder.arguments(&kernel.properties);
                encoder.record(Kind::Kernel, |out| {
                    out.number(kernel.id);
                    out.number(symbol);
                    out.number(given_name);
                    out.number(code_object);
                    out.number(kernel.vector_registers);
                    out.number(kernel.accumulation_registers);
                    out.number(kernel.scalar_registers);
                    out.number(kernel.shared_bytes);
                    out.number(kernel.scratch_bytes);
                    properties.write(out);
                });
            },
        )
    }

    pub(super) fn agent_id(&mut self, agent: Option<&Arc<Agent>>) -> u64 {
        self.define(
            |defined| &mut defined.agents,
            agent,
            |encoder, agent| {
                let properties = encoder.arguments(&agent.properties);
                encoder.record(Kind::Agent, |out| {
                    out.number(agent.kind.code());
                    out.number(agent.node);
                    out.number(agent.logical_node);
                    out.number(agent.index);
                    out.optional(agent.runtime_index);
                    out.text(&agent.name);
                    out.text(&agent.architecture);
                    properties.write(out);
                });
            },
        )
    }

    pub(super) fn code_object_id(&mut self, code_object: Option<&Arc<CodeObject>>) -> u64 {
        self.define(
            |defined| &mut defined.code_objects,
            code_object,
            |encoder, code_object| {
                let agent = encoder.agent_id(code_object.agent.as_ref());
                let properties = encoder.arguments(&code_object.properties);
                encoder.record(Kind::CodeObject, |out| {
                    out.number(code_object.id);
                    out.text(&code_object.uri);
                    out.number(agent);
                    properties.write(out);
                });
            },
        )
    }

    pub(super) fn operation_id(&mut self, operation: &Arc<Operation>) -> u64 {
        self.define(
            |defined| &mut defined.operations,
            Some(operation),
            |encoder, operation| {
                let domain = encoder.text_id(&operation.domain);
                encoder.record(Kind::Operation, |out| {
                    out.number(domain);
                    out.text(&operation.name);
                });
            },
        )
    }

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
