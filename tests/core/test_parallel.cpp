#include <algorithm>

#include "core/helpers.hpp"
#include "tenon/plugin/parallel.hpp"

namespace tenon::test {

TEST_CASE("parallel_for covers each item once", "[parallel]") {
  for (const std::int64_t count : {1, 7, 1000, 100'003}) {
    for (const std::int64_t grain : {-1, 0, 1, 64, 1000}) {
      std::vector<std::atomic<int>> visits(count);
      std::atomic<int> calls{0};
      parallel_for(count, grain, [&](std::int64_t begin, std::int64_t end) {
        ++calls;
        for (std::int64_t item = begin; item < end; ++item) ++visits.at(item);
      });
      INFO(count << " items, grain " << grain);
      CHECK(std::count(visits.begin(), visits.end(), 1) == count);
      if (count <= grain) CHECK(calls == 1);
    }
  }
}

TEST_CASE("a plugin can borrow the cpu's threads, once it has attached", "[parallel]") {
  static IHost* lender = nullptr;
  struct Borrower final : plugin::Backend {
    explicit Borrower(IHost& given) : Backend(given) {
      lender = &given;
      CHECK(extension_of<IParallel>(given) == nullptr);
    }
    std::int32_t do_count_devices() override { return 0; }
    IDevice* do_open_device(std::int32_t /*index*/) override { return nullptr; }
  };
  DeviceRegistry::instance().register_backend(plugin::describe<Borrower>("borrower"));
  auto* const pool = extension_of<IParallel>(*lender);
  REQUIRE(pool != nullptr);
  CHECK(pool == Device().extension<IParallel>());
  CHECK(extension_of<IMatmul>(*lender) == nullptr);
}

TEST_CASE("parallel_for does not call its body for no items", "[parallel]") {
  int calls = 0;
  for (const std::int64_t count : {0, -5}) {
    parallel_for(count, 1, [&](std::int64_t /*begin*/, std::int64_t /*end*/) { ++calls; });
  }
  CHECK(calls == 0);
}

TEST_CASE("parallel_for rethrows, and then works again", "[parallel]") {
  std::atomic<std::int64_t> covered{0};
  std::int64_t bad_item = 900;
  const auto body = [&](std::int64_t begin, std::int64_t end) {
    if (begin <= bad_item && bad_item < end) throw std::overflow_error("item 900");
    covered += end - begin;
  };
  CHECK_OVERFLOWS("item 900", parallel_for(1000, 1, body));
  covered = 0;
  bad_item = -1;
  parallel_for(1000, 1, body);
  CHECK(covered == 1000);
}

TEST_CASE("threaded copies nest in parallel_for, from several threads", "[parallel]") {
  const Tensor source = counting({300, 1000});
  std::atomic<int> right{0};
  on_threads(3, [&](int /*thread*/) {
    parallel_for(4, 1, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t item = begin; item < end; ++item) {
        right += source.transpose().to(DType::f64).at<double>({999, 296 + item}) ==
                 static_cast<double>(296'999 + 1000 * item);
      }
    });
  });
  CHECK(right == 12);
}

}  // namespace tenon::test
