// One linear layer, y = W x, split over MPI ranks. Each rank reads only its own columns of W from
// the checkpoint, onto its own device, and an all-reduce adds the partial results.
//
//   mpirun -n 2 mpi_layer CHECKPOINT TENSOR [BACKEND]
//
// If there is no CHECKPOINT yet, rank 0 writes one. Every rank must be able to read that path.

#include <mpi.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iostream>
#include <string>
#include <tenon/io.hpp>
#include <tenon/tenon.hpp>
#include <vector>

namespace {

/// `count` values of a fixed sequence, from position `first` on.
std::vector<float> wave(std::int64_t first, std::int64_t count) {
  std::vector<float> values;
  for (std::int64_t i = first; i < first + count; ++i)
    values.push_back(std::sin(static_cast<float>(i)));
  return values;
}

/// The product of some columns of W, from `first` on, with their part of x, on their device.
std::vector<float> multiply(const tenon::Tensor& columns, std::int64_t first) {
  const std::int64_t count = columns.size(1);
  const tenon::Tensor x = tenon::from_values(wave(first, count), {count}, columns.device());
  return tenon::linear(x, columns).to_vector<float>();
}

/// The ranks on one machine take its devices of that backend in turn.
tenon::Device own_device(const std::string& backend) {
  MPI_Comm machine{};
  int local_rank = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  MPI_Comm_rank(machine, &local_rank);
  MPI_Comm_free(&machine);

  const int count = std::max(tenon::device_count(backend), 1);
  return tenon::device(backend + ":" + std::to_string(local_rank % count));
}

bool agrees_with_one_process(const std::vector<float>& y, const tenon::Tensor& weight) {
  const std::vector<float> expected = multiply(weight, 0);
  float largest = 0;
  for (const float value : expected) largest = std::max(largest, std::abs(value));
  // The sums were taken in another order.
  return std::ranges::equal(y, expected,
                            [&](float a, float b) { return std::abs(a - b) <= 1e-4F * largest; });
}

int run(const std::filesystem::path& path, const std::string& name, const std::string& backend) {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (rank == 0 && !std::filesystem::exists(path)) {
    tenon::save(path, {{name, tenon::from_values(wave(0, 64 * 101), {64, 101})}});
  }
  MPI_Barrier(MPI_COMM_WORLD);

  const tenon::Checkpoint checkpoint(path);  // Reads only the header.
  const tenon::TensorEntry* const entry = checkpoint.find(name);
  if (entry == nullptr || entry->shape.size() != 2) {
    throw std::runtime_error("there is no matrix named " + tenon::quote(name));
  }
  const std::int64_t first = entry->shape[1] * rank / ranks;
  const std::int64_t end = entry->shape[1] * (rank + 1) / ranks;
  const tenon::Tensor columns =
      checkpoint.read_slice(name, {{.axis = 1, .start = first, .stop = end}},
                            {.device = own_device(backend), .dtype = tenon::DType::f32});
  std::cout << "rank " + std::to_string(rank) + " holds " + to_string(columns.shape()) + " on " +
                   columns.device().name() + "\n"
            << std::flush;

  std::vector<float> y = multiply(columns, first);
  MPI_Allreduce(MPI_IN_PLACE, y.data(), static_cast<int>(y.size()), MPI_FLOAT, MPI_SUM,
                MPI_COMM_WORLD);
  if (rank != 0) return 0;

  // Only this check reads the whole layer.
  const bool agrees =
      agrees_with_one_process(y, checkpoint.read(name, {.dtype = tenon::DType::f32}));
  std::cout << "the all-reduce " << (agrees ? "matches" : "differs from") << " one process\n";
  return agrees ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3 || argc > 4) {
    std::cerr << "usage: mpirun -n 2 mpi_layer CHECKPOINT TENSOR [BACKEND]\n";
    return 2;
  }
  // Tenon has threads of its own, which never call MPI.
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  int status = 1;
  try {
    status = run(argv[1], argv[2], argc > 3 ? argv[3] : "cpu");
  } catch (const std::exception& error) {
    std::cerr << "mpi_layer: " << error.what() << "\n";
    MPI_Abort(MPI_COMM_WORLD, 1);  // The other ranks may be waiting for this one.
  }
  MPI_Finalize();
  return status;
}
