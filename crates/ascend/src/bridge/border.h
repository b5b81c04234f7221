// The C++ functions that ffi.rs declares.
#pragma once

#include "ascend/bridge.h"
#include "rust/cxx.h"

// By default, `cxx` ends the process for anything but a std::exception.
namespace rust::behavior {
template <class Try, class Fail>
static void trycatch(Try&& body, Fail&& fail) noexcept try {
    body();
} catch (const std::exception& exception) {
    fail(exception.what());
} catch (const std::string& text) {
    fail(text.c_str());
} catch (const char* text) {
    fail(text ? text : "a null pointer");
} catch (...) {
    fail("a value that is no std::exception");
}
}  // namespace rust::behavior

namespace ascend::detail {
inline const std::string& signature_of(const Operator& it) { return it.signature; }
int32_t plan(const Operator& it, rust::Slice<const uint64_t> words);
int32_t run(const Operator& it, size_t workspace, uint64_t size, size_t executor, Stream stream);
inline void discard(const Operator& it, size_t executor) { it.discard(reinterpret_cast<aclOpExecutor*>(executor)); }
inline void delete_list(int64_t* list) { delete[] list; }
}  // namespace ascend::detail
