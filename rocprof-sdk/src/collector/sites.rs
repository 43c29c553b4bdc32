//! Gives the capture's sites for the names in a buffer.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use rocprof_core::capture::SiteHandle;
use rocprof_core::model;

use super::statistics::Statistics;
use crate::marker::{Argument, Name, Site, SiteKind, Value};

/// Run-time names are forgotten at this many, as a program can make a new one for every region.
const MAX_RUN_TIME_NAMES: usize = 4096;

const RECENT_LEN: usize = 2048;
/// Less than a site's size, and quick to divide by.
const SLOT_BYTES: usize = 32;

#[derive(Debug)]
pub(super) struct Sites {
    /// In front of `by_address`. Sites lie side by side, so few of them share a slot.
    recent: Box<[Option<(*const Site, SiteHandle)>; RECENT_LEN]>,
    by_address: HashMap<*const Site, SiteHandle>,
    by_name: HashMap<Arc<str>, SiteHandle>,
    /// File and argument names, each shared so that a segment stores it once.
    texts: HashSet<Arc<str>>,
}

impl Sites {
    pub(super) fn new() -> Self {
        Self {
            recent: Box::new([const { None }; _]),
            by_address: HashMap::new(),
            by_name: HashMap::new(),
            texts: HashSet::new(),
        }
    }

    #[inline(always)]
    pub(super) fn of_site(
        &mut self,
        site: &'static Site,
        statistics: &mut Statistics,
    ) -> &SiteHandle {
        let slot = std::ptr::from_ref(site).addr() / SLOT_BYTES % RECENT_LEN;
        let recent = &mut self.recent[slot];
        recent.take_if(|(known, _)| !std::ptr::eq(*known, site));
        let (by_address, texts) = (&mut self.by_address, &mut self.texts);
        match recent {
            Some((_, handle)) => handle,
            None => {
                &recent
                    .insert((site, look_up(site, by_address, texts, statistics)))
                    .1
            }
        }
    }

    pub(super) fn of_name(&mut self, name: Name<'_>, statistics: &mut Statistics) -> SiteHandle {
        let text = match name {
            Name::Site(site) => return self.of_site(site, statistics).clone(),
            Name::Text(text) => text,
        };
        if let Some(known) = self.by_name.get(text) {
            return known.clone();
        }
        if self.by_name.len() == MAX_RUN_TIME_NAMES {
            self.by_name.clear();
        }
        let name = Arc::<str>::from(text);
        let row = statistics.row_if_room(&name);
        let mut site = model::Site::new(Arc::clone(&name), model::SiteKind::Plain);
        site.file = shared(&mut self.texts, "");
        let handle = SiteHandle::new(Arc::new(site), row);
        self.by_name.insert(name, handle.clone());
        handle
    }

    pub(super) fn argument(&mut self, argument: Argument<'_>) -> model::Argument {
        let value = match argument.value {
            Value::Bool(value) => model::Value::Bool(value),
            Value::Signed(value) => model::Value::Signed(value),
            Value::Unsigned(value) => model::Value::Unsigned(value),
            Value::Float(value) => model::Value::Float(value),
            Value::Text(text) => model::Value::Text(text.into()),
        };
        model::Argument::new(shared(&mut self.texts, argument.name), value)
    }
}

#[cold]
#[inline(never)]
fn look_up(
    site: &'static Site,
    by_address: &mut HashMap<*const Site, SiteHandle>,
    texts: &mut HashSet<Arc<str>>,
    statistics: &mut Statistics,
) -> SiteHandle {
    let known = by_address.entry(site);
    known
        .or_insert_with(|| describe(site, texts, statistics))
        .clone()
}

fn describe(site: &Site, texts: &mut HashSet<Arc<str>>, statistics: &mut Statistics) -> SiteHandle {
    let kind = match site.kind {
        SiteKind::Plain | SiteKind::Function => model::SiteKind::Plain,
        SiteKind::Kernel => model::SiteKind::Kernel,
    };
    let mut described = model::Site::new(site.name.resolve(), kind);
    (described.file, described.line) = (shared(texts, site.file), site.line);
    let row = statistics.row(&described.name);
    SiteHandle::new(Arc::new(described), row)
}

fn shared(texts: &mut HashSet<Arc<str>>, text: &str) -> Arc<str> {
    if texts.len() == MAX_RUN_TIME_NAMES {
        texts.clear();
    }
    Arc::clone(texts.get_or_insert_with(text, |text| text.into()))
}
