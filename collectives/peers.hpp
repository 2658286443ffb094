// The MPI communicator that Tenon's messages use.
#pragma once

#include <fmt/format.h>
#include <mpi.h>

#include <stdexcept>
#include <type_traits>
#include <vector>

namespace tenon::detail {

template <class Error = std::invalid_argument, class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// Throws unless `code` is `MPI_SUCCESS`.
void check_mpi(int code, const char* function);
#define TENON_MPI(function, ...) ::tenon::detail::check_mpi(function(__VA_ARGS__), #function)

/// A duplicate of the program's communicator, whose errors are exceptions.
class Peers {
 public:
  explicit Peers(MPI_Comm ranks);
  Peers(const Peers&) = delete;
  Peers& operator=(const Peers&) = delete;
  ~Peers();

  /// The `value` of each rank.
  template <class T>
  requires std::is_trivially_copyable_v<T> std::vector<T> gather(const T& value)
  const {
    std::vector<T> all(size);
    TENON_MPI(MPI_Allgather, &value, sizeof(T), MPI_BYTE, all.data(), sizeof(T), MPI_BYTE, handle);
    return all;
  }

  MPI_Comm handle = MPI_COMM_NULL;
  int rank = 0;
  int size = 0;
};

}  // namespace tenon::detail
