//! A Bloom filter of a file's identifiers, which says where a name cannot be without parsing anything.

pub(super) struct Filter(Box<[u64]>);

/// The hash of one identifier.
#[derive(Clone, Copy)]
pub(super) struct Probe(u64);

pub(super) fn in_identifier(byte: u8) -> bool {
    ((byte | 0x20).wrapping_sub(b'a') < 26) | (byte.wrapping_sub(b'0') < 10) | (byte == b'_')
}

impl Probe {
    /// Probes for the longest identifier in `phrase`.
    pub(super) fn of(phrase: &str) -> Self {
        let longest = phrase.as_bytes().split(|&byte| !in_identifier(byte)).max_by_key(|word| word.len());
        Self::of_word(longest.unwrap_or_default())
    }

    fn of_word(word: &[u8]) -> Self {
        let (Some(&first), Some(&last)) = (word.first(), word.last()) else { return Self(0) };
        let sample = [first, word[word.len() / 4], word[word.len() / 2], word[word.len() * 3 / 4], last];
        let packed = sample.iter().fold(word.len() as u64, |packed, &byte| packed << 8 | u64::from(byte));
        Self(packed.wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }

    /// Both bits lie in one word, so that a test reads memory once.
    fn position(self, words: usize) -> (usize, u64) {
        ((self.0 >> 36) as usize & (words - 1), 1 << (self.0 >> 58) | 1 << (self.0 >> 30 & 63))
    }
}

/// One bit for each byte that belongs to an identifier. Free of branches, so that it compiles to vector code.
fn identifier_bits(block: &[u8]) -> u64 {
    let mut flags = [0_u8; 64];
    flags.iter_mut().zip(block).for_each(|(flag, &byte)| *flag = u8::from(in_identifier(byte)));
    let gather = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |bits, eight| bits << 8 | gather(eight))
}

impl Filter {
    pub(super) fn of(text: &str) -> Self {
        let bytes = text.as_bytes();
        let mut words = vec![0_u64; (bytes.len() / 128).max(8).next_power_of_two()].into_boxed_slice();
        let mut add = |word: &[u8]| {
            let (index, bits) = Probe::of_word(word).position(words.len());
            words[index] |= bits;
        };
        let mut start = None;
        for (block, base) in bytes.chunks(64).zip((0..).step_by(64)) {
            let inside = identifier_bits(block);
            let mut edges = inside ^ (inside << 1 | u64::from(start.is_some()));
            while edges != 0 {
                let at = base + edges.trailing_zeros() as usize;
                edges &= edges - 1;
                match start.take() {
                    Some(from) => add(&bytes[from..at]),
                    None => start = Some(at),
                }
            }
        }
        start.into_iter().for_each(|from| add(&bytes[from..]));
        Self(words)
    }

    pub(super) fn may_hold(&self, probe: Probe) -> bool {
        let (index, bits) = probe.position(self.0.len());
        probe.0 == 0 || self.0[index] & bits == bits
    }
}
