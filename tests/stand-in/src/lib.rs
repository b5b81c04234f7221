//! The mock under CANN's C names. To the SDK that loads it, it is a machine with eight cards.

#![allow(non_snake_case)] // The vendor's names.

use std::ffi::{c_char, c_int, c_void};

use ascend_sys::aclnn::*;
use ascend_sys::*;

macro_rules! export_calls {
    ($($library:ident since $since:literal {
        $($(#[$doc:meta])* fn $name:ident($($param:ident: $type:ty),*) -> $result:ty;)*
    })*) => {$($(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($param: $type),*) -> $result {
            // SAFETY: the caller keeps CANN's contract.
            unsafe { Api::mock().$name($($param),*) }
        }
    )*)*};
}
with_calls!(export_calls);

macro_rules! export_operators {
    ($($(#[$doc:meta])* fn $name:ident($($param:ident: $type:ty),*) = $plan:ident;)*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!(stringify!($name), "GetWorkspaceSize"))]
            unsafe extern "C" fn plan($($param: $type,)* size: *mut u64, executor: *mut *mut aclOpExecutor) -> aclnnStatus {
                let phases = aclnn::$name.find(Api::mock());
                // SAFETY: the caller keeps CANN's contract.
                phases.map_or(ACLNN_ERR_INNER, |phases| unsafe { (phases.plan)($($param,)* size, executor) })
            }

            #[unsafe(export_name = stringify!($name))]
            unsafe extern "C" fn run(workspace: *mut c_void, size: u64, executor: *mut aclOpExecutor, stream: aclrtStream) -> aclnnStatus {
                let phases = aclnn::$name.find(Api::mock());
                // SAFETY: the caller keeps CANN's contract.
                phases.map_or(ACLNN_ERR_INNER, |phases| unsafe { (phases.run)(workspace, size, executor, stream) })
            }
        };
    )*};
}
with_operators!(export_operators);
