//! The tables and their columns. `docs/parquet.md` describes them, and new columns go last.

use parquet::data_type::ByteArray;

use super::table::{Cell, Storable};

pub(super) type Text = ByteArray;

/// A row of one of the tables, after the columns that all of them begin with.
pub(super) trait Row {
    /// Its table's index in [`TABLES`].
    const TABLE: usize;

    fn cells(self) -> impl IntoIterator<Item = Cell>;
}

type Columns = fn() -> Vec<(&'static str, Cell)>;

macro_rules! tables {
    ($($row:ident in $table:literal { $($column:ident: $type:ty,)* })*) => {
        #[expect(clippy::enum_variant_names, reason = "it only numbers the rows' types")]
        enum TableIndex { $($row),* }

        /// Each table's name and columns.
        pub(super) const TABLES: &[(&str, Columns)] = &[
            $(($table, || vec![$((stringify!($column), <$type>::cell(None))),*])),*
        ];

        $(
            pub(super) struct $row { $(pub(super) $column: Option<$type>,)* }

            impl Row for $row {
                const TABLE: usize = TableIndex::$row as usize;

                fn cells(self) -> impl IntoIterator<Item = Cell> {
                    [$(<$type>::cell(self.$column)),*]
                }
            }
        )*
    };
}

tables! {
    ProcessRow in "processes" {
        pid: u64,
        command: Text,
        gpu_backend: Text,
        start_ns: u64,
        end_ns: u64,
        start_unix_ns: u64,
        notes: Text,
    }
    RegionRow in "regions" {
        id: u64,
        parent_id: u64,
        name: Text,
        path: Text,
        parent_path: Text,
        role: Text,
        tid: u64,
        start_ns: u64,
        duration_ns: u64,
        busy_ns: u64,
        outcome: Text,
        arguments: Text,
    }
    KernelRow in "kernels" {
        id: u64,
        name: Text,
        symbol: Text,
        role: Text,
        region_id: u64,
        path_id: u64,
        path: Text,
        device: Text,
        stream: u64,
        queue: u64,
        correlation: u64,
        launch_ns: u64,
        start_ns: u64,
        duration_ns: u64,
        grid_size: u64,
        workgroup_size: u64,
        shared_bytes: u64,
        scratch_bytes: u64,
    }
    CopyRow in "copies" {
        name: Text,
        region_id: u64,
        path_id: u64,
        path: Text,
        source: Text,
        destination: Text,
        stream: u64,
        correlation: u64,
        launch_ns: u64,
        start_ns: u64,
        duration_ns: u64,
        bytes: u64,
    }
    CallRow in "calls" {
        name: Text,
        domain: Text,
        role: Text,
        region_id: u64,
        path_id: u64,
        path: Text,
        tid: u64,
        correlation: u64,
        start_ns: u64,
        duration_ns: u64,
        arguments: Text,
    }
    MarkRow in "marks" {
        name: Text,
        region_id: u64,
        tid: u64,
        time_ns: u64,
        value: f64,
        arguments: Text,
    }
    CounterRow in "counters" {
        name: Text,
        kernel_id: u64,
        kernel: Text,
        device: Text,
        start_ns: u64,
        duration_ns: u64,
        value: f64,
    }
    NestingRow in "nesting" {
        path_id: u64,
        name: Text,
    }
}
