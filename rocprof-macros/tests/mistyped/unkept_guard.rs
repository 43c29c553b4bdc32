#![deny(unused_must_use)]

fn main() {
    rocprof::scope!("load");
    rocprof::scope!("load", batch = 1);
    rocprof::Context::current().enter();
}
