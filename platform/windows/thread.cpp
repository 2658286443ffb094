#include "platform/thread.hpp"

#include <process.h>

#include <boost/nowide/convert.hpp>
#include <cerrno>

#include "platform/isolated_task.hpp"
#include "platform/memory.hpp"
#include "platform/windows/win32.hpp"

namespace tenon::platform {
namespace {

unsigned __stdcall run_task(void* task) {
  static_cast<IsolatedTask*>(task)->run();
  return 0;
}

}  // namespace

void name_this_thread(const char* name) noexcept {
  // Only kernelbase.dll has it in every Windows 10.
  const auto symbol = reinterpret_cast<void (*)()>(
      GetProcAddress(GetModuleHandleW(L"kernelbase.dll"), "SetThreadDescription"));
  wchar_t wide_name[32];
  if (symbol != nullptr && boost::nowide::widen(wide_name, std::size(wide_name), name) != nullptr) {
    reinterpret_cast<HRESULT(WINAPI*)(HANDLE, PCWSTR)>(symbol)(GetCurrentThread(), wide_name);
  }
}

// A new thread has the process's cores already.
void place_new_thread(std::thread& /*thread*/) noexcept {}

ThreadSlot::ThreadSlot() noexcept
    : key_(FlsAlloc(free_aligned)), has_key_(key_ != FLS_OUT_OF_INDEXES) {}

void* ThreadSlot::get() const noexcept {
  return has_key_ ? FlsGetValue(static_cast<DWORD>(key_)) : nullptr;
}

bool ThreadSlot::set(void* block) const noexcept {
  return has_key_ && FlsSetValue(static_cast<DWORD>(key_), block);
}

// Drivers add exception handlers here, and replace none.
std::error_code call_isolated(const std::function<void()>& call) {
  IsolatedTask task{call, nullptr};
  const std::uintptr_t started = _beginthreadex(nullptr, IsolatedTask::stack_bytes, run_task, &task,
                                                STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr);
  if (started == 0) return {errno, std::generic_category()};
  const Handle thread(static_cast<std::intptr_t>(started));
  WaitForSingleObject(native(thread), INFINITE);
  if (task.error) std::rethrow_exception(task.error);
  return {};
}

}  // namespace tenon::platform
