// `tenon bench`: one machine's bandwidths, with nothing to install. bench/ compares with peers.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <functional>
#include <random>
#include <vector>

#include "commands.hpp"
#include "tenon/tenon.hpp"

namespace tenon::cli {
namespace {

using Clock = std::chrono::steady_clock;

/// Of a case's larger tensor: one fits a core's cache, and the other no cache.
constexpr std::int64_t sizes[] = {std::int64_t{256} << 10, std::int64_t{256} << 20};
constexpr auto sample_time = std::chrono::milliseconds(5);
constexpr int samples = 5;

enum class Kind { copy, fill, transpose, image, upload, download };

struct Case {
  const char* title;
  Kind kind;
  DType from;
  DType to;
};

constexpr Case cases[] = {
    {"copy", Kind::copy, DType::f32, DType::f32},
    {"fill", Kind::fill, DType::f32, DType::f32},
    {"convert", Kind::copy, DType::f32, DType::f16},
    {"convert", Kind::copy, DType::f32, DType::bf16},
    {"convert", Kind::copy, DType::bf16, DType::f32},
    {"convert", Kind::copy, DType::bf16, DType::f8_e4m3},
    {"convert", Kind::copy, DType::f8_e4m3, DType::bf16},
    {"transpose", Kind::transpose, DType::f32, DType::f32},
    {"transpose", Kind::transpose, DType::bf16, DType::bf16},
    {"HWC to CHW", Kind::image, DType::u8, DType::f32},
    {"upload", Kind::upload, DType::f32, DType::f32},
    {"download", Kind::download, DType::f32, DType::f32},
};

bool crosses_bus(Kind kind) { return kind == Kind::upload || kind == Kind::download; }

/// `count`, a power of two, of values that every dtype here has room for.
Tensor random_tensor(std::int64_t count, DType dtype, Device device) {
  constexpr std::int64_t period = 4096;
  std::vector<float> values(period);
  std::minstd_rand engine(std::random_device{}());
  std::uniform_real_distribution<float> distribution(0, 255);
  for (float& value : values) value = distribution(engine);
  const Tensor row = from_values(values).to(dtype);
  return row.broadcast_to({count / period, period}).contiguous().view({count}).to(device);
}

Tensor lay_out(const Tensor& flat, Kind kind) {
  const std::int64_t count = flat.numel();
  if (kind == Kind::transpose) {
    const std::int64_t rows = std::int64_t{1} << (std::ilogb(count) / 2);
    return flat.view({rows, -1}).transpose();
  }
  if (kind == Kind::image) return flat.slice(0, 0, count / 3 * 3).view({-1, 3}).transpose();
  return flat;
}

/// Of calls made back to back, with one wait for the device after each batch.
double median_seconds(Device device, const std::function<void()>& call) {
  const auto time = [&](int calls) {
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < calls; ++i) call();
    device.synchronize();
    return std::chrono::duration<double>(Clock::now() - start);
  };
  time(1);  // Pays for page faults, and for compiling a kernel.
  int calls = 1;
  while (time(calls) < sample_time) calls *= 2;
  std::vector<double> seconds(samples);
  for (double& each : seconds) each = time(calls).count() / calls;
  std::sort(seconds.begin(), seconds.end());
  return seconds[samples / 2];
}

double bytes_per_second(const Case& job, std::int64_t size, Device device) {
  const std::int64_t count = size * 8 / std::max(bits_of(job.from), bits_of(job.to));
  if (job.kind == Kind::fill) {
    const Tensor destination = empty({count}, job.to, device);
    return static_cast<double>(size) / median_seconds(device, [&] { fill(destination, 3.0F); });
  }
  const Device from = job.kind == Kind::upload ? Device() : device;
  const Device to = job.kind == Kind::download ? Device() : device;
  const Tensor source = lay_out(random_tensor(count, job.from, from), job.kind);
  const Tensor destination = empty(source.shape(), job.to, to);
  const std::size_t bytes =
      source.storage_bytes() + (crosses_bus(job.kind) ? 0 : destination.storage_bytes());
  return static_cast<double>(bytes) / median_seconds(device, [&] { copy(source, destination); });
}

}  // namespace

void bench(const std::string& device_name) {
  const Device measured = device(device_name);
  const bool is_host = measured == Device();
  fmt::print("{}  {}\n", measured.name(), measured.properties().description);
  fmt::print("GB/s, read plus written{}\n\n", is_host ? "" : "; an upload or download counts once");
  fmt::print("{:28}{:>10}{:>10}\n", "", format_bytes(sizes[0]), format_bytes(sizes[1]));
  for (const Case& job : cases) {
    if (is_host && crosses_bus(job.kind)) continue;
    std::string line = fmt::format("{} {}", job.title, name_of(job.from));
    if (job.to != job.from) line += fmt::format(" -> {}", name_of(job.to));
    line = fmt::format("{:28}", line);
    for (const std::int64_t size : sizes) {
      line += fmt::format("{:10.1f}", bytes_per_second(job, size, measured) / 1e9);
    }
    fmt::print("{}\n", line);
  }
}

}  // namespace tenon::cli
