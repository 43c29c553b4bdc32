//! Kernels' names, against those that rocprofv3 gave a real run's symbols.

use rocprof::model::Kernel;
use rocprof::profile::NameStyle;

use super::replay::{items, training_run};

tests!(shared_data_symbols_are_demangled_and_truncated_as_rocprofv3_does: "needs ../shared");

fn shared_data_symbols_are_demangled_and_truncated_as_rocprofv3_does() {
    let run = training_run();
    // The first is a placeholder for an unknown kernel.
    let symbols: Vec<_> = items(&run["kernel_symbols"]).skip(1).collect();
    assert_eq!(symbols.len(), 9888);
    for symbol in symbols {
        // The file keeps a suffix that rocprofv3 takes off wherever it shows a name.
        let shown = |field| symbol[field].as_str().unwrap().trim_end_matches(".kd");
        let mut kernel = Kernel::default();
        kernel.symbol = symbol["kernel_name"].as_str().unwrap().into();
        let demangled = kernel.name(NameStyle::Demangled);
        assert!(!demangled.starts_with("_Z"), "{demangled}");
        // rocprofv3's own demangler gives up on some.
        let theirs = shown("truncated_kernel_name");
        if !theirs.starts_with("_Z") {
            assert_eq!(kernel.name(NameStyle::Truncated), theirs, "{demangled}");
        }
    }
}
