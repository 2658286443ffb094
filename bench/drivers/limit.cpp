// The limit: plain loops that move a job's bytes, or multiply, and do nothing else. They share no
// code with Tenon, not even its threads. Variant `v` is method `v / 2`, on all threads if `v`
// is odd.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <new>
#include <stdexcept>
#include <string_view>
#include <thread>
#include <vector>

#include "driver.hpp"

namespace bench {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

enum class Method { ordinary_stores, streaming_stores, c_library, prefetched_reads };

constexpr std::int64_t line_bytes = 64;
constexpr int max_ratio = 32;

/// Reads and writes whole cache lines.
using Loop = void (*)(const std::uint8_t* from, std::uint8_t* to, std::int64_t steps);

/// Each step reads `Reads` lines and writes `Writes`. What is read is stored, so no load is
/// dropped.
template <bool Streaming, int Reads, int Writes>
void move_lines(const std::uint8_t* from, std::uint8_t* to, std::int64_t steps) {
  const hn::CappedTag<std::uint8_t, line_bytes> tag;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(tag));
  const std::int64_t count = steps * line_bytes / lanes;
  // A value that the compiler cannot know, or it would call memset.
  const auto filler = hn::Iota(tag, static_cast<std::uint8_t>(steps));
#pragma GCC unroll 4
  for (std::int64_t step = 0; step < count; ++step) {
    auto value = filler;
    for (int i = 0; i < Reads; ++i, from += lanes) value = hn::Xor(value, hn::Load(tag, from));
    for (int i = 0; i < Writes; ++i, to += lanes) {
      if constexpr (Streaming) {
        hn::Stream(value, tag, to);
      } else {
        hn::Store(value, tag, to);
      }
    }
  }
}

/// One of the two counts is 1, and the other a power of two or, for `reads`, 0.
template <bool Streaming, int Ratio = max_ratio>
Loop loop_for(std::int64_t reads, std::int64_t writes) {
  if (reads == Ratio && writes == 1) return move_lines<Streaming, Ratio, 1>;
  if (reads == 1 && writes == Ratio) return move_lines<Streaming, 1, Ratio>;
  if constexpr (Ratio > 1) return loop_for<Streaming, Ratio / 2>(reads, writes);
  return move_lines<Streaming, 0, 1>;
}

/// Stores nothing but one vector, on the stack.
template <bool Prefetches>
void read_lines(const std::uint8_t* from, std::uint8_t* /*to*/, std::int64_t steps) {
  const hn::CappedTag<std::uint8_t, line_bytes> tag;
  auto value = hn::Zero(tag);
#pragma GCC unroll 8
  for (std::int64_t at = 0; at < steps * line_bytes; at += hn::Lanes(tag)) {
    if constexpr (Prefetches) hwy::Prefetch(from + at + 16384);
    value = hn::Xor(value, hn::Load(tag, from + at));
  }
  [[maybe_unused]] const volatile bool is_zero = hn::AllTrue(tag, hn::Eq(value, hn::Zero(tag)));
}

#ifdef __AVX512BF16__
constexpr bool has_bf16_pairs = true;
#else
constexpr bool has_bf16_pairs = false;
#endif

/// In registers, in enough chains to fill the pipelines. With `Pairs`, two bf16 to a lane.
template <bool Pairs>
void multiply_add(const std::uint8_t* /*from*/, std::uint8_t* /*to*/, std::int64_t count) {
  const hn::ScalableTag<float> tag;
  constexpr int chains = Pairs ? 16 : 12;
  const auto factor = hn::Set(tag, 1 / static_cast<float>(count));
  hn::Vec<decltype(tag)> sums[chains];
#pragma GCC unroll 16
  for (int i = 0; i < chains; ++i) sums[i] = hn::Iota(tag, static_cast<float>(i));
  for (std::int64_t done = 0; done < count; done += (Pairs ? 2 : 1) * chains * hn::Lanes(tag)) {
#pragma GCC unroll 16
    for (auto& sum : sums) {
      if constexpr (Pairs) {
        auto raw = sum.raw;  // Given a member, GCC would store it in every round.
        asm("vdpbf16ps %1, %1, %0" : "+v"(raw) : "v"(factor.raw));
        sum.raw = raw;
      } else {
        sum = hn::MulAdd(sum, factor, factor);
      }
    }
  }
#pragma GCC unroll 16
  for (int i = 1; i < chains; ++i) sums[0] = hn::Add(sums[0], sums[i]);
  [[maybe_unused]] const volatile float total = hn::GetLane(hn::SumOfLanes(tag, sums[0]));
}

using Integers = hn::Vec<hn::ScalableTag<std::int32_t>>;

/// Adds four products of bytes to each lane.
Integers add_products(Integers sums, Integers bytes) {
  auto sum = sums.raw;
#if defined(__AVX512VNNI__)
  asm volatile("vpdpbusd %1, %1, %0" : "+v"(sum) : "v"(bytes.raw));
#elif defined(__AVX2__)
  auto pairs = bytes.raw;
  asm volatile("vpmaddubsw %2, %2, %1\n vpmaddwd %2, %1, %1\n vpaddd %1, %0, %0"
               : "+x"(sum), "=&x"(pairs)
               : "x"(bytes.raw));
#elif defined(__ARM_FEATURE_DOTPROD)
  asm volatile("sdot %0.4s, %1.16b, %1.16b" : "+w"(sum) : "w"(bytes.raw));
#else
  throw std::invalid_argument("this processor has no int8 dot product");
#endif
  return Integers{sum};
}

/// With `Scaled`, each 32 products are then multiplied by two f32 scales, and added to an f32 sum.
template <bool Scaled>
void multiply_bytes(const std::uint8_t* /*from*/, std::uint8_t* /*to*/, std::int64_t count) {
  const hn::ScalableTag<float> tag;
  constexpr int chains = HWY_TARGET == HWY_AVX2 ? 6 : 12;
  const Integers bytes = hn::Set(hn::DFromV<Integers>(), static_cast<std::int32_t>(count));
  const auto scale = hn::Set(tag, 1 / static_cast<float>(count));
  hn::Vec<decltype(tag)> sums[chains];
#pragma GCC unroll 12
  for (auto& sum : sums) sum = scale;
  for (std::int64_t done = 0; done < count; done += 32 * chains * hn::Lanes(tag)) {
    Integers dots[chains];
#pragma GCC unroll 96
    for (int i = 0; i < 8 * chains; ++i) {
      dots[i % chains] = add_products(i < chains ? bytes : dots[i % chains], bytes);
    }
#pragma GCC unroll 12
    for (int i = 0; i < (Scaled ? chains : 0); ++i) {
      sums[i] = hn::MulAdd(hn::Mul(hn::ConvertTo(tag, dots[i]), scale), scale, sums[i]);
    }
  }
#pragma GCC unroll 12
  for (int i = 1; i < chains; ++i) sums[0] = hn::Add(sums[0], sums[i]);
  [[maybe_unused]] const volatile float total = hn::GetLane(hn::SumOfLanes(tag, sums[0]));
}

Loop arithmetic_for(std::string_view operation, std::string_view dtype) {
  if (operation == "scaled_multiply_adds") return multiply_bytes<true>;
  if (dtype == "i8") return multiply_bytes<false>;
  if (dtype == "bf16") return multiply_add<has_bf16_pairs>;
  return multiply_add<false>;
}

void copy_lines(const std::uint8_t* from, std::uint8_t* to, std::int64_t steps) {
  std::memcpy(to, from, steps * line_bytes);
}

void set_lines(const std::uint8_t* /*from*/, std::uint8_t* to, std::int64_t steps) {
  std::memset(to, 1, steps * line_bytes);
}

/// One thread's part of a job, as passes of fixed ratios that add up to its numbers of lines.
class Share {
 public:
  Share(const Job& job, Method method, std::int64_t part, std::int64_t parts) : method_(method) {
    const auto boundary = [&](const View& view, std::int64_t index) {
      return (view.touched_bytes + line_bytes - 1) / line_bytes * index / parts;
    };
    from_ = static_cast<std::uint8_t*>(job.source.buffer) + boundary(job.source, part) * line_bytes;
    to_ = static_cast<std::uint8_t*>(job.destination.buffer) +
          boundary(job.destination, part) * line_bytes;
    plan(boundary(job.source, part + 1) - boundary(job.source, part),
         boundary(job.destination, part + 1) - boundary(job.destination, part));
  }

  Share(std::int64_t multiply_adds, Loop loop) : passes_{{loop, nullptr, nullptr, multiply_adds}} {}

  void run() const {
    for (const Pass& pass : passes_) pass.loop(pass.from, pass.to, pass.steps);
    if (method_ == Method::streaming_stores) hwy::FlushStream();
  }

 private:
  struct Pass {
    Loop loop;
    const std::uint8_t* from;
    std::uint8_t* to;
    std::int64_t steps;
  };

  /// Mixes the two powers of two around the true ratio. Fewer than `max_ratio` reads may be left.
  void plan(std::int64_t reads, std::int64_t writes) {
    if (method_ == Method::c_library) {
      if (reads != 0 && reads != writes) throw std::invalid_argument("neither memcpy nor memset");
      passes_.push_back({reads == 0 ? set_lines : copy_lines, from_, to_, writes});
      return;
    }
    if (const std::int64_t alone = reads - writes * max_ratio; alone > 0) {
      const Loop loop = method_ == Method::prefetched_reads ? read_lines<true> : read_lines<false>;
      passes_.push_back({loop, from_, to_, alone});
      read_ += alone;
      reads -= alone;
    }
    const auto [fewer, more] = std::minmax(reads, writes);
    if (fewer > 0) {
      const auto floor = std::bit_floor(static_cast<std::uint64_t>(more / fewer));
      const auto low = std::min<std::int64_t>(static_cast<std::int64_t>(floor), max_ratio / 2);
      const std::int64_t at_high = std::min(fewer, more / low - fewer);
      for (const auto& [ratio, steps] : {std::pair{low, fewer - at_high}, {2 * low, at_high}}) {
        add(reads > writes ? ratio : 1, reads > writes ? 1 : ratio, steps);
      }
    }
    add(0, 1, writes - written_);
  }

  void add(std::int64_t reads, std::int64_t writes, std::int64_t steps) {
    if (steps == 0) return;
    const Loop loop = method_ == Method::streaming_stores ? loop_for<true>(reads, writes)
                                                          : loop_for<false>(reads, writes);
    passes_.push_back({loop, from_ + read_ * line_bytes, to_ + written_ * line_bytes, steps});
    read_ += reads * steps;
    written_ += writes * steps;
  }

  Method method_ = Method::ordinary_stores;
  const std::uint8_t* from_ = nullptr;
  std::uint8_t* to_ = nullptr;
  std::int64_t read_ = 0;
  std::int64_t written_ = 0;
  std::vector<Pass> passes_;
};

/// Each call is a fork and a join between threads that spin, which no thread pool can beat.
double seconds_on_threads(const std::vector<Share>& shares, std::int64_t calls) {
  alignas(2 * line_bytes) std::atomic<std::int64_t> started{0};
  alignas(2 * line_bytes) std::atomic<std::int64_t> finished{0};
  const auto wait_for = [](const std::atomic<std::int64_t>& counter, std::int64_t count) {
    while (counter.load(std::memory_order_acquire) < count) {
    }
  };
  std::vector<std::jthread> workers;
  for (std::size_t part = 1; part < shares.size(); ++part) {
    workers.emplace_back([&, part] {
      finished.fetch_add(1);
      for (std::int64_t call = 1; call <= calls; ++call) {
        wait_for(started, call);
        shares[part].run();
        finished.fetch_add(1, std::memory_order_release);
      }
    });
  }
  std::int64_t call = 0;
  const auto join = [&] { wait_for(finished, (call + 1) * std::ssize(workers)); };
  join();  // Each worker reports once when it has started.
  return seconds_for(calls, [&] {
    started.store(++call, std::memory_order_release);
    shares[0].run();
    join();
  });
}

Task prepare_calloc(std::int64_t bytes, bool touch) {
  return repeating([=] {
    void* volatile memory = std::calloc(bytes, 1);
    if (memory == nullptr) throw std::bad_alloc();
    if (touch) touch_pages(memory, bytes);
    std::free(memory);
  });
}

}  // namespace

Task prepare(const Job& job) {
  const std::string_view operation = job.operation;
  if (operation == "zeros" || operation == "touched_zeros") {
    return prepare_calloc(job.destination.touched_bytes, operation == "touched_zeros");
  }
  const auto method = static_cast<Method>(job.variant / 2);
  const std::int64_t parts = job.variant % 2 == 0 ? 1 : job.threads;
  std::vector<Share> shares;
  shares.reserve(parts);
  for (std::int64_t part = 0; part < parts; ++part) {
    shares.push_back(operation.ends_with("multiply_adds")
                         ? Share(job.destination.extents[0] / parts,
                                 arithmetic_for(operation, job.destination.dtype))
                         : Share(job, method, part, parts));
  }
  if (parts == 1) return repeating([share = shares[0]] { share.run(); });
  return {[shares](std::int64_t calls) { return seconds_on_threads(shares, calls); }};
}

}  // namespace bench
