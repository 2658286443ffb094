// The mistakes that the author of a backend is likely to make.
#include "core/helpers.hpp"

namespace tenon::test {
namespace {

class Inert : public plugin::BasicDevice {
 public:
  explicit Inert(const char* owner = "someone else") : BasicDevice({}, {.backend = owner}) {}

 private:
  Allocation do_allocate(const AllocationRequest& /*request*/) override { return {}; }
  void deallocate(void* /*handle*/, std::uint64_t /*bytes*/,
                  IWorkQueue* /*queue*/) noexcept override {}
  void do_upload(const ByteJob& /*job*/) override {}
  void do_download(const ByteJob& /*job*/) override {}
};

struct Forgetful final : Inert, plugin::Streams {
  Forgetful() : Inert("forgetful") {}
  IStream* do_open_stream(void* /*borrowed*/) override { return nullptr; }
};

}  // namespace

TEST_CASE("a device with another's traits, or with streams that it did not offer, says so") {
  DeviceRegistry& registry = DeviceRegistry::instance();
  registry.register_backend(plugin::describe<plugin::OneDevice<Inert>>("misnamed"));
  registry.register_backend(plugin::describe<plugin::OneDevice<Forgetful>>("forgetful"));
  CHECK_THROWS_WITH(
      device("misnamed"),
      contains(R"(backend "someone else" and device_index 0, and must have "misnamed" and 0)"));
  CHECK_THROWS_WITH(device("forgetful"), contains("must call offer<IStreams>(*this)"));
}

}  // namespace tenon::test
