//! Stands in for a dead process's sites and its back end, from its journal's dictionary.

use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::capture::Definitions;
use rocprof_core::model::{Agent, Kernel, Operation};

use crate::common::IdResolver;
use crate::common::codec::{Origin, Word};
use crate::gpu::Backend;
use crate::gpu::counting::Counting;
use crate::journal::dictionary::{Definition, Key, SiteText};
use crate::marker::{Site, SiteKind, SiteName, function_name};
use crate::os::clock::{Anchor, Source, Ticks};
use crate::{Error, ErrorKind};

/// Sites are never freed, so a run's processes share those that are equal.
#[derive(Debug, Default)]
pub struct SiteCache(HashMap<SiteText<'static>, &'static Site>);

impl SiteCache {
    fn site(&mut self, text: SiteText<'static>) -> &'static Site {
        self.0.entry(text).or_insert_with_key(|text| {
            let name = match text.is_path {
                true => function_name(&text.name),
                false => text.name.to_string(),
            };
            let (name, file) = (SiteName::Given(name.leak()), text.file.to_string().leak());
            let kind = SiteKind::of_number(text.kind);
            Box::leak(Box::new(Site::new(name, kind, file, text.line)))
        })
    }
}

pub(super) struct Defined {
    pub(super) sites: HashMap<Word, &'static Site>,
    pub(super) gpu: DeadBackend,
}

impl Defined {
    pub(super) fn new(definitions: Vec<Definition<'static>>, cache: &mut SiteCache) -> Self {
        let (mut sites, mut gpu) = (HashMap::new(), HashMap::new());
        for definition in definitions {
            match definition {
                Definition::Site(address, text) => sites.extend([(address, cache.site(text))]),
                Definition::Gpu(key, bytes) => gpu.extend([(key, bytes.into_owned())]),
            }
        }
        let gpu = DeadBackend(gpu);
        Self { sites, gpu }
    }
}

pub(super) struct DeadProcess {
    sites: HashMap<Word, &'static Site>,
    start: Ticks,
    /// From the profile's start until now.
    span: i64,
}

impl DeadProcess {
    pub(super) fn new(sites: HashMap<Word, &'static Site>, start: Anchor, clock: Source) -> Self {
        let (start, span) = (start.ticks, clock.now().since(start.ticks));
        Self { sites, start, span }
    }
}

impl Origin for DeadProcess {
    fn site(&self, address: Word) -> Option<&'static Site> {
        self.sites.get(&address).copied()
    }

    /// Nearly all stray writes give a time outside the process's life.
    fn ticks(&self, word: Word) -> Option<Ticks> {
        // Far more than two cores' counters can differ by.
        const SLACK: i64 = 1 << 20;
        let age = Ticks(word).since(self.start);
        (-SLACK..=self.span + SLACK)
            .contains(&age)
            .then_some(Ticks(word))
    }
}

/// It traces nothing, and only describes.
pub(super) struct DeadBackend(HashMap<Key, Vec<u8>>);

impl DeadBackend {
    fn described<T: Clone>(&self, key: Key, kind: fn(Definitions) -> Vec<Arc<T>>) -> Option<T> {
        let definitions = Definitions::decode(self.0.get(&key)?)?;
        kind(definitions).pop().map(Arc::unwrap_or_clone)
    }
}

impl Backend for DeadBackend {
    fn description(&self) -> String {
        "a dead process's journal".into()
    }

    fn set_tracing(&self, _: bool) -> Result<(), Error> {
        Err(dead())
    }

    fn counting(&self) -> Result<&Counting, Error> {
        Err(dead())
    }

    fn set_measuring(&self, _: bool) -> Result<(), Error> {
        Err(dead())
    }

    fn close(&self) {}
}

impl IdResolver for DeadBackend {
    fn agent_ids(&self) -> Vec<u64> {
        let agents = self.0.keys().filter_map(|key| match key {
            Key::Agent(id) => Some(*id),
            _ => None,
        });
        let mut ids: Vec<_> = agents.collect();
        ids.sort_unstable();
        ids
    }

    fn agent(&self, id: u64) -> Option<Agent> {
        self.described(Key::Agent(id), |it| it.agents)
    }

    fn kernel(&self, id: u64) -> Option<Kernel> {
        self.described(Key::Kernel(id), |it| it.kernels)
    }

    fn operation(&self, id: u32) -> Option<Operation> {
        self.described(Key::Operation(id), |it| it.operations)
    }
}

fn dead() -> Error {
    Error::new(ErrorKind::NotRunning, "the process is dead")
}
