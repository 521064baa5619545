#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ringfence {

/// The size limit for a message's head, and for each line of a chunked body.
inline constexpr std::size_t kLongestHttpHead = 64U << 10U;

inline constexpr std::size_t kMostHttpFields = 256;

struct HttpHead {
  std::string method;
  std::string target;
  int status = 0;
  int minor_version = 1;
  std::vector<std::pair<std::string, std::string>> fields;  ///< Empty for a response.

  /// `name` is in lower case.
  std::vector<std::string_view> values_of(std::string_view name) const;
};

/// Finds the parts of one HTTP/1 message, and keeps only its head.
class HttpReader {
 public:
  enum class Part : std::uint8_t { head, counted, chunks, until_close, done, malformed, too_long };

  static HttpReader for_request();
  static HttpReader for_response(bool has_no_body);
  HttpReader(HttpReader&& other) noexcept;
  HttpReader& operator=(HttpReader&& other) noexcept;
  ~HttpReader();

  /// Consumes as much of `bytes` as can be parsed of the current part, and returns the count. The
  /// caller must pass the rest again.
  std::size_t take(std::string_view bytes);
  Part part() const { return part_; }
  const HttpHead& head() const;
  /// The bytes left of a `counted` (Content-Length) body. They can be passed to `take`, or skipped.
  std::uint64_t remaining() const { return part_ == Part::counted ? remaining_ : 0; }
  void skip(std::uint64_t count);

  class Parser;

 private:
  explicit HttpReader(std::unique_ptr<Parser> parser);

  std::unique_ptr<Parser> parser_;
  Part part_ = Part::head;
  std::size_t head_size_ = 0;
  std::uint64_t remaining_ = 0;
};

}  // namespace ringfence
