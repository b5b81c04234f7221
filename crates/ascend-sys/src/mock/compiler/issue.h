// The way from a vector call to the core's instruction, by way of the mask register.
#pragma once

namespace ascend_mock {

// Either kind of mask: a count of lanes, or a bit for each.
struct Mask {
    uint64_t low, high;
    Mask(const uint64_t bits[]) : low(bits[0]), high(bits[1]) {}
    template <typename Count, typename = decltype(Count() % 2)>
    Mask(Count lanes) : low(First(lanes)), high(lanes > 64 ? First(lanes - 64) : 0) {}
    static uint64_t First(uint64_t lanes) { return lanes < 64 ? (1UL << lanes) - 1 : ~0UL; }

    template <bool isSetMask = true>
    void Set() const
    {
        if (isSetMask) {
            registers.mask.low = low, registers.mask.high = high;
        }
    }
};

// The layouts of `ascend_core::aicore`.
struct Repeats {
    uint64_t times;
    Mask mask = 128;
    uint64_t strides[3][2];

    Repeats(int64_t times, uint32_t dstBlock = 1, uint32_t dstRepeat = 8, uint32_t aBlock = 1, uint32_t aRepeat = 8, uint32_t bBlock = 1, uint32_t bRepeat = 8)
        : times(times), strides{{dstBlock, dstRepeat}, {aBlock, aRepeat}, {bBlock, bRepeat}} {}

    // Whether the repeats of the operands from `first` on follow each other with no gap.
    bool IsDense(int first) const { return first == 3 || (strides[first][0] == 1 && strides[first][1] == 8 && IsDense(first + 1)); }
};

struct Issue {
    Instruction instruction;
    uint8_t dtype, source, mode;
    Local tensors[5];
    uint8_t scalar[8];
    uint64_t count;
    const Repeats* repeats;
    // The elements of one repeat. The core does not look at it.
    uint32_t lanes;

    template <typename T, typename Source = T, typename... Locals>
    static Issue Of(Instruction instruction, Locals... tensors)
    {
        constexpr uint32_t lanes = 256 / (sizeof(T) > sizeof(Source) ? sizeof(T) : sizeof(Source));
        return {instruction, storedAs<T>, storedAs<Source>, 0, {tensors...}, {}, 0, nullptr, lanes};
    }

    template <typename Mode>
    Issue& In(Mode given) { return mode = static_cast<uint8_t>(given), *this; }

    template <typename T>
    Issue& With(T value) { return memcpy(scalar, &value, sizeof(T)), *this; }

    // Gives what the instruction reports. A negative count is out of any bounds.
    uint64_t Run(int64_t elements, Site site)
    {
        count = elements;
        ASCEND_CALL(vector, this);
        return count;
    }

    uint64_t Run(const Repeats& walk, Site site)
    {
        repeats = &walk;
        return Run(count, site);
    }

    // The count form leaves the mask register as new.
    uint64_t Counted(int64_t elements, Site site)
    {
        registers.mask = {};
        return Run(elements, site);
    }

    // The strided form of an instruction that has no counter mode.
    uint64_t ByBits(Repeats walk, Site site)
    {
        Require(!registers.mask.counts, site, "the mask is in counter mode, in which the mock cannot run this call with these strides; call SetMaskNorm first");
        walk.mask.low = registers.mask.low, walk.mask.high = registers.mask.high;
        return Run(walk, site);
    }

    // The strided form. In counter mode the mask is the number of elements, and that decides the
    // repeats. `unit` is the bytes in which the destination's repeat stride counts.
    void Masked(Repeats walk, Site site, uint32_t unit = 32)
    {
        if (!registers.mask.counts) {
            return void(ByBits(walk, site));
        }
        for (uint32_t left = registers.mask.low; left > 0;) {
            const uint32_t whole = left / lanes, each = whole > 0 ? lanes : left;
            walk.times = whole > 255 ? 255 : whole > 0 ? whole : 1;
            walk.mask = each;
            Run(walk, site);
            for (int place = 0; place < 3; ++place) {
                tensors[place] = After(tensors[place], walk.times * walk.strides[place][1] * (place == 0 ? unit : 32));
            }
            left -= walk.times * each;
        }
    }

    // The same, for an instruction with a tensor of bits, which cannot be split at any repeat.
    void MaskedAtOnce(const Repeats& walk, Site site)
    {
        registers.mask.counts && walk.IsDense(instruction != Instruction::Select) ? Run(uint32_t(registers.mask.low), site) : ByBits(walk, site);
    }
};

#ifdef ASCEND_GENERATED
// An instruction's scalar has exactly the type of its elements, though a literal is no `Float`.
template <typename T>
struct Exact {
    using Type = Exact;
    T value;
    template <typename Given>
    Exact(const Given& given) : value(given) { static_assert(isScalarOf<T, Given>, "the scalar's type is not that of the elements"); }
    operator T() const { return value; }
};
template <typename T>
using ScalarOf = typename Exact<T>::Type;
#else
template <typename T>
using ScalarOf = T;
#endif

} // namespace ascend_mock

namespace AscendC {

enum class MaskMode : uint8_t { NORMAL, COUNTER };
constexpr uint64_t MASK_PLACEHOLDER = 0;
constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {};

inline void SetMaskCount() { ascend_mock::registers.mask.counts = true; }
inline void SetMaskNorm() { ascend_mock::registers.mask.counts = false; }
inline void ResetMask() { ascend_mock::Mask(128).Set(); }

template <typename T, MaskMode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low) { ascend_mock::registers.mask.low = low, ascend_mock::registers.mask.high = high; }

template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int32_t count) { mode == MaskMode::COUNTER ? SetVectorMask<T>(0, count) : ascend_mock::Mask(count).Set(); }

} // namespace AscendC
