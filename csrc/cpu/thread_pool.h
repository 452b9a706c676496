#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace mpgcn::cpu {

// A parallel loop in which the caller is worker 0. It waits for tasks, never for workers, so a
// worker that is asleep or descheduled holds nothing up.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool() { stop(); }

  // Calls body(task, worker) for each task. While another caller has the workers, this one does
  // its tasks alone. `body` must not throw.
  template <class Body>
  void run(int tasks, const Body& body) {
    const Call call = [](const void* erased, int task, int worker) {
      (*static_cast<const Body*>(erased))(task, worker);
    };
    dispatch({call, &body, tasks});
  }

 private:
  using Call = void (*)(const void* body, int task, int worker);
  struct Job {
    Call call;
    const void* body;
    int tasks;
  };

  void dispatch(const Job& job);
  bool run_one(int worker);
  void serve(int worker);
  void stop();

  Job job_{};  // changes only while no task is unclaimed or running
  alignas(64) std::atomic<int> unclaimed_{0};
  alignas(64) std::atomic<int> unfinished_{0};
  std::atomic<int> sleepers_{0};
  std::atomic<bool> stopping_{false};
  std::mutex caller_, sleep_;
  std::condition_variable wake_;
  std::vector<std::thread> workers_;
};

}  // namespace mpgcn::cpu
