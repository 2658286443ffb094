#pragma once

#include <ostream>

#include "options.hpp"
#include "team.hpp"

namespace llama {

/// Does what the command line asks, and prints the results to `out`.
void run(const Options& options, tenon::Device device, const Team& team, std::ostream& out);

}  // namespace llama
