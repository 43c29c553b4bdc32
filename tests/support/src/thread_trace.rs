//! Thread traces and code objects, made by hand.

/// A code object with nothing but `words` of code, at [`TEXT`].
pub fn code_object(words: &[u32]) -> Vec<u8> {
    let mut elf = vec![0; TEXT as usize];
    let mut put = |at: usize, bytes: &[u8]| elf[at..at + bytes.len()].copy_from_slice(bytes);
    put(0, b"\x7fELF\x02\x01\x01");
    // Two sections, whose headers follow the file's. The first is the null one.
    put(40, &[64]);
    put(58, &[64, 0, 2]);
    put(128 + 4, &[1, 0, 0, 0, 6]);
    for (at, value) in [(16, TEXT), (24, TEXT), (32, 4 * words.len() as u64)] {
        put(128 + at, &value.to_le_bytes());
    }
    elf.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    elf
}

/// The virtual address of a [`code_object`]'s code.
pub const TEXT: u64 = 0x100;

/// A gfx9 kernel: a vector move and a branch back to it, a wait, and the end.
pub const LOOP: [u32; 4] = [0x7e00_0280, 0xbf85_fffe, 0xbf8c_0000, 0xbf81_0000];

/// The kinds of instruction, as gfx9 numbers them.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Kind {
    Scalar = 1,
    Vector = 5,
    Jump = 7,
    Taken = 12,
    NotTaken = 13,
    Message = 15,
    Replay = 21,
    Memory = 2,
    Trap = 29,
}

/// Writes the trace of a gfx9 shader engine, whose waves run in the first slot of its traced unit.
#[derive(Clone, Debug)]
pub struct Gfx9(pub Vec<u8>);

impl Default for Gfx9 {
    fn default() -> Self {
        Self(0x000f_8011_u64.to_le_bytes().into())
    }
}

impl Gfx9 {
    /// One wave that goes `rounds` times through [`LOOP`], which is loaded as `id`.
    pub fn looping(id: u64, rounds: usize) -> Self {
        let mut trace = Self::default();
        trace
            .load(id, 0x7000_0000, true)
            .run_loop(0x7000_0000, rounds);
        trace
    }

    /// Adds such a wave, whose code object is at `base`.
    pub fn run_loop(&mut self, base: u64, rounds: usize) -> &mut Self {
        self.start(base + TEXT);
        for round in 1..=rounds {
            let branch = if round < rounds {
                Kind::Taken
            } else {
                Kind::NotTaken
            };
            self.issue(Kind::Vector).issue(branch);
        }
        self.pause(100).immediate().issue(Kind::Message).end()
    }

    fn packet(&mut self, length: usize, bits: u64) -> &mut Self {
        self.0.extend(&bits.to_le_bytes()[..length]);
        self
    }

    fn field(&mut self, field: u64, value: u64) -> &mut Self {
        const REGISTER: u64 = 2 | 1 << 15 | 0xc342 << 16;
        self.packet(8, REGISTER | (field << 8 | 4) << 32)
            .packet(8, REGISTER | value << 32)
    }

    /// Notes that a code object of 1 MiB is at `base`, and whether it has been `from_start`.
    pub fn load(&mut self, id: u64, base: u64, from_start: bool) -> &mut Self {
        self.field(1, 1 << 20).field(2, base).field(3, base >> 32);
        self.field(0, id << 2 | u64::from(from_start) << 1)
    }

    /// Notes that a code object is gone.
    pub fn unload(&mut self, id: u64) -> &mut Self {
        self.field(0, id << 2 | 1)
    }

    /// Starts a wave at `address`.
    pub fn start(&mut self, address: u64) -> &mut Self {
        self.packet(6, 5 | 0xc << 9 | address >> 8 << 16)
            .packet(6, 5 | 0xd << 9 | address >> 40 << 16);
        self.packet(4, 3 | 1 << 18)
    }

    /// Ends the wave.
    pub fn end(&mut self) -> &mut Self {
        self.packet(2, 6 | 1 << 4)
    }

    /// Lets a multiple of four `cycles` pass, up to 1,020.
    pub fn pause(&mut self, cycles: u64) -> &mut Self {
        self.packet(2, (cycles / 4) << 4)
    }

    /// Four cycles on, the wave cannot issue.
    pub fn stall(&mut self) -> &mut Self {
        self.packet(4, 13 | 1 << 4 | 1 << 8)
    }

    /// Four cycles on, the wave issues an instruction.
    pub fn issue(&mut self, kind: Kind) -> &mut Self {
        self.packet(4, 13 | 1 << 4 | 2 << 8)
            .packet(2, 10 | (kind as u64) << 11)
    }

    /// Four cycles on, the wave gets past a wait.
    pub fn immediate(&mut self) -> &mut Self {
        self.packet(4, 13 | 1 << 4 | 3 << 8)
    }

    /// Says where the last jump led.
    pub fn target(&mut self, address: u64) -> &mut Self {
        self.packet(8, 11 | address >> 2 << 16)
    }

    /// Says that packets were lost.
    pub fn lose_packets(&mut self) -> &mut Self {
        self.packet(2, 2 << 13)
    }
}

/// Writes the trace of a gfx10, gfx11 or gfx12 shader engine, with one wave in slot 0.
#[derive(Clone, Debug)]
pub struct Rdna {
    generation: u32,
    nibbles: Vec<u8>,
}

impl Rdna {
    /// Starts the wave at `address`, on `generation` 10, 11 or 12.
    pub fn start(generation: u32, address: u64) -> Self {
        let mut trace = Self {
            generation,
            nibbles: Vec::new(),
        };
        trace.packet(16, 0x11 | u128::from(generation - 8) << 7);
        trace
            .packet(16, 9 | 1 << 15 | 0xc << 16 | u128::from(address) >> 8 << 32)
            .packet(8, 0b0_1100);
        trace
    }

    fn packet(&mut self, nibbles: u32, bits: u128) -> &mut Self {
        self.nibbles
            .extend((0..nibbles).map(|index| (bits >> (4 * index)) as u8 & 15));
        self
    }

    /// A cycle on, the wave issues the operation of this `code`.
    pub fn issue(&mut self, code: u128) -> &mut Self {
        self.packet(
            5,
            if self.generation == 12 {
                2 | 1 << 3 | code << 12
            } else {
                2 | 1 << 4 | code << 13
            },
        )
    }

    /// A cycle on, the wave issues simple vector arithmetic.
    pub fn vector(&mut self) -> &mut Self {
        self.packet(3, 3 | 1 << 3)
    }

    /// A cycle on, the wave gets past a wait.
    pub fn immediate(&mut self) -> &mut Self {
        self.packet(3, 0b1101 | 1 << 4)
    }

    /// Says that the wave is ready to issue, in the cycle of the packet before.
    pub fn ready(&mut self) -> &mut Self {
        self.packet(6, 0b1_0100 | 1 << 8)
    }

    /// Says where the last jump led.
    pub fn target(&mut self, address: u64) -> &mut Self {
        self.packet(
            if self.generation == 12 { 18 } else { 16 },
            0b10_0001 | u128::from(address) >> 2 << 16,
        )
    }

    /// Says that packets were lost.
    pub fn lose_packets(&mut self) -> &mut Self {
        match self.generation {
            10 => self.packet(6, 0b101_0001 | 1 << 16),
            11 => self.packet(12, 1 | 1 << 8),
            _ => self.packet(16, 1 | 1 << 8),
        }
    }

    /// Lets from 4 to 19 `cycles` pass.
    pub fn pause(&mut self, cycles: u128) -> &mut Self {
        self.packet(2, 0b1000 | (cycles - 4) << 4)
    }

    /// Adds `nibbles` of zeros.
    pub fn pad(&mut self, nibbles: usize) -> &mut Self {
        self.nibbles.resize(self.nibbles.len() + nibbles, 0);
        self
    }

    /// Switches the wave out. Its slot is free seven cycles on.
    pub fn save(&mut self) -> &mut Self {
        self.packet(6, 0b101_0001 | 1 << 19)
            .packet(8, 0b0_1100 | 66 << 25)
            .packet(5, 0b1_0101 | 7 << 5)
    }

    /// Switches a wave in, which leaves the trap handler for `address` two cycles on.
    pub fn restore(&mut self, address: u64) -> &mut Self {
        self.packet(8, 0b0_1100 | 68 << 25);
        self.issue(0).issue(117).target(address)
    }

    /// Ends the wave, and gives the bytes.
    pub fn end(&mut self) -> Vec<u8> {
        self.packet(6, 0b1_0101 | 7 << 5);
        let pairs = self.nibbles.chunks_exact(2);
        pairs.map(|pair| pair[0] | pair[1] << 4).collect()
    }
}
