// Windows' own search for a DLL includes the working directory, so every call names its folders.
#include "platform/library.hpp"

#include <stdexcept>

#include "platform/path.hpp"
#include "platform/process.hpp"
#include "platform/windows/win32.hpp"

namespace tenon::platform {
namespace {

/// Looks in the program's folder, System32 and the folders of `AddDllDirectory`. What a library
/// with an absolute path needs may also lie beside it.
HMODULE try_load(std::filesystem::path file) {
  const DWORD folders = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS |
                        (file.is_absolute() ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0);
  DWORD mode = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);  // Or a bad file opens a dialog.
  const HMODULE module = LoadLibraryExW(file.make_preferred().c_str(), nullptr, folders);
  const DWORD code = GetLastError();
  SetThreadErrorMode(mode, nullptr);
  SetLastError(code);
  return module;
}

[[noreturn]] void throw_not_loaded(const std::string& name) {
  const DWORD code = GetLastError();
  throw std::runtime_error(name + ": " +
                           (code == ERROR_MOD_NOT_FOUND
                                ? "it, or a DLL that it needs, was not found"
                                : error_from(code).message()));
}

}  // namespace

Library Library::search(const std::string& name) {
  const std::filesystem::path file = path_of(name);
  if (const HMODULE module = try_load(file)) return {module, name};
  if (file.is_absolute() || GetLastError() != ERROR_MOD_NOT_FOUND) throw_not_loaded(name);
  // Vendors' installers add their folders to PATH.
  for (const std::filesystem::path& folder : trusted_folders("PATH")) {
    std::error_code absent;
    if (folder.is_absolute() && status_of(folder / file, absent)) return open(folder / file);
  }
  throw std::runtime_error(name + ": not found beside the program, in System32 or on PATH");
}

Library Library::open(const std::filesystem::path& file) {
  std::string name = path_text(file);
  const HMODULE module = try_load(file.lexically_normal());
  if (module == nullptr) throw_not_loaded(name);
  return {module, std::move(name)};
}

Library::Symbol Library::symbol(const char* name) const noexcept {
  return reinterpret_cast<Symbol>(GetProcAddress(static_cast<HMODULE>(handle_), name));
}

}  // namespace tenon::platform
