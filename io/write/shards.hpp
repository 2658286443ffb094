// A safetensors checkpoint has two forms: the file NAME, or shards and NAME.index.json. A save
// replaces both. The new form is complete and named before anything of the old one is removed, and
// readers prefer the form that they were given by name, so they get the old or the new at any time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "write/formats.hpp"

namespace tenon::io {

struct SaveTarget {
  const Directory& folder;
  std::string name;  ///< Of the single file.
  /// The form that is not written stays, since it is what the new one is made from.
  bool keeps_other_form = false;
};

/// What the index of the file `name` lists now: nothing, if there is none or it cannot be read.
std::set<std::string> listed_shards(const Directory& folder, const std::string& name);

/// The index after the last item of each shard. A shard holds at least one item.
std::vector<std::size_t> plan_shards(const IContents& contents, std::uint64_t max_bytes);

/// These return the bytes written, once they are on disk.
std::uint64_t save_single(const WriteJob& job, const SaveTarget& target);
std::uint64_t save_sharded(const WriteJob& job, const SaveTarget& target,
                           const std::vector<std::size_t>& ends);

}  // namespace tenon::io
