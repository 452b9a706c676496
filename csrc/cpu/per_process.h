#pragma once

#include <unistd.h>

#include <atomic>
#include <memory>

namespace mpgcn::cpu {

// State with threads or locks in it, made anew in a forked child. The parent's copy is abandoned
// there: its threads are gone, so it can be neither used nor destroyed.
template <class State>
class PerProcess {
 public:
  ~PerProcess() {
    if (Owned* owned = owned_; owned && owned->process == getpid()) delete owned;
  }

  template <class... Arguments>
  State& get(const Arguments&... arguments) {
    const pid_t process = getpid();
    Owned* current = owned_;
    if (current && current->process == process) return current->state;
    std::unique_ptr<Owned> fresh(new Owned{process, State(arguments...)});
    return owned_.compare_exchange_strong(current, fresh.get()) ? fresh.release()->state
                                                                : current->state;
  }

 private:
  struct Owned {
    pid_t process;
    State state;
  };
  std::atomic<Owned*> owned_{nullptr};
};

}  // namespace mpgcn::cpu
