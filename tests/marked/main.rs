//! A program that depends on `rocprof-markers` alone, and launches one kernel.

use example_gpu::Gpu;

#[rocprof_markers::region]
fn main() {
    let stream = Gpu::open().unwrap().stream().unwrap();
    let _step = rocprof_markers::scope!("step", batch = 3);
    stream.empty().unwrap();
    stream.synchronize().unwrap();
}
