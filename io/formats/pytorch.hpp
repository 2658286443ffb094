// torch.save writes a zip archive with one folder. In it, data.pkl is a pickle of the object, and
// data/KEY has the bytes of each storage that a tensor views.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "formats/catalog.hpp"

namespace tenon::io {

/// The member that is the pickle. Absent if the archive is not PyTorch's.
std::optional<std::size_t> find_pytorch_pickle(const ZipReader& zip);

/// Adds the contents of the catalog's last file. Nested keys are joined by dots, and values that
/// are not tensors become metadata. A lone tensor gets the name `stem`.
void list_pytorch(Catalog& catalog, ZipReader& zip, std::size_t pickle, std::string_view stem);

struct PyTorchStorage {
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
  std::int32_t member = -1;  ///< As in `Record`.
  bool big_endian = false;
};

/// The part of `list_pytorch` that follows the unzipping. `storage_of` throws for an unknown key.
void list_state_dict(Catalog& catalog, std::string_view pickle, std::string_view stem,
                     const std::function<PyTorchStorage(std::string_view)>& storage_of);

}  // namespace tenon::io
