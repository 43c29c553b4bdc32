fn main() {
    rocprof::scope!();
    rocprof::scope!("load {}", 7);
    rocprof::mark!("done", "twice");
    rocprof::plot!("loss");
}
