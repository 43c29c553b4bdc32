//! The functions of the GPU's runtime that a program called, merged by name.

use std::ops::Index;
use std::sync::Arc;

use hashbrown::HashMap;

#[derive(Debug)]
pub(crate) struct Function {
    pub(crate) name: Arc<str>,
    /// Whether it is HIP's, CUDA's or HSA's.
    pub(crate) is_runtime: bool,
    /// Whether it returns only when the GPU has caught up.
    pub(crate) waits: bool,
}

impl Function {
    fn new(name: &Arc<str>) -> Self {
        let has = |part| name.contains(part);
        let frees = ["hipFree", "cudaFree", "cuMemFree"].contains(&&**name);
        let copies = has("Memcpy") && !has("Async");
        Self {
            name: Arc::clone(name),
            is_runtime: ["hip", "cu", "hsa_"].iter().any(|it| name.starts_with(it)),
            waits: has("Synchronize") || has("hsa_signal_wait") || copies || frees,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Functions {
    all: Vec<Function>,
    places: HashMap<Arc<str>, usize>,
}

impl Functions {
    pub(crate) fn place_of(&mut self, name: &Arc<str>) -> usize {
        *self.places.entry(Arc::clone(name)).or_insert_with(|| {
            self.all.push(Function::new(name));
            self.all.len() - 1
        })
    }
}

impl Index<usize> for Functions {
    type Output = Function;

    fn index(&self, place: usize) -> &Function {
        &self.all[place]
    }
}
