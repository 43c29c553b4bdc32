use rocprof_core::text::counted;

macro_rules! totals {
    ($($(#[$doc:meta])* $count:ident $(: $one:literal / $many:literal)?,)*) => {
        /// How many events there are of each kind.
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Totals {
            $($(#[$doc])* pub $count: u64,)*
        }

        impl Totals {
            /// Each count, under its field's name.
            pub fn iter(&self) -> impl Iterator<Item = (&'static str, u64)> {
                [$((stringify!($count), self.$count)),*].into_iter()
            }

            pub(super) fn add(&mut self, other: &Self) {
                $(self.$count = self.$count.saturating_add(other.$count);)*
            }

            /// A phrase such as `12 regions` for each non-zero count.
            pub(super) fn phrases(&self) -> impl Iterator<Item = String> {
                let kinds = [$($((self.$count, $one, $many),)?)*].into_iter();
                let present = kinds.filter(|&(number, ..)| number > 0);
                present.map(|(number, one, many)| counted(number, one, many))
            }
        }
    };
}

// Top-level counts have a singular and a plural, for the summary's first lines.
totals! {
    /// Regions, whatever their outcome.
    regions: "region" / "regions",
    /// The regions that were open when their profile ended.
    open_regions,
    /// The regions whose end is unknown.
    abandoned_regions,
    /// Polls of tasks, and entered contexts.
    visits: "visit" / "visits",
    /// Marks.
    marks: "mark" / "marks",
    /// Points of plots.
    plots: "plot point" / "plot points",
    /// Requests for GPU work.
    launches: "launch" / "launches",
    /// The launches whose work had not finished when their profile ended.
    unfinished_launches,
    /// Runs of kernels, and replays of graphs that were traced as wholes.
    dispatches: "kernel" / "kernels",
    /// The dispatches that are whole replays of graphs.
    whole_graphs: "graph replay" / "graph replays",
    /// The dispatches that are kernels of graphs.
    graph_kernels,
    /// The dispatches whose launch, and so whose region, is unknown.
    unattributed_dispatches,
    /// The dispatches that have no time, and are left out of all times.
    untimed_dispatches,
    /// The dispatches that have counters.
    counted_dispatches,
    /// Samples of a whole GPU's counters.
    device_samples: "counter sample" / "counter samples",
    /// PC samples.
    pc_samples: "PC sample" / "PC samples",
    /// Thread traces, counting each shader engine's.
    thread_traces: "thread trace" / "thread traces",
    /// Copies and fills.
    transfers: "copy" / "copies",
    /// The transfers whose launch is unknown.
    unattributed_transfers,
    /// The transfers that have no time.
    untimed_transfers,
    /// Calls to the GPU's runtime.
    calls: "API call" / "API calls",
    /// The calls that have no time.
    untimed_calls,
    /// Allocations and releases of memory.
    allocations: "memory operation" / "memory operations",
}
