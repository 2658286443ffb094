// A double of NCCL, on the double of CUDA's driver. It is built against NVIDIA's own header, so it
// checks Tenon's declarations. A call is queued on its stream, and moves its data by MPI when it
// runs.
#include <mpi.h>
#include <nccl.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <future>
#include <vector>

#include "cuda/double/model.hpp"
#include "tenon/small_float.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): what an ncclComm_t points to.
struct ncclComm {
  MPI_Comm ranks;
  int rank;
  int size;
  CUcontext context;
  std::shared_ptr<int> queued_calls = std::make_shared<int>();  ///< Each holds a reference.
  std::atomic<ncclResult_t> state{ncclSuccess};
  std::promise<void> abort{};
  std::atomic<int> polls_left{0};  ///< Until the last call is no longer in progress.
};

namespace {

using cuda_double::Needs;
using cuda_double::require;
using Bytes = std::vector<char>;

constexpr char only_id[] = "the one that rank 0 made";

/// Whether the variable `name` has this process's rank.
bool is_chosen(const char* name) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const char* const value = std::getenv(name);
  return value != nullptr && value == std::to_string(rank);
}

/// What a call returns that has succeeded or, without blocking, will.
ncclResult_t started(ncclComm& comm) {
  if (std::getenv("NCCL_COMM_BLOCKING") == nullptr) return ncclSuccess;
  comm.polls_left = 3;
  return ncclInProgress;
}

/// Calls `visit` with a value of the type.
auto with_type(ncclDataType_t type, auto visit) {
  // NOLINTBEGIN(bugprone-branch-clone): the types differ.
  switch (type) {
    case ncclUint8: return visit(std::uint8_t());
    case ncclInt32: return visit(std::int32_t());
    case ncclUint32: return visit(std::uint32_t());
    case ncclInt64: return visit(std::int64_t());
    case ncclUint64: return visit(std::uint64_t());
    case ncclFloat16: return visit(tenon::Float16());
    case ncclBfloat16: return visit(tenon::BFloat16());
    case ncclFloat32: return visit(float());
    case ncclFloat64: return visit(double());
    default: cuda_double::misuse("the double of NCCL lacks this type");
  }
  // NOLINTEND(bugprone-branch-clone)
}

std::size_t bytes_of(std::size_t count, ncclDataType_t type) {
  return count * with_type(type, [](auto value) { return sizeof value; });
}

Bytes gathered(const ncclComm& comm, const void* own, std::size_t bytes) {
  Bytes all(bytes * comm.size);
  const int count = static_cast<int>(bytes);
  MPI_Allgather(own, count, MPI_BYTE, all.data(), count, MPI_BYTE, comm.ranks);
  return all;
}

/// As NCCL's, its least and greatest drop a NaN, and each step rounds to the type.
Bytes reduced(const ncclComm& comm, const void* own, std::size_t count, ncclDataType_t type,
              ncclRedOp_t op) {
  require(op == ncclSum || op == ncclMin || op == ncclMax, "the double of NCCL lacks this op");
  Bytes all = gathered(comm, own, bytes_of(count, type));
  with_type(type, [&]<class T>(T /*value*/) {
    using Wide = std::conditional_t<std::is_arithmetic_v<T>, T, float>;
    auto* const values = reinterpret_cast<T*>(all.data());
    for (std::size_t i = count; i < count * comm.size; ++i) {
      const auto a = static_cast<Wide>(values[i % count]);
      const auto b = static_cast<Wide>(values[i]);
      const bool takes_b = a != a || (op == ncclMin ? b < a : b > a);
      values[i % count] = static_cast<T>(op == ncclSum ? a + b : takes_b ? b : a);
    }
  });
  return all;
}

/// As a kernel whose network has failed, it ends only when the communicator is aborted. Other
/// threads may call the driver meanwhile.
void hang(ncclComm& comm) {
  if (comm.state != ncclSuccess) return;
  const std::future<void> aborted = comm.abort.get_future();
  comm.state = ncclRemoteError;
  cuda_double::model().mutex.unlock();
  aborted.wait();
  cuda_double::model().mutex.lock();
}

/// Queues `move(input, output)`, which gets addresses on the host. A null buffer stays null.
ncclResult_t enqueue(ncclComm_t comm, cudaStream_t stream, const void* input,
                     std::size_t input_bytes, void* output, std::size_t output_bytes, auto move) {
  const CUresult code = cuda_double::call("nccl", Needs::context, [&] {
    require(cuda_double::current_context() == comm->context, "NCCL is called in another context");
    const auto on_device = [&](const void* data, std::size_t bytes) {
      if (data == nullptr) return cuda_double::Reference{};
      auto found = cuda_double::resolve(reinterpret_cast<CUdeviceptr>(data), bytes, comm->context);
      require(found.allocation != nullptr, "NCCL is given pageable memory");
      return found;
    };
    require(comm->state == ncclSuccess, "a call after a failure");
    require(comm->polls_left <= 0, "a call while another is in progress");
    if (std::getenv("NCCL_DOUBLE_HANGS") != nullptr)
      return cuda_double::queue_of(stream)->add([comm] { hang(*comm); });
    cuda_double::queue_of(stream)->add(
        [move, from = on_device(input, input_bytes), to = on_device(output, output_bytes),
         held = comm->queued_calls] { move(from.on_host, to.on_host); });
  });
  return code == CUDA_SUCCESS ? started(*comm) : ncclUnhandledCudaError;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
ncclResult_t ncclGetVersion(int* version) {
  *version = NCCL_VERSION_CODE + (is_chosen("NCCL_DOUBLE_NEWER_ON") ? 1 : 0);
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t /*result*/) { return "an error of the double"; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  std::memcpy(id->internal + sizeof *id - sizeof only_id, only_id, sizeof only_id);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int size, ncclUniqueId id, int rank) {
  require(std::strcmp(id.internal + sizeof id - sizeof only_id, only_id) == 0, "a wrong NCCL id");
  MPI_Comm ranks = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 0, rank, &ranks);
  if (is_chosen("NCCL_DOUBLE_FAILS_ON")) return ncclSystemError;
  *comm = new ncclComm{ranks, rank, size, cuda_double::current_context()};
  return started(**comm);
}

// All ranks of a machine must call it.
ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  require(comm->queued_calls.use_count() == 1, "a communicator is destroyed with work queued");
  require(comm->state == ncclSuccess, "a failed communicator is destroyed");
  MPI_Barrier(comm->ranks);
  delete comm;
  return ncclSuccess;
}

// It would drop what this rank has sent and the network has not yet taken.
ncclResult_t ncclCommAbort(ncclComm_t comm) {
  if (comm->state != ncclSuccess) return comm->abort.set_value(), ncclSuccess;
  require(std::getenv("NCCL_DOUBLE_FAILS_ON") != nullptr, "a working communicator is aborted");
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  *state = comm->polls_left-- > 0 ? ncclInProgress : comm->state.load();
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* input, void* output, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  const std::size_t bytes = bytes_of(count, type);
  return enqueue(comm, stream, input, bytes, output, bytes, [=](const void* from, void* to) {
    std::memcpy(to, reduced(*comm, from, count, type, op).data(), bytes);
  });
}

ncclResult_t ncclAllGather(const void* input, void* output, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  const std::size_t bytes = bytes_of(count, type);
  return enqueue(comm, stream, input, bytes, output, bytes * comm->size,
                 [=](const void* from, void* to) {
                   std::memcpy(to, gathered(*comm, from, bytes).data(), bytes * comm->size);
                 });
}

ncclResult_t ncclReduceScatter(const void* input, void* output, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  const std::size_t bytes = bytes_of(count, type);
  return enqueue(comm, stream, input, bytes * comm->size, output, bytes,
                 [=](const void* from, void* to) {
                   const Bytes all = reduced(*comm, from, count * comm->size, type, op);
                   std::memcpy(to, all.data() + bytes * comm->rank, bytes);
                 });
}

ncclResult_t ncclBroadcast(const void* input, void* output, size_t count, ncclDataType_t type,
                           int root, ncclComm_t comm, cudaStream_t stream) {
  require(input == output, "the double of NCCL broadcasts only in place");
  const std::size_t bytes = bytes_of(count, type);
  return enqueue(comm, stream, nullptr, 0, output, bytes, [=](const void* /*from*/, void* to) {
    MPI_Bcast(to, static_cast<int>(bytes), MPI_BYTE, root, comm->ranks);
  });
}

ncclResult_t ncclSend(const void* input, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  const std::size_t bytes = bytes_of(count, type);
  return enqueue(comm, stream, input, bytes, nullptr, 0, [=](const void* from, void* /*to*/) {
    MPI_Ssend(from, static_cast<int>(bytes), MPI_BYTE, peer, 0, comm->ranks);
  });
}

ncclResult_t ncclRecv(void* output, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  const std::size_t bytes = bytes_of(count, type);
  return enqueue(comm, stream, nullptr, 0, output, bytes, [=](const void* /*from*/, void* to) {
    MPI_Recv(to, static_cast<int>(bytes), MPI_BYTE, peer, 0, comm->ranks, MPI_STATUS_IGNORE);
  });
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
