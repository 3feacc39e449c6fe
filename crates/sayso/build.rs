//! Link settings that keep the hook's start-up near that of `/bin/true`, however much else the binary holds.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let target = |part| env::var(format!("CARGO_CFG_TARGET_{part}")).unwrap_or_default();
    if target("OS") != "linux" || target("ENV") != "gnu" || target("FEATURE").contains("crt-static") {
        return Ok(());
    }
    // A movable program has the loader rewrite every pointer in its tables at each start, the audit's and the
    // proxy's included. The stack, the heap and the C library are still placed at random.
    println!("cargo::rustc-link-arg-bins=-no-pie");

    // Rust asks for the unwinder as a shared library. This stand-in, found first, links the static one instead.
    let folder = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    fs::write(folder.join("libgcc_s.so"), "INPUT(-lgcc_eh -lgcc)\n")?;
    println!("cargo::rustc-link-arg-bins=-L{}", folder.display());
    Ok(())
}
