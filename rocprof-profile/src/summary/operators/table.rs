//! The columns of the tables of operators, shapes and modules.

use std::time::Duration;

use rocprof_core::text::{self, count};

use super::Pass;
use crate::summary::Row;
use crate::summary::table::{Column, signed};

pub(in crate::summary) const HOW_TO_RECORD: &str = "To record PyTorch's operators, with their \
    shapes and modules, use `rocprof-rs run --operators`, or `rocprof.Profiler(operators=True)`. \
    In a trace of PyTorch's profiler, shapes need `record_shapes`, and modules `with_stack`.";

/// With kernels, and without.
pub(in crate::summary) const COLUMNS: [&[Column]; 2] = [
    &[
        CALLS,
        ("Kernels", |row| Some(signed(row, count(row.kernels)))),
        ("GPU time", |row| gpu_time(row, row.gpu_time)),
        ("Share", |row| Some(format!("{:.1}%", row.percentage))),
        ("Own", |row| gpu_time(row, row.own_gpu_time)),
        ("Forward", |row| gpu_time(row, row.forward.gpu_time)),
        FORWARD_RATE,
        ("Backward", |row| gpu_time(row, row.backward.gpu_time)),
        BACKWARD_RATE,
    ],
    &[
        CALLS,
        ("Forward, host", |row| time(row.forward.host_time)),
        FORWARD_RATE,
        ("Backward, host", |row| time(row.backward.host_time)),
        BACKWARD_RATE,
    ],
];

const CALLS: Column = ("Calls", |row: &Row| {
    (row.calls() > 0).then(|| count(row.calls()))
});
const FORWARD_RATE: Column = ("FLOP/s", |row| rate(&row.forward));
const BACKWARD_RATE: Column = ("FLOP/s", |row| rate(&row.backward));

fn time(time: Duration) -> Option<String> {
    (!time.is_zero()).then(|| text::nanos(time.as_nanos() as f64))
}

fn gpu_time(row: &Row, total: Duration) -> Option<String> {
    Some(signed(row, time(total)?))
}

fn rate(pass: &Pass) -> Option<String> {
    Some(text::amount(pass.flops_per_second()?, "FLOP/s"))
}
