// Ascend C for the mock device: each call goes to the core's C table, which checks and runs it.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

// Device code is inlined whole, so GCC refuses recursion, as the vendor's compiler does.
#define __aicore__ __attribute__((always_inline))
#define __global__
#define __gm__
#define GM_ADDR uint8_t*
#define KERNEL_TASK_TYPE_DEFAULT(type)

namespace ascend_mock {

// What `float` means in a kernel. As on a card, it converts neither to nor from an unsigned integer,
// and never meets a `double`.
struct Float {
    float value;
    Float() = default;
    constexpr Float(float value) : value(value) {}
    constexpr explicit Float(int32_t value) : value(static_cast<float>(value)) {}
    constexpr explicit Float(int64_t value) : value(static_cast<float>(value)) {}
    Float(uint8_t) = delete;
    Float(uint16_t) = delete;
    Float(uint32_t) = delete;
    Float(uint64_t) = delete;
    Float(double) = delete;
    constexpr explicit operator int64_t() const { return static_cast<int64_t>(value); }
    constexpr Float operator-() const { return -value; }

#define ASCEND_OPERATOR(Result, op) \
    friend constexpr Result operator op(Float a, Float b) { return a.value op b.value; }
    ASCEND_OPERATOR(Float, +) ASCEND_OPERATOR(Float, -) ASCEND_OPERATOR(Float, *) ASCEND_OPERATOR(Float, /)
    ASCEND_OPERATOR(bool, ==) ASCEND_OPERATOR(bool, <) ASCEND_OPERATOR(bool, <=)
    ASCEND_OPERATOR(bool, !=) ASCEND_OPERATOR(bool, >) ASCEND_OPERATOR(bool, >=)
};

// An instruction's scalar has exactly the type of its elements.
template <typename Element, typename Given>
constexpr bool isScalarOf = __is_same(Element, Given) || (__is_same(Element, Float) && __is_same(Given, float));

} // namespace ascend_mock

// As on a card, the scalar unit has no arithmetic on these two.
struct half {
    uint16_t bits;
    half() = default;
    explicit half(ascend_mock::Float from) : bits(__builtin_bit_cast(uint16_t, static_cast<_Float16>(from.value))) {}
    explicit operator ascend_mock::Float() const { return static_cast<float>(__builtin_bit_cast(_Float16, bits)); }
};

struct bfloat16_t {
    uint16_t bits;
};

// The layouts of `ascend_core::aicore`.
namespace ascend_mock {

struct Site {
    const char* file;
    uint32_t fileLen;
    uint32_t line;
    static Site Here(const char* file = __builtin_FILE(), uint32_t line = __builtin_LINE())
    {
        return {file, static_cast<uint32_t>(strlen(file)), line};
    }
};

struct Local {
    uint32_t offset;
    uint32_t bytes;
};

struct Global {
    void* address;
    uint64_t len;
    const char* name = "";
    size_t nameLen = 0;
};

struct Table {
    bool (*initQueue)(void*, Site, uint8_t position, uint32_t depth, uint64_t buffers, uint64_t bytes, uint32_t* queue);
    bool (*initBuffer)(void*, Site, uint64_t bytes, Local* tensor);
    bool (*alloc)(void*, Site, uint32_t queue, Local* tensor);
    bool (*enque)(void*, Site, uint32_t queue, Local tensor);
    bool (*deque)(void*, Site, uint32_t queue, Local* tensor);
    bool (*free)(void*, Site, uint32_t queue, Local tensor);
    bool (*slice)(void*, Site, uint8_t dtype, Local* tensor, uint64_t start, uint64_t end);
    bool (*copyIn)(void*, Site, uint8_t dtype, Local dst, const Global* src, uint64_t start, uint64_t end);
    bool (*copyOut)(void*, Site, uint8_t dtype, const Global* dst, Local src, uint64_t start, uint64_t end);
    bool (*readGlobal)(void*, Site, uint8_t dtype, const Global* src, uint64_t index, void* value);
    bool (*readLocal)(void*, Site, uint8_t dtype, Local src, uint64_t index, void* value);
    bool (*writeLocal)(void*, Site, uint8_t dtype, Local dst, uint64_t index, const void* value);
    bool (*vector)(void*, Site, uint8_t instruction, uint8_t dtype, const Local* tensors, const void* scalar, uint64_t count);
    bool (*cast)(void*, Site, uint8_t to, uint8_t from, Local dst, Local src, uint64_t count);
    bool (*trap)(void*, Site, const char* message, size_t len);
};

struct Block {
    const Table* table;
    void* core;
    const uint8_t* args;
    size_t argsLen;
    uint32_t index;
    uint32_t count;
};

// Ascend C's calls name no core, so they find theirs here.
static thread_local const Block* block;
static thread_local void* pipe;

// What `printf` is handed for an argument.
template <typename T>
T Printed(T value) { return value; }
inline double Printed(Float value) { return value.value; }
inline double Printed(half value) { return Printed(static_cast<Float>(value)); }

// Thrown once the core has recorded a fault.
struct Stop {};

template <typename Operation, typename... Arguments>
void Call(Operation Table::*operation, Site site, Arguments... arguments)
{
    if (!(block->table->*operation)(block->core, site, arguments...)) {
        throw Stop();
    }
}

inline void Require(bool condition, Site site, const char* problem)
{
    if (!condition) {
        Call(&Table::trap, site, problem, strlen(problem));
    }
}

// The table carries an element in eight bytes.
template <typename T>
union Scalar {
    T value;
    uint64_t room;
    Scalar(T first = T()) : room(0) { value = first; }
};

template <typename T>
struct Element;

#define ASCEND_ELEMENT(type, id) \
    template <> \
    struct Element<type> { \
        static constexpr uint8_t dtype = id; \
    };

template <typename T>
T Take(size_t& at)
{
    static_assert(sizeof(T) == 4 || sizeof(T) == 8, "how a card packs other parameters is not documented");
    T value;
    at = (at + sizeof(T) - 1) / sizeof(T) * sizeof(T) + sizeof(T);
    Require(at <= block->argsLen, Site::Here(), "the launch has too few arguments");
    memcpy(&value, block->args + at - sizeof(T), sizeof(T));
    return value;
}

// Runs one block of a kernel.
template <typename... Parameters>
void Enter(void (*kernel)(Parameters...), const Block* current)
{
    // Braces take the arguments in order, as a call need not.
    struct InOrder {
        InOrder(void (*kernel)(Parameters...), Parameters... arguments) { kernel(arguments...); }
    };
    block = current;
    try {
        [[maybe_unused]] size_t at = 0;
        InOrder{kernel, Take<Parameters>(at)...};
    } catch (Stop) {
    }
}

} // namespace ascend_mock

#define ASCEND_SITE ascend_mock::Site site = ascend_mock::Site::Here()
#define ASCEND_CALL(operation, ...) ascend_mock::Call(&ascend_mock::Table::operation, site, __VA_ARGS__)
#define ASCEND_DTYPE(T) ascend_mock::Element<T>::dtype

namespace AscendC {

enum class TPosition : uint8_t { VECIN, VECOUT, VECCALC };
enum class RoundMode { CAST_NONE, CAST_RINT };

inline int64_t GetBlockIdx() { return ascend_mock::block->index; }
inline int64_t GetBlockNum() { return ascend_mock::block->count; }

template <typename... Arguments>
void printf(const char* format, Arguments... arguments)
{
    dprintf(1, format, ascend_mock::Printed(arguments)...);
}

inline void Trap(ASCEND_SITE) { ascend_mock::Require(false, site, "the kernel called Trap"); }

template <typename T>
struct LocalTensor {
    ascend_mock::Local local = {};

    uint32_t GetSize() const { return local.bytes / sizeof(T); }
    uint64_t GetPhyAddr() const { return local.offset; }
    void SetSize(uint32_t size, ASCEND_SITE) { ASCEND_CALL(slice, ASCEND_DTYPE(T), &local, 0, size); }

    LocalTensor operator[](uint32_t offset) const
    {
        ASCEND_SITE;
        LocalTensor rest = *this;
        ASCEND_CALL(slice, ASCEND_DTYPE(T), &rest.local, offset, GetSize());
        return rest;
    }

    T GetValue(uint32_t index, ASCEND_SITE) const
    {
        ascend_mock::Scalar<T> scalar;
        ASCEND_CALL(readLocal, ASCEND_DTYPE(T), local, index, &scalar);
        return scalar.value;
    }

    void SetValue(uint32_t index, T value, ASCEND_SITE) const
    {
        ascend_mock::Scalar<T> scalar(value);
        ASCEND_CALL(writeLocal, ASCEND_DTYPE(T), local, index, &scalar);
    }
};

template <typename T>
struct GlobalTensor {
    ascend_mock::Global global = {};
    uint64_t start = 0;

    void SetGlobalBuffer(T* address, uint64_t len) { *this = {{address, len}}; }
    GlobalTensor operator[](uint64_t offset) const { return {global, start + offset}; }

    T GetValue(uint64_t index, ASCEND_SITE) const
    {
        ascend_mock::Scalar<T> scalar;
        ASCEND_CALL(readGlobal, ASCEND_DTYPE(T), &global, start + index, &scalar);
        return scalar.value;
    }
};

enum class CacheLine { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };

// The mock's scalar unit has no cache.
template <typename T, CacheLine lines>
void DataCacheCleanAndInvalid(const GlobalTensor<T>&) {}

template <TPosition position, int32_t depth>
struct TQue {
    uint32_t id = UINT32_MAX;
    // The vendor's queue keeps its counts in itself too, so a copy of one goes its own way.
    int32_t idle = 0;
    int32_t waiting = 0;

    bool HasIdleBuffer() { return idle > 0; }
    bool HasTensorInQue() { return waiting > 0; }
    bool VacantInQue() { return waiting < depth; }

    template <typename T>
    LocalTensor<T> AllocTensor(ASCEND_SITE)
    {
        LocalTensor<T> tensor;
        ASCEND_CALL(alloc, id, &tensor.local);
        --idle;
        return tensor;
    }

    template <typename T>
    LocalTensor<T> DeQue(ASCEND_SITE)
    {
        LocalTensor<T> tensor;
        ASCEND_CALL(deque, id, &tensor.local);
        --waiting;
        return tensor;
    }

    template <typename T>
    void EnQue(const LocalTensor<T>& tensor, ASCEND_SITE)
    {
        ASCEND_CALL(enque, id, tensor.local);
        ++waiting;
    }

    template <typename T>
    void FreeTensor(LocalTensor<T>& tensor, ASCEND_SITE)
    {
        ASCEND_CALL(free, id, tensor.local);
        ++idle;
    }
};

template <TPosition position>
struct TBuf {
    ascend_mock::Local local = {};

    template <typename T>
    LocalTensor<T> Get() { return {local}; }
};

struct TPipe {
    TPipe() { ascend_mock::pipe = this; }
    TPipe(const TPipe&) = delete;

    template <TPosition position, int32_t depth>
    void InitBuffer(TQue<position, depth>& queue, uint8_t buffers, uint32_t bytes, ASCEND_SITE)
    {
        ASCEND_CALL(initQueue, static_cast<uint8_t>(position), depth, buffers, bytes, &queue.id);
        queue.idle = buffers;
    }

    template <TPosition position>
    void InitBuffer(TBuf<position>& buffer, uint32_t bytes, ASCEND_SITE) { ASCEND_CALL(initBuffer, bytes, &buffer.local); }
};

struct DataCopyExtParams {
    uint16_t blockCount;
    uint32_t blockLen;
    uint32_t srcStride;
    uint32_t dstStride;
    uint32_t rsv;
};

// Only the default is offered: no padding but that of the last data block.
template <typename T>
struct DataCopyPadExtParams {};

template <typename T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& copy, const DataCopyPadExtParams<T>&, ASCEND_SITE)
{
    ascend_mock::Require(copy.blockCount == 1 && copy.blockLen > 0, site, "the mock's DataCopyPad copies one burst, which is not empty");
    ASCEND_CALL(copyIn, ASCEND_DTYPE(T), dst.local, &src.global, src.start, src.start + copy.blockLen / sizeof(T));
}

template <typename T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& copy, ASCEND_SITE)
{
    ascend_mock::Require(copy.blockCount == 1 && copy.blockLen > 0, site, "the mock's DataCopyPad copies one burst, which is not empty");
    ASCEND_CALL(copyOut, ASCEND_DTYPE(T), &dst.global, src.local, dst.start, dst.start + copy.blockLen / sizeof(T));
}

// Each mode that is offered rounds to nearest even.
template <typename To, typename From>
void Cast(const LocalTensor<To>& dst, const LocalTensor<From>& src, RoundMode, uint32_t count, ASCEND_SITE)
{
    ASCEND_CALL(cast, ASCEND_DTYPE(To), ASCEND_DTYPE(From), dst.local, src.local, count);
}

} // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() { return static_cast<AscendC::TPipe*>(ascend_mock::pipe); }

#define ASCEND_INSTRUCTION(name, id, first, second, value, ...) \
    template <typename T, typename U = T> \
    void name(const LocalTensor<T>& dst, __VA_ARGS__, int32_t count, ASCEND_SITE) \
    { \
        static_assert(ascend_mock::isScalarOf<T, U>, "the scalar's type is not that of the elements"); \
        ascend_mock::Local tensors[] = {dst.local, first.local, second.local}; \
        ascend_mock::Scalar<T> scalar{value}; \
        ASCEND_CALL(vector, id, ASCEND_DTYPE(T), tensors, &scalar, count); \
    }

#define ASCEND_Binary(name, id) ASCEND_INSTRUCTION(name, id, a, b, , const LocalTensor<T>& a, const LocalTensor<T>& b)
#define ASCEND_Scalar(name, id) ASCEND_INSTRUCTION(name, id, a, a, b, const LocalTensor<T>& a, const U& b)
#define ASCEND_Unary(name, id) ASCEND_INSTRUCTION(name, id, a, a, , const LocalTensor<T>& a)
#define ASCEND_Reduce ASCEND_Binary
#define ASCEND_Fill(name, id) ASCEND_INSTRUCTION(name, id, dst, dst, value, const U& value)

#define float ascend_mock::Float

// Written from the core's lists of element types and instructions.
#include "ascend_lists.h"

// The vendor's compiler refuses these in a kernel, and the host's would not.
#pragma GCC poison double std virtual typeid dynamic_cast new malloc
