//! The data model, capture format, exports and analyses of rocprof.

#![forbid(unsafe_code)]
