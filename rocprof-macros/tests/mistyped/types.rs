#[rocprof::profile_kernel(flops = len)]
fn launch(len: usize) {}

fn main() {
    let _name = "load";
    let _load = rocprof::scope!(_name);
}
