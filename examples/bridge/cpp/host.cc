// An ordinary CANN program, whose operator happens to be written in Rust.

#include "host.h"

#include "ascend/bridge.h"

using ascend::check;

ASCEND_IMPORT(rustGate, const aclTensor* x, const aclTensor* y, aclTensor* out)

namespace {
using Memory = std::unique_ptr<void, decltype(&aclrtFree)>;

Memory allocate(size_t bytes) {
    void* address = nullptr;
    if (bytes > 0) check(aclrtMalloc(&address, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
    return Memory(address, aclrtFree);
}

struct Vector {
    Memory memory;
    ascend::Owned<aclTensor> tensor;

    explicit Vector(rust::Slice<const float> values) : memory(allocate(values.size() * sizeof(float))) {
        size_t bytes = values.size() * sizeof(float);
        check(aclrtMemcpy(memory.get(), bytes, values.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE));
        tensor = ascend::make_tensor(memory.get(), ACL_FLOAT, {int64_t(values.size())});
    }
};
}  // namespace

rust::Vec<float> gate_from_cxx(rust::Slice<const float> xs, rust::Slice<const float> ys) {
    Vector x(xs), y(ys), out(xs);
    aclrtStream stream = nullptr;  // The context's default stream.

    // ANCHOR: phases
    uint64_t size = 0;
    aclOpExecutor* made = nullptr;
    check(rustGateGetWorkspaceSize(x.tensor.get(), y.tensor.get(), out.tensor.get(), &size, &made));
    ascend::Owned<aclOpExecutor> executor(made);  // Frees it if the next line throws.
    Memory workspace = allocate(size);
    check(rustGate(workspace.get(), size, executor.release(), stream));
    check(aclrtSynchronizeStream(stream));
    // ANCHOR_END: phases

    rust::Vec<float> result;
    for (float value : xs) result.push_back(value);
    size_t bytes = result.size() * sizeof(float);
    check(aclrtMemcpy(result.data(), bytes, out.memory.get(), bytes, ACL_MEMCPY_DEVICE_TO_HOST));
    return result;
}
