//! The only way in which a kernel reaches global memory.
//!
//! Blocks run on several threads, and a wrong kernel has two of them touch the same bytes. In
//! ordinary Rust that is undefined behaviour. These copies act as relaxed atomic accesses of single
//! bytes, so the worst outcome is a mix of the values written.

/// Copies `bytes` bytes.
///
/// # Safety
/// Both runs must be valid and disjoint. Other threads may use them only through this function.
#[inline]
pub(super) unsafe fn copy(dst: *mut u8, src: *const u8, bytes: usize) {
    if bytes > 0 {
        // SAFETY: the caller's promise.
        unsafe { copy_bytes(dst, src, bytes) }
    }
}

#[cfg(all(unix, any(target_arch = "x86_64", target_arch = "aarch64")))]
#[inline]
unsafe fn copy_bytes(dst: *mut u8, src: *const u8, bytes: usize) {
    use std::ffi::c_void;
    unsafe extern "C" {
        fn memcpy(dst: *mut c_void, src: *const c_void, bytes: usize) -> *mut c_void;
    }
    // SAFETY: the caller's promise. Called from assembly, `memcpy` is just loads and stores that the
    // compiler can assume nothing about, and the hardware makes each byte's access atomic.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!(
            "call {}", in(reg) memcpy as *const (), in("rdi") dst, in("rsi") src, in("rdx") bytes,
            clobber_abi("C"),
        );
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!(
            "blr {}", in(reg) memcpy as *const (), in("x0") dst, in("x1") src, in("x2") bytes,
            clobber_abi("C"),
        );
    }
}

#[cfg(not(all(unix, any(target_arch = "x86_64", target_arch = "aarch64"))))]
unsafe fn copy_bytes(dst: *mut u8, src: *const u8, bytes: usize) {
    use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
    for at in 0..bytes {
        // SAFETY: the caller's promise.
        unsafe {
            let byte = AtomicU8::from_ptr(src.add(at).cast_mut()).load(Relaxed);
            AtomicU8::from_ptr(dst.add(at)).store(byte, Relaxed);
        }
    }
}
