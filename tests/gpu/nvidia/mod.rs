//! What only NVIDIA has. All of it needs the stand-in for CUPTI.

mod counters;
mod devices;
mod libraries;
mod nvtx;
mod records;
mod sampling;
mod subscription;
