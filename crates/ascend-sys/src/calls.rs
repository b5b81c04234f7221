//! The list of CANN's calls.

/// Hands the one list of calls to the macro `$then`.
///
/// A group is `Library since "version" { rows }`, with the oldest supported CANN that has its rows.
/// A row is `fn name(parameters) -> result;`, with types named as this crate and `std::ffi` do.
#[macro_export]
macro_rules! with_calls {
    ($then:ident) => {
        $then! {
            Runtime since "8.5" {
                /// Starts the runtime. A repeat gives `ACL_ERROR_REPEAT_INITIALIZE`, which is harmless.
                fn aclInit(config_path: *const c_char) -> aclError;
                /// Ends it.
                fn aclFinalize() -> aclError;
                /// The bytes of one element of a type, or 0.
                fn aclDataTypeSize(data_type: aclDataType) -> usize;
                /// Takes the text of this thread's last error, or null. It lives until the next call.
                fn aclGetRecentErrMsg() -> *const c_char;

                /// Counts the machine's devices.
                fn aclrtGetDeviceCount(count: *mut u32) -> aclError;
                /// Counts a user of the device, and makes its default context current on this thread.
                fn aclrtSetDevice(device: i32) -> aclError;
                /// Reads this thread's current device.
                fn aclrtGetDevice(device: *mut i32) -> aclError;
                /// Undoes one `aclrtSetDevice`. The last one frees the default context.
                fn aclrtResetDevice(device: i32) -> aclError;
                /// Waits for the streams of the current context.
                fn aclrtSynchronizeDevice() -> aclError;
                /// The name of the current device's chip, or null.
                fn aclrtGetSocName() -> *const c_char;
                /// Reads one property of a device.
                fn aclrtGetDeviceInfo(device: u32, attr: aclrtDevAttr, value: *mut i64) -> aclError;

                /// Tells whether one device could reach another's memory.
                fn aclrtDeviceCanAccessPeer(can: *mut i32, device: i32, peer: i32) -> aclError;
                /// Opens the way from the current device to another, and not the way back.
                fn aclrtDeviceEnablePeerAccess(peer: i32, flags: u32) -> aclError;
                /// Closes it.
                fn aclrtDeviceDisablePeerAccess(peer: i32) -> aclError;
                /// Lets streams of other devices record a notify, and names it for other processes.
                fn aclrtNotifyGetExportKey(notify: aclrtNotify, key: *mut c_char, len: usize, flags: u64) -> aclError;

                /// Makes a context, and makes it current on this thread.
                fn aclrtCreateContext(context: *mut aclrtContext, device: i32) -> aclError;
                /// Ends a context that `aclrtCreateContext` made.
                fn aclrtDestroyContext(context: aclrtContext) -> aclError;
                /// Makes a context current on this thread.
                fn aclrtSetCurrentContext(context: aclrtContext) -> aclError;
                /// Reads this thread's current context.
                fn aclrtGetCurrentContext(context: *mut aclrtContext) -> aclError;

                /// Makes a stream in the current context.
                fn aclrtCreateStream(stream: *mut aclrtStream) -> aclError;
                /// Makes a stream with a priority from 0, the highest, to 7.
                fn aclrtCreateStreamWithConfig(stream: *mut aclrtStream, priority: u32, flag: u32) -> aclError;
                /// Waits for a stream and frees it.
                fn aclrtDestroyStream(stream: aclrtStream) -> aclError;
                /// Waits for a stream. This is where a task's fault surfaces, once.
                fn aclrtSynchronizeStream(stream: aclrtStream) -> aclError;
                /// The same, for so many milliseconds at most; -1 is for ever. A timeout reports no fault.
                fn aclrtSynchronizeStreamWithTimeout(stream: aclrtStream, milliseconds: i32) -> aclError;
                /// Sets, once, whether a fault stops the stream and all others of its context.
                fn aclrtSetStreamFailureMode(stream: aclrtStream, mode: u64) -> aclError;
                /// Stops a stream's running task and drops its queued ones.
                fn aclrtStreamAbort(stream: aclrtStream) -> aclError;
                /// Tells whether a stream has work left.
                fn aclrtStreamQuery(stream: aclrtStream, status: *mut aclrtStreamStatus) -> aclError;
                /// Makes a stream's later tasks wait for the event's latest record.
                fn aclrtStreamWaitEvent(stream: aclrtStream, event: aclrtEvent) -> aclError;

                /// Makes an event that can be recorded again and again.
                fn aclrtCreateEventExWithFlag(event: *mut aclrtEvent, flag: u32) -> aclError;
                /// Frees an event, without waiting.
                fn aclrtDestroyEvent(event: aclrtEvent) -> aclError;
                /// Captures what a stream holds so far.
                fn aclrtRecordEvent(event: aclrtEvent, stream: aclrtStream) -> aclError;
                /// Tells whether the latest record has been reached.
                fn aclrtQueryEventStatus(event: aclrtEvent, status: *mut aclrtEventRecordedStatus) -> aclError;
                /// Waits for the latest record. It need not report faults.
                fn aclrtSynchronizeEvent(event: aclrtEvent) -> aclError;
                /// The same, for so many milliseconds at most; -1 is for ever.
                fn aclrtSynchronizeEventWithTimeout(event: aclrtEvent, milliseconds: i32) -> aclError;
                /// The milliseconds between two timed events that have been reached.
                fn aclrtEventElapsedTime(milliseconds: *mut f32, start: aclrtEvent, end: aclrtEvent) -> aclError;

                /// Makes a notify.
                fn aclrtCreateNotify(notify: *mut aclrtNotify, flag: u64) -> aclError;
                /// Frees a notify, without waiting.
                fn aclrtDestroyNotify(notify: aclrtNotify) -> aclError;
                /// Queues the setting of a notify.
                fn aclrtRecordNotify(notify: aclrtNotify, stream: aclrtStream) -> aclError;
                /// Makes a stream wait until a notify is set, and clears it. A timeout of 0 is none.
                fn aclrtWaitAndResetNotify(notify: aclrtNotify, stream: aclrtStream, seconds: u32) -> aclError;
                /// Queues the write of 8 aligned bytes of device memory.
                fn aclrtValueWrite(address: *mut c_void, value: u64, flag: u32, stream: aclrtStream) -> aclError;
                /// Makes a stream wait until they meet the condition that `flag` names.
                fn aclrtValueWait(address: *mut c_void, value: u64, flag: u32, stream: aclrtStream) -> aclError;
                /// Queues a call of `function` on a thread of the runtime's. The stream waits for it to return.
                fn aclrtLaunchHostFunc(stream: aclrtStream, function: aclrtHostFunc, argument: *mut c_void) -> aclError;

                /// Starts to store a stream's tasks in place of running them. A stream that waits for one of its events joins in.
                fn aclmdlRICaptureBegin(stream: aclrtStream, mode: aclmdlRICaptureMode) -> aclError;
                /// Ends that, and gives the model. Each stream that joined in must have been waited for.
                fn aclmdlRICaptureEnd(stream: aclrtStream, model: *mut aclmdlRI) -> aclError;
                /// Tells whether a stream is being captured, and into which model.
                fn aclmdlRICaptureGetInfo(stream: aclrtStream, status: *mut aclmdlRICaptureStatus, model: *mut aclmdlRI) -> aclError;
                /// Swaps the mode by which this thread heeds captures.
                fn aclmdlRICaptureThreadExchangeMode(mode: *mut aclmdlRICaptureMode) -> aclError;
                /// Starts a group of captured kernels that can be updated.
                fn aclmdlRICaptureTaskGrpBegin(stream: aclrtStream) -> aclError;
                /// Ends it. The handle is good for as long as the model.
                fn aclmdlRICaptureTaskGrpEnd(stream: aclrtStream, group: *mut aclrtTaskGrp) -> aclError;
                /// Makes a stream's next kernels replace a group's, in the stream's order.
                fn aclmdlRICaptureTaskUpdateBegin(stream: aclrtStream, group: aclrtTaskGrp) -> aclError;
                /// Ends that. The kernels must have been of the same number and types.
                fn aclmdlRICaptureTaskUpdateEnd(stream: aclrtStream) -> aclError;
                /// Queues a run of a model.
                fn aclmdlRIExecuteAsync(model: aclmdlRI, stream: aclrtStream) -> aclError;
                /// Runs a model, and waits for so many milliseconds at most; -1 is for ever.
                fn aclmdlRIExecute(model: aclmdlRI, milliseconds: i32) -> aclError;
                /// Frees a model. It fails if the model is still running after ten seconds.
                fn aclmdlRIDestroy(model: aclmdlRI) -> aclError;

                /// Allocates global memory.
                fn aclrtMalloc(address: *mut *mut c_void, size: usize, policy: aclrtMemMallocPolicy) -> aclError;
                /// Frees global memory at once, with no wait for queued tasks.
                fn aclrtFree(address: *mut c_void) -> aclError;
                /// Allocates page-locked host memory.
                fn aclrtMallocHost(address: *mut *mut c_void, size: usize) -> aclError;
                /// Frees page-locked host memory at once, with no wait for queued tasks.
                fn aclrtFreeHost(address: *mut c_void) -> aclError;
                /// Reads the free and total bytes of the current device.
                fn aclrtGetMemInfo(attr: aclrtMemAttr, free: *mut usize, total: *mut usize) -> aclError;
                /// Copies now, with no order against any stream.
                fn aclrtMemcpy(dst: *mut c_void, dst_max: usize, src: *const c_void, count: usize, kind: aclrtMemcpyKind) -> aclError;
                /// Queues a copy. With pageable host memory it returns only once the copy is done.
                fn aclrtMemcpyAsync(dst: *mut c_void, dst_max: usize, src: *const c_void, count: usize, kind: aclrtMemcpyKind, stream: aclrtStream) -> aclError;
                /// The same for `height` rows of `width` bytes.
                fn aclrtMemcpy2dAsync(dst: *mut c_void, dst_pitch: usize, src: *const c_void, src_pitch: usize, width: usize, height: usize, kind: aclrtMemcpyKind, stream: aclrtStream) -> aclError;
                /// Fills with one byte now, with no order against any stream.
                fn aclrtMemset(dst: *mut c_void, dst_max: usize, value: i32, count: usize) -> aclError;
                /// Queues a fill with one byte.
                fn aclrtMemsetAsync(dst: *mut c_void, dst_max: usize, value: i32, count: usize, stream: aclrtStream) -> aclError;

                /// Makes an empty model, to be built on bound streams.
                fn aclmdlRIBuildBegin(model: *mut aclmdlRI, flag: u32) -> aclError;
                /// Has a persistent stream's tasks go into the model.
                fn aclmdlRIBindStream(model: aclmdlRI, stream: aclrtStream, flag: u32) -> aclError;
                /// Adds the one task at which a run is complete.
                fn aclmdlRIEndTask(model: aclmdlRI, stream: aclrtStream) -> aclError;
                /// Ends the build.
                fn aclmdlRIBuildEnd(model: aclmdlRI, reserve: *mut c_void) -> aclError;
                /// Lets go of a stream, which can then be destroyed.
                fn aclmdlRIUnbindStream(model: aclmdlRI, stream: aclrtStream) -> aclError;
                /// Stops the run of a built model that has started.
                fn aclmdlRIAbort(model: aclmdlRI) -> aclError;
                /// Makes a label.
                fn aclrtCreateLabel(label: *mut aclrtLabel) -> aclError;
                /// Puts a label that is in a list after a bound stream's tasks so far, once.
                fn aclrtSetLabel(label: aclrtLabel, stream: aclrtStream) -> aclError;
                /// Frees a label.
                fn aclrtDestroyLabel(label: aclrtLabel) -> aclError;
                /// Makes a list of labels that are in no other.
                fn aclrtCreateLabelList(labels: *mut aclrtLabel, count: usize, list: *mut aclrtLabelList) -> aclError;
                /// Frees a list at once.
                fn aclrtDestroyLabelList(list: aclrtLabelList) -> aclError;
                /// Stores a jump to the label that a `u32` in device memory picks. Too large an index picks the last.
                fn aclrtSwitchLabelByIndex(index: *mut c_void, count: u32, list: aclrtLabelList, stream: aclrtStream) -> aclError;
                /// Stores a jump to another bound stream, which is taken if a condition holds. `if_false` is null.
                fn aclrtSwitchStream(left: *mut c_void, condition: aclrtCondition, right: *mut c_void, data_type: aclrtCompareDataType, if_true: aclrtStream, if_false: aclrtStream, stream: aclrtStream) -> aclError;
                /// Stores a task that starts another bound stream beside this one.
                fn aclrtActiveStream(target: aclrtStream, stream: aclrtStream) -> aclError;

                /// Describes some memory for a dataset, or gives null.
                fn aclCreateDataBuffer(address: *mut c_void, size: usize) -> *mut aclDataBuffer;
                /// Frees that description, and not the memory.
                fn aclDestroyDataBuffer(buffer: *const aclDataBuffer) -> aclError;

                /// Loads a binary from host memory, for the current device.
                fn aclrtBinaryLoadFromData(data: *const c_void, size: usize, options: *const aclrtBinaryLoadOptions, binary: *mut aclrtBinHandle) -> aclError;
                /// Finds a kernel of a binary by its name.
                fn aclrtBinaryGetFunction(binary: aclrtBinHandle, name: *const c_char, function: *mut aclrtFuncHandle) -> aclError;
                /// Finds a kernel of a binary for the AI CPU by its symbol, and gives it a name.
                fn aclrtRegisterCpuFunc(binary: aclrtBinHandle, symbol: *const c_char, name: *const c_char, function: *mut aclrtFuncHandle) -> aclError;
                /// Frees a binary and its kernels, in the context that loaded it.
                fn aclrtBinaryUnLoad(binary: aclrtBinHandle) -> aclError;
                /// Reads the address of the hardware that counts cross-core flags, on an Atlas A2 or A3.
                fn aclrtGetHardwareSyncAddr(address: *mut *mut c_void) -> aclError;
                /// Queues a kernel. The packed arguments are in host memory, and are copied.
                fn aclrtLaunchKernelWithHostArgs(function: aclrtFuncHandle, blocks: u32, stream: aclrtStream, config: *mut aclrtLaunchKernelCfg, args: *mut c_void, args_size: usize, placeholders: *mut aclrtPlaceHolderInfo, placeholder_count: usize) -> aclError;
            }

            Models since "8.5" {
                /// Loads an offline model into the current context.
                fn aclmdlLoadFromFile(path: *const c_char, model: *mut u32) -> aclError;
                /// The same, from host memory.
                fn aclmdlLoadFromMem(data: *const c_void, size: usize, model: *mut u32) -> aclError;
                /// Frees a model at once, in the context that loaded it.
                fn aclmdlUnload(model: u32) -> aclError;
                /// Runs a model and waits for it, with no order against any stream.
                fn aclmdlExecute(model: u32, inputs: *const aclmdlDataset, outputs: *mut aclmdlDataset) -> aclError;
                /// Queues a run. Two runs of one model must not overlap.
                fn aclmdlExecuteAsync(model: u32, inputs: *const aclmdlDataset, outputs: *mut aclmdlDataset, stream: aclrtStream) -> aclError;
                /// Picks the batch size for a run. It writes that to the input at `index` now.
                fn aclmdlSetDynamicBatchSize(model: u32, inputs: *mut aclmdlDataset, index: usize, batch: u64) -> aclError;
                /// Makes an empty dataset, or gives null.
                fn aclmdlCreateDataset() -> *mut aclmdlDataset;
                /// Adds a buffer, which stays its caller's.
                fn aclmdlAddDatasetBuffer(dataset: *mut aclmdlDataset, buffer: *mut aclDataBuffer) -> aclError;
                /// Frees a dataset, and not its buffers.
                fn aclmdlDestroyDataset(dataset: *const aclmdlDataset) -> aclError;

                /// Makes an empty description, or gives null.
                fn aclmdlCreateDesc() -> *mut aclmdlDesc;
                /// Fills it with that of a loaded model.
                fn aclmdlGetDesc(description: *mut aclmdlDesc, model: u32) -> aclError;
                /// Frees it.
                fn aclmdlDestroyDesc(description: *mut aclmdlDesc) -> aclError;
                /// Counts the inputs.
                fn aclmdlGetNumInputs(description: *mut aclmdlDesc) -> usize;
                /// An input's name, which lives as long as the description.
                fn aclmdlGetInputNameByIndex(description: *const aclmdlDesc, index: usize) -> *const c_char;
                /// An input's element type.
                fn aclmdlGetInputDataType(description: *const aclmdlDesc, index: usize) -> aclDataType;
                /// The bytes of an input's buffer, for the largest batch.
                fn aclmdlGetInputSizeByIndex(description: *mut aclmdlDesc, index: usize) -> usize;
                /// Counts the outputs.
                fn aclmdlGetNumOutputs(description: *mut aclmdlDesc) -> usize;
                /// An output's name, which lives as long as the description.
                fn aclmdlGetOutputNameByIndex(description: *const aclmdlDesc, index: usize) -> *const c_char;
                /// An output's element type.
                fn aclmdlGetOutputDataType(description: *const aclmdlDesc, index: usize) -> aclDataType;
                /// The bytes of an output's buffer, for the largest batch.
                fn aclmdlGetOutputSizeByIndex(description: *mut aclmdlDesc, index: usize) -> usize;
                /// Reads an input's shape, as its buffer holds it.
                fn aclmdlGetInputDimsV2(description: *const aclmdlDesc, index: usize, dims: *mut aclmdlIODims) -> aclError;
                /// Reads an output's shape, for the largest batch.
                fn aclmdlGetOutputDims(description: *const aclmdlDesc, index: usize, dims: *mut aclmdlIODims) -> aclError;
                /// The same, for the batch size that was last picked.
                fn aclmdlGetCurOutputDims(description: *const aclmdlDesc, index: usize, dims: *mut aclmdlIODims) -> aclError;
                /// Reads the sizes of a dynamic batch.
                fn aclmdlGetDynamicBatch(description: *const aclmdlDesc, batch: *mut aclmdlBatch) -> aclError;
            }

            Compiler since "8.5" {
                /// Makes a program of Ascend C source.
                fn aclrtcCreateProg(program: *mut aclrtcProg, source: *const c_char, name: *const c_char, header_count: c_int, headers: *mut *const c_char, header_names: *mut *const c_char) -> aclError;
                /// Compiles it.
                fn aclrtcCompileProg(program: aclrtcProg, option_count: c_int, options: *mut *const c_char) -> aclError;
                /// Reads the size of its binary.
                fn aclrtcGetBinDataSize(program: aclrtcProg, size: *mut usize) -> aclError;
                /// Copies its binary.
                fn aclrtcGetBinData(program: aclrtcProg, binary: *mut c_char) -> aclError;
                /// Reads the size of what the compiler said.
                fn aclrtcGetCompileLogSize(program: aclrtcProg, size: *mut usize) -> aclError;
                /// Copies what the compiler said.
                fn aclrtcGetCompileLog(program: aclrtcProg, log: *mut c_char) -> aclError;
                /// Frees it.
                fn aclrtcDestroyProg(program: *mut aclrtcProg) -> aclError;
            }

            Collectives since "8.5" {
                /// Starts a group, whose ranks all need the result.
                fn HcclGetRootInfo(info: *mut HcclRootInfo) -> HcclResult;
                /// Joins it with the current device, and blocks until all ranks have.
                fn HcclCommInitRootInfo(size: u32, info: *const HcclRootInfo, rank: u32, comm: *mut HcclComm) -> HcclResult;
                /// Makes a group of devices of this machine.
                fn HcclCommInitAll(count: u32, devices: *mut i32, comms: *mut HcclComm) -> HcclResult;
                /// Frees a communicator, without waiting.
                fn HcclCommDestroy(comm: HcclComm) -> HcclResult;
                /// Queues a reduction whose result each rank gets.
                fn HcclAllReduce(from: *mut c_void, to: *mut c_void, count: u64, data_type: HcclDataType, op: HcclReduceOp, comm: HcclComm, stream: aclrtStream) -> HcclResult;
                /// Queues one whose result the root gets.
                fn HcclReduce(from: *mut c_void, to: *mut c_void, count: u64, data_type: HcclDataType, op: HcclReduceOp, root: u32, comm: HcclComm, stream: aclrtStream) -> HcclResult;
                /// Queues one of which each rank gets `count` elements.
                fn HcclReduceScatter(from: *mut c_void, to: *mut c_void, count: u64, data_type: HcclDataType, op: HcclReduceOp, comm: HcclComm, stream: aclrtStream) -> HcclResult;
                /// Queues a copy of `count` elements from each rank to all.
                fn HcclAllGather(from: *mut c_void, to: *mut c_void, count: u64, data_type: HcclDataType, comm: HcclComm, stream: aclrtStream) -> HcclResult;
                /// Queues a copy from the root to all ranks.
                fn HcclBroadcast(data: *mut c_void, count: u64, data_type: HcclDataType, root: u32, comm: HcclComm, stream: aclrtStream) -> HcclResult;
                /// Queues a copy to a rank. The stream waits until that receives it.
                fn HcclSend(data: *mut c_void, count: u64, data_type: HcclDataType, to: u32, comm: HcclComm, stream: aclrtStream) -> HcclResult;
                /// Queues the other end of that.
                fn HcclRecv(data: *mut c_void, count: u64, data_type: HcclDataType, from: u32, comm: HcclComm, stream: aclrtStream) -> HcclResult;
                /// Makes a stream wait until those of all ranks have come this far.
                fn HcclBarrier(comm: HcclComm, stream: aclrtStream) -> HcclResult;
            }

            Profiler since "8.5" {
                /// Starts the profiler for the process, and names the folder for its results.
                fn aclprofInit(folder: *const c_char, length: usize) -> aclError;
                /// Ends it.
                fn aclprofFinalize() -> aclError;
                /// Says which devices to profile and what to collect, or gives null.
                fn aclprofCreateConfig(devices: *mut u32, count: u32, metrics: aclprofAicoreMetrics, events: *const aclprofAicoreEvents, data: u64) -> *mut aclprofConfig;
                /// Frees that.
                fn aclprofDestroyConfig(config: *const aclprofConfig) -> aclError;
                /// Turns profiling on.
                fn aclprofStart(config: *const aclprofConfig) -> aclError;
                /// Turns it off.
                fn aclprofStop(config: *const aclprofConfig) -> aclError;
            }

            Operands since "8.5" {
                /// Describes a view for the `aclnn` operators, or gives null. The strides (null if it is contiguous) and the offset count elements from `storage`.
                fn aclCreateTensor(shape: *const i64, rank: u64, data_type: aclDataType, strides: *const i64, offset: i64, format: aclFormat, storage_shape: *const i64, storage_rank: u64, storage: *mut c_void) -> *mut aclTensor;
                /// Reads the address of a tensor's storage.
                fn aclGetRawTensorAddr(tensor: *const aclTensor, storage: *mut *mut c_void) -> aclnnStatus;
                /// Reads its offset.
                fn aclGetViewOffset(tensor: *const aclTensor, offset: *mut i64) -> aclnnStatus;
                /// Reads its element type.
                fn aclGetDataType(tensor: *const aclTensor, data_type: *mut aclDataType) -> aclnnStatus;
                /// Reads its format.
                fn aclGetFormat(tensor: *const aclTensor, format: *mut aclFormat) -> aclnnStatus;
                /// Reads its shape, as a list that the caller frees with C++'s `delete[]`.
                fn aclGetViewShape(tensor: *const aclTensor, shape: *mut *mut i64, rank: *mut u64) -> aclnnStatus;
                /// The same for its strides.
                fn aclGetViewStrides(tensor: *const aclTensor, strides: *mut *mut i64, rank: *mut u64) -> aclnnStatus;
                /// The same for its storage's shape.
                fn aclGetStorageShape(tensor: *const aclTensor, shape: *mut *mut i64, rank: *mut u64) -> aclnnStatus;
                /// Copies one number from host memory, or gives null.
                fn aclCreateScalar(value: *mut c_void, data_type: aclDataType) -> *mut aclScalar;
                /// Copies a list from host memory, or gives null.
                fn aclCreateIntArray(values: *const i64, count: u64) -> *mut aclIntArray;
                /// Takes over descriptions of tensors, or gives null.
                fn aclCreateTensorList(tensors: *const *const aclTensor, count: u64) -> *mut aclTensorList;
                /// Frees a list of tensors, and their descriptions.
                fn aclDestroyTensorList(list: *const aclTensorList) -> aclnnStatus;
                /// Frees a description, and not its memory. It must outlive both phases of its operators.
                fn aclDestroyTensor(tensor: *const aclTensor) -> aclnnStatus;
                /// Frees a scalar.
                fn aclDestroyScalar(scalar: *const aclScalar) -> aclnnStatus;
                /// Frees a list.
                fn aclDestroyIntArray(array: *const aclIntArray) -> aclnnStatus;
                /// Frees an executor that no second phase has taken.
                fn aclDestroyAclOpExecutor(executor: *mut aclOpExecutor) -> aclnnStatus;
            }
        }
    };
}
