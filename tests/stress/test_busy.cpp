// A busy machine may keep the cpu's workers off its cores for any length of time.
#include <semaphore.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <thread>
#include <vector>

#include "support/catch.hpp"
#include "support/folder.hpp"
#include "tenon/ops.hpp"
#include "tenon/tenon.hpp"

namespace tenon::test {
namespace {

sem_t stopped;
sem_t resumed;

void stay_off_the_cores(int /*signal*/) {
  sem_post(&stopped);
  sem_wait(&resumed);
}

/// Stops each other thread once it sleeps, and so holds no lock. Returns how many there are.
int stop_workers() {
  sem_init(&stopped, 0, 0);
  sem_init(&resumed, 0, 0);
  std::signal(SIGUSR1, stay_off_the_cores);
  int count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    const int thread = std::stoi(task.path().filename());
    if (thread == gettid()) continue;
    while (Folder::read_file(task.path() / "stat").find(") S ") == std::string::npos) {
      std::this_thread::yield();
    }
    tgkill(getpid(), thread, SIGUSR1);
    sem_wait(&stopped);
    ++count;
  }
  return count;
}

/// Short jobs are handed over in one way, and long ones in another.
bool shares_jobs() {
  for (const std::int64_t side : {300, 3000}) {
    const Tensor sums = full({side, side}, 1, DType::bf16).transpose().to(DType::f32) + 1;
    if (min(sums).item<int>() != 2 || max(sums).item<int>() != 2) return false;
  }
  return true;
}

}  // namespace

TEST_CASE("no job waits for a worker that has yet to get a core", "[.busy]") {
  REQUIRE(shares_jobs());
  const int workers = stop_workers();
  CHECK((workers > 0 || Device().properties().compute_units == 1));
  CHECK(shares_jobs());
  for (int worker = 0; worker < workers; ++worker) sem_post(&resumed);
}

}  // namespace tenon::test
