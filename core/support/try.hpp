#pragma once

#include <utility>

#include "ringfence/result.hpp"

/// Yields the value of a Result, or returns its error from the enclosing function. In a braced
/// initializer, never use it after a member that owns a resource: Clang 14 would leak that member.
#define RF_TRY(...) RF_TRY_AS(RF_UNIQUE(__COUNTER__), __VA_ARGS__)

/// Returns the error of a Result, if it has one, from the enclosing function.
#define RF_CHECK(...) RF_CHECK_AS(RF_UNIQUE(__COUNTER__), __VA_ARGS__)

// Each use gets a variable name of its own, so that uses can nest.
#define RF_PASTE(number) rf_result_##number
#define RF_UNIQUE(number) RF_PASTE(number)
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here
#define RF_TRY_AS(name, ...)        \
  __extension__({                   \
    auto&& name = (__VA_ARGS__);    \
    if (!name) return name.error(); \
    std::move(*name);               \
  })
#define RF_CHECK_AS(name, ...)                                   \
  do {                                                           \
    if (auto&& name = (__VA_ARGS__); !name) return name.error(); \
  } while (false)
// NOLINTEND(bugprone-macro-parentheses)
