// Places in a shell line where quoting is not enough. Each class follows the line token by token.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ringfence {

enum class Quoting : std::uint8_t { none, single, twofold, arithmetic };

/// Knows the assignments and redirections that stand before a command's name.
class CommandPrefix {
 public:
  void follow(std::string_view token, Quoting quoting);
  /// Whether a second word after the one begun here would be run.
  bool takes_one_word() const;

 private:
  struct SimpleCommand {
    void end_word();

    bool is_in_a_word = false;  // Of the command around it, as a $(...) is.
    bool is_in_backticks = false;
    bool has_name = false;
    bool awaits_target = false;
    std::size_t open_braces = 0;
    std::string word;
  };
  void leave();

  std::vector<SimpleCommand> commands_{1};  // The innermost last.
};

/// Knows where bash evaluates a word outside ((...)), and so would run a $(...) in its subscript.
class BashArithmetic {
 public:
  void follow(std::string_view token, Quoting quoting);
  /// `before` and `after` are the line on each side of the place.
  bool is_here(std::string_view before, std::string_view after) const;

 private:
  /// A subscript, an array's (...), or a part of a ${...}.
  enum class Part : std::uint8_t { outside, subscript, array, name, colon, offset, word };
  bool opens_subscript(Quoting quoting) const;

  std::vector<Part> open_{Part::outside};
  char last_ = ' ';
};

}  // namespace ringfence
