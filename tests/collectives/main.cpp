#include <cstdlib>
#include <sstream>

#include "collectives/world.hpp"

tenon::Communicator tenon::test::make_world(CommunicatorOptions options) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const char* const names = std::getenv("DEVICES");
  std::istringstream list(names != nullptr ? names : "");
  std::string name = "cpu";
  for (int i = 0; i <= rank; ++i) std::getline(list, name, ',');
  return {MPI_COMM_WORLD, device(name), options};
}

int main(int argc, char** argv) {
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
  const int status = tenon::test::run_catch(argc, argv);
  if (status != 0) MPI_Abort(MPI_COMM_WORLD, 1);
  MPI_Finalize();
}
