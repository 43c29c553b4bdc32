//! What each of the driver's functions does, as far as a tool cares.

use super::MemoryForm;

/// The purpose of a function, which also fixes how its parameters begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// It launches kernels.
    Launch(LaunchForm),
    /// It copies or fills memory.
    Transfer {
        /// Whether it may wait for that.
        is_blocking: bool,
    },
    /// It waits for the GPU.
    Wait,
    /// It acts on an executable graph.
    Graph(GraphAction),
    /// It takes, maps or gives back device memory.
    Memory(MemoryForm),
    /// Anything else.
    Other,
}

/// How a launch's parameters are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchForm {
    /// As those of `cuLaunchKernel`.
    Plain,
    /// As those of `cuLaunchKernelEx`.
    Extended,
    /// One kernel for each of several devices.
    MultiDevice,
    /// In some other way, as before CUDA 4.
    Unknown,
}

/// What is done with an executable graph, which is the function's first parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GraphAction {
    /// It is made. The parameter points to where its handle goes.
    Instantiate,
    /// It is replayed.
    Launch,
    /// It is changed, uploaded or queried.
    Use,
    /// It is destroyed.
    Destroy,
}

impl Purpose {
    /// Matching on names also covers the variants that later versions add.
    pub(super) fn of(function: &str) -> Self {
        let function = function.trim_end_matches("_ptsz");
        let starts = |prefix| function.starts_with(prefix);
        match function {
            "cuLaunchKernel" | "cuLaunchCooperativeKernel" => Self::Launch(LaunchForm::Plain),
            "cuLaunchKernelEx" => Self::Launch(LaunchForm::Extended),
            "cuLaunchCooperativeKernelMultiDevice" => Self::Launch(LaunchForm::MultiDevice),
            _ if starts("cuLaunchHostFunc") => Self::Other,
            _ if starts("cuLaunch") => Self::Launch(LaunchForm::Unknown),
            _ if starts("cuMemcpy") || starts("cuMemset") => Self::Transfer {
                is_blocking: starts("cuMemcpy") && !function.contains("Async"),
            },
            _ if function.contains("Synchronize") => Self::Wait,
            _ if starts("cuGraphInstantiate") => Self::Graph(GraphAction::Instantiate),
            _ if starts("cuGraphLaunch") => Self::Graph(GraphAction::Launch),
            _ if starts("cuGraphExecDestroy") => Self::Graph(GraphAction::Destroy),
            "cuGraphUpload" | "cuGraphNodeSetEnabled" => Self::Graph(GraphAction::Use),
            _ if starts("cuGraphExec") => Self::Graph(GraphAction::Use),
            _ => MemoryForm::of(function).map_or(Self::Other, Self::Memory),
        }
    }

    /// Whether the calling thread may wait for the GPU in it.
    pub fn waits(self) -> bool {
        matches!(self, Self::Wait | Self::Transfer { is_blocking: true })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_are_known_by_their_names() {
        let transfer = |is_blocking| Purpose::Transfer { is_blocking };
        for (function, purpose) in [
            (
                "cuLaunchKernelEx_ptsz",
                Purpose::Launch(LaunchForm::Extended),
            ),
            (
                "cuLaunchCooperativeKernel",
                Purpose::Launch(LaunchForm::Plain),
            ),
            ("cuLaunchGridAsync", Purpose::Launch(LaunchForm::Unknown)),
            ("cuLaunchHostFunc", Purpose::Other),
            ("cuMemcpy3DBatchAsync_v2", transfer(false)),
            ("cuMemcpyDtoH_v2", transfer(true)),
            ("cuStreamSynchronize_ptsz", Purpose::Wait),
            ("cuStreamWaitEvent", Purpose::Other),
            ("cuGraphLaunch_ptsz", Purpose::Graph(GraphAction::Launch)),
            ("cuGraphExecUpdate_v2", Purpose::Graph(GraphAction::Use)),
            ("cuMemFreeAsync_ptsz", Purpose::Memory(MemoryForm::Free)),
            ("cuMemAllocHost_v2", Purpose::Other),
            ("cuGraphAddMemcpyNode", Purpose::Other),
        ] {
            assert_eq!(Purpose::of(function), purpose, "{function}");
        }
    }
}
