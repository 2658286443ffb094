#include "convert/converter.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

#include "simd/stream_bytes.hpp"

namespace tenon::cpu {
namespace {

/// Of each intermediate result. Two of these, the input and the output stay in the first-level
/// cache.
constexpr std::int64_t chunk_bytes = 2048;

/// A cache line of four-bit elements, as c128.
constexpr std::int64_t max_padded_bytes = 2 * cache_line * 16;

std::uint64_t read_code(const Byte* in, int bits, std::int64_t position) {
  if (bits == 4) return in[position / 2] >> (position % 2 * 4) & 0xF;
  std::uint64_t code = 0;
  std::memcpy(&code, in + position * bits / 8, bits / 8);
  return code;
}

/// In order, since the first nibble clears its byte.
void write_code(Byte* out, int bits, std::int64_t position, std::uint64_t code) {
  if (bits == 4) {
    out[position / 2] = static_cast<Byte>(position % 2 == 0 ? code : out[position / 2] | code << 4);
  } else {
    std::memcpy(out + position * bits / 8, &code, bits / 8);
  }
}

}  // namespace

Converter::Converter(const InstructionSet& instructions, DType from, DType to, bool clamp)
    : from_(from),
      to_(to),
      clamp_(clamp),
      keeps_bits_(cpu::keeps_bits(from, to, clamp)),
      in_bits_(bits_of(from)),
      out_bits_(bits_of(to)),
      cost_(in_bits_ + out_bits_),
      vector_bytes_(instructions.layout->vector_bytes),
      copy_(instructions.layout->gather_rows[2][0]) {
  if (keeps_bits_) return;
  if (instructions.convert == nullptr) {
    cost_ = 2048;
    return;
  }
  stages_ = route(*instructions.convert, from, to, clamp);
  int widest_intermediate = 8;
  for (const Stage& stage : stages_) {
    block_ = std::max(block_, vector_bytes_ * 8 / stage.out_bits);
    if (&stage == &stages_.back()) break;
    widest_intermediate = std::max(widest_intermediate, stage.out_bits);
    cost_ += 2 * stage.out_bits;
  }
  // Arithmetic happens in 32-bit lanes or wider, however narrow the two ends are.
  if (is_floating(from) || is_floating(to)) cost_ = std::max<std::int64_t>(cost_, 64);
  block_ = std::max<std::int64_t>(block_, is_packed(from) ? 2 : 1);
  chunk_ = chunk_bytes * 8 / widest_intermediate;
}

void Converter::run(const Byte* in, Byte* out, std::int64_t count, bool stream,
                    std::int64_t ahead) const {
  if (keeps_bits_) return copy_bytes(in, out, count * out_bits_ / 8, stream, ahead);
  if (stages_.empty()) return run_scalar(in, out, count);
  const auto input = [&](std::int64_t first) { return in + (first * in_bits_ >> 3); };
  const auto output = [&](std::int64_t first) { return out + (first * out_bits_ >> 3); };
  cover(
      {count, block_, in_bits_ == 4 ? 2 : 1, std::countr_zero(unsigned(out_bits_))}, out, stream,
      [&](std::int64_t first, std::int64_t length, bool streams) {
        run_blocks(input(first), output(first), length, streams, ahead);
      },
      [&](std::int64_t first, std::int64_t length, bool streams) {
        run_padded(input(first), output(first), length, streams);
      });
}

void Converter::copy_bytes(const Byte* in, Byte* out, std::int64_t bytes, bool stream,
                           std::int64_t ahead) const {
  // For a long run, the C library knows whether this processor's string move beats a loop.
  constexpr std::int64_t min_library_bytes = 32 << 10;
  const bool is_own = bytes >= vector_bytes_ && (stream || bytes < min_library_bytes);
  if (copy_ == nullptr || !is_own) return void(std::memcpy(out, in, bytes));
  TileOffsets row = one_row;
  row.bytes_ahead = ahead;
  copy_(in, out, row, bytes, stream);
}

void Converter::run_blocks(const Byte* in, Byte* out, std::int64_t count, bool stream,
                           std::int64_t ahead) const {
  const Stage& last = stages_.back();
  if (stages_.size() == 1)
    return last.kernel(in, out, count * out_bits_ >> 3, last.args, stream, ahead);
  alignas(cache_line) Byte buffers[2][chunk_bytes];
  for (std::int64_t first = 0; first < count; first += chunk_) {
    const std::int64_t length = std::min(chunk_, count - first);
    const Byte* values = in + (first * in_bits_ >> 3);
    for (std::size_t step = 0; step + 1 < stages_.size(); ++step) {
      const Stage& stage = stages_[step];
      stage.kernel(values, buffers[step % 2], length * stage.out_bits >> 3, stage.args, false,
                   step == 0 ? ahead : 0);
      values = buffers[step % 2];
    }
    last.kernel(values, out + (first * out_bits_ >> 3), length * out_bits_ >> 3, last.args, stream,
                0);
  }
}

/// The same kernels as the body, so a tail cannot differ from it. The padding's results are
/// dropped.
void Converter::run_padded(const Byte* in, Byte* out, std::int64_t count, bool stream) const {
  alignas(cache_line) Byte padded_in[max_padded_bytes];
  alignas(cache_line) Byte padded_out[max_padded_bytes];
  std::memcpy(padded_in, in, (count * in_bits_ + 7) >> 3);
  run_blocks(padded_in, padded_out, (count + block_ - 1) & -block_, false, 0);
  if (stream) return stream_bytes(padded_out, out, count * out_bits_ >> 3);
  std::memcpy(out, padded_out, count * out_bits_ >> 3);
}

void Converter::run_scalar(const Byte* in, Byte* out, std::int64_t count) const {
  const rules::NumberFormat& from = format_of(from_);
  const rules::NumberFormat& to = format_of(to_);
  const int in_parts = is_complex(from_) ? 2 : 1;
  const int out_parts = is_complex(to_) ? 2 : 1;
  for (std::int64_t i = 0; i < count; ++i) {
    for (int part = 0; part < out_parts; ++part) {
      const std::uint64_t code =
          part < in_parts
              ? rules::convert_code(from, read_code(in, from.bits, i * in_parts + part), to, clamp_)
              : 0;
      write_code(out, to.bits, i * out_parts + part, code);
    }
  }
}

Converters::~Converters() {
  for (const Slot& slot : slots_) delete slot.load();
}

const Converter& Converters::make(Slot& slot, DType from, DType to, bool clamp) const {
  auto made = std::make_unique<const Converter>(instructions_, from, to, clamp);
  const Converter* earlier = nullptr;
  return slot.compare_exchange_strong(earlier, made.get()) ? *made.release() : *earlier;
}

}  // namespace tenon::cpu
