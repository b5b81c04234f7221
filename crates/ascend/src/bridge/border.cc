// Calls the operators that C++ offers, and gives C++ the functions of CANN by their own names.

#include <atomic>

#include "ascend/aclnn.h"
#include "ascend/src/bridge/ffi.rs.h"

namespace ascend::detail {
namespace {

int32_t fail(int32_t status, const char* text) {
    set_error(status, {reinterpret_cast<const uint8_t*>(text), std::strlen(text)});
    return status;
}

template <class Body>
int32_t status_of(Body body) try {
    return body();
} catch (const Error& error) {
    if (error.status == 0) throw;
    return fail(error.status, error.what());
}

// One function of CANN's, in the back end that this thread uses.
template <class Function>
struct Forward;

template <class Result, class... Parameters>
struct Forward<Result(Parameters...)> {
    const char* name;
    std::atomic<size_t> addresses[3];

    Result operator()(Parameters... arguments) {
        constexpr bool is_status = std::is_same_v<Result, int32_t>;
        auto& address = addresses[begin_call()];
        if (!address) address = find(name);
        if (!address) {
            if constexpr (is_status) return ACL_ERROR_API_NOT_SUPPORT;
            else return Result();
        }
        auto function = reinterpret_cast<Result (*)(Parameters...)>(address.load());
        if constexpr (is_status) {
            int32_t status = function(arguments...);
            if (status != 0) note_failure(status);
            return status;
        } else {
            return function(arguments...);
        }
    }
};

}  // namespace

int32_t plan(const Operator& it, rust::Slice<const uint64_t> words) {
    return status_of([&] { return it.plan(words.data()); });
}

int32_t run(const Operator& it, size_t workspace, uint64_t size, size_t executor, Stream stream) {
    return status_of([&] {
        return it.run(reinterpret_cast<void*>(workspace), size, reinterpret_cast<aclOpExecutor*>(executor), stream);
    });
}

}  // namespace ascend::detail

// Hidden, so that CANN's own libraries never come here. Weak, so that a program may have its own.
#define ASCEND_DEFINE extern "C" __attribute__((weak, visibility("hidden")))
#define ASCEND_FORWARD(name, arguments)                                \
    static ascend::detail::Forward<decltype(name)> forward{#name, {}}; \
    return forward arguments;
#define ASCEND_CALL(result, name, parameters, arguments) \
    ASCEND_DEFINE result name parameters { ASCEND_FORWARD(name, arguments) }
#define ASCEND_RUN(name)                                                                                          \
    ASCEND_DEFINE aclnnStatus name(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream) { \
        if (ascend::detail::is_rust_executor(reinterpret_cast<size_t>(executor)))                                 \
            return ascend::detail::fail(ACLNN_ERR_PARAM_INVALID, #name ": the executor is a Rust operator's");    \
        ASCEND_FORWARD(name, (workspace, size, executor, stream))                                                 \
    }

#include "ascend/table/compiler.inc"
#include "ascend/table/operands.inc"
#include "ascend/table/operators.inc"
#include "ascend/table/runtime.inc"
