//! Subscribing to CUPTI, and its callbacks on the program's threads.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::fmt::Debug;
use std::sync::atomic::Ordering::SeqCst;

use super::cupti::text_or_empty;
use super::driver::query;
use super::{Activity, ActivityKind, Context, Cupti, GraphAction, Purpose, abi, buffers, nvtx};
use crate::{Error, guard};

/// A tool's callbacks.
pub trait Listener: Debug + Sync {
    /// A CUDA function is entered or left.
    fn on_call(&self, call: &ApiCall<'_>);
    /// The driver creates or destroys a resource, during the call that does so.
    fn on_resource(&self, resource: Resource<'_>);
    /// A library has called NVTX.
    fn on_nvtx(&self, event: nvtx::Event<'_>);
    /// Finished work, on CUPTI's thread or the one that flushes.
    fn on_activities(&self, activities: &mut dyn Iterator<Item = Activity<'_>>);
    /// CUPTI has lost this many records.
    fn on_dropped(&self, count: usize);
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

/// The entry to a call, or its exit.
#[derive(Debug)]
pub struct ApiCall<'a> {
    /// The API that the function belongs to.
    pub api: Api,
    /// Its callback id.
    pub function: u32,
    pub(super) cupti: &'static Cupti,
    pub(super) data: &'a abi::CallData,
}

impl ApiCall<'_> {
    /// The id that the call's work will carry. It wraps around.
    pub fn correlation(&self) -> u32 {
        self.data.correlation
    }

    /// The context that is current for the call.
    pub fn context(&self) -> Context {
        Context(self.data.context)
    }

    /// `None` on entry, and on exit whether it succeeded.
    pub fn succeeded(&self) -> Option<bool> {
        let is_exit = self.data.site == abi::API_EXIT;
        // SAFETY: on exit it is null or points to the result, of which none is smaller than a u32.
        is_exit.then(|| unsafe { self.data.result.as_ref() }.is_none_or(|&status| status == 0))
    }

    /// What the function does. The runtime's functions do their work through the driver's.
    #[inline]
    pub fn purpose(&self) -> Purpose {
        let purpose = self.cupti.purposes().get(self.function as usize);
        *(purpose.filter(|_| self.api == Api::Driver)).unwrap_or(&Purpose::Other)
    }

    /// The handle of the executable graph that the call acts on. A new one has none until the exit.
    pub fn executable_graph(&self) -> Option<usize> {
        let first = self.data.parameters;
        // SAFETY: the first parameter is as `GraphAction` says, and a call that succeeds has
        // written the handle.
        unsafe {
            match self.purpose() {
                Purpose::Graph(GraphAction::Instantiate) => {
                    let handle = first.cast::<*const usize>().as_ref()?;
                    (self.succeeded()?).then(|| handle.as_ref().copied())?
                }
                Purpose::Graph(_) => first.cast::<usize>().as_ref().copied(),
                _ => None,
            }
        }
    }

    /// The symbol of the kernel that a driver function launches. It is empty for any other call.
    pub fn symbol(&self) -> &CStr {
        if !matches!(self.purpose(), Purpose::Launch(_)) {
            return c"";
        }
        // SAFETY: for a launch it is null or a C string, for the length of the callback.
        unsafe { text_or_empty(self.data.symbol) }
    }

    /// A word of the tool's, which CUPTI keeps from the call's entry to its exit.
    pub fn user_data(&self) -> Option<&Cell<u64>> {
        // SAFETY: it is null or a word that is the tool's, and a cell has a word's layout.
        unsafe { self.data.user_data.cast::<Cell<u64>>().as_ref() }
    }
}

/// A resource that the driver has created, or is destroying.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Resource<'a> {
    /// A graph node, by id. A launch on a capturing stream creates one instead of work.
    NodeCreated(u64),
    /// This context is about to be destroyed.
    ContextDestroying(Context),
    /// A module has been loaded or, perhaps older than the subscription, is being sampled.
    Module {
        /// Its id.
        id: u32,
        /// Its code.
        cubin: &'a [u8],
    },
    /// The module with this id is about to be unloaded.
    ModuleUnloading(u32),
    /// A copy of a graph node, as instantiating a graph makes.
    NodeCloned {
        /// The copy's id.
        node: u64,
        /// The id of the node that was copied.
        original: u64,
    },
}

/// The subscription to CUPTI. A process has at most one.
#[derive(Debug)]
pub struct Subscription {
    cupti: &'static Cupti,
    handle: usize,
}

impl Cupti {
    /// Starts or stops recording new work. Work in flight is still recorded.
    ///
    /// # Errors
    /// If CUPTI refuses.
    pub fn set_activity(&self, kind: ActivityKind, is_on: bool) -> Result<(), Error> {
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
    /// If another tool has subscribed, or the driver is too old.
    pub fn subscribe(&'static self, clock: extern "C" fn() -> u64) -> Result<Subscription, Error> {
        // Before any callback needs them.
        self.purposes();
        let functions = &self.functions;
        let mut handle = 0;
        // SAFETY: the callback gets back `self`, which is static.
        let status = unsafe { (functions.subscribe)(&raw mut handle, on_callback, self) };
        self.check("cuptiSubscribe", status)?;
        self.is_subscribed.store(true, SeqCst);
        let subscription = Subscription {
            cupti: self,
            handle,
        };
        // SAFETY: the callbacks have the types asked for. Another tool may have replaced earlier ones.
        unsafe {
            let status = (functions.set_clock)(clock);
            self.check("cuptiActivityRegisterTimestampCallback", status)?;
            let status =
                (functions.set_buffers)(buffers::buffer_requested, buffers::buffer_completed);
            self.check("cuptiActivityRegisterCallbacks", status)?;
        }
        Ok(subscription)
    }
}

/// # Errors
/// Each method fails if CUPTI refuses.
impl Subscription {
    /// Enables the callbacks of the driver's functions whose purpose `is_wanted`.
    pub fn enable_functions(&self, is_wanted: impl Fn(Purpose) -> bool) -> Result<(), Error> {
        let mut wanted = (0..)
            .zip(self.cupti.purposes())
            .filter(|it| is_wanted(*it.1));
        wanted.try_for_each(|(id, _)| self.enable_callbacks(abi::DRIVER_API, &[id]))
    }

    /// Unsubscribes, and detaches CUPTI from the driver. Only then do launches cost nothing extra.
    ///
    /// Call it as a CUDA function returns, after a flush. It waits for all running work, blocks
    /// every launch meanwhile, and discards the records that CUPTI holds. Correlation ids restart.
    pub fn finalize(self) -> Result<(), Error> {
        let cupti = self.cupti;
        drop(self);
        // SAFETY: it takes nothing, and CUPTI starts again at the next subscription.
        let status = unsafe { (cupti.functions.finalize)() };
        cupti.pool.forget_buffers_in_use();
        cupti.check("cuptiFinalize", status)
    }

    /// Enables the callbacks of all an API's functions.
    pub fn enable_api(&self, api: Api) -> Result<(), Error> {
        self.enable_domain(api.domain())
    }

    /// Enables the callbacks for each [`Resource`] but modules.
    pub fn enable_resources(&self) -> Result<(), Error> {
        let ids = [abi::CONTEXT_DESTROYING, abi::NODE_CREATED, abi::NODE_CLONED];
        self.enable_callbacks(abi::RESOURCE, &ids)
    }

    /// Enables the callbacks for modules.
    pub fn enable_modules(&self) -> Result<(), Error> {
        let ids = [
            abi::MODULE_LOADED,
            abi::MODULE_UNLOADING,
            abi::MODULE_PROFILED,
        ];
        self.enable_callbacks(abi::RESOURCE, &ids)
    }

    /// Enables NVTX's callbacks, which come only if CUPTI is [NVTX's tool](nvtx::TOOL_VARIABLE).
    pub fn enable_nvtx(&self) -> Result<(), Error> {
        self.enable_domain(abi::NVTX)
    }

    fn enable_callbacks(&self, domain: u32, ids: &[u32]) -> Result<(), Error> {
        ids.iter().try_for_each(|&id| {
            // SAFETY: the handle is live.
            let status =
                unsafe { (self.cupti.functions.enable_callback)(1, self.handle, domain, id) };
            self.cupti.check("cuptiEnableCallback", status)
        })
    }

    fn enable_domain(&self, domain: u32) -> Result<(), Error> {
        // SAFETY: the handle is live.
        let status = unsafe { (self.cupti.functions.enable_domain)(1, self.handle, domain) };
        self.cupti.check("cuptiEnableDomain", status)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.cupti.is_subscribed.store(false, SeqCst);
        // SAFETY: the handle is live, and is not used again.
        unsafe { (self.cupti.functions.unsubscribe)(self.handle) };
    }
}

/// # Safety
/// `cupti` is what `subscribe` gave, and `data` is the struct that CUPTI defines for `domain`.
unsafe extern "C" fn on_callback(cupti: *const Cupti, domain: u32, id: u32, data: *const c_void) {
    // SAFETY: the caller's promise.
    guard::run(|| unsafe {
        let cupti = &*cupti;
        let call = |api| ApiCall {
            api,
            function: id,
            cupti,
            data: &*data.cast(),
        };
        match domain {
            abi::NVTX => nvtx::decode(id, &*data.cast(), |event| cupti.listener.on_nvtx(event)),
            // A forked child still gets callbacks, but CUPTI records nothing there.
            _ if Cupti::is_inherited() => {}
            abi::DRIVER_API => cupti.listener.on_call(&call(Api::Driver)),
            abi::RUNTIME_API => cupti.listener.on_call(&call(Api::Runtime)),
            abi::RESOURCE => {
                if let Some(resource) = resource(cupti, id, &*data.cast()) {
                    cupti.listener.on_resource(resource);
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
    let node_id = |node| query(|id| unsafe { (cupti.functions.node_id)(node, id) });
    match id {
        abi::CONTEXT_DESTROYING => Some(Resource::ContextDestroying(Context(data.context))),
        abi::MODULE_LOADED | abi::MODULE_PROFILED => {
            let module = module().filter(|it| !it.cubin.is_null())?;
            // SAFETY: CUPTI passes that many bytes, for the length of the callback.
            let cubin = unsafe { std::slice::from_raw_parts(module.cubin, module.length) };
            Some(Resource::Module {
                id: module.id,
                cubin,
            })
        }
        abi::MODULE_UNLOADING => Some(Resource::ModuleUnloading(module()?.id)),
        abi::NODE_CREATED => node_id(graph()?.node).map(Resource::NodeCreated),
        abi::NODE_CLONED => Some(Resource::NodeCloned {
            node: node_id(graph()?.node)?,
            original: node_id(graph()?.original_node)?,
        }),
        _ => None,
    }
}
