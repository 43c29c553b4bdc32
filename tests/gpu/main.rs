//! One set of GPU scenarios, run at three levels: see `docs/testing.md`.

#![allow(unsafe_code, reason = "scenarios fork, and call vendors' libraries")]

/// Makes a test of each scenario, a `fn(Level)`, for each of the levels listed.
macro_rules! scenarios {
    ([$($level:ident),+] $scenarios:tt) => {
        $(scenarios!($level $scenarios);)+
    };
    (every_generation $scenarios:tt) => {
        scenarios!(@tests stand_in_rocm_6_2 Level::StandIn(Generation::Rocm6_2), [] $scenarios);
        scenarios!(@tests stand_in_rocm_6_3 Level::StandIn(Generation::Rocm6_3), [] $scenarios);
        scenarios!(@tests stand_in_rocm_6_4 Level::StandIn(Generation::Rocm6_4), [] $scenarios);
        scenarios!(@tests stand_in_rocm_7_0 Level::StandIn(Generation::Rocm7_0), [] $scenarios);
        scenarios!(@tests stand_in_rocm_7_1 Level::StandIn(Generation::Rocm7_1), [] $scenarios);
        scenarios!(@tests stand_in_rocm_10 Level::StandIn(Generation::Rocm10), [] $scenarios);
        scenarios!(@tests stand_in_later Level::StandIn(Generation::LaterMinor), [] $scenarios);
    };
    // The two differ in how the SDK reads queues.
    (stand_in $scenarios:tt) => {
        scenarios!(@tests stand_in Level::StandIn(Generation::Rocm7_1), [] $scenarios);
        scenarios!(@tests stand_in_rocm_10 Level::StandIn(Generation::Rocm10), [] $scenarios);
    };
    (one_stand_in $scenarios:tt) => {
        scenarios!(@tests stand_in Level::StandIn(Generation::Rocm7_1), [] $scenarios);
    };
    (real_sdk $scenarios:tt) => {
        scenarios!(@tests real_sdk Level::RealSdk,
            [ignore = "needs rocprofiler-sdk and its headers in ROCM_PATH"] $scenarios);
    };
    (real_gpu $scenarios:tt) => {
        scenarios!(@tests real_gpu Level::RealGpu, [ignore = "needs a GPU"] $scenarios);
    };
    (@tests $module:ident $level:expr, $ignore:tt {$($scenario:ident),+ $(,)?}) => {
        mod $module {
            use test_support::*;
            $(scenarios!(@test $scenario $level, $ignore);)+
        }
    };
    (@test $scenario:ident $level:expr, [$($ignore:meta)?]) => {
        #[test]
        $(#[$ignore])?
        fn $scenario() {
            super::$scenario($level);
        }
    };
}

mod amd;
mod counters;
mod deferred;
mod harness;
mod inside;
mod pipeline;
mod regions;
mod safety;
mod streams;
mod unprofiled;
mod when;
mod work;
