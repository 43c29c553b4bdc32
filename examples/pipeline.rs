//! Several threads hash batches of numbers, each on two streams, and check every result.
//!
//! It runs on a GPU through HIP or CUDA, or else on the CPU, and says which. It prints the summary,
//! and writes `pipeline.pftrace` for <https://ui.perfetto.dev>.

use std::error::Error;
use std::thread;

use example_gpu::{Buffer, Gpu, Stream, cpu};
use rocprof::{Context, Format, Profiler};

const WORKERS: u32 = 4;
const STEPS: u32 = 8;
const LEN: u32 = 1 << 16;
const ROUNDS: u32 = 32;

type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

pub(crate) fn main() -> Result {
    // On AMD, the profile has to start before the first HIP call.
    let profiler = Profiler::builder()
        .output("pipeline.rocprof")
        .export(Format::Perfetto)
        .start()?;

    let gpu = open_gpu();
    match &gpu {
        Ok(gpu) => println!("Computing on the GPU: {} ({})", gpu.name(), gpu.vendor()),
        Err(reason) => println!("Computing on the CPU: {reason}"),
    }
    run(gpu.ok())?;
    println!("All {} results are correct.\n", 2 * WORKERS * STEPS);

    let profile = profiler.finish()?;
    println!("{}", profile.summary()?);
    let trace = Format::Perfetto.path_beside(profile.path());
    println!("Open {} in https://ui.perfetto.dev", trace.display());
    Ok(())
}

#[rocprof::region]
fn open_gpu() -> example_gpu::Result<&'static Gpu> {
    Gpu::open()
}

#[rocprof::region(name = "pipeline")]
fn run(gpu: Option<&'static Gpu>) -> Result {
    // What the workers launch then counts towards this region too.
    let context = &Context::current();
    thread::scope(|threads| {
        let spawn = |worker| {
            let named = thread::Builder::new().name(format!("worker {worker}"));
            named.spawn_scoped(threads, move || {
                let _entered = context.enter();
                work(worker, gpu)
            })
        };
        let workers: Vec<_> = (0..WORKERS).map(spawn).collect();
        (workers.into_iter())
            .try_for_each(|worker| worker?.join().map_err(|_| "a worker panicked")?)
    })
}

fn work(worker: u32, gpu: Option<&'static Gpu>) -> Result {
    let mut lanes = [Lane::new(gpu)?, Lane::new(gpu)?];
    for step in 0..STEPS {
        let _step = rocprof::scope!("step", step = step);
        let firsts = [0, 1].map(|lane| ((worker * STEPS + step) * 2 + lane) * LEN);
        for (lane, first) in lanes.iter_mut().zip(firsts) {
            lane.generate(first)?;
            lane.hash()?;
        }
        for (lane, first) in lanes.iter().zip(firsts) {
            check(lane.total()?, first)?;
        }
        rocprof::plot!("numbers hashed", (step + 1) * 2 * LEN);
    }
    rocprof::mark!("worker done");
    Ok(())
}

/// One batch, and where it is worked on.
enum Lane {
    Gpu {
        stream: Stream,
        data: Buffer,
        total: Buffer,
    },
    Cpu(Vec<u32>),
}

impl Lane {
    #[rocprof::region]
    fn new(gpu: Option<&'static Gpu>) -> Result<Self> {
        Ok(match gpu {
            Some(gpu) => Self::Gpu {
                stream: gpu.stream()?,
                data: gpu.buffer(LEN)?,
                total: gpu.buffer(1)?,
            },
            None => Self::Cpu(Vec::new()),
        })
    }

    #[rocprof::region]
    fn generate(&mut self, first: u32) -> Result {
        match self {
            Self::Gpu { stream, data, .. } => stream.iota(data, first)?,
            Self::Cpu(data) => *data = cpu::iota(LEN as usize, first),
        }
        Ok(())
    }

    /// Its kernel is shown as `hash`, with the rate at which it reads and writes.
    #[rocprof::profile_kernel(name = "hash", bytes = 8 * u64::from(LEN))]
    fn hash(&mut self) -> Result {
        match self {
            Self::Gpu { stream, data, .. } => stream.scramble(data, ROUNDS)?,
            Self::Cpu(data) => cpu::scramble(data, ROUNDS),
        }
        Ok(())
    }

    #[rocprof::region]
    fn total(&self) -> Result<u32> {
        Ok(match self {
            Self::Gpu {
                stream,
                data,
                total,
            } => {
                stream.fill(total, 0)?;
                stream.accumulate(data, total)?;
                stream.download(total)?[0]
            }
            Self::Cpu(data) => cpu::sum(data),
        })
    }
}

/// Works the total out again, a number at a time.
#[rocprof::region]
fn check(total: u32, first: u32) -> Result {
    let expected = (first..first + LEN).fold(0_u32, |sum, number| {
        let mut one = [number];
        cpu::scramble(&mut one, ROUNDS);
        sum.wrapping_add(one[0])
    });
    if total != expected {
        return Err(format!("the batch from {first} gave {total}, not {expected}").into());
    }
    Ok(())
}
