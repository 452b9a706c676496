#pragma once

#include <memory>
#include <mutex>
#include <vector>

namespace mpgcn {

// Lends each concurrent caller a context of its own, and keeps it for the next call.
template <class Context>
class ContextPool {
 public:
  // A context whose use throws is dropped, since its state is unknown.
  template <class Make, class Use>
  void with(Make make, Use use) {
    std::unique_ptr<Context> context;
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      if (!idle_.empty()) {
        context = std::move(idle_.back());
        idle_.pop_back();
      }
    }
    if (!context) context = make();
    use(*context);
    const std::lock_guard<std::mutex> lock(mutex_);
    idle_.push_back(std::move(context));
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Context>> idle_;
};

}  // namespace mpgcn
