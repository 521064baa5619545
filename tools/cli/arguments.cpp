#include "tools/cli/arguments.hpp"

#include <getopt.h>

#include <algorithm>
#include <mutex>

#include "core/os/os.hpp"
#include "core/support/equivalents.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

constexpr int kOperand = 1;
constexpr int kFirstLongCode = 256;

class Parser {
 public:
  Parser(const Usage& usage, Words words)
      : words_(std::move(words)),
        letters_(usage.takes_a_command ? "+:" : "-:"),
        takes_a_template_(usage.takes_a_template) {
    words_.insert(words_.begin(), "ringfence");
    flags_.push_back(&help_);
    for (const FlagGroup& group : usage.groups) {
      for (const Flag& flag : group.flags) flags_.push_back(&flag);
    }
    for (const Flag* flag : flags_) {
      int argument = flag->values.empty() ? no_argument : required_argument;
      if (flag->value_is_optional) argument = optional_argument;
      const int code = kFirstLongCode + static_cast<int>(table_.size());
      table_.push_back({flag->name.c_str(), argument, nullptr, code});
      if (flag->letter != 0) (letters_ += flag->letter) += argument == required_argument ? ":" : "";
    }
    table_.push_back({});
  }

  Result<Arguments> parse() {
    const auto argv = c_strings(words_);
    opterr = optind = 0;
    while (!arguments_.wants_help) {
      const std::size_t at = std::max<std::size_t>(position(), 1);
      // NOLINTNEXTLINE(concurrency-mt-unsafe): `parse_arguments` holds a lock
      const int code = getopt_long(static_cast<int>(words_.size()), argv.data(), letters_.c_str(),
                                   table_.data(), nullptr);
      if (code == -1) {
        arguments_.had_separator = at < words_.size() && words_[at] == "--";
        arguments_.before_separator = arguments_.operands.size();
        break;
      }
      if (code != kOperand) {
        RF_CHECK(take_option(code, words_[at]));
        continue;
      }
      arguments_.operands.emplace_back(optarg);
      // Stop parsing options at a template, since its words and items may look like options.
      const auto is_list = [](const std::string& word) { return word.starts_with(":::"); };
      if (takes_a_template_ && std::any_of(words_.begin() + optind - 1, words_.end(), is_list))
        break;
    }
    arguments_.operands.insert(arguments_.operands.end(), words_.begin() + optind, words_.end());
    return std::move(arguments_);
  }

 private:
  static std::size_t position() { return static_cast<std::size_t>(optind); }

  Error unknown(const std::string& spelling) const {
    if (!spelling.starts_with("--")) {
      const auto advice =
          takes_a_template_ ? advice_on_option(spelling.substr(0, 2)) : std::nullopt;
      return bad_input("unknown option " + quote(spelling) +
                       (advice ? "; " + std::string(*advice) : "") +
                       "; if it belongs to your command, put -- before the command");
    }
    std::vector<std::string_view> names;
    for (const Flag* flag : flags_) names.push_back(flag->name);
    const std::string name = spelling.substr(2);
    std::string advice = "it is not supported; --help lists the options";
    if (const auto guess = near_miss(name, names))
      advice = "did you mean --" + std::string(*guess) + '?';
    return bad_input("unknown option " + quote(spelling) + "; " +
                     std::string(advice_on_option(name).value_or(advice)));
  }

  Status take_option(int code, const std::string& word) {
    const std::string spelling = word.substr(0, word.find('='));
    if (code == ':') return bad_input(printable(spelling) + " needs a value");
    if (code == '?' && optopt >= kFirstLongCode) {
      return bad_input(printable(spelling) + " takes no value");
    }
    if (code == '?') return unknown(spelling);
    const Flag& flag = code >= kFirstLongCode
                           ? *flags_[static_cast<std::size_t>(code - kFirstLongCode)]
                           : **std::ranges::find(flags_, code, &Flag::letter);
    // An abbreviation that works today would break when a later release adds an option.
    if (code >= kFirstLongCode && spelling != "--" + flag.name) return unknown(spelling);

    Words values;
    if (!flag.values.empty() && optarg != nullptr) values.emplace_back(optarg);
    for (; !values.empty() && values.size() < split(flag.values, ' ').size(); ++optind) {
      if (position() == words_.size()) return bad_input("--" + flag.name + " needs " + flag.values);
      values.push_back(words_[position()]);
    }
    if (auto applied = flag.apply(values); !applied)
      return within("--" + flag.name, applied.error());
    values.insert(values.begin(), "--" + flag.name);
    arguments_.given.push_back(std::move(values));
    return Ok{};
  }

  Words words_;
  std::string letters_;
  bool takes_a_template_;
  Arguments arguments_;
  Flag help_ = switch_flag("help", 'h', "", arguments_.wants_help);
  std::vector<const Flag*> flags_;
  std::vector<option> table_;
};

}  // namespace

Result<Arguments> parse_arguments(const Usage& usage, const Words& words) {
  static std::mutex getopts_state;
  const std::scoped_lock lock(getopts_state);
  return Parser(usage, words).parse();
}

Flag switch_flag(std::string name, char letter, std::string help, bool& target) {
  return {std::move(name), letter, "", std::move(help), [&target](const Words&) -> Status {
            target = true;
            return Ok{};
          }};
}

Flag text_flag(std::string name, char letter, std::string value, std::string help,
               std::string& target) {
  return parsed_flag(std::move(name), letter, std::move(value), std::move(help), target,
                     [](const std::string& text) -> Result<std::string> {
                       if (text.empty()) return bad_input("the value is empty");
                       return text;
                     });
}

Flag list_flag(std::string name, char letter, std::string value, std::string help, Words& target) {
  return {std::move(name), letter, std::move(value), std::move(help),
          [&target](const Words& values) -> Status {
            target.push_back(values[0]);
            return Ok{};
          }};
}

Result<std::size_t> parse_whole(std::string_view text) {
  const auto number = to_number<std::uint32_t>(text);
  if (!number) return bad_input(quote(text) + " is not a whole number");
  return *number;
}

Result<std::size_t> parse_positive(std::string_view text) {
  const std::size_t number = RF_TRY(parse_whole(text));
  if (number == 0) return bad_input("must be at least 1");
  return number;
}

}  // namespace ringfence
