#include "backends/kernel.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <utility>

namespace tenon::test {
namespace {

/// Of the real numbers in a block: a complex element is two.
std::uint64_t load(const unsigned char* bytes, int bits, std::int64_t position) {
  if (bits == 4) return (bytes[position / 2] >> (position % 2 * 4)) & 0xF;
  std::uint64_t code = 0;
  for (int byte = bits / 8; byte-- > 0;) code = code << 8 | bytes[position * (bits / 8) + byte];
  return code;
}

void store(unsigned char* bytes, int bits, std::int64_t position, std::uint64_t code) {
  if (bits == 4) {
    unsigned char& byte = bytes[position / 2];
    byte = static_cast<unsigned char>(position % 2 == 0 ? code : byte | code << 4);
  }
  for (int byte = 0; byte < bits / 8; ++byte, code >>= 8) {
    bytes[position * (bits / 8) + byte] = static_cast<unsigned char>(code);
  }
}

bool is_simplified(const std::vector<std::int64_t>& extents, const Operand& destination) {
  if (extents.empty()) return false;
  std::int64_t inner = 0;
  std::int64_t odd = destination.offset | extents.back();
  for (std::size_t axis = extents.size(); axis-- > 0;) {
    const std::int64_t stride = destination.strides[axis];
    if (stride <= inner || extents[axis] < (extents.size() > 1 ? 2 : 1)) return false;
    if (std::exchange(inner, stride) != 0) odd |= stride;
  }
  return !is_packed(destination.dtype) || (destination.strides.back() == 1 && odd % 2 == 0);
}

}  // namespace

Operand::Operand(const JobShape& shape, const Elements& elements, BlockPtr memory)
    : block(std::move(memory)),
      dtype(elements.dtype),
      offset(elements.offset),
      strides(elements.strides, elements.strides + shape.rank) {
  std::int64_t first = offset;
  std::int64_t last = offset;
  for (int axis = 0; axis < shape.rank; ++axis) {
    (strides[axis] < 0 ? first : last) += (shape.extents[axis] - 1) * strides[axis];
  }
  block->at(first * bits_of(dtype) >> 3, 1);
  block->at(((last + 1) * bits_of(dtype) - 1) / 8, 1);
}

bool Polynomial::is_valid() const {
  return std::all_of(program.begin(), program.end(), [](const Instruction& each) {
    return each.type == DType::f32 &&
           (each.opcode <= Opcode::constant || each.opcode == Opcode::add ||
            each.opcode == Opcode::multiply);
  });
}

void Polynomial::operator()() const {
  auto* const rows = reinterpret_cast<float*>(block->bytes.data());
  std::vector<float> values(program.size());
  const auto argument = [&](const Instruction& of, int which) {
    return values[of.arguments[which]];
  };
  const auto evaluate = [&](const Instruction& each, std::int64_t i) {
    if (each.opcode == Opcode::load) return rows[each.immediate * count + i];
    if (each.opcode == Opcode::constant) {
      return std::bit_cast<float>(static_cast<std::uint32_t>(each.immediate));
    }
    if (each.opcode == Opcode::multiply) return argument(each, 0) * argument(each, 1);
    const Instruction& first = program[each.arguments[0]];
    return contracts && first.opcode == Opcode::multiply
               ? std::fma(argument(first, 0), argument(first, 1), argument(each, 1))
               : argument(each, 0) + argument(each, 1);
  };
  for (std::int64_t i = 0; i < count; ++i) {
    for (std::size_t step = 0; step < program.size(); ++step) {
      values[step] = evaluate(program[step], i);
    }
    rows[i] = values.back();
  }
}

Operand constant_of(const FillJob& job) {
  const auto value = std::make_shared<Block>();
  value->bytes.assign(std::begin(job.value), std::end(job.value));
  const std::int64_t no_strides[max_rank] = {};
  return {job.shape, {job.destination.dtype, nullptr, 0, no_strides}, value};
}

Kernel::Kernel(const JobShape& shape, Operand from, Operand to, bool clamps)
    : extents(shape.extents, shape.extents + shape.rank),
      source(std::move(from)),
      destination(std::move(to)),
      clamp(clamps) {
  if (!is_simplified(extents, destination)) throw std::logic_error("the job is not simplified");
}

void Kernel::run(std::size_t axis, std::int64_t read, std::int64_t write) const {
  const std::int64_t count = extents[axis];
  const std::int64_t read_step = source.strides[axis];
  const std::int64_t write_step = destination.strides[axis];
  if (axis + 1 < extents.size()) {
    for (std::int64_t i = 0; i < count; ++i) {
      run(axis + 1, read + i * read_step, write + i * write_step);
    }
    return;
  }

  const unsigned char* const in = source.block->bytes.data();
  unsigned char* const out = destination.block->bytes.data();
  const bool keeps_bits = source.dtype == destination.dtype && !clamp;
  if (keeps_bits && read_step == 1 && write_step == 1 && !is_packed(source.dtype)) {
    const std::int64_t size = bits_of(source.dtype) / 8;
    std::memcpy(out + write * size, in + read * size, count * size);
    return;
  }
  const rules::NumberFormat from = format_of(source.dtype);
  const rules::NumberFormat to = format_of(destination.dtype);
  const int parts_in = is_complex(source.dtype) ? 2 : 1;
  const int parts_out = is_complex(destination.dtype) ? 2 : 1;
  for (std::int64_t i = 0; i < count; ++i, read += read_step, write += write_step) {
    for (int part = 0; part < parts_out; ++part) {
      std::uint64_t code = 0;
      if (part < parts_in) {
        code = load(in, from.bits, read * parts_in + part) & ~ignored_source_bits;
        if (!keeps_bits) code = rules::convert_code(from, code, to, clamp);
      }
      store(out, to.bits, write * parts_out + part, code);
    }
  }
}

}  // namespace tenon::test
