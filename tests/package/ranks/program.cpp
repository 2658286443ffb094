// Sums a number of each rank, with a communicator that outlives MPI.
#include <iostream>
#include <tenon/collectives.hpp>
#include <tenon/tenon.hpp>

int main(int argc, char** argv) {
  int threading = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  const tenon::Communicator world(MPI_COMM_WORLD, tenon::device("cpu"));
  const tenon::Tensor number = tenon::full({1}, world.rank() + 20);
  world.all_reduce(number);
  if (world.rank() == 0) std::cout << "the sum is " << number.item<int>() << '\n';
  MPI_Finalize();
}
