//! Turns `tracing` spans into regions.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;

use smallvec::SmallVec;
use tracing_core::Subscriber;
use tracing_core::field::{Field, Visit};
use tracing_core::span::{Attributes, Id};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

use crate::marker::{self, Argument, ENABLED, Task, TaskGuard, Value};

thread_local! {
    /// The spans that this thread has entered.
    static ENTERED: RefCell<Vec<(Id, TaskGuard)>> = const { RefCell::new(Vec::new()) };
}

/// A `tracing` layer that makes each span a region, with the fields that it was created with.
///
/// ```
/// use tracing_subscriber::layer::SubscriberExt;
///
/// let subscriber = tracing_subscriber::registry().with(rocprof::TracingLayer::new());
/// ```
///
/// A span can be entered many times and on any thread, so it is recorded as an async region is.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TracingLayer;

impl TracingLayer {
    /// The layer.
    pub fn new() -> Self {
        Self
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for TracingLayer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        if !(ENABLED && marker::is_recording()) {
            return;
        }
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        let task = Task::named(
            Cow::Borrowed(attributes.metadata().name()),
            &fields.arguments(),
        );
        if let Some(span) = context.span(id) {
            span.extensions_mut().replace(task);
        }
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        if let Some(guard) = with_task(id, &context, Task::enter).flatten() {
            // In a thread's last moments the list is gone, and the guard is dropped here.
            let _ = ENTERED.try_with(|guards| guards.borrow_mut().push((id.clone(), guard)));
        }
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        let _ = ENTERED.try_with(|guards| {
            let mut guards = guards.borrow_mut();
            let Some(index) = guards.iter().rposition(|(entered, _)| entered == id) else {
                return;
            };
            // Leaving a span leaves those inside it, so spans that outlast it are entered again.
            let mut left = SmallVec::<[Id; 4]>::new();
            for (id, guard) in guards.drain(index..).rev() {
                with_task(&id, &context, |task| task.leave(Some(guard)));
                left.push(id);
            }
            for id in left.into_iter().rev().skip(1) {
                let guard = with_task(&id, &context, Task::enter).flatten();
                guards.extend(guard.map(|guard| (id, guard)));
            }
        });
    }
}

fn with_task<S: Subscriber + for<'a> LookupSpan<'a>, T>(
    id: &Id,
    context: &Context<'_, S>,
    act: impl FnOnce(&Task) -> T,
) -> Option<T> {
    context.span(id)?.extensions().get().map(act)
}

/// A span's fields.
#[derive(Default)]
struct Fields(SmallVec<[(&'static str, FieldValue); 8]>);

enum FieldValue {
    Plain(Value<'static>),
    /// A visitor may not keep the text that it is shown.
    Copied(String),
}

impl Fields {
    fn arguments(&self) -> SmallVec<[Argument<'_>; 8]> {
        let arguments = self.0.iter().map(|(name, value)| match value {
            FieldValue::Plain(value) => Argument {
                name,
                value: *value,
            },
            FieldValue::Copied(text) => Argument::new(name, text),
        });
        arguments.collect()
    }
}

impl Visit for Fields {
    fn record_bool(&mut self, field: &Field, value: bool) {
        self.0
            .push((field.name(), FieldValue::Plain(Value::Bool(value))));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.0
            .push((field.name(), FieldValue::Plain(Value::Signed(value))));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0
            .push((field.name(), FieldValue::Plain(Value::Unsigned(value))));
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.0
            .push((field.name(), FieldValue::Plain(Value::Float(value))));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0
            .push((field.name(), FieldValue::Copied(value.to_owned())));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.0
            .push((field.name(), FieldValue::Copied(format!("{value:?}"))));
    }
}
