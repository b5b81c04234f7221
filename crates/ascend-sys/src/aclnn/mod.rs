//! CANN's library of two-phase operators.
//!
//! Phase one, `aclnnXxxGetWorkspaceSize`, checks the operands and returns an executor and the size
//! of a workspace. Phase two, `aclnnXxx`, queues the work on a stream and frees the executor. The
//! operands are described with [`Api::aclCreateTensor`] and its like.
//!
//! An operator is found by name when it is first used, so one that a CANN version lacks fails only
//! its own use. [`declare_operators!`](crate::declare_operators) declares more.
//!
//! ```
//! use ascend_sys::Api;
//! use ascend_sys::aclnn::{self, aclTensor};
//!
//! ascend_sys::declare_operators! {
//!     /// An operator of our own, which the mock does not have.
//!     fn aclnnBlur(image: *const aclTensor, radius: i64, out: *mut aclTensor);
//! }
//!
//! assert!(aclnn::aclnnAdd.find(Api::mock()).is_ok());
//! assert!(aclnnBlur.find(Api::mock()).is_err());
//! ```

mod operators;
mod types;

use std::ffi::c_void;

use once_cell::sync::OnceCell;

pub use operators::*;
pub use types::*;

use crate::{Api, aclrtStream};

/// Phase two of every operator: the workspace, its size, the executor and the stream.
pub type Run =
    unsafe extern "C" fn(*mut c_void, u64, *mut aclOpExecutor, aclrtStream) -> aclnnStatus;

/// The two functions of an operator, as one back end provides them.
#[derive(Clone, Copy, Debug)]
pub struct Phases<Plan> {
    /// Phase one. After the operator's own parameters come the places for the workspace's size and
    /// for the executor.
    pub plan: Plan,
    /// Phase two.
    pub run: Run,
}

/// A declared operator, whose phase one has the type `Plan`.
#[derive(Debug)]
pub struct Operator<Plan> {
    name: &'static str,
    /// What was found in CANN, and in the mock.
    found: [OnceCell<Phases<Plan>>; 2],
}

impl<Plan: Copy> Operator<Plan> {
    /// # Safety
    ///
    /// `Plan` is an `unsafe extern "C" fn` type.
    #[doc(hidden)]
    pub const unsafe fn new(name: &'static str) -> Self {
        let found = [const { OnceCell::new() }; 2];
        Self { name, found }
    }

    /// The vendor's name, such as `aclnnAdd`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The operator's functions in `api`'s back end.
    ///
    /// # Errors
    ///
    /// Why the back end lacks it, and what to install.
    #[inline]
    pub fn find(&self, api: &Api) -> Result<&Phases<Plan>, String> {
        self.found[usize::from(api.is_mock())].get_or_try_init(|| self.look_up(api))
    }

    #[cold]
    fn look_up(&self, api: &Api) -> Result<Phases<Plan>, String> {
        let name = self.name;
        let symbol = |suffix| {
            let found = api.operator_symbol(&format!("{name}{suffix}"));
            found.map_err(|why| format!("the operator {name} is not available: {why}"))
        };
        let (plan, run) = (symbol("GetWorkspaceSize")?, symbol("")?);
        // SAFETY: both are addresses of functions, and both types are `unsafe` function pointers,
        // whose callers answer for the signature.
        unsafe {
            Ok(Phases {
                plan: std::mem::transmute_copy(&plan),
                run: std::mem::transmute_copy(&run),
            })
        }
    }
}

/// Declares two-phase operators, each as a static [`Operator`](crate::aclnn::Operator).
///
/// A row gives the operator's name and the parameters of its phase one, without the last two.
/// The [`aclnn`](crate::aclnn) module has an example.
#[macro_export]
macro_rules! declare_operators {
    ($($(#[$doc:meta])* fn $name:ident($($param:ident: $type:ty),* $(,)?);)*) => {$(
        $(#[$doc])*
        ///
        #[doc = concat!("Phase one takes `", $(stringify!($param), "`, `",)* "workspace_size` and `executor`.")]
        #[allow(non_upper_case_globals)]
        pub static $name: $crate::aclnn::Operator<
            unsafe extern "C" fn(
                $($param: $type,)*
                workspace_size: *mut u64,
                executor: *mut *mut $crate::aclnn::aclOpExecutor,
            ) -> $crate::aclnn::aclnnStatus,
        // SAFETY: the type above is such a function.
        > = unsafe { $crate::aclnn::Operator::new(stringify!($name)) };
    )*};
}
