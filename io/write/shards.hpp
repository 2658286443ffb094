// Cutting a checkpoint into shards, and giving them their names.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "write/formats.hpp"
#include "write/old_files.hpp"

namespace tenon::io {

/// The index after the last item of each shard. A shard holds at least one item.
std::vector<std::size_t> plan_shards(const IContents& contents, std::uint64_t max_bytes);

/// Gives the finished `shards` names that no file has, and then replaces the index, which is the
/// one step that changes the checkpoint. Returns the size of the index.
std::uint64_t publish_with_index(const WriteJob& job, const SaveTarget& target, const OldFiles& old,
                                 std::deque<AtomicFile>& shards,
                                 const std::vector<std::size_t>& ends, AtomicFile& index);

}  // namespace tenon::io
