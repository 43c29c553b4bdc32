//! Decoding thread traces on one core, beside the floor of reading their bytes, and beside AMD's
//! decoder where that is installed.
//!
//! `cargo bench --bench thread_trace -- FOLDER...` adds the traces of `rocprofv3 --att` folders.

use std::hint::black_box;
use std::io::Write;
use std::num::NonZero;
use std::process::ExitCode;
use std::sync::Arc;
use std::{env, iter};

use rocprof_bench::{Result, hold, measure, median, peak_megabytes, serve_case, show, thread_time};
use rocprof_core::capture::Writer;
use rocprof_core::model::{Piece, Whole};
use rocprof_profile::Profile;
use rocprof_trace::{Bytes, CodeObject, Decoder, Trace};
use test_support::thread_trace::{Gfx9, LOOP, Rdna, TEXT, code_object};

const BASE: u64 = 0x7000_0000;

fn main() -> Result<ExitCode> {
    if serve_case(memory)? {
        return Ok(ExitCode::SUCCESS);
    }
    let mut met = speed(
        "gfx9, a loop of two instructions",
        &looping("gfx942", Gfx9::looping(1, 1 << 20).0.into(), &LOOP)?,
    )?;
    // Nothing but instructions, at two bytes each. Real traces have other packets between.
    let mut dense = Rdna::start(12, BASE + TEXT);
    (0..1 << 20).for_each(|_| _ = dense.vector().issue(3));
    // AMD's decoder looks past a branch, and is slow if no `s_endpgm` is there.
    let code = [0x7e00_0280, 0xbfa2_fffe, 0xbfb0_0000];
    met &= speed(
        "gfx12, the densest trace",
        &looping("gfx1201", dense.end().into(), &code)?,
    )?;
    // A short kernel leaves most of its buffer unused.
    let mut padded = Rdna::start(11, BASE + TEXT).vector().issue(4).end();
    padded.resize(16 << 20, 0);
    met &= speed(
        "gfx11, padded with zeros",
        &looping("gfx1100", padded.into(), &code)?,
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
    for input in ["file", "capture"] {
        let peak = |megabytes| measure(&format!("{megabytes} {input}")).map(|it| it[0]);
        let (short, long) = (peak(4)?, peak(200)?);
        show(
            format!("peak memory, 4 MB of trace in a {input}"),
            short,
            "MB",
        );
        let what = format!("peak memory, 200 MB of trace in a {input}");
        met &= hold(what, long, "MB", (short + 2.0).ceil());
    }
    Ok(if met {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn looping(architecture: &str, bytes: Bytes, code: &[u32]) -> Result<Trace> {
    let mut trace = Trace::default();
    trace.architecture = Some(architecture.into());
    trace.engines.insert(0, bytes);
    trace.code.push(Arc::new(
        CodeObject::new(1, code_object(code))?.loaded_at(BASE),
    ));
    Ok(trace)
}

fn speed(name: &str, trace: &Trace) -> Result<bool> {
    let length = || -> Result<usize> {
        let engines = trace.engines.values();
        engines.map(|bytes| Ok(bytes.to_vec()?.len())).sum()
    };
    let megabytes = length()? as f64 / 1e6;
    let ours = Decoder::new().threads(NonZero::<usize>::MIN);
    let hits = |decoder: &Decoder| {
        let costs = decoder.decode(trace).costs;
        costs.values().map(|cost| cost.hits).sum::<u64>()
    };
    // Its first run has the code disassembled, which the timed ones then find done.
    let amds = ours.clone().amd_library().ok();
    let (our_hits, amds_hits) = (hits(&ours), amds.as_ref().map(hits));
    println!("{name}: {megabytes:.2} MB, {our_hits} hits");

    let works: [&dyn Fn(); 3] = [
        &|| _ = black_box(length()),
        &|| _ = black_box(ours.decode(trace)),
        &|| _ = black_box(amds.as_ref().map(|it| it.decode(trace))),
    ];
    let rounds = Vec::from_iter((0..15).map(|_| works.map(thread_time)));
    let [reading, decoding, peer] =
        [0, 1, 2].map(|work| median(rounds.iter().map(|it| it[work].as_secs_f64()).collect()));
    show("  reading", megabytes / reading, "MB/s");
    show("  decoding", megabytes / decoding, "MB/s");
    let met = hold("  a megabyte", 1e3 * decoding / megabytes, "ms", 20.0);
    let Some(amds_hits) = amds_hits else {
        println!("  AMD's decoder is not installed");
        return Ok(met);
    };
    if amds_hits < our_hits {
        return Err("AMD's decoder did not follow every wave: is there a disassembler?".into());
    }
    show("  AMD's decoder", megabytes / peer, "MB/s");
    Ok(hold("  our time, over AMD's", decoding / peer, "", 0.5) && met)
}

/// Decodes one wave that takes some megabytes of a file or of a capture.
fn memory(case: &str) -> Result<Vec<f64>> {
    let (megabytes, input) = case.split_once(' ').ok_or("no such case")?;
    let (one, many) = (Gfx9::looping(1, 1).0, Gfx9::looping(1, 1001).0);
    let start = one.iter().zip(&many).take_while(|(a, b)| a == b).count() - 11;
    let rounds = megabytes.parse::<usize>()? * 83;
    let parts =
        iter::once(&many[..start]).chain(iter::repeat_n(&many[start..start + 12_000], rounds));
    let mut file = tempfile::NamedTempFile::new()?;
    let trace = if input == "file" {
        parts
            .into_iter()
            .try_for_each(|part| file.write_all(part))?;
        looping("gfx942", Bytes::from_file(file.path()), &LOOP)?
    } else {
        write_capture(parts, &mut file)?;
        Profile::open([file.path()])?.thread_traces(None)?.remove(0)
    };
    let costs = Decoder::new().decode(&trace).costs;
    assert!(costs.len() == 2 && costs.values().all(|it| it.hits == 1000 * rounds as u64));
    Ok(vec![peak_megabytes()?])
}

fn write_capture<'a>(
    parts: impl Iterator<Item = &'a [u8]> + Clone,
    out: &mut impl Write,
) -> Result<()> {
    let whole = Whole::ThreadTrace {
        dispatch: 1,
        stretch: 0,
        node: 1,
        engine: 0,
        counters: Vec::new(),
    };
    let mut writer = Writer::new(Arc::default());
    Piece::cut(&Whole::Code(1), &code_object(&LOOP)).for_each(|piece| writer.piece(&piece));
    let (length, mut offset) = (parts.clone().map(|it| it.len() as u64).sum(), 0);
    for mut piece in parts.flat_map(|part| Piece::cut(&whole, part)) {
        (piece.length, piece.offset) = (length, offset);
        offset += piece.bytes.len() as u64;
        writer.piece(&piece);
        let mut blocks = Vec::new();
        writer.flush(|block| blocks.extend(block.bytes));
        out.write_all(&blocks)?;
    }
    Ok(())
}
