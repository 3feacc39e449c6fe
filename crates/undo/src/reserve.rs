//! A little of the disk, held back so that on a full one sayso can still ask, and record a yes to freeing space.

use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use gate::Home;

const RESERVE_BYTES: u64 = 2 << 20;

fn file(home: &Home) -> PathBuf {
    home.state.join("reserve")
}

fn free_bytes(home: &Home) -> Option<u64> {
    rustix::fs::statvfs(&home.state).ok().map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// Call it before writing anything that must not fail.
pub fn free_reserve_if_full(home: &Home) {
    if free_bytes(home).is_some_and(|free| free < RESERVE_BYTES / 2) {
        let _ = fs::remove_file(file(home));
    }
}

/// Makes the reserve when there is room for it, and gives it up when there is none.
pub(crate) fn maintain(home: &Home) {
    free_reserve_if_full(home);
    let has_folder = || fs::DirBuilder::new().recursive(true).mode(0o700).create(&home.state).is_ok();
    if !file(home).exists() && has_folder() && free_bytes(home).is_some_and(|free| free > 4 * RESERVE_BYTES) {
        let _ = fs::write(file(home), vec![0; RESERVE_BYTES as usize]);
    }
}
