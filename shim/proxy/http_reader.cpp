#include "shim/proxy/http_reader.hpp"

// One of Beast's asserts fails if the last chunk arrives byte by byte, although that is valid.
#define BOOST_DISABLE_ASSERTS
#include <boost/beast/http/basic_parser.hpp>
#include <boost/version.hpp>

#include <algorithm>

#include "core/support/text.hpp"

namespace ringfence {

namespace beast = boost::beast;

/// Beast has a parser type for each direction.
class HttpReader::Parser {
 public:
  virtual ~Parser() = default;
  virtual std::size_t feed(std::string_view bytes, beast::error_code& problem) = 0;
  virtual Part next_part() const = 0;
  virtual std::uint64_t length() const = 0;

  HttpHead head;
};

namespace {

template <bool IsRequest>
class BeastParser final : public HttpReader::Parser, beast::http::basic_parser<IsRequest> {
  using BeastText = beast::string_view;
  using Problem = beast::error_code;

 public:
  explicit BeastParser(bool has_no_body) {
    this->header_limit(kLongestHttpHead);
    this->body_limit(UINT64_MAX);
    this->skip(has_no_body);
  }

  std::size_t feed(std::string_view bytes, Problem& problem) override {
    return this->put(boost::asio::const_buffer(bytes.data(), bytes.size()), problem);
  }

  HttpReader::Part next_part() const override {
    if (!this->is_header_done()) return HttpReader::Part::head;
    if (this->is_done()) return HttpReader::Part::done;
    if (this->chunked()) return HttpReader::Part::chunks;
    return this->content_length() ? HttpReader::Part::counted : HttpReader::Part::until_close;
  }

  std::uint64_t length() const override { return this->content_length().value_or(0); }

 private:
  void on_request_impl(beast::http::verb /*known*/, BeastText method, BeastText target, int version,
                       Problem& /*problem*/) override {
    head = {std::string(method), std::string(target), 0, version % 10};
  }
  void on_response_impl(int status, BeastText /*reason*/, int /*version*/,
                        Problem& /*problem*/) override {
    head.status = status;
  }
  void on_field_impl(beast::http::field known, BeastText name, BeastText value,
                     Problem& problem) override {
    if (!IsRequest) return;
    if (head.fields.size() >= kMostHttpFields) {
      problem = beast::http::error::header_limit;
    } else if (this->is_header_done()) {
      check_trailer(known, problem);
    } else {
      head.fields.emplace_back(name, value);
    }
  }
#if BOOST_VERSION >= 109000  // Older ones pass trailers to `on_field_impl`.
  void on_trailer_field_impl(beast::http::field known, BeastText /*name*/, BeastText /*value*/,
                             Problem& problem) override {
    check_trailer(known, problem);
  }
#endif
  static void check_trailer(beast::http::field known, Problem& problem) {
    using beast::http::field;
    if (IsRequest && (known == field::host || known == field::content_length ||
                      known == field::transfer_encoding)) {
      problem = beast::http::error::bad_field;
    }
  }
  /// Refuses a line break in a quoted chunk extension, where a server might end the line.
  void on_chunk_header_impl(std::uint64_t /*size*/, BeastText extensions,
                            Problem& problem) override {
    if (extensions.find_first_of("\r\n") != BeastText::npos)
      problem = beast::http::error::bad_chunk;
  }
  std::size_t on_body_impl(BeastText body, Problem& /*problem*/) override { return body.size(); }
  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, BeastText body,
                                 Problem& /*problem*/) override {
    return body.size();
  }
  void on_header_impl(Problem& /*problem*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*size*/,
                         Problem& /*problem*/) override {}
  void on_finish_impl(Problem& /*problem*/) override {}
};

}  // namespace

std::vector<std::string_view> HttpHead::values_of(std::string_view name) const {
  std::vector<std::string_view> values;
  for (const auto& [each, value] : fields) {
    if (lower_case(each) == name) values.emplace_back(value);
  }
  return values;
}

HttpReader::HttpReader(std::unique_ptr<Parser> parser) : parser_(std::move(parser)) {}
HttpReader::HttpReader(HttpReader&&) noexcept = default;
HttpReader& HttpReader::operator=(HttpReader&&) noexcept = default;
HttpReader::~HttpReader() = default;

HttpReader HttpReader::for_request() {
  return HttpReader(std::make_unique<BeastParser<true>>(false));
}

HttpReader HttpReader::for_response(bool has_no_body) {
  return HttpReader(std::make_unique<BeastParser<false>>(has_no_body));
}

const HttpHead& HttpReader::head() const { return parser_->head; }

void HttpReader::skip(std::uint64_t count) {
  remaining_ -= count;
  if (remaining_ == 0) part_ = Part::done;
}

std::size_t HttpReader::take(std::string_view bytes) {
  if (part_ == Part::counted) {
    const auto count = static_cast<std::size_t>(std::min<std::uint64_t>(remaining_, bytes.size()));
    skip(count);
    return count;
  }
  if (bytes.empty() || (part_ != Part::head && part_ != Part::chunks)) return 0;
  const bool is_head = part_ == Part::head;
  // Refuse a first line that ends in a bare LF, since Beast would wait for ever for a CRLF.
  const std::size_t line_end =
      is_head && head_size_ == 0 ? bytes.find('\n') : std::string_view::npos;
  if (line_end != std::string_view::npos && !bytes.substr(0, line_end).ends_with('\r')) {
    part_ = Part::malformed;
    return 0;
  }
  beast::error_code problem;
  const std::size_t count = parser_->feed(bytes, problem);
  const bool wants_more = problem == beast::http::error::need_more;
  const std::size_t size = is_head ? head_size_ + (wants_more ? bytes.size() : count)
                                   : (wants_more ? bytes.size() - count : 0);
  if (is_head) head_size_ += count;
  if (size > kLongestHttpHead || problem == beast::http::error::header_limit) {
    part_ = Part::too_long;
  } else if (problem && !wants_more) {
    part_ = Part::malformed;
  } else {
    part_ = parser_->next_part();
    if (part_ == Part::counted) remaining_ = parser_->length();
  }
  return count;
}

}  // namespace ringfence
