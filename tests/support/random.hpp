// Seeded draws that are the same with every standard library.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

namespace tenon::test {

class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t bits() { return engine_(); }

  /// Both ends are included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(high - low + 1));
  }

  /// A position in something of `size`, which is not 0.
  std::size_t below(std::size_t size) { return bits() % size; }

  bool one_in(std::size_t count) { return below(count) == 0; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  /// Of 0 to `count` - 1.
  std::vector<std::int64_t> permutation(std::size_t count) {
    std::vector<std::int64_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    for (; count > 1; --count) std::swap(order[count - 1], order[below(count)]);
    return order;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace tenon::test
