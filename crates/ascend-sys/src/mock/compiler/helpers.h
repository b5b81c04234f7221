// Constants, scalar helpers, traits, and the hints that change no result.
#pragma once

#include <tuple>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

namespace AscendC {

constexpr uint16_t ONE_BLK_SIZE = 32;
constexpr int32_t ONE_REPEAT_BYTE_SIZE = 256, DEFAULT_BLOCK_SIZE = 256, DEFAULT_C0_SIZE = 32, ONE_BYTE_BIT_SIZE = 8;
constexpr int32_t DEFAULT_BLK_NUM = 8, DEFAULT_BLK_STRIDE = 1, MAX_REPEAT_TIMES = 255, BYTE_PER_FRACTAL = 512, CUBE_MAX_SIZE = 256;
constexpr uint8_t DEFAULT_REPEAT_STRIDE = 8, HALF_DEFAULT_REPEAT_STRIDE = 4, ONE_FOURTH_DEFAULT_REPEAT_STRIDE = 2, PAD_SIZE = 4;
constexpr uint8_t DEFAULT_DATA_COPY_NBURST = 1, DEFAULT_DATA_COPY_STRIDE = 0;
constexpr uint8_t B8_BYTE_SIZE = 1, B16_BYTE_SIZE = 2, B32_BYTE_SIZE = 4, B64_BYTE_SIZE = 8;
constexpr uint8_t B16_DATA_NUM_PER_BLOCK = 16, B32_DATA_NUM_PER_BLOCK = 8;
constexpr int32_t B16_DATA_NUM_PER_REPEAT = 128, B32_DATA_NUM_PER_REPEAT = 64;
constexpr uint32_t ONE_BLK_HALF_NUM = 16, ONE_BLK_FLOAT_NUM = 8, ONE_REPEAT_HALF_SIZE = 128, ONE_REPEAT_FLOAT_SIZE = 64;
constexpr uint32_t HALF_REPEAT_SIZE = 128, FLOAT_REPEAT_SIZE = 64, BRCB_BROADCAST_NUMBER = 8;
constexpr uint32_t F32_INF = 0x7F800000, F32_NEG_INF = 0xFF800000, F32_NAN = 0x7FC00000;
constexpr uint64_t FULL_MASK = ~0UL;
constexpr uint32_t TOTAL_UB_SIZE = (__NPU_ARCH__ == 2201 ? 192 : __NPU_ARCH__ < 2201 ? 256 : 248) << 10;
constexpr uint32_t TMP_UB_OFFSET = (__NPU_ARCH__ == 2201 ? 184 : 248) << 10;
constexpr uint32_t TOTAL_L0A_SIZE = 64 << 10, TOTAL_L0B_SIZE = 64 << 10;

constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }

constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t ConstCeil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }
constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b == 0 ? 0 : (a + b - 1) / b; }

inline float ToFloat(const bfloat16_t& value) { return value; }
inline float Cast(const bfloat16_t& value) { return value; }
inline bfloat16_t ToBfloat16(const float& value) { return value; }
inline bfloat16_t Cast(const float& value) { return value; }

inline int64_t CountLeadingZero(uint64_t bits) { return bits == 0 ? 64 : __builtin_clzll(bits); }
inline int64_t ScalarCountLeadingZero(uint64_t bits) { return CountLeadingZero(bits); }

// How many bits are `bit`.
template <int bit>
int64_t GetBitCount(uint64_t bits) { return __builtin_popcountll(bit ? bits : ~bits); }
template <int bit>
int64_t ScalarGetCountOfValue(uint64_t bits) { return GetBitCount<bit>(bits); }

// The place of the lowest that is, or -1.
template <int bit>
int64_t GetSFFValue(uint64_t bits) { return __builtin_ffsll(bit ? bits : ~bits) - 1; }
template <int bit>
int64_t ScalarGetSFFValue(uint64_t bits) { return GetSFFValue<bit>(bits); }

// The mock has no clock. This only rises, so that a wait on it ends.
inline int64_t GetSystemCycle() { return ascend_mock::registers.cycle += 50; }

inline void ICachePreLoad(int64_t) {}
template <typename Offset>
void DataCachePreload(const GlobalTensor<uint64_t>&, Offset) {}
template <pipe_t = PIPE_MTE3, pipe_t = PIPE_FIX>
void SetNextTaskStart() {}
inline void WaitPreTaskEnd() {}

struct AscendCUtils {
    static int32_t GetC0Size() { return DEFAULT_C0_SIZE; }
    static int32_t GetC0Count(int32_t size) { return DEFAULT_C0_SIZE / size; }
    static int32_t GetBitSize(int32_t bytes) { return 8 * bytes; }
    static void ResetMask() { AscendC::ResetMask(); }
    template <typename T>
    static void SetMask(int32_t lanes) { SetVectorMask<T>(lanes); }
    template <typename T>
    static void SetMask(uint64_t high, uint64_t low) { SetVectorMask<T>(high, low); }
    // The mock's floats always overflow to infinity.
    static void SetOverflow(uint64_t) {}
};

namespace Std {

using namespace std;

template <typename T, typename U>
constexpr T min(T a, U b) { return b < a ? b : a; }
template <typename T, typename U>
constexpr T max(T a, U b) { return a < b ? b : a; }

template <size_t value>
using Int = integral_constant<size_t, value>;

} // namespace Std

template <typename T>
using PrimT = T;

template <bool condition, typename Then, typename Else>
using Conditional = std::conditional<condition, Then, Else>;

template <typename T, typename... Allowed>
constexpr bool SupportType() { return (__is_same(T, Allowed) || ...); }

template <typename... Sides>
using Shape = std::tuple<Sides...>;
template <typename... Steps>
using Stride = std::tuple<Steps...>;

template <typename Sides, typename Steps>
struct Layout {
    Sides sides;
    Steps steps;
    constexpr const Sides& GetShape() const { return sides; }
    constexpr const Steps& GetStride() const { return steps; }
};

template <typename... Sides>
constexpr Shape<Sides...> MakeShape(const Sides&... sides) { return {sides...}; }
template <typename... Steps>
constexpr Stride<Steps...> MakeStride(const Steps&... steps) { return {steps...}; }
template <typename Sides, typename Steps>
constexpr Layout<Sides, Steps> MakeLayout(const Sides& sides, const Steps& steps) { return {sides, steps}; }

} // namespace AscendC
