// A job in which no member has its default, made from the table of keys.
#pragma once

#include <string>

#include "core/job/keys.hpp"
#include "core/support/json_writer.hpp"
#include "core/support/text.hpp"

namespace ringfence {

/// A JSON value that differs from key to key, so that two keys which were swapped would show.
template <class Key>
std::string sample_value(const Key& key, int number) {
  const std::string name(key.option.key);
  if constexpr (kHasSyntax<Key, syntax::Argv, syntax::Paths, syntax::Names, syntax::Counted>) {
    return R"(["a-)" + name + R"(","b"])";
  } else if constexpr (kHasSyntax<Key, syntax::Modules>) {
    return R"(["a.b","c"])";
  } else if constexpr (kHasSyntax<Key, syntax::Codes>) {
    return "[10,20]";
  } else if constexpr (kHasSyntax<Key, syntax::Variables>) {
    return R"({"SET":"value","PASSED":null})";
  } else if constexpr (kHasSyntax<Key, syntax::Labels>) {
    return R"({"name":"text"})";
  } else if constexpr (kHasSyntax<Key, syntax::Mounts>) {
    return R"(["from:/to:overlay",{"to":"/empty","access":"scratch"}])";
  } else if constexpr (kHasSyntax<Key, syntax::Layers>) {
    return R"(["from:/to",{"from":"/a:b","to":"/"}])";
  } else if constexpr (kHasSyntax<Key, syntax::Files>) {
    return R"({"a":"text","b":{"base64":"/w==","executable":true}})";
  } else if constexpr (kHasSyntax<Key, syntax::Switch>) {
    return Job().*key.member ? "false" : "true";
  } else if constexpr (kHasSyntax<Key, syntax::Net>) {
    return R"("none")";
  } else if constexpr (kHasSyntax<Key, syntax::Rules>) {
    return R"(["10.0.0.)" + std::to_string(number) + R"("])";
  } else if constexpr (kHasSyntax<Key, syntax::Time, syntax::Size, syntax::Count, syntax::Integer,
                                  syntax::Word>) {
    return std::to_string(number);
  } else {
    return '"' + name + '"';
  }
}

/// `shell`, `stdin`, `interactive` and `expect` are not parsed, since they exclude other keys.
inline Job job_with_every_key() {
  JsonWriter json;
  json.open('{');
  int number = 100;
  for_each_key([&](const auto& key) {
    const std::string_view name = key.option.key;
    if (name.empty() || is_among(name, "shell stdin interactive expect")) return;
    json.key(name).raw(sample_value(key, ++number));
  });
  Job job = *parse_job(json.close('}').take());
  job.cpu = 1;
  job.protect = {"results"};
  job.descriptor_map = {{62, 3}};
  job.report_start = job.stream_output = true;
  job.seq = 2;
  job.attempt = 3;
  job.key = "key";
  job.identity = "identity";
  return job;
}

}  // namespace ringfence
