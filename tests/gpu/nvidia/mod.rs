//! What only NVIDIA has.

mod allocations;
mod attachment;
mod counters;
mod devices;
mod graphs;
mod libraries;
mod nvtx;
mod records;
mod sampling;
mod subscription;
