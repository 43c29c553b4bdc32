//! Names in the traces of PyTorch's profiler, which the importer and the exporter share.

#![cfg_attr(not(feature = "import"), allow(dead_code))]

/// A step's annotation is this name, `#` and its number.
pub(crate) const STEP: &str = "ProfilerStep";
/// The argument that an imported step has its number in.
pub(crate) const STEP_NUMBER: &str = "step";
pub(crate) const MODULE_PREFIX: &str = "nn.Module: ";
pub(crate) const BACKWARD_PREFIX: &str = "autograd::engine::evaluate_function: ";

/// A kind of copy or fill.
pub(crate) struct TransferKind {
    /// How PyTorch's name for it starts.
    pub(crate) prefix: &'static str,
    pub(crate) name: &'static str,
    /// Whether the source and the destination are the host. A fill has no source.
    pub(crate) on_host: (Option<bool>, bool),
}

pub(crate) const TRANSFERS: [TransferKind; 6] = [
    kind(
        "Memcpy HtoD",
        "MEMORY_COPY_HOST_TO_DEVICE",
        Some(true),
        false,
    ),
    kind(
        "Memcpy DtoH",
        "MEMORY_COPY_DEVICE_TO_HOST",
        Some(false),
        true,
    ),
    kind(
        "Memcpy DtoD",
        "MEMORY_COPY_DEVICE_TO_DEVICE",
        Some(false),
        false,
    ),
    kind(
        "Memcpy PtoP",
        "MEMORY_COPY_DEVICE_TO_DEVICE",
        Some(false),
        false,
    ),
    kind("Memcpy HtoH", "MEMORY_COPY_HOST_TO_HOST", Some(true), true),
    kind("Memset", "MEMORY_FILL", None, false),
];

const fn kind(
    prefix: &'static str,
    name: &'static str,
    from_host: Option<bool>,
    to_host: bool,
) -> TransferKind {
    let on_host = (from_host, to_host);
    TransferKind {
        prefix,
        name,
        on_host,
    }
}

/// A tensor's type, which a trace names as C++ does, and a region as Python does.
pub(crate) mod dtype {
    const NAMES: [(&str, &str); 17] = [
        ("float", "float32"),
        ("double", "float64"),
        ("c10::Half", "float16"),
        ("c10::BFloat16", "bfloat16"),
        ("c10::Float8_e4m3fn", "float8_e4m3fn"),
        ("c10::Float8_e4m3fnuz", "float8_e4m3fnuz"),
        ("c10::Float8_e5m2", "float8_e5m2"),
        ("c10::Float8_e5m2fnuz", "float8_e5m2fnuz"),
        ("c10::complex<c10::Half>", "complex32"),
        ("c10::complex<float>", "complex64"),
        ("c10::complex<double>", "complex128"),
        ("long int", "int64"),
        ("long", "int64"),
        ("int", "int32"),
        ("short int", "int16"),
        ("signed char", "int8"),
        ("unsigned char", "uint8"),
    ];

    pub(crate) fn from_cpp(name: &str) -> &str {
        NAMES.iter().find(|it| it.0 == name).map_or(name, |it| it.1)
    }

    pub(crate) fn to_cpp(name: &str) -> &str {
        NAMES.iter().find(|it| it.1 == name).map_or(name, |it| it.0)
    }
}
