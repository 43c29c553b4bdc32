use std::sync::Arc;

use rocprof_core::model::{Aggregation, Dimension, Reading};

use super::*;
use crate::CounterTotal;

/// `HIT` and `MISS` have two chiplets of three instances. Instance `n` of input `i` is `10 i + n`.
struct Gpu;

impl Vocabulary for Gpu {
    fn meaning(&self, name: &str) -> Option<Meaning<'_>> {
        let grid = vec![Dimension::new("XCC", 2), Dimension::new("INSTANCE", 3)];
        Some(match name {
            "HIT" | "MISS" | "Miss" => Meaning::Count(Shape::Instances(grid)),
            "BUSY" => Meaning::Count(Shape::Instances(grid[..1].into())),
            "SUMMED" => Meaning::Count(Shape::Summed),
            "rate.pct" => Meaning::Opaque(Shape::Instances(Vec::new())),
            "simd_count" => Meaning::Constant(4.0),
            _ => return None,
        })
    }

    fn candidates(&self, _: &str) -> Vec<String> {
        ["HIT", "MISS", "Miss", "BUSY"].map(String::from).into()
    }

    fn source_name(&self) -> String {
        "the test".into()
    }
}

fn compile(list: &str) -> Result<Metric, String> {
    let items: Result<Vec<Item>, _> = Item::split(list).iter().map(|it| it.parse()).collect();
    let metrics = items.and_then(|items| items[0].compile(&items, &Gpu));
    Ok(metrics.map_err(|error| error.to_string())?.remove(0))
}

fn read(list: &str) -> Reading {
    compile(list)
        .unwrap()
        .read(|input, instance| (10 * input + instance) as f64)
}

#[test]
fn expressions_have_their_values() {
    for (expression, value) in [
        ("1 + 2 * 3 - 8 / 4 / 2", 6.0),
        ("-0.5 * simd_count + 1e1", 8.0),
        ("HIT / 0", 0.0),
        ("reduce(HIT, sum)", 15.0),
        (
            "reduce(HIT, avr) + reduce(HIT, min) + reduce(hit, MAX)",
            7.5,
        ),
        ("reduce(reduce(HIT, sum, [DIMENSION_INSTANCE]), max)", 12.0),
        ("select(HIT, [XCC=[1], INSTANCE=[0, 2]])", 8.0),
        ("HIT[1]", 5.0),
        ("sum(BUSY, 1) + max(BUSY, 2)", 1.0),
        ("reduce(10 - HIT, min)", 5.0),
        ("HIT / BUSY", 15.0 / 21.0),
        ("reduce(2 * SUMMED, sum) + 1", 1.0),
    ] {
        assert_eq!(
            read(&format!("x={expression}")).value,
            value,
            "{expression}"
        );
    }
    let kept = read("x=reduce(HIT, max, [XCC])");
    assert_eq!(kept.instances, [3.0, 4.0, 5.0]);
    assert_eq!(read("HIT").counter.position(5), [1, 2]);
}

#[test]
fn a_ratio_of_several_dispatches_comes_from_their_summed_inputs() {
    let ratio = compile("x=100 * reduce(HIT, sum) / (reduce(HIT, sum) + MISS)").unwrap();
    let mut total = CounterTotal::new(&ratio.read(|input, _| [1.0, 0.0][input]));
    total.add(&ratio.read(|input, _| [0.0, 9.0][input]));
    assert_eq!(
        (total.total(), total.min(), total.max()),
        (Some(10.0), 0.0, 100.0)
    );

    let aggregation = |list| {
        Arc::clone(compile(list).unwrap().counter())
            .aggregation
            .clone()
    };
    assert_eq!(aggregation("x=HIT * 64 / 1024 + MISS"), Aggregation::Sum);
    assert_eq!(aggregation("rate.pct"), Aggregation::Unknown);
    assert_eq!(
        aggregation("x=reduce(HIT / MISS, avr)"),
        Aggregation::Unknown
    );
}

#[test]
fn a_fault_is_named() {
    let doubling: String = (0..40).map(|n| format!("a{n}=a{0}+a{0},", n + 1)).collect();
    for (list, expected) in [
        ("HTI", "no counter HTI in the test: did you mean HIT?"),
        ("miss", "did you mean MISS or Miss?"),
        ("x=y, y=x", "circular definition"),
        ("x=reduce(SUMMED, max)", "the maximum of SUMMED"),
        ("x=avr(SUMMED, 16)", "the average of SUMMED"),
        ("x=select(SUMMED, [XCC=[0]])", "a selection from SUMMED"),
        ("x=reduce(HIT + BUSY, sum)", "6 instances with 2"),
        ("x=select(HIT, [XCC=[2]])", "XCC 2"),
        ("x=reduce(HIT, sum, [WGP])", "WGP"),
        ("x=HIT +", "column 6"),
        (&format!("x={}1", "(".repeat(10_000)), "nested"),
        (&format!("{doubling}a40=HIT"), "too large"),
    ] {
        let error = compile(list).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

/// Texts made of random pieces.
fn jumbles(pieces: &str, count: usize) -> impl Iterator<Item = String> {
    let (pieces, mut random): (Vec<_>, _) =
        (pieces.split('|').collect(), fastrand::Rng::with_seed(7));
    (0..count).map(move |_| {
        (0..random.usize(1..12))
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect()
    })
}

#[test]
fn no_jumble_of_an_expressions_parts_panics() {
    let pieces = "HIT|BUSY|SUMMED|x|0|2.5|1e|+|-|*|/|(|)|[|]|,|é|reduce(HIT|,sum)|,max,[XCC])|\
        select(HIT|,[XCC=[1]])|sum(BUSY,|[99999999999999999999]|[0]|accumulate(HIT,NONE)|:device=";
    let compiled = jumbles(pieces, 30_000).filter_map(|text| compile(&format!("x={text}")).ok());
    let values = compiled.map(|metric| metric.read(|_, instance| instance as f64).value);
    assert!(values.filter(|value| value.is_finite()).count() > 300);
}

#[test]
#[cfg(feature = "counter-files")]
fn no_jumble_of_an_input_files_parts_panics() {
    let pieces = "pmc: A|range:|gpu:|kernel:|att:|\n|\n| |3|:|0|=|é|#|\"|<metric name=A|<trace|<|>|/>|\
        </metric>|<!--|jobs:|\n- pmc: [A]|\n  kernel_iteration_range: |[|]|-|&a |*a|{|}|,|{\"jobs\":";
    let planned = jumbles(pieces, 30_000).filter(|text| files::parse_plan(text).is_ok());
    assert!(planned.count() > 300);
}
