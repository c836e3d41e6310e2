#include "base/copy.hpp"

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

#include <cstring>

namespace ferrule {

void copy_past_cache(uint8_t* to, const uint8_t* from, size_t bytes) {
  size_t done = 0;
#if defined(__SSE2__)
  constexpr size_t kLine = 64;
  constexpr size_t kWorthAFence = 4 << 10;
  if (bytes >= kWorthAFence) {
    done = -reinterpret_cast<uintptr_t>(to) % kLine;
    std::memcpy(to, from, done);
    for (; done + kLine <= bytes; done += kLine) {
      const auto* source = reinterpret_cast<const __m128i*>(from + done);
      auto* target = reinterpret_cast<__m128i*>(to + done);
#pragma GCC unroll 4
      for (size_t i = 0; i < kLine / sizeof *target; ++i) {
        _mm_stream_si128(target + i, _mm_loadu_si128(source + i));
      }
    }
    _mm_sfence();
  }
#endif
  std::memcpy(to + done, from + done, bytes - done);
}

}  // namespace ferrule
