// Finding the toolkit's libraries, whose names have CUDA's major release in them.
#pragma once

#include <stdexcept>
#include <string>

namespace tenon::cuda {

/// The libraries of CUDA 13, and cuDNN after 9.10, still load on an older card, and then fail.
inline constexpr int oldest_current_architecture = 75;

/// Returns what `load` makes of the newest major release for which it throws no
/// `std::runtime_error`. A driver runs the code of its own major release and of older ones.
template <class Load>
auto newest_for_driver(int driver_major, Load load) {
  constexpr int oldest_major = 12;
  std::string reasons;
  for (int major = driver_major; major >= oldest_major; --major) {
    try {
      return load(std::to_string(major));
    } catch (const std::runtime_error& error) {
      reasons.append(reasons.empty() ? "" : "; ").append(error.what());
    }
  }
  throw std::runtime_error(reasons);
}

}  // namespace tenon::cuda
