#include "conformance/image.hpp"

#include <algorithm>
#include <cstring>

#include "tenon/copy.hpp"
#include "tenon/create.hpp"

namespace tenon::test {
namespace {

std::size_t bytes_for(const Format& format, std::int64_t count) {
  return (count * format.element_bits() + 7) / 8;
}

/// Fixed sizes become plain moves, which keeps the checks quick under sanitizers.
void move_part(void* to, const void* from, int bits) {
  switch (bits) {
    case 8: std::memcpy(to, from, 1); break;
    case 16: std::memcpy(to, from, 2); break;
    case 32: std::memcpy(to, from, 4); break;
    default: std::memcpy(to, from, 8);
  }
}

}  // namespace

std::int64_t product(const Dims& extents) {
  std::int64_t count = 1;
  for (const std::int64_t extent : extents) count *= extent;
  return count;
}

bool advance(Dims& index, const Dims& shape) {
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

std::int64_t Layout::reach() const {
  if (product(shape) == 0) return offset;
  std::int64_t last = offset;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    last += (shape[axis] - 1) * std::max<std::int64_t>(strides[axis], 0);
  }
  return last + 1;
}

std::int64_t Layout::position(const Dims& index) const {
  std::int64_t sum = offset;
  for (std::size_t axis = 0; axis < index.size(); ++axis) sum += index[axis] * strides[axis];
  return sum;
}

Layout dense(const Dims& shape, std::int64_t offset) {
  Layout layout{shape, Dims(shape.size(), 1), offset};
  for (std::size_t axis = shape.size(); axis-- > 1;) {
    layout.strides[axis - 1] = layout.strides[axis] * shape[axis];
  }
  return layout;
}

Layout permuted(const Layout& layout, const Dims& axes) {
  Layout result = layout;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    result.shape[axis] = layout.shape[axes[axis]];
    result.strides[axis] = layout.strides[axes[axis]];
  }
  return result;
}

Image::Image(const Format& format, std::int64_t count, Guards guards)
    : start(guards == Guards::none ? 0 : guard_bytes),
      bytes(start + bytes_for(format, count) + start, poison) {}

Code Image::get(const Format& format, std::int64_t position) const {
  const std::uint8_t* const element = &bytes[start + position * format.element_bits() / 8];
  if (format.bits == 4) return {position % 2 == 0 ? *element % 16U : *element / 16U};
  Code code;
  move_part(&code.real, element, format.bits);
  if (format.parts == 2) move_part(&code.imaginary, element + format.bits / 8, format.bits);
  return code;
}

void Image::set(const Format& format, std::int64_t position, Code code) {
  std::uint8_t* const element = &bytes[start + position * format.element_bits() / 8];
  if (format.bits == 4) {
    *element = static_cast<std::uint8_t>(position % 2 == 0 ? (*element & 0xF0U) + code.real
                                                           : (*element & 0x0FU) + code.real * 16);
    return;
  }
  move_part(element, &code.real, format.bits);
  if (format.parts == 2) move_part(element + format.bits / 8, &code.imaginary, format.bits);
}

void Image::repeat(const Format& format, std::int64_t count, const std::vector<Code>& codes) {
  // Two periods are whole bytes in every dtype.
  const std::int64_t head = std::min<std::int64_t>(count, 2 * std::ssize(codes));
  for (std::int64_t position = 0; position < head; ++position) {
    set(format, position, codes[position % codes.size()]);
  }
  const std::size_t total = bytes_for(format, count);
  for (std::size_t done = bytes_for(format, head); done < total; done *= 2) {
    std::memcpy(&bytes[start + done], &bytes[start], std::min(done, total - done));
  }
}

Resident::Resident(const Image& image, Device device, std::size_t skew) : start_(image.start) {
  const auto moved =
      static_cast<std::int64_t>(device.memory_resource()->traits()->host_accessible ? skew : 0);
  const std::int64_t size = std::ssize(image.bytes);
  bytes_ = empty({moved + size}, DType::u8, device).slice(0, moved, moved + size);
  copy(wrap(image.bytes.data(), {size}, DType::u8), bytes_);
  Stream::current(device).synchronize();  // Tenon does not know that a view is the same memory.
}

Tensor Resident::view(const Format& format, const Layout& layout) const {
  TensorDescription description;
  bytes_.as_interface().describe(&description);
  void* memory = description.elements.memory;
  if (bytes_.offset() != 0) memory = static_cast<std::uint8_t*>(memory) + bytes_.offset();
  const auto guard = static_cast<std::int64_t>(start_ * 8 / format.element_bits());
  return wrap(memory, layout.shape, format.dtype,
              {.strides = Shape(layout.strides),
               .offset = guard + layout.offset,
               .device = bytes_.device()});
}

void Resident::download(Image& image) const {
  copy(bytes_, wrap(image.bytes.data(), bytes_.shape(), DType::u8));
}

}  // namespace tenon::test
