//! Joins the PC samples of a process to its dispatches and its code.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use rocprof_core::kernel_name::demangle;
use rocprof_core::model::{Dispatch, Event, Kernel, RegionPath, SampledInstruction};
use rocprof_trace::{Address, Decoded, Listing};

use super::cubin::Cubin;
use super::pieces::Pieces;
use super::{SampleRow, SamplesBy};
use crate::View;

const NO_TEXT: &str = "some instructions have no text: that needs an nvdisasm that supports the \
    GPU, in CUDA_HOME or on the path (the CUDA toolkit has one, as does \
    `pip install nvidia-cuda-nvdisasm`)";
const NO_LINES: &str = "some kernels have no source lines: compile them with -lineinfo";

/// How a sample refers to its dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Link {
    Id(u64),
    Correlation(u64),
}

/// The samples of one process, before they are joined to its dispatches and its code.
#[derive(Default)]
pub(super) struct Process {
    by_instruction: HashMap<(SampledInstruction, Option<Arc<str>>), u64>,
    by_dispatch: HashMap<(Link, Option<Arc<str>>), u64>,
    dispatches: HashMap<Link, Origin>,
    pieces: Pieces,
}

/// A dispatch's kernel, its display name if renamed, and its region.
type Origin = (Arc<Kernel>, Option<Arc<str>>, Option<Arc<RegionPath>>);

/// Rows by table, name, address and source.
pub(super) type Rows = BTreeMap<(SamplesBy, [String; 3]), SampleRow>;

impl Process {
    pub(super) fn add(&mut self, event: Event<'_>, view: View) {
        match event {
            Event::Sample(sample) => {
                let link = match sample.dispatch {
                    0 => Link::Correlation(sample.correlation),
                    id => Link::Id(id),
                };
                let location = (sample.instruction.clone(), sample.stall.clone());
                for samples in [
                    self.by_instruction.entry(location).or_default(),
                    self.by_dispatch
                        .entry((link, sample.stall.clone()))
                        .or_default(),
                ] {
                    *samples = samples.saturating_add(sample.count);
                }
            }
            Event::Dispatch(dispatch) => self.dispatch(dispatch, view),
            _ => self.pieces.add_code(event),
        }
    }

    fn dispatch(&mut self, dispatch: &Dispatch, view: View) {
        for link in [
            Link::Id(dispatch.id),
            Link::Correlation(dispatch.correlation),
        ] {
            if !matches!(link, Link::Id(0) | Link::Correlation(0)) {
                let region = dispatch.region().map(|region| Arc::clone(&region.path));
                let alias = view.alias_of(dispatch).map(Arc::from);
                self.dispatches
                    .insert(link, (Arc::clone(&dispatch.kernel), alias, region));
            }
        }
    }

    /// Adds its samples to `rows`. Returns advice on how to get missing disassembly and lines.
    pub(super) fn conclude(mut self, view: View, rows: &mut Rows) -> Vec<String> {
        let cubins = self.take_cubins();
        let mut add = |by, key, stall: &Option<Arc<str>>, samples: u64| {
            let row = rows.entry((by, key)).or_default();
            let stalled = stall
                .clone()
                .map(|reason| row.stalls.entry(reason).or_default());
            for count in stalled.into_iter().chain([&mut row.samples]) {
                *count = count.saturating_add(samples);
            }
        };
        let named = |name: &str| [name.into(), String::new(), String::new()];
        let mut kernels = HashMap::new();
        for ((link, stall), &samples) in &self.by_dispatch {
            let (kernel, region) = match self.dispatches.get(link) {
                Some((_, Some(alias), region)) => (&**alias, region.as_ref()),
                Some((kernel, None, region)) => {
                    let name = kernels.entry(Arc::as_ptr(kernel));
                    let name = name.or_insert_with(|| kernel.name(view.names));
                    (&**name, region.as_ref())
                }
                None => ("", None),
            };
            add(SamplesBy::Kernel, named(kernel), stall, samples);
            let region = region.map_or("", |path| path.name());
            add(SamplesBy::Region, named(region), stall, samples);
        }

        let mut sampled = Decoded::default();
        let addresses = self.by_instruction.keys().filter_map(|(at, _)| address(at));
        sampled
            .costs
            .extend(addresses.map(|address| (address, Default::default())));
        let listing = Listing::new(&self.pieces.take_code(), &sampled);
        let listed: HashMap<_, _> = listing.instructions().map(|it| (it.address, it)).collect();
        for ((at, stall), &samples) in &self.by_instruction {
            let (text, source) = match (cubins.get(&at.code_object), &at.function, at.offset) {
                (Some(cubin), Some(function), Some(offset)) => cubin.describe(function, offset),
                _ => match address(at).and_then(|address| listed.get(&address)) {
                    Some(it) => (Some(&*it.text), it.source.as_ref().map(ToString::to_string)),
                    None => (None, None),
                },
            };
            let text = at.text.as_deref().or(text).unwrap_or_default();
            let source = at.source.as_deref().map(String::from).or(source);
            let source = source.unwrap_or_default();
            let location = at
                .offset
                .map_or_else(String::new, |offset| match &at.function {
                    Some(function) => format!("{}+{offset:#x}", demangle(function)),
                    None => format!("{}:{offset:#x}", at.code_object),
                });
            add(SamplesBy::Line, named(&source), stall, samples);
            let key = [text.into(), location, source];
            add(SamplesBy::Instruction, key, stall, samples);
        }
        let mut advice = Vec::from_iter(listing.advice.clone());
        if !cubins.values().all(Cubin::has_text) {
            advice.push(NO_TEXT.into());
        }
        if !cubins.values().all(Cubin::has_lines) {
            advice.push(NO_LINES.into());
        }
        advice
    }

    /// Only NVIDIA's samples name both a code object and a function.
    fn take_cubins(&mut self) -> HashMap<u64, Cubin> {
        let mut sampled = HashMap::<_, HashSet<_>>::new();
        for (at, _) in self.by_instruction.keys() {
            if let Some(function) = at.function.as_deref() {
                sampled.entry(at.code_object).or_default().insert(function);
            }
        }
        let cubins = sampled.into_iter().filter_map(|(id, functions)| {
            let bytes = self.pieces.take_file(id)?;
            Some((id, Cubin::new(&bytes, |name| functions.contains(name))))
        });
        cubins.collect()
    }
}

fn address(at: &SampledInstruction) -> Option<Address> {
    let vaddr = at.offset.filter(|_| at.function.is_none())?;
    Some(Address {
        code_object: at.code_object,
        vaddr,
    })
}
