// oneDNN's reorder. Making the primitive, which compiles a kernel, is not timed.
#include <oneapi/dnnl/dnnl.hpp>

#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

#include "driver.hpp"

namespace bench {
namespace {

using dnnl::memory;

memory::data_type data_type(const std::string& name) {
  using enum memory::data_type;
  static const std::map<std::string, memory::data_type> types = {
      {"i4", s4},        {"u4", u4},           {"i8", s8},           {"u8", u8},
      {"i32", s32},      {"f4_e2m1", f4_e2m1}, {"f8_e4m3", f8_e4m3}, {"f8_e5m2", f8_e5m2},
      {"f8_e8m0", e8m0}, {"f16", f16},         {"bf16", bf16},       {"f32", f32},
      {"f64", f64},
  };
  if (!types.contains(name)) throw std::invalid_argument("has no " + name);
  return types.at(name);
}

memory wrap(const View& view, const dnnl::engine& engine) {
  const memory::dims strides = view.strides();
  if (*std::min_element(strides.begin(), strides.end()) < 0) {
    throw std::invalid_argument("has no negative strides");
  }
  const memory::data_type type = data_type(view.dtype);
  char* const first = static_cast<char*>(view.buffer) + view.offset * memory::data_type_size(type);
  return {{view.shape(), type, strides}, engine, first};
}

}  // namespace

Task prepare(const Job& job) {
  if (std::string_view(job.operation) != "copy") throw std::invalid_argument("only copies");
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const dnnl::stream stream(engine);
  const memory source = wrap(job.source, engine);
  const memory destination = wrap(job.destination, engine);
  const dnnl::reorder reorder(source, destination);

  // The C call, because the C++ one builds a map of its arguments each time. On the cpu it returns
  // when the work is done.
  const auto run_into = [=](const memory& result) {
    const dnnl_exec_arg_t arguments[] = {{DNNL_ARG_FROM, source.get()},
                                         {DNNL_ARG_TO, result.get()}};
    dnnl::error::wrap_c_api(dnnl_primitive_execute(reorder.get(), stream.get(), 2, arguments),
                            "the reorder failed");
  };
  Task task = repeating([engine, destination, run_into] { run_into(destination); });
  if (!job.fresh) return task;

  Task fresh = repeating([=, layout = destination.get_desc()] { run_into({layout, engine}); });
  fresh.deliver = [task] { return task.time(1); };
  return fresh;
}

}  // namespace bench
