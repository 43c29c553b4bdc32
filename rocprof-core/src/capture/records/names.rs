//! The definitions of texts, sites, paths and threads.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use super::Kind;
use crate::capture::decoder::{Decoded, Decoder};
use crate::capture::encoder::Encoder;
use crate::capture::wire::{Coded, Cursor, HotCursor, Malformed, Put, codes};
use crate::model::{RegionPath, Site, SiteKind, Thread};

codes!(SiteKind { Plain = 0, Kernel = 1, Step = 2, Operator = 3, Backward = 4, Module = 5, Mpi = 6 });

/// A site that caches its id, so that writing a region needs no look-up.
///
/// Use a handle with one [`Writer`](crate::capture::Writer) only.
#[derive(Clone, Debug)]
pub struct SiteHandle(Rc<CachedSite>);

#[derive(Debug)]
struct CachedSite {
    site: Arc<Site>,
    tag: usize,
    segment: Cell<u64>,
    id: Cell<u64>,
}

impl SiteHandle {
    /// Wraps a site. `tag` is the caller's to use, and is not stored.
    pub fn new(site: Arc<Site>, tag: usize) -> Self {
        Self(Rc::new(CachedSite {
            site,
            tag,
            segment: Cell::new(0),
            id: Cell::new(0),
        }))
    }

    /// The site.
    pub fn site(&self) -> &Arc<Site> {
        &self.0.site
    }

    /// The tag that it was made with.
    #[inline]
    pub fn tag(&self) -> usize {
        self.0.tag
    }
}

impl Encoder {
    pub(super) fn text_id(&mut self, text: &Arc<str>) -> u64 {
        self.define(Some(text), |encoder, text| {
            encoder.record(Kind::Text, |out| out.text(text));
        })
    }

    #[inline(always)]
    pub(super) fn site_id(&mut self, SiteHandle(handle): &SiteHandle) -> u64 {
        if handle.segment.get() != self.segment {
            self.renew(handle);
        }
        handle.id.get()
    }

    #[cold]
    #[inline(never)]
    fn renew(&mut self, handle: &CachedSite) {
        handle.id.set(self.look_up_site(&handle.site));
        handle.segment.set(self.segment);
    }

    #[inline(never)]
    fn look_up_site(&mut self, site: &Arc<Site>) -> u64 {
        self.define(Some(site), |encoder, site| {
            let file = encoder.text_id(&site.file);
            encoder.record(Kind::Site, |out| {
                out.text(&site.name);
                out.number(site.kind.code());
                out.number(file);
                out.number(site.line);
            });
        })
    }

    pub(super) fn path_id(&mut self, path: Option<&Arc<RegionPath>>) -> u64 {
        let Some(path) = path else { return 0 };
        let parent = self.enclosing_path_id(path.parent.as_ref());
        self.path_id_under(parent, &path.site)
    }

    /// As `path_id`, but caches by address, since consecutive regions usually share a parent.
    fn enclosing_path_id(&mut self, path: Option<&Arc<RegionPath>>) -> u64 {
        // Iterate, since recursion would overflow the stack on a deep path.
        let (mut id, mut undefined) = (0, Vec::new());
        for path in std::iter::successors(path, |path| path.parent.as_ref()) {
            if let Some(&known) = self.defined.paths.get(path) {
                id = known;
                break;
            }
            undefined.push(path);
        }
        for path in undefined.into_iter().rev() {
            id = self.path_id_under(id, &path.site);
            self.defined.paths.insert(path, id);
        }
        id
    }

    fn path_id_under(&mut self, parent: u64, site: &Arc<Site>) -> u64 {
        let site = self.look_up_site(site);
        let paths = &mut self.defined.equal_paths;
        let next = paths.len() as u64 + 1;
        let id = *paths.entry((parent, site)).or_insert(next);
        if id == next {
            self.record(Kind::Path, |out| {
                out.number(parent);
                out.number(site);
            });
        }
        id
    }

    pub(crate) fn thread_id(&mut self, thread: &Arc<Thread>) -> u64 {
        self.define(Some(thread), |encoder, thread| {
            encoder.record(Kind::Thread, |out| {
                out.number(thread.number);
                out.number(thread.tid);
                out.text(&thread.name.get());
            });
        })
    }
}

impl Decoder<'_> {
    pub(super) fn define_text(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let text = self.catalog.texts.intern_text(fields.text()?);
        self.tables.texts.push(text);
        Ok(())
    }

    pub(super) fn define_site(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let (name, kind) = (fields.text()?, self.unknown.decode(fields.number()?));
        let (file, line) = (self.tables.texts.get(fields.number()?)?, fields.narrow()?);
        let site = self
            .catalog
            .site(name, kind.unwrap_or(SiteKind::Plain), file, line);
        self.tables.sites.push(site);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn define_path(&mut self, fields: &mut HotCursor<'_>) -> Decoded {
        let parent = self.tables.paths.get_optional(fields.number()?)?;
        if parent.is_some_and(|parent| parent.depth >= RegionPath::MAX_DEPTH) {
            return Err(Malformed.into());
        }
        let site = self.tables.sites.get(fields.number()?)?;
        let path = self.catalog.path(parent, site);
        self.tables.paths.push(path);
        Ok(())
    }

    pub(super) fn define_thread(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let (number, tid) = (fields.narrow()?, fields.narrow()?);
        let thread = Thread::new(self.process(), number, tid, fields.text()?);
        self.tables.threads.push(self.catalog.thread(thread));
        Ok(())
    }
}
