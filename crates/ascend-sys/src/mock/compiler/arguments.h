// A launch's arguments: the entry of a block, and the buffer that an address belongs to.
#pragma once

#ifndef ASCEND_MOCK_PARAMETERS
#define ASCEND_MOCK_PARAMETERS ""
#endif

#ifndef ASCEND_GENERATED
#include "undefined.h"
#endif

namespace ascend_mock {

// A parameter takes at least 4 bytes, and starts at a multiple of them.
template <typename T>
T Take(size_t& at)
{
    static_assert(__is_trivially_copyable(T), "a kernel takes pointers, scalars and plain structs");
    constexpr size_t alignment = alignof(T) > 4 ? alignof(T) : 4;
    struct { unsigned char bytes[sizeof(T)]; } value;
    at = (at + alignment - 1) / alignment * alignment + sizeof(T);
    Require(at <= block->argsLen, Site::Here(), "the launch has too few arguments");
    memcpy(&value, block->args + at - sizeof(T), sizeof(T));
    return __builtin_bit_cast(T, value);
}

// Runs one block of a kernel.
template <typename... Parameters>
void Enter(void (*kernel)(Parameters...), const Block* current)
{
    // Braces take the arguments in order, as a call need not.
    struct InOrder {
        InOrder(void (*kernel)(Parameters...), Parameters... arguments) { kernel(arguments...); }
    };
#ifdef ASCEND_GENERATED
    block = current;
#else
    Frame frame;
    static_cast<Block&>(frame) = *current;
    block = &frame;
    if (setjmp(frame.entry) != 0) {
        return;
    }
#endif
    registers = {};
    turns = 0;
    try {
#ifdef ASCEND_MOCK_MANUAL_SYNC
        Call(&Table::manualSync, Site::Here());
#endif
        [[maybe_unused]] size_t at = 0;
        InOrder{kernel, Take<Parameters>(at)...};
    } catch (Stop) {
    }
}

#ifdef ASCEND_GENERATED

// Generated code knows the lengths of its buffers.
inline void Locate(const void* address, size_t, uint64_t len, Global& global, uint64_t& start)
{
    global = {const_cast<void*>(address), len};
    start = 0;
}

#else

// The layout of `mock::Extent`. One for each buffer follows the arguments, and then their count.
struct Extent {
    uint64_t bytes : 47, isWritten : 1, word : 8, parameter : 7, mark : 1;
};
constexpr uint64_t EXTENTS_MARK = 0xA5CE7DE87E7700;
// A table of addresses is no longer than this.
constexpr uint64_t TABLE_BYTES = 64 << 10;

inline uint64_t WordAt(const void* words, size_t index)
{
    uint64_t word;
    memcpy(&word, static_cast<const uint8_t*>(words) + 8 * index, 8);
    return word;
}

// The buffer of an extent, in bytes.
inline Global BufferOf(uint64_t word)
{
    static const char* const names[128] = {ASCEND_MOCK_PARAMETERS};
    const auto extent = __builtin_bit_cast(Extent, word);
    const char* name = names[extent.parameter] ? names[extent.parameter] : "";
    void* address = reinterpret_cast<void*>(WordAt(block->args, extent.word));
    return {address, extent.bytes, name, strlen(name), uint8_t(extent.isWritten ? 0 : 2)};
}

// The bytes that an address may reach. One that has left its buffer still belongs to the nearest,
// unless the launch was handed a nearer address in a table, as that of a list of tensors.
inline Global Around(uint64_t address)
{
    const size_t words = block->argsLen / 8;
    const uint64_t last = words > 0 ? WordAt(block->args, words - 1) : 0;
    const bool hasExtents = last >> 8 == EXTENTS_MARK;
    const size_t end = words - hasExtents, first = end - (hasExtents ? last & 0xFF : 0);
    Global nearest = {};
    uint64_t least = UINT64_MAX;
    for (size_t at = first; at < end; ++at) {
        const Global buffer = BufferOf(WordAt(block->args, at));
        const auto base = reinterpret_cast<uint64_t>(buffer.address);
        if (address - base < buffer.len) {
            return buffer;
        }
        const uint64_t distance = address < base ? base - address + 1 : address - base - buffer.len;
        if (distance < least) {
            least = distance, nearest = buffer;
        }
    }
    Global allocation = {};
    Call(&Table::allocation, Site::Here(), reinterpret_cast<const void*>(address), &allocation);
    if (!hasExtents) {
        return allocation;
    }
    const auto base = reinterpret_cast<uint64_t>(allocation.address);
    uint64_t handed = 0;
    auto search = [&](const void* table, size_t count) {
        for (size_t at = 0; at < count; ++at) {
            const uint64_t word = WordAt(table, at);
            handed = word > handed && word <= address ? word : handed;
        }
    };
    search(block->args, first);
    bool isBuffer = false;
    for (size_t at = first; at < end; ++at) {
        const Global buffer = BufferOf(WordAt(block->args, at));
        search(buffer.address, buffer.len <= TABLE_BYTES ? buffer.len / 8 : 0);
    }
    for (size_t at = first; at < end; ++at) {
        isBuffer |= handed == reinterpret_cast<uint64_t>(BufferOf(WordAt(block->args, at)).address);
    }
    if (isBuffer || handed - base >= allocation.len) {
        return nearest;
    }
    return {reinterpret_cast<void*>(handed), base + allocation.len - handed};
}

// Gives the whole buffer that holds `address`, in elements of `size` bytes, and its place there. The
// length that a kernel declares bounds nothing, as on a card.
inline void Locate(const void* address, size_t size, uint64_t, Global& global, uint64_t& start)
{
    global = Around(reinterpret_cast<uint64_t>(address));
    const auto base = reinterpret_cast<uint64_t>(global.address), ahead = reinterpret_cast<uint64_t>(address) - base;
    const int64_t step = size, skipped = (int64_t(ahead) % step + step) % step;
    global.address = reinterpret_cast<void*>(base + skipped);
    global.len = global.len > uint64_t(skipped) ? (global.len - skipped) / size : 0;
    start = int64_t(ahead - skipped) / step;
}

#endif

} // namespace ascend_mock
