// A copy to memory that this core will not read soon.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ferrule {

// As memcpy, but the target's old bytes are not fetched, and nothing is pushed out of the cache.
void copy_past_cache(uint8_t* to, const uint8_t* from, size_t bytes);

}  // namespace ferrule
