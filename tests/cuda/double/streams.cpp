// Streams, events, copies and graphs.
#include <chrono>
#include <cstring>
#include <utility>

#include "model.hpp"

namespace cuda_double {
namespace {

using Clock = std::chrono::steady_clock;
using Graph = std::vector<Work>;

/// A real stream also has only so much room.
constexpr std::size_t max_waiting = 1024;

/// An event is reported as not ready so many times.
constexpr int queries_in_vain = 3;

struct Event {
  CUcontext context;
  bool is_timed;
  std::shared_ptr<Queue> queue{};  ///< Null until it is recorded.
  std::uint64_t position = 0;
  std::shared_ptr<Clock::time_point> time{};
  int queries = 0;

  bool is_done() const { return queue->submitted - queue->waiting.size() >= position; }
};

std::map<CUevent, Event>& events() {
  static auto* const all = new std::map<CUevent, Event>;
  return *all;
}

Event& event_of(CUevent handle) {
  require(events().contains(handle), "not a live event");
  return events().at(handle);
}

Event& recorded(CUevent handle) {
  require(event_of(handle).queue != nullptr, "an event that was never recorded");
  return event_of(handle);
}

/// None is used twice, so that a stale one is noticed.
template <class Handle>
Handle new_handle() {
  static std::uintptr_t last = 0x1000;
  return reinterpret_cast<Handle>(++last);  // NOLINT(performance-no-int-to-ptr)
}

void queue_copy(const Reference& to, const Reference& from, std::size_t bytes, CUstream stream) {
  Queue& queue = *queue_of(stream);
  const auto* const source = static_cast<const char*>(from.on_host);
  auto* const destination = static_cast<char*>(to.on_host);
  require(source + bytes <= destination || destination + bytes <= source, "the two sides overlap");
  if (!to.allocation || !from.allocation) {
    require(!queue.graph, "pageable memory in a graph");
    model().pageable_bytes += bytes;
  }
  queue.add([to, from, bytes] { std::memcpy(to.on_host, from.on_host, bytes); });
}

}  // namespace

void Queue::add(Work work) {
  if (graph) return graph->push_back(std::move(work));
  waiting.push_back(std::move(work));
  ++submitted;
  if (waiting.size() > max_waiting) run_through(submitted - max_waiting);
}

CUresult Queue::run_through(std::uint64_t position) {
  while (submitted - waiting.size() < position) {
    context->fault = context->coming_fault;
    if (context->fault != CUDA_SUCCESS) {
      for (const auto& queue : model().queues) {
        if (queue->context == context) queue->waiting.clear();
      }
      break;
    }
    const Work work = std::move(waiting.front());
    waiting.pop_front();
    work();
  }
  return context->fault;
}

const std::shared_ptr<Queue>& queue_of(CUstream stream) {
  require(model().streams.contains(stream), "a default stream, or a destroyed one");
  const std::shared_ptr<Queue>& queue = model().streams.at(stream);
  require(queue->context == current_context(), "a stream of another context");
  return queue;
}

}  // namespace cuda_double

using namespace cuda_double;

// NOLINTBEGIN(readability-in*,readability-identifier-naming): cuda.h has another style.

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return call(__func__, Needs::context, [&] {
    require(flags == CU_STREAM_NON_BLOCKING, "a stream that is tied to the legacy default one");
    std::erase_if(model().queues, [](const std::shared_ptr<Queue>& queue) {
      return queue.use_count() == 1 && queue->waiting.empty();
    });
    *stream = new_handle<CUstream>();
    model().streams[*stream] = model().queues.emplace_back(std::make_shared<Queue>());
    model().queues.back()->context = current_context();
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  return call(__func__, Needs::context, [&] {
    require(!queue_of(stream)->graph, "the stream is being captured");
    model().streams.erase(stream);
  });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return call(__func__, Needs::start, [&] {
    require(model().streams.contains(stream), "not a live stream");
    *context = model().streams.at(stream)->context;
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return call(__func__, Needs::unsafe, [&] {
    Queue& queue = *queue_of(stream);
    require(!queue.graph, "the stream is being captured");
    return queue.run_through(queue.submitted);
  });
}

CUresult cuCtxSynchronize() {
  return call(__func__, Needs::unsafe, [&] {
    for (const auto& queue : model().queues) {
      if (queue->context != current_context()) continue;
      require(!queue->graph, "a stream is being captured");
      queue->run_through(queue->submitted);
    }
    return current_context()->fault;
  });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent handle, unsigned flags) {
  return call(__func__, Needs::context, [&] {
    Queue& queue = *queue_of(stream);
    require(flags == 0 && !queue.graph, "a graph would depend on work outside its capture");
    const Event& event = recorded(handle);
    queue.add(
        [awaited = event.queue, position = event.position] { awaited->run_through(position); });
  });
}

CUresult cuEventCreate(CUevent* handle, unsigned flags) {
  return call(__func__, Needs::context, [&] {
    *handle = new_handle<CUevent>();
    events().emplace(*handle, Event{current_context(), (flags & CU_EVENT_DISABLE_TIMING) == 0});
    ++model().events;
  });
}

CUresult cuEventDestroy(CUevent handle) {
  return call(__func__, Needs::context, [&] {
    require(event_of(handle).context == current_context(), "an event of another context");
    events().erase(handle);
    --model().events;
  });
}

CUresult cuEventRecord(CUevent handle, CUstream stream) {
  return call(__func__, Needs::context, [&] {
    Event& event = event_of(handle);
    event.queue = queue_of(stream);
    require(event.context == event.queue->context, "an event of another context");
    require(!event.queue->graph, "a captured event can be neither asked nor waited for");
    event.time = std::make_shared<Clock::time_point>();
    event.queue->add([time = event.time] { *time = Clock::now(); });
    event.position = event.queue->submitted;
  });
}

CUresult cuEventQuery(CUevent handle) {
  return call(__func__, Needs::unsafe, [&] {
    Event& event = recorded(handle);
    if (!event.is_done() && event.queries++ < queries_in_vain) return CUDA_ERROR_NOT_READY;
    return event.queue->run_through(event.position);
  });
}

CUresult cuEventSynchronize(CUevent handle) {
  return call(__func__, Needs::unsafe, [&] {
    const Event& event = recorded(handle);
    return event.queue->run_through(event.position);
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return call(__func__, Needs::unsafe, [&] {
    for (CUevent handle : {start, end}) {
      require(recorded(handle).is_timed && recorded(handle).is_done(), "untimed, or not done");
    }
    const Clock::duration elapsed = *event_of(end).time - *event_of(start).time;
    *milliseconds = std::chrono::duration<float, std::milli>(elapsed).count();
  });
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return call(__func__, Needs::context, [&] {
    CUcontext context = current_context();
    queue_copy(resolve(to, bytes, context), resolve(from, bytes, context), bytes, stream);
  });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, std::size_t bytes, CUstream stream) {
  return call(__func__, Needs::context, [&] {
    require(to_context->peers.contains(from_context), "the driver would go through the host");
    const Reference sides[] = {resolve(to, bytes, to_context), resolve(from, bytes, from_context)};
    for (const Reference& side : sides) {
      require(side.allocation && side.allocation->kind == Allocation::device, "no device memory");
    }
    queue_copy(sides[0], sides[1], bytes, stream);
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return call(__func__, Needs::context, [&] {
    static std::uint64_t next_id = 0;
    Queue& queue = *queue_of(stream);
    require(mode != CU_STREAM_CAPTURE_MODE_THREAD_LOCAL && !queue.graph, "another mode, or twice");
    queue.graph = std::make_unique<Graph>();
    queue.capture_id = next_id++;
    ++model().captures;
  });
}

// As of CUDA 11.3.
extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status,
                                              cuuint64_t* id, CUgraph* graph,
                                              const CUgraphNode** /*dependencies*/,
                                              std::size_t* /*count*/) {
  return call(__func__, Needs::context, [&] {
    const Queue& queue = *queue_of(stream);
    *status = queue.graph ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    if (!queue.graph) return;
    *id = queue.capture_id;
    *graph = reinterpret_cast<CUgraph>(queue.graph.get());
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return call(__func__, Needs::context, [&] {
    require(queue_of(stream)->graph != nullptr, "the stream is not being captured");
    *graph = reinterpret_cast<CUgraph>(queue_of(stream)->graph.release());
    --model().captures;
  });
}

using UserObject = std::shared_ptr<void>;

CUresult cuUserObjectCreate(CUuserObject* object, void* pointer, CUhostFn destroy, unsigned count,
                            unsigned flags) {
  return call(__func__, Needs::start, [&] {
    require(count == 1 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, "another count, or flags");
    *object = reinterpret_cast<CUuserObject>(new UserObject(pointer, destroy));
  });
}

CUresult cuUserObjectRelease(CUuserObject object, unsigned /*count*/) {
  return call(__func__, Needs::start, [&] { delete reinterpret_cast<UserObject*>(object); });
}

// As a piece of work, the reference is copied to each executable graph and each launch.
CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count,
                                 unsigned flags) {
  return call(__func__, Needs::start, [&] {
    require(count == 1 && flags == 0, "another count, or flags");
    reinterpret_cast<Graph*>(graph)->emplace_back(
        [held = *reinterpret_cast<UserObject*>(object)] {});
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long /*flags*/) {
  return call(__func__, Needs::context, [&] {
    *executable = reinterpret_cast<CUgraphExec>(new Graph(*reinterpret_cast<Graph*>(graph)));
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return call(__func__, Needs::context, [&] {
    for (const Work& work : *reinterpret_cast<Graph*>(executable)) queue_of(stream)->add(work);
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return call(__func__, Needs::start, [&] { delete reinterpret_cast<Graph*>(graph); });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return call(__func__, Needs::start, [&] { delete reinterpret_cast<Graph*>(executable); });
}

// NOLINTEND(readability-in*,readability-identifier-naming)
