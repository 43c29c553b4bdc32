//! Recognises communication between ranks by the names of regions, calls and kernels.

use rocprof_core::model::RegionPath;

/// The operations that no rank can leave before all have entered.
const COLLECTIVES: [&str; 5] = [
    "allreduce",
    "allgather",
    "alltoall",
    "reducescatter",
    "barrier",
];
/// Prefixes of communication libraries' functions, and of frameworks' ranges around them.
const PREFIXES: [&str; 7] = ["mpi_", "pmpi_", "mpi:", "nccl", "rccl", "gloo:", "c10d::"];
/// Substrings of their kernels' symbols. The last is vLLM's all-reduce.
const KERNELS: [&str; 4] = ["nccl", "rccl", "msccl", "cross_device_reduce"];

/// An operation in which a rank exchanges data with other ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Communication {
    /// It ends at nearly the same moment on every rank.
    Collective,
    /// It may end at any time: a send, a broadcast, or a call that only enqueues.
    Other,
}

impl Communication {
    /// Classifies a region or an API call by its name.
    pub fn of_range(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let operation = name.replace(['_', '-', ' '], "");
        if let Some(rest) = operation
            .strip_prefix("mpi")
            .or(operation.strip_prefix("pmpi"))
            && COLLECTIVES
                .iter()
                .any(|collective| rest.starts_with(collective))
        {
            return Some(Self::Collective);
        }
        // A program's own `all_reduce` may return before the GPU has finished it.
        let is_own = COLLECTIVES.iter().any(|collective| {
            let last = operation.rsplit([':', '.']).next();
            last == Some(collective)
        });
        (is_own || PREFIXES.iter().any(|prefix| name.starts_with(prefix))).then_some(Self::Other)
    }

    /// Whether an enclosing region of `path` is communication.
    pub fn surrounds(path: &RegionPath) -> bool {
        (path.sites().skip(1)).any(|site| Self::of_range(&site.name).is_some())
    }

    /// Classifies a kernel by its symbol.
    pub fn of_kernel(symbol: &str) -> Option<Self> {
        KERNELS.iter().find(|part| symbol.contains(*part))?;
        let operation = symbol.to_ascii_lowercase();
        // RCCL runs every operation in a few generic kernels.
        let meets = COLLECTIVES
            .iter()
            .chain(&["generic"])
            .any(|it| operation.contains(it));
        Some(if meets { Self::Collective } else { Self::Other })
    }
}

#[cfg(test)]
mod tests {
    use super::Communication::{self, Collective, Other};

    #[test]
    fn ranges_are_classified_by_their_names() {
        for (name, expected) in [
            ("MPI_Allreduce", Some(Collective)),
            ("PMPI_Reduce_scatter_block", Some(Collective)),
            ("MPI_Iallreduce", Some(Other)),
            ("MPI_Waitall", Some(Other)),
            ("ncclAllReduce", Some(Other)),
            ("nccl:all_reduce", Some(Other)),
            ("Comm::all_gather", Some(Other)),
            ("barrier_option_pricing", None),
            ("compile", None),
            ("mpic", None),
        ] {
            assert_eq!(Communication::of_range(name), expected, "{name}");
        }
    }

    #[test]
    fn kernels_are_classified_by_their_symbols() {
        for (symbol, expected) in [
            (
                "_Z23ncclDevKernel_Generic_124ncclDevKernelArgs.kd",
                Some(Collective),
            ),
            ("ncclDevKernel_AllReduce_Sum_f32_RING_LL", Some(Collective)),
            ("ncclDevKernel_SendRecv", Some(Other)),
            ("block_allreduce", None),
        ] {
            assert_eq!(Communication::of_kernel(symbol), expected, "{symbol}");
        }
    }
}
