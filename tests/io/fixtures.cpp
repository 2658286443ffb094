#include "io/fixtures.hpp"

#include <numeric>
#include <stdexcept>

#include "support/catch.hpp"
#include "support/random.hpp"
#include "tenon/create.hpp"
#include "tenon/registry.hpp"

namespace tenon::test {
namespace {

Twins make_twins() {
  Random random(2);
  std::vector<std::int64_t> counts = {0,     1,     8191,  8192,   8193,
                                      65535, 65536, 65537, 131073, 2'300'001};
  for (int i = 0; i < 600; ++i) counts.push_back(random.between(0, 40));
  for (int i = 0; i < 60; ++i) counts.push_back(random.between(4000, 9000));

  Twins twins;
  for (const std::int64_t count : counts) {
    std::vector<std::uint16_t> narrow(count);
    std::vector<std::uint32_t> wide(count);
    for (std::int64_t i = 0; i < count; ++i) {
      narrow[i] = random.bits() & 0xBFFF;  // Finite.
      wide[i] = std::uint32_t{narrow[i]} << 16;
    }
    const std::string name = std::to_string(1000 + twins.f32.size());
    twins.f32.push_back({name, "F32", std::to_string(count), raw(wide)});
    twins.bf16.push_back({name, "BF16", std::to_string(count), raw(narrow)});
  }
  return twins;
}

}  // namespace

Simulator& simulator() {
  static auto* const backend = new Simulator("queued", {});
  return *backend;
}

std::vector<Device> test_devices() {
  static const std::vector<Device> devices = [] {
    DeviceRegistry::instance().load_plugin(OPAQUE_PLUGIN);
    DeviceRegistry::instance().register_backend(
        {.name = "queued", .attach = [](IHost* host, Message* message) noexcept {
           return simulator().attach(host, message);
         }});
    return std::vector{device("cpu"), device("opaque"), device("queued")};
  }();
  return devices;
}

std::string counting(std::int64_t count) {
  std::vector<std::int32_t> values(count);
  std::iota(values.begin(), values.end(), 0);
  return raw(values);
}

Weights load_bytes(const std::string& file, const LoadOptions& options) {
  return load(std::as_bytes(std::span(file)), options);
}

std::string stored_bytes(const Tensor& tensor) {
  const Tensor on_host = tensor.to(Device());
  const char* const first = reinterpret_cast<const char*>(on_host.bytes().data());
  return {first, first + on_host.storage_bytes()};
}

void check_refused(const std::string& file, const std::string& cause) {
  const Folder folder;
  const std::string path = folder.write("bad", file);
  const std::string error = error_of([&] { const Checkpoint checkpoint(path); });
  CAPTURE(error, cause);
  CHECK(error.starts_with("runtime_error: " + path + ": "));
  CHECK(error.find(cause) != std::string::npos);
  CHECK(error.size() < path.size() + 300);
}

Weights one_byte() { return {{"w", from_values<std::uint8_t>({'x'})}}; }
std::string one_byte_file() { return file_of({{"w", "U8", "1", "x"}}); }

Weights spelling(const std::string& word) {
  Weights weights;
  for (const char each : word) {
    weights.set(std::to_string(1000 + weights.size()),
                full({1}, static_cast<int>(each), DType::u8));
  }
  return weights;
}

std::string word_in(const std::string& path) {
  std::string word;
  const std::string error = error_of([&] {
    for (const auto& [name, tensor] : load(path)) word += stored_bytes(tensor);
  });
  return error == "no error" ? word : error;
}

void lay_out(const Folder& folder, Form form, const std::string& word) {
  save(folder.root(), spelling(word),
       {form == Form::sharded ? in_shards.max_shard_bytes : std::nullopt, true});
  if (form == Form::indexed_single)
    folder.write(index_file, index_of({{"1002", "model.safetensors"}}));
}

std::vector<Stored> one_of_each_dtype() {
  const std::string data = "0123456789abcdef";
  return {{"c64", "C64", "2,1", data},         {"f64", "F64", "2,1", data},
          {"i64", "I64", "2,1", data},         {"u64", "U64", "2,1", data},
          {"f32", "F32", "2,2", data},         {"i32", "I32", "2,2", data},
          {"u32", "U32", "2,2", data},         {"bf16", "BF16", "2,4", data},
          {"f16", "F16", "2,4", data},         {"i16", "I16", "2,4", data},
          {"u16", "U16", "2,4", data},         {"bool", "BOOL", "2", {0, 1}},
          {"f8_e4m3", "F8_E4M3", "2,8", data}, {"f8_e4m3fnuz", "F8_E4M3FNUZ", "2,8", data},
          {"f8_e5m2", "F8_E5M2", "2,8", data}, {"f8_e5m2fnuz", "F8_E5M2FNUZ", "2,8", data},
          {"f8_e8m0", "F8_E8M0", "2,8", data}, {"i8", "I8", "2,8", data},
          {"u8", "U8", "2,8", data},           {"f4_e2m1", "F4", "2,16", data}};
}

const Twins& tensors_of_many_sizes() {
  static const Twins twins = make_twins();
  return twins;
}

}  // namespace tenon::test
