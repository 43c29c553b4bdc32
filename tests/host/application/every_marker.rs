//! One of every kind of marker, as a program would write them. No name here is used elsewhere.

use std::pin::pin;
use std::task::{self, Waker};

use rocprof::{Context, FutureExt, Scope};

/// Records seven regions, a mark and a plot point, and allocates nothing of its own.
#[rocprof::region(name = "marked function")]
pub(crate) fn mark_everything(only_an_argument: u64) {
    let only_plotted = 0.5;
    let plain = rocprof::scope!("marked scope");
    let _with_arguments = rocprof::scope!("marked load", count = only_an_argument, file = "a.bin");
    let _named = Scope::named("marked at run time");
    drop(plain);
    rocprof::mark!("marked moment", is_last = true);
    rocprof::plot!("marked series", only_plotted);

    let _entered = Context::current().enter();
    let future = pin!(fetch(4).in_region("marked block"));
    let poll = future.poll(&mut task::Context::from_waker(Waker::noop()));
    assert!(poll.is_ready());
}

#[rocprof::region(name = "marked task")]
async fn fetch(len: u64) {
    launch(len).await;
}

#[rocprof::profile_kernel(name = "marked kernel", flops = 2 * len, bytes = len)]
fn launch(len: u64) -> impl Future<Output = ()> {
    let ready = std::future::ready(1);
    async move { assert_eq!(ready.await, 1) }
}
