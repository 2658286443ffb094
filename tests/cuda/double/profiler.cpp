// Takes NVTX's ranges, as a profiler does.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <utility>

#include "model.hpp"

namespace cuda_double {
namespace {

thread_local const char* open_ranges[8];
thread_local int depth = 0;

std::vector<std::string>& ended_ranges() {
  static auto* const ranges = new std::vector<std::string>;
  return *ranges;
}

/// A domain's handle is its name.
nvtxDomainHandle_t create_domain(const char* name) {
  return reinterpret_cast<nvtxDomainHandle_t>(const_cast<char*>(name));
}

int push(nvtxDomainHandle_t /*domain*/, const nvtxEventAttributes_t* range) {
  require(depth < std::ssize(open_ranges), "NVTX ranges are left open");
  require(range->size == sizeof *range && range->messageType == NVTX_MESSAGE_TYPE_ASCII,
          "an NVTX range has no text");
  open_ranges[depth] = range->message.ascii;
  return depth++;
}

int pop(nvtxDomainHandle_t domain) {
  require(depth != 0, "no NVTX range is open");
  const std::lock_guard guard(model().mutex);
  ended_ranges().push_back(std::string(reinterpret_cast<const char*>(domain)) + ": " +
                           open_ranges[--depth]);
  return depth;
}

}  // namespace

std::vector<std::string> take_ranges() {
  const std::lock_guard guard(model().mutex);
  return std::exchange(ended_ranges(), {});
}

// NOLINTNEXTLINE(readability-identifier-naming): NVTX's name.
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t table_of) {
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  static_cast<const NvtxExportTableCallbacks*>(table_of(NVTX_ETID_CALLBACKS))
      ->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size);
  *table[NVTX_CBID_CORE2_DomainCreateA] = reinterpret_cast<NvtxFunctionPointer>(create_domain);
  *table[NVTX_CBID_CORE2_DomainRangePushEx] = reinterpret_cast<NvtxFunctionPointer>(push);
  *table[NVTX_CBID_CORE2_DomainRangePop] = reinterpret_cast<NvtxFunctionPointer>(pop);
  return 1;
}

}  // namespace cuda_double
