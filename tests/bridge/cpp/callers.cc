// C++ that calls Rust's operators. A case throws if it does not see what it expects.

#include <map>

#include "ascend/aclnn.h"
#include "tests.h"

using ascend::check;
using ascend::Owned;
using Floats = std::vector<float>;
using List = std::vector<int64_t>;

// out = scale * (x^2 + 10) + bias
ASCEND_IMPORT(rustGate, const aclTensor* x, const aclTensor* bias, float scale, aclTensor* out)
ASCEND_IMPORT(rustDo, const char* what, aclDataType type, aclTensor* out)
ASCEND_IMPORT(rustProduct, const aclTensor* x, const aclTensor* y, aclTensor* out)
ASCEND_IMPORT(rustMisdeclared, double number)

namespace {

#define EXPECT(condition) \
    if (!(condition)) throw std::logic_error("line " + std::to_string(__LINE__) + ": " #condition)

void fails(aclnnStatus status, aclnnStatus code, const std::string& part) {
    const char* said = aclGetRecentErrMsg();
    std::string text = said ? said : "nothing";
    if (status != code || text.find(part) == text.npos) {
        throw std::logic_error("expected \"" + part + "\", but got " + std::to_string(status) + ": " + text);
    }
}

void* upload(const Floats& values) {
    void* address = nullptr;
    size_t bytes = values.size() * 4;
    check(aclrtMalloc(&address, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
    check(aclrtMemcpy(address, bytes, values.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE));
    return address;
}

aclTensor* view(void* storage, List shape, List strides, int64_t offset, aclDataType type = ACL_FLOAT,
                aclFormat format = ACL_FORMAT_ND) {
    int64_t stored = 6;
    return aclCreateTensor(shape.data(), shape.size(), type, strides.empty() ? nullptr : strides.data(), offset, format,
                           &stored, 1, storage);
}

// A stream, an input and an output of six elements, and a workspace.
struct Rig {
    aclrtStream stream = nullptr;
    void *input = upload({1, 2, 3, 4, 5, 6}), *output = upload(Floats(6)), *workspace = upload(Floats(4096));
    Owned<aclTensor> x{view(input, {2, 3}, {}, 0)}, out{view(output, {2, 3}, {}, 0)};
    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;

    Rig() { check(aclrtCreateStream(&stream)); }
    ~Rig() {
        aclrtDestroyStream(stream);
        for (void* memory : {input, output, workspace}) aclrtFree(memory);
    }

    aclnnStatus plan() { return rustGateGetWorkspaceSize(x.get(), nullptr, 1, out.get(), &size, &executor); }
    aclnnStatus run() { return rustGate(workspace, size, executor, stream); }
    aclnnStatus plan_for(aclTensor* tensor) {
        x.reset(tensor);
        return plan();
    }
    aclnnStatus plan_to(const char* what) { return rustDoGetWorkspaceSize(what, ACL_INT8, out.get(), &size, &executor); }
    aclnnStatus run_it() { return rustDo(workspace, size, executor, stream); }

    Floats result() {
        Floats values(6);
        check(aclrtSynchronizeStream(stream));
        check(aclrtMemcpy(values.data(), 24, output, 24, ACL_MEMCPY_DEVICE_TO_HOST));
        return values;
    }
};

const Floats GATED = {11, 14, 19, 26, 35, 46};
const aclnnStatus INVALID = ACLNN_ERR_PARAM_INVALID, NULLPTR = ACLNN_ERR_PARAM_NULLPTR;

void plain() {
    Rig rig;
    check(rig.plan());
    EXPECT(rig.result() == Floats(6));
    check(rig.run());
    EXPECT(rig.result() == GATED);
    check(aclrtMemset(rig.output, 24, 0, 20));
    EXPECT(rig.result() == (Floats{0, 0, 0, 0, 0, 46}));
}

void views() {
    Rig rig;
    Owned<aclTensor> columns(view(rig.input, {2, 2}, {1, 3}, 1)), bias(view(rig.input, {2, 2}, {0, 0}, 5));
    Owned<aclTensor> gaps(view(rig.output, {2, 2}, {3, 1}, 1));
    check(rustGateGetWorkspaceSize(columns.get(), bias.get(), 2, gaps.get(), &rig.size, &rig.executor));
    columns.reset();
    check(rig.run());
    EXPECT(rig.result() == (Floats{0, 34, 76, 0, 44, 98}));

    rig.out.reset(view(nullptr, {0, 3}, {}, 0));
    check(rig.plan_for(view(nullptr, {0, 3}, {}, 0)));
    check(rig.run());
}

void types() {
    Rig rig;
    rig.out.reset(view(rig.output, {2}, {}, 0, ACL_FLOAT16));
    fails(rig.plan(), INVALID, "`out` is f16, but must be f32");
    fails(rig.plan_for(view(rig.input, {2}, {}, 0, ACL_INT32)), INVALID, "`x` is i32, but must be f32 or f16");
    fails(rig.plan_for(view(rig.input, {2}, {}, 0, aclDataType(16))), INVALID, "no element type 16");
    // The float 1 is the halves 0 and 1.875.
    check(rig.plan_for(view(rig.input, {2}, {}, 0, ACL_FLOAT16)));
    check(rig.run());
    uint16_t halves[2];
    std::memcpy(halves, rig.result().data(), 4);
    EXPECT(halves[0] == 0x4900 && halves[1] == 0x4ac2);
}

void bad_tensors() {
    Rig rig;
    void* in = rig.input;
    fails(rig.plan_for(nullptr), NULLPTR, "`x` is null");
    fails(rig.plan_for(view(in, {4}, {}, 0)), INVALID, "[2, 3]");
    fails(rig.plan_for(view(in, {2, 3}, {}, 1)), INVALID, "does not lie within its storage of 6");
    fails(rig.plan_for(view(in, {2, 3}, {INT64_MAX, 1}, 0)), INVALID, "does not lie within");
    fails(rig.plan_for(view(in, {2, 3}, {3, -1}, 2)), INVALID, "must not be negative");
    fails(rig.plan_for(view(in, {2, 3}, {1, 1}, 0)), INVALID, "run into each other");
    fails(rig.plan_for(view(in, List(9, 1), {}, 0)), INVALID, "the most is 8");
    fails(rig.plan_for(view(in, {INT64_MAX, INT64_MAX}, {0, 0}, 0)), INVALID, "larger than any memory");
    fails(rig.plan_for(view(nullptr, {2, 3}, {}, 0)), INVALID, "null, or is not aligned");
    fails(rig.plan_for(view(in, {2, 3}, {}, 0, ACL_FLOAT, aclFormat(3))), INVALID, "has format 3");
    fails(rig.plan_for(view(in, {2, 3}, {}, 0, ACL_FLOAT, ACL_FORMAT_FRACTAL_NZ)), INVALID, "in fractals");
    fails(rig.plan_for(view(rig.output, {3}, {}, 3)), INVALID, "`x` and `out` overlap");
    rig.out.reset(view(rig.output, {2, 3}, {0, 1}, 0));
    fails(rig.plan_for(view(in, {2, 3}, {}, 0)), INVALID, "is broadcast");
    EXPECT(rig.executor == nullptr);
}

void bad_handles() {
    Rig rig;
    fails(rustGateGetWorkspaceSize(rig.x.get(), nullptr, 1, rig.out.get(), nullptr, &rig.executor), NULLPTR, "Size");
    fails(rustGateGetWorkspaceSize(rig.x.get(), nullptr, 1, rig.out.get(), &rig.size, nullptr), NULLPTR, "executor");
    fails(rig.plan_to(nullptr), NULLPTR, "`what` is null");
    fails(aclGetViewShape(rig.x.get(), nullptr, &rig.size), NULLPTR, "null");
    fails(rig.run(), NULLPTR, "`executor` is null");
    fails(rustMisdeclaredGetWorkspaceSize(1, &rig.size, &rig.executor), INVALID, "(double, uint64_t*, aclOpExecutor**)");

    check(aclnnNegGetWorkspaceSize(rig.x.get(), rig.out.get(), &rig.size, &rig.executor));
    fails(rig.run(), INVALID, "is not an executor that its phase one made");
    check(aclDestroyAclOpExecutor(rig.executor));

    check(rig.plan());
    fails(rig.run_it(), INVALID, "the executor is one of rustGate");
    fails(aclnnNeg(nullptr, 0, rig.executor, rig.stream), INVALID, "a Rust operator's");
    check(rig.run());
    fails(rig.run(), INVALID, "has been run or destroyed");
    fails(aclDestroyAclOpExecutor(rig.executor), INVALID, "has been run or destroyed");
    EXPECT(rig.result() == GATED);
}

void bad_workspaces() {
    Rig rig;
    auto run_in = [&](void* workspace, uint64_t less) {
        check(rig.plan());
        return rustGate(workspace, rig.size - less, rig.executor, rig.stream);
    };
    fails(run_in(rig.workspace, 1), INVALID, "phase one asked for a workspace of");
    fails(run_in(nullptr, 0), INVALID, "but it has 0");
    fails(run_in(static_cast<char*>(rig.workspace) + 4, 0), INVALID, "not aligned");
    fails(run_in(rig.input, 0), INVALID, "the workspace overlaps `x`");
    fails(rig.run(), INVALID, "has been run or destroyed");
    EXPECT(rig.result() == Floats(6));
}

void failures() {
    Rig rig;
    fails(rig.plan_to("panic"), ACLNN_ERR_INNER, "rustDo panicked: no i8 today");
    fails(rig.plan_to("replace"), INVALID, "was replaced");
    fails(rig.plan_to("refuse"), INVALID, "aclnnNeg");
    fails(rig.plan_to("throw in one"), ACLNN_ERR_INNER, "cxxFailGetWorkspaceSize threw an exception: no luck");
    check(rig.plan_to("throw in two"));
    fails(rig.run_it(), ACLNN_ERR_INNER, "cxxFail threw an exception: no luck");
    check(rig.plan_to("panic in two"));
    fails(rig.run_it(), ACLNN_ERR_INNER, "rustDo panicked: dropped");
    EXPECT(aclGetRecentErrMsg() == nullptr);
    rig.result();
}

void fault() {
    Rig rig;
    check(rig.plan_to("fault"));
    check(rig.run_it());
    fails(aclrtSynchronizeStream(rig.stream), ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, "kernel");
}

void abandoned() {
    Rig rig;
    check(rig.plan());
    check(aclDestroyAclOpExecutor(rig.executor));
    check(rig.plan());
    Owned<aclOpExecutor> owner(rig.executor);
}

// The stream cannot go on until all the calls have returned. Their host data must outlive them.
void held_up() {
    Rig rig, other;
    aclrtNotify notify = nullptr;
    check(aclrtCreateNotify(&notify, 0));
    check(aclrtWaitAndResetNotify(notify, rig.stream, 0));
    check(rig.plan());
    check(rig.run());
    check(other.plan_to("upload"));
    check(other.run_it());
    EXPECT(other.result() == Floats(6, 7));
    check(aclrtRecordNotify(notify, other.stream));
    EXPECT(rig.result() == GATED);
    other.result();
    check(aclrtDestroyNotify(notify));
}

void captured() {
    Rig rig;
    aclmdlRI graph = nullptr;
    check(rig.plan());
    check(aclmdlRICaptureBegin(rig.stream, ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL));
    check(rig.run());
    check(aclmdlRICaptureEnd(rig.stream, &graph));
    check(rig.plan_to("upload"));
    check(aclDestroyAclOpExecutor(rig.executor));
    check(aclmdlRIExecuteAsync(graph, rig.stream));
    EXPECT(rig.result() == GATED);
    check(aclmdlRIDestroy(graph));
}

// With no help from Rust, in the default context and in one of its own.
void program() {
    aclInit(nullptr);
    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    fails(rustDoGetWorkspaceSize("", ACL_INT8, nullptr, &size, &executor), ACL_ERROR_RT_CONTEXT_NULL, "context");
    check(aclrtSetDevice(0));
    plain();
    aclrtContext context = nullptr;
    check(aclrtCreateContext(&context, 0));
    plain();
    check(aclrtDestroyContext(context));
    check(aclrtSetDevice(0));
    plain();
    check(aclrtResetDevice(0));
    check(aclrtResetDevice(0));
    check(aclFinalize());
}

}  // namespace

#define CASE(name) {#name, name}

void run_case(rust::Str name) {
    const std::map<std::string, void (*)()> cases = {
        CASE(plain),    CASE(views), CASE(types),     CASE(bad_tensors), CASE(bad_handles), CASE(bad_workspaces),
        CASE(failures), CASE(fault), CASE(abandoned), CASE(held_up),     CASE(captured),    CASE(program),
    };
    cases.at(std::string(name))();
}

void negate(ascend::Stream stream, const aclTensor* x, aclTensor* out) {
    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    check(aclnnNegGetWorkspaceSize(x, out, &size, &executor));
    check(aclnnNeg(nullptr, 0, executor, stream));
}

void product(ascend::Stream stream, const aclTensor* x, const aclTensor* y, aclTensor* out, aclTensor* workspace) {
    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    ascend::TensorInfo room(workspace);
    check(rustProductGetWorkspaceSize(x, y, out, &size, &executor));
    check(rustProduct(room.data, room.bytes(), executor, stream));
}

aclTensor* columns_of_six() { return view(upload({1, 2, 3, 4, 5, 6}), {2, 2}, {1, 3}, 1); }

void free_tensor(aclTensor* tensor) {
    void* storage = nullptr;
    check(aclGetRawTensorAddr(tensor, &storage));
    check(aclrtFree(storage));
    check(aclDestroyTensor(tensor));
}
