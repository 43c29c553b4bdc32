//! What a guest asks of the owner. Its `Profiler` stands for one that the owner keeps.

use std::ffi::{OsStr, c_void};
use std::fs::File;
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{mem, ptr};

use rocprof_core::model::Loss;
use rocprof_profile::Profile;
use rocprof_sdk_sys::cuda::nvtx;
use rocprof_sdk_sys::kokkos::Callbacks;
use rocprof_sdk_sys::rocprofiler::ConfigureArgs;

use super::table::{Handle, List, Listener, Table, command, part};
use crate::common::record::TensorMemory;
use crate::options::Options;
use crate::session::Control;
use crate::{
    Error, ErrorKind, Histogram, LivePath, LiveStatistics, LiveTotal, Measurement, Request,
};

/// The instance that owns the profile.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Owner(pub(super) &'static Table);

#[derive(Debug)]
struct Remote {
    owner: Owner,
    handle: Handle,
    path: PathBuf,
}

// SAFETY: the handle stands for a `Profiler`, which is both.
unsafe impl Send for Remote {}
// SAFETY: as above.
unsafe impl Sync for Remote {}

/// All that the owner has replied to one call.
#[derive(Default)]
struct Answer {
    error: Option<Error>,
    paths: Vec<PathBuf>,
    file: Option<File>,
    statistics: LiveStatistics,
}

impl Owner {
    pub(crate) fn load(self, wants_registration: bool) {
        (self.0.markers.load)(wants_registration);
    }

    pub(crate) fn serve_nvtx(self, client: nvtx::Client) -> bool {
        // SAFETY: a client is one pointer, which the owner turns back into one.
        unsafe {
            (self.0.markers.serve_nvtx)(mem::transmute::<nvtx::Client, *const c_void>(client))
        }
    }

    pub(crate) fn configure(self, arguments: &ConfigureArgs) -> *const c_void {
        // SAFETY: the owner takes it for what it is.
        unsafe { (self.0.markers.configure)(ptr::from_ref(arguments).cast()) }
    }

    pub(crate) fn start(self, options: &Options) -> Result<Box<dyn Control>, Error> {
        let settings = options.settings();
        let pairs = settings
            .iter()
            .map(|(name, value)| [name.as_bytes(), value.as_bytes()]);
        let pairs: Vec<_> = pairs.map(|pair| pair.map(List::new)).collect();
        self.connect(|listener| (self.0.start)(List::new(&pairs), listener))
    }

    pub(crate) fn running(self) -> Result<Box<dyn Control>, Error> {
        self.connect(|listener| (self.0.running)(listener))
    }

    #[inline]
    pub(crate) fn tensor_memory(self, it: TensorMemory) {
        // An older owner's table ends before it.
        if self.0.markers.size > mem::offset_of!(Table, tensor_memory) {
            (self.0.tensor_memory)(it.action as u32, it.device, &it.words());
        }
    }

    pub(crate) fn kokkos_callbacks(self) -> Option<&'static Callbacks> {
        let has_entry = self.0.markers.size > mem::offset_of!(Table, kokkos_callbacks);
        has_entry.then(|| (self.0.kokkos_callbacks)())
    }

    pub(crate) fn openmp_tool(self) -> *mut c_void {
        match self.0.markers.size > mem::offset_of!(Table, openmp_tool) {
            true => (self.0.openmp_tool)(),
            false => std::ptr::null_mut(),
        }
    }

    fn connect(
        self,
        call: impl FnOnce(&Listener<'_>) -> Handle,
    ) -> Result<Box<dyn Control>, Error> {
        let (handle, mut answer) = Answer::to(call)?;
        Ok(Box::new(Remote {
            owner: self,
            handle,
            path: answer.paths.pop().unwrap_or_default(),
        }))
    }
}

impl Remote {
    fn send(&self, command: u32) -> Result<Answer, Error> {
        let control = self.owner.0.control;
        // SAFETY: the handle is live until `drop` frees it.
        let ((), answer) =
            Answer::to(|listener| unsafe { control(self.handle, command, listener) })?;
        Ok(answer)
    }
}

impl Control for Remote {
    fn path(&self) -> &Path {
        &self.path
    }

    fn set_paused(&self, is_paused: bool) {
        let _ = self.send(if is_paused {
            command::PAUSE
        } else {
            command::RESUME
        });
    }

    fn step(&self) {
        let _ = self.send(command::STEP);
    }

    fn flush(&self) -> Result<(), Error> {
        self.send(command::FLUSH).map(drop)
    }

    fn statistics(&self) -> Result<LiveStatistics, Error> {
        Ok(self.send(command::STATISTICS)?.statistics)
    }

    fn save(&self) -> Result<Option<PathBuf>, Error> {
        Ok(self.send(command::SAVE)?.paths.pop())
    }

    /// To serve it, the table would gain a function that takes the request and the closure.
    fn measure(&self, _: &Request, _: &mut dyn FnMut()) -> Result<Measurement, Error> {
        let message = "measure() works only in the instance of rocprof that was loaded first";
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    fn finish(&self) -> Result<Profile, Error> {
        let Answer {
            mut paths, file, ..
        } = self.send(command::FINISH)?;
        let unopened = || Error::new(ErrorKind::Profile, "the capture cannot be opened again");
        let (file, path) = file.zip(paths.pop()).ok_or_else(unopened)?;
        Ok(Profile::from_capture(file, path, paths))
    }

    fn detach(&self) {
        let _ = self.send(command::DETACH);
    }

    fn abandon(&self) {
        let _ = self.send(command::ABANDON);
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        let _ = self.send(command::FREE);
    }
}

impl Answer {
    fn to<T>(call: impl FnOnce(&Listener<'_>) -> T) -> Result<(T, Self), Error> {
        let mut answer = Self::default();
        let mut on_reply =
            |kind, bytes: &[u8], numbers: &[u64]| answer.on_reply(kind, bytes, numbers);
        let outcome = call(&Listener::new(&mut on_reply));
        answer.error.take().map_or(Ok((outcome, answer)), Err)
    }

    fn on_reply(&mut self, kind: u32, bytes: &[u8], numbers: &[u64]) {
        let text = || String::from_utf8_lossy(bytes);
        match (kind, numbers) {
            (part::ERROR, &[number, ..]) => {
                self.error = Some(Error::new(ErrorKind::of_number(number), text()))
            }
            (part::PATH, descriptor) => {
                self.paths.push(OsStr::from_bytes(bytes).into());
                if let &[descriptor, ..] = descriptor {
                    // SAFETY: the owner keeps it open until this call returns.
                    let borrowed = unsafe { BorrowedFd::borrow_raw(descriptor as RawFd) };
                    self.file = borrowed.try_clone_to_owned().ok().map(File::from);
                }
            }
            (part::REGION | part::KERNEL, &[calls, time, longest, kernels, gpu_time, ..]) => {
                let [time, longest, gpu_time] = [time, longest, gpu_time].map(Duration::from_nanos);
                let name = text().into();
                let LiveStatistics {
                    regions,
                    kernels: others,
                    ..
                } = &mut self.statistics;
                let totals = if kind == part::REGION {
                    regions
                } else {
                    others
                };
                totals.push(LiveTotal {
                    name,
                    calls,
                    time,
                    longest,
                    kernels,
                    gpu_time,
                });
            }
            (part::REGION_PATH, &[kernels, gpu_time, ..]) => self.statistics.paths.push(LivePath {
                path: text().into(),
                kernels,
                gpu_time: Duration::from_nanos(gpu_time),
                ..LivePath::default()
            }),
            (part::HOST_TIMES | part::GPU_TIMES, words) => {
                if let Some(LivePath { host, gpu, .. }) = self.statistics.paths.last_mut() {
                    let times = if kind == part::HOST_TIMES { host } else { gpu };
                    *times = Histogram::from_words(words);
                }
            }
            (part::RECORDING, _) => self.statistics.is_recording = true,
            (part::LOSSES, counts) => {
                for (&loss, &count) in Loss::ALL.iter().zip(counts) {
                    self.statistics.losses[loss] = count;
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::options::NO_OUTPUT;
    use crate::session::instances::TABLE;

    #[test]
    fn an_owner_refuses_a_command_of_a_later_version() {
        let settings = [["output", NO_OUTPUT], ["gpu", "none"], ["paused", "on"]];
        let settings = settings.map(|pair| pair.map(|text| List::new(text.as_bytes())));
        let (handle, _) = Answer::to(|it| (TABLE.start)(List::new(&settings), it)).unwrap();
        let remote = Remote {
            owner: Owner(&TABLE),
            handle,
            path: PathBuf::new(),
        };
        let refusal = remote.send(u32::MAX).err().unwrap();
        assert_eq!(refusal.kind(), ErrorKind::Unsupported);
    }
}
