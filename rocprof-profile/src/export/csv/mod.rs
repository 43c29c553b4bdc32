//! rocprofv3's CSV tables.

mod cells;
mod statistics;
