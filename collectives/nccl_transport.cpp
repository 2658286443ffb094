#include <algorithm>
#include <exception>
#include <optional>
#include <tuple>

#include "nccl_api.hpp"
#include "tenon/create.hpp"
#include "tenon/plugin/identity.hpp"
#include "transport.hpp"
#include "watchdog.hpp"

namespace tenon::detail {
namespace {

constexpr int first_nccl_with_bf16 = 21000;

nccl::Type nccl_type_of(const Tensor& tensor) {
  switch (tensor.dtype()) {
    case DType::i32: return nccl::Type::i32;
    case DType::u32: return nccl::Type::u32;
    case DType::i64: return nccl::Type::i64;
    case DType::u64: return nccl::Type::u64;
    case DType::f16: return nccl::Type::f16;
    case DType::bf16: return nccl::Type::bf16;
    case DType::f32: return nccl::Type::f32;
    case DType::f64: return nccl::Type::f64;
    default: refuse<std::logic_error>("NCCL cannot reduce {}", name_of(tensor.dtype()));
  }
}

nccl::Op nccl_op_of(ReduceOp op) {
  return op == ReduceOp::sum ? nccl::Op::sum : op == ReduceOp::min ? nccl::Op::min : nccl::Op::max;
}

std::string failure_text(const nccl::Api& api, const char* call, Device device,
                         nccl::Result result) {
  return fmt::format("{} failed on {}: {}; NCCL_DEBUG=WARN says more", call, device.name(),
                     api.ncclGetErrorString(result));
}

class NcclTransport final : public Transport {
 public:
  /// Needs no other rank.
  explicit NcclTransport(Device device) : device_(device) {
    if (api_.cuStreamGetCtx(Stream::default_of(device).native_handle(), &api_.context) != 0) {
      refuse<std::runtime_error>("{} has no CUDA context", device.name());
    }
    call("ncclGetVersion", api_.ncclGetVersion, &version_);
  }
  NcclTransport(const NcclTransport&) = delete;
  NcclTransport& operator=(const NcclTransport&) = delete;

  /// Destroying a communicator waits for the other ranks, and so may aborting it. A rank that an
  /// exception takes towards `MPI_Abort` must not wait, so it leaks the communicator, still
  /// watched.
  ~NcclTransport() override {
    if (std::uncaught_exceptions() != 0) std::ignore = watchdog_.release();
    if (watchdog_ && watchdog_->finish()) api_.in_context(api_.ncclCommDestroy, comm_);
  }

  int version() const { return version_; }

  /// Every rank calls this, and all get the same answer.
  bool try_join(const Peers& peers) {
    rank_ = peers.rank;
    const std::optional<nccl::UniqueId> id = peers.gather(rank_ == 0 ? make_id() : std::nullopt)[0];
    if (!id) return false;
    nccl::Comm joined = nullptr;
    nccl::Result result = api_.in_context(api_.ncclCommInitRank, &joined, peers.size, *id, rank_);
    const bool exists = result == 0 || result == nccl::in_progress;
    if (exists) result = api_.wait_for_call(joined);
    if (std::ranges::count(peers.gather(result), 0) == peers.size) {
      comm_ = joined;
      start_watchdog();
    } else if (exists) {
      api_.in_context(api_.ncclCommAbort, joined);
    }
    return comm_ != nullptr;
  }

  std::string_view name() const override { return "nccl"; }
  bool sums_natively(DType dtype) const override {
    return dtype == DType::f16 || dtype == DType::bf16;
  }
  bool can_reach(const Tensor& /*tensor*/) const override { return true; }
  Tensor make_buffer(const Shape& shape, DType dtype) const override {
    return empty(shape, dtype, device_);
  }

  void all_reduce(const Tensor& tensor, ReduceOp op) override {
    void* const data = address(tensor, Access::write);
    queue("ncclAllReduce", api_.ncclAllReduce, data, data, tensor.numel(), nccl_type_of(tensor),
          nccl_op_of(op));
  }

  void all_gather(const Tensor& input, const Tensor& output) override {
    queue("ncclAllGather", api_.ncclAllGather, address(input, Access::read),
          address(output, Access::write), input.storage_bytes(), nccl::Type::u8);
  }

  void reduce_scatter(const Tensor& input, const Tensor& output, ReduceOp op) override {
    queue("ncclReduceScatter", api_.ncclReduceScatter, address(input, Access::read),
          address(output, Access::write), output.numel(), nccl_type_of(output), nccl_op_of(op));
  }

  void broadcast(const Tensor& tensor, int root) override {
    void* const data = address(tensor, root == rank_ ? Access::read : Access::write);
    queue("ncclBroadcast", api_.ncclBroadcast, data, data, tensor.storage_bytes(), nccl::Type::u8,
          root);
  }

  void send(const Tensor& tensor, int destination) override {
    queue("ncclSend", api_.ncclSend, address(tensor, Access::read), tensor.storage_bytes(),
          nccl::Type::u8, destination);
  }

  void receive(const Tensor& tensor, int source) override {
    queue("ncclRecv", api_.ncclRecv, address(tensor, Access::write), tensor.storage_bytes(),
          nccl::Type::u8, source);
  }

 private:
  /// It starts a thread that listens until every rank has joined.
  std::optional<nccl::UniqueId> make_id() const {
    nccl::UniqueId id{};
    return api_.in_context(api_.ncclGetUniqueId, &id) == 0 ? std::optional(id) : std::nullopt;
  }

  /// Its functions own what they use, since it may be leaked.
  void start_watchdog() {
    const auto poll = [api = api_, comm = comm_, device = device_] {
      const nccl::Result state = api.state_of(comm);
      const bool has_failed = state != 0 && state != nccl::in_progress;
      return has_failed ? failure_text(api, "a queued call of NCCL", device, state) : "";
    };
    watchdog_ = std::make_unique<Watchdog>(
        poll, [api = api_, comm = comm_] { api.in_context(api.ncclCommAbort, comm); });
  }

  void* address(const Tensor& tensor, Access access) const {
    const Elements elements = tensor.native(Stream::current(device_), access);
    return static_cast<std::byte*>(elements.memory) + elements.offset * bits_of(elements.dtype) / 8;
  }

  void call(const char* function_name, auto function, auto... arguments) const {
    nccl::Result result = api_.in_context(function, arguments...);
    if (result == nccl::in_progress) result = api_.wait_for_call(comm_);
    if (result != 0) throw std::runtime_error(failure_text(api_, function_name, device_, result));
  }

  void queue(const char* function_name, auto function, auto... arguments) {
    const Stream stream = Stream::current(device_);
    const auto enqueue = [&] {
      call(function_name, function, arguments..., comm_, stream.native_handle());
    };
    watchdog_->queue(stream, std::cref(enqueue));
  }

  nccl::Api api_;
  Device device_;
  int version_ = 0;
  int rank_ = 0;
  nccl::Comm comm_ = nullptr;
  std::unique_ptr<Watchdog> watchdog_;
};

struct NcclOffer {
  int version = 0;  ///< 0 if this rank has no NCCL.
  CardId card;
};

/// NCCL needs one version everywhere, and a GPU of its own for each rank.
bool can_use_nccl(std::vector<NcclOffer> offers) {
  const int version = offers[0].version;
  if (version < first_nccl_with_bf16) return false;
  if (std::ranges::count(offers, version, &NcclOffer::version) != std::ssize(offers)) return false;
  const auto uuid = [](const NcclOffer& offer) { return std::to_array(offer.card.uuid); };
  std::ranges::sort(offers, {}, uuid);
  return std::ranges::adjacent_find(offers, {}, uuid) == offers.end();
}

}  // namespace

std::unique_ptr<Transport> try_nccl_transport(const Peers& peers, Device device) {
  std::unique_ptr<NcclTransport> transport;
  NcclOffer offer;
  const auto* const identity = device.extension<IIdentity>();
  if (device.backend() == "cuda" && identity != nullptr) {
    try {
      transport = std::make_unique<NcclTransport>(device);
      offer = {transport->version(), *identity->card_id()};
    } catch (const std::runtime_error&) {
      // The empty offer puts every rank on MPI.
    }
  }
  const bool is_possible = can_use_nccl(peers.gather(offer));
  if (!is_possible || !transport || !transport->try_join(peers)) return nullptr;
  return transport;
}

}  // namespace tenon::detail
