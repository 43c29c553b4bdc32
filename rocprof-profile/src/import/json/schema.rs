//! The parts of rocprofv3's JSON that are read. Its configuration and environment are not.

use serde::{Deserialize, Deserializer, Serialize};

use crate::amd::extras::{Extras, ProcessExtras};
use crate::import::parse_address;
use crate::import::records::RawArgument;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Metadata {
    pub(super) node: Node,
    pub(super) pid: u32,
    pub(super) init_time: u64,
    pub(super) fini_time: u64,
    pub(super) command: Vec<String>,
    pub(super) rocprof: Option<ProcessExtras>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Node {
    pub(super) hostname: String,
}

/// A record's `kind` and `operation` are positions in a list of these.
#[derive(Debug, Deserialize)]
pub(super) struct Kind {
    pub(super) kind: String,
    pub(super) operations: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) key: u64,
    pub(super) value: String,
}

#[derive(Debug, Deserialize)]
pub(super) struct CodeObject {
    pub(super) code_object_id: u64,
    #[serde(default)]
    pub(super) uri: String,
    #[serde(alias = "rocp_agent")]
    pub(super) agent_id: Option<Handle>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct KernelSymbol {
    pub(super) kernel_id: u64,
    pub(super) code_object_id: u64,
    pub(super) kernel_name: String,
    pub(super) formatted_kernel_name: String,
    pub(super) group_segment_size: u32,
    pub(super) private_segment_size: u32,
    pub(super) sgpr_count: u32,
    pub(super) arch_vgpr_count: u32,
    pub(super) accum_vgpr_count: u32,
}

/// Any buffer record. Each kind has only some of the fields.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) start_timestamp: u64,
    pub(super) end_timestamp: u64,
    pub(super) correlation_id: Correlation,
    #[serde(default)]
    pub(super) kind: usize,
    #[serde(default)]
    pub(super) operation: i64,
    #[serde(default)]
    pub(super) thread_id: u32,
    pub(super) stream_id: Option<Handle>,
    pub(super) queue_id: Option<Handle>,
    pub(super) dispatch_info: Option<DispatchInfo>,
    pub(super) src_agent_id: Option<Handle>,
    #[serde(alias = "dst_agent_id")]
    pub(super) agent_id: Option<Handle>,
    pub(super) src_address: Option<Address>,
    #[serde(alias = "dst_address")]
    pub(super) address: Option<Address>,
    #[serde(default, alias = "allocation_size")]
    pub(super) bytes: u64,
    #[serde(default)]
    pub(super) args: Vec<RawArgument>,
    pub(super) rocprof: Option<Extras>,
}

#[derive(Debug, Deserialize)]
pub(super) struct CounterInfo {
    pub(super) id: Handle,
    pub(super) name: String,
}

#[derive(Debug, Deserialize)]
pub(super) struct CountedDispatch {
    #[serde(default)]
    start_timestamp: u64,
    #[serde(default)]
    end_timestamp: u64,
    correlation_id: Correlation,
    dispatch_info: DispatchInfo,
}

impl Record {
    pub(super) fn of_counted(
        dispatch: CountedDispatch,
        thread_id: u32,
        stream_id: Option<Handle>,
    ) -> Self {
        Self {
            start_timestamp: dispatch.start_timestamp,
            end_timestamp: dispatch.end_timestamp,
            correlation_id: dispatch.correlation_id,
            thread_id,
            stream_id,
            dispatch_info: Some(dispatch.dispatch_info),
            ..Self::default()
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Correlation {
    pub(super) internal: u64,
    /// The key of the rename's text, or 0.
    #[serde(default)]
    pub(super) external: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct DispatchInfo {
    pub(super) agent_id: Handle,
    pub(super) queue_id: Option<Handle>,
    pub(super) kernel_id: u64,
    #[serde(default)]
    pub(super) dispatch_id: u64,
    pub(super) private_segment_size: u32,
    pub(super) group_segment_size: u32,
    pub(super) workgroup_size: Size<u32>,
    pub(super) grid_size: Size<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Size<T> {
    x: T,
    y: T,
    z: T,
}

impl<T> From<Size<T>> for [T; 3] {
    fn from(size: Size<T>) -> Self {
        [size.x, size.y, size.z]
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Handle {
    pub(super) handle: u64,
}

/// Releases differ: it is a number, a text in hexadecimal, or a handle.
#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Address(pub(super) u64);

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return u64::deserialize(deserializer).map(Self);
        }
        let value = serde_json::Value::deserialize(deserializer)?;
        let number = value.as_u64().or(value["handle"].as_u64());
        let text = value.as_str().map(parse_address);
        Ok(Self(number.or(text).unwrap_or(0)))
    }
}
