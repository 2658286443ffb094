#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "commands.hpp"
#include "json_output.hpp"
#include "tenon/dtype.hpp"
#include "tenon/plugin/identity.hpp"
#include "tenon/registry.hpp"
#include "tenon/text.hpp"

namespace tenon::cli {
namespace {

constexpr std::pair<const char*, bool MemoryTraits::*> memory_flags[] = {
    {"host_accessible", &MemoryTraits::host_accessible},
    {"device_accessible", &MemoryTraits::device_accessible},
    {"handles_are_addresses", &MemoryTraits::handles_are_addresses},
    {"cache_coherent", &MemoryTraits::cache_coherent},
    {"needs_host_sync", &MemoryTraits::needs_host_sync},
    {"zero_copy", &MemoryTraits::zero_copy},
    {"atomics", &MemoryTraits::atomics},
    {"concurrent_access", &MemoryTraits::concurrent_access},
};

/// Of a `BandwidthClass` or a `LatencyClass`.
template <class Class>
std::string_view level_of(Class level) {
  switch (level) {
    case Class::low: return "low";
    case Class::medium: return "medium";
    case Class::high: return "high";
  }
  return "unknown";
}

std::vector<std::string_view> native_dtypes(Device device) {
  std::vector<std::string_view> names;
  for (const DType dtype : all_dtypes) {
    if (device.handles_natively(dtype)) names.push_back(name_of(dtype));
  }
  return names;
}

/// The other devices that reach the same card.
std::vector<std::string> same_card_as(Device device, const std::vector<Device>& found) {
  std::vector<std::string> names;
  const auto* const own = device.extension<IIdentity>();
  for (const Device other : found) {
    const auto* const theirs = other.extension<IIdentity>();
    if (own == nullptr || theirs == nullptr || other == device) continue;
    if (is_same_card(*own->card_id(), *theirs->card_id())) names.push_back(other.name());
  }
  return names;
}

json to_json(const MemoryTraits& traits) {
  json memory = {{"kind", name_of(traits.kind)},
                 {"alignment", traits.alignment},
                 {"cache_line", traits.cache_line},
                 {"simd_bytes", traits.simd_bytes},
                 {"numa_node", traits.numa_node < 0 ? json() : json(traits.numa_node)},
                 {"bandwidth", level_of(traits.bandwidth)},
                 {"latency", level_of(traits.latency)}};
  for (const auto& [name, flag] : memory_flags) memory[name] = traits.*flag;
  return memory;
}

json to_json(Device device, const std::vector<Device>& found) {
  const DeviceProperties& properties = device.properties();
  return {{"name", device.name()},
          {"backend", device.backend()},
          {"index", device.index()},
          {"kind", name_of(properties.kind)},
          {"description", properties.description},
          {"same_card_as", same_card_as(device, found)},
          {"instruction_set", properties.instruction_set},
          {"compute_units", properties.compute_units},
          {"memory_bytes", properties.memory_bytes},
          {"memory", to_json(*device.backend_resource()->traits())},
          {"native_dtypes", native_dtypes(device)}};
}

void print_device(Device device, const std::vector<Device>& found) {
  const DeviceProperties& properties = device.properties();
  const MemoryTraits& traits = *device.backend_resource()->traits();
  const auto print_row = [](std::string_view label, const auto& value) {
    const std::string text = fmt::format("{}", value);
    fmt::print("  {:17}{}\n", label, text.empty() ? "none" : text);
  };
  std::vector<std::string_view> flags;
  for (const auto& [name, flag] : memory_flags) {
    if (traits.*flag) flags.emplace_back(name);
  }
  const std::string size =
      properties.memory_bytes == 0 ? "size unknown" : format_bytes(properties.memory_bytes);

  fmt::print("{}  {}\n", device.name(), properties.description);
  print_row("kind", name_of(properties.kind));
  if (const std::vector<std::string> others = same_card_as(device, found); !others.empty()) {
    print_row("same card as", fmt::format("{}", fmt::join(others, ", ")));
  }
  print_row("instruction set", properties.instruction_set);
  print_row("compute units", properties.compute_units);
  print_row("memory", fmt::format("{}, {}, {} bandwidth, {} latency", name_of(traits.kind), size,
                                  level_of(traits.bandwidth), level_of(traits.latency)));
  print_row("alignment", fmt::format("{} B (cache line {} B, SIMD {} B)", traits.alignment,
                                     traits.cache_line, traits.simd_bytes));
  if (traits.numa_node >= 0) print_row("NUMA node", traits.numa_node);
  print_row("memory traits", fmt::format("{}", fmt::join(flags, " ")));
  print_row("native dtypes", fmt::format("{}", fmt::join(native_dtypes(device), " ")));
}

void print_text(const std::vector<Device>& found, const std::vector<PluginStatus>& plugins) {
  if (found.empty()) fmt::print("no devices; TENON_PLUGIN_PATH names more folders of plugins\n");
  for (const Device device : found) print_device(device, found);
  for (const PluginStatus& plugin : plugins) {
    if (plugin.problem.empty()) continue;
    fmt::print("plugin {} ({})\n  {}\n", quote(plugin.name), quote(plugin.path), plugin.problem);
  }
}

json to_json(const std::vector<Device>& found, const std::vector<PluginStatus>& plugins) {
  json document = {{"devices", json::array()}, {"plugins", json::array()}};
  for (const Device device : found) document["devices"].push_back(to_json(device, found));
  for (const PluginStatus& plugin : plugins) {
    document["plugins"].push_back(
        {{"name", plugin.name},
         {"path", plugin.path},
         {"problem", plugin.problem.empty() ? json() : json(plugin.problem)}});
  }
  return document;
}

}  // namespace

void list_devices(bool as_json) {
  // In this order: a driver's problem is known only once its devices have been asked for.
  const std::vector<Device> found = devices();
  const std::vector<PluginStatus> plugins = DeviceRegistry::instance().plugins();
  as_json ? print_json(to_json(found, plugins)) : print_text(found, plugins);
}

}  // namespace tenon::cli
