//! Uses every marker of `api`, which is `rocprof` in one plug-in and `rocprof_markers` in the other.

use std::pin::pin;
use std::task::{self, Waker};
use std::thread;

use crate::api::{self, Context, Scope};

#[api::region]
async fn plugin_task(inside: extern "C" fn()) {
    inside();
}

/// Calls `inside` in an async region, and on another thread in a context.
#[unsafe(no_mangle)]
#[api::profile_kernel(name = "rust plugin", flops = 6)]
extern "C" fn mark_everything(inside: extern "C" fn()) {
    api::mark!("plugin mark", text = "é", sign = -1, half = 0.5, yes = true);
    api::plot!("plugin plot", 2);
    let _named = Scope::named("plugin name");
    let mut waker = task::Context::from_waker(Waker::noop());
    assert!(pin!(plugin_task(inside)).poll(&mut waker).is_ready());
    let context = Context::current();
    let worker = thread::spawn(move || {
        let _entered = context.enter();
        inside();
    });
    worker.join().unwrap();
}
