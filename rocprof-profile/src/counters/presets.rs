//! Sets of metrics that have the same names on AMD's GPUs and on NVIDIA's.

use rocprof_core::Error;

use super::compile::compile as compile_one;
use super::{Metric, Vocabulary};

/// Each preset's name, and the metrics in it. A GPU gives those that it has the counters for.
pub const PRESETS: &[(&str, &[&str])] = &[
    ("memory", &["bytes_read", "bytes_written"]),
    ("cache", &["l2_hit_percent"]),
    ("occupancy", &["occupancy_percent"]),
    (
        "roofline",
        &[
            "bytes_read",
            "bytes_written",
            "fp32_flops",
            "fp64_flops",
            "matrix_flops",
        ],
    ),
];

/// Each metric's alternative definitions. The first that a GPU has the counters for is used.
const METRICS: &[&str] = &[
    "bytes_read=1024*FETCH_SIZE",
    "bytes_read=dram__bytes_read.sum",
    "bytes_written=1024*WRITE_SIZE",
    "bytes_written=dram__bytes_write.sum",
    "l2_hit_percent=100*TCC_HIT/(TCC_HIT+TCC_MISS)",
    "l2_hit_percent=100*GL2C_HIT/(GL2C_HIT+GL2C_MISS)",
    "l2_hit_percent=100*lts__t_sectors_lookup_hit.sum\
         /(lts__t_sectors_lookup_hit.sum+lts__t_sectors_lookup_miss.sum)",
    "occupancy_percent=OccupancyPercent",
    "occupancy_percent=100*sm__warps_active.sum/sm__warps_active.sum.peak_sustained_elapsed",
    "fp32_flops=64*reduce(SQ_INSTS_VALU_ADD_F32+SQ_INSTS_VALU_MUL_F32+2*SQ_INSTS_VALU_FMA_F32,sum)",
    "fp32_flops=smsp__sass_thread_inst_executed_op_fadd_pred_on.sum\
         +smsp__sass_thread_inst_executed_op_fmul_pred_on.sum\
         +2*smsp__sass_thread_inst_executed_op_ffma_pred_on.sum",
    "fp64_flops=64*reduce(SQ_INSTS_VALU_ADD_F64+SQ_INSTS_VALU_MUL_F64+2*SQ_INSTS_VALU_FMA_F64,sum)",
    "fp64_flops=smsp__sass_thread_inst_executed_op_dadd_pred_on.sum\
         +smsp__sass_thread_inst_executed_op_dmul_pred_on.sum\
         +2*smsp__sass_thread_inst_executed_op_dfma_pred_on.sum",
    "matrix_flops=512*reduce(SQ_INSTS_VALU_MFMA_MOPS_F16+SQ_INSTS_VALU_MFMA_MOPS_BF16\
         +SQ_INSTS_VALU_MFMA_MOPS_F32+SQ_INSTS_VALU_MFMA_MOPS_F64,sum)",
    "matrix_flops=sm__ops_path_tensor_src_fp16.sum+sm__ops_path_tensor_src_bf16_dst_fp32.sum\
         +sm__ops_path_tensor_src_tf32_dst_fp32.sum+sm__ops_path_tensor_src_fp64.sum",
];

/// `None` unless `name` is a preset's, or that of a metric in one.
pub(super) fn compile(
    name: &str,
    vocabulary: &dyn Vocabulary,
) -> Option<Result<Vec<Metric>, Error>> {
    let is_named = |known: &str| known.eq_ignore_ascii_case(name);
    let definitions = || METRICS.iter().filter_map(|it| it.split_once('='));
    let members = match PRESETS.iter().find(|(preset, _)| is_named(preset)) {
        Some((_, members)) => members.to_vec(),
        None => vec![definitions().find(|(metric, _)| is_named(metric))?.0],
    };
    let derivable = |member: &&str| {
        let mut ways = definitions().filter(|(metric, _)| metric == member);
        ways.find_map(|(_, way)| compile_one(member, &way.parse().ok()?, vocabulary).ok())
    };
    let metrics: Vec<Metric> = members.iter().filter_map(derivable).collect();
    Some(match metrics.is_empty() {
        true => Err(Error::invalid(format!(
            "the counters for {name} are not in {}",
            vocabulary.source_name()
        ))),
        false => Ok(metrics),
    })
}
