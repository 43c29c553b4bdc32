//! Maps domains to the SDK's tracing kinds. Kinds are found by name, as their numbers change.

use rocprof_core::model::Operation;
use rocprof_sdk_sys::rocprofiler::{Kind, Sdk};

use super::refusal;
use crate::Error;
use crate::options::Domain;

pub(super) const DISPATCHES: &str = "KERNEL_DISPATCH";
pub(super) const COPIES: &str = "MEMORY_COPY";
pub(super) const ALLOCATIONS: &str = "MEMORY_ALLOCATION";
pub(super) const SCRATCH: &str = "SCRATCH_MEMORY";
pub(super) const RUNTIME_STARTS: &str = "RUNTIME_INITIALIZATION";
const HSA_APIS: [&str; 4] = [
    "HSA_CORE_API",
    "HSA_AMD_EXT_API",
    "HSA_IMAGE_EXT_API",
    "HSA_FINALIZE_EXT_API",
];

/// Every kind that the installed SDK has.
#[derive(Debug)]
pub(super) struct Kinds {
    kinds: Vec<Kind>,
    version: String,
}

/// A kind's operations get the ids from `first_operation` on.
#[derive(Clone, Copy, Debug)]
pub(super) struct NumberedKind<'a> {
    pub(super) kind: &'a Kind,
    pub(super) first_operation: u32,
}

const OPERATION_BITS: u32 = 16;

impl NumberedKind<'_> {
    /// The id of the operation called `name`.
    pub(super) fn operation(self, name: &str) -> Option<u32> {
        let (number, _) = self.kind.operations().find(|&(_, found)| found == name)?;
        Some(self.first_operation + number.cast_unsigned())
    }
}

impl Kinds {
    pub(super) fn of(sdk: &Sdk) -> Self {
        Self {
            kinds: [sdk.kinds(), sdk.driver_kinds()].concat(),
            version: sdk.version().to_string(),
        }
    }

    pub(super) fn kind(&self, name: &str) -> Option<NumberedKind<'_>> {
        let (index, kind) = (0..)
            .zip(&self.kinds)
            .find(|(_, kind)| kind.name() == name)?;
        let first_operation = index << OPERATION_BITS;
        Some(NumberedKind {
            kind,
            first_operation,
        })
    }

    pub(super) fn required(
        &self,
        name: &str,
        purpose: impl std::fmt::Display,
    ) -> Result<NumberedKind<'_>, Error> {
        self.kind(name).ok_or_else(|| {
            refusal(format!(
                "rocprofiler-sdk {} cannot trace {purpose}, as it has no {name}: leave that out, \
                 or use another ROCm",
                self.version
            ))
        })
    }

    pub(super) fn operation(&self, id: u32) -> Option<Operation> {
        let kind = self.kinds.get((id >> OPERATION_BITS) as usize)?;
        let wanted = (id % (1 << OPERATION_BITS)).cast_signed();
        let (_, name) = kind.operations().find(|&(number, _)| number == wanted)?;
        Some(Operation::new(kind.name(), name))
    }

    /// The APIs that can be asked for by name. ROCTx's are left to [`Domain::Markers`].
    pub(super) fn apis(&self) -> Vec<&str> {
        let names = self.kinds.iter().map(Kind::name);
        names
            .filter(|name| name.ends_with("_API") && !name.starts_with("MARKER_"))
            .collect()
    }

    /// The kinds that `domains` and the kernels need, each once.
    pub(super) fn resolve(&self, domains: &[Domain]) -> Result<Vec<NumberedKind<'_>>, Error> {
        let mut kinds = vec![self.required(DISPATCHES, "kernels")?];
        for domain in domains {
            let names = match domain {
                Domain::Markers | Domain::Tensors => &[][..],
                Domain::Mpi | Domain::Kokkos | Domain::OpenMp => &[],
                Domain::Copies => &[COPIES],
                Domain::Allocations => &[ALLOCATIONS],
                Domain::Scratch => &[SCRATCH],
                Domain::RuntimeApi => &["HIP_RUNTIME_API"],
                Domain::CompilerApi => &["HIP_COMPILER_API"],
                Domain::DriverApi => &HSA_APIS,
                Domain::Collectives => &["RCCL_API"],
                Domain::DriverEvents => &self.driver_kinds(),
                Domain::Named(name) => &[self.api(name)?],
            };
            for name in names {
                kinds.push(self.required(name, domain)?);
            }
        }
        if domains.iter().any(is_api) {
            kinds.extend(self.kind(RUNTIME_STARTS));
        }
        kinds.sort_unstable_by_key(|numbered| numbered.first_operation);
        kinds.dedup_by_key(|numbered| numbered.first_operation);
        Ok(kinds)
    }

    /// If the SDK has none, this returns one name for the error message to report as missing.
    fn driver_kinds(&self) -> Vec<&str> {
        let names = self.kinds.iter().map(Kind::name);
        let names: Vec<_> = names.filter(|name| Kind::is_driver_kind(name)).collect();
        if names.is_empty() {
            return vec!["KFD_PAGE_MIGRATE"];
        }
        names
    }

    fn api(&self, name: &str) -> Result<&str, Error> {
        let apis = self.apis();
        let found = apis.iter().find(|api| api.eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| {
            let (version, apis) = (&self.version, apis.join(", "));
            refusal(format!(
                "rocprofiler-sdk {version} has no API named {name}: it has {apis}"
            ))
        })
    }
}

pub(super) fn is_api(domain: &Domain) -> bool {
    use Domain::{Collectives, CompilerApi, DriverApi, Named, RuntimeApi};
    matches!(
        domain,
        RuntimeApi | CompilerApi | DriverApi | Collectives | Named(_)
    )
}
