// What identifies a job: the hash that is its `key`, and the members that its record repeats.
#include "core/job/keys.hpp"
#include "core/support/hash_set.hpp"
#include "ringfence/record.hpp"

namespace ringfence {
namespace {

constexpr char kRepeatLetter = 'r';

constexpr bool each_letter_has_one_place() {
  std::size_t letters = 0;
  bool placed = kKeyLetters.find(kRepeatLetter) == std::string_view::npos;
  for_each_key([&](const auto& key) {
    if (key.traits.letter == 0) return;
    ++letters;
    placed = placed && kKeyLetters.find(key.traits.letter) != std::string_view::npos;
  });
  return placed && letters == kKeyLetters.size();
}
static_assert(each_letter_has_one_place(), "kKeyLetters must list each letter of kJobKeys");

// Stored records depend on this encoding. An absent part adds nothing, so a key that is added
// later leaves the hashes of older jobs as they are.
struct KeyEncoding {
  std::string bytes;

  void add_part(char letter, std::string_view text) {
    bytes += letter + std::to_string(text.size()) + ':';
    bytes += text;
  }
  void add(char letter, const std::string& text) {
    if (!text.empty()) add_part(letter, text);
  }
  void add(char letter, const std::optional<std::string>& text) {
    if (text) add_part(letter, *text);
  }
  void add(char letter, const std::vector<std::string>& words) {
    for (const std::string& word : words) add_part(letter, word);
  }
  void add(char letter, const decltype(Job::env)& variables) {
    for (const auto& [name, value] : variables)
      add_part(letter, value ? name + '=' + *value : name);
  }
  void add(char letter, const decltype(Job::label)& labels) {
    for (const auto& [name, value] : labels) {
      add_part(letter, name);
      add_part(letter, value);
    }
  }
  void add(char letter, const decltype(Job::files)& files) {
    for (const auto& [path, file] : files) {
      add_part(letter, path);
      add_part(letter, (file.executable ? 'x' : '-') + hash_text_wide(file.content));
    }
  }
};

template <class Key>
constexpr bool kCanBeHashed = requires(KeyEncoding encoding, Job job, Key key) {
  encoding.add('a', job.*key.member);
};
static_assert(std::apply(
                  [](auto... key) {
                    return ((key.traits.letter == 0 || kCanBeHashed<decltype(key)>)&&...);
                  },
                  kJobKeys),
              "KeyEncoding needs a case for each key with a letter");

}  // namespace

std::string job_key(const Job& job, std::uint64_t repeat) {
  KeyEncoding encoding;
  for (const char letter : kKeyLetters) {
    for_each_key([&]<class Key>(const Key& key) {
      if constexpr (kCanBeHashed<Key>) {
        if (key.traits.letter == letter) encoding.add(letter, job.*key.member);
      }
    });
  }
  if (repeat > 0) encoding.add_part(kRepeatLetter, std::to_string(repeat));
  return hash_text_wide(encoding.bytes);
}

bool counts_in_job_key(std::string_view key) {
  bool counts = false;
  for_each_key(
      [&](const auto& each) { counts |= each.option.key == key && each.traits.letter != 0; });
  return counts;
}

void copy_identity(const Job& job, Record& record) {
  record.id = job.id;
  record.seq = job.seq;
  record.key = job.key;
  if (!job.identity.empty()) record.identity = job.identity;
  record.attempt = job.attempt;
  record.argv = job.argv;
  record.shell = job.shell;
  record.labels = job.label;
}

}  // namespace ringfence
