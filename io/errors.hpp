// Errors that start with the name of the file.
#pragma once

#include <fmt/core.h>

#include <filesystem>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "platform/path.hpp"
#include "tenon/io/weights.hpp"
#include "tenon/text.hpp"

namespace tenon::io {

using platform::path_of;
using platform::path_text;

/// NumPy's dtype for Python objects, which it stores as a pickle.
inline constexpr std::string_view numpy_objects = "|O";

/// A path as messages show it: bare, unless something in it needs escaping.
inline std::string label_of(const std::filesystem::path& path) {
  const std::string text = path_text(path);
  std::string quoted = quote(text);
  return !text.empty() && quoted.size() == text.size() + 2 ? text : quoted;
}

/// The first few, with commas between, and the count of the rest.
inline std::string short_list(std::span<const std::string> items) {
  constexpr std::size_t max_shown = 8;
  std::string text;
  for (std::size_t at = 0; at < items.size() && at < max_shown; ++at) {
    text.append(at == 0 ? "" : ", ").append(items[at]);
  }
  if (items.size() > max_shown) text += fmt::format(" and {} more", items.size() - max_shown);
  return text;
}

template <class Error = std::runtime_error, class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(std::string_view label,
                                                 fmt::format_string<Args...> format,
                                                 Args&&... args) {
  throw Error(fmt::format("{}: {}", label, fmt::format(format, std::forward<Args>(args)...)));
}

/// Throws if `error` is set.
inline void require_success(std::error_code error, std::string_view label,
                            std::string_view action) {
  if (error) throw std::system_error(error, fmt::format("{}: cannot {}", label, action));
}

[[noreturn]] inline void fail_missing_tensor(std::string_view label, std::string_view name,
                                             std::span<const std::string_view> others) {
  const std::string hint = detail::suggest_name(name, others);
  fail<std::invalid_argument>(label, "there is no tensor named {}{}{}", quote(name),
                              hint.empty() ? "" : "; ", hint);
}

[[noreturn]] inline void fail_quantized(std::string_view label, std::string_view name,
                                        std::string_view format, std::string_view getter) {
  fail<std::invalid_argument>(label,
                              "tensor {} is quantised as {}; use {}, or load with `dequantize`",
                              quote(name), format, getter);
}

[[noreturn]] inline void fail_unknown_dtype(std::string_view label, std::string_view name,
                                            std::string_view stored_dtype) {
  fail<std::invalid_argument>(label, "tensor {} has dtype {}, whose values Tenon cannot read{}",
                              quote(name), quote(stored_dtype),
                              stored_dtype == numpy_objects ? ": they are a Python pickle" : "");
}

}  // namespace tenon::io
