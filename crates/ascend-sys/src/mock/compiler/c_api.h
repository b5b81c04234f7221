// The C API: the same instructions, on pointers into the unified buffer.
#pragma once

namespace ascend_mock {

// The place of a `__ubuf__` array, for as long as it is in scope. They lie from the memory's end down.
struct Array {
    const Array* const outer = registers.arrays;
    Local local;
    void* start;

    Array(uint32_t bytes, Site site)
    {
        const Local rest = Rest(0, site);
        const uint32_t end = outer ? outer->local.offset : rest.offset + rest.bytes;
        Require(rest.offset + Blocks(bytes) <= end, site, "with this one, the __ubuf__ arrays need more than the unified buffer has; use smaller tiles");
        local = {uint32_t(end - Blocks(bytes)), uint32_t(Blocks(bytes))};
        start = reinterpret_cast<void*>(Window(site) + local.offset);
        ASCEND_CALL(blank, local);
        registers.arrays = this;
    }
    Array(const Array&) = delete;
    ~Array() { registers.arrays = outer; }
};

// What a pointer may reach: the rest of its array, or else of the unified buffer.
inline Local Reach(const void* pointer, Site site)
{
    const uint64_t address = reinterpret_cast<uint64_t>(pointer);
    Require(address < AscendC::TOTAL_UB_SIZE || address - Window(site) < AscendC::TOTAL_UB_SIZE, site,
        "this pointer is not into the unified buffer; the mock knows those from GetPhyAddr, and arrays that are each declared as `__ubuf__ T name[N];`");
    const Local rest = Onwards(address, site);
    for (const Array* array = registers.arrays; array; array = array->outer) {
        if (rest.offset - array->local.offset < array->local.bytes) {
            ASCEND_CALL(notice, array->local);
            return After(array->local, rest.offset - array->local.offset);
        }
    }
    return rest;
}

template <typename T, typename Source, typename... Others>
Issue IssueAt(Site site, Instruction instruction, T* dst, Source* first, Others*... others)
{
    return Issue::Of<T, std::remove_const_t<Source>>(instruction, Reach(dst, site), Reach(first, site), Reach(others, site)...);
}

// The elements that a copy takes a pointer into global memory to have.
template <typename T>
auto TensorAt(const T* address)
{
    return GlobalAt(static_cast<const std::conditional_t<std::is_void_v<T>, uint8_t, T>*>(address));
}

template <typename T>
void LoadAt(void* dst, const T* src, Bursts bursts, Padding padding, Site site)
{
    const auto from = TensorAt(src);
    bursts.start = from.start;
    Load({Reach(dst, site)}, from, bursts, padding, site);
}

template <typename T>
void StoreAt(T* dst, const void* src, Bursts bursts, Site site)
{
    const auto to = TensorAt(dst);
    bursts.start = to.start;
    Store(to, {Reach(src, site)}, bursts, site);
}

} // namespace ascend_mock

#define __ubuf__

// What the declaration of a `__ubuf__` array is rewritten to. The last statement keeps it within functions.
#define ASCEND_UB_ARRAY(name, ...) \
    ascend_mock::Array name##_place(sizeof(__VA_ARGS__), ascend_mock::Site::Here()); \
    auto& name = *static_cast<std::add_pointer_t<__VA_ARGS__>>(name##_place.start); \
    (void)name

inline void asc_init(ASCEND_SITE) { AscendC::InitSocState(site); }
inline int64_t asc_get_block_idx() { return block_idx; }
inline int64_t asc_get_block_num() { return block_num; }
inline int64_t asc_get_sub_block_id() { return AscendC::GetSubBlockIdx(); }
inline int64_t asc_get_sub_block_num() { return AscendC::GetSubBlockNum(); }
inline uint64_t asc_get_phy_buf_addr(uint64_t offset, ASCEND_SITE) { return ascend_mock::Window(site) + offset; }

inline void asc_sync(ASCEND_SITE) { pipe_barrier(PIPE_ALL, site); }
#define asc_sync_pipe pipe_barrier
#define asc_sync_notify set_flag
#define asc_sync_wait wait_flag

inline void asc_set_mask_count() { AscendC::SetMaskCount(); }
inline void asc_set_mask_norm() { AscendC::SetMaskNorm(); }
inline void asc_set_vector_mask(uint64_t high, uint64_t low) { AscendC::SetVectorMask<uint8_t>(high, low); }

#define ASCEND_LIST(...) __VA_ARGS__

// A call with a count, and the same that then waits for all pipes.
#define ASCEND_C_SYNCED(name, types, parameters, ...) \
    template <ASCEND_##types> \
    void name(ASCEND_LIST parameters, uint32_t count, ASCEND_SITE) { __VA_ARGS__; } \
    template <ASCEND_##types> \
    void name##_sync(ASCEND_LIST parameters, uint32_t count, ASCEND_SITE) { __VA_ARGS__, asc_sync(site); }

ASCEND_C_SYNCED(asc_copy_gm2ub, ONE, (void* dst, const T* src), ascend_mock::LoadAt(dst, src, {0, 1, count, 0, 0, true}, {}, site))
ASCEND_C_SYNCED(asc_copy_ub2gm, ONE, (T* dst, const void* src), ascend_mock::StoreAt(dst, src, {0, 1, count, 0, 0, true}, site))
ASCEND_C_SYNCED(asc_copy_gm2ub_align, ONE, (T* dst, const T* src), ascend_mock::LoadAt(dst, src, {0, 1, count, 0, 0, false}, {}, site))
ASCEND_C_SYNCED(asc_copy_ub2gm_align, ONE, (T* dst, const T* src), ascend_mock::StoreAt(dst, src, {0, 1, count, 0, 0, false}, site))
ASCEND_C_SYNCED(asc_copy_ub2ub, ONE, (T* dst, const void* src), ascend_mock::Move(ascend_mock::Reach(dst, site), ascend_mock::Reach(src, site), count, site))

template <typename T>
void asc_copy_gm2ub(void* dst, const T* src, uint16_t rows, uint16_t blocks, uint16_t srcGap, uint16_t dstGap, ASCEND_SITE)
{
    ascend_mock::LoadAt(dst, src, {0, rows, blocks * 32u, srcGap * 32u, dstGap, true}, {}, site);
}

template <typename T>
void asc_copy_ub2gm(T* dst, const void* src, uint16_t rows, uint16_t blocks, uint16_t srcGap, uint16_t dstGap, ASCEND_SITE)
{
    ascend_mock::StoreAt(dst, src, {0, rows, blocks * 32u, dstGap * 32u, srcGap, true}, site);
}

template <typename T>
void asc_copy_gm2ub_align(T* dst, const T* src, uint16_t rows, uint32_t bytes, uint8_t left, uint8_t right, uint32_t srcGap, uint32_t dstGap, ASCEND_SITE)
{
    ascend_mock::LoadAt(dst, src, {0, rows, bytes, srcGap, dstGap, false}, ascend_mock::PaddingOf(false, left, right, 0), site);
}

template <typename T>
void asc_copy_ub2gm_align(T* dst, const T* src, uint16_t rows, uint32_t bytes, uint8_t, uint8_t, uint32_t srcGap, uint32_t dstGap, ASCEND_SITE)
{
    ascend_mock::StoreAt(dst, src, {0, rows, bytes, dstGap, srcGap, false}, site);
}

// The strides of each form, and the walk that they come to. All take their mask from the register.
#define ASCEND_C_BY_1 uint16_t dstBlock, uint16_t block, uint16_t dstRepeat, uint16_t repeat
#define ASCEND_C_BY_2 uint8_t dstBlock, uint8_t aBlock, uint8_t bBlock, uint8_t dstRepeat, uint8_t aRepeat, uint8_t bRepeat
#define ASCEND_C_BY_0 uint16_t dstBlock, uint16_t dstRepeat
#define ASCEND_C_OVER_1 dstBlock, dstRepeat, block, repeat
#define ASCEND_C_OVER_2 dstBlock, dstRepeat, aBlock, aRepeat, bBlock, bRepeat
#define ASCEND_C_OVER_0 dstBlock, dstRepeat
#define ASCEND_C_FORMS(name, types, sources, parameters, ...) \
    ASCEND_C_SYNCED(name, types, parameters, __VA_ARGS__.Counted(count, site)) \
    template <ASCEND_##types> \
    void name(ASCEND_LIST parameters, uint8_t times, ASCEND_C_BY_##sources, ASCEND_SITE) { __VA_ARGS__.Masked({times, ASCEND_C_OVER_##sources}, site); }
#define ASCEND_C_ISSUE(id, ...) ascend_mock::IssueAt(site, ascend_mock::Instruction::id, dst, __VA_ARGS__)

#define ASCEND_C_BINARY(name, id) ASCEND_C_FORMS(asc_##name, TWO, 2, (T* dst, U* a, U* b), ASCEND_C_ISSUE(id, a, b))
#define ASCEND_C_UNARY(name, id) ASCEND_C_FORMS(asc_##name, TWO, 1, (T* dst, U* a), ASCEND_C_ISSUE(id, a))
#define ASCEND_C_SCALAR(name, id) ASCEND_C_FORMS(asc_##name, TWO, 1, (T* dst, U* a, std::decay_t<U> value), ASCEND_C_ISSUE(id, a).With(value))

ASCEND_C_BINARY(add, Add) ASCEND_C_BINARY(sub, Sub) ASCEND_C_BINARY(mul, Mul) ASCEND_C_BINARY(div, Div)
ASCEND_C_BINARY(max, Max) ASCEND_C_BINARY(min, Min) ASCEND_C_BINARY(and, And) ASCEND_C_BINARY(or, Or)
ASCEND_C_BINARY(add_relu, AddRelu) ASCEND_C_BINARY(sub_relu, SubRelu)
ASCEND_C_BINARY(mul_add, FusedMulAdd) ASCEND_C_BINARY(mul_add_relu, FusedMulAddRelu) ASCEND_C_BINARY(fma, MulAddDst)
ASCEND_C_UNARY(exp, Exp) ASCEND_C_UNARY(log, Ln) ASCEND_C_UNARY(sqrt, Sqrt) ASCEND_C_UNARY(rsqrt, Rsqrt)
ASCEND_C_UNARY(rcp, Reciprocal) ASCEND_C_UNARY(abs, Abs) ASCEND_C_UNARY(relu, Relu) ASCEND_C_UNARY(not, Not)
ASCEND_C_SCALAR(add_scalar, Adds) ASCEND_C_SCALAR(mul_scalar, Muls) ASCEND_C_SCALAR(max_scalar, Maxs) ASCEND_C_SCALAR(min_scalar, Mins)
ASCEND_C_SCALAR(leakyrelu, LeakyRelu) ASCEND_C_SCALAR(shiftleft, ShiftLeft) ASCEND_C_SCALAR(shiftright, ShiftRight) ASCEND_C_SCALAR(axpy, Axpy)
ASCEND_C_FORMS(asc_duplicate, ONE, 0, (T* dst, std::decay_t<T> value), ASCEND_C_ISSUE(Duplicate, dst).With(value))

#define ASCEND_C_CAST(name, mode) ASCEND_C_FORMS(asc_##name, TWO, 1, (T* dst, U* a), ASCEND_C_ISSUE(Cast, a).In(AscendC::RoundMode::CAST_##mode))
#define ASCEND_C_ROUNDED(name) \
    ASCEND_C_CAST(name##_rn, RINT) ASCEND_C_CAST(name##_rna, ROUND) ASCEND_C_CAST(name##_rd, FLOOR) ASCEND_C_CAST(name##_ru, CEIL) ASCEND_C_CAST(name##_rz, TRUNC)

ASCEND_C_CAST(half2float, NONE) ASCEND_C_CAST(bfloat162float, NONE) ASCEND_C_CAST(int322float, NONE) ASCEND_C_CAST(float2half, NONE)
ASCEND_C_ROUNDED(float2half) ASCEND_C_ROUNDED(float2bfloat16) ASCEND_C_ROUNDED(float2int32)

template <typename T>
void asc_dump_gm(T* tensor, uint32_t tag, uint32_t count, ASCEND_SITE) { AscendC::DumpTensor(ascend_mock::GlobalAt(tensor), tag, count, {}, site); }

#define ASCEND_C_DUMP(name, position) \
    template <typename T> \
    void name(T* tensor, uint32_t tag, uint32_t count, ASCEND_SITE) \
    { \
        AscendC::DumpTensor(AscendC::LocalTensor<T>(AscendC::TPosition::position, reinterpret_cast<uint64_t>(tensor), count, site), tag, count, {}, site); \
    }
ASCEND_C_DUMP(asc_dump_ubuf, VECCALC) ASCEND_C_DUMP(asc_dump_l1buf, A1) ASCEND_C_DUMP(asc_dump_cbuf, CO1)
