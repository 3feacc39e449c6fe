//! The two functions that the binary's libraries take from the C maths library. With them here it is never loaded,
//! which would take a fifteenth of a hook's time.
//!
//! `libm` computes each in Rust alone, so neither calls itself. Unlike C's they leave `errno` alone, which no caller
//! reads. Any other function that a library comes to need is found in the C library, which is then loaded as usual.

// SAFETY: it has the signature and the meaning of the C function that it replaces.
#[unsafe(no_mangle)]
extern "C" fn log(x: f64) -> f64 {
    libm::log(x)
}

// SAFETY: the same.
#[unsafe(no_mangle)]
extern "C" fn pow(x: f64, y: f64) -> f64 {
    libm::pow(x, y)
}
