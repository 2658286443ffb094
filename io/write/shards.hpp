// Cutting a checkpoint into shards, and giving them their names.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "write/formats.hpp"
#include "write/old_files.hpp"

namespace tenon::io {

/// There is at least one. Each holds at least one item, if there are any.
std::vector<Shard> plan_shards(const IContents& contents, std::uint64_t max_bytes);

/// Gives the finished `files` names that no file has, and then replaces the index, which is the one
/// step that changes the checkpoint. Removes the old files, and returns the size of the index.
std::uint64_t publish_with_index(const WriteJob& job, const SaveTarget& target, const OldFiles& old,
                                 std::deque<AtomicFile>& files, const std::vector<Shard>& shards,
                                 AtomicFile& index);

/// The same for a GGUF split, which exists once its first part does. Returns the name of that.
std::string publish_split(const SaveTarget& target, const OldFiles& old,
                          std::deque<AtomicFile>& files);

}  // namespace tenon::io
