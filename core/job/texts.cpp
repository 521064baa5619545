#include "core/job/keys.hpp"
#include "core/support/text.hpp"

namespace ringfence {

Status rewrite_job_texts(Job& job, const std::function<std::string(std::string_view)>& rewrite) {
  return try_each_key([&]<class Key>(const Key& key) -> Status {
    [[maybe_unused]] auto& value = job.*key.member;
    if constexpr (kHasSyntax<Key, syntax::Id, syntax::Path, syntax::Word>) {
      if (value.empty()) return Ok{};
      value = rewrite(value);
      // Empty would mean "not set", and the job would run without what was asked for.
      if (value.empty()) return within(key.option.key, bad_input("it would be empty"));
    } else if constexpr (kHasSyntax<Key, syntax::Content>) {
      if (value) value = rewrite(*value);
    } else if constexpr (kHasSyntax<Key, syntax::Paths, syntax::Names, syntax::Counted,
                                    syntax::Rules>) {
      for (std::string& path : value) path = rewrite(path);
    } else if constexpr (kHasSyntax<Key, syntax::Mounts, syntax::Layers>) {
      for (auto& mount : value) {
        if (!mount.from.empty()) mount.from = rewrite(mount.from);
        mount.to = rewrite(mount.to);
      }
    } else if constexpr (kHasSyntax<Key, syntax::Variables>) {
      for (auto& [name, setting] : value) {
        if (setting) setting = rewrite(*setting);
      }
    } else if constexpr (kHasSyntax<Key, syntax::Labels>) {
      for (auto& [name, text] : value) text = rewrite(text);
    } else {
      static_assert(kHasSyntax<Key, syntax::Argv, syntax::Text, syntax::Files, syntax::Switch,
                               syntax::Net, syntax::Time, syntax::Size, syntax::Count,
                               syntax::Integer, syntax::Modules, syntax::Codes, syntax::None>,
                    "say whether this syntax takes placeholders");
    }
    return Ok{};
  });
}

}  // namespace ringfence
