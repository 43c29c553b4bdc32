//! Runs each kind of marker, and exits with 0 only where a profile is refused as unsupported.

use std::pin::pin;
use std::task::{self, Waker};

use rocprof::{Context, ErrorKind, FutureExt, Profiler, Scope};

rocprof::register_at_startup!();

#[rocprof::profile_kernel(flops = 2 * len)]
fn kernel(len: u64) {
    let _scope = rocprof::scope!("load", batch = len);
    let _named = Scope::named("named");
    let _entered = Context::current().enter();
    rocprof::mark!("loaded");
    rocprof::plot!("loss", 0.31);
}

#[rocprof_markers::region]
async fn library() {
    async { kernel(1) }.in_region("inner").await;
}

fn main() {
    let refusal = Profiler::builder().start().map(drop).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Unsupported);
    let mut waker = task::Context::from_waker(Waker::noop());
    assert!(pin!(library()).poll(&mut waker).is_ready());
    println!("{refusal}");
}
