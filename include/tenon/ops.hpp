// Every op. They follow PyTorch's names, broadcasting and type promotion; docs/ops.md has the
// rules, and docs/accuracy.md the error bounds.
#pragma once

#include "tenon/ops/attention.hpp"
#include "tenon/ops/convolution.hpp"
#include "tenon/ops/elementwise.hpp"
#include "tenon/ops/fuse.hpp"
#include "tenon/ops/generate.hpp"
#include "tenon/ops/image.hpp"
#include "tenon/ops/index.hpp"
#include "tenon/ops/matmul.hpp"
#include "tenon/ops/normalize.hpp"
#include "tenon/ops/pool.hpp"
#include "tenon/ops/reduce.hpp"
#include "tenon/ops/shape.hpp"
