#include "gpu_moves.hpp"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <random>
#include <string>
#include <tenon/tenon.hpp>
#include <vector>

namespace tenon::bench {
namespace {

constexpr int rounds = 7;
constexpr std::int64_t side = 8192;

using Action = std::function<void()>;

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

class Bench {
 public:
  Bench(Device device, BareApi& bare, std::string filter)
      : device_(device),
        bare_(bare),
        stream_(Stream::default_of(device)),
        filter_(std::move(filter)) {
    std::mt19937 random(std::random_device{}());
    std::normal_distribution<float> normal;
    const Tensor period = empty({1'000'003});
    for (float& value : period.span<float>()) value = normal(random);
    values_ = period.broadcast_to({68, period.numel()}).reshape({-1}).slice(0, 0, side * side);
    bare_.prepare(values_);
  }

  void transfers(const std::string& memory, const ResourcePtr& resource) const {
    if (!wants("upload, " + memory) && !wants("download, " + memory)) return;
    const Tensor host = empty(values_.shape(), DType::f32, {}, resource);
    const Tensor remote = empty(values_.shape(), DType::f32, device_);
    copy(values_, host);
    const std::size_t bytes = host.storage_bytes();

    copy(host, remote);
    fill(host, 0);
    copy(remote, host);
    require_equal(host, values_);
    report(
        "upload, " + memory, bytes, [&] { copy(host, remote); }, [&] { bare_.upload(host); });
    report(
        "download, " + memory, bytes, [&] { copy(remote, host); }, [&] { bare_.download(host); });
  }

  /// From the first elements of a row-major source of `shape`, permuted by `axes`.
  void on_device(const std::string& action, DType from, DType to,
                 const Shape& shape = {side * side}, const Shape& axes = {0}) const {
    const std::string name = action + " " + std::string(name_of(from)) +
                             (from == to ? "" : " -> " + std::string(name_of(to)));
    if (!wants(name)) return;
    const std::int64_t count = shape.numel();
    const Tensor host = values_.slice(0, 0, count).to(from).view(shape);
    const Tensor source = host.to(device_).permute(axes);
    const Tensor destination = empty(source.shape(), to, device_);
    copy(source, destination);
    require_equal(destination, host.permute(axes).to(to));
    against_copy(name, source.storage_bytes() + destination.storage_bytes(),
                 [&] { copy(source, destination); });
  }

  void fills() const {
    if (!wants("fill f32")) return;
    const Tensor destination = full(values_.shape(), 1.5F, {}, device_);
    require_equal(destination, full(values_.shape(), 1.5F));
    against_copy("fill f32", destination.storage_bytes(), [&] { fill(destination, 1.5F); });
  }

 private:
  bool wants(const std::string& name) const { return name.find(filter_) != std::string::npos; }

  static void require_equal(const Tensor& actual, const Tensor& expected) {
    const Tensor left = actual.to(Device());
    const Tensor right = expected.contiguous();
    if (!std::ranges::equal(left.bytes(), right.bytes())) {
      throw std::runtime_error("the result differs from the cpu's");
    }
  }

  /// The limit is a copy that moves as many bytes in all.
  void against_copy(const std::string& name, std::size_t bytes, const Action& ours) const {
    report(name, bytes, ours, [&] { bare_.copy(bytes / 2); });
  }

  double seconds(const Action& action) const {
    const auto start = std::chrono::steady_clock::now();
    action();
    stream_.synchronize();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  void report(const std::string& name, std::size_t bytes, const Action& ours,
              const Action& bare) const {
    std::vector<double> our_rates;
    std::vector<double> bare_rates;
    seconds(ours);
    seconds(bare);
    for (int round = 0; round < rounds; ++round) {
      our_rates.push_back(static_cast<double>(bytes) * 1e-9 / seconds(ours));
      bare_rates.push_back(static_cast<double>(bytes) * 1e-9 / seconds(bare));
    }
    const double our_rate = median(our_rates);
    const double bare_rate = median(bare_rates);
    std::printf("| %s | %.1f | %.1f | %.0f%% |\n", name.c_str(), our_rate, bare_rate,
                100 * our_rate / bare_rate);
    std::fflush(stdout);
  }

  Device device_;
  BareApi& bare_;
  Stream stream_;
  std::string filter_;
  Tensor values_;  ///< Normally distributed, on the cpu.
};

}  // namespace

int time_moves(int argc, char** argv, const char* backend, const BareApiMaker& make) try {
  using enum DType;
  const Device tested = device(argc > 1 ? argv[1] : backend);
  if (tested.backend() != backend)
    throw std::runtime_error(tested.name() + " is another backend's");
  tested.set_strict(true);
  std::printf("%s\n\n| Case | Tenon, GB/s | Bare calls, GB/s | Ratio |\n|---|--:|--:|--:|\n",
              tested.properties().description);
  const std::unique_ptr<BareApi> bare = make(tested);
  const Bench bench(tested, *bare, argc > 2 ? argv[2] : "");
  bench.transfers("pageable", nullptr);
  bench.transfers("pinned", tested.memory_resource(MemoryKind::pinned));
  bench.on_device("copy", f32, f32);
  bench.fills();
  for (const auto& [from, to] : {std::pair{f32, f16},
                                 {f32, bf16},
                                 {f16, f32},
                                 {bf16, f32},
                                 {bf16, f16},
                                 {f32, f8_e4m3},
                                 {f8_e4m3, bf16},
                                 {i8, f32}}) {
    bench.on_device("convert", from, to);
  }
  bench.on_device("transpose 8192²", f32, f32, {side, side}, {1, 0});
  bench.on_device("transpose 8192²", bf16, bf16, {side, side}, {1, 0});
  bench.on_device("transpose 8192²", f32, bf16, {side, side}, {1, 0});
  bench.on_device("transpose 8191×8189", f32, f32, {side - 1, side - 3}, {1, 0});
  bench.on_device("swap outer axes", f32, f32, {512, 1024, 128}, {1, 0, 2});
  bench.on_device("HWC to CHW", u8, f32, {side / 2, side / 2, 3}, {2, 0, 1});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench_%s: %s\n", backend, error.what());
  return 1;
}

}  // namespace tenon::bench
