#include "driver.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <stdexcept>

#include "stream.hpp"

namespace tenon::vulkan {
namespace {

/// What the disk cache keeps of a kernel. The cache's key is the dialect's text, so the GLSL shows
/// whether today's translator would give the same.
struct Binary {
  std::string glsl;
  std::vector<std::uint32_t> spirv;
  std::string pipeline_cache;

  std::string bytes() const {
    return glsl + '\0' + std::to_string(spirv.size()) + '\0' +
           std::string(reinterpret_cast<const char*>(spirv.data()), 4 * spirv.size()) +
           pipeline_cache;
  }

  static Binary parse(const std::string& bytes) {
    Binary binary{bytes.substr(0, bytes.find('\0'))};
    const std::string count = bytes.c_str() + binary.glsl.size() + 1;
    const std::size_t start = binary.glsl.size() + count.size() + 2;
    binary.spirv.resize(std::stoul(count));
    binary.pipeline_cache = bytes.substr(start + 4 * binary.spirv.size());
    std::memcpy(binary.spirv.data(), bytes.data() + start, 4 * binary.spirv.size());
    return binary;
  }
};

/// Replaces `binary.pipeline_cache` with what the driver then has. A driver ignores another's.
Owned<VkPipeline> create_pipeline(const Hardware& hardware, const gpu::Program& program,
                                  Binary& binary) {
  VkDevice device = hardware.device();
  const VkShaderModuleCreateInfo module_info{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                             .codeSize = 4 * binary.spirv.size(),
                                             .pCode = binary.spirv.data()};
  const auto shader = TENON_VK_CREATE(ShaderModule, device, module_info);
  std::string& data = binary.pipeline_cache;
  const VkPipelineCacheCreateInfo cache_info{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                             .initialDataSize = data.size(),
                                             .pInitialData = data.data()};
  const auto cache = TENON_VK_CREATE(PipelineCache, device, cache_info);
  VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = shader.get(),
                .pName = "main"},
      .layout = hardware.pipeline_layout.get()};
  if (hardware.shader_features.uses_subgroups(program.group_size)) {
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  }
  VkPipeline handle = nullptr;
  check(api.vkCreateComputePipelines(device, cache.get(), 1, &info, nullptr, &handle),
        "vkCreateComputePipelines of " + program.description);
  Owned<VkPipeline> pipeline(handle, {device, api.vkDestroyPipeline});

  std::size_t size = 0;
  TENON_VK(vkGetPipelineCacheData, device, cache.get(), &size, nullptr);
  data.resize(size);
  TENON_VK(vkGetPipelineCacheData, device, cache.get(), &size, data.data());
  data.resize(size);
  return pipeline;
}

class Kernel final : public gpu::Kernel {
 public:
  Kernel(const Hardware& hardware, const gpu::Program& program, Translation translation,
         Binary& binary)
      : gpu::Kernel(program.group_size),
        limits_loops_(hardware.shader_features.limits_loops),
        tables_(std::move(translation.tables)),
        tables_offset_(translation.tables_offset),
        pipeline_(create_pipeline(hardware, program, binary)) {}

  void launch(IStream& stream, std::uint32_t groups, std::span<void* const> buffers,
              std::span<const std::byte> arguments) override {
    const auto queue = [&](void* bad_index) {
      const auto record = [&](Commands& commands) {
        commands.hold(pipeline_);
        if (limits_loops_) commands.push({bad_index});
        std::byte* const block =
            commands.dispatch(pipeline_.get(), groups, tables_offset_ + tables_.size());
        const std::size_t room = tables_offset_ - buffers.size_bytes();
        std::memcpy(block, buffers.data(), buffers.size_bytes());
        std::memcpy(block + buffers.size_bytes(), arguments.data(),
                    std::min(arguments.size(), room));
        std::memcpy(block + tables_offset_, tables_.data(), tables_.size());
      };
      Stream::of(&stream).add(std::cref(record));
    };
    limits_loops_ ? Stream::of(&stream).check_indices(std::cref(queue)) : queue(nullptr);
  }

 private:
  bool limits_loops_;
  std::string tables_;
  std::size_t tables_offset_;
  std::shared_ptr<VkPipeline_T> pipeline_;
};

/// Makes the cache try again with a smaller group, which needs less shared memory.
class OversizedKernel final : public gpu::Kernel {
 public:
  using Kernel::Kernel;

  std::uint32_t max_threads() const override { return group_size() / 2; }

  void launch(IStream& /*stream*/, std::uint32_t /*groups*/, std::span<void* const> /*buffers*/,
              std::span<const std::byte> /*arguments*/) override {
    throw std::runtime_error("the kernel needs more shared memory than the device has");
  }
};

class Driver final : public gpu::Driver {
 public:
  Driver(const Hardware& hardware, IHost& host)
      : hardware_(hardware), host_(host), compiler_(hardware.shader_features) {}

  gpu::Abilities abilities() const override {
    const VkPhysicalDeviceLimits& limits = hardware_.limits();
    return {.has_compiler = hardware_.has_64_bit_integers && has_shaderc(),
            .has_f64 = hardware_.shader_features.has_f64,
            .compute_units = hardware_.compute_units,
            .max_group_size = hardware_.max_group_size(),
            .max_groups = limits.maxComputeWorkGroupCount[0],
            .max_shared_bytes = limits.maxComputeSharedMemorySize,
            .max_argument_bytes = gpu::min_argument_bytes};
  }

  int alignment_of(void* memory) const override {
    return static_cast<int>(std::gcd(std::bit_cast<std::uint64_t>(memory), gpu::access_bytes));
  }

  std::string_view prelude() const override { return compiler_.prelude(); }

  std::string identity() const override {
    return hardware_.description + ' ' + std::to_string(hardware_.properties.driverVersion);
  }

  std::unique_ptr<gpu::Kernel> compile(const gpu::Program& program,
                                       std::string* kept) const override {
    Translation translation = compiler_.translate(program);
    if (translation.shared_bytes > hardware_.limits().maxComputeSharedMemorySize) {
      return std::make_unique<OversizedKernel>(program.group_size);
    }
    Binary binary{translation.glsl, Compiler::compile(program, translation.glsl)};
    auto kernel = std::make_unique<Kernel>(hardware_, program, std::move(translation), binary);
    if (kept != nullptr) *kept = binary.bytes();
    return kernel;
  }

  std::unique_ptr<gpu::Kernel> load(const gpu::Program& program,
                                    const std::string& kept) const override {
    Translation translation = compiler_.translate(program);
    if (!kept.starts_with(translation.glsl + '\0'))
      throw std::runtime_error("it is of another translator");
    Binary binary = Binary::parse(kept);
    return std::make_unique<Kernel>(hardware_, program, std::move(translation), binary);
  }

 private:
  bool has_shaderc() const try {
    gpu::call_driver(Compiler::load_shaderc);
    return true;
  } catch (const DeviceLost&) {
    throw;
  } catch (const std::runtime_error& error) {
    const std::string text = "shaderc is not installed, so ops on vulkan go through the host: ";
    host_.log(LogLevel::warn, (text + error.what()).c_str());
    return false;
  }

  const Hardware& hardware_;
  IHost& host_;
  Compiler compiler_;
};

}  // namespace

std::unique_ptr<const gpu::Driver> make_driver(const Hardware& hardware, IHost& host) {
  return std::make_unique<Driver>(hardware, host);
}

}  // namespace tenon::vulkan
