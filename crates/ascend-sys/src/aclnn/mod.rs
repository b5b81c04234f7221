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
//! assert!(aclnn::aclnnAdd.find(Api::MOCK).is_some());
//! assert!(aclnnBlur.find(Api::MOCK).is_none());
//! ```

mod operators;
mod types;

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::OnceLock;

pub(crate) use operators::with_operators;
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
    /// What was found in the mock, and in CANN.
    found: [OnceLock<Phases<Plan>>; 2],
}

impl<Plan: Copy> Operator<Plan> {
    /// # Safety
    ///
    /// `Plan` is an `unsafe extern "C" fn` type.
    #[doc(hidden)]
    pub const unsafe fn new(name: &'static str) -> Self {
        let found = [const { OnceLock::new() }; 2];
        Self { name, found }
    }

    /// The vendor's name, such as `aclnnAdd`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The operator's functions in `api`'s back end, if that has it.
    #[inline]
    pub fn find(&self, api: &Api) -> Option<&Phases<Plan>> {
        let found = &self.found[usize::from(!api.operators.is_mock)];
        found.get().or_else(|| {
            let phases = self.look_up(&api.operators)?;
            Some(found.get_or_init(|| phases))
        })
    }

    #[cold]
    fn look_up(&self, library: &Library) -> Option<Phases<Plan>> {
        let plan = (library.symbol)(&format!("{}GetWorkspaceSize", self.name))?;
        let run = (library.symbol)(self.name)?;
        // SAFETY: both are addresses of functions, and both types are `unsafe` function pointers,
        // whose callers answer for the signature.
        unsafe {
            Some(Phases {
                plan: std::mem::transmute_copy(&plan),
                run: std::mem::transmute_copy(&run),
            })
        }
    }
}

/// Where a back end keeps its operators.
pub(crate) struct Library {
    pub(crate) is_mock: bool,
    /// The address of the function with this name.
    pub(crate) symbol: fn(&str) -> Option<NonNull<c_void>>,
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
