//! Keeps two threads that work together off one core of the host.
//!
//! A thread that is woken while no core is free may be put on its waker's. Linux then leaves it there
//! for milliseconds after another has become free, even if it sleeps meanwhile.

/// The core that a thread ran on, if the system tells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct HostCore(Option<usize>);

#[cfg(target_os = "linux")]
impl HostCore {
    pub(crate) fn current() -> Self {
        // SAFETY: it takes nothing, and changes nothing but `errno`.
        Self(unsafe { libc::sched_getcpu() }.try_into().ok())
    }

    /// Moves this thread off that core, if it is there and may run elsewhere. It is not bound afterwards.
    pub(crate) fn leave(self) {
        const SIZE: usize = size_of::<libc::cpu_set_t>();
        let Some(core) = self
            .0
            .filter(|&core| core < 8 * SIZE && self == Self::current())
        else {
            return;
        };
        // SAFETY: zeros are an empty set, each set has that size, and 0 names this thread.
        unsafe {
            let mut allowed: libc::cpu_set_t = std::mem::zeroed();
            if libc::sched_getaffinity(0, SIZE, &mut allowed) == 0 {
                let mut others = allowed;
                libc::CPU_CLR(core, &mut others);
                // It refuses an empty set.
                if libc::sched_setaffinity(0, SIZE, &others) == 0 {
                    libc::sched_setaffinity(0, SIZE, &allowed);
                }
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl HostCore {
    pub(crate) fn current() -> Self {
        Self(None)
    }

    pub(crate) fn leave(self) {}
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::HostCore;

    #[test]
    fn a_thread_leaves_a_core_if_it_has_another_and_is_not_bound_afterwards() {
        let allowed = || {
            let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
            let list = status
                .lines()
                .find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
            list.unwrap().to_owned()
        };
        let has_left = |_: &usize| {
            let core = HostCore::current();
            core.leave();
            HostCore::current() != core
        };
        let before = allowed();
        // The system may move it too, but seldom within so short a time.
        let moves = (0..20).filter(has_left).count();
        assert_eq!(
            moves > 10,
            before.contains([',', '-']),
            "{moves} moves among {before}"
        );
        assert_eq!(allowed(), before);
    }
}
