//! Describes an MPI call's messages as ordinary arguments.

use std::sync::Arc;

use rocprof_core::model::{Argument, Message, MessageKind, Region, Stage, Value};

/// The arguments' names, which every call shares.
#[derive(Debug)]
pub(super) struct MessageArguments([Arc<str>; 5]);

impl Default for MessageArguments {
    fn default() -> Self {
        Self(["bytes", "peer", "tag", "communicator", "messages"].map(Arc::from))
    }
}

impl MessageArguments {
    /// A call with several messages has their total size, and what else they have in common.
    pub(super) fn add_to(&self, call: &Region) -> Region {
        // A collective call on a file has one message for the data and one for the meeting.
        let is_on_file = |it: &&Message| matches!(it.kind, MessageKind::Read | MessageKind::Write);
        let on_file = call.messages.iter().find(is_on_file);
        let messages = on_file.map_or(&call.messages[..], std::slice::from_ref);
        let common = |field: fn(&Message) -> Option<u32>| {
            let first = field(messages.first()?)?;
            let is_common = messages.iter().all(|it| field(it) == Some(first));
            is_common.then_some(first.into())
        };
        // The end of a send would add to the bytes that the same call receives.
        let size = |it: &Message| match it.stage {
            Stage::Finish => it.counted_bytes(),
            _ => it.bytes,
        };
        let values = [
            Some(messages.iter().map(size).fold(0, u64::saturating_add)),
            common(|it| it.peer),
            common(|it| it.tag),
            common(|it| Some(it.communicator)),
            (messages.len() > 1).then_some(messages.len() as u64),
        ];
        let arguments = (self.0.iter().zip(values))
            .filter_map(|(name, value)| Some(Argument::new(name.clone(), Value::Unsigned(value?))));
        let mut call = call.clone();
        call.arguments.extend(arguments);
        call
    }
}
