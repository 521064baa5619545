// Writes a job as the JSON that parse.cpp reads.
#include <algorithm>

#include "core/job/keys.hpp"
#include "core/record/names.hpp"
#include "core/support/json_writer.hpp"
#include "core/support/text.hpp"

namespace ringfence {
namespace {

class JobWriter {
 public:
  void put(const std::string& text) {
    note(text);
    json.value(text);
  }
  void put(std::integral auto number) { json.value(number); }
  void put(std::uint64_t amount) {
    amount == kUnlimited ? put(std::string("unlimited")) : void(json.value(amount));
  }
  void put(Network network) { put(std::string(network == Network::host ? "host" : "none")); }
  void put(Duration time) { json.value(std::chrono::duration<double>(time).count()); }

  void put(const Mount& mount) {
    json.open('{');
    if (!mount.from.empty()) put_field("from", mount.from);
    put_field("to", mount.to);
    json.field("access", names_of(mount.access).at(static_cast<std::size_t>(mount.access)))
        .close('}');
  }

  void put(const Layer& layer) {
    json.open('{');
    put_field("from", layer.from);
    put_field("to", layer.to);
    json.close('}');
  }
  void put(const GivenFile& file) {
    const bool is_text = is_utf8(file.content);
    json.open('{').field(is_text ? "text" : "base64",
                         is_text ? file.content : to_base64(file.content));
    json.field("executable", file.executable).close('}');
  }

  template <class Value>
  void put(const std::optional<Value>& value) {
    value ? put(*value) : void(json.value(std::nullopt));
  }

  template <class Value>
  void put(const std::vector<Value>& values) {
    json.open('[');
    for (const Value& value : values) put(value);
    json.close(']');
  }

  template <class Value>
  void put(const std::map<std::string, Value>& values) {
    json.open('{');
    for (const auto& [name, value] : values) put_field(name, value);
    json.close('}');
  }

  void put_field(std::string_view name, const auto& value) {
    note(name);
    json.key(name);
    put(value);
  }

  JsonWriter json;
  std::string not_text;

 private:
  void note(std::string_view text) {
    if (!is_utf8(text)) not_text = quote(text);
  }
};

}  // namespace

Result<std::string> job_to_json(const Job& job) {
  static const Job kUnset;
  JobWriter writer;
  writer.json.open('{');
  for_each_key([&]<class Key>(const Key& key) {
    if constexpr (!kHasSyntax<Key, syntax::None>) {
      // `read_cwd` is always written, because its default differs from one command to another.
      const bool is_always_given = key.option.key == key_name(&Job::read_cwd);
      if (is_always_given || job.*key.member != kUnset.*key.member)
        writer.put_field(key.option.key, job.*key.member);
    }
  });
  if (writer.not_text.empty()) return writer.json.close('}').take();
  return bad_input(writer.not_text + " is not UTF-8, so JSON cannot hold it; leave out --json");
}

}  // namespace ringfence
