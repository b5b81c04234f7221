// Mathematics and activations, element by element.
#pragma once

namespace ascend_mock {

inline double Logistic(double a) { return 1 / (1 + __builtin_exp(-a)); }
// The form with tanh.
inline double GeluOf(double a) { return a * Logistic(1.5957691216057308 * (a + 0.044715 * a * a * a)); }

// A parabola stands in for erf.
inline double ClippedGeluOf(double a)
{
    const double rest = __builtin_fmin(__builtin_fabs(0.7071 * a), 1.769) - 1.769;
    return a * (__builtin_copysign(0.5 - 0.1444 * rest * rest, a) + 0.5);
}

// By reflection, the recurrence up to 10, and the asymptotic series.
inline double DigammaOf(double a)
{
    constexpr double pi = 3.141592653589793;
    if (a < 0) {
        return a == __builtin_floor(a) ? __builtin_nan("") : DigammaOf(1 - a) - pi / __builtin_tan(pi * a);
    }
    const double s = 1 / (a * a);
    return a < 10 ? DigammaOf(a + 1) - 1 / a : __builtin_log(a) - 0.5 / a - s * (1. / 12 - s * (1. / 120 - s / 252));
}

// `lgamma` would write a global.
inline double LgammaOf(double a)
{
    int sign;
    return __builtin_lgamma_r(a, &sign);
}

template <typename T>
Values PowerOf(const Values& base, const Values& exponent)
{
    const Values power = base.Map(ASCEND_FORMULA(__builtin_pow(a, b)), exponent);
    return __is_same(T, int32_t) ? power.Map(ASCEND_FORMULA(__builtin_trunc(a))) : power;
}

} // namespace ascend_mock

namespace AscendC {

#define ASCEND_OF_ONE(name, formula) \
    ASCEND_ROUTINE_COUNTED(name, ASCEND_REAL, ASCEND_REUSE, (ASCEND_TENSOR dst, ASCEND_TENSOR src), src, \
        call.Write(dst, call.Read(src, count).Map(ASCEND_FORMULA(formula))))

ASCEND_OF_ONE(Acos, __builtin_acos(a))
ASCEND_OF_ONE(Acosh, __builtin_acosh(a))
ASCEND_OF_ONE(Asin, __builtin_asin(a))
ASCEND_OF_ONE(Asinh, __builtin_asinh(a))
ASCEND_OF_ONE(Atan, __builtin_atan(a))
ASCEND_OF_ONE(Atanh, __builtin_atanh(a))
ASCEND_OF_ONE(Cos, __builtin_cos(a))
ASCEND_OF_ONE(Cosh, __builtin_cosh(a))
ASCEND_OF_ONE(Erf, __builtin_erf(a))
ASCEND_OF_ONE(Erfc, __builtin_erfc(a))
ASCEND_OF_ONE(Frac, a - __builtin_trunc(a))
ASCEND_OF_ONE(Log, __builtin_log(a))
ASCEND_OF_ONE(Log10, __builtin_log10(a))
ASCEND_OF_ONE(Log2, __builtin_log2(a))
ASCEND_OF_ONE(Sigmoid, Logistic(a))
ASCEND_OF_ONE(Sign, (a > 0) - (a < 0))
ASCEND_OF_ONE(Sin, __builtin_sin(a))
ASCEND_OF_ONE(Sinh, __builtin_sinh(a))
ASCEND_OF_ONE(Tan, __builtin_tan(a))
ASCEND_OF_ONE(Tanh, __builtin_tanh(a))
ASCEND_OF_ONE(Trunc, __builtin_trunc(a))

// These always take a count.
#define ASCEND_OF_COUNT(name, head, formula) \
    ASCEND_ROUTINE(name, ASCEND_REAL, head, (ASCEND_TENSOR dst, ASCEND_TENSOR src), (uint32_t count, ASCEND_SITE), \
        call.Write(dst, call.Read(src, count).Map(ASCEND_FORMULA(formula))))
#define ASCEND_TUNED (typename T, bool highPrecision = false, bool highPerformance = false)

ASCEND_OF_COUNT(Ceil, ASCEND_REUSE, __builtin_ceil(a))
ASCEND_OF_COUNT(Digamma, ASCEND_REUSE, DigammaOf(a))
ASCEND_OF_COUNT(Exp, (typename T, uint8_t taylorExpandLevel, bool isReuseSource = false), __builtin_exp(a))
ASCEND_OF_COUNT(FasterGelu, ASCEND_TUNED, a * Logistic(1.702 * a))
ASCEND_OF_COUNT(FasterGeluV2, ASCEND_TUNED, ClippedGeluOf(a))
ASCEND_OF_COUNT(Floor, ASCEND_REUSE, __builtin_floor(a))
ASCEND_OF_COUNT(Gelu, ASCEND_TUNED, GeluOf(a))
ASCEND_OF_COUNT(Lgamma, ASCEND_REUSE, LgammaOf(a))
ASCEND_OF_COUNT(Round, ASCEND_REUSE, __builtin_rint(a))

#define ASCEND_OF_TWO(name, takes, formula) \
    ASCEND_ROUTINE_COUNTED(name, takes, ASCEND_REUSE, (ASCEND_TENSOR dst, ASCEND_TENSOR x, ASCEND_TENSOR y), x, \
        call.Write(dst, call.Read(x, count).Map(ASCEND_FORMULA(formula), call.Read(y, count))))

ASCEND_OF_TWO(Fmod, ASCEND_REAL, __builtin_fmod(a, b))
ASCEND_OF_TWO(GeGLU, ASCEND_REAL, a * GeluOf(b))
ASCEND_OF_TWO(Hypot, ASCEND_REAL_OR(bfloat16_t), __builtin_hypot(a, b))
ASCEND_OF_TWO(ReGlu, ASCEND_REAL_OR(bfloat16_t), a * Values::Greater(b, 0))
ASCEND_OF_TWO(Xor, (ascend_mock::isOneOf<T, int16_t, uint16_t>), int64_t(a) ^ int64_t(b))

ASCEND_ROUTINE_COUNTED(Power, ASCEND_REAL_OR(int32_t), ASCEND_REUSE, (ASCEND_TENSOR dst, ASCEND_TENSOR x, ASCEND_TENSOR y), x,
    call.Write(dst, PowerOf<T>(call.Read(x, count), call.Read(y, count))))
ASCEND_ROUTINE_COUNTED(Power, ASCEND_REAL_OR(int32_t), ASCEND_REUSE, (ASCEND_TENSOR dst, ASCEND_TENSOR x, ASCEND_NUMBER y), x,
    call.Write(dst, PowerOf<T>(call.Read(x, count), ValueOf(y))))
ASCEND_ROUTINE_COUNTED(Power, ASCEND_REAL_OR(int32_t), ASCEND_REUSE, (ASCEND_TENSOR dst, ASCEND_NUMBER x, ASCEND_TENSOR y), y,
    call.Write(dst, PowerOf<T>(ValueOf(x), call.Read(y, count))))

ASCEND_ROUTINE_COUNTED(SwiGLU, ASCEND_REAL, ASCEND_REUSE, (ASCEND_TENSOR dst, ASCEND_TENSOR x, ASCEND_TENSOR y, float beta), x,
    call.Write(dst, call.Read(x, count) * call.Read(y, count).Map(ASCEND_FORMULA(a * Logistic(b * a)), beta)))

ASCEND_OVERLOAD(Swish, ASCEND_REAL, ASCEND_REUSE, (ASCEND_TENSOR dst, ASCEND_TENSOR src, uint32_t count, ASCEND_NUMBER beta, ASCEND_SITE), {},
    const uint64_t to = dst.local.offset, from = src.local.offset;
    call.Check((to < from ? from - to : to - from) >= count * sizeof(T),
        "Silu and Swish work in their destination, so a card would overwrite the source too soon; give them two tensors");
    call.Write(dst, call.Read(src, count).Map(ASCEND_FORMULA(a * Logistic(b * a)), ValueOf(beta))))

template <typename T, bool isReuseSource = false>
void Silu(ASCEND_TENSOR dst, ASCEND_TENSOR src, uint32_t count, ASCEND_SITE) { Swish(dst, src, count, T(1.0f), site); }

ASCEND_ROUTINE(ClampMax, ASCEND_REAL, ASCEND_REUSE, (ASCEND_TENSOR dst, ASCEND_TENSOR src), (ASCEND_NUMBER most, uint32_t count, ASCEND_SITE),
    call.Write(dst, call.Read(src, count).Map(Values::Lesser, ValueOf(most))))
ASCEND_ROUTINE(ClampMin, ASCEND_REAL, ASCEND_REUSE, (ASCEND_TENSOR dst, ASCEND_TENSOR src), (ASCEND_NUMBER least, uint32_t count, ASCEND_SITE),
    call.Write(dst, call.Read(src, count).Map(Values::Greater, ValueOf(least))))

ASCEND_OVERLOAD(Axpy, ASCEND_REAL, (typename T, typename U, bool isReuseSource = false),
    (ASCEND_TENSOR dst, const LocalTensor<U>& src, U scale, const LocalTensor<uint8_t>& scratch, uint32_t count, ASCEND_SITE), scratch.local,
    call.Write(dst, call.Read(dst, count) + call.Read(src, count) * ValueOf(scale)))

#define ASCEND_PROGRESSION(name) \
    ASCEND_OVERLOAD(name, ASCEND_REAL_OR(int16_t, int32_t), (typename T), (ASCEND_TENSOR dst, ASCEND_NUMBER first, ASCEND_NUMBER step, int32_t count, ASCEND_SITE), {}, \
        call.Limit(1, count); \
        call.Write(dst, Values::Of(1, count, [&](uint64_t, uint64_t at) { return Cell{ValueOf(first) + ValueOf(step) * at, true}; })))
ASCEND_PROGRESSION(Arange)
ASCEND_PROGRESSION(ArithProgression)

} // namespace AscendC
