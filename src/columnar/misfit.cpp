#include "columnar/misfit.hpp"

#include "columnar/bitmap.hpp"

namespace ferrule::columnar {
namespace {

// The elements of list `i`, as a range of the child.
struct Elements {
  const Array& array;
  int64_t first;
  int64_t count;

  Elements(const Array& list, int64_t i)
      : array(list.children[0]), first(list.begin_of(i)), count(list.end_of(i) - first) {}
  bool has_null() const { return any_null(array.validity, array.offset + first, count); }
};

// Empty if there is none. `at` is the vector's element number in its members.
std::string sparse_fault(const Array& vectors, int64_t at, int64_t values) {
  const Array& sizes = vectors.children[kVectorSize];
  if (sizes.is_null(at) || sizes.value<int32_t>(at) < 0) {
    return "a sparse vector needs a `size` of 0 or more";
  }
  if (vectors.children[kVectorIndices].is_null(at)) return "a sparse vector needs `indices`";
  const Elements indices(vectors.children[kVectorIndices], at);
  if (indices.has_null()) return "a sparse vector's `indices` must not hold a null";
  if (indices.count != values) {
    return text("a sparse vector needs as many indices as values, but has {} and {}", indices.count,
                values);
  }
  const auto size = sizes.value<int32_t>(at);
  int32_t previous = -1;
  for (int64_t i = 0; i < indices.count; ++i) {
    const auto index = indices.array.value<int32_t>(indices.first + i);
    if (index < 0 || index >= size) {
      return text("index {} is outside a sparse vector of size {}", index, size);
    }
    if (index <= previous) {
      return text("a sparse vector's indices must increase, but {} follows {}", index, previous);
    }
    previous = index;
  }
  return {};
}

std::string vector_fault(const Array& vectors, int64_t at) {
  const Array& kinds = vectors.children[kVectorType];
  if (kinds.is_null(at) || kinds.value<uint8_t>(at) > 1) {
    return "a vector's `type` must be 0 (sparse) or 1 (dense)";
  }
  if (vectors.children[kVectorValues].is_null(at)) return "a vector needs `values`";
  const Elements values(vectors.children[kVectorValues], at);
  if (values.has_null()) return "a vector's values must not hold a null. Use NaN instead.";
  return kinds.value<uint8_t>(at) == 1 ? std::string() : sparse_fault(vectors, at, values.count);
}

bool has_rules(const Field& field) {
  return !field.nullable || field.type == Type::Map || is_vector(field) ||
         std::any_of(field.children.begin(), field.children.end(), has_rules);
}

enum class Role { Value, Entries, Key };

void check_range(const Field& field, Role role, const Array& array, int64_t first, int64_t count,
                 const Path& path) {
  if (count == 0 || (role == Role::Value && !has_rules(field))) return;
  const auto on_null = [&](int64_t at, int64_t) {
    if (role != Role::Value) throw Misfit(path, at, "a map's keys and entries cannot be null");
    if (!field.nullable) {
      throw Misfit(
          path, at,
          "a null does not fit a field that is not nullable. Make it nullable in the schema.");
    }
  };
  const bool vector = is_vector(field);
  const auto on_valid = [&](int64_t run_first, int64_t run_count) {
    for (int64_t i = run_first; vector && i < run_first + run_count; ++i) {
      const std::string fault = vector_fault(array, array.offset + i);
      if (!fault.empty()) throw Misfit(path, i, fault);
    }
    for (size_t i = 0; i < field.children.size(); ++i) {
      Role child_role = field.type == Type::Map ? Role::Entries : Role::Value;
      if (role == Role::Entries && i == 0) child_role = Role::Key;
      descend(field.type, array, run_first, run_count, [&](int64_t from, int64_t size) {
        check_range(field.children[i], child_role, array.children[i], from, size,
                    path.child(field, i));
      });
    }
  };
  if (field.type == Type::Null) {
    on_null(first, count);
  } else {
    for_each_run(array.validity, array.offset, first, count, on_valid, on_null);
  }
}

}  // namespace

void check_values(const Field& field, const Array& array, const Path& path) {
  check_range(field, Role::Value, array, 0, array.length, path);
}

}  // namespace ferrule::columnar
