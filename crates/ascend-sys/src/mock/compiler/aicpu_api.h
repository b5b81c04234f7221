// Ascend C for the mock's AI CPU, which runs ordinary C++.
#pragma once

#include "kernel_operator.h"

#undef float
#undef assert

#define __aicpu__
#define __fp16 ascend_mock::Float16
#define assert(condition) ascend_mock::Require(condition, ascend_mock::Site::Here(), "an assertion failed")

namespace ascend_mock {

inline void Enter(uint32_t (*kernel)(void*), const Block* current)
{
    // A launch's arguments have no alignment.
    void* args = memcpy(__builtin_alloca(current->argsLen), current->args, current->argsLen);
    block = current;
    try {
        Require(kernel(args) == 0, Site::Here(), "the kernel returned a failure");
    } catch (Stop) {
    }
}

} // namespace ascend_mock
