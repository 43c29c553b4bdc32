//! An attribute changes neither what an `async fn` does, nor whether it compiles.

#![deny(warnings)]

use std::cell::{Cell, RefCell};
use std::future::{IntoFuture, Ready, ready};
use std::panic::UnwindSafe;
use std::pin::pin;
use std::task::Poll;

use rocprof::{mark, profile_kernel, region};
use test_support::isolated;

use crate::recording::{poll, record};

type Log = RefCell<Vec<&'static str>>;

struct Noisy<'a>(&'static str, &'a Log);

impl Drop for Noisy<'_> {
    fn drop(&mut self) {
        self.1.borrow_mut().push(self.0);
    }
}

fn yield_once() -> impl Future<Output = ()> {
    let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
    std::future::poll_fn(move |_| polls.next().unwrap())
}

/// An await that the attribute cannot see, as in `join!`.
macro_rules! hidden_yield {
    () => {
        yield_once().await
    };
}

/// One method without the attribute and with it, for each way of awaiting.
macro_rules! methods {
    ($($(#[$attribute:meta])? $name:ident { $($wait:tt)* })*) => {
        impl Noisy<'_> {$(
            $(#[$attribute])?
            async fn $name(
                self,
                used: Noisy<'_>,
                _unused: Noisy<'_>,
                _: Noisy<'_>,
                (left, _, ref mut right): (Noisy<'_>, Noisy<'_>, Noisy<'_>),
                mut maybe_moved: Noisy<'_>,
            ) -> usize {
                let local = Noisy("local", used.1);
                (maybe_moved.0, right.0) = ("renamed", "right");
                if left.0.is_empty() {
                    drop(maybe_moved);
                }
                $($wait)*;
                ready(Noisy("awaited", local.1)).await.0.len() + Noisy("tail", used.1).0.len()
            }
        )*}
    };
}

methods! {
    plain { yield_once().await }
    #[region] marked { yield_once().await }
    #[region] marked_with_macro { hidden_yield!() }
}

#[test]
fn everything_is_dropped_in_the_same_order() {
    macro_rules! order {
        ($method:ident, $polls:expr) => {{
            let log = Log::default();
            let new = |name| Noisy(name, &log);
            let tuple = (new("left"), new("middle"), new(""));
            let future = new("self").$method(new("used"), new("unused"), new("_"), tuple, new(""));
            let mut future = Box::pin(future);
            (0..$polls).for_each(|_| _ = poll(future.as_mut()));
            drop(future);
            log.take()
        }};
    }
    // Never started, cancelled, and finished.
    for polls in 0..3 {
        let plain = order!(plain, polls);
        assert!(plain.len() >= 8);
        assert_eq!(order!(marked, polls), plain);
        assert_eq!(order!(marked_with_macro, polls), plain);
    }
}

#[test]
fn a_function_is_out_of_its_region_at_every_kind_of_await() {
    #[region]
    async fn visible() {
        let nested = async { yield_once().await };
        ready(nested).await.await;
        mark!("resumed");
    }
    #[region]
    async fn hidden() {
        hidden_yield!();
        mark!("resumed");
    }
    #[profile_kernel(flops = rows * columns)]
    async fn argument((rows, columns): (u64, u64)) {
        assert_eq!(yield_once().await, ());
        mark!("resumed");
    }
    fn run(future: impl Future) {
        let mut future = pin!(future);
        while !poll(future.as_mut()) {
            mark!("suspended");
        }
    }
    isolated(|| {
        let recording = record(|| {
            run(visible());
            run(hidden());
            run(argument((2, 3)));
        });
        let resumed = ["visible/resumed", "hidden/resumed", "argument/resumed"];
        let expected = resumed.map(|resumed| ["suspended", resumed]);
        assert_eq!(recording.mark_paths(), expected.as_flattened());
    });
}

macro_rules! chain {
    ($last:ident) => {
        async fn $last() -> usize {
            0
        }
    };
    ($first:ident $next:ident $($rest:ident)*) => {
        #[region]
        async fn $first() -> usize {
            $next().await + 1
        }
        chain!($next $($rest)*);
    };
}

// As deep as unmarked functions go, under rustc's default recursion limit.
chain!(a b c d e f g h i j k l m n o p q r s t u v w x y z aa bb cc dd ee);

#[test]
fn calls_nest_deeply_and_keep_their_traits() {
    struct Later;
    impl IntoFuture for Later {
        type Output = u8;
        type IntoFuture = Ready<u8>;
        fn into_future(self) -> Ready<u8> {
            ready(1)
        }
    }
    #[region]
    async fn coerces(not_sync: Cell<u8>) -> Box<dyn ToString + Send> {
        #[cfg(any())]
        missing().await;
        if Later.await == not_sync.get() {
            return Box::new("one");
        }
        Box::new(2)
    }
    #[region]
    async fn never_awaits() {}
    fn finishes(future: impl Future + Send + UnwindSafe) -> bool {
        poll(pin!(future))
    }
    assert!(finishes(async { assert_eq!(a().await, 30) }));
    assert!(finishes(never_awaits()));
    assert!(finishes(coerces(Cell::new(1))));
}
