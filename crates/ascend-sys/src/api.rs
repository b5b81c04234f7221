//! The table that is made from the list of calls.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::NonNull;

use crate::cann::{Libraries, Library};
use crate::*;

/// What a call that the installation lacks returns.
trait Absent {
    const RESULT: Self;
}

impl Absent for aclError {
    const RESULT: Self = ACL_ERROR_API_NOT_SUPPORT;
}

impl Absent for usize {
    const RESULT: Self = 0;
}

impl<T> Absent for *const T {
    const RESULT: Self = std::ptr::null();
}

impl<T> Absent for *mut T {
    const RESULT: Self = std::ptr::null_mut();
}

macro_rules! table {
    ($($library:ident since $since:literal {
        $($(#[$doc:meta])* fn $name:ident($($param:ident: $type:ty),*) -> $result:ty;)*
    })*) => {
        /// CANN's calls, as one back end provides them.
        ///
        /// It comes from [`Api::cann`], [`Api::mock`], or `ascend`'s `Device::api`.
        ///
        /// # Blocking
        ///
        /// As in CANN, a call that takes a stream to queue on returns before its work runs. One that is
        /// said to wait, or to do its work now, blocks until it is done.
        ///
        /// # Errors
        ///
        /// A call returns [`ACL_SUCCESS`] or a code that [`error_name`] names; one that returns a
        /// pointer gives null. [`aclGetRecentErrMsg`](Self::aclGetRecentErrMsg) then has the cause.
        /// A task's [fault](is_task_fault) comes from the next wait for its stream.
        ///
        /// # Examples
        ///
        /// ```
        /// use ascend_sys::{ACL_SUCCESS, Api};
        ///
        /// let (api, mut count) = (Api::mock(), 0);
        /// // SAFETY: the runtime takes no configuration, and `count` is valid for a write.
        /// unsafe {
        ///     api.aclInit(std::ptr::null());
        ///     assert_eq!(api.aclrtGetDeviceCount(&mut count), ACL_SUCCESS);
        /// }
        /// assert!(count > 0);
        /// ```
        pub struct Api {
            $($($name: unsafe extern "C" fn($($type),*) -> $result,)*)*
            /// `None` for the mock.
            pub(crate) libraries: Option<Libraries>,
        }

        /// Each call's name, its library, and the oldest supported CANN that has it.
        pub(crate) const HOMES: &[(&str, Library, &str)] = &[$($((stringify!($name), Library::$library, $since),)*)*];

        static MOCK: Api = Api {
            $($($name: mock::$name,)*)*
            libraries: None,
        };

        impl Api {
            pub(crate) fn load(libraries: Libraries) -> Self {
                Self {
                    $($($name: {
                        type Call = unsafe extern "C" fn($($type),*) -> $result;
                        extern "C" fn absent($(_: $type),*) -> $result {
                            Absent::RESULT
                        }
                        match libraries.symbol(Library::$library, stringify!($name)) {
                            // SAFETY: the vendor's function of this name has this signature.
                            Ok(address) => unsafe { std::mem::transmute::<NonNull<c_void>, Call>(address) },
                            Err(_) => absent,
                        }
                    },)*)*
                    libraries: Some(libraries),
                }
            }

            /// The address of the call or the operator's phase of this name.
            ///
            /// # Errors
            ///
            /// If the back end lacks it. The text says what to install.
            pub fn address(&self, name: &str) -> Result<*mut c_void, String> {
                let address = match name {
                    $($(stringify!($name) => self.$name as *mut c_void,)*)*
                    _ => self.operator_symbol(name).map_err(|why| format!("{name} is not available: {why}"))?.as_ptr(),
                };
                self.why_missing(name).map_or(Ok(address), Err)
            }

            $($(
                $(#[$doc])*
                ///
                /// # Safety
                ///
                /// The caller keeps CANN's contract for this call.
                #[inline]
                #[allow(clippy::too_many_arguments)]
                pub unsafe fn $name(&self, $($param: $type),*) -> $result {
                    // SAFETY: the entry has this signature, and the caller answers for the rest.
                    unsafe { (self.$name)($($param),*) }
                }
            )*)*
        }
    };
}

with_calls!(table);

impl Api {
    /// The table of the mock device.
    #[inline]
    pub const fn mock() -> &'static Self {
        &MOCK
    }

    /// Whether this is [`Api::mock`].
    #[inline]
    pub fn is_mock(&self) -> bool {
        self.libraries.is_none()
    }

    /// Why the back end lacks the call of this name, and which CANN has it. `None` if it has it.
    pub fn why_missing(&self, call: &str) -> Option<String> {
        let (_, library, since) = HOMES.iter().find(|(name, ..)| *name == call)?;
        let why = self.libraries.as_ref()?.symbol(*library, call).err()?;
        Some(format!(
            "{call} is not available: {why}. CANN has it from version {since} on"
        ))
    }

    /// The address of a phase of an operator, or why there is none.
    pub(crate) fn operator_symbol(&self, name: &str) -> Result<NonNull<c_void>, String> {
        let Some(libraries) = &self.libraries else {
            return mock::operator_symbol(name)
                .ok_or_else(|| "the mock has no routine for it".into());
        };
        // No operator is of use without the calls that describe its operands.
        let mut operands = HOMES
            .iter()
            .filter(|(_, library, _)| *library == Library::Operands);
        if let Some(why) = operands.find_map(|(call, ..)| self.why_missing(call)) {
            return Err(why);
        }
        let advice = "install the operator package for this chip, of CANN 8.5 or later";
        // A custom operator takes the place of CANN's own of that name.
        libraries.custom_symbol(name).or_else(|custom| {
            let own = libraries.symbol(Library::Operators, name);
            own.map_err(|why| format!("{why}; {advice}. If it is a custom operator: {custom}"))
        })
    }
}
