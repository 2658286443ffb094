#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "common.hpp"
#include "model.hpp"

namespace llama {

/// One sequence of tokens, with its cache. The model must outlive it.
class Session {
 public:
  static constexpr std::int64_t default_chunk = 512;

  /// `read` takes `chunk` tokens at a time, which bounds the memory of the activations.
  Session(const Model& model, std::int64_t capacity, std::int64_t chunk = default_chunk);

  /// Appends `ids`. Gives the logits that follow each of the last `outputs` of them.
  tenon::Tensor read(std::span<const Token> ids, std::int64_t outputs = 1);

  /// As `read` of one token, but by replaying a recording. The next step overwrites the result.
  const tenon::Tensor& step(Token id);

  /// Forgets all but the first `length` tokens.
  void rewind(std::int64_t length) { length_ = std::min(length, length_); }

 private:
  void check(std::span<const Token> ids) const;

  const Model& model_;
  std::int64_t chunk_;
  tenon::Tensor cache_;
  std::int64_t length_ = 0;

  tenon::Recording step_;
  tenon::Tensor step_input_;  ///< The id and its position.
  tenon::Tensor step_logits_;
};

}  // namespace llama
