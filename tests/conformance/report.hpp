// The account that ends a run: what ran natively, what fell back, and what was skipped.
#pragma once

#include <functional>
#include <iosfwd>
#include <string>

#include "tenon/device.hpp"

namespace tenon::test {

/// The current test case has reached the device.
void note_test_case();

/// The current test case checks nothing, for this reason. Return after it.
void skip(const std::string& reason);

/// Runs `operation`, and counts it under `kind` as native, or as having fallen back.
void tally(const std::string& kind, Device from, Device to, const std::function<void()>& operation);

/// Whether any test case reached the device and was not skipped.
bool anything_ran();
bool any_op_fell_back();

void print_report(std::ostream& out, Device device);

}  // namespace tenon::test
