//! The types and constants of CANN's runtime headers.

use std::ffi::{c_char, c_int, c_void};

use crate::declared::c_types;

// The run-time compiler's header has only this type. Its codes are in no header.
/// A program of the run-time compiler.
pub type aclrtcProg = *mut c_void;
/// The handle is not a program.
pub const ACL_ERROR_RTC_INVALID_PROG: aclError = 176_000;
/// The compiler does not take an option.
pub const ACL_ERROR_RTC_INVALID_OPTION: aclError = 176_002;
/// The source does not compile.
pub const ACL_ERROR_RTC_COMPILATION: aclError = 176_003;

/// How the file of an offline model begins.
pub const MODEL_MAGIC: &[u8] = b"IMOD";
/// The name of the input that carries a dynamic batch's size: `ACL_DYNAMIC_TENSOR_NAME`.
pub const BATCH_INPUT: &str = "ascend_mbatch_shape_data";
/// The least room for the key of an exported notify. Only the documents give it.
pub const NOTIFY_KEY_BYTES: usize = 65;

c_types! {
    aliases {
        /// The result of a call: 0, or a code that [`error_name`](crate::error_name) names.
        aclError = c_int;
        /// A context.
        aclrtContext = *mut c_void;
        /// A stream. Null stands for the current context's default stream.
        aclrtStream = *mut c_void;
        /// An event.
        aclrtEvent = *mut c_void;
        /// Stored tasks: a captured graph, or a model that was built on bound streams.
        aclmdlRI = *mut c_void;
        /// Captured tasks that can be updated.
        aclrtTaskGrp = *mut c_void;
        /// Which threads a capture keeps from blocking copies.
        aclmdlRICaptureMode = u32;
        /// Whether a stream is being captured.
        aclmdlRICaptureStatus = u32;
        /// A place in a built model that a stream can jump to.
        aclrtLabel = *mut c_void;
        /// The labels that a switch chooses from.
        aclrtLabelList = *mut c_void;
        /// How a stream's switch compares its two values.
        aclrtCondition = u32;
        /// The type of those values.
        aclrtCompareDataType = u32;
        /// A notify.
        aclrtNotify = *mut c_void;
        /// A function for a stream to call on the host.
        aclrtHostFunc = Option<unsafe extern "C" fn(*mut c_void)>;
        /// Which counters of the AI cores the profiler reads.
        aclprofAicoreMetrics = u32;
        /// A kernel that can be launched.
        aclrtFuncHandle = *mut c_void;
        /// A loaded binary.
        aclrtBinHandle = *mut c_void;
        /// Which option of a binary's loading is meant.
        aclrtBinaryLoadOptionType = u32;
        /// Which option of a launch is meant.
        aclrtLaunchKernelAttrId = u32;
        /// The direction of a copy.
        aclrtMemcpyKind = u32;
        /// The pages that an allocation may use.
        aclrtMemMallocPolicy = u32;
        /// A kind of device memory.
        aclrtMemAttr = u32;
        /// Whether a stream has work left.
        aclrtStreamStatus = u32;
        /// Whether an event has been reached. The values are the reverse of a stream's.
        aclrtEventRecordedStatus = u32;
        /// A property of a device.
        aclrtDevAttr = u32;
        /// An element type.
        aclDataType = i32;
        /// How a tensor's elements lie in its storage.
        aclFormat = i32;
    }
    opaque {
        /// The description of an offline model.
        aclmdlDesc;
        /// The buffers of an offline model's inputs, or of its outputs.
        aclmdlDataset;
        /// An address and a size.
        aclDataBuffer;
        /// What the profiler collects.
        aclprofConfig;
        /// Further counters for the profiler. The SDK passes null.
        aclprofAicoreEvents;
        /// A pointer argument whose data travels in the argument list. The SDK passes none.
        aclrtPlaceHolderInfo;
    }
    structs {
        /// The shape of an input or an output of an offline model.
        aclmdlIODims {
            /// Its name, which may be shortened.
            name: [c_char; 128],
            /// Its rank.
            dimCount: usize,
            /// Its lengths. One that varies is -1.
            dims: [i64; 128],
        }
        /// The sizes that a dynamic batch can have.
        aclmdlBatch {
            /// How many there are. 0 if the model has no dynamic batch.
            batchCount: usize,
            /// The sizes.
            batch: [u64; 128],
        }
        /// One option of a binary's loading.
        aclrtBinaryLoadOption {
            /// Which one.
            r#type: aclrtBinaryLoadOptionType,
            /// A union, whose members all begin at the first word.
            value: [u32; 4],
        }
        /// The options of a binary's loading.
        aclrtBinaryLoadOptions {
            /// The first one.
            options: *mut aclrtBinaryLoadOption,
            /// How many there are.
            numOpt: usize,
        }
        /// One option of a launch.
        aclrtLaunchKernelAttr {
            /// Which one.
            id: aclrtLaunchKernelAttrId,
            /// A union, whose members all begin at the first word.
            value: [u32; 4],
        }
        /// The options of a launch.
        aclrtLaunchKernelCfg {
            /// The first one.
            attrs: *mut aclrtLaunchKernelAttr,
            /// How many there are.
            numAttrs: usize,
        }
    }
    constants {
        /// The option that, if 1, starts a launch only once all its cores are free.
        ACL_RT_LAUNCH_KERNEL_ATTR_SCHEM_MODE: aclrtLaunchKernelAttrId = 1;
        /// The option that says which cores run a binary.
        ACL_RT_BINARY_LOAD_OPT_MAGIC: aclrtBinaryLoadOptionType = 2;
        /// The option that says how a binary for the AI CPU is registered.
        ACL_RT_BINARY_LOAD_OPT_CPU_KERNEL_MODE: aclrtBinaryLoadOptionType = 3;
        /// Whole AI cores.
        ACL_RT_BINARY_MAGIC_ELF_AICORE: u32 = 0x4355_4245;
        /// Vector cores.
        ACL_RT_BINARY_MAGIC_ELF_VECTOR_CORE: u32 = 0x4141_5246;
        /// Cube cores.
        ACL_RT_BINARY_MAGIC_ELF_CUBE_CORE: u32 = 0x4149_4343;

        /// Within the host.
        ACL_MEMCPY_HOST_TO_HOST: aclrtMemcpyKind = 0;
        /// To the device.
        ACL_MEMCPY_HOST_TO_DEVICE: aclrtMemcpyKind = 1;
        /// From the device.
        ACL_MEMCPY_DEVICE_TO_HOST: aclrtMemcpyKind = 2;
        /// Within the device.
        ACL_MEMCPY_DEVICE_TO_DEVICE: aclrtMemcpyKind = 3;
        /// Whichever the addresses imply.
        ACL_MEMCPY_DEFAULT: aclrtMemcpyKind = 4;
        /// To the device, from a copy that the runtime takes before the call returns.
        ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE: aclrtMemcpyKind = 5;

        /// Huge pages for more than 1 MiB, if there are any.
        ACL_MEM_MALLOC_HUGE_FIRST: aclrtMemMallocPolicy = 0;

        /// High-bandwidth memory, or DDR on a chip that has none.
        ACL_HBM_MEM: aclrtMemAttr = 1;

        /// All threads.
        ACL_MODEL_RI_CAPTURE_MODE_GLOBAL: aclmdlRICaptureMode = 0;
        /// The one that began the capture.
        ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL: aclmdlRICaptureMode = 1;
        /// None.
        ACL_MODEL_RI_CAPTURE_MODE_RELAXED: aclmdlRICaptureMode = 2;

        /// The stream runs its tasks.
        ACL_MODEL_RI_CAPTURE_STATUS_NONE: aclmdlRICaptureStatus = 0;
        /// It stores them.
        ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE: aclmdlRICaptureStatus = 1;
        /// Its capture has failed, and has not been ended.
        ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED: aclmdlRICaptureStatus = 2;

        /// All its tasks have finished.
        ACL_STREAM_STATUS_COMPLETE: aclrtStreamStatus = 0;
        /// Some have not.
        ACL_STREAM_STATUS_NOT_READY: aclrtStreamStatus = 1;

        /// Its latest record has not been reached.
        ACL_EVENT_RECORDED_STATUS_NOT_READY: aclrtEventRecordedStatus = 0;
        /// It has.
        ACL_EVENT_RECORDED_STATUS_COMPLETE: aclrtEventRecordedStatus = 1;

        /// The number of cube cores.
        ACL_DEV_ATTR_CUBE_CORE_NUM: aclrtDevAttr = 102;
        /// The number of vector cores.
        ACL_DEV_ATTR_VECTOR_CORE_NUM: aclrtDevAttr = 201;

        /// The bytes of global memory.
        ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE: aclrtDevAttr = 301;
        /// The bytes of the L2 cache.
        ACL_DEV_ATTR_L2_CACHE_SIZE: aclrtDevAttr = 302;

        /// The flag of a stream that stores its tasks, for a model to be built on.
        ACL_STREAM_PERSISTENT: u32 = 0x4;
        /// A bound stream starts with its model.
        ACL_MODEL_STREAM_FLAG_HEAD: u32 = 0;
        /// It waits to be activated, or jumped to.
        ACL_MODEL_STREAM_FLAG_DEFAULT: u32 = 0x7FFF_FFFF;
        /// `left == right`.
        ACL_RT_EQUAL: aclrtCondition = 0;
        /// `left != right`.
        ACL_RT_NOT_EQUAL: aclrtCondition = 1;
        /// `left > right`.
        ACL_RT_GREATER: aclrtCondition = 2;
        /// `left >= right`.
        ACL_RT_GREATER_OR_EQUAL: aclrtCondition = 3;
        /// `left < right`.
        ACL_RT_LESS: aclrtCondition = 4;
        /// `left <= right`.
        ACL_RT_LESS_OR_EQUAL: aclrtCondition = 5;
        /// They are `i32`.
        ACL_RT_SWITCH_INT32: aclrtCompareDataType = 0;
        /// They are `i64`.
        ACL_RT_SWITCH_INT64: aclrtCompareDataType = 1;

        /// After a fault, a stream carries on.
        ACL_CONTINUE_ON_FAILURE: u64 = 0;
        /// A fault stops every stream of the context.
        ACL_STOP_ON_FAILURE: u64 = 1;

        /// The value less the number is not negative, as a signed number.
        ACL_STREAM_WAIT_VALUE_GEQ: u32 = 0;
        /// The value equals the number.
        ACL_STREAM_WAIT_VALUE_EQ: u32 = 1;
        /// Their AND is not 0.
        ACL_STREAM_WAIT_VALUE_AND: u32 = 2;
        /// Their NOR is not 0.
        ACL_STREAM_WAIT_VALUE_NOR: u32 = 3;

        /// The profiler reads no counters.
        ACL_AICORE_NONE: aclprofAicoreMetrics = 0xFF;
        /// The profiler collects the times of tasks.
        ACL_PROF_TASK_TIME: u64 = 0x2;

        /// The event flag that gives it a time.
        ACL_EVENT_TIME_LINE: u32 = 0x8;
        /// The event flag that lets streams wait for it.
        ACL_EVENT_SYNC: u32 = 0x1;

        /// Strided, as images with the channel before the height and width.
        ACL_FORMAT_NCHW: aclFormat = 0;
        /// Strided, as images with the channel last.
        ACL_FORMAT_NHWC: aclFormat = 1;
        /// Strided, with no meaning given to the dimensions.
        ACL_FORMAT_ND: aclFormat = 2;
        /// Strided, as filters with the height and width first.
        ACL_FORMAT_HWCN: aclFormat = 16;
        /// Strided, as volumes with the channel last.
        ACL_FORMAT_NDHWC: aclFormat = 27;
        /// In the cube unit's tiles.
        ACL_FORMAT_FRACTAL_NZ: aclFormat = 29;
        /// Strided, as volumes with the channel first.
        ACL_FORMAT_NCDHW: aclFormat = 30;
        /// Strided, as a batch of channels.
        ACL_FORMAT_NC: aclFormat = 35;
        /// Strided, as sequences with the channel first.
        ACL_FORMAT_NCL: aclFormat = 47;

        /// The most dimensions of an offline model's input or output.
        ACL_MAX_DIM_CNT: usize = 128;
        /// The most sizes of a dynamic batch.
        ACL_MAX_BATCH_NUM: usize = 128;

        /// No element type.
        ACL_DT_UNDEFINED: aclDataType = -1;
        /// `f32`.
        ACL_FLOAT: aclDataType = 0;
        /// `f16`.
        ACL_FLOAT16: aclDataType = 1;
        /// `i8`.
        ACL_INT8: aclDataType = 2;
        /// `i32`.
        ACL_INT32: aclDataType = 3;
        /// `u8`.
        ACL_UINT8: aclDataType = 4;
        /// `i16`.
        ACL_INT16: aclDataType = 6;
        /// `u16`.
        ACL_UINT16: aclDataType = 7;
        /// `u32`.
        ACL_UINT32: aclDataType = 8;
        /// `i64`.
        ACL_INT64: aclDataType = 9;
        /// `u64`.
        ACL_UINT64: aclDataType = 10;
        /// `f64`.
        ACL_DOUBLE: aclDataType = 11;
        /// `bool`.
        ACL_BOOL: aclDataType = 12;
        /// `bf16`.
        ACL_BF16: aclDataType = 27;
    }
}
