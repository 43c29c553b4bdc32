//! What AMD's real SDK needs in place of a GPU: a runtime, and the driver's description of a machine.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::libraries::{Builder, cached};

const TABLES: [(&str, &str); 7] = [
    ("CoreApiTable", "HSA_CORE"),
    ("AmdExtTable", "HSA_AMD"),
    ("FinalizerExtTable", "HSA_FINALIZER"),
    ("ImageExtTable", "HSA_IMAGE"),
    ("ToolsApiTable", "HSA_TOOLS"),
    ("PcSamplingExtTable", "HSA_PC_SAMPLING"),
    ("HipDispatchTable", "HIP"),
];

/// The installation that has the real SDK and its headers.
pub fn rocm_path() -> PathBuf {
    let path = env::var_os("ROCM_PATH");
    path.expect("set ROCM_PATH to a ROCm with rocprofiler-sdk and its headers")
        .into()
}

/// The installed SDK's version, as 10000 × major + 100 × minor + patch.
pub(crate) fn version() -> u32 {
    let links =
        ["1", "0"].map(|major| rocm_path().join(format!("lib/librocprofiler-sdk.so.{major}")));
    let file = links.iter().find_map(|link| link.canonicalize().ok());
    let file = file.expect("an SDK in ROCM_PATH").display().to_string();
    let (_, numbers) = file.rsplit_once(".so.").expect("a versioned name");
    let parts = numbers.split('.').zip([10000, 100, 1]);
    parts
        .map(|(number, weight)| number.parse::<u32>().expect("a number") * weight)
        .sum()
}

/// The installed headers that declare HSA's and HIP's tables, without comments.
pub fn table_headers() -> String {
    let read = |header| {
        let path = rocm_path().join("include").join(header);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path:?}: {error}"))
    };
    let text = read("hsa/hsa_api_trace.h") + &read("hip/amd_detail/hip_api_trace.hpp");
    let code = |line: &str| line.split("//").next().unwrap_or_default().to_owned() + "\n";
    text.lines().map(code).collect()
}

/// The functions of the table `name` in `headers`, in order.
pub fn table_entries<'a>(headers: &'a str, name: &str) -> Vec<&'a str> {
    let (_, rest) = (headers.split_once(&format!("struct {name} {{")))
        .unwrap_or_else(|| panic!("the headers declare no {name}"));
    let members = rest.split("};").next().unwrap_or_default().split(';');
    members
        .filter_map(|member| member.trim_end().strip_suffix("_fn"))
        .filter_map(|member| member.rsplit(['*', ' ', '\t', '\n']).next())
        .collect()
}

/// A folder with the simulated runtime, and `libtopology.so` to preload.
pub(crate) fn runtime() -> PathBuf {
    // The tables' headers are C++, so C gets their layout as numbers.
    let (headers, mut slots) = (table_headers(), String::new());
    for (table, prefix) in TABLES {
        let entries = table_entries(&headers, table);
        writeln!(slots, "#define {prefix}_SLOTS {}", entries.len()).unwrap();
        for (slot, name) in entries.iter().enumerate() {
            writeln!(slots, "#define SLOT_{name} {slot}").unwrap();
        }
    }
    // Older ROCms lack these, so each takes the place of a function that is not simulated.
    for (later, unused) in [
        ("hipLaunchKernelExC", "hipGetTextureReference"),
        ("hipMemcpyBatchAsync", "hipBindTexture"),
        (
            "hsa_amd_memory_async_batch_copy",
            "hsa_amd_interop_map_buffer",
        ),
    ] {
        if !slots.contains(&format!("SLOT_{later} ")) {
            writeln!(slots, "#define SLOT_{later} SLOT_{unused}").unwrap();
        }
    }
    let rocm = rocm_path();
    let inputs = (&rocm, &slots, include_str!("real_sdk.rs"));
    cached("real-sdk", inputs, |folder| {
        fs::write(folder.join("slots.h"), &slots).expect("a writable build folder");
        let flags = vec![
            "-I".into(),
            folder.into(),
            "-isystem".into(),
            rocm.join("include").into(),
            "-L".into(),
            rocm.join("lib").into(),
        ];
        let builder = Builder { folder, flags };
        builder.runtime(&["real_sdk/hsa_queries.c", "real_sdk/inside.c"]);
        builder.library("libcomgr.so", &["real_sdk/comgr.c"], &[]);
        builder.library(
            "libtopology.so",
            &[
                "real_sdk/topology.c",
                "real_sdk/aqlprofile.c",
                "real_sdk/kfd.c",
            ],
            &[],
        );
    })
}

/// A KFD topology with a node for each letter of `agents`: C for a CPU, G for a gfx942.
pub(crate) fn topology(agents: &str) -> PathBuf {
    cached("topology", (agents, include_str!("real_sdk.rs")), |root| {
        for (node, kind) in agents.chars().enumerate() {
            write_node(&root.join(format!("nodes/{node}")), node, kind == 'G');
        }
    })
}

fn write_node(folder: &Path, node: usize, is_gpu: bool) {
    const ZERO: &str = "mem_banks_count caches_count io_links_count cpu_core_id_base simd_id_base \
        gds_size_in_kb num_gws domain hive_id num_sdma_xgmi_engines local_mem_size fw_version \
        capability sdma_fw_version max_engine_clk_ccompute";
    let gpu = [
        ("simd_count", 1216),
        ("max_waves_per_simd", 8),
        ("lds_size_in_kb", 64),
        ("wave_front_size", 64),
        ("array_count", 32),
        ("simd_arrays_per_engine", 1),
        ("cu_per_simd_array", 10),
        ("simd_per_cu", 4),
        ("max_slots_scratch_cu", 32),
        ("gfx_target_version", 90402),
        ("vendor_id", 0x1002),
        ("device_id", 0x74a1),
        ("location_id", node << 8),
        ("drm_render_minor", 127 + node),
        ("num_sdma_engines", 2),
        ("num_sdma_queues_per_engine", 8),
        ("num_cp_queues", 24),
        ("max_engine_clk_fcompute", 2100),
        ("num_xcc", 8),
        ("unique_id", 0xabc0 + node),
    ];
    let mut properties = format!("cpu_cores_count {}\n", if is_gpu { 0 } else { 16 });
    for name in ZERO.split_whitespace() {
        writeln!(properties, "{name} 0").unwrap();
    }
    for (name, value) in gpu {
        writeln!(properties, "{name} {}", if is_gpu { value } else { 0 }).unwrap();
    }
    let gpu_id = format!("{}\n", if is_gpu { 1000 + node } else { 0 });
    fs::create_dir_all(folder).expect("a writable build folder");
    for (file, text) in [
        ("properties", &*properties),
        ("gpu_id", &gpu_id),
        ("name", "\n"),
    ] {
        fs::write(folder.join(file), text).expect("a writable build folder");
    }
}
