// The files that a model's folder has besides its weights: its config, its tokenizer, its licence.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "formats/catalog.hpp"
#include "formats/model_config.hpp"

namespace tenon::io {

/// Hidden files stay behind, and so do other weights, which are usually the same in another format.
class SideFiles {
 public:
  /// `input` was opened from the folder `from`. Throws if a side file cannot be read.
  SideFiles(const Catalog& input, std::filesystem::path from, std::filesystem::path to,
            const ConfigChange& change);

  /// Relative to either folder.
  const std::vector<std::string>& names() const { return names_; }
  const std::vector<std::string>& skipped() const { return skipped_; }

  /// Throws if `write` would replace a file that differs by more than a `ConfigChange`.
  void refuse_loss() const;

  /// Replaces each file atomically.
  void write() const;

 private:
  void add_folder(const std::filesystem::path& folder, int depth);
  Source contents_of(const std::string& name) const;

  std::filesystem::path from_;
  std::filesystem::path to_;
  std::string config_;
  std::vector<std::string> names_;
  std::vector<std::string> skipped_;
};

}  // namespace tenon::io
