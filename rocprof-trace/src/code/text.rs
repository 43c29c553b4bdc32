//! Disassembles with `llvm-mc` or comgr. The program is tried before the library, because some
//! releases crash on code for newer GPUs.

use std::cmp::Reverse;
use std::fmt::Write as _;
use std::io::Write as _;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use crate::rocm_path;

/// `s_nop 0x7777` goes after each instruction, since one that LLVM does not know prints no line.
const SEPARATOR: ([u8; 4], [&str; 2]) = ([0x77, 0x77, 0x80, 0xbf], ["s_nop 30583", "s_nop 0x7777"]);

/// The text of each instruction, empty if unknown. `None` if no disassembler supports the GPU.
pub(crate) fn disassemble(architecture: &str, instructions: &[&[u8]]) -> Option<Vec<String>> {
    let texts = with_llvm(architecture, instructions);
    #[cfg(feature = "rocm")]
    let texts = texts.or_else(|| with_comgr(architecture, instructions));
    texts
}

/// ROCm's comgr, or else one on the loader's path.
#[cfg(feature = "rocm")]
fn with_comgr(architecture: &str, instructions: &[&[u8]]) -> Option<Vec<String>> {
    use rocprof_sdk_sys::comgr::Disassembler;
    const NAMES: [&str; 3] = ["libamd_comgr.so", "libamd_comgr.so.3", "libamd_comgr.so.2"];
    let folders = [rocm_path().join("lib"), PathBuf::new()];
    let mut paths = folders
        .iter()
        .flat_map(|it| NAMES.map(|name| it.join(name)));
    let mut comgr = paths.find_map(|path| Disassembler::open(&path, architecture))?;
    let texts = instructions.iter().map(|code| comgr.text(code));
    Some(texts.map(Option::unwrap_or_default).collect())
}

fn with_llvm(architecture: &str, instructions: &[&[u8]]) -> Option<Vec<String>> {
    let mut input = String::new();
    for bytes in instructions.iter().flat_map(|&bytes| [bytes, &SEPARATOR.0]) {
        input.push('[');
        bytes
            .iter()
            .for_each(|byte| _ = write!(input, "{byte:#x} "));
        input.push_str("]\n");
    }
    let texts = programs().filter_map(|program| run(program, architecture, &input));
    texts
        .into_iter()
        .find(|texts| texts.len() == instructions.len())
}

/// ROCm's `llvm-mc`, then those on the path, newest first.
fn programs() -> impl Iterator<Item = PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).filter_map(|folder| fs::read_dir(folder).ok());
    let mut versions: Vec<_> = (folders.flatten().flatten())
        .filter_map(|entry| {
            let name = entry.file_name();
            let version: u32 = name.to_str()?.strip_prefix("llvm-mc-")?.parse().ok()?;
            Some((Reverse(version), entry.path()))
        })
        .collect();
    versions.sort();
    versions.dedup_by_key(|(version, _)| *version);
    let versions = versions.into_iter().map(|(_, program)| program);
    let first = [rocm_path().join("llvm/bin/llvm-mc")];
    first.into_iter().chain(versions).chain(["llvm-mc".into()])
}

fn run(program: PathBuf, architecture: &str, input: &str) -> Option<Vec<String>> {
    let mut child = Command::new(program)
        .args(["--disassemble", "--triple=amdgcn-amd-amdhsa"])
        .arg(format!("--mcpu={architecture}"))
        .env("LLVM_DISABLE_SYMBOLIZATION", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .ok()?;
    let mut stdin = child.stdin.take()?;
    let output = thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output().ok()
    })?;
    if String::from_utf8_lossy(&output.stderr).contains("not a recognized processor") {
        return None;
    }
    let (mut texts, mut text) = (Vec::new(), String::new());
    for line in String::from_utf8_lossy(&output.stdout)
        .lines()
        .map(str::trim)
    {
        if SEPARATOR.1.contains(&line) {
            texts.push(std::mem::take(&mut text));
        } else if !line.starts_with('.') {
            text = line.into();
        }
    }
    Some(texts)
}
