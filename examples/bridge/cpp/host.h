#pragma once

#include "rust/cxx.h"

rust::Vec<float> gate_from_cxx(rust::Slice<const float> x, rust::Slice<const float> y);
