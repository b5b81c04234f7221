// What kernels take from this header without using the `Matmul` object. Others do not see these
// names, which many of them define themselves.
#pragma once

namespace AscendC {

// Operands of two types land here, and are cut to 16 bits on a card too.
constexpr uint16_t CeilDiv(uint16_t a, uint16_t b) { return (a + b - 1) / b; }
constexpr uint16_t CeilAlign(uint16_t a, uint16_t b) { return CeilDiv(a, b) * b; }

template <typename T>
constexpr T CeilAlign(T a, T b) { return (a + b - 1) / b * b; }

} // namespace AscendC
