// Times all_reduce beside the bare MPI call, in turns. Run it under mpirun.
#include "tenon/collectives.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <vector>

#include "tenon/tenon.hpp"

namespace {

constexpr int rounds = 15;

/// The median time of each, in microseconds.
template <std::size_t Count>
std::array<double, Count> race(const std::array<std::function<void()>, Count>& calls, int repeats) {
  std::array<std::vector<double>, Count> times;
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < Count; ++i) {
      MPI_Barrier(MPI_COMM_WORLD);
      const double start = MPI_Wtime();
      for (int repeat = 0; repeat < repeats; ++repeat) calls[i]();
      times[i].push_back((MPI_Wtime() - start) * 1e6 / repeats);
    }
  }
  std::array<double, Count> medians{};
  for (std::size_t i = 0; i < Count; ++i) {
    std::ranges::sort(times[i]);
    medians[i] = times[i][rounds / 2];
  }
  return medians;
}

void run() {
  const tenon::Communicator checked(MPI_COMM_WORLD, {});
  const tenon::Communicator unchecked(MPI_COMM_WORLD, {}, {.check = false});
  const bool prints = checked.rank() == 0;
  if (prints) fmt::print("| f32 | MPI, µs | Tenon | Tenon, unchecked |\n|---|--:|--:|--:|\n");
  for (const int count : {4, 576, 16'411, 1 << 20, 1 << 24}) {
    const tenon::Tensor x = tenon::ones({count});
    checked.all_reduce(x);
    if (tenon::min(x).item<int>() != checked.size()) throw std::runtime_error("a wrong sum");
    tenon::fill(x, 0);  // So that repeated sums stay finite.
    const auto bare = [count, data = x.data<float>()] {
      MPI_Allreduce(MPI_IN_PLACE, data, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    };
    const auto [mpi, ours, ours_unchecked] =
        race<3>({bare, [&] { checked.all_reduce(x); }, [&] { unchecked.all_reduce(x); }},
                std::clamp((1 << 22) / count, 1, 500));
    if (!prints) continue;
    fmt::print("| {} | {:.2f} | {:.2f} | {:.2f} |\n", tenon::format_bytes(x.storage_bytes()), mpi,
               ours, ours_unchecked);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  int threading = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  run();
  MPI_Finalize();
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  MPI_Abort(MPI_COMM_WORLD, 1);
}
