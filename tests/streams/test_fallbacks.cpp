// What a backend declines: done through the host, counted, logged once, and refused in strict mode.
#include "streams/rig.hpp"

namespace tenon::test {
namespace {

struct Operation {
  Fallback kind;
  /// `from` and `to` are i32[4] on one device, and `far` is on its peer.
  void (*run)(const Tensor& from, const Tensor& to, const Tensor& far);
  Ints result;  ///< In `to`, which starts as zeros, when `from` and `far` hold ones.
};

const Operation operations[] = {
    {Fallback::copy, [](auto& from, auto& to, auto&) { copy(from, to); }, {1, 1, 1, 1}},
    {Fallback::fill, [](auto&, auto& to, auto&) { fill(to, 2); }, {2, 2, 2, 2}},
    {Fallback::strided_transfer,
     [](auto&, auto& to, auto&) { copy(full({2}, 3), to.slice(0, 0, 4, 2)); },
     {3, 0, 3, 0}},
    {Fallback::peer_copy, [](auto&, auto& to, auto& far) { copy(far, to); }, {1, 1, 1, 1}}};

struct Operands {
  explicit Operands(const Rig& rig)
      : from(full({4}, 1).to(rig.device)),
        to(full({4}, 0).to(rig.device)),
        far(full({4}, 1).to(rig.peer)) {}

  void run(const Operation& operation) const { operation.run(from, to, far); }

  Tensor from;
  Tensor to;
  Tensor far;
};

}  // namespace

TEST_CASE("each fallback is counted under its kind, and the first is logged", "[fallbacks]") {
  for (const Operation& operation : operations) {
    INFO(name_of(operation.kind));
    const Rig rig(bytes_only);
    const Operands operands(rig);
    std::vector<std::string> lines;
    set_log_handler([&](LogLevel /*level*/, std::string_view line) { lines.emplace_back(line); });
    set_log_level(LogLevel::info);
    for (int i = 0; i < 3; ++i) operands.run(operation);
    set_log_level(LogLevel::warn);
    set_log_handler({});

    CHECK(operands.to.to_vector<int>() == operation.result);
    CHECK(rig.device.fallback_count(operation.kind) == 3);
    CHECK(rig.device.fallback_count() + rig.peer.fallback_count() == 3);
    REQUIRE(lines.size() == 1);
    CHECK_THAT(lines[0], contains(rig.device.name() + " cannot do"));
  }
}

TEST_CASE("strict mode refuses a fallback before it writes anything", "[fallbacks]") {
  for (const Operation& operation : operations) {
    INFO(name_of(operation.kind));
    const Rig rig(bytes_only);
    rig.device.set_strict(true);
    const Operands operands(rig);
    CHECK_ERROR("strict mode refuses", operands.run(operation));
    CHECK(value_of(operands.to) == 0);
    CHECK(rig.device.fallback_count() == 0);
    CHECK(rig.device.is_strict());
    rig.device.set_strict(false);
    operands.run(operation);
    CHECK(operands.to.to_vector<int>() == operation.result);
  }
}

TEST_CASE("what the backend does by itself is no fallback", "[fallbacks]") {
  for (const Operation& operation : operations) {
    const Rig rig;
    rig.device.set_strict(true);
    const Operands operands(rig);
    operands.run(operation);
    CHECK(operands.to.to_vector<int>() == operation.result);
  }
}

TEST_CASE("a job that is declined against the device's own claim still gets done", "[fallbacks]") {
  const Call declined[] = {Call::copy, Call::fill, Call::copy, Call::peer};
  for (std::size_t i = 0; i < std::size(operations); ++i) {
    const Rig rig;
    const Operands operands(rig);
    rig.backend.inject({declined[i], Status::declined});
    operands.run(operations[i]);
    CHECK(operands.to.to_vector<int>() == operations[i].result);
    CHECK(rig.device.fallback_count(operations[i].kind) == 1);
  }
}

TEST_CASE("a job of many chunks is one fallback", "[fallbacks]") {
  const Rig rig(bytes_only);
  const Tensor wide = empty({10, 2 * mib}, DType::u8, rig.device);
  copy(zeros({10, mib}, DType::u8), wide.slice(1, 0, mib));
  CHECK(rig.device.fallback_count() == 1);
}

}  // namespace tenon::test
