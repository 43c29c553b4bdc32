use crate::Error;
use crate::model::Event;

/// Receives the events of one or more profiles.
pub trait Sink {
    /// Handles the next event. An error stops the reading, and is returned to the caller.
    fn event(&mut self, event: Event<'_>) -> Result<(), Error>;
}

impl<F: FnMut(Event<'_>)> Sink for F {
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        self(event);
        Ok(())
    }
}
