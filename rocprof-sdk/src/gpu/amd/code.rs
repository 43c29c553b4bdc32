//! Code objects and their kernels, tracked from registration on. A dispatch has only a kernel's id.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use rocprof_core::model::{Argument, CodeObject, CodeObjectChange, Kernel, Value};
use rocprof_sdk_sys::rocprofiler::{Payload, Phase, Record, abi};

use super::{agents, current, tool};
use crate::common::feed::{Feed, Report};
use crate::common::{IdMap, id_map, lock};
use crate::os::clock;

/// How many unloaded kernels are kept, for dispatches that have yet to be reported.
const MAX_UNLOADED: usize = 1 << 16;

static CODE: Mutex<Code> = Mutex::new(Code {
    loaded: BTreeMap::new(),
    kernels: id_map(),
    by_object: id_map(),
    unloaded: VecDeque::new(),
});

struct Code {
    loaded: BTreeMap<u64, CodeObjectChange>,
    kernels: IdMap<Symbol>,
    /// The ids of the loaded kernels, by the descriptor address that packets contain.
    by_object: IdMap<u64>,
    /// The ids of the unloaded kernels, oldest first.
    unloaded: VecDeque<u64>,
}

/// Smaller than a `Kernel`, because libraries load hundreds of thousands and run few.
struct Symbol {
    name: Arc<str>,
    code_object: Option<Arc<CodeObject>>,
    fields: abi::KernelSymbol<'static>,
    host_function: Option<u64>,
}

pub(super) fn on_record(record: &Record<'_>) {
    // The SDK unloads everything at exit, and a forked child may have inherited a held lock.
    if tool::is_forked_from_gpu_process() {
        return;
    }
    let is_unload = record.phase == Phase::Exit;
    let mut code = lock(&CODE);
    match record.payload() {
        Payload::CodeObject(object) => {
            super::instruction_profiling::on_code_object(object.code_object_id, record);
            let known = code.loaded.remove(&object.code_object_id);
            let mut change = CodeObjectChange::default();
            change.code_object = known.map_or_else(|| describe(&object), |it| it.code_object);
            (change.time, change.unloaded) = (clock::boot_time(), is_unload);
            if !is_unload {
                code.loaded.insert(object.code_object_id, change.clone());
            }
            current::report(Report::CodeObject(change));
        }
        Payload::KernelSymbol(kernel) if is_unload => {
            code.by_object.remove(&kernel.kernel_object);
            code.unloaded.push_back(kernel.kernel_id);
            if code.unloaded.len() > MAX_UNLOADED
                && let Some(oldest) = code.unloaded.pop_front()
            {
                code.kernels.remove(&oldest);
            }
        }
        Payload::KernelSymbol(kernel) => {
            let load = code.loaded.get(&kernel.code_object_id);
            let symbol = Symbol {
                name: kernel.kernel_name.get().into(),
                code_object: load.map(|load| Arc::clone(&load.code_object)),
                fields: kernel.without_name(),
                host_function: None,
            };
            code.kernels.insert(kernel.kernel_id, symbol);
            code.by_object
                .insert(kernel.kernel_object, kernel.kernel_id);
        }
        Payload::HostFunction(function) => {
            if let Some(symbol) = code.kernels.get_mut(&function.kernel_id) {
                symbol.host_function = Some(function.host_function);
            }
        }
        _ => {}
    }
}

/// Reports the code objects that were loaded before a new profile began.
pub(super) fn report_existing(feed: &Feed) {
    for load in lock(&CODE).loaded.values() {
        feed.push(Report::CodeObject(load.clone()));
    }
}

/// 0 if no loaded kernel has that address.
pub(super) fn kernel_id(object: u64) -> u64 {
    lock(&CODE).by_object.get(&object).copied().unwrap_or(0)
}

pub(super) fn kernel(id: u64) -> Option<Kernel> {
    let code = lock(&CODE);
    let symbol = code.kernels.get(&id)?;
    let fields = &symbol.fields;
    let mut kernel = Kernel::default();
    kernel.id = id;
    kernel.symbol = Arc::clone(&symbol.name);
    kernel.code_object.clone_from(&symbol.code_object);
    kernel.vector_registers = fields.arch_vgpr_count;
    kernel.accumulation_registers = fields.accum_vgpr_count;
    kernel.scalar_registers = fields.sgpr_count;
    kernel.shared_bytes = fields.group_segment_size;
    kernel.scratch_bytes = fields.private_segment_size;
    let others = fields
        .numbers()
        .filter(|(name, _)| name.starts_with("kern") && *name != "kernel_id");
    let host_function = symbol
        .host_function
        .map(|address| ("host_function", address));
    kernel.properties = others.chain(host_function).map(property).collect();
    Some(kernel)
}

fn describe(from: &abi::CodeObject<'_>) -> Arc<CodeObject> {
    const NOT_PROPERTIES: [&str; 4] = ["size", "code_object_id", "rocp_agent", "hsa_agent"];
    let mut object = CodeObject::default();
    object.id = from.code_object_id;
    object.uri = from.uri.get().into_owned();
    object.agent = agents::get(from.rocp_agent).cloned();
    let others = from
        .numbers()
        .filter(|(name, _)| !NOT_PROPERTIES.contains(name));
    object.properties = others.map(property).collect();
    Arc::new(object)
}

fn property((name, value): (&str, u64)) -> Argument {
    Argument::new(name, Value::Unsigned(value))
}
