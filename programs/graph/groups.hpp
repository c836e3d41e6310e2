// Lists of numbers by key, in compressed rows.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>

#include "graph/array.hpp"

namespace ferrule::graph {

class Groups {
 public:
  static constexpr size_t look_ahead = 48;  // values that may be read past the end of any list

  // Puts value_of(i) in the list of keys[i], which must be below `count`.
  template <typename Function>
  Groups(const Array<uint32_t>& keys, size_t count, const Function& value_of)
      : starts_(count + 2, 0), values_(keys.size() + look_ahead) {
    std::fill_n(values_.data() + keys.size(), look_ahead, 0);
    // Counted two places on, so that filling the lists leaves each start where it belongs.
    for (const uint32_t key : keys) ++starts_[size_t{key} + 2];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    uint32_t* next = starts_.data() + 1;
    constexpr size_t ahead = 24;
    for (size_t i = 0; i < keys.size(); ++i) {
      if (i + 2 * ahead < keys.size()) {
        __builtin_prefetch(next + keys[i + 2 * ahead]);
        __builtin_prefetch(values_.data() + next[keys[i + ahead]]);
      }
      values_[next[keys[i]]++] = value_of(i);
    }
  }

  std::span<const uint32_t> operator[](size_t key) const {
    return {values_.data() + starts_[key], values_.data() + starts_[key + 1]};
  }

 private:
  Array<uint32_t> starts_;
  Array<uint32_t> values_;
};

}  // namespace ferrule::graph
