#include "conformance/check.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>

#include "conformance/report.hpp"
#include "support/catch.hpp"

namespace tenon::test {
namespace {

std::string text(const Format& format, Code code) {
  const auto part = [&](std::uint64_t bits) {
    return fmt::format("0x{:0{}X} ({})", bits, format.bits / 4, decode(format, bits));
  };
  return format.parts == 1 ? part(code.real) : part(code.real) + ", " + part(code.imaginary);
}

std::string text(const Format& format, const Layout& layout, Device device) {
  return fmt::format("{}{} on {} {}, strides {}, offset {}, skew {}", format.name, layout.shape,
                     device.name(), device.properties().instruction_set, layout.strides,
                     layout.offset, layout.skew);
}

const char* kind_of(const Route& route) {
  if (route.fills) return "fills";
  if (route.from == route.to) return "copies on the device";
  if (route.from == Device()) return "uploads";
  return route.to == Device() ? "downloads" : "copies with the peer";
}

/// One copy, and the comparisons of its result. Each returns what is wrong, or nothing.
struct Trial {
  const Samples& samples;
  const Layout& source;
  const Layout& destination;
  const Route& route;

  /// Leaves in `result` what the destination's memory then holds.
  void run(const Resident& input, const Resident& output, Image& result) const {
    const Conversion& conversion = samples.conversion;
    const auto copy = [&] {
      route.run(input.view(conversion.from, source), output.view(conversion.to, destination),
                {.clamp = conversion.clamp});
    };
    // No backend sees an empty job, a view copied onto itself, or the four-bit ones that the core
    // merges on the host.
    const bool may_bypass_backend =
        product(destination.shape) == 0 || &input == &output || conversion.to.bits < 8;
    may_bypass_backend ? copy() : tally(kind_of(route), route.from, route.to, copy);
    output.download(result);
  }

  Resident upload_source() const {
    Image image(samples.conversion.from, source.reach());
    image.repeat(samples.conversion.from, source.reach(), samples.inputs);
    return {image, route.from, source.skew};
  }

  /// Compares the elements within `extents`. Given `before`, it then undoes their change.
  std::string compare_elements(Dims extents, Image& result, const Image* before) const {
    if (product(extents) == 0) return {};
    const Conversion& conversion = samples.conversion;
    const bool is_scalar = extents.empty();
    const std::int64_t row = is_scalar ? 1 : std::exchange(extents.back(), 1);
    const std::int64_t read_step = is_scalar ? 0 : source.strides.back();
    const std::int64_t write_step = is_scalar ? 0 : destination.strides.back();
    Dims index(extents.size());
    do {
      std::int64_t read = source.position(index);
      std::int64_t write = destination.position(index);
      for (std::int64_t i = 0; i < row; ++i, read += read_step, write += write_step) {
        const std::size_t sample = read % samples.inputs.size();
        const Code expected = samples.expected[sample];
        const Code actual = result.get(conversion.to, write);
        if (actual != expected && !conversion.accepts(expected, actual)) {
          if (!is_scalar) index.back() = i;
          return fmt::format("at {}, from {}\n  expected {}\n  actual   {}", index,
                             text(conversion.from, samples.inputs[sample]),
                             text(conversion.to, expected), text(conversion.to, actual));
        }
        if (before != nullptr) result.set(conversion.to, write, before->get(conversion.to, write));
      }
    } while (advance(index, extents));
    return {};
  }

  std::string compare_all(Image& result, const Image& before) const {
    std::string problem = compare_elements(destination.shape, result, &before);
    if (!problem.empty() || result.bytes == before.bytes) return problem;
    const auto [actual, expected] =
        std::mismatch(result.bytes.begin(), result.bytes.end(), before.bytes.begin());
    return fmt::format("byte {} of the memory is no element, and changed from 0x{:02X} to 0x{:02X}",
                       actual - result.bytes.begin() - static_cast<std::int64_t>(result.start),
                       *expected, *actual);
  }

  /// Of a row-major destination: whether all after the first `period` along `axis` repeats it.
  bool repeats(const Image& result, std::size_t axis, std::int64_t period) const {
    const std::int64_t bits = samples.conversion.to.element_bits();
    const std::int64_t block = destination.shape[axis] * destination.strides[axis];
    const std::int64_t shift = period * destination.strides[axis];
    for (std::int64_t at = destination.offset; at < destination.reach(); at += block) {
      if (at * bits % 8 != 0 || block * bits % 8 != 0) return false;
      const std::uint8_t* const first = &result.bytes[result.start + at * bits / 8];
      if (std::memcmp(first, first + shift * bits / 8, (block - shift) * bits / 8) != 0) {
        return false;
      }
    }
    return true;
  }

  std::string compare_guards(const Image& result) const {
    const std::int64_t bits = samples.conversion.to.element_bits();
    const auto is_poison = [](std::uint8_t byte) { return byte == Image::poison; };
    const auto first = result.bytes.begin() + Image::guard_bytes + destination.offset * bits / 8;
    const bool intact =
        std::all_of(result.bytes.begin(), first, is_poison) &&
        std::all_of(result.bytes.end() - Image::guard_bytes, result.bytes.end(), is_poison);
    return intact ? "" : "a byte before or after the destination changed";
  }

  void report(const std::string& problem) const {
    const Conversion& conversion = samples.conversion;
    if (!problem.empty()) {
      FAIL(fmt::format("from {}\nto   {}{}\n{}", text(conversion.from, source, route.from),
                       text(conversion.to, destination, route.to),
                       conversion.clamp ? ", clamped" : "", problem));
    }
    SUCCEED();
  }
};

/// A converted NaN may have any payload, and so need not repeat.
void remove_nans(Samples& samples) {
  const Conversion& conversion = samples.conversion;
  for (std::size_t i = 0; i < samples.inputs.size() && !conversion.keeps_bits(); ++i) {
    if (std::isnan(decode(conversion.to, samples.expected[i].real)) ||
        std::isnan(decode(conversion.to, samples.expected[i].imaginary))) {
      samples.inputs[i] = {};
      samples.expected[i] = conversion({});
    }
  }
}

}  // namespace

void check_copy(const Samples& samples, const Layout& source, const Layout& destination,
                const Route& route) {
  const Trial trial{samples, source, destination, route};
  const Image before(samples.conversion.to, destination.reach(), Image::Guards::both_ends);
  Image result = before;
  trial.run(trial.upload_source(), {before, route.to, destination.skew}, result);
  trial.report(trial.compare_all(result, before));
}

void check_large_copy(Samples samples, const Layout& source, std::int64_t destination_offset,
                      const Route& route) {
  remove_nans(samples);
  const Layout destination = dense(source.shape, destination_offset);
  const Trial trial{samples, source, destination, route};
  const Resident input = trial.upload_source();
  Image result(samples.conversion.to, destination.reach(), Image::Guards::both_ends);
  trial.run(input, {result, route.to}, result);

  Dims extents = source.shape;
  const std::size_t axis = std::max_element(extents.begin(), extents.end()) - extents.begin();
  const std::int64_t period = 2 * std::ssize(samples.inputs);
  if (period < extents[axis] && trial.repeats(result, axis, period)) extents[axis] = period;
  trial.report(trial.compare_elements(extents, result, nullptr));
  trial.report(trial.compare_guards(result));
}

void check_overlapping_copy(const Samples& samples, const Layout& source,
                            const Layout& destination) {
  const Format& from = samples.conversion.from;
  const Format& to = samples.conversion.to;
  const std::int64_t written = destination.reach() * to.element_bits() / from.element_bits() + 1;
  const std::int64_t count = std::max(source.reach(), written);
  Image before(from, count, Image::Guards::both_ends);
  before.repeat(from, count, samples.inputs);
  const Route route;
  const Trial trial{samples, source, destination, route};
  const Resident memory(before, route.to);
  Image result = before;
  trial.run(memory, memory, result);
  trial.report(trial.compare_all(result, before));
}

Route fill_route(const Samples& samples) {
  const Code code = samples.inputs.front();
  const Scalar value = Scalar::from_bits(samples.conversion.from.dtype, code.real, code.imaginary);
  return {.run = [value](const Tensor& /*source*/, const Tensor& destination,
                         CopyOptions /*options*/) { fill(destination, value); },
          .fills = true};
}

Layout constant(const Dims& shape) { return {shape, Dims(shape.size(), 0)}; }

}  // namespace tenon::test
