use hashbrown::HashSet;

/// Assigns ids that are unique in a file, keeping the original id where possible.
#[derive(Debug)]
pub(super) struct Ids {
    taken: HashSet<u64>,
    spare: u64,
}

impl Ids {
    pub(super) fn with_spares_from(spare: u64) -> Self {
        let taken = HashSet::new();
        Self { taken, spare }
    }

    pub(super) fn claim(&mut self, wanted: Option<u64>) -> u64 {
        wanted
            .filter(|&id| self.taken.insert(id))
            .unwrap_or_else(|| {
                while !self.taken.insert(self.spare) {
                    self.spare += 1;
                }
                self.spare
            })
    }
}
