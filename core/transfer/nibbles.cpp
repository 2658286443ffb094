#include "transfer/nibbles.hpp"

#include <cstring>

#include "tenon/dtype.hpp"
#include "transfer/scratch.hpp"

namespace tenon::detail {
namespace {

/// A dtype of whole bytes that holds every value of `dtype`.
DType unpacked(DType dtype) {
  if (!is_packed(dtype)) return dtype;
  if (is_floating(dtype)) return DType::f8_e4m3;
  return is_signed(dtype) ? DType::i8 : DType::u8;
}

void move_nibble(const unsigned char* from, std::int64_t read, unsigned char* to,
                 std::int64_t write) {
  const int code = (from[read >> 1] >> (read & 1) * 4) & 0xF;
  const auto shift = static_cast<int>(write & 1) * 4;
  to[write >> 1] = static_cast<unsigned char>((to[write >> 1] & (0xF0 >> shift)) | code << shift);
}

void move_nibbles(const unsigned char* from, std::int64_t read, unsigned char* to,
                  std::int64_t write, std::int64_t count) {
  if ((write & 1) != 0) {
    move_nibble(from, read++, to, write++);
    --count;
  }
  const unsigned char* const in = from + (read >> 1);
  unsigned char* const out = to + (write >> 1);
  if ((read & 1) == 0) {
    std::memcpy(out, in, count / 2);
  } else {
    for (std::int64_t i = 0; i < count / 2; ++i) {
      out[i] = static_cast<unsigned char>(in[i] >> 4 | in[i + 1] << 4);
    }
  }
  if (count % 2 != 0) move_nibble(from, read + count - 1, to, write + count - 1);
}

/// Has the backend gather and convert into a dense array of even length, then scatters that.
void convert_and_scatter(const Job& job) {
  const std::int64_t count = job.count();
  const std::int64_t padded = count + count % 2;
  const DType wide = unpacked(job.source.dtype);
  const Scratch values(storage_bytes(wide, padded));
  std::memset(values.bytes() + byte_of(wide, padded - 1), 0, byte_of(wide, 1));
  copy_on_host(job.to(values.as(wide), job.dense_strides()));

  const Scratch codes(padded / 2);
  const std::int64_t unit = 1;
  copy_on_host(
      {{&padded, 1}, values.as(wide), &unit, codes.as(job.destination.dtype), &unit, job.clamp});

  auto* const memory = static_cast<unsigned char*>(job.destination.memory);
  std::int64_t read = 0;
  job.for_each_destination_run([&](std::int64_t position, std::int64_t length) {
    move_nibbles(codes.bytes(), read, memory, position, length);
    read += length;
  });
}

/// Elements [start, start + length) of the last axis.
Job columns(const Job& job, std::int64_t start, std::int64_t length) {
  Job part = job;
  const int last = job.rank - 1;
  part.extents[last] = length;
  part.source.offset += start * job.source.strides[last];
  part.destination.offset += start;
  return part.to(part.destination, part.destination.strides);
}

}  // namespace

void merge_nibbles_on_host(const Job& job) {
  // Where all rows start alike, only their first and last elements can share a byte.
  const std::int64_t extent = job.extents[job.rank - 1];
  const std::int64_t head = job.destination.offset & 1;
  const std::int64_t middle = (extent - head) & ~std::int64_t{1};
  if (middle == 0 || job.destination.strides[job.rank - 1] != 1) return convert_and_scatter(job);
  const Job body = columns(job, head, middle);
  if (!body.writes_whole_bytes()) return convert_and_scatter(job);
  copy_on_host(body);
  if (head != 0) convert_and_scatter(columns(job, 0, 1));
  if (head + middle != extent) convert_and_scatter(columns(job, extent - 1, 1));
}

}  // namespace tenon::detail
