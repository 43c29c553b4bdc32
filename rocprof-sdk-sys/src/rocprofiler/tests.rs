//! Checks every declaration against AMD's: the layouts of each release, and the installed headers.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use serde_json::Value;
use test_support::{table_entries, table_headers};

use super::{abi, copies, driver_abi, hip, hip_graphs, hsa, queues, roctx, signals};

pub(super) struct Layout {
    pub(super) rust_name: &'static str,
    pub(super) c_name: &'static str,
    pub(super) size: usize,
    /// Each field's name, offset and size.
    pub(super) fields: Vec<(&'static str, usize, usize)>,
}

pub(super) struct Signature {
    pub(super) rust_name: &'static str,
    pub(super) c_name: &'static str,
    /// Each parameter's size.
    pub(super) parameters: Vec<usize>,
    pub(super) result: usize,
}

/// Fields of which only the beginning is declared.
const PREFIXES: [&str; 2] = ["uuid", "dispatch_info"];

/// A name that ends in V0 or V1 is for that major version only.
fn applies(rust_name: &str, version: &str) -> bool {
    !rust_name.ends_with(if version.starts_with('0') { "V1" } else { "V0" })
}

fn layouts(version: &str) -> impl Iterator<Item = Layout> {
    let all = abi::layouts().into_iter().chain(driver_abi::layouts());
    all.filter(|layout| applies(layout.rust_name, version))
}

fn releases() -> Vec<(String, Value)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/reference/abi");
    let mut releases = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        if name.starts_with(|c: char| c.is_ascii_digit()) {
            releases.push((
                name,
                serde_json::from_slice(&fs::read(path).unwrap()).unwrap(),
            ));
        }
    }
    assert!(releases.len() >= 8);
    releases
}

fn number(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

#[test]
#[ignore = "needs ../shared"]
fn shared_data_structs_match_every_release() {
    let mut confirmed = HashSet::new();
    for (version, release) in releases() {
        for ours in layouts(&version) {
            let Some(theirs) = release["structs"].get(ours.c_name) else {
                continue;
            };
            let (their_size, context) = (number(&theirs["size"]), (&version, ours.rust_name));
            if ours.fields[0].0 != "size" {
                assert_eq!(ours.size, their_size, "{context:?}");
            }
            for &(name, offset, size) in &ours.fields {
                let fields = theirs["fields"].as_array().unwrap();
                let Some(field) = fields.iter().find(|field| field["name"] == name) else {
                    // It must read as zero: past the end, or in padding.
                    let padding = fields
                        .iter()
                        .find(|field| field["name"] == "reserved_padding0");
                    let is_padding = padding.is_some_and(|field| field["offset"] == offset);
                    assert!(offset >= their_size || is_padding, "{context:?} {name}");
                    continue;
                };
                assert_eq!(offset, number(&field["offset"]), "{context:?} {name}");
                let is_prefix = PREFIXES.contains(&name) && size < number(&field["size"]);
                assert!(is_prefix || field["size"] == size, "{context:?} {name}");
                confirmed.insert((ours.rust_name, name));
            }
        }
        if let Some(agent) = release["structs"].get("rocprofiler_agent_v0_t") {
            assert!(abi::SHORTEST_AGENT <= number(&agent["size"]));
        }
    }
    // The files leave out the driver's records, which only the installed SDK can confirm.
    let declared: usize = abi::layouts()
        .iter()
        .map(|layout| layout.fields.len())
        .sum();
    assert_eq!(confirmed.len(), declared);
}

#[test]
#[ignore = "needs ../shared"]
fn shared_data_every_release_has_kinds_for_the_drivers_events() {
    for (version, release) in releases().iter().filter(|(_, r)| r["partial"] == false) {
        let kinds = release["enums"]["rocprofiler_buffer_tracing_kind_t"].as_object();
        let names = kinds.unwrap().keys();
        let names = names.filter_map(|it| it.strip_prefix("ROCPROFILER_BUFFER_TRACING_"));
        let count = names
            .filter(|name| super::Kind::is_driver_kind(name))
            .count();
        assert_eq!(
            count,
            if version.starts_with('0') { 1 } else { 3 },
            "{version}"
        );
    }
}

#[test]
#[ignore = "needs ../shared"]
fn shared_data_constants_match_every_release() {
    let releases = releases();
    for &(name, value) in abi::CONSTANTS {
        let enums =
            (releases.iter()).flat_map(|(_, release)| release["enums"].as_object().unwrap());
        let theirs: HashSet<_> = enums.filter_map(|(_, e)| e.get(name)?.as_i64()).collect();
        assert_eq!(theirs, HashSet::from([value.into()]), "{name}");
    }
}

fn size_in(release: &Value, c_type: &Value) -> usize {
    let c_type = c_type.as_str().unwrap();
    let declared = |section: &str| release[section].get(c_type);
    match c_type {
        "void" => 0,
        "int" | "int32_t" | "uint32_t" => 4,
        "size_t" | "uint64_t" => 8,
        _ if c_type.contains('*') || declared("callbacks").is_some() => 8,
        _ if declared("enums").is_some() => 4,
        _ => number(&declared("structs").or(declared("typedefs")).expect(c_type)["size"]),
    }
}

#[test]
#[ignore = "needs ../shared"]
fn shared_data_signatures_match_every_release() {
    for (version, release) in releases() {
        for ours in abi::signatures()
            .iter()
            .filter(|s| applies(s.rust_name, &version))
        {
            let context = (&version, ours.c_name);
            let declared = |section: &str| release[section].get(ours.c_name);
            // Some had other names before 1.0, and devices are sampled only from 0.6.
            let is_early_counting = version.starts_with('0') && ours.c_name.contains("count");
            if is_early_counting && ours.rust_name == "SampleDevice" && *version < *"0.6" {
                continue;
            }
            let Some(theirs) = declared("functions").or(declared("callbacks")) else {
                assert!(
                    release["partial"] == true || is_early_counting,
                    "{context:?}"
                );
                continue;
            };
            let parameters = theirs["params"].as_array().unwrap().iter();
            let sizes: Vec<_> = parameters.map(|c_type| size_in(&release, c_type)).collect();
            assert_eq!(ours.parameters, sizes, "{context:?}");
            assert_eq!(
                ours.result,
                size_in(&release, &theirs["returns"]),
                "{context:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn shared_data_roctx_slots_match_every_release() {
    let slots = [
        ("Core", roctx::MARK, "MarkA"),
        ("Core", roctx::PUSH, "RangePushA"),
        ("Core", roctx::POP, "RangePop"),
        ("Core", roctx::START, "RangeStartA"),
        ("Core", roctx::STOP, "RangeStop"),
        ("Control", roctx::PAUSE, "ProfilerPause"),
        ("Control", roctx::RESUME, "ProfilerResume"),
        ("Name", roctx::NAME_THREAD, "NameOsThread"),
        ("Name", roctx::NAME_STREAM, "NameHipStream"),
    ];
    for (version, release) in releases().iter().filter(|(_, r)| r["partial"] == false) {
        for (table, slot, function) in slots {
            let field = &release["structs"][format!("roctx{table}ApiTable_t")]["fields"][slot + 1];
            assert_eq!(field["name"], format!("roctx{function}_fn"), "{version}");
        }
    }
}

/// The size of a HIP function's parameter, from its declaration.
fn size_of_parameter(declaration: &str) -> usize {
    let c_type = declaration.rsplit_once(' ').unwrap().0;
    match c_type {
        _ if declaration.contains('*') => 8,
        "unsigned char" => 1,
        "unsigned short" => 2,
        "int" | "unsigned int" | "uint32_t" | "hipMemcpyKind" => 4,
        "dim3" => 12,
        "hipExtent" => 24,
        "hipPitchedPtr" => 32,
        "uint64_t" | "unsigned long long" | "size_t" | "hipStream_t" | "hipEvent_t"
        | "hipFunction_t" | "hipGraphExec_t" | "hipDeviceptr_t" | "hipArray_t"
        | "hipArray_const_t" => 8,
        _ => panic!("the size of {c_type} is unknown"),
    }
}

#[test]
#[ignore = "needs rocprofiler-sdk and its headers in ROCM_PATH"]
fn real_sdk_headers_have_our_hip_and_hsa_slots() {
    let headers = table_headers();
    let entries = table_entries(&headers, "HipDispatchTable");
    for &(slot, name, ours) in hip::FUNCTIONS.iter().filter(|f| f.0 < entries.len()) {
        assert_eq!(entries[slot], name);
        let (_, typedef) = headers.split_once(&format!("(*t_{name})")).unwrap();
        let list = typedef.split(['(', ')']).nth(1).unwrap();
        let theirs = list.split(',').map(|declaration| {
            let declaration = declaration.split_whitespace().collect::<Vec<_>>().join(" ");
            (
                declaration.starts_with("hipStream_t "),
                size_of_parameter(&declaration),
            )
        });
        let ours = ours
            .iter()
            .map(|&(rust_type, size)| (rust_type == "Stream", size));
        assert_eq!(
            ours.collect::<Vec<_>>(),
            theirs.collect::<Vec<_>>(),
            "{name}"
        );
    }

    for &(slot, name, parameters) in hip_graphs::FUNCTIONS.iter().filter(|f| f.0 < entries.len()) {
        assert_eq!(entries[slot], name);
        let (_, typedef) = headers.split_once(&format!("(*t_{name})")).unwrap();
        let list = typedef.split(['(', ')']).nth(1).unwrap();
        assert_eq!(list.split(',').count(), parameters, "{name}");
    }

    assert_eq!(entries[hip::CONFIGURE_CALL], "hipConfigureCall");
    assert_eq!(entries[hip::STREAM_DEVICE], "hipGetStreamDeviceId");

    let core = table_entries(&headers, "CoreApiTable");
    for name in &core[queues::ADD_WRITE_INDEX..][..4] {
        assert!(name.starts_with("hsa_queue_add_write_index_"), "{name}");
    }
    for (slot, name) in [
        (super::teardown::SHUT_DOWN, "hsa_shut_down"),
        (hsa::AGENT_GET_INFO, "hsa_agent_get_info"),
        (queues::QUEUE_DESTROY, "hsa_queue_destroy"),
        (signals::SIGNAL_CREATE, "hsa_signal_create"),
        (signals::SIGNAL_DESTROY, "hsa_signal_destroy"),
        (copies::SIGNAL_SUBTRACT, "hsa_signal_subtract_screlease"),
    ] {
        assert_eq!(core[slot], name);
    }
    let extensions = table_entries(&headers, "AmdExtTable");
    for (slot, name) in [
        (hsa::POINTER_INFO, "pointer_info"),
        (signals::SIGNAL_HANDLER, "signal_async_handler"),
        (queues::INTERCEPT_REGISTER, "queue_intercept_register"),
        (queues::QUEUE_GET_INFO, "queue_get_info"),
        (copies::ENABLE_COPY_TIMES, "profiling_async_copy_enable"),
        (copies::COPY_TIME, "profiling_get_async_copy_time"),
        (copies::COPY, "memory_async_copy"),
        (copies::COPY_ON_ENGINE, "memory_async_copy_on_engine"),
        (copies::COPY_RECTANGLE, "memory_async_copy_rect"),
        (copies::COPY_BATCH, "memory_async_batch_copy"),
    ] {
        // Older tables end before the later slots.
        if let Some(&found) = extensions.get(slot) {
            assert_eq!(found, format!("hsa_amd_{name}"));
        }
    }
}

/// Has libclang evaluate each offset, size and enumerator as a constant.
#[cfg(feature = "bindgen")]
#[test]
#[ignore = "needs rocprofiler-sdk and its headers in ROCM_PATH"]
fn real_sdk_headers_have_our_layouts_and_constants() {
    let mut source = "#include <stddef.h>\n\
        #include <rocprofiler-sdk/registration.h>\n\
        #include <rocprofiler-sdk/rocprofiler.h>\n"
        .to_owned();
    let mut expected = Vec::new();
    let mut check = |expression: String, value: i64| {
        source += &format!("enum {{ check_{} = {expression} }};\n", expected.len());
        expected.push((expression, value));
    };
    for ours in layouts("1") {
        // A bit-field has no offset in C.
        for &(field, offset, size) in ours.fields.iter().filter(|it| it.0 != "is_constant") {
            check(format!("offsetof({}, {field})", ours.c_name), offset as i64);
            if !PREFIXES.contains(&field) {
                check(
                    format!("sizeof((({}*)0)->{field})", ours.c_name),
                    size as i64,
                );
            }
        }
    }
    for &(name, value) in abi::CONSTANTS {
        check(name.into(), value.into());
    }
    let bindings = bindgen::builder()
        .header_contents("checks.hpp", &source)
        .clang_args(["-xc++", "-D__HIP_PLATFORM_AMD__", "-DAMD_INTERNAL_BUILD"])
        .clang_arg(format!("-I{}/include", test_support::rocm_path().display()))
        .allowlist_var("check_.*")
        .formatter(bindgen::Formatter::None)
        .generate()
        .unwrap()
        .to_string();
    for (index, (expression, ours)) in expected.iter().enumerate() {
        let (_, constant) = bindings.split_once(&format!("check_{index} ")).unwrap();
        let theirs = constant.split(['=', ';']).nth(1).unwrap().trim();
        assert_eq!(theirs, ours.to_string(), "{expression}");
    }
}
