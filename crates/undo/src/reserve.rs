//! A little of the disk, held back so that on a full one sayso can still ask, and record a yes to freeing space.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use gate::Home;

/// It is given up a part at a time, since whatever filled the disk may well fill it again.
const PART_BYTES: u64 = 1 << 20;
const RESERVE_BYTES: u64 = 4 * PART_BYTES;

fn file(home: &Home) -> PathBuf {
    home.state.join("reserve")
}

fn held_bytes(home: &Home) -> u64 {
    file(home).metadata().map_or(0, |file| file.len())
}

fn free_bytes(home: &Home) -> Option<u64> {
    rustix::fs::statvfs(&home.state).ok().map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// Call it before writing anything that must not fail.
pub fn free_reserve_if_full(home: &Home) {
    if free_bytes(home).is_some_and(|free| free < PART_BYTES / 2) {
        let left = held_bytes(home).saturating_sub(PART_BYTES);
        let _ = File::options().write(true).open(file(home)).and_then(|file| file.set_len(left));
    }
}

/// Fills the reserve when there is room for it, and draws on it when there is none.
pub(crate) fn maintain(home: &Home) {
    free_reserve_if_full(home);
    let lacking = RESERVE_BYTES.saturating_sub(held_bytes(home));
    let has_folder = || fs::DirBuilder::new().recursive(true).mode(0o700).create(&home.state).is_ok();
    if lacking > 0 && has_folder() && free_bytes(home).is_some_and(|free| free > 2 * RESERVE_BYTES) {
        let opened = File::options().write(true).create(true).truncate(false).open(file(home));
        let _ = opened.and_then(|mut file| file.write_all(&vec![0; RESERVE_BYTES as usize]));
    }
}
