// Checkpoints: safetensors and GGUF, whole or in shards, NumPy's .npy and .npz, and, for reading,
// PyTorch's files. Link tenon::io.
//
// A file that is damaged or cannot be read or written is a `std::runtime_error` that names it.
// Work on a device goes to the calling thread's current stream.
#pragma once

#include "tenon/io/checkpoint.hpp"
#include "tenon/io/metadata.hpp"
#include "tenon/io/progress.hpp"
#include "tenon/io/save.hpp"
#include "tenon/io/weights.hpp"
