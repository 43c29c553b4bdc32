//! The kinds of record. Each module has the writers of a few kinds, beside their readers.
//!
//! A new kind is a method of [`Writer`](super::Writer) and one of [`Decoder`], and a row in the
//! table below. The tests then ask for it in `docs/capture-format.md` and in a kept capture.
//!
//! A record starts with a number whose low bits distinguish the two most frequent kinds:
//!
//! | Low bits | Record | The other bits | Then |
//! |---|---|---|---|
//! | `0` | end of the innermost frame | time step | |
//! | `01` | begin of a region | site | time step |
//! | `11` | any other | [`Kind`] | length, fields |

mod arguments;
mod calls;
mod counters;
mod coverage;
mod devices;
mod frames;
mod instructions;
mod launches;
mod messages;
mod names;
mod state;
mod tasks;
mod work;

pub use self::frames::ThreadWriter;
pub(super) use self::frames::{Threads, Track};
pub(super) use self::launches::Launches;
pub use self::names::SiteHandle;
pub(super) use self::state::SegmentHeader;
pub(super) use self::tasks::{OpenTask, Tasks};
pub(super) use self::work::Shape;
use super::decoder::{Decoded, Decoder};
use super::wire::{Coded, Cursor, codes};

pub(super) const BEGIN_TAG: u64 = 0b01;
pub(super) const GENERAL_TAG: u64 = 0b11;

macro_rules! records {
    ($($code:literal $kind:ident => $read:ident,)*) => {
        codes!(pub(super) enum Kind { $($kind = $code),* });

        impl Decoder<'_> {
            /// Decodes a record that has a kind. What a later release added is counted and skipped.
            #[inline(always)]
            pub(super) fn record(&mut self, kind: u64, bytes: &[u8]) -> Decoded {
                let is_read_whole = match Kind::from_code(kind) {
                    $(Some(Kind::$kind) => {
                        Cursor::read_whole(bytes, #[inline(always)] |fields| self.$read(fields))?
                    })*
                    None => {
                        self.unknown.records += 1;
                        true
                    }
                };
                if !is_read_whole {
                    self.unknown.longer_records += 1;
                }
                Ok(())
            }
        }
    };
}

// Each kind's number, its name, and the method of `Decoder` that reads it. A number below 32 takes
// one byte, so those are kept for events.
records! {
    0 Switch => switch,
    1 Serial => serial,
    2 Arguments => next_arguments,
    3 Enter => enter,
    4 Barrier => barrier,
    5 Remove => remove,
    6 Mark => mark,
    7 Plot => plot,
    8 TaskBegin => begin_task,
    9 TaskEnd => end_task,
    10 Launch => launch,
    11 Withdraw => withdraw,
    12 Dispatch => dispatch,
    13 Transfer => transfer,
    14 Call => call,
    15 Allocation => allocation,
    16 CodeObjectChange => code_object_change,
    17 DeviceCounters => device_counters,
    18 Sample => sample,
    19 Piece => piece,
    20 Pause => pause,
    21 Tracing => tracing,
    22 Message => message,

    32 Text => define_text,
    33 Site => define_site,
    34 Path => define_path,
    35 Shape => define_shape,
    36 Thread => define_thread,
    37 Stream => define_stream,
    38 Kernel => define_kernel,
    39 Agent => define_agent,
    40 CodeObject => define_code_object,
    41 Operation => define_operation,
    42 Counter => define_counter,

    64 Segment => misplaced_segment,
    65 Stack => restate_stack,
    66 Restated => end_restating,
    67 Losses => losses,
    68 Notice => notice,
    69 Alive => alive,
    70 Filtered => filtered,
    71 Overhead => overhead,
}
