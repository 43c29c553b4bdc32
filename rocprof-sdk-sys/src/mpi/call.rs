//! Makes one call, and reads from its arguments what it did.
//!
//! MPI checks its arguments, so most are read only once the call has succeeded.

use std::ffi::c_int;

use smallvec::SmallVec;

use super::abi::{self, SUCCESS, StatusSpace, Word, item, out};
use super::parameters::{Kind, Parameter as P};
use super::{
    Access, Effect, Envelope, Function, Handle, Mode, Mpi, Object, ObjectKind, Shared, Status,
};
use crate::guard;

/// The requests of one call that need no allocation. A halo exchange in three dimensions has 26.
const FEW_REQUESTS: usize = 32;

/// Which binding of a function was called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Plain,
    /// Its counts have 64 bits.
    Large,
    /// It does nothing, and its arguments are not read.
    Fortran,
}

/// A call that the program has made, and MPI has yet to get.
#[derive(Debug)]
pub struct Call<'a> {
    /// The library.
    pub mpi: &'static Mpi,
    /// What is called.
    pub function: &'static Function,
    original: usize,
    pub(super) form: Form,
    words: &'a mut [Word],
}

impl<'a> Call<'a> {
    /// # Safety
    /// `words` are the arguments of a call of the function at `original`, which `function` describes.
    #[inline]
    pub(super) unsafe fn new(
        mpi: &'static Mpi,
        function: &'static Function,
        (original, form): (usize, Form),
        words: &'a mut [Word],
    ) -> Self {
        Self {
            mpi,
            function,
            original,
            form,
            words,
        }
    }

    /// The error code, if this is `MPI_Abort`.
    #[inline]
    pub fn abort_code(&self) -> Option<c_int> {
        (self.function.kind == Kind::Abort).then(|| self.int(P::code))?
    }

    /// Makes the call, and returns its result.
    #[inline]
    pub fn forward(self) -> c_int {
        self.invoke()
    }

    /// The same, and tells `report` what it did. A panic there goes no further.
    #[inline(always)]
    pub fn run<T>(self, state: &Shared<T>, mut report: impl FnMut(&mut T, Effect)) -> c_int {
        let mut guard = None;
        // Inlined, an effect stays in registers.
        self.run_reporting(
            #[inline(always)]
            |effect| {
                // SAFETY: this is the program's call. Effects come after MPI has returned.
                let guard = guard.get_or_insert_with(|| unsafe { state.enter() });
                report(&mut guard.value, effect);
            },
        )
    }

    #[inline(always)]
    fn run_reporting(mut self, mut report: impl FnMut(Effect)) -> c_int {
        if self.form == Form::Fortran {
            return self.forward();
        } else if self.function.kind == Kind::Complete {
            return self.complete(&mut report);
        }
        let freed = self.word(P::freed).filter(|&pointer| pointer != 0);
        // SAFETY: the parameter points to a handle.
        let freed = freed.map(|pointer| unsafe { self.object_at(pointer) });
        let mut space = StatusSpace::default();
        self.replace_ignored(P::status, out(&mut space));
        let code = self.invoke();
        let has_received = || {
            let kind = self.function.kind;
            matches!(
                kind,
                Kind::Receive | Kind::SendReceive | Kind::ReceiveProbed
            ) && self.mpi.is_truncation(code)
        };
        if code == SUCCESS || has_received() {
            // SAFETY: MPI has accepted the arguments, and `space` is still there.
            guard::run(|| _ = unsafe { self.report(freed, &mut report) });
        }
        code
    }

    /// # Safety
    /// The call has succeeded. `freed` is what that parameter pointed to before it.
    #[inline(always)]
    unsafe fn report(&self, freed: Option<Object>, report: &mut impl FnMut(Effect)) -> Option<()> {
        // SAFETY: the caller's promise covers all that is read through an argument.
        unsafe {
            match self.function.kind {
                Kind::Plain | Kind::Init | Kind::Abort | Kind::Peek | Kind::Complete => {}
                Kind::Send => report(self.send(self.mode())?),
                Kind::Receive => report(self.receive(self.mode())?),
                Kind::SendReceive => {
                    // One request serves both, and MPICH leaves its status empty.
                    let mode = match self.mode() {
                        Mode::Started(_) => Mode::Started(None),
                        mode => mode,
                    };
                    self.send(mode)
                        .into_iter()
                        .chain(self.receive(Mode::Blocking))
                        .for_each(report);
                }
                Kind::Probe if self.is_done() => {
                    let (envelope, bytes) = self.received()?;
                    report(Effect::Probe(
                        envelope,
                        bytes,
                        self.handle_behind(P::message),
                    ));
                }
                Kind::TestWindow if self.is_done() => report(Effect::Ready),
                Kind::Probe | Kind::TestWindow => {}
                Kind::ReceiveProbed => report(Effect::ReceiveProbed(freed?.handle, self.mode())),
                Kind::Start => self.requests().map(Effect::Start).for_each(report),
                Kind::FreeRequest => report(Effect::Free(freed?.handle)),
                Kind::Collective(size) => report(self.collective(self.own_bytes(size))?),
                Kind::Access(access) => report(self.access(access)?),
                Kind::CollectiveAccess(access) => {
                    report(self.access(access)?);
                    report(self.collective(0)?);
                }
                Kind::Split | Kind::Join | Kind::Copy(_) => {
                    self.collective(0).map(&mut *report);
                    let new = self.object_at(self.word(P::new)?);
                    (new.handle != self.mpi.null_communicator).then_some(())?;
                    report(Effect::Create {
                        new,
                        parent: self.object(),
                        is_copy: matches!(self.function.kind, Kind::Copy(_)),
                    });
                }
                Kind::Destroy(kind) => report(Effect::Destroy {
                    object: freed?,
                    is_collective: kind != ObjectKind::Communicator,
                }),
            }
        }
        Some(())
    }

    /// Makes a call that waits for requests, or tests them.
    #[inline(always)]
    fn complete(&mut self, report: &mut impl FnMut(Effect)) -> c_int {
        // These are filled in place, as they are too large to move.
        let mut before = SmallVec::<[Handle; FEW_REQUESTS]>::new();
        let mut space = SmallVec::<[StatusSpace; FEW_REQUESTS]>::new();
        // SAFETY: the array has that many requests. The call overwrites those that it frees.
        unsafe { self.requests() }.for_each(|request| before.push(request));
        let (parameter, len) = match self.word(P::statuses) {
            Some(_) => (P::statuses, before.len()),
            None => (P::status, 1),
        };
        (0..len).for_each(|_| space.push(StatusSpace::default()));
        self.replace_ignored(parameter, out(&mut space[..]));
        let code = self.invoke();
        let (family, statuses) = (self.mpi.family, self.word(parameter).unwrap_or_default());
        let array = self.word(P::requests).unwrap_or_default();
        let mut finish = |index: usize, status: Option<usize>| {
            let &request = before.get(index)?;
            // SAFETY: the index is a request's, and the call has filled in that status.
            let (after, status) = unsafe {
                let status = status.map(|it| family.status_at(statuses, it));
                (family.handle_at(array, index), status)
            };
            let was_freed = after != request;
            (was_freed || status.is_some()).then(|| {
                report(Effect::Finish {
                    request,
                    status,
                    was_freed,
                })
            })
        };
        // SAFETY: a call that succeeds has written each of its results.
        guard::run(|| unsafe {
            let position = |pointer, index| usize::try_from(item::<c_int>(pointer, index)).ok();
            if code != SUCCESS {
                // The statuses may be unset, but a request that was freed has ended.
                (0..before.len()).for_each(|index| _ = finish(index, None));
            } else if let Some((len, indices)) = self.word(P::done_len).zip(self.word(P::indices)) {
                for status in 0..position(len, 0).unwrap_or(0) {
                    position(indices, status).map(|index| finish(index, Some(status)));
                }
            } else if let Some(index) = self.word(P::index).filter(|_| self.is_done()) {
                position(index, 0).map(|index| finish(index, Some(0)));
            } else if self.is_done() {
                (0..before.len()).for_each(|index| _ = finish(index, Some(index)));
            }
        });
        code
    }

    #[inline(always)]
    fn invoke(&self) -> c_int {
        // SAFETY: the arguments are the program's, but for room for statuses that it ignores.
        unsafe { abi::invoke(self.original, self.words) }
    }

    #[inline(always)]
    fn replace_ignored(&mut self, parameter: P, space: Word) {
        let word = self.words.get_mut(self.function.positions.get(parameter));
        if let Some(word) = word.filter(|word| **word == self.mpi.family.status_ignore()) {
            *word = space;
        }
    }

    /// `None` if the function has no such parameter.
    #[inline]
    pub(super) fn word(&self, parameter: P) -> Option<Word> {
        self.words
            .get(self.function.positions.get(parameter))
            .copied()
    }

    #[inline]
    pub(super) fn int(&self, parameter: P) -> Option<c_int> {
        self.word(parameter).map(|word| word as c_int)
    }

    /// A rank or a tag, unless it is one of the negative ones that stand for none or for any.
    #[inline]
    fn natural(&self, parameter: P) -> Option<u32> {
        self.int(parameter)?.try_into().ok()
    }

    /// The communicator, window or file that the call is on.
    #[inline(always)]
    pub(super) fn object(&self) -> Option<Object> {
        let handle = |parameter| self.word(parameter).map(|it| self.mpi.family.handle(it));
        let (kind, handle) = (handle(P::comm).map(|it| (ObjectKind::Communicator, it)))
            .or_else(|| handle(P::win).map(|it| (ObjectKind::Window, it)))
            // A file is a pointer in MPICH too.
            .or_else(|| self.word(P::file).map(|it| (ObjectKind::File, Handle(it))))?;
        Some(Object { kind, handle })
    }

    /// # Safety
    /// `pointer` points to the handle of what the function makes or frees.
    unsafe fn object_at(&self, pointer: Word) -> Object {
        let kind = match self.function.kind {
            Kind::Copy(kind) | Kind::Destroy(kind) => kind,
            _ => ObjectKind::Communicator,
        };
        // SAFETY: the caller's promise.
        let handle = unsafe {
            match kind {
                ObjectKind::File => item(pointer, 0),
                _ => self.mpi.family.handle_at(pointer, 0),
            }
        };
        Object { kind, handle }
    }

    /// # Safety
    /// The array has as many requests as the call says.
    #[inline]
    unsafe fn requests(&self) -> impl Iterator<Item = Handle> + use<> {
        let (family, array) = (self.mpi.family, self.word(P::requests).unwrap_or_default());
        let len = self.int(P::len).unwrap_or(1).try_into().unwrap_or(0);
        // SAFETY: the caller's promise.
        (0..if array == 0 { 0 } else { len }).map(move |it| unsafe { family.handle_at(array, it) })
    }
}

/// Each of these may be called only once the call has succeeded.
impl Call<'_> {
    #[inline]
    unsafe fn handle_behind(&self, parameter: P) -> Option<Handle> {
        // SAFETY: the call has put a handle there.
        (self.word(parameter)).map(|pointer| unsafe { self.mpi.family.handle_at(pointer, 0) })
    }

    /// False if it is a poll that found nothing.
    #[inline]
    unsafe fn is_done(&self) -> bool {
        // SAFETY: the call has set the flag.
        (self.word(P::flag)).is_none_or(|flag| unsafe { item::<c_int>(flag, 0) } != 0)
    }

    #[inline]
    unsafe fn status(&self) -> Option<Status> {
        // SAFETY: the call has filled it in.
        (self.word(P::status)).map(|status| unsafe { self.mpi.family.status_at(status, 0) })
    }

    #[inline(always)]
    unsafe fn mode(&self) -> Mode {
        // SAFETY: the call has succeeded.
        match unsafe {
            [
                self.handle_behind(P::request),
                self.handle_behind(P::persistent),
            ]
        } {
            [Some(request), _] => {
                Mode::Started(Some(request).filter(|&it| !self.mpi.is_complete_already(it)))
            }
            [_, Some(request)] => Mode::Persistent(request),
            _ => Mode::Blocking,
        }
    }

    #[inline(always)]
    fn envelope(&self, rank: P, tag: P) -> Option<Envelope> {
        (self.int(rank)? != self.mpi.family.proc_null()).then_some(Envelope {
            communicator: self.object()?,
            rank: self.natural(rank),
            tag: self.natural(tag),
        })
    }

    #[inline(always)]
    unsafe fn send(&self, mode: Mode) -> Option<Effect> {
        let envelope = self.envelope(P::peer, P::tag)?;
        // SAFETY: the call has succeeded.
        Some(Effect::Send(
            envelope,
            unsafe { self.bytes(P::count, P::datatype) },
            mode,
        ))
    }

    /// A receive that gives no status is taken to fill its buffer.
    #[inline(always)]
    unsafe fn receive(&self, mode: Mode) -> Option<Effect> {
        // SAFETY: the call has succeeded.
        let (envelope, bytes) = unsafe {
            match (self.word(P::status), self.word(P::receive_count)) {
                (Some(_), _) => self.received()?,
                (None, Some(_)) => (
                    self.envelope(P::source, P::receive_tag)?,
                    self.bytes(P::receive_count, P::receive_type),
                ),
                (None, None) => (
                    self.envelope(P::source, P::receive_tag)?,
                    self.bytes(P::count, P::datatype),
                ),
            }
        };
        Some(Effect::Receive(envelope, bytes, mode))
    }

    /// What the status says.
    #[inline(always)]
    unsafe fn received(&self) -> Option<(Envelope, u64)> {
        // SAFETY: the call has succeeded.
        let status = unsafe { self.status() }?;
        let envelope = Envelope {
            rank: Some(status.source?),
            tag: status.tag,
            ..self.envelope(P::source, P::receive_tag)?
        };
        Some((envelope, status.bytes))
    }

    #[inline(always)]
    unsafe fn collective(&self, bytes: u64) -> Option<Effect> {
        Some(Effect::Collective {
            over: self.object()?,
            root: self.natural(P::root),
            bytes,
            // SAFETY: the call has succeeded.
            mode: unsafe { self.mode() },
        })
    }

    unsafe fn access(&self, access: Access) -> Option<Effect> {
        (self.int(P::peer) != Some(self.mpi.family.proc_null())).then_some(())?;
        // SAFETY: the call has succeeded.
        let (status, asked) = unsafe { (self.status(), self.bytes(P::count, P::datatype)) };
        Some(Effect::Access {
            access,
            object: self.object()?,
            target: self.natural(P::peer),
            // A read stops at the end of the file.
            bytes: status.map_or(asked, |it| it.bytes.min(asked)),
            is_whole: status.is_some(),
        })
    }
}
