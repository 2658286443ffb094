// Ramps and random numbers.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>

#include "tenon/ops/options.hpp"
#include "tenon/scalar.hpp"

namespace tenon {

namespace detail {
struct GeneratorState;
}

/// From `start`, up to but not including `stop`. The dtype defaults to i64 if all three numbers are
/// integers, and else to f32. Every value must fit it.
[[nodiscard]] TENON_API Tensor arange(Scalar start, Scalar stop, Scalar step = 1,
                                      std::optional<DType> dtype = {}, Device device = {});
[[nodiscard]] inline Tensor arange(Scalar stop, std::optional<DType> dtype = {},
                                   Device device = {}) {
  return arange(0, stop, 1, dtype, device);
}

// With the default dtype. As templates, they leave an argument of `{}` to mean a dtype.
[[nodiscard]] Tensor arange(Scalar start, Scalar stop, Scalar step,
                            std::same_as<Device> auto device) {
  return arange(start, stop, step, std::nullopt, device);
}
[[nodiscard]] Tensor arange(Scalar start, Scalar stop, std::same_as<Device> auto device) {
  return arange(start, stop, 1, device);
}
[[nodiscard]] Tensor arange(Scalar stop, std::same_as<Device> auto device) {
  return arange(0, stop, 1, device);
}

/// A seed, and a place in its sequence. Each fill takes the next stretch, from any thread. The
/// values depend on nothing else: not on the device, its threads or the tensor's layout.
class TENON_API Generator {
 public:
  /// With a seed of its own, which differs in each process and in each forked child.
  Generator();
  explicit Generator(std::uint64_t seed);
  Generator(const Generator&) = delete;
  Generator& operator=(const Generator&) = delete;

  /// Starts again. Not while another thread draws.
  void manual_seed(std::uint64_t seed) noexcept;

  std::uint64_t seed() const;

  /// Moves on by so many blocks of 128 bits, and returns the number of the first.
  std::uint64_t advance(std::uint64_t blocks) noexcept;

  const std::shared_ptr<detail::GeneratorState>& state() const noexcept { return state_; }

 private:
  std::shared_ptr<detail::GeneratorState> state_;  // A recording shares it.
};

/// The one that is used unless another is given. Until `manual_seed`, its seed is random.
TENON_API Generator& default_generator();
inline void manual_seed(std::uint64_t seed) { default_generator().manual_seed(seed); }

struct RandomOptions {
  Generator* generator = nullptr;
  Stream stream{};
};

/// Fills a float tensor with the values of its dtype that lie in [low, high); evenly spaced ones
/// are equally likely. Every device gives the same bits.
TENON_API void fill_uniform(const Tensor& destination, double low = 0, double high = 1,
                            const RandomOptions& options = {});
TENON_API void fill_normal(const Tensor& destination, double mean = 0, double deviation = 1,
                           const RandomOptions& options = {});

/// Uniform in [0, 1).
[[nodiscard]] TENON_API Tensor rand(const Shape& shape, DType dtype = DType::f32,
                                    Device device = {}, const RandomOptions& options = {});

/// Normal, with mean 0 and standard deviation 1.
[[nodiscard]] TENON_API Tensor randn(const Shape& shape, DType dtype = DType::f32,
                                     Device device = {}, const RandomOptions& options = {});

// In f32.
[[nodiscard]] inline Tensor rand(const Shape& shape, Device device) {
  return rand(shape, DType::f32, device);
}
[[nodiscard]] inline Tensor randn(const Shape& shape, Device device) {
  return randn(shape, DType::f32, device);
}

// With the shape of `like`, and by default its dtype and device.
[[nodiscard]] inline Tensor rand_like(const Tensor& like, std::optional<DType> dtype = {},
                                      std::optional<Device> device = {},
                                      const RandomOptions& options = {}) {
  return rand(like.shape(), dtype.value_or(like.dtype()), device.value_or(like.device()), options);
}
[[nodiscard]] inline Tensor randn_like(const Tensor& like, std::optional<DType> dtype = {},
                                       std::optional<Device> device = {},
                                       const RandomOptions& options = {}) {
  return randn(like.shape(), dtype.value_or(like.dtype()), device.value_or(like.device()), options);
}
[[nodiscard]] Tensor rand_like(const Tensor& like, std::same_as<Device> auto device) {
  return rand_like(like, std::nullopt, device);
}
[[nodiscard]] Tensor randn_like(const Tensor& like, std::same_as<Device> auto device) {
  return randn_like(like, std::nullopt, device);
}

/// Uniform integers in [low, high), of which there are fewer than 2^63, and which `dtype` holds
/// exactly. Every device gives the same ones.
[[nodiscard]] TENON_API Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape,
                                       DType dtype = DType::i64, Device device = {},
                                       const RandomOptions& options = {});
[[nodiscard]] inline Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape,
                                    Device device) {
  return randint(low, high, shape, DType::i64, device);
}

// From 0.
[[nodiscard]] inline Tensor randint(std::int64_t high, const Shape& shape, DType dtype = DType::i64,
                                    Device device = {}, const RandomOptions& options = {}) {
  return randint(0, high, shape, dtype, device, options);
}
[[nodiscard]] inline Tensor randint(std::int64_t high, const Shape& shape, Device device) {
  return randint(0, high, shape, device);
}

struct MultinomialOptions {
  bool replacement = false;
  Generator* generator = nullptr;
  Tensor out{};
  Stream stream{};
};

/// Draws `num_samples` i64 positions along the last of one or two axes, each in proportion to its
/// weight. A row needs a finite sum, no negative weight, and a positive one; without replacement,
/// one for each sample. A device that queues its work reports any other row as a bad index.
TENON_API Tensor multinomial(const Tensor& weights, std::int64_t num_samples,
                             const MultinomialOptions& options);
[[nodiscard]] inline Tensor multinomial(const Tensor& weights, std::int64_t num_samples) {
  return multinomial(weights, num_samples, MultinomialOptions{});
}

}  // namespace tenon
