//! A program with markers, which starts a profile itself if it is given a path.

#![deny(warnings)]

mod every_marker;

fn main() -> Result<(), rocprof::Error> {
    let start = |path| rocprof::Profiler::builder().output(path).start();
    let _profiler = std::env::args().nth(1).map(start).transpose()?;
    every_marker::mark_everything(1);
    Ok(())
}
