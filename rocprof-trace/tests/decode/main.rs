//! The decoder, on traces made here and on real ones.

mod barriers;
mod code;
mod fuzz;
#[cfg(feature = "rocm")]
mod real_decoder;
mod shared_data;
mod waves;

use std::sync::Arc;

use rocprof_trace::{CodeObject, Decoded, Decoder, Trace};
use test_support::thread_trace::{TEXT, code_object};

/// Where the first code object is, if the trace does not say.
const BASE: u64 = 0x7000_0000;

/// A trace of one shader engine, with code objects that are numbered from 1.
fn trace(bytes: &[u8], code: &[&[u32]]) -> Trace {
    let mut trace = Trace::default();
    trace.engines.insert(0, bytes.to_vec().into());
    for (id, words) in (1..).zip(code) {
        trace
            .code
            .push(Arc::new(CodeObject::new(id, code_object(words)).unwrap()));
    }
    trace
}

/// Decodes a trace that does not say where its code is.
fn decode_at_base(bytes: &[u8], words: &[u32]) -> Decoded {
    let mut trace = trace(bytes, &[]);
    let object = CodeObject::new(1, code_object(words)).unwrap();
    trace.code.push(Arc::new(object.loaded_at(BASE)));
    Decoder::new().timelines(true).decode(&trace)
}

/// The code object, the index of the word and the hits, of each instruction that ran.
fn hits(decoded: &Decoded) -> Vec<(u64, u64, u64)> {
    let costs = decoded.costs.iter();
    costs
        .map(|(at, cost)| (at.code_object, (at.vaddr - TEXT) / 4, cost.hits))
        .collect()
}
