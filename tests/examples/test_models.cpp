// Runs the model examples on small seeded weights, beside plain loops in f64 that use no op, no
// cache and no padded batch.
#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numbers>
#include <numeric>
#include <set>
#include <sstream>

#include "run.hpp"
#include "support/random.hpp"
#include "tenon/create.hpp"
#include "tenon/io.hpp"

namespace tenon::test {
namespace {

using Row = std::vector<double>;
using Rows = std::vector<Row>;

constexpr int width = 24;
constexpr int heads = 3;
constexpr int features = width / heads;
constexpr int hidden = 40;
constexpr int vocabulary = 101;
constexpr int positions = 20;
constexpr double eps = 0.01;  // Large enough to be missed.

/// Each pixel is a row of channels. A signal has a height of 1.
struct Picture {
  int height;
  int columns;
  Rows pixels;
};

/// Calls `visit(output pixel, tap, input pixel)` for the taps inside the picture, whose padding is
/// half of the kernel.
template <class Visit>
Picture slide(const Picture& x, int down, int across, int stride, const Row& start, Visit visit) {
  Picture y{(x.height - 1) / stride + 1, (x.columns - 1) / stride + 1, {}};
  for (int at = 0; at < y.height * y.columns; ++at) {
    Row& pixel = y.pixels.emplace_back(start);
    for (int tap = 0; tap < down * across; ++tap) {
      const int row = at / y.columns * stride + tap / across - down / 2;
      const int column = at % y.columns * stride + tap % across - across / 2;
      if (row < 0 || row >= x.height || column < 0 || column >= x.columns) continue;
      visit(pixel, tap, x.pixels[row * x.columns + column]);
    }
  }
  return y;
}

/// Draws each parameter when the reference first asks for it.
class Model {
 public:
  explicit Model(std::uint64_t seed) : random_(seed) {}

  Row embedding(const std::string& name, int count, int index) {
    const auto first = parameter(name + ".weight", {count, width}).begin() + width * index;
    return {first, first + width};
  }

  /// With `is_turned`, the weight is [in, out].
  Rows dense(const std::string& name, const Rows& x, int out, bool is_turned,
             bool has_bias = true) {
    const int in = static_cast<int>(x[0].size());
    const Row& weight = parameter(name + ".weight", is_turned ? Shape{in, out} : Shape{out, in});
    Rows y(x.size(), has_bias ? parameter(name + ".bias", {out}) : Row(out));
    for (std::size_t t = 0; t < x.size(); ++t) {
      for (int i = 0; i < in * out; ++i) {
        y[t][is_turned ? i % out : i / in] += x[t][is_turned ? i / out : i % in] * weight[i];
      }
    }
    return y;
  }

  /// `shape` is the weight's. One with three axes has a bias.
  Picture convolve(const std::string& name, const Picture& x, const Shape& shape, int stride) {
    const Row& weight = parameter(name + ".weight", shape);
    const bool is_1d = shape.size() == 3;
    const int side = static_cast<int>(shape.back());
    const int taps = is_1d ? side : side * side;
    const Row start = is_1d ? parameter(name + ".bias", {shape[0]}) : Row(shape[0]);
    return slide(x, taps / side, side, stride, start, [&](Row& sums, int tap, const Row& values) {
      for (std::int64_t i = 0; i < shape[0] * shape[1]; ++i) {
        sums[i / shape[1]] += values[i % shape[1]] * weight[i * taps + tap];
      }
    });
  }

  Picture batch_norm(const std::string& name, Picture x) {
    const Shape shape{std::ssize(x.pixels[0])};
    const Row& weight = parameter(name + ".weight", shape, 1);
    const Row& bias = parameter(name + ".bias", shape);
    const Row& mean = parameter(name + ".running_mean", shape);
    const Row& variance = parameter(name + ".running_var", shape, 4);
    for (Row& pixel : x.pixels) {
      for (std::size_t i = 0; i < pixel.size(); ++i) {
        pixel[i] = (pixel[i] - mean[i]) / std::sqrt(variance[i] + 1e-5) * weight[i] + bias[i];
      }
    }
    return x;
  }

  Rows norm(const std::string& name, Rows x, double epsilon = eps) {
    const Row& weight = parameter(name + ".weight", {width}, 1);
    const Row& bias = parameter(name + ".bias", {width});
    for (Row& row : x) {
      const double mean = std::accumulate(row.begin(), row.end(), 0.0) / width;
      for (double& value : row) value -= mean;
      const double variance = std::inner_product(row.begin(), row.end(), row.begin(), 0.0) / width;
      for (int i = 0; i < width; ++i)
        row[i] = row[i] / std::sqrt(variance + epsilon) * weight[i] + bias[i];
    }
    return x;
  }

  void save_to(const Folder& folder, const std::string& config) const {
    save(folder.root(), weights_);
    folder.write("config.json", config);
  }

 private:
  /// The values are exact in bf16, so that a narrow run has the same answer.
  const Row& parameter(const std::string& name, const Shape& shape, double center = 0) {
    Row& values = values_[name];
    if (!values.empty()) return values;
    values.resize(shape.numel());
    for (double& value : values)
      value = center + static_cast<double>(random_.between(-32, 32)) / 64;
    weights_.set(name, from_values(values, shape).to(DType::f32));
    return values;
  }

  Random random_;
  std::map<std::string, Row> values_;
  Weights weights_;
};

Rows plus(Rows x, const Rows& y) {
  for (std::size_t t = 0; t < x.size(); ++t) {
    std::transform(x[t].begin(), x[t].end(), y[t].begin(), x[t].begin(), std::plus());
  }
  return x;
}

Rows each(Rows x, double (*function)(double)) {
  for (Row& row : x) std::transform(row.begin(), row.end(), row.begin(), function);
  return x;
}

double exact_gelu(double v) { return v / 2 * std::erfc(-v / std::numbers::sqrt2); }
double rectified(double v) { return std::max(v, 0.0); }

Rows columns(Rows x, int first) {
  for (Row& row : x) row = Row(row.begin() + first, row.begin() + first + width);
  return x;
}

Rows attend(const Rows& query, const Rows& key, const Rows& value, bool is_causal) {
  Rows mixed(query.size(), Row(width));
  for (std::size_t t = 0; t < query.size(); ++t) {
    for (int first = 0; first < width; first += features) {
      double total = 0;
      for (std::size_t s = 0; s < (is_causal ? t + 1 : key.size()); ++s) {
        double score = 0;
        for (int i = first; i < first + features; ++i) score += query[t][i] * key[s][i];
        const double share = std::exp(score / std::sqrt(features));
        total += share;
        for (int i = first; i < first + features; ++i) mixed[t][i] += share * value[s][i];
      }
      for (int i = first; i < first + features; ++i) mixed[t][i] /= total;
    }
  }
  return mixed;
}

int gpt2_next(Model& model, const Ids& ids) {
  Rows x;
  for (int t = 0; t < std::ssize(ids); ++t) {
    x.push_back(plus({model.embedding("wte", vocabulary, ids[t])},
                     {model.embedding("wpe", positions, t)})[0]);
  }
  for (const std::string block : {"h.0.", "h.1."}) {
    const Rows qkv =
        model.dense(block + "attn.c_attn", model.norm(block + "ln_1", x), 3 * width, true);
    const Rows mixed = attend(columns(qkv, 0), columns(qkv, width), columns(qkv, 2 * width), true);
    x = plus(x, model.dense(block + "attn.c_proj", mixed, width, true));
    const Rows up = model.dense(block + "mlp.c_fc", model.norm(block + "ln_2", x), hidden, true);
    const auto gelu = [](double v) {
      return v / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (v + 0.044715 * v * v * v)));
    };
    x = plus(x, model.dense(block + "mlp.c_proj", each(up, gelu), width, true));
  }
  const Row last = model.norm("ln_f", x).back();
  Row logits;
  for (int id = 0; id < vocabulary; ++id) {
    const Row word = model.embedding("wte", vocabulary, id);
    logits.push_back(std::inner_product(last.begin(), last.end(), word.begin(), 0.0));
  }
  return static_cast<int>(std::max_element(logits.begin(), logits.end()) - logits.begin());
}

Row minilm_embedding(Model& model, const Ids& ids) {
  Rows x;
  for (int t = 0; t < std::ssize(ids); ++t) {
    x.push_back(plus(plus({model.embedding("embeddings.word_embeddings", vocabulary, ids[t])},
                          {model.embedding("embeddings.position_embeddings", positions, t)}),
                     {model.embedding("embeddings.token_type_embeddings", 2, 0)})[0]);
  }
  x = model.norm("embeddings.LayerNorm", x);
  for (const std::string layer : {"encoder.layer.0.", "encoder.layer.1."}) {
    const Rows query = model.dense(layer + "attention.self.query", x, width, false);
    const Rows key = model.dense(layer + "attention.self.key", x, width, false);
    const Rows value = model.dense(layer + "attention.self.value", x, width, false);
    x = plus(x, model.dense(layer + "attention.output.dense", attend(query, key, value, false),
                            width, false));
    x = model.norm(layer + "attention.output.LayerNorm", x);
    const Rows up = each(model.dense(layer + "intermediate.dense", x, hidden, false), exact_gelu);
    x = plus(x, model.dense(layer + "output.dense", up, width, false));
    x = model.norm(layer + "output.LayerNorm", x);
  }
  Row sum(width);
  for (const Row& row : x) sum = plus({sum}, {row})[0];
  const double length = std::sqrt(std::inner_product(sum.begin(), sum.end(), sum.begin(), 0.0));
  for (double& value : sum) value /= length;
  return sum;
}

Rows resnet18_logits(Model& model, Picture x) {
  const auto layer = [&](const std::string& name, const std::string& norm, const Picture& from,
                         int out, int side, int stride) {
    return model.batch_norm(
        norm, model.convolve(name, from, {out, std::ssize(from.pixels[0]), side, side}, stride));
  };
  // A maximum that starts at 0 includes the ReLU.
  x = slide(layer("conv1", "bn1", x, 6, 7, 2), 3, 3, 2, Row(6),
            [](Row& top, int /*tap*/, const Row& values) {
              for (std::size_t i = 0; i < top.size(); ++i) top[i] = std::max(top[i], values[i]);
            });
  for (int block = 0; block < 8; ++block) {
    const std::string name =
        "layer" + std::to_string(block / 2 + 1) + "." + std::to_string(block % 2);
    const int out = 6 + block / 2;
    const int stride = block > 0 && block % 2 == 0 ? 2 : 1;
    Picture inner = layer(name + ".conv1", name + ".bn1", x, out, 3, stride);
    inner.pixels = each(inner.pixels, rectified);
    if (stride == 2) x = layer(name + ".downsample.0", name + ".downsample.1", x, out, 1, 2);
    x.pixels = each(plus(x.pixels, layer(name + ".conv2", name + ".bn2", inner, out, 3, 1).pixels),
                    rectified);
  }
  Rows mean{Row(9)};
  for (const Row& pixel : x.pixels) mean = plus(mean, {pixel});
  for (double& value : mean[0]) value /= x.height * x.columns;
  return model.dense("fc", mean, 10, false);
}

Rows whisper_states(Model& model, Picture frames) {
  const std::string encoder = "model.encoder.";
  for (const int stride : {1, 2}) {
    const Shape shape{width, std::ssize(frames.pixels[0]), 3};
    frames = model.convolve(encoder + "conv" + std::to_string(stride), frames, shape, stride);
    frames.pixels = each(frames.pixels, exact_gelu);
  }
  Rows x;
  for (int t = 0; t < frames.columns; ++t)
    x.push_back(model.embedding(encoder + "embed_positions", positions, t));
  x = plus(x, frames.pixels);
  for (const std::string& layer : {encoder + "layers.0.", encoder + "layers.1."}) {
    const Rows normed = model.norm(layer + "self_attn_layer_norm", x, 1e-5);
    const Rows query = model.dense(layer + "self_attn.q_proj", normed, width, false);
    const Rows key = model.dense(layer + "self_attn.k_proj", normed, width, false, false);
    const Rows value = model.dense(layer + "self_attn.v_proj", normed, width, false);
    x = plus(x, model.dense(layer + "self_attn.out_proj", attend(query, key, value, false), width,
                            false));
    const Rows up =
        model.dense(layer + "fc1", model.norm(layer + "final_layer_norm", x, 1e-5), hidden, false);
    x = plus(x, model.dense(layer + "fc2", each(up, exact_gelu), width, false));
  }
  return model.norm(encoder + "layer_norm", x, 1e-5);
}

/// Runs `program` on a batch of two inputs of `shape`, whose channels come first.
void check_arrays(const std::string& program, Rows (*reference)(Model&, Picture), Shape shape,
                  const std::string& options) {
  const Folder folder;
  Model model(5);
  Random random(6);
  Row inputs;
  Row expected;
  for (int item = 0; item < 2; ++item) {
    const int area = static_cast<int>(shape.numel() / shape[0]);
    const int length = static_cast<int>(shape.back());
    Picture picture{area / length, length, Rows(area)};
    for (int i = 0; i < shape.numel(); ++i) {
      picture.pixels[i % area].push_back(
          inputs.emplace_back(static_cast<double>(random.between(-64, 64)) / 64));
    }
    for (const Row& row : reference(model, picture))
      expected.insert(expected.end(), row.begin(), row.end());
  }
  model.save_to(folder, R"({"encoder_attention_heads": 3, "encoder_layers": 2})");
  shape.insert(0, 2);
  const Folder data;
  save(data.root() + "/in.npy", {{"in", from_values(inputs, shape)}});
  const Output output = run(program, data, "in.npy out.npy " + options, "'" + folder.root() + "'");
  CAPTURE(program, options, output.err);
  REQUIRE(output.succeeded);
  const Row actual = load(data.root() + "/out.npy").at("out").to_vector<double>();
  REQUIRE(actual.size() == expected.size());
  const double scale = *std::max_element(expected.begin(), expected.end());
  for (std::size_t i = 0; i < actual.size(); ++i)
    REQUIRE(std::fabs(actual[i] - expected[i]) < 2e-5 * scale);
}

void check_resnet18_and_whisper(const std::string& options) {
  check_arrays(RESNET18, resnet18_logits, {3, 37, 42}, options);
  check_arrays(WHISPER_ENCODER, whisper_states, {5, 34}, options);
}

/// Returns the ids that follow the prompt 5,99,0,42,5.
Ids write_gpt2(const Folder& folder) {
  Model model(3);
  Ids ids{5, 99, 0, 42, 5};
  while (ids.size() <= positions) ids.push_back(gpt2_next(model, ids));
  model.save_to(folder, R"({"n_head": 3, "n_layer": 2, "layer_norm_epsilon": 0.01})");
  return {ids.begin() + 5, ids.end()};
}

void check_gpt2(const std::string& options) {
  const Folder folder;
  const Ids expected = write_gpt2(folder);
  REQUIRE(std::set(expected.begin(), expected.end()).size() >= 6);
  const Output output = run(GPT2, folder, "5,99,0,42,5 --tokens 16 " + options);
  CAPTURE(options, output.err);
  CHECK(output.succeeded);
  CHECK(output.out == joined(expected) + "\n");
  CHECK_THAT(output.err, contains("tokens/s"));
}

void check_minilm(const std::string& options) {
  const Folder folder;
  Model model(4);
  Row expected;
  std::string sequences;
  for (const Ids& ids : {Ids{7, 0, 33}, Ids{1, 100, 8, 8, 64, 2, 19}, Ids{50}}) {
    for (const double value : minilm_embedding(model, ids)) expected.push_back(value);
    sequences += joined(ids) + " ";
  }
  model.save_to(folder,
                R"({"num_attention_heads": 3, "num_hidden_layers": 2, "layer_norm_eps": 0.01})");
  const Output output = run(MINILM, folder, sequences + options);
  CAPTURE(options, output.err);
  REQUIRE(output.succeeded);
  CHECK(std::count(output.out.begin(), output.out.end(), '\n') == 3);
  std::istringstream numbers(output.out);
  for (const double value : expected) {
    double actual = 9;
    numbers >> actual;
    REQUIRE(std::fabs(actual - value) < 5e-6);
  }
}

}  // namespace

TEST_CASE("the models match their references on the cpu", "[cpu]") {
  for (const std::string options : {"--dtype f32", "--dtype bf16"}) {
    check_gpt2(options);
    check_minilm(options);
  }
  check_resnet18_and_whisper("");
}

TEST_CASE("the models match their references on a device with no ops", "[cpu]") {
  check_gpt2("--device opaque");
  check_minilm("--device opaque");
  check_resnet18_and_whisper("--device opaque");
}

TEST_CASE("the models match their references on opencl", "[opencl]") {
  check_gpt2("--device opencl --strict");
  check_minilm("--device opencl --strict");
  check_resnet18_and_whisper("--device opencl --strict");
}

TEST_CASE("the model examples refuse bad input", "[cpu]") {
  const Folder folder;
  write_gpt2(folder);
  check_refusal(run(GPT2, folder, "5,101 --tokens 1"), "index 101 is out of range");
  check_refusal(run(GPT2, folder, "5,,1"), "not a list of token ids");
  check_refusal(run(GPT2, folder, "5,1 --tokens 20"), "22 tokens are too many for 20 positions");
  check_refusal(run(GPT2, folder, "5 --dtype i8"), "i8");
  check_refusal(run(GPT2, folder, "5 --tokens 1 --device opaque --strict"), "strict mode refuses");
  check_refusal(run(MINILM, folder, "5"), "embeddings.word_embeddings.weight");
}

}  // namespace tenon::test
