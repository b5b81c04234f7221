// One call of a routine: its way to the core, its scratch buffer, and the macros that declare it.
#pragma once

namespace ascend_mock {

template <typename T, typename... Types>
constexpr bool isOneOf = (__is_same(T, Types) || ...);
template <typename T>
constexpr bool isReal = isOneOf<T, half, float>;

// Keeps a scalar from deciding a routine's element type.
template <typename T>
struct Plain {
    using Type = T;
};

template <typename T>
double ValueOf(T value)
{
    if constexpr (__is_class(T)) {
        return static_cast<float>(value);
    } else {
        return value;
    }
}

// So many elements, rounded up to whole data blocks.
template <typename T>
constexpr uint64_t Padded(uint64_t count) { return (count * sizeof(T) + 31) / 32 * 32 / sizeof(T); }

class Routine {
    Site site;
    Local scratch;
    // How much scratch a card uses is not documented. This is the size of the smallest tensor, so that
    // data that a kernel keeps at the far end of a generous buffer survives here, as it does there.
    uint64_t used;
    bool isRaw = false;

    template <typename T>
    Rows Part(const AscendC::LocalTensor<T>& tensor, uint64_t rows, uint64_t cols, uint64_t pitch)
    {
        Limit(rows, cols);
        used = used < rows * cols * sizeof(T) ? used : rows * cols * sizeof(T);
        if constexpr (__is_same(T, bool)) {
            return {tensor.local, rows, cols, pitch, ASCEND_DTYPE(uint8_t), isRaw};
        } else {
            return {tensor.local, rows, cols, pitch, ASCEND_DTYPE(T), isRaw};
        }
    }

public:
    // A source that shares the scratch buffer is lost from the start.
    Routine(Site site, Local scratch = {}) : site(site), scratch(scratch), used(scratch.bytes) { Spoil(scratch, 32); }
    void Finish() { Spoil(scratch, used); }

    void Check(bool condition, const char* problem) const { Require(condition, site, problem); }

    void Limit(uint64_t rows, uint64_t cols) const
    {
        constexpr uint64_t most = 1 << 20;
        Check(rows <= most && cols <= most && rows * cols <= most, "this call's count or shape is out of bounds of the whole unified buffer");
    }

    // For a routine that only moves elements, which keep each bit.
    void KeepBits() { isRaw = true; }

    void Spoil(Local tensor, uint64_t bytes) const
    {
        Rows part{tensor, 1, bytes < tensor.bytes ? bytes : tensor.bytes, 0, ASCEND_DTYPE(uint8_t), true};
        if (part.cols > 0) {
            ASCEND_CALL(writeRows, &part, nullptr);
        }
    }

    template <typename T>
    Values Read(const AscendC::LocalTensor<T>& tensor, uint64_t rows, uint64_t cols, uint64_t pitch)
    {
        const Rows part = Part(tensor, rows, cols, pitch);
        Values values = Values::Room(rows, cols);
        ASCEND_CALL(readRows, &part, values.Data());
        return values;
    }

    template <typename T>
    Values Read(const AscendC::LocalTensor<T>& tensor, uint64_t rows, uint64_t cols) { return Read(tensor, rows, cols, cols); }
    template <typename T>
    Values Read(const AscendC::LocalTensor<T>& tensor, uint64_t count) { return Read(tensor, 1, count); }
    template <typename T>
    Values Column(const AscendC::LocalTensor<T>& tensor, uint64_t count) { return Read(tensor, count).Transposed(); }

    template <typename T>
    void Write(const AscendC::LocalTensor<T>& tensor, const Values& values, uint64_t pitch)
    {
        const Rows part = Part(tensor, values.rows, values.cols, pitch);
        ASCEND_CALL(writeRows, &part, values.Data());
    }

    // With no gap between the rows.
    template <typename T>
    void Write(const AscendC::LocalTensor<T>& tensor, const Values& values)
    {
        const Rows part = Part(tensor, 1, values.rows * values.cols, 0);
        ASCEND_CALL(writeRows, &part, values.Data());
    }
};

} // namespace ascend_mock

#define ASCEND_ALL(...) __VA_ARGS__
#define ASCEND_TENSOR const LocalTensor<T>&
#define ASCEND_NUMBER typename ascend_mock::Plain<T>::Type
#define ASCEND_REUSE (typename T, bool isReuseSource = false)
#define ASCEND_REAL ascend_mock::isReal<T>
#define ASCEND_REAL_OR(...) (ascend_mock::isOneOf<T, half, float, __VA_ARGS__>)

// One overload. Its body has `call`. The 950 has more element types than its elders.
#define ASCEND_OVERLOAD(name, takes, head, parameters, scratch, ...) \
    template <ASCEND_ALL head> \
    void name parameters \
    { \
        using namespace ascend_mock; \
        Routine call(site, scratch); \
        call.Check(__NPU_ARCH__ == 3510 || takes, #name " does not take this element type; cast to float first"); \
        __VA_ARGS__; \
        call.Finish(); \
    }

// Two overloads, one with a scratch buffer between the parameters `before` and `after`.
#define ASCEND_ROUTINE(name, takes, head, before, after, ...) \
    ASCEND_OVERLOAD(name, takes, head, (ASCEND_ALL before, ASCEND_ALL after), {}, __VA_ARGS__) \
    ASCEND_OVERLOAD(name, takes, head, (ASCEND_ALL before, const LocalTensor<uint8_t>& scratch, ASCEND_ALL after), scratch.local, __VA_ARGS__)

// Four: with no `count`, it is the size of the tensor `whole`.
#define ASCEND_ROUTINE_COUNTED(name, takes, head, before, whole, ...) \
    ASCEND_ROUTINE(name, takes, head, before, (uint32_t count, ASCEND_SITE), __VA_ARGS__) \
    ASCEND_ROUTINE(name, takes, head, before, (ASCEND_SITE), const uint32_t count = whole.GetSize(); __VA_ARGS__)
