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

  std::string index() const;
};

/// A checkpoint is the file NAME, or shards and NAME.index.json. This is all that exists of both.
/// The folder must be locked while it lives.
class OldFiles {
 public:
  explicit OldFiles(const SaveTarget& target);

  /// What the index lists, whether or not it is there.
  const std::set<std::string>& listed() const { return listed_; }

  /// Throws if a file that the path does not name has a tensor name that `contents` lacks.
  void refuse_loss(const IContents& contents) const;

  /// Removes all but `replaced`. Those that a reader starts from go first.
  void remove(const std::string& replaced) const;

 private:
  const SaveTarget& target_;
  std::set<std::string> listed_;
  std::vector<std::string> entry_points_;
  std::vector<std::string> shards_;
};

/// Returns once the name is gone from the disk.
void remove_or_fail(const Directory& folder, const std::string& name);

}  // namespace tenon::io
