// The high-level vector library. Each routine reads its tensors as numbers, computes the documented
// formula in `double`, and writes its results, all as one step of the vector unit.
#pragma once

#include "library/values.h"
#include "library/routine.h"
#include "library/tilings.h"

#include "library/elementwise.h"
#include "library/norms.h"
#include "library/quantise.h"
#include "library/rearrange.h"
#include "library/reduce.h"
#include "library/softmax.h"
