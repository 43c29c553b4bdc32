//! One set of GPU scenarios, run at three levels: see `docs/testing.md`.

#![allow(unsafe_code, reason = "scenarios fork, and call vendors' libraries")]

/// Makes a test of each `fn()`. One with a reason runs only when ignored tests are asked for.
macro_rules! tests {
    ($($name:ident),+ $(,)?) => {
        $(tests!(@one $name, None, $name);)+
    };
    ($($name:ident: $needs:literal),+ $(,)?) => {
        $(tests!(@one $name, Some($needs), $name);)+
    };
    (@one $name:ident, $needs:expr, $run:expr) => {
        inventory::submit!(crate::runner::Test {
            path: concat!(module_path!(), "::", stringify!($name)),
            needs: $needs,
            run: $run,
        });
    };
}

/// Makes a test of each scenario, a `fn(Level)`, for each of the levels listed.
macro_rules! scenarios {
    ([$($level:ident),+] $scenarios:tt) => {
        $(scenarios!($level $scenarios);)+
    };
    (every_generation $scenarios:tt) => {
        scenarios!(@tests stand_in_rocm_6_2 Level::StandIn(Generation::Rocm6_2), None, $scenarios);
        scenarios!(@tests stand_in_rocm_6_3 Level::StandIn(Generation::Rocm6_3), None, $scenarios);
        scenarios!(@tests stand_in_rocm_6_4 Level::StandIn(Generation::Rocm6_4), None, $scenarios);
        scenarios!(@tests stand_in_rocm_7_0 Level::StandIn(Generation::Rocm7_0), None, $scenarios);
        scenarios!(@tests stand_in_rocm_7_1 Level::StandIn(Generation::Rocm7_1), None, $scenarios);
        scenarios!(@tests stand_in_rocm_7_14 Level::StandIn(Generation::Rocm7_14), None, $scenarios);
        scenarios!(@tests stand_in_rocm_10 Level::StandIn(Generation::Rocm10), None, $scenarios);
        scenarios!(@tests stand_in_later Level::StandIn(Generation::LaterMinor), None, $scenarios);
    };
    // The two differ in how the SDK would read queues, if it were left to choose.
    (stand_in $scenarios:tt) => {
        scenarios!(@tests stand_in Level::StandIn(Generation::Rocm7_1), None, $scenarios);
        scenarios!(@tests stand_in_rocm_10 Level::StandIn(Generation::Rocm10), None, $scenarios);
    };
    (one_stand_in $scenarios:tt) => {
        scenarios!(@tests stand_in Level::StandIn(Generation::Rocm7_1), None, $scenarios);
    };
    (every_cuda $scenarios:tt) => {
        scenarios!(@tests stand_in_cuda_12 Level::CudaStandIn(Toolkit::Cuda12), None, $scenarios);
        scenarios!(cuda $scenarios);
    };
    (cuda $scenarios:tt) => {
        scenarios!(@tests stand_in_cuda_13 Level::CudaStandIn(Toolkit::Cuda13), None, $scenarios);
    };
    (real_sdk $scenarios:tt) => {
        scenarios!(@tests real_sdk Level::RealSdk,
            Some("needs rocprofiler-sdk and its headers in ROCM_PATH"), $scenarios);
    };
    (real_gpu $scenarios:tt) => {
        scenarios!(@tests real_gpu Level::RealGpu, Some("needs a GPU"), $scenarios);
    };
    (@tests $module:ident $level:expr, $needs:expr, {$($scenario:ident),+ $(,)?}) => {
        mod $module {
            use test_support::*;
            $(tests!(@one $scenario, $needs, || super::$scenario($level));)+
        }
    };
}

mod amd;
mod backlog;
mod budget;
mod counters;
mod deferred;
mod harness;
mod instruction_profiling;
mod libraries;
mod nvidia;
mod pipeline;
mod regions;
mod runner;
mod safety;
mod streams;
mod unprofiled;
mod when;
mod work;

fn main() {
    runner::run()
}
