// Forked children, small stacks and long chains of owners.
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <set>

#include "core/helpers.hpp"
#include "support/stack.hpp"
#include "tenon/ops.hpp"

namespace tenon::test {
namespace {

double drawn_with(Generator& generator) {
  return rand({}, DType::f64, {}, {.generator = &generator}).item<double>();
}

double drawn_in_child(Generator& generator) {
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  const pid_t child = fork();
  double value = 0;
  if (child == 0) {
    value = drawn_with(generator);
    _exit(write(ends[1], &value, sizeof value) == sizeof value ? 0 : 1);
  }
  close(ends[1]);
  CHECK(read(ends[0], &value, sizeof value) == sizeof value);
  close(ends[0]);
  waitpid(child, nullptr, 0);
  return value;
}

// Sanitizers make frames several times as large.
#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t small_stack = 1024 * kib;
#else
constexpr std::size_t small_stack = 128 * kib;
#endif

void use_every_op(Device device, std::int64_t size) {
  const Tensor x = randn({2, size, size}, DType::bf16, device);
  const Tensor ids = arange(size, DType::i64, device);
  const Tensor y = rope(x.transpose(), ids);
  const Tensor z = scaled_dot_product_attention(y, x, x, {.mask = ids > 0, .is_causal = true});
  const Tensor normed = layer_norm(linear(z, x.select(0, 0)), {size});
  const Tensor ranked = topk(cumsum(index_select(normed, 1, ids), 1), 2).values;
  CHECK(std::lround(sum(softmax(ranked.to(DType::f32))).item<double>()) == 2 * size);
  CHECK(argmax(x.transpose().to(DType::i4).flip({2}).to(Device(), DType::f32)).item<int>() >= 0);
}

}  // namespace

TEST_CASE("with no seed, each generator and each forked child draws its own numbers", "[ops]") {
  Generator unseeded;
  Generator another;
  std::set<double> values{drawn_with(unseeded), drawn_with(another)};
  for (int child = 0; child < 3; ++child) values.insert(drawn_in_child(unseeded));
  values.insert(drawn_with(unseeded));
  CHECK(values.size() == 6);

  Generator repeated(another.seed());
  CHECK(values.contains(drawn_with(repeated)));
  unseeded.manual_seed(5);
  const double in_child = drawn_in_child(unseeded);
  CHECK(drawn_with(unseeded) == in_child);
}

TEST_CASE("every op runs on a stack of 128 KiB", "[ops]") {
  run_on_stack(small_stack, [] {
    for (const Device device : {Device(), opaque()}) {
      for (const std::int64_t size : {4, 130}) use_every_op(device, size);
    }
  });
}

TEST_CASE("a long chain of owners is released, from the last to the first", "[wrap]") {
  run_on_stack(small_stack, [] {
    constexpr int length = 100'000;
    int remaining = length;
    bool is_in_order = true;
    Tensor last = zeros({1});
    for (int link = 0; link < length; ++link) {
      const auto release = [&, link, owner = last](void*) { is_in_order &= link == --remaining; };
      last = wrap(last.data<float>(), {1}, DType::f32, {.deleter = release});
    }
    last = Tensor();
    CHECK(remaining == 0);
    CHECK(is_in_order);
  });
}

}  // namespace tenon::test
