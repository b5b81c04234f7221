// Faults for the undefined behaviour that would otherwise end the process. The compiler's sanitizer
// calls these two from where nothing can be thrown, so they jump back to the block's entry.
#pragma once

#include <setjmp.h>

namespace ascend_mock {

// What `block` points at while people's code runs.
struct Frame : Block {
    mutable jmp_buf entry;
};

// How the sanitizer's record of a check begins.
struct Check {
    const char* file;
    uint32_t line;
};

[[noreturn]] inline void Abandon(const void* record, const char* problem)
{
    const auto check = static_cast<const Check*>(record);
    block->table->trap(block->core, Site::Here(check->file, check->line), problem, strlen(problem));
    longjmp(static_cast<const Frame*>(block)->entry, 1);
}

} // namespace ascend_mock

extern "C" void __ubsan_handle_divrem_overflow(void* record, void*, void*)
{
    ascend_mock::Abandon(record, "this divides an integer by zero");
}

extern "C" void __ubsan_handle_missing_return(void* record)
{
    ascend_mock::Abandon(record, "this function ends without returning its value");
}
