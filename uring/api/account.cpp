#include "uring/api/account.hpp"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <vector>

#include "core/support/text.hpp"

namespace ringfence {

Account own_account() {
  Account account;
  std::vector<char> buffer(32U << 10U);
  passwd user{};
  if (passwd* found = nullptr;
      getpwuid_r(geteuid(), &user, buffer.data(), buffer.size(), &found) == 0 && found != nullptr) {
    const std::vector<std::string> fields{
        user.pw_name, "x",          std::to_string(user.pw_uid), std::to_string(user.pw_gid), "",
        user.pw_dir,  user.pw_shell};
    account.passwd_line = join(fields, ":");
    account.home = user.pw_dir;
  }
  group team{};
  if (group* found = nullptr;
      getgrgid_r(getegid(), &team, buffer.data(), buffer.size(), &found) == 0 && found != nullptr)
    account.group_line = std::string(team.gr_name) + ":x:" + std::to_string(team.gr_gid) + ':';
  return account;
}

}  // namespace ringfence
