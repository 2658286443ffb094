#include "attention.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "gpu/recycled_scratch.hpp"
#include "split_product.hpp"

namespace tenon::cuda {
namespace {

constexpr std::int64_t min_queries = 32;
constexpr std::int64_t min_keys = 32;

/// Of one block. With the weights, they take up to 96 MiB, and much of that stays in the L2 cache.
constexpr std::int64_t max_scores = 1 << 23;

/// Under the causal rule, half of a square of this side is computed in vain.
constexpr std::int64_t max_causal_queries = 512;

constexpr float infinity = std::numeric_limits<float>::infinity();

/// The most keys that a block of queries sees between them.
std::int64_t widest_block(const AttentionJob& job) {
  if (job.window == 0) return job.keys;
  return std::min({job.keys, job.past + job.queries, job.window + max_causal_queries});
}

class UnfusedAttention {
 public:
  UnfusedAttention(const Steps& steps, const Blas& blas, const AttentionJob& job)
      : steps_(steps),
        blas_(blas),
        job_(job),
        launcher_(steps.kernels, job.context),
        scratch_(*job.context.scratch),
        context_{job.context.stream, &scratch_},
        step_(std::min({job.queries, max_scores / padded(widest_block(job)),
                        job.window != 0 ? max_causal_queries : job.queries})) {}

  bool run() {
    gpu::IterationSpace batch(job_.batch,
                              {job_.query.elements, job_.key.elements, job_.value.elements,
                               job_.mask.elements, job_.output.elements});
    // A product takes the last axis, so that should be the longest.
    const auto longest = std::max_element(batch.extents.data(), batch.extents.data() + batch.rank) -
                         batch.extents.data();
    std::swap(batch.extents[longest], batch.extents[batch.row_axis()]);
    for (auto& each : batch.operands)
      std::swap(each.strides[longest], each.strides[batch.row_axis()]);

    if (job_.window != 0) make_ramp();
    const std::int64_t fitting = max_scores / (step_ * padded(widest_block(job_)));
    bool is_accepted = true;
    const auto run_items = [&](const gpu::IterationSpace& items) {
      // The last queries see the most keys, so their scratch memory serves the rest.
      for (std::int64_t end = job_.queries; end > 0 && is_accepted; end -= step_) {
        scratch_.recycle();
        is_accepted = run_block(block_of(items, std::max<std::int64_t>(end - step_, 0), end));
      }
    };
    batch.for_each_part(run_items, {.rank = 1, .count = fitting});
    return is_accepted;
  }

 private:
  using Value = MatrixMap::Value;

  /// 0, 1, 2 and so on: the positions within a block.
  void make_ramp() {
    const std::int64_t count = std::max(step_, widest_block(job_));
    ramp_ = {DType::f32, launcher_.allocate_scratch(count * gpu::bytes_of(DType::f32))};
    steps_.run(&IGenerate::generate, GenerateJob{.context = job_.context,
                                                 .type = DType::i64,
                                                 .count = count,
                                                 .output = ramp_,
                                                 .scale = 1,
                                                 .ceiling = static_cast<std::uint64_t>(count)});
  }

  /// The job of those queries, with one axis of a batch, and only the keys that they may see.
  AttentionJob block_of(const gpu::IterationSpace& items, std::int64_t first,
                        std::int64_t end) const {
    AttentionJob block = job_;
    block.batch = {1, &items.extents[items.row_axis()]};
    block.queries = end - first;
    std::int64_t first_key = 0;
    if (job_.window != 0) {
      first_key = std::max<std::int64_t>(job_.past + first + 1 - job_.window, 0);
      block.keys = std::min(job_.keys, job_.past + end) - first_key;
      block.past += first - first_key;
    }
    const auto narrow = [&](Matrices& each, int operand, std::int64_t row) {
      each.elements.offset = items.operands[operand].offset + row * each.row_stride;
      each.elements.strides = &items.operands[operand].strides[items.row_axis()];
    };
    narrow(block.query, 0, first);
    narrow(block.key, 1, first_key);
    narrow(block.value, 2, first_key);
    narrow(block.mask, 3, 0);
    narrow(block.output, 4, first);
    block.mask.elements.offset += first_key * block.mask.column_stride;
    return block;
  }

  bool run_block(const AttentionJob& block) const {
    gpu::Launcher launcher(steps_.kernels, context_);
    const std::int64_t items = block.batch.extents[0];
    const auto allocate = [&](DType dtype, const std::int64_t& stride, std::int64_t row_stride) {
      void* const memory = launcher.allocate_scratch(items * stride * gpu::bytes_of(dtype));
      return Matrices{{dtype, memory, 0, &stride}, row_stride, 1};
    };
    const std::int64_t scores_stride = block.queries * padded(block.keys);
    const std::int64_t weights_stride = block.queries * block.keys;
    const std::int64_t values_stride = block.keys * padded(block.value_features);
    const Matrices scores = allocate(DType::f32, scores_stride, padded(block.keys));
    const Matrices weights = allocate(DType::f32, weights_stride, block.keys);
    Matrices values = block.value;
    if (block.mask.elements.memory != nullptr) {
      values = allocate(values.elements.dtype, values_stride, padded(block.value_features));
      clear_hidden_values(block, values);
    }

    MatmulJob product{.context = context_,
                      .batch = block.batch,
                      .rows = block.queries,
                      .columns = block.keys,
                      .depth = block.features,
                      .left = block.query,
                      .right = transposed(block.key),
                      .bias = {},
                      .output = scores};
    if (!blas_.try_multiply(launcher, product)) return false;
    finish_scores(block, scores);
    const Elements rows{DType::f32, scores.elements.memory, 0, &scores.row_stride};
    steps_.run(&INormalize::normalize,
               NormalizeJob{.context = context_,
                            .rows = {items * block.queries, block.keys, rows, weights.elements},
                            .weight = {},
                            .bias = {}});
    product.columns = block.value_features;
    product.depth = block.keys;
    product.left = weights;
    product.right = values;
    product.output = block.output;
    // The error bound lets weights be rounded to bf16, but not to f16. Two parts have 22 bits.
    return try_split_product(steps_, blas_, product, values.elements.dtype == DType::bf16 ? 1 : 2);
  }

  static Value is_seen(MatrixMap& map, Value mask, DType dtype) {
    return is_floating(dtype) ? map.apply(Opcode::not_equal, mask, map.number(-infinity)) : mask;
  }

  /// They may hold anything, which a weight of 0 would not remove.
  void clear_hidden_values(const AttentionJob& block, const Matrices& cleared) const {
    MatrixMap map(block.batch.extents[0], block.keys, block.value_features);
    const Value mask = map.load({block.mask.elements, block.mask.column_stride, 0});
    const Value seen = is_seen(map, mask, block.mask.elements.dtype);
    const Value value = map.load(block.value);
    map.apply(Opcode::select, seen, value, map.number(0));
    map.store(steps_, context_, cleared);
  }

  /// Scales, caps and hides them, in place.
  void finish_scores(const AttentionJob& block, const Matrices& scores) const {
    MatrixMap map(block.batch.extents[0], block.queries, block.keys);
    Value score = map.times(map.load(scores), static_cast<float>(block.scale));
    if (const auto cap = static_cast<float>(block.softcap); cap != 0) {
      score = map.times(map.apply(Opcode::tanh, map.apply(Opcode::divide, score, map.number(cap))),
                        cap);
    }
    if (const Elements& elements = block.mask.elements; elements.memory != nullptr) {
      const Value mask = map.load({elements, 0, block.mask.column_stride});
      const Value seen = is_seen(map, mask, elements.dtype);
      if (is_floating(elements.dtype)) score = map.apply(Opcode::add, score, mask);
      // It is finite, so that a query that sees no key gets the mean of cleared values: zero.
      score =
          map.apply(Opcode::select, seen, score, map.number(std::numeric_limits<float>::lowest()));
    }
    if (block.window != 0) {
      // Rounding a limit to f32 changes it only where it is beyond every position.
      const auto limit = [&](std::int64_t value) { return map.number(static_cast<float>(value)); };
      const Value key = map.load({ramp_, 0, 1});
      const Value ahead = map.apply(Opcode::subtract, key, map.load({ramp_, 1, 0}));
      const Value hidden = map.number(-infinity);
      const Value is_earlier = map.apply(Opcode::less_equal, ahead, limit(block.past));
      score = map.apply(Opcode::select, is_earlier, score, hidden);
      const Value is_recent = map.apply(Opcode::less, limit(block.past - block.window), ahead);
      map.apply(Opcode::select, is_recent, score, hidden);
    }
    map.store(steps_, context_, scores);
  }

  const Steps& steps_;
  const Blas& blas_;
  const AttentionJob& job_;
  gpu::Launcher launcher_;
  gpu::RecycledScratch scratch_;
  JobContext context_;  ///< With that scratch memory.
  std::int64_t step_;   ///< The queries of a block.
  Elements ramp_;
};

}  // namespace

bool suits_tensor_cores(const AttentionJob& job) {
  const DType dtype = job.query.elements.dtype;
  const bool each_sees_a_key =
      job.window == 0 || (job.past >= 0 && job.past + job.queries - job.window < job.keys);
  return (dtype == DType::f16 || dtype == DType::bf16) && job.key.elements.dtype == dtype &&
         job.value.elements.dtype == dtype && job.queries >= min_queries && job.keys >= min_keys &&
         job.device_past.memory == nullptr && each_sees_a_key;
}

bool suits_unfused_attention(const AttentionJob& job) {
  return (job.mask.elements.memory == nullptr || job.mask.row_stride == 0) &&
         padded(widest_block(job)) <= max_scores / min_queries;
}

bool try_unfused_attention(const Steps& steps, const Blas& blas, const AttentionJob& job) {
  return UnfusedAttention(steps, blas, job).run();
}

}  // namespace tenon::cuda
