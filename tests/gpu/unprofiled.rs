//! The GPU itself, with no profiler: when these fail, the other scenarios mean nothing.

use example_gpu::{Gpu, cpu};
use test_support::{Level, Program};

scenarios!([stand_in, cuda, real_sdk, real_gpu] { kernels_copies_and_graphs_compute_exactly });

fn kernels_copies_and_graphs_compute_exactly(level: Level) {
    let program = Program::new(|| {
        let gpu = Gpu::open().unwrap();
        let stream = gpu.stream().unwrap();
        let (data, total) = (gpu.buffer(1000).unwrap(), gpu.buffer(1).unwrap());
        let mut expected = cpu::iota(1000, u32::MAX - 9);
        stream.iota(&data, u32::MAX - 9).unwrap();
        assert_eq!(stream.download(&data).unwrap(), expected);

        expected.reverse();
        stream.upload(&data, &expected).unwrap();
        let graph = stream.capture(|stream| stream.scramble(&data, 3)).unwrap();
        stream.replay(&graph).unwrap();
        stream.replay(&graph).unwrap();
        cpu::scramble(&mut expected, 6);
        stream.fill(&total, 5).unwrap();
        stream.accumulate(&data, &total).unwrap();
        assert_eq!(stream.download(&data).unwrap(), expected);
        let sum = cpu::sum(&expected).wrapping_add(5);
        assert_eq!(stream.download(&total).unwrap(), [sum]);
    });
    program.on(level).run().success();
}
