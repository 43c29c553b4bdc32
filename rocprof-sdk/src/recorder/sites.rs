//! One site for each operator, module and kernel label, as only a site can say what kind of region it opens.

use std::cell::RefCell;
use std::sync::{LazyLock, Mutex};

use hashbrown::HashMap;

use crate::buffer::persistent_site;
use crate::marker::{Name, Site, SiteKind};

#[derive(Default)]
struct Sites {
    /// For each kind's number, the sites by name.
    of_kind: [HashMap<Box<str>, &'static Site>; 8],
}

static SHARED: LazyLock<Mutex<Sites>> = LazyLock::new(Mutex::default);

thread_local!(static KNOWN: RefCell<Sites> = RefCell::default());

impl Sites {
    fn get_or_insert(
        &mut self,
        kind: SiteKind,
        name: &str,
        make: impl FnOnce() -> Option<&'static Site>,
    ) -> Option<&'static Site> {
        let sites = &mut self.of_kind[kind as usize];
        sites.get(name).copied().or_else(|| {
            let site = make()?;
            sites.insert(name.into(), site);
            Some(site)
        })
    }
}

/// The site of this kind and name. `None` once there is no room for another.
pub fn named_site(kind: SiteKind, name: &str) -> Option<&'static Site> {
    let make = || persistent_site(name, kind, "", 0);
    // It never waits, as a fork may have left the lock held. A second site of one name is harmless.
    let find = || match SHARED.try_lock() {
        Ok(mut shared) => shared.get_or_insert(kind, name, make),
        Err(_) => make(),
    };
    let site = KNOWN.try_with(|known| known.borrow_mut().get_or_insert(kind, name, find));
    site.ok().flatten()
}

/// The site of `name`, or else the name alone, which opens a plain region.
pub fn name_of_kind(kind: SiteKind, name: &str) -> Name<'_> {
    Name::join(named_site(kind, name), name)
}
