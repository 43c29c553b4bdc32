use crate::Error;
use crate::model::Event;

/// Receives the events of one or more profiles.
pub trait Sink {
    /// Takes the next event. An error stops the reading, and is passed on.
    fn event(&mut self, event: Event<'_>) -> Result<(), Error>;
}

impl<F: FnMut(Event<'_>)> Sink for F {
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        self(event);
        Ok(())
    }
}
