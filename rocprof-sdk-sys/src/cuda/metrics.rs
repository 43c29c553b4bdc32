//! CUPTI's range profiler, from CUDA 12.6 on: which metrics a chip has, and their values for a kernel.

use std::ffi::{CStr, CString, c_char, c_int};
use std::sync::{Arc, Mutex};
use std::{mem, slice};

use super::cupti::text_or_empty;
use super::driver::{libcuda, query};
use super::{Context, Cupti, abi};
use crate::{Error, lock};

/// Calls one of the functions that take a struct of parameters, and gives the struct back.
///
/// The fields that are not named are zero. The struct's size is stated up to `$last`.
macro_rules! call {
    ($cupti:expr, $function:literal, $type:ident[$last:ident] { $($field:ident: $value:expr),* }) => {{
        let mut parameters = abi::$type::default();
        parameters.size = mem::offset_of!(abi::$type, $last) + size_of_val(&parameters.$last);
        $(parameters.$field = $value;)*
        $cupti.call($function, &raw mut parameters).map(|()| parameters)
    }};
}

/// A metric's type, which determines its suffixes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MetricKind(u32);

/// The metrics of one kind of chip.
#[derive(Debug)]
pub struct Chip {
    cupti: &'static Cupti,
    name: CString,
    host: Mutex<Host>,
}

/// Metrics that are collected together.
#[derive(Debug)]
pub struct MetricSet {
    host: Mutex<Host>,
    names: Vec<CString>,
    image: Vec<u8>,
    passes: usize,
}

/// CUPTI's host object, which lists and evaluates metrics without a GPU.
#[derive(Debug)]
struct Host(&'static Cupti, usize);

/// The range profiler of one context, for one [`MetricSet`]. CUPTI gives NaN for a second set.
#[derive(Debug)]
pub struct RangeProfiler {
    cupti: &'static Cupti,
    object: usize,
    set: Arc<MetricSet>,
    data: Vec<u8>,
    scope: RangeScope,
}

/// What one range covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RangeScope {
    /// The next kernel. CUPTI sees none that is in a graph.
    Kernel,
    /// Everything that the context runs until the stop. It cannot be replayed, so it has one pass.
    Everything,
}

impl Cupti {
    /// Starts the driver, without making a context, and describes each device's chip.
    ///
    /// # Errors
    /// If this CUPTI has no range profiler, or it refuses.
    pub fn chips(&'static self) -> Result<Vec<Chip>, Error> {
        let driver = libcuda()?;
        // SAFETY: each type is its function's, and each struct is the one that its function takes.
        unsafe {
            driver.function::<unsafe extern "C" fn(u32) -> u32>(c"cuInit")?(0);
            let count =
                driver.function::<unsafe extern "C" fn(*mut c_int) -> u32>(c"cuDeviceGetCount")?;
            call!(self, c"cuptiProfilerInitialize", Initialize[_private] {})?;
            let chip = |device| {
                let named =
                    call!(self, c"cuptiDeviceGetChipName", ChipName[name] { device: device })?;
                let name = text_or_empty(named.name).to_owned();
                let host = Mutex::new(Host::new(self, &name)?);
                Ok(Chip {
                    cupti: self,
                    name,
                    host,
                })
            };
            (0..query(|it| count(it)).unwrap_or(0) as usize)
                .map(chip)
                .collect()
        }
    }
}

impl Host {
    fn new(cupti: &'static Cupti, chip: &CStr) -> Result<Self, Error> {
        // SAFETY: the name outlives the call. The zeros ask for the range profiler's metrics.
        let made = unsafe {
            call!(cupti, c"cuptiProfilerHostInitialize", HostInitialize[host] {
                chip: chip.as_ptr()
            })
        };
        Ok(Self(cupti, made?.host))
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // SAFETY: the object is live, and is not used again.
        let _ = unsafe {
            call!(self.0, c"cuptiProfilerHostDeinitialize", HostDeinitialize[host] { host: self.1 })
        };
    }
}

/// # Errors
/// Each method fails if CUPTI refuses.
impl Chip {
    /// Its name, such as `GH100`.
    pub fn name(&self) -> &CStr {
        &self.name
    }

    /// Every metric's base name and kind.
    pub fn metrics(&self) -> Result<Vec<(String, MetricKind)>, Error> {
        let (host, mut all) = (lock(&self.host), Vec::new());
        for kind in [
            abi::METRIC_COUNTER,
            abi::METRIC_RATIO,
            abi::METRIC_THROUGHPUT,
        ] {
            // SAFETY: the object is live, and returns that many names.
            let names = unsafe {
                let listed = call!(self.cupti, c"cuptiProfilerHostGetBaseMetrics", BaseMetrics[count] {
                    host: host.1, kind: kind
                })?;
                texts(listed.names, listed.count)
            };
            all.extend(names.into_iter().map(|name| (name, MetricKind(kind))));
        }
        Ok(all)
    }

    /// A metric's suffixes, such as `.sum`.
    pub fn suffixes(&self, metric: &str, kind: MetricKind) -> Result<Vec<String>, Error> {
        let (host, name) = (lock(&self.host), c_text(metric));
        // SAFETY: the object is live, and returns that many names.
        unsafe {
            let listed = call!(self.cupti, c"cuptiProfilerHostGetSubMetrics", SubMetrics[names] {
                host: host.1, kind: kind.0, name: name.as_ptr()
            })?;
            Ok(texts(listed.names, listed.count))
        }
    }

    /// A metric's description and its hardware unit.
    pub fn describe(&self, metric: &str) -> Result<[String; 2], Error> {
        let (host, name) = (lock(&self.host), c_text(metric));
        // SAFETY: the object is live, and returns C strings.
        unsafe {
            let found = call!(self.cupti, c"cuptiProfilerHostGetMetricProperties", MetricProperties[kind] {
                host: host.1, name: name.as_ptr()
            })?;
            Ok(
                [found.description, found.unit]
                    .map(|it| text_or_empty(it).to_string_lossy().into()),
            )
        }
    }

    /// Works out how to collect these metrics.
    pub fn schedule<'a>(&self, names: impl Iterator<Item = &'a str>) -> Result<MetricSet, Error> {
        let (cupti, host) = (self.cupti, Host::new(self.cupti, &self.name)?);
        let names: Vec<_> = names.map(c_text).collect();
        let pointers = pointers(&names);
        // SAFETY: the object is live, and each length is that of its array.
        unsafe {
            call!(cupti, c"cuptiProfilerHostConfigAddMetrics", AddMetrics[count] {
                host: host.1, names: pointers.as_ptr(), count: pointers.len()
            })?;
            let len = call!(cupti, c"cuptiProfilerHostGetConfigImageSize", ImageSize[len] {
                host: host.1
            })?
            .len;
            let mut image = vec![0; len];
            call!(cupti, c"cuptiProfilerHostGetConfigImage", Image[image] {
                host: host.1, len: len, image: image.as_mut_ptr()
            })?;
            let passes = call!(cupti, c"cuptiProfilerHostGetNumOfPasses", Passes[passes] {
                len: len, image: image.as_mut_ptr()
            })?
            .passes;
            Ok(MetricSet {
                host: Mutex::new(host),
                names,
                image,
                passes,
            })
        }
    }
}

impl MetricSet {
    /// How many times a kernel must run to collect it. CUPTI restores memory in between.
    pub fn passes(&self) -> usize {
        self.passes
    }
}

/// # Errors
/// Each method fails if CUPTI refuses.
impl RangeProfiler {
    /// Enables the range profiler on `context`.
    ///
    /// # Safety
    /// The context must not be destroyed until the result is dropped.
    pub unsafe fn new(
        cupti: &'static Cupti,
        Context(context): Context,
        set: &Arc<MetricSet>,
        scope: RangeScope,
    ) -> Result<Self, Error> {
        let names = pointers(&set.names);
        // SAFETY: the context is live, and each length is that of its array.
        unsafe {
            let object =
                call!(cupti, c"cuptiRangeProfilerEnable", Enable[object] { context: context })?
                    .object;
            let mut profiler = Self {
                cupti,
                object,
                set: Arc::clone(set),
                data: Vec::new(),
                scope,
            };
            let sized = call!(cupti, c"cuptiRangeProfilerGetCounterDataSize", DataSize[len] {
                object: object, names: names.as_ptr(), count: names.len(), ranges: 1, nodes: 1
            })?;
            profiler.data = vec![0; sized.len];
            Ok(profiler)
        }
    }

    /// What each range covers.
    pub fn scope(&self) -> RangeScope {
        self.scope
    }

    /// Starts counting.
    pub fn start(&mut self) -> Result<(), Error> {
        let (cupti, object, set) = (self.cupti, self.object, &self.set);
        let (len, data) = (self.data.len(), self.data.as_mut_ptr());
        let replay = if set.passes > 1 {
            abi::KERNEL_REPLAY
        } else {
            abi::USER_REPLAY
        };
        let range = match self.scope {
            RangeScope::Kernel => abi::AUTO_RANGE,
            RangeScope::Everything => abi::USER_RANGE,
        };
        // SAFETY: the object is live, and the data, which CUPTI keeps a pointer to, lasts as long.
        unsafe {
            call!(cupti, c"cuptiRangeProfilerCounterDataImageInitialize", DataInitialize[data] {
                object: object, len: len, data: data
            })?;
            call!(cupti, c"cuptiRangeProfilerSetConfig", SetConfig[target_level] {
                object: object, image_len: set.image.len(), image: set.image.as_ptr(), len: len,
                data: data, range: range, replay: replay, ranges: 1, levels: 1,
                first_level: 1, target_level: 1
            })?;
            call!(cupti, c"cuptiRangeProfilerStart", Start[object] { object: object })?;
            if self.scope == RangeScope::Everything {
                call!(cupti, c"cuptiRangeProfilerPushRange", PushRange[name] {
                    object: object, name: c"rocprof".as_ptr()
                })?;
            }
        }
        Ok(())
    }

    /// Waits for the work, and returns the value of each of the set's metrics.
    ///
    /// `None` unless there was exactly one range.
    pub fn stop(&mut self) -> Result<Option<Vec<f64>>, Error> {
        let (cupti, object, names) = (self.cupti, self.object, pointers(&self.set.names));
        let mut values = vec![f64::NAN; names.len()];
        // SAFETY: the objects are live, and each length is that of its array.
        unsafe {
            if self.scope == RangeScope::Everything {
                call!(cupti, c"cuptiRangeProfilerPopRange", PopRange[object] { object: object })?;
            }
            call!(cupti, c"cuptiRangeProfilerStop", Stop[is_complete] { object: object })?;
            let dropped =
                call!(cupti, c"cuptiRangeProfilerDecodeData", Decode[dropped] { object: object })?
                    .dropped;
            let (len, data) = (self.data.len(), self.data.as_ptr());
            let ranges = call!(cupti, c"cuptiRangeProfilerGetCounterDataInfo", DataInfo[ranges] {
                data: data, len: len
            })?
            .ranges;
            if (ranges, dropped) != (1, 0) {
                return Ok(None);
            }
            let host = lock(&self.set.host);
            call!(cupti, c"cuptiProfilerHostEvaluateToGpuValues", Evaluate[values] {
                host: host.1, data: data, len: len, names: names.as_ptr(), count: names.len(),
                values: values.as_mut_ptr()
            })?;
        }
        Ok(Some(values))
    }
}

impl Drop for RangeProfiler {
    fn drop(&mut self) {
        // SAFETY: the object is live, and is not used again.
        let _ = unsafe {
            call!(self.cupti, c"cuptiRangeProfilerDisable", Disable[object] { object: self.object })
        };
    }
}

fn c_text(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

fn pointers(names: &[CString]) -> Vec<*const c_char> {
    names.iter().map(|name| name.as_ptr()).collect()
}

/// # Safety
/// `list` is null, or points to `count` C strings.
unsafe fn texts(list: *const *const c_char, count: usize) -> Vec<String> {
    if list.is_null() {
        return Vec::new();
    }
    // SAFETY: the caller's promise.
    unsafe {
        let texts = slice::from_raw_parts(list, count).iter();
        texts
            .map(|&it| text_or_empty(it).to_string_lossy().into())
            .collect()
    }
}
