// Tenon's checkpoint files.
#include <filesystem>
#include <string_view>

#include "driver.hpp"
#include "tenon/io.hpp"
#include "tenon/tenon.hpp"

namespace bench {

Task prepare(const Job& job) {
  const tenon::Device device = tenon::device(job.device);
  const tenon::DType dtype = tenon::parse_dtype(job.destination.dtype);
  const std::filesystem::path file = job.path;
  if (std::string_view(job.operation) == "convert") {
    const auto output = std::filesystem::path(file).replace_extension(".out");
    return repeating([=] { tenon::convert(file, output, {.device = device, .dtype = dtype}); });
  }

  const auto load = [=] { return tenon::load(file, {.device = device, .dtype = dtype}); };
  // A program loads its weights once, so no load may find the last one's memory in the cache.
  tenon::release_cached();
  Task task = repeating([=] {
    load();
    device.synchronize();
    tenon::release_cached();
  });
  const tenon::Tensor all = tenon::wrap(job.destination.buffer, job.destination.shape(), dtype);
  task.deliver = [=] {
    tenon::Weights weights;
    const double seconds = seconds_for(1, [&] { weights = load(); });
    std::int64_t at = 0;
    for (const auto& [name, tensor] : weights) {
      tenon::copy(tensor.view({-1}), all.slice(0, at, at + tensor.numel()));
      at += tensor.numel();
    }
    return seconds;
  };
  return task;
}

}  // namespace bench
