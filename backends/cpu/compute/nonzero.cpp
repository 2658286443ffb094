// Turns each 64 bytes of the mask into a word of bits, and visits the bits that are set.
#include <algorithm>
#include <bit>
#include <cstring>

#include "compute/grid.hpp"
#include "compute/jobs.hpp"

namespace tenon::cpu {
namespace {

/// A bit for each of `count` bytes, at most 64, that is not 0.
std::uint64_t bits_of_bytes(const Byte* bytes, std::int64_t count) {
  constexpr std::uint64_t low_seven = 0x7F7F7F7F7F7F7F7F;
  std::uint64_t bits = 0;
  std::int64_t at = 0;
  for (; at + 8 <= count; at += 8) {
    std::uint64_t word;
    std::memcpy(&word, bytes + at, sizeof word);
    const std::uint64_t tops = (((word & low_seven) + low_seven) | word) & ~low_seven;
    bits |= tops * 0x0002040810204081 >> 56 << at;  // The product gathers them in its top byte.
  }
  for (; at < count; ++at) bits |= std::uint64_t{bytes[at] != 0} << at;
  return bits;
}

/// Writes the rows of `written`, from the mask's granules [begin, end).
void write_coordinates(const NonzeroJob& job, std::int64_t begin, std::int64_t end, Range written) {
  const int last = job.shape.rank - 1;
  const Byte* mask = address_of(job.mask, begin * run_granule);
  Byte* out = address_of(job.output, written.begin * job.shape.rank);
  std::int64_t left = written.size();
  const auto put = [](Byte*& to, std::int64_t coordinate) {
    std::memcpy(to, &coordinate, sizeof coordinate);
    to += sizeof coordinate;
  };
  for_each_run(job.shape, begin, end,
               [&](const BoxCursor& row, std::int64_t column, std::int64_t count) {
                 Byte* to = out;  // Locals stay in registers.
                 std::int64_t room = left;
                 for (std::int64_t first = 0; first < count; first += 64) {
                   std::uint64_t bits =
                       bits_of_bytes(mask + first, std::min<std::int64_t>(count - first, 64));
                   for (; bits != 0 && room > 0; bits &= bits - 1, --room) {
                     for (int axis = 0; axis < last; ++axis) put(to, row.start(axis));
                     put(to, column + first + std::countr_zero(bits));
                   }
                 }
                 mask += count;
                 out = to;
                 left = room;
               });
}

}  // namespace

void run(const ComputeContext& context, const NonzeroJob& job) {
  constexpr std::int64_t max_parts = 64;
  const std::int64_t count = count_of(job.shape);
  const std::int64_t granules = divide_up(count, run_granule);
  const Cost cost = count / 16 + job.count * job.shape.rank / 2;
  const std::int64_t parts = std::min({context.threads_for(cost), granules, max_parts});
  // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no job is empty.
  const auto start_of = [&](std::int64_t part) { return granules * part / parts; };

  // Each part but the last counts its own, which gives the later ones their first row.
  std::int64_t rows[max_parts + 1] = {};
  context.parallel_for(parts - 1, parts > 2 ? count / 32 : 0,
                       [&](std::int64_t begin, std::int64_t end) {
                         for (std::int64_t part = begin; part < end; ++part) {
                           std::int64_t found = 0;
                           for (std::int64_t at = start_of(part) * run_granule;
                                at < start_of(part + 1) * run_granule; at += 64) {
                             found += std::popcount(bits_of_bytes(address_of(job.mask, at), 64));
                           }
                           rows[part + 1] = found;
                         }
                       });
  for (std::int64_t part = 1; part < parts; ++part) {
    rows[part] = std::min(rows[part - 1] + rows[part], job.count);
  }
  rows[parts] = job.count;
  context.parallel_for(parts, cost, [&](std::int64_t begin, std::int64_t end) {
    write_coordinates(job, start_of(begin), start_of(end), {rows[begin], rows[end]});
  });
}

}  // namespace tenon::cpu
