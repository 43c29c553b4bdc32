//! An agent as rocprofv3 describes it. A nested field is the property `outer_inner`.

use rocprof_core::model::{Agent, AgentKind, Argument, Value};
#[cfg(any(feature = "json", feature = "rocpd"))]
use serde_json::{Map, Value as Json, json};

/// The numbers that the CSV table and the JSON object both have, in the table's order.
const NUMBERS: &str = "Cpu_Cores_Count Simd_Count Cpu_Core_Id_Base Simd_Id_Base Max_Waves_Per_Simd \
    Lds_Size_In_Kb Gds_Size_In_Kb Num_Gws Wave_Front_Size Num_Xcc Cu_Count Array_Count \
    Num_Shader_Banks Simd_Arrays_Per_Engine Cu_Per_Simd_Array Simd_Per_Cu Max_Slots_Scratch_Cu \
    Gfx_Target_Version Vendor_Id Device_Id Location_Id Domain Drm_Render_Minor Num_Sdma_Engines \
    Num_Sdma_Xgmi_Engines Num_Sdma_Queues_Per_Engine Num_Cp_Queues Max_Engine_Clk_Ccompute \
    Max_Engine_Clk_Fcompute Sdma_Fw_Version Fw_Version Capability Cu_Per_Engine Max_Waves_Per_Cu \
    Family_Id Workgroup_Max_Size Grid_Max_Size Local_Mem_Size Hive_Id Gpu_Id";
const TEXTS: &str = "Name Vendor_Name Product_Name Model_Name";

/// The headings of `agent_info.csv`.
pub(crate) fn headings() -> impl Iterator<Item = &'static str> {
    let dimensions = "Workgroup_Max_Dim_X Workgroup_Max_Dim_Y Workgroup_Max_Dim_Z \
                      Grid_Max_Dim_X Grid_Max_Dim_Y Grid_Max_Dim_Z";
    let first = "Node_Id Logical_Node_Id Agent_Type";
    let parts = [first, NUMBERS, dimensions, TEXTS];
    parts.into_iter().flat_map(str::split_whitespace)
}

pub(crate) fn key_of_heading(heading: &str) -> String {
    match &*heading.to_ascii_lowercase() {
        "fw_version" => "fw_version_uCode".into(),
        "sdma_fw_version" => "sdma_fw_version_uCodeSDMA".into(),
        key => key.into(),
    }
}

/// Zero or an empty text where the vendor did not report it.
pub(crate) fn property(agent: &Agent, key: &str) -> Value {
    let text = |text: &str| Value::Text(text.into());
    let reported = Argument::find(&agent.properties, key);
    match key {
        "node_id" => Value::Unsigned(agent.node.into()),
        "logical_node_id" => Value::Unsigned(agent.logical_node.into()),
        "logical_node_type_id" => Value::Unsigned(agent.index.into()),
        "agent_type" => text(match agent.kind {
            AgentKind::Cpu => "CPU",
            AgentKind::Gpu => "GPU",
            _ => "UNK",
        }),
        "name" if !agent.architecture.is_empty() => text(&agent.architecture),
        "name" | "product_name" => text(&agent.name),
        "vendor_name" | "model_name" => text(&reported.map(Value::to_string).unwrap_or_default()),
        _ => Value::Unsigned(reported.and_then(Value::as_u64).unwrap_or(0)),
    }
}

/// The inverse of [`property`].
pub(crate) fn from_properties(mut properties: Vec<Argument>) -> Agent {
    let mut take = |key: &str| {
        let position = properties.iter().position(|known| &*known.name == key);
        position.map_or_else(String::new, |at| properties.remove(at).value.to_string())
    };
    let kind = match &*(take("agent_type") + &take("type")) {
        "CPU" | "1" => AgentKind::Cpu,
        "GPU" | "2" => AgentKind::Gpu,
        _ => AgentKind::Other,
    };
    let mut agent = Agent::default();
    agent.kind = kind;
    agent.node = take("node_id").parse().unwrap_or(0);
    agent.logical_node = take("logical_node_id").parse().unwrap_or(0);
    agent.index = take("logical_node_type_id").parse().unwrap_or(0);
    (agent.architecture, agent.name) = (take("name"), take("product_name"));
    if agent.architecture == agent.name {
        agent.architecture.clear();
    }
    agent.properties = properties;
    agent
}

/// Writes every key, because AMD's converters reject an agent that lacks one.
#[cfg(any(feature = "json", feature = "rocpd"))]
pub(crate) fn to_json(agent: &Agent, handle: u64) -> Json {
    const NESTED: [(&str, &str); 5] = [
        ("sdma_fw_version", "uCodeSDMA uCodeRes"),
        ("fw_version", "uCode Major Minor Stepping"),
        ("workgroup_max_dim", "x y z"),
        ("grid_max_dim", "x y z"),
        (
            "capability",
            "HotPluggable HSAMMUPresent SharedWithGraphics QueueSizePowerOfTwo QueueSize32bit \
             QueueIdleEvent VALimit WatchPointsSupported WatchPointsTotalBits DoorbellType \
             AQLQueueDoubleMap DebugTrapSupported WaveLaunchTrapOverrideSupported \
             WaveLaunchModeSupported PreciseMemoryOperationsSupported DEPRECATED_SRAM_EDCSupport \
             Mem_EDCSupport RASEventNotify ASICRevision SRAM_EDCSupport SVMAPISupported \
             CoherentHostAccess DebugSupportedFirmware",
        ),
    ];
    let field = |key: &str| match property(agent, key) {
        Value::Text(text) => Json::from(&*text),
        number => number.as_u64().into(),
    };
    let (kind, gpu_index) = match agent.kind {
        AgentKind::Cpu => (1, -1),
        AgentKind::Gpu => (2, i64::from(agent.index)),
        _ => (0, -1),
    };
    let mut object = json!({
        "size": 312, "id": { "handle": handle }, "type": kind, "gpu_index": gpu_index,
        "mem_banks_count": 0, "caches_count": 0, "io_links_count": 0,
        "mem_banks": [], "caches": [], "io_links": [],
    });
    let ids = "node_id logical_node_id logical_node_type_id";
    for heading in [NUMBERS, TEXTS, ids].join(" ").split_whitespace() {
        let key = heading.to_ascii_lowercase();
        object[&key] = field(&key);
    }
    for (outer, keys) in NESTED {
        let member = |key: &str| (key.to_owned(), field(&format!("{outer}_{key}")));
        object[outer] = keys
            .split_whitespace()
            .map(member)
            .collect::<Map<_, _>>()
            .into();
    }
    object
}

#[cfg(feature = "import")]
pub(crate) fn from_json(object: &Json) -> Agent {
    let scalar = |key: &str, value: &Json| {
        let text = || Some(Value::Text(value.as_str()?.into()));
        let value = value.as_u64().map(Value::Unsigned).or_else(text)?;
        Some(Argument::new(key, value))
    };
    let mut properties = Vec::new();
    for (key, value) in object.as_object().into_iter().flatten() {
        properties.extend(scalar(key, value));
        for (inner, value) in value.as_object().into_iter().flatten() {
            properties.extend(scalar(&format!("{key}_{inner}"), value));
        }
    }
    from_properties(properties)
}
