use rocprof::{profile_kernel, region};

#[region("step")]
fn bare_name() {}

#[region(name = "")]
fn empty_name() {}

#[region(name = step)]
fn unquoted_name() {}

#[region(name = "a", name = "b")]
fn two_names() {}

#[region(flops = 1)]
fn work_of_a_region() {}

#[profile_kernel(flop = 1)]
fn unknown_option() {}

fn main() {
    // A function stays usable, so its one error is the only one.
    bare_name();
}
