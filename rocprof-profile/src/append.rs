//! Fast text output for the exporters.

/// Appends text to a buffer, without the cost of `fmt`.
pub(crate) trait Append {
    fn raw(&mut self, text: &str) -> &mut Self;
    fn integer(&mut self, value: impl itoa::Integer) -> &mut Self;
    /// A JSON string, with its quotes.
    #[cfg(feature = "json")]
    fn json_text(&mut self, text: &str) -> &mut Self;
    /// Nanoseconds as microseconds, with three decimals.
    #[cfg(feature = "json")]
    fn micros(&mut self, nanos: u64) -> &mut Self;
}

impl Append for Vec<u8> {
    #[inline]
    fn raw(&mut self, text: &str) -> &mut Self {
        self.extend_from_slice(text.as_bytes());
        self
    }

    #[inline]
    fn integer(&mut self, value: impl itoa::Integer) -> &mut Self {
        // Half of a kernel's numbers have one digit, which is not worth a call to `memcpy`.
        match itoa::Buffer::new().format(value).as_bytes() {
            &[digit] => self.push(digit),
            digits => self.extend_from_slice(digits),
        }
        self
    }

    #[cfg(feature = "json")]
    fn json_text(&mut self, text: &str) -> &mut Self {
        // Serialising a string into a vector cannot fail.
        let _ = serde_json::to_writer(&mut *self, text);
        self
    }

    #[cfg(feature = "json")]
    fn micros(&mut self, nanos: u64) -> &mut Self {
        self.integer(nanos / 1000).raw(".");
        self.extend([100, 10, 1].map(|unit| b'0' + (nanos / unit % 10) as u8));
        self
    }
}
