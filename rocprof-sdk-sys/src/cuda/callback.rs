//! CUPTI's one subscription, and the callbacks that it brings on the program's own threads.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::fmt::Debug;

use super::cupti::text_or_empty;
use super::driver::ask;
use super::{Activity, ActivityKind, Cupti, Error, abi, loan, nvtx};
use crate::guard;

/// What a tool hears.
pub trait Listener: Debug + Sync {
    /// A function is entered or left.
    fn call(&self, call: &ApiCall<'_>);
    /// Something is made, during the call that makes it.
    fn resource(&self, resource: Resource<'_>);
    /// A library has said something to NVTX.
    fn nvtx(&self, event: nvtx::Event<'_>);
    /// Finished work, on CUPTI's thread or the one that flushes.
    fn activities(&self, activities: &mut dyn Iterator<Item = Activity<'_>>);
    /// CUPTI has lost this many records.
    fn dropped(&self, count: usize);
}

/// One of CUDA's two sets of functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    /// `cu*`. The runtime's launches and copies pass through it, under the same correlation id.
    Driver,
    /// `cuda*`.
    Runtime,
}

impl Api {
    pub(super) fn domain(self) -> u32 {
        match self {
            Self::Driver => abi::DRIVER_API,
            Self::Runtime => abi::RUNTIME_API,
        }
    }
}

/// One end of a call.
#[derive(Debug)]
pub struct ApiCall<'a> {
    /// Whose function it is.
    pub api: Api,
    /// Its id among [`Cupti::functions`].
    pub function: u32,
    data: &'a abi::CallData,
}

impl ApiCall<'_> {
    /// The id that the call's work will carry. It wraps around.
    pub fn correlation(&self) -> u32 {
        self.data.correlation
    }

    /// The handle of the context that it is made in.
    pub fn context(&self) -> usize {
        self.data.context
    }

    /// `None` on entry, and on exit whether it succeeded.
    pub fn succeeded(&self) -> Option<bool> {
        let is_exit = self.data.site == abi::API_EXIT;
        // SAFETY: on exit it is null or points to the result, of which none is smaller than a u32.
        is_exit.then(|| unsafe { self.data.result.as_ref() }.is_none_or(|&status| status == 0))
    }

    /// The symbol of the kernel that it launches. CUPTI promises nothing of it for other calls.
    pub fn symbol(&self) -> &CStr {
        // SAFETY: it is null or a C string, for the length of the callback.
        unsafe { text_or_empty(self.data.symbol) }
    }

    pub(super) fn parameters(&self) -> *const c_void {
        self.data.parameters
    }

    /// A word that lasts from the call's entry to its exit.
    pub fn note(&self) -> Option<&Cell<u64>> {
        // SAFETY: it is null or a word that is the tool's, and a cell has a word's layout.
        unsafe { self.data.note.cast::<Cell<u64>>().as_ref() }
    }
}

/// Something that the driver has made, or is destroying.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Resource<'a> {
    /// The graph node with this id. A launch on a capturing stream makes one, and no work.
    Node(u64),
    /// The context with this handle is about to be destroyed.
    ContextEnding(usize),
    /// A module has been loaded, or one that may be older than the subscription is being sampled.
    Module {
        /// Its id.
        id: u32,
        /// Its code.
        cubin: &'a [u8],
    },
    /// The module with this id is about to be unloaded.
    ModuleEnding(u32),
    /// A copy of a graph node, as instantiating a graph makes.
    NodeCopy {
        /// The copy's id.
        node: u64,
        /// The id of the node that was copied.
        original: u64,
    },
}

/// The right to use CUPTI, which one tool has at a time.
#[derive(Debug)]
pub struct Subscription {
    cupti: &'static Cupti,
    handle: usize,
}

impl Cupti {
    /// As [`Subscription::record`], for a callback of the tool that has the subscription.
    ///
    /// # Errors
    /// If CUPTI refuses.
    pub fn record(&self, kind: ActivityKind, is_on: bool) -> Result<(), Error> {
        let functions = &self.functions;
        let (name, function) = if is_on {
            ("cuptiActivityEnable", functions.enable_activity)
        } else {
            ("cuptiActivityDisable", functions.disable_activity)
        };
        // SAFETY: it takes any number.
        (kind.ids().iter()).try_for_each(|&id| self.check(name, unsafe { function(id) }))
    }

    /// Subscribes, with nothing turned on. Records are timed by `clock`, in nanoseconds.
    ///
    /// # Errors
    /// If another tool [has](Error::is_taken) the subscription, or the driver is too old.
    pub fn subscribe(&'static self, clock: extern "C" fn() -> u64) -> Result<Subscription, Error> {
        let functions = &self.functions;
        let mut handle = 0;
        // SAFETY: the callback gets back `self`, which is static.
        let status = unsafe { (functions.subscribe)(&raw mut handle, hear, self) };
        self.check("cuptiSubscribe", status)?;
        let subscription = Subscription {
            cupti: self,
            handle,
        };
        // SAFETY: the callbacks have the types asked for. Another tool may have replaced earlier ones.
        unsafe {
            let status = (functions.set_clock)(clock);
            self.check("cuptiActivityRegisterTimestampCallback", status)?;
            let status = (functions.set_buffers)(loan::lend, loan::take_back);
            self.check("cuptiActivityRegisterCallbacks", status)?;
        }
        Ok(subscription)
    }
}

/// # Errors
/// Each method fails if CUPTI refuses.
impl Subscription {
    /// Turns a function's callbacks on or off.
    pub fn hear_function(&self, api: Api, id: u32, is_on: bool) -> Result<(), Error> {
        self.hear(api.domain(), id, is_on)
    }

    /// Turns the callbacks of all an API's functions on or off.
    pub fn hear_api(&self, api: Api, is_on: bool) -> Result<(), Error> {
        self.hear_domain(api.domain(), is_on)
    }

    /// Turns on the callbacks for each [`Resource`] but modules.
    pub fn hear_resources(&self) -> Result<(), Error> {
        [abi::CONTEXT_ENDING, abi::NODE_CREATED, abi::NODE_CLONED]
            .into_iter()
            .try_for_each(|id| self.hear(abi::RESOURCE, id, true))
    }

    /// Turns on the callbacks for modules.
    pub fn hear_modules(&self) -> Result<(), Error> {
        [
            abi::MODULE_LOADED,
            abi::MODULE_UNLOADING,
            abi::MODULE_PROFILED,
        ]
        .into_iter()
        .try_for_each(|id| self.hear(abi::RESOURCE, id, true))
    }

    /// Turns on NVTX's callbacks, which come only if CUPTI is [its tool](nvtx::TOOL_VARIABLE).
    pub fn hear_nvtx(&self) -> Result<(), Error> {
        self.hear_domain(abi::NVTX, true)
    }

    /// Starts or stops making records of new work. Work in flight is still recorded.
    pub fn record(&self, kind: ActivityKind, is_on: bool) -> Result<(), Error> {
        self.cupti.record(kind, is_on)
    }

    fn hear(&self, domain: u32, id: u32, is_on: bool) -> Result<(), Error> {
        let enable = self.cupti.functions.enable_callback;
        // SAFETY: the handle is live.
        let status = unsafe { enable(is_on.into(), self.handle, domain, id) };
        self.cupti.check("cuptiEnableCallback", status)
    }

    fn hear_domain(&self, domain: u32, is_on: bool) -> Result<(), Error> {
        let enable = self.cupti.functions.enable_domain;
        // SAFETY: the handle is live.
        let status = unsafe { enable(is_on.into(), self.handle, domain) };
        self.cupti.check("cuptiEnableDomain", status)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and is not used again.
        unsafe { (self.cupti.functions.unsubscribe)(self.handle) };
    }
}

/// # Safety
/// `cupti` is what `subscribe` gave, and `data` is the struct that CUPTI defines for `domain`.
unsafe extern "C" fn hear(cupti: *const Cupti, domain: u32, id: u32, data: *const c_void) {
    // SAFETY: the caller's promise.
    guard::run(|| unsafe {
        let cupti = &*cupti;
        let call = |api| ApiCall {
            api,
            function: id,
            data: &*data.cast(),
        };
        match domain {
            abi::NVTX => nvtx::decode(id, &*data.cast(), |event| cupti.listener.nvtx(event)),
            // A forked child still gets callbacks, but CUPTI records nothing there.
            _ if Cupti::is_inherited() => {}
            abi::DRIVER_API => cupti.listener.call(&call(Api::Driver)),
            abi::RUNTIME_API => cupti.listener.call(&call(Api::Runtime)),
            abi::RESOURCE => {
                if let Some(resource) = resource(cupti, id, &*data.cast()) {
                    cupti.listener.resource(resource);
                }
            }
            _ => {}
        }
    });
}

/// # Safety
/// `data` came with the resource callback `id`.
unsafe fn resource<'a>(
    cupti: &Cupti,
    id: u32,
    data: &'a abi::ResourceData,
) -> Option<Resource<'a>> {
    // SAFETY: it is called only for a graph node's callbacks, whose descriptor this is.
    let graph = || unsafe { data.descriptor.cast::<abi::GraphData>().as_ref() };
    // SAFETY: as above, for a module's.
    let module = || unsafe { data.descriptor.cast::<abi::ModuleData>().as_ref() };
    // SAFETY: the node is live during its callback, and one u64 is written.
    let node_id = |node| ask(|id| unsafe { (cupti.functions.node_id)(node, id) });
    match id {
        abi::CONTEXT_ENDING => Some(Resource::ContextEnding(data.context)),
        abi::MODULE_LOADED | abi::MODULE_PROFILED => {
            let module = module().filter(|it| !it.cubin.is_null())?;
            // SAFETY: CUPTI lends that many bytes, for the length of the callback.
            let cubin = unsafe { std::slice::from_raw_parts(module.cubin, module.length) };
            Some(Resource::Module {
                id: module.id,
                cubin,
            })
        }
        abi::MODULE_UNLOADING => Some(Resource::ModuleEnding(module()?.id)),
        abi::NODE_CREATED => node_id(graph()?.node).map(Resource::Node),
        abi::NODE_CLONED => Some(Resource::NodeCopy {
            node: node_id(graph()?.node)?,
            original: node_id(graph()?.original_node)?,
        }),
        _ => None,
    }
}
