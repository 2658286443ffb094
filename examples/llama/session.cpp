#include "session.hpp"

#include <algorithm>
#include <tenon/ops.hpp>

namespace llama {

Session::Session(const Model& model, std::int64_t capacity, std::int64_t chunk)
    : model_(model), chunk_(chunk) {
  if (capacity > model.config().max_positions) {
    fail("{} tokens are too many for the model's {} positions", capacity,
         model.config().max_positions);
  }
  cache_ = model.make_cache(capacity);
  step_input_ = tenon::empty({2}, tenon::DType::i64, model.device());
}

tenon::Tensor Session::read(std::span<const Token> ids, std::int64_t outputs) {
  check(ids);
  if (ids.empty()) fail("the prompt has no tokens");
  const tenon::Device device = model_.device();
  const std::int64_t count = std::ssize(ids);
  const tenon::Tensor all_ids = tenon::from_values(ids, {count}, device);
  const tenon::Tensor positions = tenon::arange(length_, length_ + count, 1, {}, device);
  std::vector<tenon::Tensor> logits;
  for (std::int64_t begin = 0; begin < count; begin += chunk_) {
    const std::int64_t end = std::min(begin + chunk_, count);
    const auto wanted = std::clamp<std::int64_t>(end - (count - outputs), 0, end - begin);
    logits.push_back(model_.forward(all_ids.slice(0, begin, end), positions.slice(0, begin, end),
                                    cache_, wanted));
  }
  length_ += count;
  return cat(logits);
}

const tenon::Tensor& Session::step(Token id) {
  check({&id, 1});
  if (!step_.defined()) {
    step_ = tenon::record(model_.device(), [&] {
      step_logits_ =
          model_.forward(step_input_.slice(0, 0, 1), step_input_.slice(0, 1, 2), cache_, 1);
    });
  }
  copy(tenon::from_values<std::int64_t>({id, length_++}), step_input_);
  step_.replay();
  return step_logits_;
}

void Session::check(std::span<const Token> ids) const {
  if (length_ + std::ssize(ids) > cache_.size(-2)) {
    fail("the cache is full at {} tokens", cache_.size(-2));
  }
  const std::int64_t size = model_.config().vocabulary_size;
  for (const Token id : ids) {
    if (id < 0 || id >= size) fail("token {} is not among the model's {}", id, size);
  }
}

}  // namespace llama
