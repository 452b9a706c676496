#include "cpu/thread_pool.h"

#include <chrono>

namespace mpgcn::cpu {
namespace {

// Longer than the gap between two stages of a network, and shorter than a video frame.
constexpr std::chrono::microseconds kSpinTime{500};

// Waits a moment, giving way now and then in case there are more threads than cores.
void relax(int spins) {
  if (spins % 64 == 63) return std::this_thread::yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

ThreadPool::ThreadPool(int threads) {
  try {
    for (int worker = 1; worker < threads; ++worker) {
      workers_.emplace_back(&ThreadPool::serve, this, worker);
    }
  } catch (...) {
    stop();
    throw;
  }
}

void ThreadPool::stop() {
  {
    const std::lock_guard<std::mutex> lock(sleep_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::dispatch(const Job& job) {
  std::unique_lock<std::mutex> turn(caller_, std::defer_lock);
  if (job.tasks < 2 || workers_.empty() || !turn.try_lock()) {
    for (int task = 0; task < job.tasks; ++task) job.call(job.body, task, 0);
    return;
  }
  job_ = job;
  unfinished_ = job.tasks;
  unclaimed_ = job.tasks;
  if (sleepers_ > 0) {
    const std::lock_guard<std::mutex> lock(sleep_);
    wake_.notify_all();
  }
  while (run_one(0)) continue;
  for (int spins = 0; unfinished_ > 0; ++spins) relax(spins);
}

bool ThreadPool::run_one(int worker) {
  int left = unclaimed_;
  while (left > 0 && !unclaimed_.compare_exchange_weak(left, left - 1)) continue;
  if (left <= 0) return false;
  job_.call(job_.body, job_.tasks - left, worker);
  --unfinished_;
  return true;
}

void ThreadPool::serve(int worker) {
  using Clock = std::chrono::steady_clock;
  while (!stopping_) {
    while (run_one(worker)) continue;
    const Clock::time_point bedtime = Clock::now() + kSpinTime;
    for (int spins = 0; unclaimed_ == 0 && Clock::now() < bedtime; ++spins) relax(spins);
    if (unclaimed_ > 0) continue;
    std::unique_lock<std::mutex> lock(sleep_);
    ++sleepers_;
    wake_.wait(lock, [this] { return unclaimed_ > 0 || stopping_; });
    --sleepers_;
  }
}

}  // namespace mpgcn::cpu
