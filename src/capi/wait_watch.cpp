// Reports the MPI calls of a Python rank that last. It is a native thread, since mpi4py holds the
// interpreter's lock during some of them.
#include <thread>

#include "base/parallel.hpp"
#include "capi/rank.hpp"

namespace ferrule::capi {
namespace {

enum Word : uint8_t { kSerial, kStep, kValue, kName };

void watch(int64_t* state, const std::vector<std::string>& names) {
  const auto read = [&](Word word) { return std::atomic_ref(state[word]).load(); };
  while (true) {
    const int64_t serial = read(kSerial);
    std::this_thread::sleep_for(1s);
    const wire::Progress wait{.step = static_cast<wire::Step>(read(kStep)),
                              .value = read(kValue),
                              .call = names[read(kName) % names.size()]};
    if (serial != 0 && serial == read(kSerial)) guard([&] { client()->request<wire::Ok>(wait); });
  }
}

}  // namespace
}  // namespace ferrule::capi

int ferrule_private_watch(int64_t* state, const char* names) {
  return ferrule::capi::guard([&] {
    ferrule::thread_without_signals([state, calls = ferrule::split(names, ' ')] {
      ferrule::capi::watch(state, calls);
    }).detach();
  });
}
