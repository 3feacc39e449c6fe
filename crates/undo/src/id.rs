//! The name of some contents. It is the one that git gives them, so git can stand in for a copy.

use std::fmt;
use std::io::{self, Read, Write};

use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

const CHUNK_BYTES: u64 = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Id([u8; 20]);

impl Id {
    pub(crate) fn parse(hex: &[u8]) -> Option<Self> {
        let (mut id, (pairs, [])) = ([0; 20], hex.as_chunks::<2>()) else { return None };
        let digit = |digit: u8| char::from(digit).to_digit(16);
        for (byte, &[high, low]) in id.iter_mut().zip(pairs) {
            *byte = (digit(high)? << 4 | digit(low)?) as u8;
        }
        (pairs.len() == id.len()).then_some(Self(id))
    }

    /// A name for something that is not a file's contents.
    pub(crate) fn of_key(key: impl AsRef<[u8]>) -> Self {
        Self(Sha1::digest(key).into())
    }

    /// Copies exactly `size` bytes, and names them.
    pub(crate) fn of_copy(from: &mut dyn Read, size: u64, to: &mut dyn Write) -> io::Result<Self> {
        let mut hasher = Sha1::new_with_prefix(format!("blob {size}\0"));
        let (mut buffer, mut left) = (vec![0; size.min(CHUNK_BYTES) as usize], size);
        while left > 0 {
            let chunk = &mut buffer[..left.min(CHUNK_BYTES) as usize];
            from.read_exact(chunk)?;
            hasher.update(&*chunk);
            to.write_all(chunk)?;
            left -= chunk.len() as u64;
        }
        Ok(Self(hasher.finalize().into()))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(out, "{byte:02x}"))
    }
}
