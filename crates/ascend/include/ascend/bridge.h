// Operators that cross between C++ and the `ascend` crate. It needs C++17.
#pragma once

#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "cann.h"

// Offers `name##GetWorkspaceSize` and `name` to Rust. `discard` frees an executor that will never
// reach phase two: it is aclDestroyAclOpExecutor, unless the executor is a type of your own.
#define ASCEND_EXPORT(name, discard)                                                        \
    extern "C" const ::ascend::detail::Operator* ascend_export_##name() {                   \
        static const auto it = ::ascend::detail::offer<name##GetWorkspaceSize>(             \
            name##GetWorkspaceSize, name, [](aclOpExecutor* executor) { discard(executor); }); \
        return &it;                                                                         \
    }

// Declares the two phases of an operator that Rust exports. Phase one fails if Rust has other parameters.
#define ASCEND_IMPORT(name, ...)                                                              \
    extern "C" aclnnStatus name##GetWorkspaceSize(__VA_ARGS__, uint64_t*, aclOpExecutor**);   \
    extern "C" aclnnStatus name(void*, uint64_t, aclOpExecutor*, aclrtStream);                \
    extern "C" void ascend_import_##name(const char* signature);                              \
    [[maybe_unused]] static const bool ascend_imported_##name =                               \
        (ascend_import_##name(::ascend::detail::signature(name##GetWorkspaceSize).c_str()), true);

// These two stand in for aclDestroyAclOpExecutor and aclGetRecentErrMsg, and know Rust's operators too.
// Only code in another shared library needs to call them by these names.
extern "C" aclnnStatus ascendDestroyExecutor(aclOpExecutor* executor);
extern "C" const char* ascendGetRecentErrMsg();

namespace ascend {

// A failure with one of CANN's codes. Rust gets both the code and the text.
class Error : public std::runtime_error {
public:
    Error(int32_t status, const std::string& text) : std::runtime_error(text), status(status) {}
    int32_t status;
};

// Throws an Error with the text of the call that has just returned `status`, unless that is 0.
inline void check(int32_t status) {
    if (status == 0) return;
    const char* text = ascendGetRecentErrMsg();
    throw Error(status, text ? text : "a call failed with error " + std::to_string(status));
}

// A stream, as a parameter of a `#[cxx::bridge]` function.
struct Stream {
    aclrtStream handle;
    operator aclrtStream() const { return handle; }
};

struct Destroy {
    void operator()(aclTensor* tensor) const { aclDestroyTensor(tensor); }
    void operator()(aclScalar* scalar) const { aclDestroyScalar(scalar); }
    void operator()(aclIntArray* array) const { aclDestroyIntArray(array); }
    void operator()(aclOpExecutor* executor) const { ascendDestroyExecutor(executor); }
};

// Owns one of those handles. Give phase two `executor.release()`.
template <class Handle>
using Owned = std::unique_ptr<Handle, Destroy>;

// What an aclTensor describes.
struct TensorInfo {
    void* data;  // The first element, in device memory.
    aclDataType type;
    aclFormat format;
    std::vector<int64_t> shape, strides;

    explicit TensorInfo(const aclTensor* tensor) {
        if (!tensor) throw Error(ACLNN_ERR_PARAM_NULLPTR, "the tensor is null");
        int64_t offset = 0;
        check(aclGetRawTensorAddr(tensor, &data));
        check(aclGetViewOffset(tensor, &offset));
        check(aclGetDataType(tensor, &type));
        check(aclGetFormat(tensor, &format));
        data = static_cast<char*>(data) + offset * aclDataTypeSize(type);
        for (auto [read, list] : {std::pair(aclGetViewShape, &shape), std::pair(aclGetViewStrides, &strides)}) {
            int64_t* values = nullptr;
            uint64_t count = 0;
            check(read(tensor, &values, &count));
            std::unique_ptr<int64_t[]> owner(values);
            list->assign(values, values + count);
        }
    }

    uint64_t size() const {
        uint64_t size = 1;
        for (int64_t length : shape) size *= length;
        return size;
    }

    uint64_t bytes() const { return size() * aclDataTypeSize(type); }

    bool is_contiguous() const {
        int64_t step = 1;
        for (size_t dim = shape.size(); dim-- > 0; step *= shape[dim]) {
            if (shape[dim] != 1 && strides[dim] != step) return size() == 0;
        }
        return true;
    }
};

// Describes contiguous device memory.
inline Owned<aclTensor> make_tensor(void* data, aclDataType type, const std::vector<int64_t>& shape) {
    std::vector<int64_t> strides(shape.size(), 1);
    for (size_t dim = shape.size(); dim-- > 1;) strides[dim - 1] = strides[dim] * shape[dim];
    aclTensor* tensor = aclCreateTensor(shape.data(), shape.size(), type, strides.data(), 0, ACL_FORMAT_ND,
                                        shape.data(), shape.size(), data);
    if (!tensor) throw Error(ACLNN_ERR_INNER_NULLPTR, "CANN could not describe a tensor");
    return Owned<aclTensor>(tensor);
}

// Queues a kernel. Each argument must have the type of its parameter.
template <class... Arguments>
void launch(aclrtFuncHandle kernel, uint32_t blocks, aclrtStream stream, const Arguments&... arguments) {
    static_assert((std::is_trivially_copyable_v<Arguments> && ...), "a kernel takes plain data");
    alignas(8) char packed[(8 + ... + (sizeof(Arguments) + alignof(Arguments) + 4))] = {};
    size_t end = 0;
    [[maybe_unused]] auto put = [&](const void* value, size_t size, size_t align) {
        align = align < 4 ? 4 : align;
        end = (end + align - 1) / align * align;
        std::memcpy(packed + end, value, size);
        end += size;
    };
    (put(&arguments, sizeof(Arguments), alignof(Arguments)), ...);
    size_t size = end == 0 ? 8 : (end + 7) / 8 * 8;
    check(aclrtLaunchKernelWithHostArgs(kernel, blocks, stream, nullptr, packed, size, nullptr, 0));
}

namespace detail {

struct Operator {
    std::string signature;
    // Each word starts with the bytes of one argument.
    aclnnStatus (*plan)(const uint64_t* words);
    aclnnStatus (*run)(void*, uint64_t, aclOpExecutor*, aclrtStream);
    void (*discard)(aclOpExecutor*);
};

template <class T>
constexpr bool never = false;

// The type's name, as Rust spells it too. CANN's operators are loose about const, so that is left out.
template <class T>
std::string name_of() {
    using std::is_same_v;
    if constexpr (std::is_pointer_v<T>) return name_of<std::remove_const_t<std::remove_pointer_t<T>>>() + "*";
    else if constexpr (is_same_v<T, aclTensor>) return "aclTensor";
    else if constexpr (is_same_v<T, aclScalar>) return "aclScalar";
    else if constexpr (is_same_v<T, aclIntArray>) return "aclIntArray";
    else if constexpr (is_same_v<T, aclOpExecutor>) return "aclOpExecutor";
    else if constexpr (is_same_v<T, void>) return "void";
    else if constexpr (is_same_v<T, char>) return "char";
    else if constexpr (is_same_v<T, bool>) return "bool";
    else if constexpr (is_same_v<T, float>) return "float";
    else if constexpr (is_same_v<T, double>) return "double";
    else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>)
        return (std::is_unsigned_v<T> ? "uint" : "int") + std::to_string(8 * sizeof(T)) + "_t";
    else static_assert(never<T>, "this type cannot be a parameter of an operator that crosses to or from Rust");
}

template <class... Parameters>
std::string signature(aclnnStatus (*)(Parameters...)) {
    std::string text;
    ((text += (text.empty() ? "" : ", ") + name_of<Parameters>()), ...);
    return text;
}

template <class T>
T from_word(uint64_t word) {
    T value;
    std::memcpy(&value, &word, sizeof value);
    return value;
}

template <auto plan, class... Parameters, size_t... index>
aclnnStatus unpack(const uint64_t* words, std::index_sequence<index...>) {
    return plan(from_word<Parameters>(words[index])...);
}

template <auto plan, class... Parameters>
Operator offer(aclnnStatus (*typed)(Parameters...), decltype(Operator::run) run, decltype(Operator::discard) discard) {
    auto erased = [](const uint64_t* words) {
        return unpack<plan, Parameters...>(words, std::index_sequence_for<Parameters...>());
    };
    return {signature(typed), erased, run, discard};
}

}  // namespace detail
}  // namespace ascend
