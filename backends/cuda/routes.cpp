#include "routes.hpp"

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

namespace tenon::cuda {

Routes Routes::from_environment(IHost& host) {
  static constexpr std::pair<std::string_view, bool Routes::*> names[] = {
      {"cublaslt", &Routes::cublaslt},
      {"mixed_matmul", &Routes::mixed_matmul},
      {"fused_matmul", &Routes::fused_matmul},
      {"unfused_attention", &Routes::unfused_attention},
      {"cudnn", &Routes::cudnn},
      {"cudnn_attention", &Routes::cudnn_attention},
      {"cudnn_convolution", &Routes::cudnn_convolution}};
  const char* const variable = std::getenv("TENON_CUDA_DISABLE");
  std::string text = variable != nullptr ? variable : "";
  std::ranges::replace(text, ',', ' ');
  std::istringstream words(text);
  Routes routes;
  for (std::string word; words >> word;) {
    std::string known = "all";
    bool is_known = false;
    for (const auto& [name, route] : names) {
      known.append(", ").append(name);
      if (word != name && word != "all") continue;
      routes.*route = false;
      is_known = true;
    }
    if (is_known) continue;
    word.insert(0, "TENON_CUDA_DISABLE: \"").append("\" is ignored; the names are ").append(known);
    host.log(LogLevel::warn, word.c_str());
  }
  return routes;
}

}  // namespace tenon::cuda
