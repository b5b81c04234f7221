//! The only way in which a kernel reaches global memory that the launch may write.
//!
//! Blocks run on several threads, and a wrong kernel has two of them touch the same bytes. In
//! ordinary Rust that is undefined behaviour. These copies act as relaxed atomic accesses of single
//! bytes, so the worst outcome is a mix of the values written.

/// Copies `bytes` bytes.
///
/// # Safety
/// Both runs must be valid and disjoint. Other threads may use them only through this module.
#[inline]
pub(super) unsafe fn copy(dst: *mut u8, src: *const u8, bytes: usize) {
    if bytes > 0 {
        // SAFETY: the caller's promise.
        unsafe { copy_bytes(dst, src, bytes) }
    }
}

/// Fetches a kernel's next tiles while it works on this one, as a card's double buffering does.
///
/// A load fetches the run that follows it. One that is deferred leaves that to the next store.
#[derive(Clone, Copy, Default)]
pub(super) struct Streaming {
    /// Where the next store fetches from, for the last two loads. Only prefetches use these addresses.
    ahead: [usize; 2],
}

impl Streaming {
    /// Has the next store fetch from this address on.
    #[inline]
    pub(super) fn expect(&mut self, address: usize) {
        self.ahead = [self.ahead[1], address];
    }

    /// As [`copy`], from a tensor that is not in the caches.
    ///
    /// # Safety
    /// As for [`copy`].
    pub(super) unsafe fn load(&mut self, dst: *mut u8, src: *const u8, bytes: usize) {
        let next = src.addr() + bytes;
        self.expect(next);
        // SAFETY: the caller's promise.
        unsafe { through_caches(dst, src, bytes, [next; 2]) }
    }

    /// As [`copy`], to a tensor that would only push other data out of the caches. The stores go
    /// round them, which also saves reading each line before it is written. This thread sees them
    /// at once; it must call [`publish`] before it tells another that they are done.
    ///
    /// # Safety
    /// As for [`copy`].
    pub(super) unsafe fn store(&mut self, dst: *mut u8, src: *const u8, bytes: usize) {
        let ahead = match std::mem::take(&mut self.ahead) {
            // A prefetch of an address that is not mapped is harmless, but slow.
            [_, 0] => [src.addr(); 2],
            [0, only] => [only; 2],
            both => both,
        };
        // SAFETY: the caller's promise.
        unsafe { round_caches(dst, src, bytes, ahead) }
    }
}

/// Declares a copy whose loop over whole cache lines of the destination is AVX assembly. It
/// prefetches as many bytes as it copies from each of `ahead`. Other hosts get the plain copy.
macro_rules! by_lines {
    ($name:ident, $store:literal) => {
        /// # Safety
        /// As for [`copy`].
        #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
        unsafe fn $name(dst: *mut u8, src: *const u8, bytes: usize, ahead: [usize; 2]) {
            #[cfg(target_arch = "x86_64")]
            {
                const LINE: usize = 64;
                let head = dst.addr().wrapping_neg() % LINE;
                let lines = bytes.saturating_sub(head) / LINE;
                if lines > 0 && is_x86_feature_detected!("avx") {
                    let tail = head + lines * LINE;
                    // SAFETY: the caller's promise. The loop writes whole, aligned lines within the
                    // run. A prefetch accesses nothing.
                    return unsafe {
                        copy(dst, src, head);
                        copy(dst.add(tail), src.add(tail), bytes - tail);
                        std::arch::asm!(
                            "2:",
                            ".irp ahead, r8, r9",
                            r"prefetcht0 [\ahead]",
                            r"add \ahead, 64",
                            ".endr",
                            ".irp at, 0, 32",
                            r"vmovups ymm0, [rsi + \at]",
                            concat!($store, r" [rdi + \at], ymm0"),
                            ".endr",
                            "add rsi, 64",
                            "add rdi, 64",
                            "dec rcx",
                            "jnz 2b",
                            "vzeroupper",
                            inout("rsi") src.add(head) => _,
                            inout("rdi") dst.add(head) => _,
                            inout("rcx") lines => _,
                            inout("r8") ahead[0] => _,
                            inout("r9") ahead[1] => _,
                            clobber_abi("sysv64"),
                            options(nostack),
                        );
                    };
                }
            }
            // SAFETY: the caller's promise.
            unsafe { copy(dst, src, bytes) }
        }
    };
}

by_lines!(through_caches, "vmovaps");
by_lines!(round_caches, "vmovntps");

/// Orders this thread's streamed stores before its later ones.
#[inline]
pub(super) fn publish() {
    // SAFETY: every x86-64 processor has the instruction.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_sfence();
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
