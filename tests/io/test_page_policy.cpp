#include <deque>

#include "read/page_policy.hpp"
#include "support/catch.hpp"

namespace tenon::test {
namespace {

/// A model of a virtual machine's free memory, in units of 2 MiB and microseconds. The system gives
/// out scattered small pages first, and then cuts up the huge ones, in their order.
struct FreeMemory {
  int scattered = 0;
  std::deque<bool> is_at_hand;  // Of each huge page. Those past its end are with the host.

  int take(bool is_huge, int small_cost) {
    if (!is_huge && scattered-- > 0) return small_cost;
    const bool is_quick = !is_at_hand.empty() && is_at_hand.front();
    if (!is_at_hand.empty()) is_at_hand.pop_front();
    return (is_huge ? 100 : small_cost) + (is_quick ? 0 : 4500);
  }
};

struct LoadCost {
  int time = 0;
  int huge_pages = 0;
};

LoadCost cost_of_load(FreeMemory memory, int pages) {
  using Phase = io::PagePolicy::Phase;
  io::PagePolicy policy(pages, Phase::try_huge);
  LoadCost cost;
  for (int page = 0; page < pages; ++page) {
    const bool is_huge = policy.phase() != Phase::try_small;
    const int time = memory.take(is_huge, 560);
    policy.record(std::chrono::microseconds(time));
    cost.time += time;
    cost.huge_pages += is_huge ? 1 : 0;
  }
  return cost;
}

TEST_CASE("a load gets its pages sooner than by plain faults, in any state of free memory") {
  for (const int pages : {64, 512, 8192}) {
    for (int state = 0; state < 25; ++state) {
      FreeMemory memory{pages * (state % 5) / 4, std::deque(pages * (state / 5) / 4, true)};
      CAPTURE(pages, state);
      const int time = cost_of_load(memory, pages).time;
      int plain_time = 0;
      for (int page = 0; page < pages; ++page) plain_time += memory.take(false, 800);
      CHECK(time < plain_time);
    }
  }
}

TEST_CASE("a load keeps to huge pages unless small ones are faster") {
  CHECK(cost_of_load({}, 1000).huge_pages > 970);
  FreeMemory memory{1000, std::deque(1000, true)};
  for (int page = 0; page < 1000; page += 50) {
    for (int slow = 0; slow < 5; ++slow) memory.is_at_hand[page + slow] = false;
  }
  CHECK(cost_of_load(memory, 1000).huge_pages == 1000);
}

}  // namespace
}  // namespace tenon::test
