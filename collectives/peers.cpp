#include "peers.hpp"

namespace tenon::detail {
namespace {

bool is_mpi_running() {
  int initialized = 0;
  int finalized = 0;
  MPI_Initialized(&initialized);
  MPI_Finalized(&finalized);
  return initialized != 0 && finalized == 0;
}

}  // namespace

void check_mpi(int code, const char* function) {
  if (code == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING] = {};
  int length = 0;
  MPI_Error_string(code, text, &length);
  refuse<std::runtime_error>("{} failed: {}", function, std::string_view(text, length));
}

Peers::Peers(MPI_Comm ranks) {
  if (!is_mpi_running()) {
    refuse<std::runtime_error>("Communicator: make it between MPI_Init and MPI_Finalize");
  }
  if (ranks == MPI_COMM_NULL) refuse("Communicator: the MPI communicator is null");
  int joins_two_groups = 0;
  TENON_MPI(MPI_Comm_test_inter, ranks, &joins_two_groups);
  if (joins_two_groups != 0) refuse("Communicator: an intercommunicator is not one group");
  TENON_MPI(MPI_Comm_rank, ranks, &rank);
  TENON_MPI(MPI_Comm_size, ranks, &size);
  TENON_MPI(MPI_Comm_dup, ranks, &handle);
  MPI_Comm_set_errhandler(handle, MPI_ERRORS_RETURN);
}

Peers::~Peers() {
  if (is_mpi_running()) MPI_Comm_free(&handle);
}

}  // namespace tenon::detail
