#include "base/huge_pages.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/fd.hpp"

namespace ferrule {
namespace {

// Older headers lack these, and older kernels refuse them.
constexpr int kPopulateWrite = 23;
constexpr int kCollapse = 25;

// Most distributions give shared memory no huge pages by themselves, but grant this request.
void collapse(std::span<uint8_t> mapped) {
  const size_t lead = -reinterpret_cast<uintptr_t>(mapped.data()) % kHugePage;
  if (mapped.size() < lead + kHugePage || !huge_pages_allowed()) return;
  const auto whole = mapped.subspan(lead, (mapped.size() - lead) / kHugePage * kHugePage);
  // The kernel passes over a range that has no page at all.
  for (size_t at = 0; at < whole.size(); at += kHugePage) madvise(&whole[at], 1, kPopulateWrite);
  madvise(whole.data(), whole.size(), kCollapse);
}

}  // namespace

bool huge_pages_allowed() {
  static const bool by_system = [] {
    const std::string choice = read_file("/sys/kernel/mm/transparent_hugepage/enabled");
    return !choice.empty() && choice.find("[never]") == std::string::npos &&
           madvise(nullptr, 0, kCollapse) == 0;
  }();
  return by_system && prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) == 0;
}

void populate(std::span<uint8_t> mapped) {
  collapse(mapped);
  madvise(mapped.data(), mapped.size(), kPopulateWrite);
}

}  // namespace ferrule
