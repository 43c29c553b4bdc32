//! Writes the trace of a training loop with shapes, in the layout of PyTorch 2.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

const LAYERS: u64 = 96;
const MAIN: u32 = 4000;
const AUTOGRAD: u32 = 4090;
const GEMM: &str = "void cutlass::Kernel2<cutlass_80_tensorop_bf16_s16816gemm_relu_bf16_128x128_\
                    32x4_tn_align8>(cutlass_80_tensorop_bf16_s16816gemm_relu_bf16_128x128_32x4_tn_\
                    align8::Params)";
const GELU: &str = "void at::native::vectorized_elementwise_kernel<4, at::native::GeluCUDAKernel\
                    Impl(at::TensorIteratorBase&, at::native::GeluType)::{lambda()#2}::operator()() \
                    const::{lambda(c10::BFloat16)#1}, std::array<char*, 2ul> >(int, std::array<char*, 2ul>)";

/// Writes whole steps until the file has `bytes`, and returns the number of kernels.
pub(crate) fn write(path: &Path, bytes: u64) -> io::Result<u64> {
    let mut trace = Trace {
        out: BufWriter::with_capacity(1 << 20, File::create(path)?),
        now: 4_203_669_603_259_796,
        ids: 0,
        kernels: 0,
    };
    let header = r#"{"schemaVersion": 1, "distributedInfo": {"rank": 0}, "traceEvents": ["#;
    trace.out.write_all(header.as_bytes())?;
    for step in 0.. {
        if trace.out.stream_position()? >= bytes {
            break;
        }
        let name = format!("ProfilerStep#{step}");
        trace.slice("user_annotation", &name, MAIN, "", |it| it.step(step))?;
    }
    let last = r#"{"ph": "M", "name": "process_name", "pid": 4000, "args": {"name": "python"}}]}"#;
    trace.out.write_all(last.as_bytes())?;
    trace.out.flush()?;
    Ok(trace.kernels)
}

struct Trace {
    out: BufWriter<File>,
    /// In nanoseconds.
    now: u64,
    ids: u64,
    kernels: u64,
}

fn micros(nanos: u64) -> String {
    format!("{}.{:03}", nanos / 1000, nanos % 1000)
}

/// The inputs of a product. Its rows vary from step to step, as with batches of text.
fn inputs(step: u64, layer: u64) -> String {
    let (rows, columns) = (4096 + step % 64 * 8, 768 * (1 + layer % 4));
    format!(
        r#""Concrete Inputs": ["", ""], "Input type": ["c10::BFloat16", "c10::BFloat16"], "Input Strides": [[768, 1], [1, 768]], "Input Dims": [[{rows}, 768], [768, {columns}]], "#
    )
}

impl Trace {
    fn step(&mut self, step: u64) -> io::Result<()> {
        let link = |layer: u64, part: u64, thread: u64| {
            let number = (step * LAYERS + layer) * 2 + part;
            format!(r#""Sequence number": {number}, "Fwd thread id": {thread}, "#)
        };
        for layer in 0..LAYERS {
            let inputs = inputs(step, layer);
            self.slice("cpu_op", "aten::linear", MAIN, &inputs, |it| {
                it.views(MAIN, &inputs)?;
                it.launcher("aten::mm", MAIN, &(link(layer, 0, 0) + &inputs), GEMM)
            })?;
            self.launcher("aten::gelu", MAIN, &(link(layer, 1, 0) + &inputs), GELU)?;
        }
        for layer in (0..LAYERS).rev() {
            let inputs = inputs(step, layer);
            let name = "autograd::engine::evaluate_function: GeluBackward0";
            self.slice("cpu_op", name, AUTOGRAD, &link(layer, 1, 1), |it| {
                it.launcher("aten::gelu_backward", AUTOGRAD, &inputs, GELU)
            })?;
            let name = "autograd::engine::evaluate_function: MmBackward0";
            self.slice("cpu_op", name, AUTOGRAD, &link(layer, 0, 1), |it| {
                (0..2).try_for_each(|_| {
                    it.views(AUTOGRAD, &inputs)?;
                    it.launcher("aten::mm", AUTOGRAD, &inputs, GEMM)
                })
            })?;
        }
        Ok(())
    }

    /// Most operators launch nothing.
    fn views(&mut self, tid: u32, inputs: &str) -> io::Result<()> {
        self.slice("cpu_op", "aten::t", tid, inputs, |it| {
            it.slice("cpu_op", "aten::transpose", tid, inputs, |it| {
                it.slice("cpu_op", "aten::as_strided", tid, inputs, |_| Ok(()))
            })
        })
    }

    /// An operator with a call, its kernel, and the arrow between them.
    fn launcher(&mut self, name: &str, tid: u32, args: &str, kernel: &str) -> io::Result<()> {
        self.kernels += 1;
        let id = self.kernels;
        let call = format!(r#""cbid": 211, "correlation": {id}, "#);
        self.slice("cpu_op", name, tid, args, |it| {
            let [launched, start] = [it.now, it.now + 9000].map(micros);
            write!(
                it.out,
                r#"
  {{
    "ph": "X", "cat": "kernel", "name": "{kernel}", "pid": 0, "tid": 7,
    "ts": {start}, "dur": 4.321,
    "args": {{
      "queued": 0, "device": 0, "context": 1, "stream": 7, "correlation": {id}, "registers per thread": 152, "shared memory": 73728, "blocks per SM": 1.185185, "warps per SM": 4.740741, "grid": [128, 1, 1], "block": [128, 1, 1], "est. achieved occupancy %": 7
    }}
  }},
  {{
    "ph": "f", "id": {id}, "pid": 0, "tid": 7, "ts": {start},
    "cat": "ac2g", "name": "ac2g", "bp": "e"
  }},
  {{
    "ph": "s", "id": {id}, "pid": {MAIN}, "tid": {tid}, "ts": {launched},
    "cat": "ac2g", "name": "ac2g"
  }},"#
            )?;
            it.slice("cuda_runtime", "cudaLaunchKernel", tid, &call, |_| Ok(()))
        })
    }

    fn slice(
        &mut self,
        category: &str,
        name: &str,
        tid: u32,
        args: &str,
        inside: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        let start = self.now;
        self.now += 1234;
        inside(self)?;
        self.now += 2345;
        self.ids += 1;
        let ([start, duration], id) = ([start, self.now - start].map(micros), self.ids);
        write!(
            self.out,
            r#"
  {{
    "ph": "X", "cat": "{category}", "name": "{name}", "pid": {MAIN}, "tid": {tid},
    "ts": {start}, "dur": {duration},
    "args": {{
      "External id": {id},"Record function id": 0, {args}"Ev Idx": {id}
    }}
  }},"#
        )
    }
}
