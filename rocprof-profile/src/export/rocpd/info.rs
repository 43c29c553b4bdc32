//! The rows that events refer to. AMD's views drop an event if any of them is missing.

use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::by_address::{AddressMap, address};
use rocprof_core::model::{Agent, AgentKind, Argument, Kernel, Process, Stream, Thread};
use rocprof_core::{Id, Interner, NameStyle, id};
use serde_json::json;

use super::database::{Database, insert};
use crate::amd::extras::ProcessExtras;
use crate::amd::{self, agent};
use crate::export::ids::Ids;
use crate::{Run, View};

/// Row ids from here on replace original ids that another process has taken.
const FIRST_SPARE: u64 = 1 << 32;

id! { pub(super) struct RowId; }

impl RowId {
    /// SQLite counts rows from 1.
    pub(super) fn number(self) -> u64 {
        self.index() as u64 + 1
    }
}

#[derive(Debug)]
pub(super) struct Info {
    pub(super) database: Database,
    /// The row ids of the current process and of its node.
    pub(super) pid: u64,
    pub(super) nid: u64,
    view: View,
    ids: HashMap<&'static str, Ids>,
    strings: Interner<RowId, Box<str>>,
    /// By host and by the pid's repeat count, since AMD's converters select by node and pid.
    nodes: Interner<RowId, (String, u32)>,
    profiles: HashMap<(String, u32), u32>,
    own: ProcessRows,
}

/// The row ids that belong to the current process.
#[derive(Debug, Default)]
struct ProcessRows {
    threads: HashMap<u32, (u64, Option<Arc<Thread>>)>,
    tracks: HashMap<u64, u64>,
    streams: HashMap<Option<u64>, (u64, Option<Arc<Stream>>)>,
    queues: HashMap<Option<u64>, u64>,
    agents: AddressMap<Agent, u64>,
    kernels: AddressMap<Kernel, u64>,
    /// By address, which `kernels` keeps alive.
    code_objects: HashMap<Option<usize>, u64>,
}

impl Info {
    pub(super) fn new(database: Database, view: View) -> Self {
        Self {
            database,
            pid: 0,
            nid: 0,
            view,
            ids: HashMap::new(),
            strings: Interner::default(),
            nodes: Interner::default(),
            profiles: HashMap::new(),
            own: ProcessRows::default(),
        }
    }

    pub(super) fn begin_process(&mut self, process: &Process) {
        self.pid = self.claim("process", Some(process.pid.into()));
        let repeat = self
            .profiles
            .entry((process.host.clone(), process.pid))
            .or_default();
        *repeat += 1;
        let next = self.nodes.len() as u64 + 1;
        let key = (process.host.clone(), *repeat);
        self.nid = self.nodes.intern(key, || ()).number();
        if self.nid == next {
            insert!(self.database, "info_node",
                id: next, hash: next, machine_id: &*format!("{next:032x}"), system_name: "Linux",
                hostname: &*process.host, release: "", version: "", hardware_name: "", domain_name: "");
        }
    }

    /// Writes the rows that can change until the end: the process, its threads and its streams.
    pub(super) fn conclude(&mut self, run: &Run) {
        let (own, process) = (std::mem::take(&mut self.own), run.process());
        let (nid, pid, ppid) = (self.nid, self.pid, process.parent_pid);
        let mut extras = ProcessExtras::new(run);
        for (tid, (id, thread)) in own.threads {
            let name = thread
                .map(|thread| thread.name.get())
                .filter(|name| !name.is_empty());
            insert!(self.database, "info_thread",
                id: id, nid: nid, ppid: ppid, pid: pid, tid: tid, name: name.as_deref());
        }
        for (handle, (id, stream)) in own.streams {
            let given = stream
                .map(|stream| stream.name.get())
                .filter(|name| !name.is_empty());
            let given = given.map(|name| name.to_string());
            extras.streams.extend(handle.zip(given.clone()));
            insert!(self.database, "info_stream",
                id: id, nid: nid, pid: pid, name: &*given.unwrap_or_else(|| title("Stream", handle)),
                extdata: json!({ "handle": handle }));
        }
        extras.streams.sort();
        let variables: serde_json::Value = process.variables.iter().cloned().collect();
        // AMD's Perfetto converter crashes on an empty command.
        let mut command = process.command.join(" ");
        if command.trim().is_empty() {
            command = "process".into();
        }
        let (start, end) = (process.start.nanos(), run.conclusion.end.nanos());
        insert!(self.database, "info_process",
            id: pid, nid: nid, ppid: ppid, pid: process.pid, init: start, start: start, fini: end,
            end: end, command: &*command, environment: variables,
            extdata: json!({ "rocprof": extras }));
    }

    #[inline]
    pub(super) fn string(&mut self, text: &str) -> u64 {
        let next = self.strings.len() as u64 + 1;
        let add_row = || insert!(self.database, "string", id: next, string: text);
        self.strings.intern_text(text, add_row).number()
    }

    /// Unattributed work goes to the thread 0.
    #[inline]
    pub(super) fn thread(&mut self, thread: Option<&Arc<Thread>>) -> u64 {
        let tid = thread.map_or(0, |thread| thread.tid);
        if let Some(&(id, _)) = self.own.threads.get(&tid) {
            return id;
        }
        let id = self.claim("thread", Some(tid.into()));
        self.own.threads.insert(tid, (id, thread.cloned()));
        id
    }

    /// The track of a thread's marks.
    pub(super) fn track(&mut self, thread: &Arc<Thread>) -> u64 {
        let tid = self.thread(Some(thread));
        if let Some(&id) = self.own.tracks.get(&tid) {
            return id;
        }
        let id = self.claim("track", Some(tid));
        insert!(self.database, "track",
            id: id, nid: self.nid, pid: self.pid, tid: tid, name_id: self.string(amd::MARKER));
        self.own.tracks.insert(tid, id);
        id
    }

    pub(super) fn stream(&mut self, stream: Option<&Arc<Stream>>) -> u64 {
        let handle = stream.map(|stream| stream.id);
        if let Some(&(id, _)) = self.own.streams.get(&handle) {
            return id;
        }
        let id = self.claim("stream", handle);
        self.own.streams.insert(handle, (id, stream.cloned()));
        id
    }

    pub(super) fn queue(&mut self, handle: Option<u64>) -> u64 {
        if let Some(&id) = self.own.queues.get(&handle) {
            return id;
        }
        let id = self.claim("queue", handle);
        insert!(self.database, "info_queue",
            id: id, nid: self.nid, pid: self.pid, name: &*title("Queue", handle),
            extdata: json!({ "handle": handle }));
        self.own.queues.insert(handle, id);
        id
    }

    pub(super) fn agent(&mut self, agent: &Arc<Agent>) -> u64 {
        if let Some(&id) = self.own.agents.get(agent) {
            return id;
        }
        let id = self.claim("agent", Some(agent.node.into()));
        let text = |key| agent::property(agent, key).to_string();
        insert!(self.database, "info_agent",
            id: id, nid: self.nid, pid: self.pid,
            type: if agent.kind == AgentKind::Cpu { "CPU" } else { "GPU" },
            absolute_index: agent.node, logical_index: agent.logical_node, type_index: agent.index,
            uuid: number(&agent.properties, "device_id"), name: &*text("name"),
            model_name: &*text("model_name"), vendor_name: &*text("vendor_name"),
            product_name: &*agent.name, user_name: &*agent.name, extdata: agent::to_json(agent, id + 1));
        self.own.agents.insert(agent, id);
        id
    }

    /// `agent` is where it ran, and is used if its code object has no agent.
    pub(super) fn kernel(&mut self, kernel: &Arc<Kernel>, agent: &Arc<Agent>) -> u64 {
        if let Some(&id) = self.own.kernels.get(kernel) {
            return id;
        }
        let id = self.claim("kernel", Some(kernel.id));
        let reported = |key| number(&kernel.properties, key);
        insert!(self.database, "info_kernel_symbol",
        id: id, nid: self.nid, pid: self.pid, code_object_id: self.code_object(kernel, agent),
        kernel_name: &*kernel.symbol, display_name: &*kernel.name(self.view.names),
        kernel_object: reported("kernel_object"),
        kernarg_segment_size: reported("kernarg_segment_size"),
        kernarg_segment_alignment: reported("kernarg_segment_alignment"),
        group_segment_size: kernel.shared_bytes, private_segment_size: kernel.scratch_bytes,
        sgpr_count: kernel.scalar_registers, arch_vgpr_count: kernel.vector_registers,
        accum_vgpr_count: kernel.accumulation_registers,
        extdata: json!({
            "kernel_id": id,
            "formatted_kernel_name": kernel.name(self.view.names),
            "demangled_kernel_name": kernel.name(NameStyle::Demangled),
            "truncated_kernel_name": kernel.name(NameStyle::Truncated),
        }));
        self.own.kernels.insert(kernel, id);
        id
    }

    fn code_object(&mut self, kernel: &Kernel, agent: &Arc<Agent>) -> u64 {
        let key = kernel.code_object.as_ref().map(address);
        if let Some(&id) = self.own.code_objects.get(&key) {
            return id;
        }
        let object = kernel.code_object.clone().unwrap_or_default();
        let id = self.claim("code_object", Some(object.id));
        let reported = |key| number(&object.properties, key);
        insert!(self.database, "info_code_object",
            id: id, nid: self.nid, pid: self.pid,
            agent_id: self.agent(object.agent.as_ref().unwrap_or(agent)), uri: &*object.uri,
            load_base: reported("load_base"), load_size: reported("load_size"),
            load_delta: reported("load_delta"));
        self.own.code_objects.insert(key, id);
        id
    }

    fn claim(&mut self, table: &'static str, wanted: Option<u64>) -> u64 {
        let ids = self
            .ids
            .entry(table)
            .or_insert_with(|| Ids::with_spares_from(FIRST_SPARE));
        ids.claim(wanted)
    }
}

fn title(kind: &str, handle: Option<u64>) -> String {
    match handle {
        None => format!("Unknown {kind}"),
        Some(0) => format!("Default {kind}"),
        Some(handle) => format!("{kind} {handle}"),
    }
}

fn number(properties: &[Argument], key: &str) -> u64 {
    Argument::find(properties, key)
        .and_then(|value| value.as_u64())
        .unwrap_or(0)
}
