// All of the core. Checkpoint files are in tenon/io.hpp.
#pragma once

#include "tenon/buffer.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"
#include "tenon/device.hpp"
#include "tenon/dtype.hpp"
#include "tenon/host_tensor.hpp"
#include "tenon/log.hpp"
#include "tenon/parallel.hpp"
#include "tenon/plugin/sdk.hpp"
#include "tenon/registry.hpp"
#include "tenon/resources.hpp"
#include "tenon/scalar.hpp"
#include "tenon/shape.hpp"
#include "tenon/stream.hpp"
#include "tenon/tensor.hpp"
#include "tenon/text.hpp"
