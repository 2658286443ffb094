#include "platform/path.hpp"

#include <boost/nowide/convert.hpp>
#include <memory>

#include "platform/windows/win32.hpp"

namespace tenon::platform {

// With '/', which Windows takes too, and which messages and JSON need not escape.
std::string path_text(const std::filesystem::path& path) {
  return boost::nowide::narrow(path.generic_wstring());
}

std::filesystem::path path_of(std::string_view text) {
  return boost::nowide::widen(text.data(), text.size());
}

std::set<std::string> list_folder(const std::filesystem::path& folder, std::error_code& error) {
  WIN32_FIND_DATAW entry;
  const HANDLE first = FindFirstFileW(long_path(folder / "*").c_str(), &entry);
  // The root of an empty drive has not even ".".
  error = error_unless(first != INVALID_HANDLE_VALUE || GetLastError() == ERROR_FILE_NOT_FOUND);
  std::set<std::string> names;
  if (first == INVALID_HANDLE_VALUE) return names;
  const std::unique_ptr<void, decltype(&FindClose)> listing(first, FindClose);
  do {
    names.insert(boost::nowide::narrow(entry.cFileName));
  } while (FindNextFileW(first, &entry));
  names.erase(".");
  names.erase("..");
  return names;
}

}  // namespace tenon::platform
