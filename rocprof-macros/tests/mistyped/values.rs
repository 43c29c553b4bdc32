struct Shape;

fn main() {
    rocprof::mark!("resized", shape = Shape);
    rocprof::plot!("loss", "high");
}
