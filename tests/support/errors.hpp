#pragma once

#include <functional>
#include <stdexcept>
#include <string>

#include "tenon/io/progress.hpp"
#include "tenon/plugin/errors.hpp"

namespace tenon::test {

/// What `body` throws, as "runtime_error: message", or "no error".
inline std::string error_of(const std::function<void()>& body) {
  const auto named = [](const char* type, const std::exception& error) {
    return type + std::string(": ") + error.what();
  };
  try {
    body();
  } catch (const Cancelled& error) {
    return named("Cancelled", error);
  } catch (const DeviceLost& error) {
    return named("DeviceLost", error);
  } catch (const std::bad_alloc& error) {
    return named("bad_alloc", error);
  } catch (const std::invalid_argument& error) {
    return named("invalid_argument", error);
  } catch (const std::overflow_error& error) {
    return named("overflow_error", error);
  } catch (const std::range_error& error) {
    return named("range_error", error);
  } catch (const std::runtime_error& error) {
    return named("runtime_error", error);
  }
  return "no error";
}

}  // namespace tenon::test
