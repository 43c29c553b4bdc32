//! Starting and steering the profile. Whatever may wait lets other Python threads run.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process;
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use rocprof::__private::settings::{self, Setting};
use rocprof::__private::{binding, shielded_with_stack};
use rocprof::{Builder, ErrorKind, LiveTotal, Profile, Profiler, Request};

pyo3::import_exception!(rocprof._errors, Error);
pyo3::import_exception!(rocprof._errors, OptionError);

/// A name, with calls, time, longest, kernels and GPU time. Times are in nanoseconds.
type Total = (String, u64, u128, u128, u64, u128);

fn raise(error: rocprof::Error) -> PyErr {
    match error.kind() {
        ErrorKind::InvalidOption => OptionError::new_err(error.to_string()),
        _ => Error::new_err(error.to_string()),
    }
}

/// What the command's help calls the value of the option `name`, such as `TIME`. A flag has none.
#[pyfunction]
pub(crate) fn option_label(name: &str) -> PyResult<Option<String>> {
    Ok((Setting::named(name).map_err(raise)?.label)())
}

/// Registers with AMD's SDK, so that a profile can start after the first HIP call.
#[pyfunction]
pub(crate) fn register(py: Python<'_>) {
    py.detach(|| binding::load(true));
}

/// Has a running profile look for MPI, Kokkos and OpenMP again.
#[pyfunction]
pub(crate) fn attach_libraries(py: Python<'_>) {
    py.detach(|| binding::load(false));
}

/// Options that have been checked.
#[pyclass(module = "rocprof._native", frozen)]
pub(crate) struct Options(Builder);

#[pymethods]
impl Options {
    #[new]
    fn new(texts: Vec<(String, OsString)>) -> PyResult<Self> {
        let mut builder = Profiler::builder();
        for (name, text) in texts {
            let setting = Setting::named(&name).map_err(raise)?;
            settings::set(&mut builder, setting, &text, &name).map_err(raise)?;
        }
        Ok(Self(builder))
    }

    fn wants_operators(&self) -> bool {
        settings::wants_operators(&self.0)
    }

    /// The profile runs until it is finished, or the process exits.
    fn start(&self, py: Python<'_>) -> PyResult<Running> {
        let start = || {
            binding::detach(self.0.clone().start()?);
            binding::running()
        };
        let profiler = py.detach(|| shielded_with_stack(start));
        profiler.map(Running).map_err(raise)
    }
}

/// A profile that has started.
#[pyclass(module = "rocprof._native", frozen)]
pub(crate) struct Running(Profiler);

#[pymethods]
impl Running {
    /// The process's profile, whoever started it.
    #[staticmethod]
    fn current(py: Python<'_>) -> Option<Self> {
        py.detach(binding::running).ok().map(Self)
    }

    /// Whether `current` would find one without starting a forked child's.
    #[staticmethod]
    fn has_started() -> bool {
        binding::has_started()
    }

    fn path(&self) -> PathBuf {
        self.0.path().into()
    }

    fn pause(&self, py: Python<'_>) {
        py.detach(|| self.0.pause());
    }

    fn resume(&self, py: Python<'_>) {
        py.detach(|| self.0.resume());
    }

    fn step(&self, py: Python<'_>) {
        py.detach(|| self.0.step());
    }

    fn flush(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.0.flush()).map_err(raise)
    }

    fn save(&self, py: Python<'_>) -> PyResult<Option<PathBuf>> {
        py.detach(|| self.0.save()).map_err(raise)
    }

    /// The regions' totals, and the kernels'.
    fn statistics(&self, py: Python<'_>) -> PyResult<[Vec<Total>; 2]> {
        let statistics = py.detach(|| self.0.statistics()).map_err(raise)?;
        let total = |it: &LiveTotal| {
            let [time, longest, gpu_time] = [it.time, it.longest, it.gpu_time]
                .each_ref()
                .map(Duration::as_nanos);
            (
                it.name.to_string(),
                it.calls,
                time,
                longest,
                it.kernels,
                gpu_time,
            )
        };
        Ok([statistics.regions, statistics.kernels]
            .map(|totals| totals.iter().map(total).collect()))
    }

    fn metrics(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| Ok(self.0.statistics().map_err(raise)?.to_prometheus()))
    }

    /// The counters over all the kernels, a row for each kernel, and how often `launch` ran.
    fn measure<'py>(
        &self,
        counters: Vec<String>,
        launch: &Bound<'py, PyAny>,
    ) -> PyResult<(Bound<'py, PyDict>, Vec<Bound<'py, PyDict>>, usize)> {
        let (py, launch) = (launch.py(), launch.as_unbound());
        let mut outcome = Ok(());
        let run = || {
            if outcome.is_ok() {
                outcome = Python::attach(|py| launch.call0(py).map(drop));
            }
        };
        let measured = py.detach(|| self.0.measure(Request::new().counters(counters), run));
        outcome?;
        let measured = measured.map_err(raise)?;
        let (totals, mut rows) = (PyDict::new(py), Vec::new());
        for kernel in &measured.kernels {
            let row = PyDict::new(py);
            row.set_item("name", &*kernel.name)?;
            for reading in &kernel.counters {
                let name = &*reading.counter.name;
                row.set_item(name, reading.value)?;
                if !totals.contains(name)? {
                    totals.set_item(name, measured.counter(name))?;
                }
            }
            rows.push(row);
        }
        Ok((totals, rows, measured.runs))
    }

    fn finish(&self, py: Python<'_>) -> PyResult<Capture> {
        py.detach(|| binding::finish(&self.0))
            .map(Capture)
            .map_err(raise)
    }
}

/// A finished profile, which keeps its file open.
#[pyclass(module = "rocprof._native", frozen)]
pub(crate) struct Capture(Profile);

#[pymethods]
impl Capture {
    /// Where another process can read it, even if its file has been replaced or never had a name.
    fn paths(&self) -> Vec<PathBuf> {
        let identity = |file: Metadata| (file.dev(), file.ino());
        let reachable = |(path, file): (&Path, Option<&File>)| match file {
            Some(file)
                if file.metadata().map(identity).ok() != path.metadata().map(identity).ok() =>
            {
                format!("/proc/{}/fd/{}", process::id(), file.as_raw_fd()).into()
            }
            _ => path.to_owned(),
        };
        self.0.capture_files().map(reachable).collect()
    }
}
