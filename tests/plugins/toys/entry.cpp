// The entry of every toy plugin. CMakeLists.txt sets the TOY_ macros for each.
#include "toys/toy.hpp"

extern "C" TENON_EXPORT const tenon::PluginDescriptor* tenon_plugin_entry() {
  using namespace tenon;
  static constexpr PluginDescriptor descriptor{
      .abi_major = abi_major + TOY_MAJOR_AHEAD,
      .abi_minor = abi_minor + TOY_MINOR_AHEAD,
      .name = TOY_NAME,
      .attach = [](IHost* host, Message* message) noexcept {
        return test::attach_toy({TOY_NAME, DeviceKind::TOY_KIND, test::Flaw::TOY_FLAW}, *host,
                                message);
      }};
  return &descriptor;
}
