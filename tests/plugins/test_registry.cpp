// Finding, refusing and choosing backends. The steps are those of probe/main.cpp.
#include <elf.h>

#include <cstddef>
#include <cstring>
#include "sandbox.hpp"
#include "support/catch.hpp"
#include "tenon/plugin/abi.hpp"

namespace tenon::test {
namespace {

const std::string search_here = "TENON_PLUGIN_PATH=.";
const std::string cpu_works = "cpu:0 holds 1 2 3\n";

void expect_equal(const std::string& output, const std::string& expected) {
  CHECK(output == expected);
}

void expect_part(const std::string& output, const std::string& part) {
  CHECK_THAT(output, contains(part));
}

/// With the sandbox searched, using `name` fails for `reason`, the list of plugins keeps that
/// reason, and the cpu works.
void expect_refusal(const Sandbox& box, const std::string& name, const std::string& reason) {
  const std::string output =
      box.probe({"use=" + name, "plugins", "use=cpu"}, {"TENON_PLUGIN_PATH=" + box.path("")});
  const std::size_t first_line = output.find('\n');
  INFO(output);
  CHECK(output.starts_with("runtime_error: device \"" + name + "\": "));
  expect_part(output.substr(0, first_line), reason);
  expect_part(output.substr(0, first_line), "cpu:0");
  expect_part(output.substr(first_line), "libtenon-" + name + ".so|" + reason);
  CHECK(output.ends_with(cpu_works));
}

void expect_toy_refusal(const std::string& toy, const std::string& reason) {
  const Sandbox box;
  box.add_toys("", {toy});
  expect_refusal(box, toy, reason);
}

std::string abi(std::uint32_t major, std::uint32_t minor) {
  return std::to_string(major) + "." + std::to_string(minor);
}

std::string automatic_choice(const Words& toys) {
  const Sandbox box;
  box.add_toys("", toys);
  return box.probe({"use=auto"}, {search_here});
}

}  // namespace

TEST_CASE("an absent plugin is an error that says where it was sought") {
  const Sandbox box;
  box.add_toys("a", {"foo"});
  const std::string output = box.probe({"use=acme", "use=cpu"}, {"TENON_PLUGIN_PATH=a:missing"});
  expect_part(output, R"(runtime_error: device "acme": no backend has that name; looked for )"
                      R"("libtenon-acme.so" in "~/a", "~/missing" (unreadable), "BUNDLED". )"
                      "Available: foo:0, foo:1, cpu:0");
  CHECK(output.ends_with(cpu_works));
}

TEST_CASE("counting devices, or listing them in an error, opens none") {
  const Sandbox box;
  box.add_toys("", {"busy", "foo"});
  // The probe itself opens the cpu.
  expect_part(box.probe({"use=busy", "count=FOO", "count=acme"}, {search_here}),
              "Available: busy:1, foo:0, foo:1, cpu:0\n"
              "2 of them, and 1 open in all\n0 of them, and 1 open in all\n");
}

TEST_CASE("a plugin that is cut short anywhere is refused") {
  const Sandbox box;
  const std::string whole = toy_file("libtenon-foo.so");
  for (const std::size_t size : {std::size_t{64}, std::size_t{4096}, whole.size() / 2,
                                 whole.size() - 64, whole.size() - 1}) {
    INFO(size << " of " << whole.size() << " bytes");
    box.write("libtenon-foo.so", whole.substr(0, size));
    expect_refusal(box, "foo", "the file is cut short");
  }
}

#ifndef SANITIZED  // A sanitizer's `new` ends the process rather than throw.
TEST_CASE("a plugin whose headers claim an absurd size stops nothing else") {
  std::string bytes = toy_file("libtenon-foo.so");
  Elf64_Ehdr header{};
  std::memcpy(&header, bytes.data(), sizeof header);
  bytes.at(header.e_shoff + header.e_shstrndx * sizeof(Elf64_Shdr) + offsetof(Elf64_Shdr, sh_size) +
           7) = 0x10;
  const Sandbox box;
  box.write("libtenon-foo.so", bytes);
  const std::string output = box.probe({"use=foo", "use=cpu"}, {search_here});
  expect_part(output, "damaged");
  CHECK(output.ends_with(cpu_works));
}
#endif

TEST_CASE("a plugin under another name, or a file in place of a folder, is pointed out") {
  const Sandbox box;
  box.write("libtenon-acme.so", toy_file("libtenon-foo.so"));
  expect_part(box.probe({"use=acme"}, {search_here}),
              "loaded, but its TENON_PLUGIN names it \"foo\"");
  expect_part(box.probe({"use=acme"}, {"TENON_PLUGIN_PATH=libtenon-acme.so"}),
              "(a file; name its folder)");
}

TEST_CASE("a file that is no plugin is refused for what it is") {
  const Sandbox box;
  box.write("libtenon-blank.so", "");
  box.write("libtenon-text.so", std::string(200, 'x'));
  box.write("libtenon-folder.so/file", "");
  box.link("libtenon-dangling.so", "nowhere");
  box.write("libtenon-vendor.so", toy_file("libtoy_vendor.so"));
  expect_refusal(box, "blank", "the file is cut short");
  expect_refusal(box, "text", "it is not a shared library");
  expect_refusal(box, "folder", "it is not a regular file");
  expect_refusal(box, "dangling", "it is a link that leads nowhere");
  expect_refusal(box, "vendor", "it does not export tenon_plugin_entry");
}

TEST_CASE("each flaw of a plugin has its own message") {
  const std::string provided = "; this runtime provides " + abi(abi_major, abi_minor);
  expect_toy_refusal("future",
                     "plugin \"future\" needs ABI " + abi(abi_major + 1, abi_minor) + provided);
  expect_toy_refusal("newer",
                     "plugin \"newer\" needs ABI " + abi(abi_major, abi_minor + 1) + provided);
  expect_toy_refusal("needy", "the loader says \"libtoy_vendor.so: cannot open");
  expect_toy_refusal("throwing", "it failed to register: no licence");
  expect_toy_refusal("idle", "it registered no backend");
  expect_toy_refusal("driverless", "it could not list its devices: the driver is too old");
  expect_toy_refusal("empty", "it has no devices");
  expect_toy_refusal("busy", "busy:0 did not open: in use");
}

TEST_CASE("bad plugins stop nothing else, and print nothing unless asked") {
  const Sandbox box;
  box.add_toys("", {"busy", "driverless", "empty", "foo", "future", "idle", "needy", "throwing"});
  const std::string listed = box.probe({"devices", "cast"}, {search_here});
  CHECK(listed.starts_with("busy:1\nfoo:0\nfoo:1\ncpu:0\n"));
  expect_equal(box.probe({"use=foo", "cast"}, {search_here}), "foo:0 holds 1 2 3\n");
  expect_part(box.probe({"cast"}, {search_here, "TENON_LOG=info"}),
              "[tenon info] plugin \"throwing\": it failed to register: no licence\n");
}

TEST_CASE("names outside ASCII do no harm in any locale") {
  const Sandbox box;
  box.write("m\u00F3dulos/libtenon-\u8A66.so", toy_file("libtenon-foo.so"));
  box.write("m\u00F3dulos/libtenon-\xFF\xFE.so", "not UTF-8");
  box.write("m\u00F3dulos/\xE9.txt", "");
  for (const char* locale : {"LC_ALL=C", "LC_ALL=C.UTF-8", "LC_ALL=not_installed"}) {
    expect_equal(box.probe({"use=foo>cpu"}, {"TENON_PLUGIN_PATH=m\u00F3dulos", locale}),
                 "foo:0 " + cpu_works);
  }
}

TEST_CASE("the program's folders come first, then the variable's, then Tenon's own") {
  const Sandbox box;
  for (const char* folder : {"added", "a", "b"}) box.add_toys(folder, {"foo"});
  const std::string taken = "/libtenon-foo.so|the name \"foo\" is already taken by ";
  const std::string by_added = taken + "\"~/added/libtenon-foo.so\"\n";
  const std::string output =
      box.probe({"add-folder=added", "plugins", "use=foo>cpu"}, {"TENON_PLUGIN_PATH=b:a"});
  expect_part(output, "foo|~/added/libtenon-foo.so|\nfoo|~/b" + by_added + "foo|~/a" + by_added +
                          "cpu|BUNDLED/libtenon-cpu.so|\n");
  CHECK(output.ends_with("foo:0 " + cpu_works));
  expect_part(box.probe({"cast", "add-folder=added", "plugins"}, {"TENON_PLUGIN_PATH=b"}),
              "foo|~/added" + taken + "\"~/b/libtenon-foo.so\"\n");
}

TEST_CASE("a refused plugin leaves its name to the next") {
  const Sandbox box;
  box.write("a/libtenon-foo.so", "");
  box.write("a/libtenon-cpu.so", "");
  box.add_toys("b", {"foo"});
  expect_equal(box.probe({"use=foo>cpu"}, {"TENON_PLUGIN_PATH=a:b"}), "foo:0 " + cpu_works);
}

TEST_CASE("one file met twice is not a duplicate") {
  const Sandbox box;
  box.add_toys("a", {"foo"});
  box.link("b", "a");
  const std::string output =
      box.probe({"load=a/libtenon-foo.so", "plugins"}, {"TENON_PLUGIN_PATH=a:b"});
  CHECK(output.starts_with("foo|~/a/libtenon-foo.so|\ncpu|"));
}

TEST_CASE("the working directory is never searched") {
  const Sandbox box;
  for (const char* folder : {"", "tenon/backends", "lib/tenon/backends"}) {
    box.add_toys(folder, {"foo"});
  }
  for (const char* variable : {"UNRELATED=", "TENON_PLUGIN_PATH=", "TENON_PLUGIN_PATH=:a::"}) {
    expect_part(box.probe({"use=foo"}, {variable}), "no backend has that name");
  }
  const std::string output = box.probe({"add-folder=", "use=foo"});
  expect_part(output, "cannot read the plugin folder \"\"");
  expect_part(output, "no backend has that name");
}

TEST_CASE("what a program asks for by path is loaded, or throws") {
  const Sandbox box;
  box.add_toys("", {"foo", "throwing"});
  expect_equal(box.probe({"load=libtenon-foo.so", "load=libtenon-throwing.so", "load=gone.so",
                          "add-folder=gone", "use=foo"}),
               "runtime_error: could not load \"libtenon-throwing.so\": it failed to register: "
               "no licence\n"
               "runtime_error: could not load \"gone.so\": No such file or directory\n"
               "runtime_error: cannot read the plugin folder \"gone\": No such file or directory\n"
               "foo:0 holds 1 2 3\n");
}

TEST_CASE("a driver starts once, when one of its devices is first needed") {
  const Sandbox box;
  box.add_toys("", {"foo", "bar"});
  const Words variables{search_here, "TOY_VERBOSE=1"};
  CHECK(box.probe({"plugins"}, variables).find("driver started") == std::string::npos);
  expect_equal(
      box.probe({"use=cpu", "use=foo:1", "use=foo:0"}, variables),
      cpu_works + "[tenon warning] foo: driver started\nfoo:1 holds 1 2 3\nfoo:0 holds 1 2 3\n");
}

TEST_CASE("a backend can be linked into the program") {
  const Sandbox box;
  const std::string output = box.probe({"link", "link", "use=linked:1>cpu", "plugins"});
  expect_part(output,
              "runtime_error: could not register \"linked\": the name \"linked\" is already taken "
              "by the program\nlinked:1 " +
                  cpu_works + "linked||\n");
}

TEST_CASE("values pass between two outside backends") {
  const Sandbox box;
  box.add_toys("", {"foo", "bar"});
  expect_equal(box.probe({"use=foo:0>bar:0>cpu", "use=foo:0>foo:1"}, {search_here}),
               "foo:0 bar:0 " + cpu_works + "foo:0 foo:1 holds 1 2 3\n");
}

TEST_CASE("auto prefers a real GPU, then an accelerator, then the cpu") {
  expect_equal(automatic_choice({"bar", "driverless", "graphics"}), "graphics:0 holds 1 2 3\n");
  expect_equal(automatic_choice({"busy", "emulator", "empty"}), "busy:1 holds 1 2 3\n");
  expect_equal(automatic_choice({"driverless", "emulator"}), cpu_works);
  expect_equal(automatic_choice({}), cpu_works);
}

TEST_CASE("auto prefers a vendor's API to Vulkan, and Vulkan to OpenCL") {
  expect_equal(automatic_choice({"a_opencl", "b_vulkan", "graphics"}), "graphics:0 holds 1 2 3\n");
  expect_equal(automatic_choice({"a_opencl", "b_vulkan", "bar"}), "vulkan:0 holds 1 2 3\n");
  expect_equal(automatic_choice({"a_opencl", "bar"}), "opencl:0 holds 1 2 3\n");
}

TEST_CASE("a device name is a backend in any case, and an optional index") {
  const Sandbox box;
  box.add_toys("", {"foo"});
  expect_equal(box.probe({"use=CPU>cpu:0>Foo>FOO:1>Auto"}, {search_here}),
               "cpu:0 cpu:0 foo:0 foo:1 foo:0 holds 1 2 3\n");
  expect_part(box.probe({"use=cpu:1"}), "runtime_error: device \"cpu:1\": its backend has only 1 ");
  for (const std::string name : {"", ":0", "cpu:", "cpu:-1", "cpu:+0", "cpu: 0", "cpu:x", "cpu:0x",
                                 "cpu:0:0", "cpu:4294967296", "auto:0"}) {
    expect_part(box.probe({"use=" + name}), "invalid_argument: device \"" + name + "\": expected");
  }
}

TEST_CASE("many threads can be the registry's first user") {
  const Sandbox box;
  box.add_toys("", {"foo", "bar", "throwing"});
  for (int run = 0; run < 20; ++run) expect_equal(box.probe({"race"}, {search_here}), "");
}

}  // namespace tenon::test
