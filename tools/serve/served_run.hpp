#pragma once

#include "tools/run/session.hpp"
#include "tools/serve/conversation.hpp"

namespace ringfence {

/// A `RunSession` for a client of the server. It parses the client's command line on top of the
/// server's defaults, and keeps the client's descriptors until the job has them.
class ServedRun {
 public:
  /// Events are added to `out`.
  ServedRun(Service& service, Conversation& conversation, std::string& out);

  /// Takes the `run` request, and each request after it.
  void handle(const ClientRequest& request, std::vector<Fd> passed);
  void pass_on(const Event& event);
  void pass_on_stop() { session_.pass_on_stop(); }
  bool kills_on_close() const { return kills_on_close_; }

 private:
  Status carry_out(const ClientRequest& request, std::vector<Fd> passed);
  Status begin(const ClientRequest& request);
  Status check_fits_server(const Options& asked, const Arguments& arguments) const;
  Status submit(const ClientOptions& caller, const Job& job);

  Service& service_;
  Conversation& conversation_;
  std::string& out_;
  RunSession session_;
  std::map<int, Fd> passed_;
  bool has_begun_ = false;
  bool kills_on_close_ = false;
};

}  // namespace ringfence
