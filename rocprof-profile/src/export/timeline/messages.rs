//! Draws an arrow from each send to its receive.
//!
//! Viewers point an arrow from the earlier event to the later, and a receive often begins before
//! its send. So the ends are instants: where the send begins, and where the receive ends.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use rocprof_core::model::{MessageKind, Region, Stage, Value};

use super::painter::{Label, Painter};
use super::thread::ThreadTracks;
use super::{Canvas, Detail, Flow, Shape, Word};

/// Call it before `call` itself is drawn.
pub(super) fn draw(call: &Region, thread: &mut ThreadTracks, painter: &mut Painter<impl Canvas>) {
    let Some(own) = call.thread.process.rank else {
        return;
    };
    // Begun now, the call is around an instant at either of its ends.
    thread.begin_frames_at(call.start, painter);
    for message in call.messages.iter().filter(|it| it.sequence != 0) {
        let Some((peer, tag)) = message.peer.zip(message.tag) else {
            continue;
        };
        // Both ends work out the same id. Its top bit sets it apart from a launch's.
        let id = |from: u32, to: u32| {
            let key = (message.communicator, from, to, tag, message.sequence);
            BuildHasherDefault::<DefaultHasher>::new().hash_one(key) >> 2 | 1 << 62
        };
        let (name, time, flow) = match (message.kind, message.stage) {
            (MessageKind::Send, Stage::Whole | Stage::Start) => {
                let message = id(own, peer);
                (Word::Send, call.start, Flow::Sent { message })
            }
            (MessageKind::Receive, Stage::Whole | Stage::Finish) => {
                let message = id(peer, own);
                (Word::Receive, call.end, Flow::Received { message })
            }
            _ => continue,
        };
        let details = [peer.into(), tag.into(), message.bytes].map(Value::Unsigned);
        for (key, value) in [Word::Peer, Word::Tag, Word::Bytes]
            .into_iter()
            .zip(details)
        {
            painter.detail(key, Detail::Value(value));
        }
        let label = Label::new(Word::Message, name.into());
        painter.draw_linked(thread.track, Shape::Instant(time), label, flow);
    }
}
