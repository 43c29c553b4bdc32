//! `tracing` spans as regions.

use rocprof::{TracingLayer, mark, scope};
use test_support::isolated;
use tracing::{Instrument, info_span};
use tracing_subscriber::layer::SubscriberExt;

use crate::recording::{listed, record};

fn install() {
    let subscriber = tracing_subscriber::registry().with(TracingLayer::new());
    tracing::subscriber::set_global_default(subscriber).unwrap();
}

#[test]
fn spans_nest_with_regions_and_keep_their_fields() {
    isolated(|| {
        install();
        let _unrecorded = info_span!("before the profile").entered();
        let recording = record(|| {
            let shape = [2, 3];
            let _step = info_span!("step", n = 7_u64, by = -1, rate = 0.5, ok = true).entered();
            let _load = scope!("load");
            info_span!("read", file = "a.bin", ?shape).in_scope(|| mark!("done"));
        });
        assert_eq!(recording.paths(), ["step", "step/load", "step/load/read"]);
        assert_eq!(recording.mark_paths(), ["step/load/read/done"]);
        let fields = ["step", "read"].map(|name| listed(&recording.region(name).arguments));
        let expected = ["n=7 by=-1 rate=0.5 ok=true", "file=a.bin shape=[2, 3]"];
        assert_eq!(fields, expected);
    });
}

#[test]
fn a_span_follows_its_future_across_threads() {
    isolated(|| {
        install();
        let recording = record(|| {
            let mut builder = tokio::runtime::Builder::new_multi_thread();
            let runtime = builder.worker_threads(3).build().unwrap();
            let spawn = |number: u64| {
                let request = async move {
                    tokio::task::yield_now().await;
                    mark!("resumed", number = number);
                };
                runtime.spawn(request.instrument(info_span!("request", number)))
            };
            for task in (0..50).map(spawn).collect::<Vec<_>>() {
                runtime.block_on(task).unwrap();
            }
        });
        assert_eq!(recording.paths(), ["request"; 50]);
        assert_eq!(recording.mark_paths(), ["request/resumed"; 50]);
        for mark in &recording.marks {
            let id = mark.region.as_ref().unwrap().id;
            let request = recording.regions.iter().find(|region| region.id == id);
            assert_eq!(request.unwrap().arguments, mark.arguments);
        }
    });
}

#[test]
fn spans_left_out_of_order_all_end() {
    isolated(|| {
        install();
        let recording = record(|| {
            let (first, second) = (info_span!("a").entered(), info_span!("b").entered());
            drop(first);
            mark!("within");
            drop(second);
            mark!("after");
        });
        assert_eq!((recording.finished("a"), recording.finished("b")), (1, 1));
        assert_eq!(recording.mark_paths(), ["b/within", "after"]);
    });
}
