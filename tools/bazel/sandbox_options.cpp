#include "tools/bazel/sandbox_options.hpp"

#include <algorithm>
#include <map>

#include "core/os/os.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

constexpr int kDeepestArgumentFile = 32;

Status expand_into(Words& expanded, std::string_view word, int depth) {
  if (!word.starts_with('@')) {
    expanded.emplace_back(word);
    return Ok{};
  }
  if (depth == kDeepestArgumentFile)
    return bad_input(quote(word) + " leads back to itself; remove that line from the file");
  const std::string text = RF_TRY(read_file(AT_FDCWD, std::string(word.substr(1))));
  if (text.find('\0') != std::string::npos)
    return bad_input(quote(word) + " holds a NUL byte; write one argument on each line, in UTF-8");
  for (const std::string_view line : split(text, '\n'))
    RF_CHECK(expand_into(expanded, line, depth + 1));
  return Ok{};
}

Result<Words> expand_files(const Words& words) {
  const auto separator = std::ranges::find(words, "--");
  Words expanded;
  for (auto word = words.begin(); word != separator; ++word)
    RF_CHECK(expand_into(expanded, *word, 0));
  expanded.insert(expanded.end(), separator, words.end());
  return expanded;
}

class OptionReader {
 public:
  explicit OptionReader(Words words) : words_(std::move(words)) {}

  Result<SandboxOptions> read() {
    while (next_ < words_.size() && words_[next_].size() > 1 && words_[next_][0] == '-') {
      const std::string_view word = words_[next_++];
      if (word == "--") break;
      if (word.starts_with("--")) return unknown(word);
      for (rest_ = word.substr(1); !rest_.empty();) {
        const char letter = rest_[0];
        rest_.remove_prefix(1);
        RF_CHECK(take(letter));
        last_letter_ = letter;
      }
    }
    options_.command.assign(words_.begin() + static_cast<std::ptrdiff_t>(next_), words_.end());
    if (options_.command.empty()) return bad_input("there is no command; give one after --");
    if (options_.is_root && options_.is_nobody)
      return bad_input("-R and -U exclude each other; keep one");
    if (options_.has_no_network && options_.has_only_loopback)
      return bad_input("-n and -N exclude each other; keep one");
    return std::move(options_);
  }

 private:
  static Error unknown(std::string_view option) {
    return bad_input(
        "unknown option " + quote(option) +
        "; --help lists those of Bazel 4 to 9, and Ringfence's own go in RINGFENCE_OPTIONS");
  }

  bool* switch_for(char letter) {
    const std::map<char, bool*> switches{
        {'i', &options_.stops_on_sigint}, {'H', &options_.is_localhost},
        {'n', &options_.has_no_network},  {'N', &options_.has_only_loopback},
        {'R', &options_.is_root},         {'U', &options_.is_nobody},
        {'P', &options_.is_in_tty_group}, {'D', &options_.debugs},
        {'p', &options_.is_persistent}};
    return switches.contains(letter) ? switches.at(letter) : nullptr;
  }

  /// Before Bazel 7, -D has no value. Bazel always puts -- before the command.
  bool debug_file_follows() const {
    if (!rest_.empty()) return rest_.starts_with('/');
    const auto next = words_.begin() + static_cast<std::ptrdiff_t>(next_);
    return next != words_.end() && next->starts_with('/') &&
           std::find(next, words_.end(), "--") != words_.end();
  }

  Status take(char letter) {
    const std::string name{'-', letter};
    if (std::string_view("WTtlLweMmShC").find(letter) == std::string_view::npos) {
      bool* setting = switch_for(letter);
      if (setting == nullptr) return unknown(name);
      *setting = true;
      if (letter != 'D' || !debug_file_follows()) return Ok{};
    }
    if (rest_.empty() && next_ == words_.size()) return bad_input(name + " needs a value");
    const std::string value(rest_.empty() ? std::string_view(words_[next_++])
                                          : std::exchange(rest_, {}));
    if (const Status set = set_value(letter, value); !set) return within(name, set.error());
    return Ok{};
  }

  static Status set_once(std::string& target, const std::string& value) {
    if (!target.empty()) return bad_input("it is given twice; keep one");
    target = value;
    return Ok{};
  }

  Status set_value(char letter, const std::string& value) {
    if (std::string_view("WweMmhC").find(letter) != std::string_view::npos &&
        !value.starts_with('/'))
      return bad_input(quote(value) + " is relative; give an absolute path");
    switch (letter) {
      case 'T':
      case 't': {
        // Bazel's linux-sandbox drops a fraction, so 1.5 means 1.
        const auto seconds =
            to_number<std::uint32_t>(std::string_view(value).substr(0, value.find('.')));
        if (!seconds) return bad_input(quote(value) + " is not a number of seconds");
        (letter == 'T' ? options_.timeout_seconds : options_.grace_seconds) = *seconds;
        return Ok{};
      }
      case 'w':
      case 'e':
        (letter == 'w' ? options_.writable : options_.in_memory).push_back(value);
        return Ok{};
      case 'M':
        options_.mounts.push_back({value, value});
        return Ok{};
      case 'm':
        if (last_letter_ != 'M') return bad_input("it must come right after its -M");
        options_.mounts.back().target = value;
        return Ok{};
      case 'W':
        return set_once(options_.working_directory, value);
      case 'l':
        return set_once(options_.stdout_path, value);
      case 'L':
        return set_once(options_.stderr_path, value);
      case 'S':
        return set_once(options_.statistics_path, value);
      case 'h':
        return set_once(options_.root, value);
      case 'C':
        options_.cgroups.push_back(value);
        return Ok{};
      default:
        return set_once(options_.debug_path, value);
    }
  }

  Words words_;
  std::size_t next_ = 0;
  std::string_view rest_;  // The unread part of the current word.
  char last_letter_ = 0;
  SandboxOptions options_;
};

}  // namespace

Result<SandboxOptions> SandboxOptions::parse(const Words& words) {
  return OptionReader(RF_TRY(expand_files(words))).read();
}

const std::string_view kSandboxHelp = R"(Usage: ringfence-linux-sandbox [options] -- CMD [ARG...]

Takes the place of Bazel's linux-sandbox, versions 4 to 9. The command sees the host, read-only.

  -W DIR            start the command in DIR, which it may write (default: the current directory)
  -w PATH           let the command write PATH too
  -e DIR            mount an empty directory in memory at DIR
  -M FROM [-m TO]   show FROM at TO, read-only unless -w names TO
  -h DIR            use DIR as the root, with only what -M adds
  -N, -n            give it a network with only a loopback (-N), or without even that (-n)
  -T SECONDS        stop it after this long
  -t SECONDS        time from SIGTERM to SIGKILL (default: SIGKILL at once)
  -i                stop it on SIGINT as on SIGTERM
  -p                keep running if only the thread that started the wrapper ends
  -l FILE, -L FILE  send stdout (-l) or stderr (-L) to FILE
  -S FILE           write its statistics to FILE, for Bazel
  -H                set its host name to localhost
  -R, -U, -P        run it as root (-R), as nobody (-U), or in the group tty (-P)
  -C DIR            run it in this cgroup; with v1, give one for each hierarchy
  -D [FILE]         describe how it is run, on stderr or in FILE
  @FILE             read arguments from FILE, one on each line

RINGFENCE_OPTIONS adds options of ringfence run, such as --memory, --hide or --allow.
RINGFENCE_SERVER names the socket of a ringfence serve to go through. See bazel.md in the manual.
)";

}  // namespace ringfence
