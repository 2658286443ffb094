// The simulator as a plugin. The build gives it a NAME, and FEATURES.
#include "backends/simulator.hpp"

extern "C" TENON_EXPORT const tenon::PluginDescriptor* tenon_plugin_entry() {
  using namespace tenon::test;
  static constexpr tenon::PluginDescriptor descriptor{
      .name = NAME, .attach = [](tenon::IHost* host, tenon::Message* message) noexcept {
        static auto* const simulator = new Simulator(NAME, FEATURES);
        return simulator->attach(host, message);
      }};
  return &descriptor;
}
