//! PC sampling, from SDK 1.0.

use std::ffi::c_int;

use super::abi::{self, Data, Status, read_sized};
use super::sdk::call;
use super::{Buffer, Context, Sdk, Setup};
use crate::Error;

/// The category of a buffer's records.
const PC_SAMPLING: u32 = 2;

/// One way in which an agent can be sampled: `rocprofiler_pc_sampling_configuration_t`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct SamplingConfiguration {
    size: u64,
    method: c_int,
    unit: c_int,
    /// The shortest interval between samples.
    pub min_interval: u64,
    /// The longest.
    pub max_interval: u64,
    flags: u64,
}

impl SamplingConfiguration {
    /// Whether the hardware takes the samples. Otherwise the host interrupts waves with a trap.
    pub fn is_stochastic(&self) -> bool {
        self.method == 1
    }

    /// What an interval counts.
    pub fn unit(&self) -> &'static str {
        match self.unit {
            1 => "instructions",
            2 => "cycles",
            _ => "µs",
        }
    }

    /// Whether the interval must be a power of two.
    pub fn needs_power_of_two(&self) -> bool {
        self.flags & 1 == 1
    }
}

/// One sample of a wave's program counter.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct PcSample {
    /// The id of the code object, or 0 if the address is in none.
    pub code_object: u64,
    /// The offset in it, or else the address.
    pub offset: u64,
    /// When, on the boot clock.
    pub time: u64,
    /// The id of the dispatch.
    pub dispatch: u64,
    /// If the wave could not issue, the index of the reason in [`Self::STALLS`].
    pub stall: Option<usize>,
}

impl PcSample {
    /// `rocprofiler_pc_sampling_instruction_not_issued_reason_t`.
    pub const STALLS: [&str; 10] = [
        "none",
        "no_instruction_available",
        "alu_dependency",
        "waitcnt",
        "internal_instruction",
        "barrier_wait",
        "arbiter_not_win",
        "arbiter_win_ex_stall",
        "other_wait",
        "sleep_wait",
    ];
}

/// The beginning of `rocprofiler_pc_sampling_record_host_trap_v0_t`.
#[derive(Default)]
#[repr(C)]
struct HostTrap {
    _size_and_hardware_id: [u64; 2],
    pc: [u64; 2],
    _exec_mask: u64,
    timestamp: u64,
    dispatch_id: u64,
}

/// The beginning of `rocprofiler_pc_sampling_record_stochastic_v0_t`.
#[derive(Default)]
#[repr(C)]
struct Stochastic {
    _size: u64,
    /// The lowest bit of the third is `wave_issued`.
    flags: [u8; 8],
    _hardware_id: u64,
    pc: [u64; 2],
    _wave: [u64; 3],
    timestamp: u64,
    dispatch_id: u64,
    _correlation: [u64; 2],
    /// Its lowest four bits are `reason_not_issued`.
    snapshot: u32,
}

type OnConfigurations = unsafe extern "C" fn(*const SamplingConfiguration, usize, Data) -> Status;
type Query = unsafe extern "C" fn(u64, OnConfigurations, Data) -> Status;
type Configure = unsafe extern "C" fn(u64, u64, c_int, c_int, u64, u64, c_int) -> Status;
/// Takes a sample, or `None` for one that the hardware marked as invalid.
type Handler = fn(Option<PcSample>);

impl Sdk {
    /// The ways in which `agent` can be sampled now.
    pub fn sampling_configurations(&self, agent: u64) -> Result<Vec<SamplingConfiguration>, Error> {
        unsafe extern "C" fn collect(
            first: *const SamplingConfiguration,
            count: usize,
            all: Data,
        ) -> Status {
            // SAFETY: the SDK passes `count` structs, each as long as the first says. The data is
            // the vector below.
            unsafe {
                let each = (0..count)
                    .map(|index| read_sized(first.byte_add(index * (*first).size as usize).cast()));
                (*all.cast::<Vec<SamplingConfiguration>>())
                    .extend::<Vec<SamplingConfiguration>>(each.collect());
            }
            abi::SUCCESS
        }
        if self.version().major == 0 {
            return Err(Error::UnknownVersion(self.version()));
        }
        let mut all = Vec::new();
        // SAFETY: the type is the function's, and the callback runs only during the call.
        unsafe {
            call!(self, c"rocprofiler_query_pc_sampling_agent_configurations": Query,
                (agent, collect, (&raw mut all).cast()))
        }
        .map(|()| all)
    }
}

impl Setup<'_> {
    /// Sends the samples of `agent` to `handler`, on a thread of the SDK's, while `context` runs.
    pub fn sample(
        &self,
        context: Context,
        agent: u64,
        configuration: &SamplingConfiguration,
        interval: u64,
        buffer_bytes: usize,
        handler: Handler,
    ) -> Result<Buffer, Error> {
        let buffer = self.buffer(context, buffer_bytes, move |header| {
            if header.category == PC_SAMPLING {
                // SAFETY: the record is live, and is of that category.
                handler(unsafe { read_sample(header) });
            }
        })?;
        // SAFETY: the type is the function's.
        unsafe {
            call!(self.sdk, c"rocprofiler_configure_pc_sampling_service": Configure,
                (context.0, agent, configuration.method, configuration.unit, interval, buffer.0, 0))
        }?;
        Ok(buffer)
    }
}

/// # Safety
/// The header's record is live, and is a PC sample.
unsafe fn read_sample(header: abi::RecordHeader) -> Option<PcSample> {
    let sample = |[code_object, offset]: [u64; 2], time, dispatch, stall| {
        Some(PcSample {
            code_object,
            offset,
            time,
            dispatch,
            stall,
        })
    };
    // SAFETY: the kind says which struct a record is, and each begins with its size.
    unsafe {
        match header.kind {
            2 => {
                let it: HostTrap = read_sized(header.payload);
                sample(it.pc, it.timestamp, it.dispatch_id, None)
            }
            3 => {
                let it: Stochastic = read_sized(header.payload);
                let stall = (it.flags[2] & 1 == 0).then_some(it.snapshot as usize & 15);
                sample(it.pc, it.timestamp, it.dispatch_id, stall)
            }
            _ => None,
        }
    }
}
