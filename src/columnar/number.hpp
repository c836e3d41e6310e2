// Fixed-width values in buffers that may be misaligned, and the arithmetic of decimals.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string>

#include "columnar/schema.hpp"

namespace ferrule::columnar {

using Int128 = __int128_t;

template <typename T>
T load(const void* values, int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const uint8_t*>(values) + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void store(uint8_t* values, int64_t index, T value) {
  std::memcpy(values + index * sizeof(T), &value, sizeof(T));
}

inline constexpr auto kPowersOfTen = [] {
  std::array<Int128, kMaxPrecision + 1> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

inline bool fits_digits(Int128 value, int digits) {
  return value < kPowersOfTen[digits] && value > -kPowersOfTen[digits];
}

// From IEEE 754 binary16.
float half_to_float(uint16_t half);

// "-0.050" for -50 at scale 3. The first writes at most kMaxDecimalText bytes, and returns their
// end.
inline constexpr size_t kMaxDecimalText = 41;
char* print_decimal(char* out, Int128 value, int scale);
std::string decimal_text(Int128 unscaled, int scale);

// The nearest double.
double decimal_to_double(Int128 unscaled, int scale);

}  // namespace ferrule::columnar
