//! The records of the kernel driver's events, which have had three forms.
//!
//! SDK 0.4 reports intervals, 0.6 reports starts and ends, and builds of 0.5 do either. Both forms
//! are one struct with a union, declared here once for each member. From 1.0, each kind has its own
//! struct.

use super::abi::Field;

structs! {
    /// Pages that the driver moved, from 1.0.
    "rocprofiler_buffer_tracing_kfd_page_migrate_record_t" pub(super) struct MigrationV1 {
        size: u64,
        kind: i32,
        operation: i32,
        start_timestamp: u64,
        end_timestamp: u64,
        pid: u32,
        start_address: u64,
        end_address: u64,
        src_agent: u64,
        dst_agent: u64,
        prefetch_agent: u64,
        preferred_agent: u64,
        error_code: i32,
    }

    /// A time for which the driver took the process's queues off a GPU, from 1.0.
    "rocprofiler_buffer_tracing_kfd_queue_record_t" pub(super) struct EvictionV1 {
        size: u64,
        kind: i32,
        operation: i32,
        start_timestamp: u64,
        end_timestamp: u64,
        pid: u32,
        agent_id: u64,
    }

    /// Events that the driver dropped, from 1.0.
    "rocprofiler_buffer_tracing_kfd_event_dropped_events_record_t" pub(super) struct DroppedV1 {
        size: u64,
        kind: i32,
        operation: i32,
        timestamp: u64,
        pid: u32,
        count: u32,
    }

    /// What precedes the union, in the form that has intervals.
    "rocprofiler_buffer_tracing_page_migration_record_t" pub(super) struct IntervalV0 {
        size: u64,
        kind: i32,
        operation: i32,
        start_timestamp: u64,
        end_timestamp: u64,
        pid: u32,
    }

    /// `end_addr` is the last byte. A node is the driver's id for a GPU, or 0.
    "rocprofiler_buffer_tracing_page_migration_page_migrate_record_t"
    pub(super) struct MigrationV0 {
        start_addr: u64,
        end_addr: u64,
        from_node: u32,
        to_node: u32,
        prefetch_node: u32,
        preferred_node: u32,
        trigger: i32,
    }

    /// Queues that were evicted and restored.
    "rocprofiler_buffer_tracing_page_migration_queue_suspend_record_t"
    pub(super) struct SuspensionV0 {
        rescheduled: u8,
        node_id: u32,
        trigger: i32,
    }

    /// What precedes the union, in the form that has ends.
    "rocprofiler_buffer_tracing_page_migration_record_t" pub(super) struct InstantV0 {
        size: u64,
        kind: i32,
        operation: i32,
        timestamp: u64,
        pid: u32,
    }

    /// `end_addr` is the last byte. Before `error_code` was added, its place held zero.
    "rocprofiler_page_migration_page_migrate_end_t" pub(super) struct MigrationEndV0 {
        start_addr: u64,
        end_addr: u64,
        from_agent: u64,
        to_agent: u64,
        trigger: i32,
        error_code: i32,
    }

    /// Queues that are being evicted.
    "rocprofiler_page_migration_queue_eviction_t" pub(super) struct EvictionV0 {
        agent_id: u64,
        trigger: i32,
    }

    /// Queues that are being restored.
    "rocprofiler_page_migration_queue_restore_t" pub(super) struct RestoreV0 {
        rescheduled: u8,
        agent_id: u64,
    }

    /// Events that the driver dropped.
    "rocprofiler_page_migration_dropped_event_t" pub(super) struct DroppedV0 {
        dropped_events_count: u32,
    }
}

/// A record of ROCm 6: what precedes its union, and one member of that.
#[derive(Default)]
#[repr(C)]
pub(super) struct Tagged<Head, Member>(pub(super) Head, pub(super) Member);
