#include "base/huge_pages.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>

#include <atomic>
#include <cerrno>

#include "base/clock.hpp"
#include "base/fd.hpp"

namespace ferrule {
namespace {

// Older headers lack these, and older kernels refuse them.
constexpr int kPopulateWrite = 23;
constexpr int kCollapse = 25;

// A search that finds no huge page is slow, so the next one waits this long.
constexpr Duration kRestAfterShortage = 10s;

// Whether the machine's setting is one of these two, as in "always [madvise] never".
bool is_set_to(const std::string& name, const char* one, const char* other) {
  const std::string choices = read_file("/sys/kernel/mm/transparent_hugepage/" + name);
  return choices.find(one) != std::string::npos || choices.find(other) != std::string::npos;
}

// Most distributions give shared memory no huge pages by themselves, but grant this request.
void collapse(std::span<uint8_t> mapped) {
  static std::atomic<Deadline> resting_until = Deadline::min();
  if (Clock::now() < resting_until.load()) return;
  const size_t lead = -reinterpret_cast<uintptr_t>(mapped.data()) % kHugePage;
  if (mapped.size() < lead + kHugePage || !huge_pages_allowed()) return;
  const auto whole = mapped.subspan(lead, (mapped.size() - lead) / kHugePage * kHugePage);
  // The kernel passes over a range that has no page at all.
  for (size_t at = 0; at < whole.size(); at += kHugePage) madvise(&whole[at], 1, kPopulateWrite);
  if (madvise(whole.data(), whole.size(), kCollapse) != 0 && errno != EAGAIN) {
    resting_until = in(kRestAfterShortage);
  }
}

}  // namespace

bool huge_pages_allowed() {
  // A collapse would ignore the first two, and compact memory while the caller waits.
  static const bool by_system = is_set_to("enabled", "[always]", "[madvise]") &&
                                is_set_to("defrag", "[always]", "madvise]") &&
                                madvise(nullptr, 0, kCollapse) == 0;
  return by_system && prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) == 0;
}

void populate(std::span<uint8_t> mapped) {
  collapse(mapped);
  madvise(mapped.data(), mapped.size(), kPopulateWrite);
}

}  // namespace ferrule
