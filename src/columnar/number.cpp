#include "columnar/number.hpp"

#include <algorithm>
#include <bit>
#include <charconv>

namespace ferrule::columnar {

float half_to_float(uint16_t half) {
  const uint32_t sign = (half & 0x8000U) << 16;
  const uint32_t rest = half & 0x7FFFU;
  uint32_t magnitude = (rest << 13) + ((127U - 15U) << 23);    // the exponents' biases differ
  if (rest >= 0x7C00) magnitude = (rest << 13) | 0x7F800000U;  // infinity or NaN
  if (rest < 0x0400) magnitude = std::bit_cast<uint32_t>(static_cast<float>(rest) * 0x1p-24F);
  return std::bit_cast<float>(sign | magnitude);
}

char* print_decimal(char* out, Int128 value, int scale) {
  auto rest = static_cast<unsigned __int128>(value);
  if (value < 0) {
    *out++ = '-';
    rest = -rest;
  }
  char* const first = out;
  for (int place = 0; rest > 0 || place <= scale; ++place, rest /= 10) {
    if (place == scale && scale > 0) *out++ = '.';
    *out++ = static_cast<char>('0' + static_cast<int>(rest % 10));
  }
  std::reverse(first, out);
  return out;
}

std::string decimal_text(Int128 unscaled, int scale) {
  std::array<char, kMaxDecimalText> printed{};
  return {printed.data(), print_decimal(printed.data(), unscaled, scale)};
}

double decimal_to_double(Int128 unscaled, int scale) {
  // Within these bounds both operands are exact, so the division rounds only once.
  if (fits_digits(unscaled, 15) && scale <= 18) {
    return static_cast<double>(static_cast<int64_t>(unscaled)) /
           static_cast<double>(static_cast<int64_t>(kPowersOfTen[scale]));
  }
  const std::string digits = decimal_text(unscaled, scale);
  double value = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return value;
}

}  // namespace ferrule::columnar
