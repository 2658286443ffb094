// What is read of other machines' cores.
#include "platform/linux/machine.hpp"
#include "support/catch.hpp"
#include "support/folder.hpp"

namespace tenon::platform {

TEST_CASE("cache sizes and slow cores come from the machine") {
  const test::Folder folder;
  const std::string& root = folder.root();
  const auto write = [&](const std::string& file, const char* text) {
    folder.write("sys/devices/system/cpu/" + file, text);
  };
  CHECK(inspect_cores(0, 7, root).l2_bytes == 0);
  CHECK_FALSE(inspect_cores(0, 7, root).has_slow_cores);

  write("cpu0/cache/index2/size", "1280K");
  write("cpu0/cache/index3/size", "30720K");
  CHECK(inspect_cores(0, 7, root).l2_bytes == 1280 << 10);
  CHECK(inspect_cores(0, 7, root).l3_bytes == 30 << 20);

  write("cpu0/cache/index0/size", "48K");
  write("cpu7/cache/index0/size", "48K");
  write("cpu23/cache/index0/size", "32K");
  CHECK_FALSE(inspect_cores(0, 7, root).has_slow_cores);
  CHECK(inspect_cores(0, 23, root).has_slow_cores);

  write("cpu0/cpu_capacity", "446");
  write("cpu7/cpu_capacity", "1024");
  CHECK(inspect_cores(0, 7, root).has_slow_cores);
}

}  // namespace tenon::platform
