//! Finds a vendor's functions, for calls that `example_gpu` does not make.

use libloading::Library;

/// A function of the first of `libraries` that loads, which then stays loaded.
///
/// # Safety
/// `F` must be its type.
pub(crate) unsafe fn function<F: Copy>(libraries: &[&str], name: &str) -> F {
    // SAFETY: the libraries' initialisers are sound to run, and the type is the caller's promise.
    unsafe {
        let library = libraries.iter().find_map(|name| Library::new(name).ok());
        let library = Box::leak(Box::new(library.expect(libraries[0])));
        *library.get(name.as_bytes()).unwrap()
    }
}
