//! The recording library from a program's point of view, with no GPU.

mod async_meaning;
mod attributes;
mod context;
mod crashes;
mod descriptors;
mod disk;
mod environment;
mod flight_recorder;
mod fork;
mod full_buffer;
mod futures;
mod guards;
mod limits;
mod markers;
mod nvtx;
mod os;
mod output;
mod outside_builds;
mod profiler;
mod recording;
mod restarts;
mod rotation;
mod statistics;
mod threads;
mod timing;
mod tracing_layer;
