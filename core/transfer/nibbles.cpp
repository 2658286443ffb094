#include "transfer/nibbles.hpp"

#include <cstring>

#include "tenon/dtype.hpp"
#include "transfer/steps.hpp"

namespace tenon::detail {
namespace {

unsigned char* bytes_in(Storage& storage) { return static_cast<unsigned char*>(storage.handle); }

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
void convert_and_scatter(const CopyCommand& copy) {
  const std::int64_t count = copy.count();
  const std::int64_t padded = count + count % 2;
  const DType wide = unpacked(copy.source.dtype);
  DeviceState& host = Device().state();
  const Storage::Ptr values = Storage::scratch(host, storage_bytes(wide, padded));
  std::memset(bytes_in(*values) + byte_of(wide, padded - 1), 0, byte_of(wide, 1));
  CopyCommand gather = copy.to({values.get(), wide, 0}, copy.dense_strides());
  gather.clamp = false;
  copy_on_host(gather);

  const Storage::Ptr codes = Storage::scratch(host, padded / 2);
  const Location packed{codes.get(), copy.destination.dtype, 0};
  copy_on_host({padded, gather.destination, packed, copy.clamp});

  Storage& destination = *copy.destination.storage;
  destination.wait_for_host(Access::write);
  copy.from(packed, copy.dense_strides())
      .for_each_run([&](std::int64_t read, std::int64_t write, std::int64_t length) {
        move_nibbles(bytes_in(*codes), read, bytes_in(destination), write, length);
      });
}

}  // namespace

void write_on_host(const CopyCommand& copy) {
  copy.writes_whole_bytes() ? copy_on_host(copy) : convert_and_scatter(copy);
}

}  // namespace tenon::detail
