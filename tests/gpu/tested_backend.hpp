#pragma once

namespace tenon::test {

/// The backend that runs the shared kernels. Each program that links these tests defines it.
extern const char* const tested_backend;

}  // namespace tenon::test
