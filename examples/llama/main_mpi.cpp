// The same, tensor-parallel: each rank holds a share of every matrix, and rank 0 prints.
//
//   mpirun -n 2 llama_mpi SmolLM2-135M-Instruct --chat --prompt "What is a mortise?"

#include <algorithm>
#include <array>
#include <iostream>
#include <sstream>
#include <tenon/collectives.hpp>

#include "run.hpp"

namespace {

/// The ranks of one machine take a backend's devices in turn, unless `name` has an index.
tenon::Device own_device(const std::string& name) {
  MPI_Comm machine = MPI_COMM_NULL;
  int place = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  MPI_Comm_rank(machine, &place);
  // Only one rank looks for `auto`'s backend, since that takes memory on its first GPU.
  const bool is_auto = name == "auto";
  std::array<char, 256> found{};
  if (is_auto && place == 0) tenon::device(name).backend().copy(found.data(), found.size() - 1);
  MPI_Bcast(found.data(), found.size(), MPI_CHAR, 0, machine);
  MPI_Comm_free(&machine);
  const std::string backend = is_auto ? found.data() : name;
  const int count = tenon::device_count(backend);
  const tenon::Device own =
      tenon::device(count > 1 ? backend + ":" + std::to_string(place % count) : backend);
  // vulkan and opencl list processors too, which `auto` never means.
  return is_auto && own.properties().kind == tenon::DeviceKind::cpu ? tenon::device(name) : own;
}

int run_rank(int argc, char** argv) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  std::ostringstream unheard;
  std::ostream& out = rank == 0 ? std::cout : unheard;
  llama::Options options;
  if (const auto status = parse_options(argc, argv, options, out, rank == 0 ? std::cerr : out)) {
    return *status;
  }
  // With the same logits and the same seed, every rank draws the same token.
  MPI_Bcast(&options.sampling.seed, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);

  const tenon::Communicator world(MPI_COMM_WORLD, own_device(options.device));
  const auto all_gather = [world](const tenon::Tensor& own) { return world.all_gather(own); };
  run(options, world.device(), {world.rank(), world.size(), all_gather}, out);
  return 0;
}

}  // namespace

int main(int argc, char** argv) try {
  int threading = 0;  // Tenon's workers call no MPI function.
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  const int status = run_rank(argc, argv);
  MPI_Finalize();
  return status;
} catch (const std::exception& error) {
  std::cerr << "llama_mpi: " << error.what() << '\n';
  MPI_Abort(MPI_COMM_WORLD, 1);  // The others may be waiting for this rank.
  return 1;
}
