//! Tells communication from work, by name.

use rocprof_core::model::RegionPath;

/// What names an operation that no rank can leave before all have entered it.
const MEETINGS: [&str; 5] = [
    "allreduce",
    "allgather",
    "alltoall",
    "reducescatter",
    "barrier",
];
/// How the functions of communication libraries begin, and the ranges that are put around them.
const PREFIXES: [&str; 7] = ["mpi_", "pmpi_", "mpi:", "nccl", "rccl", "gloo:", "c10d::"];
/// What is in the symbols of their kernels. The last is vLLM's all-reduce.
const KERNELS: [&str; 4] = ["nccl", "rccl", "msccl", "cross_device_reduce"];

/// Time that a rank spends on other ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collective {
    /// It ends at nearly the same moment on every rank.
    Meeting,
    /// It may end at any time: a send, a broadcast, or a call that only enqueues.
    Other,
}

impl Collective {
    /// What a region or a call of this name is.
    pub fn of_range(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let operation = name.replace(['_', '-', ' '], "");
        if let Some(rest) = operation
            .strip_prefix("mpi")
            .or(operation.strip_prefix("pmpi"))
            && MEETINGS.iter().any(|meeting| rest.starts_with(meeting))
        {
            return Some(Self::Meeting);
        }
        // A program's own `all_reduce` may well return before the GPU has done it.
        let is_own = MEETINGS.iter().any(|meeting| {
            let last = operation.rsplit([':', '.']).next();
            last == Some(meeting)
        });
        (is_own || PREFIXES.iter().any(|prefix| name.starts_with(prefix))).then_some(Self::Other)
    }

    /// Whether one of the outer regions of `path` is a collective.
    pub fn surrounds(path: &RegionPath) -> bool {
        (path.sites().skip(1)).any(|site| Self::of_range(&site.name).is_some())
    }

    /// What a kernel of this symbol is.
    pub fn of_kernel(symbol: &str) -> Option<Self> {
        KERNELS.iter().find(|part| symbol.contains(*part))?;
        let operation = symbol.to_ascii_lowercase();
        // RCCL runs every operation in a few generic kernels.
        let meets = MEETINGS
            .iter()
            .chain(&["generic"])
            .any(|it| operation.contains(it));
        Some(if meets { Self::Meeting } else { Self::Other })
    }
}

#[cfg(test)]
mod tests {
    use super::Collective::{self, Meeting, Other};

    #[test]
    fn ranges_are_told_by_their_names() {
        for (name, expected) in [
            ("MPI_Allreduce", Some(Meeting)),
            ("PMPI_Reduce_scatter_block", Some(Meeting)),
            ("MPI_Iallreduce", Some(Other)),
            ("MPI_Waitall", Some(Other)),
            ("ncclAllReduce", Some(Other)),
            ("nccl:all_reduce", Some(Other)),
            ("Comm::all_gather", Some(Other)),
            ("barrier_option_pricing", None),
            ("compile", None),
            ("mpic", None),
        ] {
            assert_eq!(Collective::of_range(name), expected, "{name}");
        }
    }

    #[test]
    fn kernels_are_told_by_their_symbols() {
        for (symbol, expected) in [
            (
                "_Z23ncclDevKernel_Generic_124ncclDevKernelArgs.kd",
                Some(Meeting),
            ),
            ("ncclDevKernel_AllReduce_Sum_f32_RING_LL", Some(Meeting)),
            ("ncclDevKernel_SendRecv", Some(Other)),
            ("block_allreduce", None),
        ] {
            assert_eq!(Collective::of_kernel(symbol), expected, "{symbol}");
        }
    }
}
