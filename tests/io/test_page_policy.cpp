#include "read/page_policy.hpp"

#include "support/catch.hpp"

namespace tenon::test {
namespace {

/// Of 320 pages, with these costs in microseconds, how many are huge.
int huge_pages_with(io::PagePolicy& policy, int huge, int small) {
  int count = 0;
  for (int page = 0; page < 320; ++page) {
    const bool is_huge = policy.wants_huge();
    policy.note(is_huge, std::chrono::microseconds(is_huge ? huge : small));
    count += is_huge ? 1 : 0;
  }
  return count;
}

}  // namespace

TEST_CASE("a load takes small pages only while huge ones are slow and small ones are not") {
  io::PagePolicy policy;
  CHECK(huge_pages_with(policy, 90, 800) == 320);
  policy.note(true, std::chrono::milliseconds(50));
  CHECK(huge_pages_with(policy, 90, 800) == 320);
  CHECK(huge_pages_with(policy, 4500, 800) < 16);
  CHECK(huge_pages_with(policy, 4500, 5500) > 300);
  CHECK(huge_pages_with(policy, 4500, 800) < 48);
  CHECK(huge_pages_with(policy, 90, 800) > 280);
}

}  // namespace tenon::test
