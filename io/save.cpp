#include "tenon/io/save.hpp"

#include <algorithm>

#include "errors.hpp"
#include "transfer/parts.hpp"
#include "write/output.hpp"

namespace tenon {
namespace io {
namespace {

class SavedWeights final : public IContents {
 public:
  SavedWeights(const std::string& label, const Weights& weights) : weights_(weights) {
    tensors_.reserve(weights.size() + weights.quantized().size() + weights.opaque().size());
    for (const auto& [name, tensor] : weights) add(label, {name, tensor});
    for (const auto& [name, each] : weights.quantized())
      add(label, {name, each.bytes(), nullptr, &each});
    for (const auto& [name, each] : weights.opaque()) add(label, {name, each.bytes, &each});
  }

  std::size_t size() const override { return tensors_.size(); }
  const Metadata& metadata() const override { return weights_.metadata(); }
  const TypedMetadata& typed_metadata() const override { return weights_.typed_metadata(); }
  ChunkPolicy chunk_policy() const override { return {large_chunk_bytes}; }
  std::unique_ptr<Producer> producer() const override { return std::make_unique<Packer>(*this); }

  Item item(std::size_t index) const override {
    const auto& [name, tensor, opaque, quantized] = tensors_[index];
    const Transfer transfer{index, tensor.numel(), tensor.dtype(), tensor.dtype()};
    if (quantized != nullptr) {
      return {name, quantized_shapes_.at(quantized), transfer, std::nullopt, quantized->format()};
    }
    if (opaque == nullptr) return {name, tensor.shape(), transfer};
    return {name, opaque->shape, transfer,
            Item::Opaque{opaque->format, opaque->stored_dtype, opaque->column_major}};
  }

 private:
  struct Named {
    const std::string& name;
    const Tensor& tensor;
    const OpaqueTensor* opaque = nullptr;
    const QuantizedTensor* quantized = nullptr;
  };

  struct Packer final : Producer {
    explicit Packer(const SavedWeights& weights) : saved(weights) {}

    std::span<const std::byte> produce(const Chunk& chunk, std::span<std::byte> buffer) override {
      const Tensor& tensor = saved.tensors_[chunk.index].tensor;
      if (is_plain_memory(tensor)) {
        return tensor.bytes().subspan(chunk.start_byte(tensor.dtype()), buffer.size());
      }
      const StreamScope scope(*saved.stream_of(tensor));
      copy_from_chunk(tensor, chunk, buffer);
      return buffer;
    }

    const SavedWeights& saved;
  };

  std::vector<Stream>::const_iterator stream_of(const Tensor& tensor) const {
    return std::ranges::find(streams_, tensor.device(), &Stream::device);
  }

  void add(const std::string& label, const Named& named) {
    if (!named.tensor.defined()) {
      fail<std::invalid_argument>(label, "tensor {} is undefined", quote(named.name));
    }
    if (named.quantized != nullptr) quantized_shapes_[named.quantized] = named.quantized->shape();
    tensors_.push_back(named);
    if (!is_plain_memory(named.tensor) && stream_of(named.tensor) == streams_.end()) {
      streams_.push_back(Stream::current(named.tensor.device()));
    }
  }

  const Weights& weights_;
  std::vector<Named> tensors_;
  std::map<const QuantizedTensor*, Shape> quantized_shapes_;
  std::vector<Stream> streams_;  // The caller's, for the pool's threads to copy on.
};

}  // namespace
}  // namespace io

void save(const std::filesystem::path& path, const Weights& weights, const SaveOptions& options) {
  const io::SavedWeights contents(io::label_of(path), weights);
  io::Output(path).write(contents, {options.max_shard_bytes, options.force, options.progress});
}

}  // namespace tenon
