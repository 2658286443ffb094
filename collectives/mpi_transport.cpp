#include "tenon/create.hpp"
#include "transport.hpp"

namespace tenon::detail {
namespace {

MPI_Datatype mpi_type_of(const Tensor& tensor) {
  switch (tensor.dtype()) {
    case DType::i32: return MPI_INT32_T;
    case DType::u32: return MPI_UINT32_T;
    case DType::i64: return MPI_INT64_T;
    case DType::u64: return MPI_UINT64_T;
    case DType::f32: return MPI_FLOAT;
    case DType::f64: return MPI_DOUBLE;
    default: refuse<std::logic_error>("MPI cannot reduce {}", name_of(tensor.dtype()));
  }
}

MPI_Op mpi_op_of(ReduceOp op) {
  return op == ReduceOp::sum ? MPI_SUM : op == ReduceOp::min ? MPI_MIN : MPI_MAX;
}

int mpi_count_of(const Tensor& tensor) { return static_cast<int>(tensor.numel()); }
int mpi_bytes_of(const Tensor& tensor) { return static_cast<int>(tensor.storage_bytes()); }

/// Getting at a tensor's bytes waits for the work that is queued on them.
class MpiTransport final : public Transport {
 public:
  MpiTransport(const Peers& peers, Device device)
      : peers_(peers),
        pinned_(device == Device() ? nullptr : device.memory_resource(MemoryKind::pinned)) {}

  std::string_view name() const override { return "mpi"; }
  bool sums_natively(DType /*narrow_float*/) const override { return false; }
  bool can_reach(const Tensor& tensor) const override {
    return tensor.memory_traits().host_accessible;
  }
  Tensor make_buffer(const Shape& shape, DType dtype) const override {
    return empty(shape, dtype, Device(), pinned_);
  }

  void all_reduce(const Tensor& tensor, ReduceOp op) override {
    TENON_MPI(MPI_Allreduce, MPI_IN_PLACE, tensor.mutable_bytes().data(), mpi_count_of(tensor),
              mpi_type_of(tensor), mpi_op_of(op), peers_.handle);
  }

  void all_gather(const Tensor& input, const Tensor& output) override {
    TENON_MPI(MPI_Allgather, input.bytes().data(), mpi_bytes_of(input), MPI_BYTE,
              output.mutable_bytes().data(), mpi_bytes_of(input), MPI_BYTE, peers_.handle);
  }

  void reduce_scatter(const Tensor& input, const Tensor& output, ReduceOp op) override {
    TENON_MPI(MPI_Reduce_scatter_block, input.bytes().data(), output.mutable_bytes().data(),
              mpi_count_of(output), mpi_type_of(output), mpi_op_of(op), peers_.handle);
  }

  void broadcast(const Tensor& tensor, int root) override {
    // The root only reads its buffer.
    void* const data = root == peers_.rank ? const_cast<std::byte*>(tensor.bytes().data())
                                           : tensor.mutable_bytes().data();
    TENON_MPI(MPI_Bcast, data, mpi_bytes_of(tensor), MPI_BYTE, root, peers_.handle);
  }

  void send(const Tensor& tensor, int destination) override {
    TENON_MPI(MPI_Send, tensor.bytes().data(), mpi_bytes_of(tensor), MPI_BYTE, destination, 0,
              peers_.handle);
  }

  void receive(const Tensor& tensor, int source) override {
    TENON_MPI(MPI_Recv, tensor.mutable_bytes().data(), mpi_bytes_of(tensor), MPI_BYTE, source, 0,
              peers_.handle, MPI_STATUS_IGNORE);
  }

 private:
  const Peers& peers_;
  ResourcePtr pinned_;
};

}  // namespace

std::unique_ptr<Transport> make_mpi_transport(const Peers& peers, Device device) {
  return std::make_unique<MpiTransport>(peers, device);
}

}  // namespace tenon::detail
