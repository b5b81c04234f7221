// A core's place in the launch, printing and asserts.
#pragma once

#include <stdio.h>

namespace ascend_mock {

// The compiler's built-in variables. A macro would break a kernel's own variable of that name.
template <bool isIndex>
struct BuiltIn {
    operator int64_t() const { return isIndex ? block->index / block->ratio : block->count; }
};

template <bool isIndex>
int64_t Printed(BuiltIn<isIndex> value) { return value; }

template <typename... Arguments>
void Assert(bool holds, Site site, const char* condition, const char* format = "", Arguments... arguments)
{
    if (!holds) {
        char problem[1024];
        const int len = snprintf(problem, sizeof(problem) / 2, "the assertion `%.400s` failed%s", condition, *format ? ": " : "");
        snprintf(problem + len, sizeof(problem) - len, format, Printed(arguments)..., 0);
        Require(false, site, problem);
    }
}

} // namespace ascend_mock

namespace AscendC {

inline int64_t GetBlockIdx() { return ascend_mock::block->index; }
inline int64_t GetBlockNum() { return ascend_mock::block->count; }

template <typename... Arguments>
void printf(const char* format, Arguments... arguments)
{
    dprintf(1, format, ascend_mock::Printed(arguments)...);
}

inline void Trap(ASCEND_SITE) { ascend_mock::Require(false, site, "the kernel called Trap"); }

template <typename T>
void DumpTensor(const LocalTensor<T>& tensor, uint32_t tag, uint32_t count, const ShapeInfo& = {}, ASCEND_SITE)
{
    ASCEND_CALL(dump, ASCEND_DTYPE(T), nullptr, tensor.local, tag, count);
}

template <typename T>
void DumpTensor(const GlobalTensor<T>& tensor, uint32_t tag, uint32_t count, const ShapeInfo& = {}, ASCEND_SITE)
{
    ascend_mock::Require(tensor.start <= tensor.global.len, site, "the tensor starts out of bounds");
    ascend_mock::Global rest = {tensor.GetPhyAddr(0), tensor.global.len - tensor.start};
    ASCEND_CALL(dump, ASCEND_DTYPE(T), &rest, ascend_mock::Local(), tag, count);
}

template <typename Tensor>
void DumpAccChkPoint(const Tensor& tensor, uint32_t tag, uint32_t first, uint32_t count, ASCEND_SITE) { DumpTensor(tensor[first], tag, count, {}, site); }

} // namespace AscendC

#ifndef ASCEND_GENERATED
constexpr ascend_mock::BuiltIn<true> block_idx;
constexpr ascend_mock::BuiltIn<false> block_num;

#define PRINTF printf

#undef assert
#define assert ascendc_assert
#ifdef NDEBUG
#define ascendc_assert(...) void()
#else
#define ascendc_assert(condition, ...) \
    ((condition) ? void() : ascend_mock::Assert(false, ascend_mock::Site::Here(), #condition, ##__VA_ARGS__))
#endif

// A card's build drops these with their arguments, which may then name what only the vendor's CPU mode has.
#define ASSERT(...)
#define ASCENDC_ASSERT(...)
#define ASCENDC_DEBUG_ASSERT(...)
#define KERNEL_LOG(...)
#endif
