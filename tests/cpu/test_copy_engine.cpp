// Copies on machines with other caches and cores than this one, so that small jobs take the paths
// of large ones.
#include <algorithm>
#include <future>
#include <vector>

#include "layout/copy.hpp"
#include "support/catch.hpp"
#include "support/random.hpp"

namespace tenon::cpu {
namespace {

using Numbers = std::vector<std::int64_t>;

/// Unsigned integers in a buffer of random bytes.
struct StridedIntegers {
  /// The axes lie in `order`, fastest last. Some get gaps, and in a source some are reversed.
  StridedIntegers(DType type, const Numbers& extents, const Numbers& order, bool is_source,
                  test::Random& random)
      : dtype(type), strides(extents.size()) {
    const bool is_whole_bytes = !is_source && is_packed(dtype);
    const std::int64_t granule = is_whole_bytes ? 2 : 1;
    offset = granule * random.between(0, 40);
    const std::int64_t margin = offset;
    std::int64_t span = !is_whole_bytes && random.one_in(8) ? random.between(2, 4) : 1;
    // NOLINTNEXTLINE(modernize-loop-convert): clang 14 cannot compile libstdc++'s views.
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
      const bool is_reversed = is_source && random.one_in(8);
      strides[*axis] = is_reversed ? -span : span;
      if (is_reversed) offset += (extents[*axis] - 1) * span;
      span = span * extents[*axis] + (random.one_in(4) ? granule * random.between(1, 5) : 0);
    }
    words.resize((margin + span) * bits_of(dtype) / 64 + 16);
    std::ranges::generate(words, [&] { return random.bits(); });
  }

  Elements elements() { return {dtype, words.data(), offset, strides.data()}; }

  std::uint64_t mask() const { return ~std::uint64_t{0} >> (64 - bits_of(dtype)); }

  std::uint64_t get(std::int64_t at) const {
    const std::int64_t bit = at * bits_of(dtype);
    return words[bit / 64] >> bit % 64 & mask();
  }

  void set(std::int64_t at, std::uint64_t value) {
    words[at * bits_of(dtype) / 64] ^= (get(at) ^ (value & mask())) << at * bits_of(dtype) % 64;
  }

  DType dtype;
  Numbers strides;
  std::int64_t offset;
  std::vector<std::uint64_t> words;
};

void copy_by_loop(const Numbers& extents, std::size_t axis, const StridedIntegers& source,
                  std::int64_t from, StridedIntegers& destination, std::int64_t to) {
  if (axis == extents.size()) return destination.set(to, source.get(from));
  for (std::int64_t i = 0; i < extents[axis]; ++i) {
    copy_by_loop(extents, axis + 1, source, from + i * source.strides[axis], destination,
                 to + i * destination.strides[axis]);
  }
}

/// Whether a copy into `result` writes what a loop does, and nothing else.
bool copies_as_a_loop(CopyEngine& engine, const Numbers& extents, StridedIntegers source,
                      StridedIntegers result) {
  StridedIntegers expected = result;
  copy_by_loop(extents, 0, source, source.offset, expected, expected.offset);
  engine.copy({.shape = {static_cast<std::int32_t>(extents.size()), extents.data()},
               .source = source.elements(),
               .destination = result.elements()});
  return result.words == expected.words;
}

/// Likewise for a random copy of up to `count` elements.
bool copies_at_random(CopyEngine& engine, std::int64_t count, std::uint64_t seed) {
  test::Random random(seed);
  Numbers sizes;
  for (std::int64_t left = random.pick({0, 1, 1, 1, 2, 3, 5}); left > 0 && count > 8; --left) {
    sizes.push_back(
        random.between(2, std::min(random.pick<std::int64_t>({4, 40, 1200}), count / 2)));
    count /= sizes.back();
  }
  sizes.push_back(count);
  Numbers extents;
  for (const std::int64_t axis : random.permutation(sizes.size())) extents.push_back(sizes[axis]);
  const auto any_dtype = [&] {
    return random.pick({DType::u4, DType::u8, DType::u16, DType::u32, DType::u64});
  };
  const DType to = any_dtype();
  const DType from = random.one_in(2) ? to : any_dtype();
  if (is_packed(to)) extents.back() += extents.back() % 2;
  Numbers order = random.permutation(extents.size());
  StridedIntegers source(from, extents, order, true, random);
  std::ranges::sort(order);
  return copies_as_a_loop(engine, extents, std::move(source), {to, extents, order, false, random});
}

}  // namespace

TEST_CASE("copies are right at each cache level, on each instruction set", "[copy]") {
  std::uint64_t seed = 0;
  for (const char* const instructions : {"", "avx2", "sse4"}) {
    for (const std::int64_t l3_bytes : {4 << 10, 1 << 30}) {
      ThreadPool pool({.threads = 3, .l2_bytes = 1 << 10, .l3_bytes = l3_bytes});
      CopyEngine engine(choose_instruction_set(instructions), pool);
      for (int trial = 0; trial < 40; ++trial, ++seed) {
        CAPTURE(instructions, l3_bytes, seed);
        CHECK(copies_at_random(engine, 160'000, seed));
      }
    }
  }
}

TEST_CASE("heads of any size are swapped at each cache level", "[copy]") {
  test::Random random(7);
  for (const char* const instructions : {"", "avx2", "sse4"}) {
    for (const std::int64_t l3_bytes : {4 << 10, 1 << 30}) {
      ThreadPool pool({.threads = 3, .l2_bytes = 1 << 10, .l3_bytes = l3_bytes});
      CopyEngine engine(choose_instruction_set(instructions), pool);
      for (const std::int64_t features : {31, 32, 33, 64, 80, 127}) {
        const Numbers extents{random.pick<std::int64_t>({3, 12, 500}), random.between(30, 70),
                              features};
        CAPTURE(instructions, l3_bytes, extents);
        CHECK(copies_as_a_loop(engine, extents, {DType::u32, extents, {1, 0, 2}, true, random},
                               {DType::u32, extents, {0, 1, 2}, false, random}));
      }
    }
  }
}

TEST_CASE("the largest tile of four-bit elements is transposed into bytes", "[copy]") {
  ThreadPool pool({.threads = 1, .l2_bytes = 1 << 10});
  CopyEngine engine(choose_instruction_set(""), pool);
  const Numbers extents{384, max_offsets};
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    CAPTURE(seed);
    test::Random random(seed);
    CHECK(copies_as_a_loop(engine, extents, {DType::u4, extents, {1, 0}, true, random},
                           {DType::u8, extents, {0, 1}, false, random}));
  }
}

TEST_CASE("copies of two callers are cut for many threads", "[copy]") {
  std::uint64_t seed = 1000;
  for (const int threads : {3, 7, 64}) {
    ThreadPool pool({.threads = threads, .l2_bytes = 256 << 10, .l3_bytes = 2 << 20});
    CopyEngine engine(choose_instruction_set(""), pool);
    for (const std::int64_t count : {17'001, 70'001, 210'003, 1'000'003}) {
      for (int trial = 0; trial < 2; ++trial, seed += 2) {
        CAPTURE(threads, count, seed);
        auto other =
            std::async(std::launch::async, copies_at_random, std::ref(engine), count, seed + 1);
        CHECK(copies_at_random(engine, count, seed));
        CHECK(other.get());
      }
    }
  }
}

}  // namespace tenon::cpu
