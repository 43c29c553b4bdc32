//! Gives the capture's sites for the names in a buffer.

use std::ptr;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use rocprof_core::capture::SiteHandle;
use rocprof_core::{Id, model};

use super::statistics::{PathId, Statistics};
use crate::marker::{Argument, Name, Site, SiteKind, Value};

/// Run-time names are forgotten at this many, as a program can make a new one for every region.
const MAX_RUN_TIME_NAMES: usize = 4096;

const RECENT_LEN: usize = 4096;
/// The golden section of that, which spreads one path's sites far from the next path's.
const PATH_STRIDE: usize = 2531;
/// Less than a site's size, and quick to divide by.
const SLOT_BYTES: usize = 32;

/// All that a region needs, of a site inside one path.
#[derive(Clone, Debug)]
pub(super) struct Place {
    address: *const Site,
    parent: PathId,
    pub(super) path: PathId,
    pub(super) site: SiteHandle,
}

#[derive(Debug)]
pub(super) struct Sites {
    /// In front of `by_address`. Sites lie side by side, so few of them share a slot.
    recent: Box<[Place; RECENT_LEN]>,
    by_address: HashMap<*const Site, SiteHandle>,
    by_name: HashMap<Arc<str>, SiteHandle>,
    /// File and argument names, each shared so that a segment stores it once.
    texts: HashSet<Arc<str>>,
}

impl Sites {
    pub(super) fn new() -> Self {
        let vacant = Place {
            address: ptr::null(),
            parent: PathId::ROOT,
            path: PathId::ROOT,
            site: SiteHandle::new(Arc::new(model::Site::new("", model::SiteKind::Plain)), 0),
        };
        Self {
            recent: (vec![vacant; RECENT_LEN].try_into()).expect("that is its length"),
            by_address: HashMap::new(),
            by_name: HashMap::new(),
            texts: HashSet::new(),
        }
    }

    #[inline(always)]
    pub(super) fn place(
        &mut self,
        site: &'static Site,
        parent: PathId,
        statistics: &mut Statistics,
    ) -> &Place {
        let slot =
            (ptr::from_ref(site).addr() / SLOT_BYTES + parent.index() * PATH_STRIDE) % RECENT_LEN;
        let place = &mut self.recent[slot];
        if !ptr::eq(place.address, site) || place.parent != parent {
            let (by_address, texts) = (&mut self.by_address, &mut self.texts);
            place.replace(site, parent, by_address, texts, statistics);
        }
        place
    }

    pub(super) fn of_name(&mut self, name: Name<'_>, statistics: &mut Statistics) -> SiteHandle {
        let text = match name {
            Name::Site(site) => {
                return look_up(site, &mut self.by_address, &mut self.texts, statistics);
            }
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

impl Place {
    #[cold]
    #[inline(never)]
    fn replace(
        &mut self,
        address: &'static Site,
        parent: PathId,
        by_address: &mut HashMap<*const Site, SiteHandle>,
        texts: &mut HashSet<Arc<str>>,
        statistics: &mut Statistics,
    ) {
        let site = look_up(address, by_address, texts, statistics);
        *self = Self {
            address,
            parent,
            path: statistics.path(parent, site.tag()),
            site,
        };
    }
}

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
        SiteKind::Step => model::SiteKind::Step,
        SiteKind::Operator => model::SiteKind::Operator,
        SiteKind::Backward => model::SiteKind::Backward,
        SiteKind::Module => model::SiteKind::Module,
        SiteKind::Mpi => model::SiteKind::Mpi,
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
