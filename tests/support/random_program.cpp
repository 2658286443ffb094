#include "support/random_program.hpp"

#include <algorithm>
#include <array>
#include <future>
#include <mutex>
#include <stdexcept>
#include <string>

#include "support/random.hpp"
#include "tenon/tenon.hpp"

namespace tenon::test {
namespace {

/// With one length, a freed block soon serves another tensor.
constexpr std::int64_t length = 48;

/// Every dtype here holds the values up to this one.
constexpr int largest_value = 15;

struct Variable {
  std::mutex mutex;
  Tensor tensor;
  std::vector<int> model;
};

/// Some elements of a variable.
struct Selection {
  Selection(Random& random, std::int64_t elements)
      : count(elements),
        step(2 * count <= length && random.one_in(3) ? 2 : 1),
        start(random.between(0, length - count * step)),
        is_reversed(random.one_in(5)) {}

  Tensor of(const Tensor& tensor) const {
    const Tensor forward = tensor.slice(0, start, start + count * step, step);
    return is_reversed ? forward.flip({0}) : forward;
  }
  std::int64_t position(std::int64_t i) const {
    return start + step * (is_reversed ? count - 1 - i : i);
  }

  std::int64_t count;
  std::int64_t step;
  std::int64_t start;
  bool is_reversed;
};

class Program {
 public:
  Program(const std::vector<Device>& devices, Random& random) : devices_(devices) {
    for (const Device device : devices) {
      streams_.insert(streams_.end(), {Stream::default_of(device), Stream(device), Stream(device)});
    }
    for (Variable& variable : variables_) renew(variable, random);
  }

  void step(Random& random) {
    const StreamScope outer(draw_stream(random));
    const StreamScope inner(draw_stream(random));
    const std::size_t first = random.below(variables_.size());
    const std::size_t second = random.below(variables_.size());
    const std::lock_guard lower(variables_[std::min(first, second)].mutex);
    std::unique_lock upper(variables_[std::max(first, second)].mutex, std::defer_lock);
    if (first != second) upper.lock();
    Variable& source = variables_[first];
    Variable& target = variables_[second];

    const std::size_t choice = random.below(20);
    if (choice < 9) return copy_some(source, target, random);
    if (choice < 12) return fill_some(target, random);
    if (choice < 14) return renew(target, random);
    if (choice < 17) return replace(source, target, random);
    if (choice < 19) return check(source);
    disturb(random);
  }

  void check_all() {
    for (const Variable& variable : variables_) check(variable);
    for (const Device device : devices_) device.synchronize();
  }

 private:
  Device draw_device(Random& random) const { return devices_[random.below(devices_.size())]; }

  Stream draw_stream(Random& random) {
    const std::lock_guard guard(streams_mutex_);
    return streams_[random.below(streams_.size())];
  }

  /// On a device, or on the cpu in pageable or pinned memory.
  Tensor draw_tensor(Random& random) const {
    const DType dtype = random.pick({DType::f32, DType::f32, DType::f32, DType::f32, DType::i32,
                                     DType::bf16, DType::f64, DType::u4});
    const Device device = draw_device(random);
    if (!random.one_in(3)) return empty({length}, dtype, device);
    return empty({length}, dtype, Device(),
                 random.one_in(3) ? nullptr : device.memory_resource(MemoryKind::pinned));
  }

  void renew(Variable& variable, Random& random) const {
    variable.model.resize(length);
    for (int& value : variable.model) value = static_cast<int>(random.between(0, largest_value));
    variable.tensor = {};
    variable.tensor = draw_tensor(random);
    copy(from_values(variable.model), variable.tensor);
  }

  void replace(const Variable& source, Variable& target, Random& random) const {
    const Tensor fresh = draw_tensor(random);
    copy_async(source.tensor, fresh);
    target.tensor = fresh;
    target.model = source.model;
  }

  static void copy_some(const Variable& source, Variable& target, Random& random) {
    const Selection read(random, random.one_in(3) ? length : random.between(1, length));
    const Selection written(random, read.count);
    if (random.one_in(2)) {
      copy(read.of(source.tensor), written.of(target.tensor));
    } else {
      const Event event = copy_async(read.of(source.tensor), written.of(target.tensor));
      if (random.one_in(8)) event.wait();
    }
    const std::vector<int> before = source.model;
    for (std::int64_t i = 0; i < read.count; ++i) {
      target.model[written.position(i)] = before[read.position(i)];
    }
  }

  static void fill_some(Variable& target, Random& random) {
    const Selection written(random, random.between(1, length));
    const auto value = static_cast<int>(random.between(0, largest_value));
    fill(written.of(target.tensor), value);
    for (std::int64_t i = 0; i < written.count; ++i) target.model[written.position(i)] = value;
  }

  static void check(const Variable& variable) {
    const std::vector<int> values = variable.tensor.to_vector<int>();
    const auto [actual, expected] =
        std::mismatch(values.begin(), values.end(), variable.model.begin());
    if (actual == values.end()) return;
    throw std::runtime_error(describe(variable.tensor.dtype(), {length}) + " on " +
                             variable.tensor.device().name() + ", element " +
                             std::to_string(actual - values.begin()) + ": expected " +
                             std::to_string(*expected) + ", actual " + std::to_string(*actual));
  }

  /// Changes no value.
  void disturb(Random& random) {
    const std::size_t choice = random.below(8);
    if (choice == 0) return draw_device(random).synchronize();
    if (choice == 1) return draw_device(random).release_cached();
    Stream stream = draw_stream(random);
    if (choice == 2) return stream.synchronize();
    if (choice < 5) return stream.wait(draw_stream(random).record());
    stream = Stream(stream.device());
    const std::lock_guard guard(streams_mutex_);
    std::swap(streams_[random.below(streams_.size())], stream);
  }

  const std::vector<Device>& devices_;
  std::mutex streams_mutex_;
  std::vector<Stream> streams_;
  std::array<Variable, 10> variables_;
};

}  // namespace

void run_random_program(const std::vector<Device>& devices, int threads, int steps,
                        std::uint64_t seed) {
  Random seeds(seed);
  Program program(devices, seeds);
  std::vector<std::future<void>> runs(threads);
  for (std::future<void>& run : runs) {
    run =
        std::async(std::launch::async, [&program, steps, random = Random(seeds.bits())]() mutable {
          for (int step = 0; step < steps; ++step) program.step(random);
        });
  }
  for (std::future<void>& run : runs) run.get();
  program.check_all();
}

}  // namespace tenon::test
