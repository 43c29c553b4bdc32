/// The kinds of instruction that the hardware distinguishes, numbered as in AMD's tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Category {
    /// None of the others.
    Unknown = 0,
    /// Scalar memory.
    ScalarMemory = 1,
    /// Scalar arithmetic, calls and returns.
    Scalar = 2,
    /// Vector memory.
    VectorMemory = 3,
    /// Memory through a flat address.
    Flat = 4,
    /// The local data share.
    Lds = 5,
    /// Vector and matrix arithmetic.
    Vector = 6,
    /// A branch that was taken.
    BranchTaken = 7,
    /// A branch that was not.
    BranchNotTaken = 8,
    /// What the sequencer does itself, such as a wait.
    Immediate = 9,
    /// Time in a trap handler, or switched out.
    Trap = 10,
    /// A message, such as arrival at a barrier.
    Message = 11,
    /// Ray tracing.
    RayTracing = 12,
}
