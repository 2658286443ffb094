// Long work on files: Python's progress callbacks, and Ctrl-C.
#pragma once

#include <atomic>
#include <chrono>
#include <future>

#include "bindings.hpp"
#include "tenon/io/progress.hpp"

namespace tenon::python {

inline bool is_main_thread() {
  const nb::module_ threading = nb::module_::import_("threading");
  return threading.attr("current_thread")().is(threading.attr("main_thread")());
}

/// Python's False, or that of NumPy or another library. A number such as 0 is neither.
inline bool is_false(const nb::object& answer) {
  if (answer.is(Py_False)) return true;
  const bool is_scalar = nb::tuple().equal(nb::getattr(answer, "shape", nb::none()));
  return is_scalar && nb::hasattr(answer, "item") && answer.attr("item")().is(Py_False);
}

/// Calls `work` with a progress callback. That calls `report` unless it is None, and cancels the
/// work if it returns False, or once a signal handler has raised, as Ctrl-C's does. Handlers run
/// only on the main thread, so that one polls while another works.
template <class Work>
auto interruptibly(nb::handle report, const Work& work) {
  std::atomic<bool> is_interrupted = false;
  const ProgressCallback progress = [&](const Progress& now) {
    if (is_interrupted || report.is_none()) return !is_interrupted;
    const nb::gil_scoped_acquire acquired;
    return !is_false(report(now.done_bytes, now.total_bytes));
  };
  if (!is_main_thread()) return without_gil([&] { return work(progress); });
  // It is deferred only if no thread can be started.
  auto result =
      std::async(std::launch::async | std::launch::deferred, [&] { return work(progress); });
  const auto wait = [&] { return result.wait_for(std::chrono::milliseconds(5)); };
  while (without_gil(wait) == std::future_status::timeout) {
    if (PyErr_CheckSignals() == 0) continue;
    is_interrupted = true;
    without_gil([&] { result.wait(); });
    throw nb::python_error();
  }
  return without_gil([&] { return result.get(); });
}

}  // namespace tenon::python
