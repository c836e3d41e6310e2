// The operations on vectors of doubles that the linear models need, with internal linkage.
#pragma once

#include <cstdint>

#include "estimator/lanes.hpp"

namespace ferrule::linear {
namespace {

using estimator::Doubles;
using estimator::greatest;
using estimator::load;
using estimator::store;
using estimator::vector_bytes;

constexpr size_t lanes = estimator::double_lanes;

using Longs = int64_t __attribute__((vector_size(vector_bytes)));

// Subtracting zero changes no number, so this compiles to a broadcast.
FERRULE_INLINE Doubles splat(double value) { return value - Doubles{}; }

// Reads fewer values than a vector holds, and nothing past them. The other lanes are zero.
FERRULE_INLINE Doubles load_first(const double* from, size_t count) {
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_pd((1U << count) - 1, from);
#elif defined(__AVX2__)
  return _mm256_maskload_pd(from, __m256i(Longs{0, 1, 2, 3} < static_cast<int64_t>(count)));
#else
  return Doubles{count > 0 ? *from : 0, 0};
#endif
}

// Calls step(j, read) for each vector of a row's length. read(row) gives the values from row[j] on.
template <typename Step>
FERRULE_INLINE void along_row(size_t length, Step step) {
  size_t j = 0;
  for (; j + lanes <= length; j += lanes) {
    step(j, [j](const double* row) { return load<Doubles>(row + j); });
  }
  if (j < length) step(j, [=](const double* row) { return load_first(row + j, length - j); });
}

FERRULE_INLINE double total(Doubles vector) {
#if defined(__AVX512F__)
  const auto four = __builtin_shufflevector(vector, vector, 0, 1, 2, 3) +
                    __builtin_shufflevector(vector, vector, 4, 5, 6, 7);
#elif defined(__AVX2__)
  const auto four = vector;
#endif
#if defined(__AVX2__)
  const auto two =
      __builtin_shufflevector(four, four, 0, 1) + __builtin_shufflevector(four, four, 2, 3);
#else
  const auto two = vector;
#endif
  return two[0] + two[1];
}

// Steps over `bytes`, and asks for as many cache lines of the block after theirs. It takes them
// from the block's quarters in turn, since memory serves four streams quicker than one.
FERRULE_INLINE void prefetch(uintptr_t& address, size_t bytes) {
  constexpr size_t line = 64;
  constexpr size_t block = 32 << 10;
  constexpr size_t streams = 4;
  for (size_t at = 0; at < bytes; at += line) {
    const size_t turn = (address + at) % block / line;
    const uintptr_t next = ((address + at) / block + 1) * block;
    const uintptr_t wanted = next + turn % streams * (block / streams) + turn / streams * line;
    __builtin_prefetch(reinterpret_cast<const void*>(wanted), 0, 2);
  }
  address += bytes;
}

}  // namespace
}  // namespace ferrule::linear
