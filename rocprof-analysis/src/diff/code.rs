//! Finds the same kernel in two builds.

use std::collections::BTreeMap;
use std::sync::Arc;

use rocprof_core::kernel_name::{demangle, without_descriptor_suffix, without_rust_hash};
use rocprof_core::model::Kernel;

/// What compilers append to a private function's symbol, before a hash of its file.
const PRIVATE_SUFFIXES: [&str; 6] = [
    ".intern.",
    ".static.",
    ".llvm.",
    "__intern__",
    "__static__",
    ".__uniq.",
];

/// Identifies a kernel in one build. JIT compilers reuse a symbol, so resources count too.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct KernelKey {
    pub(super) symbol: Arc<str>,
    /// Vector, accumulation and scalar registers, and bytes of shared memory.
    pub(super) resources: [u32; 4],
}

impl KernelKey {
    pub(super) fn of(kernel: &Kernel) -> Self {
        Self {
            symbol: Arc::clone(&kernel.symbol),
            resources: [
                kernel.vector_registers,
                kernel.accumulation_registers,
                kernel.scalar_registers,
                kernel.shared_bytes,
            ],
        }
    }
}

/// A symbol without the parts that change between builds, and its line if it is an OpenMP region.
fn stable_name(symbol: &str) -> (String, Option<u32>) {
    let symbol = without_descriptor_suffix(symbol);
    let cuts = PRIVATE_SUFFIXES.iter().filter_map(|it| symbol.find(it));
    let symbol = cuts.min().map_or(symbol, |end| &symbol[..end]);
    if let Some((function, line)) = openmp_region(symbol) {
        return (format!("omp target in {function}"), Some(line));
    }
    let name = demangle(symbol);
    // nvcc puts file-local names in a namespace that depends on the file's path.
    let mut pieces = without_rust_hash(&name).split("_INTERNAL_");
    let first = pieces.next().unwrap_or_default();
    let rest = pieces.map(|it| it.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_'));
    // Demanglers put spaces in different places.
    let letters = [first].into_iter().chain(rest).flat_map(str::chars);
    (letters.filter(|&letter| letter != ' ').collect(), None)
}

/// The function and line of `__omp_offloading_DEVICE_FILE_FUNCTION_lLINE`.
fn openmp_region(symbol: &str) -> Option<(&str, u32)> {
    let rest = symbol.strip_prefix("__omp_offloading_")?;
    let (function, index) = rest.splitn(3, '_').nth(2)?.rsplit_once("_l")?;
    Some((function, index.split('_').next()?.parse().ok()?))
}

/// Pairs the kernels of two builds. Each list is in order of first launch.
pub(super) fn pair(builds: [Vec<&KernelKey>; 2]) -> Vec<[Option<&KernelKey>; 2]> {
    let mut families = BTreeMap::<String, [Vec<_>; 2]>::new();
    for (side, codes) in builds.into_iter().enumerate() {
        for code in codes {
            let (name, line) = stable_name(&code.symbol);
            families.entry(name).or_default()[side].push(Member { code, line });
        }
    }
    let mut pairs = Vec::new();
    for [mut before, mut after] in families.into_values() {
        // An edit moves a function's regions to other lines, but keeps their order.
        let in_order = before.len() == after.len() && before[0].line.is_some();
        before.sort_by_key(|it| it.line);
        after.sort_by_key(|it| it.line);
        for is_same in MATCH_RULES.iter().filter(|_| !in_order) {
            before.retain(|old| {
                let mut alike = (0..after.len()).filter(|&it| is_same(old, &after[it]));
                let (Some(only), None) = (alike.next(), alike.next()) else {
                    return true;
                };
                pairs.push([Some(old.code), Some(after.remove(only).code)]);
                false
            });
        }
        if before.len() == after.len() {
            let both = before.iter().zip(&after);
            pairs.extend(both.map(|(a, b)| [Some(a.code), Some(b.code)]));
        } else {
            pairs.extend(before.iter().map(|it| [Some(it.code), None]));
            pairs.extend(after.iter().map(|it| [None, Some(it.code)]));
        }
    }
    pairs
}

struct Member<'a> {
    code: &'a KernelKey,
    line: Option<u32>,
}

/// Tests for whether two kernels with one stable name are the same, the most reliable first.
const MATCH_RULES: [fn(&Member<'_>, &Member<'_>) -> bool; 4] = [
    |a, b| a.code == b.code,
    |a, b| a.line.is_some() && a.line == b.line,
    |a, b| a.code.resources == b.code.resources && a.code.resources != [0; 4],
    |a, b| a.code.symbol == b.code.symbol,
];

#[cfg(test)]
mod tests {
    use super::*;

    /// For each of `before`, the position of its partner in `after`.
    fn partners(before: &[(&str, u32)], after: &[(&str, u32)]) -> Vec<Option<usize>> {
        let code = |&(symbol, registers): &(&str, u32)| KernelKey {
            symbol: symbol.into(),
            resources: [registers, 0, 0, 0],
        };
        let [before, after] = [before, after].map(|it| Vec::from_iter(it.iter().map(code)));
        let pairs = pair([before.iter().collect(), after.iter().collect()]);
        let partner = |code| pairs.iter().find(|it| it[0] == Some(code)).unwrap()[1];
        let position = |code| after.iter().position(|it| Some(it) == partner(code));
        before.iter().map(position).collect()
    }

    #[test]
    fn the_parts_that_depend_on_the_build_are_ignored() {
        for [before, after] in [
            [
                "__omp_offloading_34_8975356_saxpy_l8.kd",
                "__omp_offloading_fd02_c15_saxpy_l11.kd",
            ],
            [
                "_ZN4demo4step17h0123456789abcdefE",
                "_ZN4demo4step17hfedcba9876543210E",
            ],
            ["_RINvCs1234_4demo5scalefE", "_RINvCsabcd_4demo5scalefE"],
            [
                "_ZN27_GLOBAL__N__78236708_4_u_cu1kEPf",
                "_ZN27_GLOBAL__N__0badcafe_4_u_cu1kEPf",
            ],
            [
                "_Z1kIN25_INTERNAL_78236708_4_u_cu1FEEvv",
                "_Z1kIN25_INTERNAL_0badcafe_4_u_cu1FEEvv",
            ],
            ["_ZL4fillPf.intern.12ab.kd", "_ZL4fillPf.intern.34cd.kd"],
            ["_Z1kI1aIiEEvv.kd", "void k<a<int>>()"],
        ] {
            assert_eq!(
                partners(&[(before, 8)], &[(after, 16)]),
                [Some(0)],
                "{before}"
            );
        }
    }

    #[test]
    fn different_kernels_are_not_paired() {
        for [before, after] in [
            ["_Z5scaleIfEvPT_", "_Z5scaleIdEvPT_"],
            ["_RINvCs1234_4demo5scalefE", "_RINvCs1234_4demo5scaledE"],
            [
                "__omp_offloading_34_89_saxpy_l8",
                "__omp_offloading_34_89_daxpy_l8",
            ],
        ] {
            assert_eq!(partners(&[(before, 8)], &[(after, 8)]), [None], "{before}");
        }
    }

    #[test]
    fn a_functions_regions_keep_their_order_when_their_lines_move() {
        let [a, b, c] = [20, 30, 40].map(|line| format!("__omp_offloading_1_2_main_l{line}"));
        let moved = partners(&[(&b, 8), (&a, 8)], &[(&b, 8), (&c, 8)]);
        assert_eq!(moved, [Some(1), Some(0)]);
        assert_eq!(partners(&[(&b, 8)], &[(&a, 8), (&b, 8)]), [Some(1)]);
    }

    #[test]
    fn kernels_with_one_symbol_are_matched_by_their_resources() {
        let before = [("matmul", 32), ("matmul", 64), ("matmul", 96)];
        let found = partners(&before, &[("matmul", 96), ("matmul", 32)]);
        assert_eq!(found, [Some(1), None, Some(0)]);
        let [a, b, c, d] = [1, 2, 3, 4].map(|hash| format!("_ZN4demo4step17h{hash:016}E"));
        let found = partners(&[(&a, 8), (&b, 16)], &[(&c, 16), (&d, 8)]);
        assert_eq!(found, [Some(1), Some(0)]);
    }
}
