//! CUPTI's PC sampling, in the mode that serialises kernels and gives each sample's correlation id.

use std::ffi::CStr;
use std::slice;

use super::abi::{self, PcData, SamplingAttribute, SamplingData};
use super::cupti::text_or_empty;
use super::{Context, Cupti};
use crate::Error;

/// How many instructions one call reads at most.
const CAPACITY: usize = 4096;
const NAME_LENGTH: usize = 128;

/// How every parameter block begins, and then the fields of one function.
#[repr(C)]
struct Parameters<T> {
    size: usize,
    _private: usize,
    context: usize,
    fields: T,
}

/// The samples of one launch, at one instruction, for one reason.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct PcSamples<'a> {
    /// The launch's correlation id.
    pub correlation: u32,
    /// The checksum of the [module](super::Resource::Module).
    pub cubin: u64,
    /// The symbol of the function.
    pub function: &'a CStr,
    /// The instruction's offset in it.
    pub offset: u64,
    /// CUPTI's name for the reason, or for another count such as the total.
    pub reason: &'a str,
    /// How many.
    pub count: u32,
}

/// Samples one context, until it is [finished](Self::finish).
#[derive(Debug)]
pub struct Sampler {
    cupti: &'static Cupti,
    context: usize,
    reasons: Vec<(u32, String)>,
    /// CUPTI gathers samples in the first, and moves them on request to the second.
    buffers: [Buffer; 2],
}

// SAFETY: it owns its buffers, and CUPTI's functions may be called on any thread.
unsafe impl Send for Sampler {}

/// A `SamplingData` and the arrays that it points to. CUPTI writes to all three, so they are raw
/// pointers, which are freed only after sampling is disabled.
#[derive(Debug)]
struct Buffer(*mut SamplingData, *mut [PcData], *mut [[u32; 2]]);

impl Buffer {
    fn new(reasons: usize) -> Self {
        let stalls = Box::into_raw(vec![[0; 2]; CAPACITY * reasons].into_boxed_slice());
        let instructions = (0..CAPACITY).map(|index| PcData {
            size: size_of::<PcData>(),
            stalls: stalls.cast::<[u32; 2]>().wrapping_add(index * reasons),
            ..PcData::default()
        });
        let instructions = Box::into_raw(instructions.collect::<Box<[_]>>());
        let data = Box::into_raw(Box::new(SamplingData {
            size: size_of::<SamplingData>(),
            capacity: CAPACITY,
            instructions: instructions.cast(),
            ..SamplingData::default()
        }));
        Self(data, instructions, stalls)
    }
}

impl Cupti {
    /// Starts sampling `context`, every `1 << period` cycles.
    ///
    /// # Errors
    /// If the GPU cannot be sampled, or the user lacks the privilege.
    ///
    /// # Safety
    /// The context must not be destroyed until the result is finished or dropped.
    pub unsafe fn start_sampling(
        &'static self,
        Context(context): Context,
        period: Option<u32>,
    ) -> Result<Sampler, Error> {
        // SAFETY: the context is live, and neither function takes more fields.
        unsafe {
            self.call_sampling(c"cuptiPCSamplingEnable", context, [])?;
            self.configure_sampling(context, period).inspect_err(|_| {
                let _ = self.call_sampling(c"cuptiPCSamplingDisable", context, []);
            })
        }
    }

    /// The checksum by which [samples](PcSamples::cubin) refer to this code.
    pub fn cubin_crc(&self, cubin: &[u8]) -> Option<u64> {
        let mut parameters = abi::CrcParameters {
            size: size_of::<abi::CrcParameters>(),
            length: cubin.len(),
            cubin: cubin.as_ptr(),
            crc: 0,
        };
        // SAFETY: this is the function's struct, and it only reads the bytes.
        unsafe { self.call(c"cuptiGetCubinCrc", &raw mut parameters) }.ok()?;
        Some(parameters.crc)
    }

    /// # Safety
    /// As for [`start_sampling`](Self::start_sampling).
    unsafe fn configure_sampling(
        &'static self,
        context: usize,
        period: Option<u32>,
    ) -> Result<Sampler, Error> {
        let mut count = 0_usize;
        // SAFETY: each function is given its own fields, which point to room of the size stated.
        // The buffer that CUPTI keeps is freed only after sampling is disabled.
        unsafe {
            self.call_sampling(
                c"cuptiPCSamplingGetNumStallReasons",
                context,
                [(&raw mut count) as usize],
            )?;
            let (mut indices, mut names) = (vec![0_u32; count], vec![[0_u8; NAME_LENGTH]; count]);
            let mut pointers: Vec<_> = names.iter_mut().map(|name| name.as_mut_ptr()).collect();
            let fields = [
                count,
                indices.as_mut_ptr() as usize,
                pointers.as_mut_ptr() as usize,
            ];
            self.call_sampling(c"cuptiPCSamplingGetStallReasons", context, fields)?;
            let names = names
                .iter()
                .map(|name| CStr::from_bytes_until_nul(name).unwrap_or_default());
            let names = names.map(|name| name.to_string_lossy().into());
            let reasons = indices.iter().copied().zip(names).collect();

            let buffers = [Buffer::new(count), Buffer::new(count)];
            let values = [
                (abi::STALL_REASONS, [count, indices.as_ptr() as usize, 0]),
                (abi::COLLECTION_MODE, [abi::SERIALIZED as usize, 0, 0]),
                (abi::SAMPLING_BUFFER, [buffers[0].0 as usize, 0, 0]),
            ];
            let values = values
                .into_iter()
                .chain(period.map(|period| (abi::SAMPLING_PERIOD, [period as usize, 0, 0])));
            let mut attributes: Vec<_> = values
                .map(|(kind, value)| SamplingAttribute {
                    kind,
                    _status: 0,
                    value,
                })
                .collect();
            let fields = [attributes.len(), attributes.as_mut_ptr() as usize];
            self.call_sampling(c"cuptiPCSamplingSetConfigurationAttribute", context, fields)?;
            Ok(Sampler {
                cupti: self,
                context,
                reasons,
                buffers,
            })
        }
    }

    /// # Safety
    /// `context` is live, and `fields` follow it in the parameters of the function `name`.
    unsafe fn call_sampling<const N: usize>(
        &self,
        name: &'static CStr,
        context: usize,
        fields: [usize; N],
    ) -> Result<(), Error> {
        let mut parameters = Parameters {
            size: size_of::<Parameters<[usize; N]>>(),
            _private: 0,
            context,
            fields,
        };
        // SAFETY: the caller's promise.
        unsafe { self.call(name, &raw mut parameters) }
    }
}

impl Sampler {
    /// Passes the samples of finished kernels to `visit`. Returns whether any were lost.
    ///
    /// # Errors
    /// If CUPTI refuses.
    pub fn drain(&mut self, mut visit: impl FnMut(PcSamples<'_>)) -> Result<bool, Error> {
        let (output, mut has_lost) = (self.buffers[1].0, false);
        loop {
            // SAFETY: the field is a buffer, which CUPTI has filled when the call returns.
            let (count, remaining) = unsafe {
                ((*output).count, (*output).remaining) = (0, 0);
                let fields = [output as usize];
                match (self.cupti).call_sampling(c"cuptiPCSamplingGetData", self.context, fields) {
                    // This status means that the hardware's buffer overflowed.
                    Err(error) if error.is("OUT_OF_MEMORY") => return Ok(true),
                    outcome => outcome?,
                }
                has_lost |= self.read(&*output, &mut visit);
                ((*output).count, (*output).remaining)
            };
            if count == 0 || (remaining == 0 && count < CAPACITY) {
                return Ok(has_lost);
            }
        }
    }

    /// Stops sampling, and passes on the remaining samples as [`drain`](Self::drain) does.
    ///
    /// # Errors
    /// If CUPTI refuses.
    pub fn finish(mut self, mut visit: impl FnMut(PcSamples<'_>)) -> Result<bool, Error> {
        let drained = self.drain(&mut visit);
        // SAFETY: it takes no more fields. Once it has succeeded, the buffers are ours alone.
        unsafe {
            (self.cupti).call_sampling(c"cuptiPCSamplingDisable", self.context, [])?;
            // Disabling moves the hardware's last samples to the first buffer.
            let has_lost = self.read(&*self.buffers[0].0, &mut visit);
            for Buffer(data, instructions, stalls) in self.buffers {
                drop((
                    Box::from_raw(data),
                    Box::from_raw(instructions),
                    Box::from_raw(stalls),
                ));
            }
            Ok(drained? || has_lost)
        }
    }

    /// # Safety
    /// CUPTI has just filled `data`.
    unsafe fn read(&self, data: &SamplingData, visit: &mut impl FnMut(PcSamples<'_>)) -> bool {
        // SAFETY: both counts are limited to the arrays' lengths, and a name is null or a C string.
        // Names are not freed, since CUPTI shares them with later samples and with activities.
        unsafe {
            for pc in slice::from_raw_parts(data.instructions, data.count.min(CAPACITY)) {
                let (correlation, function, offset) =
                    (pc.correlation, text_or_empty(pc.function), pc.offset);
                for &[index, count] in
                    slice::from_raw_parts(pc.stalls, pc.stall_count.min(self.reasons.len()))
                {
                    if let Some((_, reason)) = self.reasons.iter().find(|it| it.0 == index) {
                        visit(PcSamples {
                            correlation,
                            cubin: pc.cubin_crc,
                            function,
                            offset,
                            reason,
                            count,
                        });
                    }
                }
            }
        }
        data.dropped_samples > 0 || data.is_hardware_buffer_full != 0
    }
}
