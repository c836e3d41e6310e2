// Blocking work, side by side. Never for the event loop's thread.
#pragma once

#include <atomic>
#include <csignal>
#include <future>
#include <thread>
#include <vector>

#include "base/host.hpp"

namespace ferrule {

// A thread in a user's process takes no signal, so that each interrupts the program's own.
template <typename Work>
std::thread thread_without_signals(Work work) {
  struct Blocked {
    sigset_t before;
    Blocked() {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, &before);
    }
    ~Blocked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
  };
  const Blocked blocked;
  return std::thread(std::move(work));
}

// Calls work(i) for each i below `count` on up to a thread for each CPU, and rethrows an exception
// once all have ended.
template <typename Work>
void for_each_in_parallel(size_t count, const Work& work) {
  std::atomic<size_t> next = 0;
  const auto drain = [&] {
    for (size_t i = next++; i < count; i = next++) work(i);
  };
  std::vector<std::future<void>> threads;
  for (size_t i = 1; i < std::min<size_t>(count, usable_cpus()); ++i) {
    threads.push_back(std::async(std::launch::async, drain));
  }
  drain();
  for (auto& thread : threads) thread.get();
}

}  // namespace ferrule
