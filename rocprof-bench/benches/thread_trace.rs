//! Decoding thread traces on one core, beside the floor of reading their bytes, and beside AMD's
//! decoder where that is installed.
//!
//! `cargo bench --bench thread_trace -- FOLDER...` adds the traces of `rocprofv3 --att` folders.

use std::hint::black_box;
use std::io::Write;
use std::num::NonZero;
use std::process::ExitCode;
use std::sync::Arc;
use std::{env, fs};

use rocprof_bench::{Result, hold, measure, median, peak_megabytes, serve_case, show, thread_time};
use rocprof_trace::{Bytes, CodeObject, Decoder, Trace};
use test_support::thread_trace::{Gfx9, LOOP, Rdna, TEXT, code_object};

const BASE: u64 = 0x7000_0000;

fn main() -> Result<ExitCode> {
    if serve_case(memory)? {
        return Ok(ExitCode::SUCCESS);
    }
    let mut met = speed(
        "gfx9, a loop of two instructions",
        &looping(Bytes::Memory(Gfx9::looping(1, 1 << 20).0.into()), &LOOP)?,
    )?;
    // Nothing but instructions, at two bytes each. Real traces have other packets between.
    let mut dense = Rdna::start(12, BASE + TEXT);
    (0..1 << 20).for_each(|_| _ = dense.vector().issue(3));
    met &= speed(
        "gfx12, the densest trace",
        &looping(
            Bytes::Memory(dense.end().into()),
            &[0x7e00_0280, 0xbfa2_fffe],
        )?,
    )?;
    for folder in env::args().skip(1).filter(|word| !word.starts_with('-')) {
        for trace in rocprof_trace::read_folder(&folder)? {
            met &= speed(
                folder
                    .trim_end_matches('/')
                    .rsplit('/')
                    .next()
                    .unwrap_or_default(),
                &trace,
            )?;
        }
    }
    let (short, long) = (measure("1")?[0], measure("200")?[0]);
    show("peak memory, 1 MB of trace", short, "MB");
    met &= hold(
        "peak memory, 200 MB of trace",
        long,
        "MB",
        (short + 2.0).ceil(),
    );
    Ok(if met {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn looping(bytes: Bytes, code: &[u32]) -> Result<Trace> {
    let mut trace = Trace::default();
    trace.engines.insert(0, bytes);
    trace.code.push(Arc::new(
        CodeObject::new(1, code_object(code))?.loaded_at(BASE),
    ));
    Ok(trace)
}

fn speed(name: &str, trace: &Trace) -> Result<bool> {
    let read = |bytes: &Bytes| match bytes {
        Bytes::File(path) => fs::read(path),
        Bytes::Memory(bytes) => Ok(bytes.to_vec()),
        _ => unreachable!(),
    };
    let lengths = trace.engines.values().map(|bytes| Ok(read(bytes)?.len()));
    let megabytes = lengths.sum::<Result<usize>>()? as f64 / 1e6;
    let seconds =
        |work: &dyn Fn()| median((0..15).map(|_| thread_time(work).as_secs_f64()).collect());
    let decoder = Decoder::new().threads(NonZero::<usize>::MIN);
    let decoding = seconds(&|| _ = black_box(decoder.decode(trace)));
    let reading = seconds(&|| {
        trace
            .engines
            .values()
            .for_each(|bytes| _ = black_box(read(bytes)))
    });
    let hits: u64 = decoder
        .decode(trace)
        .costs
        .values()
        .map(|cost| cost.hits)
        .sum();
    println!("{name}: {megabytes:.2} MB, {hits} hits");
    show("  reading", megabytes / reading, "MB/s");
    show("  decoding", megabytes / decoding, "MB/s");
    match decoder.amd_library() {
        Ok(peer) => show(
            "  AMD's decoder",
            megabytes / seconds(&|| _ = black_box(peer.decode(trace))),
            "MB/s",
        ),
        Err(_) => println!("  AMD's decoder is not installed"),
    }
    Ok(hold("  a megabyte", 1e3 * decoding / megabytes, "ms", 20.0))
}

/// Decodes one wave that takes this many megabytes of a file.
fn memory(megabytes: &str) -> Result<Vec<f64>> {
    let mut file = tempfile::NamedTempFile::new()?;
    let (one, many) = (Gfx9::looping(1, 1).0, Gfx9::looping(1, 1001).0);
    let start = one.iter().zip(&many).take_while(|(a, b)| a == b).count() - 11;
    file.write_all(&many[..start])?;
    let rounds = megabytes.parse::<u64>()? * 83;
    (0..rounds).try_for_each(|_| file.write_all(&many[start..start + 12_000]))?;
    let decoded = Decoder::new().decode(&looping(Bytes::File(file.path().into()), &LOOP)?);
    assert!(
        decoded
            .costs
            .values()
            .all(|cost| cost.hits == 1000 * rounds)
            && decoded.costs.len() == 2
    );
    Ok(vec![peak_megabytes()?])
}
