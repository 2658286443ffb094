#include "stress/jobs.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "stress/job_values.hpp"
#include "tenon/io.hpp"
#include "tenon/ops.hpp"
#include "tenon/tenon.hpp"

namespace tenon::test {
namespace {

bool convert_and_transpose(const Setting& setting) {
  const Tensor turned = matrix(setting).transpose().to(DType::bf16);
  return holds(turned.to(setting.peer, DType::f64).transpose(), value_at);
}

bool transfer_in_chunks(const Setting& setting) {
  static const Tensor source = arange(3'200'000, DType::i32);
  const Tensor back = source.to(setting.device).to(Device());
  return std::memcmp(back.bytes().data(), source.bytes().data(), source.bytes().size()) == 0;
}

bool write_views(const Setting& setting) {
  const Tensor values = matrix(setting);
  copy(values.slice(1, 0, columns - 1), values.slice(1, 1, columns));
  const Tensor packed = zeros({setting.rows, columns}, DType::u4, setting.device);
  copy(values.slice(1, 1, columns), packed.slice(1, 1, columns));
  fill(packed.select(1, 3), 9);
  const Tensor joined = cat(packed.split(2), 0);
  return !to_string(joined).empty() && holds(joined, [](std::int64_t row, std::int64_t column) {
    return column == 0 ? 0 : column == 3 ? 9 : value_at(row, column - 1);
  });
}

bool use_streams(const Setting& setting) {
  const Device device = setting.device;
  const Stream first(device);
  const Stream second(device);
  const Shape shape{setting.rows, columns};
  const Tensor host = full(shape, 5.0F, {}, Device(), device.memory_resource(MemoryKind::pinned));
  const Tensor sent = empty(shape, DType::f32, device);
  const Event start = first.record({.timed = true});
  second.wait(copy_async(host, sent, first));
  const StreamScope scope(second);
  const Tensor narrow = sent.to(DType::f16);
  return second.record({.timed = true}).seconds_since(start) >= 0 && is_all(narrow, 5);
}

bool lend_memory(const Setting& setting) {
  const auto lent = std::make_shared<std::vector<float>>(setting.rows * columns, 6.0F);
  const Tensor sent = empty({setting.rows, columns}, DType::f32, setting.device);
  copy_async(wrap(lent->data(), sent.shape(), DType::f32, {.deleter = [lent](void* /*data*/) {}}),
             sent);
  return is_all(sent, 6);
}

bool stack_resources(const Setting& setting) {
  const auto limit = std::make_shared<LimitResource>(setting.device.backend_resource(), 1 << 20);
  const auto tracker =
      std::make_shared<TrackingResource>(std::make_shared<CachingResource>(limit, 1 << 20));
  TensorBuffer buffer(columns, DType::f32, setting.device, tracker);
  buffer.resize(setting.rows * columns);
  Tensor tensor = wrap(std::move(buffer), {setting.rows, columns});
  tensor.set_name("a name that is too long to lie within its string");
  copy(matrix(setting), tensor);
  return holds(tensor, value_at) && tracker->stats().total_count == 2;
}

bool map_elements(const Setting& setting) {
  const Tensor values = matrix(setting);
  const Tensor sums = values + values.to(DType::f16);
  const auto formula = [](auto a, auto b) { return a * b + 1; };
  return holds(fuse(formula, sums.transpose(), values.transpose()).transpose(),
               [](std::int64_t row, std::int64_t column) {
                 return 2 * std::pow(value_at(row, column), 2) + 1;
               });
}

bool reduce_rows(const Setting& setting) {
  const Tensor values = matrix(setting);
  return is_all(sum(values, 1, {.keepdim = true}), 28) &&
         is_all(sum(values, {}, {.keepdim = true}), 28.0 * static_cast<double>(setting.rows)) &&
         is_all(cumsum(values, 1).slice(1, columns - 1, columns), 28) &&
         is_all(gather(values, 1, argmax(values, 1, {.keepdim = true})), 7) &&
         holds(topk(values, 3).values, [](auto /*row*/, auto rank) { return 7 - rank; });
}

bool normalize_rows(const Setting& setting) {
  const Tensor values = matrix(setting);
  return is_all(sum(softmax(values, 0), 0, {.keepdim = true}), 1) &&
         holds(layer_norm(values, {columns}), [](std::int64_t row, std::int64_t column) {
           return (value_at(row, column) - 3.5) / std::sqrt(5.25);
         });
}

bool resample_images(const Setting& setting) {
  const Tensor images = matrix(setting).view({1, setting.rows, 1, columns});
  const Tensor padded = pad(images, {1, 1}, {.mode = PadMode::replicate});
  const Tensor doubled = interpolate(padded, {.scale_factor = {2}});
  const Tensor same = avg_pool2d(doubled, 2).slice(3, 1, -1);
  return holds(group_norm(same, setting.rows).view({setting.rows, columns}),
               [](std::int64_t row, std::int64_t column) {
                 return (value_at(row, column) - 3.5) / std::sqrt(5.25);
               });
}

bool index_rows(const Setting& setting) {
  const Tensor order = arange(setting.rows, DType::i64, setting.device).flip({0});
  const Tensor restored = empty({setting.rows, columns}, DType::f32, setting.device);
  index_copy(restored, 0, order, index_select(matrix(setting), 0, order));
  return holds(restored, value_at);
}

// A sweep takes the square of a job's allocations, so these three are apart.
bool sort_rows(const Setting& setting) {
  const Tensor values = matrix(setting);
  const Tensor ranked = sort(repeat(values, {1, 10})).values.slice(1, 0, 10 * columns, 10);
  return is_all(stack({ranked, gather(values, 1, argsort(values))}).flatten(0, 1) -
                    arange(columns, setting.device),
                0);
}

bool scatter_rows(const Setting& setting) {
  const Tensor values = matrix(setting);
  return holds(scatter_add(zeros_like(values), 1, values.to(DType::i32), values),
               [](std::int64_t /*row*/, std::int64_t column) { return column; }) &&
         is_all(var(values, 1, {.keepdim = true}), 6);
}

bool sample_rows(const Setting& setting) {
  const Tensor is_last = (matrix(setting) == columns - 1).to(DType::f32);
  Generator generator(7);
  return is_all(
      multinomial(is_last, 1, {.generator = &generator}) - nonzero(is_last).slice(1, 1, 2), 0);
}

bool draw_numbers(const Setting& setting) {
  const auto draw = [&](Device device) {
    Generator generator(7);
    return rand({setting.rows}, DType::f32, device, {.generator = &generator}).to_vector<float>();
  };
  return draw(setting.device) == draw(Device()) &&
         rand({1}, setting.device).device() == setting.device &&
         randn({1}, setting.device).dtype() == DType::f32;
}

bool multiply_and_attend(const Setting& setting) {
  const Tensor weight = full({20, columns}, 2, DType::bf16, setting.device);
  const Tensor positions = zeros({setting.rows}, DType::i32, setting.device);
  const Tensor queries = rope(matrix(setting), positions);
  return is_all(linear(queries, weight, {.stream = Stream::current(setting.device)}), 56) &&
         is_all(scaled_dot_product_attention(queries, weight, weight, {.is_causal = true}), 2);
}

bool convolve(const Setting& setting) {
  const Tensor image = ones({1, 2, setting.rows, 3}, setting.device);
  const Tensor kernel = ones({2, 2, 1, 3}, setting.device);
  const Tensor sums = conv2d(image, kernel, {.activation = Activation::relu});
  const Tensor rows = sums.view({2, -1}).transpose();
  return is_all(linear(rows, ones({2, 2}, setting.device), {.residual = rows}), 18) &&
         is_all(conv_transpose1d(rows.transpose(), ones({2, 1, 2}, setting.device), {.stride = 2})
                    .transpose(),
                12);
}

/// The keys are so many that devices split them, in scratch memory.
bool attend_to_a_cache(const Setting& setting) {
  const Tensor cache = full({2, 600, 16}, 4, DType::f16, setting.device);
  const Tensor past = full({}, 511, DType::i32, setting.device);
  const Tensor queries = rope(full({6, 1, 16}, 0.5F, {}, setting.device), past);
  return is_all(scaled_dot_product_attention(queries, cache, cache, {.past = past, .window = 256}),
                4);
}

bool use_quantized_weights(const Setting& setting) {
  const QuantizedTensor weight =
      quantize(full({20, 32}, 2.0F, {}, setting.device), QuantFormat::q4_0);
  const Tensor rows = index_select(weight, 0, zeros({setting.rows}, DType::i32, setting.device));
  return is_all(linear(rows, weight), 128) && is_all(linear(rows, weight, {.exact = true}), 128) &&
         is_all(weight.to(setting.peer).dequantize(DType::bf16), 2);
}

/// Large enough for the cpu's threads, each of which takes scratch memory.
bool share_work(const Setting& /*setting*/) {
  const Tensor ones = full({192, 192}, 1.0F);
  return sum(matmul(ones, ones) + ones.transpose()).item<float>() == 193.0F * 192 * 192;
}

bool save_and_load(const Setting& setting) {
  const Tensor values = matrix(setting);
  const std::string shards = setting.folder + "/shards/";
  save(shards, {{"first", values}, {"second", values.transpose()}}, {.max_shard_bytes = 1});
  const Weights loaded = load(shards, {.device = setting.device, .dtype = DType::bf16});
  return holds(loaded.at("first"), value_at) && holds(loaded.at("second").transpose(), value_at);
}

bool convert_a_file(const Setting& setting) {
  const std::string array = setting.folder + "/array.npy";
  const std::string archive = setting.folder + "/archive.npz";
  save(array, {{"array", matrix(setting)}});
  convert(array, archive, {.device = setting.device, .dtype = DType::f16});
  const Checkpoint file(archive);
  return file.statistics().at(0).value_or(TensorStatistics{}).max == 7 &&
         holds(file.read_slice("array", {{.axis = 1, .stop = 5}}), value_at) &&
         holds(load(array, {.map = true}).at("array"), value_at);
}

bool record_and_replay(const Setting& setting) {
  const Tensor values = matrix(setting);
  const Recording step = record(setting.device, [&] { copy((values + 1) * 2, values); });
  step.replay();
  step.replay();
  return holds(values, [](auto row, auto column) { return 4 * value_at(row, column) + 6; });
}

bool profile_ops(const Setting& setting) {
  const Tensor values = matrix(setting);
  const Profiler profiler;
  const Tensor copied = values.clone();
  return holds(copied, value_at) && profiler.table().find("copy") != std::string::npos;
}

bool find_devices(const Setting& setting) {
  return device(setting.device.name()) == setting.device &&
         std::ranges::any_of(DeviceRegistry::instance().plugins(), [&](const PluginStatus& plugin) {
           return plugin.name == setting.device.backend();
         });
}

constexpr StressJob all_jobs[] = {{"convert and transpose", convert_and_transpose},
                                  {"transfer in chunks", transfer_in_chunks},
                                  {"write views", write_views},
                                  {"use streams", use_streams},
                                  {"lend memory", lend_memory},
                                  {"stack resources", stack_resources},
                                  {"map elements", map_elements},
                                  {"reduce rows", reduce_rows},
                                  {"normalize rows", normalize_rows},
                                  {"resample images", resample_images},
                                  {"index rows", index_rows},
                                  {"sort rows", sort_rows},
                                  {"scatter rows", scatter_rows},
                                  {"sample rows", sample_rows},
                                  {"draw numbers", draw_numbers},
                                  {"multiply and attend", multiply_and_attend},
                                  {"convolve", convolve},
                                  {"attend to a cache", attend_to_a_cache},
                                  {"use quantised weights", use_quantized_weights},
                                  {"record and replay", record_and_replay},
                                  {"profile ops", profile_ops},
                                  {"share work", share_work},
                                  {"save and load", save_and_load},
                                  {"convert a file", convert_a_file},
                                  {"find devices", find_devices}};

}  // namespace

std::span<const StressJob> stress_jobs() { return all_jobs; }

}  // namespace tenon::test
