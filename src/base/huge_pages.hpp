// Huge pages for shared memory. Mapping and unmapping small ones costs more than filling them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace ferrule {

inline constexpr size_t kHugePage = size_t{2} << 20;

// From Linux 6.1, unless transparent huge pages are turned off for the machine or this process.
bool huge_pages_allowed();

// Gives pages to a part of a shared mapping, huge ones where it covers them whole and the system
// has some. Its bytes stay as they are. Pages that it could not give appear when they are touched.
void populate(std::span<uint8_t> mapped);

}  // namespace ferrule
