//! Copies, fills, graphs and API calls, and the filters on kernels.

use std::collections::BTreeSet;

use rocprof::model::{AgentKind, Argument, LaunchKind, Transfer};
use rocprof::{Builder, Domain};
use test_support::{Level, Program};

use crate::harness::*;

scenarios!([every_generation, every_cuda, real_sdk, real_gpu] {
    copies_and_fills_have_their_region_and_stream,
    every_kernel_of_a_graph_belongs_to_the_region_that_replayed_it,
    calls_have_their_region_and_share_an_id_with_their_kernel,
});

mod chosen {
    use super::*;
    scenarios!([stand_in, cuda, real_sdk, real_gpu] {
        filters_go_by_name_iteration_and_device,
        a_domain_that_is_left_out_is_not_recorded,
    });
}

fn copies_and_fills_have_their_region_and_stream(level: Level) {
    // HIP carries out small copies with no GPU work at all.
    const LEN: u32 = 1 << 20;
    let program = Program::new(move || {
        let (profiler, stream) = start(builder());
        let data = gpu().buffer(LEN).unwrap();
        launch_in("kernel", &stream);
        let mut _region = rocprof::scope!("up");
        stream.upload(&data, &vec![7; LEN as usize]).unwrap();
        _region = rocprof::scope!("fill");
        stream.fill(&data, 9).unwrap();
        _region = rocprof::scope!("down");
        assert_eq!(stream.download(&data).unwrap()[0], 9);

        let profile = profiler.finish().unwrap();
        assert_whole(&profile);
        let (kernels, transfers) = (kernels(&profile), transfers(&profile));
        let own_stream = stream_id(&kernels[0]);
        assert!(kernels.iter().all(|it| stream_id(it) == own_stream));
        assert!(kernels[1..].iter().all(is_hips_own), "{kernels:?}");
        for (region, ends) in [
            ("up", [Some(AgentKind::Cpu), Some(AgentKind::Gpu)]),
            ("fill", [None, Some(AgentKind::Gpu)]),
            ("down", [Some(AgentKind::Gpu), Some(AgentKind::Cpu)]),
        ] {
            let is_ours = |it: &&Transfer| it.region().unwrap().path.name() == region;
            let copies = transfers.iter().filter(is_ours);
            // HIP fills with a kernel. Whether it copies with one depends on its version and the GPU.
            let is_by_kernel = kernels.iter().any(|it| it.region_name() == Some(region));
            let bytes = copies.clone().map(|copy| copy.bytes).sum::<u64>();
            let whole = 4 * u64::from(LEN);
            let is_right = if is_by_kernel {
                bytes < whole
            } else {
                bytes == whole
            };
            assert!(is_right, "{bytes} bytes in {region}");
            for copy in copies {
                let source = copy.source.as_ref().map(|agent| agent.kind);
                let found = [source, Some(copy.destination.kind)];
                // HIP may name the GPU as the owner of host memory that it has pinned.
                let is_pinned = is_real_amd(level) && found == [Some(AgentKind::Gpu); 2];
                assert!(found == ends || is_pinned, "{copy:?}");
                assert_eq!(copy.stream.as_ref().unwrap().id, own_stream);
                assert!(copy.launch.as_ref().unwrap().time <= copy.start && copy.start <= copy.end);
            }
        }
        println!("{} copies", transfers.len());
    });
    let program = program.on(level);
    let outcome = program.run().success();
    if level.is_simulated_amd() {
        assert_eq!(outcome.stdout, "2 copies\n");
        let by_kernels = program.env("SIM_BLIT_COPIES", "1").run().success();
        assert_eq!(by_kernels.stdout, "0 copies\n");
    } else if level != Level::RealGpu {
        // CUDA's fill is a transfer too.
        assert_eq!(outcome.stdout, "3 copies\n");
    }
}

fn every_kernel_of_a_graph_belongs_to_the_region_that_replayed_it(level: Level) {
    const NODES: usize = 512;
    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        let data = gpu().buffer(4).unwrap();
        let layers = |stream: &example_gpu::Stream| {
            (0..NODES / 2).try_for_each(|_| {
                let attend = rocprof::scope!("attend");
                stream.iota(&data, 0)?;
                drop(attend);
                let _project = rocprof::scope!("project");
                stream.scramble(&data, 1)
            })
        };
        let graph = stream.capture(layers).unwrap();
        for name in ["first", "second"] {
            let _replay = rocprof::Scope::named(name);
            stream.replay(&graph).unwrap();
        }

        let kernels = kernels_of(profiler);
        assert_eq!(
            paths(&kernels),
            [["first"; NODES], ["second"; NODES]].concat()
        );
        let mut nodes = BTreeSet::new();
        for kernel in &kernels {
            assert_eq!(kernel.launch.as_ref().unwrap().kind, LaunchKind::Graph);
            assert_eq!(stream_id(kernel), stream_id(&kernels[0]));
            let node = kernel.graph.as_ref().expect("its node is known");
            nodes.insert((node.graph, node.node, name(kernel)));
            let expected = if name(kernel) == "iota" {
                "attend"
            } else {
                "project"
            };
            assert_eq!(
                node.captured_in.as_ref().map(|path| path.name()),
                Some(expected)
            );
        }
        assert_eq!(nodes.len(), NODES);
    });
    program.on(level).run().success();
}

fn calls_have_their_region_and_share_an_id_with_their_kernel(level: Level) {
    let program = Program::new(move || {
        let domains = [Domain::RuntimeApi, Domain::DriverApi];
        let (profiler, stream) = start(builder().domains(domains).call_arguments());
        launch_in("launch", &stream);
        stream.synchronize().unwrap();

        let profile = profiler.finish().unwrap();
        assert_whole(&profile);
        let (calls, kernel) = (calls(&profile), &kernels(&profile)[0]);
        let named = |end| {
            calls
                .iter()
                .find(|call| call.operation.name.ends_with(end))
                .expect(end)
        };
        let (launch, wait) = (named("LaunchKernel"), named("StreamSynchronize"));
        assert_eq!(launch.region.as_ref().unwrap().path.name(), "launch");
        assert!(wait.region.is_none());
        assert!([launch.start, launch.end, wait.start, wait.end].is_sorted());
        assert_eq!(
            launch.thread.tid,
            kernel.launch.as_ref().unwrap().thread.tid
        );
        // On AMD it is the HSA call inside the launch that rings the doorbell.
        let cause = calls
            .iter()
            .find(|call| call.correlation == kernel.correlation)
            .unwrap();
        assert!(
            kernel.correlation != 0
                && [launch.start, cause.start, cause.end, launch.end].is_sorted()
        );
        if level == Level::RealSdk {
            assert_eq!(&*cause.operation.domain, "HSA_CORE_API");
        }
        if level.is_simulated_amd() {
            assert_eq!(&*launch.operation.domain, "HIP_RUNTIME_API");
            assert!(
                Argument::find(&launch.arguments, "stream").is_some(),
                "{launch:?}"
            );
        }
    });
    program.on(level).run().success();
}

fn filters_go_by_name_iteration_and_device(level: Level) {
    let program = Program::new(|| {
        let kept = |builder: Builder| {
            let (profiler, stream) = start(builder);
            let data = gpu().buffer(4).unwrap();
            for run in 1..=4 {
                let _run = rocprof::Scope::named(&run.to_string());
                stream.iota(&data, 0).unwrap();
                stream.scramble(&data, 1).unwrap();
            }
            let profile = profiler.finish().unwrap();
            assert_whole(&profile);
            let summary = profile.summary().unwrap().to_string();
            assert!(summary.contains("kernels were filtered"), "{summary}");
            let kept: Vec<_> = kernels(&profile)
                .iter()
                .map(|it| name(it) + &path(it))
                .collect();
            kept.join(" ")
        };
        assert_eq!(
            kept(builder().include_kernels("^io")),
            "iota1 iota2 iota3 iota4"
        );
        let others = builder().include_kernels("a").exclude_kernels("ota$");
        assert_eq!(kept(others.kernel_iterations(3..)), "scramble3 scramble4");
        let ends = builder().kernel_iterations(..2).kernel_iterations(4..=4);
        assert_eq!(kept(ends.devices([0])), "iota1 scramble1 iota4 scramble4");
        assert_eq!(kept(builder().devices([1])), "");

        let refusal = builder()
            .include_kernels("(")
            .start()
            .unwrap_err()
            .to_string();
        assert!(
            refusal.starts_with("include_kernels is not a regular expression"),
            "{refusal}"
        );
    });
    program.on(level).run().success();
}

fn a_domain_that_is_left_out_is_not_recorded(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder().domains([Domain::RuntimeApi]));
        stream.download(&gpu().buffer(1 << 20).unwrap()).unwrap();
        stream.empty().unwrap();
        let profile = profiler.finish().unwrap();
        assert_whole(&profile);
        assert_eq!((transfers(&profile).len(), calls(&profile).len()), (0, 0));
        let kernels = kernels(&profile);
        assert_eq!(kernels.iter().filter(|it| !is_hips_own(it)).count(), 1);
    });
    program
        .on(level)
        .env("ROCPROF_RS_DOMAINS", "none")
        .run()
        .success();
}
