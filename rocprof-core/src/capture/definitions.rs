//! Encodes kernels, agents, operations and launches outside a capture.

use std::sync::Arc;

use super::block::HEADER_LEN;
use super::decoder::Decoder;
use super::encoder::Encoder;
use crate::Catalog;
use crate::model::{Agent, Event, Kernel, Launch, Operation};

/// Decoding also returns everything that these refer to, each before its first use.
#[derive(Debug, Default)]
#[allow(missing_docs)]
pub struct Definitions {
    pub kernels: Vec<Arc<Kernel>>,
    pub agents: Vec<Arc<Agent>>,
    pub operations: Vec<Arc<Operation>>,
    pub launches: Vec<Arc<Launch>>,
}

impl Definitions {
    /// The records that define them.
    pub fn encode(&self) -> Vec<u8> {
        let mut encoder = Encoder::new();
        encoder.segment = 1;
        for kernel in &self.kernels {
            encoder.kernel_id(Some(kernel));
        }
        for agent in &self.agents {
            encoder.agent_id(Some(agent));
        }
        for operation in &self.operations {
            encoder.operation_id(operation);
        }
        for launch in &self.launches {
            encoder.define_launch(Some(launch), false);
        }
        encoder.out.split_off(HEADER_LEN)
    }

    /// `None` if the records are malformed.
    pub fn decode(records: &[u8]) -> Option<Self> {
        let (mut catalog, mut launches) = (Catalog::default(), Vec::new());
        let mut sink = |event: Event<'_>| {
            if let Event::Launch(launch) = event {
                launches.push(Arc::clone(launch));
            }
        };
        let mut decoder = Decoder::new(&mut catalog, &mut sink);
        decoder.decode(records).ok()?;
        let tables = decoder.tables;
        Some(Self {
            kernels: tables.kernels.into_vec(),
            agents: tables.agents.into_vec(),
            operations: tables.operations.into_vec(),
            launches,
        })
    }
}
