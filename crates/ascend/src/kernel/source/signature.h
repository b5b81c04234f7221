// Compares the signature that was declared in Rust with the kernel's own.
#pragma once

#include <stdint.h>

#include <type_traits>

namespace ascend_module {

template <typename Element> struct Buffer {};
template <typename Value> struct Scalar {};
template <int size, int alignment> struct Struct {};

template <typename T, bool = std::is_enum<T>::value>
struct Number { using type = T; };
template <typename T>
struct Number<T, true> : std::underlying_type<T> {};

template <typename T>
constexpr bool isInteger = std::is_integral<T>::value && !std::is_same<T, bool>::value;

// C++ has several integers of one size and sign.
template <typename A, typename B, bool = isInteger<A> && isInteger<B>>
constexpr bool isLike = std::is_same<A, B>::value;
template <typename A, typename B>
constexpr bool isLike<A, B, true> = sizeof(A) == sizeof(B) && std::is_signed<A>::value == std::is_signed<B>::value;

template <typename T>
constexpr bool isStruct = (std::is_class<T>::value || std::is_union<T>::value) && !std::is_convertible<T, float>::value;

// What a pointer says nothing of its elements with.
template <typename T>
constexpr bool isUntyped = std::is_void<T>::value || std::is_same<T, uint8_t>::value || std::is_same<T, char>::value ||
    std::is_pointer<T>::value || isStruct<T>;

template <typename Declared, typename Parameter>
constexpr bool fits = false;
template <typename Element, typename T>
constexpr bool fits<Buffer<Element>, __gm__ T*> =
    isUntyped<std::remove_cv_t<T>> || isLike<Element, typename Number<std::remove_cv_t<T>>::type>;
template <typename Value, typename T>
constexpr bool fits<Scalar<Value>, T> = isLike<Value, typename Number<T>::type>;
template <int size, int alignment, typename T>
constexpr bool fits<Struct<size, alignment>, T> = isStruct<T> && sizeof(T) == size && (alignof(T) > 4 ? alignof(T) : 4) == alignment;

// A compiler's complaint shows these arguments, from which the error is made.
template <typename Kernel, int place, int count, int size, int alignment>
struct InTheSource {
    static_assert(place < 0, "the declared signature does not fit the source");
};

template <typename... Types> struct List {};

// Walks both lists to their first difference.
template <typename Kernel, int place, int count, typename Declared, typename Parameters>
struct Compare : InTheSource<Kernel, place, count, 0, 0> {};
template <typename Kernel, int count>
struct Compare<Kernel, count, count, List<>, List<>> {};
template <typename Kernel, int place, int count, typename D, typename... Ds, typename P, typename... Ps>
struct Compare<Kernel, place, count, List<D, Ds...>, List<P, Ps...>>
    : std::conditional_t<fits<D, P>, Compare<Kernel, place + 1, count, List<Ds...>, List<Ps...>>,
                         InTheSource<Kernel, place, count, sizeof(P), (alignof(P) > 4 ? alignof(P) : 4)>> {};

template <typename Kernel, typename... Declared>
struct Signature {
    static_assert(sizeof(Kernel) == 0, "a kernel of the AI cores is a function that returns void");
};
template <typename... Parameters, typename... Declared>
struct Signature<void (*)(Parameters...), Declared...>
    : Compare<void (*)(Parameters...), 0, sizeof...(Parameters), List<Declared...>, List<Parameters...>> {};

} // namespace ascend_module
