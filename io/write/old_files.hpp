// The files that a save replaces, and the rule for when it may.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "storage/atomic_file.hpp"
#include "write/contents.hpp"

namespace tenon::io {

struct SaveTarget {
  const Directory& folder;
  FileFormat format;
  std::string file;   ///< The checkpoint's name as one file, whether or not that form is written.
  std::string named;  ///< The file that the user's path names. Empty for a folder.
  bool is_sharded = false;

  std::string index() const;
};

/// A checkpoint is the file NAME, or else shards: with NAME.index.json, or as a GGUF split. This is
/// all that exists of both forms, except that a GGUF file hides a split, and so leaves it alone.
/// The folder must be locked while it lives.
class OldFiles {
 public:
  explicit OldFiles(const SaveTarget& target);

  /// What the index lists, whether or not it is there.
  const std::set<std::string>& listed() const { return listed_; }

  /// The file whose permissions the new ones get. Empty if there is none.
  std::string predecessor() const { return entry_points_.empty() ? "" : entry_points_.back(); }

  /// Throws if a file that the path does not name has a tensor name that `contents` lacks.
  void refuse_loss(const IContents& contents) const;

  /// Removes all but `replaced`. Those that a reader starts from go first.
  void remove(const std::string& replaced) const;

 private:
  void find_index();
  void find_splits();

  const SaveTarget& target_;
  std::set<std::string> listed_;
  std::vector<std::string> entry_points_;
  std::vector<std::string> shards_;
};

/// Returns once the name is gone from the disk.
void remove_or_fail(const Directory& folder, const std::string& name);

}  // namespace tenon::io
