#[rocprof::region]
struct Model;

#[rocprof::region]
impl Model {}

#[rocprof::region]
const fn size() {}

trait Layer {
    #[rocprof::profile_kernel]
    fn forward(&self);
}

fn main() {}
