// Stop ends the kernel with a fault.
inline void Stop()
{
    assert(false);
}

// Print writes to the host's standard output.
template <typename... Values>
inline void Print(const char* format, Values... values)
{
    AscendC::printf(format, values...);
}

// SquareRoot needs no header.
inline float SquareRoot(float value)
{
    return __builtin_sqrtf(value);
}

// half is a float of 16 bits.
struct half {
    __fp16 value;
    half() = default;
    explicit half(float from) : value(from) {}
    explicit operator float() const { return value; }
};

// bfloat16_t is the upper half of a float.
struct bfloat16_t {
    uint16_t bits;
};

// CpuSlice is a buffer that checks its index.
template <typename T>
struct CpuSlice {
    T* items;
    uint64_t len;
    T& operator[](uint64_t index)
    {
        assert(index < len);
        return items[index];
    }
};
