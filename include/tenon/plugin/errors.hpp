// Turns exceptions into statuses on one side of the boundary, and back on the other.
#pragma once

#include <cstdio>
#include <cstring>
#include <exception>
#include <new>
#include <stdexcept>
#include <string>

#include "tenon/plugin/abi.hpp"

namespace tenon {

/// A `std::bad_alloc` that says what did not fit.
class TENON_SHARED_TYPE OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(const std::string& text) : text_(text) {}
  const char* what() const noexcept override { return text_.what(); }

 private:
  std::runtime_error text_;  // Unlike a string, it copies without throwing.
};

/// A device can do no more work in this process. The others go on.
class TENON_SHARED_TYPE DeviceLost : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace plugin {

inline Status report(Message* message, Status status, const char* text) noexcept {
  static_cast<void>(std::snprintf(message->text, sizeof message->text, "%s", text));
  return status;
}

/// Runs `body`, which returns a `Status`, and lets no exception out.
template <class Body>
Status guard(Message* message, Body&& body) noexcept {
  try {
    return body();
  } catch (const std::bad_alloc& error) {
    return report(message, Status::out_of_memory, error.what());
  } catch (const std::invalid_argument& error) {
    return report(message, Status::invalid_argument, error.what());
  } catch (const std::overflow_error& error) {
    return report(message, Status::overflow, error.what());
  } catch (const DeviceLost& error) {
    return report(message, Status::device_lost, error.what());
  } catch (const std::exception& error) {
    return report(message, Status::failed, error.what());
  } catch (...) {
    return report(message, Status::failed, "an exception of unknown type");
  }
}

/// The caller's side of a call: a `Message` that starts empty without the cost of clearing it.
class Reply {
 public:
  Reply() noexcept { message_.text[0] = '\0'; }

  Message* message() noexcept { return &message_; }

  std::string text() const {
    if (message_.text[0] == '\0') return "no reason was given";
    return {message_.text, strnlen(message_.text, sizeof message_.text)};
  }

  /// Throws the exception that fits `status`, saying `context` and then the message.
  [[noreturn]] void raise(Status status, const std::string& context = {}) const {
    const std::string what = context + text();
    switch (status) {
      case Status::out_of_memory: throw OutOfMemory(what);
      case Status::invalid_argument: throw std::invalid_argument(what);
      case Status::overflow: throw std::overflow_error(what);
      case Status::device_lost: throw DeviceLost(what);
      default: throw std::runtime_error(what);
    }
  }

 private:
  Message message_;
};

}  // namespace plugin
}  // namespace tenon
