#pragma once

#include "ascend/bridge.h"
#include "rust/cxx.h"

// operators.cc
int32_t live_executors();
rust::String last_seen();

// callers.cc
void run_case(rust::Str name);
void negate(ascend::Stream stream, const aclTensor* x, aclTensor* out);
void product(ascend::Stream stream, const aclTensor* x, const aclTensor* y, aclTensor* out, aclTensor* workspace);
aclTensor* columns_of_six();
void free_tensor(aclTensor* tensor);
