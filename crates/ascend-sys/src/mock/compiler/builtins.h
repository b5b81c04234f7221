// What people's kernels find without asking: scalar functions, and the system's part of the workspace.
#pragma once

#define __bf16 bfloat16_t

// Each takes a pack, so that a function of the user's or of `std` with its name is the better match.
template <typename... T, typename = std::enable_if_t<sizeof...(T) == 1>>
auto sqrt(T... value) -> decltype(__builtin_sqrtf(value...))
{
    return __builtin_sqrtf(value...);
}

template <typename... T>
constexpr auto abs(T... value) -> std::enable_if_t<sizeof...(T) == 1, std::common_type_t<T...>>
{
    return ((value <= 0 ? T(0) - value : value), ...);
}

template <typename... T>
constexpr auto min(T... values) -> std::enable_if_t<sizeof...(T) == 2, std::common_type_t<T...>>
{
    const std::common_type_t<T...> both[] = {static_cast<std::common_type_t<T...>>(values)...};
    return both[both[1] < both[0]];
}

template <typename... T>
constexpr auto max(T... values) -> std::enable_if_t<sizeof...(T) == 2, std::common_type_t<T...>>
{
    const std::common_type_t<T...> both[] = {static_cast<std::common_type_t<T...>>(values)...};
    return both[both[0] < both[1]];
}

namespace ascend_mock {
static thread_local uint8_t* systemWorkspace;
}

inline GM_ADDR GetSysWorkSpacePtr() { return ascend_mock::systemWorkspace; }

namespace AscendC {

constexpr size_t RESERVED_WORKSPACE = (__CCE_AICORE__ <= 200 ? 2 : 16) << 20;

inline void SetSysWorkspace(GM_ADDR workspace) { ascend_mock::systemWorkspace = workspace; }
inline void SetSysWorkSpace(GM_ADDR workspace) { SetSysWorkspace(workspace); }
inline void SetSysWorkspaceForce(GM_ADDR workspace) { SetSysWorkspace(workspace); }
using ::GetSysWorkSpacePtr;

// Kernels that never use the `Matmul` object open its namespaces all the same.
namespace tiling {}
} // namespace AscendC
namespace matmul = AscendC;
