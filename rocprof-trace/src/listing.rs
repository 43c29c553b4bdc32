use std::collections::BTreeMap;

use crate::code::{Generation, Shape, disassemble};
use crate::{Address, CodeObject, Cost, Decoded, SourceLine, Trace};

/// The functions that ran, instruction by instruction, with text, source lines and costs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Listing {
    /// In order of address.
    pub functions: Vec<Function>,
    /// What to install, if instructions are shown as raw words because there is no disassembler.
    pub advice: Option<String>,
}

/// A kernel, or a function that it calls.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Function {
    /// Its mangled name. Code that lies in no symbol has none, and lists only what ran.
    pub symbol: Option<String>,
    /// At least one.
    pub instructions: Vec<Instruction>,
}

/// One line of a [`Listing`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Instruction {
    /// Its address.
    pub address: Address,
    /// Its assembly, or else its words, as `.long 0xbf810000`.
    pub text: String,
    /// Its line, if the code object has debug information.
    pub source: Option<SourceLine>,
    /// What it cost.
    pub cost: Cost,
}

impl Listing {
    /// Lists what `decoded` ran of the code of `trace`. It runs LLVM's `llvm-mc` if there is one,
    /// or else, with the feature `rocm`, loads comgr.
    pub fn new(trace: &Trace, decoded: &Decoded) -> Self {
        let generation = decoded.engines.iter().find_map(|engine| engine.generation);
        let mut listing = Self::default();
        let generation = Generation::ALL
            .into_iter()
            .find(|&it| Some(it as u32) == generation);
        let Some(generation) = generation.or_else(|| Generation::of(trace.architecture.as_ref()?))
        else {
            return listing;
        };
        let objects: BTreeMap<_, _> = trace.code.iter().map(|it| (it.id(), it)).collect();
        for object in objects.values() {
            let mut functions = functions(object, generation, &decoded.costs);
            let architecture = object.architecture().or(trace.architecture.as_deref());
            if !functions.is_empty() && !describe(&mut functions, object, generation, architecture)
            {
                listing.advice = Some(format!(
                    "instructions are shown as raw words: for their text, install ROCm, or a comgr \
                     or an llvm-mc that knows {} (Debian's llvm-22 has one)",
                    architecture.unwrap_or("this GPU").escape_debug()
                ));
            }
            listing.functions.append(&mut functions);
        }
        listing
    }

    /// Every instruction, in order of address.
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.functions.iter().flat_map(|it| &it.instructions)
    }

    /// The cost of each source line that ran.
    pub fn by_source_line(&self) -> BTreeMap<&SourceLine, Cost> {
        let mut lines = BTreeMap::new();
        for instruction in self.instructions().filter(|it| it.cost.hits > 0) {
            if let Some(source) = &instruction.source {
                *lines.entry(source).or_default() += instruction.cost;
            }
        }
        lines
    }

    /// The function that holds `address`.
    pub fn function_at(&self, address: Address) -> Option<&Function> {
        let starts_by = |function: &Function| function.instructions[0].address <= address;
        let function = self.functions[..self.functions.partition_point(starts_by)].last()?;
        (address <= function.instructions.last()?.address).then_some(function)
    }
}

fn functions(
    object: &CodeObject,
    generation: Generation,
    costs: &BTreeMap<Address, Cost>,
) -> Vec<Function> {
    let at = |vaddr| Address {
        code_object: object.id(),
        vaddr,
    };
    let ran = costs.range(at(0)..=at(u64::MAX));
    let mut ran = ran.map(|(address, _)| address.vaddr).peekable();
    if ran.peek().is_none() {
        return Vec::new();
    }
    let symbols = object.functions();
    let mut functions = Vec::new();
    while let Some(&first) = ran.peek() {
        let next = symbols.partition_point(|(range, _)| range.start <= first);
        let symbol = symbols[..next]
            .last()
            .filter(|(range, _)| range.contains(&first));
        let mut vaddrs = Vec::new();
        let end = match symbol {
            Some((range, _)) => {
                let mut vaddr = range.start;
                while vaddr < range.end {
                    vaddrs.push(vaddr);
                    vaddr += bytes_at(object, vaddr, generation).len().max(1) as u64;
                }
                range.end
            }
            None => symbols.get(next).map_or(u64::MAX, |(range, _)| range.start),
        };
        // Data within the code can misalign the walk above with the instructions that ran.
        vaddrs.extend(ran.next());
        vaddrs.extend(std::iter::from_fn(|| ran.next_if(|&vaddr| vaddr < end)));
        vaddrs.sort_unstable();
        vaddrs.dedup();
        let instructions = vaddrs.into_iter().map(|vaddr| Instruction {
            address: at(vaddr),
            text: String::new(),
            source: None,
            cost: costs.get(&at(vaddr)).copied().unwrap_or_default(),
        });
        functions.push(Function {
            symbol: symbol.map(|(_, name)| name.clone()),
            instructions: instructions.collect(),
        });
    }
    functions
}

fn bytes_at(object: &CodeObject, vaddr: u64, generation: Generation) -> &[u8] {
    let code = object.code_at(vaddr);
    Shape::of(code, generation).map_or(code, |shape| &code[..shape.length.into()])
}

/// Adds text and source lines, and says whether there was a disassembler.
fn describe(
    functions: &mut [Function],
    object: &CodeObject,
    generation: Generation,
    architecture: Option<&str>,
) -> bool {
    let instructions = functions.iter_mut().flat_map(|it| &mut it.instructions);
    let instructions: Vec<_> = instructions.collect();
    let code = instructions
        .iter()
        .map(|it| bytes_at(object, it.address.vaddr, generation));
    let code: Vec<_> = code.collect();
    let texts = architecture.and_then(|architecture| disassemble(architecture, &code));
    let disassembled = texts.is_some();
    let mut texts = texts.into_iter().flatten();
    let source_line = object.source_lines();
    for (instruction, bytes) in instructions.into_iter().zip(code) {
        let text = texts.next().filter(|text| !text.is_empty());
        instruction.text = text.unwrap_or_else(|| words(bytes));
        instruction.source = source_line(instruction.address.vaddr);
    }
    disassembled
}

fn words(bytes: &[u8]) -> String {
    let words = bytes.as_chunks().0.iter();
    let words: Vec<_> = words
        .map(|&word| format!("{:#010x}", u32::from_le_bytes(word)))
        .collect();
    format!(".long {}", words.join(", "))
}
