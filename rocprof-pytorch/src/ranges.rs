//! `record_function` ranges, which also name the loader's waits, the optimiser's steps and collectives.

use rocprof::__private::{self as marker, Argument, Name, TaskId, binding};

use crate::libtorch::{Libtorch, Observer, Record, Scope, layout};
use crate::{callers, inputs, state};

pub(crate) enum Range {
    OnThread {
        thread: u64,
        token: u64,
    },
    /// A collective, which may end on any thread at any time. It has no kernels of its own.
    Detached(TaskId),
}

impl Observer for Range {
    const SCOPE: Scope = Scope::Range;
    const NEEDS_INPUTS: bool = true;

    fn start(record: Record<'_>) -> Option<Self> {
        state::follow_profile().then_some(())?;
        callers::follow(record.torch);
        let name = Name::Text(record.name());
        if record.is_async() {
            let bytes = layout().map(|layout| inputs::bytes(layout.inputs(record)));
            let bytes = bytes.as_ref().filter(|&&bytes| bytes > 0);
            let size = bytes.map(|bytes| Argument::new("bytes", bytes));
            return marker::begin_task(name, size.as_slice()).map(Self::Detached);
        }
        Some(Self::OnThread {
            thread: record.torch.thread(),
            token: binding::open(name, &[]),
        })
    }

    fn end(self) {
        match self {
            Self::Detached(task) => marker::end_task(&task, 0),
            Self::OnThread { thread, token } => match Libtorch::get().map(Libtorch::thread) {
                Some(current) if current == thread => binding::close(token),
                // Here the token would close another region.
                _ => binding::count_misuse(),
            },
        }
    }
}
