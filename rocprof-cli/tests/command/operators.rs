//! The tables of operators and modules, and that every other answer ignores them.

use rocprof_core::model::{Argument, Site, SiteKind, Value};
use serde_json::json;

use crate::program::{Program, profiled};
use crate::support::{Folder, assert_says, columns, rows};

/// A product of 2,000,000,000 operations.
const PRODUCT: &str = "[[1000, 1000], [1000, 1000]]";

/// Runs a model in which the framework marks its operators and modules, or does not.
#[derive(Clone, Copy)]
struct Model {
    is_marked: bool,
}

impl Model {
    fn within(
        self,
        program: &mut Program,
        sites: &[(SiteKind, &str)],
        inside: &dyn Fn(&mut Program),
    ) {
        let Some((&(kind, name), inner)) = sites.split_first().filter(|_| self.is_marked) else {
            return inside(program);
        };
        let shapes = [Argument::new("shapes", Value::Text(PRODUCT.into()))];
        let arguments = &shapes[..usize::from(kind != SiteKind::Module)];
        program.region_at(Site::new(name, kind), arguments, |program| {
            self.within(program, inner, inside);
        });
    }

    fn train(self, program: &mut Program) {
        use SiteKind::{Backward, Module, Operator};
        let (linear, mm) = ((Operator, "aten::linear"), (Operator, "aten::mm"));
        let (first, second) = ((Module, "h.0"), (Module, "h.1"));
        program.steps(|program, _| {
            program.host("load", 3000);
            self.within(program, &[(Module, "Net")], &|program| {
                self.within(program, &[first, linear, mm], &|program| {
                    program.kernel(0, "gemm", 90);
                    program.kernel(0, "split_k", 10);
                });
                self.within(program, &[second, (Operator, "aten::relu")], &|program| {
                    program.region("custom", |program| program.kernel(0, "relu", 20));
                });
            });
            program.region("backward", |program| {
                self.within(program, &[first, (Backward, "aten::mm")], &|program| {
                    self.within(program, &[mm], &|program| program.kernel(0, "gemm", 200));
                    program.kernel(0, "sum", 30);
                });
            });
            program.kernel(0, "update", 50);
        });
    }
}

pub(crate) fn trained(is_marked: bool) -> Folder {
    profiled(|program| Model { is_marked }.train(program))
}

#[test]
fn an_operator_has_its_own_kernels_and_the_rate_of_each_pass() {
    let operators = &trained(true).summary("in.rocprof --by operator")["operators"];
    let expected = json!([
        ["aten::mm", 40, 160, 13_200_000],
        ["(no operator)", 0, 40, 2_000_000],
        ["aten::relu", 40, 40, 800_000],
        ["aten::linear", 40, 0, 0],
    ]);
    assert_eq!(columns(operators, "name calls kernels gpu_ns"), expected);
    let passes = json!([operators[0]["forward"], operators[0]["backward"]]);
    let expected = json!([
        [4_000_000, 80_000_000_000_u64, 2e13],
        [9_200_000, 80_000_000_000_u64, 1e13],
    ]);
    assert_eq!(columns(&passes, "gpu_ns flops flops_per_second"), expected);
    assert!(operators[3]["forward"]["flops"].is_null());
}

#[test]
fn a_module_includes_its_children_and_their_backward_passes() {
    let modules = &trained(true).summary("in.rocprof --by module")["modules"];
    let expected = json!([
        ["Net", 40, 14_000_000, 0],
        ["h", 0, 14_000_000, 0],
        ["h.0", 40, 13_200_000, 13_200_000],
        ["(no module)", 0, 2_000_000, 2_000_000],
        ["h.1", 40, 800_000, 800_000],
    ]);
    assert_eq!(columns(modules, "name calls gpu_ns own_gpu_ns"), expected);
    assert_eq!(modules[0]["backward"]["gpu_ns"], 9_200_000);
    assert_eq!(modules[0]["forward"]["flops"], 80_000_000_000_u64);
}

#[test]
fn the_tables_reach_the_terminal_csv_and_the_report() {
    let folder = trained(true);
    let table = folder.succeed("summary in.rocprof --by shape").stdout;
    let row = format!("10.0 TFLOP/s  aten::mm {PRODUCT}");
    assert_says(&table, &["20.0 TFLOP/s", &row]);
    let csv = folder.succeed("summary in.rocprof --by shape --format csv");
    let first = &rows(csv.stdout.as_bytes())[0];
    assert_eq!(first["Shapes"], PRODUCT);
    assert_eq!(first["BackwardFlopsPerSecond"], "10000000000000");
    folder.succeed("report in.rocprof -o out.html");
    let page = folder.text("out.html");
    assert_says(&page, &["<h2>Modules", "<h2>Operators", PRODUCT]);
}

#[test]
fn processes_add_up_also_if_one_has_no_operators() {
    let folder = trained(true);
    let plain = Program::run(8, |program| Model { is_marked: false }.train(program));
    folder.write("plain.rocprof", plain);
    let operators = &folder.summary(". --by operator")["operators"];
    let found = columns(operators, "name gpu_ns");
    assert_eq!(found[0], json!(["(no operator)", 18_000_000]));
    assert_eq!(operators[1]["forward"]["flops_per_second"], 2e13);
}

#[test]
fn an_operator_that_lost_kernels_to_a_filter_has_no_rate() {
    let summary = trained(true).summary("in.rocprof --by operator --kernel split_k");
    let forward = &summary["operators"][0]["forward"];
    assert_eq!(forward["gpu_ns"], 400_000);
    assert!(forward["flops_per_second"].is_null());
}

#[test]
fn other_answers_are_the_same_with_and_without_operators() {
    let (marked, plain) = (trained(true), trained(false));
    for line in [
        "summary in.rocprof --by region",
        "summary in.rocprof --by kernel --rename",
        "tree in.rocprof",
        "idle in.rocprof",
        "findings in.rocprof",
        "tail step in.rocprof",
        "diff in.rocprof in.rocprof --format json",
    ] {
        let (marked, plain) = (marked.succeed(line), plain.succeed(line));
        assert_eq!(marked.stdout, plain.stdout, "{line}");
    }
}

#[test]
fn a_module_that_runs_again_after_a_checkpoint_keeps_its_operators() {
    use SiteKind::{Backward, Module, Operator};
    let folder = profiled(|program| {
        let sites = [
            (Module, "last"),
            (Backward, "aten::relu"),
            (Module, "first"),
            (Operator, "aten::mm"),
        ];
        Model { is_marked: true }.within(program, &sites, &|it| it.kernel(0, "gemm", 100));
    });
    let summary = folder.summary("in.rocprof");
    for (table, name) in [("operators", "aten::mm"), ("modules", "first")] {
        assert_eq!(summary[table][0]["name"], name);
        assert_eq!(summary[table][0]["backward"]["flops_per_second"], 2e13);
        assert_eq!(summary[table][1]["kernels"], 0);
    }
}

#[test]
fn operators_stay_operators_in_amds_formats() {
    let folder = trained(true);
    for export in ["out.db", "out.json"] {
        folder.convert("in.rocprof", export);
        for table in ["operators", "regions"] {
            assert_eq!(
                folder.summary(export)[table],
                folder.summary("in.rocprof")[table]
            );
        }
    }
}

#[test]
fn an_empty_table_says_how_to_record_operators() {
    let folder = trained(false);
    let table = folder.succeed("summary in.rocprof --by module").stdout;
    assert_says(&table, &["No modules.", "run --operators"]);
    let csv = folder.succeed("summary in.rocprof --by operator --format csv");
    assert_says(&csv.stderr, &["run --operators"]);
}
