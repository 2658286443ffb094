#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "backends/simulator.hpp"
#include "io/files.hpp"
#include "support/errors.hpp"
#include "tenon/io.hpp"

namespace tenon::test {

/// The cpu, a device that has byte copies only, and one with streams and pinned memory.
std::vector<Device> test_devices();

/// The backend of the last of those.
Simulator& simulator();

Weights load_bytes(const std::string& file, const LoadOptions& options = {});

/// The storage of a contiguous tensor on any device.
std::string stored_bytes(const Tensor& tensor);

/// The bytes of i32 0, 1, 2 and so on.
std::string counting(std::int64_t count);

/// Opening alone must refuse the file, before any tensor is allocated.
void check_refused(const std::string& file, const std::string& cause);

/// The smallest weights, and their file.
Weights one_byte();
std::string one_byte_file();

/// One byte-sized tensor for each letter, named by its position.
Weights spelling(const std::string& word);

/// The bytes of all the tensors, or else the error.
std::string word_in(const std::string& path);

inline const std::string index_file = "model.safetensors.index.json";
inline const SaveOptions in_shards{1};

/// A file, shards, or a file with an index of its own.
enum class Form { single, sharded, indexed_single };

/// Saves `word` in the folder, by force.
void lay_out(const Folder& folder, Form form, const std::string& word);

/// One tensor of each dtype of the format, named after Tenon's dtype, in the order of a saved file.
std::vector<Stored> one_of_each_dtype();

/// The same seeded values as F32 and as BF16, which holds them exactly. The tensors range from
/// empty to several threads' shares, with long runs of small ones.
struct Twins {
  std::vector<Stored> f32;
  std::vector<Stored> bf16;
};
const Twins& tensors_of_many_sizes();

}  // namespace tenon::test
