//! Hardware counters: which an agent has, and their values for a dispatch or a whole device.

use std::ffi::{CStr, c_int};
use std::{ptr, slice};

use super::abi::{self, Data, Status};
use super::sdk::call;
use super::{Context, Sdk, Setup};
use crate::{Error, guard};

/// A counter that an agent has.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CounterInfo {
    /// The SDK's id, which depends on its file of definitions.
    pub id: u64,
    /// Its name.
    pub name: String,
    /// What it counts.
    pub description: String,
    /// The hardware block of a basic counter.
    pub block: String,
    /// The expression of a derived counter.
    pub expression: String,
    /// Whether it is a property of the agent.
    pub is_constant: bool,
    /// Each dimension's id, name and size.
    pub dimensions: Vec<(u64, String, usize)>,
}

impl CounterInfo {
    /// The id without the agent that ROCm 7.2 puts in its upper half, which a value's id may lack.
    pub fn number(&self) -> u32 {
        self.id as u32
    }
}

/// A set of counters that one agent can count at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Config(u64);

/// A tool's callbacks for counting dispatches.
pub trait CounterHooks {
    /// The counters to collect for this dispatch, if any. It is called on the enqueuing thread.
    fn choose(dispatch: &abi::DispatchInfo) -> Option<Config>;
    /// Receives the dispatch's values.
    fn on_values(dispatch: &abi::DispatchInfo, values: &[abi::CounterValue]);
}

/// The SDK's functions for counters, from 0.5 (ROCm 6.3) on.
#[derive(Debug)]
pub struct Counters<'a> {
    sdk: &'a Sdk,
    list: abi::ListCounters,
    describe: abi::DescribeCounter,
    dimensions: abi::ListDimensions,
    create: abi::CreateConfig,
    destroy: abi::DestroyConfig,
    counter_of: abi::CounterOfValue,
    position_of: abi::PositionOfValue,
}

impl Sdk {
    /// Finds the functions. Calling any of them aborts if the SDK's definitions are missing.
    pub fn counters(&self) -> Result<Counters<'_>, Error> {
        let library = self.library;
        // An SDK that has this function passes its records in the layouts declared here.
        const SINCE_0_5: &CStr = c"rocprofiler_configure_callback_dispatch_counting_service";
        // SAFETY: each type is declared after its function. Two were renamed in 1.0.
        unsafe {
            library.function::<abi::CountDispatches>(SINCE_0_5)?;
            Ok(Counters {
                sdk: self,
                list: library.function(c"rocprofiler_iterate_agent_supported_counters")?,
                describe: library.function(c"rocprofiler_query_counter_info")?,
                dimensions: library.function(c"rocprofiler_iterate_counter_dimensions")?,
                create: (library.function(c"rocprofiler_create_counter_config"))
                    .or_else(|_| library.function(c"rocprofiler_create_profile_config"))?,
                destroy: (library.function(c"rocprofiler_destroy_counter_config"))
                    .or_else(|_| library.function(c"rocprofiler_destroy_profile_config"))?,
                counter_of: library.function(c"rocprofiler_query_record_counter_id")?,
                position_of: library.function(c"rocprofiler_query_record_dimension_position")?,
            })
        }
    }
}

/// Appends the SDK's items to the vector at `list`.
pub(super) unsafe extern "C" fn gather<T: Copy>(
    _: u64,
    items: *const T,
    count: usize,
    list: Data,
) -> Status {
    if count > 0 {
        // SAFETY: the SDK passes `count` items, and each caller passes a vector of them.
        unsafe { (*list.cast::<Vec<T>>()).extend(slice::from_raw_parts(items, count)) };
    }
    abi::SUCCESS
}

impl Counters<'_> {
    /// Every counter of an agent.
    pub fn of_agent(&self, agent: u64) -> Result<Vec<CounterInfo>, Error> {
        let mut ids = Vec::<u64>::new();
        // SAFETY: the callback runs only during the call.
        let status = unsafe { (self.list)(agent, gather, (&raw mut ids).cast()) };
        self.sdk
            .check("rocprofiler_iterate_agent_supported_counters", status)?;
        ids.into_iter().map(|id| self.describe(id)).collect()
    }

    fn describe(&self, id: u64) -> Result<CounterInfo, Error> {
        let (mut info, mut dimensions) = (
            abi::CounterV0::default(),
            Vec::<abi::Dimension<'static>>::new(),
        );
        // SAFETY: the struct is of the version asked for, and the callback runs only during the
        // call. The texts last as long as the SDK. A counter with no dimension gives an error.
        let status = unsafe {
            (self.dimensions)(id, gather, (&raw mut dimensions).cast());
            (self.describe)(id, abi::COUNTER_VERSION, (&raw mut info).cast())
        };
        self.sdk.check("rocprofiler_query_counter_info", status)?;
        let dimension =
            |it: abi::Dimension<'_>| (it.id, it.name.get().into(), it.instance_size as usize);
        Ok(CounterInfo {
            id,
            name: info.name.get().into(),
            description: info.description.get().into(),
            block: info.block.get().into(),
            expression: info.expression.get().into(),
            is_constant: info.is_constant & 1 != 0,
            dimensions: dimensions.into_iter().map(dimension).collect(),
        })
    }

    /// `None` if the counters do not fit the agent's hardware together.
    pub fn configure(&self, agent: u64, counters: &[u64]) -> Result<Option<Config>, Error> {
        // With a handle other than zero, the SDK would extend that configuration.
        let mut handle = 0;
        // SAFETY: it reads that many ids, and writes one handle.
        let status =
            unsafe { (self.create)(agent, counters.as_ptr(), counters.len(), &mut handle) };
        match self.sdk.check("rocprofiler_create_counter_config", status) {
            Err(error) if error.is("EXCEEDS_HW_LIMIT") => Ok(None),
            outcome => outcome.map(|()| Some(Config(handle))),
        }
    }

    /// Frees a configuration that no dispatch will be given any more.
    pub fn destroy(&self, config: Config) {
        let _ = (self.sdk).call_with_handle(
            "rocprofiler_destroy_counter_config",
            self.destroy,
            config.0,
        );
    }

    /// The [`number`](CounterInfo::number) of the counter that a value is of.
    pub fn counter_of(&self, value: &abi::CounterValue) -> u32 {
        let mut id = 0;
        // SAFETY: it takes any number, and writes one id.
        unsafe { (self.counter_of)(value.id, &mut id) };
        id as u32
    }

    /// Where a value's instance lies along one of its counter's dimensions.
    pub fn position_of(&self, value: &abi::CounterValue, dimension: u64) -> usize {
        let mut position = 0;
        // SAFETY: it takes any value's id, and writes one size.
        unsafe { (self.position_of)(value.id, dimension, &mut position) };
        position
    }

    /// What the device has counted since `context` started. It waits for the GPU.
    pub fn sample(
        &self,
        context: Context,
        capacity: usize,
    ) -> Result<Vec<abi::CounterValue>, Error> {
        let (mut values, mut count) = (vec![abi::CounterValue::default(); capacity], capacity);
        // SAFETY: the type is the function's in each version that `count_device` accepts, and it
        // writes no more values than it is told.
        unsafe {
            call!(self.sdk, c"rocprofiler_sample_device_counting_service": abi::SampleDevice,
                (context.0, 0, 0, values.as_mut_ptr(), &mut count))
        }?;
        values.truncate(count);
        Ok(values)
    }
}

impl Setup<'_> {
    /// Counts dispatches with `C` while `context` runs. This serialises every kernel.
    pub fn count_dispatches<C: CounterHooks>(&self, context: Context) -> Result<(), Error> {
        unsafe extern "C" fn choose<C: CounterHooks>(
            data: abi::CountedDispatch,
            config: *mut u64,
            _user_data: Data,
            _: Data,
        ) {
            if let Some(Config(handle)) = guard::or(None, || C::choose(&data.dispatch_info.0)) {
                // SAFETY: the SDK passes a handle to fill in.
                unsafe { *config = handle };
            }
        }
        unsafe extern "C" fn on_values<C: CounterHooks>(
            data: abi::CountedDispatch,
            values: *const abi::CounterValue,
            count: usize,
            _user_data: u64,
            _: Data,
        ) {
            // SAFETY: the SDK passes `count` values.
            let values = (count > 0).then(|| unsafe { slice::from_raw_parts(values, count) });
            guard::run(|| C::on_values(&data.dispatch_info.0, values.unwrap_or_default()));
        }
        // SAFETY: the types are the function's and its callbacks'.
        unsafe {
            call!(self.sdk, c"rocprofiler_configure_callback_dispatch_counting_service":
                abi::CountDispatches,
                (context.0, choose::<C>, ptr::null_mut(), on_values::<C>, ptr::null_mut()))
        }
    }

    /// Counts a whole agent while `context` runs. `choose` selects the counters at each start.
    pub fn count_device(
        &self,
        context: Context,
        agent: u64,
        choose: fn(u64) -> Option<Config>,
    ) -> Result<(), Error> {
        unsafe extern "C" fn on_start(
            context: u64,
            agent: u64,
            set: unsafe extern "C" fn(u64, u64) -> c_int,
            choose: Data,
        ) {
            // SAFETY: the data is the function that was passed below, and `set` is the SDK's.
            unsafe {
                let choose = std::mem::transmute::<Data, fn(u64) -> Option<Config>>(choose);
                guard::or(None, || choose(agent)).map(|Config(handle)| set(context, handle));
            }
        }
        let version = self.sdk.version();
        if (version.major, version.minor) < (0, 6) {
            return Err(Error::UnknownVersion(version));
        }
        // SAFETY: the types are the function's and its callback's. No buffer is needed.
        unsafe {
            call!(self.sdk, c"rocprofiler_configure_device_counting_service": abi::CountDevice,
                (context.0, 0, agent, on_start, choose as Data))
        }
    }
}
