//! Turns a trace's records, in time order, into events.

use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::Error;
use rocprof_core::model::{
    Allocation, Argument, Call, Event, Mark, MemoryAction, Operation, RegionPath, Site, SiteKind,
    Timestamp, Value,
};

use super::autograd::{Autograd, Forward, is_named_after};
use super::inputs::InputsTable;
use super::records::{Kind, Memory, Operator, Record, Span};
use super::stack::Stack;
use super::trace::Devices;
use super::work::Launches;
use crate::import::assembler::Resolver;
use crate::import::records::{AgentKey, Name};
use crate::pytorch::STEP_NUMBER;

/// A module whose parent has a longer name is not named after it.
const MAX_MODULE_NAME: usize = 1000;

pub(super) struct Replay<'a> {
    resolver: Resolver<'a>,
    inputs: InputsTable,
    autograd: Autograd,
    devices: Devices,
    /// By the thread's number.
    stacks: Vec<Stack>,
    /// The tid and the number of the previous record's thread.
    current: Option<(u32, usize)>,
    modules: HashMap<Name, Arc<Site>>,
    launches: Launches,
    memory_operations: [Arc<Operation>; MemoryAction::ALL.len()],
    /// The names of the allocator's totals.
    totals: [Arc<str>; 2],
}

impl<'a> Replay<'a> {
    pub(super) fn new(
        resolver: Resolver<'a>,
        inputs: InputsTable,
        autograd: Autograd,
        devices: Devices,
    ) -> Self {
        let operations = &mut resolver.catalog.operations;
        let operation =
            |it: MemoryAction| operations.intern(Operation::new(MemoryAction::PYTORCH, it.name()));
        Self {
            memory_operations: MemoryAction::ALL.map(operation),
            totals: MemoryAction::TOTALS.map(Arc::from),
            resolver,
            inputs,
            autograd,
            devices,
            stacks: Vec::new(),
            current: None,
            modules: HashMap::new(),
            launches: Launches::default(),
        }
    }

    pub(super) fn record(&mut self, Record { span, kind }: Record) -> Result<(), Error> {
        if let Kind::Work(work, None) = &kind {
            return self.launches.emit(work, None, &mut self.resolver);
        }
        let thread = self.thread(span.tid);
        self.stacks[thread].advance(span, &mut self.resolver)?;
        let forward = self.link(&kind, thread);
        if self.stacks[thread].path().is_none() && self.autograd.threads.contains(&span.tid) {
            self.visit_caller(thread, span)?;
        }
        let (stack, resolver) = (&mut self.stacks[thread], &mut self.resolver);
        stack.touch(span.end);
        let [start, end] = [span.start, span.end].map(Timestamp::from_nanos);
        match kind {
            Kind::Annotation(name, step) => {
                if stack.path().is_none() && !self.autograd.threads.contains(&span.tid) {
                    self.autograd.caller.get_or_insert(span.tid);
                }
                let number = step.map(|it| Argument::new(STEP_NUMBER, Value::Unsigned(it)));
                let site = resolver.site(name, SiteKind::Plain);
                stack.begin(&site, span, Vec::from_iter(number), resolver)
            }
            Kind::Module(name) => {
                let make = || module_site(name, stack.path(), resolver);
                let site = self.modules.entry(name).or_insert_with(make);
                stack.begin(site, span, Vec::new(), resolver)
            }
            Kind::Backward(node) => self.backward(thread, span, node, forward),
            Kind::Operator(operator) => self.operator(thread, span, operator),
            Kind::Call {
                domain,
                name,
                correlation,
            } => {
                let operation = resolver.operation(Some(domain), name);
                let mut call = Call::new(operation, Arc::clone(&stack.thread), start, end);
                (call.correlation, call.region) = (correlation, stack.attribution());
                resolver.sink.event(Event::Call(&call))
            }
            Kind::Work(work, launcher) => {
                let launch = launcher.map(|launcher| (launcher, &*stack, start));
                self.launches.emit(&work, launch, resolver)
            }
            Kind::Memory(memory) => self.memory(thread, start, memory),
            Kind::Mark(name) => {
                let site = resolver.site(name, SiteKind::Plain);
                let mut mark = Mark::new(site, Arc::clone(&stack.thread), start);
                mark.region = stack.attribution();
                resolver.sink.event(Event::Mark(&mark))
            }
        }
    }

    pub(super) fn finish(mut self) -> Result<(), Error> {
        (self.stacks.iter_mut()).try_for_each(|stack| stack.finish(&mut self.resolver))
    }

    fn thread(&mut self, tid: u32) -> usize {
        if let Some((_, number)) = self.current.filter(|&(current, _)| current == tid) {
            return number;
        }
        let thread = self.resolver.thread(tid);
        let number = thread.number as usize;
        if number == self.stacks.len() {
            self.stacks.push(Stack::new(thread));
        }
        self.current = Some((tid, number));
        number
    }

    /// The forward operator of a node, whose thread is then the one that waits for the node.
    fn link(&mut self, kind: &Kind, thread: usize) -> Option<Forward> {
        let Kind::Backward(node) = kind else {
            return None;
        };
        let (tid, forward) = self.autograd.forward(node.forward_thread, node.sequence?)?;
        if self.stacks[thread].path().is_none() {
            self.autograd.caller = Some(tid);
        }
        let [node, operator] = [node.name, forward.name].map(|name| self.resolver.text(name));
        is_named_after(node, operator).then_some(forward)
    }

    /// Puts autograd's thread in the regions of the thread that called `backward()`.
    fn visit_caller(&mut self, thread: usize, span: Span) -> Result<(), Error> {
        let Some(caller) = self.autograd.caller.filter(|&caller| caller != span.tid) else {
            return Ok(());
        };
        let caller = self.thread(caller);
        self.stacks[caller].advance(span, &mut self.resolver)?;
        let context = self.stacks[caller].context();
        self.stacks[thread].visit(context, span.start, self.resolver.sink)
    }

    fn operator(&mut self, thread: usize, span: Span, operator: Operator) -> Result<(), Error> {
        let stack = &mut self.stacks[thread];
        let site = self.resolver.site(operator.name, SiteKind::Operator);
        let arguments = self.inputs.arguments(&operator.inputs);
        if let Some(sequence) = operator.sequence.filter(|_| operator.forward_thread == 0) {
            let forward = Forward {
                name: operator.name,
                inputs: operator.inputs,
                module: stack.path().and_then(RegionPath::module).cloned(),
            };
            self.autograd.add_forward(span.tid, sequence, forward);
        }
        stack.begin(&site, span, arguments, &mut self.resolver)
    }

    /// A node whose forward operator is not in the trace keeps its own name.
    fn backward(
        &mut self,
        thread: usize,
        span: Span,
        node: Operator,
        forward: Option<Forward>,
    ) -> Result<(), Error> {
        let (stack, resolver) = (&mut self.stacks[thread], &mut self.resolver);
        let (name, inputs, module) = match forward {
            Some(forward) => (forward.name, forward.inputs, forward.module),
            None => (node.name, node.inputs, None),
        };
        if let Some(module) = module {
            stack.begin(&module, span, Vec::new(), resolver)?;
        }
        let site = resolver.site(name, SiteKind::Backward);
        stack.begin(&site, span, self.inputs.arguments(&inputs), resolver)
    }

    fn memory(&mut self, thread: usize, time: Timestamp, memory: Memory) -> Result<(), Error> {
        let stack = &self.stacks[thread];
        let action = match memory.bytes {
            _ if memory.has_failed => MemoryAction::OutOfMemory,
            ..0 => MemoryAction::Free,
            0.. => MemoryAction::Allocate,
        };
        let operation = Arc::clone(&self.memory_operations[action as usize]);
        let mut call = Call::new(operation, Arc::clone(&stack.thread), time, time);
        let totals = self.totals.iter().zip([memory.allocated, memory.reserved]);
        let total = |(name, bytes): (&Arc<str>, Option<u64>)| {
            Some(Argument::new(Arc::clone(name), Value::Unsigned(bytes?)))
        };
        (call.region, call.arguments) = (stack.attribution(), totals.filter_map(total).collect());
        let mut allocation = Allocation::new(call);
        let device = AgentKey::Gpu(self.devices.of_memory(memory.device));
        allocation.agent = Some(self.resolver.agent(device)?);
        (allocation.address, allocation.bytes) = (memory.address, memory.bytes.unsigned_abs());
        self.resolver.sink.event(Event::Allocation(&allocation))
    }
}

/// PyTorch names a module by its class and a number, `Linear_3`. Its path is where it first ran.
fn module_site(name: Name, around: Option<&RegionPath>, resolver: &mut Resolver<'_>) -> Arc<Site> {
    let own = resolver.text(name);
    let is_numbered = |(_, number): (_, &str)| number.parse::<u64>().is_ok();
    let is_class = !own.contains('.') && own.rsplit_once('_').is_some_and(is_numbered);
    let parent = around.and_then(RegionPath::module);
    let path = match parent.filter(|it| is_class && it.name.len() < MAX_MODULE_NAME) {
        Some(parent) => format!("{}.{own}", parent.name),
        None => own.to_string(),
    };
    (resolver.catalog).site(&path, SiteKind::Module, &Arc::default(), 0)
}
