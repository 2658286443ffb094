// An entry is named after its key's checksum. It holds the checksum of the rest, the whole key (so
// that two keys of one name do no harm), a zero byte and the binary.
#include "gpu/disk_cache.hpp"

#include <algorithm>
#include <boost/crc.hpp>
#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <functional>
#include <tuple>
#include <vector>

#include "platform/folder.hpp"
#include "platform/path.hpp"

namespace tenon::gpu {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t checksum_digits = 16;

/// CRC-64/XZ, in hexadecimal.
std::string checksum(std::string_view bytes) {
  boost::crc_optimal<64, 0x42F0E1EBA9EA3693, ~0ULL, ~0ULL, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  char digits[checksum_digits + 1];
  static_cast<void>(
      std::snprintf(digits, sizeof digits, "%016" PRIx64, std::uint64_t{crc.checksum()}));
  return digits;
}

/// An entry, or what a killed process left of one. The folder may hold a user's files too.
bool is_cache_file(const std::string& name) {
  if (platform::is_temporary_name(name)) return true;
  return name.size() == checksum_digits &&
         name.find_first_not_of("0123456789abcdef") == std::string::npos;
}

}  // namespace

std::optional<std::string> DiskCache::load(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  const fs::path path = folder_ / checksum(key);
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);  // Fails unless it is a regular file.
  if (error || size <= checksum_digits + key.size() || size > max_bytes_) return std::nullopt;
  std::string entry(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(entry.data(), std::ssize(entry))) {
    return std::nullopt;
  }
  const std::string_view body = std::string_view(entry).substr(checksum_digits);
  if (!entry.starts_with(checksum(body)) || !body.starts_with(key) || body[key.size()] != '\0') {
    return std::nullopt;
  }
  fs::last_write_time(path, fs::file_time_type::clock::now(), error);  // Marks it as used.
  return std::string(body.substr(key.size() + 1));
}

bool DiskCache::store(std::string_view key, std::string_view binary) const {
  if (folder_.empty()) return false;
  std::error_code error;
  // Entries are code, so nobody else may add one.
  if (fs::create_directories(folder_, error)) fs::permissions(folder_, fs::perms::owner_all, error);
  const std::string name = platform::temporary_name();
  const fs::path temporary = folder_ / name;
  const platform::Folder folder(folder_, error);
  const platform::Permissions only_the_owner;
  if (error || !folder.create(name, &only_the_owner, error)) return false;

  const std::string body = std::string(key).append(1, '\0').append(binary);
  std::ofstream file(temporary, std::ios::binary);
  file << checksum(body) << body;
  file.close();  // No sync: the checksum catches what a power cut leaves.
  if (file) fs::rename(temporary, folder_ / checksum(key), error);
  const bool is_stored = file && !error;
  if (!is_stored) fs::remove(temporary, error);
  evict();
  return is_stored;
}

// Other processes may add and remove files meanwhile, so no error is a reason to stop.
void DiskCache::evict() const {
  std::vector<std::tuple<fs::file_time_type, std::uintmax_t, fs::path>> entries;
  std::error_code error;
  for (const std::string& name : platform::list_folder(folder_, error)) {
    if (!is_cache_file(name)) continue;
    const fs::path path = folder_ / name;
    const fs::file_time_type used = fs::last_write_time(path, error);
    const std::uintmax_t bytes = fs::file_size(path, error);
    if (!error) entries.emplace_back(used, bytes, path);
  }
  std::ranges::sort(entries, std::greater());
  std::uintmax_t total = 0;
  for (const auto& [used, bytes, path] : entries) {
    if ((total += bytes) > max_bytes_) fs::remove(path, error);
  }
}

}  // namespace tenon::gpu
