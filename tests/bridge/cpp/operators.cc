// Operators for Rust to call.

#include <cstdlib>
#include <functional>
#include <sstream>

#include "ascend/aclnn.h"
#include "tests.h"

using ascend::check;
using ascend::TensorInfo;

namespace {
thread_local int32_t live = 0;
thread_local std::string seen;

using Work = std::function<aclnnStatus(void* workspace, uint64_t size, aclrtStream stream)>;

struct Plan {
    Work work;
    explicit Plan(Work work) : work(std::move(work)) { live++; }
    ~Plan() { live--; }
};

aclnnStatus later(aclOpExecutor** executor, Work work) {
    *executor = reinterpret_cast<aclOpExecutor*>(new Plan(std::move(work)));
    return 0;
}

void discard(aclOpExecutor* executor) { delete reinterpret_cast<Plan*>(executor); }

aclnnStatus run(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream) {
    return std::unique_ptr<Plan>(reinterpret_cast<Plan*>(executor))->work(workspace, size, stream);
}

aclnnStatus fail(const std::string& how) {
    if (how == "exception") throw std::runtime_error("no luck \xff");
    if (how == "number") throw 7;
    if (how == "error") throw ascend::Error(ACLNN_ERR_INNER_TILING_ERROR, "no tiling fits");
    if (how == "cann") return aclrtCreateStream(nullptr);
    if (how == "status") aclrtCreateStream(nullptr);
    return how == "status" ? 4242 : 0;
}
}  // namespace

int32_t live_executors() { return live; }
rust::String last_seen() { return seen; }

#define OFFER(name)                                                                                     \
    aclnnStatus name(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream) {     \
        return run(workspace, size, executor, stream);                                                  \
    }                                                                                                   \
    ASCEND_EXPORT(name, discard)

// Its executor is CANN's own.
extern "C" aclnnStatus cxxAddGetWorkspaceSize(const aclTensor* x, const aclTensor* y, const aclScalar* alpha,
                                              aclTensor* out, uint64_t* size, aclOpExecutor** executor) {
    return aclnnAddGetWorkspaceSize(x, y, alpha, out, size, executor);
}
extern "C" aclnnStatus cxxAdd(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream) {
    return aclnnAdd(workspace, size, executor, stream);
}
ASCEND_EXPORT(cxxAdd, aclDestroyAclOpExecutor)

// out = x^2, through the workspace.
aclnnStatus cxxSquareGetWorkspaceSize(const aclTensor* x, aclTensor* out, uint64_t* size, aclOpExecutor** executor) {
    TensorInfo info(x);
    *size = info.bytes();
    return later(executor, [=](void* workspace, uint64_t bytes, aclrtStream stream) {
        auto square = ascend::make_tensor(workspace, info.type, info.shape);
        uint64_t none = 0;
        aclOpExecutor* mul = nullptr;
        check(aclnnMulGetWorkspaceSize(x, x, square.get(), &none, &mul));
        check(aclnnMul(nullptr, 0, mul, stream));
        return aclrtMemcpyAsync(TensorInfo(out).data, bytes, workspace, bytes, ACL_MEMCPY_DEVICE_TO_DEVICE, stream);
    });
}
OFFER(cxxSquare)

aclnnStatus cxxLookGetWorkspaceSize(const aclTensor* x, const aclTensor* absent, const aclIntArray* list,
                                    aclDataType type, const char* text, bool flag, int8_t tiny, int32_t small,
                                    int64_t large, float single, double twice, uint64_t*, aclOpExecutor** executor) {
    TensorInfo info(x);
    std::ostringstream out;
    for (size_t dim = 0; dim < info.shape.size(); dim++) out << info.shape[dim] << '/' << info.strides[dim] << ' ';
    out << info.type << ' ' << info.format << ' ' << info.is_contiguous() << ' ' << !absent << !!list << ' ' << type
        << ' ' << text << ' ' << flag << ' ' << +tiny << ' ' << small << ' ' << large << ' ' << single << ' ' << twice;
    seen = out.str();
    return later(executor, [=](void*, uint64_t, aclrtStream stream) {
        int32_t first = 0;
        check(aclrtSynchronizeStream(stream));
        check(aclrtMemcpy(&first, 4, info.data, 4, ACL_MEMCPY_DEVICE_TO_HOST));
        seen += " from " + std::to_string(first);
        return 0;
    });
}
OFFER(cxxLook)

// Fails as it is told to. Phase two first fills `out` with ones.
aclnnStatus cxxFailGetWorkspaceSize(const char* first, const char* second, uint64_t bytes, aclTensor* out,
                                    uint64_t* size, aclOpExecutor** executor) {
    if (aclnnStatus status = fail(first)) return status;
    *size = bytes;
    return later(executor, [=](void*, uint64_t, aclrtStream stream) {
        TensorInfo info(out);
        check(aclrtMemsetAsync(info.data, info.bytes(), 1, info.bytes(), stream));
        return fail(second);
    });
}
OFFER(cxxFail)

aclnnStatus cxxLaunchGetWorkspaceSize(aclrtFuncHandle kernel, float by, bool waits, aclTensor* out, uint64_t*,
                                      aclOpExecutor** executor) {
    return later(executor, [=](void*, uint64_t, aclrtStream stream) {
        TensorInfo info(out);
        check(aclrtMemsetAsync(info.data, info.bytes(), 0, info.bytes(), stream));
        ascend::launch(kernel, 1, stream, by, info.data, info.size());
        if (waits) aclrtSynchronizeStream(stream);
        return 0;
    });
}
OFFER(cxxLaunch)

aclnnStatus cxxLaunchBareGetWorkspaceSize(aclrtFuncHandle kernel, aclTensor* out, uint64_t*, aclOpExecutor** executor) {
    return later(executor, [=](void*, uint64_t, aclrtStream stream) {
        ascend::launch(kernel, 1, stream, int8_t(-3), TensorInfo(out).data, 0.5f);
        return 0;
    });
}
OFFER(cxxLaunchBare)

// Brings its own kernel, which fills eight elements.
aclnnStatus cxxEightGetWorkspaceSize(float value, aclTensor* out, uint64_t*, aclOpExecutor** executor) {
    const char* source = R"(
        #include "kernel_operator.h"
        extern "C" __global__ __aicore__ void eight(GM_ADDR out, float value) {
            AscendC::TPipe pipe;
            AscendC::TQue<AscendC::TPosition::VECOUT, 1> queue;
            AscendC::GlobalTensor<float> global;
            global.SetGlobalBuffer((__gm__ float*)out, 8);
            pipe.InitBuffer(queue, 1, 32);
            auto local = queue.AllocTensor<float>();
            AscendC::Duplicate(local, value, 8);
            queue.EnQue(local);
            local = queue.DeQue<float>();
            AscendC::DataCopy(global, local, 8);
            queue.FreeTensor(local);
        })";
    const char* option = "--npu-arch=dav-2201";
    aclrtcProg program = nullptr;
    size_t size = 0;
    check(aclrtcCreateProg(&program, source, "eight.asc", 0, nullptr, nullptr));
    check(aclrtcCompileProg(program, 1, &option));
    check(aclrtcGetBinDataSize(program, &size));
    std::vector<char> code(size);
    check(aclrtcGetBinData(program, code.data()));
    check(aclrtcDestroyProg(&program));
    return later(executor, [=](void*, uint64_t, aclrtStream stream) {
        aclrtBinHandle binary = nullptr;
        aclrtFuncHandle kernel = nullptr;
        check(aclrtBinaryLoadFromData(code.data(), code.size(), nullptr, &binary));
        check(aclrtBinaryGetFunction(binary, "eight", &kernel));
        ascend::launch(kernel, 1, stream, TensorInfo(out).data, value);
        check(aclrtSynchronizeStream(stream));
        return aclrtBinaryUnLoad(binary);
    });
}
OFFER(cxxEight)

aclnnStatus cxxMisdeclaredGetWorkspaceSize(double, uint64_t*, aclOpExecutor**) { std::abort(); }
OFFER(cxxMisdeclared)

// Both phases of a Rust operator, inside its own phase two.
ASCEND_IMPORT(rustGate, const aclTensor* x, const aclTensor* bias, float scale, aclTensor* out)
aclnnStatus cxxNestedGetWorkspaceSize(const aclTensor* x, aclTensor* out, uint64_t* size, aclOpExecutor** executor) {
    *size = 4096;
    return later(executor, [=](void* workspace, uint64_t bytes, aclrtStream stream) {
        uint64_t size = 0;
        aclOpExecutor* inner = nullptr;
        check(rustGateGetWorkspaceSize(x, nullptr, 1, out, &size, &inner));
        return rustGate(workspace, bytes, inner, stream);
    });
}
OFFER(cxxNested)
