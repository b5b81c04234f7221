// out = x + activation(x), as a two-phase operator: a kernel into the workspace, then aclnnAdd.

#include "ascend/aclnn.h"
#include "ascend/bridge.h"

namespace {
struct Plan {
    aclrtFuncHandle activation;
    const aclTensor* x;
    aclTensor* out;
};
}  // namespace

aclnnStatus residualGetWorkspaceSize(aclrtFuncHandle activation, const aclTensor* x, aclTensor* out,
                                     uint64_t* workspaceSize, aclOpExecutor** executor) {
    ascend::TensorInfo input(x), output(out);
    if (!input.is_contiguous()) throw std::invalid_argument("x must be contiguous");
    if (!output.is_contiguous() || output.shape != input.shape) {
        throw std::invalid_argument("out must be contiguous, and have the shape of x");
    }
    *workspaceSize = input.bytes();
    *executor = reinterpret_cast<aclOpExecutor*>(new Plan{activation, x, out});
    return ACL_SUCCESS;
}

void residualDiscard(aclOpExecutor* executor) { delete reinterpret_cast<Plan*>(executor); }

aclnnStatus residual(void* workspace, uint64_t, aclOpExecutor* executor, aclrtStream stream) {
    std::unique_ptr<Plan> plan(reinterpret_cast<Plan*>(executor));
    ascend::TensorInfo x(plan->x);
    // A Rust kernel takes each buffer as an address and a length.
    ascend::launch(plan->activation, 8, stream, x.data, x.size(), workspace, x.size());

    float one = 1;
    ascend::Owned<aclScalar> alpha(aclCreateScalar(&one, ACL_FLOAT));
    auto activated = ascend::make_tensor(workspace, x.type, x.shape);
    uint64_t size = 0;
    aclOpExecutor* add = nullptr;
    ascend::check(aclnnAddGetWorkspaceSize(plan->x, activated.get(), alpha.get(), plan->out, &size, &add));
    // Contiguous tensors of one type need no workspace. If they did, this would fail and say so.
    return aclnnAdd(nullptr, 0, add, stream);
}

ASCEND_EXPORT(residual, residualDiscard)
