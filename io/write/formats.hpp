// Writing one file of each format. Each function returns the size of the file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "storage/atomic_file.hpp"
#include "write/contents.hpp"

namespace tenon::io {

/// What all the files of one save share.
struct WriteJob {
  const std::string& label;
  const IContents& contents;
  ProgressReporter& reporter;
};

/// These throw for a tensor that the format cannot hold.
void check_for_safetensors(const std::string& label, const Item& item);
void check_for_numpy(const std::string& label, const Item& item);

/// Of the items from `first` to before `end`.
std::uint64_t write_safetensors(const WriteJob& job, const AtomicFile& file, std::size_t first,
                                std::size_t end);
std::uint64_t write_npy(const WriteJob& job, const AtomicFile& file);
std::uint64_t write_npz(const WriteJob& job, const AtomicFile& file);

/// Writes the data of these items from `start` on, with no gaps, on the cpu's threads.
void write_data(const WriteJob& job, const AtomicFile& file, std::uint64_t start,
                std::span<const std::uint32_t> order);

}  // namespace tenon::io
